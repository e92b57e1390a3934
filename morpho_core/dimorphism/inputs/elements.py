"""Columns that say which side, tooth or bone a row measures."""

import re
from collections.abc import Sequence

from morpho_core.model.sample import Sample

from .caching import cache_by_sample
from .columns import find_size_columns
from .labels import list_few_levels, list_levels, normalize_labels
from .sexes import find_sex_column
from .titles import BONE_WORDS, TOOTH_WORDS, has_keyword, split_words

_SIDE_TITLE_WORDS = re.compile("side|laterality|seite|cote|lado|lato")
_LEFT, _RIGHT = "l|lt|left|sin", "r|rt|right|dex"
_SIDE_LABEL = re.compile(rf"({_LEFT}|{_RIGHT}|b|both|l\W?r|r\W?l|u|unknown)\W*", re.IGNORECASE)
_RIGHT_LABEL = re.compile(_RIGHT, re.IGNORECASE)
_SIDE_WORD = re.compile(r"\b(left|right|lt|rt)\b\.?", re.IGNORECASE)
_JAW_WORDS = {
    "upper": re.compile(r"u|up|upper|max|mx|maxilla|maxillary|sup"),
    "lower": re.compile(r"l|lo|low|lower|man|mand|mn|mandible|mandibular|inf"),
}
_JAW_TITLE_WORDS = re.compile(r"upper|lower|maxill\w+|mandib\w+")
_TOOTH_CODE = re.compile(
    r"(?P<prefix>upper|lower|[ulr]{0,2})(?P<tooth>d?(?:[ipm][1-4]|pm[1-4]|c1?))", re.IGNORECASE
)
_MAX_CODE_COUNT = 64
_ELEMENT_TITLE = re.compile(
    r"(skeletal )?(tooth|teeth|element|bone|jaw|arch|arcade)( type| position| class)?"
    r"|measurement|measure|variable|trait|dimension"
)


@cache_by_sample
def find_side_column(sample: Sample) -> str:
    """Return the title of the column of left and right, or ""."""
    for title, cells in sample.columns.items():
        if levels := list_few_levels(cells, 8):
            has_side_labels = all(map(_SIDE_LABEL.fullmatch, levels))
            has_right = any(map(_RIGHT_LABEL.fullmatch, levels))
            if has_keyword(title, _SIDE_TITLE_WORDS) or (has_side_labels and has_right):
                return title
    return ""


def find_elements(sample: Sample, variables: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return the labels of each column that divides `variables` among teeth or bones, by title.

    A column is ignored when the variables' titles already say what it does: beside “Femoral head”,
    an Element column only describes what is preserved.
    """
    are_bones = all(has_keyword(variable, BONE_WORDS) for variable in variables)
    are_jaws = all(has_keyword(variable, _JAW_TITLE_WORDS) for variable in variables)
    are_generic = not any(map(is_element_name, variables))
    skipped_titles = {*variables, sample.individual_by, find_sex_column(sample)}

    size_titles = set(find_size_columns(sample))
    jaws, elements = {}, {}
    for title, cells in sample.columns.items():
        # Normalising a column of measurements is slow, and cannot give codes of teeth.
        if title in skipped_titles or (title in size_titles and len(set(cells)) > _MAX_CODE_COUNT):
            continue
        labels = normalize_labels(cells)
        levels = list_levels(labels)
        if not 0 < len(levels) <= 0.75 * len(labels):
            continue
        has_element_title = _ELEMENT_TITLE.fullmatch(" ".join(split_words(title)))
        if names := _name_jaws(levels):
            if not (are_bones or are_jaws):
                jaws[title] = tuple(names.get(label, "") for label in labels)
        elif title != sample.group_by and (names := _name_teeth(levels)):
            if not are_bones:
                elements[title] = tuple(names.get(label, label) for label in labels)
        elif are_generic and (has_element_title or all(map(is_element_name, levels))):
            elements[title] = normalize_labels(tuple(_SIDE_WORD.sub("", label) for label in labels))
    return {title: labels for title, labels in (jaws | elements).items() if len(set(labels)) > 1}


def is_element_name(text: str) -> bool:
    """Return whether `text` names a bone or a tooth, in words or by a code such as P4."""
    has_tooth_code = any(map(_TOOTH_CODE.fullmatch, re.split(r"[\W_]+", text)))
    return has_tooth_code or has_keyword(text, BONE_WORDS) or has_keyword(text, TOOTH_WORDS)


def _name_jaws(levels: list[str]) -> dict[str, str]:
    """Map each level to “upper” or “lower”, or return nothing unless they name both jaws."""
    names = {
        level: jaw
        for level in levels
        for jaw, words in _JAW_WORDS.items()
        if words.fullmatch(level.casefold().strip(".?"))
    }
    return names if len(names) == len(levels) and len(set(names.values())) == 2 else {}


def _name_teeth(levels: list[str]) -> dict[str, str]:
    """Map codes such as `ULM1` to names without the side, or return nothing unless most match."""
    matches = {
        level: match
        for level in levels
        if (match := _TOOTH_CODE.fullmatch(re.sub(r"[\W_]", "", _SIDE_WORD.sub("", level))))
    }
    if len(matches) < 0.8 * len(levels):
        return {}
    # A single L means left where a single R occurs too, and lower otherwise.
    has_side_prefixes = any(match["prefix"].casefold() == "r" for match in matches.values())
    names = {}
    for level, match in matches.items():
        prefix, tooth = match["prefix"].casefold(), match["tooth"].upper()
        if "u" in prefix:
            jaw = "upper"
        elif len(prefix) > 1 or (prefix == "l" and not has_side_prefixes):
            jaw = "lower"
        else:
            jaw = ""
        tooth = "canine" if tooth in ("C", "C1") else tooth.replace("D", "d")
        names[level] = f"{jaw} {tooth}".strip()
    return names
