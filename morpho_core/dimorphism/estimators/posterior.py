"""The pdPeak estimate of Sasaki et al. (2021), by quadrature instead of sampling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.versioning import stored_as
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL

from .calibration import run_one_group_test
from .classical import log_sd_to_cv, validate_sizes
from .joint import JointDensity, standardize_logs
from .marginal import Intervals, MarginalDensity, transform_axis
from .prior import SexPrior

MIN_VALUES = 4
MAX_VALUES = 10_000
# An upper limit beyond this many ranges of the logs is set by the flat prior, not by the data.
_MAX_BOUND_IN_RANGES = 1.5
_QUANTILES, _QUANTILE_WEIGHTS = np.polynomial.legendre.leggauss(48)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """The posterior distribution of a population's male/female ratio and within-sex variation.

    `pdpeak` returns it.

    Attributes
    ----------
    values : ndarray, shape (n,)
        The sizes used, without the missing ones.
    prior : SexPrior
        The prior on the specimens' sexes.
    log_ratio, log_sd : MarginalDensity
        The marginal densities of the difference between the sexes' mean logs, and of the
        within-sex SD of the logs.
    p_male : ndarray, shape (specimens,)
        The posterior probability of being male, for each value given; NaN where it was missing.
    likelihood_ratio : float
        Twice the log likelihood ratio of two sexes against one log-normal group.
    p_one_group : float
        The p-value of that ratio, never below 0.001.
    rounding_step : float or None
        The coarse step to which all values were rounded for the test, if some or all already were.
    """

    values: Annotated[FloatArray, stored_as("values")]
    prior: Annotated[SexPrior, stored_as("prior")]
    log_ratio: Annotated[MarginalDensity, stored_as("log_ratio")]
    log_sd: Annotated[MarginalDensity, stored_as("log_sd")]
    p_male: Annotated[FloatArray, stored_as("p_male")]
    likelihood_ratio: Annotated[float, stored_as("likelihood_ratio")]
    p_one_group: Annotated[float, stored_as("p_one_group")]
    rounding_step: Annotated[float | None, stored_as("rounding_step")] = None

    def __repr__(self) -> str:
        return f"<Posterior: N = {self.n}, ratio {self.ratio:.3f}, wsxCV {self.wsx_cv:.1%}>"

    @property
    def n(self) -> int:
        """The number of values used."""
        return len(self.values)

    @property
    def ratio(self) -> float:
        """The ratio of the geometric means, male over female, at the posterior mode."""
        return float(np.exp(self.log_ratio.peak))

    @property
    def wsx_cv(self) -> float:
        """The within-sex coefficient of variation, as a fraction."""
        return float(log_sd_to_cv(self.log_sd.peak))

    @property
    def rd(self) -> float:
        """The distance between the sexes' means, in female SDs."""
        return (self.ratio - 1) / self.wsx_cv

    @property
    def rejects_one_group(self) -> bool:
        """Whether the test against a single group is significant."""
        return self.p_one_group <= SIGNIFICANCE_LEVEL

    @property
    def is_bounded(self) -> bool:
        """Whether the data, and not the flat prior, set the upper 95% limit of the ratio."""
        upper_limit = self.log_ratio.compute_hdi(0.95)[-1][1]
        return bool(upper_limit <= _MAX_BOUND_IN_RANGES * np.ptp(np.log(self.values)))

    def ratio_hdi(self, level: float = 0.95) -> Intervals:
        """Compute the highest-density interval of the ratio, on the log scale.

        Parameters
        ----------
        level : float, default 0.95
            The probability inside the interval.

        Returns
        -------
        list of (float, float)
            The lower and upper limit of each part: a bimodal density can give several.
        """
        with np.errstate(over="ignore"):
            return [(low, high) for low, high in np.exp(self.log_ratio.compute_hdi(level)).tolist()]

    def wsx_cv_hdi(self, level: float = 0.95) -> Intervals:
        """Compute the highest-density interval of the within-sex CV.

        Parameters
        ----------
        level : float, default 0.95
            The probability inside the interval.

        Returns
        -------
        list of (float, float)
            The lower and upper limit of each part, as fractions.
        """
        return [(low, high) for low, high in log_sd_to_cv(self.log_sd.compute_hdi(level)).tolist()]

    def probability_above(self, other: float | Posterior) -> float:
        """Compute the posterior probability that the ratio exceeds another.

        Parameters
        ----------
        other : float or Posterior
            A fixed ratio, or the posterior of an independent sample.

        Returns
        -------
        float
            The probability. It mostly reflects the flat prior unless `is_bounded` is true.
        """
        if isinstance(other, Posterior):
            return self.log_ratio.compute_exceedance_probability(other.log_ratio)
        return float(1 - self.log_ratio.evaluate_cdf(np.log(max(other, 1))))

    @property
    def male_fraction(self) -> float:
        """The expected fraction of males among these specimens."""
        return float(np.nanmean(self.p_male))

    def compute_sex_means(self) -> tuple[float, float]:
        """Return the female and male geometric means at the posterior mode."""
        female = np.exp(np.log(self.values).mean() - self.male_fraction * self.log_ratio.peak)
        return float(female), float(female * self.ratio)

    def evaluate_joint_density(self, log_ratios: FloatArray, log_sds: FloatArray) -> FloatArray:
        """Evaluate the density on a grid of shape (len(log_ratios), len(log_sds))."""
        joint, log_sd, log_total = self._joint
        differences, sds = log_ratios[:, None] / log_sd, log_sds / log_sd
        density: FloatArray = np.exp(
            joint.evaluate_log_density(differences, np.log(sds)) - log_total
        )
        return density

    @cached_property
    def _joint(self) -> tuple[JointDensity, float, float]:
        z, log_sd = standardize_logs(np.log(self.values))
        joint = JointDensity(z[None], self.prior)
        peak = np.array([self.log_ratio.peak])
        log_density = joint.evaluate_log_difference_density(peak / log_sd)
        log_total = log_density - np.log(self.log_ratio.evaluate_pdf(peak))
        return joint, float(log_sd), float(log_total[0] + np.log(log_sd))


