from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.examples.vaults import simulated_vaults
from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import find_semilandmarks
from morpho_core.reconstruction.adjustment.relaxation import BendingEnergy
from morpho_core.reconstruction.adjustment.sliding import slide
from morpho_core.reconstruction.adjustment.sliding_result import Sliding
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.distortions import (
    MIDSAGITTAL_CURVES,
    load_midsagittal_outlines,
    load_molar_pairs,
    perturb_curve_points,
    perturb_surface_points,
)
from tests.shared_data import get_data_path

ARC = [range(12)]


def create_arch(angles, height=1.0):
    curve = np.column_stack([np.cos(angles), height * np.sin(angles)])
    return np.vstack([curve, [(0, -0.5), (0.4, 0.1)]])


def create_uneven_angles(seed=0):
    angles = np.linspace(0, np.pi, 12)
    angles[1:-1] += np.random.default_rng(seed).uniform(-0.11, 0.11, 10)
    return angles


EVEN = np.linspace(0, np.pi, 12)


def test_spacing_alone_is_removed():
    slid = slide(
        create_arch(create_uneven_angles()), create_arch(EVEN), curves=ARC
    ).sample.coordinates[0]
    assert slid == pytest.approx(create_arch(EVEN), abs=3e-3)


def test_closed_curve_slides_across_its_closing_segment():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    offsets = np.array([0, *np.random.default_rng(0).uniform(-0.15, 0.15, 10), 0.3])
    result = slide(create_arch(angles + offsets), create_arch(angles), curves=[[*range(12), 0]])
    assert result.sample.coordinates[0] == pytest.approx(create_arch(angles), abs=0.01)
    assert result.movement[0, 0] == 0


@pytest.mark.parametrize("crossings", [[], [[6, 12]]])
def test_closed_curve_start_slides_if_declared_semilandmark(crossings):
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    start = create_arch(angles + 0.2 * np.cos(angles / 2) ** 2)
    curves = [[*range(12), 0], *crossings]
    result = slide(start, create_arch(angles), curves=curves, surface_points=[0])
    assert result.sample.coordinates[0] == pytest.approx(create_arch(angles), abs=0.01)
    assert not result.warnings


def test_slide_matches_general_optimiser():
    target, start = create_arch(EVEN), create_arch(create_uneven_angles(), 1.4)
    start[:12, 0] += 0.3 * start[:12, 1] ** 2
    chord_lengths = np.append(0, np.linalg.norm(np.diff(start[:12], axis=0), axis=1).cumsum())
    spline = CubicSpline(chord_lengths, start[:12])
    r = np.linalg.norm(target[:, None] - target, axis=2)
    affine = np.column_stack([np.ones(14), target])
    system = np.block([[r * r * np.log(r + (r == 0)), affine], [affine.T, np.zeros((3, 3))]])
    bending = np.linalg.inv(system)[:14, :14]

    def build_points(distances):
        return np.vstack([start[0], spline(distances), start[11:]])

    best = minimize(
        lambda t: np.trace(build_points(t).T @ bending @ build_points(t)),
        chord_lengths[1:-1],
        tol=1e-9,
    )
    slid = slide(start, target, curves=ARC).sample.coordinates[0]
    assert slid == pytest.approx(build_points(best.x), abs=2e-3)


def test_missing_points_lie_on_spline_through_other_landmarks():
    target, start = create_arch(EVEN), create_arch(create_uneven_angles(), 1.3)
    missing = np.isin(np.arange(14), [4, 5, 13])
    start[missing] = np.nan
    result = slide(start, target, curves=ARC)
    slid = result.sample.coordinates[0]
    warp = ThinPlateSpline(target[~missing], slid[~missing])
    assert slid[missing] == pytest.approx(warp(target[missing]), abs=1e-3)
    assert (result.sample.status[0] == Status.ESTIMATED).tolist() == missing.tolist()
    assert "3 missing points" in result.explain_result()


