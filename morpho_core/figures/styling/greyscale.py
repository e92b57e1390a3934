"""Turning a figure grey, so that what differed in colour differs in shade, dashes or hatching."""

from collections.abc import Iterable
from math import sumprod
from typing import Any

import numpy as np
from matplotlib.collections import Collection, LineCollection, PathCollection
from matplotlib.colors import Colormap, ListedColormap, to_hex, to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon, Rectangle
from matplotlib.text import Text

from morpho_core.figures.common.colors import BONE, GREY, PALETTE
from morpho_core.figures.common.surface import ShadedTriangles
from morpho_core.model.arrays import FloatArray

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_DARKEST, _LIGHTEST, _SINGLE_SHADE = 0.1, 0.82, 0.45
# Lines and edges are darker than fills, to stay visible.
_LINE_FACTOR = 0.45
_DASHES: tuple[Any, ...] = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (8, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
    (0, (2, 2.5)),
)
_HATCHES = ("", "////", "", "....", "\\\\\\\\", "xxxx", "", "----")
_MAX_PLAIN_SHADES = 3
_ARTIST_TYPES: tuple[Any, ...] = Patch, Line2D, Collection, AxesImage, ShadedTriangles, Text


class _GreyPalette:
    """Evenly spaced greys for the category colours in use, and the luma for any other colour."""

    def __init__(self, category_colors: list[str]) -> None:
        self._indices = {to_rgba(color)[:3]: index for index, color in enumerate(category_colors)}
        count = len(category_colors)
        self._shades = np.linspace(_DARKEST, _LIGHTEST, count) if count > 1 else [_SINGLE_SHADE]

    def get_index(self, color: Any) -> int | None:
        """Return the index of the category of `color`, if it has one and is visible."""
        rgba = to_rgba(color)
        return self._indices.get(rgba[:3]) if rgba[3] else None

    def convert_one(self, color: Any, factor: float = 1) -> tuple[float, float, float, float]:
        """Return the grey for `color`. `factor` scales the shades of categories."""
        rgba, index = to_rgba(color), self.get_index(color)
        luma = min(1.0, sumprod(rgba[:3], _LUMA_WEIGHTS))
        grey = luma if index is None else factor * float(self._shades[index])
        return grey, grey, grey, rgba[3]

    def convert(self, colors: Any, factor: float = 1) -> FloatArray:
        """Return RGBA rows. Only a single colour can stand for a category."""
        rgba = to_rgba_array(colors)
        return (
            np.array([self.convert_one(rgba[0], factor)])
            if len(rgba) == 1
            else _convert_to_luma(rgba)
        )


def convert_to_greyscale(figure: Figure, group_colors: Iterable[str]) -> None:
    """Convert `figure` in place. `group_colors` and the palette's colours stand for categories."""
    artists: list[Any] = figure.findobj()
    patches, lines, collections, images, surfaces, texts = (
        [artist for artist in artists if isinstance(artist, kind)] for kind in _ARTIST_TYPES
    )
    fill_colors: list[Any] = [patch.get_facecolor() for patch in patches]
    fill_colors += [
        item.get_facecolor()[:1] for item in collections if isinstance(item, PathCollection)
    ]
    line_colors = [*{to_rgba(line.get_color()) for line in lines}]
    line_colors += [item.get_edgecolor()[:1] for item in collections]
    fills = set(_list_hex_colors(*fill_colors))
    used = fills | set(_list_hex_colors(*line_colors)) - {GREY, "#333333"}
    candidates = {color.lower() for color in (*group_colors, *PALETTE, GREY, BONE)}
    palette = _GreyPalette(sorted(used & candidates, key=_get_sort_key))

    _convert_patches(patches, palette)
    _convert_lines(lines, palette)
    for collection in collections:
        _convert_collection(collection, palette)
    for image in images:
        image.set_cmap(_convert_colormap(image.get_cmap()))
    for triangles in surfaces:
        triangles.colors = _convert_to_luma(triangles.colors)
    for text in texts:
        text.set_color(palette.convert_one(text.get_color(), 0))
        if box := text.get_bbox_patch():
            box.set_edgecolor(palette.convert_one(box.get_edgecolor(), 0))


