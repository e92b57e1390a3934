from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.registration.pairwise.bounded_distortion import select_consistent_matches
from morpho_core.registration.pairwise.map_quality import ProbeTriangles, measure_map
from morpho_core.registration.pairwise.matching_kernels import compute_soft_match_sums
from morpho_core.registration.pairwise.sampled_surface import sample_surface
from morpho_core.surfaces.geometry.flattening import flatten_disc
from morpho_core.surfaces.geometry.geodesic import sample_farthest_vertices
from morpho_core.surfaces.geometry.mesh_geometry import (
    build_edge_graph,
    get_face_corners,
    normalize_vectors,
)
from tests.shared_data import get_data_path, read_data_rows
from tests.surface_sets import make_folded_strip


def test_gp_landmarks_match_published_program():
    mesh = mc.read_mesh(get_data_path("surfaces/molars58/a16.ply"))
    expected = [
        int(row["vertex"]) for row in read_data_rows("surfaces/expected/gp_landmarks_a16.csv")
    ]
    assert np.array_equal(mc.gp_landmarks(mesh, 40), mesh.vertices[expected])


def test_farthest_vertices_match_brute_force():
    mesh = make_folded_strip(0.3)
    sample_indices, cell_indices = sample_farthest_vertices(mesh, 12)
    paths = dijkstra(build_edge_graph(mesh), indices=sample_indices)
    for step in range(1, 12):
        distances = paths[:step].min(axis=0)
        assert distances[sample_indices[step]] == pytest.approx(distances.max())
    assert paths[cell_indices, np.arange(len(cell_indices))] == pytest.approx(paths.min(axis=0))


def test_soft_match_sums_match_brute_force():
    rng = np.random.default_rng(0)
    a, b, source_values, target_values = (
        rng.random(shape, np.float32) / 4 for shape in ((8, 12), (8, 9), (3, 12), (3, 9))
    )
    weights = (1 + cdist(a.T, b.T, "sqeuclidean") / 0.4**2) ** -8
    source_sums, target_sums = compute_soft_match_sums((a, b), (source_values, target_values), 0.1)
    assert source_sums == pytest.approx(target_values @ weights.T, rel=1e-4)
    assert target_sums == pytest.approx(source_values @ weights, rel=1e-4)


def test_flatten_disc_preserves_angles_and_orientation():
    mesh = make_folded_strip(0.5)
    a, b, c = flatten_disc(mesh)[mesh.faces.T]
    flattened_angles = np.angle((c - a) / (b - a))
    a, b, c = get_face_corners(mesh)
    expected_angles = np.arccos(np.vecdot(normalize_vectors(b - a), normalize_vectors(c - a)))
    assert (flattened_angles > 0).mean() > 0.999
    assert np.median(np.abs(flattened_angles - expected_angles)) < np.radians(2)


def test_sample_surface_estimates_cylinder_curvatures():
    x, y, _ = make_folded_strip(0).vertices.T
    tube = replace(
        make_folded_strip(0), vertices=np.column_stack([np.sin(x / 2) * 2, y, np.cos(x / 2) * 2])
    )
    surface = sample_surface(tube)
    assert surface.samples.areas.sum() == pytest.approx(1)
    curvatures = np.median(surface.samples.curvatures, axis=0) / surface.size
    assert curvatures == pytest.approx([0, 0.5], abs=0.02)


@given(st.integers(0, 999))
def test_consistent_matches_form_largest_subset(seed):
    rng = np.random.default_rng(seed)
    first = rng.random((7, 2))
    second = first + rng.normal(scale=0.08, size=first.shape)
    source, target = cdist(first, first), cdist(second, second)
    consistent_mask = np.maximum(source, target) <= 1.5**0.5 * np.minimum(source, target) + 0.01
    subsets = (s for size in range(7, 0, -1) for s in combinations(range(7), size))
    largest = next(subset for subset in subsets if consistent_mask[np.ix_(subset, subset)].all())
    candidates = np.column_stack([np.arange(7)] * 2)
    retained_indices = select_consistent_matches(candidates, rng.random(7), (source, target), 1.5)
    assert (
        len(retained_indices) == len(largest)
        and consistent_mask[np.ix_(retained_indices, retained_indices)].all()
    )


def test_registration_interpolates_matches():
    molars = mc.simulated_molars(4, vertices=1200)
    result = mc.register_surfaces(molars.meshes[0], molars.meshes[3], count=25)
    source, target = result.matched_points
    assert len(source) >= 6
    assert result.map_points(source).positions == pytest.approx(target, abs=1e-6)
    distances = np.linalg.norm(
        result.transfer(molars.coordinates[0]) - molars.coordinates[3], axis=1
    )
    assert distances.mean() < 0.03 * result.shapes[1].size
    assert type(result).unpack(*result.pack()).explain_result() == result.explain_result()


def test_measure_map_detects_scaling_and_folding():
    x, y = np.meshgrid(np.arange(-20, 21), np.arange(-12, 13), indexing="ij")
    sheet = replace(
        make_folded_strip(0), vertices=np.column_stack([x.ravel(), y.ravel(), 0 * x.ravel()])
    )
    surface = sample_surface(sheet)
    locator = surface.build_locator()
    probes = ProbeTriangles(surface, locator)
    shrunk = measure_map(lambda points: locator(points / 2), probes, probes, mirrored=False)
    assert (shrunk.area_distortion, shrunk.folded) == pytest.approx((4, 0))
    folded = measure_map(
        lambda p: locator(np.abs(p) * [1, 0, 0] + p * [0, 1, 1]), probes, probes, False
    )
    assert folded.folded == pytest.approx(0.5, abs=0.05)
