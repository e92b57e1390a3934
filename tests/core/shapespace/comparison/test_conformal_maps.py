from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.registration.pairwise import conformal, conformal_kernels
from morpho_core.registration.pairwise.elastic import compute_procrustes_residual
from morpho_core.surfaces.geometry.flattening import apply_mobius_transform
from tests.surface_sets import (
    compute_transfer_errors,
    load_rotated_sample,
    make_folded_strip,
    read_published_distances,
)


@pytest.fixture(scope="module")
def space():
    return mc.compare_surfaces(load_rotated_sample("molars58", slice(1, None, 7)), "cp-conformal")


def test_conformal_cp_agrees_with_published_distances(space):
    upper = np.triu_indices(len(space.names), 1)
    actual, expected = space.distances[upper], read_published_distances("2014-08-15", space.names)
    assert np.corrcoef(actual, expected[upper])[0, 1] > 0.8
    assert actual.mean() == pytest.approx(expected[upper].mean(), rel=0.1)
    assert np.median(compute_transfer_errors(space)) < 0.08
    text = mc.ShapeSpace.unpack(*space.pack()).methods_text()
    assert "Möbius search" in text and "elastic" not in text.partition("The analysis was run")[0]


def test_mobius_scores_equal_procrustes_residuals(space):
    source, target = map(conformal.flatten_surface, space.collection.shapes[:2])
    areas, phases = source.samples.areas, np.exp(1j * np.arange(3))
    centered = apply_mobius_transform(source.positions, source.features[:2, None])
    points = source.samples.points - areas @ source.samples.points
    residuals = conformal_kernels.score_mobius_maps(
        centered, target.features, phases, points, areas, target.raster
    )
    for i, j, k in np.ndindex(residuals.shape):
        positions = apply_mobius_transform(phases[k] * centered[i], -target.features[j])
        expected = compute_procrustes_residual(points, target.lift_positions(positions), areas)
        assert residuals[i, j, k] == pytest.approx(expected, rel=1e-3)
    errors = np.linalg.norm(source.lift_positions(source.positions) - source.samples.points, axis=1)
    assert errors.mean() < 1e-3


def test_conformal_cp_mirrors_only_if_allowed(space):
    mesh = space.collection.shapes[0].mesh
    meshes = [mesh, replace(mesh, vertices=mesh.vertices * [-1, 1, 1], name="Mirrored")]
    assert mc.compare_surfaces(meshes, "cp-conformal").distances[0, 1] < 0.003
    assert mc.compare_surfaces(meshes, "cp-conformal", mirror=False).distances[0, 1] > 0.02


def test_conformal_cp_handles_flat_surface_and_excludes_closed_one():
    strip = make_folded_strip(0)
    flat = replace(strip, vertices=strip.vertices * [1, 1, 0])
    closed = load_rotated_sample("tali27", slice(1)).meshes[0]
    result = mc.compare_surfaces([strip, flat, closed], "cp-conformal")
    assert 0.01 < result.distances[0, 1] < 0.2
    assert "needs an open surface" in result.set_aside[closed.name]
