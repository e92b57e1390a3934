"""Names and directories that every installer shares."""

import os
import subprocess
from pathlib import Path

import platformdirs

NAME = "Morpho Workbench"
PACKAGE = "morpho-workbench"
SUMMARY = "Fossil reconstruction, shape comparison and sexual dimorphism"
MIME_TYPE = "application/x-morpho-project"

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
ROOT = PACKAGING_DIRECTORY.parent
BUILD = ROOT / "build"
DIST = ROOT / "dist"
# Tools that are slow to fetch.
CACHE = Path(os.environ.get("MORPHO_BUILD_CACHE") or platformdirs.user_cache_path("morpho-build"))

# The main task of each job.
MAIN_TASKS = ("reconstruct", "compare", "dimorphism")


def run_command(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), check=True)


def capture_output(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