def pdpeak(
    values: ArrayLike,
    *,
    p_male: ArrayLike | None = None,
    male_share: float = 0.5,
    share_sd: float = 0.0,
    progress: Progress = SILENT,
) -> Posterior:
    """Compute the posterior of the male/female ratio from sizes of unknown sex.

    The values are used as given: `estimate_dimorphism` also checks them for outliers.

    Parameters
    ----------
    values : array_like, shape (specimens,)
        Positive sizes in one unit, one for each individual, NaN where missing. At least four are
        needed, three of them different.
    p_male : array_like, shape (specimens,), optional
        Each specimen's probability of being male, from evidence other than its size: 1 or 0
        where the sex is known, NaN where it is not. By default no sex is known.
    male_share : float, default 0.5
        The fraction of males in the population.
    share_sd : float, default 0
        The SD of a beta prior on `male_share`; 0 fixes it.
    progress : Progress, optional
        Receives progress, and can cancel the computation.

    Returns
    -------
    Posterior
        The modes, intervals, each specimen's probability of being male, and the test.

    References
    ----------
    Sasaki et al. (2021), PNAS 118: e2113943118.

    Examples
    --------
    >>> import morpho_core as mc
    >>> round(mc.pdpeak([9.8, 10.1, 10.3, 10.0, 12.1, 11.8, 12.4, 12.0]).ratio, 2)
    1.2
    """
    all_sizes = validate_sizes(values)
    present_mask = ~np.isnan(all_sizes)
    try:
        evidence = np.full(all_sizes.shape, 0.5) if p_male is None else np.asarray(p_male, float)
    except TypeError, ValueError:
        raise MorphoError("In p_male, write 1 for a male, 0 for a female, or NaN.") from None
    if evidence.shape != all_sizes.shape:
        raise MorphoError(f"There are {len(all_sizes)} values, but {evidence.size} of p_male.")
    sizes = all_sizes[present_mask]
    validate_estimable(sizes)
    prior = SexPrior(
        np.where(np.isnan(evidence), 0.5, evidence)[present_mask], male_share, share_sd
    )
    z, log_sd = standardize_logs(np.log(sizes))
    joint = JointDensity(z[None], prior, progress=progress)

    progress(0, "Summing over the sexes")
    centre, width = (float(array[0]) for array in joint.find_best_split())
    bounds = np.arcsinh((np.array([0, joint.compute_difference_limit()[0]]) - centre) / width)
    difference_marginal = MarginalDensity.from_log_density(
        lambda u: joint.evaluate_log_difference_density(transform_axis(u, centre, width)),
        tuple(bounds),
        centre,
        width,
    )
    progress(0.4)
    sd_marginal = MarginalDensity.from_log_density(
        lambda u: joint.evaluate_log_sd_density(u, difference_marginal.support),
        joint.compute_log_sd_range(),
        None,
        1.0,
    )
    progress(0.6)
    male_probabilities = np.full(all_sizes.shape, np.nan)
    male_probabilities[present_mask] = joint.compute_male_probabilities(
        difference_marginal.compute_quantile((_QUANTILES + 1) / 2), _QUANTILE_WEIGHTS / 2
    )
    test = run_one_group_test(sizes, prior, progress.create_subrange(0.7, 1))
    return Posterior(
        values=sizes,
        prior=prior,
        log_ratio=replace(
            difference_marginal, centre=float(centre * log_sd), scale=float(width * log_sd)
        ),
        log_sd=replace(sd_marginal, scale=float(log_sd)),
        p_male=male_probabilities,
        likelihood_ratio=test.likelihood_ratio,
        p_one_group=test.p_value,
        rounding_step=test.rounding_step,
    )


def validate_estimable(sizes: FloatArray) -> None:
    """Raise `MorphoError` unless the posterior of `sizes` is proper and within the size limit."""
    if len(sizes) < MIN_VALUES:
        verb = "is" if len(sizes) == 1 else "are"
        raise MorphoError(
            f"There {verb} {format_count(len(sizes), 'value')}, and at least four are needed: "
            "with fewer, any ratio at all could have produced them."
        )
    if len(sizes) > MAX_VALUES:
        raise MorphoError(f"{len(sizes):,} values are past the limit of {MAX_VALUES:,}.")
    # Values that differ only by a rounding error are the same measurement.
    if np.count_nonzero(np.diff(np.sort(np.log(sizes))) > 1e-9) < 2:
        raise MorphoError(
            "At least three different values are needed: with fewer, nothing shows how much size "
            "varies within a sex."
        )
