"""Procrustes superimposition of two configurations, and of a sample.

Points are rows, so a rotation acts from the right. Reflection is allowed only on request.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.sample import Sample, as_sample
from morpho_core.numerics.rotation import fit_rotation

_MAX_ITERATIONS = 100
# Singular values below this fraction of the largest are rounding error.
_RANK_TOLERANCE = 1e-4


def center_points(points: FloatArray) -> FloatArray:
    # A matrix product is several times as fast as `mean` along a short middle axis.
    point_count = points.shape[-2]
    center: FloatArray = np.full((1, point_count), 1 / point_count) @ points
    # Repeating it is, likewise, faster than broadcasting it.
    offsets = center.repeat(point_count, axis=-2)
    return np.subtract(points, offsets, out=offsets)


def compute_centroid_size(points: ArrayLike) -> FloatArray:
    """Compute the root of the summed squared distances of landmarks from their centroid.

    Parameters
    ----------
    points : array_like of shape (..., landmarks, dimensions)
        One configuration, or a stack of them.

    Returns
    -------
    ndarray of shape (...)
        In the unit of `points`. NaN if a landmark is missing.

    Examples
    --------
    >>> import morpho_core as mc
    >>> float(mc.compute_centroid_size([[0, 0], [6, 0], [6, 8], [0, 8]]))
    10.0
    """
    return _compute_norms(center_points(np.asarray(points, dtype=np.float64)))


def _compute_norms(offsets: FloatArray) -> FloatArray:
    size: FloatArray = np.sqrt(np.einsum("...kd,...kd->...", offsets, offsets))
    return size


def normalize_shapes(points: FloatArray) -> FloatArray:
    """Centre each configuration, and scale it to unit centroid size."""
    shapes = center_points(points)
    shapes /= _compute_norms(shapes)[..., None, None]
    return shapes


def count_spanned_dimensions(points: FloatArray) -> int:
    """Return 1 for collinear points, 2 for coplanar ones, or 3. Of a stack, the minimum."""
    if points.size == 0:
        return 0
    extents = np.linalg.svd(center_points(points), compute_uv=False)
    return int((extents > _RANK_TOLERANCE * extents[..., :1]).sum(axis=-1).min())


@dataclass(frozen=True)
class SimilarityTransform:
    """The map `scale * points @ rotation + translation`."""

    rotation: FloatArray
    scale: float | FloatArray
    translation: FloatArray

    def __call__(self, points: FloatArray) -> FloatArray:
        return self.scale * points @ self.rotation + self.translation

    def invert(self) -> SimilarityTransform:
        inverse = self.rotation.mT
        return SimilarityTransform(
            inverse, 1 / self.scale, -self.translation @ inverse / self.scale
        )


def fit_similarity(
    source: ArrayLike, target: ArrayLike, *, scale: bool = True, allow_reflection: bool = False
) -> SimilarityTransform:
    """Superimpose one configuration on another by least squares.

    Parameters
    ----------
    source, target : array_like of shape (..., landmarks, dimensions)
        Corresponding landmarks, none missing. If either is a stack, so is the transform.
    scale : bool, default True
        Whether to match the centroid sizes.
    allow_reflection : bool, default False
        Whether the transform may reflect.

    Returns
    -------
    SimilarityTransform
        A callable that maps points from the frame of `source` to that of `target`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> fit = mc.fit_similarity([[0, 0], [1, 0], [0, 1]], [[5, 5], [7, 5], [5, 7]])
    >>> round(fit.scale, 6)
    2.0
    """
    source, target = np.asarray(source, np.float64), np.asarray(target, np.float64)
    source_center = source.sum(-2, keepdims=True) / source.shape[-2]
    target_center = target.sum(-2, keepdims=True) / target.shape[-2]
    source_offsets, target_offsets = source - source_center, target - target_center
    rotation = fit_rotation(source_offsets, target_offsets, allow_reflection)
    factor: float | FloatArray = 1.0
    if scale:
        ratios = _compute_norms(target_offsets) / _compute_norms(source_offsets)
        factor = ratios[..., None, None] if ratios.ndim else float(ratios)
    translation = target_center - factor * source_center @ rotation
    return SimilarityTransform(
        rotation, factor, translation if rotation.ndim > 2 else translation[0]
    )


@dataclass(frozen=True)
class ProcrustesFit:
    """The result of `gpa`.

    Parameters
    ----------
    aligned : ndarray of shape (specimens, landmarks, dimensions)
        The superimposed shapes, at unit centroid size.
    consensus : ndarray of shape (landmarks, dimensions)
        The mean of those without estimated landmarks.
    centroid_sizes : ndarray of shape (specimens,)
        The original sizes, in the data's unit.
    """

    aligned: FloatArray
    consensus: FloatArray
    centroid_sizes: FloatArray

    @property
    def tangent(self) -> FloatArray:
        """The shapes, projected orthogonally onto the tangent space at the consensus."""
        pole: FloatArray = self.consensus / np.linalg.norm(self.consensus)
        cosines: FloatArray = np.einsum("nkd,kd->n", self.aligned, pole)
        return self.aligned + (1 - cosines)[:, None, None] * pole


def align_shapes(
    shapes: FloatArray, initial_consensus: FloatArray, tolerance: float = 1e-10
) -> FloatArray:
    """Rotate normalised `shapes` onto their own mean, starting from `initial_consensus`."""
    consensus = initial_consensus
    for _ in range(_MAX_ITERATIONS):
        aligned = shapes @ fit_rotation(shapes, consensus)
        previous, consensus = consensus, aligned.sum(axis=0) / len(aligned)
        if np.linalg.norm(consensus - previous) < tolerance:
            break
    return aligned


def gpa(landmarks: Sample | ArrayLike) -> ProcrustesFit:
    """Superimpose specimens by generalised Procrustes analysis (Rohlf and Slice 1990).

    Specimens with estimated landmarks are fitted to the consensus of the others, and do not
    influence it. If every specimen has estimates, the consensus is the mean of all.

    Parameters
    ----------
    landmarks : Sample or array_like of shape (specimens, landmarks, dimensions)
        No landmark may be missing.

    Returns
    -------
    ProcrustesFit
        With `aligned`, `consensus` and `centroid_sizes`.

    Examples
    --------
    >>> import numpy as np
    >>> import morpho_core as mc
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> mc.gpa([square, 2 * square + 5]).centroid_sizes.round(2).tolist()
    [1.41, 2.83]
    """
    sample = as_sample(landmarks)
    sizes = compute_centroid_size(sample.coordinates)
    if not (sizes > 0).all():
        unusable = format_list(sample.names[row] for row in np.flatnonzero(~(sizes > 0)))
        raise MorphoError(
            f"A Procrustes fit needs every landmark of {unusable}. "
            "Reconstruct them first, or leave them out."
        )
    shapes = normalize_shapes(sample.coordinates)
    if sample.complete.all() or not sample.complete.any():
        aligned = align_shapes(shapes, shapes[0])
        return ProcrustesFit(aligned, aligned.mean(axis=0), sizes)
    complete_shapes = shapes[sample.complete]
    consensus = align_shapes(complete_shapes, complete_shapes[0]).mean(axis=0)
    return ProcrustesFit(shapes @ fit_rotation(shapes, consensus), consensus, sizes)
