"""The `morpho` command."""

import argparse
import atexit
import gc
import multiprocessing
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from morpho_core.model.errors import MorphoError
from morpho_core.model.version import VERSION

from .services.memory import OUT_OF_MEMORY_MESSAGE, is_out_of_memory
from .tasks import list_task_ids, load_task

_NO_DISPLAY = """\
There is no display, so the window cannot open. The analyses also run without one, for example:

    {program} reconstruct --example --out results

`{program} --help` lists them all."""


def main(arguments: Sequence[str] | None = None) -> int:
    multiprocessing.freeze_support()
    command_arguments = list(sys.argv[1:] if arguments is None else arguments)
    name = command_arguments[0].replace("-", "_") if command_arguments else ""
    is_command = name in (
        "convert",
        "export_plate",
        "extract_surface",
        "report",
        "self_test",
        *list_task_ids(),
    )
    if arguments is None and name in ("convert", *list_task_ids()):
        # Garbage collections during imports and at exit slow a short command down.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        return (
            _run_command(name, command_arguments[1:])
            if is_command
            else _open_window(command_arguments)
        )
    except MorphoError as error:
        print(f"morpho: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if is_out_of_memory(error):
            print(f"morpho: {OUT_OF_MEMORY_MESSAGE}", file=sys.stderr)
            return 1
        # A frozen program would show it in a message box, behind which a script waits for ever.
        if not is_command:
            raise
        traceback.print_exc()
        return 1


def _run_command(name: str, command_arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(f"morpho {name.replace('_', '-')}")
    if name == "convert":
        from .batch import convert

        convert.add_arguments(parser)
        convert.run_conversion(parser.parse_args(command_arguments))
    elif name == "export_plate":
        from .batch import export_plate

        export_plate.add_arguments(parser)
        export_plate.run_export(parser.parse_args(command_arguments))
    elif name == "extract_surface":
        from .batch import extract_surface

        extract_surface.add_arguments(parser)
        extract_surface.run_extraction(parser.parse_args(command_arguments))
    elif name == "report":
        from .shell import report_command

        report_command.add_arguments(parser)
        report_command.run_report(parser.parse_args(command_arguments))
    elif name == "self_test":
        parser.description = "Run each example through the real window, and export its figures."
        parser.add_argument("--out", type=Path, help="a folder in which to keep what it makes")
        parser.add_argument("tasks", nargs="*", metavar="ANALYSIS", help="only these")
        options = parser.parse_args(command_arguments)
        tasks = [task.replace("-", "_") for task in options.tasks]
        if unknown := sorted({*tasks} - {*list_task_ids()}):
            parser.error(f"there is no analysis “{unknown[0]}”")
        _require_display()
        from .shell.self_test import run_self_test

        run_self_test(options.out, tasks)
    else:
        from .batch import analysis

        analysis.add_arguments(parser, load_task(name))
        analysis.run_command(parser.parse_args(command_arguments), load_task(name))
    return 0


class _Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        from .tasks import load_all_tasks

        commands = {task.id.replace("_", "-"): task.title for task in load_all_tasks()}
        commands["convert"] = "Convert landmark and mesh files"
        commands["export-plate"] = "Export a plate of a saved project"
        commands["extract-surface"] = "Extract surfaces from a CT volume"
        commands["report"] = "Write the report of a saved project"
        commands["self-test"] = "Run each example through the real window"
        lines = "".join(f"  {name:22}{title}\n" for name, title in commands.items())
        return f"{super().format_help()}\ncommands (each has its own --help):\n{lines}"


def _open_window(command_arguments: list[str]) -> int:
    parser = _Parser(
        "morpho",
        usage="morpho [FILE ...]\n       morpho COMMAND ...",
        description="Open Morpho Workbench, or run one of its analyses without the window.",
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="data or a project")
    parser.add_argument("--version", action="version", version=f"Morpho Workbench {VERSION}")
    files = parser.parse_args(command_arguments).files
    for path in files:
        if not path.exists():
            parser.error(f"“{path}” is neither a command nor a file")
    _require_display()
    from .shell.launch import open_window

    return open_window(files)


def _require_display() -> None:
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, display_variables)):
        raise MorphoError(_NO_DISPLAY.format(program=os.environ.get("MORPHO_PROGRAM", "morpho")))
