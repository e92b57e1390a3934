"""The best few rigid alignments of one surface to another, with and without reflection.

A rotation R acts on row vectors: `first @ R` is aligned with `second`.
"""

from dataclasses import replace
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh

from .matching import SurfaceOperand, compute_features, rotate_features

POSES_PER_HANDEDNESS = 3


class _SearchStage(NamedTuple):
    sample_count: int
    kernel_width: float
    step_count: int
    poses_per_handedness: int


_STAGES = (
    _SearchStage(48, 0.06, 1, 12),
    _SearchStage(64, 0.05, 3, 5),
    _SearchStage(128, 0.04, 3, POSES_PER_HANDEDNESS),
    _SearchStage(256, 0.03, 1, POSES_PER_HANDEDNESS),
)
_SAME_POSE_DEGREES = 25
# Soft matches underestimate tangential motion, so each step is scaled by this factor.
_OVERRELAXATION = 2
# A surface whose mean normal is at least this long is open, and that normal is its up axis.
_MIN_MEAN_NORMAL_LENGTH = 0.1

_SIGNED_PERMUTATIONS = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ]
)


def compute_rotation_angles(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the angles in degrees, broadcast over stacks; 180 for opposite handedness."""
    cosines = (np.einsum("...ab,...ab->...", first, second) - 1) / 2
    angles = np.degrees(np.arccos(np.clip(cosines, -1, 1)))
    return np.where(is_reflection(first) == is_reflection(second), angles, 180)


def is_reflection(rotations: FloatArray) -> BoolArray:
    return np.asarray(np.linalg.det(rotations) < 0)


def rotate_mesh(mesh: Mesh, rotation: FloatArray, name: str) -> Mesh:
    """Return `mesh` rotated and renamed. A reflection also reverses the winding."""
    faces = mesh.faces[:, ::-1] if is_reflection(rotation) else mesh.faces
    return replace(mesh, vertices=mesh.vertices @ rotation, faces=faces, name=name, frame="")


def compute_upright_frame(points: FloatArray, normals: FloatArray, areas: FloatArray) -> FloatArray:
    """Return the rotation that maps centered `points`' long axis to x and their up axis to z."""
    mean_normal, covariance = areas @ normals / areas.sum(), points.T * areas @ points
    up_axis = np.linalg.eigh(covariance)[1][:, 0]
    if np.linalg.norm(mean_normal) > _MIN_MEAN_NORMAL_LENGTH:
        up_axis = mean_normal / np.linalg.norm(mean_normal)
    elif areas @ (points @ up_axis) ** 3 < 0:
        up_axis = -up_axis
    projector = np.eye(3) - np.outer(up_axis, up_axis)
    long_axis = np.linalg.eigh(projector @ covariance @ projector)[1][:, -1]
    long_axis *= 1 if areas @ (points @ long_axis) ** 3 >= 0 else -1
    return np.column_stack([long_axis, np.cross(up_axis, long_axis), up_axis])


class RigidOperand(SurfaceOperand):
    """The per-surface quantities of the pose search, cached for all of the surface's pairs."""

    @cached_property
    def levels(self) -> list[tuple[FloatArray, FloatArray]]:
        """The features and cell areas for each search stage."""
        features = compute_features(self.samples)
        return [
            (
                features[:, :sample_count].copy(),
                self.samples.compute_cell_areas(sample_count).astype(np.float32),
            )
            for sample_count, *_ in _STAGES
        ]

    @cached_property
    def inverse_inertia(self) -> FloatArray:
        """The inverse inertia tensor, which maps a torque to a rotation vector."""
        variances, axes = self.samples.moments
        inverse: FloatArray = axes / (variances.sum() - variances) @ axes.T
        return inverse

    @cached_property
    def self_residual(self) -> float:
        return float(_refine_rotations(self, self, np.eye(3)[None], len(_STAGES) - 1)[1][0])

    @cached_property
    def initial_rotations(self) -> FloatArray:
        """All signed permutations of the principal axes, and the same after a 45° rotation.

        That rotation is in the plane of the two axes whose variances are most similar.
        """
        variances, axes = self.samples.moments
        pair = slice(0, 2) if variances[1] ** 2 < variances[0] * variances[2] else slice(1, 3)
        rotation_45 = np.eye(3)
        rotation_45[pair, pair] = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
        return np.concatenate(
            [axes @ _SIGNED_PERMUTATIONS, axes @ rotation_45 @ _SIGNED_PERMUTATIONS]
        )


def find_best_poses(first: RigidOperand, second: RigidOperand) -> tuple[FloatArray, FloatArray]:
    """Return (6, 3, 3) distinct rotations, best first and half of them reflected, with residuals.

    A residual approximates the squared distance at unit area. It is infinite for a padding entry.
    """
    rotations: FloatArray = first.initial_rotations @ second.samples.moments[1].T
    for stage_index, stage in enumerate(_STAGES):
        for _ in range(stage.step_count):
            rotations, residuals = _refine_rotations(first, second, rotations, stage_index)
        selected = _select_distinct_poses(rotations, residuals, stage.poses_per_handedness)
        rotations, residuals = rotations[selected], residuals[selected]
    residuals = np.maximum(residuals - (first.self_residual + second.self_residual) / 2, 1e-9)
    padding = 2 * POSES_PER_HANDEDNESS - len(selected)
    return (
        np.pad(rotations, ((0, padding), (0, 0), (0, 0)), mode="edge"),
        np.pad(residuals, (0, padding), constant_values=np.inf),
    )


def _refine_rotations(
    first: RigidOperand, second: RigidOperand, rotations: FloatArray, stage_index: int
) -> tuple[FloatArray, FloatArray]:
    """Return `rotations` after one refinement step, and their residuals before it."""
    from .matching_kernels import compute_rigid_torques

    source_features, source_areas = first.levels[stage_index]
    target_features, target_areas = second.levels[stage_index]
    poses = rotate_features(source_features, rotations)
    width = _STAGES[stage_index].kernel_width
    torques = np.zeros((len(rotations), 4))
    compute_rigid_torques(poses, target_features, (source_areas, target_areas), width, torques)
    increments = Rotation.from_rotvec(_OVERRELAXATION * torques[:, :3] @ second.inverse_inertia)
    return rotations @ increments.as_matrix().mT, torques[:, 3]


def _select_distinct_poses(
    rotations: FloatArray, residuals: FloatArray, max_per_handedness: int
) -> IntArray:
    """Return the indices of the best poses of each handedness that have no better pose nearby."""
    order = np.argsort(residuals, kind="stable")
    ranked = rotations[order]
    flattened = ranked.reshape(-1, 9)
    # The trace of a reflection is at most 1, so poses of opposite handedness are never close.
    is_close = flattened @ flattened.T > 1 + 2 * np.cos(np.radians(_SAME_POSE_DEGREES))
    is_local_best = is_close.argmax(axis=1) == np.arange(len(order))
    mirrored = is_reflection(ranked)
    rank = np.where(
        mirrored, np.cumsum(is_local_best & mirrored), np.cumsum(is_local_best & ~mirrored)
    )
    retained_indices: IntArray = order[is_local_best & (rank <= max_per_handedness)]
    return retained_indices
