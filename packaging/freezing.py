"""Freezing the program, and testing what was frozen."""

import shutil
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

from common import BUILD, PACKAGING_DIRECTORY, ROOT, run_command
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

# Arguments to Python, in the directory that `prepare_build` makes.
PYINSTALLER = (
    "-m",
    "PyInstaller",
    "--noconfirm",
    "--log-level=WARN",
    str(PACKAGING_DIRECTORY / "morpho.spec"),
)
XVFB = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24")


def prepare_build(platform: str) -> Path:
    """Create a directory with the icons and an unpacked wheel: only what a wheel holds can ship."""
    build_directory = BUILD / platform
    shutil.rmtree(build_directory, ignore_errors=True)
    run_command("uv", "build", "--quiet", "--out-dir", build_directory / "wheel")
    with zipfile.ZipFile(next(build_directory.glob("wheel/*.whl"))) as wheel:
        wheel.extractall(build_directory / "site")
    _draw_icons(build_directory)
    return build_directory


def _draw_icons(build_directory: Path) -> None:
    image = QImage(1024, 1024, QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(ROOT / "resources" / "icon.svg")).render(painter)
    image.save(str(build_directory / "icon.png"))
    with Image.open(build_directory / "icon.png") as icon:
        icon.save(build_directory / "icon.ico")
        icon.save(build_directory / "icon.icns")


def freeze_program() -> Path:
    """Freeze the program for this platform. Return the build directory."""
    build_directory = prepare_build(sys.platform)
    run_command(sys.executable, *PYINSTALLER, cwd=build_directory)
    return build_directory


def run_self_test(program: Path, build_directory: Path, tasks: Sequence[str] = ()) -> None:
    """Its figures and screenshots stay in the build directory."""
    display = XVFB if sys.platform == "linux" else ()
    home = {"MORPHO_HOME": str(build_directory / "home")}
    run_command(
        *display,
        program,
        "self-test",
        "--out",
        build_directory / "self-test",
        *tasks,
        cwd=build_directory,
        env=home,
    )
    # Elsewhere, a machine for building often has no OpenGL.
    if sys.platform == "linux" and not any(build_directory.glob("self-test/*/3d-view.png")):
        raise SystemExit("The frozen program has no 3D view.")
