"""Rotating every specimen of a collection into one frame, and selecting the pairs to compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated

import numpy as np

from morpho_core.execution.pairwise import PairBackend, map_pairs
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import Progress
from morpho_core.model.stored import Stored
from morpho_core.model.versioning import stored_as
from morpho_core.numerics import graphs
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.registration.pairwise.poses import (
    RigidOperand,
    compute_rotation_angles,
    compute_upright_frame,
    find_best_poses,
    is_reflection,
)
from morpho_core.registration.pairwise.sampled_surface import SurfaceSamples

from . import neighbours, voting
from .collection import SurfaceCollection
from .settings import OrientationSettings
from .voting import DOUBTFUL_MARGIN, PairPoses

_ROTATION_QUANTUM = 0.25
# Exceeds every log residual. It is the score of an orientation that no pair proposes.
_MAX_SCORE = 9


@dataclass(frozen=True, eq=False)
class Orientation(Stored):
    """The common frame of a collection, in which crowns face +z.

    Attributes
    ----------
    rotations : (specimens, 3, 3)
        Normalised `points @ rotations[i]` lie in the common frame.
    margins : (specimens,)
        The log ratio of the next best orientation's residual to the best one's.
    corrected : (specimens,)
        True where the user set the orientation.
    pairs : (pairs, 2)
        The pairs to compare directly.
    initial_rotations : (pairs, 3, 3)
        The rigid pose of each pair.
    residuals : (pairs,)
        The residual of that pose.
    distinctness : (pairs,)
        The residual of the pair's best other pose, divided by `residuals`.
    is_symmetric
        Whether the surfaces fit their own mirror images.
    """

    rotations: Annotated[FloatArray, stored_as("rotations")]
    margins: Annotated[FloatArray, stored_as("margins")]
    corrected: Annotated[BoolArray, stored_as("corrected")]
    pairs: Annotated[IntArray, stored_as("pairs")]
    initial_rotations: Annotated[FloatArray, stored_as("starts")]
    residuals: Annotated[FloatArray, stored_as("misfits")]
    distinctness: Annotated[FloatArray, stored_as("distinctness")]
    is_symmetric: Annotated[bool, stored_as("sideless")] = False

    @property
    def mirrored(self) -> BoolArray:
        return is_reflection(self.rotations)

    @property
    def doubtful(self) -> BoolArray:
        return (self.margins < DOUBTFUL_MARGIN) & ~self.corrected

    def get_warnings(self, names: Sequence[str]) -> tuple[str, ...]:
        warnings = []
        if doubtful_names := list(compress(names, self.doubtful)):
            warnings.append(
                f"The orientation of {format_list(doubtful_names)} is doubtful: another fits "
                "nearly as well. Look at the gallery, and correct any that lie the wrong way."
            )
        if self.is_symmetric and not self.mirrored.any():
            warnings.append(
                "Mirror images fit about as well, as with skulls, so nothing was mirrored. If "
                "these are from both sides, tick those of one side under “Swap left and right for”."
            )
        return tuple(warnings)


@dataclass(frozen=True)
class _Correction:
    """A user's override: the candidate of this `rank`, on the other side if `is_switched`."""

    name: str
    is_switched: bool
    rank: int


