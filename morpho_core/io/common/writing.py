"""Helpers for the writers of text formats."""

from collections.abc import Collection, Iterable
from pathlib import Path

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError

from .atomic import write_atomically


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write `lines` atomically, as UTF-8 with LF line ends."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)


def format_points(points: FloatArray, missing_text: str) -> list[str]:
    """Return a line for each point, in round-trip precision, with `missing_text` for NaN."""
    return [" ".join(map(repr, point)).replace("nan", missing_text) for point in points.tolist()]


def join_lines(text: str) -> str:
    """Replace the line breaks in `text` with spaces."""
    return " ".join(text.splitlines())


def match_suffix(path: Path, formats: Collection[str]) -> str:
    """Return the suffix in `formats` that `path` ends with, or raise `FileError`."""
    for suffix in formats:
        if path.name.lower().endswith(suffix):
            return suffix
    raise FileError(path, f"cannot be written. End its name with one of {', '.join(formats)}.")
