import numpy as np
import pytest

import morpho_core as mc
from morpho_core.surfaces.geometry.outline import compute_outline_area


def test_outline_area_of_overlapping_triangles():
    angles = np.arange(6) * np.pi / 3
    star = np.column_stack([np.cos(angles), np.sin(angles), angles])
    assert compute_outline_area(mc.Mesh(star, np.array([[0, 2, 4], [5, 3, 1]]))) == pytest.approx(
        3**0.5
    )

    corners = np.random.default_rng(0).random((12, 3, 3))
    grid = np.stack(np.meshgrid(*[(np.arange(400) + 0.5) / 400] * 2), axis=-1).reshape(-1, 2)
    covered = np.zeros(len(grid), bool)
    for a, b, c in corners[:, :, :2]:
        s, t = np.linalg.solve(np.column_stack([b - a, c - a]), (grid - a).T)
        covered |= (s > 0) & (t > 0) & (s + t < 1)
    triangle_soup = mc.Mesh(corners.reshape(-1, 3), np.arange(36).reshape(-1, 3))
    assert compute_outline_area(triangle_soup) == pytest.approx(covered.mean(), abs=5e-4)
