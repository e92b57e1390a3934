from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.progress import SILENT
from morpho_core.shapespace.comparison.map_repair import repair_maps
from morpho_core.shapespace.comparison.settings import ComparisonSettings
from tests.surface_sets import compute_transfer_errors, load_rotated_sample, refit_from_wrong_pose


@pytest.fixture(scope="module")
def space():
    return mc.compare_surfaces(load_rotated_sample("molars58", slice(1, None, 8)))


def test_repair_restores_map_and_distance_of_local_minimum(space):
    corrupted = refit_from_wrong_pose(space, [3], 70)
    assert compute_transfer_errors(corrupted).max() > 0.2
    weights, measures, repair = repair_maps(corrupted.maps, corrupted.measures, SILENT)
    repaired = replace(corrupted, weights=weights, measures=measures, repair=repair)
    repaired = mc.ShapeSpace.unpack(*repaired.pack())
    assert repair.pair_indices[0] == 3 and 3 in repair.remeasured_indices
    assert compute_transfer_errors(repaired).max() < compute_transfer_errors(space).max() + 0.01
    np.testing.assert_allclose(repaired.distances, space.distances, rtol=0.1)
    is_retained = repair.disagreement <= repair.threshold
    assert is_retained.mean() > 0.8
    np.testing.assert_array_equal(weights[is_retained], space.weights[is_retained])
    (table,) = (table for table in repaired.tables() if table.title == "Repaired maps")
    assert table.rows[0][:2] == tuple(space.names[index] for index in space.maps.pairs[3])
    assert "a second fit from the consensus pose" in repaired.methods_text()


def test_repair_is_default_and_can_be_disabled(space):
    assert "consensus of the maps" in space.methods_text()
    unrepaired = mc.compare_surfaces(mc.simulated_molars(5, vertices=400), repair=False)
    assert unrepaired.repair is None and "consensus" not in unrepaired.methods_text()
    assert ComparisonSettings.upgrade_record({}, 1)["repair"] is False
