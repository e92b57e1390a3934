from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.landmarks.checks.repairs import Repair, build_reflection
from tests.planted_faults import FAULTS, plant_and_check
from tests.shared_data import get_data_path, read_data_rows, read_landmark_table


def load_table(table):
    names, groups, points = read_landmark_table(table)
    return mc.Sample(points, names, columns={"group": groups}, group_by="group")


def summarize_findings(findings):
    return {(finding.fault, finding.specimen, finding.landmarks) for finding in findings}


def apply_first_repairs(sample, findings):
    return mc.repaired(sample, [finding.repairs[0] for finding in findings])


@pytest.fixture
def points():
    """20 specimens in random poses, with 8 pairs (0-7 with 8-15) and 5 midline landmarks."""
    rng = np.random.default_rng(3)
    side = rng.uniform([10, -60, -40], [45, 60, 40], (8, 3))
    shape = np.vstack([side, side * [-1, 1, 1], rng.uniform(-60, 60, (5, 3)) * [0, 1, 1]])
    shapes = (shape + rng.normal(size=(20, 21, 3))) * rng.uniform(0.85, 1.15, (20, 1, 1))
    return shapes @ Rotation.random(20, rng=rng).as_matrix() + rng.normal(0, 99, (20, 1, 3))


@pytest.mark.parametrize("table", ["ape_crania", "human_crania", "ape_crania_2d"])
def test_clean_real_samples_have_no_findings(table):
    assert mc.check_sample(load_table(table)) == []


def test_check_finds_known_errors_in_mouse_crania():
    findings = summarize_findings(mc.check_sample(load_table("mouse_crania")))
    known = {("wild", name, (0, 1)) for name in ("157-35", "802-1", "808-16")}
    assert findings >= known | {("wild", "805-4", (50,))}
    assert len(findings) <= 6


def test_check_finds_mirrored_outlines():
    sample = load_table("human_midsagittal_2d")
    rows = read_data_rows("landmarks/tables/human_midsagittal_2d.csv")
    mirrored_names = [row["id"] for row in rows if row["mirrored"].lower() in ("1", "true", "yes")]
    findings = mc.check_sample(sample)
    assert len(mirrored_names) == 12
    assert summarize_findings(findings) == {("mirrored", name, ()) for name in mirrored_names}
    assert mc.check_sample(apply_first_repairs(sample, findings)) == []


def test_damaged_mandibles_have_few_findings():
    assert len(mc.check_sample(load_table("human_mandibles_damaged"))) <= 2


@pytest.mark.parametrize("plant", FAULTS)
def test_planted_faults_are_repaired_in_real_crania(plant):
    intact = read_landmark_table("ape_crania")[2]
    outcomes = plant_and_check(intact, plant, FAULTS[plant], np.random.default_rng(7), 5)
    assert outcomes == [(True, True)] * 5


def test_several_faults_in_specimens_with_missing_landmarks(points):
    points[np.random.default_rng(0).random((20, 21)) < 0.15] = np.nan
    first, second, third = np.flatnonzero(~np.isnan(points[:, [2, 10, 17]]).any(axis=(1, 2)))[:3]
    points[first, [2, 10]] = points[first, [10, 2]]
    points[second] *= [0.1, -0.1, 0.1]
    points[third, 17] += 25
    sample = mc.Sample(points)
    findings = mc.check_sample(sample)
    assert summarize_findings(findings) == {
        ("sides", sample.names[first], (2, 10)),
        ("mirrored", sample.names[second], ()),
        ("scale", sample.names[second], ()),
        ("wild", sample.names[third], (17,)),
    }
    assert np.linalg.norm(findings[-1].expected[17] - (points[third, 17] - 25)) < 5
    repaired = apply_first_repairs(sample, findings)
    assert mc.check_sample(repaired) == []
    restored = repaired.marked(third, [17], mc.Status.OBSERVED)
    np.testing.assert_array_equal(restored.coordinates[third], points[third])


def test_swapped_sides_are_repaired_without_moving_points(points):
    intact = points.copy()
    points[0, :16] = np.roll(points[0, :16], 8, axis=0)
    (finding,) = mc.check_sample(points)
    assert (finding.fault, finding.specimen) == ("mirrored", "Specimen 1")
    repaired = mc.repaired(mc.Sample(points), finding.repairs[1:])
    np.testing.assert_array_equal(repaired.coordinates, intact)


