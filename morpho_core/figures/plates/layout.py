"""The positions of a plate's panels and pictures, in millimetres from the top left."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from morpho_core.model.errors import MorphoError
from morpho_core.model.plate import PanelRow, Plate

MIN_PANEL_MM = 12.0
COLUMN_GAP_MM, ROW_GAP_MM = 4.0, 3.0
# The text block of most journals, less a few lines of caption.
PAGE_HEIGHT_MM = 225.0
PICTURE_CAPTION_MM = 3.6

_MARGIN_MM = 0.5
_PICTURE_GAP_MM = 3.0
_MIN_CHART_HEIGHT_MM = 62.0
_MAX_SHARED_ROW_ASPECT_RATIO = 1.7
_MAX_PICTURE_HEIGHT_MM = 62.0
# The factors on automatic heights that are tried, until the plate fits a page.
_HEIGHT_FACTORS = (1.0, 0.9, 0.8, 0.7, 0.6)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def inset(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> Box:
        width, height = self.width - left - right, self.height - top - bottom
        return Box(self.left + left, self.top + top, max(width, 1), max(height, 1))


@dataclass(frozen=True)
class PanelRequest:
    """The space that a panel needs.

    A chart has a `natural_size` in mm. A view has the `extents` of its pictures instead, as widths
    and heights in data units. Views with equal `scale_group`s get the same scale.
    The two functions return the heights of the title and of the legend, given the panel's width.
    """

    measure_header: Callable[[float], float] = lambda width: 0.0
    measure_footer: Callable[[float], float] = lambda width: 0.0
    natural_size: tuple[float, float] = (80.0, 40.0)
    extents: Sequence[tuple[float, float]] = ()
    has_captions: bool = False
    scale_group: Hashable = None

    @property
    def aspect_ratio(self) -> float:
        if self.extents:
            widths, heights = zip(*self.extents, strict=True)
            return float(max(0.7, sum(widths) / max(heights)))
        return min(self.natural_size[0] / self.natural_size[1], _MAX_SHARED_ROW_ASPECT_RATIO)

    @property
    def caption_height(self) -> float:
        return PICTURE_CAPTION_MM if self.has_captions else 0.0


@dataclass(frozen=True)
class PanelLayout:
    """`body` lies between the header and the `footer`. `scale` is in mm for a data unit."""

    box: Box
    body: Box
    footer: Box
    pictures: Sequence[Box] = ()
    scale: float = 0.0


@dataclass(frozen=True)
class PlateLayout:
    width: float
    height: float
    panels: Sequence[PanelLayout]


def compute_plate_layout(plate: Plate, requests: Sequence[PanelRequest]) -> PlateLayout:
    """Lay out `plate`, given a request for each panel. Automatic rows shrink to fit a page."""
    for height_factor in _HEIGHT_FACTORS:
        layout = _compute_layout(plate, requests, height_factor)
        if layout.height <= PAGE_HEIGHT_MM:
            break
    return layout


def _compute_layout(
    plate: Plate, requests: Sequence[PanelRequest], height_factor: float
) -> PlateLayout:
    starts = accumulate((len(row.panels) for row in plate.rows), initial=0)
    row_indices = [range(*bounds) for bounds in pairwise(starts)]
    # Each panel starts at a top of 0, with the greatest height that its pictures may have.
    panels: list[PanelLayout] = []
    for row, indices in zip(plate.rows, row_indices, strict=True):
        row_requests = [requests[index] for index in indices]
        panels += _lay_out_row(row, row_requests, plate.width_mm, height_factor)
    scales = _share_scales(requests, panels)
    top = _MARGIN_MM
    for row, indices in zip(plate.rows, row_indices, strict=True):
        height = row.height_mm or max(
            _measure_panel(requests[index], panels[index], scales[index], height_factor)
            for index in indices
        )
        for index in indices:
            panels[index] = _place_panel(requests[index], panels[index], scales[index], top, height)
        top += height + ROW_GAP_MM
    return PlateLayout(plate.width_mm, max(top - ROW_GAP_MM + _MARGIN_MM, MIN_PANEL_MM), panels)


def _lay_out_row(
    row: PanelRow, requests: Sequence[PanelRequest], plate_width: float, height_factor: float
) -> list[PanelLayout]:
    total_width = plate_width - 2 * _MARGIN_MM - COLUMN_GAP_MM * (len(requests) - 1)
    if total_width < len(requests):
        raise MorphoError(
            f"A row of {len(requests)} panels does not fit a width of {plate_width:g} mm. "
            "Choose a greater width."
        )
    weights = row.relative_widths or [request.aspect_ratio for request in requests]
    widths = [total_width * weight / sum(weights) for weight in weights]
    header_height = max(r.measure_header(width) for r, width in zip(requests, widths, strict=True))
    panels, left = [], _MARGIN_MM
    for request, width in zip(requests, widths, strict=True):
        footer_height = request.measure_footer(width)
        automatic_height = _MAX_PICTURE_HEIGHT_MM * height_factor + header_height + footer_height
        box = Box(left, 0, width, row.height_mm or automatic_height)
        body = box.inset(top=header_height, bottom=footer_height)
        panels.append(PanelLayout(box, body, Box(left, body.bottom, width, footer_height)))
        left += width + COLUMN_GAP_MM
    return panels


def _fit_pictures(request: PanelRequest, body: Box) -> tuple[float, bool]:
    """Return the greatest scale at which the pictures fit `body`, and whether they are stacked."""
    widths, heights = zip(*request.extents, strict=True)
    gaps, caption_height = _PICTURE_GAP_MM * (len(widths) - 1), request.caption_height
    row_scale = min(
        (body.width - gaps) / sum(widths), (body.height - caption_height) / max(heights)
    )
    column_scale = min(
        body.width / max(widths), (body.height - gaps - caption_height * len(widths)) / sum(heights)
    )
    min_scale = 1 / max(sum(widths), sum(heights))
    return max(row_scale, column_scale, min_scale), column_scale > row_scale


def _share_scales(requests: Sequence[PanelRequest], panels: Sequence[PanelLayout]) -> list[float]:
    """Return each panel's scale: the smallest of its group, or 0 for a chart."""
    group_scales: dict[Hashable, float] = {}
    for request, panel in zip(requests, panels, strict=True):
        if request.extents:
            scale, _ = _fit_pictures(request, panel.body)
            group_scales[request.scale_group] = min(
                scale, group_scales.get(request.scale_group, scale)
            )
    return [group_scales[request.scale_group] if request.extents else 0.0 for request in requests]


