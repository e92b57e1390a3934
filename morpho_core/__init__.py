"""The engine of Morpho Workbench.

Each package lists its public names in its `__init__.pyi`. They are all available here, and are
imported on first use so that the window opens at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from morpho_core.model.version import VERSION as __version__  # noqa: F401

_PACKAGES = (
    "model",
    "execution",
    "io",
    "landmarks",
    "statistics",
    "reconstruction",
    "shape_models",
    "surfaces",
    "volumes",
    "shapespace",
    "dimorphism",
    "morphometrics",
    "assembly",
    "figures",
    "examples",
    "project",
)

if TYPE_CHECKING:
    from .assembly import *  # noqa: F403
    from .dimorphism import *  # noqa: F403
    from .examples import *  # noqa: F403
    from .execution import *  # noqa: F403
    from .figures import *  # noqa: F403
    from .io import *  # noqa: F403
    from .landmarks import *  # noqa: F403
    from .model import *  # noqa: F403
    from .morphometrics import *  # noqa: F403
    from .project import *  # noqa: F403
    from .reconstruction import *  # noqa: F403
    from .shape_models import *  # noqa: F403
    from .shapespace import *  # noqa: F403
    from .statistics import *  # noqa: F403
    from .surfaces import *  # noqa: F403
    from .volumes import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return import_module(f"{__name__}.{name}")
        for package in map(__getattr__, _PACKAGES):
            if name in package.__all__:
                return getattr(package, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({name for package in map(__getattr__, _PACKAGES) for name in package.__all__})
