"""Small random landmark samples whose truth is known."""

import numpy as np
from scipy.stats import special_ortho_group


def apply_random_pose(points, rng):
    """Apply a random translation, rotation and scale."""
    dimensions = points.shape[-1]
    rotation = special_ortho_group.rvs(dimensions, random_state=rng)
    return rng.uniform(0.5, 2) * points @ rotation + rng.normal(0, 100, dimensions)


def simulate_symmetric_shape(rng, pairs=6, midline=5, dimensions=3):
    """Left landmarks first, then their partners, then the midline."""
    left = rng.normal(0, 30, (pairs, dimensions)) * np.array([1, 2, 1.4])[:dimensions]
    left[:, 0] = np.abs(left[:, 0]) + 10
    midline_points = rng.normal(0, 40, (midline, dimensions))
    midline_points[:, 0] = 0
    return np.vstack([left, left * np.array([-1, 1, 1])[:dimensions], midline_points])


def simulate_population(rng, specimen_count, **layout):
    """Specimens that vary smoothly and symmetrically about one shape, each in its own pose."""
    shape = simulate_symmetric_shape(rng, **layout)
    dimensions = shape.shape[1]
    folded = np.column_stack([np.abs(shape[:, 0]), shape[:, 1:]])
    modes = np.sin(folded @ rng.normal(0, 0.015, (5, dimensions, dimensions)))
    modes[..., 0] *= np.sign(shape[:, 0])
    forms = shape + np.tensordot(rng.normal(0, 2, (specimen_count, 5)), modes, 1)
    return np.array(
        [apply_random_pose(form + rng.normal(0, 0.3, form.shape), rng) for form in forms]
    )


def mask_landmarks(points, missing_indices):
    points = points.copy()
    points[..., missing_indices, :] = np.nan
    return points
