import numpy as np
import pytest

import morpho_core as mc


def get_scatter_values(figure):
    """Return the points of the first panel's two scatter plots: before and after."""
    return [np.asarray(points.get_offsets()) for points in figure.axes[0].collections[-2:]]


@pytest.fixture(scope="module")
def sliding():
    target = [[0, 0], [1, 0], [2, 0], [1, 2]]
    specimens = [[[0, 0], [x, 0], [2, 0], [1, 2]] for x in (0.6, 1.7)]
    return mc.slide(specimens, target, curves=[[0, 1, 2]])


def test_plot_before_after_shows_positions_of_requested_specimen(sliding):
    before, after = get_scatter_values(mc.plot_before_after(sliding, 1))
    assert before == pytest.approx(np.array([[0.7, -1]]), abs=1e-3)
    assert after == pytest.approx(np.array([[-1, -1], [0, -1], [1, -1], [0, 1]]), abs=1e-3)


def test_plot_bending_energy_shows_energies(sliding):
    before, after = get_scatter_values(mc.plot_bending_energy(sliding))
    assert before[:, 1] == pytest.approx(sliding.energy_before)
    assert after[:, 1] == pytest.approx([0, 0], abs=1e-6)
    assert 0 < before[0, 1] < before[1, 1]


def test_plot_asymmetry_shows_each_pair_once():
    result = mc.retrodeform(mc.simulated_distorted(), "shear")
    before, after = get_scatter_values(mc.plot_asymmetry(result))
    rows = result.tabulate_asymmetry(0).rows
    assert len(rows) == result.sample.landmark_count - len(result.sample.scheme.pairs)
    assert before[:, 1] == pytest.approx([row[1] for row in rows])
    assert after[:, 1] == pytest.approx([row[2] for row in rows])
