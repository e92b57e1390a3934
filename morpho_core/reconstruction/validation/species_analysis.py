"""Analysis I of Neeser et al. (2009): each landmark in turn, within and across species."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.versioning import stored_as

from .experiment import (
    Experiment,
    ExperimentSettings,
    declare_tests_setting,
    require_testable_sample,
)
from .specimen_pool import MIN_TESTS, SpecimenPool
from .trials import measure_single_landmark_errors


class SpeciesSettings(ExperimentSettings):
    tests: int = declare_tests_setting(10)
    equal_references: bool = declare_setting(
        "equal_references",
        True,
        "Equal-sized references",
        "Cut every reference to the size of the smallest, so that only the species differs.",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SpeciesErrors(Experiment):
    kind: ClassVar[str] = "errors-by-species"
    factors: ClassVar[dict[str, str]] = {
        "test_group": "Tested",
        "reference_name": "Reference",
        "reference_size": "References",
    }

    settings: Annotated[SpeciesSettings, stored_as("settings")]

    def headline(self) -> str:
        within_trials = [trial for trial in self.trials if trial.test_group == trial.reference_name]
        across_trials = [trial for trial in self.trials if trial.test_group != trial.reference_name]
        within_error = self.describe_lowest_error(within_trials)
        if not across_trials:
            return f"With one landmark missing, the lowest error is {within_error}."
        across_error = self.describe_lowest_error(across_trials)
        return f"The lowest error within groups is {within_error}; across, {across_error}."

    def explain_result(self) -> str:
        if len(self.test_groups) > 1:
            return ""
        return "There is one group, so nothing was tested across species."

    def describe_design(self) -> str:
        sizes = {trial.reference_name: trial.reference_size for trial in self.trials}
        if len(sizes) == 1:
            references = format_count(self.trials[0].reference_size, "other")
        else:
            references = format_list((f"{size} {group}" for group, size in sizes.items()), 9)
            references += ", each as a separate reference"
        return (
            "Following Analysis I of Neeser et al. (2009), each landmark of "
            f"{self.describe_test_samples()} was removed in turn and estimated from {references}."
        )


@limit_blas_threads()
def error_by_species(
    landmarks: Sample | ArrayLike, *, progress: Progress = SILENT, **options: object
) -> SpeciesErrors:
    """Measure the error of one missing landmark, for every test and reference group.

    Parameters
    ----------
    landmarks : Sample or array of shape (specimens, landmarks, d)
        Specimens, grouped by species. Only the complete ones are used.
    progress : Progress, optional
        Receives progress reports, and can cancel the run.
    **options
        `methods` (sequence of str, default "bayes", "ms", "tps", "rm" and "mirror"): the methods
        to compare. `seed` (int, default 1): of the random choices.
        `tests` (int, default 10): the most test specimens from each group. `equal_references`
        (bool, default True): whether every reference is cut to the size of the smallest.

    Returns
    -------
    SpeciesErrors
        Errors in the data's unit. See `errors_table` and `species_errors_figure`.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18,
    Analysis I.
    """
    sample, settings = as_sample(landmarks), SpeciesSettings.from_values(**options)
    require_testable_sample(sample)
    pool = SpecimenPool(sample, settings.seed)
    groups = pool.select_largest_groups(MIN_TESTS + 1)
    tests = {group: pool.select_tests(group, settings.tests) for group in groups}
    test_indices = np.concatenate(list(tests.values()))
    references = {group: pool.select_references(group, test_indices) for group in groups}
    max_size = min(map(len, references.values())) if settings.equal_references else None
    trials = []
    for index, (group, reference_indices) in enumerate(references.items()):
        reference = pool.reference.select_specimens(reference_indices[:max_size])
        subprogress = progress.create_subrange(index / len(groups), (index + 1) / len(groups))
        errors = measure_single_landmark_errors(
            [reference],
            pool.get_true_coordinates(tests),
            settings.methods,
            subprogress,
            f"Estimating from {group}",
        )
        trials += pool.build_trials(tests, group, len(reference), errors)
    return SpeciesErrors(
        settings=settings,
        inputs=get_fingerprints(sample=sample),
        warnings=pool.warnings,
        trials=tuple(sorted(trials, key=lambda trial: groups.index(trial.test_group))),
        reference_summary=pool.summarize_groups(tests),
        unit=sample.unit,
    )
