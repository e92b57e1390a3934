import numpy as np
import pytest

import morpho_core as mc
from morpho_core.surfaces.dental.result import MAIN_MEASURES
from morpho_core.surfaces.geometry.outline import compute_outline_area


@pytest.fixture(scope="module")
def result():
    return mc.topography(mc.simulated_molars(6, vertices=600))


def test_topography_figure_plots_each_value_and_group_mean(result):
    figure = mc.topography_figure(result)
    assert tuple(axes.get_ylabel() for axes in figure.axes) == MAIN_MEASURES
    group_rows = dict(sorted(result.get_group_rows().items()))
    assert [text.get_text() for text in figure.legends[0].texts] == list(group_rows)
    for axes in figure.axes:
        values = result.values(axes.get_ylabel())
        for position, rows in enumerate(group_rows.values()):
            points, mean_line = axes.collections[2 * position : 2 * position + 2]
            x, y = np.asarray(points.get_offsets()).T
            assert y == pytest.approx(values[rows])
            assert x == pytest.approx(position, abs=0.25)
            assert mean_line.get_segments()[0][:, 1] == pytest.approx(values[rows].mean())


def test_plot_crowns_draws_occlusal_projection_on_shared_scale(result):
    *panels, color_bar = mc.plot_crowns(result, first=4).axes
    assert [axes.get_title() for axes in panels] == list(result.names[4:])
    limit = max(np.quantile(np.abs(tooth.curvature), 0.99) for tooth in result.teeth)
    assert color_bar.get_ylim() == pytest.approx((-limit, limit))
    for axes, tooth in zip(panels, result.teeth[4:], strict=True):
        corners = np.vstack([path.vertices[:3] for path in axes.collections[0].get_paths()])
        faces = np.arange(len(corners)).reshape(-1, 3)
        drawn = mc.Mesh(np.pad(corners, ((0, 0), (0, 1))), faces)
        assert compute_outline_area(drawn) == pytest.approx(tooth.outline_area, rel=0.01)
