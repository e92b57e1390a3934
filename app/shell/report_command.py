"""`morpho report`: the window's report of a saved project. Qt lays out its pages."""

import argparse
import os
import sys
from pathlib import Path

from morpho_core.model.errors import FileError, MorphoError, format_list


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Write a saved project's report: a PDF, and a folder of its tables."
    parser.add_argument("project", type=Path, metavar="PROJECT", help="a .morpho file")
    parser.add_argument("--out", type=Path, required=True, metavar="PDF", help="the file to write")
    parser.add_argument(
        "--result", metavar="NAME", help="only this result and those related to it (default: all)"
    )
    parser.add_argument(
        "--specimen", default="", metavar="NAME", help="the one to picture, where there are several"
    )


def run_report(options: argparse.Namespace) -> None:
    from PySide6.QtGui import QGuiApplication

    import morpho_core as mc
    from morpho_core.io.common.sources import check_not_input

    from ..features.export.pdf_report import write_report
    from ..features.export.report_commands import select_report_items
    from ..tasks.project_runs import link_results_to_tasks

    if options.out.suffix.lower() != ".pdf":
        raise FileError(options.out, "cannot be written. End its name with .pdf.")
    check_not_input(options.out, [options.project])
    project = link_results_to_tasks(mc.open_project(options.project))
    items = select_report_items(project, None)
    if not items:
        raise FileError(options.project, "has no results to report. Run an analysis first.")
    if options.result is not None:
        selected = next((item for item in items if item.name == options.result), None)
        if selected is None:
            names = format_list((f"“{item.name}”" for item in items), 20)
            raise MorphoError(
                f"--result: there is no result “{options.result}”. There are {names}."
            )
        items = select_report_items(project, selected)
    samples = [item.value for item in project.items if isinstance(item.value, mc.Sample)]
    if options.specimen and not any(options.specimen in sample.names for sample in samples):
        raise MorphoError(f"--specimen: the project has no specimen “{options.specimen}”.")
    # Fonts need an application object. Only Linux can lack a display, and has fonts without one.
    platform_arguments = ["-platform", "offscreen"] if sys.platform == "linux" else []
    application = QGuiApplication.instance() or QGuiApplication(["morpho", *platform_arguments])
    directory = write_report(project, items, options.out, options.specimen)
    del application
    print(f"Wrote {options.out} and {directory}{os.sep}")
