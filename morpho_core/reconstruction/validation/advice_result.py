"""Advice on a method and a reference: the rules of Neeser et al., beside measured errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Cell, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.citations import NEESER
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.statistics.hypothesis_tests import (
    SIGNIFICANCE_LEVEL,
    PairedDifference,
    compute_margin_of_error,
)

from .experiment import Experiment, ExperimentSettings, describe_method
from .paper_rules import RuleDecision


class AdviceSettings(ExperimentSettings):
    known: bool = declare_setting(
        "known",
        False,
        "Reference includes its species",
        "Leave this off when the species is unknown, uncertain or absent from the reference.",
    )
    species: str = declare_setting(
        "species",
        "",
        "Its species",
        "The group to which the damaged specimen belongs.",
        source="group",
        unset="The nearest in shape",
        when={"known": (True,)},
    )
    variable: bool = declare_setting(
        "variable",
        False,
        "Highly variable species",
        "Whether the reference's species varies as much as gorillas do. Neeser et al. ask.",
    )


@dataclass(frozen=True)
class MethodChoice:
    """A method, and a group of the reference: "" for all of it."""

    method: Annotated[str, stored_as("method")]
    group: Annotated[str, stored_as("group")]

    def __str__(self) -> str:
        return f"{describe_method(self.method)} with {self.group or 'the whole reference'}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Advice(Experiment):
    """Each trial is one strategy for choosing a reference, on the same test specimens.

    Errors are scaled to the damaged specimen's centroid size. `groups` holds the group that each
    strategy selects for the fossil, and `paper_trial_index` is the paper's strategy. With
    `leave_group_out`, each test specimen was estimated without its own group. Test specimens
    with equal `folds` are held out together.
    """

    kind: ClassVar[str] = "advice"
    factors: ClassVar[dict[str, str]] = {"reference_name": "Reference"}

    settings: Annotated[AdviceSettings, stored_as("settings")]
    name: Annotated[str, stored_as("name")]
    missing_count: Annotated[int, stored_as("lost")]
    rule: Annotated[RuleDecision, stored_as("rule")]
    paper_choice: Annotated[MethodChoice, stored_as("paper")]
    paper_trial_index: Annotated[int, stored_as("paper_trial")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    leave_group_out: Annotated[bool, stored_as("strangers")]
    folds: Annotated[IntArray, stored_as("folds")]

    @cached_property
    def _candidates(self) -> list[tuple[int, str]]:
        """Each (trial index, method) that never failed, with the default first."""
        candidates = [
            (trial_index, method)
            for trial_index, trial in enumerate(self.trials)
            for method, errors in zip(self.methods, trial.average_errors(), strict=True)
            if np.isfinite(errors).all()
        ]
        return sorted(candidates, key=lambda candidate: candidate != (0, "bayes"))

    @cached_property
    def _errors(self) -> FloatArray:
        """The errors of the candidates: (candidates, test specimens)."""
        return np.array(
            [
                self.trials[trial_index].average_errors()[self.methods.index(method)]
                for trial_index, method in self._candidates
            ]
        )

    @property
    def recommended(self) -> MethodChoice:
        if not self._candidates:
            return MethodChoice("bayes", "")
        trial_index, method = self._candidates[_select_candidate(self._errors)]
        return MethodChoice(method, self.groups[trial_index])

    @property
    def recommended_error(self) -> float:
        """The mean error on the specimens that selected the choice, which is biased low."""
        if not self._candidates:
            return np.nan
        return float(self._errors[_select_candidate(self._errors)].mean())

    @property
    def held_out_error(self) -> float:
        """The cross-validated error of the selection procedure."""
        if not self._candidates:
            return np.nan
        total = 0.0
        for fold in np.unique(self.folds):
            candidate_index = _select_candidate(self._errors[:, self.folds != fold])
            total += self._errors[candidate_index, self.folds == fold].sum()
        return float(total / len(self.folds))

    @property
    def paper_error(self) -> float:
        candidate = self.paper_trial_index, self.paper_choice.method
        if candidate not in self._candidates:
            return np.nan
        return float(self._errors[self._candidates.index(candidate)].mean())

    def headline(self) -> str:
        if not self._candidates:
            return f"Use {self.recommended}; there are too few references to measure errors."
        error = format_length(self.recommended_error, self.unit)
        return f"Use {self.recommended}; with this damage and size its error was {error}."

    def explain_result(self) -> str:
        text = f"The rules of Neeser et al. choose {self.paper_choice}"
        if np.isfinite(self.paper_error):
            text += f" ({format_length(self.paper_error, self.unit)})"
        if len(self._candidates) < 2:
            return f"{text}."
        held_out_text = format_length(self.held_out_error, self.unit)
        if _select_candidate(self._errors) == 0:
            return f"No other choice was clearly better. {text}."
        return (
            "The lowest of several errors is biased low: on specimens held out of the choice, "
            f"the error was {held_out_text}. {text}."
        )

    def tables(self) -> list[Table]:
        steps = [*self.rule.steps, ("So the rules choose", str(self.paper_choice))]
        rules = Table("The rules of Neeser et al.", ["Question", "Answer"], steps)
        if not self._candidates:
            return [rules]
        return [self.tabulate_ranking(), rules, self.errors_table(), self.tabulate_specimens()]

    def tabulate_ranking(self) -> Table:
        selected_index = _select_candidate(self._errors)
        rows: list[list[Cell]] = []
        for index in np.argsort(self._errors.mean(axis=1), kind="stable").tolist():
            trial_index, method = self._candidates[index]
            trial, errors = self.trials[trial_index], self._errors[index]
            difference = PairedDifference.from_samples(errors, self._errors[selected_index])
            notes = []
            if index == selected_index:
                notes.append("recommended")
            if (trial_index, method) == (self.paper_trial_index, self.paper_choice.method):
                notes.append("by the rules")
            labels = trial.reference_name, METHOD_TITLES[method], ", ".join(notes)
            percent_error = np.mean(100 * errors / trial.centroid_sizes)
            interval = difference.mean, difference.low, difference.high
            rows.append([*labels, errors.mean(), percent_error, *interval])
        columns = ["Reference", "Method", "Choice", append_unit("Mean error", self.unit)]
        columns += [
            "% of centroid size",
            "Difference from recommended",
            "95% CI, lower",
            "95% CI, upper",
        ]
        return Table("Ranking", columns, rows)

    def describe_design(self) -> str:
        excluded_text = "its whole group" if self.leave_group_out else "its own individual"
        verb = "was" if self.missing_count == 1 else "were"
        strategies = format_list(f"“{trial.reference_name}”" for trial in self.trials)
        methods = format_list(map(describe_method, self.successful_methods), 9)
        return (
            f"The {format_count(self.missing_count, 'landmark')} missing from {self.name} {verb} "
            f"removed from {len(self.folds)} complete specimens. Each was estimated from a "
            f"reference without {excluded_text} ({strategies}), by {methods}. Errors were "
            f"scaled to the centroid size of {self.name}."
        )

    def describe_procedure(self) -> str:
        rules = f"The rules of Neeser et al. (2009, Figure 10) indicate {self.paper_choice}."
        if not self._candidates:
            return rules
        trial_index, method = self._candidates[0]
        default_choice = MethodChoice(method, self.groups[trial_index])
        design = " ".join([self.describe_design(), *self.reference_summary.list_sentences()])
        fold_name = "group" if self.leave_group_out else "specimen"
        return (
            f"{design} The prior choice, {default_choice}, was kept unless another "
            "was better by a paired t-test with Bonferroni's correction. This gave "
            f"{self.recommended}, with a mean error of "
            f"{format_length(self.recommended_error, self.unit)}, or "
            f"{format_length(self.held_out_error, self.unit)} when each {fold_name} was scored on "
            f"a choice made without it. {rules}"
        )

    def list_citations(self) -> list[str]:
        return [NEESER]


def _select_candidate(errors: FloatArray) -> int:
    """Return 0, or the best candidate that is significantly better than the first."""
    if errors.shape[1] < 2:
        return 0
    differences = errors - errors[0]
    means = differences.mean(axis=1)
    bonferroni_level = SIGNIFICANCE_LEVEL / max(len(errors) - 1, 1)
    is_significant = means + compute_margin_of_error(differences, bonferroni_level) < 0
    return int(np.where(is_significant, means, 0).argmin())
