"""Style files: a `StyleSheet` as JSON. It does not import matplotlib."""

from os import PathLike
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.errors import FileError
from morpho_core.model.styles import StyleSheet


def read_style(path: str | PathLike[str]) -> StyleSheet:
    """Read a style file, as the Appearance panel or `write_style` saves it.

    Parameters
    ----------
    path : str or path-like
        A JSON file.

    Returns
    -------
    StyleSheet
        With `groups`, the default `figure` style, and the styles of particular `charts`.

    Raises
    ------
    MorphoError
        If the file cannot be read, or has an unknown key or an invalid value.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        return TypeAdapter(StyleSheet).validate_json(text, by_alias=True, extra="forbid")
    except OSError as error:
        raise FileError(path, f"could not be read ({error.strerror}).") from error
    except ValidationError as error:
        first_error = error.errors()[0]
        location = "/".join(map(str, first_error["loc"]))
        problem = first_error["msg"].removeprefix("Value error, ").rstrip(".")
        if first_error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problem = "there is no such key"
        problem = f"{location}: {problem}" if location else problem
        raise FileError(path, f"is not a valid style file. {problem}.") from None


def write_style(sheet: StyleSheet, path: str | PathLike[str]) -> None:
    """Write a style file, for the Appearance panel or the command's `--style`.

    Parameters
    ----------
    sheet : StyleSheet
        The styles. Only the values that differ from the defaults are written.
    path : str or path-like
        The output file, which is JSON.

    Returns
    -------
    None
    """
    content = TypeAdapter(StyleSheet).dump_json(
        sheet, indent=2, by_alias=True, exclude_defaults=True
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content + b"\n")
