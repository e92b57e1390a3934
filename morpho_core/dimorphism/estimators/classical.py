"""The classical estimators of dimorphism, and descriptive statistics.

The ratio estimators take one sample, or many of one size along the last axis.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, softmax

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import fill_masked_values
from morpho_core.model.versioning import stored_as

_MIN_SKEW_TEST_SIZE = 8


def validate_sizes(values: ArrayLike) -> FloatArray:
    """Return `values` as a 1D array of positive sizes, with NaN where one is missing."""
    try:
        sizes = np.array(fill_masked_values(values), dtype=float)
    except (TypeError, ValueError) as error:
        raise MorphoError(f"Every size must be a number, or NaN where missing: {error}.") from None
    if sizes.ndim == 2 and 1 in sizes.shape:
        sizes = sizes.ravel()
    if sizes.ndim != 1:
        raise MorphoError(f"Give the sizes as one list, not with the shape {sizes.shape}.")
    invalid_indices = np.flatnonzero((sizes <= 0) | np.isinf(sizes))
    if len(invalid_indices):
        index = invalid_indices[0]
        raise MorphoError(
            f"Value {index + 1} is {sizes[index]:g}, but a size is a number above zero. "
            "Correct it, or put NaN if it is missing."
        )
    return sizes


def log_sd_to_cv(log_sd: ArrayLike) -> FloatArray:
    """Convert the SD of the logs of a log-normal size to its CV."""
    with np.errstate(over="ignore"):
        return np.asarray(np.sqrt(np.expm1(np.square(log_sd))))


def cv_to_log_sd(cv: ArrayLike) -> FloatArray:
    """Convert the CV of a log-normal size to the SD of its logs."""
    return np.asarray(np.sqrt(np.log1p(np.square(cv))))


def estimate_mm_ratio(sizes: FloatArray, geometric: bool = False) -> FloatArray:
    """MM: the mean of the values above the mean, over the mean of the rest."""
    x = np.log(sizes) if geometric else sizes
    mean = x.mean(axis=-1, keepdims=True)
    # A value that equals the mean is not above it, however the mean was rounded.
    above_mask = x > mean + 1e-12 * (1 if geometric else mean)
    male_counts, excess = above_mask.sum(axis=-1), np.sum((x - mean) * above_mask, axis=-1)
    upper = mean[..., 0] + excess / np.maximum(male_counts, 1)
    lower = mean[..., 0] - excess / (x.shape[-1] - male_counts)
    return np.asarray(np.exp(upper - lower) if geometric else upper / lower)


def estimate_bdi_ratio(sizes: FloatArray, geometric: bool = False) -> FloatArray:
    """BDI: the ratio at each split of the sorted values, averaged with binomial weights."""
    x = np.sort(np.log(sizes) if geometric else sizes)
    female_counts = np.arange(1, x.shape[-1])
    male_counts = female_counts[::-1]
    sums = np.cumsum(x, axis=-1)
    lower, upper = sums[..., :-1] / female_counts, (sums[..., -1:] - sums[..., :-1]) / male_counts
    weights = softmax(-gammaln(female_counts + 1) - gammaln(male_counts + 1))
    return np.asarray(np.exp((upper - lower) @ weights) if geometric else upper / lower @ weights)


def estimate_cvm_ratio(sizes: FloatArray) -> FloatArray:
    """CVM: Plavcan's (1994) regression of the log ratio on the CV in percent."""
    return np.asarray(np.exp(-0.047 + 2.14 * sizes.std(axis=-1, ddof=1) / sizes.mean(axis=-1)))


@dataclass(frozen=True)
class ClassicalEstimates:
    """The classical estimates and descriptive statistics of one sample. CVs are fractions.

    `mom_ratio` and `mom_wsx_cv` are None for a kurtosis above 3, and `skewness_p` below eight
    values. `skewness` is that of the logs.
    """

    mm: Annotated[float, stored_as("mm")]
    bdi: Annotated[float, stored_as("bdi")]
    cvm: Annotated[float, stored_as("cvm")]
    mom_ratio: Annotated[float | None, stored_as("mom_ratio")]
    mom_wsx_cv: Annotated[float | None, stored_as("mom_wsx_cv")]
    mean: Annotated[float, stored_as("mean")]
    sd: Annotated[float, stored_as("sd")]
    cv: Annotated[float, stored_as("cv")]
    cv_corrected: Annotated[float, stored_as("cv_corrected")]
    skewness: Annotated[float, stored_as("skewness")]
    skewness_p: Annotated[float | None, stored_as("skewness_p")]


