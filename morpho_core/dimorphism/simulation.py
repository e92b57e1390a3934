"""How the estimators behave on samples of known dimorphism (Sasaki et al. 2021, Figs. 3 and 4)."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.dimorphism.estimators.calibration import compute_one_group_p
from morpho_core.dimorphism.estimators.classical import (
    estimate_bdi_ratio,
    estimate_cvm_ratio,
    estimate_mm_ratio,
)
from morpho_core.dimorphism.estimators.joint import standardize_logs
from morpho_core.dimorphism.estimators.likelihood_ratio import compute_likelihood_ratios
from morpho_core.dimorphism.estimators.posterior import Posterior
from morpho_core.dimorphism.estimators.posterior_batch import PosteriorBatch
from morpho_core.dimorphism.estimators.prior import SexPrior
from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result
from morpho_core.model.table import Cell, Table
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

from .formatting import ESTIMATOR_PHRASES, find_citations
from .populations import SimulationCondition
from .result import HDI_LEVELS
from .settings import (
    DEPARTURE_TITLES,
    ESTIMATOR_TITLES,
    PAPER_RATIOS,
    Departure,
    SimulationSettings,
)

MAX_SIMULATED_SAMPLES = 5_000_000
MAX_PANELS = 36
_VALUE_BATCH_SIZE = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class DimorphismSimulation(Result):
    """The first five arrays are (conditions, estimators): pdPeak, MM, BDI and CVM.

    `errors` are the paper's standard errors, the root mean square distance from the truth.
    `coverage` is (conditions, 2), for pdPeak's 68% and 95% intervals, and `power` is the fraction
    of samples in which the test finds two sexes. Both are NaN unless `settings.intervals` is set.
    """

    kind: ClassVar[str] = "dimorphism simulation"

    settings: Annotated[SimulationSettings, stored_as("settings")]
    conditions: Annotated[tuple[SimulationCondition, ...], stored_as("conditions")]
    means: Annotated[FloatArray, stored_as("means")]
    sds: Annotated[FloatArray, stored_as("sds")]
    fifth_percentiles: Annotated[FloatArray, stored_as("fifth_percentiles")]
    ninety_fifth_percentiles: Annotated[FloatArray, stored_as("ninety_fifth_percentiles")]
    errors: Annotated[FloatArray, stored_as("errors")]
    coverage: Annotated[FloatArray, stored_as("coverage")]
    power: Annotated[FloatArray, stored_as("power")]

    @property
    def panels(self) -> dict[str, list[int]]:
        """The conditions that differ only in their true ratio, under a title."""
        has_departures = any(condition.departure != "none" for condition in self.conditions)
        is_varied = len({(condition.size, condition.cv) for condition in self.conditions}) > 1
        panels: dict[str, list[int]] = {}
        for row, condition in enumerate(self.conditions):
            lines = [DEPARTURE_TITLES[condition.departure]] if has_departures else []
            if is_varied or not has_departures:
                lines.append(f"N = {condition.size}, CV {100 * condition.cv:g}%")
            panels.setdefault("\n".join(lines), []).append(row)
        return panels

    def headline(self) -> str:
        errors, panels = self.errors[:, 0], self.panels
        scope = f"At {next(iter(panels))}" if len(panels) == 1 else "Over these conditions"
        text = f"{scope}, pdPeak's standard error is {_format_range(errors, '.2f')}"
        if self.settings.intervals:
            coverage = _format_range(self.coverage[:, 1], ".0%")
            text += f", and its 95% interval holds the truth in {coverage} of samples"
        return text + "."

    def explain_result(self) -> str:
        ratios = np.array([condition.ratio for condition in self.conditions])
        sentences = []
        if (ratios == 1).any():
            average = _format_range(self.means[ratios == 1, 0], ".2f")
            sentences.append(f"With no dimorphism at all, the peak averages {average}.")
        if self.settings.intervals and ratios.max() > 1:
            power = _format_range(self.power[ratios == ratios.max()], ".0%")
            sentences.append(
                f"At a true ratio of {ratios.max():g}, dimorphism is detected in {power} of "
                "samples."
            )
        return " ".join(sentences)

    def tables(self) -> list[Table]:
        tables = [self.tabulate_estimates()]
        if self.settings.intervals:
            tables.append(self.tabulate_intervals())
        return tables

    def tabulate_estimates(self) -> Table:
        columns = [*_CONDITION_COLUMNS, "Estimator", "Mean", "Bias", "5th percentile"]
        columns += ["95th percentile", "SD", "Standard error"]
        bias = self.means - [[condition.ratio] for condition in self.conditions]
        percentiles = self.fifth_percentiles, self.ninety_fifth_percentiles
        numbers = np.stack([self.means, bias, *percentiles, self.sds, self.errors], axis=-1)
        rows = [
            [*_format_condition(condition), title, *values]
            for condition, block in zip(self.conditions, numbers.tolist(), strict=True)
            for title, values in zip(ESTIMATOR_TITLES.values(), block, strict=True)
        ]
        return Table("Simulated estimates", columns, rows)

    def tabulate_intervals(self) -> Table:
        columns = [*_CONDITION_COLUMNS, *(f"In the {level:.0%} HDI (%)" for level in HDI_LEVELS)]
        percentages = 100 * np.column_stack([self.coverage, self.power])
        rows = [
            [*_format_condition(condition), *row]
            for condition, row in zip(self.conditions, percentages.tolist(), strict=True)
        ]
        return Table("Coverage and power", [*columns, "Dimorphism detected (%)"], rows)

    def describe_procedure(self) -> str:
        sizes = _format_distinct(condition.size for condition in self.conditions)
        cvs = _format_distinct(100 * condition.cv for condition in self.conditions)
        ratios = _format_distinct(condition.ratio for condition in self.conditions)
        text = (
            f"Following Sasaki et al. (2021), {self.settings.samples:,} samples were simulated for "
            f"each combination of sample size ({sizes}), within-sex CV ({cvs}%) and male/female "
            f"ratio ({ratios}). Sizes were log-normal within each sex, and each specimen was male "
            "with probability 0.5. "
        )
        if any(condition.departure != "none" for condition in self.conditions):
            text += (
                "Eight further conditions made the SD of the males' logs twice or half that of the "
                "females, gave each sex's logs a skewness of +1 or −1 (a gamma distribution), or "
                "made the share of males 0.7 or 0.3. "
            )
        estimators = format_list(["pdPeak", *ESTIMATOR_PHRASES.values()])
        return f"{text}Each ratio was estimated by {estimators}."

    def list_citations(self) -> list[str]:
        return find_citations(self.describe_procedure())


_CONDITION_COLUMNS = ("Condition", "N", "Within-sex CV (%)", "True ratio")


def _format_condition(condition: SimulationCondition) -> list[Cell]:
    title = DEPARTURE_TITLES[condition.departure]
    return [title, condition.size, round(100 * condition.cv, 9), condition.ratio]


def _format_distinct(values: Iterable[float]) -> str:
    return format_list((f"{value:g}" for value in sorted(set(values))), 15)


def _format_range(values: FloatArray, format_spec: str) -> str:
    return " to ".join(
        dict.fromkeys(format(end, format_spec) for end in (values.min(), values.max()))
    )


def simulate_dimorphism(
    settings: SimulationSettings | None = None, progress: Progress = SILENT
) -> DimorphismSimulation:
    """Measure the bias and error of pdPeak, MM, BDI and CVM on simulated samples.

    Parameters
    ----------
    settings : SimulationSettings, optional
        The design. The default has N = 15, a within-sex CV of 8% and ratios from 1 to 1.3.
    progress : Progress, optional
        Receives progress, and can cancel the simulation.

    Returns
    -------
    DimorphismSimulation
        For each condition, each estimator's mean, percentiles and error, and pdPeak's interval
        coverage and test power.

    References
    ----------
    Sasaki et al. (2021), PNAS 118: e2113943118, Figures 3 and 4.

    Examples
    --------
    >>> import morpho_core as mc
    >>> design = mc.SimulationSettings(sizes=(12,), ratios=(1, 1.2), samples=20)
    >>> mc.simulate_dimorphism(design).means.shape
    (2, 4)
    """
    settings = settings or SimulationSettings()
    conditions = build_conditions(settings)
    batches = []
    for row, condition in enumerate(conditions):
        batch_size = min(500, _VALUE_BATCH_SIZE // condition.size)
        for start in range(0, settings.samples, batch_size):
            batches.append((row, start, min(batch_size, settings.samples - start)))

    def simulate_batch(batch: tuple[int, int, int]) -> FloatArray:
        row, start, sample_count = batch
        logs = conditions[row].draw_logs(
            sample_count, np.random.default_rng([settings.seed, row, start])
        )
        return _compute_outcomes(logs, conditions[row].ratio, settings.intervals)

    outcomes = np.concatenate(
        map_in_parallel(simulate_batch, batches, progress, "Simulating samples")
    )
    outcomes = outcomes.reshape(len(conditions), settings.samples, -1)
    estimates, fractions = outcomes[..., :4], outcomes[..., 4:].mean(axis=1)
    true_ratio = np.array([condition.ratio for condition in conditions])[:, None, None]
    low, high = np.quantile(estimates, [0.05, 0.95], axis=1)
    return DimorphismSimulation(
        settings=settings,
        inputs={},
        conditions=conditions,
        means=estimates.mean(axis=1),
        sds=estimates.std(axis=1, ddof=1),
        fifth_percentiles=low,
        ninety_fifth_percentiles=high,
        errors=np.sqrt(np.mean((estimates - true_ratio) ** 2, axis=1)),
        coverage=fractions[:, :2],
        power=fractions[:, 2],
    )


def design_matching_simulation(posterior: Posterior) -> SimulationSettings:
    """Return settings with the N and CV of `posterior`, and ratios from 1 to beyond its mode."""
    ratios = np.minimum(posterior.ratio ** np.linspace(0, 1.75, 8), 100)
    decimals = 2 if posterior.ratio > 1.04 else 4
    cv = float(np.clip(100 * posterior.wsx_cv, 0.01, 100))
    return SimulationSettings(
        sizes=(posterior.n,),
        cvs=(float(f"{cv:.2g}"),),
        ratios=tuple(np.unique(ratios.round(decimals)).tolist()),
        # Fewer replicates at large N keep the run time to seconds.
        samples=int(np.clip(round(40_000 / posterior.n, -2), 200, 1000)),
    )


def build_conditions(settings: SimulationSettings) -> tuple[SimulationCondition, ...]:
    """Return the conditions of the design, or raise `MorphoError` past the limits."""
    sizes, cvs, ratios, has_departures = {
        "own": (settings.sizes, settings.cvs, settings.ratios, settings.departures),
        "concordant": ((10, 15, 30), (5.0, 8.0), PAPER_RATIOS, False),
        "disconcordant": ((15,), (8.0,), PAPER_RATIOS, True),
    }[settings.design]
    departures: list[Departure] = list(DEPARTURE_TITLES) if has_departures else ["none"]
    panels = list(product(sorted(set(cvs)), sorted(set(sizes)), departures))
    if not (panels and ratios):
        raise MorphoError("Give at least one sample size, one CV and one ratio.")
    if (
        len(panels) > MAX_PANELS
        or len(panels) * len(ratios) * settings.samples > MAX_SIMULATED_SAMPLES
    ):
        raise MorphoError(
            f"A simulation is limited to {MAX_SIMULATED_SAMPLES:,} samples in all, and "
            f"{MAX_PANELS} combinations of size, CV and condition."
        )
    return tuple(
        SimulationCondition(departure, size, cv / 100, ratio)
        for cv, size, departure in panels
        for ratio in sorted(set(ratios))
    )


def _compute_outcomes(logs: FloatArray, true_ratio: float, intervals: bool) -> FloatArray:
    """For each sample the four estimates, whether each interval holds the truth, and the test."""
    sizes, posteriors = np.exp(logs), PosteriorBatch(logs)
    estimates = [
        posteriors.compute_peak_ratios(),
        estimate_mm_ratio(sizes),
        estimate_bdi_ratio(sizes),
        estimate_cvm_ratio(sizes),
    ]
    indicators = np.full((len(logs), 3), np.nan)
    if intervals:
        prior = SexPrior(np.full(logs.shape[1], 0.5))
        ratios = compute_likelihood_ratios(standardize_logs(logs)[0], prior.compute_probabilities())
        indicators[:, :2] = posteriors.compute_covering_levels(true_ratio)[:, None] <= HDI_LEVELS
        indicators[:, 2] = compute_one_group_p(ratios, prior) <= SIGNIFICANCE_LEVEL
    return np.column_stack([*estimates, indicators])
