"""Curves that are drawn on a photograph, and resampled to equally spaced semilandmarks."""

from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from morpho_core.io.photographs.scales import get_pixel_positions, set_pixel_positions
from morpho_core.landmarks.editing import insert_landmarks
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme, find_semilandmarks

from .tracing import resample_path

# Landmark indices: a fixed landmark, a run of semilandmarks, and another fixed landmark.
type Segment = tuple[int, ...]


def list_curve_segments(scheme: Scheme) -> list[Segment]:
    """Split the curves of `scheme` at their fixed landmarks."""
    on_curve, _ = find_semilandmarks(scheme)
    segments = []
    for curve in scheme.curves:
        crossings = (index for index in range(1, len(curve) - 1) if not on_curve[curve[index]])
        bounds = pairwise([0, *crossings, len(curve) - 1])
        segments += [curve[start : stop + 1] for start, stop in bounds if stop > start + 1]
    return segments


def anchor_path(path: FloatArray, ends: FloatArray) -> FloatArray:
    """Extend `path` to those of its two `ends` that are not NaN, in the shorter direction."""
    has_end = ~np.isnan(ends[:, 0])
    if len(path) and has_end.all():
        forward, backward = (
            np.linalg.norm(path[order] - ends, axis=1).sum() for order in ([0, -1], [-1, 0])
        )
        path = path[::-1] if backward < forward else path
    return np.concatenate([ends[:1][has_end[:1]], path, ends[1:][has_end[1:]]])


def draw_segment(sample: Sample, specimen_index: int, segment: Segment, path: FloatArray) -> Sample:
    """Place `segment` along the pixel positions of `path`. Ends that have a position stay."""
    positions = get_pixel_positions(sample, specimen_index)[list(segment)]
    ends = positions[[0, -1]]
    if segment[0] == segment[-1] and np.isnan(ends).any() and len(path):
        ends = path[[0, 0]]
    path = anchor_path(path, ends)
    if len(np.unique(path, axis=0)) < 2:
        raise MorphoError("A curve needs two or more points. Click along it, then press Enter.")
    is_placed = np.ones(len(segment), bool)
    is_placed[[0, -1]] = np.isnan(positions[[0, -1], 0])
    points = resample_path(path, len(segment))[is_placed]
    return set_pixel_positions(
        sample, specimen_index, np.array(segment)[is_placed].tolist(), points
    )


def add_curve(
    sample: Sample, semilandmark_count: int, start_index: int | None, end_index: int | None
) -> tuple[Sample, Segment]:
    """Append a curve without positions. An end whose index is `None` becomes a new landmark."""
    existing_prefixes = {name.partition("_")[0] for name in sample.scheme.names}
    numbers = count(len(sample.scheme.curves) + 1)
    prefix = next(name for number in numbers if (name := f"curve{number}") not in existing_prefixes)
    names = [
        *([f"{prefix}_start"] if start_index is None else []),
        *(f"{prefix}_{number}" for number in range(1, semilandmark_count + 1)),
        *([f"{prefix}_end"] if end_index is None else []),
    ]
    segment = (
        *([] if start_index is None else [start_index]),
        *range(sample.landmark_count, sample.landmark_count + len(names)),
        *([] if end_index is None else [end_index]),
    )
    extended = insert_landmarks(sample, names)
    scheme = replace(extended.scheme, curves=(*extended.scheme.curves, segment))
    return replace(extended, scheme=scheme), segment
