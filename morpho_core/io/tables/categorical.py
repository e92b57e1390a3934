"""Integer-coded text columns, for long tables in which millions of rows repeat a few labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from morpho_core.model.arrays import IntArray


@dataclass(eq=False)
class CategoricalColumn:
    """A column whose categories are numbered from 0 in order of first appearance."""

    title: str
    category_codes: dict[str, int] = field(default_factory=dict)
    batches: list[IntArray] = field(default_factory=list)

    def add_cells(self, cells: Iterable[str]) -> None:
        category_codes = self.category_codes
        codes = [category_codes.setdefault(cell.strip(), len(category_codes)) for cell in cells]
        self.batches.append(np.array(codes, np.int32))

    @property
    def codes(self) -> IntArray:
        if len(self.batches) > 1:
            self.batches = [np.concatenate(self.batches)]
        return self.batches[0]

    @property
    def filled_codes(self) -> IntArray:
        """The codes with each blank replaced from above: a label may be written only once."""
        is_filled = self.codes != self.category_codes.get("", -1)
        return self.codes[np.maximum.accumulate(np.where(is_filled, np.arange(len(is_filled)), 0))]

    @property
    def categories(self) -> list[str]:
        return list(self.category_codes)

    @property
    def category_count(self) -> int:
        return len(self.category_codes)

    @property
    def run_count(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.codes)))


def has_unique_pairs(first_codes: IntArray, second_codes: IntArray) -> bool:
    """Whether no two rows have the same code in both arrays."""
    pair_codes = first_codes.astype(np.int64) * (int(second_codes.max()) + 1) + second_codes
    return len(np.unique(pair_codes)) == len(pair_codes)
