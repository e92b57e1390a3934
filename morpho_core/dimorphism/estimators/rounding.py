"""Coarse rounding, whose heaps of equal values would pass for sexes in the test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from morpho_core.model.arrays import BoolArray, FloatArray

# A step of more than this many SDs invalidates the tabulated null distribution.
_MIN_COARSE_STEP_SDS = 0.8
# Rounding more values costs power, so it is reserved for what inflates false positives: a step
# of at least this many SDs, whose square times the rounded fraction reaches the second value.
_MIN_MIXED_STEP_SDS, _MIN_HEAPING_STRENGTH = 1.1, 0.7
# People round to 1 or 5 in some decimal place. These are the largest steps, relative to the mean.
_MAX_RELATIVE_STEPS = {1: 0.35, 5: 0.12}
# An excess of round values counts at this p-value, or at the second if most values are round.
_HEAPING_LEVEL, _MAJORITY_HEAPING_LEVEL = 0.02, 0.2


@dataclass(frozen=True)
class RoundingModel:
    """A group with this mean and SD, whose sizes are 1 plus or minus a whole number of steps."""

    mean: float
    sd: float
    step: float

    def simulate_logs(self, deviates: FloatArray) -> FloatArray:
        """Round samples of normal `deviates`, dropping those with under three distinct values."""
        sizes = self.mean * np.exp(deviates * self.sd / self.mean)
        steps = np.round((sizes - 1) / self.step)
        estimable_mask = np.count_nonzero(np.diff(np.sort(steps)), axis=1) >= 2
        logs: FloatArray = np.log(np.maximum(1 + steps[estimable_mask] * self.step, self.step / 2))
        return logs


def detect_coarse_rounding(sizes: FloatArray) -> RoundingModel | None:
    """Return the null model if all `sizes` lie on a coarse grid, in any unit."""
    sizes = sizes / sizes.max()
    differences = np.diff(np.unique(sizes.round(9)))
    step, sd = float(differences.min(initial=1)), float(sizes.std(ddof=1))
    has_ties, steps = len(differences) + 1 < len(sizes), differences / step
    if (
        not has_ties
        or step < _MIN_COARSE_STEP_SDS * sd
        or np.abs(steps - steps.round()).max() > 1e-3
    ):
        return None
    # Sheppard's correction subtracts the variance that rounding adds.
    unrounded_sd = np.sqrt(max(sd**2 - step**2 / 12, step**2 / 9))
    return RoundingModel(float(sizes.mean()), float(unrounded_sd), step)


def detect_mixed_rounding(sizes: FloatArray) -> float | None:
    """Return the coarse step to which some, but not all, of `sizes` were rounded."""
    mean, sd = float(sizes.mean()), float(np.std(sizes / sizes.max(), ddof=1) * sizes.max())
    exponent = int(np.floor(np.log10(mean)))
    steps = [
        (digit * 10.0**power, max_fraction * mean)
        for power in range(exponent, exponent - 6, -1)
        for digit, max_fraction in sorted(_MAX_RELATIVE_STEPS.items(), reverse=True)
    ]
    resolution = next((step for step, _ in steps if _is_multiple(sizes, step).all()), steps[-1][0])
    for step, max_step in steps:
        if step <= resolution or not _MIN_MIXED_STEP_SDS * sd <= step <= max_step:
            continue
        round_count = int(_is_multiple(sizes, step).sum())
        level = _MAJORITY_HEAPING_LEVEL if round_count >= 0.7 * len(sizes) else _HEAPING_LEVEL
        chance = resolution / step
        rounded_fraction = (round_count / len(sizes) - chance) / (1 - chance)
        is_strong = rounded_fraction * (step / sd) ** 2 >= _MIN_HEAPING_STRENGTH
        if is_strong and round_count >= 3 and bdtrc(round_count - 1, len(sizes), chance) < level:
            return step
    return None


def round_to_step(sizes: FloatArray, step: float) -> FloatArray:
    """Round `sizes` to multiples of `step`, sending exact halves alternately down and up."""
    steps = sizes / step
    half_indices = np.flatnonzero(np.abs(steps % 1 - 0.5) < 1e-9)
    half_indices = half_indices[np.argsort(steps[half_indices], kind="stable")]
    steps[half_indices] += np.resize([-0.25, 0.25], len(half_indices))
    return np.asarray(np.maximum(steps.round(), 1) * step)


def _is_multiple(sizes: FloatArray, step: float) -> BoolArray:
    steps = sizes / step
    return np.asarray(np.abs(steps - steps.round()) < 1e-6)
