from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.dimorphism.inputs.columns import find_size_columns
from morpho_core.dimorphism.inputs.measurements import find_cell_problems
from morpho_core.dimorphism.inputs.references import parse_reference_taxa
from morpho_core.dimorphism.inputs.sexes import parse_sexes
from morpho_core.dimorphism.inputs.variables import select_default_variable
from tests.core.dimorphism.samples import estimate_table
from tests.shared_data import get_data_path

CELLS = ("10.1", "11.9", "9.6", "12.3", "10.8", "11.2", "9.9", "12.0")


def test_empty_cells_are_counted_and_commas_are_decimals():
    typed = [cell.replace(".", ",") for cell in CELLS]
    result = estimate_table({"Tag": tuple("0123456789"), "MD": ("", *typed, "NA")})
    assert result["MD"].posterior.ratio == mc.pdpeak(np.array(CELLS, float)).ratio
    assert "8 values used, 2 empty cells left out" in result.explain_result()


@pytest.mark.parametrize("cell", ["0", "-11.2", "(11.2)", "11.2*", "broken", "999"])
def test_invalid_cell_raises_with_its_location(cell):
    sample = mc.Sample(columns={"MD": (*CELLS, cell)})
    assert list(find_cell_problems(sample)) == [(8, "MD")]
    with pytest.raises(mc.MorphoError) as error:
        estimate_table(sample)
    assert f"“{cell}” (Specimen 9)" in str(error.value)


def test_headline_reports_one_group_test():
    clear = estimate_table(mc.simulated_canines(30, 1.4)).headline()
    assert "95% interval" in clear and "dimorphism is significant" in clear
    assert (
        "dimorphism is not significant" in estimate_table(mc.simulated_canines(30, 1.0)).headline()
    )


def test_small_group_is_skipped_with_warning():
    groups = ("Pan", "pan ", *["Pan"] * 6, "Homo", "Homo")
    result = estimate_table({"MD": (*CELLS, "8", "9"), "Taxon": groups}, group="taxon")
    assert [(estimate.name, estimate.posterior.n) for estimate in result.estimates] == [("Pan", 8)]
    assert "No estimate for Homo. There are 2 values" in result.warnings[0]


def test_kept_outlier_is_reported():
    result = estimate_table({"MD": (*CELLS, "101")}, suspect_values="keep")
    assert "1 outlying value was kept: 101 in MD of Specimen 9." in result.methods_text()
    assert result.warnings[1].startswith("Specimen 9 would be the only one of its sex")


def test_recorded_sexes_enter_prior_only_on_request():
    columns = {"MD": CELLS, "sex": ("f", "Male", "F", "M", "M?", "U", "", "♂")}
    blind, informed = estimate_table(columns), estimate_table(columns, use_sexes=True)
    assert blind["MD"].posterior.ratio == estimate_table({"MD": CELLS})["MD"].posterior.ratio
    assert blind["MD"].recorded.ratio == pytest.approx(np.mean([11.9, 12.3, 12]) / 9.85)
    direct = mc.pdpeak(np.array(CELLS, float), p_male=[0, 1, 0, 1, 0.8, np.nan, np.nan, 1])
    assert informed["MD"].posterior.ratio == direct.ratio
    assert blind.blind_estimates and not informed.blind_estimates


def test_parse_sexes_accepts_common_notations():
    parsed = parse_sexes(("?F", "prob. male", "0,9", "25%", "indet.", "?", "juvenile"))
    sexes = parsed.probabilities
    assert sexes[:4] == pytest.approx([0.2, 0.8, 0.9, 0.25]) and np.isnan(sexes[4:]).all()
    assert parsed.invalid_rows == [6]
    with pytest.raises(mc.MorphoError, match="cannot be read as a sex"):
        estimate_table({"MD": CELLS, "Sex": tuple("01011101")}, use_sexes=True)


@pytest.mark.parametrize(
    "text", ["Pan 2 1.19 6.5", "Pan 2, 1.19, 6.5%", "Pan 2,1.19,6.5;", "Pan 2: 1,19 6,5 %"]
)
def test_parse_reference_taxa_accepts_separators(text):
    [taxon] = parse_reference_taxa(text)
    assert (taxon.name, taxon.ratio, taxon.wsx_cv) == ("Pan 2", 1.19, 0.065)


@pytest.mark.parametrize("text", ["Pan 1.19", "Pan 1.19 0.065", "Pan 1.19 6.5, Homo 1.06 6"])
def test_parse_reference_taxa_rejects_ambiguous_text(text):
    with pytest.raises(mc.MorphoError, match="a name, a ratio"):
        parse_reference_taxa(text)


def test_centroid_size_is_the_default_for_landmarks():
    shapes = np.random.default_rng(0).normal(size=(5, 3)) * np.array(CELLS, float)[:, None, None]
    shapes[0, 2] = np.nan
    result = estimate_table(mc.Sample(shapes))
    expected = mc.pdpeak(np.array(CELLS[1:], float)).ratio
    assert result["Centroid size"].posterior.ratio == pytest.approx(expected)
    assert "1 incomplete specimen left out" in result.explain_result()


def test_procrustes_coordinates_are_rejected():
    raw = np.random.default_rng(0).normal(size=(8, 5, 3)) / 20 + np.eye(5, 3)
    centred = raw - raw.mean(axis=1, keepdims=True)
    scaled = centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    sample = mc.Sample(scaled.round(5))
    with pytest.raises(mc.MorphoError, match="scaled to one size"):
        estimate_table(sample)
    assert estimate_table(sample.with_column("Centroid Size", CELLS)).variables == ["Centroid Size"]


