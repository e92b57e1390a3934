from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from morpho_core.figures.plates.layout import Box, PanelRequest, compute_plate_layout
from morpho_core.figures.plates.page import Page
from morpho_core.model.plate import Panel, PanelRow, Plate

EXTENTS = st.lists(st.tuples(st.floats(20, 300), st.floats(20, 300)), max_size=3)


def is_inside(inner, outer):
    return (
        min(inner.left - outer.left, inner.top - outer.top) > -1e-6
        and min(outer.right - inner.right, outer.bottom - inner.bottom) > -1e-6
    )


def overlaps(first, second):
    width = min(first.right, second.right) - max(first.left, second.left)
    return min(width, min(first.bottom, second.bottom) - max(first.top, second.top)) > 1e-6


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(EXTENTS, min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from([85, 174]),
    st.sampled_from([0, 45, 120]),
)
def test_layout_has_no_overlap_and_one_scale_for_a_group(rows, width, row_height):
    panel = Panel("item", "view", "")
    plate = Plate("", tuple(PanelRow((panel,) * len(row), (), row_height) for row in rows), width)
    requests = [
        PanelRequest(lambda _: 5, lambda _: 6, extents=extents, has_captions=True, scale_group=0)
        for row in rows
        for extents in row
    ]
    layout = compute_plate_layout(plate, requests)
    pictures = [box for panel in layout.panels for box in panel.pictures]
    for boxes in (pictures, [panel.box for panel in layout.panels]):
        assert not any(overlaps(*pair) for pair in combinations(boxes, 2))
    for panel in layout.panels:
        assert is_inside(panel.box, Box(0, 0, width, layout.height))
        assert all(is_inside(box, panel.box) for box in (*panel.pictures, panel.footer))
    extents = [extent for request in requests for extent in request.extents]
    scales = [np.divide((b.width, b.height), e) for b, e in zip(pictures, extents, strict=True)]
    assert not scales or np.ptp(scales) < 1e-9


@pytest.mark.parametrize("file_format", ["png", "svg"])
def test_embedded_figure_is_drawn_in_its_box(file_format):
    """A rasterized artist makes a vector backend change the resolution during the draw."""
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[], xlim=(0, 1))
    axes.axvspan(0, 0.5, color="black", linewidth=0, rasterized=True)
    page, buffer = Page(100, 50), BytesIO()
    page.embed_figure(figure, Box(60, 10, 30, 20))
    page.savefig(buffer, format=file_format, dpi=254)
    if file_format == "png":
        rows, columns = np.nonzero(np.array(Image.open(buffer).convert("L")) < 128)
        bounds = np.array([columns.min(), np.ptp(columns), np.ptp(rows)]) / 10
        assert rows.min() / 10 == pytest.approx(10, abs=0.2)
    else:
        image = ElementTree.fromstring(buffer.getvalue()).find(".//{*}image")
        bounds = np.array([float(image.get(name)) for name in ("x", "width", "height")]) * 25.4 / 72
    assert bounds == pytest.approx([60, 15, 20], abs=0.3)