def _measure_pictures(request: PanelRequest, scale: float, is_stacked: bool) -> float:
    heights = [scale * height + request.caption_height for _, height in request.extents]
    return sum(heights) + _PICTURE_GAP_MM * (len(heights) - 1) if is_stacked else max(heights)


def _measure_panel(
    request: PanelRequest, panel: PanelLayout, scale: float, height_factor: float
) -> float:
    """Return the automatic height of `panel`."""
    if request.extents:
        body_height = _measure_pictures(request, scale, _fit_pictures(request, panel.body)[1])
    else:
        width, height = request.natural_size
        proportional_height = height * min(panel.box.width / width, 1.1)
        body_height = max(proportional_height, min(height, _MIN_CHART_HEIGHT_MM)) * height_factor
    return panel.body.top + body_height + panel.footer.height


def _place_panel(
    request: PanelRequest, panel: PanelLayout, scale: float, top: float, height: float
) -> PanelLayout:
    box = replace(panel.box, top=top, height=height)
    body = box.inset(top=panel.body.top, bottom=panel.footer.height)
    if not request.extents:
        return PanelLayout(box, body, replace(panel.footer, top=body.bottom))
    is_stacked = _fit_pictures(request, panel.body)[1]
    # The footer stays directly below the pictures, and both are centred in a higher row.
    used_height = _measure_pictures(request, scale, is_stacked)
    body = replace(body, top=body.top + max(body.height - used_height, 0) / 2, height=used_height)
    sizes = [(scale * width, scale * height) for width, height in request.extents]
    spacing = (body.width - sum(width for width, _ in sizes)) / len(sizes)
    gap = max(spacing, _PICTURE_GAP_MM)
    left, top = body.left + (len(sizes) * spacing - (len(sizes) - 1) * gap) / 2, body.top
    pictures = []
    for width, height in sizes:
        if is_stacked:
            pictures.append(Box(body.left + (body.width - width) / 2, top, width, height))
            top += height + request.caption_height + _PICTURE_GAP_MM
        else:
            offset = (used_height - request.caption_height - height) / 2
            pictures.append(Box(left, top + offset, width, height))
            left += width + gap
    return PanelLayout(box, body, replace(panel.footer, top=body.bottom), pictures, scale)
