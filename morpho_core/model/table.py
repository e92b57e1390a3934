"""A table of results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | int | float | None
UNSTATED_UNIT = "coordinate units"


@dataclass(frozen=True)
class SelectionKey:
    """What a row, bar or point stands for, so that selecting it anywhere selects it everywhere."""

    specimen: str | None = None
    landmark: int | None = None


@dataclass(frozen=True)
class Table:
    """A table of results.

    Parameters
    ----------
    title : str
        Its caption.
    columns : sequence of str
        The column titles, with their units.
    rows : sequence of sequence
        Cells of text, numbers or `None`.
    keys : sequence, optional
        The specimen or landmark that each row stands for.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    keys: Sequence[SelectionKey] = ()

    def column(self, title: str) -> list[Cell]:
        """Return the cells of the column with this title."""
        index = list(self.columns).index(title)
        return [row[index] for row in self.rows]


def append_unit(title: str, unit: str) -> str:
    """Return the title of a column or axis of lengths, with its unit."""
    return f"{title} ({unit or UNSTATED_UNIT})"


def format_significant(value: float, digits: int = 2) -> str:
    """Format to `digits` significant digits, without an exponent: 2.4, 0.031, 140."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    return f"{value:.{max(0, digits - 1 - magnitude)}f}"


def format_length(value: float, unit: str) -> str:
    """Format a length with its unit: `2.4 mm`."""
    return f"{format_significant(value)} {unit or UNSTATED_UNIT}"
