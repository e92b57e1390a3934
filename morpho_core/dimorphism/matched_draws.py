"""Fossils against living species, resampled to the fossils' size and missing values."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, compress, product

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample

from .inputs.arrays import as_measurements
from .inputs.individuals import exclude_shared_rows
from .inputs.measurements import (
    Measurements,
    prepare_comparative_measurements,
    prepare_measurements,
)
from .inputs.variables import select_variables
from .multivariate import ESTIMATORS, MIN_VALUES_PER_VARIABLE, geometric_mean_ratio
from .resampling import FossilContrast, ResamplingComparison, ResamplingTest, compute_two_sided_p
from .settings import ResamplingSettings

MIN_LIVING_SPECIMENS = 10
MAX_DRAWS = 20_000_000
MAX_CONTRASTED_GROUPS = 4
_INDEX_BATCH_SIZE = 500_000


def resampling_test(
    fossils: Sample | ArrayLike,
    living: Sample | ArrayLike,
    settings: ResamplingSettings | None = None,
    progress: Progress = SILENT,
) -> ResamplingTest:
    """Test each fossil group's dimorphism against matched draws from each living group.

    Sexes are not needed. Both tables are checked and prepared as in `estimate_dimorphism`.

    Parameters
    ----------
    fossils : Sample or array_like, shape (specimens, variables)
        Lengths, NaN or empty where missing.
    living : Sample or array_like, shape (specimens, variables)
        The same variables, by title or, in an array, by position. Each group needs ten complete
        individuals.
    settings : ResamplingSettings, optional
        The default is MM on all shared lengths, with 1,000 two-stage draws.
    progress : Progress, optional
        Receives progress, and can cancel the test.

    Returns
    -------
    ResamplingTest
        `comparisons` has the ratio, draws and p-values for each pair of a fossil and a living
        group. `contrasts` compares the fossil groups, if there are two to four.

    References
    ----------
    Gordon, Green and Richmond (2008), American Journal of Physical Anthropology 135: 311–328.

    Examples
    --------
    >>> import morpho_core as mc
    >>> len(mc.resampling_test(mc.simulated_fragments(), mc.simulated_skeletons()).comparisons)
    6
    """
    fossils, living = as_measurements(fossils), as_measurements(living)
    settings = settings or ResamplingSettings()
    fossil_data, living_data, variables = _prepare_tables(fossils, living, settings)
    warnings = [
        *fossil_data.warnings,
        *(f"Living species: {text}" for text in living_data.warnings),
    ]
    if absent_variables := [name for name in fossil_data.variables if name not in variables]:
        warnings.append(f"The living species lack {format_list(absent_variables)}.")
    samples = _split_by_group(fossil_data, variables, "The fossil sample")
    species = _split_by_group(living_data, variables, "the living sample")
    if (draw_count := len(samples) * len(species) * settings.draws) > MAX_DRAWS:
        raise MorphoError(f"{draw_count:,} draws in all are past the limit of {MAX_DRAWS:,}.")

    fossil_pairs = list(combinations(samples, 2)) if len(samples) <= MAX_CONTRASTED_GROUPS else []
    step_count = (len(samples) + len(fossil_pairs)) * len(species)
    subranges = (
        progress.create_subrange(index / step_count, (index + 1) / step_count)
        for index in range(step_count)
    )

    def draw_samples(name: str, *groups: str) -> _MatchedDraws:
        tables = {group: samples[group] for group in groups}
        return _resample_species(tables, name, species[name], variables, settings, next(subranges))

    comparisons, contrasts, failures = [], [], []
    for fossil, name in product(samples, species):
        try:
            matched = draw_samples(name, fossil)
        except MorphoError as error:
            failures.append(str(error))
            continue
        counts = matched.fossil_count, matched.living_count
        comparisons.append(
            ResamplingComparison(
                fossil, name, matched.variables, *counts, matched.ratios[0], matched.draws[0]
            )
        )
        if incomplete_count := len(species[name]) - matched.living_count:
            specimens = format_count(incomplete_count, "incomplete specimen")
            warnings.append(f"Left out of {name}: {specimens}.")
    if not comparisons:
        raise MorphoError(" ".join(list(dict.fromkeys([*failures, *warnings]))[:4]))
    for pair, name in product(fossil_pairs, species):
        # The pair may share no variable, or the living be too few to draw both from.
        with suppress(MorphoError):
            matched = draw_samples(name, *pair)
            first, second = matched.ratios
            p_value = compute_two_sided_p(matched.draws[0] / matched.draws[1], first / second)
            contrasts.append(
                FossilContrast(pair, name, matched.variables, (first, second), p_value)
            )
    return ResamplingTest(
        settings=settings,
        inputs=get_fingerprints(fossils=fossils, living=living),
        warnings=tuple(dict.fromkeys([*failures, *warnings])),
        comparisons=tuple(comparisons),
        contrasts=tuple(contrasts),
        preparation=_merge_steps(fossil_data.steps, living_data.steps),
    )


def _prepare_tables(
    fossils: Sample, living: Sample, settings: ResamplingSettings
) -> tuple[Measurements, Measurements, list[str]]:
    """Return the measurements of both tables, and the variables that they share."""
    titles, options = select_variables(fossils, settings.variables), settings.to_input_options()
    fossil_data = prepare_measurements(fossils, titles, options)
    living = exclude_shared_rows(living, fossils)
    if not len(living):
        raise MorphoError("The living species have no specimen that is not among the fossils.")
    living_data = prepare_comparative_measurements(living, titles, options, "Living species")
    if living_data is not None:
        present_mask = ~np.isnan(living_data.select_sizes(fossil_data.variables)).all(axis=0)
        if present_mask.any():
            return fossil_data, living_data, list(compress(fossil_data.variables, present_mask))
    raise MorphoError(
        "The living species have none of the fossils' variables "
        f"({format_list(fossil_data.variables)}). Give the columns the same titles in both tables."
    )


def _split_by_group(
    measurements: Measurements, variables: list[str], default_name: str
) -> dict[str, FloatArray]:
    sizes = measurements.select_sizes(variables)
    return {name or default_name: sizes[indices] for name, indices in measurements.groups.items()}


def _merge_steps(fossil_steps: tuple[str, ...], living_steps: tuple[str, ...]) -> tuple[str, ...]:
    """Return each preparation step once, saying which table it concerns unless it is both."""
    merged = []
    for step in dict.fromkeys([*fossil_steps, *living_steps]):
        if step in fossil_steps and step in living_steps:
            merged.append(step)
        else:
            table = "fossils" if step in fossil_steps else "living species"
            merged.append(f"In the {table}, {step[0].lower()}{step[1:]}")
    return tuple(merged)


@dataclass(frozen=True, eq=False)
class _MatchedDraws:
    """`ratios` and `draws` have an entry for each fossil sample."""

    variables: tuple[str, ...]
    fossil_count: int
    living_count: int
    ratios: list[float]
    draws: FloatArray


def _resample_species(
    fossils: dict[str, FloatArray],
    name: str,
    living: FloatArray,
    variables: list[str],
    settings: ResamplingSettings,
    progress: Progress,
) -> _MatchedDraws:
    """Draw on the variables that all groups have, from the individuals complete in those."""
    shared_mask = (~np.isnan(living)).sum(axis=0) >= MIN_LIVING_SPECIMENS
    for fossil, table in fossils.items():
        estimable_mask = (~np.isnan(table)).sum(axis=0) >= MIN_VALUES_PER_VARIABLE
        if not estimable_mask.any():
            raise MorphoError(f"{fossil} has no variable with the two values that a ratio needs.")
        shared_mask &= estimable_mask
    tables = [table[:, shared_mask] for table in fossils.values()]
    tables = [table[~np.isnan(table).all(axis=1)] for table in tables]
    complete = living[:, shared_mask][~np.isnan(living[:, shared_mask]).any(axis=1)]
    fossil_count = sum(map(len, tables))
    min_count = MIN_LIVING_SPECIMENS
    if settings.scheme == "without-replacement":
        min_count = max(min_count, fossil_count + 1)
    if not shared_mask.any() or len(complete) < min_count:
        raise MorphoError(f"To be drawn from, {name} needs {min_count} complete specimens.")
    return _MatchedDraws(
        tuple(compress(variables, shared_mask)),
        fossil_count,
        len(complete),
        [geometric_mean_ratio(table, settings.estimator) for table in tables],
        _draw_matched_ratios(tables, complete, settings, progress),
    )


def _draw_matched_ratios(
    samples: list[FloatArray], living: FloatArray, settings: ResamplingSettings, progress: Progress
) -> FloatArray:
    """Return ratios as (samples, draws).

    One living individual replaces each fossil, which preserves the correlation of its variables.
    All samples of one draw come from the same bootstrap collection.
    """
    preserved_mask = ~np.isnan(np.concatenate(samples))
    sample_indices = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    generator, estimate = np.random.default_rng(settings.seed), ESTIMATORS[settings.estimator]
    batch_size = max(1, _INDEX_BATCH_SIZE // max(len(preserved_mask), len(living)))
    batches = []
    for start in progress.track_items(range(0, settings.draws, batch_size), "Drawing samples"):
        draw_count = min(batch_size, settings.draws - start)
        if settings.scheme == "without-replacement":
            indices = generator.random((draw_count, len(living))).argsort()[
                :, : len(preserved_mask)
            ]
        else:
            indices = generator.integers(len(living), size=(draw_count, len(preserved_mask)))
        if settings.scheme == "two-stage":
            collections = generator.integers(len(living), size=(draw_count, len(living)))
            indices = np.take_along_axis(collections, indices, axis=1)
        log_ratios = np.zeros((len(samples), draw_count))
        for sizes, variable_mask in zip(living.T, preserved_mask.T, strict=True):
            for index in range(len(samples)):
                drawn_sizes = sizes[indices[:, variable_mask & (sample_indices == index)]]
                log_ratios[index] += np.log(estimate(drawn_sizes, geometric=True))
        batches.append(np.exp(log_ratios / living.shape[1]))
    return np.concatenate(batches, axis=1)
