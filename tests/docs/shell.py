"""Running the docs' shell blocks in bash, with `morpho` answered by this process.

That saves importing the engine for each command. What would take minutes, or never end, is only
checked: the script or module must exist and the program must accept its options.
"""

import contextlib
import io
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from PySide6.QtWidgets import QApplication

from morpho_app import cli
from morpho_app.shell import self_test
from morpho_app.shell.window import MainWindow
from morpho_core.project.contents import Project

ROOT = Path(__file__).resolve().parents[2]

_PRELUDE = """
set -euo pipefail
ask() {{
  printf '%s\\0' "$PWD" "$@" >&{requests}; echo >&{requests}
  IFS= read -r -d '' printed <&{replies}; printf %s "$printed"
}}
for program in morpho ./run uv dask packaging/check_build .ci/run; do
  eval "$program() {{ ask $program \\"\\$@\\"; }}"
done
"""


def run_shell(block):
    (requests, child_requests), (child_replies, replies) = os.pipe(), os.pipe()
    child_descriptors = child_requests, child_replies
    script = _PRELUDE.format(requests=child_requests, replies=child_replies) + block
    with (
        subprocess.Popen(
            ["bash", "-c", script], stdin=subprocess.DEVNULL, pass_fds=child_descriptors
        ) as bash,
        os.fdopen(requests) as request_stream,
        os.fdopen(replies, "w") as reply_stream,
    ):
        for end in child_descriptors:
            os.close(end)
        for line in request_stream:
            directory, *command_line, _ = line.split("\0")
            with contextlib.chdir(directory), contextlib.redirect_stdout(io.StringIO()) as printed:
                _handle_command(command_line)
            print(printed.getvalue(), end="\0", file=reply_stream, flush=True)
    assert bash.returncode == 0


def _handle_command(command_line):
    match command_line:
        case ["./run", "tests", *options] | ["uv", "run", "pytest", *options]:
            assert all((ROOT / option).exists() for option in options if option.startswith("tests"))
        case ["uv", "run", "python", "-m", module, *_]:
            assert find_spec(module), module
        case ["morpho" | "./run", *arguments] | ["uv", "run", "morpho", *arguments]:
            _run_morpho(arguments)
        case ["uv", "run", script, *options] if script.endswith(".py"):
            _check_options([sys.executable, ROOT / script], options)
        case ["dask", command, *options] | ["uv", "run", "dask", command, *options]:
            _check_options([Path(sys.executable).with_name("dask"), command], options)
        case ["uv", "sync" | "pip", *_]:
            _check_options(command_line[: 2 + (command_line[1] == "pip")], command_line[2:])
        case [script] if script != "uv":
            assert (ROOT / script).is_file()
        case _:
            raise AssertionError(f"tests/docs/shell.py has no rule for {command_line}")


def _check_options(program, options):
    usage = subprocess.run([*program, "--help"], capture_output=True, text=True, check=True).stdout
    for option in options:
        assert not option.startswith("--") or option.partition("=")[0] in usage, option


def _run_morpho(arguments):
    # The self-test has a test of its own.
    with (
        patch.object(QApplication, "exec", _show_and_close),
        patch.object(self_test, "run_self_test"),
    ):
        try:
            status = cli.main(arguments)
        except SystemExit as stop:
            status = stop.code
    assert not status, f"morpho {' '.join(arguments)} failed"


def _show_and_close(*_):
    (window,) = (
        w for w in QApplication.topLevelWidgets() if type(w) is MainWindow and w.isVisible()
    )
    self_test.wait_until_idle(window)
    failed = window.messages.isVisible() and window.messages.property("role") == "error"
    window.document.reset(Project())
    window.context.close_guards.clear()
    window.close()
    return int(failed)
