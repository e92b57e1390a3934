"""The landmarks by which a damaged specimen's mirror image is placed on it."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.landmarks.procrustes import normalize_shapes
from morpho_core.landmarks.symmetry import find_pairs_by_name, reflect_points
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import get_partner_indices
from morpho_core.surfaces.geometry.mesh_geometry import normalize_vectors

# The distance between a landmark's mirror image and its partner, as a fraction of the RMS radius.
_MAX_PAIR_DISTANCE = 0.1
_MIN_PAIR_COUNT = 3
_MIN_MATCHED_FRACTION = 0.5
_MAX_CANDIDATE_COUNT = 60


def pair_mirror_landmarks(specimen: Sample) -> tuple[FloatArray, FloatArray]:
    """Return the specimen's landmarks, and their partners' preserved positions or NaN.

    If the pairs are detected from the geometry, a missing landmark is appended for each landmark
    without a partner.
    """
    points, scheme = specimen.coordinates[0], specimen.scheme
    if pairs := scheme.pairs or find_pairs_by_name(scheme.names):
        # An estimate is not on the scan, so it is no landmark of the scan's mirror image.
        preserved_points = specimen.without_estimates().coordinates[0]
        return points, preserved_points[get_partner_indices(pairs, len(points))]
    # Estimates help to find the pairs, and are then removed from the mirror image.
    present = np.flatnonzero(~specimen.missing[0])
    partner: IntArray = present[:0]
    if len(present) >= 2 * _MIN_PAIR_COUNT:
        partner = _find_partners(points[present])
    pair_count = (partner > np.arange(len(partner))).sum()
    if pair_count < _MIN_PAIR_COUNT or (partner >= 0).mean() < _MIN_MATCHED_FRACTION:
        raise MorphoError(
            f"The left and right landmarks of {specimen.names[0]} cannot be identified, so it "
            "cannot be mirrored. Name them with their sides, or choose a reference that has a scan."
        )
    preserved_points = specimen.without_estimates().coordinates[0]
    partner_points = np.full_like(points, np.nan)
    partner_points[present[partner >= 0]] = preserved_points[present[partner[partner >= 0]]]
    unpaired_points = preserved_points[present[partner < 0]]
    padding = np.full_like(unpaired_points, np.nan)
    return np.vstack([points, padding]), np.vstack([partner_points, unpaired_points])


def _find_partners(points: FloatArray) -> IntArray:
    """Return each point's partner, or −1, under the best bisecting plane of two points."""
    shape = normalize_shapes(points) * np.sqrt(len(points))
    outermost = np.argsort(-np.einsum("kd,kd->k", shape, shape))[:_MAX_CANDIDATE_COUNT]

    def compute_image_distances(pair: tuple[int, int]) -> FloatArray:
        first, second = shape[list(pair)]
        offsets = shape - (first + second) / 2
        distances: FloatArray = cdist(
            reflect_points(offsets, normalize_vectors(first - second)), offsets
        )
        return distances

    distinct = (
        pair for pair in combinations(outermost, 2) if np.ptp(shape[list(pair)], axis=0).any()
    )
    best = min(
        distinct,
        key=lambda pair: np.minimum(
            compute_image_distances(pair).min(axis=1), _MAX_PAIR_DISTANCE
        ).sum(),
    )
    distances = compute_image_distances(best)
    nearest = distances.argmin(axis=1)
    mutual = nearest[nearest] == np.arange(len(shape))
    return np.where(mutual & (distances.min(axis=1) < _MAX_PAIR_DISTANCE), nearest, -1)
