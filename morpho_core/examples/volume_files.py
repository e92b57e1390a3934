"""Writing a simulated volume in each format, for the self-test and the tests."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import nibabel
import nrrd
import numpy as np
import pydicom
import tifffile
from pydicom import uid
from pydicom.encaps import encapsulate

from morpho_core.io.volumes.volume import Volume

_DICOM_ENCODERS: dict[str, Callable[[Any], Any]] = {
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg_encode, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True),
}


def write_dicom_series(
    volume: Volume,
    directory: Path,
    transfer_syntax: str = uid.ExplicitVRLittleEndian,
    **attributes: Any,
) -> Path:
    """Write `volume`, of unsigned 16-bit values, as slice0, slice1… with any more `attributes`."""
    directory.mkdir(parents=True, exist_ok=True)
    series_uid = uid.generate_uid()
    directions = np.array([volume.column_step, volume.row_step]) / volume.spacing[:0:-1, None]
    for index, pixels in enumerate(volume.read_slices()):
        dataset: Any = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SeriesInstanceUID = uid.CTImageStorage, series_uid
        dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
        dataset.ImagePositionPatient = volume.slice_origins[index].round(6).tolist()
        dataset.ImageOrientationPatient = directions.round(9).ravel().tolist()
        dataset.PixelSpacing, dataset.InstanceNumber = volume.spacing[1:].round(9).tolist(), index
        dataset.update(attributes)
        dataset.file_meta.TransferSyntaxUID = transfer_syntax
        if encode := _DICOM_ENCODERS.get(transfer_syntax):
            dataset.PixelData = encapsulate([bytes(encode(pixels))])
            dataset["PixelData"].VR = "OB"
        dataset.save_as(directory / f"slice{index}", enforce_file_format=True)
    return directory


def write_volume_files(volume: Volume, directory: Path) -> list[Path]:
    """Write an evenly spaced uint16 `volume` in each format and codec. Returns the paths."""
    paths = [
        write_dicom_series(volume, directory / f"dicom {number}", transfer_syntax)
        for number, transfer_syntax in enumerate([uid.ExplicitVRLittleEndian, *_DICOM_ENCODERS])
    ]
    values, origin = volume.read_slices(), volume.slice_origins[0]
    axes = np.array([volume.column_step, volume.row_step, volume.slice_origins[1] - origin])
    header = {"space": "left-posterior-superior", "space directions": axes, "space origin": origin}
    nrrd.write(str(directory / "a.nrrd"), values.T, header)
    affine = np.diag([-1, -1, 1, 1]) @ np.vstack([np.column_stack([*axes, origin]), [0, 0, 0, 1]])
    nibabel.Nifti1Image(values.T, affine).to_filename(directory / "a.nii.gz")  # type: ignore[no-untyped-call]
    paths += [directory / "a.nrrd", directory / "a.nii.gz"]
    for compression in ("lzw", "zlib", "packbits"):
        paths.append(directory / f"{compression}.tif")
        tifffile.imwrite(paths[-1], values, compression=compression, photometric="minisblack")
    paths.append(directory / "png")
    paths[-1].mkdir()
    for index, pixels in enumerate(values):
        (paths[-1] / f"slice{index}.png").write_bytes(imagecodecs.png_encode(pixels))
    return paths
