"""Analysis III of Neeser et al. (2009): error against the number of missing landmarks."""

from dataclasses import dataclass, replace
from itertools import product
from math import ceil
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Cell, Table
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL, compute_welch_p_value

from .experiment import (
    Experiment,
    ExperimentSettings,
    declare_reference_group_setting,
    declare_tests_setting,
    require_testable_sample,
)
from .specimen_pool import SpecimenPool
from .trials import Trial, measure_masked_errors

RANDOM_DAMAGE, REGIONAL_DAMAGE = "At random", "As one region"
# The paper's ten steps end with ten of thirteen landmarks missing.
_STEP_COUNT, _MAX_MISSING_FRACTION = 10, 10 / 13
# Few test specimens are each damaged several times, until a group has this many patterns.
_MIN_PATTERNS = 28
# With fewer references, the time is spent in the interpreter, and threads would only contend.
_MIN_REFERENCES_FOR_THREADS = 100


class DamageExperimentSettings(ExperimentSettings):
    reference: str = declare_reference_group_setting()
    references: int | None = declare_setting(
        "references",
        None,
        "References",
        "The number of reference specimens. The paper also tries a single one.",
        ge=1,
        unset="All that are left",
    )
    tests: int = declare_tests_setting(28)


@dataclass(frozen=True, eq=False, kw_only=True)
class DamageErrors(Experiment):
    kind: ClassVar[str] = "errors-by-damage"
    factors: ClassVar[dict[str, str]] = {
        "test_group": "Tested",
        "damage": "Lost",
        "missing_count": "Missing landmarks",
    }

    settings: Annotated[DamageExperimentSettings, stored_as("settings")]
    landmark_count: Annotated[int, stored_as("landmark_count")]

    def _find_half_missing_trial(self, damage: str) -> Trial:
        trials = self.filter_trials(test_group=self.test_groups[0], damage=damage)
        return min(trials, key=lambda trial: abs(2 * trial.missing_count - self.landmark_count))

    def headline(self) -> str:
        trial = self._find_half_missing_trial(REGIONAL_DAMAGE)
        within = f" within {trial.test_group}" if len(self.test_groups) > 1 else ""
        return (
            f"With {trial.missing_count} of {self.landmark_count} landmarks lost as one region, "
            f"the lowest error{within} is {self.describe_lowest_error([trial])}."
        )

    def explain_result(self) -> str:
        trial = self._find_half_missing_trial(RANDOM_DAMAGE)
        return f"With as many lost at random, it is {self.describe_lowest_error([trial])}."

    def tables(self) -> list[Table]:
        rows: list[list[Cell]] = []
        for test_group, damage in product(self.test_groups, (RANDOM_DAMAGE, REGIONAL_DAMAGE)):
            trials = self.filter_trials(test_group=test_group, damage=damage)
            for index, method in enumerate(self.methods):
                errors = {trial.missing_count: trial.average_errors()[index] for trial in trials}
                if np.isfinite(baseline := errors[1]).all():
                    worse_counts = (count for count in errors if _is_worse(errors[count], baseline))
                    first_count = next(worse_counts, "not reached")
                    rows.append([test_group, damage, METHOD_TITLES[method], first_count])
        count_title = f"Missing landmarks (Welch's P < {SIGNIFICANCE_LEVEL})"
        columns = ["Tested", "Lost", "Method", count_title]
        first, *others = super().tables()
        return [first, Table("First significant increase in error", columns, rows), *others]

    def describe_design(self) -> str:
        last_trial = self.trials[-1]
        source = f" of {last_trial.reference_name}" if len(self.test_groups) > 1 else ""
        sequences = format_count(last_trial.errors.shape[2], "sequence")
        return (
            "Following Analysis III of Neeser et al. (2009), from 1 to "
            f"{last_trial.missing_count} of the {self.landmark_count} landmarks of "
            f"{self.describe_test_samples()} were removed cumulatively, at random and as a region "
            f"growing from a random landmark, in {sequences} of each kind for each specimen. The "
            f"reference was {format_count(last_trial.reference_size, 'specimen')}{source}."
        )


