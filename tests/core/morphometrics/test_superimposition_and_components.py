from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from tests.core.morphometrics.reference_data import load_sample


@pytest.fixture(scope="module")
def crania():
    return load_sample("human_crania")


def test_superimposition_names_a_distorted_specimen_and_an_incomplete_one(crania):
    coordinates = crania.coordinates.copy()
    coordinates[7, 3] += 40
    sample = replace(crania, coordinates=coordinates).marked(0, [1], mc.Status.MISSING)
    result = mc.superimpose_sample(sample)
    assert result.sample.names[result.distances.argmax()] == crania.names[7]
    assert crania.names[7] in result.headline() and crania.names[0] in result.warnings[0]
    assert result.centroid_sizes == pytest.approx(mc.compute_centroid_size(coordinates[1:]))
    assert mc.compute_centroid_size(result.sample.coordinates) == pytest.approx(1)
    assert mc.plot_procrustes_distances(result).axes[0].texts[0].xy[1] == result.distances.max()
    plotted = mc.plot_superimposition(result).axes[0].collections[1].get_offsets()
    largest = np.linalg.svd(result.consensus, compute_uv=False)[:2]
    assert np.linalg.norm(plotted, axis=0) == pytest.approx(largest)


def test_components_match_the_singular_values_of_the_tangent_coordinates(crania):
    tangent = mc.gpa(crania).tangent.reshape(len(crania), -1)
    centered = tangent - tangent.mean(axis=0)
    result = mc.analyze_components(crania)
    expected = np.linalg.svd(centered, compute_uv=False)[:49] ** 2 / 49
    assert result.variances == pytest.approx(expected)
    np.testing.assert_allclose(result.scores @ result.loadings, centered, atol=1e-10)


def test_several_fossils_are_projected_without_changing_the_axes(crania):
    sample = crania.marked(0, [1, 2], mc.Status.ESTIMATED).marked(1, [5], mc.Status.ESTIMATED)
    result = mc.analyze_components(sample, draw_count=10)
    expected = mc.analyze_components(crania.select(range(2, 50)))
    assert result.variances == pytest.approx(expected.variances)
    assert [label for label in result.scatters[0].point_labels if label] == list(crania.names[:2])
    assert len(result.fossils.ranges) == 6
    assert all(np.ptp(statistic.values) > 0 for statistic in result.fossils.ranges)
