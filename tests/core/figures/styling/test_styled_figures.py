"""The effect of each field of a style on the plotted artists."""

from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from scipy.stats import f as f_distribution

import morpho_core as mc
from morpho_core.figures.common.appearance import Appearance
from morpho_core.figures.common.tags import get_axis_names, iterate_tagged_regions
from morpho_core.figures.scatter.outlines import compute_data_ellipse
from morpho_core.figures.styling.styled import draw_with_appearance


@pytest.fixture(scope="module")
def sample():
    return mc.simulated_crania()


@pytest.fixture(scope="module")
def result(sample):
    return mc.analyze_components(sample)


@pytest.fixture
def draw(sample, result):
    def draw_scores(groups=None, **values):
        style = mc.FigureStyle(**values)
        return mc.draw_figure(
            mc.plot_component_scores, result, style=style, groups=groups, sample=sample
        )

    return draw_scores


def get_point_colors(figure):
    """Return the face colour of each plotted point, by its coordinates."""
    return {
        tuple(point): to_hex(color)
        for markers in figure.axes[0].collections
        if isinstance(markers, PathCollection)
        for point, color in zip(
            markers.get_offsets(),
            np.broadcast_to(markers.get_facecolor(), (len(markers.get_offsets()), 4)),
            strict=True,
        )
    }


def get_legend_texts(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_axis_choice_plots_and_titles_those_scores(draw, result):
    figure = draw(x_axis=4, y_axis=3)
    assert set(get_point_colors(figure)) == set(map(tuple, result.scores[:, [3, 2]]))
    assert figure.axes[0].get_xlabel() == f"PC 4 ({result.proportions[3]:.1%})"
    assert get_axis_names(figure.axes[0]) == ("PC 4", "PC 3")


def test_color_by_category_follows_column(draw, sample, result):
    figure = draw({"F": mc.GroupStyle(name="Female", color="#123456")}, color_by="sex")
    colors = get_point_colors(figure)
    is_female = [colors[tuple(point)] == "#123456" for point in result.scores[:, :2]]
    assert is_female == [cell == "F" for cell in sample.columns["Sex"]]
    assert get_legend_texts(figure) == ["Coast", "Highland", "Valley", "Sex", "Female", "M"]


def test_color_by_number_spans_color_scale(draw, sample, result):
    figure, sizes = draw(color_by="Centroid size"), mc.gpa(sample).centroid_sizes
    colors = get_point_colors(figure)
    ends = [colors[tuple(result.scores[row, :2])] for row in (sizes.argmin(), sizes.argmax())]
    assert ends == ["#440154", "#fde725"]
    assert figure.axes[1].get_ylim() == pytest.approx((sizes.min(), sizes.max()))


def test_symbol_by_number_divides_at_quartiles(draw, sample):
    collections = draw(symbol_by="Centroid size", color_by="Centroid size").axes[0].collections
    assert sorted(len(markers.get_offsets()) for markers in collections) == [11, 11, 11, 12]


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"color_by": "Diet"}, "no values in a column “Diet”"),
        ({"x_axis": 2}, "two different ones"),
        ({"y_axis": 99}, "from 1 to 10"),
        ({"x_min": 50}, "cannot run from 50"),
    ],
)
def test_draw_figure_rejects_style_that_cannot_apply(draw, values, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        draw(**values)


def test_data_ellipse_has_radius_of_f_distribution():
    points = np.random.default_rng(0).normal(size=(9, 2)) @ [[3, 1], [0, 0.2]]
    offsets = compute_data_ellipse(points) - points.mean(axis=0)
    squared_radii = np.sum(offsets @ np.linalg.inv(np.cov(points.T)) * offsets, axis=1)
    assert squared_radii == pytest.approx(2 * f_distribution.ppf(0.95, 2, 8))


def test_range_is_exact_and_keeps_equal_scales(draw):
    figure = draw(x_min=-0.02, x_max=0.05, y_min=-0.03, y_max=0.01, x_title="$x^$")
    figure.canvas.draw()
    axes = figure.axes[0]
    assert (*axes.get_xlim(), *axes.get_ylim()) == (-0.02, 0.05, -0.03, 0.01)
    assert axes.bbox.width / axes.bbox.height == pytest.approx(0.07 / 0.04)
    assert axes.get_xlabel() == "$x^$"
    assert 0 < len(list(iterate_tagged_regions(figure))) < 45


def test_labels_cover_no_label_or_point_and_are_counted(draw, result):
    figure = draw(labels="all", font_size=10, width_mm=114)
    axes = figure.axes[0]
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in axes.texts if label.get_visible()]
    pixels = axes.transData.transform(result.scores[:, :2])
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert len(boxes) > 5 and not any(box.count_contains(pixels) for box in boxes)
    assert f"no room for {45 - len(boxes)} labels" in figure.drawing.notes["label_offsets"]


