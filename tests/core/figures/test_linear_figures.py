"""The plotted values of the figures of linear models, symmetry and phylogeny."""

from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc


def test_anova_bars_are_percentages_of_total():
    model = mc.fit_linear_model(mc.simulated_crania(), "log_size + group")
    (axes,) = mc.plot_anova(model).axes
    assert sum(bar.get_width() for bar in axes.patches) == pytest.approx(100)
    assert axes.patches[1].get_width() == pytest.approx(100 * model.anova["group"].r_squared)


def test_regression_lines_fit_plotted_points():
    (axes,) = mc.plot_scatter(mc.fit_allometry(mc.simulated_crania()).scatters[0]).axes
    for points, line in zip(axes.collections, axes.lines, strict=True):
        fit = np.polynomial.Polynomial.fit(*np.array(points.get_offsets()).T, 1)
        np.testing.assert_allclose(line.get_ydata(), fit(line.get_xdata()), atol=1e-9)


def test_trajectories_are_centered_on_group_points():
    sample = mc.simulated_crania()
    scatter = mc.analyze_trajectories(sample).scatters[0]
    is_cell = (np.array(sample.groups) == "Coast") & (np.array(sample.columns["Sex"]) == "M")
    line = mc.plot_scatter(scatter).axes[0].lines[0]
    np.testing.assert_allclose(line.get_xydata()[1], scatter.points[is_cell].mean(axis=0))


def test_phylomorphospace_branches_start_at_ancestors():
    result = mc.analyze_phylogeny(mc.simulate_species(), mc.simulate_tree())
    *groups, branches = mc.plot_scatter(result.scatters[0]).axes[0].collections
    tips = {tuple(point) for points in groups for point in points.get_offsets()}
    assert tips == set(map(tuple, result.ordinary_pca.scores[:, :2]))
    starts = {tuple(segment[0]) for segment in branches.get_segments()}
    assert starts == set(map(tuple, result.ordinary_pca.ancestor_scores[:, :2]))


def test_disparity_bars_are_variances():
    result = mc.compute_disparity(mc.simulated_crania())
    heights = [line.get_ydata()[0] for line in mc.plot_disparity(result).axes[0].lines]
    assert heights == pytest.approx(list(result.variances.values()))


def test_replicate_figures_plot_result_values():
    sample = mc.simulate_replicates()
    error, asymmetry = mc.estimate_measurement_error(sample), mc.analyze_symmetry(sample)
    heights = [bar.get_height() for bar in mc.plot_measurement_errors(error).axes[0].patches]
    assert heights == sorted(error.variable_errors, reverse=True)
    collections = mc.plot_fluctuating_asymmetry(asymmetry).axes[0].collections
    values = np.concatenate([points.get_offsets()[:, 1] for points in collections])
    np.testing.assert_allclose(values, asymmetry.component_norms[:, 2])


def test_sensitivity_figure_plots_p_value_of_each_draw():
    sample = mc.simulated_crania()
    status = sample.status.copy()
    status[:5, :9] = mc.Status.ESTIMATED
    fossils = mc.fit_linear_model(replace(sample, status=status), "Sex", draw_count=5).fossils
    points = mc.plot_fossil_sensitivity(fossils).axes[0].collections[0].get_offsets()
    assert tuple(points[:, 0]) == fossils.ranges[0].p_values
