"""Leading eigenpairs of a random walk on a large graph, by Chebyshev-filtered subspace iteration.

Unlike ARPACK it updates all vectors at once, which is faster here, uses every core, and converges
on the nearly equal eigenvalues of separate clusters.
"""

from itertools import pairwise
from math import log

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

from morpho_core.execution.parallel import CORE_COUNT, map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress

_EXTRA_VECTOR_COUNT = 28
_VECTOR_BATCH_SIZE = 32
_TOLERANCE = 2e-4
_MAX_ITERATIONS = 60
_MAX_DEGREE = 40
# With a greater amplification per iteration, float32 would lose the trailing eigenvectors.
_MAX_GAIN = 200.0


def compute_leading_eigenpairs(
    weights: sparse.csr_array, eigenpair_count: int, progress: Progress
) -> tuple[FloatArray, FloatArray]:
    """Return the largest non-trivial eigenvalues, and their (nodes, `eigenpair_count`) vectors.

    The operator is the random walk on the symmetric adjacency matrix `weights`.
    """
    sqrt_degrees = np.sqrt(weights.sum(axis=1)).astype(np.float32)
    scaling = sparse.diags_array(1 / sqrt_degrees)
    operator = (scaling @ weights @ scaling).tocsr()
    trivial_vector = sqrt_degrees / np.linalg.norm(sqrt_degrees)
    shape = len(sqrt_degrees), eigenpair_count + _EXTRA_VECTOR_COUNT
    vectors: FloatArray = np.random.default_rng(0).standard_normal(shape, np.float32)
    leading = slice(eigenpair_count)
    cutoff, fraction = 0.0, 0.0
    for _ in range(_MAX_ITERATIONS):
        progress(fraction, "Diffusing")
        filter_progress = progress.create_subrange(fraction, fraction)
        _apply_chebyshev_filter(operator, vectors, cutoff, filter_progress)
        vectors -= np.outer(trivial_vector, trivial_vector @ vectors)
        images = operator @ vectors
        progress.check_cancelled()

        # Rayleigh–Ritz projection.
        projected, gram = (vectors.T @ images).astype(float), (vectors.T @ vectors).astype(float)
        eigenvalues, basis = eigh(projected, gram)
        eigenvalues, basis = eigenvalues[::-1], basis[:, ::-1].astype(np.float32)
        vectors, images = vectors @ basis, images @ basis[:, leading]
        images -= vectors[:, leading] * eigenvalues[leading].astype(np.float32)
        residual = float(np.sqrt(np.einsum("nk,nk->k", images, images).max()))
        if residual < _TOLERANCE:
            return eigenvalues[leading], vectors[:, leading] / sqrt_degrees[:, None]
        cutoff = min(float(eigenvalues[-1]), 1 - 1e-4)
        fraction = max(fraction, log(residual) / log(_TOLERANCE))
    raise MorphoError(
        f"The diffusion did not converge in {_MAX_ITERATIONS} iterations. Choose more neighbours "
        "or longer times."
    )


def _apply_chebyshev_filter(
    operator: sparse.csr_array, vectors: FloatArray, cutoff: float, progress: Progress
) -> None:
    """Damp, in place, the components of `vectors` with eigenvalues from −1 to `cutoff`."""
    center, radius = (cutoff - 1) / 2, (cutoff + 1) / 2
    degree = int(np.clip(np.arccosh(_MAX_GAIN) / np.arccosh((1 - center) / radius), 2, _MAX_DEGREE))
    identity = sparse.eye_array(len(vectors), dtype=np.float32)
    recurrence = ((operator - center * identity) * (2 / radius)).tocsr()

    def filter_columns(columns: slice) -> None:
        previous = np.ascontiguousarray(vectors[:, columns])
        current = recurrence @ previous / 2
        for _ in range(degree - 1):
            progress.check_cancelled()
            following = recurrence @ current
            following -= previous
            previous, current = current, following
        vectors[:, columns] = current

    batch_count = max(min(CORE_COUNT, 8), vectors.shape[1] // _VECTOR_BATCH_SIZE)
    bounds = np.linspace(0, vectors.shape[1], batch_count + 1).astype(int).tolist()
    batches = [slice(start, stop) for start, stop in pairwise(bounds)]
    map_in_parallel(filter_columns, batches, progress, "Diffusing")
