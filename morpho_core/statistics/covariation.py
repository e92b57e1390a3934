"""Permutation distributions of the covariation between blocks: PLS and the covariance ratio."""

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import Progress

from .permutation import iterate_batches

_LANCZOS_STEPS = 12
_TOLERANCE = 1e-9
_TINY = np.finfo(float).tiny


def compute_pls_correlations(
    first: FloatArray, second: FloatArray, permutations: IntArray, progress: Progress
) -> FloatArray:
    """Return the correlation of the first PLS scores of `first` and `second[order]`, by order.

    The leading axis comes from Lanczos iteration, for a whole batch of orders at once. The observed
    order takes the same steps, so the test is exact whether or not they converge.
    """
    row_count, step_count = len(first), min(_LANCZOS_STEPS, first.shape[1])
    start, correlations = np.linalg.norm(first, axis=0), []
    element_count = max(row_count, step_count * first.shape[1] // 4)
    for orders in iterate_batches(permutations, element_count, progress, 128):
        forward = orders + row_count * np.arange(len(orders))[:, None]
        backward = np.argsort(forward, axis=None).reshape(forward.shape)
        basis, images = np.zeros((2, len(orders), step_count, first.shape[1]))
        basis[:, 0] = start / np.linalg.norm(start)
        for step in range(step_count):
            scores = (basis[:, step] @ first.T).take(backward) @ second @ second.T
            images[:, step] = vectors = scores.take(forward) @ first
            if step + 1 < step_count:
                previous, limits = basis[:, : step + 1], _TOLERANCE**2 * np.vecdot(vectors, vectors)
                # The second pass removes the rounding error of the first.
                for _ in range(2):
                    vectors = vectors - np.vecmat(np.matvec(previous, vectors), previous)
                squares = np.vecdot(vectors, vectors)
                norms = np.where(squares > limits, np.sqrt(squares), np.inf)
                basis[:, step + 1] = vectors / norms[:, None]
        axes = np.vecmat(np.linalg.eigh(basis @ images.mT)[1][..., -1], basis)
        left = (axes @ first.T).take(backward)
        right = left @ second @ second.T
        norms = np.sqrt(np.vecdot(left, left) * np.vecdot(right, right))
        correlations.append(np.vecdot(left, right) / np.maximum(norms, _TINY))
    return np.concatenate(correlations)


def compute_covariance_ratios(
    deviations: FloatArray,
    partitions: IntArray,
    progress: Progress,
    *,
    consensus: FloatArray | None = None,
    is_isotropic: bool = False,
) -> FloatArray:
    """Return Adams's (2016) CR (partitions, pairs of blocks) of `deviations` (rows, landmarks, d).

    `partitions` gives each landmark's block. With the `consensus`, each block's own position, size
    and orientation are projected out, which is its separate superimposition to first order.
    `is_isotropic` removes the variances' mean over all orientations, not their present values.
    """
    landmark_count, dimensions = deviations.shape[1:]
    values = deviations.reshape(len(deviations), -1)
    if len(values) > values.shape[1]:
        values = np.linalg.qr(values, mode="r")
    points = values.reshape(len(values), landmark_count, dimensions).transpose(1, 2, 0)
    landmark_covariances = points @ points.mT
    squares = np.array([((point @ values) ** 2).sum(axis=0) for point in points])
    squares = squares.reshape(landmark_count, landmark_count, dimensions).sum(axis=2)
    block_count, ratios = int(partitions.max()) + 1, []
    first, second = np.triu_indices(block_count, 1)
    for labels in iterate_batches(partitions, 14 * block_count * values.shape[1], progress):
        masks = 1.0 * (labels[:, None] == np.arange(block_count)[:, None])
        totals = (masks.reshape(-1, landmark_count) @ squares).reshape(masks.shape) @ masks.mT
        own = landmark_covariances[None]
        if consensus is not None:
            total_losses, own_losses = _project_out_poses(values, consensus, masks)
            totals, own = totals - total_losses, own - own_losses
        variances = np.diagonal(own, axis1=2, axis2=3)
        diagonals = (variances**2).sum(axis=2)
        if is_isotropic:
            diagonals = (2 * (own**2).sum(axis=(2, 3)) + variances.sum(2) ** 2) / (dimensions + 2)
        within = np.diagonal(totals, axis1=1, axis2=2) - np.matvec(masks, diagonals)
        norms = np.sqrt(np.maximum(within[:, first] * within[:, second], _TINY))
        ratios.append(np.sqrt(np.maximum(totals[:, first, second], 0) / norms))
    return np.concatenate(ratios)


def _project_out_poses(
    values: FloatArray, consensus: FloatArray, masks: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return what the blocks' squared covariances, and each landmark's covariance, lose."""
    batch_size, block_count, landmark_count = masks.shape
    dimensions = consensus.shape[1]
    identity = np.eye(dimensions)
    rotations = [
        np.outer(consensus[:, a], identity[b]) - np.outer(consensus[:, b], identity[a])
        for a, b in zip(*np.triu_indices(dimensions, 1), strict=True)
    ]
    translations = [np.tile(axis, (landmark_count, 1)) for axis in identity]
    generators = np.array(
        [*translations, *(np.sqrt(landmark_count) * np.array([consensus, *rotations]))]
    )
    grams = np.tensordot(masks, np.einsum("akd,bkd->kab", generators, generators), 1)
    eigenvalues, vectors = np.linalg.eigh(grams)
    is_nonzero = eigenvalues > _TOLERANCE * eigenvalues[..., -1:]
    weights = vectors / np.sqrt(np.where(is_nonzero, eigenvalues, np.inf))[..., None, :]
    # Each array is (partitions, blocks, generators, variables or rows).
    bases = np.tensordot(weights.mT, generators.reshape(len(generators), -1), 1)
    bases *= masks.repeat(dimensions, axis=2)[:, :, None]
    scores = np.tensordot(bases, values.T, 1)
    images = np.tensordot(scores, values, 1)
    edges = (images**2).sum(axis=2) @ masks.repeat(dimensions, axis=2).mT
    cores = ((scores[:, :, None] @ scores[:, None].mT) ** 2).sum(axis=(3, 4))
    shape = batch_size, block_count * len(generators), landmark_count, dimensions
    halves = (images - scores @ scores.mT @ bases / 2).reshape(shape)
    own = bases.reshape(shape).transpose(0, 2, 3, 1) @ halves.transpose(0, 2, 1, 3)
    return edges + edges.mT - cores, own + own.mT
