"""The Appearance panel of the current figure."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QFrame, QMenu, QScrollArea, QToolButton, QWidget

from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.styles import JOURNAL_WIDTHS_MM

from ...context.app_context import AppContext
from ...widgets.controls import (
    create_column,
    create_label,
    create_push_button,
    create_row,
    create_toggle_button,
    create_tool_button,
    set_optional_text,
)
from .style_form import Row, StyleForm

SECTIONS: dict[str, list[Row]] = {
    "": [
        ("color_by",),
        ("symbol_by",),
        ("outline",),
        ("outline_fossils",),
        ("uncertainty",),
        ("labels",),
        ("label_group",),
        ("label_overrides",),
        ("label_offsets",),
        ("legend",),
        ("marker_size",),
        ("greyscale",),
    ],
    "Axes": [
        ("X and Y", "x_axis", "y_axis"),
        ("X range", "x_min", "x_max"),
        ("Y range", "y_min", "y_max"),
        ("x_title",),
        ("y_title",),
    ],
    "Text": [("title",), ("show_title",), ("font_family",), ("font_size",), ("title_size",)],
}
SIZE_ROWS: list[Row] = [("width_mm",), ("height_mm",)]
_MENU_COMMANDS = ("share_style", "reset_style", "export_style", "import_style")


class AppearancePanel(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._view = context, context.results.figure
        self.form, self.size_form = StyleForm(SECTIONS), StyleForm({"": SIZE_ROWS})
        self.notes = create_label(role="warning")
        self.width_buttons = {
            width: create_toggle_button(
                str(width), f"{width} mm: {title}", partial(self._set_width, width)
            )
            for width, title in JOURNAL_WIDTHS_MM.items()
        }
        self.size_form.add_prefix("width_mm", list(self.width_buttons.values()))
        get_action = context.menus.get_action
        self.groups_button = create_push_button(
            "Groups…",
            get_action("appearance.groups").trigger,
            "The groups' names, colours, symbols, italics and order, in every figure.",
        )
        self.export_button = create_push_button(
            "Export…", get_action("export.figure").trigger, "Save the figure as it is shown."
        )
        self.export_button.setProperty("role", "primary")
        self.setLayout(create_column(*self._create_parts(), margin=6))
        for form in (self.form, self.size_form):
            form.edited.connect(self.set_value)
        self._view.drawing_changed.connect(self._show_style)
        self._has_requested_fonts = False
        self._show_style()

    def _create_parts(self) -> list[QWidget]:
        style_button = create_tool_button("Style", lambda: None)
        style_button.setProperty("role", "menu")
        style_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        style_button.setMenu(QMenu(style_button))
        for name in _MENU_COMMANDS:
            style_button.menu().addAction(self._context.menus.get_action(f"appearance.{name}"))
        header, content, scroll_area = QWidget(), QWidget(), QScrollArea(widgetResizable=True)
        header.setLayout(create_row(self.groups_button, None, style_button))
        content.setLayout(create_column(self.form, None))
        scroll_area.setWidget(content)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        return [header, scroll_area, self.notes, self.size_form, self.export_button]

    def set_value(self, name: str, value: object) -> None:
        """Change one field of the current figure's style, as one undo step."""
        style, drawing = self._view.figure_style, self._view.drawing
        if style is None or drawing is None:
            return
        values = {name: value}
        if name in ("x_axis", "y_axis"):
            values = _change_axis(name, value, drawing.automatic_values)
        try:
            self._view.set_figure_style(
                style.with_values(**values), f"change {self.form.specs[name].title.lower()}"
            )
        except MorphoError as error:
            self._show_style()
            set_optional_text(self.notes, str(error))

    def _set_width(self, width_mm: int) -> None:
        self.set_value("width_mm", width_mm)
        self._show_style()

    def _show_style(self) -> None:
        style, drawing = self._view.figure_style, self._view.drawing
        for form in (self.form, self.size_form):
            form.setEnabled(style is not None and drawing is not None)
        set_optional_text(self.notes, " ".join(drawing.notes.values()) if drawing else "")
        if style is None or drawing is None:
            return
        for form in (self.form, self.size_form):
            form.show_style(style, drawing)
        for width, button in self.width_buttons.items():
            button.setChecked(width == style.width_mm)

    def _show_fonts(self, families: list[str]) -> None:
        self.form.font_families = families
        self._show_style()

    def paintEvent(self, event: QPaintEvent) -> None:
        # A tabbed dock counts as visible while another tab covers it, but it is not painted.
        if not self._has_requested_fonts:
            self._has_requested_fonts = True
            self._context.jobs.start("", _list_fonts, self._show_fonts)


def _change_axis(name: str, number: object, current: Mapping[str, object]) -> dict[str, object]:
    """Return the values that put axis `number` on `name`, swapping the two axes if it is the other.

    A title, a range or a label's position would be wrong on another axis, so they are reset.
    """
    other = "y_axis" if name == "x_axis" else "x_axis"
    if number == current[name]:
        return {}
    numbers = {name: number} | ({other: current[name]} if number == current[other] else {})
    values: dict[str, object] = {"label_offsets": {}, other: current[other], **numbers}
    for axis in (field[0] for field in numbers):
        values |= {f"{axis}_min": None, f"{axis}_max": None, f"{axis}_title": ""}
    return values


def _list_fonts(progress: Progress) -> list[str]:
    from morpho_core.figures.common.fonts import list_font_families

    return list_font_families()