def orient_collection(
    collection: SurfaceCollection,
    settings: OrientationSettings,
    backend: PairBackend,
    progress: Progress,
) -> Orientation:
    """Align pairs rigidly, synchronise their rotations, and apply the user's corrections."""
    surfaces = [shape.samples for shape in collection.shapes]
    specimen_count = len(surfaces)
    operands = [RigidOperand(samples) for samples in surfaces]
    corrections = _parse_corrections(collection, settings)

    def search_poses(pairs: IntArray, progress: Progress) -> PairPoses:
        pairs = _order_pairs_canonically(pairs, surfaces)
        rows = map_pairs(
            _search_pair_poses, operands, pairs, None, backend, progress, "Aligning pairs"
        )
        rows = rows.reshape(len(pairs), -1, 10).astype(np.float64)
        poses = PairPoses(pairs, rows[..., :9].reshape(len(pairs), -1, 3, 3), rows[..., 9])
        return poses if settings.mirror else voting.exclude_reflections(poses)

    search_progress = progress.create_subrange(0, 0.95)
    if specimen_count <= settings.all_pairs_up_to:
        poses = direct_poses = search_poses(graphs.list_all_pairs(specimen_count), search_progress)
    else:
        poses, direct_poses = _search_neighbour_poses(
            surfaces, search_poses, settings.neighbours, search_progress
        )

    is_symmetric = settings.mirror and voting.is_mirror_symmetric(poses)
    voters = voting.exclude_reflections(poses) if is_symmetric else poses
    rotations, block_margins = voting.synchronize_rotations(
        specimen_count, voters, progress.create_subrange(0.95, 0.98)
    )
    margins = _compute_specimen_margins(voters, rotations, progress.create_subrange(0.98, 1))
    rotations = _rotate_upright(surfaces, _apply_corrections(poses, rotations, corrections))
    initial_rotations, residuals, distinctness = _select_initial_rotations(
        direct_poses, rotations, surfaces
    )
    return Orientation(
        rotations=rotations,
        margins=np.minimum(block_margins, margins),
        corrected=np.isin(np.arange(specimen_count), list(corrections)),
        pairs=direct_poses.pairs,
        initial_rotations=initial_rotations,
        residuals=residuals,
        distinctness=distinctness,
        is_symmetric=is_symmetric,
    )


def _search_neighbour_poses(
    surfaces: Sequence[SurfaceSamples],
    search_poses: Callable[[IntArray, Progress], PairPoses],
    neighbour_count: int,
    progress: Progress,
) -> tuple[PairPoses, PairPoses]:
    """Return the poses of all the pairs searched, and those of the nearest neighbours alone.

    Pose-invariant descriptors give a coarse alignment, in which sharper ones select neighbours.
    """
    specimen_count = len(surfaces)
    coarse_pairs = neighbours.select_unaligned_pairs(surfaces, progress.create_subrange(0, 0.03))
    poses = search_poses(coarse_pairs, progress.create_subrange(0.03, 0.3))
    voters = voting.exclude_reflections(poses) if voting.is_mirror_symmetric(poses) else poses
    rotations, _ = voting.synchronize_rotations(
        specimen_count, voters, progress.create_subrange(0.3, 0.32)
    )
    rotations = _rotate_upright(surfaces, rotations)
    neighbour_pairs = neighbours.select_aligned_pairs(
        surfaces, rotations, neighbour_count, progress.create_subrange(0.32, 0.35)
    )

    def is_member(pairs: IntArray, sorted_pairs: IntArray) -> BoolArray:
        strides = specimen_count, 1
        return np.isin(np.sort(pairs) @ strides, sorted_pairs @ strides)

    new_pairs = neighbour_pairs[~is_member(neighbour_pairs, coarse_pairs)]
    if len(new_pairs):
        poses = poses.append_pairs(search_poses(new_pairs, progress.create_subrange(0.35, 1)))
    return poses, poses.select_pairs(np.flatnonzero(is_member(poses.pairs, neighbour_pairs)))


def _search_pair_poses(first: RigidOperand, second: RigidOperand) -> FloatArray:
    rotations, residuals = find_best_poses(first, second)
    return np.column_stack([rotations.reshape(-1, 9), residuals]).ravel()


def _order_pairs_canonically(pairs: IntArray, surfaces: Sequence[SurfaceSamples]) -> IntArray:
    """Order each pair by total variance, which depends on neither file order nor pose."""
    variances = np.array([samples.moments[0].sum() for samples in surfaces])[pairs]
    return np.where(variances[:, :1] <= variances[:, 1:], pairs, pairs[:, ::-1])


