"""Cells of a categorical column, normalised."""

from collections.abc import Sequence
from functools import lru_cache

from morpho_core.io.common.numbers import is_empty


@lru_cache(maxsize=256)
def normalize_labels(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Return each label in its first spelling, ignoring case and spacing, and "" for NA."""
    spellings: dict[str, str] = {}
    labels = {}
    for cell in dict.fromkeys(cells):
        label = "" if is_empty(cell) else " ".join(cell.split())
        labels[cell] = spellings.setdefault(label.casefold(), label)
    return tuple(labels[cell] for cell in cells)


def list_levels(labels: Sequence[str]) -> list[str]:
    """List the distinct non-empty labels, in order of first appearance."""
    return [label for label in dict.fromkeys(labels) if label]


def list_few_levels(cells: tuple[str, ...], max_count: int) -> list[str]:
    """Return the normalised levels of `cells`, or none if there are more than `max_count`."""
    # The first cells usually rule out a column of measurements.
    for selection in (cells[: 4 * max_count], cells):
        if len(levels := list_levels(normalize_labels(selection))) > max_count:
            return []
    return levels
