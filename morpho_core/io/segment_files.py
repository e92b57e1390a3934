"""Joining the files of one specimen: 3D Slicer saves each point list and curve separately."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from morpho_core.io.common.settings import AmbiguousFileError, ReadSettings
from morpho_core.io.common.similarity import compute_median_residual
from morpho_core.io.common.sources import get_file_name, get_natural_sort_key
from morpho_core.model.errors import FileError, format_count, format_list
from morpho_core.model.sample import Sample, Status, make_names_unique
from morpho_core.model.scheme import Scheme

from .file_patterns import (
    FilePattern,
    build_single_specimen_pattern,
    find_file_pattern,
    is_curve_file,
)
from .pooling import (
    SourceSample,
    convert_to_common_unit,
    create_mismatch_error,
    partition_by_scheme,
    reorder_landmarks,
)

_SLICER_SUFFIXES = (".mrk.json", ".json", ".fcsv")
# An .fcsv file does not record that it is a curve. OC and CC are Slicer's default curve names.
_SEGMENT_NAME = re.compile(r"curve|fixed|semi|outline|patch|^(oc|cc)([ _]?[0-9]+)?$")
_MAX_SINGLE_SPECIMEN_CURVES = 12
# Thresholds on the residual between two segments, and on its ratio to that within one.
_MIN_DISTINCT_RATIO = 3.0
_MIN_UNRELATED_RESIDUAL, _MIN_UNRELATED_RATIO = 0.1, 10.0

type _Decision = Literal["join", "separate", "ask"]


def join_segment_files(
    parts: Sequence[SourceSample], settings: ReadSettings
) -> list[SourceSample | FileError]:
    """Replace the segments of each specimen in `parts` by one joined specimen."""
    choice = settings.specimen_files
    candidates = defaultdict(list)
    for part in parts:
        is_eligible = choice == "join" or part.source.suffix in _SLICER_SUFFIXES
        if choice != "separate" and is_eligible and len(part.sample) == 1:
            candidates[part.source.container, part.sample.dimensions].append(part)
    outcomes: list[SourceSample | FileError] = []
    consumed_ids: set[int] = set()
    for group in candidates.values():
        pattern = find_file_pattern(group) or build_single_specimen_pattern(group)
        if pattern is None or len(pattern.files) < 2:
            continue
        decision = "join" if choice == "join" else _decide_join(pattern)
        if decision != "separate":
            outcomes += _join_files(pattern) if decision == "join" else [_create_question(pattern)]
            consumed_ids.update(map(id, (*pattern.files.values(), *pattern.copies)))
    return [*(part for part in parts if id(part) not in consumed_ids), *outcomes]


def _decide_join(pattern: FilePattern) -> _Decision:
    """Distinguish segments from replicates, sides, other bones and groups, which look alike."""
    segments = pattern.segments
    point_counts = {
        name: Counter(part.sample.landmark_count for part in files.values()).most_common(1)[0][0]
        for name, files in segments.items()
    }
    curve_names = {
        name for name, files in segments.items() if any(map(is_curve_file, files.values()))
    }
    has_curve = bool(curve_names) or any(map(_SEGMENT_NAME.search, segments))
    has_distinct_names = len({re.sub("[0-9]", "", name) for name in segments}) > 1
    if "merge" in max(point_counts, key=point_counts.__getitem__):
        # SlicerMorph has already joined the other files into this one.
        return "separate"
    if len(pattern.specimen_paths) == 1:
        list_sizes = [count for name, count in point_counts.items() if name not in curve_names]
        is_specimen = (
            0 < len(curve_names) <= _MAX_SINGLE_SPECIMEN_CURVES
            and 0 < len(list_sizes) == len(set(list_sizes))
            and has_distinct_names
        )
        return "join" if is_specimen else "separate"

    signatures = {(name in curve_names, count) for name, count in point_counts.items()}
    if has_curve and len(signatures) > 1:
        return "join"
    equal_pairs = [
        (a, b) for a, b in combinations(segments, 2) if point_counts[a] == point_counts[b]
    ]
    if not equal_pairs or (pattern.is_reversed and len(signatures) == 1):
        return "separate"
    between, within = _compare_segments(*(segments[name] for name in equal_pairs[0]))
    if between > max(_MIN_UNRELATED_RESIDUAL, _MIN_UNRELATED_RATIO * within):
        return "join" if has_curve else "ask"
    if has_curve and (has_distinct_names or between > _MIN_DISTINCT_RATIO * within):
        return "ask"
    return "separate"


def _compare_segments(
    first: dict[str, SourceSample], second: dict[str, SourceSample]
) -> tuple[float, float]:
    """Return the shape residual between two segments, and between specimens within the first."""
    first_shapes = {path: part.sample.coordinates[0] for path, part in first.items()}
    between = [
        (first_shapes[path], part.sample.coordinates[0])
        for path, part in second.items()
        if path in first_shapes
    ]
    within = list(pairwise(first_shapes.values()))
    return compute_median_residual(between), compute_median_residual(within)


def _create_question(pattern: FilePattern) -> AmbiguousFileError:
    source = next(iter(pattern.files.values())).source
    return AmbiguousFileError(
        source.path,
        f"This and {len(pattern.files) - 1} other files may be parts of "
        f"{format_count(len(pattern.specimen_paths), 'specimen')} "
        f"({format_list(pattern.segments)}), or each a specimen of its own.",
        "specimen_files",
    )


def _join_files(pattern: FilePattern) -> list[SourceSample | FileError]:
    """Join point lists first and then curves, by name. An absent segment is missing landmarks."""
    segments = pattern.segments
    names = sorted(
        segments,
        key=lambda name: (
            any(map(is_curve_file, segments[name].values())),
            get_natural_sort_key(name),
        ),
    )
    notes = [f"The files of each specimen were joined in the order {format_list(names, 20)}."]
    outcomes: list[SourceSample | FileError] = []
    samples_by_part_id: dict[int, Sample] = {}
    schemes = {}
    for name in names:
        matching, *mismatching = partition_by_scheme(list(segments[name].values()))
        outcomes += [
            create_mismatch_error(part, matching) for parts in mismatching for part in parts
        ]
        reordered = reorder_landmarks(matching, notes)
        schemes[name] = reordered[0].scheme
        samples_by_part_id.update(zip(map(id, matching), reordered, strict=True))
    scheme = _concatenate_schemes(schemes)
    for path in pattern.specimen_paths:
        parts = {name: segments[name][path] for name in names if path in segments[name]}
        samples = {
            name: samples_by_part_id[id(part)]
            for name, part in parts.items()
            if id(part) in samples_by_part_id
        }
        if samples:
            source = next(iter(parts.values())).source
            specimen = _build_specimen(get_file_name(path), samples, schemes, scheme, notes)
            outcomes.append(SourceSample(replace(source, path=path + source.suffix), specimen))
    return outcomes


def _concatenate_schemes(schemes: dict[str, Scheme]) -> Scheme:
    labels: list[str] = []
    curves, surface_points = [], []
    for name, scheme in schemes.items():
        offset = len(labels)
        labels += [f"{name} {label}" if label.isdecimal() else label for label in scheme.names]
        curves += [tuple(offset + index for index in curve) for curve in scheme.curves]
        surface_points += [offset + index for index in scheme.surface_points]
    return Scheme(
        make_names_unique(labels), curves=tuple(curves), surface_points=tuple(surface_points)
    )


def _build_specimen(
    name: str,
    samples: dict[str, Sample],
    segment_schemes: dict[str, Scheme],
    scheme: Scheme,
    shared_notes: Sequence[str],
) -> Sample:
    notes = [*shared_notes, *(note for sample in samples.values() for note in sample.notes)]
    converted, unit = convert_to_common_unit(list(samples.values()), notes)
    samples = dict(zip(samples, converted, strict=True))
    coordinates = np.full((1, len(scheme), converted[0].dimensions), np.nan)
    status = np.full((1, len(scheme)), Status.MISSING, np.uint8)
    start = 0
    for segment, segment_scheme in segment_schemes.items():
        stop = start + len(segment_scheme)
        if segment in samples:
            coordinates[:, start:stop] = samples[segment].coordinates
            status[:, start:stop] = samples[segment].status
        else:
            notes.append(f"“{segment}” has no usable file, so its landmarks are missing.")
        start = stop
    return Sample(
        coordinates,
        (name or "Specimen",),
        scheme,
        status,
        unit=unit,
        frame=converted[0].frame,
        notes=tuple(dict.fromkeys(notes)),
    )
