"""Figures of a collection's template, and of what is measured on it."""

from itertools import combinations
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure

from morpho_core.figures.common.appearance import (
    get_drawing,
    get_group_name,
    get_group_styles,
    select_colormap,
)
from morpho_core.figures.common.colors import BLUE, BONE, GREY, VERMILION
from morpho_core.figures.common.legends import (
    add_group_legend,
    add_legend,
    add_merged_legend,
    create_marker_handle,
)
from morpho_core.figures.common.style import (
    create_figure,
    create_panel_row,
    truncate_name,
    use_figure_style,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.figures.scatter.ordination_axes import get_scores, select_axes, title_axes
from morpho_core.figures.scatter.outlines import UNIT_CIRCLE
from morpho_core.figures.scatter.specimens import (
    SpecimenPoints,
    create_scatter_panels,
    draw_specimens,
)
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.table import SelectionKey
from morpho_core.shapespace.template.difference import GroupDifference
from morpho_core.shapespace.template.segmentation import Segmentation
from morpho_core.shapespace.template.shared_landmarks import SharedLandmarks
from morpho_core.shapespace.template.surface import TemplateSurface
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.surfaces.geometry import mesh_geometry

SPECIMEN_COLORS = VERMILION, BLUE
DIFFERENCE_COLORS = "RdBu_r"
# Okabe and Ito's colours, then Paul Tol's. So many cannot all be told apart, so they are numbered.
SEGMENT_COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#882255"),
    *("#332288", "#999933", "#DDDDDD", "#666666", "#44BB99", "#FFAABB", "#117733", "#AA4499"),
    *("#BBCC33", "#EE8866", "#99DDFF", "#663333", "#DDCC77", "#225555", "#EE3377", "#BBAAEE"),
)
_MAX_NUMBERED_LANDMARKS = 60
# The 95% point of χ with 2 degrees of freedom.
_ELLIPSE_RADIUS = 2.448


def get_segment_colors(labels: IntArray) -> FloatArray:
    colors: FloatArray = to_rgba_array(list(SEGMENT_COLORS))[labels, :3]
    return colors


def get_difference_limit(result: GroupDifference) -> float:
    """Return the limit of the colour scale, in percent of size."""
    return 100 * float(np.abs(result.outward).max()) or 1.0


def _draw_top_view(axes: Axes, mesh: Mesh, colors: FloatArray) -> None:
    """Draw `mesh` with a colour per face, lit from the upper left."""
    order = np.argsort(mesh_geometry.compute_face_centers(mesh)[:, 2])
    light = 0.6 + 0.4 * np.abs(mesh_geometry.compute_face_normals(mesh) @ [-0.3, 0.4, 0.866])
    shaded = (colors[:, :3] * light[:, None])[order].clip(0, 1)
    triangles = list(mesh.vertices[mesh.faces[order], :2])
    axes.add_collection(PolyCollection(triangles, color=shaded, linewidths=0.2, rasterized=True))
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()


@use_figure_style()
def plot_template_pca(result: TemplateSurface) -> Figure:
    """Plot the scores on two principal components of the corresponding points."""
    figure, (axes,) = create_scatter_panels()
    components, sample = result.components, result.sample
    indices = select_axes("PC", len(components.proportions))
    points, covariances = get_scores(components.scores, indices), result.projection.covariances
    damaged_mask = np.isin(np.arange(len(sample)), list(covariances))
    specimens = SpecimenPoints(
        sample.names, sample.groups, points, damaged_mask, "Damaged", "Damaged"
    )
    legend = draw_specimens(axes, specimens)
    if covariances and max(indices) > 1:
        get_drawing().notes["regions"] = "95% regions are known only for PC 1 and PC 2."
    for row, covariance in covariances.items() if max(indices) == 1 else ():
        offsets = _ELLIPSE_RADIUS * UNIT_CIRCLE @ np.linalg.cholesky(covariance).T
        (legend.entries["95% region"],) = axes.plot(
            *(points[row] + offsets[:, indices]).T, "--", color="#555555", linewidth=0.7
        )
    title_axes(axes, "PC", indices, components.proportions.tolist())
    legend.add_to(figure)
    return figure


@use_figure_style()
def plot_template_convergence(result: TemplateSurface) -> Figure:
    """Plot each specimen's disagreement with the pairwise maps, by iteration."""
    figure, percents = create_figure(), 100 * result.disagreement
    axes, iterations = figure.subplots(), np.arange(len(percents))
    for iteration, values in enumerate(percents):
        x = iteration + np.linspace(-0.2, 0.2, len(values))
        markers = axes.scatter(x, values, 7, GREY, linewidths=0)
        tag_artists(markers, [SelectionKey(name) for name in result.sample.names])
    (line,) = axes.plot(iterations, percents.mean(axis=1), "o-", color=BLUE)
    axes.set_xticks(iterations, ["Start", *map(str, iterations[1:])])
    axes.set(xlabel="Iteration", ylabel="Disagreement (% of size)", ylim=(0, None))
    add_legend(figure, [markers, line], ["Specimen", "Mean"])
    return figure


