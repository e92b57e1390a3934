"""A plate: rows of lettered panels that refer to the charts and 3D views of a project's items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Annotated, ClassVar, Literal, Self

from .errors import MorphoError
from .stored import Stored
from .versioning import stored_as
from .view_settings import DisplayOptions, Viewpoint

MAX_PANEL_COUNT = len(ascii_uppercase)
MIN_PLATE_WIDTH_MM, MAX_PLATE_WIDTH_MM = 40, 500
MIN_PLATE_DPI, MAX_PLATE_DPI = 72, 1200

AxisShapeStyle = Literal["none", "auto", "surface", "wireframe", "grid", "lollipops"]
LetterStyle = Literal["A", "a", "(a)", "none"]


@dataclass(frozen=True)
class Panel:
    """The chart or view called `key` of an item, with `focus` as its selected specimen.

    `source_title` names the source after it has been removed.

    A view is shown from each of the standard `directions`. Without any, it is shown from
    `viewpoint`: whole, or cropped to a zoomed window whose shape is `crop_aspect_ratio`.

    A scatter has `axis_shapes` at the ends of its axes, seen from `shape_direction`. They warp the
    scan `scan_specimen` of the item `scan_item_id`, or else the result's own.
    """

    item_id: Annotated[str, stored_as("item")]
    kind: Annotated[Literal["chart", "view"], stored_as("kind")]
    key: Annotated[str, stored_as("key")]
    focus: Annotated[str, stored_as("focus")] = ""
    source_title: Annotated[str, stored_as("source_title")] = ""
    title: Annotated[str, stored_as("title")] = ""
    show_legend: Annotated[bool, stored_as("legend")] = True

    directions: Annotated[tuple[str, ...], stored_as("directions")] = ()
    viewpoint: Annotated[Viewpoint | None, stored_as("viewpoint")] = None
    crop_aspect_ratio: Annotated[float, stored_as("crop_aspect_ratio")] = 0.0
    options: Annotated[DisplayOptions | None, stored_as("options")] = None
    slider_value: Annotated[float | None, stored_as("slider")] = None
    show_scale_bar: Annotated[bool, stored_as("scale_bar")] = True
    show_landmarks: Annotated[bool, stored_as("landmarks")] = True

    axis_shapes: Annotated[AxisShapeStyle, stored_as("axis_shapes")] = "none"
    shape_direction: Annotated[str, stored_as("shape_direction")] = "side"
    magnification: Annotated[float, stored_as("magnification")] = 1.0
    scan_item_id: Annotated[str, stored_as("scan_item")] = ""
    scan_specimen: Annotated[str, stored_as("scan_specimen")] = ""


@dataclass(frozen=True)
class PanelRow:
    """Panels side by side. Empty `relative_widths` and a `height_mm` of 0 are automatic."""

    panels: Annotated[tuple[Panel, ...], stored_as("panels")]
    relative_widths: Annotated[tuple[float, ...], stored_as("relative_widths")] = ()
    height_mm: Annotated[float, stored_as("height_mm")] = 0.0


@dataclass(frozen=True, eq=False)
class Plate(Stored):
    """A figure of several panels. A panel's index counts along the rows, as its letter does.

    `caption` is the user's text, or empty for the draft. `edited_draft` is the draft that the user
    edited, which shows whether the plate has changed since.
    """

    kind: ClassVar[str] = "plate"

    name: Annotated[str, stored_as("name")]
    rows: Annotated[tuple[PanelRow, ...], stored_as("rows")] = ()
    width_mm: Annotated[float, stored_as("width_mm")] = 174.0
    dpi: Annotated[int, stored_as("dpi")] = 600
    letter_style: Annotated[LetterStyle, stored_as("letters")] = "A"
    share_scales: Annotated[bool, stored_as("share_scales")] = True
    caption: Annotated[str, stored_as("caption")] = ""
    edited_draft: Annotated[str, stored_as("edited_draft")] = ""

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row.panels]

    def format_letter(self, index: int) -> str:
        """Return the letter of the panel at `index`. A single panel has none."""
        if self.letter_style == "none" or len(self.panels) == 1:
            return ""
        letter = ascii_uppercase[index]
        return (
            letter if self.letter_style == "A" else self.letter_style.replace("a", letter.lower())
        )

    def locate_panel(self, index: int) -> tuple[int, int]:
        """Return the row index and the column index of the panel at `index`."""
        return [
            (row_index, column_index)
            for row_index, row in enumerate(self.rows)
            for column_index in range(len(row.panels))
        ][index]

    def get_panel_index(self, row_index: int, column_index: int = 0) -> int:
        return sum(len(row.panels) for row in self.rows[:row_index]) + column_index

    def replace_row(self, row_index: int, row: PanelRow) -> Self:
        return self._splice_rows(row_index, row_index + 1, [row])

    def replace_panel(self, index: int, panel: Panel) -> Self:
        row_index, column_index = self.locate_panel(index)
        row = self.rows[row_index]
        panels = (*row.panels[:column_index], panel, *row.panels[column_index + 1 :])
        return self.replace_row(row_index, replace(row, panels=panels))

    def append_panel(self, panel: Panel) -> Self:
        """Return a copy with `panel` in a new last row."""
        if len(self.panels) >= MAX_PANEL_COUNT:
            raise MorphoError(
                f"“{self.name}” has {MAX_PANEL_COUNT} panels, which is the limit. "
                "Add this one to a new plate."
            )
        return replace(self, rows=(*self.rows, PanelRow((panel,))))

    def remove_panel(self, index: int) -> Self:
        return self._detach_panel(index)._drop_empty_rows()

    def move_panel(self, index: int, row_index: int, column_index: int | None) -> Self:
        """Return a copy with the panel at `index` before the one at `row_index`, `column_index`.

        With a `column_index` of `None`, it gets a new row before `row_index`. Both indices are
        those from before the move. The rows that change return to automatic widths.
        """
        panel, (source_row, source_column) = self.panels[index], self.locate_panel(index)
        plate = self._detach_panel(index)
        if column_index is None:
            return plate._splice_rows(row_index, row_index, [PanelRow((panel,))])._drop_empty_rows()
        if source_row == row_index and source_column < column_index:
            column_index -= 1
        row = plate.rows[row_index]
        panels = (*row.panels[:column_index], panel, *row.panels[column_index:])
        return plate.replace_row(row_index, PanelRow(panels, (), row.height_mm))._drop_empty_rows()

    def rename_specimens(self, item_id: str, new_names: Mapping[str, str]) -> Self:
        """Return a copy that refers to specimens of the sample `item_id` by their `new_names`."""
        plate = self
        for index, panel in enumerate(self.panels):
            if panel.item_id == item_id:
                panel = replace(panel, focus=new_names.get(panel.focus, panel.focus))
            if panel.scan_item_id == item_id and panel.scan_specimen in new_names:
                panel = replace(panel, scan_specimen=new_names[panel.scan_specimen])
            plate = plate.replace_panel(index, panel)
        return plate

    def _detach_panel(self, index: int) -> Self:
        """Remove the panel at `index`, but keep its row even if that is then empty."""
        row_index, column_index = self.locate_panel(index)
        row = self.rows[row_index]
        panels = row.panels[:column_index] + row.panels[column_index + 1 :]
        return self.replace_row(row_index, PanelRow(panels, (), row.height_mm))

    def _drop_empty_rows(self) -> Self:
        return replace(self, rows=tuple(row for row in self.rows if row.panels))

    def _splice_rows(self, start: int, stop: int, rows: Sequence[PanelRow]) -> Self:
        return replace(self, rows=(*self.rows[:start], *rows, *self.rows[stop:]))


def select_plates(attachments: Mapping[str, Stored]) -> dict[str, Plate]:
    """Return the plates among a project's `attachments`, by key."""
    return {key: value for key, value in attachments.items() if isinstance(value, Plate)}
