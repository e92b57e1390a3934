"""Specimens side by side, in a grid that faces the camera."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from morpho_core.figures.common.colors import BLUE
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey

from .scene import (
    UPRIGHT_AXES,
    Gallery,
    GalleryItem,
    Labels,
    Layer,
    Lines,
    Points,
    Scene,
    Slider,
    Surface,
    View,
)

_PAGE_SIZE = 20
# The width over the height of the whole grid, which is that of the window's 3D view.
_ASPECT_RATIO = 1.6
# More columns leave no room for their labels.
_MAX_COLUMN_COUNT = 7
_PADDING_FACTOR = 1.1
# The height of a line of text, as a fraction of the grid's.
_LABEL_HEIGHT = 0.05
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def build_gallery_scene(
    items: Sequence[GalleryItem],
    subject: str,
    focus: str = "",
    legend: Mapping[str, str] | None = None,
) -> Scene:
    """Show `items`, which are in a collection's common frame, with a frame round `focus`."""
    scene = Scene(
        subject=subject,
        legend=legend or {},
        axes=UPRIGHT_AXES,
        view="top",
        to_common_frame=np.eye(3),
        gallery=Gallery(items, focus),
    )
    return arrange_gallery(scene, np.eye(3))


def arrange_gallery(scene: Scene, frame: FloatArray) -> Scene:
    """Return `scene` with its gallery in the plane of a camera's `frame`. No item is rotated."""
    assert scene.gallery is not None
    items = scene.gallery.items
    bounds = np.array([_compute_bounds(item, frame) for item in items])
    size = _PADDING_FACTOR * np.ptp(bounds, axis=1).max(axis=0)[:2] + 1e-12
    line_count = 1 + any(item.note for item in items)
    column_count, (width, height), text_height = _choose_grid(len(items), size, line_count)
    corners = _CORNERS * (width, height) / 2 @ frame[:2]
    row_count = ceil(len(items) / column_count)
    layers: list[Layer] = []
    for index, item in enumerate(items):
        row, column = divmod(index, column_count)
        cell = ((column - (column_count - 1) / 2) * width, ((row_count - 1) / 2 - row) * height)
        center = cell @ frame[:2]
        offset = center + text_height * line_count / 2 * frame[1]
        layers += _translate_item(item, offset - bounds[index].mean(axis=0) @ frame)
        if item.mesh.name == scene.gallery.focus:
            outline = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
            layers.append(Lines(outline + center, BLUE, name="Selection"))
        texts = [item.note, item.label][2 - line_count :]
        heights = (np.arange(line_count) + 0.6) * text_height - height / 2
        positions = center + np.outer(heights, frame[1])
        layers.append(Labels(positions, texts))
    # Empty labels at the grid's corners make the camera leave room for the outer cells.
    extent = np.array([column_count * width, row_count * height]) / 2
    layers.append(Labels(_CORNERS * extent @ frame[:2], [""] * 4))
    return replace(scene, layers=layers, gallery=replace(scene.gallery, frame=frame))


def build_paged_view(
    title: str, sample: Sample, focus: str, build_page: Callable[[Sequence[int]], Scene]
) -> View:
    """Show `sample` in pages: specimens without a group first, and then by group.

    `build_page` takes the indices of a page's specimens. The first page shown has `focus`.
    """
    groups = sample.groups
    page_count = ceil(len(sample) / _PAGE_SIZE)
    page_size = ceil(len(sample) / page_count)
    order = sorted(range(len(sample)), key=lambda index: groups[index].casefold())

    def build_scene(page_number: float) -> Scene:
        start = page_size * max(0, round(page_number) - 1)
        return build_page(order[start : start + page_size])

    if page_count == 1:
        return View(title, build_scene)
    position = order.index(sample.index(focus)) if focus in sample.names else 0
    slider = Slider("Page", 1, page_count, position // page_size + 1, is_discrete=True)
    return View(title, build_scene, slider)


def _choose_grid(
    item_count: int, size: FloatArray, line_count: int
) -> tuple[int, tuple[float, float], float]:
    """Return the column count that shows items of `size` largest, a cell's size, and a line's."""

    def compute_grid_height(column_count: int) -> float:
        row_count = ceil(item_count / column_count)
        item_fraction = max(1 - row_count * line_count * _LABEL_HEIGHT, 1e-3)
        return float(
            max(row_count * size[1] / item_fraction, column_count * size[0] / _ASPECT_RATIO)
        )

    column_count = min(range(1, min(item_count, _MAX_COLUMN_COUNT) + 1), key=compute_grid_height)
    grid_height = compute_grid_height(column_count)
    text_height = _LABEL_HEIGHT * grid_height
    cell_size = _ASPECT_RATIO * grid_height / column_count, size[1] + line_count * text_height
    return column_count, cell_size, text_height


def _compute_bounds(item: GalleryItem, frame: FloatArray) -> FloatArray:
    """Return the (2, 3) least and greatest coordinates of `item` along the rows of `frame`."""
    coordinates = frame @ item.mesh.vertices.T
    return np.array([coordinates.min(axis=1), coordinates.max(axis=1)])


def _translate_item(item: GalleryItem, offset: FloatArray) -> list[Layer]:
    mesh = item.mesh
    layers: list[Layer] = [
        replace(layer, positions=layer.positions + offset)
        if isinstance(layer, Points)
        else replace(layer, segments=layer.segments + offset)
        for layer in item.points
    ]
    if not len(mesh.faces):
        return layers
    key = SelectionKey(mesh.name)
    return [Surface(mesh.vertices + offset, mesh.faces, item.color, key=key), *layers]
