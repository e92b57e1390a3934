"""`morpho convert`: landmarks, tables and meshes from one format to another."""

import argparse
from pathlib import Path

import morpho_core as mc
from morpho_core.io.common.sources import check_not_input, list_input_files
from morpho_core.io.summary import collect_notes, tabulate_samples
from morpho_core.model.errors import MorphoError, format_list

from ..tasks.setting_values import parse_setting
from .input_files import format_flag, print_warning, read_samples


def add_arguments(parser: argparse.ArgumentParser) -> None:
    suffixes = ", ".join([*mc.LANDMARK_FORMATS, *mc.MESH_FORMATS])
    parser.description = (
        f"Convert landmarks, a table or a mesh. The output's name ends in one of {suffixes}. "
        "A .txt is Morphologika."
    )
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="files, folders or zips to read and then, without --out, a new file to write",
    )
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="write or replace this")
    parser.add_argument("--ascii-ply", action="store_true", help="write a .ply as text, not binary")
    for spec in mc.ReadSettings.list_specs():
        parser.add_argument(
            format_flag(spec.key), dest=spec.name, choices=list(spec.labels) or None, help=spec.help
        )


def run_conversion(arguments: argparse.Namespace) -> None:
    input_paths, output_path = _split_paths(arguments)
    check_not_input(output_path, list_input_files(input_paths))
    samples = read_samples(input_paths, settings=_parse_settings(arguments))

    if output_path.suffix.lower() in mc.MESH_FORMATS:
        meshes = [mesh for sample in samples.values() for mesh in sample.meshes if mesh]
        if len(meshes) != 1:
            raise MorphoError(f"{output_path} can hold one mesh, but the files hold {len(meshes)}.")
        mc.write_mesh(meshes[0], output_path, ascii_ply=arguments.ascii_ply)
    else:
        name = _choose_sample(samples, output_path)
        samples = {name: samples[name]}
        output_path = mc.write_landmarks(samples[name], output_path)

    summary = tabulate_samples(samples)
    for cells, sample in zip(summary.rows, samples.values(), strict=True):
        fields = zip(summary.columns, cells, strict=True)
        print("; ".join(f"{title}: {cell}" for title, cell in fields))
        for note in collect_notes(sample):
            print(note)
    print(f"Saved {output_path}")


def _parse_settings(arguments: argparse.Namespace) -> mc.ReadSettings:
    values = {
        spec.name: parse_setting(spec, text)
        for spec in mc.ReadSettings.list_specs()
        if (text := getattr(arguments, spec.name))
    }
    return mc.ReadSettings.from_values(**values)


def _choose_sample(samples: dict[str, mc.Sample], output_path: Path) -> str:
    """Return the name of the only sample with landmarks, or else of the only table."""
    names = [name for name, sample in samples.items() if sample.landmark_count]
    names = names or [name for name, sample in samples.items() if sample.columns]
    if not names:
        mesh_suffixes = format_list(mc.MESH_FORMATS)
        raise MorphoError(f"{output_path} cannot hold a mesh. Use {mesh_suffixes} files.")
    if len(names) > 1:
        raise MorphoError(
            f"The files hold {len(names)} samples that cannot be pooled: {format_list(names)}. "
            "Convert them one at a time."
        )
    if omitted := format_list(name for name in samples if name not in names):
        print_warning(f"Left out, since it has no landmarks and matches no specimen: {omitted}.")
    return names[0]


def _split_paths(arguments: argparse.Namespace) -> tuple[list[Path], Path]:
    """Return the input paths and the output path."""
    if arguments.out is not None:
        return arguments.files, arguments.out
    *input_paths, output_path = arguments.files
    if not input_paths:
        raise MorphoError("Name the file to write too, such as landmarks.csv.")
    # In `morpho convert *.tps`, the last argument is an input file.
    if output_path.exists():
        raise MorphoError(f"{output_path} exists already. To replace it, name it with --out.")
    return input_paths, output_path
