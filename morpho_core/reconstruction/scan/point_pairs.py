"""Rough matches between a scan and a model's mean shape, which set an ambiguous pose."""

from collections.abc import Sequence

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.registration.nonrigid.deformation_fit import LandmarkConstraints
from morpho_core.registration.nonrigid.oriented_points import FaceSamples
from morpho_core.shape_models.model import ShapeModel
from morpho_core.shape_models.posing import can_determine_pose
from morpho_core.surfaces.geometry.closest_point import find_closest_points

# The standard deviation of a click, and its greatest distance from a surface, in that one's radius.
_CLICK_DEVIATION = 0.03
_MAX_SURFACE_DISTANCE = 0.05


def unpack_point_pairs(
    values: Sequence[float], scan: Mesh, model: ShapeModel
) -> tuple[FloatArray, FloatArray]:
    """Return the (n, 3) points on `scan`, and their matches in the template's frame."""
    if len(values) % 6:
        raise MorphoError(
            f"Matched points has {len(values)} numbers; expected six for each pair of points."
        )
    scan_points, mean_points = np.reshape(values, (-1, 2, 3)).transpose(1, 0, 2)
    for points, mesh in ((scan_points, scan), (mean_points, model.mean_mesh)):
        if not can_determine_pose(points):
            raise MorphoError("Matched points needs three pairs that do not lie in a line.")
        max_distance = _MAX_SURFACE_DISTANCE * np.sqrt(mesh.vertices.var(axis=0).sum())
        if find_closest_points(mesh, points).distances.max() > max_distance:
            raise MorphoError(
                f"The matched points do not lie on {mesh.name}. Clear Matched points under "
                "Advanced, run, and match them again."
            )
    return scan_points, model.expected_scale * mean_points


def build_pair_constraints(
    model: ShapeModel, template_points: FloatArray, targets: FloatArray
) -> LandmarkConstraints:
    """Hold `template_points` loosely at `targets`, so that a shaft cannot slide along itself."""
    mesh = model.template.surface.mesh
    closest = find_closest_points(mesh, template_points)
    on_boundary = np.zeros(len(targets), bool)
    anchors = FaceSamples(mesh.faces[closest.faces], closest.barycentric, on_boundary)
    return LandmarkConstraints(anchors, targets, np.full(len(targets), _CLICK_DEVIATION))
