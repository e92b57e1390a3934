"""Drawing any figure with a style."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from morpho_core.figures.common.appearance import Appearance, Drawing, use_appearance
from morpho_core.figures.common.fonts import (
    DEFAULT_FONT_FAMILY,
    apply_fallback_fonts,
    list_font_families,
)
from morpho_core.figures.common.group_styles import complete_group_styles
from morpho_core.figures.common.layout import FigureLayout, get_left_title
from morpho_core.figures.common.point_labels import list_point_labels
from morpho_core.figures.common.style import MM_PER_INCH, StyledFigure, use_figure_style
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.styles import BASE_FONT_SIZE, FigureStyle, GroupStyle

from .axis_styles import apply_ranges, apply_titles, record_ranges
from .greyscale import convert_to_greyscale

_COMMON_OPTIONS = {"font_family", "font_size", "title_size", "greyscale", "width_mm", "height_mm"}
# A note on one of these fields means that the figure does not show the data that were asked for.
_ESSENTIAL_FIELDS = ("color_by", "symbol_by", "x_axis", "x_min", "y_min")


def draw_figure(
    plot: Callable[..., Figure],
    *arguments: Any,
    style: FigureStyle | None = None,
    groups: Mapping[str, GroupStyle] | None = None,
    sample: Sample | None = None,
) -> Figure:
    """Call any of the plotting functions, with the styles that the Appearance panel offers.

    Parameters
    ----------
    plot : callable
        Such as `pca_figure` or `plot_anova`.
    *arguments
        Passed to `plot`.
    style : FigureStyle, optional
        The figure's style.
    groups : dict of str to GroupStyle, optional
        The groups' styles, by their labels in the data.
    sample : Sample, optional
        The sample that has the columns `style.color_by` and `style.symbol_by`. Its groups set the
        default colours, so a group keeps its colour in figures of a subset.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, for `save_figure`.

    Raises
    ------
    MorphoError
        If `style` names a column, an axis or a range that the figure cannot show.

    Examples
    --------
    >>> import morpho_core as mc
    >>> sample = mc.simulated_crania()
    >>> style = mc.FigureStyle(symbol_by="Sex", y_axis=3, width_mm=85)
    >>> result = mc.analyze_components(sample)
    >>> figure = mc.draw_figure(mc.plot_component_scores, result, style=style, sample=sample)
    >>> figure.axes[0].get_ylabel()[:4]
    'PC 3'
    """
    groups = dict(groups or {})
    if sample is not None:
        resolved = complete_group_styles(sample.groups, groups, [sample])
        groups |= {label: group_style.to_group_style() for label, group_style in resolved.items()}
    appearance = Appearance(style or FigureStyle(), groups, () if sample is None else (sample,))
    figure = draw_with_appearance(partial(plot, *arguments), appearance, freeze_layout=False)
    for field in _ESSENTIAL_FIELDS:
        if note := figure.drawing.notes.get(field):
            raise MorphoError(f"{field}: {note}")
    return figure


def draw_with_appearance(
    draw: Callable[[], Figure], appearance: Appearance, *, freeze_layout: bool = True
) -> StyledFigure:
    """Return the figure of `draw`, styled, sized and laid out. Its `drawing` says what applied."""
    with use_appearance(appearance) as drawing:
        drawing.font_families = _select_font_families(drawing)
        return _draw_and_style(draw, drawing, freeze_layout)


def _draw_and_style(
    draw: Callable[[], Figure], drawing: Drawing, freeze_layout: bool
) -> StyledFigure:
    style = drawing.style
    with use_figure_style():
        figure = draw()
        if not isinstance(figure, StyledFigure):
            raise MorphoError("plot must be one of Morpho Workbench's plotting functions.")
        drawing.options |= _COMMON_OPTIONS
        if style.height_mm:
            figure.set_figheight(style.height_mm / MM_PER_INCH)
        apply_ranges(figure, drawing)
        apply_titles(figure, drawing)
        _scale_text(figure, style)
        _scale_markers(figure, drawing)
        if style.greyscale:
            convert_to_greyscale(figure, (group.color for group in drawing.groups.values()))
        if any(map(list_point_labels, figure.axes)):
            drawing.options.add("label_offsets")
        apply_fallback_fonts(figure)
        layout = figure.get_layout_engine()
        assert isinstance(layout, FigureLayout)
        layout.execute(figure)
        if freeze_layout:
            layout.freeze(figure)
        record_ranges(figure, drawing)
        width_mm, height_mm = (figure.get_size_inches() * MM_PER_INCH).round(6).tolist()
        drawing.size_mm = width_mm, height_mm
        drawing.automatic_values |= {
            "width_mm": width_mm,
            "height_mm": height_mm,
            "title_size": style.font_size,
        }
    return figure


def _select_font_families(drawing: Drawing) -> tuple[str, ...]:
    if family := drawing.style.font_family:
        if family in list_font_families():
            return tuple(dict.fromkeys([family, DEFAULT_FONT_FAMILY]))
        drawing.notes["font_family"] = (
            f"The font “{family}” is not installed, so {DEFAULT_FONT_FAMILY} is used."
        )
    return ()


def _list_legends(figure: Figure) -> list[Legend]:
    return [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]


def _scale_text(figure: Figure, style: FigureStyle) -> None:
    if (factor := style.font_size / BASE_FONT_SIZE) != 1:
        # A legend was created at its final size, which its spacing follows.
        legend_texts = {text for legend in _list_legends(figure) for text in legend.get_texts()}
        tick_sizes = {
            axis: axis.majorTicks[0].label1.get_fontsize()
            for axes in figure.axes
            for axis in (axes.xaxis, axes.yaxis)
        }
        for text in set(figure.findobj(Text)) - legend_texts:
            text.set_fontsize(factor * float(text.get_fontsize()))
        for axis, size in tick_sizes.items():
            axis.set_tick_params(labelsize=factor * float(size))
    for axes in figure.axes if style.title_size else ():
        for title in (axes.xaxis.label, axes.yaxis.label, axes.title, get_left_title(axes)):
            title.set_fontsize(style.title_size or BASE_FONT_SIZE)


def _scale_markers(figure: Figure, drawing: Drawing) -> None:
    factor = drawing.style.marker_size / 100
    artists = [artist for axes in figure.axes for artist in (*axes.collections, *axes.lines)]
    handles = [handle for legend in _list_legends(figure) for handle in legend.legend_handles]
    for artist in (*artists, *handles):
        if isinstance(artist, PathCollection):
            artist.set_sizes(artist.get_sizes() * factor**2)
        elif isinstance(artist, Line2D) and artist.get_marker() not in ("", "None"):
            artist.set_markersize(artist.get_markersize() * factor)
        else:
            continue
        drawing.options.add("marker_size")