@use_figure_style()
def plot_diffusion_coordinates(result: TemplateSurface, indices: tuple[int, int]) -> Figure:
    """Plot two specimens' points by three eigenvectors, as in the survey's Figure 11."""
    assert result.diffusion_coordinates is not None
    figure, panels = create_panel_row(3, 62)
    for axes, (x, y) in zip(panels, combinations(range(3), 2), strict=True):
        for index, color in zip(indices, SPECIMEN_COLORS, strict=True):
            points = result.diffusion_coordinates[index]
            axes.scatter(points[:, x], points[:, y], 4, color, linewidths=0)
        axes.set(xlabel=f"Eigenvector {x + 1}", ylabel=f"Eigenvector {y + 1}")
        axes.set_aspect("equal", adjustable="datalim")
        axes.locator_params(nbins=4)
    names = [truncate_name(result.sample.names[index]) for index in indices]
    add_legend(
        figure, [create_marker_handle("o", color) for color in SPECIMEN_COLORS], names, "top"
    )
    return figure


@use_figure_style()
def plot_segments(result: Segmentation, measure: Literal["area", "ariadne"] = "area") -> Figure:
    """Plot each segment's area or ariaDNE by group, beside a key to the segments."""
    sample, mesh = result.template.sample, result.template.mesh
    figure, (key_axes, axes) = create_panel_row(2, width_ratios=(1, 3))
    colors = get_segment_colors(result.template_labels)
    if get_drawing().style.greyscale:
        # Many of the colours have the same luma. The golden ratio spreads the shades evenly.
        colors = np.tile(0.3 + 0.7 * (result.template_labels[:, None] * 0.618 % 1), 3)
    _draw_top_view(key_axes, mesh, colors)
    centers = mesh_geometry.compute_face_centers(mesh)
    for label in np.unique(result.template_labels).tolist():
        x, y, _ = centers[result.template_labels == label].mean(axis=0)
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
        key_axes.text(x, y, str(label + 1), ha="center", va="center", fontsize=6, bbox=box)

    values = 100 * result.area_fractions if measure == "area" else result.ariadne
    numbers, styles = np.arange(1, values.shape[1] + 1), get_group_styles(sample.groups)
    for position, (group, style) in enumerate(styles.items()):
        color, marker = style.color, style.marker
        indices = np.flatnonzero(np.array(sample.groups) == group)
        offsets = np.tile(numbers + 0.8 * ((position + 0.5) / len(styles) - 0.5), len(indices))
        markers = axes.scatter(
            offsets, values[indices].ravel(), 7, color, marker=marker, linewidths=0
        )
        tag_artists(
            markers, [SelectionKey(sample.names[index]) for index in indices for _ in numbers]
        )
    for number in numbers[1::2].tolist():
        axes.axvspan(number - 0.5, number + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
    axes.set_xticks(numbers)
    axes.set(xlabel="Segment", xlim=(0.5, len(numbers) + 0.5))
    axes.set_ylabel("Area (% of the surface)" if measure == "area" else "ariaDNE")
    add_group_legend(figure, sample.groups)
    return figure


@use_figure_style()
def plot_group_difference(result: GroupDifference) -> Figure:
    """Plot the difference on the first group's mean: everywhere, and where significant."""
    figure = create_figure()
    mesh, limit = result.first, get_difference_limit(result)
    scale = ScalarMappable(Normalize(-limit, limit), select_colormap(DIFFERENCE_COLORS))
    panels = figure.subplots(1, 2)
    percents = 100 * result.outward
    panel_values = percents, np.where(result.p_values <= SIGNIFICANCE_LEVEL, percents, 0)
    first, second = (truncate_name(get_group_name(mean.name), 22) for mean in (mesh, result.second))
    titles = f"From {first} to {second}", f"Where adjusted p\u00a0≤\u00a0{SIGNIFICANCE_LEVEL}"
    for axes, values, title in zip(panels, panel_values, titles, strict=True):
        _draw_top_view(axes, mesh, np.asarray(scale.to_rgba(values[mesh.faces].mean(axis=1))))
        axes.set_title(title, loc="center")
    figure.colorbar(scale, ax=panels, label=f"{second} outward\n(% of size)", shrink=0.9)
    return figure


@use_figure_style()
def plot_permutation_test(result: GroupDifference) -> Figure:
    """Plot the distance between the two means against its permutation distribution."""
    figure, percents = create_figure(), 100 * result.distances
    axes = figure.subplots()
    axes.hist(
        percents[1:],
        40,
        range=(0, 1.05 * float(percents.max()) or 1),
        color=GREY,
        label="Shuffled groups",
    )
    axes.axvline(percents[0], color=VERMILION, label=f"True groups (p = {result.p_value:.2g})")
    axes.set(xlabel="Distance between the means (% of size)", ylabel="Shuffles")
    add_merged_legend(figure, axes)
    return figure


@use_figure_style()
def plot_shared_landmarks(result: SharedLandmarks) -> Figure:
    """Plot the landmarks on the template, and the disagreement of the maps at each."""
    mesh = result.template.mesh
    figure, (key_axes, axes) = create_panel_row(2, width_ratios=(2, 3))
    _draw_top_view(key_axes, mesh, to_rgba_array(BONE))
    points, numbers = mesh.vertices[result.vertices], np.arange(1, len(result.vertices) + 1)
    keys = [SelectionKey(landmark=number - 1) for number in numbers.tolist()]
    is_numbered = len(points) <= _MAX_NUMBERED_LANDMARKS
    tag_artists(
        key_axes.scatter(points[:, 0], points[:, 1], 50 if is_numbered else 6, BLUE, linewidths=0),
        keys,
    )
    if is_numbered:
        for number, (x, y, _) in enumerate(points, 1):
            key_axes.text(
                x, y, str(number), ha="center", va="center_baseline", size=4.5, color="white"
            )
    tag_artists(axes.scatter(numbers, 100 * result.disagreement, 12, BLUE, linewidths=0), keys)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="Landmark", ylabel="Disagreement (% of size)", ylim=(0, None))
    return figure
