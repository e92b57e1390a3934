"""Where the application keeps its own files."""

import os
from pathlib import Path
from typing import Literal

import platformdirs


def get_app_directory(kind: Literal["cache", "data", "log"]) -> Path:
    """Return a directory, which may not exist yet. `MORPHO_HOME` overrides their parent."""
    if home := os.environ.get("MORPHO_HOME"):
        return Path(home) / kind
    directory: Path = getattr(platformdirs, f"user_{kind}_path")(
        "Morpho Workbench", appauthor=False
    )
    return directory