def _convert_patches(patches: list[Patch], palette: _GreyPalette) -> None:
    indices = [palette.get_index(patch.get_facecolor()) for patch in patches]
    bar_indices = {
        index for patch, index in zip(patches, indices, strict=True) if isinstance(patch, Rectangle)
    }
    needs_hatching = len(bar_indices - {None}) > _MAX_PLAIN_SHADES
    for patch, index in zip(patches, indices, strict=True):
        face, edge = palette.convert_one(patch.get_facecolor()), patch.get_edgecolor()
        patch.set(facecolor=face, edgecolor=palette.convert_one(edge, _LINE_FACTOR))
        if index is None:
            continue
        if isinstance(patch, Polygon):
            patch.set_linestyle(_DASHES[index % len(_DASHES)])
        elif isinstance(patch, Rectangle) and len(bar_indices - {None}) > 1:
            patch.set(edgecolor="black", linewidth=0.3)
            if needs_hatching:
                patch.set_hatch(_HATCHES[index % len(_HATCHES)])
                patch.set(hatchcolor="white" if face[0] < 0.4 else "black", hatch_linewidth=0.4)


def _convert_lines(lines: list[Line2D], palette: _GreyPalette) -> None:
    indices = {line: palette.get_index(line.get_color()) for line in lines}
    solid = {line: index for line, index in indices.items() if line.get_linestyle() == "-"}
    dashed_indices = sorted({index for index in solid.values() if index is not None})
    # Plain dashes and dots may already mean something else.
    has_dashes = any(line.get_linestyle() in ("--", ":") for line in lines)
    dashes = (_DASHES[0], *_DASHES[3:]) if has_dashes else _DASHES
    for line in lines:
        face, edge = line.get_markerfacecolor(), line.get_markeredgecolor()
        line.set_color(palette.convert_one(line.get_color(), _LINE_FACTOR))
        line.set_markerfacecolor(palette.convert_one(face))
        line.set_markeredgecolor(palette.convert_one(edge, _LINE_FACTOR))
        if palette.get_index(face) is not None:
            line.set(markeredgecolor="black", markeredgewidth=0.4)
        if (index := solid.get(line)) is not None:
            line.set_linestyle(dashes[dashed_indices.index(index) % len(dashes)])


def _convert_collection(collection: Collection, palette: _GreyPalette) -> None:
    if collection.get_array() is not None:
        collection.set_cmap(_convert_colormap(collection.get_cmap()))
        return
    faces, edges = collection.get_facecolor(), collection.get_edgecolor()
    if len(edges):
        factor = _LINE_FACTOR if isinstance(collection, LineCollection | PathCollection) else 1
        collection.set_edgecolor(palette.convert(edges, factor))  # type: ignore[arg-type]
    if len(faces):
        collection.set_facecolor(palette.convert(faces))  # type: ignore[arg-type]
        is_category = palette.get_index(faces[0]) is not None
        if isinstance(collection, PathCollection) and (is_category or len(faces) > 1):
            collection.set(edgecolor="black", linewidth=0.3)


def _get_sort_key(color: str) -> tuple[float, str]:
    return sumprod(to_rgba(color)[:3], _LUMA_WEIGHTS), color


def _list_hex_colors(*colors: Any) -> list[str]:
    return [to_hex(rgba[:3]) for color in colors for rgba in to_rgba_array(color) if rgba[3]]


def _convert_to_luma(rgba: FloatArray) -> FloatArray:
    greys = rgba.copy()
    greys[..., :3] = (rgba[..., :3] @ _LUMA_WEIGHTS).clip(0, 1)[..., None]
    return greys


def _convert_colormap(colormap: Colormap) -> Colormap:
    return ListedColormap(_convert_to_luma(colormap(np.arange(colormap.N))))
