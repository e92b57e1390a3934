"""Surface points with normals. Matching by both keeps the two sides of a thin wall apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.surfaces.geometry.closest_point import partition_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas, normalize_vectors

from . import oriented_points_kernels as kernels
from .open_surface import OpenSurface

# Increments of a three-dimensional low-discrepancy sequence.
_SEQUENCE_INCREMENTS = np.array([(5**0.5 - 1) / 2, 2**0.5 - 1, 3**0.5 - 1])
_PARTITION_NORMAL_LENGTH = 0.05

Rows = IntArray | BoolArray | slice


@dataclass(frozen=True, eq=False)
class OrientedPoints:
    """Each row of `features` is a position and a unit normal.

    `on_boundary` marks the points on faces at an open edge. `leaves` is the partition of an earlier
    search tree of the same points, which stays valid, if slower, when they move.
    """

    features: FloatArray
    on_boundary: BoolArray
    leaves: IntArray | None = None

    @classmethod
    def from_arrays(cls, positions: FloatArray, normals: FloatArray) -> OrientedPoints:
        features = np.hstack([positions, normals], dtype=np.float64)
        return cls(features, np.zeros(len(positions), bool))

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Rows) -> OrientedPoints:
        return OrientedPoints(self.features[rows], self.on_boundary[rows])

    @property
    def positions(self) -> FloatArray:
        return self.features[:, :3]

    @property
    def normals(self) -> FloatArray:
        return self.features[:, 3:]

    def apply_transform(self, transform: SimilarityTransform) -> OrientedPoints:
        features = np.hstack([transform(self.positions), self.normals @ transform.rotation])
        return OrientedPoints(features, self.on_boundary)

    def find_nearest(self, queries: OrientedPoints, normal_length: float) -> IntArray:
        """Return the index of the point nearest to each query in (position, length · normal)."""
        indices = np.zeros(len(queries), np.int64)
        axis_weights = np.repeat([1.0, normal_length**2], 3)
        query_features = np.array(queries.features, order="C")
        kernels.search_nearest(self.features, *self.tree, query_features, axis_weights, indices)
        return indices

    @cached_property
    def tree(self) -> tuple[IntArray, FloatArray]:
        """The leaves and the node bounds of a bounding-volume hierarchy."""
        leaves = self.leaves
        if leaves is None:
            leaves = partition_points(self.features * np.repeat([1, _PARTITION_NORMAL_LENGTH], 3))
            leaves = leaves.reshape(max(1, len(leaves) // 2), -1)
        boxes = np.empty((2 * len(leaves), 12))
        kernels.compute_boxes(self.features, leaves, boxes)
        return leaves, boxes


@dataclass(frozen=True, eq=False)
class FaceSamples:
    """Points fixed to a mesh's faces by the vertex indices `corners` and `barycentric` weights."""

    corners: IntArray
    barycentric: FloatArray
    on_boundary: BoolArray

    @classmethod
    def from_surface(cls, surface: OpenSurface, sample_count: int) -> FaceSamples:
        """Sample uniformly by area. Every contiguous slice is also a uniform sample."""
        quantiles = np.arange(1, sample_count + 1)[:, None] * _SEQUENCE_INCREMENTS % 1
        cumulative_areas = np.cumsum(compute_face_areas(surface.mesh))
        face_indices = np.searchsorted(cumulative_areas, quantiles[:, 0] * cumulative_areas[-1])
        barycentric = np.diff(np.sort(quantiles[:, 1:], axis=1), prepend=0, append=1)
        return cls.from_faces(surface, face_indices, barycentric)

    @classmethod
    def from_faces(
        cls, surface: OpenSurface, face_indices: IntArray, barycentric: FloatArray
    ) -> FaceSamples:
        corners = surface.mesh.faces[face_indices].astype(np.int64)
        return cls(corners, np.array(barycentric), surface.on_boundary[corners].any(axis=1))

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, rows: Rows) -> FaceSamples:
        return FaceSamples(self.corners[rows], self.barycentric[rows], self.on_boundary[rows])

    @property
    def nearest_corners(self) -> IntArray:
        return self.corners[np.arange(len(self)), self.barycentric.argmax(axis=1)]

    def evaluate_points(
        self, vertices: FloatArray, leaves: IntArray | None = None
    ) -> OrientedPoints:
        """Return the samples' positions and face normals on a mesh with these `vertices`."""
        features = np.empty((len(self), 6))
        vertices = np.array(vertices, np.float64, order="C")
        kernels.evaluate_samples(vertices, self.corners, self.barycentric, features)
        return OrientedPoints(features, self.on_boundary, leaves)

    def interpolate_values(self, values: FloatArray, column_count: int | None = None) -> FloatArray:
        """Interpolate the first `column_count` columns of float32 (vertices, k) `values`."""
        output = np.empty((len(self), values[:, :column_count].shape[1]), np.float32)
        kernels.interpolate_rows(values, self.corners, self.barycentric.astype(np.float32), output)
        return output


def sample_natural_boundary(surface: OpenSurface) -> FaceSamples:
    """Return the midpoints of the edges of natural openings, each edge first in its `corners`."""
    corners = surface.find_natural_boundary_faces().astype(np.int64)
    barycentric = np.tile([0.5, 0.5, 0.0], (len(corners), 1))
    return FaceSamples(corners, barycentric, np.zeros(len(corners), bool))


def evaluate_boundary_points(samples: FaceSamples, vertices: FloatArray) -> OrientedPoints:
    """Return the midpoints of boundary edges, with their normals in the plane of the face."""
    points = samples.evaluate_points(vertices)
    edges = vertices[samples.corners[:, 1]] - vertices[samples.corners[:, 0]]
    directions = normalize_vectors(np.cross(edges, points.normals))
    return OrientedPoints.from_arrays(points.positions, directions)
