"""The preferences: the theme, and the address of a cluster's scheduler."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from morpho_core.execution.cluster import parse_scheduler_address
from morpho_core.model.errors import MorphoError

from ...widgets.controls import create_combo_box, create_label, set_optional_text
from ...widgets.theme import ThemeChoice, load_theme_choice, store_theme_choice

_THEME_TITLES = {
    ThemeChoice.SYSTEM: "Same as the system",
    ThemeChoice.LIGHT: "Light",
    ThemeChoice.DARK: "Dark",
}
_ABOUT = (
    "Scans are compared on this computer. If you have a Dask cluster, give its scheduler's address "
    "to share the work. Points from your scans are sent there, and a cluster can run programs on "
    "this computer, so use only one that you trust."
)


class PreferencesDialog(QDialog):
    """A theme is applied as soon as it is chosen, and Cancel restores the previous one."""

    address_accepted = Signal(str)

    def __init__(self, parent: QWidget, address: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Preferences")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self._initial_theme = load_theme_choice()
        self.theme_box = create_combo_box("Theme")
        self.theme_box.addItems(list(_THEME_TITLES.values()))
        self.theme_box.setCurrentText(_THEME_TITLES[self._initial_theme])
        self.theme_box.activated.connect(
            lambda index: store_theme_choice(list(_THEME_TITLES)[index])
        )
        self.address = QLineEdit(address)
        self.address.setPlaceholderText("None. For example: tcp://node7:8786")
        self.address.setClearButtonEnabled(True)
        self.problem = create_label(role="error")
        self.problem.hide()
        standard_buttons = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(
            standard_buttons.Ok | standard_buttons.Cancel | standard_buttons.Help
        )
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.setContentsMargins(16, 14, 16, 14)
        form.setVerticalSpacing(10)
        form.addRow(create_label("Appearance", "headline"))
        form.addRow("&Theme", self.theme_box)
        form.addRow(create_label("Cluster", "headline"))
        form.addRow(create_label(_ABOUT, "hint"))
        form.addRow("&Scheduler", self.address)
        form.addRow(self.problem)
        form.addRow(self.buttons)

    def accept(self) -> None:
        address = self.address.text().strip()
        try:
            self.address_accepted.emit(address and parse_scheduler_address(address))
        except MorphoError as error:
            set_optional_text(self.problem, str(error))
            self.adjustSize()
        else:
            super().accept()

    def reject(self) -> None:
        store_theme_choice(self._initial_theme)
        super().reject()
