"""What one-way fits onto similar references say about a scan's damage.

Lengths are relative to the length scale, which is 1 for a tooth crown at unit area.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.registration.pairwise.partial import POINT_COUNT, PartialFit, PartialOperand
from morpho_core.surfaces.geometry import mesh_geometry

from .placement import CLOSE_FIT_COUNT

# A point counts as beyond a boundary if it is at least this far from it.
_MIN_OVERHANG = 0.015
# The fraction that an intact scan seems to lack, by the cost of its closest fit.
_COSTS = (0.016, 0.022, 0.038)
_MISSING_THRESHOLDS = (0.04, 0.055, 0.135)
# Above this cost no reference is comparable, and nothing is taken for damage.
_MAX_COST = 0.06
# Few references show little of the natural variation, so each one lacking raises the thresholds.
_TOLERANCE_PER_LACKING_REFERENCE = 0.35
_MAX_CLOSE_COST_RATIO = 1.45
_COST_EXPONENT = 6
# A small collection may have no other tooth with so tall a cusp or so flat a wall.
_REFERENCE_COUNTS = (1, 3, 6, 10, 20)
_FACET_TOLERANCES = (5.0, 3.7, 2.2, 1.55, 1.0)
_HEIGHT_TOLERANCES = (3.0, 2.4, 1.5, 1.0, 1.0)
# A fracture face is flat within these limits, and has this excess of residual times area.
_FACET_COSINE = np.cos(np.radians(9))
_FACET_THICKNESS = 0.006
_MIN_FACET_RESIDUAL = 5e-4
_FACET_FACE_COSINE = np.cos(np.radians(35))
_FACET_RADIUS = 0.06
# Other foreign surface lies this far inside or outside every reference.
_MIN_PEAK_HEIGHT = 0.028
_PEAK_HEIGHT_PER_COST = 1.3
_ADJACENT_PEAK_FRACTION = 0.45
_MIN_REGION_HEIGHT = 0.008
_MIN_OVERHANG_FRACTION = 0.06
# With fewer, a scan's extra surface could as well be what the references lack.
_MIN_REFERENCE_COUNT = 3
_SMOOTHING_WIDTH = 0.04
_REGION_MARGIN = 0.012


@dataclass(frozen=True)
class Evidence:
    """One fit's `cost`, and the fraction of the reference that the scan lacks.

    For the scan's first `POINT_COUNT` samples: the feature `distances` from the reference, the
    signed `heights` above it, and which lie beyond its boundary.
    """

    cost: float
    missing_fraction: float
    distances: FloatArray
    heights: FloatArray
    overhang_mask: BoolArray

    @classmethod
    def from_fit(cls, fit: PartialFit) -> Evidence:
        fragment, reference = fit.fragment, fit.reference
        residuals, images = fit.measure_residuals(), fragment.basis @ fit.coefficients
        tolerance = _MIN_OVERHANG * reference.length_scale
        points = reference.samples.points
        missing_mask = _find_overhang(
            points[:POINT_COUNT], images, fit(fragment.boundary_points), tolerance
        )
        overhang_mask = _find_overhang(
            residuals.images, points, reference.boundary_points, tolerance
        )
        return cls(
            residuals.cost,
            float(reference.get_level(POINT_COUNT)[0] @ missing_mask),
            residuals.distances,
            np.where(overhang_mask, 0, residuals.heights),
            overhang_mask,
        )

    @classmethod
    def from_row(cls, row: FloatArray) -> Evidence:
        distances, heights, overhang = row[2:].reshape(3, -1)
        return cls(float(row[0]), float(row[1]), distances, heights, overhang > 0)

    def to_row(self) -> FloatArray:
        scalars = [self.cost, self.missing_fraction]
        return np.concatenate([scalars, self.distances, self.heights, self.overhang_mask])


def _find_overhang(
    queries: FloatArray, surface: FloatArray, boundary: FloatArray, tolerance: float
) -> BoolArray:
    """Return which `queries` are nearest to the `boundary` of a surface, and not close to it."""
    if not len(boundary):
        return np.zeros(len(queries), bool)
    tree = cKDTree(np.vstack([surface, boundary]), balanced_tree=False, compact_nodes=False)
    distances, indices = tree.query(queries)
    mask: BoolArray = (indices >= len(surface)) & (distances > tolerance)
    return mask


def _get_tolerance(evidence: Sequence[Evidence], reference_count: int) -> float:
    """Return the factor of every threshold, given the number of references that are available."""
    if min(item.cost for item in evidence) > _MAX_COST:
        return np.inf
    return 1 + _TOLERANCE_PER_LACKING_REFERENCE * max(CLOSE_FIT_COUNT - reference_count, 0)


def _get_missing_threshold(evidence: Sequence[Evidence], reference_count: int) -> float:
    tolerance = _get_tolerance(evidence, reference_count)
    threshold = np.interp(min(item.cost for item in evidence), _COSTS, _MISSING_THRESHOLDS)
    return (
        min(float(tolerance * threshold), _MISSING_THRESHOLDS[-1]) if tolerance < np.inf else np.inf
    )


def estimate_missing_fraction(evidence: Sequence[Evidence]) -> float:
    """Return the fraction of the references that the scan lacks, weighted toward close fits."""
    weights = np.array([item.cost + 1e-4 for item in evidence]) ** -_COST_EXPONENT
    return float(np.average([item.missing_fraction for item in evidence], weights=weights))


def is_incomplete(evidence: Sequence[Evidence], reference_count: int) -> bool:
    return estimate_missing_fraction(evidence) > _get_missing_threshold(evidence, reference_count)


def may_be_incomplete(evidence: Sequence[Evidence], reference_count: int) -> bool:
    """Return whether any close fit shows a gap. The others may have the same damage."""
    max_cost = _MAX_CLOSE_COST_RATIO * min(item.cost for item in evidence)
    threshold = _get_missing_threshold(evidence, reference_count)
    return is_incomplete(evidence, reference_count) or any(
        item.missing_fraction > threshold and item.cost <= max_cost for item in evidence
    )


class ForeignSurface:
    """The parts of a scan that are not its anatomy: fracture faces, matrix and roots."""

    def __init__(
        self, fragment: PartialOperand, evidence: Sequence[Evidence], reference_count: int
    ) -> None:
        tolerance = _get_tolerance(evidence, reference_count)
        facet_tolerance, height_tolerance = (
            max(tolerance, float(np.interp(reference_count, _REFERENCE_COUNTS, factors)))
            for factors in (_FACET_TOLERANCES, _HEIGHT_TOLERANCES)
        )
        self._shape, self._length_scale = fragment.shape, fragment.length_scale
        self._points = fragment.samples.points[:POINT_COUNT] / fragment.length_scale
        self._normals = fragment.samples.normals[:POINT_COUNT]
        self._areas = fragment.get_level(POINT_COUNT)[0]
        points, normals = self._points.astype(np.float32), self._normals.astype(np.float32)
        cosines = normals @ normals.T

        offsets = np.abs(normals @ points.T - np.vecdot(normals, points)[:, None])
        is_coplanar = (cosines > _FACET_COSINE) & (offsets < _FACET_THICKNESS)
        distances = np.min([item.distances for item in evidence], axis=0)
        excess = is_coplanar @ (self._areas * (distances - np.median(distances)))
        self._facet_mask = is_coplanar[excess.argmax()] & (
            excess.max() > facet_tolerance * _MIN_FACET_RESIDUAL
        )

        self._heights, self._overhang_mask = np.zeros(POINT_COUNT), np.zeros(POINT_COUNT, bool)
        min_cost = min(item.cost for item in evidence)
        self._peak_height = height_tolerance * max(
            _MIN_PEAK_HEIGHT, _PEAK_HEIGHT_PER_COST * min_cost
        )
        if len(evidence) >= _MIN_REFERENCE_COUNT:
            squares = cdist(points, points, "sqeuclidean").astype(np.float32)
            weights = np.exp(np.maximum(squares / (-2 * _SMOOTHING_WIDTH**2), -30)) * (cosines > 0)
            heights = np.array([item.heights for item in evidence]) * self._areas
            heights = heights @ weights / (self._areas @ weights)
            # The height nearest to 0 that the references allow.
            self._heights = np.clip(0, heights.min(axis=0), heights.max(axis=0))
            overhang_mask = np.all([item.overhang_mask for item in evidence], axis=0)
            if self._areas @ overhang_mask > tolerance * _MIN_OVERHANG_FRACTION:
                self._overhang_mask = overhang_mask

    @property
    def is_deformed(self) -> bool:
        """Whether there is a fracture face or a lump, as opposed to surface beyond the cervix."""
        return bool(self._facet_mask.any() or np.abs(self._heights).max() > self._peak_height)

    @property
    def is_present(self) -> bool:
        return self.is_deformed or bool(self._overhang_mask.any())

    def find_faces(self, removed_points: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Return the masks of the scan's broken faces and of its extra faces.

        Beside `removed_points`, in the scan's coordinates, a lower height is enough: the first fit
        bends toward a lump, and hides its base.
        """
        mesh = self._shape.unit_mesh
        centers = mesh_geometry.compute_face_centers(mesh) / self._length_scale
        distances, nearest = cKDTree(self._points).query(centers, 3)
        heights = np.average(self._heights[nearest], axis=1, weights=1 / (distances + 1e-3) ** 2)
        removed = self._shape.normalize_points(removed_points) / self._length_scale
        is_adjacent = np.isfinite(
            cKDTree(removed).query(centers, distance_upper_bound=_SMOOTHING_WIDTH)[0]
        )
        peak_heights = np.where(is_adjacent, _ADJACENT_PEAK_FRACTION, 1) * self._peak_height
        twin = mesh_geometry.find_twins(mesh)
        interior = np.flatnonzero(twin >= 0)
        left, right = interior // 3, twin[interior] // 3

        def grow_peaks(values: FloatArray, sample_values: FloatArray) -> BoolArray:
            is_raised = values > _MIN_REGION_HEIGHT
            is_linked = is_raised[left] & is_raised[right]
            labels = mesh_geometry.label_connected_components(
                len(centers), left[is_linked], right[is_linked]
            )
            is_peak = is_raised & (sample_values[nearest[:, 0]] > peak_heights)
            return np.isin(labels, labels[is_peak])

        def dilate_region(mask: BoolArray) -> BoolArray:
            margins = cKDTree(centers[mask]).query(centers, distance_upper_bound=_REGION_MARGIN)[0]
            return np.asarray(np.isfinite(margins))

        broken_mask = grow_peaks(-heights, -self._heights)
        if self._facet_mask.any():
            facet_points = self._points[self._facet_mask]
            normal = mesh_geometry.normalize_vectors(self._normals[self._facet_mask].sum(axis=0))
            offsets = centers @ normal - np.median(facet_points @ normal)
            broken_mask |= (
                (np.abs(offsets) < 1.5 * _FACET_THICKNESS)
                & (mesh_geometry.compute_face_normals(mesh) @ normal > _FACET_FACE_COSINE)
                & (cKDTree(facet_points).query(centers)[0] < _FACET_RADIUS)
            )
        extra_mask = dilate_region(grow_peaks(heights, self._heights))
        extra_mask |= self._overhang_mask[nearest[:, 0]]
        return dilate_region(broken_mask) & ~extra_mask, extra_mask
