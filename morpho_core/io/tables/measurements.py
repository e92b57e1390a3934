"""Tables without landmarks, and the text columns of any table with one row per specimen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from morpho_core.io.common import column_titles, limits
from morpho_core.io.common.grid import CellGrid
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import make_specimen_names
from morpho_core.model.sample import Sample, make_names_unique

from .headers import count_filled_cells, fill_right, find_specimen_column, is_numeric
from .rows import check_row_count, find_header, iterate_data_rows
from .sections import SECTION_TITLE, find_section_labels

# Constant columns that our own exports add.
KEEP_BLANKS_TITLE = "blank_cells"
INDIVIDUAL_BY_TITLE = "individual_by"

_MIN_BLANK_FRACTION = 1 / 3
_DITTO_MARKS = frozenset(
    {'"', "''", "”", "“", "„", "〃", "ditto", "Ditto", "dito", "idem", "Idem", "同上"}
)


def read_measurements(context: ReadContext, grid: CellGrid) -> Sample:
    if not grid.head:
        raise context.create_error("is empty.")
    start, titles = find_header(grid.head)
    check_row_count(context, grid, start, limits.MAX_SPECIMENS, "specimens")
    section_labels = find_section_labels(context, grid, start, titles)
    rows = []
    for line, cells in iterate_data_rows(context, grid, start, titles):
        if not section_labels:
            rows.append(cells)
        elif line in section_labels:
            rows.append([*cells, section_labels[line]])
        context.check_counts(len(rows), 0)
    if section_labels:
        titles = [*titles, SECTION_TITLE]
    if not rows:
        raise context.create_error("has no rows below its header.")
    names, columns = split_name_column(context, titles, rows, keep_repeated=True)
    individual_by = pop_constant_column(columns, INDIVIDUAL_BY_TITLE)
    names = names or [f"Row {number}" for number in range(1, len(rows) + 1)]
    sample = Sample(
        names=make_specimen_names(context, names),
        columns={title: tuple(cells) for title, cells in columns.items()},
        notes=tuple(context.notes),
    )
    return replace(sample, individual_by=individual_by) if individual_by in columns else sample


def split_name_column(
    context: ReadContext,
    titles: Sequence[str],
    rows: Sequence[Sequence[str]],
    keep_repeated: bool = False,
) -> tuple[Sequence[str], dict[str, list[str]]]:
    """Return the specimen names (empty without such a column) and the other columns by title.

    With `keep_repeated`, a name column that has repeats also stays among the columns.
    """
    columns = list(map(list, zip(*rows, strict=True))) or [[] for _ in titles]
    if context.settings.blank_labels == "auto" and KEEP_BLANKS_TITLE not in titles:
        for index, title in enumerate(titles):
            if not _DITTO_MARKS.isdisjoint(columns[index][1:]):
                columns[index] = list(accumulate(columns[index], _resolve_ditto))
                context.notes.append(f"Ditto marks in “{title.strip()}” repeat the cell above.")
            if has_merged_labels(title, columns[index]):
                columns[index] = fill_right(columns[index])
                context.notes.append(
                    f"Blank cells in “{title.strip()}” were given the label above them."
                )
    name_index = _find_name_column(titles, columns)
    names = [] if name_index is None else columns[name_index]
    if keep_repeated and len(set(names)) < len(names):
        name_index = None
    retained = [
        index
        for index, title in enumerate(titles)
        if index != name_index and (title.strip() or count_filled_cells(columns[index]))
    ]
    unique_titles = make_names_unique(titles[i].strip() or f"Column {i + 1}" for i in retained)
    columns_by_title = {t: columns[index] for t, index in zip(unique_titles, retained, strict=True)}
    pop_constant_column(columns_by_title, KEEP_BLANKS_TITLE)
    return names, columns_by_title


def _resolve_ditto(previous_cell: str, cell: str) -> str:
    return previous_cell if cell in _DITTO_MARKS else cell


def has_merged_labels(title: str, cells: Sequence[str]) -> bool:
    """Whether each label is written only on the first row of its block, as merged cells export."""
    patterns = (
        column_titles.CATEGORY_TITLE,
        column_titles.REPLICATE_TITLE,
        column_titles.SPECIMEN_TITLE,
        column_titles.INDIVIDUAL_TITLE,
    )
    # A blank side means that the side is unknown.
    if not any(p.fullmatch(title.strip()) for p in patterns) or "side" in title.casefold():
        return False
    labels = [cell.strip() for cell in cells if cell.strip()]
    return (
        len(labels) > 1
        and bool(cells[0].strip())
        and len(cells) - len(labels) >= _MIN_BLANK_FRACTION * len(cells)
        and all(upper != lower for upper, lower in pairwise(labels))
    )


def pop_constant_column(
    columns: dict[str, list[str]], title: str, is_valid: Callable[[str], object] = bool
) -> str:
    """Remove the column `title` if it has one valid value throughout; return that value or ""."""
    for candidate, cells in columns.items():
        if candidate.casefold() != title or len({cell.strip().casefold() for cell in cells}) != 1:
            continue
        if is_valid(cells[0].strip()):
            return columns.pop(candidate)[0].strip()
    return ""


def _find_name_column(titles: Sequence[str], columns: Sequence[Sequence[str]]) -> int | None:
    unique_indices = [
        index for index, cells in enumerate(columns) if any(cells) and len(set(cells)) == len(cells)
    ]
    titled_index = find_specimen_column(titles)
    if titled_index is None:
        for index in unique_indices:
            is_counter = len(titles) > 1 and _is_row_counter(titles[index], columns[index])
            if is_counter or not is_numeric(columns[index]):
                return index
        return None
    is_individual = column_titles.INDIVIDUAL_TITLE.fullmatch(titles[titled_index].strip())
    if is_individual and titled_index not in unique_indices:
        for index in unique_indices:
            if find_specimen_column([titles[index]]) is not None:
                return index
    return titled_index


def _is_row_counter(title: str, cells: Sequence[str]) -> bool:
    numbers = [str(number) for number in range(1, len(cells) + 1)]
    return not title.strip() and [cell.strip() for cell in cells] == numbers
