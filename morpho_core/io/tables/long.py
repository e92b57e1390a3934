"""Long tables, which have one row per landmark."""

from collections.abc import Sequence

import numpy as np

from morpho_core.io.common import column_titles, limits
from morpho_core.io.common.grid import CellGrid
from morpho_core.io.common.metadata import STATUS_BY_NAME
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.sample import Sample, Status

from .categorical import CategoricalColumn
from .headers import AxisColumns, count_filled_cells, fill_right
from .key_columns import MIN_LANDMARKS, find_key_columns, index_replicates, list_replicate_columns
from .measurements import has_merged_labels
from .rows import check_row_count
from .spelling import check_spellings, merge_spellings
from .wide import iterate_row_batches, pop_conventions

_STATUS_TITLES = ("defined", "status")


def read_long_table(
    context: ReadContext,
    grid: CellGrid,
    start: int,
    titles: list[str],
    axes: AxisColumns,
    frame: str = "",
) -> Sample:
    points, text_columns, lines = _read_columns(context, grid, start, titles, axes)
    specimen_column, landmark_column = find_key_columns(context, text_columns, points)
    if specimen_column is None and landmark_column is None and not context.settings.landmarks:
        _check_single_block(context, lines)
    other_columns = [c for c in text_columns if c not in (specimen_column, landmark_column)]
    specimen_indices, names = _index_specimens(
        context, specimen_column, landmark_column, len(points)
    )
    columns: dict[str, list[str]] = {}
    if names and landmark_column is not None:
        specimen_indices, names, columns = _split_replicates(
            context, specimen_indices, names, landmark_column, other_columns
        )
    landmark_indices, labels = _index_landmarks(context, specimen_indices, names, landmark_column)
    shape = int(specimen_indices.max()) + 1, int(landmark_indices.max()) + 1
    context.check_counts(*shape)
    _check_unique_rows(context, specimen_indices * shape[1] + landmark_indices, lines)
    check_spellings(context, specimen_indices, landmark_indices, names, labels, lines)

    statuses = np.zeros(shape, np.uint8)
    statuses[specimen_indices, landmark_indices] = _read_statuses(other_columns, len(points))
    coordinates = np.full((*shape, points.shape[1]), np.nan)
    coordinates[specimen_indices, landmark_indices] = points
    coordinates[np.isin(statuses, (Status.MISSING, Status.DISTORTED))] = np.nan
    first_rows = np.unique(specimen_indices, return_index=True)[1]
    if not names and len(first_rows) > 1:
        names = _find_block_titles(grid, lines, first_rows)
    columns |= _collect_specimen_columns(context, other_columns, specimen_indices, first_rows)
    unit, column_frame = pop_conventions(columns)
    return build_sample(
        context,
        coordinates,
        names,
        labels,
        status=statuses,
        columns=columns,
        unit=axes.unit or unit,
        frame=column_frame or frame,
    )


def _read_columns(
    context: ReadContext, grid: CellGrid, start: int, titles: Sequence[str], axes: AxisColumns
) -> tuple[FloatArray, list[CategoricalColumn], IntArray]:
    """Return the points, the other columns, and each row's line number."""
    check_row_count(context, grid, start, limits.MAX_POINTS, "points in all")
    axis_indices = axes.flat_indices
    columns = [
        CategoricalColumn(title.strip())
        for index, title in enumerate(titles)
        if index not in axis_indices
    ]
    point_batches, line_batches = [], []
    for points, texts, lines in iterate_row_batches(context, grid, start, titles, axis_indices):
        point_batches.append(points)
        line_batches.append(np.array(lines))
        for column, cells in zip(columns, texts, strict=True):
            column.add_cells(cells)
    if not point_batches:
        raise context.create_error("has no rows below its header.")
    return np.concatenate(point_batches), columns, np.concatenate(line_batches)


def _read_statuses(columns: Sequence[CategoricalColumn], row_count: int) -> IntArray:
    statuses = np.zeros(row_count, np.uint8)
    for column in columns:
        if column.title.casefold() == "status":
            by_category = [STATUS_BY_NAME.get(text.casefold(), 0) for text in column.categories]
            statuses[:] = np.array(by_category)[column.codes]
    for column in columns:
        if column.title.casefold() == "defined":
            statuses[column.codes == column.category_codes.get("0", -1)] = Status.MISSING
    return statuses


def _collect_specimen_columns(
    context: ReadContext,
    columns: Sequence[CategoricalColumn],
    specimen_indices: IntArray,
    first_rows: IntArray,
) -> dict[str, list[str]]:
    """Return the columns that are constant within each specimen, or blank after its first row."""
    specimen_columns = {}
    for column in columns:
        categories, title = column.categories, column.title
        if not title or not any(categories) or title.casefold() in _STATUS_TITLES:
            continue
        codes = column.codes[first_rows]
        is_blank = column.codes == column.category_codes.get("", -1)
        if ((codes[specimen_indices] == column.codes) | is_blank).all():
            cells = [categories[code] for code in codes]
            if context.settings.blank_labels == "auto" and has_merged_labels(title, cells):
                cells = fill_right(cells)
                context.notes.append(f"Blank cells in “{title}” were given the label above them.")
            specimen_columns[title] = cells
    return specimen_columns


