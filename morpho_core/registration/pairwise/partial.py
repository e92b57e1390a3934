"""Fitting a possibly incomplete surface onto a reference, so that absent parts cost nothing.

The fit is a similarity plus a smooth displacement, by robust iterative closest points with
position, normal and curvature. Lengths are relative to `compute_length_scale` of the reference.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.surfaces.geometry.mesh_geometry import find_boundary_mask

from .sampled_surface import SAMPLE_COUNT, SampledSurface, SurfaceSamples

POINT_COUNT = 512
# The root mean square radius of a tooth crown at unit area, whose length scale is 1.
_STANDARD_RADIUS = 0.3
_NORMAL_WEIGHT = 0.07
_CURVATURE_WEIGHT = 0.003
_KNOT_COUNT = 30
_KERNEL_WIDTH = 0.15
# The standard deviations of the priors on the displacement, the scale and the shear.
_DISPLACEMENT_SD = 0.03
_SCALE_SD = 0.15
_SHEAR_SD = 0.06
_MATCH_SD = 0.003
# The weight of a squared residual along the surface, where that along the normal is 1.
_TANGENTIAL_WEIGHT = 0.1
_DISPLACEMENT_WEIGHT = 0.5
_AFFINE_ROW_COUNT = 4
_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)) / np.sqrt(2)


class PartialFitStep(NamedTuple):
    """One iteration, on the first `point_count` samples of the fragment."""

    point_count: int
    is_elastic: bool


COARSE_STEPS = (PartialFitStep(128, False),) * 5 + (PartialFitStep(128, True),) * 2
FINE_STEPS = (
    (PartialFitStep(128, False),) * 4
    + (PartialFitStep(256, True),) * 3
    + (PartialFitStep(POINT_COUNT, True),) * 2
)


def compute_length_scale(samples: SurfaceSamples) -> float:
    """Return the surface's radius relative to a tooth crown's. It is less for a folded surface."""
    return float(np.sqrt(samples.moments[0].sum()) / _STANDARD_RADIUS)


class PartialOperand:
    """The per-surface quantities of the one-way fit, cached for all of the surface's pairs."""

    def __init__(self, shape: SampledSurface) -> None:
        self.shape, self.samples = shape, shape.samples
        self.length_scale = compute_length_scale(shape.samples)
        self.knots = shape.samples.points[:_KNOT_COUNT]
        self.kernel_width = _KERNEL_WIDTH * self.length_scale
        self._levels: dict[int, tuple[FloatArray, BoolArray]] = {}

    @property
    def digest(self) -> str:
        return self.samples.digest

    @cached_property
    def boundary_points(self) -> FloatArray:
        mesh = self.shape.mesh
        return self.shape.normalize_points(mesh.vertices[find_boundary_mask(mesh)])

    def get_level(self, point_count: int) -> tuple[FloatArray, BoolArray]:
        """Return the cell areas of the first samples, and which cells touch the boundary."""
        if point_count not in self._levels:
            tree = cKDTree(self.samples.points[:point_count])
            cell_indices = tree.query(np.vstack([self.samples.points, self.boundary_points]))[1]
            areas = np.bincount(cell_indices[:SAMPLE_COUNT], self.samples.areas, point_count)
            boundary_mask = np.bincount(cell_indices[SAMPLE_COUNT:], minlength=point_count) > 0
            self._levels[point_count] = areas, boundary_mask
        return self._levels[point_count]

    @cached_property
    def mode_weights(self) -> FloatArray:
        """(knots, modes): the kernel weights of modes whose coefficients are standard normal."""
        kernel = evaluate_kernel(self.knots, self.knots, self.kernel_width)
        eigenvalues, eigenvectors = np.linalg.eigh(kernel)
        amplitude = _DISPLACEMENT_SD * self.length_scale
        weights: FloatArray = eigenvectors / np.sqrt(eigenvalues + 1e-6) * amplitude
        return weights

    def evaluate_basis(self, points: FloatArray) -> FloatArray:
        """Return (n, 4 + modes): x, y, z, 1 and the modes."""
        modes = evaluate_kernel(points, self.knots, self.kernel_width) @ self.mode_weights
        return np.column_stack([points, np.ones(len(points)), modes])

    @cached_property
    def basis(self) -> FloatArray:
        return self.evaluate_basis(self.samples.points)

    @cached_property
    def features(self) -> FloatArray:
        return self.compute_features(self.samples.points, np.eye(3), 1.0, self.length_scale)

    def compute_features(
        self, positions: FloatArray, rotation: FloatArray, scale: float, length_scale: float
    ) -> FloatArray:
        """Return float32 (8, n): `positions`, and the first n samples' normals and curvatures."""
        point_count = len(positions)
        features = np.empty((8, point_count), np.float32)
        features[:3] = positions.T
        features[3:6] = (
            self.samples.normals[:point_count].dot(rotation * (_NORMAL_WEIGHT * length_scale)).T
        )
        curvature_weight = _CURVATURE_WEIGHT * length_scale**2 / scale
        features[6:] = curvature_weight * self.samples.curvatures[:point_count].T
        return features


