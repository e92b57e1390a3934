"""The form that is generated from `FigureStyle`. It shows the fields that apply to one figure."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from morpho_core.figures.common.appearance import Drawing
from morpho_core.model.settings import SettingSpec
from morpho_core.model.styles import FigureStyle

from ...tasks.setting_values import parse_setting
from ...widgets.controls import (
    create_combo_box,
    create_label,
    create_row,
    create_tool_button,
    format_tooltip,
    ignore_unfocused_wheel,
    set_combo_items,
)

# A row has one field, or a title and several fields.
type Row = tuple[str, ...]
_CAPTION_WIDTH = 66
_INTEGER_STEP = 10
# Fields that are edited in the figure. Each has a button that empties it.
_RESET_TEXTS = {"label_overrides": "Reset chosen labels", "label_offsets": "Put moved labels back"}


class StyleForm(QWidget):
    """`edited` carries a field's name and its new value, which is not validated yet."""

    edited = Signal(str, object)

    def __init__(self, sections: Mapping[str, Sequence[Row]]) -> None:
        super().__init__()
        self.specs = {spec.name: spec for spec in FigureStyle.list_specs()}
        self.editors: dict[str, QWidget] = {}
        self.font_families: Sequence[str] = ()
        self._choices: dict[str, list[object]] = {}
        self._form = form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(3)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        # The fields on which the visibility of each row of the layout depends.
        self._row_fields: list[Sequence[str]] = []
        for heading, rows in sections.items():
            if heading:
                label = create_label(heading)
                label.setStyleSheet("font-weight: 600")
                label.setContentsMargins(0, 6, 0, 0)
                form.addRow(label)
                self._row_fields.append([name for row in rows for name in row])
            for row in rows:
                self._add_row(row)

    def add_prefix(self, name: str, widgets: Sequence[QWidget]) -> None:
        """Put `widgets` before the editor of the field `name`."""
        parent = self.editors[name].parentWidget()
        layout: Any = parent and parent.layout()
        for index, widget in enumerate(widgets):
            layout.insertWidget(index, widget)

    def show_style(self, style: FigureStyle, drawing: Drawing) -> None:
        """Show the values of `style`, with the choices and automatic values of `drawing`."""
        values = dict(style)
        visible = {
            name
            for name in self.editors
            if name in drawing.options and self.specs[name].is_applicable(values)
        }
        visible -= {name for name in _RESET_TEXTS if not values[name]}
        for index, fields in enumerate(self._row_fields):
            self._form.setRowVisible(index, not visible.isdisjoint(fields))
        for name in visible:
            with QSignalBlocker(self.editors[name]):
                self._show_value(name, values[name], drawing)

    def _add_row(self, row: Row) -> None:
        names = row[1:] or row
        spec, field = self.specs[names[0]], QWidget()
        for name in names:
            editor = self.editors[name] = self._create_editor(self.specs[name])
            editor.setToolTip(format_tooltip(self.specs[name].help))
            editor.setAccessibleName(self.specs[name].title)
            editor.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            ignore_unfocused_wheel(editor)
        editors = [self.editors[name] for name in names]
        has_unit_label = spec.unit and isinstance(editors[0], QLineEdit)
        unit_labels = [create_label(spec.unit, "hint")] if has_unit_label else []
        field.setLayout(create_row(*editors, *unit_labels))
        has_own_text = spec.base_type is bool or spec.name in _RESET_TEXTS
        caption = create_label(row[0] if len(row) > 1 else "" if has_own_text else spec.title)
        caption.setWordWrap(False)
        caption.setMinimumWidth(_CAPTION_WIDTH)
        self._form.addRow(caption, field)
        self._row_fields.append(names)

    def _create_editor(self, spec: SettingSpec) -> QWidget:
        emit: Callable[[object], None] = partial(self.edited.emit, spec.name)
        if spec.name in _RESET_TEXTS:
            return create_tool_button(_RESET_TEXTS[spec.name], lambda: emit({}))
        if spec.labels or spec.source or spec.name in ("x_axis", "y_axis", "font_family"):
            box = create_combo_box(spec.title, 4)
            box.activated.connect(lambda index: emit(self._choices[spec.name][index]))
            return box
        if spec.base_type is bool:
            checkbox = QCheckBox(spec.title)
            checkbox.toggled.connect(emit)
            return checkbox
        if spec.base_type is int:
            low, high = (int(bound or 0) for bound in spec.bounds)
            spin = QSpinBox(minimum=low, maximum=high, singleStep=_INTEGER_STEP)
            spin.setSuffix(f" {spec.unit}")
            spin.setKeyboardTracking(False)
            spin.valueChanged.connect(emit)
            return spin
        line = QLineEdit()
        line.setMinimumWidth(44)
        line.editingFinished.connect(partial(self._commit_text, spec, line))
        return line

    def _commit_text(self, spec: SettingSpec, line: QLineEdit) -> None:
        if line.isModified():
            line.setModified(False)
            text = line.text().strip()
            # Figures show a typographic minus, which users copy.
            text = text if spec.base_type is str else text.replace("−", "-")
            self.edited.emit(spec.name, parse_setting(spec, text) if text else spec.default)

    def _show_value(self, name: str, value: Any, drawing: Drawing) -> None:
        editor, automatic = self.editors[name], drawing.automatic_values.get(name, "")
        if isinstance(editor, QComboBox):
            choices = self._list_choices(self.specs[name], drawing)
            value = automatic if value is None else value
            choices.setdefault(value, f"{value} (not available)")
            self._choices[name] = list(choices)
            set_combo_items(editor, choices.values(), self._choices[name].index(value))
        elif isinstance(editor, QCheckBox):
            editor.setChecked(value)
        elif isinstance(editor, QSpinBox):
            editor.setValue(value)
        elif isinstance(editor, QLineEdit) and not editor.isModified():
            placeholder = f"{automatic:.4g}" if isinstance(automatic, float) else str(automatic)
            editor.setPlaceholderText(" ".join(placeholder.split()))
            text = f"{value:.10g}" if isinstance(value, float) else value or ""
            if text != editor.text():
                editor.setText(text)

    def _list_choices(self, spec: SettingSpec, drawing: Drawing) -> dict[object, str]:
        choices: dict[Any, str] = dict(spec.labels)
        if spec.name in ("x_axis", "y_axis"):
            return dict(enumerate(drawing.axis_names, 1))
        if spec.source == "group":
            choices = {label: drawing.groups[label].name for label in drawing.plotted_groups}
        elif not choices:
            names = drawing.columns if spec.source == "column" else self.font_families
            choices = {name: name for name in names if name != spec.unset}
        return choices if spec.labels else {"": spec.unset, **choices}
