"""Freeze Morpho Workbench, run its self-test, and make this platform's installer in dist/."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import debian
import macos
import windows
import wine
from common import DIST, MAIN_TASKS
from freezing import freeze_program, run_self_test

_MAX_MEGABYTES = 250


def build_and_test(tasks: Sequence[str]) -> Path:
    build_directory = freeze_program()
    program = build_directory / "dist" / "morpho"
    if sys.platform == "linux":
        debian.strip_symbols(program)
        # This fails if a library that it links to was trimmed away.
        debian.list_dependencies(program)
    elif sys.platform == "darwin":
        program = macos.get_bundle_path(build_directory) / "Contents" / "MacOS"
    run_self_test(program / "morpho", build_directory, tasks)
    return build_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--wine", action="store_true", help="make the Windows one, on Linux, as root")
    mode.add_argument("--check", action="store_true", help="test the three jobs, and pack nothing")
    options = parser.parse_args()
    if options.check:
        build_and_test(MAIN_TASKS)
        return
    DIST.mkdir(exist_ok=True)
    if options.wine:
        installer = windows.make_setup(wine.build_and_test())
    else:
        pack = {"linux": debian.make_deb, "win32": windows.make_setup, "darwin": macos.make_dmg}
        installer = pack[sys.platform](build_and_test(()))
    megabytes = installer.stat().st_size / 1e6
    print(f"{installer}: {megabytes:.0f} MB")
    if megabytes > _MAX_MEGABYTES:
        raise SystemExit(f"That is over the limit of {_MAX_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
