"""`morpho extract-surface`: from a CT volume to mesh files."""

import argparse
import sys
from pathlib import Path

import morpho_core as mc
from morpho_core.io.common.sources import check_not_input
from morpho_core.model.errors import MorphoError
from morpho_core.volumes.description import describe_caveats, format_enclosed_volume
from morpho_core.volumes.extraction import DEFAULT_NAME, build_sample, extract_segments

from .analysis import add_setting, create_progress, parse_settings
from .input_files import print_warning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Extract surfaces or an endocast from a CT volume."
    help = "a volume file, a slice of a series, or a folder"
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help=help)
    help = "use a simulated scan"
    parser.add_argument(
        "--example", nargs="?", const="cranium", choices=("cranium", "teeth"), help=help
    )
    help = "in mm: one number, or the width, height and depth; required if the files state none"
    parser.add_argument("--voxel-size", nargs="+", type=float, metavar="MM", help=help)
    parser.add_argument("--series", type=int, metavar="NUMBER", help="which of several volumes")
    parser.add_argument("--reverse-slices", action="store_true", help="mirror the stack")
    help = "interpolate across gaps in the series"
    parser.add_argument("--allow-missing-slices", action="store_true", help=help)
    parser.add_argument("--name", default=DEFAULT_NAME, help="the specimen's name")
    for spec in mc.ExtractionSettings.list_specs():
        add_setting(parser, spec)
    help = (
        "a .ply, .stl or .obj file; or a new folder for the meshes, their volumes and the methods"
    )
    parser.add_argument("-o", "--out", type=Path, metavar="PATH", help=help)


def run_extraction(arguments: argparse.Namespace) -> None:
    settings = parse_settings(mc.ExtractionSettings, arguments)
    volume, output_path = _open_volume(arguments), arguments.out
    is_file_output = output_path and output_path.suffix.lower() in mc.MESH_FORMATS
    if is_file_output:
        check_not_input(output_path, volume.paths)
    segments = extract_segments(volume, settings, arguments.name, create_progress())
    if sys.stderr.isatty():
        print(file=sys.stderr)
    for segment in segments:
        mesh, enclosed_volume = segment.mesh, format_enclosed_volume(segment.enclosed_volume)
        print(f"{mesh.name}: {len(mesh.faces):,} faces, {enclosed_volume}")
        for caveat in describe_caveats(segment):
            print_warning(f"{mesh.name}: {caveat}")
    notes = "\n".join(dict.fromkeys(note for segment in segments for note in segment.mesh.notes))
    print(notes)
    if is_file_output and len(segments) > 1:
        raise MorphoError(f"{output_path} can hold one mesh, not {len(segments)}. Name a folder.")
    if is_file_output:
        mc.write_mesh(segments[0].mesh, output_path)
    elif output_path:
        sample = build_sample(segments)
        output_path = mc.write_meshes(sample, output_path)
        rows = [(segment.mesh.name, segment.enclosed_volume) for segment in segments]
        table = mc.Table("Volumes", ("Specimen", "Volume (mm³)"), rows)
        mc.write_table(table, output_path / "volumes.csv")
        (output_path / "methods.md").write_text(notes + "\n", "utf-8")
    if output_path:
        print(f"Saved {output_path}")


def _open_volume(arguments: argparse.Namespace) -> mc.Volume:
    if bool(arguments.example) == bool(arguments.files):
        raise MorphoError("Name the volume's files, or give --example.")
    if arguments.example:
        return mc.simulated_ct(arguments.example)
    volume = mc.read_volume(
        arguments.files,
        arguments.voxel_size,
        series=arguments.series,
        reverse_slices=arguments.reverse_slices,
        allow_missing_slices=arguments.allow_missing_slices,
    )
    if not volume.unit:
        raise MorphoError("Give the voxel size in mm, with --voxel-size.")
    return volume
