"""Analysis IV of Neeser et al. (2009): the error of each landmark and region, with mirroring."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.scheme import get_partner_indices
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Cell, SelectionKey, Table, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.completion.settings import METHOD_TITLES, Method

from .experiment import (
    Experiment,
    ExperimentSettings,
    declare_methods_setting,
    declare_tests_setting,
    describe_method,
    require_testable_sample,
)
from .specimen_pool import MIN_TESTS, SpecimenPool
from .trials import Trial, measure_single_landmark_errors

ALL_LANDMARKS, PAIRED, MIDLINE = "All landmarks", "Paired", "Midline"


class LandmarkSettings(ExperimentSettings):
    methods: tuple[Method, ...] = declare_methods_setting("mirror-plane")
    group: str = declare_setting(
        "group",
        "",
        "Group",
        "Test specimens are always estimated from the rest of their own group.",
        source="group",
        unset="All, taken together",
    )
    tests: int = declare_tests_setting(33)


@dataclass(frozen=True, eq=False, kw_only=True)
class LandmarkErrors(Experiment):
    """A trial's patterns are the landmarks. `specimen` is the one on which errors are shown."""

    kind: ClassVar[str] = "errors-by-landmark"
    factors: ClassVar[dict[str, str]] = {"test_group": "Tested", "reference_size": "References"}

    settings: Annotated[LandmarkSettings, stored_as("settings")]
    specimen: Annotated[Sample, stored_as("specimen")]

    @cached_property
    def paired_mask(self) -> BoolArray:
        landmark_count = self.specimen.landmark_count
        partner_indices = get_partner_indices(self.specimen.scheme.pairs or (), landmark_count)
        paired_mask: BoolArray = partner_indices != np.arange(landmark_count)
        return paired_mask

    @cached_property
    def pooled_trial(self) -> Trial:
        """All groups concatenated. Mirroring is NaN on the midline, where it is a spline."""
        errors = np.concatenate([trial.errors for trial in self.trials], axis=1)
        is_mirroring = np.array([method.startswith("mirror") for method in self.methods])
        errors = np.where(is_mirroring[:, None, None] & ~self.paired_mask, np.nan, errors)
        sizes = np.concatenate([trial.centroid_sizes for trial in self.trials])
        return replace(self.trials[0], errors=errors, centroid_sizes=sizes)

    @property
    def landmark_means(self) -> FloatArray:
        """The mean errors: (methods, landmarks)."""
        means: FloatArray = self.pooled_trial.errors.mean(axis=1)
        return means

    @cached_property
    def landmark_regions(self) -> tuple[str, ...]:
        """Each landmark's region in the scheme or, without regions, paired or midline."""
        if any(regions := self.specimen.scheme.regions):
            return tuple(region or "No region" for region in regions)
        return self._symmetry_labels

    @property
    def _symmetry_labels(self) -> tuple[str, ...]:
        unpaired = MIDLINE if self.paired_mask.any() else ALL_LANDMARKS
        return tuple(PAIRED if paired else unpaired for paired in self.paired_mask)

    @cached_property
    def regions(self) -> dict[str, BoolArray]:
        regions = {ALL_LANDMARKS: np.ones(len(self.paired_mask), bool)}
        for labels in (self.landmark_regions, self._symmetry_labels):
            regions |= {label: np.array(labels) == label for label in labels}
        return regions

    def headline(self) -> str:
        method = self.successful_methods[0]
        means = self.landmark_means[self.methods.index(method)]
        lowest = self._describe_landmark_error(means, int(np.nanargmin(means)))
        highest = self._describe_landmark_error(means, int(np.nanargmax(means)))
        return f"By {describe_method(method)}, the error runs from {lowest} to {highest}."

    def _describe_landmark_error(self, errors: FloatArray, landmark_index: int) -> str:
        name = self.specimen.scheme.names[landmark_index]
        label = f"landmark {name}" if name.isdigit() else name
        return f"{format_length(errors[landmark_index], self.unit)} at {label}"

    def explain_result(self) -> str:
        if "mirror" not in self.successful_methods:
            return ""
        paired = replace(self.pooled_trial, errors=self.pooled_trial.errors[..., self.paired_mask])
        mirroring_error = format_length(
            paired.errors[self.methods.index("mirror")].mean(), self.unit
        )
        return (
            f"On paired landmarks, the error of mirroring is {mirroring_error}; the lowest is "
            f"{self.describe_lowest_error([paired])}."
        )

    def tables(self) -> list[Table]:
        tables = [self.tabulate_regions(), self.tabulate_landmarks(), self.tabulate_comparisons()]
        if len(self.regions) > 2:
            tables.append(self.tabulate_region_tests())
        return [*tables, self.tabulate_specimens()]

    def tabulate_landmarks(self) -> Table:
        rows, keys = [], []
        for index, name in enumerate(self.specimen.scheme.names):
            for summary in self.summarize_errors(
                self.pooled_trial.errors[..., index], self.pooled_trial.centroid_sizes
            ):
                rows.append([name, self.landmark_regions[index], *summary])
                keys.append(SelectionKey(landmark=index))
        columns = ["Landmark", "Region", *self.get_summary_columns()]
        return Table("Error by landmark", columns, rows, keys)

    def tabulate_regions(self) -> Table:
        rows = [
            [region, int(region_mask.sum()), *summary]
            for region, region_mask in self.regions.items()
            for summary in self.summarize_errors(
                self.pooled_trial.average_errors(patterns=region_mask),
                self.pooled_trial.centroid_sizes,
            )
        ]
        return Table("Error by region", ["Region", "Landmarks", *self.get_summary_columns()], rows)

    def tabulate_comparisons(self) -> Table:
        titles = [METHOD_TITLES[method] for method in self.methods]
        rows = [
            [region, *row]
            for region, region_mask in self.regions.items()
            for row in self.compare_errors(
                titles, self.pooled_trial.average_errors(patterns=region_mask)
            )
        ]
        return Table("Methods compared", ["Region", *self.get_difference_columns()], rows)

    def tabulate_region_tests(self) -> Table:
        rows: list[list[Cell]] = []
        for labels in dict.fromkeys([self.landmark_regions, self._symmetry_labels]):
            names = list(dict.fromkeys(labels))
            errors = np.stack(
                [self.pooled_trial.average_errors(patterns=self.regions[name]) for name in names], 1
            )
            for method, method_errors in zip(self.methods, errors, strict=True):
                rows += [
                    [METHOD_TITLES[method], *row]
                    for row in self.compare_errors(names, method_errors)
                ]
        return Table("Regions compared", ["Method", *self.get_difference_columns()], rows)

    def describe_design(self) -> str:
        sizes = format_list((trial.reference_size for trial in self.trials), 9)
        text = (
            f"Following Analysis IV of Neeser et al. (2009), each of the {len(self.paired_mask)} "
            f"landmarks of {self.describe_test_samples()} was removed in turn and estimated from "
            f"the {sizes} others of the same group."
        )
        if any(method.startswith("mirror") for method in self.successful_methods):
            text += " Mirroring was judged on paired landmarks alone."
        return text


