import numpy as np
import pytest
from scipy.stats import skew

import morpho_core as mc
from morpho_core.dimorphism.estimators.posterior_batch import PosteriorBatch
from morpho_core.dimorphism.populations import SimulationCondition
from morpho_core.dimorphism.simulation import build_conditions, design_matching_simulation
from tests.shared_data import read_data_rows


@pytest.mark.parametrize("size", [4, 15, 60])
def test_posterior_batch_matches_pdpeak(size):
    logs = SimulationCondition("none", size, 0.05, 1.15).draw_logs(25, np.random.default_rng(size))
    batch, posteriors = PosteriorBatch(logs), [mc.pdpeak(np.exp(row)) for row in logs]
    assert batch.compute_peak_ratios() == pytest.approx(
        [posterior.ratio for posterior in posteriors], abs=1e-3
    )
    for posterior, level in zip(posteriors, batch.compute_covering_levels(1.12), strict=True):
        for margin in (-0.01, 0.01):
            if 0 < level + margin < 1:
                is_covered = any(
                    low <= 1.12 <= high for low, high in posterior.ratio_hdi(level + margin)
                )
                assert is_covered == (margin > 0)


def test_simulation_matches_independent_simulation():
    result = mc.simulate_dimorphism(mc.SimulationSettings(sizes=(10,), cvs=(5,), ratios=(1, 1.15)))
    rows = read_data_rows("dimorphism/concordant_simulation.csv")
    for index, row in enumerate([rows[0], rows[5]]):
        for column, name in enumerate(["pdpeak", "mm", "bdi", "cvm"]):
            error = float(row[f"{name}_sd"]) * np.sqrt(2 / 2000)
            assert result.means[index, column] == pytest.approx(
                float(row[f"{name}_mean"]), abs=4 * error
            )
            low = result.fifth_percentiles[index, column]
            assert low == pytest.approx(float(row[f"{name}_p05"]), abs=8 * error)
        expected = [float(row["cover68"]), float(row["cover95"])]
        assert result.coverage[index] == pytest.approx(expected, abs=0.045)
    bias = result.means - [[1], [1.15]]
    assert result.errors == pytest.approx(np.hypot(bias, result.sds), rel=1e-3)
    assert type(result).unpack(*result.pack()).tables() == result.tables()


@pytest.mark.parametrize(
    ("departure", "male_fraction", "sd_ratio", "skews"),
    [
        ("none", 0.5, 1, (0, 0)),
        ("male-sd-double", 0.5, 2, (0, 0)),
        ("male-sd-half", 0.5, 0.5, (0, 0)),
        ("positive-skew", 0.5, 1, (1, 1)),
        ("negative-skew", 0.5, 1, (-1, -1)),
        ("tail-to-tail", 0.5, 1, (-1, 1)),
        ("head-to-head", 0.5, 1, (1, -1)),
        ("more-males", 0.7, 1, (0, 0)),
        ("more-females", 0.3, 1, (0, 0)),
    ],
)
def test_population_has_specified_moments(departure, male_fraction, sd_ratio, skews):
    logs = SimulationCondition(departure, 50, 0.08, np.exp(4)).draw_logs(
        2000, np.random.default_rng(0)
    )
    males, females = logs[logs > 2], logs[logs < 2]
    assert len(males) / logs.size == pytest.approx(male_fraction, abs=0.01)
    assert males.mean() - females.mean() == pytest.approx(4, abs=0.003)
    assert males.std() / females.std() == pytest.approx(sd_ratio, rel=0.03)
    assert males.std() + females.std() == pytest.approx(0.16, rel=0.02)
    assert (skew(males), skew(females)) == pytest.approx(skews, abs=0.08)


def test_build_conditions_counts_and_limits():
    assert len(build_conditions(mc.SimulationSettings(design="concordant"))) == 66
    assert len(build_conditions(mc.SimulationSettings(design="disconcordant"))) == 99
    with pytest.raises(mc.MorphoError, match="limited to"):
        build_conditions(mc.SimulationSettings(design="concordant", samples=100_000))
    with pytest.raises(mc.MorphoError, match="Sample sizes"):
        mc.SimulationSettings.from_values(sizes=(3,))


def test_matching_simulation_spans_the_estimate():
    posterior = mc.pdpeak([9.8, 10.1, 10.3, 10.0, 12.1, 11.8, 12.4, 12.0])
    settings = design_matching_simulation(posterior)
    assert settings.sizes == (8,)
    assert settings.cvs[0] == pytest.approx(100 * posterior.wsx_cv, abs=0.05)
    assert settings.ratios[0] == 1 and settings.ratios[-1] > posterior.ratio + 0.1
