import numpy as np
import pytest
from scipy.optimize import minimize

from morpho_core.dimorphism.estimators.calibration import compute_one_group_p, simulate_null
from morpho_core.dimorphism.estimators.joint import standardize_logs
from morpho_core.dimorphism.estimators.likelihood_ratio import compute_likelihood_ratios
from morpho_core.dimorphism.estimators.prior import SexPrior


@pytest.mark.parametrize("priors", [[0.5] * 9, [0.7] * 9, [1, 0, 0.9, *[0.5] * 6]])
def test_likelihood_ratio_matches_numerical_optimum(priors):
    priors = np.array(priors)
    z, _ = standardize_logs(np.random.default_rng(1).standard_normal((4, 9)))

    def compute_negative_log_likelihood(parameters, x):
        female, difference, sd = parameters
        densities = np.exp(-(((x - [[female + difference], [female]]) / sd) ** 2) / 2) / sd
        return -np.log(priors * densities[0] + (1 - priors) * densities[1] + 1e-300).sum()

    bounds = [(-4, 4), (0, 6), (0.05, 2)]
    for x, actual in zip(z, compute_likelihood_ratios(z, priors), strict=True):
        starts = ([female, 1.8, 0.5] for female in (-2, -0.9, -0.2))
        best = min(
            minimize(compute_negative_log_likelihood, start, args=(x,), bounds=bounds).fun
            for start in starts
        )
        assert actual == pytest.approx(max(9 - 2 * best, 0), abs=2e-3)


@pytest.mark.parametrize(
    "prior",
    [
        *(SexPrior(np.full(size, 0.5)) for size in (4, 11, 30)),
        SexPrior(np.array([1, 0, 0.8, *[0.5] * 5]), 0.6),
    ],
)
def test_false_positive_rate_is_nominal(prior):
    p = compute_one_group_p(simulate_null(prior.compute_probabilities(), 8000, seed=7), prior)
    assert 0.04 < np.mean(p <= 0.05) < 0.06
    assert np.mean(p <= 0.3) == pytest.approx(0.3, abs=0.02)