def _index_specimens(
    context: ReadContext,
    specimen_column: CategoricalColumn | None,
    landmark_column: CategoricalColumn | None,
    row_count: int,
) -> tuple[IntArray, list[str]]:
    """Return each row's specimen index, and the specimens' names if there are any."""
    if specimen_column is not None and any(specimen_column.category_codes):
        used_codes, indices = np.unique(specimen_column.filled_codes, return_inverse=True)
        categories = specimen_column.categories
        names = [categories[code] for code in used_codes]
        if landmark_column is None:
            return indices, names
        return merge_spellings(context, indices, names, landmark_column.codes)
    if landmark_count := context.settings.landmarks:
        if row_count % landmark_count:
            raise context.create_error(
                f"has {row_count} rows, which is not a multiple of {landmark_count} landmarks."
            )
        return np.arange(row_count) // landmark_count, []
    if landmark_column is not None:
        return np.cumsum(landmark_column.codes == 0) - 1, []
    return np.zeros(row_count, np.int64), []


def _split_replicates(
    context: ReadContext,
    specimen_indices: IntArray,
    names: list[str],
    landmark_column: CategoricalColumn,
    other_columns: Sequence[CategoricalColumn],
) -> tuple[IntArray, list[str], dict[str, list[str]]]:
    """Make a specimen of each rater, trial or side, if that resolves repeated landmarks.

    Returns the specimen indices, the names, and a column with the original names as individuals.
    """
    qualifiers = list_replicate_columns(other_columns)
    replicates = index_replicates(specimen_indices, qualifiers, landmark_column)
    if replicates is None:
        return specimen_indices, names, {}
    unique_keys, replicate_indices = replicates
    individuals = [names[index] for index in unique_keys[:, 0]]
    replicate_names = individuals
    for column, codes in zip(qualifiers, unique_keys.T[1:], strict=True):
        categories = column.categories
        replicate_names = [
            f"{name}, {column.title} {categories[code]}"
            for name, code in zip(replicate_names, codes, strict=True)
        ]
    titles = format_list(f"“{column.title}”" for column in qualifiers)
    context.notes.append(f"Repeats of a specimen were distinguished by {titles}.")
    has_individuals = any(column_titles.INDIVIDUAL_TITLE.fullmatch(c.title) for c in other_columns)
    columns = {} if has_individuals else {"individual": individuals}
    return replicate_indices, replicate_names, columns


def _index_landmarks(
    context: ReadContext,
    specimen_indices: IntArray,
    names: list[str],
    landmark_column: CategoricalColumn | None,
) -> tuple[IntArray, list[str]]:
    """Return each row's landmark index, and the landmarks' labels if there are any."""
    row_counts = np.bincount(specimen_indices)
    if landmark_column is not None and landmark_column.category_count <= 2 * row_counts.max():
        # A counter that continues from one specimen to the next identifies no landmark.
        is_counter = (
            len(row_counts) > 1
            and landmark_column.category_count == len(specimen_indices)
            and all(label[-1:].isdecimal() for label in landmark_column.category_codes)
        )
        if not is_counter:
            return _index_labels(context, specimen_indices, landmark_column)
    expected_count = int(np.bincount(row_counts).argmax())
    if (row_counts != expected_count).any():
        index = int((row_counts != expected_count).argmax())
        raise context.create_error(
            f"specimen {names[index] if names else index + 1} has "
            f"{format_count(int(row_counts[index]), 'row')}, but the others have {expected_count}. "
            "Add a row of NA for each missing landmark."
        )
    indices = np.empty(len(specimen_indices), np.int64)
    indices[specimen_indices.argsort(kind="stable")] = np.arange(len(indices)) % expected_count
    return indices, []


def _index_labels(
    context: ReadContext, specimen_indices: IntArray, landmark_column: CategoricalColumn
) -> tuple[IntArray, list[str]]:
    labels = [label.removesuffix(".0") for label in landmark_column.categories]
    if all(label.isdecimal() and len(label) < 10 for label in labels):
        numbers, ranks = np.unique([int(label) for label in labels], return_inverse=True)
        return ranks[landmark_column.codes], [str(number) for number in numbers]
    return merge_spellings(context, landmark_column.codes, labels, specimen_indices)


def _find_block_titles(grid: CellGrid, lines: IntArray, first_rows: IntArray) -> list[str]:
    """Return the name on the line above each specimen's points, if every specimen has one."""
    title_lines = set((lines[first_rows] - 1).tolist()) - set(lines.tolist())
    titles = [
        "".join(cells)
        for line, cells in grid.iterate_rows()
        if line in title_lines and count_filled_cells(cells) == 1
    ]
    return titles if len(titles) == len(first_rows) else []


def _check_single_block(context: ReadContext, lines: IntArray) -> None:
    """Ask about equal blocks of rows between blank lines or titles, which may be specimens."""
    block_starts = np.flatnonzero(np.diff(lines) > 1) + 1
    block_sizes = np.diff(block_starts, prepend=0, append=len(lines))
    if len(block_sizes) > 1 and block_sizes.min() == block_sizes.max() >= MIN_LANDMARKS:
        raise context.create_ambiguity_error(
            f"The points come in {len(block_sizes)} blocks. They may be specimens of "
            f"{block_sizes[0]} landmarks, or one specimen of {len(lines)}.",
            "landmarks",
        )


def _check_unique_rows(context: ReadContext, point_indices: IntArray, lines: IntArray) -> None:
    is_repeated = np.bincount(point_indices)[point_indices] > 1
    if is_repeated.any():
        first_line, second_line = lines[point_indices == point_indices[is_repeated.argmax()]][:2]
        raise context.create_error(
            f"this landmark of this specimen was already given on line {first_line}. Remove one "
            "row, or number the repeats of a specimen in a column “replicate”.",
            int(second_line),
        )
