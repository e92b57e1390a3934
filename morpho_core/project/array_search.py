"""Finding the type and shape of an array from its bytes and its hash.

The rows that state them share a few pages, often near the end of a file. Without this search, a
file that is cut short would lose every array.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morpho_core.model.arrays import freeze_array, hash_array

type _Shape = tuple[int, ...]

# The commonest first.
_DTYPES = tuple(map(np.dtype, ("<f8", "<i4", "|u1", "<f4", "<i8", "|b1", "|i1", "<i2")))
_MAX_DIMENSION_COUNT = 4
# A damaged array matches no candidate, so the search is bounded.
_MAX_HASHED_BYTES = 500_000_000
_MIN_CANDIDATES, _MAX_CANDIDATES = 3 * len(_DTYPES), 50_000
_MAX_EMPTY_ARRAY_SIDE = 1000


def find_array(data: bytearray, digest: str) -> NDArray[Any] | None:
    """Return `data` in the type and shape that have the hash `digest`, or `None`."""
    if not data:
        return _index_empty_arrays().get(digest)
    candidate_count = min(max(_MAX_HASHED_BYTES // len(data), _MIN_CANDIDATES), _MAX_CANDIDATES)
    for array in islice(_iterate_views(data), candidate_count):
        if hash_array(array) == digest:
            return freeze_array(array)
    return None


def _iterate_views(data: bytearray) -> Iterator[NDArray[Any]]:
    """Yield views of `data`: rows of coordinates first, then any shape, by number of dimensions."""
    flat_views = [np.frombuffer(data, dtype) for dtype in _DTYPES if not len(data) % dtype.itemsize]
    yield from flat_views
    for leading_count, width in product((1, 2), (3, 2)):
        for view in flat_views:
            if not view.size % width:
                shapes = _iterate_shapes(view.size // width, leading_count)
                yield from (view.reshape(*shape, width) for shape in shapes)
    for dimension_count, view in product(range(2, _MAX_DIMENSION_COUNT + 1), flat_views):
        yield from map(view.reshape, _iterate_shapes(view.size, dimension_count))


def _iterate_shapes(size: int, dimension_count: int) -> Iterator[_Shape]:
    if dimension_count == 1:
        yield (size,)
        return
    divisors = [side for side in range(1, math.isqrt(size) + 1) if not size % side]
    for side in sorted({*divisors, *(size // side for side in divisors)}):
        yield from ((side, *rest) for rest in _iterate_shapes(size // side, dimension_count - 1))


@cache
def _index_empty_arrays() -> dict[str, NDArray[Any]]:
    """Return by hash the empty arrays that records hold, such as the landmarks of bare scans."""
    shapes: list[_Shape] = [(0,)]
    for side in range(_MAX_EMPTY_ARRAY_SIDE + 1):
        shapes += [(side, 0), (0, side), (side, 0, 2), (side, 0, 3), (0, side, 2), (0, side, 3)]
    arrays = (np.empty(shape, dtype) for shape, dtype in product(shapes, _DTYPES))
    return {hash_array(array): array for array in arrays}
