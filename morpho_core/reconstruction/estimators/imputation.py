"""Completing the incomplete specimens of a reference, by one step of expectation maximisation."""

from typing import NamedTuple

import numpy as np

from morpho_core.landmarks.procrustes import (
    align_shapes,
    compute_centroid_size,
    count_spanned_dimensions,
    fit_similarity,
    normalize_shapes,
)
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress

from .bayes import LandmarkPosterior
from .conditioning import CovarianceConditioning
from .shape_prior import IMPUTATION_MODEL_INDEX, ShapePrior

# The next GPA step would be about a hundred times smaller, which is far below digitising error.
GPA_TOLERANCE = 1e-3
_CONSENSUS_ITERATIONS = 4
# In a larger reference, a specimen has too little influence on the model to need leaving out.
_MAX_LEAVE_ONE_OUT_SPECIMENS = 100


class ImputedShapes(NamedTuple):
    """Completed `coordinates` in their own frames, and `aligned` by GPA at unit centroid size.

    `variances` (specimens, landmarks) are those of the imputed landmarks at unit centroid size,
    summed over the axes. They are zero for preserved landmarks.
    """

    coordinates: FloatArray
    aligned: FloatArray
    variances: FloatArray


def substitute_consensus(coordinates: FloatArray) -> ImputedShapes:
    """Fill the NaN landmarks of `coordinates` from the consensus of the preserved ones."""
    preserved_mask = ~np.isnan(coordinates[..., 0])
    incomplete_indices = np.flatnonzero(~preserved_mask.all(axis=1))
    variances = np.zeros(preserved_mask.shape)
    if not len(incomplete_indices):
        shapes = normalize_shapes(coordinates)
        return ImputedShapes(coordinates, align_shapes(shapes, shapes[0], GPA_TOLERANCE), variances)

    consensus, completed = _assemble_consensus(coordinates), coordinates.copy()
    for _ in range(_CONSENSUS_ITERATIONS):
        for index in incomplete_indices:
            mask = preserved_mask[index]
            to_specimen = fit_similarity(consensus[mask], coordinates[index, mask])
            completed[index, ~mask] = to_specimen(consensus[~mask])
        aligned = align_shapes(normalize_shapes(completed), consensus, GPA_TOLERANCE)
        consensus = aligned.mean(axis=0, where=preserved_mask[..., None])
    squared_residuals = np.sum((aligned - consensus) ** 2, axis=2)
    variances[~preserved_mask] = squared_residuals[preserved_mask].mean()
    return ImputedShapes(completed, aligned, variances)


def impute_landmarks(
    coordinates: FloatArray, partner_indices: IntArray | None, progress: Progress
) -> ImputedShapes:
    """Fill the NaN landmarks of each specimen with their posterior mean given the others."""
    shapes = substitute_consensus(coordinates)
    missing_masks = np.isnan(coordinates[..., 0])
    completed, variances = shapes.coordinates.copy(), shapes.variances.copy()
    prior = ShapePrior(shapes.aligned, partner_indices, shapes.variances)
    for index in np.flatnonzero(missing_masks.any(axis=1)):
        progress.check_cancelled()
        if len(coordinates) <= _MAX_LEAVE_ONE_OUT_SPECIMENS:
            other_mask = np.arange(len(coordinates)) != index
            prior = ShapePrior(
                shapes.aligned[other_mask], partner_indices, shapes.variances[other_mask]
            )
        mask = missing_masks[index]
        conditioning = CovarianceConditioning(prior, mask, model_indices=[IMPUTATION_MODEL_INDEX])
        posterior = LandmarkPosterior(coordinates[index], conditioning)
        completed[index, mask] = posterior.estimate
        traces = np.einsum("kii->k", posterior.compute_uncertainty().scale_matrices)
        variances[index, mask] = traces / compute_centroid_size(completed[index]) ** 2
    aligned = align_shapes(normalize_shapes(completed), shapes.aligned.mean(axis=0), GPA_TOLERANCE)
    return ImputedShapes(completed, aligned, variances)


def _assemble_consensus(coordinates: FloatArray) -> FloatArray:
    """Return the most complete specimen, extended by others until it has every landmark."""
    preserved_mask = ~np.isnan(coordinates[..., 0])
    consensus: FloatArray = coordinates[preserved_mask.sum(axis=1).argmax()].copy()
    while (missing_mask := np.isnan(consensus[:, 0])).any():
        shared_masks = preserved_mask & ~missing_mask
        scores = shared_masks.sum(axis=1) * preserved_mask[:, missing_mask].any(axis=1)
        index = scores.argmax()
        shared_mask = shared_masks[index]
        span = count_spanned_dimensions(consensus[shared_mask])
        if not scores[index] or span < consensus.shape[1] - 1:
            raise MorphoError(
                "The reference's specimens share too few landmarks to be superimposed as one "
                "whole. Add a more complete specimen."
            )
        to_consensus = fit_similarity(coordinates[index, shared_mask], consensus[shared_mask])
        consensus[missing_mask] = to_consensus(coordinates[index, missing_mask])
    return normalize_shapes(consensus)
