"""Finding, from their paths, which files are segments (point lists or curves) of one specimen."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from morpho_core.io.common.sources import FileSource, get_file_name

from .pooling import SourceSample, has_equal_coordinates

_SEPARATOR = re.compile(r"[\s_.-]+")
_MAX_TOKENS = 4
_MIN_OCCUPANCY = 0.6
_MIN_CONSISTENCY = 0.75

# The path that a joined specimen would have, without a suffix, and the segment's name.
type _FileKey = tuple[str, str]
type _KeyFunction = Callable[[FileSource], _FileKey | None]


@dataclass(frozen=True)
class FilePattern:
    """Files arranged by specimen and segment.

    `is_reversed` is true if the segment precedes the specimen in the path, as a group would.
    `copies` repeat one of `files` in another format.
    """

    files: dict[_FileKey, SourceSample]
    is_reversed: bool = False
    copies: tuple[SourceSample, ...] = ()

    @property
    def specimen_paths(self) -> list[str]:
        return list(dict.fromkeys(path for path, _ in self.files))

    @property
    def segments(self) -> dict[str, dict[str, SourceSample]]:
        """Each segment's files, by specimen path."""
        segments: dict[str, dict[str, SourceSample]] = defaultdict(dict)
        for (path, segment), part in self.files.items():
            segments[segment][path] = part
        return dict(segments)


def is_curve_file(part: SourceSample) -> bool:
    curve_points = {index for curve in part.sample.scheme.curves for index in curve}
    return len(curve_points) == part.sample.landmark_count


def find_file_pattern(parts: Sequence[SourceSample]) -> FilePattern | None:
    """Return the best arrangement of `parts` as several specimens with the same segments."""
    patterns = [
        pattern
        for get_key, is_reversed in _list_key_functions(parts)
        if (pattern := _build_pattern(parts, get_key, is_reversed))
    ]

    def rank_pattern(pattern: FilePattern) -> tuple[float, ...]:
        consistency = _measure_consistency(pattern, count_curve_points=True)
        segment_count = len(pattern.segments)
        is_complete = len(pattern.files) == segment_count * len(pattern.specimen_paths)
        return len(pattern.files), consistency, is_complete, not pattern.is_reversed, -segment_count

    return max(patterns, key=rank_pattern, default=None)


def build_single_specimen_pattern(parts: Sequence[SourceSample]) -> FilePattern | None:
    """Arrange the files of one directory as one specimen, named by their prefix or directory."""
    sources = [part.source for part in parts]
    if len({source.directory for source in sources}) > 1:
        return None
    for token_count in range(_MAX_TOKENS, -1, -1):
        keys = [
            _split_stem(token_count, False, source) if token_count else _split_directory(source)
            for source in sources
        ]
        files = {key: part for key, part in zip(keys, parts, strict=True) if key}
        if len(files) == len(parts) and len({path for path, _ in files}) == 1:
            return FilePattern(files)
    return None


def _list_key_functions(parts: Sequence[SourceSample]) -> Iterator[tuple[_KeyFunction, bool]]:
    for count in range(1, _MAX_TOKENS + 1):
        for separator_number in (count, -count):
            for is_reversed in (False, True):
                yield partial(_split_stem, separator_number, is_reversed), is_reversed
    yield _split_directory, False
    yield _split_segment_directory, True
    # Where neither name has a fixed length, the point lists' files show the specimens' names.
    keys = (_split_stem(-1, False, part.source) for part in parts if not is_curve_file(part))
    yield partial(_split_at_specimen, {key[0] for key in keys if key}), False


def _split_stem(separator_number: int, is_reversed: bool, source: FileSource) -> _FileKey | None:
    """Split `sk1_orbit` at a separator, numbered from 1 on the left or from -1 on the right."""
    stem = source.stem
    separators = list(_SEPARATOR.finditer(stem))
    if abs(separator_number) > len(separators):
        return None
    separator = separators[separator_number - 1 if separator_number > 0 else separator_number]
    name, segment = stem[: separator.start()], stem[separator.end() :]
    if is_reversed:
        name, segment = segment, name
    return (f"{source.directory}/{name}", segment.casefold()) if name and segment else None


def _split_at_specimen(specimen_paths: set[str], source: FileSource) -> _FileKey | None:
    separator_count = len(_SEPARATOR.findall(source.stem))
    keys = (_split_stem(number, False, source) for number in range(separator_count, 0, -1))
    return next((key for key in keys if key and key[0] in specimen_paths), None)


def _split_directory(source: FileSource) -> _FileKey:
    """Split `sk1/orbit`."""
    return source.directory, source.stem.casefold()


def _split_segment_directory(source: FileSource) -> _FileKey:
    """Split `orbit/sk1` or `orbit/sk1_orbit`."""
    segment = get_file_name(source.directory)
    name = re.sub(rf"[\s_.-]+{re.escape(segment)}$", "", source.stem, flags=re.IGNORECASE)
    return source.directory.removesuffix(segment) + name, segment.casefold()


def _build_pattern(
    parts: Sequence[SourceSample], get_key: _KeyFunction, is_reversed: bool
) -> FilePattern | None:
    files: dict[_FileKey, SourceSample] = {}
    copies = []
    # Of two copies, the one that records its curve is kept.
    for part in sorted(parts, key=lambda part: part.source.suffix == ".fcsv"):
        if (key := get_key(part.source)) is None:
            continue
        if files.setdefault(key, part) is not part:
            if not has_equal_coordinates(files[key].sample, part.sample):
                return None
            copies.append((key, part))
    file_counts = Counter(path for path, _ in files)
    split_specimen_count = sum(count > 1 for count in file_counts.values())
    segment_counts = Counter(segment for path, segment in files if file_counts[path] > 1)
    min_count = max(2, split_specimen_count / 2)
    files = {key: part for key, part in files.items() if segment_counts[key[1]] >= min_count}
    pattern = FilePattern(files, is_reversed, tuple(part for key, part in copies if key in files))
    segment_count = len(pattern.segments)
    is_valid = (
        segment_count > 1
        and 2 * len(files) >= len(parts) - len(copies)
        and len(files) >= _MIN_OCCUPANCY * segment_count * len(pattern.specimen_paths)
        and _measure_consistency(pattern, count_curve_points=False) >= _MIN_CONSISTENCY
    )
    return pattern if is_valid else None


def _measure_consistency(pattern: FilePattern, count_curve_points: bool) -> float:
    """Return the fraction of files with the type and point count that their segment usually has."""

    def get_signature(part: SourceSample) -> tuple[bool, int]:
        is_curve = is_curve_file(part)
        return is_curve, 0 if is_curve and not count_curve_points else part.sample.landmark_count

    consistent_count = sum(
        max(Counter(map(get_signature, files.values())).values())
        for files in pattern.segments.values()
    )
    return consistent_count / len(pattern.files)
