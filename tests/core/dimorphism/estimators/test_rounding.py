import numpy as np
import pytest

import morpho_core as mc
from morpho_core.dimorphism.estimators import calibration
from morpho_core.dimorphism.estimators.prior import SexPrior
from morpho_core.dimorphism.estimators.rounding import detect_mixed_rounding
from tests.core.dimorphism.samples import estimate_table, read_fault


def test_heaps_from_rounding_do_not_reject_one_group():
    assert not mc.pdpeak([10] * 14 + [11] * 15 + [12]).rejects_one_group
    assert mc.pdpeak([10] * 5 + [14] * 5 + [15]).rejects_one_group


@pytest.mark.parametrize("name", ["rounded", "rounded_mixed"])
def test_one_precise_value_does_not_change_p_value(name):
    result = estimate_table(read_fault(name))
    assert result["canine"].posterior.p_one_group == pytest.approx(0.37, abs=0.01)
    assert "coarse rounding in canine (to 1)" in result.methods_text()


@pytest.mark.parametrize("rounded_fraction", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_mixed_rounding_does_not_inflate_false_positives(rounded_fraction, unit, monkeypatch):
    monkeypatch.setattr(calibration, "_SIMULATED_VALUE_COUNT", 0)
    generator, prior = np.random.default_rng(0), SexPrior(np.full(20, 0.5))
    sizes = generator.uniform(10, 11, (60, 1)) * np.exp(generator.normal(0, 0.04, (60, 20)))
    rounded_mask = generator.random(sizes.shape) < rounded_fraction
    sizes = unit * np.where(rounded_mask, sizes.round(), sizes.round(1))
    p_values = [calibration.run_one_group_test(row, prior).p_value for row in sizes]
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


def test_uniform_precision_is_rarely_coarsened():
    sizes = (10.3 * np.exp(np.random.default_rng(0).normal(0, 0.05, (400, 20)))).round(1)
    assert np.mean([detect_mixed_rounding(row) is not None for row in sizes]) < 0.03
