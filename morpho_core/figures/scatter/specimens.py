"""Specimens as points: their colours, symbols, outlines, labels and legend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from morpho_core.figures.common.appearance import NO_GROUP_LABEL, get_drawing, get_group_styles
from morpho_core.figures.common.legends import (
    LegendSection,
    add_legend_sections,
    create_marker_handle,
    select_edge_color,
)
from morpho_core.figures.common.point_labels import add_point_label
from morpho_core.figures.common.style import (
    DEFAULT_WIDTH_MM,
    create_panel_row,
    truncate_name,
)
from morpho_core.figures.common.tags import tag_artists
from morpho_core.figures.common.taxon_names import has_taxon_name
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.groups import index_groups
from morpho_core.model.table import SelectionKey

from .encoding import Encoding, encode_points, list_columns
from .ordination_axes import ScoreLocator
from .outlines import (
    MIN_ELLIPSE_POINTS,
    UNIT_CIRCLE,
    compute_data_ellipse,
    compute_draw_ellipse,
    compute_hull,
)

FOSSIL_COLOR = "#111111"
_SYMBOL_COLOR = "#555555"
_MAX_LEGEND_FRACTION = 0.15
_MAX_AUTOMATIC_HULLS = 12
_MAX_LARGE_STARS = 8
_MAX_DEFAULT_LABELS = 30
_MAX_LABELS = 200
_MAX_FILLED_ELLIPSES = 8
_RECONSTRUCTED_TITLE = "Reconstructed"
_OUTLINE_NAMES = {"hull": "convex hulls", "ellipse": "95% data ellipses"}


@dataclass(frozen=True)
class SpecimenPoints:
    """The specimens of a scatter plot.

    Attributes
    ----------
    names, groups, points
        For each specimen. `points` is (specimens, 2).
    fossil_mask
        The specimens that were projected or reconstructed. Those of the source sample with
        estimated landmarks, and those without a group among grouped ones, are added to them.
    fossil_title
        The legend's word for those of `fossil_mask` that have no group, which are stars.
    hollow_title
        The legend's word for those that have one, which are hollow.
    labels
        The text of each specimen that is labelled by default though it is no fossil, by index.
    first_label
        The name of the fossil that is labelled first.
    draws
        The points (draws, 2) of each damaged specimen's plausible completions, by index.
    """

    names: Sequence[str]
    groups: Sequence[str]
    points: FloatArray
    fossil_mask: BoolArray | None = None
    fossil_title: str = NO_GROUP_LABEL
    hollow_title: str = _RECONSTRUCTED_TITLE
    labels: Mapping[int, str] = field(default_factory=dict)
    first_label: str = ""
    draws: Mapping[int, FloatArray] = field(default_factory=dict)


@dataclass
class ScatterLegend:
    """What `draw_specimens` drew. The caller adds its own `entries`, then calls `add_to`."""

    sections: list[LegendSection]
    entries: dict[str, Any]
    colors: Encoding
    color_scale: ScalarMappable | None

    def add_to(self, figure: Figure) -> None:
        if self.color_scale:
            bar = figure.colorbar(
                self.color_scale, ax=figure.axes, label=self.colors.title, aspect=30, pad=0.02
            )
            bar.outline.set_visible(False)
        sections = [*self.sections, LegendSection(list(self.entries.items()))]
        add_legend_sections(figure, sections, max_side_fraction=_MAX_LEGEND_FRACTION)


def create_scatter_panels(count: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels, side by side or, if it is narrow, stacked."""
    return create_panel_row(count, height_mm=75 if count > 1 else None, stacked_height_mm=58)


