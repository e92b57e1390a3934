"""Rigid transforms as (4, 4) matrices that act on column vectors.

A twist is a small motion about a center: a rotation vector in radians, then a translation.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh


def transform_points(transform: FloatArray, points: FloatArray) -> FloatArray:
    """Return (n, 3) `points` moved by `transform`, or (k, n, 3) for a stack of k transforms."""
    moved: FloatArray = points @ transform[..., :3, :3].mT + transform[..., None, :3, 3]
    return moved


def transform_features(transform: FloatArray, features: FloatArray) -> FloatArray:
    """Move rows that hold a position and then any number of directions."""
    moved: FloatArray = (features.reshape(-1, 3) @ transform[:3, :3].T).reshape(features.shape)
    moved[:, :3] += transform[:3, 3]
    return moved


def transform_mesh(transform: FloatArray, mesh: Mesh) -> Mesh:
    """Move `mesh`. A reflection also reverses its faces, so that normals stay outward."""
    faces = mesh.faces[:, ::-1] if is_reflection(transform) else mesh.faces
    return replace(mesh, vertices=transform_points(transform, mesh.vertices), faces=faces)


def is_reflection(transform: FloatArray) -> bool:
    return bool(np.linalg.det(transform[:3, :3]) < 0)


def create_transform(linear: FloatArray, source: FloatArray, target: FloatArray) -> FloatArray:
    """Return the transforms with the (..., 3, 3) `linear` parts that map `source` to `target`."""
    transform = np.zeros((*linear.shape[:-2], 4, 4))
    transform[..., :3, :3], transform[..., 3, 3] = linear, 1
    transform[..., :3, 3] = target - np.matvec(linear, source)
    return transform


def create_reflection(normal: FloatArray, point: FloatArray) -> FloatArray:
    """Return the reflection in the plane through `point` with the unit `normal`."""
    return create_transform(np.eye(3) - 2 * np.outer(normal, normal), point, point)


def convert_twist(twist: FloatArray, center: FloatArray) -> FloatArray:
    """Return the transforms of the (..., 6) `twist` about `center`."""
    rotation = Rotation.from_rotvec(twist[..., :3]).as_matrix()
    return create_transform(rotation, center, center + twist[..., 3:])


def convert_similarity(similarity: SimilarityTransform) -> FloatArray:
    """Return the matrix of `similarity`, including its scale."""
    linear = similarity.scale * similarity.rotation.T
    return create_transform(linear, np.zeros(3), similarity.translation)


def compute_twist_basis(offsets: FloatArray) -> FloatArray:
    """Return (n, 3, 6): the displacement of points at `offsets` from the center, per unit twist."""
    basis = np.empty((len(offsets), 3, 6))
    for index, axis in enumerate(np.eye(3)):
        basis[..., index], basis[..., 3 + index] = np.cross(axis, offsets), axis
    return basis


def compute_expected_error(covariance: FloatArray, offsets: FloatArray) -> float:
    """Return the RMS displacement of points at `offsets` under a twist of this `covariance`."""
    basis = compute_twist_basis(offsets)
    return float(np.sqrt(max(float(np.vdot(basis @ covariance, basis)), 0) / len(offsets)))


def measure_separation(first: FloatArray, second: FloatArray, points: FloatArray) -> FloatArray:
    """Return the RMS distance between `points` under two transforms, which may be stacks."""
    offsets = transform_points(first - second, points)
    separation: FloatArray = np.sqrt(np.vecdot(offsets, offsets).mean(axis=-1))
    return separation


def measure_rotation_angle(transform: FloatArray) -> FloatArray:
    """Return the angles in degrees of proper (..., 4, 4) transforms."""
    cosines = (np.trace(transform[..., :3, :3], axis1=-2, axis2=-1) - 1) / 2
    angles: FloatArray = np.degrees(np.arccos(np.clip(cosines, -1, 1)))
    return angles
