"""The individual repairs of mesh cleaning. Each leaves a mesh without its defect unchanged."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.mesh_geometry import (
    NO_TWIN,
    NON_MANIFOLD,
    compute_face_areas,
    compute_lengths,
    compute_perimeter,
    encode_edges,
    extract_submesh,
    find_boundary_loops,
    find_edges,
    find_twins,
    get_face_corners,
    get_half_edges,
    get_next_half_edge,
    label_connected_components,
    label_face_components,
    take_vertices,
)

# A face whose area is below this fraction of its squared length is degenerate in float32.
_DEGENERATE_ASPECT_RATIO = 1e-6
# A spike's distance from its neighbors' centroid, as a multiple of their mean distance from it.
_SPIKE_HEIGHT = 3.0
# At unit area. A circular hole with this perimeter is 1% of the surface.
SMALL_HOLE_PERIMETER = 0.35


class MeshRepairer:
    """A mesh under repair, with the number of defects of each type repaired so far."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.defect_counts: Counter[str] = Counter()

    @cached_property
    def twin(self) -> IntArray:
        return find_twins(self.mesh)

    @cached_property
    def areas(self) -> FloatArray:
        return compute_face_areas(self.mesh)

    @cached_property
    def components(self) -> IntArray:
        return label_face_components(self.twin)

    def record_repair(self, defect: str, count: int | np.integer, repaired_mesh: Mesh) -> None:
        """Count `count` defects, replace the mesh, and invalidate the cached values."""
        self.defect_counts[defect] += int(count)
        self.mesh = repaired_mesh
        for cached_name in ("twin", "areas", "components"):
            vars(self).pop(cached_name, None)

    def replace_faces(self, defect: str, count: int | np.integer, faces: IntArray) -> None:
        self.record_repair(defect, count, replace(self.mesh, faces=faces))

    def drop_faces(self, defect: str, drop_mask: BoolArray) -> None:
        if drop_mask.any():
            self.replace_faces(defect, drop_mask.sum(), self.mesh.faces[~drop_mask])

    def drop_non_finite_faces(self) -> None:
        if not np.isfinite(self.mesh.vertices).all():
            finite_mask = np.isfinite(self.mesh.vertices).all(axis=1)
            self.drop_faces("non_finite", ~finite_mask[self.mesh.faces].all(axis=1))
            vertices = np.where(finite_mask[:, None], self.mesh.vertices, 0)
            self.record_repair("non_finite", 0, replace(self.mesh, vertices=vertices))

    def drop_unused_vertices(self, defect: str = "") -> None:
        unused = np.bincount(self.mesh.faces.ravel(), minlength=len(self.mesh.vertices)) == 0
        if unused.any():
            used, _ = extract_submesh(self.mesh, np.ones(len(self.mesh.faces), bool))
            self.record_repair(defect, unused.sum(), used)

    def merge_duplicate_vertices(self) -> None:
        """Merge coincident vertices on seams and zero-length edges, not where sheets only touch."""
        vertices = self.mesh.vertices
        starts, ends = get_half_edges(self.mesh)
        equal_x_edges = np.flatnonzero(vertices[:, 0].take(starts) == vertices[:, 0].take(ends))
        open_mask = self.twin < 0
        open_mask[
            equal_x_edges[
                (vertices[starts[equal_x_edges]] == vertices[ends[equal_x_edges]]).all(axis=1)
            ]
        ] = True
        candidate_mask = np.zeros(len(vertices), bool)
        candidate_mask[starts[open_mask]] = candidate_mask[ends[open_mask]] = True
        order = np.flatnonzero(candidate_mask)
        order = order[np.lexsort(vertices[order].T)]
        is_first = np.diff(vertices[order], axis=0, prepend=np.inf).any(axis=1)
        if not is_first.all():
            index_map = np.arange(len(vertices))
            index_map[order] = order[is_first][np.cumsum(is_first) - 1]
            self.replace_faces("duplicate", (~is_first).sum(), index_map[self.mesh.faces])

    def drop_repeated_faces(self) -> None:
        a, b, c = self.mesh.faces.T
        self.drop_faces("degenerate", (a == b) | (b == c) | (c == a))
        adjacent_faces = (self.twin // 3).reshape(-1, 3)
        repeated_mask = (adjacent_faces[:, 0] == adjacent_faces[:, 1]) & (adjacent_faces[:, 0] >= 0)
        repeated_mask[np.flatnonzero(self.twin == NON_MANIFOLD) // 3] = True
        if repeated_mask.any():
            rows = np.flatnonzero(repeated_mask)
            first = np.unique(np.sort(self.mesh.faces[rows], axis=1), axis=0, return_index=True)[1]
            repeated_mask[rows[first]] = False
            self.drop_faces("repeated", repeated_mask)

    def resolve_non_manifold_edges(self) -> None:
        """On each edge with more than two faces, keep the two in the largest components."""
        non_manifold = np.flatnonzero(self.twin == NON_MANIFOLD)
        if len(non_manifold):
            keys, faces = encode_edges(*get_half_edges(self.mesh))[non_manifold], non_manifold // 3
            component_areas = np.bincount(self.components, self.areas)[self.components[faces]]
            neighbor_counts = (self.twin.reshape(-1, 3)[faces] >= 0).sum(axis=1)
            order = np.lexsort([-self.areas[faces], -neighbor_counts, -component_areas, keys])
            surplus = faces[order[2:][keys[order[2:]] == keys[order[:-2]]]]
            self.drop_faces("non_manifold", np.isin(np.arange(len(self.areas)), surplus))

    def orient_faces(self) -> None:
        """Wind each component like the majority of its area, and cut non-orientable ones."""
        interior, inconsistent = self._find_interior_edges()
        if not inconsistent.any():
            return
        from scipy.sparse import csgraph, csr_array

        face_count = len(self.areas)
        left, right = interior // 3, self.twin[interior] // 3
        graph = csr_array((1.0 + inconsistent, (left, right)), shape=(face_count, face_count))
        tree = csgraph.minimum_spanning_tree(graph).tocoo()
        # Node f is face f with its current winding, and node face_count + f is that face reversed.
        node_offsets = face_count * (tree.data > 1)
        labels = label_connected_components(
            2 * face_count,
            np.concatenate([tree.row, tree.row + face_count]),
            np.concatenate([tree.col + node_offsets, tree.col + face_count - node_offsets]),
        )
        label_areas = np.bincount(labels[:face_count], self.areas, minlength=labels.max() + 1)
        rank = np.argsort(np.argsort(label_areas))
        flip_mask = rank[labels[face_count:]] > rank[labels[:face_count]]
        faces = self.mesh.faces
        self.replace_faces(
            "flipped", flip_mask.sum(), np.where(flip_mask[:, None], faces[:, ::-1], faces)
        )
        interior, inconsistent = self._find_interior_edges()
        self.drop_faces(
            "non_orientable", np.isin(np.arange(face_count), interior[inconsistent] // 3)
        )

    def _find_interior_edges(self) -> tuple[IntArray, BoolArray]:
        """Return one half-edge of each interior edge, and whether its faces' windings conflict."""
        interior = np.flatnonzero(self.twin > np.arange(len(self.twin)))
        starts = self.mesh.faces.ravel()
        return interior, starts[interior] == starts[self.twin[interior]]

    def split_pinched_vertices(self) -> None:
        """Give each face fan its own copy of a vertex at which several fans meet."""
        starts, interior = self.mesh.faces.ravel(), np.flatnonzero(self.twin >= 0)
        fans = label_connected_components(
            len(starts), interior, get_next_half_edge(self.twin[interior])
        )
        fan_vertices = np.empty(fans.max() + 1, np.int64)
        fan_vertices[fans] = starts
        vertex_count = len(self.mesh.vertices)
        main_fan = np.empty(vertex_count, np.int64)
        main_fan[fan_vertices] = np.arange(len(fan_vertices))
        extra_fans = np.flatnonzero(main_fan[fan_vertices] != np.arange(len(fan_vertices)))
        if len(extra_fans):
            vertex_indices = np.append(np.arange(vertex_count), fan_vertices[extra_fans])
            fan_vertices[extra_fans] = vertex_count + np.arange(len(extra_fans))
            split_mesh = take_vertices(self.mesh, vertex_indices, fan_vertices[fans].reshape(-1, 3))
            self.record_repair("pinched", len(extra_fans), split_mesh)

    def repair_degenerate_faces(self) -> None:
        """Flip the longest edge of each zero-area face, or drop the face if it has no twin."""
        points = get_face_corners(self.mesh)
        sides = compute_lengths(points[[1, 2, 0]] - points)
        degenerate_mask = self.areas <= _DEGENERATE_ASPECT_RATIO * sides.max(axis=0) ** 2
        if not degenerate_mask.any():
            return
        faces, drop_mask = self.mesh.faces.copy(), np.zeros(len(degenerate_mask), bool)
        existing_edges = {tuple(pair) for pair in find_edges(self.mesh).tolist()}
        locked_mask = degenerate_mask.copy()
        for face in np.flatnonzero(degenerate_mask):
            side = int(sides[:, face].argmax())
            start, end, middle = np.roll(faces[face], -side)
            opposite = self.twin[3 * face + side]
            drop_mask[face] = opposite == NO_TWIN
            if opposite >= 0 and not locked_mask[opposite // 3]:
                opposite_vertex = faces[opposite // 3, (opposite + 2) % 3]
                if (
                    diagonal := (min(middle, opposite_vertex), max(middle, opposite_vertex))
                ) not in existing_edges:
                    faces[face], faces[opposite // 3] = (
                        (middle, start, opposite_vertex),
                        (end, middle, opposite_vertex),
                    )
                    locked_mask[opposite // 3] = True
                    existing_edges.add(diagonal)
                    self.defect_counts["degenerate"] += 1
        if drop_mask.any() or (faces != self.mesh.faces).any():
            self.replace_faces("degenerate", drop_mask.sum(), faces[~drop_mask])

    def flatten_spikes(self) -> None:
        """Move each spike to the centroid of its neighbors."""
        vertices = self.mesh.vertices
        starts, ends = get_half_edges(self.mesh)
        boundary = self.twin == NO_TWIN
        starts, ends = np.append(starts, ends[boundary]), np.append(ends, starts[boundary])
        neighbors = vertices.take(ends, axis=0)
        valence = np.maximum(np.bincount(starts, minlength=len(vertices)), 1)

        def average_over_ring(values: FloatArray) -> FloatArray:
            return np.bincount(starts, values, len(vertices)) / valence

        centers = np.column_stack([average_over_ring(column) for column in neighbors.T])
        radii = average_over_ring(compute_lengths(neighbors - centers.take(starts, axis=0)))
        min_radius = np.sqrt(2 * np.median(self.areas))
        heights = compute_lengths(vertices - centers)
        spike_mask = heights > _SPIKE_HEIGHT * np.maximum(radii, min_radius)
        spike_mask[starts[valence[starts] < 3]] = False
        spike_mask &= np.bincount(starts, minlength=len(vertices)) > 0
        if spike_mask.any():
            vertices = np.where(spike_mask[:, None], centers, vertices)
            self.record_repair("spike", spike_mask.sum(), replace(self.mesh, vertices=vertices))

    def fill_small_holes(self) -> None:
        """Fill a three-edge hole with one face, and a larger one with a fan about a new vertex."""
        mesh = self.mesh
        max_perimeter = SMALL_HOLE_PERIMETER * np.sqrt(self.areas.sum())
        patches = []
        fan_loops: list[IntArray] = []
        for loop in find_boundary_loops(mesh, self.twin):
            if compute_perimeter(mesh, loop) > max_perimeter:
                continue
            if len(loop) == 3:
                patches.append(loop[None, ::-1])
                continue
            center_indices = np.full(len(loop), len(mesh.vertices) + len(fan_loops))
            patches.append(np.column_stack([loop, np.roll(loop, 1), center_indices]))
            fan_loops.append(loop)
        if not patches:
            return

        def append_loop_means(values: FloatArray | IntArray) -> FloatArray:
            return np.vstack([values, *(values[loop].mean(axis=0) for loop in fan_loops)])

        vertices, faces = append_loop_means(mesh.vertices), np.vstack([mesh.faces, *patches])
        colors = None
        if mesh.colors is not None:
            colors = np.rint(append_loop_means(mesh.colors)).astype(np.uint8)
        filled_mesh = replace(mesh, vertices=vertices, faces=faces, colors=colors)
        self.record_repair("hole", len(patches), filled_mesh)
