"""Linear models, allometry, disparity and trajectories."""

from collections.abc import Sequence
from functools import partial

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.morphometrics.linear.allometry import (
    Allometry,
    AllometrySettings,
    compute_allometry,
)
from morpho_core.morphometrics.linear.analysis import compute_linear_model
from morpho_core.morphometrics.linear.disparity import Disparity, DisparitySettings
from morpho_core.morphometrics.linear.result import LinearModel
from morpho_core.morphometrics.linear.settings import LinearModelSettings
from morpho_core.morphometrics.linear.terms import format_formula
from morpho_core.morphometrics.linear.trajectories import (
    Trajectories,
    TrajectorySettings,
    find_trajectory_columns,
)

from ..base import AddSample, Chart, Inputs
from .common import StatisticsTask
from .effects import create_anova_chart, list_scatter_charts
from .pictures import ShapeChangeTask


class LinearModelTask(ShapeChangeTask[LinearModelSettings, LinearModel]):
    title = "Linear model (Procrustes ANOVA)"
    help = "Test whether shape depends on groups, sex, size or any other column."
    settings = LinearModelSettings
    page = "linear-models"

    def analyze(
        self, inputs: Inputs, settings: LinearModelSettings, progress: Progress
    ) -> LinearModel:
        return compute_linear_model(inputs["sample"], settings, progress)

    def get_advice(self, inputs: Inputs, settings: LinearModelSettings) -> str:
        return f"Model: {format_formula(settings.build_model(inputs['sample']).formula)}"

    def get_label(self, result: LinearModel) -> str:
        return f"model of {format_formula(result.formula)}"

    def list_result_charts(self, result: LinearModel, focus: str) -> Sequence[Chart]:
        return [create_anova_chart(result), *list_scatter_charts(result.scatters)]


class AllometryTask(ShapeChangeTask[AllometrySettings, Allometry]):
    title = "Allometry"
    help = "See how shape changes with size, and make a sample that is corrected for size."
    settings = AllometrySettings
    page = "linear-models"

    def analyze(self, inputs: Inputs, settings: AllometrySettings, progress: Progress) -> Allometry:
        return compute_allometry(inputs["sample"], settings, progress)

    def list_result_charts(self, result: Allometry, focus: str) -> Sequence[Chart]:
        return [*list_scatter_charts(result.scatters), create_anova_chart(result)]

    def list_follow_ups(self, result: Allometry, focus: str) -> Sequence[AddSample]:
        title = "Add size-corrected sample"
        return [AddSample(title, "Size-corrected", lambda: result.corrected_sample)]


class DisparityTask(StatisticsTask[DisparitySettings, Disparity]):
    title = "Disparity"
    help = "Test whether some groups vary more in shape than others."
    settings = DisparitySettings
    page = "linear-models"

    def run(self, inputs: Inputs, settings: DisparitySettings, progress: Progress) -> Disparity:
        return mc.compute_disparity(inputs["sample"], progress=progress, **dict(settings))

    def list_result_charts(self, result: Disparity, focus: str) -> Sequence[Chart]:
        return [Chart("Disparity", partial(mc.plot_disparity, result), result.tabulate_distances)]


class TrajectoryTask(ShapeChangeTask[TrajectorySettings, Trajectories]):
    title = "Trajectories"
    help = "Compare how far, and in which direction, groups change between ages or sexes."
    settings = TrajectorySettings
    page = "linear-models"

    def analyze(
        self, inputs: Inputs, settings: TrajectorySettings, progress: Progress
    ) -> Trajectories:
        return mc.analyze_trajectories(inputs["sample"], progress=progress, **dict(settings))

    def get_advice(self, inputs: Inputs, settings: TrajectorySettings) -> str:
        groups, points = find_trajectory_columns(inputs["sample"], settings)
        return f"A trajectory for each “{groups}”, through each “{points}”."

    def list_result_charts(self, result: Trajectories, focus: str) -> Sequence[Chart]:
        return [*list_scatter_charts(result.scatters), create_anova_chart(result)]
