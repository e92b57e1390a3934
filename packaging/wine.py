"""Windows programs on Linux: Wine 10 in a Debian 13 chroot, and a Windows Python. Needs root."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from chroots import bootstrap_system, build_chroot_command
from common import CACHE, ROOT, capture_output, run_command
from freezing import PYINSTALLER, XVFB, prepare_build

# Debian 12's Wine 8 cannot run Qt 6.
_SYSTEM = CACHE / "wine-root"
_PACKAGES = "wine,wine64,libgl1,libgl1-mesa-dri,fonts-dejavu-core,fonts-liberation"
_PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
_PYTHON = CACHE / f"windows-python-{_PYTHON_VERSION}"
_ICU = CACHE / "windows-icu"
_PREFIX = CACHE / "wine-prefix"
# Windows would use the shipped ones. Wine prefers its own, which lack functions that NumPy calls.
_SHIPPED_RUNTIME = "ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1,icuuc,mscms"
_COLOR_FUNCTIONS = (
    "GetColorProfileFromHandle",
    "CloseColorProfile",
    "WcsCreateIccProfile",
    "OpenColorProfileW",
)
_RUN_AND_WAIT = 'cd "$1" && shift && wine "$@"; status=$?; wineserver -w; exit $status'


def run_in_wine(
    *command: str | Path, prefix: Path, cwd: Path, env: dict[str, str] | None = None
) -> str:
    """Run a program, and all that it starts, in the Windows at `prefix`. Return its output."""
    if not (_SYSTEM / "usr/lib/wine").exists():
        bootstrap_system(_SYSTEM, "trixie", _PACKAGES)
    settings = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"mscoree=;mshtml=;winemenubuilder.exe=;{_SHIPPED_RUNTIME}=n,b",
        "LANG": "C.UTF-8",
    }
    variables = [f"{name}={value}" for name, value in (settings | (env or {})).items()]
    chroot = build_chroot_command(_SYSTEM, Path(tempfile.gettempdir()), ROOT, CACHE)
    # Wine hangs on a pipe.
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(
            ["env", *variables, *XVFB, *chroot, "sh", "-c", _RUN_AND_WAIT, "-", cwd, *command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        log.seek(0)
        printed = log.read().decode(errors="replace")
    if status:
        raise SystemExit(f"{printed}\n{command[0]} ended with status {status}.")
    return printed


def to_windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def build_and_test() -> Path:
    build_directory = _freeze()
    program, out = (
        build_directory / "dist" / "morpho" / "morpho.exe",
        to_windows_path(build_directory / "self-test"),
    )
    print(run_in_wine(program, "self-test", "--out", out, prefix=_PREFIX, cwd=build_directory))
    return build_directory


def _freeze() -> Path:
    build_directory = prepare_build("wine")
    _install_python(build_directory)
    create_prefix(_PREFIX)
    directories = ";".join(map(to_windows_path, (_PYTHON, _PYTHON / "Library" / "bin")))
    python = _PYTHON / "python.exe"
    print(
        run_in_wine(
            python, *PYINSTALLER, prefix=_PREFIX, cwd=build_directory, env={"WINEPATH": directories}
        )
    )
    # Windows 10 and later ignore this copy.
    shutil.copy(_PYTHON / "ucrtbase.dll", build_directory / "dist" / "morpho")
    return build_directory


def create_prefix(prefix: Path) -> None:
    """Create a Wine prefix with two libraries that Qt needs, Windows has, and Wine 10 lacks."""
    run_in_wine("wineboot", "--init", prefix=prefix, cwd=ROOT)
    system_directory = prefix / "drive_c" / "windows" / "system32"
    _install_icu(system_directory)
    _install_color_management(system_directory)


def _install_icu(system_directory: Path) -> None:
    if not _ICU.exists():
        _create_conda_environment(_ICU, "icu")
    for path in _ICU.glob("Library/bin/icu[ud][ct][0-9]*.dll"):
        shutil.copy(path, system_directory)
    # ICU's own builds append their version to each function's name, and Windows does not.
    (library,) = system_directory.glob("icuuc[0-9]*.dll")
    version = library.stem.removeprefix("icuuc")
    exports = capture_output("x86_64-w64-mingw32-objdump", "--private-headers", library)
    names = sorted(set(re.findall(rf"\b((?:ucnv|UCNV|u)_\w+)_{version}$", exports, re.MULTILINE)))
    forwards = {name: f'"{library.stem}.{name}_{version}"' for name in names}
    _link_library(system_directory / "icuuc.dll", forwards)


def _install_color_management(system_directory: Path) -> None:
    """Have every call fail, so that Qt assumes sRGB. Wine's own library aborts the program."""
    source, binary = system_directory / "fail.s", system_directory / "fail.o"
    source.write_text(".globl fail\nfail: xor %eax, %eax\nret\n")
    run_command("x86_64-w64-mingw32-as", "-o", binary, source)
    _link_library(system_directory / "mscms.dll", dict.fromkeys(_COLOR_FUNCTIONS, "fail"), binary)


def _link_library(path: Path, exports: dict[str, str], *binaries: Path) -> None:
    definition = path.with_suffix(".def")
    lines = (f"{name} = {target}\n" for name, target in exports.items())
    definition.write_text("".join(["EXPORTS\n", *lines]))
    run_command("x86_64-w64-mingw32-ld", "--shared", "--entry=0", "-o", path, definition, *binaries)


def _create_conda_environment(directory: Path, package: str) -> None:
    source = ("--platform=win-64", "--override-channels", "--channel=conda-forge")
    run_command("micromamba", "create", "-qy", "-p", directory, *source, package)


def _install_python(build_directory: Path) -> None:
    if not (_PYTHON / "python.exe").exists():
        _create_conda_environment(_PYTHON, f"python={_PYTHON_VERSION}")
    locked = build_directory / "requirements.txt"
    run_command("uv", "export", "--quiet", "--frozen", "--no-emit-project", "--output-file", locked)
    run_command(
        *("uv", "pip", "install", "--quiet", "--only-binary=:all:", "--no-compile-bytecode"),
        *("--python-platform=windows", f"--python-version={_PYTHON_VERSION}"),
        *("--target", _PYTHON / "Lib" / "site-packages", "--requirements", locked),
    )
