"""Finding the columns of a long table that identify each row's specimen and landmark."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from morpho_core.io.common.column_order import Arrangement, filter_arrangements
from morpho_core.io.common.column_titles import (
    GENERIC_NAME_TITLE,
    INDIVIDUAL_TITLE,
    REPLICATE_TITLE,
)
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import FloatArray, IntArray

from .categorical import CategoricalColumn, has_unique_pairs
from .headers import find_specimen_column, is_landmark_title

MIN_LANDMARKS = 3

_MIN_CROSSED_FRACTION = 0.8
_IMAGE_TITLES = ("slice", "image", "photo")


def find_key_columns(
    context: ReadContext, columns: Sequence[CategoricalColumn], points: FloatArray
) -> tuple[CategoricalColumn | None, CategoricalColumn | None]:
    """Return the specimen and landmark columns, by title or else by how their cells repeat."""
    landmark_column = next((c for c in columns if is_landmark_title(c.title)), None)
    other_columns = [column for column in columns if column is not landmark_column]
    specimen_column = _find_specimen_column(other_columns, landmark_column)
    other_columns = [column for column in other_columns if column is not specimen_column]
    if landmark_column is None:
        landmark_column = _find_untitled_landmark_column(other_columns, specimen_column)
    if specimen_column is not None and landmark_column is None:
        # Names are preferred to numbers, which may only count each specimen's rows.
        crossed = [column for column in other_columns if _are_crossed(specimen_column, column)]
        landmark_column = min(crossed, key=_is_numbered, default=None)
    if specimen_column is None and landmark_column is None:
        for first, second in combinations(other_columns, 2):
            if _are_crossed(first, second):
                return _order_key_columns(context, first, second, points)
        specimen_column = _choose_finest(filter(_has_equal_blocks, other_columns))
    return specimen_column, landmark_column


def _are_crossed(first: CategoricalColumn, second: CategoricalColumn) -> bool:
    """Whether most pairs of a label of `first` and one of `second` occur, and none twice."""
    counts = first.category_count, second.category_count
    return (
        min(counts) > 1
        and max(counts) >= MIN_LANDMARKS
        and "" not in (*first.category_codes, *second.category_codes)
        and len(first.codes) >= _MIN_CROSSED_FRACTION * counts[0] * counts[1]
        and has_unique_pairs(first.codes, second.codes)
    )


def _is_numbered(column: CategoricalColumn) -> bool:
    return all(map(str.isdecimal, column.category_codes))


def _order_key_columns(
    context: ReadContext, first: CategoricalColumn, second: CategoricalColumn, points: FloatArray
) -> tuple[CategoricalColumn, CategoricalColumn]:
    """Return two crossed columns of unknown titles as the specimen and the landmark column."""
    first, second = sorted((first, second), key=lambda column: column.run_count)
    dimension_count = points.shape[1]
    coordinates = np.full((first.category_count, second.category_count, dimension_count), np.nan)
    coordinates[first.codes, second.codes] = points
    by_row = Arrangement("interleaved", dimension_count)
    by_column = Arrangement("side_by_side", dimension_count)
    candidates = filter_arrangements(coordinates.reshape(len(coordinates), -1), [by_row, by_column])
    if candidates == [by_column]:
        return second, first
    is_conventional = _is_numbered(second) and not _is_numbered(first)
    if is_conventional or (candidates == [by_row] and second.category_count > MIN_LANDMARKS):
        return first, second
    raise context.create_error(
        f"does not show which of “{first.title}” and “{second.title}” names the specimens. "
        "Title one “specimen”, and the other “landmark”."
    )


def list_replicate_columns(columns: Sequence[CategoricalColumn]) -> list[CategoricalColumn]:
    return [c for c in columns if REPLICATE_TITLE.fullmatch(c.title) and c.category_count > 1]


def index_replicates(
    specimen_codes: IntArray,
    replicate_columns: Sequence[CategoricalColumn],
    landmark_column: CategoricalColumn,
) -> tuple[IntArray, IntArray] | None:
    """Return the distinct (specimen, replicate...) codes, and each row's index among them.

    Returns `None` unless landmarks repeat within specimens, but not within replicates.
    """
    if not replicate_columns or has_unique_pairs(specimen_codes, landmark_column.codes):
        return None
    keys = np.column_stack([specimen_codes, *(column.filled_codes for column in replicate_columns)])
    unique_keys, indices = np.unique(keys, axis=0, return_inverse=True)
    return (unique_keys, indices) if has_unique_pairs(indices, landmark_column.codes) else None


def _find_specimen_column(
    columns: Sequence[CategoricalColumn], landmark_column: CategoricalColumn | None
) -> CategoricalColumn | None:
    def choose_identifier(candidates: Iterable[CategoricalColumn]) -> CategoricalColumn | None:
        return _choose_finest(c for c in candidates if _can_identify_specimens(c, landmark_column))

    generic = [column for column in columns if GENERIC_NAME_TITLE.fullmatch(column.title)]
    index = find_specimen_column([column.title for column in columns], allow_generic=False)
    if index is not None:
        titled = columns[index]
        if not INDIVIDUAL_TITLE.fullmatch(titled.title):
            return titled
        # An individual may have several specimens, which another column names.
        return choose_identifier([titled, *generic]) or titled
    if generic_column := choose_identifier(filter(_has_generic_title, columns)):
        return generic_column
    replicate_columns = list_replicate_columns(columns)
    for column in generic:
        if landmark_column and index_replicates(column.codes, replicate_columns, landmark_column):
            return column
    for column in columns:
        if column.title.casefold() in _IMAGE_TITLES and _has_equal_blocks(column):
            return column
    if landmark_column is not None and landmark_column.category_count < len(landmark_column.codes):
        return choose_identifier(columns)
    return None


def _find_untitled_landmark_column(
    columns: Sequence[CategoricalColumn], specimen_column: CategoricalColumn | None
) -> CategoricalColumn | None:
    candidates = [c for c in columns if _has_generic_title(c) and c.run_count == len(c.codes)]
    if specimen_column is not None and specimen_column.category_count > 1:
        candidates = [c for c in candidates if c.category_count <= len(c.codes) / 2]
    return min(candidates, key=lambda c: (c.category_count, not c.title), default=None)


def _has_generic_title(column: CategoricalColumn) -> bool:
    return not column.title or find_specimen_column([column.title]) is not None


def _choose_finest(columns: Iterable[CategoricalColumn]) -> CategoricalColumn | None:
    return max(columns, key=lambda column: column.category_count, default=None)


def _has_equal_blocks(column: CategoricalColumn) -> bool:
    if column.category_count < 2 or not _can_identify_specimens(column, None):
        return False
    return not np.ptp(np.bincount(column.codes))


def _can_identify_specimens(
    column: CategoricalColumn, landmark_column: CategoricalColumn | None
) -> bool:
    if not any(column.category_codes) or column.category_count * MIN_LANDMARKS > len(column.codes):
        return False
    if "" in column.category_codes:
        return True
    if landmark_column is None:
        return column.run_count == column.category_count
    return has_unique_pairs(column.codes, landmark_column.codes)
