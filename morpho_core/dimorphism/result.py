"""The result of `estimate_dimorphism`, with its tables and text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.dimorphism.estimators.classical import ClassicalEstimates
from morpho_core.dimorphism.estimators.posterior import Posterior
from morpho_core.dimorphism.inputs.references import ReferenceTaxon
from morpho_core.dimorphism.inputs.sexes import RecordedDimorphism
from morpho_core.dimorphism.inputs.titles import CENTROID_SIZE
from morpho_core.dimorphism.inputs.variables import is_canine
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.result import Result
from morpho_core.model.table import Cell, SelectionKey, Table, format_significant
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

from .formatting import (
    ESTIMATOR_PHRASES,
    find_citations,
    format_intervals,
    format_p_value,
    format_probability,
)
from .settings import CANINE_THRESHOLD, DimorphismSettings

HDI_LEVELS = (0.68, 0.95)
_MAX_HEADLINE_ESTIMATES = 2
_MAX_COMPARED_ESTIMATES = 50


@dataclass(frozen=True, eq=False)
class GroupEstimate:
    """One group on one variable. `sexes` is each specimen's recorded probability of being male."""

    name: Annotated[str, stored_as("name")]
    group: Annotated[str, stored_as("group")]
    variable: Annotated[str, stored_as("variable")]
    specimens: Annotated[tuple[str, ...], stored_as("specimens")]
    sexes: Annotated[FloatArray, stored_as("sexes")]
    missing_count: Annotated[int, stored_as("empty")]
    posterior: Annotated[Posterior, stored_as("posterior")]
    classical: Annotated[ClassicalEstimates, stored_as("others")]
    recorded: Annotated[RecordedDimorphism | None, stored_as("recorded")]

    @property
    def ratios(self) -> dict[str, float]:
        """By estimator."""
        peak, classical = self.posterior.ratio, self.classical
        return {"pdpeak": peak, "mm": classical.mm, "bdi": classical.bdi, "cvm": classical.cvm}

    def format_ratio(self) -> str:
        intervals = self.posterior.ratio_hdi(0.95)
        decimals = 2 if intervals[-1][1] - intervals[0][0] > 0.02 else 3
        interval = format_intervals(intervals, decimals)
        return f"{self.posterior.ratio:.{decimals}f} (95% interval {interval})"