def draw_specimens(
    axes: Axes,
    specimens: SpecimenPoints,
    default_outline: Literal["none", "hull"] = "hull",
    *,
    is_faint: bool = False,
) -> ScatterLegend:
    """Draw `specimens` in the current style. Fossils with a group are hollow, and others stars."""
    drawing = get_drawing()
    drawing.options.add("outline")
    drawing.columns = tuple(list_columns(drawing.appearance.samples))
    if drawing.columns:
        drawing.options |= {"color_by", "symbol_by"}
    fossil_mask = _find_fossils(specimens)
    star_mask = fossil_mask & (np.array(specimens.groups) == "")
    rows = np.flatnonzero(~star_mask).tolist()
    names, groups = ([cells[row] for row in rows] for cells in (specimens.names, specimens.groups))
    points, hollow_mask = specimens.points[rows], fossil_mask[rows]
    colors, symbols = (encode_points(name, names, groups) for name in ("color_by", "symbol_by"))
    scale = None
    if colors.values is not None:
        lowest, highest = float(np.nanmin(colors.values)), float(np.nanmax(colors.values))
        scale = ScalarMappable(Normalize(lowest, highest))
    legend = ScatterLegend(_list_legend_sections(colors, symbols), {}, colors, scale)

    size = float(np.clip(3000 / len(specimens.points), 6, 10 if is_faint else 20))
    # Markers shrink a little with the figure, so that they overlap no more than before.
    size *= min(1, (drawing.style.width_mm or DEFAULT_WIDTH_MM) / DEFAULT_WIDTH_MM) ** 0.7
    _draw_markers(axes, names, points, hollow_mask, legend, symbols, size, 0.35 if is_faint else 1)
    given_mask = specimens.fossil_mask
    if given_mask is None:
        given_mask = np.zeros_like(fossil_mask)
    _draw_outlines(axes, points, given_mask[rows], colors, groups, default_outline)
    if hollow_mask.any():
        titles = {
            specimens.hollow_title if is_given else _RECONSTRUCTED_TITLE
            for is_given in given_mask[rows][hollow_mask]
        }
        title = titles.pop() if len(titles) == 1 else f"{specimens.hollow_title} or\nreconstructed"
        legend.entries[title] = create_marker_handle("o", _SYMBOL_COLOR, is_hollow=True)
        adjective = " ".join(title.lower().split())
        drawing.descriptions["hollow"] = f"Open symbols are {adjective} specimens."
    if star_mask.any():
        draw_stars(axes, specimens, star_mask)
        titles = {
            specimens.fossil_title if given_mask[row] else NO_GROUP_LABEL
            for row in np.flatnonzero(star_mask)
        }
        title = titles.pop() if len(titles) == 1 else f"{specimens.fossil_title},\nor no group"
        if title in legend.entries:
            title += ",\nno group"
        legend.entries[title] = create_marker_handle("*", FOSSIL_COLOR, size=7)
    if specimens.draws:
        _draw_uncertainty(
            axes, specimens.draws, dict(zip(rows, colors.levels, strict=True)), legend
        )
    label_specimens(axes, specimens, fossil_mask)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ScoreLocator())
    _check_distinct(colors, symbols)
    for noun, encoding in (("Colours", colors), ("Symbols", symbols)):
        if encoding.title:
            drawing.descriptions[noun] = f"{noun} show {encoding.title}."
    return legend


def _check_distinct(colors: Encoding, symbols: Encoding) -> None:
    """Add a note if two levels look alike."""
    color_list = [style.color for style in colors.styles.values()] if colors.values is None else []
    symbol_list = [style.symbol for level, style in symbols.styles.items() if level]
    appearances: list[Sequence[object]] = [color_list, symbol_list]
    if colors.title == symbols.title:
        appearances = [list(zip(color_list, symbol_list, strict=False))]
    if any(len(set(values)) < len(values) for values in appearances):
        get_drawing().notes["groups"] = (
            "Some categories look alike. Give them other colours or symbols under Groups, or use "
            "one column for both."
        )


def _find_fossils(specimens: SpecimenPoints) -> BoolArray:
    # Of two samples with the same name for a specimen, the first is the one that was analysed.
    is_reconstructed: dict[str, bool] = {}
    for sample in reversed(get_drawing().appearance.samples):
        is_reconstructed.update(zip(sample.names, sample.estimated_mask.any(axis=1), strict=True))
    has_groups = any(specimens.groups)
    mask = np.array(
        [
            is_reconstructed.get(name) or (has_groups and not group)
            for name, group in zip(specimens.names, specimens.groups, strict=True)
        ],
        bool,
    )
    return mask if specimens.fossil_mask is None else mask | specimens.fossil_mask


