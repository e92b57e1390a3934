from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from morpho_core.examples.crania import simulated_crania
from morpho_core.landmarks.procrustes import gpa
from morpho_core.landmarks.symmetry import find_pairs
from morpho_core.landmarks.unshearing import compute_asymmetry, remove_bending
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import get_partner_indices
from morpho_core.reconstruction.adjustment.retrodeformation import retrodeform
from morpho_core.reconstruction.adjustment.retrodeformation_result import Retrodeformation
from tests.distortions import (
    bend_points,
    compute_fitted_distance,
    orient_upright,
    shear_points,
    skew_points,
    twist_points,
)
from tests.shared_data import read_landmark_table

PAIRS = [(index, index + 12) for index in range(12)]


def create_symmetric_points(seed=0):
    points = np.random.default_rng(seed).uniform((15, -90, -50), (60, 90, 50), (18, 3))
    return np.vstack([points[:12], points[:12] * (-1, 1, 1), points[12:] * (0, 1, 1)])


@pytest.mark.parametrize("table", ["ape_crania", "human_crania", "mouse_crania"])
def test_retrodeform_removes_shear_from_real_crania_without_pairs(table):
    crania = read_landmark_table(table)[2][:20]
    pairs = find_pairs(gpa(crania).consensus)
    for points in crania[:4]:
        true = orient_upright(points, pairs)
        result = retrodeform(shear_points(true), "shear")
        assert set(map(frozenset, result.sample.scheme.pairs)) == set(map(frozenset, pairs))
        assert result.shear[0] == pytest.approx(15, abs=3)
        error = compute_fitted_distance(result.sample.coordinates[0], true)
        assert error < 0.35 * compute_fitted_distance(shear_points(true), true)


@given(st.integers(0, 1000), st.floats(0, 30))
def test_retrodeform_recovers_angle_and_preserves_volume(seed, degrees):
    true = create_symmetric_points(seed)
    posed = Rotation.random(rng=seed).apply(skew_points(true, degrees)) + 500
    result = retrodeform(posed, "shear", pairs=PAIRS)
    restored = result.sample.coordinates[0]
    assert result.shear[0] == pytest.approx(degrees, abs=1e-5)
    assert compute_asymmetry(restored, get_partner_indices(PAIRS, 30)).max() < 1e-6
    assert np.linalg.det(np.cov(restored.T)) == pytest.approx(np.linalg.det(np.cov(true.T)))
    assert restored.mean(axis=0) == pytest.approx(posed.mean(axis=0))


@pytest.mark.parametrize("distort", [bend_points, twist_points])
def test_bending_is_removed_better_than_by_averaging_the_sides(distort):
    true, partner = create_symmetric_points(), get_partner_indices(PAIRS, 30)
    shape = distort(true) - distort(true).mean(axis=0)
    averaged = (shape + shape[partner] * (-1, 1, 1)) / 2
    unbent = remove_bending(shape, partner, np.eye(3)[0])
    assert compute_fitted_distance(unbent, true) < compute_fitted_distance(averaged, true)
    restored = retrodeform(shape, pairs=PAIRS).sample.coordinates[0]
    assert compute_fitted_distance(restored, true) < 0.2 * compute_fitted_distance(shape, true)


def test_symmetric_compression_is_unchanged_and_reported():
    compressed = create_symmetric_points() * (1, 1, 0.7)
    result = retrodeform(compressed, pairs=PAIRS)
    assert result.sample.coordinates[0] == pytest.approx(compressed, abs=1e-5)
    assert "Symmetric compression cannot be seen" in result.explain_result()


def test_surface_and_unused_landmarks_follow_warp():
    true = np.vstack([create_symmetric_points(), [(50, 10, 10)]])
    points = shear_points(true)
    mesh = Mesh(points, np.array([[0, 1, 2]]))
    sample = Sample(points[None], meshes=(mesh,)).marked(0, [3], Status.DISTORTED)
    result = retrodeform(sample, pairs=PAIRS)
    vertices, known = result.sample.meshes[0].vertices, ~sample.missing[0]
    assert compute_fitted_distance(vertices, true) < 0.2 * compute_fitted_distance(points, true)
    assert result.sample.coordinates[0, known] == pytest.approx(vertices[known])
    assert result.sample.masked_coordinates[0, 3] == pytest.approx(vertices[3])
    assert result.sample.status[0, 3] == Status.DISTORTED
    assert "31 had no partner" in result.warnings[0]
    assert Retrodeformation.unpack(*result.pack()).headline() == result.headline()


def test_reference_supplies_pairs_and_natural_asymmetry():
    crania = simulated_crania()
    points = bend_points(crania.coordinates[0])
    points[5] = np.nan
    with pytest.raises(MorphoError, match="No left and right partners"):
        retrodeform(points)
    result = retrodeform(points, reference=crania.coordinates[1:])
    assert len(result.sample.scheme.pairs) == 15
    assert 0.005 < result.reference_asymmetry < 0.03
    assert "in the undistorted specimens, by" in result.explain_result()
    assert "keep the original" not in result.explain_result()
    symmetrical = retrodeform(result.sample.coordinates[0], reference=crania.coordinates[1:])
    assert "keep the original" in symmetrical.explain_result()


def test_retrodeform_rejects_too_few_or_wrong_pairs():
    with pytest.raises(MorphoError, match="2 pairs of landmarks preserved"):
        retrodeform(create_symmetric_points(), pairs=PAIRS[:2])
    with pytest.raises(MorphoError, match="Check the pairs"):
        retrodeform(create_symmetric_points(), pairs=[(0, 13), (1, 14), (2, 12), *PAIRS[3:]])


def test_one_failure_leaves_the_others_restored():
    points = np.array([shear_points(create_symmetric_points())] * 2)
    points[0, :11] = np.nan
    sample = replace(Sample(points), names=("Scrap", "Whole"))
    result = retrodeform(sample, pairs=PAIRS)
    assert result.adjusted_rows.tolist() == [1]
    assert result.warnings[0].startswith("Scrap was not retrodeformed")


def test_retrodeform_in_two_dimensions():
    true = create_symmetric_points()[:, :2]
    result = retrodeform(true + np.outer(true[:, 1], (0.2, 0)), pairs=PAIRS)
    assert result.shear[0] == pytest.approx(np.degrees(np.arctan(0.2)))
    assert "constant area" in result.methods_text()


def test_estimates_do_not_determine_warp_but_placed_landmarks_do():
    points = shear_points(create_symmetric_points())
    points[3] += 20
    estimated = retrodeform(Sample(points[None]).marked(0, [3], Status.ESTIMATED), pairs=PAIRS)
    assert estimated.shear[0] == pytest.approx(15)
    assert "from 28 landmarks" in estimated.methods_text()
    assert "The other landmarks followed by a thin plate spline" in estimated.methods_text()
    placed = retrodeform(Sample(points[None]).marked(0, [3], Status.PLACED), pairs=PAIRS)
    assert placed.shear == pytest.approx(retrodeform(points, pairs=PAIRS).shear)
    assert "spline" not in placed.methods_text()
