"""Parsing of recorded sexes, and the dimorphism that they show."""

import re
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.io.common.numbers import is_empty, parse_numbers
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as

from .caching import cache_by_sample
from .labels import list_few_levels
from .options import SexCodes
from .titles import has_keyword

SEX_FORMAT_HINT = "Write M or F, M? or F? where it is probable, or the probability of being male"
# The male's code, then the female's.
CODE_PAIRS: dict[SexCodes, tuple[str, str]] = {
    "m0-f1": ("0", "1"),
    "f0-m1": ("1", "0"),
    "m1-f2": ("1", "2"),
    "f1-m2": ("2", "1"),
}

_SEXES = {"m": 1.0, "male": 1.0, "♂": 1.0, "f": 0.0, "female": 0.0, "♀": 0.0}
_UNKNOWN = re.compile(r"u|i|x|unk\w*|ind(et\w*)?\.?|undet\w*\.?|unsexed|\?+")
_PROBABLY = re.compile(r"\?|\bprob(able|ably)?\b\.?")
_TITLE_WORDS = re.compile("sex|gender|sexe|sexo|sesso|geschlecht")
_INTEGER_CODE = re.compile(r"(\d)(?:[.,]0+)?")
_MAX_SEX_LEVELS = 12


@dataclass(frozen=True, eq=False)
class ParsedSexes:
    """Each row's probability of being male, NaN where unknown.

    `unresolved_codes` are the numeric codes whose meaning was not given.
    """

    probabilities: FloatArray
    invalid_rows: list[int]
    unresolved_codes: list[str]


@cache_by_sample
def find_sex_column(sample: Sample) -> str:
    """Return the title of the column of sexes, known by its title or its cells, or ""."""
    for title in sample.columns:
        if _TITLE_WORDS.fullmatch(title.strip().casefold()):
            return title
    for title, cells in sample.columns.items():
        if levels := tuple(list_few_levels(cells, _MAX_SEX_LEVELS)):
            words = {level.casefold() for level in levels}
            has_both_sexes = len({_SEXES[word] for word in words & _SEXES.keys()}) == 2
            is_candidate = has_both_sexes or has_keyword(title, _TITLE_WORDS)
            if is_candidate and 2 * len(parse_sexes(levels).invalid_rows) < len(levels):
                return title
    return ""


def parse_sexes(
    cells: tuple[str, ...], probable: float = 0.8, codes: SexCodes = "auto"
) -> ParsedSexes:
    """Parse `cells`. A sex with a question mark is correct with probability `probable`."""
    numbers = parse_numbers([cell.replace("%", "") for cell in cells]).values
    numbers = numbers / [100 if "%" in cell else 1 for cell in cells]
    has_probabilities = ((numbers > 0) & (numbers < 1)).any()
    meanings = _SEXES | dict(zip(CODE_PAIRS.get(codes, ()), (1.0, 0.0), strict=False))

    probabilities = np.full(len(cells), np.nan)
    invalid_rows, unresolved_codes = [], set()
    for row, cell in enumerate(cells):
        text = cell.strip().casefold()
        word = _PROBABLY.sub("", text).strip()
        certainty = 1 if word == text else probable
        code = _INTEGER_CODE.fullmatch(word)
        word = code[1] if code else word
        if word in meanings:
            probabilities[row] = certainty if meanings[word] else 1 - certainty
        elif 0 <= numbers[row] <= 1 and ("%" in cell or has_probabilities):
            probabilities[row] = numbers[row]
        elif code and not has_probabilities:
            if codes == "auto":
                unresolved_codes.add(word)
        elif not (is_empty(cell) or _UNKNOWN.fullmatch(text)):
            invalid_rows.append(row)
    return ParsedSexes(probabilities, invalid_rows, sorted(unresolved_codes))


def parse_title_codes(title: str) -> SexCodes:
    """Return the codes stated in a title such as `Sex (0 = male)`, or "auto"."""
    text = title.casefold()
    stated = {sex[0]: code for code, sex in re.findall(r"(\d) ?[=:] ?(male|female|m|f)\b", text)}
    if not stated:
        stated = {
            sex[0]: code for sex, code in re.findall(r"\b(male|female|m|f) ?[=:] ?(\d)", text)
        }
    matches = [
        codes
        for codes, (male, female) in CODE_PAIRS.items()
        if stated.items() <= {"m": male, "f": female}.items()
    ]
    return matches[0] if len(matches) == 1 else "auto"


@dataclass(frozen=True)
class RecordedDimorphism:
    """From the specimens of certain sex. `wsx_cv` is the mean of the sexes' CVs."""

    male_count: Annotated[int, stored_as("males")]
    female_count: Annotated[int, stored_as("females")]
    ratio: Annotated[float, stored_as("ratio")]
    wsx_cv: Annotated[float | None, stored_as("wsx_cv")]

    @property
    def rd(self) -> float | None:
        return (self.ratio - 1) / self.wsx_cv if self.wsx_cv else None


def compute_recorded_dimorphism(
    sizes: FloatArray, sexes: FloatArray, geometric: bool = False
) -> RecordedDimorphism | None:
    """Return the ratio of the recorded sexes' means, or None unless both sexes are recorded."""
    males, females = (sizes[(sexes == sex) & ~np.isnan(sizes)] for sex in (1, 0))
    min_count = min(len(males), len(females))
    if min_count == 0:
        return None
    if geometric:
        ratio = np.exp(np.log(males).mean() - np.log(females).mean())
    else:
        ratio = males.mean() / females.mean()
    wsx_cv = None
    if min_count > 1:
        wsx_cv = float(np.mean([values.std(ddof=1) / values.mean() for values in (males, females)]))
    return RecordedDimorphism(len(males), len(females), float(ratio), wsx_cv)
