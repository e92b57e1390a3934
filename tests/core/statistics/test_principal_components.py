import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample, Status
from morpho_core.statistics import principal_components
from morpho_core.statistics.principal_components import pca
from tests.shared_data import read_data_rows, read_landmark_table


def simulate_specimens(count, landmarks, seed=0):
    rng = np.random.default_rng(seed)
    modes = rng.normal(size=(30, landmarks * 3)) * 0.05 * 0.85 ** np.arange(30)[:, None]
    offsets = (rng.normal(size=(count, 30)) @ modes).reshape(count, landmarks, 3)
    return rng.normal(size=(landmarks, 3)) + offsets


def test_apes_agree_with_geomorph():
    names, _, apes = read_landmark_table("ape_crania")
    fit = pca(apes)
    expected = read_data_rows("landmarks/expected/ape_gpa_pca.csv")
    for column, actual in [("variance", fit.variances), ("proportion", fit.proportions)]:
        published = [float(row[column]) for row in expected][:50]
        assert actual[: len(published)] == pytest.approx(published, rel=1e-6)
    rows = {row["id"]: row for row in read_data_rows("landmarks/expected/ape_gpa_specimens.csv")}
    scores = np.array([[float(rows[name][f"PC{axis}"]) for axis in "123"] for name in names])
    signs = np.sign(scores[0] * fit.scores[0, :3])
    assert fit.scores[:, :3] * signs == pytest.approx(scores, abs=1e-7)
    assert fit.scores.shape == (51, 50)


@pytest.mark.parametrize("space", ["shape", "form"])
@pytest.mark.parametrize("count", [8, 40])
def test_project_recovers_scores_of_moved_specimens(space, count):
    specimens = simulate_specimens(count, 6)
    fit = pca(specimens, space)
    moved = specimens @ Rotation.from_rotvec([1, 2, 0.5]).as_matrix() + 7
    assert fit.project(moved) == pytest.approx(fit.scores, abs=1e-8)
    assert fit.proportions.sum() == pytest.approx(1)
    assert fit.project(fit.shape_at(1, 0.01))[0, :2] == pytest.approx([0, 0.01], abs=1e-5)


def test_only_form_space_depends_on_size():
    specimens = simulate_specimens(20, 6)
    sizes = np.geomspace(1, 5, 20)
    scaled = specimens * sizes[:, None, None]
    assert pca(scaled).scores == pytest.approx(pca(specimens).scores, abs=1e-8)
    assert np.corrcoef(pca(scaled, "form").scores[:, 0], np.log(sizes))[0, 1] > 0.99


@pytest.mark.parametrize("count", [60, 200])
def test_leading_components_match_exact_decomposition(monkeypatch, count):
    specimens = simulate_specimens(count, 30)
    exact = pca(specimens)
    monkeypatch.setattr(principal_components, "_MAX_SIZE_FOR_ALL_COMPONENTS", 50)
    leading = pca(specimens)
    assert leading.proportions == pytest.approx(exact.proportions[:20], rel=1e-5)
    assert leading.scores == pytest.approx(exact.scores[:, :20], abs=1e-5)


@pytest.mark.parametrize("space", ["shape", "form"])
def test_specimens_with_estimates_are_supplementary(space):
    specimens = simulate_specimens(10, 6)
    expected = pca(specimens[1:], space)
    specimens[0, 2] += 3
    sample = Sample(specimens).marked(0, [2], Status.ESTIMATED).marked(1, [2], Status.PLACED)
    fit = pca(sample, space)
    assert fit.variances == pytest.approx(expected.variances, rel=1e-5)
    assert fit.proportions == pytest.approx(expected.proportions, rel=1e-5)
    assert fit.scores == pytest.approx(expected.project(specimens), abs=1e-7)
    assert fit.shape_at(0, 0.1) == pytest.approx(expected.shape_at(0, 0.1), abs=1e-6)
    with pytest.raises(MorphoError, match="estimated landmarks do not count"):
        pca(sample.select(range(3)))


@pytest.mark.parametrize(
    ("specimens", "space", "message"),
    [
        (simulate_specimens(2, 5), "shape", "needs 3 complete"),
        (simulate_specimens(1, 5).repeat(4, axis=0), "shape", "same shape"),
        (simulate_specimens(4, 5), "size", "“shape” or “form”"),
    ],
)
def test_pca_rejects_invalid_input(specimens, space, message):
    with pytest.raises(MorphoError, match=message):
        pca(specimens, space)
