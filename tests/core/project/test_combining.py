from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.sample import Status
from morpho_core.project.combining import combine_samples

POINTS = np.random.default_rng(0).normal(size=(2, 4, 3))
APES = mc.Sample(
    POINTS,
    ("a", "b"),
    mc.Scheme(tuple("wzxy")),
    columns={"Genus": ("Pan", "Pongo")},
    group_by="Genus",
)


def test_combine_matches_landmarks_by_name_and_keeps_masked_positions():
    other = mc.Sample(POINTS[:1, [2, 0, 3, 1]], ("a",), mc.Scheme(tuple("XWYZ")))
    combined = combine_samples({"Apes": APES, "Fossil": other.marked(0, [0], Status.MISSING)})
    assert combined.names == ("a", "b", "a (2)")
    assert combined.groups == ("Pan", "Pongo", "")
    assert combined.missing[2].tolist() == [False, False, True, False]
    assert np.array_equal(combined.marked(2, [2], Status.OBSERVED).coordinates[2], POINTS[0])


def test_a_scan_without_landmarks_joins_a_sample_that_has_them():
    mesh = mc.Mesh(np.eye(3), np.array([[0, 1, 2]]))
    combined = combine_samples({"Apes": APES, "Unknown": mc.Sample(meshes=(mesh,))})
    assert combined.meshes == (None, None, mesh)
    assert combined.missing.all(axis=1).tolist() == [False, False, True]


def test_tables_without_groups_become_the_groups():
    one, other = mc.Sample(columns={"A": ("1", "2")}), mc.Sample(columns={"B": ("3",)})
    combined = combine_samples({"One": one, "Other": other})
    assert combined.groups == ("One", "One", "Other")
    assert (combined.columns["A"], combined.columns["B"]) == (("1", "2", ""), ("", "", "3"))


def test_combine_rejects_other_landmarks_or_units():
    with pytest.raises(mc.MorphoError, match="“Few” has 3 landmarks"):
        combine_samples({"Few": mc.Sample(POINTS[:, :3]), "Apes": APES})
    with pytest.raises(mc.MorphoError, match="mm and cm"):
        combine_samples({"A": replace(APES, unit="mm"), "B": replace(APES, unit="cm")})


def test_unstated_unit_is_assumed_only_at_a_similar_size():
    apes = replace(APES, unit="mm")
    combined = combine_samples({"Fossil": mc.Sample(1.3 * POINTS[:1]), "Apes": apes})
    assert combined.unit == "mm"
    assert combined.notes == ("“Fossil” had no unit, and was taken as mm.",)
    with pytest.raises(mc.MorphoError, match=r"“Fossil” has no unit, and is 0\.10 times"):
        combine_samples({"Fossil": mc.Sample(POINTS / 10), "Apes": apes})


def test_individual_columns_with_different_titles_are_merged():
    first = mc.Sample(columns={"Skeleton": ("a", "a")}, individual_by="Skeleton")
    second = mc.Sample(columns={"Person": ("b", "b")}, individual_by="Person")
    assert combine_samples({"1": first, "2": second}).individual_indices.tolist() == [0, 0, 1, 1]
