"""NIfTI-1 and NIfTI-2 files (.nii, .nii.gz)."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from morpho_core.model.progress import Progress

from .raw_voxels import open_raw_slices
from .validation import check_geometry, flag_placeholder_size
from .volume import Volume, Voxels

_MILLIMETRES_PER_UNIT = {"meter": 1000.0, "mm": 1.0, "micron": 0.001, "unknown": 1.0}
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_HEADER_TYPES: tuple[Any, ...] = (Nifti1Header, Nifti2Header)


def read_nifti(path: Path, progress: Progress) -> Volume:
    """Open the NIfTI file at `path`. Its sform takes precedence over its qform."""
    with path.open("rb") as file:
        is_compressed = file.read(2) == b"\x1f\x8b"
    header = _read_header(path, is_compressed)
    sizes = header.get_data_shape()
    shape = (sizes[:3] if set(sizes[3:]) <= {1} else sizes)[::-1]
    read_stored_slice = open_raw_slices(
        path,
        shape,
        header.get_data_dtype(),
        progress,
        compression="deflate" if is_compressed else "",
        skipped_bytes=max(header.get_data_offset(), header.single_vox_offset),
    )
    slope, intercept = header.get_slope_inter()

    def read_scaled_slice(index: int) -> Voxels:
        return read_stored_slice(index).astype(np.float32) * np.float32(slope) + np.float32(
            intercept
        )

    spacing, unit = np.abs(header["pixdim"][1:4]), header.get_xyzt_units()[0]
    has_spacing = bool((spacing > 0).all())
    affine = _get_affine(header) if has_spacing or header["sform_code"] else None
    if affine is None:
        # The voxel axes are taken as right-handed, like those of an unrotated RAS volume.
        axes, origin = np.diag(spacing if has_spacing else np.ones(3)), np.zeros(3)
    else:
        axes, origin = affine[:3, :3].T * _RAS_TO_LPS, affine[:3, 3] * _RAS_TO_LPS
    volume = Volume.from_axes(
        shape,
        read_stored_slice if (slope, intercept) in ((None, None), (1, 0)) else read_scaled_slice,
        axes * _MILLIMETRES_PER_UNIT[unit],
        origin * _MILLIMETRES_PER_UNIT[unit],
        frame="" if affine is None else "LPS",
        has_voxel_size=has_spacing or affine is not None,
        source_format="NIfTI file",
        notes=() if affine is None else ("Converted from RAS to LPS by negating x and y.",),
        paths=(path,),
    )
    check_geometry(path, volume)
    return flag_placeholder_size(volume) if unit == "unknown" else volume


def _read_header(path: Path, is_compressed: bool) -> Any:
    """Return the header without nibabel's repairs, which replace a voxel size of 0 by 1."""
    with gzip.open(path) if is_compressed else path.open("rb") as file:
        head = file.read(Nifti2Header.sizeof_hdr)
    for header_type in _HEADER_TYPES:
        if header_type.may_contain_header(head):
            return header_type(head[: header_type.sizeof_hdr], check=False)
    raise ValueError("it has no NIfTI header")


def _get_affine(header: Any) -> Any:
    if header["sform_code"]:
        return header.get_sform()
    # The standard reads a handedness factor of 0 as 1.
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    return header.get_qform(coded=True)[0]
