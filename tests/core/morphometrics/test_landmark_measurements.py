import numpy as np
import pytest

import morpho_core as mc
from morpho_core.model.concatenation import concatenate_samples
from tests.shared_data import get_data_path


def test_right_triangle_has_its_known_angles_and_indices():
    result = mc.measure_landmarks([[0, 0], [3, 0], [0, 4]], angles=True, indices=True)
    assert dict(zip(result.titles, result.values[0].round(2), strict=True)) == {
        "Distance 1–2": 3,
        "Distance 1–3": 4,
        "Distance 2–3": 5,
        "Angle 2–1–3 (°)": 90,
        "Angle 1–2–3 (°)": 53.13,
        "Angle 1–3–2 (°)": 36.87,
        "Index 1–2 / 1–3": 75,
        "Index 1–2 / 2–3": 60,
        "Index 1–3 / 2–3": 80,
    }
    points = mc.plot_landmark_measurement(result, 2).axes[0].collections[0].get_offsets()
    assert points[:, 1].tolist() == [5]


def test_estimated_landmarks_give_intervals_and_no_cells():
    apes = mc.read_landmarks(get_data_path("landmarks/tables/ape_crania.csv"))
    damaged = apes.select(range(0, 50, 5))
    reference = apes.select([row for row in range(51) if row % 5])
    for row in range(len(damaged)):
        damaged = damaged.marked(row, [0, 9], mc.Status.MISSING)
    sample = concatenate_samples([mc.reconstruct(damaged, reference).sample, reference])
    names = apes.scheme.names[:12]
    result = mc.measure_landmarks(sample, landmarks=names)
    is_estimated = np.isnan(result.values[:10])
    assert is_estimated.sum(axis=1).tolist() == [21] * 10
    assert result.sample.columns[result.titles[0]][:10] == ("",) * 10
    expected = mc.measure_landmarks(apes, landmarks=names).values[:50:5][is_estimated]
    lower, _, upper = result.estimates[:10][is_estimated].T
    assert ((lower < expected) & (expected < upper)).mean() > 0.88


def test_dimorphism_takes_the_distances_and_not_the_angles():
    result = mc.measure_landmarks(mc.simulated_crania(), angles=True, indices=True)
    assert mc.estimate_dimorphism(result.sample).estimates[0].variable.startswith("Distance")
    variables = mc.multivariate_dimorphism(result.sample).variables
    assert [title.split()[0] for title in variables] == ["Distance"] * 6


@pytest.mark.parametrize(
    ("landmarks", "expected_message"),
    [(["1"], "at least 2"), (["1", "x"], "no landmark x"), (range(1, 71), "limit is 2,000")],
)
def test_invalid_landmarks_are_rejected(landmarks, expected_message):
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.measure_landmarks(np.ones((2, 70, 3)), landmarks=tuple(map(str, landmarks)))
