import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import morpho_core as mc
from morpho_core.figures.common.tags import iterate_tagged_regions
from morpho_core.figures.shapespace.diffusion import plot_semigroup_error
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from tests.surface_sets import make_line_matrix

MATRIX = make_line_matrix([0, 10, 1, 13, 4], "ababb")


def test_mds_figure_preserves_distances_and_draws_spanning_tree():
    tree, *groups = mc.mds_figure(MATRIX, tree=True).axes[0].collections
    points = np.vstack([markers.get_offsets() for markers in groups])
    np.testing.assert_allclose(pdist(points), pdist([[0], [1], [10], [13], [4]]), atol=1e-6)
    lengths = sorted(pdist(segment)[0] for segment in tree.get_segments())
    assert lengths == pytest.approx([1, 3, 3, 6])


def test_mds_figure_shows_enough_axes_at_one_scale():
    points = np.random.default_rng(0).normal(size=(30, 9))
    matrix = DistanceMatrix.from_array(cdist(points, points))
    dimensions = matrix.embedding.dimensions
    assert matrix.embedding.stress <= 0.2 < matrix.get_embedding(dimensions - 1).stress
    figure = mc.mds_figure(matrix)
    figure.draw_without_rendering()
    plotted = {}
    for panel in figure.axes:
        labels = panel.get_xlabel(), panel.get_ylabel()
        plotted |= dict(zip(labels, panel.collections[0].get_offsets().T, strict=True))
    residuals = pdist(np.transpose(list(plotted.values()))) - pdist(points)
    assert len(plotted) == dimensions > 2
    assert np.linalg.norm(residuals) <= 0.2 * np.linalg.norm(pdist(points))
    scales = [panel.transData.get_matrix()[0, 0] for panel in figure.axes]
    assert scales == pytest.approx([scales[0]] * len(scales), rel=0.02)

    (panel,) = mc.mds_figure(matrix, axes=(5, 2)).axes
    expected = matrix.get_embedding(5).coordinates[:, [4, 1]]
    np.testing.assert_array_equal(panel.collections[0].get_offsets(), expected)


@pytest.mark.parametrize(
    "options",
    [{"dimensions": 7}, {"axes": (0, 1)}, {"axes": (2, 2)}, {"axes": (1, 3), "dimensions": 2}],
)
def test_mds_figure_rejects_invalid_axes(options):
    with pytest.raises(mc.MorphoError, match="must be"):
        mc.mds_figure(MATRIX, **options)


def test_heat_map_cells_match_row_labels():
    figure = mc.heat_map_figure(MATRIX)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    order = [MATRIX.names.index(label.get_text()) for label in axes.get_yticklabels()]
    values = axes.images[0].get_array().filled(0)
    np.testing.assert_array_equal(values, MATRIX.values[np.ix_(order, order)])


def test_dendrogram_heights_are_mean_distances():
    brackets = mc.dendrogram_figure(MATRIX).axes[0].collections[0].get_segments()
    assert [bracket[1, 1] for bracket in brackets] == pytest.approx([1, 3, 3.5, 59 / 6])


def test_confusion_figure_shows_counts_and_fractions():
    axes = mc.confusion_figure(MATRIX).axes[0]
    np.testing.assert_allclose(axes.images[0].get_array(), [[1, 0], [1 / 3, 2 / 3]])
    counts = {text.get_position(): text.get_text() for text in axes.texts}
    assert counts == {(0, 0): "2", (0, 1): "1", (1, 1): "2"}


def test_nearest_figure_bars_are_sorted_distances():
    axes = mc.nearest_figure(MATRIX, "s4").axes[0]
    assert [bar.get_width() for bar in axes.patches] == [3, 4, 6, 9]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["s2", "s0", "s1", "s3"]


def test_semigroup_figure_shows_curve_and_time():
    result = mc.diffusion_map(MATRIX, time=2)
    curve, marker, *_ = plot_semigroup_error(result).axes[0].lines
    np.testing.assert_array_equal(curve.get_xydata().T, result.semigroup_curve)
    assert marker.get_xdata() == [2, 2]


@pytest.mark.parametrize("plot", [mc.mds_figure, mc.heat_map_figure, mc.dendrogram_figure])
@pytest.mark.parametrize("positions", [[0, 0], [0, 1, 3, 7, 8]])
def test_every_specimen_is_tagged(plot, positions):
    matrix = make_line_matrix(positions, ["$a$", "", "_b", "_b", "_b"][: len(positions)])
    figure = plot(matrix)
    figure.canvas.draw()
    assert {key.specimen for key, _ in iterate_tagged_regions(figure)} == set(matrix.names)


@pytest.mark.parametrize(("requested", "expected_label"), [("s4", "s4"), ("s3", "s3")])
def test_mds_labels_point_at_unknowns_without_overlap(requested, expected_label):
    points = np.array([[0, 0], [9, 1], [4, 8], [5.5, 4.2], [5, 4]])
    names, groups = tuple(f"s{row}" for row in range(5)), ("A", "A", "B", "", "")
    matrix = DistanceMatrix("Distance", cdist(points, points), names, groups)
    figure = mc.mds_figure(matrix, unknown=requested)
    figure.draw_without_rendering()
    labels, positions = figure.axes[0].texts, matrix.embedding.coordinates
    assert labels[0].get_text() == expected_label
    assert {label.get_text(): label.xy for label in labels} == {
        name: tuple(positions[names.index(name)]) for name in ("s3", "s4")
    }
    first, second = (label.get_window_extent() for label in labels)
    pixels = figure.axes[0].transData.transform(positions)
    assert not (
        first.overlaps(second) or first.count_contains(pixels) or second.count_contains(pixels)
    )


def test_figures_accept_and_validate_plain_arrays():
    axes = mc.nearest_figure(MATRIX.values.tolist(), "Specimen 5").axes[0]
    assert [bar.get_width() for bar in axes.patches] == [3, 4, 6, 9]
    with pytest.raises(mc.MorphoError, match="square matrix"):
        mc.mds_figure(np.ones((4, 3)))
