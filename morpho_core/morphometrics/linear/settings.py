"""The settings of a linear model, and the model that they describe."""

from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.morphometrics.common.columns import CENTROID_SIZE, find_column
from morpho_core.morphometrics.common.selection import has_corresponding_meshes
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.morphometrics.shape_change.result import PictureSettings

from .design import ContrastCoding
from .terms import (
    InteractionKind,
    Model,
    combine_variables,
    create_covariate,
    create_factor,
    parse_model,
)


class ModelSettings(StatisticsSettings):
    factors: tuple[str, ...] = declare_setting(
        "factors",
        (),
        "Factors",
        "Columns of categories, such as species or sex. A factor that subdivides another is nested "
        "in it. With nothing ticked, the model is size and the groups.",
        source="column",
        unset="None",
    )
    covariates: tuple[str, ...] = declare_setting(
        "covariates",
        (),
        "Covariates",
        "Columns of numbers, such as age. Centroid size is taken as its logarithm.",
        source="numeric column",
        unset="None",
    )
    interactions: tuple[InteractionKind, ...] = declare_setting(
        "interactions",
        (),
        "Interactions",
        "Whether one term's effect may depend on another.",
        labels={
            "factors": "Factor × factor",
            "slopes": "Covariate × factor (slopes)",
            "covariates": "Covariate × covariate",
            "higher": "Also three-way and higher",
        },
        unset="None",
    )
    sum_of_squares_type: int = declare_setting(
        "sum_of_squares_type",
        2,
        "Type of sums of squares",
        "1 tests each term after those before it, 2 after all that do not contain it, and 3 "
        "after all others.",
        ge=1,
        le=3,
        advanced=True,
    )
    contrast_coding: ContrastCoding = declare_setting(
        "contrast_coding",
        "sum",
        "Contrasts",
        "With treatment contrasts, type 3 tests a term only at the first level of the others.",
        labels={"sum": "Sum to zero", "treatment": "Treatment, as in geomorph"},
        when={"sum_of_squares_type": (3,)},
        advanced=True,
    )
    log_covariates: bool = declare_setting(
        "log_covariates",
        False,
        "Logarithms of covariates",
        "Take the natural logarithm of each ticked covariate, such as body mass.",
        advanced=True,
    )
    pairwise: bool = declare_setting(
        "pairwise",
        True,
        "Pairwise comparisons",
        "Compare the means of each factor's levels, and their slopes.",
        advanced=True,
    )
    unbiased: bool = declare_setting(
        "unbiased",
        True,
        "Correct pairs for sample size",
        "Without this, as in geomorph, pairs in a small sample are significant too often.",
        when={"pairwise": (True,)},
        advanced=True,
    )
    formula: str = declare_setting(
        "formula",
        "",
        "Formula",
        "Replaces the ticked terms, as in R: log_size * group + sex, or species / site.",
        unset="From the ticked terms",
        advanced=True,
    )

    def get_nesting(self, sample: Sample) -> tuple[str, str] | None:
        """Return the titles of a parent factor and of one whose labels repeat within it."""
        return None

    def build_model(self, sample: Sample, *, default_groups: bool = True) -> Model:
        """Return the model of the formula, or of the ticked terms, or else of size and groups."""
        if self.formula.strip():
            return parse_model(sample, self.formula)
        nesting = self.get_nesting(sample)
        factors, covariates = [*self.factors, *(nesting or ())], list(self.covariates)
        if not (factors or covariates):
            has_size = sample.landmark_count or has_corresponding_meshes(sample)
            if has_size and self.response in ("auto", "shape", "meshes"):
                covariates = [CENTROID_SIZE]
            if default_groups and 1 < len(sample.group_members) < len(sample):
                factors = [sample.group_by]
        if not (factors or covariates):
            raise MorphoError("Tick a factor or a covariate to test.")
        variables = [create_covariate(sample, title, self.log_covariates) for title in covariates]
        variables += dict.fromkeys(create_factor(sample, title) for title in factors)
        return combine_variables(variables, self.interactions, nesting)


class LinearModelSettings(ModelSettings, PictureSettings):
    random_factor: str = declare_setting(
        "random_factor",
        "",
        "Random factor",
        "A factor whose levels are a sample of many, such as sites or litters. The terms above "
        "it are tested against the variation among its levels.",
        source="column",
        unset="None",
        advanced=True,
    )
    nested_factor: str = declare_setting(
        "nested_factor",
        "",
        "Nested factor",
        "Needed only if its labels repeat, as with sites 1 and 2 of every species.",
        source="column",
        unset="None",
        advanced=True,
    )
    parent_factor: str = declare_setting(
        "parent_factor",
        "",
        "Nested within",
        "The factor within whose levels the nested factor is numbered.",
        source="column",
        unset="None",
        advanced=True,
    )

    def get_nesting(self, sample: Sample) -> tuple[str, str] | None:
        if not (self.nested_factor or self.parent_factor):
            return None
        if self.nested_factor in ("", self.parent_factor) or not self.parent_factor:
            raise MorphoError("Choose two different columns as Nested factor and Nested within.")
        return find_column(sample, self.parent_factor), find_column(sample, self.nested_factor)
