"""`morpho export-plate`: from a saved project's plate to a figure file."""

import argparse
from dataclasses import replace
from pathlib import Path

import morpho_core as mc
from morpho_core.io.common.sources import check_not_input
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.plate import (
    MAX_PLATE_DPI,
    MAX_PLATE_WIDTH_MM,
    MIN_PLATE_DPI,
    MIN_PLATE_WIDTH_MM,
    Plate,
    select_plates,
)

from ..rendering.plates.export import export_plate
from ..tasks.project_runs import link_results_to_tasks
from .analysis import create_progress
from .input_files import print_warning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Export a plate of a saved project, and print its caption."
    parser.add_argument("project", type=Path, metavar="PROJECT", help="a .morpho file")
    parser.add_argument("--plate", metavar="NAME", help="required if the project has several")
    help = "a .pdf, .svg, .tiff or .png file"
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE", help=help)
    parser.add_argument("--width", type=float, metavar="MM", help="default: the plate's own")
    parser.add_argument("--dpi", type=int, help="default: the plate's own")


def run_export(arguments: argparse.Namespace) -> None:
    check_not_input(arguments.out, [arguments.project])
    project = link_results_to_tasks(mc.open_project(arguments.project))
    plate = _find_plate(list(select_plates(project.attachments).values()), arguments)
    for field, flag, value, low, high in (
        ("width_mm", "--width", arguments.width, MIN_PLATE_WIDTH_MM, MAX_PLATE_WIDTH_MM),
        ("dpi", "--dpi", arguments.dpi, MIN_PLATE_DPI, MAX_PLATE_DPI),
    ):
        if value is not None and not low <= value <= high:
            raise MorphoError(f"{flag} is {value:g}; expected {low} to {high}.")
        plate = plate if value is None else replace(plate, **{field: value})
    composed = export_plate(project, plate, arguments.out, progress=create_progress())
    for notice in composed.notices:
        print_warning(notice)
    print(plate.caption or composed.draft_caption)


def _find_plate(plates: list[Plate], arguments: argparse.Namespace) -> Plate:
    if not plates:
        raise MorphoError(f"{arguments.project} has no plates. Make one in the window.")
    matches = [plate for plate in plates if arguments.plate in (None, plate.name)]
    if len(matches) != 1:
        names = format_list((f"“{plate.name}”" for plate in plates), 20)
        raise MorphoError(f"{arguments.project} has the plates {names}. Name one with --plate.")
    return matches[0]
