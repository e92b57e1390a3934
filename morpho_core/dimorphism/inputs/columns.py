"""Classification of numeric columns: which hold sizes, and which only look like them."""

import re
from enum import Enum
from functools import lru_cache

import numpy as np

from morpho_core.io.common.numbers import ParsedNumbers, is_mostly_numbers, parse_numbers
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample

from .caching import cache_by_sample
from .logarithms import has_log_title, strip_log_affix
from .precision import count_decimals
from .sexes import find_sex_column
from .titles import has_keyword, split_words


class ColumnKind(Enum):
    """What a numeric column holds. The value describes it in messages."""

    LENGTH = "lengths"
    POWER = "areas, volumes or masses"
    DERIVED = "indices, angles or computed values"
    LABEL = "labels"
    AGE = "ages or dates"
    SCORE = "ordinal scores or counts"
    FLAG = "only 0 and 1"


MEASURED_KINDS = (ColumnKind.LENGTH, ColumnKind.POWER, ColumnKind.DERIVED)
DIMENSION_WORDS = re.compile(r"length|breadth|width|height|diameter|circumference|area|mm|cm")
_UNIT_WORDS = re.compile("mm|cm")
_SIZE_WORD = re.compile("size")
_AGE_WORDS = re.compile(
    r"ages?|years?|yrs?|months?|dates?|dating|time|chrono\w*|ma|mya|myr|ka|kya|kyr|alter|edad"
    r"|age(ma|ka|myr)|datation|datierung|datacion|antiguedad|idade|eta|fad|lad"
)
# Radiocarbon dates, and the words for age in scripts that `has_keyword` does not split.
_AGE_TEXT = re.compile(r"cal\W*bp|14c|c14|возраст|年代|年龄|年齢|年齡", re.IGNORECASE)
SCORE_WORDS = re.compile(r"scores?|stage|grade|rank|phase|wear|class|category|count")
_LABEL_WORDS = re.compile(
    r"#|id|no|nr|num|number|catalog(ue)?|accession|row|code|lat(itude)?|lon(gitude)?|level|layer"
    r"|member|stratum|site|locality|group|sex|side|probability|individual|specimen|cat|ref|bed"
    r"|unit|period|grave|burial|altitude|elevation|species|taxon|population|pop|observer|trial"
    r"|session|replicate|repeat"
)
_DERIVED_WORDS = re.compile(
    r"index|ratio|angle|degrees?|percent|pct|%|pc|shape|residuals?|error|sd|se|subtense|fraction"
)
_POWER_WORDS = re.compile(r"\w*(mass|weight)|kg|area|volume|vol|capacity")
_COORDINATE_WORDS = frozenset({"x", "y", "z", "xm", "ym"})
# The standard abbreviations of Howells (1973) for angles, and for offsets from a line or chord.
_HOWELLS_SHAPE_CODES = re.compile(
    r"(NA|PR|BA|NB|BB|BR|SS|NF|DK|ND|SI|FR|PA|OC|RF|RP|RO|BS|SB|SL|TB)A"
    r"|(ND|SI|SS|NA|DK|ML|SO|GL|FR|PA|OC)S|(FR|PA|OC)F|BAR"
)
_MAX_SCORE = 12
_MIN_EVIDENCE_COUNT = 5
_MAX_FORMULA_COLUMNS = 20
# Instruments give at most three decimals: more come from a spreadsheet formula.
_MIN_COMPUTED_DECIMALS = 4


@lru_cache(maxsize=512)
def parse_column(cells: tuple[str, ...]) -> ParsedNumbers:
    """Return the cached numbers in `cells`. Callers must not modify the arrays."""
    return parse_numbers(cells)


def find_size_columns(sample: Sample) -> list[str]:
    """List the columns of lengths, areas and masses, without logs of another of them."""
    kinds = classify_columns(sample)
    titles = [title for title in kinds if kinds[title] in (ColumnKind.LENGTH, ColumnKind.POWER)]
    linear_names = {title.casefold() for title in titles if not has_log_title(title)}
    return [
        title
        for title in titles
        if not (has_log_title(title) and strip_log_affix(title).casefold() in linear_names)
    ]


def find_length_columns(sample: Sample) -> list[str]:
    """List the columns of lengths, or those of areas and masses if there are none."""
    kinds, titles = classify_columns(sample), find_size_columns(sample)
    return [title for title in titles if kinds[title] is ColumnKind.LENGTH] or titles


