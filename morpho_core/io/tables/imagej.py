"""ImageJ's Results table, which has one row per point or per measured region."""

import re
from collections.abc import Sequence
from itertools import groupby
from statistics import median

import numpy as np

from morpho_core.io.common import limits
from morpho_core.io.common.grid import CellGrid, NumberedRow
from morpho_core.io.common.numbers import is_number, parse_numbers
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.groups import index_groups
from morpho_core.model.sample import Sample

from .headers import AxisColumns, find_axes, find_specimen_column, is_landmark_title
from .key_columns import MIN_LANDMARKS
from .long import read_long_table
from .measurements import read_measurements
from .rows import check_row_count, iterate_data_rows

# For a point, each pair is its position. In order of preference.
_POSITION_TITLES = (("X", "Y"), ("XM", "YM"), ("BX", "BY"), ("FeretX", "FeretY"))
_SIZE_TITLES = ("Area", "Perim.", "Width", "Height", "Major", "Minor", "Feret", "Length")
_OTHER_TITLES = (
    *("Mean", "StdDev", "Mode", "Min", "Max", "Median", "Skew", "Kurt", "IntDen", "RawIntDen"),
    *("%Area", "Angle", "Circ.", "AR", "Round", "Solidity", "FeretAngle", "MinFeret"),
    *("MinThr", "MaxThr", "Ch", "Slice", "Frame", "Counter", "Count", "Label", ""),
)
_TITLES = {*_SIZE_TITLES, *_OTHER_TITLES, *(title for pair in _POSITION_TITLES for title in pair)}
_TITLES_BY_KEY = {title.casefold(): title for title in _TITLES}
# The ROI Manager's default names: [slice-]y-x, and a number if that repeats.
_DEFAULT_ROI_NAME = re.compile(r"[0-9]{4,6}(-[0-9]{4,6}){1,2}(-[0-9]+)?")
_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|tiff?|bmp|gif|dcm)\b", re.IGNORECASE)


def is_imagej_table(titles: Sequence[str], data_rows: Sequence[Sequence[str]]) -> bool:
    """Whether a table has a position, and other columns or labels that are typical of ImageJ."""
    names = list(map(_normalize_title, titles))
    pair_count = sum(set(pair) <= set(names) for pair in _POSITION_TITLES)
    if not pair_count or "z" in map(str.casefold, names) or names.count("X") > 1:
        return False
    other_titles = [name for name in names if name not in _TITLES]
    if find_axes(other_titles).labels or any(map(is_landmark_title, other_titles)):
        return False
    if pair_count > 1 or set(names) & {"Slice", "Area", "Feret", "Perim."}:
        return True
    if "Label" not in names:
        return False
    index = names.index("Label")
    labels = [row[index] for row in data_rows if index < len(row)]
    return any(_IMAGE_SUFFIX.search(label) or _DEFAULT_ROI_NAME.search(label) for label in labels)


def _normalize_title(title: str) -> str:
    """Return ImageJ's spelling of `title`, which a script may have put in another case."""
    return _TITLES_BY_KEY.get(title.strip().casefold(), title.strip())


def read_imagej_table(
    context: ReadContext, grid: CellGrid, start: int, titles: Sequence[str]
) -> Sample:
    """Read points as landmarks, and regions as a table of measurements."""
    check_row_count(context, grid, start, limits.MAX_POINTS, "points in all")
    rows = list(iterate_data_rows(context, grid, start, titles))
    if not rows:
        raise context.create_error("has no rows below its header.")
    columns = {
        _normalize_title(title): [cells[index].strip() for _, cells in rows]
        for index, title in enumerate(titles)
    }
    images, roi_names = _split_labels(columns.get("Label", [""] * len(rows)))
    # Columns that the user added, such as Specimen or Species, keep their usual meaning.
    long_columns = {title: cells for title, cells in columns.items() if title not in _TITLES}
    names = images
    if _changes_every_row(images):
        # The labels name the points, not the images.
        names, roi_names = [""] * len(rows), images
    name_index = find_specimen_column(list(long_columns))
    if name_index is not None:
        images = names = long_columns.pop(list(long_columns)[name_index])
    if context.settings.layout == "auto" and _has_regions(columns, images):
        context.notes[:] = ["The rows measure regions or whole images, so they are not landmarks."]
        return read_measurements(context, grid)

    axis_titles = list(next(pair for pair in _POSITION_TITLES if columns.keys() >= set(pair)))
    slices = columns.get("Slice") or [""] * len(rows)
    if _has_specimen_per_slice(context, names, slices):
        names = _name_slices(names, slices, roi_names)
    elif _has_depth(context, names, slices):
        axis_titles.append("Slice")
    if any(names):
        long_columns["specimen"] = names
    if _are_landmark_labels(names, roi_names):
        long_columns["landmark"] = roi_names

    cells_by_column = [*(columns[title] for title in axis_titles), *long_columns.values()]
    long_rows: list[NumberedRow] = [
        (line, list(cells)) for (line, _), *cells in zip(rows, *cells_by_column, strict=True)
    ]
    axes = AxisColumns([""], [list(range(len(axis_titles)))])
    long_grid = CellGrid(long_rows.__iter__)
    return read_long_table(context, long_grid, 0, [*axis_titles, *long_columns], axes)