def test_check_finds_error_shared_by_many_specimens(points):
    points[:7, [1, 9]] = points[:7, [9, 1]]
    expected = {("sides", f"Specimen {number}", (1, 9)) for number in range(1, 8)}
    assert summarize_findings(mc.check_sample(points)) == expected


def test_single_specimen_is_checked_against_reference(points):
    fossil = points[0].copy()
    fossil[[3, 4, 11, 18, 19]] = np.nan
    assert mc.check_sample(fossil * 0.5, points[1:]) == []
    assert mc.check_sample(fossil * [-1, 1, 1]) == []
    for reference in (points[1:], points[1]):
        findings = mc.check_sample(fossil * [-10, 10, 10], reference)
        assert [finding.repairs[0].title for finding in findings] == [
            "Divide by 10",
            "Mirror specimen",
        ]
    with pytest.raises(mc.MorphoError, match="the reference has 20"):
        mc.check_sample(fossil, points[:, 1:])


def test_size_check_accepts_smaller_taxon_and_reports_unexplained_size(points):
    points[:4] *= 0.3
    groups = {"taxon": ["Macaca"] * 4 + ["Pan"] * 16}
    assert mc.check_sample(mc.Sample(points, columns=groups, group_by="taxon")) == []
    points[:4] *= 0.7
    findings = mc.check_sample(points)
    assert [(finding.fault, finding.repairs[0].exclude) for finding in findings] == [
        ("scale", True)
    ] * 4


def test_size_check_offers_every_matching_unit(points):
    points *= np.geomspace(1, 5, 20)[:, None, None]
    points[-1] /= 1000
    (finding,) = mc.check_sample(points)
    assert {"Multiply by 100", "Multiply by 1,000"} <= {repair.title for repair in finding.repairs}
    assert "look up" in finding.message


def test_coplanar_landmarks_are_not_reported_as_mirrored(points):
    flat = points[0] * [1, 1, 0] + np.random.default_rng(0).normal(size=points.shape)
    assert "mirrored" not in {finding.fault for finding in mc.check_sample(flat)}


def test_check_finds_rotated_and_rounded_duplicates(points):
    points[5] = points[2]
    points[9] = np.round(points[2] @ Rotation.random(rng=1).as_matrix() + 7, 2)
    points[11] = points[3] + np.random.default_rng(0).normal(0, 0.3, (21, 3))
    findings = mc.check_sample(points)
    assert summarize_findings(findings) == {
        ("duplicate", f"Specimen {number}", ()) for number in (6, 10)
    }
    assert all("Specimen 3" in finding.message for finding in findings)
    assert len(apply_first_repairs(mc.Sample(points), findings)) == 18


def test_check_reports_other_bone_and_zero_row(points):
    points[3] = np.random.default_rng(1).normal(size=(21, 3)) * [90, 5, 5]
    points[4] = 0
    assert summarize_findings(mc.check_sample(points)) == {
        ("unlike", f"Specimen {n}", ()) for n in (4, 5)
    }