@cache_by_sample
def classify_columns(sample: Sample) -> dict[str, ColumnKind]:
    """Return the kind of each numeric column, by title."""
    label_titles = sample.group_by, sample.individual_by, find_sex_column(sample)
    values = {
        title: parse_column(cells).values
        for title, cells in sample.columns.items()
        if is_mostly_numbers(cells)
    }
    kinds = {
        title: ColumnKind.LABEL if title in label_titles else _classify_column(title, values[title])
        for title in values
    }
    lengths = {
        title: values[title]
        for title, kind in kinds.items()
        if kind is ColumnKind.LENGTH and not has_log_title(title)
    }
    return kinds | _find_unmeasured_columns(lengths)


def _classify_column(title: str, values: FloatArray) -> ColumnKind:
    values = values[~np.isnan(values)]
    has_dimension = has_keyword(title, DIMENSION_WORDS)
    if len(values) and np.isin(values, (0, 1)).all():
        return ColumnKind.FLAG
    if not has_dimension:
        if has_keyword(title, _AGE_WORDS) or _AGE_TEXT.search(title):
            return ColumnKind.AGE
        if has_keyword(title, SCORE_WORDS):
            return ColumnKind.SCORE
    if not has_keyword(title, _UNIT_WORDS) and _is_ordinal(values):
        return ColumnKind.SCORE
    if has_keyword(title, _DERIVED_WORDS) or _HOWELLS_SHAPE_CODES.fullmatch(title.strip()):
        return ColumnKind.DERIVED
    if has_keyword(title, _POWER_WORDS):
        return ColumnKind.POWER
    if has_keyword(title, _LABEL_WORDS) and not (has_dimension or has_keyword(title, _SIZE_WORD)):
        return ColumnKind.LABEL
    return ColumnKind.LENGTH


def _is_ordinal(values: FloatArray) -> bool:
    """Return whether `values` are small whole or half numbers, from the bottom of a scale."""
    # 9 and 99 are common codes for a trait that could not be scored.
    values = values[~np.isin(values, (9, 99, 999))]
    if len(values) < 2 or values.max() > _MAX_SCORE or np.median(values) > 7:
        return False
    step = 0.5 if len(values) >= _MIN_EVIDENCE_COUNT else 1
    if (values % step).any():
        return False
    return bool(values.max() <= 5 or values.max() >= 2.5 * values.min())


def _find_unmeasured_columns(lengths: dict[str, FloatArray]) -> dict[str, ColumnKind]:
    """Reclassify the identifiers and computed columns, provided that a measured one remains."""
    kinds = {}
    sources: list[FloatArray] = []
    for title, values in lengths.items():
        kind = None
        if len(lengths) <= _MAX_FORMULA_COLUMNS:
            kind = _match_formula(values, sources)
        if kind is None and not has_keyword(title, DIMENSION_WORDS):
            kind = _classify_by_digits(title, values)
        if kind is None:
            sources.append(values)
        else:
            kinds[title] = kind
    return kinds if sources else {}


def _classify_by_digits(title: str, values: FloatArray) -> ColumnKind | None:
    if set(split_words(title)[-1:]) & _COORDINATE_WORDS:
        return ColumnKind.LABEL
    values = values[~np.isnan(values)]
    if len(values) < _MIN_EVIDENCE_COUNT or has_keyword(title, _SIZE_WORD):
        return None
    if count_decimals(values, fraction=0.5) >= _MIN_COMPUTED_DECIMALS:
        return ColumnKind.DERIVED
    is_serial = np.median(np.diff(values)) == 1 and len(np.unique(values)) > 0.9 * len(values)
    if count_decimals(values) == 0 and (is_serial or np.median(values) >= 1000):
        return ColumnKind.LABEL
    return None


def _match_formula(values: FloatArray, sources: list[FloatArray]) -> ColumnKind | None:
    """Return the kind of a column that is the product or quotient of two `sources`."""
    if len(sources) < 2:
        return None
    rows = np.flatnonzero(values > 0)[:50]
    first = np.array(sources)[:, None, rows]
    second = first.transpose(1, 0, 2)
    tolerance = 0.51 * 10.0 ** -count_decimals(values[rows])
    with np.errstate(all="ignore"):
        formulas = [
            (ColumnKind.POWER, first * second),
            (ColumnKind.DERIVED, first / second),
            (ColumnKind.DERIVED, 100 * first / second),
        ]
    for kind, predicted in formulas:
        errors = np.abs(predicted - values[rows])
        match_mask = (errors <= tolerance).sum(axis=2) >= _MIN_EVIDENCE_COUNT
        if (match_mask & ~(errors > tolerance).any(axis=2)).any():
            return kind
    return None
