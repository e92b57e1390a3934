import numpy as np
import pytest

import morpho_core as mc
from morpho_core.dimorphism.estimators.classical import estimate_mm_ratio
from morpho_core.dimorphism.inputs.arrays import as_measurements
from tests.shared_data import get_data_path, read_data_rows

FOSSILS = "dimorphism/australopithecus_postcrania.csv"
LIVING = "dimorphism/australopithecus_comparative_known_sex.csv"


@pytest.mark.parametrize(("estimator", "r_name"), [("mm", "MMR"), ("bdi", "BDI")])
def test_multivariate_ratios_match_dimorph_package(estimator, r_name):
    actual = {}
    for path in (FOSSILS, LIVING):
        settings = mc.MultivariateSettings(estimator=estimator, group="Species")
        result = mc.multivariate_dimorphism(mc.read_table(get_data_path(path)), settings)
        for group, overall in zip(result.groups, result.size_ratios, strict=True):
            actual[group] = {"GMM": result.ratios[group], "GMsize": overall}
    for row in read_data_rows("dimorphism/expected_dimorph_r_multivariate.csv"):
        if row["univariate"] == r_name:
            expected = pytest.approx(float(row["estimate"]), rel=1e-8)
            assert actual[row["species"]][row["multivariate"]] == expected


def test_groups_are_compared_on_shared_variables():
    fossils = mc.read_table(get_data_path(FOSSILS))
    result = mc.multivariate_dimorphism(fossils)
    common = tuple(np.array(result.variables)[result.shared_mask].tolist())
    assert set(result.variables) - set(common) == {"ELBOW0.5", "PROXTIB0.5"}
    narrowed = mc.multivariate_dimorphism(fossils, mc.MultivariateSettings(variables=common))
    assert result.shared_ratios == narrowed.ratios
    assert type(result).unpack(*result.pack()).headline() == result.headline()


def test_resampling_test_on_australopithecus():
    result = mc.resampling_test(
        mc.read_table(get_data_path(FOSSILS)), mc.read_table(get_data_path(LIVING))
    )
    verdicts = [item.verdict for item in result.comparisons_by_fossil["A. afarensis"]]
    assert verdicts == ["does not differ significantly from", *["is more dimorphic than"] * 2]
    assert [len(item.variables) for item in result.comparisons] == [8] * 3 + [6] * 3
    shared_ratios = mc.multivariate_dimorphism(mc.read_table(get_data_path(FOSSILS))).shared_ratios
    assert [item.ratios for item in result.contrasts] == [
        pytest.approx(tuple(shared_ratios.values()))
    ] * 3
    assert "A. afarensis (1.31) and A. africanus (1.20)" in result.explain_result()
    assert type(result).unpack(*result.pack()).tables() == result.tables()


@pytest.mark.parametrize("replace", [True, False])
def test_draws_match_enumeration(replace):
    living = np.exp(np.random.default_rng(0).normal(3, 0.1, (10, 1))) * [1, 1.6]
    fossils = np.array([[20, np.nan], [22, 35], [np.nan, 31], [np.nan, np.nan]])
    settings = mc.ResamplingSettings(
        draws=20_000, scheme=f"with{'' if replace else 'out'}-replacement"
    )
    [actual] = mc.resampling_test(fossils, living, settings).comparisons
    index_triples = np.array(
        [triple for triple in np.ndindex(10, 10, 10) if replace or len(set(triple)) == 3]
    )
    ratios = [
        estimate_mm_ratio(living[index_triples[:, column : column + 2], column], True)
        for column in (0, 1)
    ]
    all_ratios = np.sqrt(ratios[0] * ratios[1])
    assert actual.fossil_count == 3
    assert actual.ratio == pytest.approx(np.sqrt(22 / 20 * 35 / 31))
    assert (actual.draws.mean(), actual.draws.std()) == pytest.approx(
        (all_ratios.mean(), all_ratios.std()), 0.02
    )
    assert actual.p_greater == pytest.approx(np.mean(all_ratios >= actual.ratio), abs=0.012)


def test_resampling_test_rejects_tables_without_shared_variables():
    with pytest.raises(mc.MorphoError, match="same titles"):
        mc.resampling_test(mc.simulated_canines(), mc.simulated_skeletons())


def test_resampling_false_positive_rate_is_nominal():
    generator, settings = (
        np.random.default_rng(0),
        mc.ResamplingSettings(draws=200, suspect_values="keep"),
    )
    logs = generator.normal(3, 0.05, (200, 2, 40, 2)) + 0.15 * generator.integers(
        2, size=(200, 2, 40, 1)
    )
    tests = (mc.resampling_test(a, b, settings) for a, b in np.exp(logs))
    assert 0.01 <= np.mean([test.comparisons[0].p_two_sided <= 0.05 for test in tests]) <= 0.09


@pytest.mark.parametrize(("second", "low", "high"), [(0.15, 0.01, 0.09), (0.4, 0.8, 1)])
def test_fossil_contrast_has_nominal_size_and_power(second, low, high):
    generator = np.random.default_rng(0)

    def simulate_skeletons(count, step):
        sexes = generator.integers(2, size=(count, 1))
        return np.exp(generator.normal(3, 0.05, (count, 2)) + step * sexes)

    rejections = []
    for seed in range(300):
        settings = mc.ResamplingSettings(draws=200, suspect_values="keep", group="Site", seed=seed)
        sizes = np.concatenate([simulate_skeletons(8, 0.15), simulate_skeletons(20, second)])
        sizes[::3, 0] = np.nan
        fossils = as_measurements(sizes).with_column("Site", ["a"] * 8 + ["b"] * 20)
        [contrast] = mc.resampling_test(fossils, simulate_skeletons(40, 0.15), settings).contrasts
        rejections.append(contrast.p_two_sided <= 0.05)
    assert low <= np.mean(rejections) <= high
