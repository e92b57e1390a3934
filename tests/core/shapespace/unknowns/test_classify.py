from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.figures.shapespace.assignment import (
    plot_group_scores,
    plot_reference_scores,
    plot_unknowns_in_space,
)
from tests import simulated_damage
from tests.surface_sets import load_rotated_sample, make_folded_strip

MOLARS = mc.simulated_molars(11, vertices=900)
REFERENCE = MOLARS.select(range(9))


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    meshes = [
        simulated_damage.chip_scan(MOLARS.meshes[9], 0.2, rng),
        MOLARS.meshes[10],
        make_folded_strip(0.5),
    ]
    meshes = [simulated_damage.randomize_pose(mesh, rng) for mesh in meshes]
    return mc.classify_surfaces([*meshes, mc.Mesh(np.eye(3), np.empty((0, 3)))], REFERENCE)


def test_teeth_are_assigned_and_other_objects_are_not(result):
    assert result.assigned_groups == (*MOLARS.groups[9:], "", "")
    assert result.nearest_groups[2] and not result.nearest_groups[3]
    assert result.preserved_fractions[:2] == pytest.approx([0.8, 1], abs=0.04)
    assert result.typicalities[2].max() < 0.01 < result.typicalities[:2].max(axis=1).min()
    assert np.isnan(result.typicalities[3]).all()
    assert mc.SurfaceClassification.unpack(*result.pack()).tables() == result.tables()


def test_figures_plot_scores_and_limit(result):
    axes = plot_group_scores(result, 1).axes[0]
    widths = [bar.get_width() for bar in axes.patches]
    assert widths == pytest.approx(np.sort(result.assignments.scores[1]))
    assert widths[0] < axes.lines[0].get_xdata()[0] < widths[1]
    unknowns = plot_reference_scores(result).axes[0].collections[2].get_offsets()
    assert unknowns[:, 0].tolist() == pytest.approx(result.assignments.scores.min(axis=1))


def test_unknowns_plot_among_their_groups_without_moving_references(result):
    references, unknowns = np.split(result.embedding.coordinates, [len(REFERENCE)])
    assert np.array_equal(references, result.space.matrix.embedding.coordinates)
    rows = np.linalg.norm(unknowns[:2, None] - references, axis=2).argmin(axis=1)
    assert REFERENCE.select(rows).groups == MOLARS.groups[9:]
    collections = plot_unknowns_in_space(result).axes[0].collections
    assert any(np.array_equal(item.get_offsets(), unknowns[:, :2]) for item in collections)


def test_size_rejects_tooth_of_wrong_size():
    mesh = MOLARS.meshes[10]
    meshes = [mesh, replace(mesh, vertices=4 * mesh.vertices)]
    result = mc.classify_surfaces(meshes, REFERENCE, use_size=True)
    assert result.assigned_groups == (MOLARS.groups[10], "")


def test_unknown_that_is_in_reference_is_reported():
    result = mc.classify_surfaces(MOLARS.meshes[0], REFERENCE)
    assert "The reference contains Molar 01" in result.warnings[0]


@pytest.mark.parametrize(
    ("reference", "expected_message"),
    [
        (replace(REFERENCE, group_by=""), "0 groups"),
        (REFERENCE.select([0, 3, 6]), "1 group"),
        (REFERENCE.meshes, "must be a Sample"),
        (REFERENCE.with_mesh(0, replace(REFERENCE.meshes[0], unit="cm")), "cm and mm"),
    ],
)
def test_unusable_reference_is_rejected(reference, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.classify_surfaces(MOLARS.meshes[9], reference, use_size=True)


def test_real_chipped_molars_get_their_genus_or_none():
    sample, rng = load_rotated_sample("platyrrhine50"), np.random.default_rng(0)
    members = sample.group_members
    genera = ["Alouatta", "Ateles", "Saimiri"]
    reference = sample.select([index for genus in genera for index in members[genus][:3]])
    meshes = [
        simulated_damage.chip_scan(sample.meshes[members[genus][5]], 0.15, rng)
        for genus in ("Saimiri", "Callicebus")
    ]
    assert mc.classify_surfaces(meshes, reference).assigned_groups == ("Saimiri", "")
