"""Filling in the defaults of group styles. It does not import matplotlib."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, cycle
from typing import get_args

from morpho_core.model.sample import Sample
from morpho_core.model.styles import GroupStyle, Symbol

from .colors import GROUP_COLORS, PALETTE
from .taxon_names import has_taxon_name, list_taxon_labels

SYMBOLS: tuple[Symbol, ...] = get_args(Symbol)
SYMBOL_MARKERS = dict(zip(SYMBOLS, "os^DvPX<>ph*", strict=True))
SYMBOL_CHARACTERS = dict(zip(SYMBOLS, "●■▲◆▼✚✖◀▶⬟⬢★", strict=True))
_UNSET_STYLE = GroupStyle()


@dataclass(frozen=True)
class ResolvedGroupStyle:
    """A `GroupStyle` with every field set. `name` is the display name."""

    name: str
    color: str
    symbol: Symbol
    italic: bool
    position: int

    @property
    def marker(self) -> str:
        """The symbol as a matplotlib marker."""
        return SYMBOL_MARKERS[self.symbol]

    def to_group_style(self) -> GroupStyle:
        return GroupStyle(**vars(self))


def complete_group_styles(
    labels: Iterable[str], styles: Mapping[str, GroupStyle], samples: Iterable[Sample] = ()
) -> dict[str, ResolvedGroupStyle]:
    """Return the style of each non-empty label, in order of position.

    Default colours and symbols go by first appearance in `labels`. Colours repeat after 16 groups,
    and the first 96 combinations are distinct. The columns' titles in `samples` identify more taxa.
    """
    taxa = {label for sample in samples for label in list_taxon_labels(sample)}
    given = {label: styles.get(label, _UNSET_STYLE) for label in labels if label}
    used_colors = {style.color.upper() for style in given.values()}
    colors = chain(
        (color for color in GROUP_COLORS if color not in used_colors), cycle(GROUP_COLORS)
    )

    def get_sort_key(label: str) -> tuple[bool, int, list[int | str]]:
        style = given[label]
        return style.position is None, style.position or 0, _split_numbers(style.name or label)

    positions = {label: index for index, label in enumerate(sorted(given, key=get_sort_key))}
    resolved = {}
    for index, (label, style) in enumerate(given.items()):
        name = style.name or label
        resolved[label] = ResolvedGroupStyle(
            name,
            style.color or next(colors),
            style.symbol or SYMBOLS[sum(divmod(index, len(PALETTE))) % len(SYMBOLS)],
            (name in taxa or has_taxon_name(name)) if style.italic is None else style.italic,
            positions[label],
        )
    return {label: resolved[label] for label in positions}


def _split_numbers(name: str) -> list[int | str]:
    """Return a sort key that puts "Level 2" before "Level 10"."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