def _draw_markers(
    axes: Axes,
    names: Sequence[str],
    points: FloatArray,
    hollow_mask: BoolArray,
    legend: ScatterLegend,
    symbols: Encoding,
    size: float,
    alpha: float,
) -> None:
    colors = legend.colors
    batches: dict[tuple[bool, str, str], list[int]] = {}
    for row, key in enumerate(
        zip(hollow_mask.tolist(), colors.levels, symbols.levels, strict=True)
    ):
        batches.setdefault(key, []).append(row)
    for (is_hollow, color_level, symbol_level), rows in batches.items():
        color: Any = colors.styles[color_level].color
        if legend.color_scale and colors.values is not None and color_level:
            color = legend.color_scale.to_rgba(colors.values[rows])
        marker = symbols.styles[symbol_level].marker
        # The narrow arms of a plus or a cross look filled unless they are larger and thinner.
        hollow_factor, hollow_width = (1.9, 0.6) if marker in "PX" else (1.3, 0.9)
        markers = axes.scatter(
            points[rows, 0],
            points[rows, 1],
            s=size * (hollow_factor if is_hollow else 1),
            marker=marker,
            facecolors="white" if is_hollow else color,
            edgecolors=select_edge_color(color) if isinstance(color, str) else color,
            linewidths=hollow_width if is_hollow else 0.4,
            alpha=alpha,
            zorder=3.5 if is_hollow else 3,
        )
        tag_artists(markers, [SelectionKey(names[row]) for row in rows])


def draw_stars(axes: Axes, specimens: SpecimenPoints, star_mask: BoolArray) -> None:
    rows = np.flatnonzero(star_mask).tolist()
    x, y = specimens.points[rows].T
    size = 110 if len(rows) <= _MAX_LARGE_STARS else 50
    stars = axes.scatter(x, y, size, FOSSIL_COLOR, marker="*", ec="white", lw=0.4, zorder=5)
    tag_artists(stars, [SelectionKey(specimens.names[row]) for row in rows])


def _draw_uncertainty(
    axes: Axes, draws: Mapping[int, FloatArray], levels: Mapping[int, str], legend: ScatterLegend
) -> None:
    """Draw each specimen's ellipse in the colour of its level, or in black without one."""
    drawing = get_drawing()
    drawing.options.add("uncertainty")
    if not drawing.style.uncertainty:
        return
    # Many filled ellipses would hide the sample.
    fill, edge = (0.06, 0.6) if len(draws) <= _MAX_FILLED_ELLIPSES else (0, 0.45)
    for row, points in draws.items():
        has_color = levels.get(row) and not legend.color_scale
        color = legend.colors.styles[levels[row]].color if has_color else FOSSIL_COLOR
        outline = Path(compute_draw_ellipse(points), closed=True)
        edge_color = select_edge_color(color), edge
        axes.add_patch(PathPatch(outline, fc=(color, fill), ec=edge_color, lw=0.4, zorder=1.5))
    marker = Path(UNIT_CIRCLE * (1, 0.5), closed=True)
    legend.entries["95% of plausible\ncompletions"] = Line2D(
        [], [], ls="", marker=marker, ms=10, mfc="none", mec=_SYMBOL_COLOR, mew=0.4
    )
    drawing.descriptions["uncertainty"] = (
        "A thin ellipse holds 95% of a damaged specimen's plausible completions."
    )


