from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from tests.core.dimorphism.samples import estimate_table, get_ratios, read_fault, simulate_sizes

SMALL, LARGE = simulate_sizes(12, 1, 10), simulate_sizes(12, 1, 13, seed=1)
SIZES = np.concatenate([SMALL, LARGE])
EXPECTED_RATIOS = [mc.pdpeak(SMALL).ratio, mc.pdpeak(LARGE).ratio]


def repeat_labels(first, second):
    return [first] * 12 + [second] * 12


@pytest.mark.parametrize("name", ["taxa_other_title", "taxa_merged_cells", "taxa_second_column"])
def test_species_are_estimated_separately(name):
    expected = get_ratios(estimate_table(read_fault("taxa_clean")))
    assert list(expected) == ["Pan", "Gorilla"]
    assert get_ratios(estimate_table(read_fault(name))) == expected
    assert mc.multivariate_dimorphism(read_fault(name)).groups == ("Pan", "Gorilla")


@pytest.mark.parametrize(
    ("title", "labels"),
    [
        ("Espèce", ("a", "b")),
        ("sp.", ("a", "b")),
        ("Taxon_ID", ("1", "2")),
        ("Attribution", ("A. afarensis", "P. boisei")),
        ("种", ("chimp", "gorilla")),
    ],
)
def test_taxon_column_is_found_by_title_or_values(title, labels):
    result = estimate_table({title: repeat_labels(*labels), "MD": SIZES})
    assert get_ratios(result) == dict(zip(labels, EXPECTED_RATIOS, strict=True))


def test_unknown_column_that_explains_size_requires_decision():
    columns = {"Kind": repeat_labels("a", "b"), "MD": SIZES}
    with pytest.raises(mc.MorphoError, match=r"“Kind” explains .* would pass for sexes"):
        estimate_table(columns)
    assert list(get_ratios(estimate_table(columns, group="Kind")).values()) == EXPECTED_RATIOS
    assert "“Kind” explains" in estimate_table(columns, pool=True).warnings[0]


def test_sex_column_with_other_title_is_not_a_confounder():
    result = estimate_table({"S": repeat_labels("f", "m"), "MD": SIZES})
    assert result["MD"].recorded.ratio == pytest.approx(LARGE.mean() / SMALL.mean())


def test_specimens_without_taxon_are_not_pooled():
    result = estimate_table({"Species": ["a"] * 8 + [""] * 8 + ["b"] * 8, "MD": SIZES})
    assert list(get_ratios(result)) == ["a", "b"]
    assert result.warnings[0].startswith("Left out: 8 specimens")


def test_explicit_pooling_of_taxa_is_reported():
    result = estimate_table({"Species": repeat_labels("a", "b"), "MD": SIZES}, pool=True)
    assert result["MD"].posterior.n == 24 and "are pooled" in result.warnings[0]


@pytest.mark.parametrize(
    ("title", "labels", "expected_names"),
    [
        ("Tooth", ("P4", "M1"), ("MD (P4)", "MD (M1)")),
        ("Type", ("LLC", "URC"), ("MD (lower canine)", "MD (upper canine)")),
        ("Position", ("L", "U"), ("MD (lower)", "MD (upper)")),
        ("Element", ("left radius", "Femur"), ("MD (radius)", "MD (Femur)")),
    ],
)
def test_elements_are_estimated_separately(title, labels, expected_names):
    result = estimate_table({title: repeat_labels(*labels), "MD": SIZES})
    assert get_ratios(result) == dict(zip(expected_names, EXPECTED_RATIOS, strict=True))


def test_element_column_does_not_divide_named_bone():
    columns = {"Element": ["femur", "femur", "skeleton"] * 4, "Femoral head": SMALL}
    assert get_ratios(estimate_table(columns)) == {"Femoral head": EXPECTED_RATIOS[0]}


def build_antimeres(layout):
    """Return two rows for each individual, whose mean is its size in `SMALL`."""
    columns = {"MD": np.ravel([SMALL - 0.1, SMALL + 0.1], "F").round(1)}
    identifiers, sides = np.repeat([f"KNM {n}" for n in range(12)], 2), ["L", "R"] * 12
    if layout == "declared":
        return mc.Sample(columns={**columns, "Who": identifiers}, individual_by="Who")
    if layout == "names":
        return mc.Sample(
            names=[f"{a}_{b}" for a, b in zip(identifiers, sides, strict=True)], columns=columns
        )
    if layout == "observers":
        return mc.Sample(columns={**columns, "ID": identifiers, "Observer": ["A", "B"] * 12})
    if layout == "codes":
        return mc.Sample(columns={**columns, "Specimen": identifiers, "Tooth": ["LM1", "RM1"] * 12})
    return mc.Sample(columns={**columns, "Specimen": identifiers, "Side": sides})


@pytest.mark.parametrize("layout", ["declared", "names", "observers", "codes", "side"])
def test_each_individual_counts_once(layout):
    sample = build_antimeres(layout)
    result = estimate_table(sample)
    assert result["MD"].posterior.values == pytest.approx(SMALL)
    assert "averaged in 12 individuals" in result.methods_text()
    assert mc.multivariate_dimorphism(sample).specimen_counts.tolist() == [12]
    other = mc.Sample(columns={"MD": LARGE})
    assert mc.resampling_test(sample, other).comparisons[0].fossil_count == 12
    assert mc.resampling_test(other, sample).comparisons[0].living_count == 12


