"""Non-rigid iterative closest point fitting of a template, under a Gaussian prior.

The displacement is a similarity, plus a sample's principal components, plus smooth modes. Each
iteration matches points by position and normal, and solves for the most probable coefficients. In
a one-way fit only the scan's points seek matches, so the parts that it lacks cost nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.linalg.lapack import dtrtri

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths, normalize_vectors

from .oriented_points import FaceSamples, OrientedPoints, evaluate_boundary_points
from .template import Template

_SIMILARITY_AMPLITUDE = 0.1
_SIMILARITY_MODE_COUNT = 7
# The weight of the point-to-point residual, relative to the point-to-plane residual.
_POINT_WEIGHT = 0.02
# Neighbouring matches are not independent: each way, they count as this many observations
# for each unit of the template's area.
_OBSERVATIONS_PER_AREA = 25
# The noise and the scale of the Geman-McClure weights, as multiples of the median residual.
_NOISE_RATIO = 1.5
_OUTLIER_RATIO = 8.0
_MIN_NOISE = 1e-3
# Boundaries farther apart than this are a fracture and a natural edge, and do not correspond.
_BOUNDARY_LENGTH_SCALE = 0.15
_BOUNDARY_WEIGHT = 0.03
# Asymmetry's fraction of the prior variance on a symmetric template.
_ASYMMETRY_FRACTION = 0.15
# The variances of these ranges of modes are estimated separately, with this many pseudo-modes.
_BAND_EDGES = (12, 45, 120)
_BAND_PRIOR_COUNT = 3.0
# Relative damping, which exceeds the rounding error of single-precision normal equations.
_DAMPING = 3e-6


@dataclass(frozen=True)
class FitStep:
    """One iteration. An angle of one radian between normals costs as much as `normal_length`."""

    mode_count: int
    normal_length: float
    match_count: int


@dataclass(frozen=True, eq=False)
class LandmarkConstraints:
    """Points of the template, their `targets`, and the targets' standard deviations."""

    anchors: FaceSamples
    targets: FloatArray
    tolerances: FloatArray


@dataclass(frozen=True, eq=False)
class DeformationPrior:
    """The prior on the vertices of `template`.

    `components` (k, vertices, 3) have standard normal coefficients, and `mean_offsets` are added to
    the vertices. `amplitude` scales the smooth modes. If it `is_adaptive`, their variances are
    re-estimated from the scan by maximising the evidence (MacKay 1992).
    """

    template: Template
    components: FloatArray | None = None
    mean_offsets: FloatArray | float = 0.0
    amplitude: float = 1.0
    is_adaptive: bool = False
    mean: FloatArray = field(init=False)
    vector_modes: FloatArray = field(init=False)

    def __post_init__(self) -> None:
        mean = self.template.vertices + self.mean_offsets
        component_count = 0 if self.components is None else len(self.components)
        modes = np.empty((len(mean), 3, _SIMILARITY_MODE_COUNT + component_count), np.float32)
        for index, axis in enumerate(np.eye(3)):
            modes[..., index], modes[..., 3 + index] = axis, np.cross(axis, mean)
        modes[..., 6] = mean
        modes[..., :_SIMILARITY_MODE_COUNT] *= _SIMILARITY_AMPLITUDE
        if self.components is not None:
            modes[..., _SIMILARITY_MODE_COUNT:] = self.components.transpose(1, 2, 0)
        object.__setattr__(self, "mean", mean)
        object.__setattr__(self, "vector_modes", modes)

    def compute_displacements(self, coefficients: FloatArray) -> FloatArray:
        """Return (vertices, 3, ...) displacements for `coefficients` of shape (modes, ...).

        The coefficients are those of the vector modes, then x, y and z for each smooth mode.
        """
        vector_part, smooth_part = np.split(
            coefficients.astype(np.float32), [self.vector_modes.shape[2]]
        )
        shape = len(self.mean), 3, *coefficients.shape[1:]
        smooth_part = smooth_part.reshape(-1, 3 * coefficients[0].size)
        displacements: FloatArray = self.template.modes.values[:, : len(smooth_part)] @ smooth_part
        flat_modes = self.vector_modes.reshape(-1, len(vector_part))
        return displacements.reshape(shape) + (flat_modes @ vector_part).reshape(shape)

    def list_variances(self) -> tuple[FloatArray, IntArray]:
        """Return each coefficient's variance, and its band: 0 for those that never adapt."""
        odd_mask = self.template.modes.odd_mask
        is_asymmetric = (odd_mask[:, None] != [True, False, False]) & self.template.is_symmetric
        variances = np.full(is_asymmetric.shape, self.amplitude**2)
        if self.template.is_symmetric:
            variances *= 2 * np.where(is_asymmetric, _ASYMMETRY_FRACTION, 1 - _ASYMMETRY_FRACTION)
        bands = 1 + 2 * np.digitize(np.arange(len(odd_mask)), _BAND_EDGES)[:, None] + is_asymmetric
        vector_count = self.vector_modes.shape[2]
        return (
            np.append(np.ones(vector_count), variances),
            np.append(np.zeros(vector_count, int), bands),
        )


