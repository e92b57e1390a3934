"""The conformal cP distances and maps of a collection's direct pairs."""

import numpy as np

from morpho_core.execution.pairwise import PairBackend, map_pairs
from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress
from morpho_core.registration.pairwise import conformal
from morpho_core.registration.pairwise.conformal import FlattenedSurface
from morpho_core.registration.pairwise.elastic import KNOT_COUNT
from morpho_core.registration.pairwise.sampled_surface import SampledSurface
from morpho_core.registration.pairwise.warp_fit import fit_pair_weights

from .orientation import Orientation

CONFORMAL_PROCEDURE = (
    "The continuous Procrustes distance (Boyer et al. 2011; Al-Aifari et al. 2013) was "
    "approximated by conformal flattening and Möbius search. Each surface was flattened onto a "
    "disc, and the maxima of its conformal factor were taken as features. For each pair, the "
    "Möbius maps that send a feature to a feature were tried at "
    f"{conformal.ANGLE_COUNT} angles, and the best {conformal.CANDIDATE_COUNT} were corrected by a "
    "thin plate spline through the mutually nearest features. Maps with four or more such features "
    "took precedence. The distance is the least root mean squared displacement after rigid motion, "
    "over these maps in both directions. As in the authors' program, the maps do not preserve area "
    "exactly. That program flattens by mid-edges where this one uses harmonic measure, corrects "
    "every candidate, and rematches the features of the best."
)
CONFORMAL_MAP_PROCEDURE = (
    f"To map points, each pair's map was approximated with {KNOT_COUNT} smooth kernels."
)
_FITTED_POINT_COUNT = 512


def fit_conformal_maps(
    shapes: tuple[SampledSurface, ...],
    orientation: Orientation,
    allow_reflection: bool,
    backend: PairBackend,
    progress: Progress,
) -> tuple[FloatArray, FloatArray]:
    """Return the warp weights (pairs, 2, knots, 3) and the distances.

    The search ignores `orientation.initial_rotations`, which only set the frame of the weights.
    """
    operands = map_in_parallel(
        conformal.flatten_surface,
        shapes,
        progress.create_subrange(0, 0.1),
        "Flattening the surfaces",
    )
    rows = map_pairs(
        _fit_conformal_with_reflection if allow_reflection else _fit_conformal,
        operands,
        orientation.pairs,
        orientation.initial_rotations,
        backend,
        progress.create_subrange(0.1, 1),
        "Mapping pairs",
    )
    return rows[:, 1:].reshape(-1, 2, KNOT_COUNT, 3), rows[:, 0]


def _fit_conformal(
    first: FlattenedSurface,
    second: FlattenedSurface,
    rotation: FloatArray,
    allow_reflection: bool = False,
) -> FloatArray:
    fit = conformal.fit_conformal_pair(first, second, allow_reflection)
    points = fit.points[0][:_FITTED_POINT_COUNT], fit.points[1][:_FITTED_POINT_COUNT]
    weights = fit_pair_weights((first.samples, second.samples), points, rotation)
    return np.append(fit.distance, weights)


def _fit_conformal_with_reflection(
    first: FlattenedSurface, second: FlattenedSurface, rotation: FloatArray
) -> FloatArray:
    return _fit_conformal(first, second, rotation, allow_reflection=True)
