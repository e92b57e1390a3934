from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import morpho_core as mc
from morpho_core.model.progress import SILENT
from morpho_core.shapespace.template import covariance
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from morpho_core.surfaces.geometry.mesh_geometry import find_boundary_mask
from tests.surface_sets import compute_transfer_errors, load_rotated_sample, make_folded_strip


@pytest.fixture(scope="module")
def space():
    return mc.compare_surfaces(
        load_rotated_sample("molars58", slice(1, None, 10)), detect_damage=False
    )


@pytest.fixture(scope="module")
def template(space):
    result = mc.build_template(space, "spectral", vertices=500)
    return type(result).unpack(*result.pack())


def test_three_eigenvectors_embed_all_teeth_on_one_surface(space, template):
    first, *others = template.diffusion_coordinates
    assert np.abs(template.diffusion_coordinates.mean(axis=1)).max() < 0.2
    for points in others:
        assert cKDTree(points).query(first)[0].mean() < 0.25
    landmarks, size = space.collection.sample.coordinates, space.collection.shapes[0].size
    errors = [template.transfer(landmarks[i], i, 0) - landmarks[0] for i in range(1, 6)]
    direct_error = compute_transfer_errors(space).mean()
    assert np.linalg.norm(errors, axis=2).mean() / size < 1.6 * direct_error
    text = template.methods_text()
    assert len(template.disagreement) == 2 and "repeated 1 time" in text
    assert "substitute" not in text and "Ravier" not in text


def test_spectral_template_rejects_elongated_surfaces():
    strip = make_folded_strip(0)
    meshes = [replace(strip, vertices=strip.vertices * [length, 1, 1]) for length in (5, 5.5, 6)]
    with pytest.raises(mc.MorphoError, match="Three eigenvectors do not tell"):
        mc.build_template(mc.compare_surfaces(meshes), "spectral", vertices=500)


def test_spectral_segments_correspond_without_template(space, template):
    result = mc.segment_surfaces(template, 6, "spectral")
    assert result.headline() == "6 of 6 segments are on all 6 surfaces"
    entries = zip(space.collection.shapes, result.labels, template.sample.coordinates, strict=True)
    labels = np.array(
        [faces[find_closest_points(shape.mesh, points).faces] for shape, faces, points in entries]
    )
    assert (labels == np.median(labels, axis=0)).mean() > 0.75
    scrambled = replace(template, positions=template.positions[::-1])
    np.testing.assert_array_equal(mc.segment_surfaces(scrambled, 6, "spectral").areas, result.areas)
    assert "12 eigenvectors, without a template" in result.methods_text()
    areas = result.areas.copy()
    areas[2, 3] = 0
    assert replace(result, areas=areas).headline().startswith("5 of 6")


def test_covariance_landmarks_avoid_boundary(template):
    result, mesh = mc.collection_landmarks(template, 20, "covariance"), template.mesh
    distances = cdist(mesh.vertices[result.vertices], mesh.vertices[find_boundary_mask(mesh)])
    assert distances.min() >= covariance.BOUNDARY_MARGIN
    assert "across individuals" in result.methods_text()


def test_covariance_landmarks_maximise_conditional_variance():
    generator = np.random.default_rng(0)
    points, deviations = generator.random((40, 3)) / 2, generator.normal(size=(3, 40, 3))
    kernel = np.einsum("sud,svd->uv", deviations, deviations)
    kernel *= np.exp(-cdist(points, points, "sqeuclidean") / (2 * covariance.LENGTH_SCALE**2))
    expected = []
    for _ in range(15):
        gains = np.linalg.solve(kernel[np.ix_(expected, expected)], kernel[expected])
        expected.append(int((kernel - kernel[:, expected] @ gains).diagonal().argmax()))
    assert covariance.select_uncertain_points(points, deviations, 15, SILENT).tolist() == expected
    assert len(set(covariance.select_uncertain_points(points, 0 * deviations, 40, SILENT))) == 40
