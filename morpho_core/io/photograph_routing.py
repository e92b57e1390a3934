"""Telling photographs from CT slices and other data, among the paths that a user drops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from morpho_core.io.common.sources import list_input_files
from morpho_core.io.tables.workbooks import WORKBOOK_SUFFIXES
from morpho_core.io.volumes.file_types import is_image_file
from morpho_core.io.volumes.routing import is_specimen_file, is_volume_file
from morpho_core.model.errors import FileError

from .photographs.file_types import is_photograph_file

type ImageKind = Literal["photographs", "volume", "ambiguous"]

# A stack this long is a CT scan if adjacent images differ by this little, relative to distant ones.
_MIN_EVIDENT_SLICES = 10
_MAX_ADJACENT_RATIO = 0.3
# A scan may come with a few previews.
_MIN_STACKED_FRACTION = 0.5
_MAX_COMPARED_SIDE = 256
_TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)


@dataclass
class PhotographRouting:
    """`ambiguous` paths hold photographs or a CT stack. `tables` were found among photographs."""

    photographs: list[Path] = field(default_factory=list)
    ambiguous: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)


def route_photographs(paths: Sequence[Path]) -> PhotographRouting:
    """Separate the photographs in `paths`. Those that come with landmarks or meshes are not."""
    routing = PhotographRouting()
    named_images = [path for path in paths if is_photograph_file(path) and not path.is_dir()]
    named_set = set(named_images)
    other_paths = [path for path in paths if path not in named_set]

    def add_paths(kind: ImageKind, added_paths: Sequence[Path]) -> None:
        targets = {"photographs": routing.photographs, "ambiguous": routing.ambiguous}
        targets.get(kind, routing.others).extend(added_paths)

    # A TPS file reads the photographs that it names.
    if named_images and not any(path.suffix.lower() == ".tps" for path in other_paths):
        if any(map(is_specimen_file, other_paths)):
            routing.others += named_images
        else:
            add_paths(_classify_named_images(named_images), named_images)
    for path in other_paths:
        files = list_input_files(path) if path.is_dir() else ()
        images = list(filter(is_photograph_file, files))
        other_files = [file for file in files if not is_photograph_file(file)]
        tables = [file for file in other_files if file.suffix.lower() in _TABLE_SUFFIXES]
        if len(images) <= len(tables) or any(
            is_specimen_file(file) or is_volume_file(file) for file in other_files
        ):
            routing.others.append(path)
            continue
        add_paths(kind := _classify_images(images), [path])
        if kind == "photographs":
            routing.tables += tables
    return routing


def _classify_named_images(paths: Sequence[Path]) -> ImageKind:
    """Classify files. One slice stands for its stack, so its siblings count too."""
    from morpho_core.io.volumes.image_stacks import group_stacks

    if len(paths) == 1 and is_image_file(paths[0]):
        for stack in group_stacks(filter(is_image_file, paths[0].parent.glob("*"))):
            if paths[0] in (stack_paths := [path for _, path in stack]):
                return _classify_images(stack_paths)
    return _classify_images(paths)


def _classify_images(paths: Sequence[Path]) -> ImageKind:
    from morpho_core.io.volumes.image_stacks import group_stacks, read_image

    candidates = list(filter(is_image_file, paths))
    stacks = group_stacks(candidates)
    if not candidates or len(candidates) < _MIN_STACKED_FRACTION * len(paths):
        return "photographs"
    if _has_many_pages(candidates[0]):
        return "volume"
    if sum(map(len, stacks)) < _MIN_STACKED_FRACTION * len(paths):
        return "photographs"
    stack = [path for _, path in max(stacks, key=len)]
    # Three pairs of adjacent images, from along the stack.
    starts = [(len(stack) - 1) * quarter // 4 for quarter in (1, 2, 3)]
    if _is_color_image(stack[starts[0]]):
        return "photographs"
    try:
        images = [read_image(path) for start in starts for path in stack[start : start + 2]]
    except FileError:
        return "ambiguous"
    if len({image.shape for image in images}) > 1:
        return "photographs"
    step = 1 + max(images[0].shape) // _MAX_COMPARED_SIDE
    with np.errstate(all="ignore"):
        distances = 1 - np.corrcoef([image[::step, ::step].ravel() for image in images])
    is_continuous = distances[[0, 2, 4], [1, 3, 5]].max() < _MAX_ADJACENT_RATIO * distances.max()
    return "volume" if len(stack) >= _MIN_EVIDENT_SLICES and is_continuous else "ambiguous"


def _has_many_pages(path: Path) -> bool:
    """Whether `path` is a TIFF stack, as opposed to one image with perhaps a thumbnail."""
    import tifffile

    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    try:
        with tifffile.TiffFile(path) as file:
            series = file.series[0]
            return bool(set(series.axes) - set("YXSC"))
    except OSError, ValueError, IndexError:
        return False


def _is_color_image(path: Path) -> bool:
    from .photographs.images import open_image

    try:
        with open_image(path, path.name) as image:
            pixels = np.asarray(image.convert("RGB"))
            return bool((pixels[..., :1] != pixels).any())
    except FileError:
        return False
