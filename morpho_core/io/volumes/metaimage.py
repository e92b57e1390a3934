"""MetaImage files (.mha, .mhd). VTK's reader cannot read part of a file."""

import re
from pathlib import Path

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError
from morpho_core.model.progress import Progress

from .raw_voxels import MAX_HEADER_BYTES, open_raw_slices, resolve_data_path
from .validation import check_geometry, flag_placeholder_size
from .volume import Volume

_TYPE_CODES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}


class _Header:
    """The `Key = value` lines, up to ElementDataFile. Each getter takes a key and its synonyms."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(MAX_HEADER_BYTES)
        self._fields: dict[str, str] = {}
        self.byte_count = 0
        for line in head.splitlines(keepends=True):
            self.byte_count += len(line)
            key, _, value = line.decode("utf-8-sig", "replace").partition("=")
            self._fields[key.strip().lower()] = value.strip()
            if "elementdatafile" in self._fields:
                break
        for key in ("DimSize", "ElementType", "ElementDataFile"):
            if not self.get_text(key):
                raise ValueError(f"the header has no field “{key}”")

    def get_text(self, *keys: str) -> str:
        return next(filter(None, (self._fields.get(key.lower()) for key in keys)), "")

    def get_flag(self, *keys: str) -> bool:
        return self.get_text(*keys).lower().startswith(("t", "1"))

    def get_numbers(self, count: int, *keys: str) -> FloatArray | None:
        if not (text := self.get_text(*keys)):
            return None
        if len(tokens := text.split()) != count:
            raise ValueError(f"{keys[0]} is “{text}”; expected {count} numbers")
        return np.array(tokens, float)


def read_metaimage(path: Path, progress: Progress) -> Volume:
    """Open the MetaImage file or detached header at `path`."""
    header = _Header(path)
    element_type, data_name = header.get_text("ElementType"), header.get_text("ElementDataFile")
    is_text = header.get_text("BinaryData") and not header.get_flag("BinaryData")
    has_channels = header.get_text("ElementNumberOfChannels") not in ("", "1")
    if element_type.upper() not in _TYPE_CODES or has_channels or is_text:
        raise FileError(
            path, f"has voxels of type {element_type}; expected one binary grey value for each."
        )
    if data_name.upper().split()[0] == "LIST" or re.search(r"%\d*d", data_name):
        raise FileError(path, "lists several data files. Export it as a single MetaImage file.")
    is_local = data_name.upper() == "LOCAL"
    data_path = path if is_local else resolve_data_path(path, data_name)
    is_big_endian = header.get_flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    is_compressed = header.get_flag("CompressedData")
    header_size = int(header.get_text("HeaderSize") or 0)
    shape = [int(token) for token in header.get_text("DimSize").split()][::-1]
    read_slice = open_raw_slices(
        data_path,
        shape,
        np.dtype((">" if is_big_endian else "<") + _TYPE_CODES[element_type.upper()]),
        progress,
        offset=header_size if header_size > 0 else header.byte_count * is_local,
        compression="deflate" if is_compressed else "",
        skipped_bytes=min(header_size, 0),
    )
    spacing = header.get_numbers(3, "ElementSpacing", "ElementSize")
    directions = header.get_numbers(9, "TransformMatrix", "Rotation", "Orientation")
    origin = header.get_numbers(3, "Offset", "Position", "Origin")
    axes = np.eye(3) if directions is None else directions.reshape(3, 3)
    volume = Volume.from_axes(
        shape,
        read_slice,
        axes if spacing is None else axes * spacing[:, None],
        np.zeros(3) if origin is None else origin,
        frame="" if directions is None else "LPS",
        has_voxel_size=spacing is not None,
        source_format="MetaImage file",
        paths=(path, data_path),
    )
    check_geometry(path, volume)
    return flag_placeholder_size(volume)
