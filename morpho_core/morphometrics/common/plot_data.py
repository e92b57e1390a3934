"""What a statistical result stores for its scatter plots and its pictures of shape change."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.sparse.linalg import svds

from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as

from .response import Response, compute_principal_axes

# With more rows and columns than this, an iterative solver finds two axes faster.
_MAX_DENSE_SIZE = 150


@dataclass(frozen=True, eq=False)
class ScatterData:
    """A scatter plot of specimens, for `plot_scatter`.

    Parameters
    ----------
    title : str
        The plot's name.
    axis_titles : (str, str)
        Horizontal and vertical.
    names, groups : tuple of str
        For each specimen.
    points : ndarray of shape (specimens, 2)
        Their positions.
    has_equal_scales : bool, default False
        Whether both axes are in the same unit.
    lines : ndarray of shape (lines, vertices, 2), optional
        Regression lines, trajectories, or links between points.
    line_groups : tuple of str, optional
        Each line's group. Without them, the lines are drawn as thin links.
    vertex_labels, point_labels : tuple of str, optional
        The names of every line's vertices, and of the points.
    """

    title: Annotated[str, stored_as("title")]
    axis_titles: Annotated[tuple[str, str], stored_as("axis_titles")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    points: Annotated[FloatArray, stored_as("points")]
    has_equal_scales: Annotated[bool, stored_as("equal_scales")] = False
    lines: Annotated[FloatArray | None, stored_as("lines")] = None
    line_groups: Annotated[tuple[str, ...], stored_as("line_groups")] = ()
    vertex_labels: Annotated[tuple[str, ...], stored_as("vertex_labels")] = ()
    point_labels: Annotated[tuple[str, ...], stored_as("point_labels")] = ()

    @cached_property
    def keys(self) -> list[SelectionKey]:
        return [SelectionKey(name) for name in self.names]

    def tabulate_points(self) -> Table:
        rows = list(zip(self.names, self.groups, *self.points.T.tolist(), strict=True))
        return Table(self.title, ["Specimen", "Group", *self.axis_titles], rows, self.keys)


@dataclass(frozen=True, eq=False)
class ShapeContrast:
    """Two vectors of the response's variables, whose difference is an effect."""

    title: Annotated[str, stored_as("title")]
    labels: Annotated[tuple[str, str], stored_as("labels")]
    start: Annotated[FloatArray, stored_as("start")]
    end: Annotated[FloatArray, stored_as("end")]


def compute_plane_axes(deviations: FloatArray) -> FloatArray:
    """Return the first two principal axes (2, variables). One that does not exist is zero."""
    if min(deviations.shape) > _MAX_DENSE_SIZE:
        leading = svds(deviations, 2, tol=1e-6, rng=0)[2]
        axes = compute_principal_axes(deviations @ leading.T) @ leading
    else:
        axes = compute_principal_axes(deviations)[:2]
    return np.pad(axes, ((0, 2 - len(axes)), (0, 0)))


def build_component_scatter(
    response: Response, groups: Sequence[str], axes: FloatArray | None = None, prefix: str = "PC"
) -> ScatterData:
    """Return the scores on `axes`, by default the first two principal axes."""
    centered = response.centered
    points = centered @ (compute_plane_axes(centered) if axes is None else axes).T
    first, second = (points**2).sum(axis=0) / np.vdot(centered, centered)
    titles = f"{prefix} 1 ({first:.1%})", f"{prefix} 2 ({second:.1%})"
    return ScatterData(
        "Principal components", titles, response.sample.names, tuple(groups), points, True
    )
