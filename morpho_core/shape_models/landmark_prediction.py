"""Predicting the landmarks of registered scans from those that are digitised.

Each landmark lies at an offset from its anchor on the registered surface. Specimens that are alike
around a landmark have similar offsets, so the offset is a Gaussian process over local shape. No
registration is repeated when more landmarks are digitised.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.farthest_points import sample_farthest_points
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .landmark_anchors import LandmarkAnchors
from .sample_registration import SampleRegistration

_SHAPE_POINT_COUNT = 800
_NEIGHBOUR_COUNT = 24
# The kernel's length scale, in RMS local deviations; and the variances of the mean and the noise.
_KERNEL_LENGTH = 2.0
_MEAN_VARIANCE = 100.0
_NOISE_VARIANCE = 0.2
# The correlation between the errors of nearby landmarks of one specimen, and its length scale.
_SPATIAL_CORRELATION = 0.5
_SPATIAL_LENGTH = 0.2
_MAX_SPATIAL_COUNT = 500
# Before any test, the expected error is the hypotenuse of a floor and a fraction of the distance
# to the nearest source. That counts as this many specimens, overall and for one landmark.
_ERROR_FLOOR = 0.012
_ERROR_PER_DISTANCE = 0.7
_OVERALL_PRIOR_COUNT = 0.3
_LANDMARK_PRIOR_COUNT = 3.0


@dataclass(frozen=True, eq=False)
class LandmarkPrediction:
    """For each specimen and landmark, in the scans' frames; NaN where there is no source.

    A source's own point is predicted without its individual, as a test.
    """

    points: FloatArray
    expected_errors: FloatArray


@dataclass(frozen=True, eq=False)
class LandmarkPredictor:
    """What predictions need of a sample's registration. Rows that failed have no `bone_mask`.

    `anchors` and `normals` (specimens, landmarks, 3) are in the scans' frames, into which
    `linear_maps` take the template's vectors. `shapes` (specimens, points, 3) are corresponding
    points, and `sites` (landmarks, 3) the landmarks' positions, in the template's frame.
    """

    anchors: Annotated[FloatArray, stored_as("anchors")]
    normals: Annotated[FloatArray, stored_as("normals")]
    bone_mask: Annotated[BoolArray, stored_as("bone")]
    linear_maps: Annotated[FloatArray, stored_as("linear_maps")]
    shapes: Annotated[FloatArray, stored_as("shapes")]
    sites: Annotated[FloatArray, stored_as("sites")]
    surface_mask: Annotated[BoolArray, stored_as("on_surface")]

    @classmethod
    def from_registration(
        cls, registration: SampleRegistration, specimen_count: int
    ) -> LandmarkPredictor:
        anchors, template = LandmarkAnchors.from_registration(registration), registration.template
        samples = anchors.samples
        features = np.full((specimen_count, len(samples), 6), np.nan)
        bone_mask = np.zeros((specimen_count, len(samples)), bool)
        linear_maps = np.tile(np.eye(3), (specimen_count, 1, 1))
        shapes = np.full((specimen_count, _SHAPE_POINT_COUNT, 3), np.nan, np.float32)
        for row, scan in registration.scans.items():
            to_scan = scan.transform.invert()
            features[row] = samples.evaluate_points(scan.vertices).apply_transform(to_scan).features
            bone_mask[row] = scan.preserved_mask[samples.nearest_corners]
            linear_maps[row] = to_scan.scale * to_scan.rotation
            shapes[row] = (
                template.samples[:_SHAPE_POINT_COUNT].evaluate_points(scan.vertices).positions
            )
        features[:, ~anchors.known_mask] = np.nan
        positions, normals = np.split(features, 2, axis=2)
        sites = anchors.interpolate_positions(template.vertices)
        return cls(positions, normals, bone_mask, linear_maps, shapes, sites, anchors.surface_mask)

    @property
    def sizes(self) -> FloatArray:
        """(specimens,): the template's unit of length in each scan's unit."""
        return compute_lengths(self.linear_maps[:, 0])

    def compute_shape_distances(self) -> FloatArray:
        """Return the (specimens, specimens) RMS distances between the registered surfaces."""
        return _compute_rms_distances(self.shapes)

    def predict_landmarks(self, sources: FloatArray, individuals: IntArray) -> LandmarkPrediction:
        """Predict every landmark from `sources` (specimens, landmarks, 3), NaN where unknown."""
        offsets = (sources - self.anchors) @ np.linalg.inv(self.linear_maps)
        source_mask = ~np.isnan(offsets[..., 0])
        predicted, base_errors = np.full(offsets.shape, np.nan), np.full(source_mask.shape, np.nan)
        global_distances, mean_shape = (
            self.compute_shape_distances(),
            np.nanmean(self.shapes, axis=0),
        )
        is_own = individuals[:, None] == individuals
        for index in np.flatnonzero(source_mask.any(axis=0)):
            rows = np.flatnonzero(source_mask[:, index])
            nearest = np.argsort(compute_lengths(mean_shape - self.sites[index]))[:_NEIGHBOUR_COUNT]
            local = self.shapes[:, nearest]
            distances = _compute_rms_distances(local - local.mean(axis=1, keepdims=True))
            predicted[:, index] = _regress_offsets(distances, rows, offsets[rows, index], is_own)
            differences = np.hypot(global_distances[:, rows], distances[:, rows])
            differences[is_own[:, rows] & source_mask[:, [index]]] = np.inf
            base_errors[:, index] = np.hypot(
                _ERROR_FLOOR, _ERROR_PER_DISTANCE * differences.min(axis=1)
            )
        residuals = offsets - predicted
        expected_errors = _calibrate_errors(base_errors, compute_lengths(residuals))
        for row in np.flatnonzero(source_mask.any(axis=1) & ~source_mask.all(axis=1)):
            predicted[row, ~source_mask[row]] += self._spread_residuals(residuals[row])[
                ~source_mask[row]
            ]
        points = self.anchors + predicted @ self.linear_maps
        expected_errors[np.isnan(points[..., 0])] = np.nan
        return LandmarkPrediction(points, self.sizes[:, None] * expected_errors)

    def _spread_residuals(self, residuals: FloatArray) -> FloatArray:
        """Interpolate one specimen's (landmarks, 3) `residuals`, which are NaN where unknown."""
        known = np.flatnonzero(~np.isnan(residuals[:, 0]))
        known = known[sample_farthest_points(self.sites[known], _MAX_SPATIAL_COUNT)]
        distances = np.nan_to_num(cdist(self.sites, self.sites[known]), nan=np.inf)
        kernel = _SPATIAL_CORRELATION * np.exp(-((distances / _SPATIAL_LENGTH) ** 2))
        matrix = kernel[known] + (1 - _SPATIAL_CORRELATION) * np.eye(len(known))
        interpolated: FloatArray = kernel @ np.linalg.solve(matrix, residuals[known])
        return interpolated