def test_species_of_one_genus_are_not_pooled():
    species = ("troglodytes",) * 4 + ("paniscus",) * 4
    columns = {"Genus": ("Pan",) * 8, "Species": species, "ln MD": CELLS, "MD": CELLS}
    sample = mc.Sample(columns=columns, group_by="Genus")
    result = estimate_table(sample)
    assert [estimate.name for estimate in result.estimates] == ["Pan troglodytes", "Pan paniscus"]
    assert (
        result.variables == ["MD"] and estimate_table(sample, group="Genus")["Pan"].posterior.n == 8
    )


def test_multivariate_default_uses_only_lengths():
    titles = ["MD", "Crown area", "Crown index", "BodyMass", "Masseter scar"]
    result = mc.multivariate_dimorphism(mc.Sample(columns=dict.fromkeys(titles, CELLS)))
    assert result.variables == ("MD", "Masseter scar")


def test_real_tables_run_on_defaults():
    fossils = mc.read_table(get_data_path("dimorphism/australopithecus_postcrania.csv"))
    living = mc.read_table(get_data_path("dimorphism/australopithecus_comparative_known_sex.csv"))
    assert len(find_size_columns(fossils)) == 8 and not find_cell_problems(fossils)
    result = estimate_table(fossils, living)
    assert result.variables == ["FEMHEAD"] and len(result.taxa) == 3
    assert result["A. africanus"].posterior.ratio == pytest.approx(1.08925, abs=5e-5)
    joints = estimate_table(
        mc.read_table(get_data_path("dimorphism/hominoid_joints_known_sex.csv"))
    )
    assert "outside the 95% interval in Hylobates lar (1.02)" in joints.warnings[-1]


def test_result_round_trips():
    sample = mc.simulated_skeletons()
    renamed = sample.with_column("Species", [f"${group}_<b>" for group in sample.groups])
    result = estimate_table(renamed, taxa="A 1.2 6", more_variables=("Radial head",))
    restored = type(result).unpack(*result.pack())
    assert restored.tables() == result.tables()
    assert restored.methods_text() == result.methods_text()
    assert len(estimate_table(replace(sample, group_by="Sex")).estimates) == 3


def test_default_variable_is_present_in_every_group():
    columns = {
        "Species": ("A",) * 8 + ("B",) * 3,
        "Femur": ("40.5",) * 8 + ("",) * 3,
        "Tibia": ("",) * 5 + ("60.5",) * 6,
    }
    sample = mc.Sample(names=tuple("abcdefghijk"), columns=columns, group_by="Species")
    assert select_default_variable(sample) == "Tibia"


def test_plain_arrays_match_tables():
    assert mc.estimate_dimorphism([10, 11, 12, 13])["Size"].posterior.n == 4
    sizes = np.array([*CELLS, "nan"], float)
    expected = mc.pdpeak(sizes).ratio
    assert mc.estimate_dimorphism(sizes)["Size"].posterior.ratio == expected
    matrix = np.column_stack([sizes, sizes * np.pi])
    assert mc.multivariate_dimorphism(matrix).ratios == {"All": mc.geometric_mean_ratio(matrix)}
    with pytest.raises(mc.MorphoError, match="must be a number"):
        mc.estimate_dimorphism(["a", "b"])
    with pytest.raises(mc.MorphoError, match="no measurements"):
        mc.estimate_dimorphism([])


@pytest.mark.parametrize("status", [mc.Status.ESTIMATED, mc.Status.MIRRORED, mc.Status.PLACED])
def test_centroid_size_uses_only_preserved_landmarks(status):
    shapes = np.random.default_rng(0).normal(size=(5, 3)) * np.array(CELLS, float)[:, None, None]
    statuses = np.zeros((8, 5), int)
    statuses[0, 2] = status
    posterior = estimate_table(mc.Sample(shapes, status=statuses)).estimates[0].posterior
    assert posterior.n == (8 if status == mc.Status.PLACED else 7)


@pytest.mark.parametrize(
    ("title", "threshold", "expected"),
    [
        ("Femoral head", None, None),
        ("MD", None, None),
        ("Lower canine MD", None, 1.19),
        ("LC MD", None, 1.19),
        ("Femoral head", 1.15, 1.15),
    ],
)
def test_default_threshold_applies_only_to_canines(title, threshold, expected):
    result = estimate_table({title: CELLS}, threshold=threshold)
    assert result.get_threshold(result.estimates[0]) == expected
    assert ("ratio above" in result.explain_result()) == bool(expected)
    assert any("P(ratio >" in column for column in result.tables()[0].columns) == bool(expected)


def test_unbounded_ratio_is_neither_quoted_nor_compared():
    fossils = mc.read_table(get_data_path("dimorphism/australopithecus_postcrania.csv"))
    result = estimate_table(fossils, taxa="Taxon A 1.19 6.5", threshold=1.1)
    assert "cannot bound it in A. afarensis (N = 4)" in result.headline()
    assert "14.1" not in result.headline() and "more dimorphic" not in result.explain_result()
    assert [row[0] for row in result.tabulate_comparisons().rows] == ["A. africanus"]
    assert result.tabulate_estimates().column("P(ratio > 1.1)")[0] is None
    single = estimate_table(
        fossils.select(fossils.group_members["A. afarensis"]), variable="FEMHEAD"
    )
    assert single.headline().startswith("The data cannot bound the male/female ratio of FEMHEAD")
