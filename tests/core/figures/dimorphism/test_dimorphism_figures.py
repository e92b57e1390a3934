import numpy as np
import pytest
from matplotlib.patches import StepPatch

import morpho_core as mc


@pytest.fixture(scope="module")
def result():
    return mc.estimate_dimorphism(mc.simulated_skeletons(), mc.DimorphismSettings(taxa="A 1.2 6"))


@pytest.fixture(scope="module")
def simulation():
    return mc.simulate_dimorphism(mc.SimulationSettings(sizes=(10,), ratios=(1, 1.2), samples=40))


def get_line_data(axes, label):
    [line] = [line for line in axes.lines if line.get_label() == label]
    return line.get_xydata()


def test_posterior_figure_plots_mode_density_and_taxon(result):
    figure = mc.posterior_figure(result)
    for estimate, joint, marginal in zip(
        result.estimates, figure.axes[::2], figure.axes[1::2], strict=True
    ):
        densities, ratios = marginal.lines[0].get_data()
        assert np.trapezoid(densities, np.log(ratios)) == pytest.approx(1, abs=0.02)
        assert ratios[densities.argmax()] == pytest.approx(estimate.posterior.ratio, abs=0.003)
        assert marginal.lines[1].get_ydata() == pytest.approx([estimate.posterior.ratio])
        assert joint.lines[0].get_xydata() == pytest.approx(np.array([[6, 1.2]]))


def test_sexes_figure_plots_each_specimen(result):
    posterior = result["Species C"].posterior
    density_axes, probability_axes = mc.sexes_figure(result, ["Species C"]).axes
    points = probability_axes.collections[0].get_offsets().data
    assert points == pytest.approx(np.column_stack([posterior.values, posterior.p_male]))
    sizes, densities = density_axes.lines[-1].get_data()
    assert np.trapezoid(densities, sizes) == pytest.approx(1, abs=0.01)


def test_ratios_figure_plots_estimates_and_intervals(result):
    [axes] = mc.ratios_figure(result).axes
    for label, key in [("pdPeak", "pdpeak"), ("MM", "mm"), ("BDI", "bdi"), ("CVM", "cvm")]:
        expected = [estimate.ratios[key] for estimate in result.estimates]
        assert get_line_data(axes, label)[:, 1].tolist() == expected
    [bars] = [bars for bars in axes.collections if bars.get_label() == "95% HDI"]
    intervals = [part for estimate in result.estimates for part in estimate.posterior.ratio_hdi()]
    assert [tuple(segment[:, 1]) for segment in bars.get_segments()] == intervals


def test_recorded_sexes_figure_plots_estimate_against_recorded_ratio(result):
    expected = [
        [estimate.recorded.ratio, estimate.posterior.ratio] for estimate in result.estimates
    ]
    assert get_line_data(mc.recorded_sexes_figure(result).axes[0], "pdPeak").tolist() == expected


@pytest.mark.parametrize("plot", [mc.posterior_figure, mc.sexes_figure, mc.ratios_figure])
def test_figures_render_unbounded_posterior_and_markup(plot):
    columns = {"Species": ["$a_<b>"] * 4, "MD": [28.6, 33.1, 38, 40.2]}
    figure = plot(mc.estimate_dimorphism(mc.Sample(columns=columns)))
    figure.canvas.draw()
    assert figure.axes[0].get_ylim()[1] < 3


def test_variable_ratios_figure_plots_ratios_and_their_mean():
    result = mc.multivariate_dimorphism(mc.simulated_fragments())
    lines = mc.variable_ratios_figure(result).axes[0].lines
    for index, mean in enumerate(result.shared_ratios.values()):
        np.testing.assert_array_equal(lines[2 * index].get_ydata(), result.variable_ratios[index])
        assert lines[2 * index + 1].get_ydata() == pytest.approx([mean])


def test_resampling_figure_plots_draws_and_fossil_ratio():
    result = mc.resampling_test(mc.simulated_fragments(), mc.simulated_skeletons())
    axes, comparison = mc.resampling_figure(result).axes[0], result.comparisons[0]
    assert axes.lines[0].get_xdata() == pytest.approx(np.quantile(comparison.draws, [0.025, 0.975]))
    assert axes.lines[1].get_xdata() == pytest.approx([comparison.ratio] * 2)
    heights, edges, _ = next(p for p in axes.patches if isinstance(p, StepPatch)).get_data()
    mean = np.average((edges[1:] + edges[:-1]) / 2, weights=heights)
    assert mean == pytest.approx(comparison.draws.mean(), abs=0.005)


def test_simulation_figures_plot_means_errors_and_coverage(simulation):
    for plot, label, expected in [
        (mc.simulated_estimates_figure, "MM", simulation.means[:, 1]),
        (mc.simulated_errors_figure, "pdPeak", simulation.errors[:, 0]),
        (mc.simulated_coverage_figure, "Truth in 95% HDI", 100 * simulation.coverage[:, 1]),
        (mc.simulated_coverage_figure, "Two sexes found", 100 * simulation.power),
    ]:
        actual = get_line_data(plot(simulation).axes[0], label)
        assert actual == pytest.approx(np.column_stack([[1, 1.2], expected]))


def test_ratios_figure_of_one_group_is_labelled_by_variable():
    settings = mc.DimorphismSettings(variable="Radial head", more_variables=("Femoral head",))
    result = mc.estimate_dimorphism(mc.simulated_skeletons(), settings)
    names = ["Species B, Radial head", "Species B, Femoral head"]
    [axes] = mc.ratios_figure(result, names).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == result.variables
    expected = [result[name].posterior.ratio for name in names]
    assert get_line_data(axes, "pdPeak")[:, 1].tolist() == expected
