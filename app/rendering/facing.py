"""Choosing a view direction from which a point of a scene is visible."""

from itertools import product

import numpy as np

from morpho_core.model.arrays import FloatArray

from .scene_geometry import SceneGeometry
from .view_state import sample_extent_points

_DIRECTIONS = np.array(
    [direction for direction in product((-1.0, 0, 1), repeat=3) if any(direction)]
)
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
_OUTWARD_WEIGHT = 0.2


def compute_facing_axes(geometry: SceneGeometry, point: FloatArray) -> FloatArray:
    """Return axes whose upright front view shows `point`, from the best of 26 directions."""
    axes = np.eye(3) if geometry.scene.axes is None else geometry.scene.axes
    extent_points = sample_extent_points(geometry.scene) @ axes.T
    center, extent = (
        (extent_points.max(axis=0) + extent_points.min(axis=0)) / 2,
        np.ptp(extent_points, axis=0) + 1e-12,
    )
    # The vertical component has less weight, because horizontal views are the familiar ones.
    outward = (axes @ point - center) / extent * (1, 1, 0.6)
    visible_mask = np.array([not geometry.is_hidden(point, row) for row in _DIRECTIONS @ axes])
    directions = _DIRECTIONS[visible_mask] if visible_mask.any() else _DIRECTIONS
    # The mean unoccluded direction approximates the normal, which avoids a grazing view.
    preferred = directions.mean(axis=0) + _OUTWARD_WEIGHT * outward
    view_direction = directions[np.argmax(directions @ preferred)]
    right = np.cross((0, 0, 1) if view_direction[:2].any() else (0, -1, 0), view_direction)
    right /= np.linalg.norm(right)
    rotated_axes: FloatArray = (
        np.array([right, -view_direction, np.cross(view_direction, right)]) @ axes
    )
    return rotated_axes
