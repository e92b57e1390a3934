"""Each shortcut for large or many inputs gives the result of the plain computation."""

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.reconstruction.completion import estimation
from morpho_core.reconstruction.estimators import conditioning, regression
from morpho_core.reconstruction.estimators.reference import AlignedReference
from tests.simulated import mask_landmarks, simulate_population


@pytest.mark.parametrize("method", ["bayes", "tps"])
def test_stacked_specimens_match_single_ones(monkeypatch, method):
    rng = np.random.default_rng(0)
    forms = simulate_population(rng, 30)
    damaged = forms[:12].copy()
    for index, points in enumerate(damaged):
        points[rng.permutation(len(points))[: 1 + index % 3]] = np.nan
    damaged[0, :, 0] *= -1
    damaged[1, 2:] = np.nan
    # The last damaged specimen is in the reference too.
    stacked = mc.reconstruct(damaged, forms[11:], method)
    monkeypatch.setattr(estimation, "_MIN_STACKED_SPECIMENS", np.inf)
    expected = mc.reconstruct(damaged, forms[11:], method)

    assert stacked.reference_sizes[[0, 1, 2, -1]].tolist() == [0, 0, 19, 18]
    assert stacked.reference_sizes.tolist() == expected.reference_sizes.tolist()
    assert stacked.warnings == expected.warnings
    np.testing.assert_allclose(stacked.coordinates, expected.coordinates, atol=1e-8)
    np.testing.assert_allclose(stacked.scale_matrices, expected.scale_matrices, atol=1e-8)


@pytest.mark.parametrize(
    ("constant", "value", "tolerance"),
    [("_BAND_HEIGHT_RANGE", (7, 7), 1e-9), ("_MAX_DOUBLE_PRECISION_SIZE", 0, 1e-3)],
)
def test_factorization_options_change_only_rounding(monkeypatch, constant, value, tolerance):
    truth, *others = simulate_population(np.random.default_rng(1), 15, pairs=20, midline=5)
    points = mask_landmarks(truth, np.arange(45) % 5 == 0)
    expected = mc.reconstruct(points, others)
    monkeypatch.setattr(conditioning, constant, value)
    actual = mc.reconstruct(points, others)

    error = expected.expected_error.max()
    np.testing.assert_allclose(actual.coordinates, expected.coordinates, atol=tolerance * error)
    np.testing.assert_allclose(actual.expected_error, expected.expected_error, rtol=tolerance)


@pytest.mark.parametrize("outlier_count", [0, 2])
def test_screened_ridge_penalty_is_the_best_one(monkeypatch, outlier_count):
    rng = np.random.default_rng(2)
    forms = simulate_population(rng, 111)
    forms[:outlier_count] += rng.normal(0, 8, forms[:outlier_count].shape)
    reference = AlignedReference.from_coordinates(forms[:-1])
    masks = [rng.permutation(17) < count for count in (1, 4, 8, 12)]

    def estimate_all():
        return np.vstack(
            [regression.estimate_by_ridge_regression(forms[-1], mask, reference) for mask in masks]
        )

    screened = estimate_all()
    monkeypatch.setattr(regression, "_MAX_SIZE_WITHOUT_SCREENING", np.inf)
    assert screened == pytest.approx(estimate_all())


def test_spline_estimate_merges_coincident_landmarks():
    forms = simulate_population(np.random.default_rng(3), 6)
    forms[1:, 4] = forms[1:, 3]
    missing_mask = np.isin(np.arange(17), [0, 9])
    mean_form = AlignedReference.from_coordinates(forms[1:]).mean_form
    spline = mc.ThinPlateSpline(mean_form[~missing_mask], forms[0, ~missing_mask])
    fit = mc.reconstruct(mask_landmarks(forms[0], missing_mask), forms[1:], "tps")
    assert fit.coordinates[missing_mask] == pytest.approx(spline(mean_form[missing_mask]), abs=1e-3)
