"""The area distortion, folding and curvature agreement of a surface map."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from morpho_core.model.arrays import FloatArray
from morpho_core.surfaces.geometry.closest_point import ClosestPoints, SurfaceLocator
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_normals, normalize_vectors

from .sampled_surface import SampledSurface, compute_tangent_frames

_PROBE_COUNT = 256
_PROBE_RADIUS = 0.008
_CORNERS = np.array([[1, 0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]])
# A probe collapsed onto the boundary has zero area up to rounding, and is not folded.
_FOLD_TOLERANCE = 0.01


@dataclass(frozen=True)
class MapQuality:
    """Quality measures of a surface map.

    `area_distortion` is the median factor by which small patches grow or shrink, `folded` the
    fraction of the area whose orientation is reversed, and `curvature_agreement` the correlation
    between the mean curvature at points and at their images.
    """

    area_distortion: float
    folded: float
    curvature_agreement: float


class ProbeTriangles:
    """Small, evenly distributed triangles on a surface, whose images measure a map's distortion."""

    def __init__(self, surface: SampledSurface, locator: SurfaceLocator) -> None:
        self.samples = samples = surface.samples
        offsets = _PROBE_RADIUS * _CORNERS @ compute_tangent_frames(samples.normals[:_PROBE_COUNT])
        corners = samples.points[:_PROBE_COUNT, None] + offsets
        self.corners = locator(corners.reshape(-1, 3)).positions
        self.areas = _compute_signed_areas(self.corners, samples.normals[:_PROBE_COUNT])
        valid_mask = self.areas > 0.1 * _PROBE_RADIUS**2
        self.weights = np.where(valid_mask, samples.compute_cell_areas(_PROBE_COUNT), 0)
        self.weights /= self.weights.sum()
        self.tree = cKDTree(samples.points)
        self.face_normals = compute_face_normals(surface.mesh).astype(np.float32)


def measure_map(
    map_points: Callable[[FloatArray], ClosestPoints],
    source: ProbeTriangles,
    target: ProbeTriangles,
    mirrored: bool,
) -> MapQuality:
    """Measure `map_points`, which maps normalized points on `source` onto `target`."""
    mapped_points = map_points(source.corners)
    normals = normalize_vectors(
        target.face_normals[mapped_points.faces].reshape(-1, 3, 3).sum(axis=1)
    )
    mapped_areas = _compute_signed_areas(mapped_points.positions, normals) * (-1 if mirrored else 1)
    ratios = mapped_areas / np.maximum(source.areas, 1e-12)
    log_distortions = np.abs(np.log(np.maximum(ratios, 1e-6)))
    median = np.quantile(log_distortions, 0.5, weights=source.weights, method="inverted_cdf")

    nearest = target.tree.query(mapped_points.positions.reshape(-1, 3, 3).mean(axis=1))[1]
    curvatures = source.samples.curvatures[:_PROBE_COUNT], target.samples.curvatures[nearest]
    covariance = np.cov(
        [principal.mean(axis=1) for principal in curvatures], aweights=source.weights
    )
    return MapQuality(
        float(np.exp(median)),
        float(source.weights @ (ratios < -_FOLD_TOLERANCE)),
        float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1] + 1e-12)),
    )


def _compute_signed_areas(corners: FloatArray, normals: FloatArray) -> FloatArray:
    a, b, c = corners.reshape(-1, 3, 3).transpose(1, 0, 2)
    areas: FloatArray = np.vecdot(np.cross(b - a, c - a), normals) / 2
    return areas
