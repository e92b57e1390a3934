"""The design matrix of a model, and the rows that predict least-squares means and slopes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod
from typing import Literal

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.morphometrics.common.columns import Factor
from morpho_core.statistics.cells import combine_codes

from .terms import Term, Values

ContrastCoding = Literal["sum", "treatment"]

MAX_COLUMNS = 500
_MAX_NAMED_CELLS = 5


@dataclass(frozen=True)
class _Column:
    """The product of `covariates` and, for each factor, the weight of the row's level."""

    name: str
    level_weights: dict[str, FloatArray]
    covariates: tuple[str, ...]


class Design:
    """The columns of `terms`, without the intercept, for the rows of `values`."""

    def __init__(
        self, terms: Sequence[Term], values: Values, coding: ContrastCoding = "treatment"
    ) -> None:
        self.terms, self._coding = tuple(terms), coding
        self.factors = {name: value for name, value in values.items() if isinstance(value, Factor)}
        self.covariates = {
            name: value for name, value in values.items() if not isinstance(value, Factor)
        }
        self._columns: dict[Term, list[_Column]] = {}
        remaining_count = MAX_COLUMNS
        for term in terms:
            names = self.factors.keys() & set(term.variables)
            level_count = max((len(self.factors[name].levels) for name in names), default=0)
            if level_count <= MAX_COLUMNS:
                self._columns[term] = list(islice(self._iterate_columns(term), remaining_count + 1))
                remaining_count -= len(self._columns[term])
            if level_count > MAX_COLUMNS or remaining_count < 0:
                raise MorphoError(
                    f"With “{term.name}”, the model has more than {MAX_COLUMNS} coefficients. "
                    "If that column holds measurements, make it a covariate."
                )

    def list_parents(self, term: Term) -> list[str]:
        """Return the factors of `term` within whose levels the rest of it is fitted."""
        present = [set(other.variables) for other in self.terms] + [set()]
        return [
            name
            for name in term.variables
            if name in self.factors and set(term.variables) - {name} not in present
        ]

    def _iterate_columns(self, term: Term) -> Iterator[_Column]:
        parents = self.list_parents(term)
        contrasted = [name for name in term.variables if name in self.factors.keys() - parents]
        covariates = tuple(name for name in term.variables if name in self.covariates)
        for rows in self._split_rows(parents):
            choices = {name: [self._select_level(name, rows)] for name in parents}
            choices |= {name: self._list_contrasts(name, rows) for name in contrasted}
            for combination in product(*choices.values()):
                selected = dict(zip(choices, combination, strict=True))
                labels = (
                    selected[name][0] if name in selected else name for name in term.variables
                )
                weights = {name: weights for name, (_, weights) in selected.items()}
                yield _Column(":".join(labels), weights, covariates)

    def _split_rows(self, names: Sequence[str]) -> list[IntArray | slice]:
        if not names:
            return [slice(None)]
        cells = combine_codes([self.factors[name].codes for name in names])
        return [np.flatnonzero(cells == cell) for cell in range(cells.max() + 1)]

    def _create_indicator(self, name: str, code: int) -> tuple[str, FloatArray]:
        levels = self.factors[name].levels
        return f"{name}[{levels[code]}]", 1.0 * (np.arange(len(levels)) == code)

    def _select_level(self, name: str, rows: IntArray | slice) -> tuple[str, FloatArray]:
        return self._create_indicator(name, self.factors[name].codes[rows][0])

    def _list_contrasts(self, name: str, rows: IntArray | slice) -> list[tuple[str, FloatArray]]:
        """Contrast each level that occurs in `rows` with the first."""
        baseline, *others = np.unique(self.factors[name].codes[rows]).tolist()
        contrasts = [self._create_indicator(name, code) for code in others]
        for _, weights in contrasts:
            weights[baseline] = -1 if self._coding == "sum" else 0
        return contrasts

    def list_column_names(self, term: Term) -> list[str]:
        return [column.name for column in self._columns[term]]

    def build_columns(self, term: Term) -> FloatArray:
        """Return the (rows, columns) of `term`."""
        columns = [
            prod(weights[self.factors[name].codes] for name, weights in c.level_weights.items())
            * prod(self.covariates[name] for name in c.covariates)
            for c in self._columns[term]
        ]
        if not columns:
            raise MorphoError(
                f"“{term.name}” cannot be tested: each level of "
                f"{format_list(self.list_parents(term))} has only one level of the rest."
            )
        return np.column_stack(columns)

    def build_prediction_row(
        self, terms: Sequence[Term], levels: dict[str, int], covariates: dict[str, float]
    ) -> FloatArray:
        """Return the columns of `terms` at these `levels` and `covariates`.

        Other covariates are at their mean, and the levels of other factors have equal weight.
        """
        settings = {name: float(value.mean()) for name, value in self.covariates.items()}
        settings |= covariates
        row = []
        for term in terms:
            codes, cell_weights = self._list_prediction_cells(term, levels)
            for column in self._columns[term]:
                products = prod(w[codes[name]] for name, w in column.level_weights.items())
                scale = prod(settings[name] for name in column.covariates)
                row.append(scale * np.sum(cell_weights * products))
        return np.array(row)

    def _list_prediction_cells(
        self, term: Term, levels: dict[str, int]
    ) -> tuple[dict[str, IntArray], FloatArray]:
        """Return the level combinations of the factors of `term` to average, and their weights.

        A nested factor takes only the levels that occur with its parents.
        """
        parents = self.list_parents(term)
        names = parents + [name for name in term.variables if name in self.factors.keys() - parents]
        cells: list[tuple[dict[str, int], float]] = [({}, 1.0)]
        for name in names:
            expanded = []
            for cell, weight in cells:
                mask = np.ones(len(self.factors[name].codes), bool)
                for parent in cell.keys() & parents:
                    mask &= self.factors[parent].codes == cell[parent]
                present = np.unique(self.factors[name].codes[mask]).tolist()
                codes = [levels[name]] if name in levels else present
                expanded += [(cell | {name: code}, weight / len(codes)) for code in codes]
            cells = expanded
        codes_by_name = {name: np.array([cell[name] for cell, _ in cells], int) for name in names}
        return codes_by_name, np.array([weight for _, weight in cells])

    def describe_empty_cells(self, term: Term) -> str:
        """Return "no specimen is …" for the combinations of crossed levels that do not occur."""
        factors = [self.factors[name] for name in term.variables if name in self.factors]
        if len(factors) < 2 or self.list_parents(term):
            return ""
        observed = set(zip(*(factor.labels for factor in factors), strict=True))
        cells = product(*(factor.levels for factor in factors))
        empty = [" × ".join(cell) for cell in cells if cell not in observed]
        return f"there is no specimen of {format_list(empty, _MAX_NAMED_CELLS)}" if empty else ""
