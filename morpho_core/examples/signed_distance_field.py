"""Constructive modelling of a bilaterally symmetric solid as a signed distance field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray

Triple = tuple[float, float, float]
# Beyond this distance, a primitive has no effect on any blend.
_INFLUENCE_RADIUS = 11.0


@dataclass(frozen=True)
class ImplicitPrimitive:
    """A signed `distance` function of broadcast x, y and z, with its bounding box."""

    distance: Callable[[FloatArray, FloatArray, FloatArray], FloatArray]
    low: FloatArray
    high: FloatArray


def make_ellipsoid(
    center: Triple, radii: Triple, squareness: float = 2.0, tilt: float = 0.0, taper: float = 0.0
) -> ImplicitPrimitive:
    """Return a superellipsoid. `tilt` is its slope dz/dy, and `taper` widens its +y end."""

    def compute_distance(x: FloatArray, y: FloatArray, z: FloatArray) -> FloatArray:
        y_offset = y - center[1]
        width = 1 + taper * y_offset / radii[1]
        offsets = ((x - center[0]) / width, y_offset, z - center[2] - tilt * y_offset)
        scaled = [np.abs(offset / r) + 1e-4 for offset, r in zip(offsets, radii, strict=True)]
        u, v, w = (value**squareness for value in scaled)
        a, b, c = (
            (value ** (squareness - 1) / r) ** 2 for value, r in zip(scaled, radii, strict=True)
        )
        total = u + v + w
        distance: FloatArray = (total - total ** (1 - 1 / squareness)) / np.sqrt(a + b + c)
        return distance

    half_extents = np.add(radii, (abs(taper) * radii[0], 0, abs(tilt) * radii[1]))
    return ImplicitPrimitive(
        compute_distance, np.subtract(center, half_extents), np.add(center, half_extents)
    )


def make_tube(*control_points: Sequence[float], stretch: Triple = (1, 1, 1)) -> ImplicitPrimitive:
    """Return a tube through (x, y, z, radius) points. `stretch` scales its section by axis."""

    def compute_distance(x: FloatArray, y: FloatArray, z: FloatArray) -> FloatArray:
        min_distance: FloatArray = np.full((), np.inf, np.float32)
        for start, end in pairwise(control_points):
            u, v, w = ((p - s) / k for p, s, k in zip((x, y, z), start, stretch, strict=False))
            a, b, c = ((e - s) / k for s, e, k in zip(start, end, stretch, strict=False))
            fraction = np.clip((u * a + v * b + w * c) / (a * a + b * b + c * c), 0, 1)
            axis_distance = np.sqrt(
                (u - fraction * a) ** 2 + (v - fraction * b) ** 2 + (w - fraction * c) ** 2
            )
            min_distance = np.minimum(
                min_distance, axis_distance - (start[3] + fraction * (end[3] - start[3]))
            )
        return min_distance

    point_array = np.array(control_points)
    half_extents = point_array[:, 3:] * stretch
    return ImplicitPrimitive(
        compute_distance,
        (point_array[:, :3] - half_extents).min(axis=0),
        (point_array[:, :3] + half_extents).max(axis=0),
    )


class SignedDistanceField:
    """A grid of signed distances for x ≥ 0. The other half is its mirror image."""

    def __init__(self, low: Triple, high: Triple, step: float) -> None:
        self._step = step
        self._axes = [np.arange(a, b, step, dtype="f4") for a, b in zip(low, high, strict=True)]
        self._field = np.full([len(axis) for axis in self._axes], 2 * _INFLUENCE_RADIUS, np.float32)

    def add_primitive(self, primitive: ImplicitPrimitive, blend: float) -> None:
        block, distance = self._evaluate_block(primitive, blend)
        block[:] = _compute_smooth_minimum(block, distance, blend)

    def subtract_primitive(self, primitive: ImplicitPrimitive, blend: float) -> None:
        block, distance = self._evaluate_block(primitive, blend)
        block[:] = -_compute_smooth_minimum(-block, distance, blend)

    def _evaluate_block(
        self, primitive: ImplicitPrimitive, blend: float
    ) -> tuple[FloatArray, FloatArray]:
        margin = min(_INFLUENCE_RADIUS, 3 * blend + 3) + blend / 2
        box = tuple(
            slice(*np.searchsorted(axis, [low - margin, high + margin]))
            for axis, low, high in zip(self._axes, primitive.low, primitive.high, strict=True)
        )
        x, y, z = np.ix_(
            *(axis[axis_range] for axis, axis_range in zip(self._axes, box, strict=True))
        )
        return self._field[box], primitive.distance(x, y, z)

    def get_full_grid(self) -> tuple[FloatArray, Triple, float]:
        """Return the (x, y, z) distances of both halves, their origin and their spacing."""
        origin = (1 - len(self._field)) * self._step, self._axes[1][0], self._axes[2][0]
        return np.concatenate([self._field[:0:-1], self._field]), origin, self._step

    def extract_surface(self) -> tuple[FloatArray, IntArray]:
        """Return the vertices and outward-oriented faces of the zero level set of both halves."""
        from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
        from vtkmodules.vtkCommonDataModel import vtkImageData
        from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

        full_field, origin, _ = self.get_full_grid()
        # Values near zero would give coincident vertices.
        full_field = np.copysign(np.maximum(np.abs(full_field), 0.02 * self._step), full_field)
        image = vtkImageData()
        image.SetDimensions(*full_field.shape)
        image.SetSpacing(self._step, self._step, self._step)
        image.SetOrigin(*origin)
        image.GetPointData().SetScalars(numpy_to_vtk(-full_field.ravel(order="F"), deep=True))
        contour = vtkFlyingEdges3D()
        contour.SetInputData(image)
        contour.SetValue(0, 0.0)
        contour.ComputeNormalsOff()
        contour.Update()
        output = contour.GetOutput()
        faces = vtk_to_numpy(output.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        return vtk_to_numpy(output.GetPoints().GetData()).astype(np.float64), faces.astype(np.int32)


def _compute_smooth_minimum(first: FloatArray, second: FloatArray, blend: float) -> FloatArray:
    overlap = np.maximum(blend - np.abs(first - second), 0)
    minimum: FloatArray = np.minimum(first, second) - overlap * overlap / (4 * blend)
    return minimum
