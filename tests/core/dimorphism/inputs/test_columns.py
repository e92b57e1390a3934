import numpy as np
import pytest

import morpho_core as mc
from morpho_core.dimorphism.inputs.columns import find_length_columns
from morpho_core.dimorphism.inputs.measurements import find_cell_problems
from tests.core.dimorphism.samples import estimate_table, get_ratios, read_fault, simulate_sizes
from tests.shared_data import get_data_path

SIZES = simulate_sizes(20)
EXPECTED_RATIO = pytest.approx(mc.pdpeak(SIZES).ratio)


def test_log_file_matches_raw_file():
    expected = get_ratios(estimate_table(read_fault("canines_raw")))
    assert expected == {"canine": pytest.approx(1.31, abs=0.005)}
    assert get_ratios(estimate_table(read_fault("canines_log"))) == expected


@pytest.mark.parametrize(
    ("title", "function"),
    [
        ("lnMD", np.log),
        ("LN(MD)", np.log),
        ("MD_ln", np.log),
        ("natural log of MD", np.log),
        ("log10 MD", np.log10),
        ("Log10(MD)", np.log10),
        ("log2.MD", np.log2),
        ("MD", np.log),
        ("MD", np.log10),
    ],
)
def test_logs_are_back_transformed(title, function):
    result = estimate_table({title: function(SIZES).round(4)})
    assert get_ratios(result) == {"MD": EXPECTED_RATIO}
    assert "were converted back to sizes" in result.methods_text()


def test_negative_logs_are_valid():
    sample = mc.Sample(columns={"ln MD": np.log(SIZES / 11)})
    assert not find_cell_problems(sample)
    assert get_ratios(estimate_table(sample)) == {"MD": EXPECTED_RATIO}


def test_unstated_log_base_requires_decision():
    columns = {"log MD": np.log10(SIZES).round(4)}
    with pytest.raises(mc.MorphoError, match=r"depends on their base.*--scale"):
        estimate_table(columns)
    assert get_ratios(estimate_table(columns, scale="log10")) == {"MD": EXPECTED_RATIO}


def test_logged_fossils_match_raw_living_columns():
    living = mc.Sample(columns={"MD": simulate_sizes(40, seed=1)})
    raw, logged = (mc.Sample(columns=c) for c in ({"MD": SIZES}, {"log MD": np.log10(SIZES)}))
    expected = mc.resampling_test(raw, living)
    actual = mc.resampling_test(logged, living, mc.ResamplingSettings(scale="log10"))
    assert actual.tables() == expected.tables()


def test_multivariate_ratio_counts_logged_copy_once():
    columns = {"MD": SIZES, "ln MD": np.log(SIZES), "ln BL": np.log(SIZES[::-1])}
    result = mc.multivariate_dimorphism(mc.Sample(columns=columns))
    assert result.variables == ("MD", "BL")
    assert result.ratios["All"] == pytest.approx(mc.geometric_mean_ratio(SIZES[:, None]))


@pytest.mark.parametrize("title", ["Ma", "Age (Ma)", "ka", "cal BP", "Geological age", "Mya"])
def test_age_is_not_a_size(title):
    columns = {title: np.linspace(3, 4, 20).round(2), "FHD": ["", *SIZES[1:]]}
    assert estimate_table(columns).variables == ["FHD"]
    with pytest.raises(mc.MorphoError, match="holds ages or dates"):
        estimate_table(columns, variable=title)


def test_default_variable_prefers_anatomical_title():
    assert estimate_table(read_fault("age_column")).variables == ["canine"]
    assert estimate_table({"Q": SIZES + 3, "Femur": SIZES}).variables == ["Femur"]


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("Mastoid size", "1 2 3 4 5 3 2 4"),
        ("Notch", "3 4 5 4 3 5 4 4"),
        ("Glabella", "1 1.5 2 3 4.5 5 9 2"),
        ("Symphysis", "2 4 6 8 10 3 5 7"),
        ("Wear", "6 7 8 8 7 6 8 7"),
        ("Trait", "-2 -1 0 1 2 1 0 -1"),
    ],
)
def test_ordinal_scores_are_not_sizes(title, cells):
    columns = {title: cells.split()}
    for variable in ("", title):
        with pytest.raises(mc.MorphoError, match="ordinal scores"):
            estimate_table(columns, variable=variable)
    assert find_length_columns(mc.Sample(columns={**columns, "MD": SIZES[:8]})) == ["MD"]


def test_small_whole_sizes_are_accepted_with_unit_or_scale():
    cells = ["4", "5", "4", "3", "5", "4"]
    assert estimate_table({"MD (mm)": cells}).estimates[0].posterior.n == 6
    assert estimate_table({"MD": cells}, variable="MD", scale="linear").variables == ["MD"]


def test_presence_flags_are_left_out():
    sample = mc.read_table(get_data_path("faults/files/presence_flags.csv"))
    assert mc.multivariate_dimorphism(sample).variables == ("HML", "FML", "FHD")
    assert not find_cell_problems(sample)


def test_computed_columns_and_serial_numbers_are_not_lengths():
    breadths = simulate_sizes(20, seed=1)
    columns = {"AMNH": np.arange(501, 521), "A": SIZES, "B": breadths}
    columns |= {"Robustness": (SIZES * breadths).round(1), "CI": (100 * SIZES / breadths).round(1)}
    assert find_length_columns(mc.Sample(columns=columns)) == ["A", "B"]


def test_repeated_zeros_are_missing_values():
    result = estimate_table({"MD": [0, *SIZES, 0]})
    assert get_ratios(result) == {"MD": EXPECTED_RATIO}
    assert "Zeros were read as missing values (2 cells)" in result.methods_text()


@pytest.mark.parametrize(("title", "codes"), [("Sex", "f1-m2"), ("Sex (1=F, 2=M)", "auto")])
def test_stated_sex_codes_match_letters(title, codes):
    expected = estimate_table({"MD": SIZES, "Sex": ["F", "M", "F?", ""] * 5}, use_sexes=True)
    columns = {"MD": SIZES, title: ["1", "2", "1?", ""] * 5}
    assert get_ratios(estimate_table(columns, use_sexes=True, sex_codes=codes)) == get_ratios(
        expected
    )


def test_sex_codes_are_not_inferred_without_clear_size_difference():
    result = estimate_table({"MD": simulate_sizes(20, ratio=1), "Sex": ["0", "1"] * 10})
    assert result.estimates[0].recorded is None and "--sex-codes" in result.warnings[0]


@pytest.mark.parametrize("title", ["LNMD", "lnfhd", "mdlog", "lg MD"])
def test_abbreviated_log_title_requires_decision(title):
    with pytest.raises(mc.MorphoError, match="seems to hold logarithms"):
        estimate_table({title: np.log(simulate_sizes(20)).round(2)})
    assert estimate_table({title: simulate_sizes(20)}).estimates[0].variable == title


@pytest.mark.parametrize(
    ("other", "expected"), [("Antigüedad", "Largo"), ("Возраст", "Длина"), ("Depth (m)", "P4")]
)
def test_fuller_column_of_ages_or_depths_is_not_the_default(other, expected):
    columns = {other: simulate_sizes(12, mean=3), expected: ["", *simulate_sizes(11)]}
    assert estimate_table(columns).estimates[0].variable == expected
