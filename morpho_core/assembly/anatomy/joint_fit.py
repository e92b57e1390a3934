"""Fitting one template to several bodies, each with a rigid motion of its own.

Each body's motion enters the template's prior as six more components, which move the part of the
template that is nearest to that body. So poses and shape are estimated together, and the posterior
of those components is the uncertainty of the poses.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial import KDTree

from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.registration.nonrigid.deformation_fit import (
    DeformationPrior,
    FitStep,
    fit_deformation,
)
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.surfaces.geometry.mesh_geometry import normalize_vectors

from ..transforms import (
    compute_expected_error,
    compute_twist_basis,
    convert_twist,
    transform_features,
)

_COARSE_STEPS = (*(FitStep(20, 0.12, 1200),) * 3, *(FitStep(60, 0.08, 1500),) * 3)
_FINE_STEPS = (*_COARSE_STEPS[1::2], *(FitStep(120, 0.05, 3000),) * 3)
_LABEL_POINT_COUNT = 4000
# The prior standard deviation of a body's rotation and translation, in the template's unit.
_TWIST_DEVIATION = 0.2


def move_points(transform: FloatArray, points: OrientedPoints) -> OrientedPoints:
    """Apply a `transform` that may scale."""
    features = transform_features(transform, points.features)
    features[:, 3:] = normalize_vectors(features[:, 3:])
    return OrientedPoints(features, points.on_boundary)


def fit_bodies(
    prior: DeformationPrior,
    bodies: Sequence[OrientedPoints],
    transforms: FloatArray,
    progress: Progress,
) -> tuple[FloatArray, FloatArray]:
    """Refine the `transforms` of `bodies` to the template's frame, of which the first stays.

    All bodies are sampled at one density. Returns the transforms, and each body's posterior error
    relative to the first, in the template's unit. That understates the true error.
    """
    labels = np.repeat(np.arange(len(bodies)), list(map(len, bodies)))
    order = np.random.default_rng(0).permutation(len(labels))
    transforms, first_index = transforms.copy(), prior.vector_modes.shape[2]
    rows = slice(first_index, first_index + 6 * (len(bodies) - 1))
    for steps in progress.track_items((_COARSE_STEPS, _FINE_STEPS, _FINE_STEPS), "Fitting"):
        posed = list(map(move_points, transforms, bodies, strict=True))
        centers = np.array([body.positions.mean(axis=0) for body in posed])
        points = OrientedPoints(
            np.vstack([body.features for body in posed]),
            np.concatenate([body.on_boundary for body in posed]),
        )[order]
        nearest = KDTree(points.positions[:_LABEL_POINT_COUNT]).query(prior.mean, eps=0.5)[1]
        components = np.zeros((len(bodies) - 1, 6, *prior.mean.shape), np.float32)
        for body, block in enumerate(components, 1):
            mask = labels[order[nearest]] == body
            basis = compute_twist_basis(prior.mean[mask] - centers[body])
            block[:, mask] = _TWIST_DEVIATION * basis.transpose(2, 0, 1)
        components = components.reshape(-1, *prior.mean.shape)
        if prior.components is not None:
            components = np.concatenate([prior.components, components], dtype=np.float32)
        deformation = fit_deformation(replace(prior, components=components), points, steps)
        twists = _TWIST_DEVIATION * deformation.coefficients[rows].reshape(-1, 6)
        transforms[1:] = np.linalg.solve(convert_twist(twists, centers[1:]), transforms[1:])
    factor = deformation.precision_factor
    roots = _TWIST_DEVIATION * solve_triangular(factor, np.eye(len(factor))[:, rows], lower=True)
    errors = [
        compute_expected_error(root.T @ root, body.positions[:200] - center)
        for root, body, center in zip(
            np.hsplit(roots, len(bodies) - 1), posed[1:], centers[1:], strict=True
        )
    ]
    return transforms, np.array([0.0, *errors])
