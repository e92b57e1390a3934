"""The result of `resampling_test`, with its tables and text."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.result import Result
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

from .formatting import ESTIMATOR_PHRASES, find_citations
from .settings import ESTIMATOR_TITLES, ResamplingSettings

_SCHEME_PHRASES = {
    "two-stage": "with replacement, each from a new bootstrap sample of",
    "with-replacement": "with replacement from",
    "without-replacement": "without replacement from",
}


@dataclass(frozen=True, eq=False)
class ResamplingComparison:
    """One fossil sample against one living species, on the variables that they share."""

    fossil: Annotated[str, stored_as("fossil")]
    living: Annotated[str, stored_as("living")]
    variables: Annotated[tuple[str, ...], stored_as("variables")]
    fossil_count: Annotated[int, stored_as("fossil_count")]
    living_count: Annotated[int, stored_as("living_count")]
    ratio: Annotated[float, stored_as("ratio")]
    draws: Annotated[FloatArray, stored_as("draws")]

    @property
    def p_greater(self) -> float:
        """The fraction of draws at least as dimorphic as the fossils."""
        return compute_upper_tail_p(self.draws, self.ratio)

    @property
    def p_less(self) -> float:
        return compute_upper_tail_p(-self.draws, -self.ratio)

    @property
    def p_two_sided(self) -> float:
        return compute_two_sided_p(self.draws, self.ratio)

    @property
    def verdict(self) -> str:
        if self.p_two_sided > SIGNIFICANCE_LEVEL:
            return "does not differ significantly from"
        return f"is {'more' if self.p_greater < self.p_less else 'less'} dimorphic than"


@dataclass(frozen=True)
class FossilContrast:
    """Two fossil samples on the variables that they share, and how often two samples of one
    living species, with their sizes and missing values, differ as much."""

    fossils: Annotated[tuple[str, str], stored_as("fossils")]
    living: Annotated[str, stored_as("living")]
    variables: Annotated[tuple[str, ...], stored_as("variables")]
    ratios: Annotated[tuple[float, float], stored_as("ratios")]
    p_two_sided: Annotated[float, stored_as("p_two_sided")]


@dataclass(frozen=True, eq=False, kw_only=True)
class ResamplingTest(Result):
    kind: ClassVar[str] = "dimorphism resampling"

    settings: Annotated[ResamplingSettings, stored_as("settings")]
    comparisons: Annotated[tuple[ResamplingComparison, ...], stored_as("comparisons")]
    contrasts: Annotated[tuple[FossilContrast, ...], stored_as("contrasts")] = ()
    preparation: Annotated[tuple[str, ...], stored_as("preparation")] = ()

    @property
    def comparisons_by_fossil(self) -> dict[str, list[ResamplingComparison]]:
        grouped: dict[str, list[ResamplingComparison]] = {}
        for comparison in self.comparisons:
            grouped.setdefault(comparison.fossil, []).append(comparison)
        return grouped

    def headline(self) -> str:
        fossils_by_findings: dict[tuple[tuple[str, str], ...], list[str]] = {}
        for fossil, comparisons in list(self.comparisons_by_fossil.items())[:3]:
            verdicts = sorted({comparison.verdict for comparison in comparisons}, reverse=True)
            findings = tuple(
                (
                    verdict,
                    format_list(
                        comparison.living
                        for comparison in comparisons
                        if comparison.verdict == verdict
                    ),
                )
                for verdict in verdicts
            )
            fossils_by_findings.setdefault(findings, []).append(fossil)
        clauses = []
        for findings, fossils in fossils_by_findings.items():
            subject = f"Each of {format_list(fossils)}" if len(fossils) > 1 else fossils[0]
            clauses.append(f"{subject} {', and '.join(map(' '.join, findings))}")
        return "; ".join(clauses) + "."

    def explain_result(self) -> str:
        return (
            f"{self._format_contrast()}Each living species was drawn {self.settings.draws:,} "
            "times, with the fossils' sample size and missing values. The tests are two-sided at "
            f"{SIGNIFICANCE_LEVEL:.0%}, with no correction for their number."
        )

    def _format_contrast(self) -> str:
        """The largest p decides, since no one living species is known to be the right model."""
        if len({contrast.fossils for contrast in self.contrasts}) != 1:
            return ""
        weakest = max(self.contrasts, key=lambda contrast: contrast.p_two_sided)
        first, second = (
            f"{name} ({ratio:.2f})"
            for name, ratio in zip(weakest.fossils, weakest.ratios, strict=True)
        )
        p_text = f"{weakest.p_two_sided:.2g}"
        if weakest.p_two_sided > SIGNIFICANCE_LEVEL:
            if (
                min_p := min(contrast.p_two_sided for contrast in self.contrasts)
            ) <= SIGNIFICANCE_LEVEL:
                p_text += f", but down to {min_p:.2g} for other species"
            finding = (
                f"do not differ significantly: samples of {weakest.living} differ as much "
                f"(p = {p_text})"
            )
        else:
            finding = f"differ more than samples of any one of these species do (p ≤ {p_text})"
        basis = format_count(len(weakest.variables), "shared variable")
        return f"On {basis}, {first} and {second} {finding}. "

    def tables(self) -> list[Table]:
        columns = ["Fossils", "Living species", "Fossil ratio", "Median of draws", "2.5%", "97.5%"]
        columns += ["p, two-sided", "p, fossils greater", "p, fossils less"]
        columns += ["Fossil specimens", "Living specimens", "Variables"]
        rows: list[tuple[Any, ...]] = [
            (
                *(comparison.fossil, comparison.living, comparison.ratio),
                *np.quantile(comparison.draws, [0.5, 0.025, 0.975]).tolist(),
                *(comparison.p_two_sided, comparison.p_greater, comparison.p_less),
                *(
                    comparison.fossil_count,
                    comparison.living_count,
                    ", ".join(comparison.variables),
                ),
            )
            for comparison in self.comparisons
        ]
        tables = [Table("Resampling test", columns, rows)]
        return [*tables, self._tabulate_contrasts()] if self.contrasts else tables

    def _tabulate_contrasts(self) -> Table:
        columns = ["First", "Second", "Ratio of first", "Ratio of second", "Both drawn from"]
        rows: list[tuple[Any, ...]] = [
            (
                *contrast.fossils,
                *contrast.ratios,
                contrast.living,
                contrast.p_two_sided,
                ", ".join(contrast.variables),
            )
            for contrast in self.contrasts
        ]
        return Table("Between the fossils", [*columns, "p, two-sided", "Variables"], rows)

    def tabulate_draws(self) -> Table:
        columns = [
            f"{comparison.living}, as {comparison.fossil}" for comparison in self.comparisons
        ]
        draws = np.column_stack([comparison.draws for comparison in self.comparisons])
        return Table(f"{ESTIMATOR_TITLES[self.settings.estimator]} draws", columns, draws.tolist())

    def describe_procedure(self) -> str:
        fossils = (
            f"{name} (N = {max(comparison.fossil_count for comparison in comparisons)})"
            for name, comparisons in self.comparisons_by_fossil.items()
        )
        # The count differs between fossil groups when they preserve different variables.
        living_counts: dict[str, set[int]] = {}
        for comparison in self.comparisons:
            living_counts.setdefault(comparison.living, set()).add(comparison.living_count)
        species = (
            f"{name} (N = {_format_count_range(counts)})" for name, counts in living_counts.items()
        )
        sentences = [
            f"Dimorphism in {format_list(fossils, 12)} was estimated by the geometric mean method "
            f"(Gordon et al. 2008) and {ESTIMATOR_PHRASES[self.settings.estimator]} on logs. It "
            f"was compared with {self.settings.draws:,} draws "
            f"{_SCHEME_PHRASES[self.settings.scheme]} each of {format_list(species, 12)}. Each "
            "draw had as many individuals as the fossil sample, and the same values missing. Each "
            "comparison used the variables that the species share and that have at least two "
            "fossil values, and the living individuals that are complete in them.",
            *self.preparation,
        ]
        if self.contrasts:
            sentences.append(
                "The difference in log ratio between two fossil samples, on the variables that "
                "they share, was compared with that between two such draws from one living species."
            )
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return find_citations(self.describe_procedure())


def _format_count_range(counts: set[int]) -> str:
    return f"{min(counts)} to {max(counts)}" if len(counts) > 1 else str(min(counts))


def compute_upper_tail_p(draws: FloatArray, observed: float) -> float:
    """The observation counts as one of the draws."""
    return float((np.sum(draws >= observed - 1e-12) + 1) / (len(draws) + 1))


def compute_two_sided_p(draws: FloatArray, observed: float) -> float:
    return min(
        1.0, 2 * compute_upper_tail_p(draws, observed), 2 * compute_upper_tail_p(-draws, -observed)
    )
