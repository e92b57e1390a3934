"""One scan with its landmarks, as an input of a completion."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample, as_sample
from morpho_core.surfaces.geometry.closest_point import find_closest_points

# The typical distance at which landmarks are off their scan, as a fraction of their RMS radius.
_MAX_LANDMARK_DISTANCE = 0.08


def build_specimen(landmarks: Sample | ArrayLike, mesh: Mesh | None, name: str = "") -> Sample:
    sample = as_sample(landmarks)
    if len(sample) != 1:
        raise MorphoError(f"Give the landmarks of one specimen, not of {len(sample)}.")
    if not isinstance(landmarks, Sample):
        sample = replace(sample, names=((mesh and mesh.name) or name or "the specimen",))
    return sample.with_mesh(0, mesh)


def validate_scan(specimen: Sample) -> Mesh:
    """Return the scan of the one specimen, after checking that its landmarks lie on it."""
    name, mesh = specimen.names[0], specimen.meshes[0]
    if mesh is None:
        raise MorphoError(f"{name} has no scan. Drop its mesh on the window.")
    if specimen.dimensions != 3:
        raise MorphoError(f"The landmarks of {name} have 2 coordinates; expected 3.")
    points = specimen.coordinates[0, specimen.preserved_mask[0]]
    if len(points) > 2:
        # A subsample of the faces is accurate enough for this test.
        coarse = replace(mesh, faces=mesh.faces[:: 1 + len(mesh.faces) // 20_000], name=name)
        distance = np.quantile(find_closest_points(coarse, points).distances, 0.4)
        if distance > _MAX_LANDMARK_DISTANCE * compute_centroid_size(points) / np.sqrt(len(points)):
            raise MorphoError(
                f"The landmarks of {name} do not lie on its scan. Check that both have the same "
                "unit and the same frame (RAS or LPS)."
            )
    return replace(mesh, name=name)
