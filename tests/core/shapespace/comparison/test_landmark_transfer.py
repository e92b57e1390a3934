from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.surface_sets import clear_landmarks, cut_hole, load_mouse_skulls, load_rotated_sample


@pytest.fixture(scope="module")
def molars():
    return mc.simulated_molars(6, vertices=900)


def compute_errors(result, expected):
    """Return the distances from the expected landmarks, at unit area."""
    sizes = np.array([shape.size for shape in result.collection.shapes])
    distances = np.linalg.norm(result.sample.coordinates - expected.coordinates, axis=2)
    return distances / sizes[:, None]


def test_transfer_places_missing_landmarks_and_keeps_existing_ones(molars):
    coordinates = molars.coordinates.copy()
    coordinates[2:] = coordinates[1, 0] = np.nan
    scans = replace(molars, coordinates=coordinates)
    result = mc.transfer_landmarks(scans)
    expected_status = np.where(scans.missing, mc.Status.PLACED, mc.Status.OBSERVED)
    np.testing.assert_array_equal(result.sample.status, expected_status)
    np.testing.assert_array_equal(result.aligned_sample.status, expected_status)
    np.testing.assert_array_equal(
        result.sample.coordinates[~scans.missing], coordinates[~scans.missing]
    )
    assert compute_errors(result, molars).mean(axis=1).max() < 0.05
    for mesh, points in zip(molars.meshes[2:], result.sample.coordinates[2:], strict=True):
        assert find_closest_points(mesh, points).distances.max() < 1e-9
    assert np.isfinite(result.errors).sum() == 8
    assert type(result).unpack(*result.pack()).headline() == result.headline()
    with pytest.raises(mc.MorphoError, match="no digitised landmarks on Molar 04"):
        mc.transfer_landmarks(scans, sources=["Molar 04"])


def test_result_without_bone_test_keeps_estimated_status(molars):
    result = mc.transfer_landmarks(clear_landmarks(molars.select([0, 1]), 1))
    assert (replace(result, absent_mask=None).sample.status[1] == mc.Status.ESTIMATED).all()


@pytest.mark.parametrize("status", [mc.Status.PLACED, mc.Status.ESTIMATED, mc.Status.MIRRORED])
def test_only_digitised_landmarks_are_sources_or_tested(molars, status):
    scans = clear_landmarks(molars.select([0, 1, 4]), 2)
    statuses = scans.status.copy()
    statuses[1] = status
    result = mc.transfer_landmarks(replace(scans, status=statuses))
    assert result.source_names[2] == ("Molar 01",) and np.isnan(result.errors).all()
    assert (result.sample.status[1] == status).all()


def test_placed_landmarks_are_sources_only_without_digitised_ones(molars):
    scans = clear_landmarks(molars.select([0, 1, 4]), 2)
    result = mc.transfer_landmarks(replace(scans, status=np.full((3, 5), mc.Status.PLACED)))
    assert result.sample.complete.all() and np.isnan(result.errors).all()
    assert "automatically placed landmarks of 2 specimens" in result.methods_text()
    with pytest.raises(mc.MorphoError, match="No scan has landmarks"):
        mc.transfer_landmarks(replace(scans, status=np.full((3, 5), mc.Status.ESTIMATED)))


def test_landmarks_marked_by_user_stay_missing(molars):
    scans = molars.select([0, 3, 1]).marked(1, [0], mc.Status.MISSING)
    scans = scans.marked(1, [1], mc.Status.DISTORTED).marked(2, range(5), mc.Status.MISSING)
    result = mc.transfer_landmarks(scans)
    assert result.sample.status[1, :2].tolist() == [mc.Status.MISSING, mc.Status.DISTORTED]
    assert (result.sample.status[2] == mc.Status.PLACED).all()
    restored = result.aligned_sample.marked(1, [0, 1], mc.Status.OBSERVED)
    assert find_closest_points(restored.meshes[1], restored.coordinates[1]).distances.max() < 0.2


def test_same_individual_is_source_but_not_test(molars):
    rows = [0, 0, 0, 1]
    scans = mc.Sample(
        molars.coordinates[rows],
        meshes=[molars.meshes[row] for row in rows],
        columns={"Individual": list("aaab")},
        individual_by="Individual",
    )
    result = mc.transfer_landmarks(clear_landmarks(scans, 2))
    expected = mc.transfer_landmarks(molars.select([0, 1])).errors[0]
    np.testing.assert_allclose(result.errors[:2], [expected, expected], atol=0.15)
    assert compute_errors(result, scans)[2].max() < 0.01


