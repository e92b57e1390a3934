"""The likelihood ratio of a two-sex mixture against a single normal distribution."""

import numpy as np

from morpho_core.model.arrays import FloatArray

_MAX_ITERATIONS = 40
_TOLERANCE = 1e-6
_MAX_LOG_ODDS = 200


def compute_likelihood_ratios(z: FloatArray, priors: FloatArray) -> FloatArray:
    """Return twice the log ratio for each row of `z`, given each specimen's P(male) in `priors`.

    The mixture is fitted by EM with squared extrapolation (SQUAREM), from three initial splits.
    """
    sample_count = len(z)
    thresholds = _find_initial_thresholds(z, priors)
    z = np.tile(z, (len(thresholds), 1))
    coefficients = 8 * np.stack([np.ones(thresholds.size), -thresholds.ravel()])

    bounds, active_indices = np.full(len(z), -np.inf), np.arange(len(z))
    for _ in range(_MAX_ITERATIONS):
        coefficients, new_bounds = _run_squarem_cycle(z, priors, coefficients)
        improving_mask = new_bounds - bounds[active_indices] > _TOLERANCE
        bounds[active_indices] = new_bounds
        if not improving_mask.any():
            break
        z, coefficients = z[improving_mask], coefficients[:, improving_mask]
        active_indices = active_indices[improving_mask]
    ratios: FloatArray = 2 * np.maximum(bounds.reshape(-1, sample_count).max(axis=0), 0)
    return ratios


def _find_initial_thresholds(z: FloatArray, priors: FloatArray) -> FloatArray:
    """Return (3, samples): the split at the expected male count, and the best one in each tail."""
    sample_count, sample_size = z.shape
    ranked = -np.sort(-z)
    male_counts = np.arange(1, sample_size)
    female_counts = sample_size - male_counts
    between_squares = np.cumsum(ranked, axis=1)[:, :-1] ** 2 / (male_counts * female_counts)
    tail_size = max(1, sample_size // 4)
    expected_male_count = np.clip(round(float(priors.sum())), 1, sample_size - 1)
    split_indices = np.stack(
        [
            np.full(sample_count, expected_male_count - 1),
            between_squares[:, :tail_size].argmax(axis=1),
            sample_size - 1 - tail_size + between_squares[:, -tail_size:].argmax(axis=1),
        ]
    )
    rows = np.arange(sample_count)
    return np.asarray((ranked[rows, split_indices] + ranked[rows, split_indices + 1]) / 2)


def _run_squarem_cycle(
    z: FloatArray, priors: FloatArray, coefficients: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Take two EM steps, and extrapolate from them wherever that raises the bound."""
    first_step, _ = _run_em_step(z, priors, coefficients)
    second_step, em_bounds = _run_em_step(z, priors, first_step)
    velocity = first_step - coefficients
    acceleration = second_step - 2 * first_step + coefficients
    step_length = np.clip(np.hypot(*velocity) / (np.hypot(*acceleration) + 1e-300), 1, 1000)
    target = coefficients + 2 * step_length * velocity + step_length**2 * acceleration
    extrapolated, bounds = _run_em_step(z, priors, target)
    return np.where(bounds > em_bounds, extrapolated, second_step), np.maximum(bounds, em_bounds)


def _run_em_step(
    z: FloatArray, priors: FloatArray, coefficients: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The next slope and intercept of the log odds on z, and a lower bound on their log ratio."""
    sample_size = z.shape[1]
    log_odds = coefficients[0, :, None] * z + coefficients[1, :, None]
    log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS, out=log_odds)
    memberships = priors * np.exp(log_odds)
    normalizer = memberships + (1 - priors)
    memberships /= normalizer
    male_fraction, moment = (
        memberships.sum(axis=1) / sample_size,
        np.vecdot(memberships, z) / sample_size,
    )
    difference = np.maximum(moment, 0) / np.maximum(male_fraction * (1 - male_fraction), 1e-9)
    variance = np.maximum(1 - difference * moment, 1e-15)
    divergence = np.vecdot(memberships, log_odds) - np.log(normalizer).sum(axis=1)
    slope = difference / variance
    intercept = slope * difference * (male_fraction - 0.5)
    return np.array([slope, intercept]), -sample_size / 2 * np.log(variance) - divergence
