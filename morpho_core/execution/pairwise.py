"""Evaluating a function on many pairs: in batches, on any executor, through the cache."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import batched
from typing import Any, Protocol

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress

from .pair_cache import ValueCache, make_cache_key
from .parallel import limit_blas_threads, map_in_parallel

_LOCAL_BATCH_SIZE = 12
_REMOTE_BATCH_SIZE = 144


class PairOperand(Protocol):
    """One argument of a pairwise function. `digest` hashes all that affects the result."""

    @property
    def digest(self) -> str: ...


@dataclass(frozen=True)
class PairBackend:
    """Where pairs are computed and cached. The default is local threads, without a cache."""

    executor: Executor | None = None
    cache: ValueCache | None = None


LOCAL_BACKEND = PairBackend()


@dataclass(frozen=True)
class _PairBatch:
    function: Callable[..., FloatArray]
    calls: list[tuple[Any, ...]]
    pair_indices: list[int]


def _run_batch(batch: _PairBatch) -> list[FloatArray]:
    with limit_blas_threads():
        return [batch.function(*arguments).astype(np.float32) for arguments in batch.calls]


def map_pairs(
    function: Callable[..., FloatArray],
    operands: Sequence[PairOperand],
    pairs: IntArray,
    initial_rotations: FloatArray | None,
    backend: PairBackend,
    progress: Progress,
    message: str,
) -> FloatArray:
    """Return a float32 row for each of `pairs`: `function(first, second[, initial_rotation])`.

    `function` must be defined at module level, and its name is part of the cache key.
    """
    calls: list[tuple[Any, ...]] = [(operands[first], operands[second]) for first, second in pairs]
    if initial_rotations is not None:
        calls = [(*call, rotation) for call, rotation in zip(calls, initial_rotations, strict=True)]

    results: dict[int, FloatArray] = {}
    keys: list[str] = []
    if backend.cache:
        keys = [_make_pair_key(function, *arguments) for arguments in calls]
        cached = backend.cache.get_values(keys)
        for index, key in enumerate(keys):
            if key in cached:
                results[index] = np.frombuffer(cached[key], np.float32)

    def store_results(batch: _PairBatch, rows: list[FloatArray]) -> None:
        results.update(zip(batch.pair_indices, rows, strict=True))
        if backend.cache:
            values = {keys[index]: results[index].tobytes() for index in batch.pair_indices}
            backend.cache.put_values(values)

    # A remote worker prepares each operand once per batch, so batches are square tiles of pairs.
    batch_size = _REMOTE_BATCH_SIZE if backend.executor else _LOCAL_BATCH_SIZE
    tiles = np.sort(pairs, axis=1) // int(np.sqrt(batch_size))
    uncached_indices = [index for index in np.lexsort(tiles.T).tolist() if index not in results]
    batches = [
        _PairBatch(function, [calls[index] for index in indices], list(indices))
        for indices in batched(uncached_indices, batch_size, strict=False)
    ]
    map_in_parallel(_run_batch, batches, progress, message, backend.executor, store_results)
    return np.array([results[index] for index in range(len(pairs))])


def _make_pair_key(
    function: Callable[..., FloatArray],
    first: PairOperand,
    second: PairOperand,
    *arrays: FloatArray,
) -> str:
    array_texts = (array.tobytes().hex() for array in arrays)
    return make_cache_key(function.__name__, first.digest, second.digest, *array_texts)
