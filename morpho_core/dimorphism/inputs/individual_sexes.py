"""Each individual's recorded sex, with numeric codes resolved."""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.sample import Sample

from .measurements import Measurements, compute_residuals
from .options import SexCodes
from .sexes import CODE_PAIRS, SEX_FORMAT_HINT, parse_sexes, parse_title_codes

_CODES_HINT = "Advanced ▸ Sex codes (--sex-codes)"
_MAX_CODE_P_VALUE = 1e-4


@dataclass(frozen=True, eq=False)
class IndividualSexes:
    """Each individual's probability of being male, NaN where unknown, and what was assumed."""

    probabilities: FloatArray
    steps: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def read_individual_sexes(
    sample: Sample,
    title: str,
    measurements: Measurements,
    probable: float = 0.8,
    codes: SexCodes = "auto",
    is_required: bool = False,
) -> IndividualSexes:
    """Read the column `title`. With `is_required`, doubts raise `MorphoError` instead of warning.

    Otherwise the sexes only check an estimate, and a code of clearly larger individuals is male.
    """
    cells = sample.columns[title]
    codes = parse_title_codes(title) if codes == "auto" else codes
    parsed = parse_sexes(cells, probable, codes)
    warnings, basis = [], ""
    if parsed.unresolved_codes and not is_required:
        codes = _infer_codes(cells, parsed.unresolved_codes, measurements)
        parsed = parse_sexes(cells, probable, codes)
        basis = ", since those individuals were clearly the larger"
    steps = []
    if codes != "auto":
        steps.append(f"In “{title}”, the code {CODE_PAIRS[codes][0]} was read as male{basis}.")
        if basis:
            warnings.append(f"{steps[0]} If that is wrong, change {_CODES_HINT}.")
    if parsed.unresolved_codes:
        warnings.append(
            f"In {title}, {format_list(parsed.unresolved_codes)} cannot be read as a sex until you "
            f"say which is male, under {_CODES_HINT}."
        )
    if parsed.invalid_rows:
        invalid_cells = (f"“{cells[row]}” ({sample.names[row]})" for row in parsed.invalid_rows)
        warnings.append(
            f"In {title}, {format_list(invalid_cells, 3)} cannot be read as a sex. "
            f"{SEX_FORMAT_HINT}."
        )

    lowest, highest = _reduce_by_individual(parsed.probabilities, measurements)
    conflict_mask = (lowest < 0.5) & (highest > 0.5)
    if conflict_mask.any():
        rows = np.flatnonzero(conflict_mask[measurements.individual_indices])
        names = format_list(sample.names[row] for row in rows)
        warnings.append(f"In {title}, rows of one individual have different sexes: {names}.")
    if is_required and warnings:
        raise MorphoError(warnings[0])
    probabilities = np.where(conflict_mask, np.nan, np.where(highest > 0.5, highest, lowest))
    return IndividualSexes(probabilities, tuple(steps), tuple(warnings))


def _reduce_by_individual(
    probabilities: FloatArray, measurements: Measurements
) -> tuple[FloatArray, FloatArray]:
    """Return the minimum and maximum over each individual's rows, ignoring NaN."""
    lowest, highest = np.full((2, len(measurements.sizes)), np.nan)
    np.fmin.at(lowest, measurements.individual_indices, probabilities)
    np.fmax.at(highest, measurements.individual_indices, probabilities)
    return lowest, highest


def _infer_codes(
    cells: tuple[str, ...], present_codes: list[str], measurements: Measurements
) -> SexCodes:
    """Return the codes under which males are larger by Welch's test, or "auto" if none are."""
    # Deferred, because importing scipy.stats would delay the window's start.
    from scipy.stats import ttest_ind

    residuals = compute_residuals(measurements.sizes, measurements.groups)
    for codes, pair in CODE_PAIRS.items():
        if sorted(pair) != present_codes:
            continue
        sexes, _ = _reduce_by_individual(
            parse_sexes(cells, codes=codes).probabilities, measurements
        )
        males, females = (residuals[(sexes == sex) & ~np.isnan(residuals)] for sex in (1, 0))
        if min(len(np.unique(males)), len(np.unique(females))) > 1:
            test = ttest_ind(males, females, equal_var=False, alternative="greater")
            if test.pvalue < _MAX_CODE_P_VALUE:
                return codes
    return "auto"
