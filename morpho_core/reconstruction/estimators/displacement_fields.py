"""Gaussian displacement fields over landmarks, and their bilateral symmetry.

A field is a covariance of shape (d, landmarks, landmarks): one kernel for each coordinate axis,
with the axes independent. The midline plane is x = 0. A symmetric or an asymmetric field adds to
each kernel its reflected copy, in which the rows are those of the partners.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray

type Parity = Literal[1, -1]
SYMMETRIC: Parity = 1
ASYMMETRIC: Parity = -1


@dataclass(frozen=True)
class BilateralSymmetry:
    """Reflection in x = 0 with relabelling. `partner_indices` is `None` without pairs."""

    partner_indices: IntArray | None
    dimensions: int

    def split_shapes(self, shapes: FloatArray) -> list[FloatArray]:
        """Return the symmetric and, with pairs, the asymmetric part of flattened `shapes`."""
        if self.partner_indices is None:
            return [shapes]
        signs = self.get_reflection_signs(SYMMETRIC)
        symmetric = shapes.take(get_coordinate_indices(self.partner_indices, self.dimensions), -1)
        symmetric *= np.tile(signs, len(self.partner_indices))
        symmetric += shapes
        symmetric /= 2
        return [symmetric, shapes - symmetric]

    def get_reflection_signs(self, parity: Parity) -> FloatArray:
        """Return, for each axis, the factor on the kernel's reflected copy in a field."""
        if self.partner_indices is None:
            return np.zeros(self.dimensions)
        return np.array([-parity, parity, parity][: self.dimensions], float)


def add_field(covariance: FloatArray, field: FloatArray) -> None:
    """Add `field` (..., d, m, n) to `covariance` (..., m·d, n·d) in place."""
    dimensions = field.shape[-3]
    for axis in range(dimensions):
        covariance[..., axis::dimensions, axis::dimensions] += field[..., axis, :, :]


def get_coordinate_indices(landmark_indices: IntArray, dimensions: int) -> IntArray:
    """Return the indices of these landmarks' coordinates in a flattened shape."""
    indices = dimensions * landmark_indices[..., None] + np.arange(dimensions)
    return indices.reshape(*indices.shape[:-2], dimensions * landmark_indices.shape[-1])


def compute_similarity_basis(shape: FloatArray) -> FloatArray:
    """Return an orthonormal basis of infinitesimal translations, scaling and rotations.

    Its shape is (landmarks, d, basis vectors).
    """
    dimensions = shape.shape[1]
    rotation_planes = list(combinations(range(dimensions), 2))
    motions = np.zeros((*shape.shape, dimensions + 1 + len(rotation_planes)))
    motions[..., :dimensions] = np.eye(dimensions)
    motions[..., dimensions] = shape
    for column, (first_axis, second_axis) in enumerate(rotation_planes, dimensions + 1):
        motions[:, first_axis, column] = -shape[:, second_axis]
        motions[:, second_axis, column] = shape[:, first_axis]
    basis: FloatArray = np.linalg.qr(motions.reshape(shape.size, -1))[0]
    return basis.reshape(motions.shape)
