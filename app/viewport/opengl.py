"""Whether this computer can draw the 3D view."""

import re
import sys
from functools import cache
from typing import NamedTuple

from PySide6.QtGui import QOffscreenSurface, QOpenGLContext, QSurfaceFormat

# The core profile version that VTK requires.
_MIN_VERSION = (3, 2)
_REMEDIES = {
    "win32": "Update the graphics driver. Remote desktops and virtual machines often have none.",
    "linux": "Install or update the graphics driver (on Debian and Ubuntu, libgl1-mesa-dri).",
    "darwin": "Virtual machines often have no graphics driver.",
}
_GL_RENDERER = 0x1F01
_SOFTWARE = re.compile("llvmpipe|softpipe|software|basic render", re.IGNORECASE)


class OpenGLInfo(NamedTuple):
    version: tuple[int, int]
    in_software: bool


@cache
def query_opengl() -> OpenGLInfo | None:
    """Probe OpenGL on the GUI thread. It returns `None` where VTK would crash."""
    requested_format = QSurfaceFormat()
    requested_format.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    requested_format.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    requested_format.setVersion(*_MIN_VERSION)
    context = QOpenGLContext()
    context.setFormat(requested_format)
    if not context.create():
        return None
    surface = QOffscreenSurface()
    surface.setFormat(context.format())
    surface.create()
    if not context.makeCurrent(surface):
        return None
    renderer = str(context.functions().glGetString(_GL_RENDERER))
    context.doneCurrent()
    version = context.format().majorVersion(), context.format().minorVersion()
    return OpenGLInfo(version, bool(_SOFTWARE.search(renderer)))


def is_software_renderer() -> bool:
    """Return whether the CPU renders, which makes multisampling too slow."""
    info = query_opengl()
    return info is not None and info.in_software


def describe_opengl_problem() -> str:
    """Return the reason that a `Canvas` cannot be created, or "" if it can."""
    info = query_opengl()
    if info and info.version >= _MIN_VERSION:
        return ""
    required = "{}.{}".format(*_MIN_VERSION)
    available = "only {}.{}".format(*info.version) if info else "none that works"
    return (
        f"The 3D view needs OpenGL {required}, and this computer offers {available}. "
        f"{_REMEDIES.get(sys.platform, '')}\n"
        "Everything else works: analyses, figures, tables, exports and projects."
    )
