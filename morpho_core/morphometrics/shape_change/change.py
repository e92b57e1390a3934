"""A difference between two shapes, with the grids, lines and surfaces that show it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.landmarks.active_orientation import find_active_axes
from morpho_core.landmarks.orientation import estimate_anatomical_axes, estimate_lateral_view_axes
from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.landmarks.warping import MAX_KNOT_COUNT, warp_scan
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import Anatomy
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.morphometrics.common.response import ResponseSpace
from morpho_core.numerics.farthest_points import sample_farthest_points
from morpho_core.numerics.graphs import find_neighbour_pairs

PictureStyle = Literal["lollipops", "grid", "wireframe", "surface"]

_MAGNIFICATIONS = (1, 2, 3, 5, 10, 20, 50)
# The automatic magnification keeps most displacements below this fraction of the shape's length.
_MAX_DISPLACEMENT_FRACTION = 0.06
_MAX_DRAWN_POINTS = 200
_GRID_CELL_COUNT = 20
_POINTS_PER_CELL = 4
_GRID_MARGIN_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class ShapeChange:
    """Two superimposed shapes, such as the ends of an axis or the means of two groups.

    Pictures show each of them against their midpoint, `center`.

    Parameters
    ----------
    title : str
        What differs, such as "PC 1".
    labels : (str, str)
        The names of `low` and `high`, such as "−2 SD" and "+2 SD".
    low, high : ndarray of shape (landmarks, d)
        The two shapes, without magnification, in the data's unit.
    space : ResponseSpace
        The landmarks' names, wireframe and unit, and the scan to warp.
    """

    title: str
    labels: tuple[str, str]
    low: FloatArray
    high: FloatArray
    space: ResponseSpace

    @classmethod
    def from_variables(
        cls,
        space: ResponseSpace,
        title: str,
        labels: tuple[str, str],
        low: FloatArray,
        high: FloatArray,
    ) -> Self:
        """Return the change between two rows of the response's variables."""
        return cls(title, labels, space.to_landmarks(low), space.to_landmarks(high), space)

    @classmethod
    def from_axis(
        cls, space: ResponseSpace, title: str, vector: FloatArray, standard_deviation: float
    ) -> Self:
        """Return the change from −2 to +2 SD, given the change `vector` for a unit of the score."""
        offset = 2 * standard_deviation * vector
        labels = "−2 SD", "+2 SD"
        return cls.from_variables(space, title, labels, space.mean - offset, space.mean + offset)

    @cached_property
    def center(self) -> FloatArray:
        return (self.low + self.high) / 2

    @cached_property
    def default_magnification(self) -> float:
        """The largest round factor at which the shapes remain recognisable, and at least 1."""
        displacement = np.quantile(np.linalg.norm(self.high - self.center, axis=1), 0.95)
        length = 2 * np.linalg.norm(self.center - self.center.mean(axis=0), axis=1).max()
        limit = _MAX_DISPLACEMENT_FRACTION * length
        factors = (factor for factor in _MAGNIFICATIONS if 0 < factor * displacement <= limit)
        return float(max(factors, default=1))

    def compute_landmarks(self, magnification: float) -> FloatArray:
        """Return the shape at `magnification`: `low` at −1, `center` at 0 and `high` at 1."""
        return self.center + magnification * (self.high - self.center)

    @property
    def has_surface(self) -> bool:
        is_solid = count_spanned_dimensions(self.center) == 3
        return self.space.faces is not None or (is_solid and self.space.template is not None)

    def list_styles(self) -> list[PictureStyle]:
        """Return the styles that these data allow, with the most informative one first."""
        styles: list[PictureStyle] = ["lollipops"]
        if count_spanned_dimensions(self.center) == self.center.shape[1]:
            styles.insert(0 if self.center.shape[1] == 2 else 1, "grid")
        if self.space.faces is None:
            styles.append("wireframe")
        return ["surface", *styles] if self.has_surface else styles

    @cached_property
    def drawn_indices(self) -> IntArray:
        """The points that get a lollipop: an even subset of dense ones."""
        return sample_farthest_points(self.center, _MAX_DRAWN_POINTS)

    @cached_property
    def defined_edges(self) -> IntArray:
        """(lines, 2): the template's wireframe and curves."""
        scheme = self.space.scheme
        curves = [edge for curve in scheme.curves for edge in pairwise(curve)] if scheme else []
        return np.array([*(scheme.wireframe if scheme else ()), *curves], np.intp).reshape(-1, 2)

    @cached_property
    def edges(self) -> IntArray:
        """`defined_edges` or, without any, lines between nearest neighbours."""
        if len(self.defined_edges):
            return self.defined_edges
        points = self.center[self.drawn_indices]
        return self.drawn_indices[find_neighbour_pairs(cdist(points, points), points.shape[1])]

    @property
    def anatomical_axes(self) -> FloatArray | None:
        """The left, posterior and superior directions as rows, or `None` in 2D."""
        scheme = self.space.scheme
        axes = find_active_axes(Anatomy(self.center, scheme.names)) if scheme else None
        return self._estimated_axes if axes is None else axes

    @cached_property
    def _estimated_axes(self) -> FloatArray | None:
        scheme, axes = self.space.scheme, None
        if scheme:
            mesh = self._surface_field[0] if self.has_surface else None
            axes = estimate_anatomical_axes(self.center, scheme, mesh)
        return estimate_lateral_view_axes(self.center) if axes is None else axes

    def list_view_frames(self) -> list[FloatArray]:
        """Return one view in 2D and two in 3D, as rows that point right, up and at the viewer."""
        if (axes := self.anatomical_axes) is None:
            return [np.eye(2)]
        left, posterior, superior = axes
        return [np.array([posterior, superior, left]), np.array([posterior, -left, superior])]

    @cached_property
    def _displacement_spline(self) -> ThinPlateSpline:
        knots = sample_farthest_points(self.center, MAX_KNOT_COUNT)
        return ThinPlateSpline(self.center[knots], (self.high - self.center)[knots])

    def compute_grid_lines(self, frame: FloatArray, magnification: float) -> list[FloatArray]:
        """Return the deformed lines of a square grid through the centroid, in a view's plane."""
        centroid, plane = self.center.mean(axis=0), frame[:2]
        projected = (self.center - centroid) @ plane.T
        extents = np.ptp(projected, axis=0)
        extents += 2 * _GRID_MARGIN_FRACTION * extents.max()
        spacing = extents.max() / _GRID_CELL_COUNT
        midpoints = (projected.min(axis=0) + projected.max(axis=0)) / 2
        ticks = [
            midpoint + spacing * np.linspace(-count / 2, count / 2, _POINTS_PER_CELL * count + 1)
            for midpoint, count in zip(
                midpoints, np.ceil(extents / spacing - 1e-9).astype(int), strict=True
            )
        ]
        grid = centroid + np.stack(np.meshgrid(*ticks), axis=-1) @ plane
        displacements = self._displacement_spline(grid.reshape(-1, grid.shape[-1]))
        grid += magnification * displacements.reshape(grid.shape)
        return [*grid[::_POINTS_PER_CELL], *grid.swapaxes(0, 1)[::_POINTS_PER_CELL]]

    @cached_property
    def _surface_field(self) -> tuple[Mesh, FloatArray]:
        """The surface at `center`, and each vertex's displacement to `high`."""
        space = self.space
        if space.faces is not None:
            return Mesh(self.center, space.faces, unit=space.unit), self.high - self.center
        if not (self.has_surface and space.template and (scan := space.template.meshes[0])):
            raise MorphoError("There is no surface to warp. Choose a scan that has the landmarks.")
        indices = np.flatnonzero(~space.template.missing[0])
        mesh = warp_scan(scan, space.template.coordinates[0, indices], self.center[indices])
        mesh = replace(mesh, unit=space.unit, frame="")
        return mesh, self._displacement_spline(mesh.vertices)

    @property
    def surface_distances(self) -> FloatArray:
        """Each vertex's distance between the two shapes, without magnification."""
        distances: FloatArray = 2 * np.linalg.norm(self._surface_field[1], axis=1)
        return distances

    def warp_mesh(self, magnification: float) -> Mesh:
        """Return the surface warped to `compute_landmarks(magnification)`."""
        mesh, displacements = self._surface_field
        return replace(mesh, vertices=mesh.vertices + magnification * displacements)

    def tabulate_landmarks(self) -> Table:
        """Tabulate both shapes and their distance at each landmark, without magnification."""
        scheme, axes = self.space.scheme, "xyz"[: self.center.shape[1]]
        names = scheme.names if scheme else range(1, len(self.center) + 1)
        distances = np.linalg.norm(self.high - self.low, axis=1)
        values = np.column_stack([distances, self.low, self.high]).tolist()
        columns = ["Landmark" if scheme else "Vertex", append_unit("Distance", self.space.unit)]
        columns += [f"{axis}, {label}" for label in self.labels for axis in axes]
        rows: list[list[Any]] = [[name, *row] for name, row in zip(names, values, strict=True)]
        keys = [SelectionKey(landmark=index) for index in range(len(rows))]
        return Table(self.title, columns, rows, keys)
