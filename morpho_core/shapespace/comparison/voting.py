"""Rotation synchronisation: one orientation per specimen, from each pair's candidate poses.

Specimen i lies in the common frame as `points @ rotations[i]`, so the relative rotation of the
pair (i, j) is `rotations[i] @ rotations[j].T`. Rotations may include a reflection.
"""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.numerics.graphs import find_spanning_tree
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.registration.pairwise.poses import (
    compute_rotation_angles,
    is_reflection,
)

MAX_AGREEMENT_DEGREES = 35
# An orientation is doubtful if the next best has a log residual within this margin.
DOUBTFUL_MARGIN = 0.15
_MAX_SYMMETRIC_RATIO = 1.1
_MAX_VOTERS = 16
_MAX_PROPOSERS = 4
_AVERAGING_ITERATIONS = 20
_POSE_SELECTION_INTERVAL = 5
# Without this floor, a duplicated scan would outvote all the other pairs.
_MIN_RESIDUAL = 1e-4
# The residual of a pose that is not a candidate, relative to that of the worst candidate.
_NON_CANDIDATE_PENALTY = 1.25


@dataclass(frozen=True)
class PairPoses:
    """The candidate poses of each pair, best first.

    `pairs` is (pairs, 2), `rotations` (pairs, k, 3, 3) and `residuals` (pairs, k). An infinite
    residual marks an unused slot.
    """

    pairs: IntArray
    rotations: FloatArray
    residuals: FloatArray

    def select_pairs(self, indices: IntArray) -> PairPoses:
        return PairPoses(self.pairs[indices], self.rotations[indices], self.residuals[indices])

    def append_pairs(self, other: PairPoses) -> PairPoses:
        return PairPoses(
            np.concatenate([self.pairs, other.pairs]),
            np.concatenate([self.rotations, other.rotations]),
            np.concatenate([self.residuals, other.residuals]),
        )

    def compute_relative_rotations(self, rotations: FloatArray) -> FloatArray:
        """Return the pose of each pair that the specimens' `rotations` imply."""
        relative: FloatArray = rotations[self.pairs[:, 0]] @ rotations[self.pairs[:, 1]].mT
        return relative

    def find_agreeing_poses(self, poses: FloatArray) -> IntArray:
        """Return the index of each pair's candidate that is close to `poses`, or −1 for none."""
        angles = compute_rotation_angles(self.rotations, poses[..., None, :, :])
        angles = np.where(np.isfinite(self.residuals), angles, 180)
        return np.where(angles.min(axis=-1) < MAX_AGREEMENT_DEGREES, angles.argmin(axis=-1), -1)

    def get_residuals(self, pose_indices: IntArray) -> FloatArray:
        """Return each pair's residual at `pose_indices`; −1 is worse than every candidate."""
        worst = np.where(np.isfinite(self.residuals), self.residuals, 0).max(axis=1)
        residuals = np.column_stack([self.residuals, _NON_CANDIDATE_PENALTY * worst])
        selected: FloatArray = residuals[np.arange(len(residuals)), pose_indices]
        return np.maximum(selected, _MIN_RESIDUAL)

    def get_best_residuals(self) -> FloatArray:
        return self.get_residuals(np.zeros(len(self.pairs), int))