def _compute_rms_distances(shapes: FloatArray) -> FloatArray:
    flat = (shapes - np.nanmean(shapes, axis=0)).reshape(len(shapes), -1).astype(float)
    norms = np.vecdot(flat, flat)
    squared = np.maximum(norms[:, None] + norms - 2 * flat @ flat.T, 0)
    distances: FloatArray = np.sqrt(squared / shapes.shape[1])
    return distances


def _regress_offsets(
    distances: FloatArray, rows: IntArray, offsets: FloatArray, is_own: BoolArray
) -> FloatArray:
    """Return the kriged offset of each specimen; for those at `rows`, without their individual."""
    deviation = max(float(np.sqrt(np.nanmean(distances**2) / 2)), 1e-9)
    kernel = _MEAN_VARIANCE + np.exp(-distances[:, rows] / (_KERNEL_LENGTH * deviation))
    precision = np.linalg.inv(kernel[rows] + _NOISE_VARIANCE * np.eye(len(rows)))
    weights = precision @ offsets
    predicted: FloatArray = kernel @ weights
    own = is_own[np.ix_(rows, rows)]
    # Leaving a block out needs only its block of the precision matrix.
    left_out = offsets - np.linalg.solve(np.where(own, precision, 0), weights)
    predicted[rows] = np.nan if own.all() else left_out
    return predicted


def _calibrate_errors(base_errors: FloatArray, tested_errors: FloatArray) -> FloatArray:
    """Scale `base_errors` to match the `tested_errors`, overall and then for each landmark."""
    ratios = tested_errors / base_errors
    counts, sums = np.isfinite(ratios).sum(axis=0), np.nansum(ratios, axis=0)
    overall = (sums.mean() + _OVERALL_PRIOR_COUNT) / (counts.mean() + _OVERALL_PRIOR_COUNT)
    factors = (sums + _LANDMARK_PRIOR_COUNT * overall) / (counts + _LANDMARK_PRIOR_COUNT)
    calibrated: FloatArray = factors * base_errors
    return calibrated
