"""Error strata, for specimens that come in units: individuals, or levels of a random factor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.morphometrics.common.columns import Factor
from morpho_core.statistics.cells import average_cells, combine_codes, is_constant_within

from .anova import Stratum
from .design import ContrastCoding, Design
from .terms import Term, Values

_ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Units:
    """Each row's unit, from 0. `variable` is the units' own factor, if the model has one."""

    title: str
    codes: IntArray
    variable: str = ""


def center_within_blocks(values: FloatArray, blocks: IntArray) -> FloatArray:
    """Subtract each block's mean. A column that is constant within blocks becomes exactly 0."""
    centered = values - average_cells(values, blocks)[blocks]
    scales = np.abs(values).max(axis=0, initial=0)
    centered[:, np.abs(centered).max(axis=0, initial=0) <= _ROUNDING_TOLERANCE * scales] = 0
    return centered


def _average_values(values: Values, cells: IntArray) -> Values:
    first_rows = np.unique(cells, return_index=True)[1]
    return {
        name: Factor(value.levels, value.codes[first_rows])
        if isinstance(value, Factor)
        else average_cells(value, cells)
        for name, value in values.items()
    }


def split_strata(
    terms: Sequence[Term], values: Values, scores: FloatArray, units: Units, coding: ContrastCoding
) -> list[Stratum]:
    """Return the strata of the terms that vary only among `units`, and of those that vary within.

    Terms that include the units' own factor are in neither. Without that factor in the model, a
    covariate is a property of the unit: its mean.
    """
    within_names = {
        name
        for name, value in values.items()
        if (isinstance(value, Factor) or units.variable)
        and not is_constant_within(_encode_values(value), units.codes)
    }
    terms = [term for term in terms if units.variable not in term.variables]
    within_terms = [term for term in terms if within_names & set(term.variables)]
    among_terms = [term for term in terms if term not in within_terms]
    strata = []
    if among_terms:
        # Units that differ in their share of a within-unit variable are adjusted for it.
        row_design = Design(terms, values, coding)
        base: list[FloatArray] = [np.ones((len(scores), 1))]
        base += [row_design.build_columns(t) for t in within_terms if len(t.variables) == 1]
        unit_scores = average_cells(scores, units.codes)
        strata.append(
            Stratum(
                Design(among_terms, _average_values(values, units.codes), coding),
                among_terms,
                unit_scores,
                average_cells(np.hstack(base), units.codes),
                f"among {units.title}",
                weight=len(scores) / len(unit_scores),
            )
        )
    if within_terms:
        cells = combine_codes(
            [units.codes, *(_encode_values(values[n]) for n in sorted(within_names))]
        )
        blocks = units.codes[np.unique(cells, return_index=True)[1]]
        cell_values = dict(_average_values(values, cells))
        for name in values.keys() - within_names:
            if not isinstance(value := values[name], Factor):
                cell_values[name] = average_cells(value, units.codes)[blocks]
        strata.append(
            Stratum(
                Design(terms, cell_values, coding),
                within_terms,
                average_cells(scores, cells),
                np.empty((len(blocks), 0)),
                f"within {units.title}",
                lambda columns: center_within_blocks(columns, blocks),
                blocks,
                len(scores) / len(blocks),
            )
        )
    return strata


def _encode_values(value: Factor | FloatArray) -> IntArray:
    return value.codes if isinstance(value, Factor) else np.unique(value, return_inverse=True)[1]
