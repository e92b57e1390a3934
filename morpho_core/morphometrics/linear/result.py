"""A fitted linear model: its tables and text."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_list
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.plot_data import ScatterData, ShapeContrast
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.morphometrics.shape_change.change import ShapeChange
from morpho_core.morphometrics.shape_change.result import ShapeChangeResult
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import format_p_value

from .anova import AnovaRow, tabulate_anova
from .citations import COLLYER_2015
from .pairwise import PairwiseComparison, tabulate_comparisons
from .settings import LinearModelSettings
from .terms import format_term

_MAX_HEADLINE_TERMS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectResult(ShapeChangeResult):
    """A result that stores its scatter plots, and its effects as pairs of shapes."""

    scatters: Annotated[tuple[ScatterData, ...], stored_as("scatters")] = ()
    contrasts: Annotated[tuple[ShapeContrast, ...], stored_as("contrasts")] = ()

    def build_shape_changes(self) -> list[ShapeChange]:
        return [
            ShapeChange.from_variables(self.space, c.title, c.labels, c.start, c.end)
            for c in self.contrasts
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class AnovaResult(EffectResult):
    """A result with an analysis of variance. `design_description` is its methods text."""

    anova_rows: Annotated[tuple[AnovaRow, ...], stored_as("anova")]
    design_description: Annotated[str, stored_as("design_description")]
    comparisons: Annotated[tuple[PairwiseComparison, ...], stored_as("comparisons")] = ()

    @property
    def anova(self) -> dict[str, AnovaRow]:
        """The rows by term, such as "log_size:group", with "residual" and "total"."""
        return {row.term: row for row in self.anova_rows}

    def list_statistics(self) -> list[Statistic]:
        tests = [
            Statistic(f"{format_term(row.term)} (F)", row.f_statistic, row.p_value)
            for row in self.anova_rows
            if row.f_statistic is not None
        ]
        return [*tests, *(comparison.to_statistic() for comparison in self.comparisons)]

    def tabulate_anova(self) -> Table:
        return tabulate_anova(self.anova_rows)

    def list_tables(self) -> list[Table]:
        pairwise = [tabulate_comparisons(self.comparisons)] if self.comparisons else []
        return [self.tabulate_anova(), *pairwise]

    def describe_analysis(self) -> str:
        return self.design_description


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(AnovaResult):
    """A linear model with its `coefficients` (coefficients, variables), in treatment coding."""

    formula: Annotated[str, stored_as("formula")]
    coefficient_names: Annotated[tuple[str, ...], stored_as("coefficient_names")]
    coefficients: Annotated[FloatArray, stored_as("coefficients")]

    def headline(self) -> str:
        tested = [(row, row.p_value) for row in self.anova_rows if row.p_value is not None]
        effects = [
            f"{format_term(row.term)} (R² = {row.r_squared:.2g}, {format_p_value(p_value)})"
            for row, p_value in tested
            if p_value <= SIGNIFICANCE_LEVEL
        ]
        others = [format_term(row.term) for row, p_value in tested if p_value > SIGNIFICANCE_LEVEL]
        if not effects:
            smallest = format_p_value(min(p_value for _, p_value in tested))
            prefix = "smallest " if len(others) > 1 else ""
            return (
                f"No significant effect of {format_list(others, _MAX_HEADLINE_TERMS)} on "
                f"{self.space.title} ({prefix}{smallest})."
            )
        rest = f"; not for {format_list(others, _MAX_HEADLINE_TERMS)}" if others else ""
        return (
            f"The effect on {self.space.title} is significant for "
            f"{format_list(effects, _MAX_HEADLINE_TERMS)}{rest}."
        )

    def tabulate_coefficients(self) -> Table:
        names = self.space.list_variable_names()
        rows = list(zip(names, *self.coefficients.tolist(), strict=True))
        return Table("Coefficients", ["Variable", *self.coefficient_names], rows)

    def list_tables(self) -> list[Table]:
        return [*super().list_tables(), self.tabulate_coefficients()]

    def list_references(self) -> list[str]:
        return [COLLYER_2015]


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearModel(FittedModel):
    """The result of `fit_linear_model`.

    Attributes
    ----------
    anova : dict of str to AnovaRow
        By term, such as "log_size:group", with "residual" and "total".
    comparisons : tuple of PairwiseComparison
        Of least-squares means, and of slopes.
    coefficient_names : tuple of str
        Such as "intercept" and "group[Pan]".
    coefficients : ndarray of shape (coefficients, variables)
        In treatment coding. For shape, the variables are x1, y1, z1, x2 and so on.
    fossils : FossilSensitivity or None
        The statistics over draws of any estimated landmarks.
    """

    kind: ClassVar[str] = "linear model"

    settings: Annotated[LinearModelSettings, stored_as("settings")]
