"""Install, use and remove an installer from dist/, on Linux as root.

A .deb goes into a clean Debian chroot, and a Windows installer into a new Wine prefix. The
self-test's screenshots stay in build/trial-*/.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

from chroots import bootstrap_system, build_chroot_command
from common import BUILD, MAIN_TASKS, NAME, PACKAGE, capture_output, run_command
from freezing import XVFB
from wine import create_prefix, run_in_wine, to_windows_path


def check_condition(condition: object, description: str) -> None:
    if not condition:
        raise SystemExit(f"Failed: {description}.")
    print(f"ok  {description}", flush=True)


def try_deb(deb: Path, trial: Path, release: str) -> None:
    system = trial / "system"
    bootstrap_system(system, release, "passwd")
    chroot = build_chroot_command(system, deb.parent)
    apt = (*chroot, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "--yes")
    capture_output(*apt, "update")
    capture_output(*apt, "install", "--no-install-recommends", deb)
    # Before the virtual screen brings libraries that could hide a missing dependency.
    linked = capture_output(
        *chroot, "find", f"/opt/{PACKAGE}", "-name", "libq*.so", "-exec", "ldd", "{}", "+"
    )
    check_condition(
        "libxcb" in linked and "not found" not in linked, "its dependencies are complete"
    )
    capture_output(*apt, "install", "--no-install-recommends", "xvfb", "xauth")
    run_command(*chroot, "useradd", "--create-home", "trial")
    as_user = (*chroot, "env", "-i", "PATH=/usr/bin:/usr/sbin", "runuser", "-u", "trial", "--")
    run_command(
        *as_user, *XVFB, "morpho", "self-test", "--out", "/home/trial/self-test", *MAIN_TASKS
    )
    shutil.move(system / "home/trial/self-test", trial)
    check_condition((trial / "self-test/reconstruct/3d-view.png").exists(), "the 3D view works")
    run_command(*chroot, "dpkg", "--remove", PACKAGE)
    check_condition(not (system / "opt" / PACKAGE).exists(), "removing it leaves nothing in /opt")


def try_setup(setup: Path, trial: Path) -> None:
    prefix = trial / "prefix"
    create_prefix(prefix)
    run_windows_program = partial(run_in_wine, prefix=prefix, cwd=trial)

    def read_registry() -> str:
        return (prefix / "user.reg").read_text("utf-8")

    run_windows_program(shutil.copy(setup, trial), "/S")
    (home,) = prefix.glob(f"drive_c/users/*/AppData/Local/Programs/{NAME}")
    shortcuts = f"drive_c/users/*/AppData/Roaming/**/Start Menu/Programs/{NAME}.lnk"
    check_condition(any(prefix.glob(shortcuts)), "it is in the Start menu")
    check_condition(r"Classes\\.morpho" in read_registry(), ".morpho files are registered")

    leftover, project = home / "morpho-files" / "older.dll", home / "my work.morpho"
    leftover.touch()
    project.touch()
    run_windows_program(trial / setup.name, "/S")
    check_condition(
        project.exists() and not leftover.exists(), "an upgrade replaces only the program"
    )

    out = trial / "self-test"
    print(
        run_windows_program(
            home / "morpho.exe", "self-test", "--out", to_windows_path(out), *MAIN_TASKS
        )
    )
    check_condition((out / "reconstruct" / "3d-view.png").exists(), "the 3D view works")

    run_windows_program(home / "uninstall.exe", "/S")
    check_condition(
        [*home.iterdir()] == [project], "uninstalling leaves the project, and nothing else"
    )
    check_condition(not any(prefix.glob(shortcuts)), "the Start menu entry is gone")
    check_condition("MorphoWorkbench" not in read_registry(), "its registry entries are gone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installer", type=Path)
    parser.add_argument("--release", default="bookworm", help="of Debian (default: bookworm)")
    options = parser.parse_args()
    installer = options.installer.resolve()
    trial = BUILD / f"trial-{installer.suffix[1:]}"
    shutil.rmtree(trial, ignore_errors=True)
    trial.mkdir(parents=True)
    if installer.suffix == ".deb":
        try_deb(installer, trial, options.release)
    else:
        try_setup(installer, trial)


if __name__ == "__main__":
    main()
