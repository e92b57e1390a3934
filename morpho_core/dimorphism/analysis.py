"""Every estimate of dimorphism, for each group of a sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

from .estimators.classical import dimorphism_estimates
from .estimators.posterior import pdpeak
from .formatting import format_p_value
from .inputs.arrays import as_measurements
from .inputs.individual_sexes import IndividualSexes, read_individual_sexes
from .inputs.individuals import exclude_shared_rows
from .inputs.measurements import Measurements, prepare_measurements
from .inputs.references import measure_reference_taxa, parse_reference_taxa
from .inputs.sexes import compute_recorded_dimorphism, find_sex_column
from .inputs.titles import resolve_column_title
from .inputs.variables import describe_missing_variables, select_default_variable, select_variables
from .result import DimorphismResult, GroupEstimate
from .settings import DimorphismSettings

MAX_ESTIMATES = 200


def estimate_dimorphism(
    sample: Sample | ArrayLike,
    settings: DimorphismSettings | None = None,
    reference: Sample | None = None,
    progress: Progress = SILENT,
) -> DimorphismResult:
    """Estimate each group's male/female ratio from specimens of unknown sex.

    Species, teeth and bones are estimated separately, logarithms are converted back to sizes, and
    each individual counts once.

    Parameters
    ----------
    sample : Sample or array_like
        A table of measurements, or landmarks for their centroid sizes. An array holds sizes, as
        (specimens,) or (specimens, variables), or landmarks, as (specimens, landmarks, 2 or 3).
        NaN is a missing value. An array's variables are named "Size", or "Size 1", "Size 2"...
    settings : DimorphismSettings, optional
        The variable, groups and prior. The defaults are those of `DimorphismSettings`.
    reference : Sample, optional
        Taxa with the same variable and recorded sexes, to be marked in the figures.
    progress : Progress, optional
        Receives progress, and can cancel the analysis.

    Returns
    -------
    DimorphismResult
        For each group and variable, the pdPeak posterior and the classical estimates.
        `result[name].posterior` is a `Posterior`.

    Raises
    ------
    MorphoError
        If no group has four values, or a decision is needed: about an outlier, the base of
        logarithms, or a column that may hold taxa. The message names the setting.

    References
    ----------
    Sasaki et al. (2021), PNAS 118: e2113943118.

    Examples
    --------
    >>> import morpho_core as mc
    >>> result = mc.estimate_dimorphism([9.8, 10.1, 10.3, 10.0, 12.1, 11.8, 12.4, 12.0])
    >>> round(result["Size"].posterior.ratio, 2)
    1.2
    """
    sample, settings = as_measurements(sample), settings or DimorphismSettings()
    first_title = settings.variable or select_default_variable(sample)
    if not first_title:
        raise MorphoError(describe_missing_variables(sample))
    titles = select_variables(sample, [first_title, *settings.more_variables])
    options = settings.to_input_options()
    measurements = prepare_measurements(sample, titles, options)
    sexes = _read_sexes(sample, measurements, settings)

    taxa = parse_reference_taxa(settings.taxa)
    if reference is not None:
        taxa += measure_reference_taxa(
            exclude_shared_rows(reference, sample),
            titles,
            measurements.variables,
            replace(options, group="", groups_confirmed=True, selected_groups=()),
            # Another table need not use the same codes.
            settings.sex_codes if reference.columns.keys() == sample.columns.keys() else "auto",
        )

    estimates, failures = _estimate_groups(
        sample, measurements, sexes.probabilities, settings, progress
    )
    if not estimates:
        raise MorphoError(" ".join([*failures, *measurements.warnings]))
    return DimorphismResult(
        settings=settings,
        inputs=get_fingerprints(measurements=sample, reference=reference),
        warnings=(*measurements.warnings, *sexes.warnings, *failures, *_diagnose_fit(estimates)),
        estimates=tuple(estimates),
        taxa=tuple(taxa),
        unit=sample.unit,
        preparation=(*measurements.steps, *sexes.steps),
    )


def _read_sexes(
    sample: Sample, measurements: Measurements, settings: DimorphismSettings
) -> IndividualSexes:
    title = resolve_column_title(sample, settings.sex) if settings.sex else find_sex_column(sample)
    if title in sample.columns:
        return read_individual_sexes(
            sample,
            title,
            measurements,
            settings.probable / 100,
            settings.sex_codes,
            settings.use_sexes,
        )
    if settings.use_sexes:
        raise MorphoError("No column is called Sex. Add one, or choose it under Advanced.")
    return IndividualSexes(np.full(len(measurements.sizes), np.nan))


def _estimate_groups(
    sample: Sample,
    measurements: Measurements,
    sexes: FloatArray,
    settings: DimorphismSettings,
    progress: Progress,
) -> tuple[list[GroupEstimate], list[str]]:
    """Return the estimates, and a message for each reason why others failed."""
    subsets = _list_subsets(measurements)
    estimates = []
    failed_names: dict[str, list[str]] = {}
    for index, (column, group, indices) in enumerate(subsets):
        variable = measurements.variables[column]
        name = group or variable
        if group and len(measurements.variables) > 1:
            name = f"{group}, {variable}"
        present_indices = indices[~np.isnan(measurements.sizes[indices, column])]
        values, present_sexes = measurements.sizes[present_indices, column], sexes[present_indices]
        try:
            posterior = pdpeak(
                values,
                p_male=present_sexes if settings.use_sexes else None,
                male_share=settings.male_share / 100,
                share_sd=settings.share_sd / 100,
                progress=progress.create_subrange(index / len(subsets), (index + 1) / len(subsets)),
            )
        except MorphoError as error:
            failed_names.setdefault(str(error), []).append(name)
            continue
        rows = measurements.source_rows[present_indices, column]
        estimates.append(
            GroupEstimate(
                name=name,
                group=group,
                variable=variable,
                specimens=tuple(sample.names[row] for row in rows),
                sexes=present_sexes,
                missing_count=len(indices) - len(present_indices),
                posterior=posterior,
                classical=dimorphism_estimates(values, geometric=settings.geometric),
                recorded=compute_recorded_dimorphism(values, present_sexes, settings.geometric),
            )
        )
    failures = [
        f"No estimate for {format_list(names)}. {reason}" for reason, names in failed_names.items()
    ]
    return estimates, failures


def _list_subsets(measurements: Measurements) -> list[tuple[int, str, IntArray]]:
    """List the variable's index, the group and its individuals, for each pair that has rows."""
    subsets = []
    for column in range(len(measurements.variables)):
        for group, indices in measurements.groups.items():
            indices = indices[measurements.source_rows[indices, column] >= 0]
            if len(indices) or not len(measurements.sizes):
                subsets.append((column, group, indices))
    if len(subsets) > MAX_ESTIMATES:
        raise MorphoError(
            f"That makes {len(subsets):,} samples, past the limit of {MAX_ESTIMATES}. "
            "Choose another column for the groups, or fewer variables."
        )
    return subsets