@dataclass(frozen=True)
class PartialFit:
    """A map from the normalised `fragment` to the normalised `reference`.

    `coefficients` (4 + modes, 3) multiply the fragment's basis. `rotation` and `scale` are the
    similarity nearest to their linear part.
    """

    fragment: PartialOperand
    reference: PartialOperand
    coefficients: FloatArray
    rotation: FloatArray
    scale: float

    def __call__(self, points: FloatArray) -> FloatArray:
        return self.fragment.evaluate_basis(points) @ self.coefficients

    def match_samples(self, point_count: int, reference_count: int) -> _PartialMatches:
        """Match the first samples of both surfaces, each to its nearest in feature space."""
        from .matching_kernels import find_nearest_both_ways

        images = self.fragment.basis[:point_count] @ self.coefficients
        features = self.fragment.compute_features(
            images, self.rotation, self.scale, self.reference.length_scale
        )
        targets = np.ascontiguousarray(self.reference.features[:, :reference_count])
        return _PartialMatches(images, features, *find_nearest_both_ways(features, targets))

    def measure_residuals(self, point_count: int = POINT_COUNT) -> Residuals:
        """Return how the first `point_count` samples of the fragment differ from the reference."""
        matches, reference = self.match_samples(point_count, SAMPLE_COUNT), self.reference
        differences = (matches.features - reference.features[:, matches.forward]).T
        differences = differences / reference.length_scale
        heights = np.vecdot(differences[:, :3], reference.samples.normals[matches.forward])
        squares = np.vecdot(differences[:, 3:], differences[:, 3:]) + heights**2
        squares += _TANGENTIAL_WEIGHT * np.vecdot(differences[:, :3], differences[:, :3])
        distances = np.sqrt(squares)

        rigid = self.fragment.samples.points[:point_count] @ (self.scale * self.rotation)
        displacement = np.sqrt((matches.images - rigid).var(axis=0).sum()) / reference.length_scale
        mean_distance = self.fragment.get_level(point_count)[0] @ distances
        # A smaller image has smaller residuals, which must not favour it.
        cost = np.hypot(mean_distance, _DISPLACEMENT_WEIGHT * displacement) / np.sqrt(self.scale)
        return Residuals(matches.images, matches.forward, heights, distances, float(cost))


class Residuals(NamedTuple):
    """The outcome of a fit, whose `cost` is the mean of `distances` plus a part of the bending.

    For each sample of the fragment: its image, its match among the reference's samples, its signed
    height above the reference, and its distance from the match in feature space.
    """

    images: FloatArray
    match_indices: IntArray
    heights: FloatArray
    distances: FloatArray
    cost: float


class _PartialMatches(NamedTuple):
    images: FloatArray
    features: FloatArray
    forward: IntArray
    forward_squares: FloatArray
    backward: IntArray
    backward_squares: FloatArray


