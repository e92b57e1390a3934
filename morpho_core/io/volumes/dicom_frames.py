"""The geometry and pixels of the frames in one DICOM file. No patient attribute is parsed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels.utils import pixel_array

from morpho_core.model.errors import FileError

from .dicom_codecs import get_plugin_name
from .validation import MAX_SLICES, translate_errors
from .volume import Voxels

_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}
_HEADER_KEYWORDS = [
    *_FUNCTIONAL_GROUPS,
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", "NumberOfFrames"),
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "ImageType"),
    *("AcquisitionNumber", "InstanceNumber", "Rows", "Columns", "SamplesPerPixel"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation", "LossyImageCompression"),
]


@dataclass(frozen=True)
class DicomFrame:
    """One slice. `frame_index` is `None` in a single-frame file, and absent vectors are empty."""

    path: Path
    frame_index: int | None
    transfer_syntax: pydicom.uid.UID
    series_uid: str
    series_title: str
    acquisition_number: int
    instance_number: int | None
    shape: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    slope: float
    intercept: float
    stored_range: tuple[int, int]
    is_lossy: bool

    @property
    def name(self) -> str:
        suffix = "" if self.frame_index is None else f", frame {self.frame_index + 1}"
        return self.path.name + suffix

    @property
    def fits_int16(self) -> bool:
        """Whether every rescaled value is an integer that int16 can hold."""
        low, high = (limit + self.intercept for limit in self.stored_range)
        return self.slope == 1 and self.intercept % 1 == 0 and low >= -(2**15) and high < 2**15

    def read_pixels(self, dtype: type[Any]) -> Voxels:
        """Return the values after slope and intercept, which for CT are Hounsfield units."""
        with translate_errors(self.path, "DICOM"):
            # Given a path, pydicom reads only the requested frame, but cannot inflate a data set.
            is_partial = self.frame_index is not None and not self.transfer_syntax.is_deflated
            stored = pixel_array(
                self.path if is_partial else _read_dataset(self.path),
                index=self.frame_index,
                decoding_plugin=get_plugin_name(self.transfer_syntax),
            )
            pixels: Voxels = stored.astype(dtype) * dtype(self.slope) + dtype(self.intercept)
            return pixels


def read_frames(path: Path) -> list[DicomFrame]:
    """Return the file's grey-scale frames: none for a directory file, report or scout image."""
    with translate_errors(path, "DICOM"):
        dataset = _read_dataset(path, stop_before_pixels=True, specific_tags=_HEADER_KEYWORDS)
        if "Rows" not in dataset and "CT Image" in _get_storage_class(dataset):
            raise ValueError("its header is truncated")
        is_image = dataset.get("Rows") and dataset.get("SamplesPerPixel", 1) == 1
        if not is_image or "LOCALIZER" in (dataset.get("ImageType") or ()):
            return []
        frame_count = int(dataset.get("NumberOfFrames") or 1)
        if frame_count > MAX_SLICES:
            raise FileError(path, f"has {frame_count:,} frames. The limit is {MAX_SLICES:,}.")
        indices = range(frame_count) if frame_count > 1 else [None]
        return [_create_frame(path, dataset, index) for index in indices]


def _get_storage_class(dataset: Any) -> str:
    storage_class = dataset.file_meta.get("MediaStorageSOPClassUID")
    return str(storage_class.name) if storage_class else ""


def _read_dataset(path: Path, **options: Any) -> Any:
    dataset = pydicom.dcmread(path, force=True, **options)
    # A file without the meta header has DICOM's default encoding.
    dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    return dataset


def _create_frame(path: Path, dataset: Any, frame_index: int | None) -> DicomFrame:
    groups = [
        *dataset.get("PerFrameFunctionalGroupsSequence", [])[frame_index or 0 :][:1],
        *dataset.get("SharedFunctionalGroupsSequence", []),
    ]

    def get_numbers(keyword: str, count: int) -> tuple[float, ...]:
        items = [item for group in groups for item in group.get(_FUNCTIONAL_GROUPS[keyword], [])]
        for item in (*items, dataset):
            if (value := item.get(keyword)) is not None:
                numbers = np.atleast_1d(np.array(value, float))
                if numbers.shape != (count,) or not np.isfinite(numbers).all():
                    raise ValueError(f"{keyword} is {value}; expected {count} finite numbers")
                return tuple(numbers.tolist())
        return ()

    value_count = 2 ** int(dataset.get("BitsStored") or dataset.BitsAllocated)
    min_value = -value_count // 2 if dataset.get("PixelRepresentation") else 0
    instance_number = dataset.get("InstanceNumber") if frame_index is None else frame_index
    title = f"{dataset.get('SeriesNumber') or ''} {dataset.get('SeriesDescription') or ''}"
    return DicomFrame(
        path=path,
        frame_index=frame_index,
        transfer_syntax=dataset.file_meta.TransferSyntaxUID,
        series_uid=str(dataset.get("SeriesInstanceUID", "")),
        series_title=title.strip(),
        acquisition_number=int(dataset.get("AcquisitionNumber") or 0),
        instance_number=None if instance_number is None else int(instance_number),
        shape=(int(dataset.Rows), int(dataset.Columns)),
        position=get_numbers("ImagePositionPatient", 3),
        orientation=get_numbers("ImageOrientationPatient", 6),
        pixel_spacing=get_numbers("PixelSpacing", 2),
        slope=(*get_numbers("RescaleSlope", 1), 1.0)[0] or 1.0,
        intercept=(*get_numbers("RescaleIntercept", 1), 0.0)[0],
        stored_range=(min_value, min_value + value_count - 1),
        is_lossy=dataset.get("LossyImageCompression") == "01",
    )
