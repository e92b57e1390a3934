"""Warnings about a response that would mislead any analysis."""

import numpy as np

from morpho_core.model.errors import format_list

from .response import Response

# One measurement with more than this fraction of the variance decides a multivariate result.
_DOMINANT_VARIANCE_FRACTION = 0.9
# A near copy is this much closer than the sixth nearest specimen, which is rarely a replicate.
_NEAR_COPY_RATIO = 0.45
_COMPARED_NEIGHBOUR = 6
# With fewer coordinates, unrelated specimens are close by chance.
_MIN_COORDINATE_COUNT = 12
_MAX_CHECKED_ROWS = 50


def check_response(response: Response) -> list[str]:
    return [*_check_scales(response), *_check_near_copies(response)]


def _check_scales(response: Response) -> list[str]:
    titles = response.space.measurements
    if len(titles) < 2:
        return []
    variances = response.values.var(axis=0)
    if (fraction := variances.max() / variances.sum()) < _DOMINANT_VARIANCE_FRACTION:
        return []
    return [
        f"“{titles[int(variances.argmax())]}” has {fraction:.0%} of all variance, and decides the "
        "result. If the units differ, analyse Measurements with the scale Standardised."
    ]


def _check_near_copies(response: Response) -> list[str]:
    """Warn if most specimens look like replicates of another individual."""
    sample, values = response.sample, response.centered
    individuals = sample.individual_indices
    is_small = individuals.max() < 2 * _COMPARED_NEIGHBOUR - 1
    if is_small or not response.space.has_shape or values.shape[1] < _MIN_COORDINATE_COUNT:
        return []
    rows = np.arange(0, len(values), 1 + len(values) // _MAX_CHECKED_ROWS)
    norms = np.einsum("ij,ij->i", values, values)
    squares = norms[rows, None] + norms - 2 * values[rows] @ values.T
    squares[individuals[rows, None] == individuals] = np.inf
    ordered = np.sort(squares, axis=1)
    has_copy = ordered[:, 0] < _NEAR_COPY_RATIO**2 * ordered[:, _COMPARED_NEIGHBOUR - 1]
    if has_copy.mean() <= 0.5:
        return []
    index = int(has_copy.argmax())
    pair = format_list(sample.names[row] for row in (rows[index], squares[index].argmin()))
    return [
        f"Most specimens have a near copy, such as {pair}. If those are replicates, P is too "
        "small: add a column titled Individual, with one label for each individual."
    ]
