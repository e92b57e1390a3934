"""Telling CT volumes from other data, among the files and directories that a user drops."""

from collections.abc import Sequence
from pathlib import Path

from morpho_core.io.common.sources import list_input_files
from morpho_core.io.landmarks.readers import LANDMARK_READERS
from morpho_core.io.meshes.files import MESH_SUFFIXES
from morpho_core.io.registry import READABLE_SUFFIXES

from .file_types import get_volume_suffix, is_dicom_file, is_image_file

# Fewer images in a directory are taken for photographs or textures.
_MIN_STACK_IMAGES = 10
# A scan comes with a few logs and manifests, which have the suffixes of tables.
_MAX_SIDECAR_FILES = 3
_SPECIMEN_SUFFIXES = (
    *MESH_SUFFIXES,
    *(suffix for reader in LANDMARK_READERS for suffix in reader.suffixes if suffix != ".txt"),
)


def partition_paths(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Return the paths that hold volumes, and those that hold other data.

    A directory with both is in both lists. Images beside landmarks or meshes are no volume.
    """
    has_named_data = any(map(is_specimen_file, paths))
    volume_paths, data_paths = [], []
    for path in paths:
        if path.is_dir():
            files = list_input_files(path)
            has_data = _has_specimen_data(files)
            images = [] if has_data else list(filter(is_image_file, files))
            is_volume = len(images) >= _MIN_STACK_IMAGES or any(map(is_volume_file, files))
            is_volume |= len(images) == len(files) > 0
        else:
            has_data = False
            is_volume = is_volume_file(path) or (is_image_file(path) and not has_named_data)
        if is_volume:
            volume_paths.append(path)
        # The data file of a detached header is read with its header.
        is_detached = path.suffix.lower() in (".raw", ".zraw") and any(
            map(get_volume_suffix, paths)
        )
        if has_data or not (is_volume or is_detached):
            data_paths.append(path)
    return volume_paths, data_paths


def is_specimen_file(path: Path) -> bool:
    """Return whether `path` has the suffix of a mesh or of a landmark format."""
    return path.name.lower().endswith(_SPECIMEN_SUFFIXES)


def is_volume_file(path: Path) -> bool:
    is_data_file = path.name.lower().endswith(READABLE_SUFFIXES)
    return bool(get_volume_suffix(path)) or (not is_data_file and is_dicom_file(path))


def _has_specimen_data(files: Sequence[Path]) -> bool:
    readable_count = sum(file.name.lower().endswith(READABLE_SUFFIXES) for file in files)
    return readable_count > _MAX_SIDECAR_FILES or any(map(is_specimen_file, files))
