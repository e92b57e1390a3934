"""NRRD files, with an attached or a detached header."""

import io
import re
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from morpho_core.io.common.conventions import MILLIMETRES_PER_UNIT, parse_unit
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError
from morpho_core.model.progress import Progress

from .raw_voxels import MAX_HEADER_BYTES, Compression, open_raw_slices, resolve_data_path
from .validation import check_geometry, flag_placeholder_size
from .volume import Volume

_COMPRESSIONS: dict[str, Compression] = {
    "raw": "",
    "gzip": "deflate",
    "gz": "deflate",
    "bzip2": "bzip2",
    "bz2": "bzip2",
}
_LPS_SIGNS = {
    "lps": (1, 1, 1),
    "ras": (-1, -1, 1),
    "las": (1, -1, 1),
    "left-posterior-superior": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
}
_FIELDS_WITH_SPACES = ("data file", "line skip", "byte skip")


def read_nrrd(path: Path, progress: Progress) -> Volume:
    """Open the NRRD file or detached header at `path`."""
    header, offset = _read_header(path)
    if missing_fields := [name for name in ("type", "sizes", "encoding") if name not in header]:
        raise ValueError(f"the header has no field “{missing_fields[0]}”")
    if header["encoding"] not in _COMPRESSIONS:
        raise FileError(
            path, f"has the encoding “{header['encoding']}”; expected raw, gzip or bzip2."
        )
    data_path = path
    if data_name := header.get("data file"):
        if data_name.startswith("LIST") or re.search(r"%\d*d", data_name):
            raise FileError(path, "lists several data files. Export it as a single NRRD file.")
        data_path, offset = resolve_data_path(path, data_name), 0
    with data_path.open("rb") as file:
        file.seek(offset)
        for _ in range(min(header.get("line skip", 0), MAX_HEADER_BYTES)):
            file.readline(MAX_HEADER_BYTES)
        offset = file.tell()
    # An axis of size 1, such as a single channel or time point, is no spatial axis.
    axis_mask = (header["sizes"] != 1) | (len(header["sizes"]) <= 3)
    shape = header["sizes"][axis_mask][::-1].tolist()
    read_slice = open_raw_slices(
        data_path,
        shape,
        _get_dtype(header),
        progress,
        offset=offset,
        compression=_COMPRESSIONS[header["encoding"]],
        skipped_bytes=header.get("byte skip", 0),
    )
    axes = _get_axes(header, axis_mask)
    space = header.get("space", "").removesuffix("-time")
    units = header.get("space units", header.get("units", []))
    scale = _get_unit_scale(path, units) * np.array(_LPS_SIGNS.get(space, (1, 1, 1)))
    volume = Volume.from_axes(
        shape,
        read_slice,
        np.eye(3) if axes is None else axes * scale,
        header.get("space origin", np.zeros(3)) * scale,
        frame="LPS" if space in _LPS_SIGNS else "",
        has_voxel_size=axes is not None,
        source_format="NRRD file",
        paths=(path, data_path),
    )
    check_geometry(path, volume)
    return volume if any(units) else flag_placeholder_size(volume)


def _read_header(path: Path) -> tuple[dict[str, Any], int]:
    """Return the fields by lower-case name, and the offset of the first byte after the header."""
    with path.open("rb") as file:
        head = file.read(MAX_HEADER_BYTES)
    end = re.search(rb"\n\r?\n|\Z", head)
    assert end is not None
    magic_line, *lines = head[: end.start()].decode("utf-8-sig", "replace").splitlines() or [""]
    # Key-value pairs, which may hold patient data, are not parsed. Field names ignore case.
    fields = [line.partition(":") for line in map(str.strip, lines) if line and ":=" not in line]
    header = dict(nrrd.read_header([magic_line, *(f"{a.lower()}{b}{c}" for a, b, c in fields)]))
    for name in _FIELDS_WITH_SPACES:
        if (alias := name.replace(" ", "")) in header:
            header[name] = header[alias]
    for name in header.keys() & {"type", "encoding", "endian", "space"}:
        header[name] = header[name].lower()
    return header, end.end()


def _get_dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """Return the voxel type, which pynrrd exposes only as that of the data that it reads."""
    one_voxel = {**header, "dimension": 1, "sizes": np.array([1]), "encoding": "raw"}
    fields = one_voxel.keys() & {"type", "endian", "dimension", "sizes", "encoding"}
    voxel = nrrd.read_data({name: one_voxel[name] for name in fields}, io.BytesIO(bytes(8)))
    dtype: np.dtype[Any] = voxel.dtype
    return dtype


def _get_axes(header: dict[str, Any], axis_mask: Any) -> FloatArray | None:
    """Return the column, row and slice steps, or `None` if the header states no voxel size."""
    if "space directions" in header:
        return np.array([*np.asarray(header["space directions"], float)[axis_mask]])
    spacings = np.asarray(header.get("spacings", np.full(len(axis_mask), np.nan)))[axis_mask]
    return np.diag(spacings) if np.isfinite(spacings).all() else None


def _get_unit_scale(path: Path, units: list[str]) -> float:
    """Return the millimetres in the header's unit. With none, medical software assumes mm."""
    symbols = {parse_unit(unit) for unit in units if unit}
    if len(symbols) > 1 or not symbols <= MILLIMETRES_PER_UNIT.keys():
        raise FileError(path, f"has the units {units}; expected one unit of length, such as mm.")
    return MILLIMETRES_PER_UNIT[symbols.pop()] if symbols else 1.0
