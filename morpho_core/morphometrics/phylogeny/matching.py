"""Matching a sample's specimens to the tips of a tree, by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated

from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample
from morpho_core.model.table import Table
from morpho_core.model.tree import is_tree
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import find_column

_SEPARATORS = re.compile(r"[\s_.'\"-]+")
_MIN_SIMILARITY = 0.8
_MAX_SUGGESTION_COMPARISONS = 200_000


@dataclass(frozen=True)
class UnmatchedName:
    """A name that no tip has, and the most similar unused tip, or ""."""

    name: Annotated[str, stored_as("name")]
    suggestion: Annotated[str, stored_as("suggestion")]


@dataclass(frozen=True)
class TipMatches:
    """Each specimen's label, from `column` or else its name, and its tip's name or ""."""

    column: str
    labels: tuple[str, ...]
    tips: tuple[str, ...]

    @property
    def unmatched_labels(self) -> list[str]:
        pairs = zip(self.labels, self.tips, strict=True)
        return list(dict.fromkeys(label for label, tip in pairs if not tip))

    def describe_matches(self) -> str:
        source = f"“{self.column}”" if self.column else "their names"
        text = f"{len(set(self.tips) - {''}):,} species match the tree by {source}."
        unmatched = self.unmatched_labels
        return f"{text} Not in the tree: {format_list(unmatched)}." if unmatched else text

    def list_unmatched(self, tree: Sample) -> tuple[UnmatchedName, ...]:
        used, labels = set(self.tips), self.unmatched_labels
        unused = {_normalize_name(tip): tip for tip in tree.names if tip not in used}
        if len(labels) * len(unused) > _MAX_SUGGESTION_COMPARISONS:
            unused = {}
        unmatched = []
        for label in labels:
            similar = get_close_matches(_normalize_name(label), unused, 1, _MIN_SIMILARITY)
            unmatched.append(UnmatchedName(label, unused[similar[0]] if similar else ""))
        return tuple(unmatched)


def _normalize_name(name: str) -> str:
    return _SEPARATORS.sub(" ", name).strip().casefold()


def match_tips(
    sample: Sample, tree: Sample, column: str = "", corrections: Sequence[str] = ()
) -> TipMatches:
    """Match by `column`, or else by whichever of the names and columns matches most specimens.

    Letter case, underscores and spaces do not matter. Each correction is `name = tip`.
    """
    if not is_tree(tree):
        raise MorphoError("That is not a tree. Open a Newick or NEXUS file.")
    tips = {_normalize_name(name): name for name in tree.names}
    for correction in corrections:
        name, _, tip = map(_normalize_name, correction.partition("="))
        if tip not in tips:
            raise MorphoError(
                f"The correction “{correction}” names no tip of the tree; expected name = tip."
            )
        tips[name] = tips[tip]
    candidates = []
    for title in [find_column(sample, column)] if column else ["", *sample.columns]:
        cells = sample.columns[title] if title else sample.names
        labels = tuple(cell.strip() or name for cell, name in zip(cells, sample.names, strict=True))
        matched = tuple(tips.get(_normalize_name(label), "") for label in labels)
        candidates.append(TipMatches(title, labels, matched))
    return min(candidates, key=lambda matches: matches.tips.count(""))


def describe_unmatched(unmatched: Sequence[UnmatchedName]) -> str:
    names = format_list(
        f"{entry.name} (perhaps {entry.suggestion})" if entry.suggestion else entry.name
        for entry in unmatched
    )
    return f"Left out, {format_count(len(unmatched), 'name')} not in the tree: {names}."


def tabulate_unmatched(unmatched: Sequence[UnmatchedName]) -> Table:
    rows = [(entry.name, entry.suggestion) for entry in unmatched]
    return Table("Unmatched names", ["Name in the sample", "Most similar unused tip"], rows)
