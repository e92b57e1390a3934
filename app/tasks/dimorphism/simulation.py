"""Simulate how the estimators of dimorphism behave."""

from collections.abc import Mapping, Sequence
from functools import partial

import morpho_core as mc
from morpho_core.dimorphism.settings import SimulationSettings
from morpho_core.dimorphism.simulation import (
    DimorphismSimulation,
    build_conditions,
    simulate_dimorphism,
)
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from ..base import Chart, Inputs, Task


class DimorphismSimulationTask(Task[SimulationSettings, DimorphismSimulation]):
    title = "Simulate the estimators"
    help = "Bias, error and coverage of pdPeak, MM, BDI and CVM on samples of known dimorphism."
    job = "dimorphism"
    inputs = ()
    settings = SimulationSettings
    page = "dimorphism"

    def run(
        self, inputs: Inputs, settings: SimulationSettings, progress: Progress
    ) -> DimorphismSimulation:
        return simulate_dimorphism(settings, progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {}

    def get_advice(self, inputs: Inputs, settings: SimulationSettings) -> str:
        return f"That is {len(build_conditions(settings)) * settings.samples:,} samples in all."

    def get_label(self, result: DimorphismSimulation) -> str:
        if len(result.panels) == 1:
            return f"Simulation, {next(iter(result.panels))}"
        return f"Simulation, {len(result.conditions)} conditions"

    def list_charts(self, result: DimorphismSimulation, focus: str) -> Sequence[Chart]:
        figures = {
            "Estimates": (mc.simulated_estimates_figure, result.tabulate_estimates),
            "Standard error": (mc.simulated_errors_figure, result.tabulate_estimates),
        }
        if result.settings.intervals:
            figures["Coverage and power"] = mc.simulated_coverage_figure, result.tabulate_intervals
        return [
            Chart(title, partial(draw, result), table) for title, (draw, table) in figures.items()
        ]
