from dataclasses import asdict

import numpy as np
import pytest
from scipy.stats import skewtest

from morpho_core.dimorphism.estimators.classical import dimorphism_estimates, estimate_mm_ratio
from morpho_core.dimorphism.inputs.sexes import compute_recorded_dimorphism
from tests.core.dimorphism.reference import load_real_samples
from tests.shared_data import read_data_rows


def test_estimates_match_original_program():
    for row in read_data_rows("dimorphism/expected_pdpeak.csv"):
        row["skewness"] = row["log_skewness"]
        for name, actual in asdict(
            dimorphism_estimates(load_real_samples()[row["sample"]][0])
        ).items():
            assert actual == (pytest.approx(float(row[name]), rel=1e-7) if row[name] else None)


def test_estimates_match_dimorph_package():
    for row in read_data_rows("dimorphism/expected_dimorph_r.csv"):
        values, sexes = load_real_samples()[row["sample"]]
        geometric = row["center"] == "geomean"
        actual = dimorphism_estimates(values, geometric=geometric)
        expected = [float(row[title]) for title in ("MMR", "BDI", "CV")]
        assert [actual.mm, actual.bdi, 100 * actual.cv] == pytest.approx(expected, rel=1e-8)
        recorded = compute_recorded_dimorphism(values, sexes, geometric)
        assert (recorded and recorded.ratio) == (
            pytest.approx(float(row["SSD"])) if row["SSD"] else None
        )


def test_mm_assigns_value_at_mean_to_lower_group():
    for unit in (1, 0.1, 0.3, 7):
        assert estimate_mm_ratio(unit * np.array([9.0, 10, 11])) == pytest.approx(11 / 9.5)
    assert estimate_mm_ratio(np.array([3.3, 3.3]), geometric=True) == pytest.approx(1)


def test_moments_are_undefined_for_heavy_tails():
    assert dimorphism_estimates([10, 10.1, 10.2, 9.9, 9.8, 10, 10, 30]).mom_ratio is None


@pytest.mark.parametrize("count", [8, 30, 2000])
def test_skewness_p_matches_scipy(count):
    sizes = np.random.default_rng(count).lognormal(2, 0.05, count)
    expected = skewtest(np.log(sizes)).pvalue
    assert dimorphism_estimates(sizes).skewness_p == pytest.approx(expected)
