import numpy as np
import pytest
from scipy import stats

from morpho_core.model.errors import MorphoError
from morpho_core.statistics.permutation import (
    adjust_p_values,
    draw_permutations,
    project_permuted,
    summarize_permutations,
)


def test_draw_permutations_stays_within_blocks():
    blocks = np.array([0, 1, 0, 2, 1, 0])
    orders = draw_permutations(6, 200, 1, blocks=blocks)
    assert orders[0].tolist() == list(range(6))
    assert (blocks[orders] == blocks).all()
    assert len(np.unique(orders, axis=0)) == 3 * 2 * 2


def test_draw_permutations_rejects_count_past_limit():
    with pytest.raises(MorphoError, match="at most 10,000"):
        draw_permutations(10_000, 99_999, 1)


def test_project_permuted_matches_loop():
    rng = np.random.default_rng(0)
    weights, values = rng.normal(size=(3, 900)), rng.normal(size=(900, 4))
    orders = draw_permutations(900, 400, 1)
    actual = np.concatenate(list(project_permuted(weights, values, orders)))
    np.testing.assert_allclose(actual, [weights[:, order] @ values for order in orders], atol=1e-9)


def test_z_score_matches_scipy_box_cox():
    values = np.r_[9.0, np.random.default_rng(0).chisquare(3, 999)]
    transformed, exponent = stats.boxcox(values[1:])
    expected = (stats.boxcox(values[0], exponent) - transformed.mean()) / transformed.std()
    (test,) = summarize_permutations(values)
    assert test.z_score == pytest.approx(expected, abs=0.01)
    assert test.p_value == (values >= 9).mean()
    assert summarize_permutations(values, lower_tail=True)[0].p_value == (values <= 9).mean()


@pytest.mark.parametrize("value", [0.0, 2.0])
def test_constant_distribution_has_no_effect(value):
    (test,) = summarize_permutations(np.full(100, value))
    assert (test.z_score, test.p_value) == (0, 1)


def test_adjust_p_values_follows_holm():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
