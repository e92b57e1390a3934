"""The distances that need no elastic map, for each of a collection's direct pairs."""

import numpy as np

from morpho_core.execution.pairwise import PairBackend, map_pairs
from morpho_core.execution.parallel import map_in_parallel
from morpho_core.landmarks.procrustes import normalize_shapes
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.registration.pairwise.assignment import (
    PointSetOperand,
    compute_assignment_distance,
)
from morpho_core.registration.pairwise.sampled_surface import SampledSurface
from morpho_core.registration.pairwise.wasserstein import (
    ConformalDescriptor,
    compute_conformal_descriptor,
    compute_wasserstein_distance,
)

from .collection import SurfaceCollection
from .orientation import Orientation

# These flatten the whole surface, so they cannot leave part of it out.
WHOLE_SURFACE_DISTANCES = ("cwn", "cp-conformal")
DAMAGE_EXCLUSION_REASON = (
    "A conformal distance needs the whole surface, and cannot use a damaged scan. Choose the "
    "elastic distance, or turn “Allow for damage” off."
)
_MIN_FLATTENING_VERTICES = 200
_PROGRESS_MESSAGE = "Measuring pairs"


def get_exclusion_reason(distance: str, scans: Sample, index: int, shape: SampledSurface) -> str:
    """Return why `distance` cannot use the specimen at `index`, or "" if it can."""
    if distance == "landmarks" and scans.missing[index].any():
        return "It lacks some landmarks. Place or transfer them, or choose another distance."
    if distance == "landmarks" and scans.estimated_mask[index].any():
        return (
            "Some of its landmarks are estimates, not observations. Digitise them, or choose "
            "another distance."
        )
    is_conformal = distance in WHOLE_SURFACE_DISTANCES
    if is_conformal and shape.topology != "disc":
        return (
            "Conformal flattening needs an open surface with one boundary, such as a tooth crown. "
            "Choose another distance."
        )
    if is_conformal and len(shape.mesh.vertices) < _MIN_FLATTENING_VERTICES:
        return (
            f"It has {len(shape.mesh.vertices)} vertices, and flattening needs "
            f"{_MIN_FLATTENING_VERTICES}. Remesh it, or choose another distance."
        )
    return ""


def require_landmarks(scans: Sample) -> None:
    if scans.landmark_count < 3 or scans.dimensions != 3:
        raise MorphoError(
            "The landmark Procrustes distance needs three or more 3D landmarks on the scans. "
            "Choose another distance."
        )


def compute_auto3dgm_distances(
    collection: SurfaceCollection,
    orientation: Orientation,
    point_count: int,
    backend: PairBackend,
    progress: Progress,
) -> FloatArray:
    """Return the Procrustes distances of `point_count` points, matched one to one."""
    operands = [PointSetOperand(shape.samples, point_count) for shape in collection.shapes]
    pairs, rotations = orientation.pairs, orientation.initial_rotations
    rows = map_pairs(
        _measure_auto3dgm, operands, pairs, rotations, backend, progress, _PROGRESS_MESSAGE
    )
    return rows[:, 0]


def _measure_auto3dgm(
    first: PointSetOperand, second: PointSetOperand, initial_rotation: FloatArray
) -> FloatArray:
    masks = first.preserved_mask, second.preserved_mask
    return np.array(
        [compute_assignment_distance(first.points, second.points, initial_rotation, masks)]
    )


def compute_cwn_distances(
    collection: SurfaceCollection,
    pairs: IntArray,
    allow_reflection: bool,
    backend: PairBackend,
    progress: Progress,
) -> FloatArray:
    """Return cWn distances. The reflection is chosen intrinsically, so bending cannot change it."""
    meshes = [shape.mesh for shape in collection.shapes]
    flattening_progress = progress.create_subrange(0, 0.1)
    descriptors = map_in_parallel(
        compute_conformal_descriptor, meshes, flattening_progress, "Flattening the surfaces"
    )
    function = _measure_cwn_with_reflection if allow_reflection else _measure_cwn
    pair_progress = progress.create_subrange(0.1, 1)
    rows = map_pairs(function, descriptors, pairs, None, backend, pair_progress, _PROGRESS_MESSAGE)
    return rows[:, 0]


def _measure_cwn(first: ConformalDescriptor, second: ConformalDescriptor) -> FloatArray:
    return np.array([compute_wasserstein_distance(first, second, False)])


def _measure_cwn_with_reflection(
    first: ConformalDescriptor, second: ConformalDescriptor
) -> FloatArray:
    reflected_distance = compute_wasserstein_distance(first, second, True)
    return np.minimum(_measure_cwn(first, second), reflected_distance)


def compute_landmark_distances(
    collection: SurfaceCollection, orientation: Orientation
) -> FloatArray:
    """Return partial Procrustes distances between the specimens' landmarks.

    The surfaces determine which pairs are reflected, since nearly coplanar landmarks cannot.
    """
    shapes = normalize_shapes(collection.sample.coordinates)
    determinants = np.linalg.det(orientation.initial_rotations)
    distances = []
    for (first, second), determinant in zip(orientation.pairs, determinants, strict=True):
        rotation = find_nearest_rotation(shapes[first].T @ shapes[second], determinant)
        distances.append(np.linalg.norm(shapes[first] @ rotation - shapes[second]))
    return np.array(distances)
