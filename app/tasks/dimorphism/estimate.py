"""Estimate dimorphism from specimens of unknown sex."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

import morpho_core as mc
from morpho_core.dimorphism.analysis import estimate_dimorphism
from morpho_core.dimorphism.inputs.candidates import (
    compute_missing_fraction,
    has_both_sexes,
    is_comparable,
)
from morpho_core.dimorphism.inputs.columns import find_size_columns
from morpho_core.dimorphism.inputs.measurements import list_groups_and_elements
from morpho_core.dimorphism.inputs.options import InputOptions
from morpho_core.dimorphism.inputs.variables import select_default_variable
from morpho_core.dimorphism.plot_data import tabulate_posterior
from morpho_core.dimorphism.result import DimorphismResult, GroupEstimate
from morpho_core.dimorphism.settings import MAX_SIMULATED_SIZE, DimorphismSettings
from morpho_core.dimorphism.simulation import design_matching_simulation
from morpho_core.model.groups import index_groups
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from ..base import Chart, Inputs, RunNext, Task, TaskInput
from .scoring import USED_PARTS

_MAX_OVERVIEW_ESTIMATES = 30


def _score_measurements(sample: Sample, chosen: Inputs) -> float:
    if sample.landmark_count:
        return 1 if len(sample) > 1 else 0
    if find_size_columns(sample):
        return 2
    # A new table has no numbers yet.
    return 0.5 if sample.columns and not sample.has_meshes else 0


def _score_reference(sample: Sample, chosen: Inputs) -> float:
    measurements = chosen["measurements"]
    if measurements is None or not has_both_sexes(sample):
        return 0
    return 1 if is_comparable(sample, measurements) else 0


def _paginate_overview(result: DimorphismResult) -> dict[str, list[str]]:
    """Return the estimates' names for each overview chart, few enough to be labelled."""
    names = [estimate.name for estimate in result.estimates]
    if len(names) <= _MAX_OVERVIEW_ESTIMATES:
        return {"Estimators": names}
    groups = index_groups(estimate.group for estimate in result.estimates)
    if 1 < len(groups) < len(names):
        return {
            f"Estimators, {group}": [names[index] for index in indices]
            for group, indices in groups.items()
        }
    pages = list(batched(names, _MAX_OVERVIEW_ESTIMATES, strict=False))
    return {
        f"Estimators, {number} of {len(pages)}": list(page) for number, page in enumerate(pages, 1)
    }


def _paginate_posteriors(result: DimorphismResult) -> dict[str, list[GroupEstimate]]:
    """Return the estimates of each posterior chart, by the suffix of its title."""
    # Imported here, so that a command without figures does not load matplotlib.
    from morpho_core.figures.dimorphism.posterior import MAX_POSTERIOR_PANELS

    estimates = result.estimates
    groups = index_groups(estimate.group for estimate in estimates)
    sections = {"": list(range(len(estimates)))}
    if len(estimates) > MAX_POSTERIOR_PANELS and 1 < len(groups) <= len(estimates) / 2:
        sections = {f", {group}": indices for group, indices in groups.items()}
    pages = {}
    for suffix, indices in sections.items():
        page_count = math.ceil(len(indices) / MAX_POSTERIOR_PANELS)
        for number, page in enumerate(np.array_split(indices, page_count), 1):
            numbering = f", {number} of {page_count}" if page_count > 1 else ""
            pages[suffix + numbering] = [estimates[index] for index in page]
    return pages


def _list_single_posteriors(result: DimorphismResult) -> list[Chart]:
    """Return a chart for each estimate, all with the same axes."""
    names = [estimate.name for estimate in result.estimates]
    return [
        Chart(
            f"Posterior of {estimate.name}",
            partial(mc.posterior_figure, result, [estimate.name], names),
            partial(tabulate_posterior, [estimate], result.select_taxa([estimate.variable])),
            is_excerpt=True,
        )
        for estimate in result.estimates
    ]


