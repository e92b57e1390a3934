"""The exact area of a mesh's orthographic projection."""

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.mesh import Mesh

from .mesh_geometry import compute_area_vectors, encode_edges, get_half_edges

_MAX_REFINEMENTS = 12
# Crossings that affect less than this fraction of the bounding box are left unresolved.
_AREA_TOLERANCE = 1e-13
_SEGMENT_BATCH_SIZE = 500_000


def compute_outline_area(mesh: Mesh) -> float:
    """Return the area of the union of the faces, projected along z.

    Only silhouette edges change the number of faces that cover a point. In each slab between the
    x coordinates at which such edges end or cross, the covered region is a set of trapezoids.
    """
    segments, coverage_steps = _find_silhouette_edges(mesh)
    if not len(segments):
        return 0.0
    slab_bounds = np.unique(segments[:, :, 0])
    min_area = float(_AREA_TOLERANCE * np.ptp(slab_bounds) * np.ptp(segments[:, :, 1]))
    subsegment_count = np.diff(np.searchsorted(slab_bounds, segments[:, :, 0])).sum()
    batches = np.array_split(
        np.arange(len(slab_bounds) - 1), 1 + subsegment_count // _SEGMENT_BATCH_SIZE
    )
    return sum(
        _compute_covered_area(
            segments, coverage_steps, slab_bounds[batch[0] : batch[-1] + 2], min_area
        )
        for batch in batches
    )


def _find_silhouette_edges(mesh: Mesh) -> tuple[FloatArray, IntArray]:
    """Return (n, 2 ends, xy) edges by increasing x, and the coverage step across each in +y."""
    starts, ends = get_half_edges(mesh)
    x = mesh.vertices[:, 0]
    orientations = np.sign(compute_area_vectors(mesh)[:, 2]).repeat(3)
    keys, edge_indices = np.unique(encode_edges(starts, ends), return_inverse=True)
    coverage_steps = np.bincount(edge_indices, orientations * np.sign(x[ends] - x[starts])).astype(
        int
    )
    keys = keys[coverage_steps != 0]
    segments = mesh.vertices[np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), :2]
    backward = segments[:, 0, 0] > segments[:, 1, 0]
    segments[backward] = segments[backward, ::-1]
    return segments, coverage_steps[coverage_steps != 0]


def _compute_covered_area(
    segments: FloatArray, coverage_steps: IntArray, slab_bounds: FloatArray, min_area: float
) -> float:
    for _ in range(_MAX_REFINEMENTS):
        first, last = np.minimum(
            np.searchsorted(slab_bounds, segments[:, :, 0]), len(slab_bounds) - 1
        ).T
        segment = np.arange(len(segments)).repeat(last - first)
        slab = np.arange(len(segment)) + (last - np.cumsum(last - first))[segment]
        (x0, y0), (x1, y1) = segments[segment].transpose(1, 2, 0)
        left, right = (
            y0 + (slab_bounds[slab + side] - x0) / (x1 - x0) * (y1 - y0) for side in (0, 1)
        )
        order = np.lexsort([left + right, slab])
        slab, left_height, right_height = slab[order], np.diff(left[order]), np.diff(right[order])
        width = np.diff(slab_bounds)[slab[:-1]] * (np.diff(slab) == 0)
        coverage = np.cumsum(coverage_steps[segment[order]])[:-1]
        area = float((width * (left_height + right_height))[coverage > 0].sum() / 2)
        crossed = width * np.minimum(left_height, right_height) < -min_area
        crossed &= left_height * right_height < 0
        if not crossed.any():
            break
        fraction = left_height[crossed] / (left_height - right_height)[crossed]
        slab_bounds = np.union1d(
            slab_bounds, slab_bounds[slab[:-1][crossed]] + fraction * width[crossed]
        )
    return area