@dataclass(frozen=True, eq=False, kw_only=True)
class DimorphismResult(Result):
    """`result["Pan"]` is a group's estimate, and `result.estimates` has them all.

    `preparation` states how the cells became sizes, for the methods paragraph.
    """

    kind: ClassVar[str] = "dimorphism"

    settings: Annotated[DimorphismSettings, stored_as("settings")]
    estimates: Annotated[tuple[GroupEstimate, ...], stored_as("estimates")]
    taxa: Annotated[tuple[ReferenceTaxon, ...], stored_as("taxa")]
    unit: Annotated[str, stored_as("unit")]
    preparation: Annotated[tuple[str, ...], stored_as("preparation")] = ()

    def __getitem__(self, name: str) -> GroupEstimate:
        by_name = {estimate.name: estimate for estimate in self.estimates}
        if name not in by_name:
            raise MorphoError(
                f"There is no estimate for “{name}”. There are {format_list(by_name)}."
            )
        return by_name[name]

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(estimate.variable for estimate in self.estimates))

    @property
    def blind_estimates(self) -> list[GroupEstimate]:
        """The estimates that have recorded sexes and did not use them."""
        return [
            estimate
            for estimate in self.estimates
            if estimate.recorded and not self.settings.use_sexes
        ]

    def select_taxa(self, variables: Sequence[str]) -> list[ReferenceTaxon]:
        return [taxon for taxon in self.taxa if taxon.variable in ("", *variables)]

    def get_threshold(self, estimate: GroupEstimate) -> float | None:
        """Return the ratio that `estimate` is compared with, if any."""
        if self.settings.threshold is None and is_canine(estimate.variable):
            return CANINE_THRESHOLD
        return self.settings.threshold

    def headline(self) -> str:
        subject = "male/female ratio"
        if len(self.variables) == 1:
            subject += f" of {self.variables[0]}"
        if len(self.estimates) == 1:
            return _format_single_headline(subject, self.estimates[0])

        bounded = [estimate for estimate in self.estimates if estimate.posterior.is_bounded]
        unbounded = [estimate for estimate in self.estimates if not estimate.posterior.is_bounded]
        names = format_list(
            f"{estimate.name} (N = {estimate.posterior.n})" for estimate in unbounded
        )
        if len(unbounded) > _MAX_HEADLINE_ESTIMATES:
            names = f"{len(unbounded)} small samples"
        if not bounded:
            return f"The data cannot bound the {subject} in {names}."
        text = f"The {subject} {_format_ratios(bounded)}"
        if unbounded:
            text += f", but the data cannot bound it in {names}"
        return f"{text}; {_format_test_summary(self.estimates)}."

    def explain_result(self) -> str:
        first = self.estimates[0]
        value_count = sum(estimate.posterior.n for estimate in self.estimates)
        sentences = [format_count(value_count, "value") + " used"]
        if missing_count := sum(estimate.missing_count for estimate in self.estimates):
            noun = "incomplete specimen" if first.variable == CENTROID_SIZE else "empty cell"
            sentences[0] += f", {format_count(missing_count, noun)} left out"
        is_bounded = all(estimate.posterior.is_bounded for estimate in self.estimates)
        if len(self.estimates) == 1:
            threshold = self.get_threshold(first)
            if is_bounded:
                cv = format_significant(100 * first.posterior.wsx_cv)
                sentences.append(f"The within-sex CV is {cv}%")
            if is_bounded and threshold is not None:
                probability = format_probability(first.posterior.probability_above(threshold))
                sentences.append(f"The probability of a ratio above {threshold:g} is {probability}")
            if first.recorded:
                sentences.append(f"The recorded sexes give {first.recorded.ratio:.2f}")
        elif len(self.estimates) == 2 and is_bounded and _are_independent(*self.estimates):
            high, low = sorted(self.estimates, key=lambda estimate: -estimate.posterior.ratio)
            probability = format_probability(high.posterior.probability_above(low.posterior))
            sentences.append(
                f"The probability that {high.name} is the more dimorphic is {probability}"
            )
        if not all(estimate.posterior.rejects_one_group for estimate in self.estimates):
            sentences.append("Even one group gives a peak above 1, so quote the interval")
        if (expected_count := SIGNIFICANCE_LEVEL * len(self.estimates)) >= 1:
            sentences.append(f"By chance alone, about {expected_count:.0f} would be significant")
        if self._sexed_count and not self.settings.use_sexes:
            sentences.append("The estimate is blind to the recorded sexes")
        return ". ".join(sentences) + "."

    @property
    def _sexed_count(self) -> int:
        sexed = (
            np.array(estimate.specimens)[~np.isnan(estimate.sexes)] for estimate in self.estimates
        )
        return len(set(np.concatenate(list(sexed))))

    def tables(self) -> list[Table]:
        tables = [
            self.tabulate_estimates(),
            self.tabulate_classical_estimates(),
            self.tabulate_specimens(),
        ]
        if len(self.estimates) <= _MAX_COMPARED_ESTIMATES or self.taxa:
            comparisons = self.tabulate_comparisons()
            if comparisons.rows:
                tables.append(comparisons)
        if any(estimate.recorded for estimate in self.estimates):
            tables.append(self.tabulate_recorded_sexes())
        return tables

    def tabulate_estimates(self) -> Table:
        hdis = [f"{level:.0%} HDI" for level in HDI_LEVELS]
        columns = ["Sample", "N", "Missing", "Ratio", *(f"Ratio, {hdi}" for hdi in hdis)]
        columns += ["Within-sex CV (%)", *(f"CV, {hdi}" for hdi in hdis), "Rd"]
        # There is at most one threshold: the user's, or the one for canines.
        threshold = next(filter(None, map(self.get_threshold, self.estimates)), None)
        if threshold:
            columns.append(f"P(ratio > {threshold:g})")
        columns += ["Likelihood ratio", "p, one group", "Bounded by the data"]
        rows: list[list[Cell]] = []
        for estimate in self.estimates:
            posterior = estimate.posterior
            exceedance: list[Cell] = [None] if threshold else []
            if threshold and self.get_threshold(estimate) and posterior.is_bounded:
                exceedance = [round(posterior.probability_above(threshold), 6)]
            rows.append(
                [
                    estimate.name,
                    posterior.n,
                    estimate.missing_count,
                    posterior.ratio,
                    *(format_intervals(posterior.ratio_hdi(level), 3) for level in HDI_LEVELS),
                    100 * posterior.wsx_cv,
                    *(
                        format_intervals(posterior.wsx_cv_hdi(level), 2, 100)
                        for level in HDI_LEVELS
                    ),
                    posterior.rd,
                    *exceedance,
                    round(posterior.likelihood_ratio, 4),
                    posterior.p_one_group,
                    "yes" if posterior.is_bounded else "no",
                ]
            )
        return Table("pdPeak", columns, rows)

    def tabulate_classical_estimates(self) -> Table:
        columns = ["Sample", "pdPeak", "MM", "BDI", "CVM", "Moments", "Moments, within-sex CV (%)"]
        columns += ["Mean", "SD", "CV (%)", "Corrected CV (%)", "Skewness of logs", "p, skewness"]
        rows: list[list[Cell]] = []
        for estimate in self.estimates:
            classical = estimate.classical
            moments = [classical.mom_ratio, _to_percent(classical.mom_wsx_cv)]
            descriptives = [
                classical.mean,
                classical.sd,
                100 * classical.cv,
                100 * classical.cv_corrected,
            ]
            skew = [classical.skewness, classical.skewness_p]
            rows.append([estimate.name, *estimate.ratios.values(), *moments, *descriptives, *skew])
        return Table("Other estimates", columns, rows)

    def tabulate_specimens(self) -> Table:
        size_title = self.variables[0] if len(self.variables) == 1 else "Size"
        columns = ["Sample", "Specimen", size_title, "P(male)"]
        if self._sexed_count:
            columns.append("Recorded sex")
        rows, keys = [], []
        for estimate in self.estimates:
            posterior = estimate.posterior
            numbers = np.column_stack([posterior.values, posterior.p_male, estimate.sexes]).tolist()
            for name, (size, p_male, sex) in zip(estimate.specimens, numbers, strict=True):
                row = estimate.name, name, size, round(p_male, 4), _format_sex(sex)
                rows.append(row[: len(columns)])
                keys.append(SelectionKey(name))
        return Table("Specimens", columns, rows, keys)

    def tabulate_comparisons(self) -> Table:
        """Compare independent samples whose ratios the data bound, and the reference taxa."""
        bounded = [estimate for estimate in self.estimates if estimate.posterior.is_bounded]
        rows = []
        for first, second in combinations(bounded[:_MAX_COMPARED_ESTIMATES], 2):
            if _are_independent(first, second):
                probability = first.posterior.probability_above(second.posterior)
                rows.append((first.name, second.name, round(probability, 6)))
        for estimate in bounded:
            for taxon in self.select_taxa([estimate.variable]):
                probability = estimate.posterior.probability_above(taxon.ratio)
                rows.append(
                    (estimate.name, f"{taxon.name} ({taxon.ratio:.3f})", round(probability, 6))
                )
        return Table("Comparisons", ["Sample", "Other", "P(sample's ratio is higher)"], rows)

    def tabulate_recorded_sexes(self) -> Table:
        columns = ["Sample", "Males", "Females", "Recorded ratio", "Within-sex CV (%)", "Rd"]
        columns += ["pdPeak", "MM", "BDI", "CVM"]
        rows: list[list[Cell]] = []
        for estimate in self.estimates:
            if recorded := estimate.recorded:
                recorded_cells = [
                    recorded.male_count,
                    recorded.female_count,
                    recorded.ratio,
                    _to_percent(recorded.wsx_cv),
                    recorded.rd,
                ]
                rows.append([estimate.name, *recorded_cells, *estimate.ratios.values()])
        return Table("Recorded sexes", columns, rows)

    def describe_procedure(self) -> str:
        settings = self.settings
        samples = format_list(
            (f"{estimate.name} (N = {estimate.posterior.n})" for estimate in self.estimates), 12
        )
        if len(self.variables) == 1 and self.estimates[0].group:
            samples = f"{self.variables[0]} in {samples}"
        male_share = f"{settings.male_share:g}%"
        if settings.share_sd:
            male_share = f"given a beta prior with mean {male_share} and SD {settings.share_sd:g}%"
        sentences = [
            f"Size dimorphism of {samples} was estimated by the posterior density peak method "
            "(pdPeak; Sasaki et al. 2021), which models log size as two normal distributions of "
            "equal variance, with flat priors.",
            *self.preparation,
            f"The share of males was {male_share}.",
        ]
        if settings.use_sexes:
            specimens = format_count(self._sexed_count, "specimen")
            sentences.append(f"The known or probable sex of {specimens} was used.")
        sentences.append(
            "The posterior was summed exactly over all assignments that include both sexes, and "
            "integrated numerically. Intervals are highest-density intervals on the log scale. "
            "The mixture was tested against a single log-normal group by its likelihood ratio, "
            "whose null distribution was simulated."
        )
        if rounded := [
            f"{estimate.name} (to {estimate.posterior.rounding_step:g})"
            for estimate in self.estimates
            if estimate.posterior.rounding_step
        ]:
            sentences.append(
                f"That test allowed for coarse rounding in {format_list(rounded, 12)}, and any "
                "more precise values were rounded alike for it."
            )
        estimators = format_list([*ESTIMATOR_PHRASES.values(), "the method of moments"])
        means = ", with geometric means in MM and BDI" if settings.geometric else ""
        return " ".join([*sentences, f"For comparison we give {estimators}{means}."])

    def list_citations(self) -> list[str]:
        return find_citations(self.describe_procedure())


