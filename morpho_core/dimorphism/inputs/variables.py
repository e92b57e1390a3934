"""The variables that an analysis uses by default."""

import re
from collections.abc import Sequence

import numpy as np

from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.groups import index_groups
from morpho_core.model.sample import Sample

from .caching import cache_by_sample
from .columns import (
    DIMENSION_WORDS,
    ColumnKind,
    classify_columns,
    find_length_columns,
    find_size_columns,
    parse_column,
)
from .elements import is_element_name
from .groups import assign_groups
from .logarithms import SCALE_HINT, has_log_title, strip_log_affix
from .options import InputOptions
from .sizes import is_superimposed
from .titles import CENTROID_SIZE, has_keyword, resolve_column_title

_CENTROID_SIZE_TITLE = re.compile(r"cent(e?roid)?[ _.]?(size)?|c[ _.]?size|cs|size", re.IGNORECASE)
_CROWN_WORDS = re.compile("md|bl|mesiodistal|buccolingual|labiolingual")
_CANINE_WORD = re.compile(r"canin\w*")
_CANINE_CODE = re.compile("uc|lc")


@cache_by_sample
def select_default_variable(sample: Sample) -> str:
    """Return centroid size, or else the length whose smallest group has most values, or ""."""
    if sample.landmark_count > 1:
        if not is_superimposed(sample):
            return CENTROID_SIZE
        titles = find_size_columns(sample)
        matches = (
            title
            for title in titles
            if _CENTROID_SIZE_TITLE.fullmatch(strip_log_affix(title).strip())
        )
        return next(matches, CENTROID_SIZE)

    labels = assign_groups(sample, InputOptions()).labels
    groups = index_groups(label or "" for label in labels).values() or [list(range(len(sample)))]

    def rank_column(title: str) -> tuple[bool, bool, int, int]:
        numbers = parse_column(sample.columns[title])
        present_mask = ~numbers.empty & (numbers.values != 0)
        counts = [int(np.sum(present_mask[rows])) for rows in groups]
        is_anatomical = _has_anatomical_title(title) and sum(counts) >= 4
        return not has_log_title(title), is_anatomical, min(counts), sum(counts)

    return max(find_length_columns(sample), key=rank_column, default="")


def select_variables(sample: Sample, requested: Sequence[str]) -> list[str]:
    """Return the titles in `requested` as `sample` spells them, or by default all lengths."""
    titles = list(dict.fromkeys(resolve_column_title(sample, title) for title in requested))
    titles = titles or find_length_columns(sample)
    if not titles:
        raise MorphoError(describe_missing_variables(sample))
    return titles


def describe_missing_variables(sample: Sample) -> str:
    """Return the error message for a sample in which no column is a size by default."""
    if sample.landmark_count > 1:
        return f"There is no column of measurements. Tick {CENTROID_SIZE} under Variables."
    kinds = classify_columns(sample)
    if not kinds:
        return "There are no measurements yet. Type or paste at least four."
    ordered = sorted(kinds, key=lambda title: kinds[title] is ColumnKind.LABEL)
    contents = format_list((f"“{title}” holds {kinds[title].value}" for title in ordered), 3)
    return (
        f"No column holds sizes: {contents}. If one does, choose it as the variable, and say so "
        f"under {SCALE_HINT}."
    )


def find_matching_columns(sample: Sample, titles: Sequence[str]) -> list[str]:
    """List the columns of `sample` for the same sizes as `titles`, whether logged or not."""
    available = [CENTROID_SIZE] if sample.landmark_count > 1 else []
    available += sample.columns
    by_name = {strip_log_affix(title).casefold(): title for title in reversed(available)}
    matches = (
        title if title in available else by_name.get(strip_log_affix(title).casefold())
        for title in titles
    )
    return list(dict.fromkeys(filter(None, matches)))


def is_canine(variable: str) -> bool:
    """Return whether the name `variable` is that of a canine's dimension."""
    is_coded = has_keyword(variable, _CANINE_CODE) and has_keyword(variable, _CROWN_WORDS)
    return is_coded or has_keyword(variable, _CANINE_WORD)


def _has_anatomical_title(title: str) -> bool:
    patterns = DIMENSION_WORDS, _CROWN_WORDS
    return is_element_name(title) or any(has_keyword(title, pattern) for pattern in patterns)
