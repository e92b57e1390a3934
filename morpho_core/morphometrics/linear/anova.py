"""Analysis of variance tables, and the fit of one error stratum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import Progress
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.residual_randomization import (
    Hypothesis,
    compute_basis,
    compute_f_tests,
    compute_permuted_grams,
    compute_residuals,
    extend_basis,
    sum_squares,
)

from .design import Design
from .terms import Term

ESTIMABILITY_TOLERANCE = 1e-6
RESIDUAL, TOTAL = "residual", "total"
_MIN_RESIDUAL_FRACTION = 1e-20


@dataclass(frozen=True)
class AnovaRow:
    """One row of an analysis of variance. A row that is not tested has `None` as F, Z and P.

    Parameters
    ----------
    term : str
        The term's name, or that of a residual or the total.
    degrees_of_freedom : int
        Not multiplied by the number of variables.
    sum_of_squares : float
        Summed over all variables.
    r_squared : float
        The fraction of the total sum of squares.
    f_statistic, z_score, p_value : float or None
        The ratio of mean squares, and its effect size and P value by permutation.
    error_term : str
        The row whose mean square is the denominator of F.
    """

    term: Annotated[str, stored_as("term")]
    degrees_of_freedom: Annotated[int, stored_as("degrees_of_freedom")]
    sum_of_squares: Annotated[float, stored_as("sum_of_squares")]
    r_squared: Annotated[float, stored_as("r_squared")]
    f_statistic: Annotated[float | None, stored_as("f_statistic")] = None
    z_score: Annotated[float | None, stored_as("z_score")] = None
    p_value: Annotated[float | None, stored_as("p_value")] = None
    error_term: Annotated[str, stored_as("error_term")] = ""

    @property
    def mean_square(self) -> float:
        return self.sum_of_squares / self.degrees_of_freedom


def tabulate_anova(rows: Sequence[AnovaRow]) -> Table:
    columns = ["Term", "df", "SS", "MS", "R²", "F", "Z", "P", "Tested against"]
    cells = [
        [
            row.term,
            row.degrees_of_freedom,
            row.sum_of_squares,
            None if row.term == TOTAL else row.mean_square,
            row.r_squared,
            row.f_statistic,
            row.z_score,
            row.p_value,
            row.error_term,
        ]
        for row in rows
    ]
    width = len(columns) - (len({row.error_term for row in rows} - {""}) < 2)
    return Table("Analysis of variance", columns[:width], [row[:width] for row in cells])


@dataclass(frozen=True, eq=False)
class Stratum:
    """The `terms` of `design` that are fitted to the rows of `values` and share one error.

    `base` holds the columns that are in every reduced model, the intercept first. `transform` is
    applied to all columns and values: it removes a phylogenetic covariance or, with `blocks`, the
    means of the blocks within which rows are exchangeable. `weight` scales sums of squares.
    """

    design: Design
    terms: Sequence[Term]
    raw_values: FloatArray
    base: FloatArray
    error_name: str = RESIDUAL
    transform: Callable[[FloatArray], FloatArray] = lambda values: values
    blocks: IntArray | None = None
    weight: float = 1.0

    @cached_property
    def values(self) -> FloatArray:
        return self.transform(self.raw_values)

    @cached_property
    def _columns(self) -> dict[Term, FloatArray]:
        return {term: self.transform(self.design.build_columns(term)) for term in self.terms}

    def build_matrix(self, terms: Sequence[Term]) -> FloatArray:
        return np.hstack([self.transform(self.base), *(self._columns[term] for term in terms)])

    @cached_property
    def _independent_columns(self) -> tuple[FloatArray, list[int]]:
        matrix = self.build_matrix(self.terms)
        return extend_basis(matrix[:, :0], matrix)

    @property
    def full_basis(self) -> FloatArray:
        return self._independent_columns[0]

    @cached_property
    def coefficient_weights(self) -> FloatArray:
        """(columns, rows): times `values`, the coefficients. Those of aliased columns are 0."""
        basis, indices = self._independent_columns
        matrix = self.build_matrix(self.terms)
        weights = np.zeros(matrix.shape[::-1])
        weights[indices] = np.linalg.solve(basis.T @ matrix[:, indices], basis.T)
        return weights

    def build_prediction_row(
        self, levels: dict[str, int], covariates: dict[str, float]
    ) -> FloatArray:
        row = self.design.build_prediction_row(self.terms, levels, covariates)
        return np.concatenate([self.base.mean(axis=0), row])

    def compute_inestimable_parts(self, rows: FloatArray) -> FloatArray:
        """Return what prediction `rows` have outside the design's row space, on a unit scale."""
        matrix = self.build_matrix(self.terms)
        scales = np.abs(matrix).max(axis=0)
        remainders = rows - rows @ self.coefficient_weights @ matrix
        return np.asarray(remainders / np.where(scales > 0, scales, 1))

    def permute_estimates(
        self,
        rows: FloatArray,
        null_terms: Sequence[Term],
        permutations: IntArray,
        progress: Progress,
        *,
        unbiased: bool = True,
    ) -> FloatArray:
        """Return the inner products of the predictions for `rows`, under the model `null_terms`.

        Its residuals vary less than the errors do, by the degrees of freedom that it takes.
        `unbiased` restores that variance, without which distances are significant too often.
        """
        basis = compute_basis(self.build_matrix(null_terms))
        block_count = 1 if self.blocks is None else int(self.blocks.max()) + 1
        free_count = len(basis) - block_count
        fitted_count = basis.shape[1] - (self.blocks is None)
        scale = np.sqrt(free_count / (free_count - fitted_count)) if unbiased else 1.0
        weights = rows @ self.coefficient_weights
        return compute_permuted_grams(weights, self.values, basis, permutations, scale, progress)

    def compute_total(self) -> float:
        """Return the sum of squares about the intercept."""
        intercept = compute_basis(self.transform(self.base[:, :1]))
        return sum_squares(compute_residuals(self.values, intercept))

    def compute_anova(
        self,
        sum_of_squares_type: int,
        total: float,
        permutations: IntArray,
        progress: Progress,
        tested_terms: Sequence[Term] = (),
    ) -> tuple[list[AnovaRow], list[str]]:
        """Return a row for each term and one for the error, and warnings about aliased columns."""
        terms = tested_terms or self.terms
        hypotheses = [self._build_hypothesis(term, sum_of_squares_type) for term in terms]
        row_count, rank = self.full_basis.shape
        rank += 0 if self.blocks is None else int(self.blocks.max()) + 1
        error = sum_squares(compute_residuals(self.values, self.full_basis))
        if row_count <= rank or error <= _MIN_RESIDUAL_FRACTION * total:
            raise MorphoError(
                f"The model fits exactly, with {format_count(rank, 'coefficient')} for "
                f"{row_count:,} independent observations, which leaves no variation to test "
                f"{format_list(term.name for term in self.terms)} against. Remove a term, such "
                "as a factor with a level for each specimen."
            )
        warnings = self._describe_aliasing(terms, hypotheses, sum_of_squares_type)
        tests = compute_f_tests(
            self.values, self.full_basis, hypotheses, row_count - rank, permutations, progress
        )
        rows = []
        for term, (_, added), test in zip(terms, hypotheses, tests, strict=True):
            squares = self.weight * sum_squares(added.T @ self.values)
            sums = term.name, added.shape[1], squares, squares / total
            rows.append(AnovaRow(*sums, test.value, test.z_score, test.p_value, self.error_name))
        error *= self.weight
        return [*rows, AnovaRow(self.error_name, row_count - rank, error, error / total)], warnings

    def _build_hypothesis(self, term: Term, sum_of_squares_type: int) -> Hypothesis:
        others = [other for other in self.terms if other != term]
        if sum_of_squares_type == 1:
            others = others[: self.terms.index(term)]
        elif sum_of_squares_type == 2:
            others = [other for other in others if not other.contains(term)]
        reduced = compute_basis(self.build_matrix(others))
        added = extend_basis(reduced, self._columns[term])[0]
        if not added.size:
            cause = self._describe_cause(term, others)
            raise MorphoError(
                f"“{term.name}” cannot be tested: {cause}. Leave it out of the model."
            )
        return Hypothesis(reduced, added)

    def _describe_cause(self, term: Term, others: Sequence[Term]) -> str:
        """Say why columns of `term` are aliased with the terms `others`."""
        for candidate in (term, *(other for other in others if other.contains(term))):
            if empty_cells := self.design.describe_empty_cells(candidate):
                return empty_cells

        def count_added(terms: Sequence[Term]) -> int:
            basis = compute_basis(self.build_matrix(terms))
            return len(extend_basis(basis, self._columns[term])[1])

        necessary, added_count = list(others), count_added(others)
        for other in reversed(others):
            if count_added(fewer := [t for t in necessary if t != other]) == added_count:
                necessary = fewer
        if all(term.contains(other) for other in necessary):
            return "one of its levels has too few different specimens"
        return f"it is confounded with {format_list(f'“{other.name}”' for other in necessary)}"

    def _describe_aliasing(
        self, terms: Sequence[Term], hypotheses: Sequence[Hypothesis], sum_of_squares_type: int
    ) -> list[str]:
        warnings = []
        for term, (_, added) in zip(terms, hypotheses, strict=True):
            # Without any main effect, a term's indicators include the intercept.
            is_saturated = len(self.design.list_parents(term)) == len(term.variables)
            if added.shape[1] >= self._columns[term].shape[1] - is_saturated:
                continue
            others = [other for other in self.terms if not other.contains(term)]
            if sum_of_squares_type == 3:
                others = [other for other in self.terms if other != term]
            cause = self._describe_cause(term, others)
            if sum_of_squares_type == 3:
                raise MorphoError(
                    f"Type III sums of squares are not defined for “{term.name}”: {cause}. "
                    "Use type II, or a simpler model."
                )
            warnings.append(
                f"“{term.name}” has {added.shape[1]} of its {self._columns[term].shape[1]} "
                f"degrees of freedom: {cause}."
            )
        return warnings
