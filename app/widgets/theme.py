"""The light and dark themes: their colours, the palette and the style sheet."""

from enum import StrEnum, auto
from importlib.resources import files
from pathlib import Path
from string import Template

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

_SETTINGS_KEY = "theme"
# Each colour in the light theme and in the dark one.
_COLORS = {
    "window": ("#f3f4f6", "#1c1f23"),
    "base": ("#ffffff", "#25282c"),
    "alternate": ("#f7f8fa", "#2a2d32"),
    "field": ("#ffffff", "#2f3339"),
    "hover": ("#e7eaee", "#383d44"),
    "track": ("#eceef1", "#1c1f23"),
    "thumb": ("#ffffff", "#3d424a"),
    "selection": ("#d8e9f7", "#24435e"),
    "grid": ("#eceef1", "#32363c"),
    "line": ("#dcdfe4", "#383d44"),
    "border": ("#c6ccd4", "#4b515a"),
    "text": ("#1b222b", "#e6e9ed"),
    "hint": ("#586270", "#a7afba"),
    "disabled": ("#9ca4ae", "#6c747f"),
    "icon": ("#3b4450", "#cfd5dd"),
    # `accent` lies behind white text; `link` is text or a line on the other backgrounds.
    "accent": ("#0b67a6", "#1b73b3"),
    "accent_hover": ("#09578c", "#17659e"),
    "link": ("#0b67a6", "#7cc0f2"),
    "warning": ("#fff3d1", "#4d4019"),
    "error": ("#fde3dc", "#5a2c22"),
    "success": ("#dcf2e5", "#1f4636"),
}
_Role = QPalette.ColorRole
_PALETTE_ROLES = {
    "window": (_Role.Window,),
    "base": (_Role.Base, _Role.Light),
    "alternate": (_Role.AlternateBase,),
    "field": (_Role.Button, _Role.ToolTipBase),
    "line": (_Role.Midlight,),
    "border": (_Role.Mid, _Role.Dark),
    "text": (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText),
    "hint": (_Role.PlaceholderText,),
    "accent": (_Role.Highlight, _Role.Accent),
    "link": (_Role.Link, _Role.LinkVisited),
}


class ThemeChoice(StrEnum):
    SYSTEM = auto()
    LIGHT = auto()
    DARK = auto()


def load_theme_choice() -> ThemeChoice:
    stored = str(QSettings().value(_SETTINGS_KEY, ""))
    return ThemeChoice(stored) if stored in ThemeChoice else ThemeChoice.SYSTEM


def store_theme_choice(choice: ThemeChoice) -> None:
    QSettings().setValue(_SETTINGS_KEY, choice.value)
    apply_theme()


def is_dark_theme() -> bool:
    return QGuiApplication.palette().window().color().lightness() < 128


def get_theme_color(name: str) -> str:
    return _COLORS[name][is_dark_theme()]


def apply_theme() -> None:
    """Give the application the theme that the user chose, or else the system's."""
    app, choice = QApplication.instance(), load_theme_choice()
    assert isinstance(app, QApplication)
    schemes = {ThemeChoice.LIGHT: Qt.ColorScheme.Light, ThemeChoice.DARK: Qt.ColorScheme.Dark}
    # This colours the title bars, on the platforms that honour it. `Unknown` follows the system.
    app.styleHints().setColorScheme(schemes.get(choice, Qt.ColorScheme.Unknown))
    is_dark = schemes.get(choice, app.styleHints().colorScheme()) == Qt.ColorScheme.Dark
    colors = {name: pair[is_dark] for name, pair in _COLORS.items()}
    style_sheet = _build_style_sheet(colors)
    if style_sheet != app.styleSheet():
        app.setPalette(_build_palette(colors))
        app.setStyleSheet(style_sheet)


def _build_palette(colors: dict[str, str]) -> QPalette:
    palette = QPalette(QColor(colors["window"]))
    for name, roles in _PALETTE_ROLES.items():
        for role in roles:
            palette.setColor(role, QColor(colors[name]))
    palette.setColor(_Role.HighlightedText, Qt.GlobalColor.white)
    for role in _PALETTE_ROLES["text"]:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(colors["disabled"]))
    return palette


def _build_style_sheet(colors: dict[str, str]) -> str:
    directory = Path(str(files("morpho_resources") / "window.qss")).parent
    template = Template((directory / "window.qss").read_text(encoding="utf-8"))
    return template.substitute(colors, controls=(directory / "controls").as_posix())
