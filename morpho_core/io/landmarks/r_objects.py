"""Deserialisation of R's .rda and .rds files into arrays, vectors and lists.

rdata's converter fails on some functions and models that workspaces hold beside their data, so
only its parser is used.
"""

import bz2
import gzip
import io
import lzma
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from morpho_core.io.common import limits
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError

if TYPE_CHECKING:
    from rdata.parser import RObject

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_MAX_DEPTH = 4


@dataclass(frozen=True)
class RArray:
    """A numeric matrix or array. `dimnames` has an entry for each axis, empty if unnamed."""

    values: FloatArray
    dimnames: list[list[str]]


@dataclass(frozen=True)
class RVector:
    """A vector or factor as text, with "" for NA. `names` is empty if it has none."""

    cells: list[str]
    names: list[str]


@dataclass(frozen=True)
class RList:
    """A list, data frame or workspace. `row_names` is empty unless they are text."""

    items: list[tuple[str, RValue]]
    row_names: list[str]
    is_data_frame: bool = False


type RValue = RArray | RVector | RList | None


def load_r_file(context: ReadContext) -> RValue:
    """Return the file's object, or a workspace's objects as a list. Other types become None."""
    from rdata.parser import parse_data

    try:
        data = _decompress(context)
        extension = ".rda" if data.startswith(b"RD") else ".rds"
        return _convert_object(parse_data(data, extension=extension).object, 0)
    except MorphoError, MemoryError:
        raise
    # The parser signals invalid input with assertions and with any built-in exception.
    except Exception as error:
        raise context.create_error(
            "is damaged, or holds R objects that cannot be read. "
            "In R, save the array alone with saveRDS."
        ) from error


def _decompress(context: ReadContext) -> bytes:
    """Decompress up to a size limit, which the parser does not have."""
    data = context.read_bytes()
    max_bytes = max(limits.UNCHECKED_ARCHIVE_BYTES, limits.MAX_COMPRESSION_RATIO * len(data))
    max_bytes = min(max_bytes, limits.MAX_TEXT_BYTES)
    for signature, open_stream in _OPENERS.items():
        if data.startswith(signature):
            chunks, byte_count = [], 0
            with open_stream(io.BytesIO(data)) as stream:
                while chunk := stream.read(1_000_000):
                    chunks.append(chunk)
                    byte_count += len(chunk)
                    if byte_count > max_bytes:
                        raise context.create_error(
                            f"expands past the limit of {max_bytes / 1e6:,.0f} MB. "
                            "In R, save the array alone with saveRDS."
                        )
            data = b"".join(chunks)
            if data.startswith(tuple(_OPENERS)):
                raise ValueError("the file is compressed twice")
    return data


def _convert_object(r_object: RObject, depth: int) -> RValue:
    kind = r_object.info.type.name
    if depth > _MAX_DEPTH or kind not in ("LIST", "VEC", "REAL", "INT", "LGL", "STR"):
        return None
    if kind == "LIST":
        entries = _list_entries(r_object).items()
        return RList([(name, _convert_object(item, depth + 1)) for name, item in entries], [])
    attributes = _list_entries(r_object.attributes)
    names = _decode_strings(attributes.get("names"))
    if kind == "VEC":
        names = names or [""] * len(r_object.value)
        values = [_convert_object(item, depth + 1) for item in r_object.value]
        row_names = attributes.get("row.names")
        items = list(zip(names, values, strict=True))
        return RList(items, _decode_strings(row_names), row_names is not None)
    if kind == "STR":
        return RVector(_decode_strings(r_object), names)
    numbers = np.ma.filled(r_object.value.astype(np.float64), np.nan)
    # R's NA is a signalling NaN, which would raise floating-point warnings.
    numbers[np.isnan(numbers)] = np.nan
    if "dim" in attributes and len(shape := attributes["dim"].value.tolist()) > 1:
        axes = attributes["dimnames"].value if "dimnames" in attributes else [None] * len(shape)
        return RArray(numbers.reshape(shape, order="F"), list(map(_decode_strings, axes)))
    labels = dict(enumerate(_decode_strings(attributes.get("levels")), 1))
    if kind == "LGL":
        labels = {0: "FALSE", 1: "TRUE"}
    cells = [
        "" if math.isnan(number) else labels.get(number, f"{number:.15g}")
        for number in numbers.tolist()
    ]
    return RVector(cells, names)


def _list_entries(pairlist: RObject | None) -> dict[str, RObject]:
    entries = {}
    while pairlist is not None and pairlist.info.type.name == "LIST":
        item, successor = pairlist.value
        if pairlist.tag is not None:
            symbol = pairlist.tag.referenced_object or pairlist.tag
            entries[_decode_string(symbol.value)] = item
        pairlist = successor
    return entries


def _decode_strings(vector: RObject | None) -> list[str]:
    if vector is None or vector.info.type.name != "STR":
        return []
    return list(map(_decode_string, vector.value))


def _decode_string(character: RObject) -> str:
    from rdata.parser import CharFlags

    encoding = "cp1252" if character.info.gp & CharFlags.LATIN1 else "utf-8"
    return str((character.value or b"").decode(encoding, "replace"))
