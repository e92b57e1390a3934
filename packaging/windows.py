"""The Windows installer."""

import sys
from pathlib import Path

from common import DIST, NAME, PACKAGE, PACKAGING_DIRECTORY, run_command

from morpho_core.model.version import VERSION


def make_setup(build_directory: Path) -> Path:
    setup = DIST / f"{PACKAGE}-{VERSION}-setup.exe"
    files = [path for path in (build_directory / "dist" / "morpho").rglob("*") if path.is_file()]
    values = {
        "NAME": NAME,
        "VERSION": VERSION,
        # NSIS for Windows makes only 32-bit installers, and Wine here runs only 64-bit ones.
        "TARGET": "x86-unicode" if sys.platform == "win32" else "amd64-unicode",
        "ICON": build_directory / "icon.ico",
        "PROGRAM": build_directory / "dist" / "morpho" / "*",
        "KILOBYTES": sum(path.stat().st_size for path in files) // 1024,
        "OUT": setup,
    }
    definitions = (f"-D{name}={value}" for name, value in values.items())
    run_command("makensis", "-V2", "-WX", *definitions, PACKAGING_DIRECTORY / "installer.nsi")
    return setup