@dataclass(frozen=True, eq=False)
class Deformation:
    """The fitted `vertices`, and the Gaussian posterior of the `coefficients`.

    `variances` are the prior's, as adapted. `precision_factor` is a lower Cholesky factor.
    """

    prior: DeformationPrior
    vertices: FloatArray
    coefficients: FloatArray
    variances: FloatArray
    precision_factor: FloatArray

    def evaluate_points(self) -> OrientedPoints:
        return self.prior.template.evaluate_points(self.vertices)

    def draw_displacements(self, draw_count: int, rng: np.random.Generator) -> FloatArray:
        """Return (draws, vertices, 3) posterior displacements from `vertices`."""
        noise = rng.standard_normal((len(self.coefficients), draw_count))
        draws = solve_triangular(self.precision_factor, noise, lower=True, trans="T")
        return np.ascontiguousarray(self.prior.compute_displacements(draws).transpose(2, 0, 1))


@dataclass(frozen=True, eq=False)
class _Matches:
    """Equations that move `anchors` by `residuals`: along `directions`, and in all directions."""

    anchors: FaceSamples
    residuals: FloatArray
    directions: FloatArray
    plane_weights: FloatArray
    point_weights: FloatArray


def fit_deformation(
    prior: DeformationPrior,
    points: OrientedPoints,
    steps: Sequence[FitStep],
    *,
    two_way: bool = False,
    landmarks: LandmarkConstraints | None = None,
    boundary_points: OrientedPoints | None = None,
    initial: Deformation | None = None,
    progress: Progress = SILENT,
) -> Deformation:
    """Fit the template to a scan's `points`, which are posed in the template's frame.

    Every contiguous slice of `points` must be a fair sample, and mode counts must not decrease. A
    step without matches fits the landmarks alone. `boundary_points` are on the scan's open edges.
    """
    template, vector_count = prior.template, prior.vector_modes.shape[2]
    default_variances, bands = prior.list_variances()
    coefficients: FloatArray = np.zeros(vector_count)
    vertices, variances = prior.mean, default_variances
    if initial:
        coefficients, vertices = initial.coefficients, initial.vertices
        variances = initial.variances
    factor, first_row = np.empty((0, 0)), 0
    for step in progress.track_items(steps, "Fitting the surface"):
        size = min(vector_count + 3 * step.mode_count, len(variances))
        coefficients = np.pad(coefficients, (0, size - len(coefficients)))
        matches = []
        if step.match_count:
            rows = first_row + np.arange(step.match_count)
            first_row += step.match_count
            surface_matches, noise = _match_surfaces(
                template, vertices, points, rows, step.normal_length, two_way
            )
            matches.append(surface_matches)
            if boundary_points and len(template.boundary_samples):
                matches.append(_match_boundaries(template, vertices, boundary_points, noise))
        if landmarks:
            residuals = landmarks.targets - landmarks.anchors.evaluate_points(vertices).positions
            weights = landmarks.tolerances**-2.0
            matches.append(_Matches(landmarks.anchors, residuals, residuals, 0 * weights, weights))
        precision, gradient = _build_normal_equations(prior, matches, size)
        diagonal = np.einsum("ii->i", precision)
        diagonal += _DAMPING * diagonal + 1 / variances[:size]
        factor = cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)
        gradient -= coefficients / variances[:size]
        coefficients = coefficients + cho_solve((factor, True), gradient, check_finite=False)
        vertices = prior.mean + prior.compute_displacements(coefficients)
        if prior.is_adaptive and step.match_count:
            factors = _estimate_band_factors(
                coefficients**2 / default_variances[:size], factor, variances[:size], bands
            )
            variances = default_variances * factors[bands]
    return Deformation(prior, vertices, coefficients, variances, factor)


def compute_residuals(points: OrientedPoints, matches: OrientedPoints) -> FloatArray:
    """Return each match's distance: along the normal, and a fraction of the rest."""
    offsets = matches.positions - points.positions
    squared = np.vecdot(offsets, matches.normals) ** 2 + _POINT_WEIGHT * np.vecdot(offsets, offsets)
    residuals: FloatArray = np.sqrt(squared)
    return residuals


