"""Detection of the sentinel values that mark missing landmarks."""

import re
from collections.abc import Sequence

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count

from .numbers import is_empty, parse_numbers
from .read_context import ReadContext

CODE_NOTE = "Missing code: "

_STANDARD_CODES = (9999, -9999, -999, 99999, -99999, 999999, -999999)
_NINES = re.compile(r"-?9{2,}(\.9+)?")
# Some programs write the largest float for a missing value.
_MAX_COORDINATE = 1e30
# Data with more negative coordinates than this are taken as centred.
_MIN_NEGATIVE_FRACTION = 0.1
# A code in one axis alone must exceed all other magnitudes by this factor.
_MIN_SINGLE_AXIS_RATIO = 10


def mask_missing_codes(
    context: ReadContext, coordinates: FloatArray, declared_codes: Sequence[float] = ()
) -> FloatArray:
    """Return `coordinates`, of shape (specimens, landmarks, dimensions), with NaN for codes.

    A code marks a landmark when all its coordinates equal it. One coordinate suffices for
    `declared_codes`, which the file's header states, and for a code far outside the data's range.
    """
    is_nan = np.isnan(coordinates)
    if is_nan.any() and (partial_count := int((is_nan.any(axis=2) & ~is_nan.all(axis=2)).sum())):
        landmarks = format_count(partial_count, "landmark")
        context.notes.append(f"{landmarks} with a coordinate absent: missing.")
    user_codes = _parse_missing_codes(context.settings.missing_code)
    is_constant = coordinates[..., 0] == coordinates[..., 1]
    is_constant &= coordinates[..., 0] == coordinates[..., -1]
    constant_values = np.where(is_constant, coordinates[..., 0], np.nan)

    masks: dict[float, BoolArray] = {}
    if is_constant.any():
        codes = user_codes
        if codes is None:
            codes = _detect_missing_codes(constant_values, coordinates[~is_constant])
        masks = {code: constant_values == code for code in codes}
    candidates = _STANDARD_CODES if user_codes is None else user_codes
    single_axis_codes = _find_outlying_codes(coordinates, candidates)
    single_axis_codes += [c for c in declared_codes if user_codes is None or c in user_codes]
    masks |= {code: np.any(coordinates == code, axis=2) for code in single_axis_codes}

    is_missing = np.zeros_like(is_constant)
    for code, mask in masks.items():
        if mask.any():
            is_missing |= mask
            context.notes.append(f"{CODE_NOTE}{code:.10g}.")
    if user_codes is None:
        is_missing |= _find_undigitised(context, (constant_values == 0) & ~is_missing)
    return np.where(is_missing[..., None], np.nan, coordinates) if is_missing.any() else coordinates


def _parse_missing_codes(text: str) -> list[float] | None:
    """Parse the `missing_code` setting. None requests automatic detection."""
    if not text.strip():
        return None
    if text.strip().casefold() == "none" or is_empty(text):
        return []
    parsed = parse_numbers(text.split())
    if parsed.unreadable.any():
        raise MorphoError(f"Missing code: “{text}” is neither a number nor the word none.")
    return [float(code) for code in parsed.values]


def _detect_missing_codes(constant_values: FloatArray, other_points: FloatArray) -> list[float]:
    """`constant_values` holds the value of each landmark that is equal on all axes, else NaN."""
    is_3d = other_points.shape[1] == 3
    other_values = other_points[np.isfinite(other_points)]
    max_magnitude = np.abs(other_values).max(initial=0)
    codes: list[float] = list(_STANDARD_CODES)
    for value in np.unique(constant_values[np.abs(constant_values) >= 99]).tolist():
        is_out_of_range = abs(value) > max_magnitude
        if _NINES.fullmatch(f"{value:.12g}"):
            # In 2D, (999, 999) can be a pixel position.
            if is_out_of_range or (is_3d and abs(value) > 100):
                codes.append(value)
        elif is_out_of_range and abs(value) > _MAX_COORDINATE:
            codes.append(value)
    # tpsDig writes -1 -1 among positive pixel positions, but centred data have real negatives.
    is_minus_one_real = (
        other_values.size
        and (other_values < 0).mean() > _MIN_NEGATIVE_FRACTION
        and other_values.min() <= -1
        and (constant_values == -1).sum(axis=1).max() < 2
    )
    return codes if is_minus_one_real else [*codes, -1]


def _find_outlying_codes(coordinates: FloatArray, candidates: Sequence[float]) -> list[float]:
    """Return the `candidates` that occur in `coordinates`, far beyond all other values."""
    is_candidate = np.isin(coordinates, candidates)
    if not is_candidate.any():
        return []
    max_magnitude = np.nanmax(np.abs(coordinates[~is_candidate]), initial=0)
    present_codes = np.unique(coordinates[is_candidate]).tolist()
    return [code for code in present_codes if abs(code) > _MIN_SINGLE_AXIS_RATIO * max_magnitude]


def _find_undigitised(context: ReadContext, is_at_origin: BoolArray) -> BoolArray:
    """Mask the all-zero specimens. One landmark at the origin is real; several are ambiguous."""
    is_blank = is_at_origin.all(axis=1) & (is_at_origin.shape[1] > 1)
    digitised = is_at_origin[~is_blank]
    is_systematic = len(digitised) > 1 and (digitised == digitised[0]).all()
    if (digitised.sum(axis=1) > 1).any() and not is_systematic:
        raise context.create_ambiguity_error(
            "Several landmarks of one specimen lie exactly at zero. They may be missing "
            "(code 0) or real (none).",
            "missing_code",
        )
    if is_blank.any():
        specimens = format_count(int(is_blank.sum()), "specimen")
        context.notes.append(f"{specimens} of only zeros: all missing.")
    return np.asarray(is_at_origin & is_blank[:, None])
