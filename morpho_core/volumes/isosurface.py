"""Closed sub-voxel surfaces of a volume of any size, contoured in slabs.

Flying edges (Schroeder et al. 2015) triangulates a mask, which puts each vertex at the midpoint of
a grid edge. Those midpoints identify the vertices that adjacent slabs share. Each vertex is then
moved along its edge to where the interpolated grey value equals the threshold.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from morpho_core.execution.parallel import CORE_COUNT, map_in_parallel
from morpho_core.io.volumes.volume import Volume, Voxels
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress

from .morphology import find_bounding_box

MAX_FACES = 60_000_000
SLAB_VOXELS = 32_000_000
# The thread count is limited so that the slabs in memory hold about this many voxels.
_MAX_CONCURRENT_VOXELS = 140_000_000
# A vertex stays this fraction of its edge away from the voxels, so that no face is degenerate.
_MIN_EDGE_FRACTION = 0.005
_KEY_BITS = 20


class VertexKind(IntEnum):
    MEASURED = 0
    # On a cut between parts, or on a cap over an opening.
    CONSTRUCTED = 1
    # Where the specimen meets the edge of the volume.
    BORDER = 2


@dataclass(frozen=True)
class SlabMask:
    """The voxels of one object, and the thresholds at which its boundary may lie.

    A vertex takes the first threshold that its edge crosses. A threshold that comes with a mask
    applies only to the edges that have an end in that mask.
    """

    mask: BoolArray
    thresholds: Sequence[tuple[float, BoolArray | None]]


@dataclass(frozen=True)
class GridSurface:
    """A closed surface whose `vertices` are fractional slice, row and column indices.

    `edge_keys` is `encode_grid_points` of the midpoint of each vertex's edge. Faces are
    counterclockwise from outside if column, row and slice are a right-handed frame.
    """

    vertices: FloatArray
    faces: IntArray
    edge_keys: IntArray
    kinds: IntArray


# Takes the values of consecutive slices, and the index of the first.
type Classifier = Callable[[Voxels, int], Sequence[SlabMask]]

_EMPTY_SURFACE = GridSurface(
    np.empty((0, 3), np.float32),
    np.empty((0, 3), np.int32),
    np.empty(0, int),
    np.empty(0, np.uint8),
)


def encode_grid_points(indices: FloatArray | IntArray) -> IntArray:
    """Return keys that sort (n, 3) multiples of 0.5 by slice, row and column.

    A key is odd exactly if the point is between two columns.
    """
    slices, rows, columns = (2 * indices + 2).astype(np.int64).T
    keys: IntArray = slices << 2 * _KEY_BITS | rows << _KEY_BITS | columns
    return keys


def get_row_keys(keys: IntArray) -> IntArray:
    """Return keys that are equal for the points of one row of one slice."""
    return keys >> _KEY_BITS


def contour_volume(
    volume: Volume, classify: Classifier, halo: int, progress: Progress
) -> list[GridSurface]:
    """Return the surface of each mask of `classify`, which depends on `halo` adjacent slices."""
    slice_count, slice_voxels = volume.shape[0], volume.shape[1] * volume.shape[2]
    depth = max(SLAB_VOXELS // slice_voxels, 2 * halo, 1)
    # The slices -1 and `slice_count` are empty, and close the surface.
    boundaries = [*range(-1, slice_count, depth), slice_count]
    face_count = 0

    def contour_slab(index: int) -> list[GridSurface]:
        first, last = max(boundaries[index], 0), min(boundaries[index + 1], slice_count - 1)
        start = max(first - halo, 0)
        values = volume.read_slices(start, last + halo + 1)
        progress.check_cancelled()
        plane_range = boundaries[index] - start, boundaries[index + 1] - start
        return [_contour_mask(mask, values, start, plane_range) for mask in classify(values, start)]

    def count_faces(index: int, surfaces: list[GridSurface]) -> None:
        nonlocal face_count
        face_count += sum(len(surface.faces) for surface in surfaces)
        if face_count > MAX_FACES:
            raise_face_limit_error()

    slab_voxels = (depth + 2 * halo) * slice_voxels * (4 if halo else 1)
    with ThreadPoolExecutor(min(max(_MAX_CONCURRENT_VOXELS // slab_voxels, 1), CORE_COUNT)) as pool:
        slabs = map_in_parallel(
            contour_slab, range(len(boundaries) - 1), progress, "Contouring", pool, count_faces
        )
    return [
        _stitch_slabs([surfaces.pop(0) for surfaces in slabs], boundaries)
        for _ in range(len(slabs[0]))
    ]


def raise_face_limit_error() -> None:
    raise MorphoError(
        f"The surface would have more than {MAX_FACES:,} faces. Raise the threshold above the "
        "noise, crop the volume, or increase the binning."
    )


def _contour_mask(
    slab_mask: SlabMask, values: Voxels, start: int, plane_range: tuple[int, int]
) -> GridSurface:
    """Contour between the slices `plane_range` of `values`, which may be outside it."""
    first, last = max(plane_range[0], 0), min(plane_range[1], len(values) - 1)
    mask = slab_mask.mask[first : last + 1]
    if (box := find_bounding_box(mask)) is None:
        return _EMPTY_SURFACE
    slice_padding = first - plane_range[0], plane_range[1] - last
    padded = np.pad(mask[:, box[1], box[2]], (slice_padding, (1, 1), (1, 1)))
    midpoints, faces = _triangulate_mask(padded)
    if len(faces) == 0:
        return _EMPTY_SURFACE
    midpoints += np.array([plane_range[0], box[1].start - 1, box[2].start - 1], np.float32)
    lower, upper = np.floor(midpoints).astype(np.int32), np.ceil(midpoints).astype(np.int32)
    ends = [np.ravel_multi_index(tuple(end.T), values.shape, "clip") for end in (lower, upper)]
    lower_values, upper_values = (values.ravel()[end].astype(np.float64) for end in ends)
    # Clipping makes the two ends of an edge that leaves the volume equal.
    kinds = np.where(ends[0] == ends[1], VertexKind.BORDER, VertexKind.CONSTRUCTED).astype(np.uint8)
    fractions = np.full(len(midpoints), 0.5, np.float32)
    for threshold, condition in slab_mask.thresholds:
        is_crossed = (lower_values >= threshold) != (upper_values >= threshold)
        is_crossed &= kinds == VertexKind.CONSTRUCTED
        if condition is not None:
            is_crossed &= condition.ravel()[ends[0]] | condition.ravel()[ends[1]]
        low, high = lower_values[is_crossed], upper_values[is_crossed]
        fractions[is_crossed], kinds[is_crossed] = (
            (threshold - low) / (high - low),
            VertexKind.MEASURED,
        )
    np.clip(fractions, _MIN_EDGE_FRACTION, 1 - _MIN_EDGE_FRACTION, out=fractions)
    midpoints[:, 0] += start
    vertices = midpoints + (fractions - np.float32(0.5))[:, None] * (upper != lower)
    return GridSurface(vertices, faces, encode_grid_points(midpoints), kinds)


def _triangulate_mask(mask: BoolArray) -> tuple[FloatArray, IntArray]:
    """Return the (vertices, 3) edge midpoints as slice, row and column, and the faces."""
    image = vtkImageData()
    image.SetDimensions(*mask.shape[::-1])
    scalars = mask.view(np.uint8).ravel()
    image.GetPointData().SetScalars(numpy_to_vtk(scalars))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 0.5)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    output = contour.GetOutput()
    if output.GetNumberOfPoints() == 0:
        return _EMPTY_SURFACE.vertices, _EMPTY_SURFACE.faces
    faces = vtk_to_numpy(output.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(output.GetPoints().GetData())[:, ::-1].copy(), faces.astype(np.int32)


def _stitch_slabs(slabs: list[GridSurface], boundaries: Sequence[int]) -> GridSurface:
    """Join `slabs`, emptying the list to free their memory. Slab i starts at `boundaries[i]`."""
    faces = np.empty((sum(len(slab.faces) for slab in slabs), 3), np.int32)
    vertices, edge_keys, kinds = [], [], []
    vertex_count = face_count = 0
    shared_indices = np.empty(0, np.int32)
    for index in range(len(slabs)):
        slab = slabs.pop(0)
        lower, upper = (
            _find_plane_vertices(slab, plane) for plane in boundaries[index : index + 2]
        )
        is_new = np.ones(len(slab.vertices), bool)
        is_new[lower] = False
        indices = np.cumsum(is_new, dtype=np.int32) + np.int32(vertex_count - 1)
        indices[lower] = shared_indices
        shared_indices = indices[upper]
        faces[face_count : face_count + len(slab.faces)] = indices[slab.faces]
        vertices.append(slab.vertices[is_new])
        edge_keys.append(slab.edge_keys[is_new])
        kinds.append(slab.kinds[is_new])
        vertex_count, face_count = vertex_count + len(kinds[-1]), face_count + len(slab.faces)
    return GridSurface(np.vstack(vertices), faces, np.concatenate(edge_keys), np.concatenate(kinds))


def _find_plane_vertices(slab: GridSurface, slice_index: int) -> IntArray:
    """Return the indices of the vertices within a slice, in the order of their keys."""
    indices = np.flatnonzero(slab.edge_keys >> 2 * _KEY_BITS == 2 * slice_index + 2)
    return indices[np.argsort(slab.edge_keys[indices])]
