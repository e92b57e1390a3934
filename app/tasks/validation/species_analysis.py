"""Remove each landmark in turn, and estimate it within and across species."""

from collections.abc import Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.reconstruction.validation.species_analysis import SpeciesErrors, SpeciesSettings

from ..base import Chart, Inputs
from .experiment_task import ExperimentTask, create_charts_in_both_scales


class ErrorBySpecies(ExperimentTask[SpeciesSettings, SpeciesErrors]):
    title = "Error by species"
    help = "Remove each landmark in turn, and estimate it within and across species."
    settings = SpeciesSettings

    def run(self, inputs: Inputs, settings: SpeciesSettings, progress: Progress) -> SpeciesErrors:
        return mc.error_by_species(inputs["sample"], progress=progress, **dict(settings))

    def list_charts(self, result: SpeciesErrors, focus: str) -> Sequence[Chart]:
        figures = {"Within and across": partial(mc.species_errors_figure, result)}
        return create_charts_in_both_scales(figures, result.errors_table)
