import csv

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.dimorphism.inputs.measurements import find_cell_problems
from tests.core.dimorphism.samples import estimate_table
from tests.shared_data import get_data_path


def test_howells_table_runs_on_defaults():
    sample = mc.read_table(get_data_path("dimorphism/howell.csv"))
    result = estimate_table(sample)
    assert result.variables == ["GOL"] and len(result.estimates) == 30
    multivariate = mc.multivariate_dimorphism(sample)
    assert {"GOL", "BRR"} <= set(multivariate.variables)
    assert not {"PopNum", "NAA", "GLS", "FRS"} & set(multivariate.variables)

    with get_data_path("dimorphism/howell.csv").open() as file:
        values = [float(row["BRR"]) for row in csv.DictReader(file) if row["Population"] == "NORSE"]
    column = multivariate.variables.index("BRR")
    assert 0 in values and multivariate.value_counts[0, column] == np.count_nonzero(values)


def test_goldman_table_runs_on_defaults():
    sample = mc.read_table(get_data_path("dimorphism/Goldman.csv"))
    assert not find_cell_problems(sample)
    assert estimate_table(sample).variables == ["BIB"]
    multivariate = mc.multivariate_dimorphism(sample)
    assert len(multivariate.variables) == 43
    # Of the repeated catalogue numbers, only two agree in collection, site, sex, age and flags.
    assert "averaged in 2 individuals" in multivariate.methods_text()

    result = estimate_table(sample, variable="RFHD")
    cells = zip(sample.columns["Sex"], sample.columns["RFHD"], strict=True)
    pairs = np.array([(sex, size) for sex, size in cells if size and "?" not in sex], float)
    expected = pairs[pairs[:, 0] == 0, 1].mean() / pairs[pairs[:, 0] == 1, 1].mean()
    assert result["RFHD"].recorded.ratio == pytest.approx(expected, abs=5e-4)
    assert "the code 0 was read as male" in result.methods_text()
    with pytest.raises(mc.MorphoError, match="--sex-codes"):
        estimate_table(sample, use_sexes=True)


def test_ardipithecus_table_is_divided_by_species_and_tooth():
    sample = mc.read_table(get_data_path("dimorphism/lda_comparative_dataset.xlsx"))
    titles = "Species", "Position", "Tooth", "MD"
    rows = zip(*(sample.columns[title] for title in titles), strict=True)
    expected = [float(row[3]) for row in rows if row[:3] == ("Ar. ramidus", "L", "M1")]
    posterior = estimate_table(sample)["Ar. ramidus, MD (lower M1)"].posterior
    assert sorted(posterior.values) == sorted(expected)
    multivariate = mc.multivariate_dimorphism(sample)
    assert len(multivariate.variables) == 20 and multivariate.ratios["Ar. ramidus"] < 1.15


def test_selected_groups_and_elements_have_only_their_own_rows():
    sample = mc.read_table(get_data_path("dimorphism/lda_comparative_dataset.xlsx"))
    selection = {"selected_groups": ["Ar. ramidus"], "selected_elements": ["lower M1", "upper P4"]}
    result = estimate_table(sample, more_variables=["BL"], **selection)
    assert len(result.estimates) == 4 and not any("erectus" in text for text in result.warnings)
    titles = "Species", "Position", "Tooth", "BL"
    rows = zip(*(sample.columns[title] for title in titles), strict=True)
    expected = [float(row[3]) for row in rows if row[:3] == ("Ar. ramidus", "U", "P4")]
    assert sorted(result["Ar. ramidus, BL (upper P4)"].posterior.values) == sorted(expected)
    with pytest.raises(mc.MorphoError, match=r"no tooth or bone “M1”. The table has lower M1"):
        estimate_table(sample, selected_elements=["M1"])