def rank_block_rotations(
    poses: PairPoses, rotations: FloatArray, moving_indices: IntArray, fixed_indices: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return distinct rotations of the moving specimens as one block, best first, with scores.

    The pairs between the two blocks vote, weighted by similarity. A score is the weighted mean log
    residual, so a difference of 0.1 is a fit that is about 10% worse.
    """
    role = np.zeros(len(rotations), np.int8)
    role[fixed_indices], role[moving_indices] = -1, 1
    first_role, second_role = role[poses.pairs.T]
    crossing = np.flatnonzero(first_role * second_role < 0)
    voters = poses.select_pairs(crossing[np.argsort(poses.residuals[crossing, 0])[:_MAX_VOTERS]])
    first, second = rotations[voters.pairs.T]
    is_first_moving = (role[voters.pairs[:, 0]] > 0)[:, None, None]

    proposals = first.mT[:, None] @ voters.rotations @ second[:, None]
    proposals = np.where(is_first_moving[:, None], proposals, proposals.mT)
    candidates = proposals[:_MAX_PROPOSERS][np.isfinite(voters.residuals[:_MAX_PROPOSERS])]
    updates = np.where(is_first_moving, candidates[:, None], candidates.mT[:, None])
    residuals = voters.get_residuals(voters.find_agreeing_poses(first @ updates @ second.mT))
    weights = voters.get_best_residuals() ** -2
    scores = np.log(residuals) @ weights / weights.sum()

    order = np.argsort(scores, kind="stable")
    angles = compute_rotation_angles(candidates[order, None], candidates[order])
    is_close = angles < 1.5 * MAX_AGREEMENT_DEGREES
    distinct_indices = order[is_close.argmax(axis=1) == np.arange(len(order))]
    return candidates[distinct_indices], scores[distinct_indices]


def synchronize_rotations(
    specimen_count: int, poses: PairPoses, progress: Progress
) -> tuple[FloatArray, FloatArray]:
    """Return each specimen's rotation, and the smallest margin by which its block was merged.

    Blocks merge in the order of the minimum spanning tree, as in Auto3DGM. All close pairs between
    two blocks vote on the rotation, so one misleading pair cannot misorient a whole genus.
    """
    rotations = np.tile(np.eye(3), (specimen_count, 1, 1))
    margins = np.full(specimen_count, np.inf)
    block_labels = np.arange(specimen_count)
    tree = poses.pairs[find_spanning_tree(specimen_count, poses.pairs, poses.residuals[:, 0])]
    for pair in progress.track_items(tree, "Orienting the collection"):
        blocks = (np.flatnonzero(block_labels == block_labels[index]) for index in pair)
        moving, fixed = sorted(blocks, key=len)
        candidates, scores = rank_block_rotations(poses, rotations, moving, fixed)
        rotations[moving] @= find_nearest_rotation(candidates[0], None)
        block_labels[moving] = block_labels[fixed[0]]
        # The margin of a single specimen is computed later, against all the others.
        if len(scores) > 1 and len(moving) > 1:
            margins[moving] = np.minimum(margins[moving], scores[1] - scores[0])
    return average_rotations(poses, rotations), margins


def average_rotations(poses: PairPoses, rotations: FloatArray) -> FloatArray:
    """Replace each rotation by the mean that its agreeing pairs imply, which removes drift."""
    first, second = poses.pairs.T
    for iteration in range(_AVERAGING_ITERATIONS):
        if iteration % _POSE_SELECTION_INTERVAL == 0:
            pose_indices = poses.find_agreeing_poses(poses.compute_relative_rotations(rotations))
            weights = np.where(pose_indices >= 0, 1 / poses.get_residuals(pose_indices), 0)
            selected = poses.rotations[np.arange(len(pose_indices)), pose_indices]
            weighted = selected * weights[:, None, None]
            # A weight on the current rotation damps oscillation between two specimens.
            damping = np.bincount(poses.pairs.ravel(), weights.repeat(2), len(rotations)) / 2 + 1
        sums = rotations * damping[:, None, None]
        np.add.at(sums, first, weighted @ rotations[second])
        np.add.at(sums, second, weighted.mT @ rotations[first])
        rotations = find_nearest_rotation(sums, np.linalg.det(rotations))
    return rotations


def is_mirror_symmetric(poses: PairPoses) -> bool:
    """Return whether most specimens fit their best match about as well when reflected.

    Reflecting such surfaces would swap left and right at random.
    """
    reflection_mask = is_reflection(poses.rotations)
    is_other_side = reflection_mask != reflection_mask[:, :1]
    other_side_residuals = np.where(is_other_side, poses.residuals, np.inf).min(axis=1)
    order = np.argsort(poses.residuals[:, 0], kind="stable")
    best_pairs = order[np.unique(poses.pairs[order], return_index=True)[1] // 2]
    ratios = other_side_residuals[best_pairs] / poses.get_best_residuals()[best_pairs]
    return bool(np.median(ratios) < _MAX_SYMMETRIC_RATIO)


def exclude_reflections(poses: PairPoses) -> PairPoses:
    """Return `poses` with every reflection marked as unused."""
    residuals = np.where(is_reflection(poses.rotations), np.inf, poses.residuals)
    rows, order = np.arange(len(residuals))[:, None], np.argsort(residuals, axis=1, kind="stable")
    return PairPoses(poses.pairs, poses.rotations[rows, order], residuals[rows, order])
