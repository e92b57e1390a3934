"""Principal components of Procrustes shape, or of form: shape and log centroid size."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import eigsh

from morpho_core.landmarks.procrustes import (
    ProcrustesFit,
    compute_centroid_size,
    gpa,
    normalize_shapes,
)
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.rotation import fit_rotation

PcaSpace = Literal["shape", "form"]

MIN_PCA_SPECIMENS = 3
# With more specimens and more coordinates than this, only the leading components are found.
_MAX_SIZE_FOR_ALL_COMPONENTS = 1000
_LEADING_COMPONENT_COUNT = 20
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class PrincipalComponents:
    """The result of `pca`.

    The variables are the tangent coordinates, followed in form space by log centroid size.

    Parameters
    ----------
    space : {"shape", "form"}
        Whether size is a variable.
    consensus : ndarray of shape (landmarks, dimensions)
        The Procrustes mean.
    centroid_sizes : ndarray of shape (specimens,)
        In the data's unit.
    mean : ndarray of shape (variables,)
        The origin of the scores.
    axes : ndarray of shape (components, variables)
        Orthonormal, in order of decreasing variance.
    scores : ndarray of shape (specimens, components)
        The specimens' coordinates on the axes.
    total_variance : float
        The summed variance of all variables.
    supplementary_mask : ndarray of shape (specimens,), optional
        True for specimens that were only projected, because they have estimated landmarks.
    """

    space: Annotated[PcaSpace, stored_as("space")]
    consensus: Annotated[FloatArray, stored_as("consensus")]
    centroid_sizes: Annotated[FloatArray, stored_as("centroid_sizes")]
    mean: Annotated[FloatArray, stored_as("mean")]
    axes: Annotated[FloatArray, stored_as("axes")]
    scores: Annotated[FloatArray, stored_as("scores")]
    total_variance: Annotated[float, stored_as("total_variance")]
    supplementary_mask: Annotated[BoolArray | None, stored_as("supplementary")] = None

    @property
    def variances(self) -> FloatArray:
        """(components,): the variance of the scores, without supplementary specimens."""
        variances: FloatArray = self.scores[self._fitted_rows].var(axis=0, ddof=1)
        return variances

    @property
    def _fitted_rows(self) -> BoolArray | slice:
        return slice(None) if self.supplementary_mask is None else ~self.supplementary_mask

    @property
    def proportions(self) -> FloatArray:
        """(components,): the fractions of the total variance."""
        return self.variances / self.total_variance

    def compute_variables(self, landmarks: Sample | ArrayLike) -> FloatArray:
        """Return the (specimens, variables) of complete specimens, fitted to the consensus."""
        points = as_sample(landmarks).coordinates
        if points.shape[1:] != self.consensus.shape or np.isnan(points).any():
            landmark_count, dimensions = self.consensus.shape
            raise MorphoError(
                f"Each specimen needs all {landmark_count} landmarks, in {dimensions}D."
            )
        return compute_shape_variables(points, self.consensus, self.space)

    def project(self, landmarks: Sample | ArrayLike) -> FloatArray:
        """Return the (specimens, components) scores of specimens, without refitting the axes."""
        return (self.compute_variables(landmarks) - self.mean) @ self.axes.T

    def shape_at(self, component: int, score: float) -> FloatArray:
        """Return the landmarks at `score` on `component` (from 0), in the data's unit."""
        variables = self.mean + score * self.axes[component]
        mean_log_size = np.log(self.centroid_sizes[self._fitted_rows]).mean()
        log_size = variables[-1] if self.space == "form" else mean_log_size
        shape = variables[: self.consensus.size].reshape(self.consensus.shape)
        points: FloatArray = np.exp(log_size) * normalize_shapes(shape)
        return points


