"""Linear models with residual randomisation: Procrustes ANOVA and regression."""

from functools import partial

from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.columns import find_column
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis

from .fitting import ModelFit, describe_averaging
from .result import LinearModel
from .settings import LinearModelSettings
from .strata import Units
from .terms import Model


def fit_linear_model(
    sample: Sample,
    formula: str = "",
    *,
    sum_of_squares_type: int = 1,
    progress: Progress = SILENT,
    **settings: object,
) -> LinearModel:
    """Test factors and covariates against shape, by residual randomisation (Collyer et al. 2015).

    Replicates of an individual are averaged, and a factor that varies within individuals is
    tested within them. Estimated landmarks are drawn from their posterior: see `fossils`.

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or a table of measurements.
    formula : str, optional
        Column titles joined by `+`, `:`, `*` and `/`, as in R. `log_size` is the logarithm of
        centroid size, and `group` the sample's groups. `log(x)` and `factor(x)` convert a column.
        By default, `log_size + group`.
    sum_of_squares_type : {1, 2, 3}, default 1
        Each term is tested after those before it, those that do not contain it, or all others.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `permutation_count` (999), `seed`, `pairwise`, `contrast_coding` ("sum" or "treatment"),
        `random_factor`, `unbiased` (False for geomorph's pairwise P), `response`,
        `measurements`, `scaling` and `draw_count`.

    Returns
    -------
    LinearModel
        With `anova`, `comparisons` and `coefficients`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> model = mc.fit_linear_model(mc.simulated_crania(), "log_size * group")
    >>> model.anova["group"].p_value
    0.001
    """
    values = settings | {"formula": formula, "sum_of_squares_type": sum_of_squares_type}
    return compute_linear_model(sample, LinearModelSettings.from_values(**values), progress)


def compute_linear_model(
    sample: Sample, settings: LinearModelSettings, progress: Progress = SILENT
) -> LinearModel:
    model = settings.build_model(sample)
    analyze = partial(_fit_response, model, settings)
    return run_analysis(
        sample,
        settings,
        analyze,
        progress,
        required_columns=model.columns,
        needs_size=model.needs_size,
    )


def _fit_response(
    model: Model, settings: LinearModelSettings, response: Response, progress: Progress
) -> LinearModel:
    specimen_count = len(response)
    if response.sample.individual_by not in model.factor_columns:
        response = response.average_individuals(model.factor_columns)
    fit = ModelFit(response, model)
    sentences = describe_averaging(specimen_count, response)
    if units := _find_units(fit, settings.random_factor):
        sentences.append(
            f"Terms that vary only among the levels of {units.title} were tested on those levels' "
            "means, and terms that vary within them by permuting within each."
        )
    tests = fit.run_tests(settings, progress, units)
    return LinearModel(settings=settings, **fit.build_result_fields(settings, tests, sentences))


def _find_units(fit: ModelFit, random_factor: str) -> Units | None:
    """Return the units whose rows are not independent: the random factor's, or individuals."""
    sample, factor_columns = fit.response.sample, fit.model.factor_columns
    individuals, title = sample.individual_indices, sample.individual_by
    has_repeats = individuals.max() + 1 < len(sample)
    if random_factor:
        random_factor = find_column(sample, random_factor)
        if random_factor not in factor_columns:
            raise MorphoError(f"The random factor “{random_factor}” is not in the model. Tick it.")
        units = fit.create_units(random_factor)
        if has_repeats and random_factor != title:
            raise MorphoError(
                f"A model takes one random factor, and has both “{random_factor}” and repeated "
                f"individuals. Leave out “{title}” and any factor that varies within individuals."
            )
        return units
    if not has_repeats:
        return None
    return fit.create_units(title) if title in factor_columns else Units(title, individuals)
