"""Analysis II of Neeser et al. (2009): error against the size of the reference."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.table import Cell, Table
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL, PairedDifference

from .experiment import (
    Experiment,
    ExperimentSettings,
    declare_reference_group_setting,
    declare_tests_setting,
    describe_method,
    require_testable_sample,
)
from .specimen_pool import SpecimenPool
from .trials import measure_single_landmark_errors

_REFERENCE_SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 450, 600, 1000)
# Landmarks cycle through this many permutations of the reference, so no one specimen dominates.
_PERMUTATION_COUNT = 8


class ReferenceSizeSettings(ExperimentSettings):
    reference: str = declare_reference_group_setting()
    tests: int = declare_tests_setting(28)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReferenceSizeErrors(Experiment):
    kind: ClassVar[str] = "errors-by-reference-size"
    factors: ClassVar[dict[str, str]] = {"test_group": "Tested", "reference_size": "References"}

    settings: Annotated[ReferenceSizeSettings, stored_as("settings")]

    @property
    def max_reference_size(self) -> int:
        return self.trials[-1].reference_size

    def find_crossover_sizes(
        self, baseline: str, test_group: str = "", method: str = "rm"
    ) -> list[int | None]:
        """Return the sizes from which `method` stays better: in mean, paired, and by Welch."""
        method_index, baseline_index = self.methods.index(method), self.methods.index(baseline)
        trials = self.filter_trials(test_group=test_group or self.test_groups[0])
        criteria = []
        for trial in trials:
            errors = trial.average_errors()
            difference = PairedDifference.from_samples(errors[method_index], errors[baseline_index])
            is_lower = difference.mean < 0
            is_significant = difference.welch_p_value < SIGNIFICANCE_LEVEL
            criteria.append((is_lower, difference.high < 0, is_lower and is_significant))
        holds_onward = np.logical_and.accumulate(np.array(criteria)[::-1])[::-1]
        return [
            trials[mask.argmax()].reference_size if mask.any() else None for mask in holds_onward.T
        ]

    @property
    def baseline_methods(self) -> list[str]:
        """The paper's other methods, where both they and regression gave estimates."""
        successful_methods = self.successful_methods
        return [
            method
            for method in ("ms", "tps")
            if method in successful_methods and "rm" in successful_methods
        ]

    def find_crossover_size(self, test_group: str = "") -> int | None:
        """Return the size from which regression's mean error stays below every baseline's."""
        sizes = [
            self.find_crossover_sizes(baseline, test_group)[0] for baseline in self.baseline_methods
        ]
        return max(filter(None, sizes)) if sizes and all(sizes) else None

    def headline(self) -> str:
        if not self.baseline_methods:
            return self._describe_largest_reference()
        subject = "Regression"
        if len(self.test_groups) > 1:
            subject = f"Within {self.test_groups[0]}, regression"
        if size := self.find_crossover_size():
            baselines = format_list(map(describe_method, self.baseline_methods))
            return f"{subject} overtakes {baselines} from {size} references."
        baselines = format_list(
            describe_method(baseline)
            for baseline in self.baseline_methods
            if not self.find_crossover_sizes(baseline)[0]
        )
        return f"{subject} has not overtaken {baselines} by {self.max_reference_size} references."

    def explain_result(self) -> str:
        return self._describe_largest_reference() if self.baseline_methods else ""

    def _describe_largest_reference(self) -> str:
        last_trial = self.filter_trials(test_group=self.test_groups[0])[-1]
        references = format_count(self.max_reference_size, "reference")
        return f"With {references}, the lowest error is {self.describe_lowest_error([last_trial])}."

    def tables(self) -> list[Table]:
        successful_methods = self.successful_methods
        rows: list[list[Cell]] = [
            [
                test_group,
                METHOD_TITLES[method],
                METHOD_TITLES[baseline],
                *(
                    size or "not reached"
                    for size in self.find_crossover_sizes(baseline, test_group, method)
                ),
            ]
            for test_group in self.test_groups
            for method in successful_methods
            for baseline in successful_methods
            if method.startswith("rm") and not baseline.startswith("rm")
        ]
        columns = [
            "Tested",
            "Method",
            "Overtakes",
            "N, by mean error",
            "N, by paired interval",
            "N, by Welch's test",
        ]
        crossover_tables = [Table("References needed to overtake", columns, rows)] if rows else []
        return [*crossover_tables, *super().tables()]

    def describe_design(self) -> str:
        source = f" of {self.test_groups[0]}" if len(self.test_groups) > 1 else ""
        return (
            "Following Analysis II of Neeser et al. (2009), each landmark of "
            f"{self.describe_test_samples()} was removed in turn and estimated from references of "
            f"1 to {self.max_reference_size} specimens{source}, nested within each of "
            f"{_PERMUTATION_COUNT} random orders."
        )


@limit_blas_threads()
def error_by_reference_size(
    landmarks: Sample | ArrayLike, *, progress: Progress = SILENT, **options: object
) -> ReferenceSizeErrors:
    """Measure error against the size of the reference, from one specimen upward.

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
        default the largest): the reference group.

    Returns
    -------
    ReferenceSizeErrors
        Errors in the data's unit. See `errors_table` and `reference_size_figure`.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18,
    Analysis II.
    """
    sample, settings = as_sample(landmarks), ReferenceSizeSettings.from_values(**options)
    require_testable_sample(sample)
    pool = SpecimenPool(sample, settings.seed)
    group = pool.resolve_group(settings.reference)
    tests, reference_indices = pool.split_for_reference_group(group, settings.tests)
    orders = [pool.rng.permutation(reference_indices) for _ in range(_PERMUTATION_COUNT)]
    max_size = min(len(reference_indices), _REFERENCE_SIZES[-1])
    sizes = [*(size for size in _REFERENCE_SIZES if size < max_size), max_size]
    trials = []
    for index, size in enumerate(sizes):
        references = [pool.reference.select_specimens(order[:size]) for order in orders]
        subprogress = progress.create_subrange(index / len(sizes), (index + 1) / len(sizes))
        message = f"Estimating from {format_count(size, 'reference')}"
        errors = measure_single_landmark_errors(
            references, pool.get_true_coordinates(tests), settings.methods, subprogress, message
        )
        trials += pool.build_trials(tests, group, size, errors)
    return ReferenceSizeErrors(
        settings=settings,
        inputs=get_fingerprints(sample=sample),
        warnings=pool.warnings,
        trials=tuple(sorted(trials, key=lambda trial: list(tests).index(trial.test_group))),
        reference_summary=pool.summarize_groups(tests),
        unit=sample.unit,
    )
