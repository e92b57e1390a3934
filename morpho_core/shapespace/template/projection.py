"""Principal component scores of damaged specimens, from the vertices that they preserve."""

from dataclasses import dataclass, replace

import numpy as np

from morpho_core.landmarks.procrustes import compute_centroid_size, fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.statistics.principal_components import PrincipalComponents, pca

# The ridge penalty, relative to the mean squared norm of the predictors.
_RIDGE = 0.1
_MAX_TRAINING_COUNT = 200
# Of the root mean squared score on the first two components: the error of a damaged scan's maps.
_MAP_ERROR_FRACTION = 0.1


@dataclass(frozen=True)
class ProjectedComponents:
    """`covariances` has the (2, 2) error covariance of the first two scores, by damaged index."""

    components: PrincipalComponents
    covariances: dict[int, FloatArray]


def compute_projected_components(
    shapes: FloatArray, preserved_mask: BoolArray, fitted_mask: BoolArray
) -> ProjectedComponents:
    """Build axes from the `shapes` in `fitted_mask`, and score each damaged one without its gaps.

    The preserved vertices give their part of a score exactly. The rest is predicted from them by
    kernel ridge regression on the other fitted specimens, whose leave-one-out errors under the same
    damage give the uncertainty.
    """
    components = pca(shapes[fitted_mask])
    damaged_indices = np.flatnonzero(~preserved_mask.all(axis=1)).tolist()
    if not damaged_indices:
        return ProjectedComponents(components, {})
    variables = components.compute_variables(shapes)
    scores = (variables - components.mean) @ components.axes.T
    mean, covariances, projected = components.mean.reshape(-1, 3), {}, scores.copy()
    map_variance = _MAP_ERROR_FRACTION**2 * components.variances[:2].mean()
    for index in damaged_indices:
        mask = preserved_mask[index]
        rows = np.setdiff1d(np.flatnonzero(fitted_mask), [index])
        rows = rows[:: 1 + len(rows) // _MAX_TRAINING_COUNT]
        points = variables[[index, *rows]].reshape(1 + len(rows), -1, 3)[:, mask]
        offsets = (fit_similarity(points, mean[mask])(points) - mean[mask]).reshape(len(points), -1)
        known = offsets @ components.axes[:, mask.repeat(3)].T
        kernel = offsets @ offsets[1:].T
        inverse = np.linalg.inv(
            kernel[1:] + _RIDGE * kernel[1:].trace() / len(rows) * np.eye(len(rows))
        )
        weights = inverse @ (scores[rows] - known[1:])
        projected[index] = known[0] + kernel[0] @ weights
        errors = np.pad(weights / inverse.diagonal()[:, None], ((0, 0), (0, 1)))[:, :2]
        covariances[index] = errors.T @ errors / max(len(rows) - 2, 1) + map_variance * np.eye(2)
    components = replace(
        components,
        scores=projected,
        centroid_sizes=compute_centroid_size(shapes),
        supplementary_mask=None if fitted_mask.all() else ~fitted_mask,
    )
    return ProjectedComponents(components, covariances)