def test_real_outlines_converge_from_perturbed_starts():
    outlines, rng = load_midsagittal_outlines(), np.random.default_rng(1)
    starts = [
        np.array([perturb_curve_points(points, MIDSAGITTAL_CURVES, rng) for points in outlines])
        for _ in "ab"
    ]
    ends = [
        slide(points, outlines, curves=MIDSAGITTAL_CURVES).sample.coordinates for points in starts
    ]
    assert np.abs(ends[0] - ends[1]).mean() < 0.2 * np.abs(starts[0] - starts[1]).mean()


def test_points_placed_on_real_molar_converge_from_perturbed_starts():
    mesh, landmarks, reference = load_molar_pairs(60)[0]
    options = {"surface_points": range(16, 76), "meshes": [mesh]}
    placed = slide(landmarks, reference, missing="unplaced", **options).sample
    assert (placed.status[0, 16:] == Status.PLACED).mean() > 0.85
    start = perturb_surface_points(placed.coordinates[0], mesh, 0.03, np.random.default_rng(0))
    again = slide(start, reference, **options).sample.coordinates[0]
    assert find_closest_points(mesh, again[16:]).distances.max() < 1e-9
    distances = [
        np.linalg.norm(points - placed.coordinates[0], axis=1)[16:] for points in (start, again)
    ]
    assert np.median(distances[1]) < 0.1 * np.median(distances[0])


@pytest.fixture(scope="module")
def vaults():
    return slide(simulated_vaults())


def test_fixed_landmarks_stay_and_energy_falls(vaults):
    sliding = np.logical_or(*find_semilandmarks(vaults.sample.scheme))
    assert not vaults.movement[:, ~sliding].any()
    assert (vaults.energy_after < 0.5 * vaults.energy_before).all()
    assert not vaults.warnings
    assert (
        find_closest_points(vaults.sample.meshes[0], vaults.sample.coordinates[0]).distances.max()
        < 1e-6
    )
    assert Sliding.unpack(*vaults.pack()).methods_text() == vaults.methods_text()


def test_points_stay_near_surface_without_scan_in_any_pose(vaults):
    first, others = vaults.before.select(0), vaults.sample.select(range(1, 12))
    bare = first.with_mesh(0, None)
    slid = slide(bare, others).sample.coordinates[0]
    assert find_closest_points(first.meshes[0], slid).distances.mean() < 0.25
    rotation = Rotation.random(rng=0).as_matrix()
    posed = slide(replace(bare, coordinates=3 * bare.coordinates @ rotation + 99), others)
    assert posed.sample.coordinates[0] == pytest.approx(3 * slid @ rotation + 99, abs=0.05)


def test_points_over_gap_are_not_projected_to_its_boundary(vaults):
    first, others = vaults.before.select(0), vaults.sample.select(range(1, 12))
    mesh, points = first.meshes[0], first.coordinates[0]
    center = points[first.scheme.names.index("Vault 12 left")]
    retained = np.linalg.norm(mesh.vertices[mesh.faces[:, 0]] - center, axis=1) > 30
    missing = np.flatnonzero(np.linalg.norm(points - center, axis=1) < 28)
    broken = first.with_mesh(0, replace(mesh, faces=mesh.faces[retained])).marked(
        0, missing, Status.MISSING
    )
    result = slide(replace(broken, masked_coordinates=None), others, missing="unplaced")
    assert (result.sample.status[0, missing] == Status.ESTIMATED).all()
    assert find_closest_points(mesh, result.sample.coordinates[0, missing]).distances.max() < 3


def test_placed_points_slide_like_observed_ones(vaults):
    status = np.full(vaults.before.status.shape, Status.PLACED)
    status[0] = Status.OBSERVED
    result = slide(replace(vaults.before, status=status))
    assert result.sample.coordinates == pytest.approx(vaults.sample.coordinates)
    assert (result.sample.status == status).all()
    assert "52 of the 624 semilandmarks on preserved bone were projected" in result.methods_text()
    assert "mean of 12 complete specimens" in result.methods_text()


