"""Where the frozen program starts."""

# mypy knows morpho_app only by its directory's name.
# mypy: disable-error-code="import-not-found, import-untyped"
import ctypes
import os
import sys

from morpho_app.cli import main
from morpho_app.services.directories import get_app_directory
from morpho_core.model.version import VERSION

_PARENT_PROCESS = -1

# Compiled kernels must not be written into a signed or read-only installation, and PyInstaller
# would have matplotlib list the system's fonts again at every start.
for variable, name in (("NUMBA_CACHE_DIR", "numba"), ("MPLCONFIGDIR", "matplotlib")):
    os.environ[variable] = str(get_app_directory("cache") / f"{name}-{VERSION}")

if sys.platform == "win32":
    # A program without a console of its own borrows that of the prompt which started it.
    in_console = ctypes.windll.kernel32.AttachConsole(_PARENT_PROCESS)
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:
            target = "CONOUT$" if in_console else os.devnull
            setattr(sys, stream, open(target, "w", encoding="utf-8"))  # noqa: PTH123, SIM115

sys.exit(main())
