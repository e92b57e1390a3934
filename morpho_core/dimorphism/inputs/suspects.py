"""Cells that no estimate uses until the user decides: invalid values and outliers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample

from .options import SuspectValues
from .outliers import OUTLIER_LEVEL, find_outliers
from .sizes import SizeColumn

# With many groups and variables, the level of each test falls so that their sum is this.
_FAMILY_LEVEL = 0.1


@dataclass(frozen=True)
class SuspectCell:
    """The cell at `row` of the column `title`. `reason` completes a sentence about `text`."""

    row: int
    title: str
    text: str
    reason: str
    is_outlier: bool


def find_suspect_cells(
    sample: Sample, columns: Sequence[SizeColumn], strata: Sequence[Hashable]
) -> list[SuspectCell]:
    """List the invalid cells, and the outliers among rows of equal `strata`, which None omits."""
    rows_by_stratum: dict[Hashable, list[int]] = {}
    for row, stratum in enumerate(strata):
        if stratum is not None:
            rows_by_stratum.setdefault(stratum, []).append(row)
    level = min(OUTLIER_LEVEL, _FAMILY_LEVEL / max(len(rows_by_stratum) * len(columns), 1))

    suspects = []
    for column in columns:
        for row, reason in column.problems.items():
            if strata[row] is not None:
                text = sample.columns[column.title][row]
                suspects.append(SuspectCell(row, column.title, text, reason, is_outlier=False))
        for rows in rows_by_stratum.values():
            sizes = column.sizes[rows]
            outlier_mask = find_outliers(sizes, column.exponent, level)
            for index in np.flatnonzero(outlier_mask).tolist():
                row, size = rows[index], float(sizes[index])
                cells = sample.columns.get(column.title)
                text = cells[row] if cells else f"{size:.4g}"
                reason = _describe_outlier(size, sizes[~outlier_mask], sizes)
                suspects.append(SuspectCell(row, column.title, text, reason, is_outlier=True))
    return suspects


def resolve_suspect_cells(
    sample: Sample, suspects: Sequence[SuspectCell], decision: SuspectValues
) -> str:
    """Return a sentence that records `decision`, or raise `MorphoError` if one is needed."""
    if not suspects:
        return ""
    if decision != "exclude":
        unresolved = [cell for cell in suspects if decision == "ask" or not cell.is_outlier]
        if unresolved:
            raise MorphoError(_format_question(sample, unresolved))
    cells = format_list(
        (f"{cell.text.strip()} in {cell.title} of {sample.names[cell.row]}" for cell in suspects),
        10,
    )
    verb = "was" if len(suspects) == 1 else "were"
    if decision == "exclude":
        return f"{format_count(len(suspects), 'suspect value')} {verb} left out: {cells}."
    return f"{format_count(len(suspects), 'outlying value')} {verb} kept: {cells}."


def _describe_outlier(size: float, inliers: FloatArray, sizes: FloatArray) -> str:
    if np.isnan(inliers).all():
        factor = _format_factor(float(np.nanmax(sizes)) / float(np.nanmin(sizes)))
        return f"is among values that differ {factor}-fold"
    return (
        f"is {_format_factor(size / float(np.nanmedian(inliers)))} times the median of the others"
    )


def _format_factor(factor: float) -> str:
    return f"{factor:,.0f}" if factor >= 9.95 else f"{factor:.2g}"


def _format_question(sample: Sample, suspects: Sequence[SuspectCell]) -> str:
    descriptions = []
    for index, cell in enumerate(suspects):
        description = f"“{cell.text}” ({sample.names[cell.row]}) {cell.reason}"
        if index == 0 or cell.title != suspects[index - 1].title:
            description = f"{'in' if index else 'In'} {cell.title}, {description}"
        descriptions.append(description)
    cells = "cell" if len(suspects) == 1 else format_count(len(suspects), "cell")
    if any(cell.is_outlier for cell in suspects):
        advice = (
            f"Check for a typing error or another unit. Correct the {cells}, or choose to keep or "
            "leave out outliers"
        )
    else:
        advice = f"Correct or empty the {cells}, or choose to leave out such cells"
    return f"{format_list(descriptions, 3)}. {advice} under Suspect values (--suspect-values)."