def _is_worse(errors: FloatArray, baseline: FloatArray) -> bool:
    return bool(
        errors.mean() > baseline.mean()
        and compute_welch_p_value(errors, baseline) < SIGNIFICANCE_LEVEL
    )


def draw_removal_ranks(
    consensus: FloatArray, damage: str, sequence_count: int, rng: np.random.Generator
) -> IntArray:
    """Return the zero-based step at which each landmark is removed: (sequences, landmarks)."""
    if damage == RANDOM_DAMAGE:
        priority = rng.random((sequence_count, len(consensus)))
    else:
        priority = cdist(consensus[rng.integers(len(consensus), size=sequence_count)], consensus)
    return priority.argsort(axis=1).argsort(axis=1)


def _list_missing_counts(sample: Sample) -> list[int]:
    max_count = round(_MAX_MISSING_FRACTION * sample.landmark_count)
    max_count = min(max_count, sample.landmark_count - sample.dimensions)
    return sorted({round(count) for count in np.linspace(1, max_count, _STEP_COUNT)})


@limit_blas_threads()
def error_by_damage(
    landmarks: Sample | ArrayLike, *, progress: Progress = SILENT, **options: object
) -> DamageErrors:
    """Measure error against the number of missing landmarks, at random and as one region.

    Parameters
    ----------
    landmarks : Sample or array of shape (specimens, landmarks, d)
        Specimens, grouped by species. Only the complete ones are used.
    progress : Progress, optional
        Receives progress reports, and can cancel the run.
    **options
        `methods` (sequence of str, default "bayes", "ms", "tps", "rm" and "mirror"): the methods
        to compare. `seed` (int, default 1): of the random choices.
        `tests` (int, default 28): the most test specimens from each group. `reference` (str,
        default the largest): the reference group. `references` (int, default all that are not
        tested): the size of the reference.

    Returns
    -------
    DamageErrors
        Errors in the data's unit. See `errors_table` and `damage_errors_figure`.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18,
    Analysis III.
    """
    sample, settings = as_sample(landmarks), DamageExperimentSettings.from_values(**options)
    require_testable_sample(sample)
    pool = SpecimenPool(sample, settings.seed)
    group = pool.resolve_group(settings.reference)
    tests, reference_indices = pool.split_for_reference_group(group, settings.tests)
    reference = pool.reference.select_specimens(reference_indices[: settings.references])
    true_coordinates = pool.get_true_coordinates(tests)
    repeat_count = ceil(_MIN_PATTERNS * len(tests) / len(true_coordinates))
    repeated_coordinates = true_coordinates.repeat(repeat_count, axis=0)
    ranks = {
        damage: draw_removal_ranks(reference.consensus, damage, len(repeated_coordinates), pool.rng)
        for damage in (RANDOM_DAMAGE, REGIONAL_DAMAGE)
    }
    conditions = list(product(ranks, _list_missing_counts(sample)))

    def measure_condition(condition: tuple[str, int]) -> FloatArray:
        masks = ranks[condition[0]] < condition[1]
        columns = [
            measure_masked_errors(reference, points[None], mask, settings.methods, progress)
            for points, mask in zip(repeated_coordinates, masks, strict=True)
        ]
        return np.hstack(columns).reshape(-1, len(true_coordinates), repeat_count)

    message = "Removing landmarks"
    if len(reference) >= _MIN_REFERENCES_FOR_THREADS:
        all_errors = map_in_parallel(measure_condition, conditions, progress, message)
    else:
        all_errors = list(map(measure_condition, progress.track_items(conditions, message)))
    trials = []
    for (damage, missing_count), errors in zip(conditions, all_errors, strict=True):
        trials += [
            replace(trial, damage=damage, missing_count=missing_count)
            for trial in pool.build_trials(tests, group, len(reference), errors)
        ]
    return DamageErrors(
        settings=settings,
        inputs=get_fingerprints(sample=sample),
        warnings=pool.warnings,
        trials=tuple(sorted(trials, key=lambda trial: list(tests).index(trial.test_group))),
        reference_summary=pool.summarize_groups(tests),
        unit=sample.unit,
        landmark_count=sample.landmark_count,
    )