class EstimateDimorphismTask(Task[DimorphismSettings, DimorphismResult]):
    title = "Estimate dimorphism"
    help = "How much larger males were than females, from sizes of unknown sex (pdPeak)."
    job = "dimorphism"
    live = True
    inputs = (
        TaskInput(
            "measurements",
            "Measurements",
            "A table with a row for each specimen, or landmarks for their centroid sizes.",
            "a table of measurements, or a sample of landmarks",
            _score_measurements,
            uses=USED_PARTS,
        ),
        TaskInput(
            "reference",
            "Known-sex taxa",
            "A table of the same measurement with a Sex column. Its groups are marked in the "
            "figure.",
            "a table of the same measurement with a Sex column",
            _score_reference,
            uses=USED_PARTS,
            optional=True,
        ),
    )
    settings = DimorphismSettings
    page = "dimorphism"

    def run(
        self, inputs: Inputs, settings: DimorphismSettings, progress: Progress
    ) -> DimorphismResult:
        return estimate_dimorphism(inputs["measurements"], settings, inputs["reference"], progress)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated canines": mc.simulated_canines()}

    def list_option_names(
        self, inputs: Inputs, values: Mapping[str, Any]
    ) -> Mapping[str, Sequence[str]]:
        groups: list[str] = []
        elements: list[str] = []
        if sample := inputs["measurements"]:
            variable, group = (
                title if (title := values.get(name, "")) in sample.columns else ""
                for name in ("variable", "group")
            )
            options = InputOptions(group=group, pool=values.get("pool", False))
            titles = [variable or select_default_variable(sample)]
            groups, elements = list_groups_and_elements(sample, titles, options)
        return {
            "selected_groups": groups if len(groups) > 1 else (),
            "selected_elements": elements if len(elements) > 1 else (),
        }

    def get_advice(self, inputs: Inputs, settings: DimorphismSettings) -> str:
        variable = "" if settings.variable else select_default_variable(inputs["measurements"])
        live_hint = "Once run, the result follows every edit and tick."
        text = f"The variable is {variable}. {live_hint}" if variable else live_hint
        if compute_missing_fraction(inputs["measurements"]) > 0.5:
            text += "\n\nMost cells are empty. To use all variables at once, choose Dimorphism of "
            text += "partial skeletons."
        return text

    def get_label(self, result: DimorphismResult) -> str:
        return "pdPeak"

    def list_charts(self, result: DimorphismResult, focus: str) -> Sequence[Chart]:
        pages, charts = _paginate_posteriors(result), []
        for suffix, page_estimates in pages.items():
            names = [estimate.name for estimate in page_estimates]
            taxa = result.select_taxa([estimate.variable for estimate in page_estimates])
            charts += [
                Chart(
                    f"Posterior{suffix}",
                    partial(mc.posterior_figure, result, names),
                    partial(tabulate_posterior, page_estimates, taxa),
                ),
                Chart(
                    f"Specimens{suffix}",
                    partial(mc.sexes_figure, result, names),
                    result.tabulate_specimens,
                ),
            ]
        overviews = [
            Chart(
                title, partial(mc.ratios_figure, result, names), result.tabulate_classical_estimates
            )
            for title, names in _paginate_overview(result).items()
        ]
        if result.blind_estimates:
            draw = partial(mc.recorded_sexes_figure, result)
            overviews.append(Chart("Against recorded sexes", draw, result.tabulate_recorded_sexes))
        has_excerpts = 1 < len(result.estimates) <= _MAX_OVERVIEW_ESTIMATES
        excerpts = _list_single_posteriors(result) if has_excerpts else []
        return (overviews + charts if len(pages) > 1 else charts + overviews) + excerpts

    def list_follow_ups(self, result: DimorphismResult, focus: str) -> Sequence[RunNext]:
        """For the selected specimen's sample, or else the first."""
        matches = (estimate for estimate in result.estimates if focus in estimate.specimens)
        estimate = next(matches, result.estimates[0])
        if estimate.posterior.n > MAX_SIMULATED_SIZE:
            return ()
        title = f"How far can I trust this at N = {estimate.posterior.n}?"
        settings = design_matching_simulation(estimate.posterior)
        return [RunNext(title, "dimorphism_simulation", {}, dict(settings))]
