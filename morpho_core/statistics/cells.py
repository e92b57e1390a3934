"""The cells of a design: combinations of factor levels, and their means."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from morpho_core.model.arrays import FloatArray, IntArray


def combine_codes(codes: Sequence[IntArray]) -> IntArray:
    """Return each row's combination of `codes`, numbered from 0 in lexicographic order."""
    cells: IntArray = np.zeros(len(codes[0]), np.intp)
    for column in codes:
        cells = np.unique(cells * (column.max() + 2) + column, return_inverse=True)[1]
    return cells


def average_cells(values: FloatArray, cells: IntArray) -> FloatArray:
    """Return the mean row of `values` (rows,) or (rows, p) in each cell, numbered from 0."""
    weights = 1 / np.bincount(cells)[cells]
    means: FloatArray = csr_array((weights, (cells, np.arange(len(cells))))) @ values
    return means


def is_constant_within(codes: IntArray, cells: IntArray) -> bool:
    """Whether every cell has a single value of `codes`."""
    return bool(combine_codes([cells, codes]).max() + 1 == len(np.unique(cells)))
