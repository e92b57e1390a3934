"""Detecting specimens of outlying size, such as those measured in another unit."""

from collections.abc import Iterator, Sequence

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.table import format_significant

from .repairs import Finding, Repair, build_exclusion

# Between µm, mm, cm, m and inches.
UNIT_FACTORS = (10.0, 1000.0, 25.4, 100.0, 1e4, 2.54, 1e6)
# Sorted sizes split into clusters at this ratio, if they are this many standard deviations apart.
_MIN_SIZE_RATIO = 1.7
_MIN_STANDARD_DEVIATIONS = 4.0
# Up to this ratio, a separate group or a small sample may be a larger or smaller taxon.
_MAX_TAXON_RATIO = 5.0
_MAX_FACTOR_COUNT = 3


def check_sizes(
    names: Sequence[str],
    groups: Sequence[str],
    sizes: FloatArray,
    is_reference: BoolArray,
    reference_label: str,
) -> Iterator[Finding]:
    """Compare `sizes`, which may be NaN, with the largest cluster of the `is_reference` rows."""
    rows = np.flatnonzero(sizes > 0)
    if not is_reference[rows].any():
        return
    rows = rows[np.argsort(sizes[rows])]
    log_sizes = np.log(sizes, out=np.zeros_like(sizes), where=sizes > 0)
    is_break = np.diff(log_sizes[rows]) > np.log(_MIN_SIZE_RATIO)
    clusters = np.split(rows, np.flatnonzero(is_break) + 1)
    main_cluster = max(clusters, key=lambda cluster: (is_reference[cluster].sum(), -cluster.min()))
    median_log_size, deviation = np.median(log_sizes[main_cluster]), log_sizes[main_cluster].std()
    main_groups = {groups[row] for row in main_cluster.tolist()}
    for cluster in clusters:
        log_distance = np.abs(log_sizes[cluster] - median_log_size).min()
        if cluster is main_cluster or log_distance < _MIN_STANDARD_DEVIATIONS * deviation:
            continue
        log_ratio = median_log_size - np.median(log_sizes[cluster])
        tolerance = max(4 * deviation, 0.15 if len(main_cluster) > 4 else 0.35)
        factors = _find_unit_factors(log_ratio, tolerance)
        for row in cluster.tolist():
            is_other_taxon = bool(groups[row]) and groups[row] not in main_groups
            may_be_other_taxon = is_other_taxon or not is_reference[row] or len(main_cluster) < 4
            if may_be_other_taxon and abs(log_ratio) < np.log(_MAX_TAXON_RATIO):
                continue
            if is_other_taxon and not factors and abs(log_ratio) < 2 * np.log(_MAX_TAXON_RATIO):
                continue
            ratio = float(np.exp(log_sizes[row] - median_log_size))
            yield _report_size(names[row], ratio, factors, reference_label)


def _find_unit_factors(log_ratio: float, tolerance: float) -> list[float]:
    """Return the unit factors that explain `log_ratio` within `tolerance`, the closest first."""
    errors = {factor: abs(np.log(factor) - abs(log_ratio)) for factor in UNIT_FACTORS}
    # Sizes seldom differ tenfold in nature, so the larger factors get a wider tolerance.
    matches = [
        factor
        for factor, error in errors.items()
        if error < tolerance or (factor > _MAX_TAXON_RATIO and error < 0.45)
    ]
    return [
        factor if log_ratio > 0 else 1 / factor
        for factor in sorted(matches, key=errors.__getitem__)
    ]


def _report_size(name: str, ratio: float, factors: list[float], reference_label: str) -> Finding:
    direction = "larger" if ratio > 1 else "smaller"
    size = f"{format_significant(max(ratio, 1 / ratio))} times {direction}"
    repairs = []
    for factor in factors[:_MAX_FACTOR_COUNT]:
        title = f"Multiply by {factor:,.10g}" if factor > 1 else f"Divide by {1 / factor:,.10g}"
        repairs.append(Repair(title, name, (factor, factor, factor)))
    if not factors:
        meaning = "which matches no change of unit. Unless it really is so, its scale is wrong."
    elif len(factors) == 1:
        meaning = "as if measured in another unit."
    else:
        meaning = "as if measured in another unit. Several would fit: look up which it was."
    message = f"It is {size} than {reference_label}, {meaning}"
    return Finding("scale", name, message, (*repairs, build_exclusion(name)))
