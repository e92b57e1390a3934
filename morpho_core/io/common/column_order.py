"""Inferring from geometry how a matrix of unlabeled coordinates is arranged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count

from .read_context import ReadContext
from .settings import TableLayout
from .similarity import compute_pair_residuals

type CoordinateOrder = Literal[
    "interleaved", "blocked", "side_by_side", "column_interleaved", "column_blocked"
]

ROW_ORDERS: tuple[CoordinateOrder, ...] = ("interleaved", "blocked")
COLUMN_ORDERS: tuple[CoordinateOrder, ...] = (
    "side_by_side",
    "column_interleaved",
    "column_blocked",
)

_DESCRIPTIONS: dict[CoordinateOrder, str] = {
    "interleaved": "a row a specimen, one landmark after another",
    "blocked": "a row a specimen, all x, then all y",
    "side_by_side": "a row a landmark, the specimens side by side",
    "column_interleaved": "a column a specimen, one landmark after another",
    "column_blocked": "a column a specimen, all x, then all y",
}
_MAX_SAMPLED_SPECIMENS = 24
_MAX_SAMPLED_LANDMARKS = 120
_MIN_LANDMARKS = 3
_DECISIVE_RATIO = 3.0
_CENTERING_TOLERANCE = 1e-3
# Fractions of a specimen's sum of squares that remain after another is superimposed on it.
_MAX_SIMILAR_RESIDUAL, _MIN_DISSIMILAR_RESIDUAL = 0.05, 0.2
_MIN_OFF_DIAGONAL_FRACTION = 0.02
_MISSING_CODES = (999, 9999, 99999, 999999)
_MAX_COORDINATE = 1e30


@dataclass(frozen=True)
class Arrangement:
    """One interpretation of a matrix as (specimens, landmarks, dimensions)."""

    order: CoordinateOrder
    dimension_count: int

    @property
    def has_specimen_rows(self) -> bool:
        return self.order in ROW_ORDERS

    def is_compatible(self, matrix: FloatArray) -> bool:
        axis = 0 if self.order.startswith("column") else 1
        return bool(matrix.size) and matrix.shape[axis] % self.dimension_count == 0

    def reshape_matrix(self, matrix: FloatArray) -> FloatArray:
        rows = matrix.T if self.order.startswith("column") else matrix
        if self.order.endswith("blocked"):
            return rows.reshape(len(rows), self.dimension_count, -1).swapaxes(1, 2)
        coordinates = rows.reshape(len(rows), -1, self.dimension_count)
        return coordinates.swapaxes(0, 1) if self.order == "side_by_side" else coordinates


@dataclass(frozen=True)
class _ShapeSimilarity:
    """Statistics of the Procrustes residual over pairs of specimens.

    The first two are relative to size. Grouping columns by the wrong dimension count leaves up to
    half of the pairs alike, which the upper quartile exposes. The variances are per degree of
    freedom. Orientations are compared by the lower quartile: a transposed fit can absorb the
    differences between groups, which the mean would count against the true orientation.
    """

    median_residual: float
    upper_residual: float
    mean_variance: float
    lower_variance: float


def get_orders(layout: TableLayout) -> tuple[CoordinateOrder, ...]:
    """Return the coordinate orders that the `layout` setting permits."""
    match layout:
        case "interleaved" | "blocked" | "side_by_side" | "column_interleaved" | "column_blocked":
            return (layout,)
        case "transposed":
            return COLUMN_ORDERS
        case _:
            return (*ROW_ORDERS, *COLUMN_ORDERS)


def arrange_coordinates(
    context: ReadContext, rows: FloatArray, layout: TableLayout | None = None
) -> FloatArray:
    """Reshape a matrix with one row per specimen to (specimens, landmarks, dimensions)."""
    orders = [
        order for order in get_orders(layout or context.settings.layout) if order in ROW_ORDERS
    ]
    return choose_arrangement(context, rows, orders or ROW_ORDERS).reshape_matrix(rows)


def choose_arrangement(
    context: ReadContext,
    matrix: FloatArray,
    orders: Sequence[CoordinateOrder],
    prefer_specimen_rows: bool = False,
) -> Arrangement:
    """Return the only arrangement that fits the geometry, or raise `AmbiguousFileError`.

    With `prefer_specimen_rows`, a tie between rows and columns is resolved in favour of rows.
    """
    dimensions = context.settings.dimensions
    dimension_counts = (2, 3) if dimensions == "auto" else (int(dimensions),)
    candidates = [Arrangement(order, count) for order in orders for count in dimension_counts]
    candidates = filter_arrangements(matrix, [c for c in candidates if c.is_compatible(matrix)])
    if not candidates:
        raise context.create_error(
            f"has {matrix.shape[1]} numbers in each row, which do not make whole landmarks. "
            "Add a header such as x1, y1, z1 to distinguish coordinates from other columns."
        )
    if prefer_specimen_rows:
        candidates = [c for c in candidates if c.has_specimen_rows] or candidates
    check_unambiguous(context, matrix, candidates)
    (chosen,) = candidates
    context.notes.append(
        f"No header names the axes. The numbers were read as {chosen.dimension_count}D, "
        f"{_DESCRIPTIONS[chosen.order]}."
    )
    return chosen


def check_unambiguous(
    context: ReadContext, matrix: FloatArray, candidates: Sequence[Arrangement]
) -> None:
    """Raise `AmbiguousFileError` if more than one arrangement remains."""
    if len(candidates) == 1:
        return
    by_order = {candidate.order: candidate for candidate in candidates}
    if len(by_order) == 1:
        problem = "Nothing says whether the landmarks are 2D or 3D."
        raise context.create_ambiguity_error(problem, "dimensions")
    if by_order.keys() >= set(ROW_ORDERS):
        problem = "No header says whether the numbers run x1 y1 x2 y2… or x1 x2… y1 y2…"
    else:
        descriptions = [_describe_arrangement(matrix, c) for c in list(by_order.values())[:2]]
        problem = f"The numbers may be {', or '.join(descriptions)}."
    raise context.create_ambiguity_error(problem, "layout")


def _describe_arrangement(matrix: FloatArray, arrangement: Arrangement) -> str:
    specimen_count, landmark_count, _ = arrangement.reshape_matrix(matrix).shape
    return (
        f"{format_count(specimen_count, 'specimen')} of {format_count(landmark_count, 'landmark')} "
        f"({_DESCRIPTIONS[arrangement.order]})"
    )


def filter_arrangements(matrix: FloatArray, candidates: Sequence[Arrangement]) -> list[Arrangement]:
    """Return the `candidates` that the geometry of `matrix` does not rule out."""
    if len(candidates) < 2:
        return list(candidates)
    shapes = {c: _subsample_coordinates(c.reshape_matrix(matrix)) for c in candidates}
    similarities = {c: s for c in candidates if (s := _measure_similarity(shapes[c]))}

    def is_plausible(candidate: Arrangement) -> bool:
        """Rows are specimens by convention; the other orders need positive evidence."""
        return candidate.has_specimen_rows or (
            candidate in similarities
            and shapes[candidate].shape[1] > _MIN_LANDMARKS
            and similarities[candidate].upper_residual < _MIN_DISSIMILAR_RESIDUAL
            and not _has_equal_axes(shapes[candidate])
        )

    remaining = list(filter(is_plausible, candidates)) or list(candidates)
    # Superimposed specimens are centred on each true axis.
    centred = [c for c in remaining if _is_centred(c.reshape_matrix(matrix))]
    remaining = centred or remaining
    if any(candidate not in similarities for candidate in remaining):
        return remaining
    # Other specimens differ in position and rotation, which a fit removes only on the true axes.
    if min(similarities[c].median_residual for c in remaining) < _MAX_SIMILAR_RESIDUAL:
        remaining = [
            c for c in remaining if similarities[c].median_residual < _MIN_DISSIMILAR_RESIDUAL
        ]
    tolerance = 1e-12 * float(np.nanvar(shapes[remaining[0]]))
    best_of_each_orientation = []
    for has_specimen_rows in (True, False):
        peers = [c for c in remaining if c.has_specimen_rows == has_specimen_rows]
        mean_variances = {c: similarities[c].mean_variance for c in peers}
        best_of_each_orientation += _select_smallest(mean_variances, tolerance)
    lower_variances = {c: similarities[c].lower_variance for c in best_of_each_orientation}
    return _select_smallest(lower_variances, tolerance)


def _select_smallest(variances: dict[Arrangement, float], tolerance: float) -> list[Arrangement]:
    """Return the arrangements whose variance is not decisively above the minimum."""
    max_variance = _DECISIVE_RATIO * min(variances.values(), default=0) + tolerance
    return [candidate for candidate, variance in variances.items() if variance <= max_variance]


def _sample_evenly(count: int, max_count: int) -> IntArray:
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.int64)


def _mask_invalid(coordinates: FloatArray) -> FloatArray:
    """Return `coordinates` with NaN for each landmark that may be a missing code."""
    magnitudes = np.abs(coordinates)
    is_valid = (magnitudes < _MAX_COORDINATE) & ~np.isin(magnitudes, _MISSING_CODES)
    return np.where(is_valid.all(axis=2, keepdims=True), coordinates, np.nan)


def _subsample_coordinates(coordinates: FloatArray) -> FloatArray:
    # Adjacent specimens are included, since a fixed stride could match a period in the columns.
    starts = _sample_evenly(len(coordinates), _MAX_SAMPLED_SPECIMENS // 2)
    specimen_indices = np.union1d(starts, np.minimum(starts + 1, len(coordinates) - 1))
    landmark_indices = _sample_evenly(coordinates.shape[1], _MAX_SAMPLED_LANDMARKS)
    return _mask_invalid(coordinates[np.ix_(specimen_indices, landmark_indices)])


def _is_centred(coordinates: FloatArray) -> bool:
    """Whether every complete specimen has its centroid at the origin."""
    shapes = _mask_invalid(coordinates[_sample_evenly(len(coordinates), _MAX_SAMPLED_SPECIMENS)])
    shapes = shapes[np.isfinite(shapes).all(axis=(1, 2))]
    if not len(shapes) or shapes.shape[1] < _MIN_LANDMARKS:
        return False
    return bool(np.abs(shapes.mean(axis=1)).max() < _CENTERING_TOLERANCE * shapes.std())


def _has_equal_axes(shapes: FloatArray) -> bool:
    """Whether x ≈ y ≈ z throughout, as when adjacent columns are one coordinate of 3 specimens."""
    points = shapes[np.isfinite(shapes).all(axis=2)]
    off_diagonal = points - points.mean(axis=1, keepdims=True)
    return bool(
        off_diagonal.var(axis=0).sum() < _MIN_OFF_DIAGONAL_FRACTION * points.var(axis=0).sum()
    )


def _measure_similarity(shapes: FloatArray) -> _ShapeSimilarity | None:
    """Superimpose all pairs of specimens on their shared landmarks; `None` if none can be."""
    pair_indices = np.stack(np.triu_indices(len(shapes), 1))
    relative_residuals, variances = compute_pair_residuals(shapes[pair_indices])
    if not len(variances):
        return None
    median, upper_quartile = np.quantile(relative_residuals, (0.5, 0.75)).tolist()
    return _ShapeSimilarity(
        median, upper_quartile, float(variances.mean()), float(np.quantile(variances, 0.25))
    )