def _diagnose_fit(estimates: list[GroupEstimate]) -> Iterator[str]:
    """Yield a warning for each sign that the model does not fit a sample."""
    unbounded, rounded, bimodal, singletons, skewed, inconsistent = [], [], [], [], [], []
    for estimate in estimates:
        posterior, skewness_p = estimate.posterior, estimate.classical.skewness_p
        if not posterior.is_bounded:
            unbounded.append(estimate.name)
        if posterior.rounding_step:
            rounded.append(estimate.name)
        if len(posterior.ratio_hdi(0.68)) > 1:
            bimodal.append(estimate.name)
        if specimen := _find_singleton_specimen(estimate):
            singletons.append(specimen)
        if skewness_p is not None and skewness_p < SIGNIFICANCE_LEVEL:
            skewed.append(f"{estimate.name} ({format_p_value(skewness_p)})")
        if estimate.recorded and _is_inconsistent_with_sexes(estimate):
            inconsistent.append(f"{estimate.name} ({estimate.recorded.ratio:.2f})")

    if unbounded:
        yield (
            f"In {format_list(unbounded)}, the upper limit comes from the flat prior, not from the "
            "data, so no probability or comparison is given."
        )
    if rounded:
        yield (
            f"Values of {format_list(rounded)} are rounded coarsely for their variation. The test "
            "allows for that, but the ratio may reflect the rounding, and the CV is too low."
        )
    if bimodal:
        yield f"Two different ratios fit {format_list(bimodal)} about equally. See the figure."
    if singletons:
        yield (
            f"{format_list(dict.fromkeys(singletons))} would be the only one of its sex, so the "
            "ratio rests on that value. Check it for a typing error, or for another taxon."
        )
    if skewed:
        yield (
            f"The logs are skewed in {format_list(skewed)}. The sexes may be unequal in number or "
            "variance, and then the ratio tends to be too low."
        )
    if inconsistent:
        names = format_list(inconsistent)
        yield f"The ratio of the recorded sexes is outside the 95% interval in {names}."


def _is_inconsistent_with_sexes(estimate: GroupEstimate) -> bool:
    """Return whether nearly all sexes are recorded, and their ratio is outside the 95% HDI."""
    recorded, posterior = estimate.recorded, estimate.posterior
    if recorded is None or recorded.male_count + recorded.female_count < 0.95 * posterior.n:
        return False
    return not any(low <= recorded.ratio <= high for low, high in posterior.ratio_hdi(0.95))


def _find_singleton_specimen(estimate: GroupEstimate) -> str:
    """Return the specimen that is alone in its inferred sex, or ""."""
    posterior = estimate.posterior
    if posterior.rejects_one_group:
        for probabilities in (posterior.p_male, 1 - posterior.p_male):
            if (probabilities > 0.5).sum() == 1:
                return estimate.specimens[probabilities.argmax()]
    return ""
