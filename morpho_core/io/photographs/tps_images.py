"""Finding the photographs that the IMAGE lines of a TPS file name."""

import os
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sources import FileSource, create_file_source, get_file_name
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import FileError, format_count, format_list
from morpho_core.model.photograph import Photograph

from .file_types import NOTE_PREFIX, is_photograph_file

# Landmarks this many pixels outside an image still count as on it.
_EDGE_TOLERANCE = 2


def read_named_photographs(
    context: ReadContext, image_names: Sequence[str]
) -> tuple[Photograph, ...]:
    """Return a photograph for each name, empty where it is absent; or none if all are absent."""
    if not context.include_photographs or not any(image_names):
        return ()
    sources = _find_sources(Path(context.source.path).parent, image_names)
    if not sources:
        return ()
    from .images import check_total_size, read_photograph

    check_total_size(list(sources.values()))
    photographs = {}
    for name, source in context.progress.track_items(sources.items(), "Reading photographs"):
        file_name = Path(source.path).relative_to(Path(context.source.path).parent).as_posix()
        try:
            photographs[name] = read_photograph(source, file_name)
        except FileError as error:
            context.notes.append(f"{NOTE_PREFIX}{error}")
    if absent_names := [get_file_name(name) for name in image_names if name not in sources]:
        names = format_list(name or "an unnamed one" for name in absent_names)
        context.notes.append(f"{NOTE_PREFIX}not found beside the TPS file: {names}.")
    return tuple(photographs.get(name) or Photograph(get_file_name(name)) for name in image_names)


def _find_sources(directory: Path, image_names: Sequence[str]) -> dict[str, FileSource]:
    """Match each name, or its longest trailing part, to a file below `directory`, in any case."""

    @cache
    def list_entries(parent: Path) -> dict[str, str]:
        # Nothing is listed for a file, a member of an archive or an unreadable directory.
        _, directories, files = next(os.walk(parent), (parent, [], []))
        return {_normalize_name(name): name for name in (*directories, *files)}

    def find_file(parts: Sequence[str]) -> Path | None:
        path = directory
        for part in parts:
            if (entry := list_entries(path).get(_normalize_name(part))) is None:
                return None
            path /= entry
        return path if is_photograph_file(path) and path.is_file() else None

    sources = {}
    for name in image_names:
        parts = PureWindowsPath(name.strip('"')).parts
        matches = (find_file(parts[start:]) for start in range(len(parts)))
        if path := next(filter(None, matches), None):
            sources[name] = create_file_source(path)
    return sources


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def match_orientations(
    context: ReadContext,
    photographs: Sequence[Photograph],
    pixel_positions: FloatArray,
    stated_orientations: Sequence[str],
) -> tuple[Photograph, ...]:
    """Orient each photograph as it was when its landmarks were digitised.

    Other programs may ignore EXIF rotation, so it applies only where the file states it, where
    there are no landmarks, or where they lie within the rotated image alone.
    """
    from .images import orient_photograph

    matched, unrotated_names, outside_names = [], [], []
    for photograph, points, stated in zip(
        photographs, pixel_positions, stated_orientations, strict=True
    ):
        if stated in set("12345678"):
            photograph = orient_photograph(photograph, int(stated))
        elif photograph.orientation != 1 and not np.isnan(points).all():
            unrotated = orient_photograph(photograph, 1)
            if _contains_points(unrotated, points) or not _contains_points(photograph, points):
                photograph = unrotated
                unrotated_names.append(photograph.file_name)
        if photograph.has_image and not _contains_points(photograph, points):
            outside_names.append(photograph.file_name)
        matched.append(photograph)
    if unrotated_names:
        context.notes.append(
            f"{NOTE_PREFIX}the camera's rotation was not applied to {format_list(unrotated_names)}."
            " If the landmarks are off the specimen, tick “Apply the camera's rotation”."
        )
    if outside_names:
        context.notes.append(
            f"{NOTE_PREFIX}landmarks lie outside {format_count(len(outside_names), 'image')}, "
            f"which may have been cropped or resized: {format_list(outside_names)}."
        )
    return tuple(matched)


def _contains_points(photograph: Photograph, points: FloatArray) -> bool:
    size = np.array([photograph.width, photograph.height])
    return not ((points < -_EDGE_TOLERANCE) | (points > size + _EDGE_TOLERANCE)).any()
