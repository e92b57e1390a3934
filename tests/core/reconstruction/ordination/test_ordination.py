from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.errors import MorphoError
from morpho_core.reconstruction.ordination.analysis import compute_ordination
from morpho_core.reconstruction.ordination.deformation import deform_along_component
from morpho_core.reconstruction.ordination.result import Ordination, OrdinationSettings
from tests.shared_data import read_landmark_table


@pytest.fixture
def apes():
    names, groups, coordinates = read_landmark_table("ape_crania")
    columns = {"genus": tuple(groups)}
    return mc.Sample(coordinates, tuple(names), columns=columns, group_by="genus", unit="mm")


def mask_region(apes, missing_count, row=40):
    nearest = np.linalg.norm(apes.coordinates[row] - apes.coordinates[row, 20], axis=1).argsort()
    return apes.select(row).marked(0, nearest[:missing_count], mc.Status.MISSING)


def test_draws_cover_true_distances_and_widen_with_damage(apes):
    truth = mc.place_fossil(apes.select(40), apes).placement.position
    slight, heavy = (
        mc.place_fossil(mask_region(apes, missing_count), apes) for missing_count in (4, 25)
    )
    assert apes.names[40] not in heavy.sample.names
    for result in (slight, heavy):
        low, _, high = result.doubt.intervals
        assert ((low < truth.distances) & (truth.distances < high)).all()
    assert heavy.doubt.scores[:, 0].std() > 2 * slight.doubt.scores[:, 0].std()
    assert slight.headline().endswith("nearest to Pongo in all 1,000 draws.")


def test_group_distances_match_procrustes_distances(apes):
    result = mc.place_fossil(apes.select(0), apes)
    pan = mc.gpa(apes.select(apes.group_members["Pan"])).consensus
    pair = mc.gpa([pan, apes.coordinates[0]]).aligned
    distance = result.placement.position.distances[result.placement.groups.index("Pan")]
    assert distance == pytest.approx(np.linalg.norm(pair[0] - pair[1]), rel=0.02)


def test_preserved_components_use_preserved_landmarks_only(apes):
    fossil = mask_region(apes, 12)
    doubt, preserved_mask = mc.place_fossil(fossil, apes, "form").doubt, ~fossil.missing[0]
    components = mc.pca(np.delete(apes.coordinates, 40, axis=0)[:, preserved_mask], "form")
    expected = components.project(fossil.coordinates[:, preserved_mask])[0]
    assert np.abs(doubt.preserved_position.scores) == pytest.approx(np.abs(expected))


def test_earlier_estimates_in_fossil_are_redrawn(apes):
    fossil = mask_region(apes, 12)
    completed = mc.reconstruct(fossil, apes, "ms").sample
    before, after = (
        mc.place_fossil(specimen, apes).doubt.scores for specimen in (fossil, completed)
    )
    assert after == pytest.approx(before)


def test_fossil_of_absent_genus_is_outside_nearest_group(apes):
    result = mc.place_fossil(mask_region(apes, 6), apes.select(range(33)))
    assert "lies beyond the 95% range" in result.explain_result()


def test_serialized_result_keeps_figures_and_projections(apes):
    result = mc.place_fossil(
        mask_region(apes, 12), apes.marked(3, [0], mc.Status.MISSING), draws=100
    )
    stored = Ordination.unpack(*result.pack())
    assert stored.reconstructed.names == (apes.names[3],)
    assert len(stored.tabulate_points().rows) == 2 * (49 + 1) + 1 + 100
    draws = max(mc.pca_figure(stored).axes[0].collections, key=lambda c: len(c.get_offsets()))
    assert np.array_equal(draws.get_offsets(), result.doubt.scores[:, :2])
    assert len(mc.group_distances_figure(stored).axes) == 2


def test_place_fossil_rejects_invalid_input(apes):
    fossil = mask_region(apes, 5)
    with pytest.raises(MorphoError, match="same unit"):
        mc.place_fossil(replace(fossil, unit="cm"), apes, "form")
    for specimen in (fossil, apes.select(0)):
        with pytest.raises(MorphoError, match="mirror image"):
            mc.place_fossil(specimen.coordinates * [-1, 1, 1], apes)
    with pytest.raises(MorphoError, match="has 3 components"):
        compute_ordination(apes.select(range(4)), None, OrdinationSettings(vertical=4))


def test_reconstructed_specimens_are_projected_and_do_not_define_axes(apes):
    damaged = apes.marked(0, range(20), mc.Status.MISSING).marked(30, [4], mc.Status.MISSING)
    completed = mc.reconstruct(damaged, apes).sample
    result = compute_ordination(completed, None, OrdinationSettings())
    components = mc.pca(np.delete(apes.coordinates, [0, 30], axis=0))
    assert result.components.variances == pytest.approx(components.variances)
    stored = Ordination.unpack(*result.pack()).reconstructed
    assert stored.names == (apes.names[0], apes.names[30])
    assert stored.scores == pytest.approx(components.project(completed.coordinates[[0, 30]]))
    assert result.tabulate_scores().column("Group")[-1] == "Pan (reconstructed)"
    with pytest.raises(MorphoError, match="without estimated landmarks, and this sample has 2"):
        compute_ordination(completed.select([0, 1, 2, 30]), None, OrdinationSettings())


def test_incomplete_specimens_are_projected_with_draws_that_cover_their_true_scores(apes):
    damaged, rows = apes, list(range(1, 51, 4))
    for row in rows:
        damaged = damaged.marked(row, range(row % 20, row % 20 + 12), mc.Status.MISSING)
    damaged = damaged.marked(2, range(3, apes.landmark_count), mc.Status.MISSING)
    result = compute_ordination(damaged, None, OrdinationSettings())
    projected = Ordination.unpack(*result.pack()).reconstructed
    assert projected.names == apes.select(rows).names
    assert [warning.split(".")[0] for warning in result.warnings] == [
        f"Not plotted: {apes.names[2]}"
    ]
    truth = result.components.project(apes.coordinates[rows])[:, :2]
    low, high = np.quantile(projected.draws[..., :2], [0.025, 0.975], axis=1)
    assert ((low < truth) & (truth < high)).mean() >= 0.85
    completed = mc.reconstruct(damaged.select(rows), damaged).coordinates
    assert projected.scores == pytest.approx(result.components.project(completed), abs=1e-5)
    for is_drawn, expected_count in ((True, len(rows)), (False, 0)):
        style = mc.FigureStyle(outline="none", uncertainty=is_drawn)
        figure = mc.draw_figure(mc.pca_figure, result, style=style)
        assert len(figure.axes[0].patches) == expected_count


def test_group_without_complete_specimen_is_named_as_not_compared(apes):
    group, rows = next(iter(apes.group_members.items()))
    for row in rows:
        apes = apes.marked(row, [row], mc.Status.MISSING)
    result = mc.place_fossil(apes.select(rows[0]), apes, draws=100)
    assert f"is not compared with {group}," in result.warnings[-1]
    result = mc.fit_cva(apes, permutation_count=99, draw_count=20)
    assert result.warnings[0].startswith(f"Nothing can be assigned to {group}:")
    assert result.tables()[0].column("Group in the data") == [group] * len(rows)


def test_deformation_lies_at_requested_score(apes):
    result = compute_ordination(apes, None, OrdinationSettings())
    scores = result.components.project(deform_along_component(result, 1, -2).landmarks)[0]
    deviations = scores[:2] / np.sqrt(result.components.variances[:2])
    assert deviations == pytest.approx([0, -2], abs=0.02)