def _draw_outlines(
    axes: Axes,
    points: FloatArray,
    fossil_mask: BoolArray,
    colors: Encoding,
    groups: Sequence[str],
    default: str,
) -> None:
    """Outline each colour, or each group in grey if the colours are a scale."""
    drawing, has_scale = get_drawing(), colors.values is not None
    if fossil_mask.any():
        drawing.options.add("outline_fossils")
    excluded_mask = fossil_mask & (not drawing.style.outline_fossils)
    levels = np.where(excluded_mask, "", groups if has_scale else colors.levels).tolist()
    members, outline = index_groups(levels), drawing.style.outline
    kind = str(outline)
    if outline == "auto":
        kind = default if len(members) <= _MAX_AUTOMATIC_HULLS else "none"
    drawing.automatic_values["outline"] = kind
    if kind == "none" or not members:
        return
    qualifier = ", without projected specimens" if excluded_mask.any() else ""
    drawing.descriptions["outline"] = f"Outlines are {_OUTLINE_NAMES[kind]}{qualifier}."
    for level, rows in members.items():
        if kind == "ellipse" and len(rows) < MIN_ELLIPSE_POINTS:
            drawing.notes["outline"] = (
                f"A group of fewer than {MIN_ELLIPSE_POINTS} specimens has no ellipse."
            )
            continue
        vertices = (compute_hull if kind == "hull" else compute_data_ellipse)(points[rows])
        color = _SYMBOL_COLOR if has_scale else colors.styles[level].color
        face_color = (color, 0.04 if has_scale else 0.12)
        axes.fill(
            *vertices.T,
            facecolor=face_color,
            edgecolor=(select_edge_color(color), 0.7),
            linewidth=0.6,
        )


def _list_legend_sections(colors: Encoding, symbols: Encoding) -> list[LegendSection]:
    if colors.title == symbols.title and colors.values is None:
        entries: list[tuple[str, Any]] = [
            (style.name, create_marker_handle(style.marker, style.color))
            for style in colors.styles.values()
        ]
        return [LegendSection(entries, colors.title)] if any(colors.styles) else []
    color_entries = [
        (style.name, Patch(facecolor=style.color, linewidth=0))
        for level, style in colors.styles.items()
        if (any(colors.styles) and colors.values is None) or (colors.title and not level)
    ]
    symbol_entries = [
        (style.name, create_marker_handle(style.marker, _SYMBOL_COLOR))
        for style in symbols.styles.values()
        if any(symbols.styles)
    ]
    sections = [
        LegendSection(color_entries, colors.title),
        LegendSection(symbol_entries, symbols.title),
    ]
    return sorted(sections, key=lambda section: bool(section.heading))


def label_specimens(axes: Axes, specimens: SpecimenPoints, fossil_mask: BoolArray) -> None:
    """Add the labels that the current style asks for."""
    drawing, points, names = get_drawing(), specimens.points, specimens.names
    mode = drawing.style.labels
    drawing.options |= {"labels", "label_group", "label_overrides"}
    members = index_groups(specimens.groups)
    drawing.plotted_groups = tuple(get_group_styles(members))
    overrides = drawing.style.label_overrides
    # The outermost points come first, since they are the ones that readers ask about.
    extents = np.ptp(points, axis=0)
    radii = np.linalg.norm(
        (points - np.median(points, axis=0)) / np.where(extents, extents, 1), axis=1
    )
    order = sorted(
        range(len(names)),
        key=lambda row: (
            not overrides.get(names[row]),
            not fossil_mask[row],
            names[row] != specimens.first_label,
            -radii[row],
        ),
    )
    requested = set(members.get(drawing.style.label_group, ())) if mode == "members" else set()
    if mode != "none":
        requested |= {*np.flatnonzero(fossil_mask).tolist(), *specimens.labels}
    rows = [row for row in order if overrides.get(names[row], mode == "all" or row in requested)]
    max_count = _MAX_LABELS if mode in ("all", "members") else _MAX_DEFAULT_LABELS
    max_count += sum(overrides.values())
    if len(rows) > max_count:
        drawing.notes["labels"] = f"Only the outermost {max_count} of {len(rows)} get a label."
    are_fossils_few = fossil_mask.sum() <= _MAX_LARGE_STARS
    for row in rows[:max_count]:
        text = specimens.labels.get(row, names[row])
        style = "italic" if row in specimens.labels and has_taxon_name(text) else "normal"
        is_required = names[row] in overrides or bool(fossil_mask[row] and are_fossils_few)
        add_point_label(
            axes, truncate_name(text), points[row], names[row], is_required, style=style
        )
    for group, group_style in get_group_styles(members if mode == "groups" else ()).items():
        center = points[members[group]].mean(axis=0)
        add_point_label(
            axes,
            group_style.name,
            center,
            f"group/{group}",
            has_leader=False,
            size=8,
            weight="bold",
        )