def fit_partial_surface(
    fragment: PartialOperand,
    reference: PartialOperand,
    rotation: FloatArray,
    scale: float = 1.0,
    translation: FloatArray | None = None,
    steps: tuple[PartialFitStep, ...] = FINE_STEPS,
) -> PartialFit:
    """Fit `fragment` onto `reference`, from `scale * points @ rotation + translation`."""
    coefficients = np.zeros((_AFFINE_ROW_COUNT + _KNOT_COUNT, 3))
    coefficients[:3] = scale * rotation
    coefficients[3] = 0 if translation is None else translation
    fit = PartialFit(fragment, reference, coefficients, rotation, scale)
    for step in steps:
        fit = _update_fit(fit, step)
    return fit


def evaluate_kernel(points: FloatArray, knots: FloatArray, width: float) -> FloatArray:
    values: FloatArray = np.exp(cdist(points, knots, "sqeuclidean") / (-2 * width**2))
    return values


def _update_fit(fit: PartialFit, step: PartialFitStep) -> PartialFit:
    """Return the fit after one Gauss–Newton step."""
    from .matching_kernels import accumulate_matches

    fragment, reference, point_count = fit.fragment, fit.reference, step.point_count
    reference_count = min(4 * point_count, SAMPLE_COUNT)
    matches = fit.match_samples(point_count, reference_count)
    weights, offsets = accumulate_matches(
        matches.images,
        reference.samples.points,
        (matches.forward, matches.backward),
        (matches.forward_squares, matches.backward_squares),
        fragment.get_level(point_count),
        reference.get_level(reference_count),
        # Without backward matches, the fit would not rise into cusps that are taller.
        1.0 if step.is_elastic else 0.0,
    )
    row_count = len(fit.coefficients) if step.is_elastic else _AFFINE_ROW_COUNT
    roots = np.sqrt(weights)[:, None]
    basis, offsets = fragment.basis[:point_count, :row_count] * roots, offsets * roots
    normals = reference.samples.normals[matches.forward]
    design = (basis[:, :, None] * normals[:, None]).reshape(point_count, -1)
    hessian = design.T @ design
    point_hessian = _TANGENTIAL_WEIGHT * basis.T @ basis
    for axis in range(3):
        hessian[axis::3, axis::3] += point_hessian
    gradient = np.vecdot(offsets, normals) @ design
    gradient += _TANGENTIAL_WEIGHT * (basis.T @ offsets).ravel()

    # The priors leave rotation and translation free.
    variance = (_MATCH_SD * reference.length_scale) ** 2
    tangents = (fit.rotation @ _GENERATORS).reshape(3, 9)
    scale_projector = np.outer(fit.rotation, fit.rotation) / 3
    shear_variance = _SHEAR_SD**2 if step.is_elastic else 1e-7
    precision = (np.eye(9) - tangents.T @ tangents - scale_projector) * (variance / shear_variance)
    precision += scale_projector * (variance / (3 * _SCALE_SD**2))
    hessian[:9, :9] += precision
    gradient[:9] -= precision @ (fit.coefficients[:3] - fit.rotation).ravel()
    diagonal = np.einsum("ii->i", hessian)
    diagonal += 1e-10
    diagonal[3 * _AFFINE_ROW_COUNT :] += variance
    gradient[3 * _AFFINE_ROW_COUNT :] -= (
        variance * fit.coefficients[_AFFINE_ROW_COUNT:row_count].ravel()
    )

    coefficients = fit.coefficients.copy()
    coefficients[:row_count] += dposv(hessian, gradient)[1].reshape(-1, 3)
    rotation = find_nearest_rotation(coefficients[:3], None)
    scale = max(float(np.vdot(coefficients[:3], rotation)) / 3, 0.1)
    if not step.is_elastic:
        coefficients[:3] = scale * rotation
    return PartialFit(fragment, reference, coefficients, rotation, scale)
