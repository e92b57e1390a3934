"""The estimators by method name, with one signature."""

from collections.abc import Callable, Mapping

from morpho_core.model.arrays import BoolArray, FloatArray

from .bayes import compute_posterior
from .mean_substitution import estimate_by_mean_substitution
from .mirroring import estimate_by_midline_plane, estimate_by_reflected_relabelling
from .reference import AlignedReference
from .regression import estimate_by_published_regression, estimate_by_ridge_regression
from .spline import estimate_by_spline

# Maps a specimen's points (landmarks, d) and missing mask to the missing points (missing, d).
# It never reads a missing row, and raises `MorphoError` when the data are insufficient.
Estimator = Callable[[FloatArray, BoolArray, AlignedReference], FloatArray]


def estimate_by_posterior_mean(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    return compute_posterior(points, missing_mask, reference.prior).estimate


ESTIMATORS: Mapping[str, Estimator] = {
    "bayes": estimate_by_posterior_mean,
    "ms": estimate_by_mean_substitution,
    "tps": estimate_by_spline,
    "rm": estimate_by_ridge_regression,
    "mirror": estimate_by_reflected_relabelling,
    "rm-published": estimate_by_published_regression,
    "mirror-plane": estimate_by_midline_plane,
}
