from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def add_scripts_to_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "packaging")


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        ("GPL-3.0-or-later", True),
        ("MIT AND AGPL-3.0", True),
        ("GNU General Public License v2 (GPLv2)", True),
        ("LGPL-3.0-only OR GPL-2.0-only", False),
        ("GNU Lesser General Public License v3 (LGPLv3)", False),
        ("BSD License", False),
    ],
)
def test_is_gpl_only(licence, expected):
    assert import_module("notices").is_gpl_only(licence) is expected


def test_the_gpl_parts_of_qt_stay_out_on_every_platform():
    included = [
        "PySide6/Qt6Widgets.dll",
        "PySide6/plugins/platforms/qwindows.dll",
        "PySide6/Qt/lib/QtGui.framework/Versions/A/QtGui",
        "PySide6/Qt/plugins/platforms/libqcocoa.dylib",
    ]
    excluded = [
        "PySide6/Qt/lib/libQt6VirtualKeyboard.so.6",
        "PySide6/plugins/platforminputcontexts/qtvirtualkeyboardplugin.dll",
        "PySide6/Qt/lib/QtWaylandCompositor.framework/Versions/A/QtWaylandCompositor",
    ]
    entries = [(name, f"/site/{name}", "BINARY") for name in included + excluded]
    assert [entry[0] for entry in import_module("contents").filter_entries(entries)] == included