@limit_blas_threads()
def error_by_landmark(
    landmarks: Sample | ArrayLike, *, progress: Progress = SILENT, **options: object
) -> LandmarkErrors:
    """Measure the error of each landmark and region, within groups.

    Parameters
    ----------
    landmarks : Sample or array of shape (specimens, landmarks, d)
        Specimens, grouped by species. Only the complete ones are used.
    progress : Progress, optional
        Receives progress reports, and can cancel the run.
    **options
        `methods` (sequence of str, default "bayes", "ms", "tps", "rm" and "mirror"): the methods
        to compare. `seed` (int, default 1): of the random choices.
        Here "mirror-plane" is a default method too. `tests` (int, default 33): the most test
        specimens from each group. `group` (str, default all): the one group to test.

    Returns
    -------
    LandmarkErrors
        Errors in the data's unit. See `per_landmark_figure` and `region_errors_figure`.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18,
    Analysis IV.
    """
    sample, settings = as_sample(landmarks), LandmarkSettings.from_values(**options)
    require_testable_sample(sample)
    pool = SpecimenPool(sample, settings.seed)
    if settings.group:
        groups = [pool.resolve_group(settings.group)]
    else:
        groups = pool.select_largest_groups(MIN_TESTS + 1)
    tests = pool.select_disjoint_tests(groups, settings.tests)
    trials = []
    for index, (group, test_indices) in enumerate(tests.items()):
        reference = pool.reference.select_specimens(pool.select_references(group, test_indices))
        subprogress = progress.create_subrange(index / len(tests), (index + 1) / len(tests))
        true_coordinates = pool.sample.coordinates[test_indices]
        errors = measure_single_landmark_errors(
            [reference], true_coordinates, settings.methods, subprogress, "Removing each landmark"
        )
        trials += pool.build_trials({group: test_indices}, group, len(reference), errors)
    members = np.concatenate([pool.groups[group] for group in groups]).tolist()
    display_index = next((row for row in members if pool.sample.meshes[row]), members[0])
    scheme = replace(pool.scheme, pairs=pool.reference.pairs)
    return LandmarkErrors(
        settings=settings,
        inputs=get_fingerprints(sample=sample),
        warnings=pool.warnings,
        trials=tuple(trials),
        reference_summary=pool.summarize_groups(tests),
        unit=sample.unit,
        specimen=replace(pool.sample.select(display_index), scheme=scheme),
    )
