"""Fitting a model to a response: its tests, its coefficients, and the data of its figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.progress import Progress
from morpho_core.morphometrics.common.columns import Factor
from morpho_core.morphometrics.common.plot_data import (
    ScatterData,
    ShapeContrast,
    build_component_scatter,
)
from morpho_core.morphometrics.common.response import Response
from morpho_core.statistics.cells import combine_codes
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import draw_permutations

from .anova import ESTIMABILITY_TOLERANCE, TOTAL, AnovaRow, Stratum
from .design import ContrastCoding, Design
from .pairwise import PairwiseComparison, compare_levels
from .settings import ModelSettings
from .strata import Units, split_strata
from .terms import Model, Term, format_term, infer_nesting

_MAX_PAIRED_LEVELS = 3
_MAX_PICTURED_LEVELS = 8
_MAX_REGRESSION_LINES = 40


@dataclass
class ModelTests:
    rows: list[AnovaRow] = field(default_factory=list)
    comparisons: list[PairwiseComparison] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def has_effect(self, term_names: Sequence[str]) -> bool:
        p_values = (row.p_value for row in self.rows if row.term in term_names)
        return any(p_value and p_value <= SIGNIFICANCE_LEVEL for p_value in p_values)


class ModelFit:
    """`model` fitted to `response`. `transform` whitens the rows, for generalised least squares."""

    def __init__(
        self,
        response: Response,
        model: Model,
        transform: Callable[[FloatArray], FloatArray] = lambda values: values,
    ) -> None:
        self.response, self.model, self._transform = response, model, transform
        self.values = model.read_values(response)
        self.terms, self.notes = infer_nesting(model.terms, self.values)
        self.stratum = self._create_stratum("treatment")
        self.design = self.stratum.design

    def _create_stratum(self, coding: ContrastCoding) -> Stratum:
        design, intercept = (
            Design(self.terms, self.values, coding),
            np.ones((len(self.response), 1)),
        )
        return Stratum(
            design, self.terms, self.response.scores, intercept, transform=self._transform
        )

    @cached_property
    def coefficients(self) -> FloatArray:
        """(columns, variables), in treatment coding."""
        return self.stratum.coefficient_weights @ self._transform(self.response.values)

    def create_units(self, title: str) -> Units:
        """Return the levels of the model's factor `title`, within those it is nested in."""
        name = next(v.name for v in self.model.variables if v.column == title and v.is_factor)
        term = next(term for term in self.terms if name in term.variables)
        factors = [self.design.factors[n] for n in term.variables if n in self.design.factors]
        return Units(title, combine_codes([factor.codes for factor in factors]), name)

    def run_tests(
        self, settings: ModelSettings, progress: Progress, units: Units | None = None
    ) -> ModelTests:
        """Test every term, each in the error stratum that `units` give it."""
        coding = settings.contrast_coding if settings.sum_of_squares_type == 3 else "treatment"
        ordinary = self.stratum if coding == "treatment" else self._create_stratum(coding)
        strata, total = [ordinary], ordinary.compute_total()
        if units:
            strata = split_strata(self.terms, self.values, self.response.scores, units, coding)
        tests = ModelTests(warnings=self._list_design_warnings(settings, units))
        for index, stratum in enumerate(strata):
            step = progress.create_subrange(index / len(strata), (index + 1) / len(strata))
            self._test_stratum(stratum, settings, total, tests, step)
        if units and units.variable:
            self._test_unit_terms(ordinary, units, settings, total, tests, progress)
        self._omit_undefined_angles(tests)
        tests.rows.append(AnovaRow(TOTAL, len(self.response) - 1, total, 1.0))
        return tests

    def _test_stratum(
        self,
        stratum: Stratum,
        settings: ModelSettings,
        total: float,
        tests: ModelTests,
        progress: Progress,
    ) -> None:
        permutations = draw_permutations(
            len(stratum.values), settings.permutation_count, settings.seed, blocks=stratum.blocks
        )
        step = progress.create_subrange(0, 0.6 if settings.pairwise else 1)
        rows, warnings = stratum.compute_anova(
            settings.sum_of_squares_type, total, permutations, step
        )
        tests.rows += rows
        tests.warnings += warnings
        if settings.pairwise:
            step = progress.create_subrange(0.6, 1)
            comparisons, warnings = compare_levels(stratum, permutations, settings.unbiased, step)
            tests.comparisons += comparisons
            tests.warnings += warnings

    def _test_unit_terms(
        self,
        ordinary: Stratum,
        units: Units,
        settings: ModelSettings,
        total: float,
        tests: ModelTests,
        progress: Progress,
    ) -> None:
        """Test the terms of the units' own factor against the variation that the model leaves."""
        own_terms = [term for term in self.terms if units.variable in term.variables]
        permutations = draw_permutations(
            len(self.response), settings.permutation_count, settings.seed
        )
        rows, warnings = ordinary.compute_anova(
            settings.sum_of_squares_type, total, permutations, progress, own_terms
        )
        tests.rows += rows
        tests.warnings += warnings

    def _omit_undefined_angles(self, tests: ModelTests) -> None:
        """Remove the angles between slopes of a covariate that has no significant effect."""
        for covariate in self.design.covariates:
            names = [term.name for term in self.terms if covariate in term.variables]
            angles = [
                pair
                for pair in tests.comparisons
                if pair.term in names and pair.statistic == "slope_angle_degrees"
            ]
            if angles and not tests.has_effect(names):
                tests.comparisons = [pair for pair in tests.comparisons if pair not in angles]
                tests.warnings.append(
                    f"Angles between slopes are not tested: {format_term(covariate)} has no "
                    "significant effect, so their directions are noise."
                )

    def _list_design_warnings(self, settings: ModelSettings, units: Units | None) -> list[str]:
        warnings = []
        for name, factor in self.design.factors.items():
            singles = [factor.levels[code] for code in np.flatnonzero(factor.counts == 1)]
            if singles and not (units and units.variable == name):
                warnings.append(
                    f"“{name}” has only one specimen of {format_list(singles)}, whose variation "
                    "is taken to be that of the others."
                )
        if settings.sum_of_squares_type == 3:
            crossed = {name for term in self.terms if term.variables[1:] for name in term.variables}
            if names := sorted(crossed & self.design.covariates.keys()):
                warnings.append(
                    f"Type III tests the other terms where {format_list(names)} is 0, which may "
                    "lie far outside the data. Type II does not."
                )
        return warnings

    def describe_tests(self, settings: ModelSettings, tests: ModelTests) -> str:
        numeral = "I" * settings.sum_of_squares_type
        coding = f" ({settings.contrast_coding} contrasts)" if numeral == "III" else ""
        sentences = [
            f"The linear model {' + '.join(term.name for term in self.terms)} was tested with "
            f"type {numeral} sums of squares{coding}, by {settings.permutation_count:,} "
            "permutations of the residuals of reduced models (Collyer et al. 2015). Effect sizes "
            "(Z) are standard deviates of F after a Box-Cox transformation.",
            *self.notes,
        ]
        if statistics := {comparison.statistic for comparison in tests.comparisons}:
            scaling = " (its residuals rescaled to unbiased variance)" if settings.unbiased else ""
            slopes = " and slopes" if statistics - {"mean_distance"} else ""
            sentences.append(
                f"Least-squares means{slopes} were compared in pairs, under the model without "
                f"the compared term{scaling}, with Holm's adjustment of P."
            )
        return " ".join(sentences)

    def build_result_fields(
        self, settings: ModelSettings, tests: ModelTests, sentences: Sequence[str]
    ) -> dict[str, Any]:
        """Return the fields of a `FittedModel`. `sentences` precede those on the tests."""
        names = [name for term in self.terms for name in self.design.list_column_names(term)]
        is_estimated = self.stratum.coefficient_weights.any(axis=1)
        return {
            "space": self.response.space,
            "warnings": tuple(tests.warnings),
            "anova_rows": tuple(tests.rows),
            "comparisons": tuple(tests.comparisons),
            "design_description": " ".join([*sentences, self.describe_tests(settings, tests)]),
            "formula": self.model.formula,
            "coefficient_names": tuple(np.array(["intercept", *names])[is_estimated].tolist()),
            "coefficients": self.coefficients[is_estimated],
            "scatters": self.build_scatters(),
            "contrasts": self.build_contrasts(),
        }

    def predict_values(self, levels: dict[str, int], covariates: dict[str, float]) -> FloatArray:
        """Return the least-squares mean of the variables at these `levels` and `covariates`."""
        return self.stratum.build_prediction_row(levels, covariates) @ self.coefficients

    def _is_estimable(self, levels: dict[str, int], covariates: dict[str, float]) -> bool:
        row = self.stratum.build_prediction_row(levels, covariates)
        remainder = self.stratum.compute_inestimable_parts(row[None])
        return bool(np.abs(remainder).max() < ESTIMABILITY_TOLERANCE)

    def get_grouping(self) -> tuple[str, Factor | None]:
        """Return the factor that colours the figures: the sample's groups, or else the first."""
        group_by = self.response.sample.group_by
        factors = [variable for variable in self.model.variables if variable.is_factor]
        names = [v.name for v in sorted(factors, key=lambda v: v.column != group_by)]
        return (names[0], self.design.factors[names[0]]) if names else ("", None)

    def get_group_labels(self) -> tuple[str, ...]:
        factor = self.get_grouping()[1]
        return factor.labels if factor else self.response.sample.groups

    def build_scatters(self) -> tuple[ScatterData, ...]:
        scatters = [self.build_regression_scatter(name) for name in self.design.covariates]
        if self.response.values.shape[1] > 1:
            scatters.append(build_component_scatter(self.response, self.get_group_labels()))
        return tuple(scatters)

    def compute_slope(self, covariate: str) -> FloatArray:
        """Return the slope of `covariate`, adjusted for the main effects of other variables."""
        terms = [Term(name, (name,)) for name in self.values]
        terms = infer_nesting(terms, self.values)[0]
        terms.sort(key=lambda term: term.name != covariate)
        design = Design(terms, self.values)
        stratum = Stratum(
            design, terms, self.response.values, self.stratum.base, transform=self._transform
        )
        slope: FloatArray = stratum.coefficient_weights[1] @ stratum.values
        return slope

    def build_regression_scatter(self, covariate: str) -> ScatterData:
        """Return the scores on the covariate's slope, with the model's line for each group."""
        response, predictor = self.response, self.design.covariates[covariate]
        axis: FloatArray
        if response.values.shape[1] == 1:
            origin, axis, title = 0.0, np.ones(1), response.space.list_variable_names()[0]
        else:
            slope = self.compute_slope(covariate)
            axis, title = slope / (np.linalg.norm(slope) or 1), "Regression score"
            origin = float(response.values.mean(axis=0) @ axis)
        name, factor = self.get_grouping()
        lines, line_groups = [], []
        for code, level in enumerate(factor.levels if factor else [""]):
            levels = {name: code} if factor else {}
            span = predictor[factor.codes == code] if factor else predictor
            ends = [{covariate: float(end)} for end in (span.min(), span.max())]
            if code < _MAX_REGRESSION_LINES and all(self._is_estimable(levels, e) for e in ends):
                lines.append(
                    [(e[covariate], self.predict_values(levels, e) @ axis - origin) for e in ends]
                )
                line_groups.append(level)
        return ScatterData(
            f"Regression on {format_term(covariate)}",
            ("Log centroid size" if covariate == "log_size" else covariate, format_term(title)),
            response.sample.names,
            self.get_group_labels(),
            np.column_stack([predictor, response.values @ axis - origin]),
            lines=np.array(lines).reshape(-1, 2, 2),
            line_groups=tuple(line_groups),
        )

    def build_contrasts(self) -> tuple[ShapeContrast, ...]:
        """Return each covariate's effect over its range, and the differences between levels."""
        if not self.response.space.has_shape:
            return ()
        contrasts, mean = [], self.response.values.mean(axis=0)
        for name, values in self.design.covariates.items():
            slope, title = self.compute_slope(name), format_term(name)
            start, end = (mean + (x - values.mean()) * slope for x in (values.min(), values.max()))
            labels = ("Smallest", "Largest") if name == "log_size" else ("Lowest", "Highest")
            contrasts.append(ShapeContrast(f"Effect of {title}", labels, start, end))
        for name, factor in self.design.factors.items():
            if len(factor.levels) > _MAX_PICTURED_LEVELS:
                continue
            means = {
                level: self.predict_values({name: code}, {})
                for code, level in enumerate(factor.levels)
                if self._is_estimable({name: code}, {})
            }
            pairs = list(combinations(means.items(), 2))
            if len(means) > _MAX_PAIRED_LEVELS:
                pairs = [(("Mean", mean), item) for item in means.items()]
            contrasts += [
                ShapeContrast(f"{first} to {second}", (first, second), start, end)
                for (first, start), (second, end) in pairs
            ]
        return tuple(contrasts)


def describe_averaging(specimen_count: int, response: Response) -> list[str]:
    """Return a sentence on the replicates that were averaged into `response`, if any were."""
    if specimen_count == len(response):
        return []
    individuals = format_count(int(response.sample.individual_indices.max()) + 1, "individual")
    return [
        f"Replicates were averaged, which left {len(response):,} observations of {individuals}."
    ]
