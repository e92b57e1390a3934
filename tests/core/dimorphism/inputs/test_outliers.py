import numpy as np
import pytest

import morpho_core as mc
from morpho_core.dimorphism.inputs.measurements import find_cell_problems
from morpho_core.dimorphism.inputs.outliers import find_outliers
from tests.core.dimorphism.reference import load_real_samples
from tests.core.dimorphism.samples import estimate_table, read_fault, simulate_sizes


@pytest.mark.parametrize("count", [3, 4, 6, 13, 40, 1500])
@pytest.mark.parametrize("factor", [10, 0.1, 25.4, 1000])
def test_decimal_and_unit_errors_are_found(count, factor):
    sizes = simulate_sizes(count, ratio=1.3)
    sizes[1] *= factor
    assert np.flatnonzero(find_outliers(sizes)).tolist() == [1]


@pytest.mark.parametrize("factors", [(1.68, 1.68), (0.6, 0.6), (1.7, 0.6), (10, 1.7)])
def test_two_mistyped_values_among_thirteen_are_found(factors):
    [sizes] = [
        values.copy()
        for name, (values, _) in load_real_samples().items()
        if name.startswith("africanus_femhead")
    ]
    rows = np.argsort(sizes)[[5, 6]]
    sizes[rows] *= factors
    assert set(np.flatnonzero(find_outliers(sizes))) == set(rows)
    with pytest.raises(mc.MorphoError, match="typing error"):
        mc.estimate_dimorphism(sizes)


def test_even_split_between_units_flags_all_values():
    assert find_outliers(simulate_sizes(20) * np.repeat([1, 10], 10)).all()


@pytest.mark.parametrize("ratio", [1, 1.3, 1.7])
@pytest.mark.parametrize("count", [8, 13, 40])
def test_balanced_sexes_are_not_outliers(ratio, count):
    assert not any(
        find_outliers(simulate_sizes(count, ratio, seed=seed)).any() for seed in range(50)
    )


def test_real_samples_have_no_outliers():
    for name, (values, _) in load_real_samples().items():
        assert name.startswith("made_") or not find_outliers(values).any(), name


def test_mixed_units_stop_estimate_until_decided():
    sample = read_fault("mixed_units")
    assert sorted(find_cell_problems(sample)) == [(17, "canine"), (18, "canine"), (19, "canine")]
    with pytest.raises(mc.MorphoError, match=r"“1.28” .S17.*“1.36” .S18.*“1.29” .S19"):
        estimate_table(sample)
    expected = estimate_table(read_fault("canines_raw").select(np.arange(17)))
    assert estimate_table(sample, suspect_values="exclude").headline() == expected.headline()


def test_outlier_stops_multivariate_analyses():
    outlier, living = read_fault("skeletons_outlier"), read_fault("skeletons_living")
    message = "In Humeral head, “343” .Simulated Y09"
    with pytest.raises(mc.MorphoError, match=message):
        mc.multivariate_dimorphism(outlier)
    with pytest.raises(mc.MorphoError, match=message):
        mc.resampling_test(outlier, living)
    with pytest.raises(mc.MorphoError, match=f"Living species: {message}"):
        mc.resampling_test(living, outlier)
    result = mc.multivariate_dimorphism(outlier, mc.MultivariateSettings(suspect_values="exclude"))
    assert result.shared_ratios["Fossil Y"] == pytest.approx(1.13, abs=0.01)


def test_outlier_in_known_sex_taxa_is_named():
    reference = mc.Sample(columns={"MD": [*simulate_sizes(9), 120], "Sex": ["F", "M"] * 5})
    with pytest.raises(mc.MorphoError, match="Known-sex taxa: In MD, “120"):
        estimate_table({"MD": simulate_sizes(12)}, reference)


def test_keep_does_not_accept_invalid_cells():
    columns = {"MD": [*simulate_sizes(12), "-9"]}
    with pytest.raises(mc.MorphoError, match="not above zero"):
        estimate_table(columns, suspect_values="keep")
    assert estimate_table(columns, suspect_values="exclude")["MD"].posterior.n == 12