def _rank_alternatives(
    poses: PairPoses, rotations: FloatArray, index: int, voter_indices: IntArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return one specimen's candidate rotations, their scores, and which differ from identity."""
    candidates, scores = voting.rank_block_rotations(
        poses, rotations, np.array([index]), voter_indices
    )
    angles = compute_rotation_angles(candidates, np.eye(3))
    return candidates, scores, angles > voting.MAX_AGREEMENT_DEGREES


def _compute_specimen_margins(
    poses: PairPoses, rotations: FloatArray, progress: Progress
) -> FloatArray:
    all_indices, margins = np.arange(len(rotations)), []
    for index in progress.track_items(range(len(rotations))):
        _, scores, is_alternative = _rank_alternatives(poses, rotations, index, all_indices)
        current_score = scores[~is_alternative].min(initial=_MAX_SCORE)
        margins.append(scores[is_alternative].min(initial=np.inf) - current_score)
    return np.array(margins)


def _parse_corrections(
    collection: SurfaceCollection, settings: OrientationSettings
) -> dict[int, _Correction]:
    if settings.switched and not settings.mirror:
        raise MorphoError("A specimen cannot switch sides while “Mirror left and right” is off.")
    ranks = dict.fromkeys(settings.turned, 1) | dict.fromkeys(settings.turned_again, 2)
    return {
        collection.get_index(name): _Correction(name, name in settings.switched, ranks.get(name, 0))
        for name in (*settings.switched, *ranks)
    }


def _apply_corrections(
    poses: PairPoses, rotations: FloatArray, corrections: dict[int, _Correction]
) -> FloatArray:
    corrected = rotations.copy()
    for index, correction in corrections.items():
        neighbour_indices = np.unique(poses.pairs[(poses.pairs == index).any(axis=1)])
        uncorrected_indices = np.setdiff1d(neighbour_indices, list(corrections))
        voter_indices = uncorrected_indices if len(uncorrected_indices) else neighbour_indices
        candidates, _, is_alternative = _rank_alternatives(poses, rotations, index, voter_indices)
        is_requested_side = is_reflection(candidates) == correction.is_switched
        options = list(candidates[is_alternative & is_requested_side])
        if not correction.is_switched:
            options.insert(0, np.eye(3))
        if correction.rank >= len(options):
            raise MorphoError(
                f"No other orientation of {correction.name} fits at all. Try switching its side."
            )
        corrected[index] = rotations[index] @ options[correction.rank]
    return find_nearest_rotation(corrected, None)


def _rotate_upright(surfaces: Sequence[SurfaceSamples], rotations: FloatArray) -> FloatArray:
    """Rotate the common frame upright, and leave the more frequent side unreflected."""
    rotated = list(zip(surfaces, rotations, strict=True))
    points = np.concatenate([samples.points @ rotation for samples, rotation in rotated])
    normals = np.concatenate([samples.normals @ rotation for samples, rotation in rotated])
    areas = np.concatenate([samples.areas for samples in surfaces])
    upright: FloatArray = rotations @ compute_upright_frame(points, normals, areas)
    mirrored = is_reflection(upright)
    # The first specimen breaks a tie.
    if 2 * mirrored.sum() + mirrored[0] > len(mirrored):
        upright[..., 1] *= -1
    return upright


def _select_initial_rotations(
    poses: PairPoses, rotations: FloatArray, surfaces: Sequence[SurfaceSamples]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each pair's candidate that agrees with `rotations`, its residual and distinctness.

    The rotation is part of the cache key, so it must not change when a specimen is added. A pair
    with no agreeing candidate therefore takes the implied rotation, quantised in principal axes.
    """
    implied = poses.compute_relative_rotations(rotations)
    pose_indices = poses.find_agreeing_poses(implied)
    first_axes, second_axes = np.array([samples.moments[1] for samples in surfaces])[poses.pairs.T]
    # Adding 0.0 converts −0.0, whose bytes would give another cache key.
    quantized = np.round(first_axes.mT @ implied @ second_axes / _ROTATION_QUANTUM) + 0.0
    fallback = find_nearest_rotation(
        first_axes @ quantized @ second_axes.mT, np.linalg.det(implied)
    )
    selected = poses.rotations[np.arange(len(implied)), pose_indices]
    initial_rotations = np.where(pose_indices[:, None, None] < 0, fallback, selected)
    residuals = poses.get_residuals(pose_indices)
    alternative_residuals = poses.get_residuals(np.where(pose_indices == 0, 1, 0))
    return initial_rotations.astype(np.float32), residuals, alternative_residuals / residuals
