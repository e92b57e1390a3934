"""Shortening a name so that it still differs from its siblings."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby

_ELLIPSIS = "…"
# A run of letters or of digits, with the separators after it.
_TOKEN = re.compile(r"(?:[^\W\d_]+|\d+|^)[\W_]*")


def elide_distinctly(text: str, siblings: Iterable[str], fits: Callable[[str], bool]) -> str:
    """Drop words from `text` until `fits` accepts it, keeping where it differs from `siblings`.

    Returns `text` if cutting its end is enough. If the differing words alone are too long, the
    result does not fit. In both cases the caller cuts the end.
    """
    if fits(text):
        return text
    tokens = _TOKEN.findall(text)
    required = {
        index
        for sibling in siblings
        if (index := _find_first_difference(tokens, _TOKEN.findall(sibling))) is not None
    }

    def join_tokens(indices: set[int]) -> str:
        runs = groupby(range(len(tokens)), indices.__contains__)
        return "".join(
            "".join(tokens[index] for index in run) if is_retained else _ELLIPSIS
            for is_retained, run in runs
        )

    last_index = max(required, default=0)
    if last_index == 0 or fits(join_tokens(set(range(last_index + 1)))):
        return text
    retained = set(required)
    # The start of the name, then the context of the last difference, then the rest.
    for indices in (
        range(1),
        range(last_index, len(tokens)),
        range(last_index, 0, -1),
        range(last_index),
    ):
        for index in indices:
            if not fits(join_tokens(retained | {index})):
                break
            retained.add(index)
    return join_tokens(retained)


def _find_first_difference(tokens: list[str], other_tokens: list[str]) -> int | None:
    """Return the index of the first of `tokens` that `other_tokens` lacks at that index."""
    padded = [*other_tokens, *[""] * len(tokens)]
    return next((index for index, token in enumerate(tokens) if token != padded[index]), None)
