"""Phylogenetic generalised least squares."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.linear.citations import COLLYER_2015
from morpho_core.morphometrics.linear.fitting import ModelFit
from morpho_core.morphometrics.linear.result import FittedModel
from morpho_core.morphometrics.linear.settings import ModelSettings

from .matching import tabulate_unmatched
from .pagel import estimate_pagel_lambda, scale_covariance
from .species import (
    PhylogeneticResult,
    PhylogenySettings,
    SpeciesData,
    compute_whitening,
    run_phylogenetic_analysis,
)

ADAMS_2018 = (
    "Adams DC, Collyer ML (2018). Phylogenetic ANOVA: group-clade aggregation, biological "
    "challenges, and a refined permutation procedure. Evolution 72:1204-1215."
)
PAGEL_1999 = (
    "Pagel M (1999). Inferring the historical patterns of biological evolution. Nature 401:877-884."
)


class PglsSettings(PhylogenySettings, ModelSettings):
    """The terms of a linear model, and how to match the tree."""

    evolution: Literal["lambda", "brownian"] = declare_setting(
        "evolution",
        "lambda",
        "Model of evolution",
        "Brownian motion, as in geomorph, finds false effects where close relatives differ more "
        "than it predicts. Pagel's λ measures how far the residuals follow the tree.",
        labels={"lambda": "Pagel's λ, estimated", "brownian": "Brownian motion"},
        advanced=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class PhylogeneticModel(FittedModel, PhylogeneticResult):
    """The result of `fit_pgls`.

    Attributes
    ----------
    anova, comparisons, coefficient_names, coefficients
        As for `LinearModel`, by generalised least squares.
    pagel_lambda : float or None
        The estimated λ, from 0 (independent species) to 1. `None` under Brownian motion.
    unmatched : tuple
        Each `name` that is not in the tree, with a `suggestion` for it.
    """

    kind: ClassVar[str] = "phylogenetic model"

    settings: Annotated[PglsSettings, stored_as("settings")]
    pagel_lambda: Annotated[float | None, stored_as("lambda")] = None

    def explain_analysis(self) -> str:
        if self.pagel_lambda is None:
            return "The tests allow for phylogeny, assuming evolution by Brownian motion."
        return f"The tests allow for phylogeny, with Pagel's λ = {self.pagel_lambda:.2f}."

    def list_tables(self) -> list[Table]:
        unmatched = [tabulate_unmatched(self.unmatched)] if self.unmatched else []
        return [*super().list_tables(), *unmatched]

    def list_references(self) -> list[str]:
        return [ADAMS_2018, COLLYER_2015, *([] if self.pagel_lambda is None else [PAGEL_1999])]


def fit_pgls(
    sample: Sample,
    tree: Sample,
    formula: str = "",
    *,
    sum_of_squares_type: int = 1,
    progress: Progress = SILENT,
    **settings: object,
) -> PhylogeneticModel:
    """Fit a linear model to species means, allowing for phylogeny (Adams and Collyer 2018).

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or measurements.
    tree : Sample
        From `read_tree`.
    formula : str, optional
        As for `fit_linear_model`. By default, `log_size`.
    sum_of_squares_type : {1, 2, 3}, default 1
        As for `fit_linear_model`.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `evolution`, "lambda" (the default) to estimate Pagel's λ, or "brownian" as in geomorph;
        `species_column`; `name_corrections` (each "name = tip"); and those of `fit_linear_model`
        except `random_factor`.

    Returns
    -------
    PhylogeneticModel
        With `anova`, `coefficients` and `unmatched`.
    """
    values = settings | {"formula": formula, "sum_of_squares_type": sum_of_squares_type}
    options = PglsSettings.from_values(**values)
    model = options.build_model(sample, default_groups=False)

    def fit_species(species: SpeciesData, progress: Progress) -> PhylogeneticModel:
        fit = ModelFit(species.response, model, species.whiten_rows)
        pagel_lambda, description = None, "Brownian motion"
        if options.evolution == "lambda":
            columns = [fit.design.build_columns(term) for term in fit.terms]
            columns.append(np.ones((len(species.response), 1)))
            pagel_lambda = estimate_pagel_lambda(
                species.covariance, np.hstack(columns), species.response.scores
            )
            covariance = scale_covariance(species.covariance, pagel_lambda)
            whitening = compute_whitening(covariance, species.tree.tip_names)
            fit = ModelFit(species.response, model, partial(np.matmul, whitening))
            description = (
                f"Pagel's (1999) λ = {pagel_lambda:.2f}, estimated for all variables together by "
                "restricted maximum likelihood"
            )
        sentences = [
            species.description,
            "The data and the design were transformed by the species' covariance under "
            f"{description} (phylogenetic generalised least squares; Adams and Collyer 2018).",
        ]
        fields = fit.build_result_fields(options, fit.run_tests(options, progress), sentences)
        return PhylogeneticModel(settings=options, pagel_lambda=pagel_lambda, **fields)

    return run_phylogenetic_analysis(
        sample,
        tree,
        options,
        fit_species,
        progress,
        factor_columns=model.factor_columns,
        required_columns=model.columns,
        needs_size=model.needs_size,
    )
