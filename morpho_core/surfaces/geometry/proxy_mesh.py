"""A low-resolution proxy for displaying and picking a very large mesh."""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray

_AREA_SAMPLE_FACE_COUNT = 20_000
_MAX_CELLS_PER_AXIS = 1 << 20
_BARYCENTRIC_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ProxyMesh:
    """Vertex clustering: one original vertex per grid cell, and the faces that span three cells.

    `vertex_indices` and `face_indices` index the original mesh; `faces` indexes `vertex_indices`.
    """

    vertex_indices: IntArray
    face_indices: IntArray
    faces: IntArray
    _faces_by_cell: IntArray
    _cell_starts: IntArray

    @classmethod
    def from_mesh(cls, vertices: FloatArray, faces: IntArray, target_face_count: int) -> ProxyMesh:
        """Cluster `vertices` on a grid whose spacing leaves about `target_face_count` faces."""
        corners = vertices[faces[:: len(faces) // _AREA_SAMPLE_FACE_COUNT + 1]]
        sides = corners[:, 1:] - corners[:, :1]
        area = len(faces) * np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).mean() / 2
        target_spacing = np.sqrt(3 * area / target_face_count)
        cell_keys = np.zeros(len(vertices), np.int64)
        for coordinates in vertices.T:
            offsets = coordinates - coordinates.min()
            spacing = max(target_spacing, offsets.max() / _MAX_CELLS_PER_AXIS) or 1
            cell_keys = cell_keys * (_MAX_CELLS_PER_AXIS + 1) + (offsets / spacing).astype(np.int64)
        _, vertex_indices, cells = np.unique(cell_keys, return_index=True, return_inverse=True)
        face_cells = cells.astype(np.int32)[faces]
        a, b, c = face_cells.T
        face_indices = np.flatnonzero((a != b) & (b != c) & (a != c))
        starts = np.concatenate([[0], np.bincount(a, minlength=len(vertex_indices)).cumsum()])
        return cls(vertex_indices, face_indices, face_cells[face_indices], np.argsort(a), starts)

    def refine_hit(
        self,
        vertices: FloatArray,
        faces: IntArray,
        face: int,
        proxy_point: FloatArray,
        ray: FloatArray,
    ) -> tuple[FloatArray, int]:
        """Return the original mesh's point and face index for `ray`'s hit on the proxy's `face`."""
        adjacent_mask = np.isin(self.faces, self.faces[face]).any(axis=1)
        spans = (
            self._cell_starts[cell : cell + 2] for cell in np.unique(self.faces[adjacent_mask])
        )
        candidates = np.concatenate([self._faces_by_cell[start:end] for start, end in spans])
        corners = vertices[faces[candidates]] - proxy_point
        # Seen along the ray, each corner's weight is the area of the triangle opposite.
        weights = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)) @ ray
        with np.errstate(divide="ignore", invalid="ignore"):
            weights /= weights.sum(axis=1, keepdims=True)
        hit_mask = (weights >= -_BARYCENTRIC_TOLERANCE).all(axis=1)
        if hit_mask.any():
            candidates, corners, weights = (
                candidates[hit_mask],
                corners[hit_mask],
                weights[hit_mask],
            )
        else:
            weights = np.full_like(weights, 1 / 3)
        offsets = np.einsum("fc,fcd->fd", weights, corners)
        nearest = np.linalg.norm(offsets, axis=1).argmin()
        return proxy_point + offsets[nearest], int(candidates[nearest])
