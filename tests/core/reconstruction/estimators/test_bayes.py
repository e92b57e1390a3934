import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.stats import multivariate_t

import morpho_core as mc
from morpho_core.reconstruction.estimators import bayes
from morpho_core.reconstruction.estimators.bayes import LandmarkPosterior, compute_posterior
from morpho_core.reconstruction.estimators.conditioning import (
    CovarianceConditioning,
    PrecisionConditioning,
)
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.shape_prior import CANDIDATE_MODELS
from morpho_core.reconstruction.estimators.uncertainty import Uncertainty
from tests.simulated import mask_landmarks, simulate_population


@pytest.mark.parametrize("form", [CovarianceConditioning, PrecisionConditioning])
def test_conditioning_matches_dense_formulas(form):
    rng = np.random.default_rng(0)
    prior = AlignedReference.from_coordinates(simulate_population(rng, 8)).prior
    indices, identity = np.arange(17), np.eye(51)
    missing_mask = np.isin(indices, [0, 7, 13])
    missing, observed = missing_mask.repeat(3), ~missing_mask.repeat(3)
    residuals = rng.normal(0, 0.03, observed.sum())
    conditioning = form(prior, missing_mask)
    (log_evidence,), (offsets,), _ = conditioning.predict_missing(residuals[None])

    basis = prior.similarity_basis.reshape(51, -1)
    complement = null_space(basis[observed].T)
    pose_map = basis[missing] @ np.linalg.pinv(basis[observed])
    contrast = identity[missing] - pose_map @ identity[observed]
    covariances = prior.compute_covariances(range(len(CANDIDATE_MODELS)), indices, indices)
    log_densities = []
    for index, covariance in enumerate(covariances):
        observed_covariance = complement.T @ covariance[observed][:, observed] @ complement
        cross_covariance = contrast @ covariance[:, observed] @ complement
        gain = cross_covariance @ np.linalg.inv(observed_covariance)
        assert offsets[index] == pytest.approx((pose_map + gain @ complement.T) @ residuals)
        expected = contrast @ covariance @ contrast.T - gain @ cross_covariance.T
        assert conditioning.compute_covariance(index) == pytest.approx(expected, abs=1e-12)
        distribution = multivariate_t(shape=observed_covariance, df=prior.degrees_of_freedom)
        log_densities.append(distribution.logpdf(complement.T @ residuals))
    log_densities += np.log([model.prior_weight for model in CANDIDATE_MODELS])
    assert np.diff(log_evidence) == pytest.approx(np.diff(log_densities))


@pytest.mark.parametrize("dimensions", [2, 3])
def test_uncertainty_matches_simulated_t_distribution(dimensions):
    rng = np.random.default_rng(1)
    factor = rng.normal(size=(dimensions, dimensions))
    uncertainty = Uncertainty((factor @ factor.T)[None], np.array(7.0))
    offsets = multivariate_t(shape=factor @ factor.T, df=7).rvs(100_000, rng)
    mean_length = np.linalg.norm(offsets, axis=1).mean()
    assert uncertainty.compute_expected_errors()[0] == pytest.approx(mean_length, rel=0.01)
    assert uncertainty.contains_offsets(offsets, 0.9).mean() == pytest.approx(0.9, abs=0.005)
    vertices = uncertainty.compute_semi_axes(0.9)[0]
    assert uncertainty.contains_offsets(0.999 * vertices, 0.9).all()
    assert not uncertainty.contains_offsets(1.001 * vertices, 0.9).any()


def test_draws_match_ellipsoid_coverage():
    rng = np.random.default_rng(2)
    truth, *others = simulate_population(rng, 12)
    missing = np.isin(np.arange(17), [0, 6, 13])
    posterior = compute_posterior(
        mask_landmarks(truth, missing),
        missing,
        AlignedReference.from_coordinates(np.array(others)).prior,
    )
    offsets = posterior.draw_samples(4000, rng) - posterior.estimate
    assert posterior.compute_uncertainty().contains_offsets(offsets, 0.95).mean() == pytest.approx(
        0.95, abs=0.015
    )


def test_single_model_matches_model_average_for_many_landmarks():
    rng = np.random.default_rng(3)
    truth, *others = simulate_population(rng, 15, pairs=170, midline=20)
    missing = np.arange(360) % 9 == 0
    points, prior = (
        mask_landmarks(truth, missing),
        AlignedReference.from_coordinates(np.array(others)).prior,
    )
    single_model, model_average = (
        compute_posterior(points, missing, prior),
        LandmarkPosterior(points, CovarianceConditioning(prior, missing)),
    )
    single_error, average_error = (
        np.linalg.norm(posterior.estimate - truth[missing], axis=1).mean()
        for posterior in (single_model, model_average)
    )
    assert single_error < 1.15 * average_error
    expected_errors = single_model.compute_uncertainty().compute_expected_errors()
    assert expected_errors.mean() == pytest.approx(single_error, rel=0.5)


def test_dense_landmarks_far_from_the_gap_change_little(monkeypatch):
    truth, *others = simulate_population(np.random.default_rng(0), 15, pairs=190, midline=20)
    damaged = truth.copy()
    damaged[np.linalg.norm(truth - truth[0], axis=1).argsort()[:60]] = np.nan
    expected = mc.reconstruct(damaged, others)
    monkeypatch.setattr(bayes, "_MAX_CONDITIONING_LANDMARKS", 220)
    monkeypatch.setattr(bayes, "_DISTANT_LANDMARK_COUNT", 55)
    actual = mc.reconstruct(damaged, others)
    shifts = np.linalg.norm(actual.sample.coordinates - expected.sample.coordinates, axis=2)
    assert 0 < shifts.sum() < 0.5 * expected.expected_error.sum()
    assert actual.expected_error.sum() == pytest.approx(expected.expected_error.sum(), rel=0.15)
