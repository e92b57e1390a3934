"""Registering an oriented collection densely, and putting predicted landmarks on its scans."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample, Status
from morpho_core.numerics.graphs import compute_path_lengths
from morpho_core.registration.nonrigid.dense import project_oriented_points
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.registration.nonrigid.template import prepare_surface
from morpho_core.shape_models.landmark_prediction import LandmarkPredictor
from morpho_core.shape_models.sample_registration import SampleRegistration, register_scans
from morpho_core.shape_models.scan_registration import RegistrationRequest
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .collection import SurfaceCollection
from .orientation import Orientation

# A scan's orientation is checked by a search if it fits worse: when doubtful, and when clear.
_DOUBTFUL_POSE_COST = 0.2
_CLEAR_POSE_COST = 0.42
# A scan's orientation is replaced if the registration's differs from it by over 45°.
_MIN_ROTATION_TRACE = 1 + 2**0.5
# A point this far beyond an open edge, in the template's unit, lies in a hole.
_MAX_OVERHANG = 0.02


def register_collection(
    collection: SurfaceCollection,
    orientation: Orientation,
    sources: FloatArray,
    allow_reflection: bool,
    progress: Progress,
    executor: Executor | None,
) -> SampleRegistration:
    """Register every scan to the most central of the `sources` that have the most landmarks."""
    sample, requests = collection.sample, {}
    max_costs = np.select(
        [orientation.corrected, orientation.doubtful],
        [np.inf, _DOUBTFUL_POSE_COST],
        _CLEAR_POSE_COST,
    )
    for row, (shape, mesh) in enumerate(zip(collection.shapes, sample.meshes, strict=True)):
        rotation = orientation.rotations[row]
        requests[row] = RegistrationRequest(
            replace(mesh or shape.mesh, name=sample.names[row]),
            sources[row],
            SimilarityTransform(rotation, 1 / shape.size, -shape.center @ rotation / shape.size),
            float(max_costs[row]),
            allow_reflection,
        )
    landmark_counts = np.isfinite(sources[..., 0]).sum(axis=1)
    candidates = np.flatnonzero(landmark_counts == landmark_counts.max())
    lengths = np.sqrt(orientation.residuals)
    distances = compute_path_lengths(len(sources), orientation.pairs, lengths)
    template_index = int(candidates[distances[candidates].sum(axis=1).argmin()])
    return register_scans(requests, template_index, None, progress, executor)


def update_orientation(orientation: Orientation, registration: SampleRegistration) -> Orientation:
    """Adopt the registration's pose for each scan that it turned round."""
    index, rotations = registration.template_index, orientation.rotations.copy()
    to_common = registration.scans[index].transform.rotation.T @ rotations[index]
    for row, scan in registration.scans.items():
        rotation = scan.transform.rotation @ to_common
        if np.vdot(rotation, rotations[row]) < _MIN_ROTATION_TRACE:
            rotations[row] = rotation
    return replace(orientation, rotations=rotations)


def project_landmarks(
    scan: Mesh, predictor: LandmarkPredictor, row: int, points: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return predicted `points` on the scan at `row`, and the mask of those that have no bone."""
    mask, projected = ~np.isnan(points[:, 0]), points.copy()
    absent_mask = mask & ~predictor.bone_mask[row]
    if not mask.any():
        return projected, absent_mask
    size, (surface, _) = predictor.sizes[row], prepare_surface(scan)
    surface = surface.replace_vertices(surface.mesh.vertices / size)
    queries = OrientedPoints.from_arrays(points[mask] / size, predictor.normals[row, mask])
    matches = project_oriented_points(surface, queries).evaluate_points(surface.mesh.vertices)
    distances = compute_lengths(matches.positions - queries.positions)
    absent_mask[mask] |= matches.on_boundary & (distances > _MAX_OVERHANG)
    projected[mask] = np.where(
        predictor.surface_mask[mask, None], size * matches.positions, points[mask]
    )
    return projected, absent_mask


def find_fillable_landmarks(sample: Sample) -> BoolArray:
    """Return the missing landmarks, except those that the user marked as not preserved.

    A specimen whose landmarks are all marked missing counts as not yet digitised.
    """
    missing_mask: BoolArray = sample.status == Status.MISSING
    is_unmarked = np.isnan(sample.get_masked_coordinates()[..., 0])
    return missing_mask & (is_unmarked | missing_mask.all(axis=1, keepdims=True))