@pytest.mark.parametrize("analysis", ["components", "allometry"])
def test_reconstructed_specimen_is_hollow_and_named(sample, analysis):
    status = sample.status.copy()
    status[3, :4] = mc.Status.ESTIMATED
    sample = replace(sample, status=status)
    if analysis == "components":
        figure = mc.plot_component_scores(mc.analyze_components(sample, draw_count=5))
    else:
        scatter = mc.fit_allometry(sample, draw_count=5, permutation_count=99).scatters[0]
        figure = mc.draw_figure(mc.plot_scatter, scatter, sample=sample)
    (label,) = figure.axes[0].texts
    assert label.get_text() == sample.names[3]
    assert get_point_colors(figure)[label.xy] == "#ffffff"


def test_frozen_layout_is_the_same_at_any_resolution(result):
    appearance = Appearance(mc.FigureStyle(labels="all", width_mm=85))
    figure = draw_with_appearance(lambda: mc.plot_component_scores(result), appearance)
    layouts = []
    for dpi in (70, 300):
        figure.set_dpi(dpi)
        figure.canvas.draw()
        axes = figure.axes[0]
        layouts.append((axes.get_position().bounds, [label.xyann for label in axes.texts]))
    assert layouts[0] == layouts[1]


@pytest.mark.parametrize("position", ["auto", "top", "right", "upper left"])
def test_legend_stays_inside_narrow_figure(draw, position):
    groups = {"Coast": mc.GroupStyle(name="Australopithecus africanus")}
    figure = draw(groups, legend=position, width_mm=85, symbol_by="Sex")
    figure.canvas.draw()
    axes = figure.axes[0]
    box = (axes.get_legend() or figure.legends[0]).get_window_extent()
    assert figure.bbox.padded(1).count_contains(box.corners()) == 4
    assert box.overlaps(axes.bbox) == (position == "upper left")


@pytest.mark.parametrize("plot", [mc.plot_component_scores, mc.plot_shape_change])
def test_greyscale_has_no_color_and_distinct_groups(result, plot):
    is_scatter = plot is mc.plot_component_scores
    subject = result if is_scatter else result.shape_changes[0]
    figure = mc.draw_figure(plot, subject, style=mc.FigureStyle(greyscale=True))
    figure.canvas.draw()
    assert np.ptp(np.asarray(figure.canvas.buffer_rgba())[..., :3], axis=2).max() == 0
    if is_scatter:
        assert len(set(get_point_colors(figure).values())) == 3


def test_svg_has_display_names_in_order_with_italics_only_where_set(sample, tmp_path):
    groups = {
        "Coast": mc.GroupStyle(name="Pan paniscus", position=2),
        "Highland": mc.GroupStyle(name="Pan hybrids $x^$", italic=False, position=1),
        "Valley": mc.GroupStyle(name="Gorilla", italic=False, position=0),
    }
    style = mc.FigureStyle(y_title="Distance from Pan paniscus", font_size=12)
    figure = mc.draw_figure(
        mc.plot_disparity, mc.compute_disparity(sample), groups=groups, style=style
    )
    mc.save_figure(figure, tmp_path / "a.svg")
    elements = ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")
    texts = [(element.text, "italic" in element.get("style")) for element in elements]
    assert texts[:3] == [("Gorilla", False), ("Pan hybrids $x^$", False), ("Pan paniscus", True)]
    assert texts[-2:] == [("Distance from", False), ("Pan paniscus", True)]
    assert "12px" in elements[-1].get("style")


def test_style_file_round_trips(tmp_path):
    chart = mc.FigureStyle(y_axis=3, label_offsets={"0/Sts 5": (1.5, -2)})
    sheet = mc.StyleSheet({"大": mc.GroupStyle(italic=False)}, charts={"scores": chart})
    mc.write_style(sheet, tmp_path / "style.json")
    assert mc.read_style(tmp_path / "style.json").fingerprint == sheet.fingerprint


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a,b", "not a valid style file"),
        ('{"figure": {"widht_mm": 85}}', "figure/widht_mm: there is no such key"),
        ('{"groups": {"a": {"color": "red"}}}', "groups/a: color is “red”"),
        ('{"figure": {"x_min": 2, "x_max": 1}}', "first limit must be lower"),
    ],
)
def test_read_style_names_invalid_key(tmp_path, text, expected_message):
    (tmp_path / "style.json").write_text(text, encoding="utf-8")
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.read_style(tmp_path / "style.json")