def dimorphism_estimates(values: ArrayLike, *, geometric: bool = False) -> ClassicalEstimates:
    """Estimate the male/female ratio by MM, BDI, CVM and the method of moments.

    The values are used as given: `estimate_dimorphism` also checks them for outliers.

    Parameters
    ----------
    values : array_like, shape (specimens,)
        Positive sizes in one unit, NaN where missing. At least two must differ.
    geometric : bool, default False
        Use geometric means in MM and BDI, as the R package dimorph does.

    Returns
    -------
    ClassicalEstimates
        The ratios `mm`, `bdi`, `cvm` and `mom_ratio`, and descriptive statistics.

    References
    ----------
    Godfrey et al. (1993) for MM, Reno et al. (2003) for BDI, and Plavcan (1994) for CVM.

    Examples
    --------
    >>> import morpho_core as mc
    >>> round(mc.dimorphism_estimates([9, 11, 14, 16]).mm, 2)
    1.5
    """
    sizes = validate_sizes(values)
    sizes = sizes[~np.isnan(sizes)]
    if len(np.unique(sizes)) < 2:
        raise MorphoError("At least two different values are needed.")
    logs = np.log(sizes)
    log_sd = logs.std()
    z = (logs - logs.mean()) / log_sd
    kurtosis = np.mean(z**4)
    mom_ratio = mom_wsx_cv = None
    if kurtosis <= 3:
        # The between-sex fraction of the SD, in an even mixture with this kurtosis.
        between_fraction = min(1, (1.5 - kurtosis / 2) ** 0.25)
        mom_ratio = float(np.exp(2 * between_fraction * log_sd))
        mom_wsx_cv = float(log_sd_to_cv(log_sd * np.sqrt(1 - between_fraction**2)))
    # Relative to the largest, so that no square overflows or underflows.
    max_size = sizes.max()
    sizes = sizes / max_size
    cv = float(sizes.std(ddof=1) / sizes.mean())
    return ClassicalEstimates(
        mm=float(estimate_mm_ratio(sizes, geometric)),
        bdi=float(estimate_bdi_ratio(sizes, geometric)),
        cvm=float(estimate_cvm_ratio(sizes)),
        mom_ratio=mom_ratio,
        mom_wsx_cv=mom_wsx_cv,
        mean=float(max_size * sizes.mean()),
        sd=float(max_size * sizes.std(ddof=1)),
        cv=cv,
        cv_corrected=cv * (1 + 1 / (4 * len(sizes))),
        skewness=float(np.mean(z**3)),
        skewness_p=_compute_skewness_p(z),
    )


def _compute_skewness_p(values: FloatArray) -> float | None:
    """Return the p-value of D'Agostino's two-sided test, or None below its minimum sample size."""
    if len(values) < _MIN_SKEW_TEST_SIZE:
        return None
    # D'Agostino (1970). `scipy.stats.skewtest` would add 0.3 s of imports to every command.
    count, deviations = len(values), values - values.mean()
    skewness = np.mean(deviations**3) / np.mean(deviations**2) ** 1.5
    standardized = skewness * np.sqrt((count + 1) * (count + 3) / (6 * (count - 2)))
    kurtosis = 3.0 * (count**2 + 27 * count - 70) * (count + 1) * (count + 3)
    kurtosis /= (count - 2) * (count + 5) * (count + 7) * (count + 9)
    squared_w = np.sqrt(2 * (kurtosis - 1)) - 1
    z_score = np.arcsinh(standardized * np.sqrt((squared_w - 1) / 2)) / np.sqrt(
        np.log(squared_w) / 2
    )
    return math.erfc(abs(z_score) / math.sqrt(2))
