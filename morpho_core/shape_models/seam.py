"""Sewing a patch to the surrounding bone, without moving the bone.

Quadrilaterals bridge facing boundary edges, which splits the boundaries into short cycles. Those
are then triangulated, so the result is closed whatever the topology of the two boundaries.
"""

import heapq
from itertools import combinations, count

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths, normalize_vectors

# A bridge spans at most this distance plus a multiple of its edges' length.
_MAX_BRIDGE_LENGTH = 0.08
_BRIDGE_EDGE_RATIO = 2.0
_NORMAL_LENGTH = 0.03
_FOLD_COST_FACTOR = 5.0
# A cycle that touches the patch stays open if its median distance from the patch is greater.
_MAX_CYCLE_DISTANCE = 0.5

Face = tuple[int, int, int]


def remove_pinched_faces(faces: IntArray, twin: IntArray, retained_mask: BoolArray) -> BoolArray:
    """Shrink `retained_mask` until no vertex starts two boundary edges."""
    while True:
        is_boundary = retained_mask.repeat(3) & ((twin < 0) | ~retained_mask[twin // 3])
        is_pinched = np.bincount(faces.ravel()[is_boundary], minlength=faces.max() + 1) > 1
        if not is_pinched.any():
            return retained_mask
        retained_mask = retained_mask & ~is_pinched[faces].any(axis=1)


def triangulate_seam(
    mesh: Mesh,
    patch_mask: BoolArray,
    natural_mask: BoolArray,
    natural_points: FloatArray,
    max_hole_distance: float,
) -> tuple[IntArray, FloatArray]:
    """Return the faces that join the patch to the bone in `mesh`, and any vertices that they add.

    `patch_mask` marks the patch's vertices, and `natural_mask` those of them on a natural opening.
    `natural_points` are on all the reference's natural openings, which stay open, as does a
    hole in the bone whose median distance from the patch exceeds `max_hole_distance`.
    """
    is_boundary = mesh_geometry.find_twins(mesh) == mesh_geometry.NO_TWIN
    starts, ends = (indices[is_boundary] for indices in mesh_geometry.get_half_edges(mesh))
    normals = mesh_geometry.compute_vertex_normals(mesh)
    successors = dict(zip(starts.tolist(), ends.tolist(), strict=True))
    on_patch = patch_mask[starts] & ~natural_mask[starts] & ~natural_mask[ends]
    candidates = _list_bridges(mesh.vertices, normals, starts, ends, on_patch, ~patch_mask[starts])
    faces = _add_bridges(successors, candidates)

    edges = mesh_geometry.find_edges(mesh)
    on_boundary = np.bincount(starts, minlength=len(mesh.vertices)) > 0
    # Repair splits a pinched vertex, but its copies are one vertex of the joined surface.
    identifiers = np.arange(len(mesh.vertices))
    identifiers[starts] = (
        len(identifiers) + np.unique(mesh.vertices[starts], axis=0, return_inverse=True)[1]
    )
    existing = {
        frozenset(edge) for edge in identifiers[edges[on_boundary[edges].all(axis=1)]].tolist()
    }
    existing |= {
        frozenset(edge)
        for face in faces
        for edge in combinations(identifiers[list(face)].tolist(), 2)
    }
    patch_tree, natural_tree = KDTree(mesh.vertices[patch_mask]), KDTree(natural_points)
    centers: list[FloatArray] = []
    for cycle in _list_cycles(successors):
        points = mesh.vertices[cycle]
        max_distance = _MAX_CYCLE_DISTANCE if patch_mask[cycle].any() else max_hole_distance
        max_distance = min(max_distance, np.median(natural_tree.query(points)[0]))
        if natural_mask[cycle].any() or np.median(patch_tree.query(points)[0]) > max_distance:
            continue
        if remaining := _clip_ears(cycle, mesh.vertices, normals, identifiers, existing, faces):
            center_index = len(mesh.vertices) + len(centers)
            centers.append(mesh.vertices[remaining].mean(axis=0))
            faces += [
                (vertex, remaining[i - 1], center_index) for i, vertex in enumerate(remaining)
            ]
    return np.array(faces, int).reshape(-1, 3), np.reshape(centers, (-1, 3))


def _list_bridges(
    vertices: FloatArray,
    normals: FloatArray,
    starts: IntArray,
    ends: IntArray,
    on_patch: BoolArray,
    on_bone: BoolArray,
) -> list[list[int]]:
    """Return the vertices of pairs of mutually nearest, opposed edges, the closest first."""
    patch_edges, bone_edges = np.flatnonzero(on_patch), np.flatnonzero(on_bone)
    if not len(patch_edges) or not len(bone_edges):
        return []
    vectors = vertices[ends] - vertices[starts]
    directions = normalize_vectors(vectors) * np.where(on_bone, -1, 1)[:, None]
    centers = vertices[starts] + vectors / 2
    features = np.hstack([centers, _NORMAL_LENGTH * np.hstack([directions, normals[starts]])])
    distances, nearest = KDTree(features[bone_edges]).query(features[patch_edges])
    reverse = KDTree(features[patch_edges]).query(features[bone_edges])[1]
    partners, lengths = bone_edges[nearest], compute_lengths(vectors)
    max_distances = _MAX_BRIDGE_LENGTH + _BRIDGE_EDGE_RATIO * (
        lengths[patch_edges] + lengths[partners]
    )
    mask = (reverse[nearest] == np.arange(len(nearest))) & (distances < max_distances)
    mask &= np.vecdot(directions[patch_edges], directions[partners]) > 0
    bridges = np.column_stack(
        [starts[patch_edges], ends[patch_edges], starts[partners], ends[partners]]
    )
    rows: list[list[int]] = bridges[mask][np.argsort(distances[mask])].tolist()
    return rows


def _add_bridges(successors: dict[int, int], candidates: list[list[int]]) -> list[Face]:
    """Splice `successors` at each bridge that shares no vertex with another and crosses none."""
    loop_labels = {
        vertex: label for label, cycle in enumerate(_list_cycles(successors)) for vertex in cycle
    }
    joined_loops: set[tuple[int, int]] = set()
    used: set[int] = set()
    faces: list[Face] = []
    for a, b, c, d in candidates:
        if not used.isdisjoint((a, b, c, d)) or a not in loop_labels or c not in loop_labels:
            continue
        if (loops := (loop_labels[a], loop_labels[c])) in joined_loops:
            vertex = b
            while vertex not in (a, c):
                vertex = successors[vertex]
            if vertex == a:
                continue
        joined_loops.add(loops)
        used.update((a, b, c, d))
        successors[a], successors[c] = d, b
        faces += [(b, a, d), (d, c, b)]
    return faces


def _list_cycles(successors: dict[int, int]) -> list[list[int]]:
    unvisited, cycles = dict(successors), []
    for first in successors:
        cycle, vertex = [], first
        while vertex in unvisited:
            cycle.append(vertex)
            vertex = unvisited.pop(vertex)
        if len(cycle) > 2 and vertex == first:
            cycles.append(cycle)
    return cycles


def _clip_ears(
    cycle: list[int],
    vertices: FloatArray,
    normals: FloatArray,
    identifiers: IntArray,
    existing: set[frozenset[int]],
    faces: list[Face],
) -> list[int]:
    """Append faces over `cycle`, shortest diagonal first. Return the cycle that is left, if any."""
    following = dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))
    preceding = {after: before for before, after in following.items()}
    heap: list[tuple[float, int, int, int, int]] = []
    sequence = count()

    def push_ear(b: int) -> None:
        a, c = preceding[b], following[b]
        (ux, uy, uz), (vx, vy, vz) = (vertices[[c, b]] - vertices[a]).tolist()
        nx, ny, nz = (normals[a] + normals[b] + normals[c]).tolist()
        alignment = (uy * vz - uz * vy) * nx + (uz * vx - ux * vz) * ny + (ux * vy - uy * vx) * nz
        cost = (ux * ux + uy * uy + uz * uz) ** 0.5 * (1 if alignment > 0 else _FOLD_COST_FACTOR)
        heapq.heappush(heap, (cost, next(sequence), a, b, c))

    for vertex in cycle:
        push_ear(vertex)
    while heap and len(following) > 3:
        _, _, a, b, c = heapq.heappop(heap)
        diagonal = frozenset(identifiers[[a, c]].tolist())
        is_current = following.get(a) == b and following.get(b) == c
        if is_current and len(diagonal) == 2 and diagonal not in existing:
            existing.add(diagonal)
            faces.append((a, c, b))
            following[a], preceding[c] = c, a
            del following[b]
            push_ear(a)
            push_ear(c)
    remaining = [vertex for vertex in cycle if vertex in following]
    if len(remaining) > 3:
        return remaining
    faces.append((remaining[0], remaining[2], remaining[1]))
    return []
