import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit

from morpho_core.dimorphism.estimators.posterior import pdpeak
from morpho_core.model.errors import Cancelled, MorphoError
from morpho_core.model.progress import Progress
from tests.core.dimorphism.reference import Enumeration, compute_max_differences, load_real_samples
from tests.shared_data import read_data_rows

NAN = np.nan
TEETH = [10.1, 11.9, 9.6, 12.3, 10.8, 11.2, 9.9, 12.0]


def test_pdpeak_matches_original_program():
    for row in read_data_rows("dimorphism/expected_pdpeak.csv"):
        peaks, limits = compute_max_differences(pdpeak(load_real_samples()[row["sample"]][0]), row)
        sampled = row["route"] == "gibbs"
        assert peaks < (1e-3 if sampled else 5e-5), row["sample"]
        assert limits < (3e-3 if sampled else 1e-2 if row["n"] == "4" else 1e-3), row["sample"]


def test_pdpeak_matches_converged_quadrature():
    for row in read_data_rows("dimorphism/expected_posterior_converged.csv"):
        posterior = pdpeak(load_real_samples()[row["sample"]][0])
        peaks, limits = compute_max_differences(posterior, row)
        assert peaks < 3e-5 and limits < (2e-4 if row["n"] == "4" else 3e-5), row["sample"]
        expected = float(row["p_ratio_ge_1_19"])
        assert posterior.probability_above(1.19) == pytest.approx(expected, abs=1e-5)


def assert_matches_enumeration(values, evidence=None, **ratio):
    posterior = pdpeak(values, p_male=evidence, **ratio)
    enumeration = Enumeration(
        values, 0.5 if evidence is None else np.nan_to_num(evidence, nan=0.5), **ratio
    )
    for marginal, exact in [
        (posterior.log_ratio, enumeration.evaluate_difference_pdf),
        (posterior.log_sd, enumeration.evaluate_sd_pdf),
    ]:
        x = marginal.compute_quantile(np.linspace(0.002, 0.998, 80))
        assert marginal.evaluate_pdf(x) == pytest.approx(exact(x), rel=2e-3)
        assert exact(marginal.peak) >= exact(x).max() * (1 - 1e-6)
    for level in (0.68, 0.95):
        intervals = posterior.log_ratio.compute_hdi(level)
        mass = sum(
            enumeration.evaluate_difference_sf(low) - enumeration.evaluate_difference_sf(high)
            for low, high in intervals
        )
        assert mass == pytest.approx(level, abs=1e-4)
    assert posterior.p_male == pytest.approx(enumeration.compute_p_male(), abs=2e-3)


@given(st.lists(st.integers(50, 400), min_size=4, max_size=10))
def test_pdpeak_matches_enumeration(tenths):
    assume(len(set(tenths)) > 2)
    assert_matches_enumeration(np.array(tenths) / 10)


@pytest.mark.parametrize(
    "priors",
    [
        {"male_share": 0.7},
        {"male_share": 0.3, "share_sd": 0.2},
        {"share_sd": 0.289},
        {"evidence": [0, NAN, NAN, 1, NAN, NAN, NAN, NAN]},
        {"evidence": [1, 0, NAN, NAN, 0.9, 0.2, 0.01, NAN], "male_share": 0.6, "share_sd": 0.1},
        {"evidence": [0, 1, 0, 1, 1, 0, 0, 1]},
        {"evidence": [1, 0, 1, 0, 1, 0, 1, 0]},
        {"evidence": [1, 1, 1, 1, 1, 1, NAN, 1]},
    ],
)
def test_pdpeak_with_sex_priors_matches_enumeration(priors):
    assert_matches_enumeration(TEETH, **priors)


def test_pdpeak_is_invariant_to_unit_order_and_missing_values():
    expected, actual = pdpeak(TEETH), pdpeak([NAN, *np.array(TEETH[::-1]) / 25.4])
    assert (actual.ratio, actual.wsx_cv) == pytest.approx((expected.ratio, expected.wsx_cv))
    assert actual.p_one_group == pytest.approx(expected.p_one_group)
    assert np.isnan(actual.p_male[0]) and actual.p_male[:0:-1] == pytest.approx(expected.p_male)


def test_pdpeak_recovers_parameters_from_large_sample():
    generator = np.random.default_rng(3)
    logs = generator.normal(0, 0.05, 1500) + 0.15 * (generator.random(1500) < 0.5)
    posterior = pdpeak(np.exp(logs))
    [(low, high)] = posterior.ratio_hdi(0.99)
    assert low < np.exp(0.15) < high < low + 0.025
    assert posterior.wsx_cv == pytest.approx(0.05, abs=0.003)
    assert posterior.p_male == pytest.approx(expit((logs - 0.075) * 0.15 / 0.05**2), abs=0.06)


def test_joint_density_integrates_to_marginal():
    posterior = pdpeak(TEETH)
    differences, sds = np.array([0.05, 0.17]), np.geomspace(0.005, 3, 500)
    integral = np.trapezoid(posterior.evaluate_joint_density(differences, sds), sds)
    assert integral == pytest.approx(posterior.log_ratio.evaluate_pdf(differences), rel=1e-3)


def test_probability_above_posterior_matches_enumeration():
    weak = [10, 10.3, 10.4, 10.6, 10.9, 11.1]
    first, second = pdpeak(TEETH), pdpeak(weak)
    differences = np.append(0, np.geomspace(1e-4, 100, 2000))[:, None]
    integrand = Enumeration(TEETH).evaluate_difference_sf(differences) * Enumeration(
        weak
    ).evaluate_difference_pdf(differences)
    assert first.probability_above(second) == pytest.approx(
        np.trapezoid(integrand, differences[:, 0]), 1e-4
    )
    assert first.probability_above(second) + second.probability_above(first) == pytest.approx(1)


@pytest.mark.parametrize(
    ("values", "options", "expected_message"),
    [
        ([10, 11, NAN, 12], {}, "3 values, and at least four"),
        ([10, 10, 12, 12], {}, "three different"),
        ([10, 11, 0, 12, 13], {}, "Value 3 is 0"),
        ([10, 11, -2, 12, 13], {}, "Value 3 is -2"),
        ([10, 11, "(11.2)", 12], {}, "must be a number"),
        (np.arange(1, 10_002), {}, "limit of 10,000"),
        (TEETH, {"p_male": [1] * 8}, "one sex"),
        (TEETH, {"p_male": [1, 0]}, "8 values"),
        (TEETH, {"p_male": [2] * 8}, "between 0 and 1"),
        (TEETH, {"male_share": 0.9, "share_sd": 0.4}, "under 30%"),
    ],
)
def test_pdpeak_rejects_invalid_input(values, options, expected_message):
    with pytest.raises(MorphoError, match=expected_message):
        pdpeak(values, **options)


def test_pdpeak_supports_cancellation():
    with pytest.raises(Cancelled):
        pdpeak(TEETH, progress=Progress(cancelled=lambda: True))
