"""Detection and back-transformation of columns that hold logarithms of sizes."""

import re

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError

from .options import Scale
from .precision import count_decimals
from .titles import has_keyword

LOG_BASES: dict[Scale, float] = {"ln": np.e, "log10": 10.0, "log2": 2.0}
LOG_NAMES: dict[Scale, str] = {
    "ln": "natural logarithms",
    "log10": "base-10 logarithms",
    "log2": "base-2 logarithms",
}
SCALE_HINT = "Advanced ▸ Values are (--scale)"

_LOG_WORDS = re.compile(r"ln|log\w*")
_STATED_BASES: dict[Scale, re.Pattern[str]] = {
    "log10": re.compile(r"(log[ _.]?(10|₁₀)|base[ _.-]?10)(?!\d)|common log", re.IGNORECASE),
    "log2": re.compile(r"(log[2₂]|base[ _.-]?2)(?!\d)", re.IGNORECASE),
    "ln": re.compile(r"(?i:natural|log[ _.]?e\b|base[ _.-]?e\b)"),
}
_LN_WORD = re.compile("ln")
_LOG_AFFIX = re.compile(
    r"(?:natural |common )?(?:log(?:arithm|ged)?(?:[ _.]?(?:10|₁₀)|[2₂]|[ _.]?e\b)?|ln)"
    r"(?:[ -]transformed)?(?: of\b)?",
    re.IGNORECASE,
)
# LNMD, mdlog and “lg MD” may be logs, though LNGTH and “Lg” also abbreviate a length.
_POSSIBLE_LOG_WORDS = re.compile(r"lg|ln(?!g)\w+|\w+(ln|log)")
_MAX_POSSIBLE_LOG = 9
_MAX_SIZE = 1e7
_MAX_CHANCE_OF_GRID = 1e-7


def has_log_title(title: str) -> bool:
    """Return whether `title` says that its column holds logarithms."""
    return has_keyword(title, _LOG_WORDS)


def strip_log_affix(title: str) -> str:
    """Return the name of the size itself: `MD` for `ln MD`, `log10(MD)` or `MD_log`."""
    if not has_log_title(title):
        return title
    name = re.sub(r"\(\s*\)|\[\s*\]", "", _LOG_AFFIX.sub("", title, count=1)).strip(" _.,-")
    name = re.sub(r"([(\[])\s+", r"\1", name)
    if match := re.fullmatch(r"\(([^()]*)\)", name):
        name = match[1]
    return name.strip() or "Size"


def infer_scale(title: str, values: FloatArray) -> Scale:
    """Return the scale of a column, or raise `MorphoError` for logarithms of an unstated base."""
    values = values[np.isfinite(values)]
    if not has_log_title(title):
        # Logs are recognised without a title when their antilogs are all round measurements.
        detected = next(
            (scale for scale in LOG_BASES if _find_antilog_decimals(values, scale)), None
        )
        is_suspect = (
            has_keyword(title, _POSSIBLE_LOG_WORDS)
            and (values < _MAX_POSSIBLE_LOG).all()
            and count_decimals(values) >= 2
        )
        if detected or not is_suspect:
            return detected or "linear"
    stated = next((scale for scale, text in _STATED_BASES.items() if text.search(title)), None)
    if stated is None and has_keyword(title, _LN_WORD):
        stated = "ln"
    # “Ln” also abbreviates a length, which has larger values or fewer decimals.
    if stated and _is_in_range(values, stated) and count_decimals(values) >= 2:
        return stated
    raise MorphoError(
        f"“{title}” seems to hold logarithms, and the ratio depends on their base. Say which base, "
        f"or that they are plain sizes, under {SCALE_HINT}."
    )


def back_transform(title: str, values: FloatArray, scale: Scale) -> FloatArray:
    """Return the antilogs, at the measurements' original precision where that can be recovered."""
    finite_values = values[np.isfinite(values)]
    if not _is_in_range(finite_values, scale):
        raise MorphoError(
            f"“{title}” has values as large as {np.abs(finite_values).max():g}, which cannot be "
            f"{LOG_NAMES[scale]} of sizes. Correct them, or change {SCALE_HINT}."
        )
    sizes: FloatArray = LOG_BASES[scale] ** values
    decimals = _find_antilog_decimals(finite_values, scale)
    return sizes.round(decimals[0]) if decimals else sizes


def _is_in_range(values: FloatArray, scale: Scale) -> bool:
    return bool((np.abs(values) * np.log(LOG_BASES[scale]) < np.log(_MAX_SIZE)).all())


def _find_antilog_decimals(values: FloatArray, scale: Scale) -> list[int]:
    """List the precisions at which all antilogs are round, where chance cannot explain that."""
    if not _is_in_range(values, scale):
        return []
    log_decimals = count_decimals(values)
    if log_decimals < 2:
        return []
    base = LOG_BASES[scale]
    sizes = base ** np.unique(values)
    tolerances = 0.505 * 10.0**-log_decimals * np.log(base) * sizes
    matches = []
    for decimals in range(3):
        rounded = sizes.round(decimals)
        # Logs near 0 all have antilogs near 1, so each rounded size counts once.
        first_indices = np.unique(rounded, return_index=True)[1]
        chance = np.minimum(2 * tolerances[first_indices] * 10**decimals, 1).prod()
        if chance < _MAX_CHANCE_OF_GRID and (np.abs(sizes - rounded) <= tolerances).all():
            matches.append(decimals)
    return matches
