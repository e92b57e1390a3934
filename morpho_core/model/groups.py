"""Groups of specimens, from their labels or names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

# A word ends where the case changes: gorUSNM174715, Pan_12, AMNH-M-67102.
_FIRST_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+(?=[-_ .])")
_MIN_MEAN_GROUP_SIZE = 3


def index_groups(labels: Iterable[str]) -> dict[str, list[int]]:
    """Return the indices of each non-empty label, in order of first appearance."""
    indices: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        if label:
            indices.setdefault(label, []).append(index)
    return indices


def infer_groups_from_prefixes(names: Sequence[str]) -> tuple[str, ...] | None:
    """Return the first word of each name, or `None` unless those words form groups."""
    prefixes = tuple(match[0] if (match := _FIRST_WORD.match(name)) else "" for name in names)
    sizes = Counter(prefixes)
    if "" in sizes or not 2 <= len(sizes) <= len(names) / _MIN_MEAN_GROUP_SIZE:
        return None
    return prefixes