def _are_independent(first: GroupEstimate, second: GroupEstimate) -> bool:
    """Two variables of one group may come from the same individuals."""
    return first.group != second.group


def _format_single_headline(subject: str, estimate: GroupEstimate) -> str:
    posterior = estimate.posterior
    if estimate.group:
        subject += f" in {estimate.group}"
    verdict = "significant" if posterior.rejects_one_group else "not significant"
    test = f"dimorphism is {verdict} ({format_p_value(posterior.p_one_group)})"
    if posterior.is_bounded:
        return f"The {subject} is {estimate.format_ratio()}; {test}."
    return f"The data cannot bound the {subject} (N = {posterior.n}); {test}."


def _format_ratios(estimates: Sequence[GroupEstimate]) -> str:
    if len(estimates) <= _MAX_HEADLINE_ESTIMATES:
        return "is " + format_list(
            f"{estimate.format_ratio()} in {estimate.name}" for estimate in estimates
        )
    low, *_, high = sorted(estimates, key=lambda estimate: estimate.posterior.ratio)
    return f"runs from {low.format_ratio()} in {low.name} to {high.format_ratio()} in {high.name}"


def _format_test_summary(estimates: Sequence[GroupEstimate]) -> str:
    names = [estimate.name for estimate in estimates if estimate.posterior.rejects_one_group]
    if not names:
        scope = "either" if len(estimates) == 2 else "any"
        return f"dimorphism is not significant in {scope}"
    if len(names) == len(estimates):
        scope = "each"
    elif len(names) == 1:
        scope = f"{names[0]} alone"
    else:
        scope = f"{len(names)} of the {len(estimates)}"
    return f"dimorphism is significant in {scope}"


def _to_percent(fraction: float | None) -> float | None:
    return None if fraction is None else 100 * fraction


def _format_sex(p_male: float) -> str:
    return "" if np.isnan(p_male) else {1.0: "M", 0.0: "F"}.get(p_male, f"{p_male:.0%} male")
