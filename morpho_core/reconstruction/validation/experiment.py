"""The settings, tables and text shared by the five analyses of Neeser et al. (2009)."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import field_validator

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Cell, SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.citations import NEESER
from morpho_core.reconstruction.completion.error_study import COMPARED_METHODS
from morpho_core.reconstruction.completion.settings import METHOD_TITLES, Method
from morpho_core.reconstruction.estimators.reference_set import ReferenceSummary
from morpho_core.statistics.hypothesis_tests import (
    SOKAL_AND_ROHLF,
    PairedDifference,
    compute_margin_of_error,
)

from .trials import Trial

MAX_LANDMARKS = 300


def declare_methods_setting(*extra_methods: str) -> Any:
    return declare_setting(
        "methods",
        (*COMPARED_METHODS, *extra_methods),
        "Methods",
        "The methods to compare.",
        labels=METHOD_TITLES,
        advanced=True,
    )


def declare_tests_setting(default: int) -> Any:
    return declare_setting(
        "tests",
        default,
        "Test specimens",
        "At most this many from each group, and at most a third of a group that is a reference.",
        ge=2,
        le=500,
    )


def declare_reference_group_setting() -> Any:
    return declare_setting(
        "reference",
        "",
        "Reference group",
        "The group that is the reference for every estimate.",
        source="group",
        unset="The largest",
    )


class ExperimentSettings(Settings):
    methods: tuple[Method, ...] = declare_methods_setting()
    seed: int = declare_setting(
        "seed",
        1,
        "Random seed",
        "The same seed chooses the same specimens and damage.",
        ge=0,
        advanced=True,
    )

    @field_validator("methods")
    @classmethod
    def _validate_methods(cls, methods: tuple[Method, ...]) -> tuple[Method, ...]:
        if not methods:
            raise ValueError("choose at least one")
        return tuple(dict.fromkeys(methods))


def require_testable_sample(sample: Sample) -> None:
    min_landmarks = sample.dimensions + 2
    if not min_landmarks <= sample.landmark_count <= MAX_LANDMARKS:
        raise MorphoError(
            f"This analysis takes from {min_landmarks} to {MAX_LANDMARKS} landmarks, and the "
            f"sample has {sample.landmark_count:,}. Use Reconstruct landmarks to test one pattern "
            "of damage."
        )


def describe_method(method: str) -> str:
    """Return a method's name as it appears inside a sentence."""
    return {
        "bayes": "the Bayesian method",
        "tps": "the thin plate spline",
        "rm-published": "the published regression",
    }.get(method, METHOD_TITLES[method].lower())


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment(Result):
    """A subclass names in `factors` the fields of a trial that distinguish its trials."""

    factors: ClassVar[dict[str, str]]
    # The sampling unit of means and intervals.
    replicates: ClassVar[str] = "Specimens"

    settings: Annotated[ExperimentSettings, stored_as("settings")]
    trials: Annotated[tuple[Trial, ...], stored_as("trials")]
    unit: Annotated[str, stored_as("unit")]
    reference_summary: Annotated[ReferenceSummary, stored_as("reference_summary")] = field(
        default_factory=ReferenceSummary
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trials and all(np.isnan(trial.errors).all() for trial in self.trials):
            raise MorphoError(
                "None of the selected methods can estimate these landmarks. Add the Bayesian "
                "method, or use specimens with more landmarks."
            )

    @property
    def methods(self) -> tuple[str, ...]:
        return self.settings.methods

    @property
    def test_groups(self) -> list[str]:
        return list(dict.fromkeys(trial.test_group for trial in self.trials))

    @property
    def successful_methods(self) -> list[str]:
        """The methods that gave at least one estimate."""
        return [
            method
            for row, method in enumerate(self.methods)
            if any(np.isfinite(trial.errors[row]).any() for trial in self.trials)
        ]

    def filter_trials(self, **factors: object) -> list[Trial]:
        return [
            trial
            for trial in self.trials
            if all(getattr(trial, name) == value for name, value in factors.items())
        ]

    def describe_lowest_error(self, trials: Iterable[Trial]) -> str:
        """Describe the lowest mean error over `trials`, as in "2.4 mm, by regression"."""
        errors = np.concatenate([trial.average_errors() for trial in trials], axis=1).mean(axis=1)
        if np.isnan(errors).all():
            return "unknown, since every method failed"
        index = int(np.nanargmin(errors))
        error = format_length(errors[index], self.unit)
        return f"{error}, by {describe_method(self.methods[index])}"

    def tables(self) -> list[Table]:
        return [self.errors_table(), self.tabulate_comparisons(), self.tabulate_specimens()]

    def _get_factor_levels(self, trial: Trial) -> list[Cell]:
        return [getattr(trial, name) for name in self.factors]

    def get_summary_columns(self) -> list[str]:
        titles = [append_unit(title, self.unit) for title in ("Mean error", "SD", "± 95%")]
        return ["Method", self.replicates, *titles, "% of centroid size", "± 95% (%)"]

    def summarize_errors(self, errors: FloatArray, sizes: FloatArray) -> list[list[Cell]]:
        """Return a row for each method that never failed, from `errors` (methods, replicates)."""
        rows: list[list[Cell]] = []
        for method, method_errors in zip(self.methods, errors, strict=True):
            if np.isfinite(method_errors).all():
                percents = 100 * method_errors / sizes
                standard_deviation = method_errors.std(ddof=1) if len(method_errors) > 1 else np.nan
                numbers = (
                    method_errors.mean(),
                    standard_deviation,
                    compute_margin_of_error(method_errors),
                    percents.mean(),
                    compute_margin_of_error(percents),
                )
                rows.append([METHOD_TITLES[method], len(method_errors), *map(float, numbers)])
        return rows

    def get_difference_columns(self) -> list[str]:
        difference = append_unit("First − second", self.unit)
        return [
            "First",
            "Second",
            difference,
            "95% CI, lower",
            "95% CI, upper",
            "Welch's P",
            "Significantly lower",
        ]

    @staticmethod
    def compare_errors(names: Sequence[str], errors: FloatArray) -> list[list[Cell]]:
        """Return a row for each pair of rows of `errors` (names, replicates)."""
        rows: list[list[Cell]] = []
        valid_indices = np.flatnonzero(np.isfinite(errors).all(axis=1)).tolist()
        for first, second in combinations(valid_indices, 2):
            difference = PairedDifference.from_samples(errors[first], errors[second])
            pair = names[first], names[second]
            rows.append([*pair, *difference, difference.select_lower(*pair)])
        return rows

    def errors_table(self) -> Table:
        rows = [
            [*self._get_factor_levels(trial), *summary]
            for trial in self.trials
            for summary in self.summarize_errors(trial.average_errors(), trial.centroid_sizes)
        ]
        return Table("Mean errors", [*self.factors.values(), *self.get_summary_columns()], rows)

    def tabulate_comparisons(self) -> Table:
        titles = [METHOD_TITLES[method] for method in self.methods]
        rows = [
            [*self._get_factor_levels(trial), *row]
            for trial in self.trials
            for row in self.compare_errors(titles, trial.average_errors())
        ]
        return Table(
            "Methods compared", [*self.factors.values(), *self.get_difference_columns()], rows
        )

    def tabulate_specimens(self) -> Table:
        rows, keys = [], []
        for trial in self.trials:
            for name, errors in zip(trial.specimen_names, trial.average_errors().T, strict=True):
                rows.append([*self._get_factor_levels(trial), name, *errors])
                keys.append(SelectionKey(name))
        titles = [append_unit(METHOD_TITLES[method], self.unit) for method in self.methods]
        return Table("Each specimen", [*self.factors.values(), "Specimen", *titles], rows, keys)

    @abstractmethod
    def describe_design(self) -> str:
        """Describe the masked landmarks, the test specimens and the references."""

    def describe_procedure(self) -> str:
        methods = format_list(map(describe_method, self.successful_methods), 9)
        sentences = [self.describe_design(), *self.reference_summary.list_sentences()]
        sentences.append(f"Estimates were made by {methods}.")
        if "rm" in self.successful_methods:
            sentences.append("Regression used size-free distances and a ridge penalty.")
        sentences.append(
            "No test specimen was in its own reference. Error is the distance from the true "
            f"position, averaged over {self.replicates.lower()}. Means were compared by Welch's "
            "t-test (Sokal and Rohlf 1995) and by 95% intervals of paired differences, uncorrected "
            "for the number of comparisons."
        )
        return " ".join(sentences)

    def describe_test_samples(self) -> str:
        """Describe the test specimens, as in "10 test specimens (7 Gorilla and 3 Pan)"."""
        sizes = {trial.test_group: len(trial.specimen_names) for trial in self.trials}
        if len(sizes) == 1:
            return f"{sum(sizes.values())} test specimens"
        groups = format_list((f"{count} {group}" for group, count in sizes.items()), 9)
        return f"{sum(sizes.values())} test specimens ({groups})"

    def list_citations(self) -> list[str]:
        return [NEESER, SOKAL_AND_ROHLF]
