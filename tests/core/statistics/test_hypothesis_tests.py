import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from morpho_core.statistics.hypothesis_tests import (
    PairedDifference,
    compute_margin_of_error,
    compute_welch_p_value,
)


@given(st.integers(0, 1000), st.integers(2, 30))
def test_paired_difference_matches_scipy(seed, count):
    first, second = np.random.default_rng(seed).gamma([[2], [3]], size=(2, count))
    difference = PairedDifference.from_samples(first, second)
    assert difference[1:3] == pytest.approx(stats.ttest_rel(first, second).confidence_interval())
    assert difference.welch_p_value == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False)[1]
    )
    longer = np.tile(second, 3)
    assert compute_welch_p_value(first, longer) == pytest.approx(
        stats.ttest_ind(first, longer, equal_var=False)[1]
    )


def test_paired_difference_ignores_floating_point_error():
    errors = np.array([1.0, 2.0, 4.0, 8.0])
    assert PairedDifference.from_samples(errors, errors + 1e-13).select_lower("a", "b") == "neither"
    assert PairedDifference.from_samples(errors, errors + 1e-3).select_lower("a", "b") == "a"


def test_single_value_gives_nan():
    assert np.isnan(
        [compute_margin_of_error(np.ones(1)), compute_welch_p_value(np.ones(1), np.arange(3.0))]
    ).all()
