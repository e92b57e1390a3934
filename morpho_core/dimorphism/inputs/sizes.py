"""One variable's sizes, from a column of cells or from landmarks."""

import re
from dataclasses import dataclass, field

import numpy as np

from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample

from .caching import cache_by_sample
from .columns import ColumnKind, classify_columns, find_size_columns, parse_column
from .logarithms import SCALE_HINT, back_transform, infer_scale, strip_log_affix
from .options import Scale

_NINES = re.compile(r"9{2,}([.,][09]+)?")
_MIN_CODE_FACTOR = 2.5
_MIN_CODED_ZERO_COUNT = 2
_REJECTED_KINDS = (ColumnKind.AGE, ColumnKind.SCORE, ColumnKind.FLAG)


@dataclass(frozen=True, eq=False)
class SizeColumn:
    """`sizes` is NaN for a missing or invalid cell, and `problems` has each invalid row's reason.

    `name` is the title without its log affix. `exponent` is 1 for a length, and 2 for an area or
    a mass, whose logs vary at least twice as much.
    """

    title: str
    name: str
    sizes: FloatArray
    problems: dict[int, str] = field(default_factory=dict)
    scale: Scale = "linear"
    exponent: int = 1
    zero_count: int = 0


def read_size_column(sample: Sample, title: str, scale: Scale = "auto") -> SizeColumn:
    """Read the column `title`, or the centroid sizes if `sample` has no such column."""
    if title not in sample.columns:
        return SizeColumn(title, title, _compute_observed_centroid_sizes(sample))
    kind = classify_columns(sample).get(title)
    if kind in _REJECTED_KINDS and scale == "auto":
        raise MorphoError(
            f"“{title}” holds {kind.value}, not sizes, so a male/female ratio of it has no "
            f"meaning. Choose another variable. If these are sizes, say so under {SCALE_HINT}."
        )

    cells = sample.columns[title]
    numbers = parse_column(cells)
    problems = {
        row: "could be a decimal or a thousand"
        if numbers.ambiguous[row]
        else "is not a plain number"
        for row in np.flatnonzero(numbers.unreadable).tolist()
    }
    problems |= dict.fromkeys(
        _find_missing_codes(cells, numbers.values), "looks like a code for a missing value"
    )
    sizes = numbers.values.copy()
    sizes[list(problems)] = np.nan

    scale = infer_scale(title, sizes) if scale == "auto" else scale
    name, zero_count = title, 0
    if scale != "linear":
        sizes = back_transform(title, sizes, scale)
        name = strip_log_affix(title)
    elif _has_coded_zeros(sample, sizes):
        zero_count = int((sizes == 0).sum())
        sizes[sizes == 0] = np.nan
    problems |= dict.fromkeys(np.flatnonzero(sizes <= 0).tolist(), "is not above zero")
    sizes[list(problems)] = np.nan
    exponent = 2 if kind is ColumnKind.POWER else 1
    return SizeColumn(
        title, name, sizes, dict(sorted(problems.items())), scale, exponent, zero_count
    )


def is_superimposed(sample: Sample) -> bool:
    """Return whether the landmarks are centred and of unit size, as Procrustes coordinates are."""
    shapes = sample.coordinates[np.flatnonzero(~sample.missing.any(axis=1))[:100]]
    if len(shapes) < 2:
        return False
    sizes = compute_centroid_size(shapes)
    return bool(np.abs(sizes - 1).max() < 0.05 and np.abs(shapes.mean(axis=1)).max() < 1e-3)


def _compute_observed_centroid_sizes(sample: Sample) -> FloatArray:
    """Return NaN for a specimen with a missing, mirrored or estimated landmark."""
    if is_superimposed(sample):
        raise MorphoError(
            "These landmarks have been scaled to one size, as Procrustes coordinates are. Use "
            "the raw landmarks, or choose a column of sizes as the variable."
        )
    if len(sample) and not sample.complete.any():
        raise MorphoError(
            "Every specimen has a missing or estimated landmark, so none has a measured centroid "
            "size. Use only the landmarks that they all preserve, or choose a column of sizes."
        )
    return np.where(sample.complete, compute_centroid_size(sample.coordinates), np.nan)


def _find_missing_codes(cells: tuple[str, ...], values: FloatArray) -> list[int]:
    """List the rows with a code such as 999, far above all other values."""
    rows = [
        row for row in np.flatnonzero(values >= 99).tolist() if _NINES.fullmatch(cells[row].strip())
    ]
    max_size = np.nanmax(np.delete(values, rows), initial=0)
    return [row for row in rows if 0 < _MIN_CODE_FACTOR * max_size < values[row]]


def _has_coded_zeros(sample: Sample, values: FloatArray) -> bool:
    """Return whether 0 means missing: it recurs in the table, and no size here approaches it."""
    sizes = values[values > 0]
    if not (values == 0).any() or not len(sizes) or np.quantile(sizes, 0.05) < np.median(sizes) / 3:
        return False
    return max(_count_zeros(sample), int((values == 0).sum())) >= _MIN_CODED_ZERO_COUNT


@cache_by_sample
def _count_zeros(sample: Sample) -> int:
    columns = (parse_column(sample.columns[title]).values for title in find_size_columns(sample))
    return sum(int((column == 0).sum()) for column in columns)