def test_antimeres_in_file_count_once(tmp_path):
    columns = build_antimeres("side").columns
    rows = [columns, *zip(*columns.values(), strict=True)]
    path = tmp_path / "teeth.csv"
    path.write_text("\n".join(map(",".join, rows)))
    assert estimate_table(mc.read_table(path))["MD"].posterior.values == pytest.approx(SMALL)


def test_number_reused_by_another_collection_is_another_individual():
    sample = build_antimeres("side").with_column("Museum", ["A", "B"] * 12)
    assert estimate_table(sample)["MD"].posterior.n == 24


def test_conflicting_sexes_of_one_individual_are_rejected():
    sample = build_antimeres("declared").with_column("Sex", ["M", "F", *["F"] * 22])
    with pytest.raises(mc.MorphoError, match="different sexes: Specimen 1 and Specimen 2"):
        estimate_table(sample, use_sexes=True)


def test_fossil_individuals_are_not_drawn_as_living():
    sample = replace(build_antimeres("declared").with_column("Site", ["a"] * 24), group_by="Site")
    [comparison] = mc.resampling_test(sample.select([0, 2]), sample).comparisons
    assert comparison.living_count == 10


def test_unnamed_rows_that_agree_by_chance_are_kept():
    [comparison] = mc.resampling_test([LARGE[0], *(LARGE[1:] + 0.1)], LARGE).comparisons
    assert comparison.living_count == 12


def format_rows(sizes, template="KNM {index},{size}", start=0):
    return [template.format(index=index, size=size) for index, size in enumerate(sizes, start)]


@pytest.mark.parametrize(
    "lines",
    [
        ["id,MD", "Pan,", *format_rows(SMALL), "Gorilla (n = 12),", *format_rows(LARGE, start=20)],
        [
            "Pan",
            "id,MD",
            *format_rows(SMALL),
            "",
            "Gorilla",
            "id,MD",
            *format_rows(LARGE, start=20),
        ],
        [
            "id,MD",
            *format_rows(SMALL, "{index}a_Pan,{size}"),
            *format_rows(LARGE, "{index}b gorilla,{size}"),
        ],
        [
            "Taxon,MD",
            f"Pan,{SMALL[0]}",
            *format_rows(SMALL[1:], '"""",{size}'),
            f"Gorilla,{LARGE[0]}",
            *format_rows(LARGE[1:], "idem,{size}"),
        ],
    ],
    ids=["headings", "repeated header", "names", "ditto marks"],
)
def test_taxa_outside_a_full_column_are_estimated_separately(tmp_path, lines):
    (tmp_path / "teeth.csv").write_text("\n".join(lines))
    sample = mc.read_table(tmp_path / "teeth.csv")
    assert len(sample) == len(SIZES)
    expected = dict(zip(["Pan", "Gorilla"], EXPECTED_RATIOS, strict=True))
    assert get_ratios(estimate_table(sample)) == expected


def test_named_specimen_without_values_is_not_a_heading(tmp_path):
    lines = [
        "Upper canines",
        "id,MD",
        *format_rows(SMALL[:6]),
        "Taung,",
        *format_rows(SMALL[6:], start=6),
    ]
    (tmp_path / "teeth.csv").write_text("\n".join(lines))
    sample = mc.read_table(tmp_path / "teeth.csv")
    assert (len(sample), list(sample.columns)) == (13, ["MD"])


@pytest.mark.parametrize("codes", [("1", "2"), ("0", "1")])
def test_numeric_codes_that_explain_size_require_decision(codes):
    with pytest.raises(mc.MorphoError, match="“Hypodigm” explains"):
        estimate_table({"Hypodigm": repeat_labels(*codes), "MD": SIZES})


def test_name_prefixes_that_explain_size_require_decision():
    names = [f"{code}{index}" for index, code in enumerate(repeat_labels("PTT", "GGG"))]
    sample = mc.Sample(names=names, columns={"MD": SIZES})
    with pytest.raises(mc.MorphoError, match="The start of each name explains"):
        estimate_table(sample)
    assert estimate_table(sample, pool=True).estimates[0].posterior.n == 24


@pytest.mark.parametrize(
    "sides", [("-LC", "-RC"), (" ULM1", " URM1"), (" izq.", " der."), ("", "")]
)
def test_antimeres_under_any_title_count_once(tmp_path, sides):
    rows = [f"KNM {index}{side},{size}" for index, size in enumerate(SMALL) for side in sides]
    (tmp_path / "teeth.csv").write_text("\n".join(["Fósil,MD", *rows]), encoding="utf-8")
    assert estimate_table(mc.read_table(tmp_path / "teeth.csv")).estimates[0].posterior.n == 12


def test_taxon_without_a_value_is_not_a_heading(tmp_path):
    (tmp_path / "teeth.csv").write_text("Taxon,MD\nPan,\nPan,9.1\nHomo,7.5\nHomo,\nHomo,7.9")
    sample = mc.read_table(tmp_path / "teeth.csv")
    assert (len(sample), list(sample.columns)) == (5, ["Taxon", "MD"])
