"""Caching of what is inferred from a whole table."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

from morpho_core.model.sample import Sample


def cache_by_sample[T](function: Callable[[Sample], T]) -> Callable[[Sample], T]:
    """Cache the result of `function` for as long as its immutable sample exists."""
    results: WeakKeyDictionary[Sample, T] = WeakKeyDictionary()

    @wraps(function)
    def get_result(sample: Sample) -> T:
        if sample not in results:
            results[sample] = function(sample)
        return results[sample]

    return get_result