def _split_labels(labels: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split each `image:selection:slice` into the image and the rest, without default ROI names."""
    images, details = [], []
    for label in labels:
        image, *fields = label.split(":")
        images.append(image)
        details.append(" ".join(f for f in fields if not _DEFAULT_ROI_NAME.fullmatch(f)))
    return images, details


def _has_regions(columns: dict[str, list[str]], images: Sequence[str]) -> bool:
    """Whether the selections have sizes (a point's is 0 or 1 pixel), or each image has one row."""
    image_count = len(set(images))
    has_row_per_image = image_count == len(images) > 1
    if has_row_per_image and all(map(_IMAGE_SUFFIX.search, images)):
        return True
    # Each image may have its own scale, and so its own pixel size.
    max_pixel_sizes = 1 if has_row_per_image else image_count
    for title in columns.keys() & _SIZE_TITLES:
        sizes = parse_numbers(columns[title]).values
        if len(np.unique(sizes[sizes > 0])) > max_pixel_sizes:
            return True
    return False


def _changes_every_row(labels: Sequence[str]) -> bool:
    return len(labels) > 1 and len(list(groupby(labels))) == len(labels)


def _has_specimen_per_slice(
    context: ReadContext, names: Sequence[str], slices: Sequence[str]
) -> bool:
    """Whether the stack is one of photographs, with consecutive landmarks on each slice."""
    keys = list(zip(names, slices, strict=True))
    if context.settings.dimensions == "3" or len(set(keys)) == len(set(names)):
        return False
    run_lengths = [len(list(run)) for _, run in groupby(keys)]
    return len(run_lengths) == len(set(keys)) and median(run_lengths) >= MIN_LANDMARKS


def _name_slices(names: Sequence[str], slices: Sequence[str], details: Sequence[str]) -> list[str]:
    """Name each photograph by its slice label if it has one, or else by its stack and number."""
    key_count = len(set(zip(names, slices, strict=True)))
    if key_count == len(set(details)) == len(set(zip(names, slices, details, strict=True))):
        return list(details)
    return [f"{name} {number}".strip() for name, number in zip(names, slices, strict=True)]


def _has_depth(context: ReadContext, names: Sequence[str], slices: Sequence[str]) -> bool:
    """Whether Slice is z. It is not calibrated like X and Y, so only the user can confirm that."""
    is_constant = len(set(zip(names, slices, strict=True))) == len(set(names))
    if is_constant or not all(map(is_number, slices)):
        return False
    if context.settings.dimensions == "auto":
        raise context.create_ambiguity_error(
            "The points lie on different slices of a stack. In 3D the slice number becomes z, "
            "which is right only if X and Y are in pixels and the voxels are cubes; otherwise add "
            "a column Z of depths. In 2D the slice is ignored.",
            "dimensions",
        )
    if context.settings.dimensions == "3":
        context.notes.append("The slice number was read as z, in the unit of X and Y.")
    return context.settings.dimensions == "3"


def _are_landmark_labels(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether the selections were named after landmarks, unlike slice labels such as IM0088."""
    groups = index_groups([f"#{name}" for name in names]).values()
    label_sets = [frozenset(labels[row] for row in rows) for rows in groups]
    if not all(labels) or min(map(len, label_sets)) < 2:
        return False
    is_shared = len(label_sets) > 1 and len(set(label_sets)) == 1
    return is_shared or not any(names) or not all(label[-1].isdecimal() for label in labels)
