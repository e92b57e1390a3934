"""Merging of coincident vertices, for formats that repeat them."""

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count

from .polygons import Polygons

_HASH_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93)


def weld_vertices(context: ReadContext, polygons: Polygons) -> Polygons:
    """Merge the duplicates that scene formats create at texture seams and between parts."""
    unique_indices, inverse = find_unique_points(context, polygons.vertices)
    if duplicate_count := len(inverse) - len(unique_indices):
        duplicates = format_count(duplicate_count, "repeated vertex", "repeated vertices")
        context.notes.append(f"{duplicates} merged.")
    return Polygons(
        polygons.vertices[unique_indices],
        inverse[polygons.corners],
        polygons.sizes,
        None if polygons.colors is None else polygons.colors[unique_indices],
    )


def find_unique_points(context: ReadContext, points: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the index of each distinct point's first occurrence, and the inverse mapping.

    A vectorised hash table is several times faster than sorting. Each point is compared with the
    first point in its slot, and collisions are retried with a new seed.
    """
    points = points + points.dtype.type(0)  # Normalises -0.0, so that equal values have equal bits.
    bits = points.view(f"u{points.itemsize}")
    first_indices = np.empty(len(points), np.int32)
    pending = np.arange(len(points), dtype=np.int32)
    seed = 0
    while len(pending):
        context.progress.check_cancelled()
        seed += 1
        keys = bits[pending] if seed > 1 else bits
        hashes = np.full(len(keys), seed, np.uint64)
        for axis, multiplier in enumerate(_HASH_MULTIPLIERS):
            hashes ^= keys[:, axis]
            hashes *= np.uint64(multiplier)
            hashes ^= hashes >> np.uint64(32)
        slot_bits = len(keys).bit_length()
        slots = (hashes >> np.uint64(64 - slot_bits)).view(np.int64)
        table = np.full(1 << slot_bits, len(points), np.int32)
        np.minimum.at(table, slots, pending)
        first_indices[pending] = candidates = table[slots]
        differs = bits.take(candidates, axis=0) != keys
        pending = pending[differs[:, 0] | differs[:, 1] | differs[:, 2]]
    is_first = first_indices == np.arange(len(points), dtype=np.int32)
    return np.flatnonzero(is_first), (np.cumsum(is_first, dtype=np.int32) - 1)[first_indices]
