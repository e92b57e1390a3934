"""How the statistics of an analysis vary over posterior draws of estimated landmarks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from morpho_core.model.errors import format_count, format_list
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

# A conclusion holds if at least this fraction of the draws reach it.
MIN_AGREEMENT = 0.95
_MAX_QUOTED_NAMES = 2


class Statistic(NamedTuple):
    """A number that is followed over draws. Its `name` is unique, and the same in every draw.

    Its conclusion is `outcome`, such as an assigned group, or else whether P is significant.
    """

    name: str
    value: float
    p_value: float | None = None
    outcome: str = ""

    @property
    def conclusion(self) -> str:
        if self.outcome or self.p_value is None:
            return self.outcome
        return "significant" if self.p_value <= SIGNIFICANCE_LEVEL else "not significant"


@dataclass(frozen=True)
class StatisticRange:
    """One statistic in every draw, and from the preserved landmarks alone."""

    name: Annotated[str, stored_as("name")]
    values: Annotated[tuple[float, ...], stored_as("values")]
    p_values: Annotated[tuple[float, ...], stored_as("p_values")]
    conclusion: Annotated[str, stored_as("conclusion")]
    agreement: Annotated[float, stored_as("agreement")]
    preserved_value: Annotated[float | None, stored_as("preserved_value")]
    preserved_p_value: Annotated[float | None, stored_as("preserved_p_value")]
    preserved_conclusion: Annotated[str, stored_as("preserved_conclusion")]

    @property
    def holds(self) -> bool:
        """Whether the draws agree, and the preserved landmarks do not contradict them."""
        is_contradicted = self.preserved_conclusion not in ("", self.conclusion)
        return self.agreement >= MIN_AGREEMENT and not is_contradicted


@dataclass(frozen=True)
class FossilSensitivity:
    """An analysis repeated over posterior draws of the estimated landmarks.

    Parameters
    ----------
    specimens : tuple of str
        The specimens that have estimated landmarks.
    draw_count : int
        The number of repetitions.
    reference_count : int
        The number of complete specimens that the posterior is based on.
    preserved_landmark_count : int
        The number of landmarks preserved in every specimen, or 0 if they could not be analysed.
    ranges : tuple
        For each statistic: its `name`, its `values` and `p_values` in the draws, its
        `preserved_value` and `preserved_p_value`, its `conclusion`, and whether that `holds`.
    """

    specimens: Annotated[tuple[str, ...], stored_as("specimens")]
    draw_count: Annotated[int, stored_as("draw_count")]
    reference_count: Annotated[int, stored_as("reference_count")]
    preserved_landmark_count: Annotated[int, stored_as("preserved_landmark_count")]
    ranges: Annotated[tuple[StatisticRange, ...], stored_as("ranges")]

    def describe_verdict(self) -> str:
        draws = (
            f"{self.draw_count} draws of the estimated landmarks of "
            f"{format_count(len(self.specimens), 'specimen')}"
        )
        tested = [statistic for statistic in self.ranges if statistic.conclusion]
        if not tested:
            return f"The table “Estimated landmarks” gives the ranges over {draws}."
        sentences = []
        if varying := [row.name for row in tested if row.agreement < MIN_AGREEMENT]:
            verdict = f"the conclusion varies for {_quote_names(varying)}"
            if len(varying) > _MAX_QUOTED_NAMES:
                verdict = (
                    f"{len(varying)} of {len(tested)} conclusions vary: see the table “Estimated "
                    "landmarks”"
                )
            sentences.append(f"Over {draws}, {verdict}.")
        if differing := [row.name for row in tested if not row.holds and row.name not in varying]:
            sentences.append(
                "The preserved landmarks alone give another conclusion for "
                f"{_quote_names(differing)}."
            )
        if sentences:
            return " ".join(sentences)
        preserved = ", and on preserved landmarks alone" if self.preserved_landmark_count else ""
        return f"Every conclusion holds over {draws}{preserved}."

    def describe_procedure(self) -> str:
        text = (
            f"The estimated landmarks of {format_list(self.specimens)} were not taken as observed: "
            f"they were drawn {self.draw_count} times from their posterior under a Bayesian shape "
            f"model of the {format_count(self.reference_count, 'complete specimen')}, and the "
            "analysis was repeated for each draw. The values reported are those of the draw "
            "nearest the median of all statistics."
        )
        if self.preserved_landmark_count:
            text += (
                f" It was also repeated on the {self.preserved_landmark_count} landmarks that are "
                "preserved in every specimen."
            )
        return text

    def tabulate_ranges(self) -> Table:
        columns = ["Statistic", "Median", "Lowest", "Highest", "Lowest P", "Highest P"]
        columns += ["Preserved only", "P, preserved only", "Conclusion", "Draws agreeing (%)"]
        rows = [
            (
                statistic.name,
                float(np.median(statistic.values)),
                min(statistic.values),
                max(statistic.values),
                min(statistic.p_values, default=None),
                max(statistic.p_values, default=None),
                statistic.preserved_value,
                statistic.preserved_p_value,
                statistic.conclusion,
                100 * statistic.agreement if statistic.conclusion else None,
                ("yes" if statistic.holds else "no") if statistic.conclusion else "",
            )
            for statistic in self.ranges
        ]
        return Table("Estimated landmarks", [*columns, "Robust to missing data"], rows)


def _quote_names(names: Sequence[str]) -> str:
    return format_list((f"“{name}”" for name in names), _MAX_QUOTED_NAMES)


def collect_ranges(
    draws: Sequence[Sequence[Statistic]], preserved: Sequence[Statistic]
) -> tuple[StatisticRange, ...]:
    """Match the statistics of all `draws`, and of the `preserved` landmarks, by name."""
    by_name: dict[str, list[Statistic]] = {}
    for draw in draws:
        for statistic in draw:
            by_name.setdefault(statistic.name, []).append(statistic)
    preserved_by_name = {statistic.name: statistic for statistic in preserved}
    ranges = []
    for name, statistics in by_name.items():
        conclusions = Counter(statistic.conclusion for statistic in statistics)
        conclusion, count = conclusions.most_common(1)[0]
        baseline = preserved_by_name.get(name)
        ranges.append(
            StatisticRange(
                name,
                tuple(float(statistic.value) for statistic in statistics),
                tuple(float(p) for statistic in statistics if (p := statistic.p_value) is not None),
                conclusion,
                count / len(draws),
                float(baseline.value) if baseline else None,
                baseline.p_value if baseline else None,
                baseline.conclusion if baseline else "",
            )
        )
    return tuple(ranges)


def find_median_draw(ranges: Sequence[StatisticRange], draw_count: int) -> int:
    """Return the index of the draw whose statistics have the most central ranks."""
    values = [statistic.values for statistic in ranges if len(statistic.values) == draw_count]
    if not values:
        return 0
    ranks = np.argsort(np.argsort(values, axis=1), axis=1)
    return int(((ranks - (draw_count - 1) / 2) ** 2).sum(axis=0).argmin())