def pca(
    landmarks: Sample | ArrayLike, space: PcaSpace = "shape", progress: Progress = SILENT
) -> PrincipalComponents:
    """Superimpose specimens by `gpa`, and find the axes along which they vary most.

    Specimens with estimated landmarks are supplementary: they get scores, but do not influence the
    mean, the axes or the variances.

    Parameters
    ----------
    landmarks : Sample or array_like of shape (specimens, landmarks, dimensions)
        No landmark may be missing, and three specimens must have no estimated one.
    space : {"shape", "form"}, default "shape"
        Form space adds log centroid size (Mitteroecker et al. 2004).
    progress : Progress, optional
        Reports progress, and allows cancellation.

    Returns
    -------
    PrincipalComponents
        With `scores`, `variances` and `proportions`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> triangles = [[[0, 0], [2, 0], [1, height]] for height in (1.0, 1.1, 1.2)]
    >>> mc.pca(triangles).proportions.round(2).tolist()
    [1.0]
    """
    if space not in ("shape", "form"):
        raise MorphoError(f"The space must be “shape” or “form”, not “{space}”.")
    sample = as_sample(landmarks)
    complete_count = int(sample.complete.sum())
    if complete_count < MIN_PCA_SPECIMENS or sample.landmark_count < 3:
        message = (
            f"A PCA needs {MIN_PCA_SPECIMENS} complete specimens with 3 landmarks, and has "
            f"{complete_count} with {format_count(sample.landmark_count, 'landmark')}. Add more."
        )
        if sample.estimated_mask.any():
            message += " Those with estimated landmarks do not count."
        raise MorphoError(message)
    progress(0, "Aligning")
    fit = gpa(sample)
    progress(0.4, "Finding the principal components")
    deviations = _build_variables(fit, space)
    supplementary_mask = None if sample.complete.all() else ~sample.complete
    fitted_rows = slice(None) if supplementary_mask is None else sample.complete
    mean = deviations[fitted_rows].mean(axis=0)
    deviations -= mean
    fitted = deviations[fitted_rows]
    total_variance = float(np.vdot(fitted, fitted)) / (complete_count - 1)
    if total_variance < _RELATIVE_TOLERANCE**2:
        raise MorphoError(f"These specimens all have the same {space}, so there is no PCA.")
    axes = _compute_principal_axes(fitted, progress)
    # Signs are arbitrary, so fix them: the same data then give the same plot on any computer.
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1), None])
    scores = deviations @ axes.T
    return PrincipalComponents(
        space,
        fit.consensus,
        fit.centroid_sizes,
        mean,
        axes,
        scores,
        total_variance,
        supplementary_mask,
    )


def compute_shape_variables(
    points: FloatArray, consensus: FloatArray, space: PcaSpace
) -> FloatArray:
    """Return the variables of `points` (specimens, landmarks, d), fitted to a fixed `consensus`."""
    shapes = normalize_shapes(points)
    aligned = shapes @ fit_rotation(shapes, consensus)
    return _build_variables(ProcrustesFit(aligned, consensus, compute_centroid_size(points)), space)


def _build_variables(fit: ProcrustesFit, space: PcaSpace) -> FloatArray:
    tangent = fit.tangent.reshape(len(fit.aligned), -1)
    return np.column_stack([tangent, np.log(fit.centroid_sizes)]) if space == "form" else tangent


def _compute_principal_axes(deviations: FloatArray, progress: Progress) -> FloatArray:
    """Return the principal axes, from the smaller of the two Gram matrices."""
    is_wide = len(deviations) < deviations.shape[1]
    rows = deviations if is_wide else deviations.T
    if len(rows) <= _MAX_SIZE_FOR_ALL_COMPONENTS:
        eigenvalues, eigenvectors = np.linalg.eigh(rows @ rows.T)
    else:
        # Single precision is twice as fast, and rotates an axis by about 1e-6 radians.
        single_precision = rows.astype(np.float32)
        gram_matrix = single_precision @ single_precision.T
        progress(0.7)
        start = np.random.default_rng(0).standard_normal(len(rows), np.float32)
        eigenvalues, eigenvectors = eigsh(gram_matrix, _LEADING_COMPONENT_COUNT, v0=start, tol=1e-5)
    is_nonzero = eigenvalues > _RELATIVE_TOLERANCE * eigenvalues.max()
    leading = eigenvectors[:, is_nonzero].T[::-1].astype(np.float64)
    axes: FloatArray = leading @ deviations if is_wide else leading
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return axes
