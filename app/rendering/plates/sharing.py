"""Giving the panels of a plate that belong together one scale, frame, colour bar and legend."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.model.plate import Plate

from ...scenes.scene import ColorScale, Points, Surface
from ..view_state import sample_extent_points
from .contents import ColorBar, PanelContent
from .pictures import Picture

# Views whose sizes differ by more than this factor, such as a tooth and a skull, keep their scales.
_MAX_SIZE_RATIO = 2.5


def share_between_panels(plate: Plate, contents: Sequence[PanelContent]) -> list[PanelContent]:
    shared = [
        replace(content, scale_group=index)
        if content.color_bar is None
        else replace(
            content, scale_group=index, color_bar=replace(content.color_bar, panel_indices=(index,))
        )
        for index, content in enumerate(contents)
    ]
    if plate.share_scales:
        shared = _share_color_bars(_share_windows(_group_scales(shared)))
        shared = _share_chart_legends(plate, shared)
    return _drop_repeated_legends(_assign_scale_bars(plate, shared))


def _group_scales(contents: Sequence[PanelContent]) -> list[PanelContent]:
    """Set each `scale_group` to the index of the first panel that it belongs with."""
    grouped: list[PanelContent] = []
    for content in contents:
        matches = (other.scale_group for other in grouped if _can_share_scale(content, other))
        grouped.append(replace(content, scale_group=next(matches, content.scale_group)))
    return grouped


def _can_share_scale(first: PanelContent, second: PanelContent) -> bool:
    if first.unit is None or first.unit != second.unit:
        return False
    pictures = first.pictures[0], second.pictures[0]
    if any(picture.is_cropped for picture in pictures):
        return False
    scenes = [picture.view_state.scene for picture in pictures]
    # Unstated units are known to agree only within one item.
    if not first.unit and first.panel.item_id != second.panel.item_id:
        return False
    sizes = [np.linalg.norm(np.ptp(sample_extent_points(scene), axis=0)) for scene in scenes]
    return bool(max(sizes) <= _MAX_SIZE_RATIO * min(sizes))


def _share_windows(contents: Sequence[PanelContent]) -> list[PanelContent]:
    """Give overlapping pictures of one subject from one direction the same frame."""

    def widen_window(picture: Picture, scale_group: int) -> Picture:
        windows = [
            other.window
            for content in contents
            if content.scale_group == scale_group
            for other in content.pictures
            if other.view_state.scene.subject == picture.view_state.scene.subject
            and np.allclose(other.camera.frame, picture.camera.frame, atol=1e-3)
            and (np.abs(other.window - picture.window) < np.divide(picture.extent, 2)).all()
        ]
        corners = np.concatenate(windows)
        return picture.with_window(np.array([corners.min(axis=0), corners.max(axis=0)]))

    return [
        replace(content, pictures=[widen_window(p, content.scale_group) for p in content.pictures])
        if content.unit is not None
        else content
        for content in contents
    ]


def _share_color_bars(contents: Sequence[PanelContent]) -> list[PanelContent]:
    """Give maps of one quantity the union of their limits, and one bar, in the last panel."""
    groups: defaultdict[tuple[str, ...], dict[int, ColorBar]] = defaultdict(dict)
    for index, content in enumerate(contents):
        if bar := content.color_bar:
            owner = "" if content.unit else content.panel.item_id
            groups[bar.title, bar.colormap, owner][index] = bar
    shared = list(contents)
    for bars in groups.values():
        lows, highs = zip(*(bar.limits for bar in bars.values()), strict=True)
        limits = min(lows), max(highs)
        for index, bar in bars.items():
            shared[index] = replace(
                shared[index],
                pictures=[set_color_limits(picture, limits) for picture in shared[index].pictures],
                color_bar=replace(bar, limits=limits, panel_indices=tuple(bars))
                if index == max(bars)
                else None,
            )
    return shared


def set_color_limits(picture: Picture, limits: tuple[float, float]) -> Picture:
    state = picture.view_state
    layers = [
        replace(layer, color=replace(layer.color, limits=limits))
        if isinstance(layer, Surface | Points) and isinstance(layer.color, ColorScale)
        else layer
        for layer in state.scene.layers
    ]
    return replace(picture, view_state=replace(state, scene=replace(state.scene, layers=layers)))


def _share_chart_legends(plate: Plate, contents: Sequence[PanelContent]) -> list[PanelContent]:
    """Give a row of charts that have the same legend one legend, below them all."""
    shared: list[PanelContent] = []
    for row in plate.rows:
        members = contents[len(shared) : len(shared) + len(row.panels)]
        signatures = {content.legend_signature for content in members}
        charts = [content.chart for content in members if content.chart]
        if len(members) > 1 and len(signatures) == 1 and None not in signatures:
            legend = charts[0].draw_legend(plate.width_mm)
            members = [
                replace(content, chart=chart.with_legend("none"), row_legend=legend)
                for content, chart in zip(members, charts, strict=True)
            ]
        shared += members
    return shared


def _assign_scale_bars(plate: Plate, contents: Sequence[PanelContent]) -> list[PanelContent]:
    """Give one scale bar to the last panel of each scale in each row."""
    last_indices = {
        (plate.locate_panel(index)[0], content.scale_group): index
        for index, content in enumerate(contents)
        if content.unit is not None and content.panel.show_scale_bar
    }
    return [
        replace(content, has_scale_bar=index in last_indices.values())
        for index, content in enumerate(contents)
    ]


def _drop_repeated_legends(contents: Sequence[PanelContent]) -> list[PanelContent]:
    """Remove each legend that a longer one, or an equal earlier one, has in full."""
    legends = [content.legend.items() for content in contents]
    return [
        replace(content, legend={})
        if legends[index] in legends[:index] or any(legends[index] < other for other in legends)
        else content
        for index, content in enumerate(contents)
    ]
