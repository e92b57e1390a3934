"""Abbreviating and wrapping taxon names."""

import re
from collections.abc import Sequence
from textwrap import fill

from .style import count_fitting_characters, truncate_name

_LONG_BINOMIAL = re.compile(r"(?=.{13})([A-Z])[a-z]+ (?=[a-z]{4})")


def abbreviate_species_names(names: Sequence[str]) -> list[str]:
    """Abbreviate the genus of long binomials, unless that would make two `names` equal.

    >>> abbreviate_species_names(["Pan troglodytes", "Pan paniscus", "Pooled, complete"])
    ['P. troglodytes', 'Pan paniscus', 'Pooled, complete']
    """
    abbreviations = [
        f"{match[1]}. {name[match.end() :]}" if (match := _LONG_BINOMIAL.match(name)) else name
        for name in names
    ]
    return abbreviations if len(set(abbreviations)) == len(abbreviations) else list(names)


def wrap_name(name: str, width: int) -> str:
    """Wrap `name` at `width` characters, truncating any word that is longer than a line."""
    words = truncate_name(name, 3 * width).split()
    width = count_fitting_characters(name, width)
    return fill(
        " ".join(word if len(word) <= width else f"{word[: width - 1]}…" for word in words), width
    )