def _match_surfaces(
    template: Template,
    vertices: FloatArray,
    points: OrientedPoints,
    rows: IntArray,
    normal_length: float,
    two_way: bool,
) -> tuple[_Matches, float]:
    """Return the matches of the points at `rows`, cyclically, and the noise of the residuals."""
    current = template.evaluate_points(vertices)
    target_indices = rows % len(points)
    source_indices = current.find_nearest(points[target_indices], normal_length)
    # A nearest neighbour on a boundary means that the true match is missing.
    usable_mask = ~current.on_boundary[source_indices]
    if two_way:
        nearest = points.find_nearest(current[rows % len(current)], normal_length)
        source_indices = np.append(source_indices, rows % len(current))
        target_indices = np.append(target_indices, nearest)
        usable_mask = np.append(usable_mask, ~points.on_boundary[nearest])
    sources, targets = current[source_indices], points[target_indices]
    distances = compute_residuals(sources, targets)
    median = float(np.median(distances[usable_mask] if usable_mask.any() else distances))
    noise = max(_NOISE_RATIO * median, _MIN_NOISE)
    weights = usable_mask * np.maximum(np.vecdot(sources.normals, targets.normals), 0) ** 2
    weights /= (1 + (distances * _NOISE_RATIO / (_OUTLIER_RATIO * noise)) ** 2) ** 2
    weights *= _OBSERVATIONS_PER_AREA * template.area / (len(rows) * noise**2)
    matches = _Matches(
        template.samples[source_indices],
        targets.positions - sources.positions,
        normalize_vectors(sources.normals + targets.normals),
        weights,
        _POINT_WEIGHT * weights,
    )
    return matches, noise


def _match_boundaries(
    template: Template, vertices: FloatArray, boundary_points: OrientedPoints, noise: float
) -> _Matches:
    sources = evaluate_boundary_points(template.boundary_samples, vertices)
    targets = boundary_points[boundary_points.find_nearest(sources, _BOUNDARY_LENGTH_SCALE / 2)]
    residuals = targets.positions - sources.positions
    weights = np.maximum(np.vecdot(sources.normals, targets.normals), 0) ** 2
    weights *= np.exp(-((compute_lengths(residuals) / _BOUNDARY_LENGTH_SCALE) ** 2))
    weights *= _BOUNDARY_WEIGHT * _OBSERVATIONS_PER_AREA * template.area / (len(weights) * noise**2)
    directions = normalize_vectors(sources.normals + targets.normals)
    return _Matches(
        template.boundary_samples, residuals, directions, weights, _POINT_WEIGHT * weights
    )


def _build_normal_equations(
    prior: DeformationPrior, match_sets: Sequence[_Matches], size: int
) -> tuple[FloatArray, FloatArray]:
    """Return the data's precision matrix and gradient for the first `size` coefficients."""
    vector_count = prior.vector_modes.shape[2]
    mode_count = (size - vector_count) // 3
    precision, gradient = np.zeros((size, size), np.float32), np.zeros(size)
    for matches in match_sets:
        smooth = matches.anchors.interpolate_values(prior.template.modes.values, mode_count)
        vector = matches.anchors.interpolate_values(prior.vector_modes.reshape(len(prior.mean), -1))
        vector = vector.reshape(len(smooth), 3, vector_count)
        residuals = matches.residuals.astype(np.float32)

        directions = matches.directions * np.sqrt(matches.plane_weights)[:, None]
        directions = directions.astype(np.float32)
        design = np.empty((len(smooth), size), np.float32)
        design[:, :vector_count] = (directions[:, None] @ vector)[:, 0]
        for axis in range(3):
            np.multiply(smooth, directions[:, [axis]], out=design[:, vector_count + axis :: 3])
        precision += design.T @ design
        gradient += np.vecdot(directions, residuals) @ design

        roots = np.sqrt(matches.point_weights).astype(np.float32)[:, None]
        smooth *= roots
        smooth_products = smooth.T @ smooth
        for axis in range(3):
            rows, weighted = slice(vector_count + axis, None, 3), vector[:, axis] * roots
            cross_products = smooth.T @ weighted
            precision[rows, rows] += smooth_products
            precision[rows, :vector_count] += cross_products
            precision[:vector_count, rows] += cross_products.T
            precision[:vector_count, :vector_count] += weighted.T @ weighted
            gradient[rows] += (residuals[:, axis] * roots[:, 0]) @ smooth
            gradient[:vector_count] += (residuals[:, axis] * roots[:, 0]) @ weighted
    return precision.astype(np.float64), gradient


def _estimate_band_factors(
    squared_scores: FloatArray, precision_factor: FloatArray, variances: FloatArray, bands: IntArray
) -> FloatArray:
    """Return each band's variance as a multiple of its default, by MacKay's fixed-point update."""
    inverse_factor = dtrtri(precision_factor, lower=True)[0]
    determined = 1 - np.einsum("ij,ij->j", inverse_factor, inverse_factor) / variances
    used_bands, band_count = bands[: len(variances)], bands.max() + 1
    sums = np.bincount(used_bands, squared_scores, band_count)
    counts = np.bincount(used_bands, np.maximum(determined, 0), band_count)
    pooled = (sums[1:].sum() + 1) / (counts[1:].sum() + 1)
    factors: FloatArray = (sums + _BAND_PRIOR_COUNT * pooled) / (counts + _BAND_PRIOR_COUNT)
    factors[0] = 1
    return factors
