"""The mean shape, deformed along a principal component."""

from dataclasses import dataclass, replace

import numpy as np

from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh

from .result import Ordination


@dataclass(frozen=True)
class ComponentDeformation:
    """`mean` and `landmarks` are (landmarks, d), in the data's unit.

    `mesh` is the scan nearest to the mean, warped to `landmarks`, or `None` without 3D scans.
    """

    mean: FloatArray
    landmarks: FloatArray
    mesh: Mesh | None


def deform_along_component(
    result: Ordination, component_index: int, standard_deviations: float
) -> ComponentDeformation:
    """Return the shape at `standard_deviations` from the mean along one component."""
    sample, components = result.sample, result.components
    mean = components.shape_at(component_index, 0)
    score = standard_deviations * np.sqrt(components.variances[component_index])
    landmarks = components.shape_at(component_index, score)
    for index in np.argsort(np.linalg.norm(components.scores, axis=1)).tolist():
        if (mesh := sample.meshes[index]) and sample.dimensions == 3:
            spline = ThinPlateSpline(sample.coordinates[index], landmarks)
            warped_mesh = replace(mesh, vertices=spline(mesh.vertices))
            return ComponentDeformation(mean, landmarks, warped_mesh)
    return ComponentDeformation(mean, landmarks, None)