@pytest.fixture(scope="module")
def scan():
    sphere = np.random.default_rng(0).normal(size=(6000, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    mesh = mc.Mesh(sphere * [40, 70, 50] + [120, -200, 90], ConvexHull(sphere).simplices)
    return mc.Sample(mesh.vertices[None, :15], meshes=(mesh,))


@pytest.mark.parametrize("change", [(-1, -1, 1), (1, 1, -1), (0.001, 0.001, 0.001)])
def test_landmarks_in_another_frame_or_unit_than_their_mesh(scan, change):
    assert mc.check_sample(scan) == []
    corrupted = replace(scan, coordinates=scan.coordinates * change)
    (finding,) = mc.check_sample(corrupted)
    assert ("LPS and RAS" in finding.message) == (change == (-1, -1, 1))
    repaired = {repair.parts: mc.repaired(corrupted, [repair]) for repair in finding.repairs}
    np.testing.assert_allclose(repaired["landmarks"].coordinates, scan.coordinates)
    np.testing.assert_array_equal(repaired["mesh"].coordinates, corrupted.coordinates)
    assert mc.check_sample(repaired["mesh"]) == []


def test_check_finds_off_mesh_landmark_and_wrong_mesh(scan):
    points = scan.coordinates.copy()
    points[0, 4] = 0
    assert summarize_findings(mc.check_sample(replace(scan, coordinates=points))) == {
        ("off mesh", "Specimen 1", (4,))
    }
    shifted = replace(scan, coordinates=scan.coordinates + 300)
    assert apply_first_repairs(shifted, mc.check_sample(shifted)).meshes == (None,)


def test_check_finds_ras_landmarks_on_lps_template():
    mesh = mc.read_mesh(get_data_path("landmarks/original/Gor_template_low_res.ply"))
    lps = mc.read_landmarks(get_data_path("landmarks/original/Gorilla_template_LM1.json"))
    assert mc.check_sample(lps.with_mesh(0, mesh)) == []
    ras = mc.Sample(lps.coordinates * [-1, -1, 1], meshes=(mesh,))
    (finding,) = mc.check_sample(ras)
    np.testing.assert_allclose(mc.repaired(ras, finding.repairs[1:]).coordinates, lps.coordinates)


def test_meshes_alone_are_checked_for_unit_and_duplicates(scan):
    mesh = scan.meshes[0]
    factors = ([1, 1, 1], [1.1, 1, 1], [1, 0.9, 1], [1, 1, 1.05], [1.2] * 3, [1e-3, 1e-3, 9e-4])
    meshes = [replace(mesh, vertices=mesh.vertices * factor) for factor in factors]
    sample = mc.Sample(meshes=meshes)
    findings = mc.check_sample(sample)
    expected = {("scale", "Specimen 6", ()), ("duplicate", "Specimen 5", ())}
    assert summarize_findings(findings) == expected
    repaired = apply_first_repairs(sample, findings)
    np.testing.assert_allclose(repaired.meshes[-1].vertices, mesh.vertices * [1, 1, 0.9])


def test_reflection_keeps_landmarks_on_outward_facing_mesh(scan):
    def compute_volumes(mesh):
        return np.linalg.det((mesh.vertices - mesh.vertices.mean(axis=0))[mesh.faces[:9]])

    marked = scan.marked(0, [1], mc.Status.DISTORTED)
    image = mc.repaired(marked, [build_reflection(marked, 0)])
    assert image.status[0, 1] == mc.Status.DISTORTED
    restored = image.marked(0, [1], mc.Status.OBSERVED).coordinates[0]
    np.testing.assert_allclose(restored, image.meshes[0].vertices[:15])
    np.testing.assert_allclose(compute_volumes(image.meshes[0]), compute_volumes(scan.meshes[0]))
    again = mc.repaired(image, [build_reflection(image, 0)])
    np.testing.assert_allclose(again.coordinates, marked.coordinates)


def test_reordering_permutes_status(scan):
    marked = scan.marked(0, [0], mc.Status.DISTORTED)
    swapped = mc.repaired(marked, [Repair("", "Specimen 1", order=(1, 0, *range(2, 15)))])
    assert swapped.status[0, :2].tolist() == [mc.Status.OBSERVED, mc.Status.DISTORTED]
    np.testing.assert_array_equal(swapped.masked_coordinates[0, 1], scan.coordinates[0, 0])


@given(st.integers(0, 2**32 - 1))
def test_check_and_repair_accept_arbitrary_numbers(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(0, 7), rng.integers(0, 12), rng.integers(2, 4)
    points = rng.normal(size=shape[1:]) + rng.choice([0, 0.01, 1]) * rng.normal(size=shape)
    is_corrupted = rng.random(shape) < rng.choice([0, 0.1, 0.9])
    points[is_corrupted] = rng.choice(
        rng.choice([0, 1, 9999, 1e300, 1e-300, np.nan], 2), is_corrupted.sum()
    )
    sample = mc.Sample(points)
    findings = mc.check_sample(sample)
    assert {finding.specimen for finding in findings} <= set(sample.names)
    assert apply_first_repairs(sample, findings).landmark_count == sample.landmark_count
