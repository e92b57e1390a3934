from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.execution.pair_cache import MemoryCache
from morpho_core.shapespace.damage.detection import BROKEN, EXTRA
from morpho_core.shapespace.damage.marks import MARKS_COLUMN, DamageMark, append_marks
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas
from tests import simulated_damage

WHOLE = mc.simulated_molars(9, vertices=900)
DAMAGE = {
    "Chipped": simulated_damage.chip_scan,
    "Cropped": simulated_damage.crop_scan,
    "Fractured": simulated_damage.fracture_scan,
    "Encrusted": simulated_damage.encrust_scan,
}
CACHE = MemoryCache()


def compute_size(mesh):
    return np.sqrt(compute_face_areas(mesh).sum())


@pytest.fixture(scope="module")
def scans():
    """The whole molars, followed by damaged copies of the first four."""
    rng = np.random.default_rng(0)
    entries = zip(DAMAGE.values(), WHOLE.meshes, strict=False)
    copies = [damage_scan(mesh, 0.2, rng) for damage_scan, mesh in entries]
    return mc.Sample(
        names=(*WHOLE.names, *DAMAGE),
        meshes=(*WHOLE.meshes, *copies),
        columns={"Kind": (*WHOLE.groups, "", *WHOLE.groups[1:4])},
        group_by="Kind",
    )


@pytest.fixture(scope="module")
def space(scans):
    return mc.compare_surfaces(scans, cache=CACHE)


@pytest.fixture(scope="module")
def template(space):
    return mc.build_template(space, vertices=600)


def test_each_kind_of_damage_is_found_and_intact_scans_have_none(space):
    damage = space.collection.damage
    assert list(damage) == list(DAMAGE)
    assert space.preserved_fractions == pytest.approx([1] * 9 + [0.8] * 4, abs=0.06)
    assert not damage["Chipped"].face_labels.any()
    assert damage["Fractured"].compute_fraction(BROKEN) > 0.1
    assert damage["Encrusted"].compute_fraction(EXTRA) > 0.1
    assert "Damage was found on 4 scans" in space.methods_text()


def test_damaged_copy_has_size_and_side_of_whole_and_is_nearest_to_it(space):
    sizes = [shape.size for shape in space.collection.shapes]
    assert sizes[9:12] == pytest.approx(sizes[:3], rel=0.02)
    assert sizes[12] == pytest.approx(sizes[3], rel=0.05)
    assert np.array_equal(space.mirrored[9:], space.mirrored[:4])
    assert space.distances[9:, :9].argmin(axis=1).tolist() == [0, 1, 2, 3]
    assert space.matrix.assignments == {"Chipped": WHOLE.groups[0]}


def test_damaged_specimens_do_not_move_axes(space):
    intact = replace(
        space.matrix,
        values=space.distances[:9, :9],
        names=WHOLE.names,
        groups=WHOLE.groups,
        individuals=(),
        damaged_indices=(),
    )
    for compute_points in (
        lambda matrix: matrix.get_embedding(2).coordinates,
        lambda matrix: mc.diffusion_map(matrix).coordinates,
    ):
        points = compute_points(space.matrix)
        assert points[:9] == pytest.approx(compute_points(intact))
        nearest = np.linalg.norm(points[9:, None] - points[:9], axis=2).argmin(axis=1)
        assert [WHOLE.groups[index] for index in nearest] == list(WHOLE.groups[:4])


def test_projected_scores_lie_within_their_uncertainty(template):
    scores, covariances = template.components.scores[:, :2], template.projection.covariances
    assert scores[:9] == pytest.approx(mc.pca(template.aligned[:9]).scores[:, :2])
    for index, covariance in covariances.items():
        error = scores[index] - scores[index - 9]
        assert error @ np.linalg.solve(covariance, error) < 9
        assert np.sqrt(covariance.trace()) < 0.5 * scores[:9, 0].std()
    assert list(covariances) == [9, 10, 11, 12]


def test_no_landmark_is_placed_on_missing_bone(scans, space, template):
    for sample in (
        mc.collection_landmarks(template, 60).sample,
        mc.align_surfaces(scans, points=60, cache=CACHE).pseudolandmarks,
    ):
        assert sample.estimated_mask.any(axis=1).tolist() == [False] * 9 + [True] * 4
        assert mc.pca(sample).supplementary_mask.tolist() == [False] * 9 + [True] * 4
        for index in range(9, 13):
            mesh, points = sample.meshes[index], sample.coordinates[index]
            distances = find_closest_points(mesh, points[sample.preserved_mask[index]]).distances
            assert distances.max() < 1e-4 * compute_size(mesh)
    vertices = WHOLE.meshes[0].vertices
    depths = find_closest_points(scans.meshes[9], vertices).distances / compute_size(
        WHOLE.meshes[0]
    )
    for source in (space, template):
        is_missing = np.isnan(source.transfer(vertices, 0, 9)).all(axis=1)
        assert is_missing[depths > 0.08].all() and is_missing[depths == 0].mean() < 0.05


def test_segments_and_group_test_use_only_preserved_anatomy(template):
    areas = mc.segment_surfaces(template, 8).areas
    is_measured = np.isfinite(areas)
    assert is_measured[:9].all() and not is_measured[9:].all(axis=1).any()
    assert areas[9][is_measured[9]] == pytest.approx(areas[0][is_measured[9]], rel=0.2)
    difference = mc.group_difference(template, WHOLE.groups[1], WHOLE.groups[2])
    assert 0.3 < difference.shared_fraction < 0.8
    assert len(difference.outward) == len(difference.first.vertices) < len(template.mesh.vertices)


def test_hbdd_places_damaged_copy_with_its_group(space):
    distances = mc.horizontal_diffusion(space, eigenvectors=20).distances
    nearest = distances[9:, :9].argmin(axis=1)
    assert [WHOLE.groups[index] for index in nearest] == list(WHOLE.groups[:4])


def test_distinctive_tooth_among_few_is_not_taken_for_damaged():
    assert not mc.find_damage(mc.simulated_molars(4)).collection.damage


def test_user_corrections_override_detection(scans):
    subset = scans.select([0, 1, 3, 4, 6, 9, 10])
    tip, size = WHOLE.coordinates[0, 1], compute_size(WHOLE.meshes[0])
    subset = append_marks(subset, 0, [DamageMark(True, tip, 0.1 * size)])
    subset = append_marks(subset, 6, [DamageMark(False, WHOLE.coordinates[1, 0], 5 * size)])
    report = mc.find_damage(subset, intact=["Chipped"], cache=CACHE)
    assert list(report.collection.damage) == [WHOLE.names[0]]
    assert 0.9 < report.preserved_fractions[0] < 0.99
    assert "corrected by hand on Molar 01" in report.methods_text()
    with pytest.raises(mc.MorphoError, match="“chipped” for Molar 01"):
        mc.find_damage(subset.with_column(MARKS_COLUMN, ["chipped"] + [""] * 6), cache=CACHE)


def test_conformal_distance_sets_damaged_scan_aside(scans):
    space = mc.compare_surfaces(scans.select([1, 4, 10]), "cwn", cache=CACHE)
    assert "damaged" in space.set_aside["Cropped"]
    assert np.isnan(space.distances[2]).all() and space.distances[0, 1] > 0
