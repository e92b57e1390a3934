"""The heights on an upright crown from which a cropping plane is set."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry import mesh_geometry

# The basin lies within the outline scaled by this factor, and its floor slopes by less than this.
_CENTRAL_FRACTION = 0.6
_MIN_FLOOR_NORMAL_HEIGHT = np.cos(np.radians(25))
# Of the boundary's height: the cervix's high points, but not the edge of a chip.
_CERVIX_QUANTILE = 0.95
_MAX_CERVIX_RELIEF = 0.08


class CrownLevels(NamedTuple):
    """Heights along z. `width` is the root of the area of the crown's convex outline.

    `cervix` is −∞ for a closed scan. `is_basin_estimated` is true if the basin is on a patch.
    """

    basin: float
    cervix: float
    width: float
    is_basin_estimated: bool


def measure_levels(whole: Mesh, preserved: Mesh) -> CrownLevels:
    """Measure a crown whose cusps face +z. `whole` is `preserved` with its patch, if it has one."""
    hull = ConvexHull(whole.vertices[:, :2])
    width = float(np.sqrt(hull.volume))
    centers = mesh_geometry.compute_face_centers(whole)
    middle = np.average(centers[:, :2], axis=0, weights=mesh_geometry.compute_face_areas(whole))
    scaled = middle + (centers[:, :2] - middle) / _CENTRAL_FRACTION
    is_central = (scaled @ hull.equations[:, :2].T + hull.equations[:, 2] < 0).all(axis=1)
    normals = mesh_geometry.compute_vertex_normals(whole)[whole.faces].mean(axis=1)
    is_floor = is_central & (normals[:, 2] > _MIN_FLOOR_NORMAL_HEIGHT)
    lowest = int(np.lexsort((centers[:, 2], ~is_central, ~is_floor))[0])

    heights, cervix = preserved.vertices[mesh_geometry.find_boundary_mask(preserved), 2], -np.inf
    if len(heights):
        limit = np.quantile(heights, 0.3) + _MAX_CERVIX_RELIEF * width
        cervix = float(min(np.quantile(heights, _CERVIX_QUANTILE), limit))
    return CrownLevels(
        float(centers[lowest, 2]), float(cervix), width, lowest >= len(preserved.faces)
    )
