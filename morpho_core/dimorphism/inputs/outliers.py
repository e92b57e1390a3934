"""Values that are more probably mistyped, or in another unit, than of the other sex."""

import numpy as np
from scipy.special import bdtr, stdtrit

from morpho_core.model.arrays import BoolArray, FloatArray

OUTLIER_LEVEL = 0.01
# A factor between adjacent sorted lengths. The sexes of no hominoid are so far apart.
_MIN_GAP_FACTOR = 2.0
# Factors from the mean of the other lengths: for outliers too few to be one sex, and for any.
_MIN_RARE_FACTOR, _MIN_COMMON_FACTOR = 1.3, 1.6
_MAX_RARE_PROBABILITY = 0.1
_MIN_TEST_SIZE = 5
_MIN_LONG_TAIL_SIZE = 30
# A moderate outlier is ignored in a sample so large that it raises the SD by less than this.
_MIN_SD_INFLATION = 1.2
# Where the logs vary more than this, their lower tail is long, and only a change of unit counts.
_MAX_LOG_NORMAL_SD, _MIN_UNIT_FACTOR = 0.15, 4.0


def find_outliers(sizes: FloatArray, exponent: int = 1, level: float = OUTLIER_LEVEL) -> BoolArray:
    """Return a mask of the outliers in one group's `sizes`, which may contain NaN.

    `exponent` is the power of length that the sizes represent. `level` is the significance level
    of the generalised extreme Studentised deviate test (Rosner 1983).
    """
    outlier_mask = np.zeros(len(sizes), bool)
    indices = np.flatnonzero(~np.isnan(sizes))
    logs = np.log(sizes[indices]) / exponent
    if len(logs) < 2 or np.ptp(logs) < np.log(_MIN_RARE_FACTOR):
        return outlier_mask
    detached_mask = _find_detached_values(logs)
    outlier_mask[indices] = detached_mask
    outlier_mask[indices[~detached_mask]] = _find_extreme_deviates(logs[~detached_mask], level)

    inlier_logs = logs[~outlier_mask[indices]]
    if len(inlier_logs) >= _MIN_LONG_TAIL_SIZE and inlier_logs.std() > _MAX_LOG_NORMAL_SD:
        depths = inlier_logs.min() - logs
        outlier_mask[indices[(depths > 0) & (depths < np.log(_MIN_UNIT_FACTOR))]] = False
    return outlier_mask


def _find_detached_values(logs: FloatArray) -> BoolArray:
    """Mask the values that a wide gap separates from the largest cluster; all, if two tie."""
    ranked = np.sort(logs)
    min_gap = np.log(_MIN_GAP_FACTOR)
    spacings = np.diff(ranked)
    clusters = np.split(ranked, np.flatnonzero(spacings > min_gap) + 1)
    largest = max(clusters, key=len)
    if len(largest) >= _MIN_TEST_SIZE:
        min_gap = max(min_gap, 3 * largest.std(ddof=1))
    labels = np.searchsorted(ranked[1:][spacings > min_gap], logs, side="right")
    counts = np.bincount(labels)
    if (counts == counts.max()).sum() > 1:
        return np.ones(len(logs), bool)
    return np.asarray(labels != counts.argmax())


def _find_extreme_deviates(logs: FloatArray, level: float) -> BoolArray:
    """Mask up to a quarter of the values, testing each against those nearer to the median."""
    size = len(logs)
    outlier_mask = np.zeros(size, bool)
    if size < _MIN_TEST_SIZE:
        return outlier_mask
    deviations = logs - np.median(logs)
    order = np.argsort(np.abs(deviations))
    deviations = deviations[order]

    outlier_counts = np.arange(1, size // 4 + 1)
    core_sizes = size - outlier_counts
    means = np.cumsum(deviations)[core_sizes - 1] / core_sizes
    squares = np.cumsum(deviations**2)[core_sizes - 1] - core_sizes * means**2
    sds = np.sqrt(np.maximum(squares, 0) / (core_sizes - 1))
    distances = np.abs(deviations[core_sizes] - means)

    critical_t = -stdtrit(core_sizes - 1, level / (2 * (core_sizes + 1)))
    is_significant = distances > critical_t * sds * np.sqrt(1 + 1 / core_sizes)
    is_rare = 2 * bdtr(outlier_counts, size, 0.5) <= _MAX_RARE_PROBABILITY
    is_influential = logs.std(ddof=1) > _MIN_SD_INFLATION * sds
    min_factors = np.where(is_rare & is_influential, _MIN_RARE_FACTOR, _MIN_COMMON_FACTOR)
    is_distant = distances > np.log(min_factors)
    outlier_count = outlier_counts[is_significant & is_distant].max(initial=0)
    outlier_mask[order[size - outlier_count :]] = True
    return outlier_mask
