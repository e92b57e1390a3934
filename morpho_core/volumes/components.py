"""The connected components of a closed surface, and how they are nested.

The vertices between two columns are the surface's exact crossings with the rows of the grid. In a
row, entries and exits alternate, so a sorted list of them answers every containment query.
"""

from itertools import product

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray

from .isosurface import GridSurface, encode_grid_points, get_row_keys

NO_COMPONENT = -1
_NEIGHBOR_OFFSETS = sorted(product((-1, 0, 1), repeat=3), key=lambda offset: np.abs(offset).sum())


class SurfaceComponents:
    """Each component bounds either a solid or a cavity in a solid.

    Attributes
    ----------
    labels
        (vertices,): the component of each vertex.
    volumes
        (components,): the enclosed volume in voxels, negative for a cavity.
    is_solid
        (components,): false for a cavity.
    solids
        (components,): the solid itself, or the solid that a cavity is in.
    roots
        (components,): the outermost solid that encloses the component, or the component itself.
    """

    def __init__(self, surface: GridSurface) -> None:
        from .kernels import measure_components

        self.surface = surface
        self.labels, determinants = measure_components(surface.vertices, surface.faces)
        # Slice, row and column are a left-handed frame.
        self.volumes: FloatArray = -determinants / 6
        crossings = np.flatnonzero(surface.edge_keys & 1)
        crossings = crossings[np.argsort(surface.edge_keys[crossings], kind="stable")]
        self._keys, self._crossing_labels = surface.edge_keys[crossings], self.labels[crossings]
        last_crossings = np.zeros(len(self.volumes), np.intp)
        np.maximum.at(last_crossings, self._crossing_labels, np.arange(len(crossings)))
        self.is_solid: BoolArray = last_crossings % 2 == 1
        # The voxel before a solid's last crossing, or after a cavity's, is in the material.
        self._material_keys = self._keys[last_crossings] + np.where(self.is_solid, -1, 1)
        parents = self._find_parents(last_crossings)
        own_indices = np.arange(len(parents))
        self.solids: IntArray = np.where(self.is_solid, own_indices, parents)
        self.roots = _follow_pointers(np.where(parents == NO_COMPONENT, own_indices, parents))

    def _find_parents(self, last_crossings: IntArray) -> IntArray:
        """Return the component that directly encloses each one, or `NO_COMPONENT`.

        After a component's last crossing, the next in the row is of its parent or of a sibling.
        """
        following = np.minimum(last_crossings + 1, len(self._keys) - 1)
        has_next = get_row_keys(self._keys[following]) == get_row_keys(self._keys[last_crossings])
        has_next &= following > last_crossings
        neighbors = np.where(has_next, self._crossing_labels[following], NO_COMPONENT)
        is_sibling = has_next & (self.is_solid[neighbors] == self.is_solid)
        parents: IntArray = neighbors[
            _follow_pointers(np.where(is_sibling, neighbors, np.arange(len(neighbors))))
        ]
        return parents

    def __len__(self) -> int:
        return len(self.volumes)

    def _find_solids_by_key(self, keys: IntArray) -> IntArray:
        positions = np.searchsorted(self._keys, keys)
        is_inside = positions % 2 == 1
        solids = np.full(len(keys), NO_COMPONENT)
        solids[is_inside] = self.solids[self._crossing_labels[positions[is_inside]]]
        return solids

    def find_solids_at(self, indices: FloatArray) -> IntArray:
        """Return the solid at each of the (n, 3) voxel `indices`, or else at an adjacent voxel."""
        solids = np.full(len(indices), NO_COMPONENT)
        for offset in _NEIGHBOR_OFFSETS:
            keys = encode_grid_points(np.maximum(np.round(indices) + offset, -1))
            solids = np.where(solids == NO_COMPONENT, self._find_solids_by_key(keys), solids)
        return solids

    def find_enclosing_solids(self, inner: SurfaceComponents) -> IntArray:
        """Return the solid that holds each component of `inner`, a surface of part of the mask."""
        return self._find_solids_by_key(inner._material_keys)

    def compute_centers(self) -> FloatArray:
        """Return the (components, 3) mean of each component's vertices."""
        sums = [np.bincount(self.labels, axis) for axis in self.surface.vertices.T]
        centers: FloatArray = np.column_stack(sums) / np.bincount(self.labels)[:, None]
        return centers

    def select_components(self, component_mask: BoolArray) -> GridSurface:
        """Return the surface of the components in `component_mask`."""
        surface = self.surface
        if component_mask.all():
            return surface
        vertex_mask = component_mask[self.labels]
        new_indices = np.cumsum(vertex_mask, dtype=np.int32) - np.int32(1)
        faces = surface.faces[vertex_mask[surface.faces[:, 0]]]
        for corner in faces.T:
            corner[:] = new_indices[corner]
        return GridSurface(
            surface.vertices[vertex_mask],
            faces,
            surface.edge_keys[vertex_mask],
            surface.kinds[vertex_mask],
        )


def _follow_pointers(pointers: IntArray) -> IntArray:
    """Return the end of each chain of `pointers`. An end points to itself."""
    while not np.array_equal(next_pointers := pointers[pointers], pointers):
        pointers = next_pointers
    return pointers
