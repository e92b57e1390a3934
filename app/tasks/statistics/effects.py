"""The charts and 3D views of results that store scatters and contrasts of shape."""

from collections.abc import Sequence
from functools import partial

import morpho_core as mc
from morpho_core.morphometrics.common.plot_data import ScatterData
from morpho_core.morphometrics.linear.result import AnovaResult

from ..base import Chart


def list_scatter_charts(scatters: Sequence[ScatterData]) -> list[Chart]:
    return [
        Chart(scatter.title, partial(mc.plot_scatter, scatter), scatter.tabulate_points)
        for scatter in scatters
    ]


def create_anova_chart(result: AnovaResult) -> Chart:
    return Chart("Effects", partial(mc.plot_anova, result), result.tabulate_anova)
