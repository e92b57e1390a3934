"""Detecting a uniformly distorted specimen, by its asymmetry or by comparison with others."""

import numpy as np
from scipy.linalg import expm

from morpho_core.landmarks.procrustes import count_spanned_dimensions, fit_similarity
from morpho_core.landmarks.symmetry import find_pairs_by_name, renumber_partners
from morpho_core.landmarks.unshearing import (
    compute_asymmetry,
    find_pairs_under_shear,
    fit_shear_correction,
)
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import get_partner_indices

from .repairs import Finding, build_exclusion

_MIN_PAIR_COUNT = 4
# In degrees. Natural asymmetry is 1 to 3.
_MIN_SHEAR_ANGLE = 8.0
# Removing the shear must divide the asymmetry by this, or the shear does not explain it.
_MIN_ASYMMETRY_RATIO = 1.5
_MIN_LANDMARKS_TO_PAIR = 12
_MAX_LANDMARKS_TO_PAIR = 300


def check_symmetry(
    sample: Sample, row: int, partner: IntArray, usable: BoolArray
) -> Finding | None:
    """Report specimen `row` if a shear explains the asymmetry of its `usable` landmarks."""
    used = usable & usable[partner]
    points, used_partner = sample.coordinates[row, used], renumber_partners(partner, used)
    pair_count = np.sum(used_partner > np.arange(len(points)))
    if pair_count < _MIN_PAIR_COUNT or count_spanned_dimensions(points) < sample.dimensions:
        return None
    if not (points != points[used_partner]).any():
        return None
    correction = fit_shear_correction(points, used_partner)
    if correction.angle < _MIN_SHEAR_ANGLE:
        return None
    before = np.linalg.norm(compute_asymmetry(points, used_partner))
    after = np.linalg.norm(compute_asymmetry(points @ correction.matrix, used_partner))
    if not before > _MIN_ASYMMETRY_RATIO * after:
        return None
    message = (
        f"It is sheared by about {correction.angle:.0f}°: the lines between its left and right "
        "landmarks are oblique to the midline. Retrodeform it before any other analysis."
    )
    return _report_shear(sample, row, message, sample.coordinates[row] @ correction.matrix)


def check_lone_specimen(sample: Sample, row: int) -> Finding | None:
    """Check the symmetry of specimen `row` where there is nothing to compare it with."""
    points, pairs = sample.coordinates[row], sample.scheme.pairs
    if pairs is None:
        pairs = find_pairs_by_name(sample.scheme.names)
        if (
            not pairs
            and sample.complete[row]
            and _MIN_LANDMARKS_TO_PAIR <= len(points) <= _MAX_LANDMARKS_TO_PAIR
            and count_spanned_dimensions(points) == sample.dimensions
        ):
            pairs = find_pairs_under_shear(points)
    partner = get_partner_indices(pairs, len(points))
    # Nothing shows here that the unpaired landmarks lie on the midline.
    is_paired = partner != np.arange(len(points))
    return check_symmetry(sample, row, partner, is_paired & ~sample.missing[row])


def compute_strain_magnitudes(strains: FloatArray) -> FloatArray:
    """Return the differences of the extreme principal strains: s for a simple shear of s."""
    return np.asarray(np.ptp(np.linalg.eigvalsh(strains), axis=-1))


def remove_strain(points: FloatArray, strain: FloatArray) -> FloatArray:
    return np.asarray(points @ expm(-strain))


def report_strain(
    sample: Sample, row: int, magnitude: float, restored: FloatArray, reference_label: str
) -> Finding:
    """Report a strain relative to other specimens. `restored` are the landmarks without it."""
    message = (
        f"It is sheared or compressed by about {magnitude:.0%} relative to {reference_label}. "
        "Unless its shape really is so different, it is distorted, or its scan has a wrong voxel "
        "size or tilt."
    )
    return _report_shear(sample, row, message, restored)


def _report_shear(sample: Sample, row: int, message: str, restored: FloatArray) -> Finding:
    name, present = sample.names[row], ~sample.missing[row]
    fit = fit_similarity(restored[present], sample.coordinates[row, present], scale=False)
    return Finding("sheared", name, message, (build_exclusion(name),), expected=fit(restored))