def test_unplaced_points_slide_toward_mean_of_all_specimens(vaults):
    first, stretches = vaults.before.select(0), np.linspace([1, 1, 1], [1.2, 0.9, 1], 4)
    meshes = [
        replace(first.meshes[0], vertices=first.meshes[0].vertices * row) for row in stretches
    ]
    coordinates = first.coordinates * stretches[:, None]
    coordinates[1:, list(first.scheme.surface_points)] = np.nan
    sample = Sample(coordinates, names=tuple("abcd"), scheme=first.scheme, meshes=meshes)
    result = slide(sample, missing="unplaced")
    assert "mean of 4 complete specimens" in result.methods_text()
    assert "All 208 semilandmarks on preserved bone" in result.methods_text()
    assert (result.sample.status[np.isnan(coordinates[..., 0])] == Status.PLACED).all()


def test_estimates_do_not_constrain_preserved_points():
    target, points = create_arch(EVEN), create_arch(create_uneven_angles(), 1.3)
    is_estimated = np.isin(np.arange(14), [4, 5, 13])
    missing = slide(np.where(is_estimated[:, None], np.nan, points), target, curves=ARC)
    points[is_estimated] += 0.2
    sample = Sample(points[None]).marked(0, [4, 5, 13], Status.ESTIMATED)
    result = slide(sample, target, curves=ARC)
    slid = result.sample.coordinates[0]
    assert slid[~is_estimated] == pytest.approx(missing.sample.coordinates[0, ~is_estimated])
    assert slid[13] == pytest.approx(points[13])
    assert result.movement[0, [4, 5]].max() < 0.15
    assert (result.sample.estimated_mask[0] == is_estimated).all()
    assert "3 earlier estimates did not constrain" in result.methods_text()


def test_methods_text_counts_points_that_were_not_projected(vaults):
    first, others = vaults.before.select(0), vaults.sample.select(range(1, 12))
    coordinates, index = first.coordinates.copy(), first.scheme.surface_points[0]
    coordinates[0, index] += 0.4 * (coordinates[0, index] - coordinates[0].mean(axis=0))
    result = slide(replace(first, coordinates=coordinates), others)
    count = np.logical_or(*find_semilandmarks(first.scheme)).sum()
    assert f"{count - 1} of the {count} semilandmarks" in result.methods_text()
    assert "1 semilandmark lay too far" in result.warnings[-1]


def test_slide_rejects_invalid_input(vaults):
    with pytest.raises(MorphoError, match="None of these landmarks is a semilandmark"):
        slide(create_arch(create_uneven_angles()), create_arch(EVEN))
    with pytest.raises(MorphoError, match="shape to slide toward"):
        slide(create_arch(create_uneven_angles()), curves=ARC)
    with pytest.raises(MorphoError, match="Surface points need 3D"):
        slide(create_arch(create_uneven_angles()), create_arch(EVEN), surface_points=[3])
    mixed = vaults.before.coordinates.copy()
    mixed[0, :, 0] *= -1
    with pytest.raises(MorphoError, match="The sample mixes mirror images"):
        slide(replace(vaults.before, coordinates=mixed))
    first = vaults.before.select(0)
    with pytest.raises(MorphoError, match="do not lie on its scan"):
        slide(replace(first, coordinates=first.coordinates + 300), vaults.sample)


def test_affine_map_has_no_energy_with_repeated_point():
    target = np.vstack([create_arch(EVEN), create_arch(EVEN)[:1]])
    assert BendingEnergy(target)(target @ [[1, 0.3], [0, 2]]) < 1e-6


def test_batched_specimens_converge_and_match_single_runs():
    sample = mc.read_landmarks(get_data_path("landmarks/sliding/larval_tails.csv")).select(range(6))
    curves = [range(16), range(15, 31), range(31, 48), range(47, 64)]
    result = mc.slide(sample, sample, curves=curves)
    assert result.warnings == ()
    for row in range(len(sample)):
        # As arrays, so that the specimen is not matched to its own reference by name.
        single = mc.slide(sample.coordinates[row], sample.coordinates, curves=curves)
        assert single.energy_after[0] == pytest.approx(result.energy_after[row], rel=1e-3)
