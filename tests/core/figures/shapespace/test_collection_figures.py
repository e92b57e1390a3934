from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.figures.shapespace import surface_maps
from morpho_core.figures.shapespace import template as template_figures
from morpho_core.figures.shapespace.diffusion import plot_three_distances
from morpho_core.shapespace.comparison.surface_landmarks import (
    SurfaceLandmarkSettings,
    place_landmarks,
)


@pytest.fixture(scope="module")
def molars():
    """Sorted by group, which is the order in which markers are drawn."""
    molars = mc.simulated_molars(6, vertices=900)
    return molars.select(np.argsort(molars.groups, kind="stable"))


@pytest.fixture(scope="module")
def space(molars):
    return mc.compare_surfaces(molars)


@pytest.fixture(scope="module")
def template(space):
    return mc.build_template(space, vertices=500)


def get_marker_positions(axes):
    return np.vstack([markers.get_offsets() for markers in axes.collections])


def get_bar_heights(axes):
    return [bar.get_height() for bar in axes.patches]


def test_orientation_bars_are_sorted_margins(space):
    axes = surface_maps.plot_orientation_margins(space).axes[0]
    margins = space.tabulate_orientation().column("Margin over second best (%)")
    assert get_bar_heights(axes) == pytest.approx(
        sorted(min(value or 200, 200) for value in margins)
    )


def test_quality_histograms_span_every_map(space):
    report = mc.check_maps(space)
    panels = surface_maps.plot_map_quality(report).axes
    assert [sum(get_bar_heights(axes)) for axes in panels] == [30] * 5
    assert panels[0].patches[0].get_x() == pytest.approx(report.values[..., 0].min(), abs=1e-5)


def test_transfer_figure_shows_errors_and_means(molars):
    result = mc.transfer_landmarks(molars.select([0, 1, 2]))
    axes = surface_maps.plot_transfer_errors(result).axes[0]
    assert get_bar_heights(axes) == pytest.approx(result.errors.mean(axis=0))
    np.testing.assert_allclose(get_marker_positions(axes)[:, 1], result.errors.ravel())


def test_variance_curve_starts_at_100_percent(molars):
    result = place_landmarks(molars.select(0), SurfaceLandmarkSettings(count=5))
    (curve,) = surface_maps.plot_remaining_variance(result).axes[0].lines
    np.testing.assert_allclose(curve.get_ydata(), [100, *100 * result.remaining_variance])


def test_three_distances_figure_shows_each_embedding(space):
    result = mc.horizontal_diffusion(space, eigenvectors=10)
    first_row = plot_three_distances(result).axes[:3]
    for axes, embedding in zip(first_row, result.embeddings, strict=True):
        np.testing.assert_allclose(get_marker_positions(axes), embedding.coordinates[:, :2])


def test_diffusion_coordinates_figure_shows_two_specimens(template):
    coordinates = np.random.default_rng(0).normal(size=(6, 9, 3))
    result = replace(template, diffusion_coordinates=coordinates)
    axes = template_figures.plot_diffusion_coordinates(result, (4, 1)).axes[1]
    np.testing.assert_allclose(get_marker_positions(axes), np.vstack(coordinates[[4, 1]])[:, ::2])


def test_template_figures_show_scores_and_disagreement(template):
    axes = template_figures.plot_template_pca(template).axes[0]
    np.testing.assert_allclose(get_marker_positions(axes), template.components.scores[:, :2])
    axes = template_figures.plot_template_convergence(template).axes[0]
    percents = 100 * template.disagreement
    np.testing.assert_allclose(get_marker_positions(axes)[:, 1], percents.ravel())
    np.testing.assert_allclose(axes.lines[0].get_ydata(), percents.mean(axis=1))


def test_segment_figure_shows_areas_and_ariadne(template):
    result = mc.segment_surfaces(template, 4)
    for measure, expected in ("area", 100 * result.area_fractions), ("ariadne", result.ariadne):
        x, y = get_marker_positions(template_figures.plot_segments(result, measure).axes[1]).T
        np.testing.assert_allclose(y, expected.ravel())
        assert x.round().tolist() == [1, 2, 3, 4] * 6


def test_difference_figures_show_scale_and_permutations(template):
    result = mc.group_difference(template)
    _, significant_axes, scale_axes = template_figures.plot_group_difference(result).axes
    limit = 100 * abs(result.outward).max()
    assert scale_axes.get_ylim() == pytest.approx((-limit, limit))
    # Two against two cannot be significant, so every face has the neutral colour.
    assert np.ptp(significant_axes.collections[0].get_facecolor()[:, :3], axis=1).max() < 0.02
    axes = template_figures.plot_permutation_test(result).axes[0]
    assert sum(get_bar_heights(axes)) == 5
    assert axes.lines[0].get_xdata()[0] == pytest.approx(100 * result.distances[0])


def test_shared_landmark_figure_shows_positions_and_disagreement(template):
    result = mc.collection_landmarks(template, 8)
    key_axes, axes = template_figures.plot_shared_landmarks(result).axes
    expected = template.mesh.vertices[result.vertices, :2]
    np.testing.assert_allclose(key_axes.collections[1].get_offsets(), expected)
    np.testing.assert_allclose(get_marker_positions(axes)[:, 1], 100 * result.disagreement)
