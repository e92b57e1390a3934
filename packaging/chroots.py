"""Small Debian systems to try things in. They need root."""

from pathlib import Path

from common import run_command

# The mounts are private to the command, and go when it ends.
_ENTER = """
system=$1; shift
while [ "$1" != -- ]; do
  mkdir -p "$system$1" && mount --rbind "$1" "$system$1" || exit
  shift
done
shift
exec chroot "$system" "$@"
"""


def bootstrap_system(system: Path, release: str, packages: str) -> None:
    system.parent.mkdir(parents=True, exist_ok=True)
    run_command("mmdebstrap", "--quiet", "--variant=apt", f"--include={packages}", release, system)


def build_chroot_command(system: Path, *shared: Path) -> tuple[str | Path, ...]:
    """Return the prefix of a command that runs in `system`, with the `shared` directories."""
    return "unshare", "--mount", "sh", "-c", _ENTER, "-", system, "/proc", "/dev", *shared, "--"
