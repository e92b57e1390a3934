"""A sample's columns as factors and covariates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from morpho_core.io.common.numbers import is_empty, is_mostly_numbers, is_number, parse_numbers
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.sample import Sample

CENTROID_SIZE = "Centroid size"
# Numbers in columns with these titles are labels.
_LABEL_TITLES = frozenset(
    {"id", "individual", "specimen", "subject", "replicate", "rep", "side", "sex", "group", "trial"}
)
# A unit at the end of a title, or a kind of measurement that has a scale of its own.
_UNIT = re.compile(
    r"[(\[]\s*([cmµ]?m[²³23]?|k?g|ml|cc|°|deg(?:rees)?|%)\s*[)\]]\s*$|\b(ariadne|dne|rfi|opcr?)\b"
    r"|^(index|distance(?=[^(]*$))\b"
)


@dataclass(frozen=True)
class Factor:
    """Sorted `levels`, and each row's index into them, or -1 where its cell is empty."""

    levels: tuple[str, ...]
    codes: IntArray

    @classmethod
    def from_cells(cls, cells: Sequence[str]) -> Self:
        """Labels that differ only in letter case or spacing take the first one's spelling."""
        keys = {cell: " ".join(cell.split()).casefold() for cell in cells if not is_empty(cell)}
        spellings = {key: " ".join(cell.split()) for cell, key in reversed(keys.items())}
        ordered = sorted(spellings)
        if all(map(is_number, ordered)):
            ordered = [ordered[index] for index in parse_numbers(ordered).values.argsort()]
        indices = {key: index for index, key in enumerate(ordered)}
        codes = np.array([indices[keys[cell]] if cell in keys else -1 for cell in cells], np.intp)
        return cls(tuple(spellings[key] for key in ordered), codes)

    @property
    def counts(self) -> IntArray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))

    @property
    def has_numeric_levels(self) -> bool:
        return all(map(is_number, self.levels))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.levels[code] if code >= 0 else "" for code in self.codes)


def has_mixed_units(titles: Sequence[str]) -> bool:
    """Return whether the `titles` of measurements show more than one unit."""
    matches = (_UNIT.search(title.lower()) for title in titles)
    return len({match[match.lastindex or 0] for match in matches if match}) > 1


def find_column(sample: Sample, name: str) -> str:
    """Return the title of the column `name`, in any letter case. "group" is the grouping column."""
    if name in sample.columns:
        return name
    for title in sample.columns:
        if title.strip().casefold() == name.strip().casefold():
            return title
    if name == "group" and sample.group_by:
        return sample.group_by
    titles = f"There are {format_list(sample.columns, 12)}." if sample.columns else "Add it first."
    raise MorphoError(f"The sample has no column “{name}”. {titles}")


def find_group_column(sample: Sample, name: str = "") -> str:
    """Return the title of the column `name`, or by default that of the grouping column."""
    if not name and not sample.group_by:
        raise MorphoError("The sample has no groups. Choose the column that holds them.")
    return find_column(sample, name or sample.group_by)


def read_factor(sample: Sample, title: str) -> Factor:
    return Factor.from_cells(sample.columns[title])


def read_numbers(sample: Sample, title: str, *, logarithm: bool = False) -> FloatArray:
    """Return a column's numbers, with NaN for empty cells."""
    cells = sample.columns[title]
    parsed = parse_numbers(cells)
    for row in np.flatnonzero(parsed.unreadable | (logarithm & (parsed.values <= 0)))[:1]:
        expected = "a number" if parsed.unreadable[row] else "a number above 0, for its logarithm"
        raise MorphoError(
            f"“{title}” of {sample.names[row]} is “{cells[row]}”; expected {expected}. "
            "Correct or empty that cell."
        )
    return np.log(parsed.values) if logarithm else parsed.values


def is_measurement_column(sample: Sample, title: str) -> bool:
    """Whether the column holds quantities, as opposed to text or numbered labels."""
    return (
        title not in (sample.group_by, sample.individual_by)
        and title.strip().casefold() not in _LABEL_TITLES
        and is_mostly_numbers(sample.columns[title])
    )
