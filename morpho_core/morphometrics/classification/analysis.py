"""Canonical variate analysis and between-group PCA, both cross-validated."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from morpho_core.io.common.numbers import is_empty
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.columns import (
    Factor,
    find_column,
    find_group_column,
    read_factor,
)
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.selection import declare_individuals, select_data
from morpho_core.reconstruction.estimators.reference_set import match_labels
from morpho_core.reconstruction.estimators.requirements import (
    reorder_reference,
    require_same_landmark_count,
)
from morpho_core.statistics.cells import combine_codes
from morpho_core.statistics.discriminant import GroupAxes, compute_squared_distances

from .model import DiscriminantModel
from .result import CanonicalVariates
from .separation import MAX_COMPARED_GROUPS, compute_separation
from .settings import CvaSettings
from .unknowns import UnknownClassifier

MAX_GROUPS = 50


def fit_cva(
    sample: Sample, fossils: Sample | None = None, *, progress: Progress = SILENT, **settings: Any
) -> CanonicalVariates:
    """Find the axes that best separate groups, cross-validate them, and classify fossils.

    Parameters
    ----------
    sample : Sample
        Grouped landmarks, corresponding meshes or measurements. Specimens with no group, alone in
        their group, or with missing data are classified, and have no part in the fit.
    fossils : Sample, optional
        Further specimens to classify, complete or not. They are left out of `sample`.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        `component_count`, the number of leading principal components to use; `group_column` and
        `second_group_column`; `priors`, "proportional" (the default here, as in MASS and Morpho)
        or "equal" (the window's); `response`, `measurements`, `scaling`, `permutation_count` and
        `seed`.

    Returns
    -------
    CanonicalVariates
        With `cross_validated_groups`, `accuracy`, `scores` and the fossils' `classifications`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> result = mc.fit_cva(mc.simulated_crania(), component_count=10)
    >>> result.scores.shape, len(result.cross_validated_groups)
    ((45, 2), 45)
    """
    options = CvaSettings.from_values(**{"priors": "proportional"} | settings)
    inputs = get_fingerprints(sample=sample, fossils=fossils)
    sample = declare_individuals(sample)
    columns = [find_group_column(sample, options.group_column)]
    if options.second_group_column:
        columns.append(find_column(sample, options.second_group_column))
    is_fossil = _find_fossil_records(sample, fossils)
    is_fitted, warnings = _select_fitted_specimens(sample, ~is_fossil, columns, options)
    last_response: list[Response] = []

    def analyze(response: Response, progress: Progress) -> CanonicalVariates:
        last_response[:] = [response]
        individuals = response.require_one_row_per_individual(columns)
        is_whole = len(response.landmark_indices) in (0, sample.landmark_count)
        return _fit_axes(individuals, columns, options, is_whole, progress)

    fitted = sample if is_fitted.all() else sample.select(is_fitted)
    result = run_analysis(
        fitted, options, analyze, progress.create_subrange(0, 0.7), required_columns=columns
    )
    rows = np.full(len(sample), -1)
    rows[is_fitted] = fitted.individual_indices
    # Another record of a fitted individual would be classified against itself.
    is_known = np.isin(sample.individual_indices, sample.individual_indices[is_fitted])
    unknowns = [sample.select(~is_known & ~is_fossil)] if not is_known.all() else []
    if fossils:
        if result.space.scheme:
            require_same_landmark_count(fossils, sample)
            fossils = reorder_reference(sample.scheme, fossils)
        unknowns.append(fossils)
    result = replace(
        result,
        inputs=inputs,
        rows=rows,
        warnings=(*warnings, *result.warnings),
        data_description=" ".join([result.data_description, *warnings]),
    )
    # `run_analysis` returns the result of its last call.
    result = _classify_unknowns(
        result, last_response[0], unknowns, progress.create_subrange(0.7, 1)
    )
    return _add_own_groups(result, sample, ~is_fossil, columns)


def fit_between_group_pca(
    sample: Sample, fossils: Sample | None = None, *, progress: Progress = SILENT, **settings: Any
) -> CanonicalVariates:
    """Find the principal components of the group means, and cross-validate them.

    Parameters
    ----------
    sample, fossils, progress, **settings
        As for `fit_cva`. `component_count` and `priors` affect only the fossils' probabilities.

    Returns
    -------
    CanonicalVariates
        Whose `cross_validated_groups` are those of the nearest mean.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.fit_between_group_pca(mc.simulated_crania()).cross_validated_scores.shape
    (45, 2)
    """
    return fit_cva(sample, fossils, progress=progress, method="between_group_pca", **settings)


def _find_fossil_records(sample: Sample, fossils: Sample | None) -> BoolArray:
    is_fossil = np.zeros(len(sample), bool)
    if fossils:
        fossils = declare_individuals(fossils)
        for index in range(len(fossils)):
            is_fossil |= match_labels(fossils, index, sample)
    if is_fossil.all():
        raise MorphoError(
            "Every specimen of the sample is among the fossils. Choose other fossils."
        )
    return is_fossil


def _read_groups(sample: Sample, columns: list[str]) -> Factor:
    factors = [read_factor(sample, title) for title in columns]
    codes = combine_codes([factor.codes for factor in factors])
    first_rows = np.unique(codes, return_index=True)[1]
    levels = (" ".join(f.levels[f.codes[row]] for f in factors) for row in first_rows)
    return Factor(tuple(levels), codes)


def _select_fitted_specimens(
    sample: Sample, is_candidate: BoolArray, columns: list[str], settings: CvaSettings
) -> tuple[BoolArray, list[str]]:
    """Return which specimens have all data and a group of two or more individuals."""
    candidates = sample if is_candidate.all() else sample.select(is_candidate)
    selection = select_data(candidates, settings, columns)
    usable, factor = selection.sample, _read_groups(selection.sample, columns)
    warnings = [text.replace("Left out", "Left out of the fit", 1) for text in selection.warnings]
    if not is_candidate.all():
        names = format_list(np.compress(~is_candidate, sample.names))
        warnings.append(f"Left out of the fit, as records of the fossils: {names}.")
    cells = combine_codes([factor.codes, usable.individual_indices])
    is_single = np.bincount(factor.codes[np.unique(cells, return_index=True)[1]]) < 2
    single_groups = format_list(np.compress(is_single, factor.levels))
    if not 2 <= (group_count := int((~is_single).sum())) <= MAX_GROUPS:
        raise MorphoError(
            f"{format_list(f'“{title}”' for title in columns)} has "
            f"{format_count(group_count, 'group')} of two or more individuals with complete data; "
            f"expected 2 to {MAX_GROUPS}. Choose another column for the groups."
        )
    if is_single.any():
        warnings.append(f"Left out of the fit, as groups of one individual: {single_groups}.")
    is_fitted = np.zeros(len(sample), bool)
    is_fitted[[*map(sample.index, usable.names)]] = ~is_single[factor.codes]
    return is_fitted, warnings


def _fit_axes(
    response: Response,
    columns: list[str],
    settings: CvaSettings,
    is_whole: bool,
    progress: Progress,
) -> CanonicalVariates:
    factor, model, rotated_count = _read_groups(response.sample, columns), None, 0
    codes, counts = factor.codes, factor.counts
    if settings.method == "cva":
        model = DiscriminantModel(response.values, codes, settings, is_strict=is_whole)
        axes, coefficients, values = model.canonical, model.coefficients, model.component_scores
        eigenvalues = axes.variances * len(codes) / (len(codes) - len(counts))
        scores = model.folds.compute_scores()[0]
        assigned_codes = model.cross_validated.assigned_codes
    else:
        axes = GroupAxes.from_values(response.centered, codes)
        coefficients, values = np.asarray(axes.axes), np.asarray(response.scores)
        eigenvalues = axes.variances / (1 - ((counts / len(codes)) ** 2).sum())
        folds = axes.leave_one_out(is_whitened=False)
        scores, rotated_count = folds.compute_scores(match_signs=True)
        assigned_codes = compute_squared_distances(scores, axes.mean_scores).argmin(axis=1)
    if max(settings.horizontal, settings.vertical) > max(len(eigenvalues), 2):
        raise MorphoError(
            f"These groups give {format_count(len(eigenvalues), 'axis', 'axes')}. Choose lower "
            "numbers for the horizontal and vertical axes."
        )
    warnings = []
    if len(counts) > MAX_COMPARED_GROUPS:
        warnings.append(f"With more than {MAX_COMPARED_GROUPS} groups, pairs are not compared.")
    patterns: FloatArray = axes.scores.T @ response.centered / (axes.scores**2).sum(0)[:, None]
    return CanonicalVariates(
        settings=settings,
        space=response.space,
        warnings=tuple(warnings),
        names=response.sample.names,
        groups=factor.levels,
        codes=codes,
        rows=np.arange(len(codes)),
        eigenvalues=eigenvalues,
        coefficients=coefficients,
        patterns=patterns,
        scores=axes.scores,
        cross_validated_scores=scores,
        cross_validated_codes=assigned_codes,
        rotated_fold_count=rotated_count,
        separation=compute_separation(values, codes, model, settings, progress),
        component_count=model.component_count if model else 0,
        variance_fraction=model.variance_fraction if model else 1.0,
        fitted=model.classify_variables(response.values) if model else None,
        cross_validated=model.cross_validated if model else None,
    )


def _add_own_groups(
    result: CanonicalVariates, sample: Sample, is_candidate: BoolArray, columns: list[str]
) -> CanonicalVariates:
    """Give classified specimens among `is_candidate` their groups, and warn of unfitted ones."""
    cells = zip(*(sample.columns[title] for title in columns), strict=True)
    has_group = is_candidate & [not any(map(is_empty, row)) for row in cells]
    labelled = sample.select(has_group)
    spellings = {group.casefold(): group for group in result.groups}
    groups = {
        name: spellings.get(label.casefold(), label)
        for name, label in zip(labelled.names, _read_groups(labelled, columns).labels, strict=True)
    }
    specimens = [replace(item, group=groups.get(item.name, "")) for item in result.classifications]
    counts, warnings = Counter(specimen.group for specimen in specimens), result.warnings
    if absent := [g for g, count in counts.items() if count > 1 and g not in ("", *result.groups)]:
        warnings = (
            f"Nothing can be assigned to {format_list(absent)}: a group needs two complete "
            "individuals.",
            *warnings,
        )
    return replace(result, classifications=tuple(specimens), warnings=warnings)


def _classify_unknowns(
    result: CanonicalVariates, response: Response, samples: list[Sample], progress: Progress
) -> CanonicalVariates:
    specimens = [
        sample.select(row).without_estimates() for sample in samples for row in range(len(sample))
    ]
    if not specimens:
        return result
    classifier = UnknownClassifier(
        response, result.codes, result.groups, result.coefficients, result.settings
    )
    classifications, names_by_problem = [], defaultdict(list)
    for specimen in progress.track_items(specimens, "Classifying"):
        try:
            classifications.append(classifier.classify_specimen(specimen))
        except MorphoError as error:
            names_by_problem[str(error)].append(specimen.names[0])
    warnings = [
        f"Not classified: {format_list(names)}. {problem}"
        for problem, names in names_by_problem.items()
    ]
    return replace(
        result, classifications=tuple(classifications), warnings=(*warnings, *result.warnings)
    )
