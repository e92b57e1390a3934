import numpy as np
import pytest
from scipy import stats

from morpho_core.statistics.permutation import compute_p_values
from morpho_core.statistics.two_sample import (
    PermutationDesign,
    arrange_observations,
    average_by_individual,
)


def compute_p_value(first, second):
    observations, design = arrange_observations(first, second)
    statistics = np.abs(design.build_contrasts() @ observations)
    return compute_p_values(statistics, statistics[:1])[0]


@pytest.mark.parametrize(("permutation_type", "offset"), [("independent", 6), ("samples", 0)])
def test_exact_p_value_matches_scipy(permutation_type, offset):
    first, second = np.random.default_rng(0).normal([[0], [1]], size=(2, 6))
    expected = stats.permutation_test(
        (first, second),
        lambda x, y: abs(np.mean(y) - np.mean(x)),
        permutation_type=permutation_type,
        alternative="greater",
    )
    p_value = compute_p_value(dict(enumerate(first)), dict(enumerate(second, offset)))
    assert p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("design", [PermutationDesign(3, 4, 2), PermutationDesign(12, 15, 5)])
def test_contrasts_keep_group_sizes_and_pairs(design):
    contrasts, paired_count = design.build_contrasts(), design.paired_count
    assert len(contrasts) == min(design.arrangement_count, 2000)
    assert ((contrasts < 0).sum(axis=1) == design.first_count).all()
    first, second = np.split(contrasts[:, -2 * paired_count :], 2, axis=1)
    assert (first * second < 0).all() and (first[0] < 0).all()


def test_false_positive_rate_is_nominal_with_antimeres():
    generator, individuals, p_values = np.random.default_rng(0), np.arange(20) // 2, []
    for _ in range(400):
        values = generator.normal(size=10)[individuals] + generator.normal(0, 0.1, 20)
        first = average_by_individual(values[:10], individuals[:10])
        second = average_by_individual(values[10:], individuals[10:])
        p_values.append(compute_p_value(first, second))
    assert 0.02 < np.mean(np.array(p_values) <= 0.05) < 0.08
