from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.morphometrics.axis_ends import build_axis_ends, find_matching_scan
from morpho_core.reconstruction.ordination.analysis import compute_ordination
from morpho_core.reconstruction.ordination.result import OrdinationSettings
from tests.simulated import simulate_population


@pytest.fixture(scope="module")
def sample():
    return mc.Sample(simulate_population(np.random.default_rng(0), 12))


@pytest.mark.parametrize("space", ["shape", "form"])
def test_component_ends_project_onto_the_extreme_scores(sample, space):
    result = compute_ordination(sample, None, OrdinationSettings(space=space))
    ends = build_axis_ends(result, "PC 4")
    shapes = np.array([end.change.compute_landmarks(end.sign) for end in ends])
    scores, expected = result.components.project(shapes), np.zeros((2, result.component_count))
    expected[:, 3] = np.percentile(result.components.scores[:, 3], [0, 100])
    np.testing.assert_allclose(scores, expected, atol=0.01 * expected.max())
    stated = [float(end.label.removeprefix("PC 4 = ").replace("−", "-")) for end in ends]
    np.testing.assert_allclose(stated, expected[:, 3], rtol=0.05)


def test_projected_specimens_do_not_move_the_ends(sample):
    status = np.zeros(sample.status.shape, int) + mc.Status.OBSERVED
    status[0, 0] = mc.Status.ESTIMATED
    coordinates = sample.coordinates.copy()
    coordinates[0, 0] *= 1.5
    with_fossil = mc.analyze_components(replace(sample, coordinates=coordinates, status=status))
    shapes = np.array([end.change.high for end in build_axis_ends(with_fossil, "PC 1")])
    components = mc.pca(sample.select(np.arange(1, 12)))
    expected = np.percentile(components.scores[:, 0], [0, 100])
    scores = components.project(shapes)
    np.testing.assert_allclose(np.sort(scores[:, 0]), expected, rtol=0.02)
    assert np.abs(scores[:, 1:]).max() < 0.02 * expected.max()


def test_axis_without_shapes_has_no_ends(sample):
    result = mc.analyze_components(sample)
    assert build_axis_ends(result, "PC 99") is None
    assert build_axis_ends(result, "Age") is None


def test_matching_scan_needs_landmarks_like_those_of_the_result(sample):
    result, points = mc.analyze_components(sample), sample.coordinates[:1]
    meshes = (mc.Mesh(np.eye(3), [(0, 1, 2)]),)
    other_protocol = mc.Sample(np.roll(points, 5, axis=1), ("other",), meshes=meshes)
    samples = {"first": other_protocol, "second": mc.Sample(3 * points, ("same",), meshes=meshes)}
    assert find_matching_scan(result, samples) == ("second", "same")
    assert find_matching_scan(result, {"first": other_protocol}) is None
