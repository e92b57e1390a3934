"""Reducing 3D landmarks to 2D where one coordinate is constant, as on photographs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.model.sample import Sample

from .pooling import SourceSample

# Three points are always coplanar.
_MIN_POINTS = 4
_RELATIVE_TOLERANCE = 1e-9


def drop_constant_axis(parts: Sequence[SourceSample]) -> list[SourceSample]:
    """Drop an axis that is constant within every specimen of all files with as many landmarks."""
    samples_by_count = defaultdict(list)
    for part in parts:
        if part.sample.dimensions == 3:
            samples_by_count[part.sample.landmark_count].append(part.sample)
    axes = {count: _find_constant_axis(samples) for count, samples in samples_by_count.items()}
    reduced_parts = []
    for part in parts:
        sample, axis = part.sample, axes.get(part.sample.landmark_count)
        if sample.dimensions == 3 and axis is not None:
            note = f"Every landmark has the same {'xyz'[axis]}, so they were read as 2D."
            coordinates = np.delete(sample.coordinates, axis, axis=2)
            sample = replace(sample, coordinates=coordinates, frame="", notes=(*sample.notes, note))
        reduced_parts.append(replace(part, sample=sample))
    return reduced_parts


def _find_constant_axis(samples: Sequence[Sample]) -> int | None:
    is_constant = np.ones(3, bool)
    # The first specimens usually settle it, and a reduction along the middle axis is slow.
    for coordinates in (s.coordinates[rows] for rows in (slice(1), slice(None)) for s in samples):
        with np.errstate(over="ignore"):
            extents = np.fmax.reduce(coordinates, 1) - np.fmin.reduce(coordinates, 1)
        is_constant &= ~(extents > _RELATIVE_TOLERANCE * extents.max(axis=1, keepdims=True)).any(0)
        if not is_constant.any():
            return None
    is_present = ~np.concatenate([sample.missing for sample in samples])
    if is_constant.sum() != 1 or is_present[is_present.sum(axis=1) > 2].sum() < _MIN_POINTS:
        return None
    axis = int(is_constant.argmax())
    # A 3D fossil in anatomical position may preserve only its midline.
    return axis if axis == 2 or is_present.any(axis=0).all() else None
