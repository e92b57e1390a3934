"""The form that is generated from a settings model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QSpinBox,
    QWidget,
)

from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, SettingSpec

from ..tasks.setting_values import list_setting_options, parse_setting
from .controls import (
    create_column,
    create_combo_box,
    create_label,
    create_toggle_button,
    format_tooltip,
    ignore_unfocused_wheel,
    set_combo_items,
)
from .icons import create_icon

_MAX_INT = 2**31 - 1


@dataclass(frozen=True)
class _SettingEditor:
    widget: QWidget
    get_value: Callable[[], object]


class _Checklist(QListWidget):
    """A list in which a click anywhere on a row toggles its check box."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        item = self.itemAt(event.position().toPoint())
        if item and event.button() == Qt.MouseButton.LeftButton:
            self.setCurrentItem(item)
            is_checked = item.checkState() == Qt.CheckState.Checked
            item.setCheckState(Qt.CheckState.Unchecked if is_checked else Qt.CheckState.Checked)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """Do nothing: the delegate would toggle the check box again."""


class SettingsForm(QWidget):
    edited = Signal()

    def __init__(
        self,
        model: type[Settings],
        values: dict[str, Any],
        data: Sample | None,
        omitted: tuple[str, ...] = (),
        option_names: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`data` supplies the options of settings that name a column, group or specimen.

        `option_names` replace them, by setting. The settings named in `omitted` get no editor.
        """
        super().__init__()
        self._model, self._data, self._option_names = model, data, option_names or {}
        self._specs = {spec.name: spec for spec in model.list_specs() if spec.name not in omitted}
        self.editors: dict[str, _SettingEditor] = {}
        self._forms = {False: create_form_layout(), True: create_form_layout()}
        for name, spec in self._specs.items():
            editor = self.editors[name] = self._create_editor(spec, values.get(name, spec.default))
            title = f"{spec.title} ({spec.unit})" if spec.unit else spec.title
            editor.widget.setToolTip(format_tooltip(spec.help))
            editor.widget.setAccessibleName(title)
            if isinstance(editor.widget, QCheckBox):
                self._forms[spec.advanced].addRow(editor.widget)
            else:
                add_form_row(self._forms[spec.advanced], title, editor.widget)

        advanced = QWidget(visible=False)
        advanced.setLayout(self._forms[True])
        self.advanced_button = toggle = create_toggle_button("Advanced")
        toggle.setProperty("role", "disclosure")
        toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._update_arrow(False)
        toggle.toggled.connect(advanced.setVisible)
        toggle.toggled.connect(self._update_arrow)
        self.advice = create_label(role="hint")
        self.setLayout(create_column(self._forms[False], self.advice, toggle, advanced))
        toggle.setVisible(self._forms[True].rowCount() > 0)
        self.edited.connect(self._hide_inapplicable_rows)
        self._hide_inapplicable_rows()

    def get_values(self) -> dict[str, Any]:
        return {name: editor.get_value() for name, editor in self.editors.items()}

    def build_settings(self) -> Settings:
        """Return the validated settings. Raises `MorphoError` if a value is invalid."""
        return self._model.from_values(**self.get_values())

    def _update_arrow(self, is_expanded: bool) -> None:
        self.advanced_button.setIcon(
            create_icon("chevron-down" if is_expanded else "chevron-right")
        )

    def _hide_inapplicable_rows(self) -> None:
        values = self.get_values()
        for name, spec in self._specs.items():
            widget = self.editors[name].widget
            is_empty = isinstance(widget, QListWidget) and not widget.count()
            self._forms[spec.advanced].setRowVisible(
                widget, spec.is_applicable(values) and not is_empty
            )

    def _create_editor(self, spec: SettingSpec, value: Any) -> _SettingEditor:
        if spec.labels or spec.source or spec.name in self._option_names:
            options = list_setting_options(spec, self._data, self._option_names.get(spec.name))
            return (
                self._create_checklist_editor(options, value)
                if spec.is_sequence
                else self._create_combo_editor(options, value)
            )
        if spec.base_type is bool:
            box = QCheckBox(spec.title)
            box.setChecked(value)
            box.toggled.connect(self.edited)
            return _SettingEditor(box, box.isChecked)
        if spec.base_type is int and not (spec.optional or spec.is_sequence):
            minimum, maximum = spec.bounds
            spin = QSpinBox()
            spin.setKeyboardTracking(False)
            spin.setRange(int(-_MAX_INT if minimum is None else minimum), int(maximum or _MAX_INT))
            spin.setValue(value)
            spin.valueChanged.connect(self.edited)
            return _SettingEditor(spin, spin.value)
        placeholder = spec.unset if spec.default in (None, "", ()) else ""
        line = QLineEdit(_format_value(value), placeholderText=placeholder)
        line.setCursorPosition(0)
        line.textEdited.connect(self.edited)
        return _SettingEditor(line, lambda: parse_setting(spec, line.text()))

    def _create_combo_editor(self, options: dict[Any, str], value: object) -> _SettingEditor:
        box, values = create_combo_box("", 8), list(options)
        set_combo_items(box, options.values(), values.index(value) if value in options else 0)
        box.currentIndexChanged.connect(self.edited)
        return _SettingEditor(box, lambda: values[box.currentIndex()])

    def _create_checklist_editor(
        self, options: dict[Any, str], selected_values: tuple[object, ...]
    ) -> _SettingEditor:
        checklist = _Checklist()
        checklist.setProperty("role", "checklist")
        row_height = checklist.fontMetrics().height() + 6
        with QSignalBlocker(checklist):
            checklist.addItems(list(options.values()))
            for index, value in enumerate(options):
                state = (
                    Qt.CheckState.Checked if value in selected_values else Qt.CheckState.Unchecked
                )
                checklist.item(index).setCheckState(state)
                checklist.item(index).setSizeHint(QSize(0, row_height))
        checklist.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        checklist.setFixedHeight(min(len(options), 7) * row_height + 2)
        checklist.itemChanged.connect(self.edited)
        return _SettingEditor(
            checklist,
            lambda: tuple(
                value
                for index, value in enumerate(options)
                if checklist.item(index).checkState() == Qt.CheckState.Checked
            ),
        )


def _format_value(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, tuple):
        return "; ".join(map(_format_value, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def create_form_layout() -> QFormLayout:
    """Create a form with each label above its field, for a narrow dock."""
    form = QFormLayout()
    form.setContentsMargins(0, 0, 0, 0)
    form.setVerticalSpacing(3)
    form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return form


def add_form_row(form: QFormLayout, title: str, field: QWidget) -> None:
    if not isinstance(field, QListWidget):
        ignore_unfocused_wheel(field)
    caption = create_label(title)
    caption.setWordWrap(False)
    caption.setContentsMargins(0, 5, 0, 0)
    caption.setToolTip(field.toolTip())
    form.addRow(caption, field)