@pytest.mark.parametrize("area_fraction", [0.004, 0.06, 0.15])
def test_landmark_in_hole_stays_missing(area_fraction):
    molars = mc.simulated_molars(4, vertices=3000).select([0, 3])
    mesh, radius = cut_hole(molars.meshes[1], molars.coordinates[1, 0], area_fraction)
    result = mc.transfer_landmarks(clear_landmarks(molars, 1).with_mesh(1, mesh))
    distances = np.linalg.norm(molars.coordinates[1] - molars.coordinates[1, 0], axis=1)
    assert result.sample.missing[1, distances < radius].all()
    assert not result.sample.missing[1, distances > 1.5 * radius].any()
    assert np.nanmax(compute_errors(result, molars)) < 0.05
    assert "left missing" in result.headline() and "no preserved bone" in result.methods_text()
    assert result.tables()[0].column("No bone found for")[1].startswith(molars.scheme.names[0])


@pytest.mark.parametrize(
    ("load_sample", "source_count", "max_error"),
    [
        (lambda: load_rotated_sample("molars58", slice(2, None, 7)), 4, 0.05),
        (lambda: load_mouse_skulls(4), 1, 0.015),
    ],
    ids=["molars", "skulls"],
)
def test_real_breaks_are_found(load_sample, source_count, max_error):
    expected = load_sample()
    scans = clear_landmarks(expected, slice(source_count, None))
    removed_mask, deep_mask = np.zeros((2, *scans.status.shape), bool)
    for index in (-1, -2):
        points = expected.coordinates[index]
        mesh, radius = cut_hole(scans.meshes[index], points[index], 0.15)
        scans = scans.with_mesh(len(scans) + index, mesh)
        distances = np.linalg.norm(points - points[index], axis=1)
        removed_mask[index], deep_mask[index] = distances < radius, distances < 0.8 * radius
    result = mc.transfer_landmarks(scans)
    missing = result.sample.missing
    assert deep_mask.sum() >= 2 and missing[deep_mask].all()
    assert missing[source_count:-2].mean() < 0.03
    assert missing[-2:][~removed_mask[-2:]].mean() < 0.2
    assert np.nanmean(compute_errors(result, expected)[-2:]) < max_error


def test_reference_sample_landmarks_bare_scans_and_corrections_improve_them(molars):
    expected, reference = molars.select([1, 2, 3]), molars.select(0)
    # A consistent bias in the reference, which one correction should reduce on the others.
    coordinates = reference.coordinates.copy()
    coordinates[0, 0] += 0.25 * (coordinates[0, 1] - coordinates[0, 0])
    result = mc.transfer_landmarks(
        mc.Sample(meshes=expected.meshes), replace(reference, coordinates=coordinates)
    )
    assert result.sample.names == expected.names == result.aligned_sample.names
    assert (result.sample.status == mc.Status.PLACED).all()
    assert (result.expected_errors[:3] > 0).all()
    result = type(result).unpack(*result.pack())
    corrected = result.apply_corrections(expected.select(0))
    assert corrected.sample.observed_mask[0].all() and not corrected.sample.observed_mask[1:].any()
    before, after = (
        np.linalg.norm(transfer.sample.coordinates - expected.coordinates, axis=2)[1:, 0].mean()
        for transfer in (result, corrected)
    )
    assert after < 0.85 * before
    rejected = result.apply_corrections(result.sample.marked(1, [2], mc.Status.MISSING), [])
    assert np.argwhere(rejected.sample.missing).tolist() == [[1, 2]]


def test_replicates_of_one_reference_scan_are_averaged_and_landmark_the_others(molars):
    offsets = np.array([0.1, -0.1, 0.1, -0.1])[:, None, None]
    raters = replace(
        molars.select([0, 1, 2, 3]),
        names=("a1", "a2", "b1", "b2"),
        coordinates=molars.coordinates[[0, 0, 1, 1]] + offsets,
        meshes=tuple(replace(molars.meshes[row], name="copy") for row in (0, 0, 1, 1)),
        columns={"Individual": ("a", "a", "b", "b")},
        group_by="",
        individual_by="Individual",
    )
    result = mc.transfer_landmarks(mc.Sample(meshes=molars.meshes[:2]), raters, sources=["a"])
    assert len(result.collection) == 2
    np.testing.assert_allclose(result.sample.coordinates[0], molars.coordinates[0])
    assert result.sample.observed_mask[0].all()
    assert (result.sample.status[1] == mc.Status.PLACED).all()
