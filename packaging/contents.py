"""What goes into the frozen program, and what stays out."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from PyInstaller import isolated

# PyInstaller's destination, source and kind of a file.
Entry = tuple[str, str, str]

UNUSED = [
    # readline and gdbm are under the GPL.
    *("readline", "_gdbm", "_dbm", "tkinter", "curses", "pydoc_data", "lib2to3"),
    *("IPython", "mypy", "pytest", "hypothesis", "setuptools", "pkg_resources", "_distutils_hack"),
    # Only PyVista's own command line, gallery and notebooks use these.
    *("cyclopts", "rich", "pygments", "pyvista._cli", "pyvista.ext", "pyvista.trame"),
    *("matplotlib.backends.backend_tkagg", "matplotlib.backends.backend_webagg"),
    *("PIL._avif", "PIL._webp", "PIL._imagingcms", "PIL._imagingft", "PIL.ImageQt"),
    *("PySide6.QtNetwork", "PySide6.QtTest", "vtk", "vtkmodules.all"),
    # A cluster's client needs none of Dask's collections.
    *("dask.array", "dask.bag", "dask.dataframe", "fsspec"),
    # imagecodecs has pure Python fallbacks and adapters, which import other libraries.
    *("imagecodecs._imagecodecs", "imagecodecs.numcodecs", "imagecodecs.zarr", "tifffile.zarr"),
    # numba's optional thread pools, which need libraries of the system.
    *("numba.np.ufunc.tbbpool", "numba.np.ufunc.omppool"),
]
FIGURE_BACKENDS = [f"matplotlib.backends.backend_{name}" for name in ("agg", "pdf", "svg")]
# imagecodecs imports its codecs by name. The others, over 60 MB, stay out.
IMAGE_CODECS = [
    f"imagecodecs._{name}"
    for name in (
        *("shared", "shared_cython", "imcd", "zlib", "deflate"),
        *("jpeg", "jpegls", "jpeg2k", "png", "bmp"),
    )
]

# PyVista imports these by name, when it first draws. What they need in turn is found below.
_VTK_FOR_PYVISTA = [
    *("vtkCommonColor", "vtkCommonTransforms", "vtkFiltersGeneral", "vtkFiltersPython"),
    *("vtkFiltersSources", "vtkIOImage", "vtkInteractionStyle", "vtkInteractionWidgets"),
    *("vtkParallelCore", "vtkPythonContext2D", "vtkRenderingAnnotation", "vtkRenderingLabel"),
    *("vtkRenderingOpenGL2", "vtkRenderingUI", "vtkRenderingVolumeOpenGL2", "vtkViewsContext2D"),
]
# An allowlist, because some of the rest, such as the virtual keyboard, is GPL only.
_QT_LIBRARIES = {"Core", "DBus", "Gui", "OpenGL", "OpenGLWidgets", "Svg", "Widgets", "XcbQpa"}
_QT_PLUGINS = re.compile(
    r"q(xcb|windows|cocoa|offscreen|svg|svgicon|jpeg|xdgdesktopportal)\.|qxcb-|compose|ibus"
)
# opengl32sw would give Qt an OpenGL that VTK does not share. Windows has its own ICU.
_UNUSED_FILES = re.compile(r"/translations/|opengl32sw|/sample_data/|^icu\w+\.dll")


def list_own_modules(site: Path) -> list[str]:
    """List all of them, since tasks and public names are imported by name."""
    paths = (path.relative_to(site).with_suffix("") for path in site.glob("morpho_*/**/*.py"))
    return sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)


def list_own_data(site: Path) -> list[tuple[str, str]]:
    return [
        (str(path), str(path.parent.relative_to(site)))
        for path in site.glob("morpho_*/**/*.*")
        if path.suffix not in (".py", ".pyc") and ".dist-info" not in str(path)
    ]


def partition_graphics_modules(site: Path) -> tuple[list[str], list[str]]:
    """Return the modules of VTK and PyVista that are used, and those of VTK that are not."""
    source = "".join(path.read_text("utf-8") for path in site.glob("morpho_*/**/*.py"))
    named = {*re.findall(r"vtkmodules\.(vtk\w+)", source), *_VTK_FOR_PYVISTA}
    used, all_modules = isolated.call(_import_graphics, sorted(named))
    return used, [name for name in all_modules if name not in used]


def _import_graphics(names: list[str]) -> tuple[list[str], list[str]]:
    import sys
    from importlib import import_module

    for name in ("pyvista.plotting", *(f"vtkmodules.{name}" for name in names)):
        import_module(name)
    used = [name for name in sys.modules if name.startswith(("vtkmodules.", "pyvista."))]
    return used, [f"vtkmodules.{name}" for name in sys.modules["vtkmodules"].__all__]


def filter_entries(entries: Iterable[Entry]) -> list[Entry]:
    entries = map(_prefer_interpreter_library, entries)
    return [entry for entry in entries if _is_required(*entry)]


def _prefer_interpreter_library(entry: Entry) -> Entry:
    """Take Python's own copy of a library such as Expat, where the system has an older one."""
    destination, _, kind = entry
    own_copy = Path(sys.base_prefix, "lib", destination)
    return (destination, str(own_copy), kind) if kind == "BINARY" and own_copy.is_file() else entry


def _is_required(destination: str, source: str, kind: str) -> bool:
    path = Path(source if kind == "SYMLINK" else destination).as_posix()
    if _UNUSED_FILES.search(path):
        return False
    if "PySide6" in path and "/plugins/" in path:
        return bool(_QT_PLUGINS.search(path))
    if library := re.search(r"Qt6(\w+)\.(?:so|dll)|Qt(\w+)\.framework", path):
        return (library[1] or library[2]) in _QT_LIBRARIES
    # The .deb depends on the system's libraries, which have to match its graphics driver.
    from_system = source.startswith(("/lib", "/usr/lib")) and "python" not in source
    return not (sys.platform == "linux" and kind == "BINARY" and from_system)
