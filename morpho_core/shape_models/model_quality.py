"""Principal components of registered surfaces, and the quality of the model that they span."""

from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

MAX_COMPONENT_COUNT = 60
_MAX_HELD_OUT_COUNT = 30
_SPECIFICITY_DRAW_COUNT = 40
_MIN_VARIANCE = 1e-12


@dataclass(frozen=True)
class ModelQuality:
    """For 1, 2, ... components: the fraction of the variance, and two mean distances.

    `generalisation` is from a left-out individual to its projection, and `specificity` from a
    random shape to the nearest reference. The first is NaN with fewer than three individuals.
    """

    compactness: FloatArray
    generalisation: FloatArray
    specificity: FloatArray


def compute_component_weights(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the variances and (components, specimens) weights of (specimens, points, 3).

    Weighting the specimens' deviations gives each component, one standard deviation long.
    """
    deviations = (points - points.mean(axis=0)).reshape(len(points), -1)
    degrees_of_freedom = max(len(points) - 1, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(deviations @ deviations.T)
    variances = eigenvalues[::-1] / (degrees_of_freedom * points.shape[1])
    count = min(int((variances > _MIN_VARIANCE).sum()), len(points) - 1)
    return variances[:count], eigenvectors.T[::-1][:count] / np.sqrt(degrees_of_freedom)


def compute_model_quality(points: FloatArray, individual_indices: IntArray) -> ModelQuality:
    """Measure the model of (specimens, points, 3), as Styner et al. (2003) define."""
    variances, weights = compute_component_weights(points)
    count = min(len(variances), MAX_COMPONENT_COUNT)
    mean = points.mean(axis=0)
    components = np.tensordot(weights[:count], points - mean, 1)
    scores = np.random.default_rng(0).standard_normal((count, _SPECIFICITY_DRAW_COUNT))
    flat, specificity = points.reshape(len(points), -1), np.empty(count)
    draws = np.tile(mean, (_SPECIFICITY_DRAW_COUNT, 1, 1))
    for index in range(count):
        draws += scores[index, :, None, None] * components[index]
        closeness = 2 * draws.reshape(len(draws), -1) @ flat.T - np.vecdot(flat, flat)
        specificity[index] = compute_lengths(draws - points[closeness.argmax(axis=1)]).mean()

    individuals, errors = np.unique(individual_indices), []
    for individual in individuals[:: 1 + len(individuals) // (_MAX_HELD_OUT_COUNT + 1)]:
        if len(individuals) < 3:
            break
        retained = points[individual_indices != individual]
        center = retained.mean(axis=0)
        basis = np.tensordot(compute_component_weights(retained)[1][:count], retained - center, 1)
        residuals, row = points[individual_indices == individual] - center, np.empty(count)
        for index in range(count):
            if index < len(basis):
                axis = basis[index] / np.linalg.norm(basis[index])
                residuals -= np.tensordot(residuals, axis, 2)[:, None, None] * axis
            row[index] = compute_lengths(residuals).mean()
        errors.append(row)
    generalisation = np.mean(errors, axis=0) if errors else np.full(count, np.nan)
    return ModelQuality(np.cumsum(variances)[:count] / variances.sum(), generalisation, specificity)
