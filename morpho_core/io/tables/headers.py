"""Interpreting column titles: which columns are coordinates, and of which landmark."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched, pairwise, zip_longest

from morpho_core.io.common.column_titles import GENERIC_NAME_TITLE, INDIVIDUAL_TITLE, SPECIMEN_TITLE
from morpho_core.io.common.conventions import parse_unit
from morpho_core.io.common.numbers import is_empty, is_number
from morpho_core.io.common.read_context import ReadContext

_UNIT = re.compile(r"(.*?)[\s_]*[(\[]([^()\[\]]+)[)\]]|(.*)[ _](mm|cm|um|px)")
_AXIS_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        r"(?P<landmark>.*?)[-_. :]?(?P<axis>[xyz])",
        r"(?P<axis>[xyz])[-_. :]?(?P<landmark>.*)",
        r"(?P<before>.*[-_. ]|lm|coord)(?P<axis>[xyz])[-_. ]?(?P<landmark>\d+)",
    )
]
_NUMBERED_AXIS = re.compile(r"[XV]?([123])\.(.+)")
_LANDMARK_TITLE = re.compile(
    r"(landmarke?|lm|lmk|ldk|point|pt|marker|punkt|punto|ponto|repère)s?"
    r"[ _.]?(id|name|label|number|no|nr|index)?\.?"
)
_LANDMARK_NUMBER = re.compile(r"(lm|landmark)?[ _.]?[0-9]+", re.IGNORECASE)
_ANNOTATED_NUMBER = re.compile(r"\s*[(\[~]?[0-9]+[.,][0-9]+[-)\]*?]?\s*")
_MIN_SPANNING_LABELS = 3
_MIN_NUMERIC_FRACTION = 0.6


@dataclass(frozen=True)
class AxisColumns:
    """For each landmark, its label and the column indices of its x, y and z."""

    labels: list[str]
    column_indices: list[list[int]]
    unit: str = ""
    incomplete_labels: tuple[str, ...] = ()

    @property
    def flat_indices(self) -> list[int]:
        return [column_index for landmark in self.column_indices for column_index in landmark]

    def check_complete(self, context: ReadContext) -> None:
        if self.incomplete_labels:
            raise context.create_error(
                f"landmark {self.incomplete_labels[0]} lacks one of x, y and z, or has one twice. "
                "Correct the titles."
            )


def find_axes(titles: Sequence[str]) -> AxisColumns:
    """Match titles such as `x1 y1`, `nasion.X nasion.Y` or `X 1 (mm)`, in any order."""
    split_titles = [_split_unit(title.strip()) for title in titles]
    names = [name for name, _ in split_titles]
    candidates = [_match_axes(names, pattern) for pattern in _AXIS_PATTERNS]
    best = max(candidates, key=lambda axes: len(axes.flat_indices))
    units = {split_titles[column_index][1] for column_index in best.flat_indices}
    return replace(best, unit=units.pop() if len(units) == 1 else "")


def _split_unit(title: str) -> tuple[str, str]:
    match = _UNIT.fullmatch(title)
    unit = parse_unit(match[2] or match[4]) if match else ""
    return (match[1] or match[3] or "", unit) if match and unit else (title, "")


def _match_axes(titles: Sequence[str], pattern: re.Pattern[str]) -> AxisColumns:
    columns_by_label: dict[str, dict[str, list[int]]] = {}
    spellings: dict[str, str] = {}
    for column_index, title in enumerate(titles):
        if match := pattern.fullmatch(title):
            key = match["landmark"].casefold()
            spellings.setdefault(key, match["landmark"])
            columns_by_axis = columns_by_label.setdefault(key, {})
            columns_by_axis.setdefault(match["axis"].lower(), []).append(column_index)
    axis_counts = [len(axes) for axes in columns_by_label.values() if len(axes) > 1]
    expected_axes = "xyz" if 2 * axis_counts.count(3) >= len(axis_counts) else "xy"
    labels, column_indices, incomplete_labels = [], [], []
    for key, axes in columns_by_label.items():
        if set(axes) == set(expected_axes) and len(set(map(len, axes.values()))) == 1:
            for indices in zip(*(axes[axis] for axis in expected_axes), strict=True):
                labels.append(spellings[key])
                column_indices.append(list(indices))
        elif len(axes) > 1 or key.isdecimal():
            incomplete_labels.append(spellings[key] or "x")
    order = argsort_numbered_labels(labels)
    return AxisColumns(
        [labels[index] for index in order],
        [column_indices[index] for index in order],
        incomplete_labels=tuple(incomplete_labels),
    )


def find_numbered_axes(titles: Sequence[str]) -> AxisColumns | None:
    """Match `X1.name X2.name X3.name`, as R writes an array whose axes have no names."""
    matches = [
        (index, match)
        for index, title in enumerate(titles)
        if (match := _NUMBERED_AXIS.fullmatch(title.strip())) and not is_number(title)
    ]
    axis_numbers = [int(match[1]) for _, match in matches]
    dimension_count = max(axis_numbers, default=0)
    if dimension_count < 2 or len(matches) < 2 * dimension_count:
        return None
    labels, column_indices = [], []
    for group in batched(matches, dimension_count, strict=False):
        label = group[0][1][2]
        expected = [(str(number + 1), label) for number in range(dimension_count)]
        if [match.groups() for _, match in group] != expected:
            return None
        labels.append(label)
        column_indices.append([index for index, _ in group])
    return AxisColumns(labels, column_indices)


def find_spanning_labels(
    titles: Sequence[str], data_rows: Sequence[Sequence[str]]
) -> AxisColumns | None:
    """Match a header with one label over each 2 or 3 columns of numbers, as in merged cells."""
    if not data_rows:
        return None
    labels = [title.strip() for title in titles]
    labels += [""] * (max(map(len, data_rows)) - len(labels))
    for index in reversed(range(1, len(labels))):
        if labels[index] == labels[index - 1] and _LANDMARK_NUMBER.fullmatch(labels[index]):
            labels[index] = ""
    untitled = {
        index
        for index, cells in enumerate(zip_longest(*data_rows, fillvalue=""))
        if not labels[index] and is_numeric(cells) and (is_number(cells[0]) or is_empty(cells[0]))
    }
    # The label is in the first cell of its group, or centred over three.
    for dimension_count, offset in ((3, 0), (2, 0), (3, 1)):
        groups = {
            index: list(range(index - offset, index - offset + dimension_count))
            for index, label in enumerate(labels)
            if label
        }
        groups = {index: group for index, group in groups.items() if {*group} - untitled == {index}}
        axes = AxisColumns([labels[index] for index in groups], list(groups.values()))
        indices = axes.flat_indices
        covers_untitled = untitled - {0} <= set(indices) and len(set(indices)) == len(indices)
        if len(groups) >= _MIN_SPANNING_LABELS and covers_untitled and _are_labels(axes.labels):
            return axes
    return None


def _are_labels(cells: Sequence[str]) -> bool:
    """Whether `cells` are distinct names or increasing integers, and so not measurements."""
    if all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return all(int(left) < int(right) for left, right in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(is_number, cells))


def is_counting_row(cells: Sequence[str]) -> bool:
    """Whether `cells` number columns: `1 2 3 4`, `0 1 2 3`, `1 1 2 2`, `1 2 1 2` or `1.1 1.2`."""
    texts = [cell.strip() for cell in cells]
    if len(texts) < 4 or texts[0] not in ("0", "1", "1.1"):
        return False
    first = 0 if texts[0] == "0" else 1
    indices = range(len(texts))
    patterns = [[str(first + index) for index in indices]]
    for size in (2, 3):
        patterns.append([str(first + index // size) for index in indices])
        patterns.append([str(first + index % size) for index in indices])
        patterns.append([f"{1 + index // size}.{1 + index % size}" for index in indices])
        patterns.append([f"{1 + index % size}.{1 + index // size}" for index in indices])
    return texts in patterns


def fill_right(cells: Sequence[str]) -> list[str]:
    """Copy each filled cell into the blank cells on its right, as for merged header cells."""
    filled_cells, label = [], ""
    for cell in cells:
        label = cell.strip() or label
        filled_cells.append(label)
    return filled_cells


def argsort_numbered_labels(labels: Sequence[str]) -> list[int]:
    """Sort labels that differ only in a number, which a script may have ordered x1, x10, x2."""
    matches = [re.fullmatch(r"(\D*)([0-9]{1,9})", label) for label in labels]
    numbers = [int(match[2]) for match in matches if match]
    if len(set(numbers)) < len(labels) or len({match[1] for match in matches if match}) > 1:
        return list(range(len(labels)))
    return sorted(range(len(labels)), key=numbers.__getitem__)


def find_specimen_column(titles: Sequence[str], allow_generic: bool = True) -> int | None:
    """Return the index of the column of specimen names. Generic titles are `id`, `name`, etc."""
    patterns = [SPECIMEN_TITLE, INDIVIDUAL_TITLE]
    if allow_generic:
        patterns.append(GENERIC_NAME_TITLE)
    for pattern in patterns:
        for column_index, title in enumerate(titles):
            if pattern.fullmatch(title.strip()):
                return column_index
    return None


def is_landmark_title(title: str) -> bool:
    return bool(_LANDMARK_TITLE.fullmatch(title.strip().casefold()))


def count_filled_cells(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def count_numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, cells))


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether most filled cells are numbers: a typing error must not change the layout."""
    filled_cells = [cell for cell in cells if not is_empty(cell)]
    number_count = sum(
        is_number(cell) or bool(_ANNOTATED_NUMBER.fullmatch(cell)) for cell in filled_cells
    )
    return number_count > _MIN_NUMERIC_FRACTION * len(filled_cells)
