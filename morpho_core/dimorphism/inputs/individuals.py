"""Which rows belong to one individual, such as its left and right teeth."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from morpho_core.io.common.column_titles import INDIVIDUAL_TITLE, SPECIMEN_TITLE
from morpho_core.io.common.numbers import is_empty
from morpho_core.model.arrays import IntArray
from morpho_core.model.sample import Sample

from .columns import ColumnKind, classify_columns
from .elements import find_side_column
from .labels import normalize_labels
from .sexes import find_sex_column
from .titles import has_keyword, split_words

_IDENTIFIER_TITLES = (INDIVIDUAL_TITLE, SPECIMEN_TITLE, re.compile("id|identifier|skeleton"))
_SIDE = (
    r"(?i:left|right|lt|rt|sin(ister)?|dex(ter)?|l|r|links|rechts|li|re|gauche|droite?"
    r"|izq\w*|der(ech[ao])?|sx|dx)\.?"
)
_TOOTH = "(C1?|[IPM][1-4])$"
_SIDE_AFFIX = re.compile(
    rf"[\s_.-]+\(?{_SIDE}\)?$|(?<=\d)[LR]$|^(?i:left|right|l|r)[\s_]+"
    # The side within a tooth's code: RC, LUM1 or URM1.
    rf"|(?<=[\s_.-])[LR](?=[UL]?{_TOOTH})|(?<=[\s_.-][UL])[LR](?={_TOOTH})"
)
_DUPLICATE_SUFFIX = re.compile(r" \(\d+\)$")
_COLLECTION_WORDS = re.compile(r"inst\w*|museum|collection|site|locality|location|population")
_NOTE_WORDS = re.compile("notes?")
_GENERATED_NAME = re.compile(r"(Specimen|Row) \d+")
# Replicates of one individual can differ in when they were measured.
_DATE_WORDS = re.compile("dates?|time")
_MIN_IDENTIFIER_COUNT = 4


def index_individuals(sample: Sample, groups: Sequence[str | None], has_elements: bool) -> IntArray:
    """Return each row's individual, numbered by first appearance. None spans two `groups`."""
    if sample.individual_by:
        keys: Sequence[Hashable] = sample.individual_indices.tolist()
    else:
        keys = _infer_individual_keys(sample, has_elements)
    indices: dict[Hashable, int] = {}
    pairs = zip(groups, keys, strict=True)
    return np.array([indices.setdefault(pair, len(indices)) for pair in pairs], np.int64)


def exclude_shared_rows(sample: Sample, other: Sample) -> Sample:
    """Return `sample` without the individuals in `other`, as when both come from one table."""
    if sample.columns.keys() != other.columns.keys():
        return sample
    titles = list(sample.columns)
    other_rows = set(_list_rows(other, titles))
    shared_mask = np.array([row in other_rows for row in _list_rows(sample, titles)], bool)
    is_subset = shared_mask.sum() == min(len(sample), len(other))
    if not is_subset and all(map(_GENERATED_NAME.fullmatch, other.names)):
        # Unnamed rows of two tables can agree by chance.
        shared_mask[:] = False
    if sample.individual_by and sample.individual_by == other.individual_by and any(sample.groups):
        other_individuals = set(zip(other.groups, other.individuals, strict=True))
        individuals = zip(sample.groups, sample.individuals, strict=True)
        shared_mask |= np.array([pair in other_individuals for pair in individuals], bool)
    return sample.select(np.flatnonzero(~shared_mask))


def _list_rows(sample: Sample, titles: list[str]) -> list[tuple[object, ...]]:
    shapes = (shape.tobytes() for shape in sample.coordinates)
    return list(
        zip(sample.names, shapes, *(sample.columns[title] for title in titles), strict=True)
    )


def _infer_individual_keys(sample: Sample, has_elements: bool) -> Sequence[Hashable]:
    """Rows match if their identifiers do, unless other columns show that the number was reused."""
    has_parts = has_elements or bool(find_side_column(sample))
    identifiers = _read_identifiers(sample, has_parts)
    if len(set(identifiers)) == len(identifiers):
        return identifiers
    titles = [title for title in sample.columns if has_keyword(title, _COLLECTION_WORDS)]
    if not has_parts:
        titles += _list_trait_columns(sample)
    columns = (normalize_labels(sample.columns[title]) for title in titles)
    return list(zip(identifiers, *columns, strict=True))


def _list_trait_columns(sample: Sample) -> list[str]:
    """List the columns in which replicates of one whole individual would agree."""
    kinds, sex_title = classify_columns(sample), find_sex_column(sample)
    return [
        title
        for title in sample.columns
        if title == sex_title
        or has_keyword(title, _NOTE_WORDS)
        or kinds.get(title) is ColumnKind.FLAG
        or (kinds.get(title) is ColumnKind.AGE and not has_keyword(title, _DATE_WORDS))
    ]


def _read_identifiers(sample: Sample, has_parts: bool) -> list[str]:
    """Return the first identifier column with repeats, or else the names, without any side."""
    names = list(sample.names)
    if has_parts:
        names = [_DUPLICATE_SUFFIX.sub("", name) for name in names]
    for title in list_identifier_columns(sample):
        cells = zip(sample.columns[title], sample.names, strict=True)
        identifiers = [
            f"\0{name}" if is_empty(cell) else _normalize_identifier(cell) for cell, name in cells
        ]
        if len(set(identifiers)) < len(identifiers):
            return identifiers
    return list(map(_normalize_identifier, names))


def list_identifier_columns(sample: Sample) -> list[str]:
    """List the columns of catalogue numbers or individuals.

    In a table without names, a first column of catalogue numbers counts under any title.
    """
    titles = list(filter(_is_identifier_title, sample.columns))
    if titles or not sample.columns or not all(map(_GENERATED_NAME.fullmatch, sample.names)):
        return titles
    title, cells = next(iter(sample.columns.items()))
    counts = Counter(cells)
    is_catalogue = (
        title not in classify_columns(sample)
        and not has_keyword(title, _COLLECTION_WORDS)
        and all(re.search(r"\d", cell) for cell in counts)
        and len(counts) >= _MIN_IDENTIFIER_COUNT
        and max(counts.values()) <= 2
    )
    return [title] if is_catalogue else []


def _is_identifier_title(title: str) -> bool:
    words = " ".join(split_words(title))
    return any(pattern.fullmatch(words) for pattern in _IDENTIFIER_TITLES)


def _normalize_identifier(text: str) -> str:
    # Letter case is kept: A.L. 288-1a and 288-1A can be different catalogue entries.
    return _SIDE_AFFIX.sub("", " ".join(text.split()), count=1)
