"""What a drag on a plate does. Positions are in millimetres from its top left."""

from dataclasses import dataclass, replace

from morpho_core.figures.plates.layout import (
    COLUMN_GAP_MM,
    MIN_PANEL_MM,
    ROW_GAP_MM,
    Box,
    PlateLayout,
)
from morpho_core.model.plate import Plate

MAX_ROW_HEIGHT_MM = 250.0
# A drop within this fraction of a row's height from its top or bottom makes a new row.
_NEW_ROW_FRACTION = 0.22


@dataclass(frozen=True)
class Slot:
    """The gap before a column of a row or, if `column_index` is `None`, the gap above the row."""

    row_index: int
    column_index: int | None


@dataclass(frozen=True)
class Arrangement:
    plate: Plate
    layout: PlateLayout

    def list_row_boxes(self, row_index: int) -> list[Box]:
        start, stop = map(self.plate.get_panel_index, (row_index, row_index + 1))
        return [panel.box for panel in self.layout.panels[start:stop]]

    def find_panel(self, x: float, y: float) -> int | None:
        for index, panel in enumerate(self.layout.panels):
            if panel.box.left <= x <= panel.box.right and panel.box.top <= y <= panel.box.bottom:
                return index
        return None

    def get_slot_line(self, slot: Slot) -> Box:
        """Return the middle line of a gap, as a box without width or without height."""
        if slot.column_index is None:
            above = self.list_row_boxes(slot.row_index - 1)[0].bottom if slot.row_index else None
            return Box(0, 0 if above is None else above + ROW_GAP_MM / 2, self.layout.width, 0)
        boxes = self.list_row_boxes(slot.row_index)
        x = boxes[slot.column_index - 1].right + COLUMN_GAP_MM / 2 if slot.column_index else 0
        return Box(x, boxes[0].top, 0, boxes[0].height)

    def find_divider(self, x: float, y: float, tolerance: float) -> Slot | None:
        """Return the gap between two panels, or below a row, within `tolerance` of a point."""
        for row_index, row in enumerate(self.plate.rows):
            slots = [Slot(row_index, index) for index in range(1, len(row.panels))]
            for slot in (*slots, Slot(row_index + 1, None)):
                line = self.get_slot_line(slot)
                if (
                    line.left - tolerance <= x <= line.right + tolerance
                    and line.top - tolerance <= y <= line.bottom + tolerance
                ):
                    return slot
        return None

    def find_drop_slot(self, x: float, y: float) -> Slot:
        for row_index in range(len(self.plate.rows)):
            boxes = self.list_row_boxes(row_index)
            fraction = (y - boxes[0].top) / boxes[0].height
            if fraction < _NEW_ROW_FRACTION:
                return Slot(row_index, None)
            if fraction < 1 - _NEW_ROW_FRACTION:
                return Slot(row_index, sum(box.left + box.width / 2 < x for box in boxes))
        return Slot(len(self.plate.rows), None)

    def move_divider(self, slot: Slot, x: float, y: float) -> Plate:
        """Return the plate with the divider `slot` as near to a point as minimum sizes allow."""
        if (column_index := slot.column_index) is None:
            row_index = slot.row_index - 1
            height = y - ROW_GAP_MM / 2 - self.list_row_boxes(row_index)[0].top
            height = round(min(max(height, 2 * MIN_PANEL_MM), MAX_ROW_HEIGHT_MM), 1)
            row = replace(self.plate.rows[row_index], height_mm=height)
            return self.plate.replace_row(row_index, row)
        boxes = self.list_row_boxes(slot.row_index)
        widths = [box.width for box in boxes]
        pair_width = widths[column_index - 1] + widths[column_index]
        min_width = min(MIN_PANEL_MM, pair_width / 2)
        width = x - COLUMN_GAP_MM / 2 - boxes[column_index - 1].left
        width = min(max(width, min_width), pair_width - min_width)
        widths[column_index - 1 : column_index + 1] = width, pair_width - width
        row = replace(self.plate.rows[slot.row_index], relative_widths=tuple(widths))
        return self.plate.replace_row(slot.row_index, row)

    def reset_divider(self, slot: Slot) -> Plate:
        """Return the plate with automatic sizes at the divider `slot`."""
        if slot.column_index is None:
            row = replace(self.plate.rows[slot.row_index - 1], height_mm=0.0)
            return self.plate.replace_row(slot.row_index - 1, row)
        row = replace(self.plate.rows[slot.row_index], relative_widths=())
        return self.plate.replace_row(slot.row_index, row)


def get_moved_index(plate: Plate, index: int, slot: Slot) -> int:
    """Return the index that the panel at `index` has after a move to `slot`."""
    target_index = plate.get_panel_index(slot.row_index, slot.column_index or 0)
    return target_index - (index < target_index)


def find_adjacent_slot(plate: Plate, index: int, column_step: int, row_step: int) -> Slot | None:
    """Return where an arrow key moves a panel: out of a shared row, or into the next row."""
    row_index, column_index = plate.locate_panel(index)
    column_count = len(plate.rows[row_index].panels)
    if column_step:
        is_inside = 0 <= column_index + column_step < column_count
        return Slot(row_index, column_index + (2 if column_step > 0 else -1)) if is_inside else None
    if column_count > 1:
        return Slot(row_index + (row_step > 0), None)
    if not 0 <= (target_row := row_index + row_step) < len(plate.rows):
        return None
    return Slot(target_row, 0 if row_step > 0 else len(plate.rows[target_row].panels))
