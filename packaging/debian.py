"""The .deb."""

import platform
import re
import shutil
from pathlib import Path

from common import DIST, MIME_TYPE, NAME, PACKAGE, ROOT, SUMMARY, capture_output, run_command
from notices import FILE_NAME as NOTICES

from morpho_core.model.version import VERSION

_HOME = Path("opt") / PACKAGE
# Loaded by name while it runs, so no file says that it needs them.
_ALSO_NEEDED = {"libgl1-mesa-dri", "libxcursor1", "fonts-dejavu-core"}
# Other libraries are stripped already, or have been patched in ways that stripping breaks.
_WITH_SYMBOLS = (
    *("vtkmodules/*.so*", "llvmlite/**/*.so", "ot/bsp/*.so"),
    *("libpython*", "python3*/lib-dynload/*.so"),
)

_DESKTOP_ENTRY = f"""\
[Desktop Entry]
Type=Application
Name={NAME}
Comment={SUMMARY}
Exec=morpho %F
Icon={PACKAGE}
Terminal=false
Categories=Science;Biology;
MimeType={MIME_TYPE};
StartupWMClass={NAME}
"""
_FILE_TYPE = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="{MIME_TYPE}">
    <comment>{NAME} project</comment>
    <sub-class-of type="application/vnd.sqlite3"/>
    <icon name="{PACKAGE}"/>
    <glob pattern="*.morpho"/>
  </mime-type>
</mime-info>
"""


def strip_symbols(program: Path) -> None:
    paths = (path for pattern in _WITH_SYMBOLS for path in program.glob(f"_internal/{pattern}"))
    run_command("strip", "--strip-unneeded", *(path for path in paths if not path.is_symlink()))


def list_dependencies(program: Path) -> list[str]:
    """The packages of the libraries that the program links to but does not hold."""
    libraries = [path for path in program.rglob("*.so*") if re.search(r"\.so[.\d]*$", path.name)]
    headers = capture_output("objdump", "--private-headers", program / "morpho", *libraries)
    needed = set(re.findall(r"NEEDED +(\S+)", headers)) - {path.name for path in libraries}
    owners = capture_output(
        "dpkg-query", "--search", *(f"*/lib/*-linux-gnu/{name}" for name in needed)
    )
    packages = set(re.findall(r"^([\w.+-]+):", owners, re.MULTILINE)) - {"libc6"}
    return [f"libc6 (>= {platform.libc_ver()[1]})", *sorted(packages | _ALSO_NEEDED)]


def make_deb(build_directory: Path) -> Path:
    tree, program = build_directory / "tree", build_directory / "dist" / "morpho"
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(program, tree / _HOME, symlinks=True)
    architecture = capture_output("dpkg", "--print-architecture").strip()
    control = {
        "Package": PACKAGE,
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": f"The {NAME} project",
        "Section": "science",
        "Priority": "optional",
        "Installed-Size": capture_output("du", "-sk", tree).split()[0],
        "Depends": ", ".join(list_dependencies(program)),
        # For Chinese, Japanese and Korean names in figures.
        "Recommends": "fonts-noto-cjk | fonts-droid-fallback",
        "Description": f"{SUMMARY}\n A desktop application for anthropologists.",
    }
    texts = {
        "DEBIAN/control": "".join(f"{field}: {value}\n" for field, value in control.items()),
        f"usr/share/applications/{PACKAGE}.desktop": _DESKTOP_ENTRY,
        f"usr/share/mime/packages/{PACKAGE}.xml": _FILE_TYPE,
        f"usr/share/icons/hicolor/scalable/apps/{PACKAGE}.svg": (
            ROOT / "resources" / "icon.svg"
        ).read_text("utf-8"),
        f"usr/share/doc/{PACKAGE}/{NOTICES}": (build_directory / NOTICES).read_text("utf-8"),
    }
    for name, text in texts.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text, "utf-8")
    (tree / "usr/bin").mkdir()
    (tree / "usr/bin/morpho").symlink_to("/" / _HOME / "morpho")
    run_command("chmod", "-R", "u+rwX,go+rX,go-w", tree)
    deb = DIST / f"{PACKAGE}_{VERSION}_{architecture}.deb"
    run_command("dpkg-deb", "--root-owner-group", "-Zxz", "-z9", "--build", tree, deb)
    return deb
