"""The preconditions of a reconstruction, with the message for each that fails."""

from dataclasses import replace

import numpy as np

from morpho_core.landmarks.handedness import find_reflected_minority, is_closer_when_reflected
from morpho_core.landmarks.procrustes import (
    compute_centroid_size,
    count_spanned_dimensions,
)
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme, match_landmark_order

from .bayes import compute_log_evidence
from .damage_patterns import split_landmark_indices, take_landmarks
from .reference import AlignedReference

MIRROR_REMEDY = "If it is from the other side of the body, use Edit ▸ Mirror specimen."
ONLY_REFERENCE_MESSAGE = "Its only reference is itself. Choose other specimens as the reference."
_MIRROR_LOG_ODDS = np.log(1000)


def select_complete_references(damaged: Sample, reference: Sample) -> Sample:
    """Return the complete references, in the damaged specimens' landmark order."""
    require_same_landmark_count(damaged, reference)
    usable_mask = np.zeros(len(reference), bool)
    if reference.landmark_count:
        usable_mask = reference.complete & (compute_centroid_size(reference.coordinates) > 0)
    if not usable_mask.any():
        raise MorphoError(
            "The reference has no complete specimen. Add one that has all of its landmarks."
        )
    if not usable_mask.all():
        reference = reference.select(usable_mask)
    reference = reorder_reference(damaged.scheme, reference)
    require_one_handedness(reference)
    return reference


def require_same_landmark_count(damaged: Sample, reference: Sample) -> None:
    if len(reference) and damaged.coordinates.shape[1:] != reference.coordinates.shape[1:]:
        damaged_text, reference_text = (
            f"{format_count(sample.landmark_count, 'landmark')} in {sample.dimensions}D"
            for sample in (damaged, reference)
        )
        raise MorphoError(
            f"{damaged.names[0]} has {damaged_text}, but the reference "
            f"({format_list(reference.names, 2)}) has {reference_text}. Both need the same "
            "landmarks in the same order, the lost ones marked missing."
        )


def require_one_handedness(reference: Sample) -> None:
    """Raise `MorphoError` if some of these complete specimens mirror the others."""
    if len(reference) and (reflected_mask := find_reflected_minority(reference.coordinates)).any():
        names = format_list(reference.names[index] for index in np.flatnonzero(reflected_mask))
        raise MorphoError(
            f"The reference mixes mirror images: {names} against the rest. Select "
            f"{'it' if reflected_mask.sum() == 1 else 'each'} and use Edit ▸ Mirror specimen."
        )


def reorder_reference(scheme: Scheme, reference: Sample) -> Sample:
    """Return `reference` with its landmarks in the order of `scheme`."""
    order = match_landmark_order(reference.scheme.names, scheme.names)
    if order is None:
        raise MorphoError(
            f"The reference ({format_list(reference.names, 2)}) has another list of landmarks: "
            "some names differ, and others are in another order. Give both the same names under "
            "Edit ▸ Landmark template."
        )
    if order == sorted(order):
        return reference
    coordinates, status = reference.coordinates[:, order], reference.status[:, order]
    return replace(
        reference, coordinates=coordinates, status=status, scheme=scheme, masked_coordinates=None
    )


def merge_schemes(damaged: Sample, reference: Sample) -> Scheme:
    """Return the damaged specimens' scheme, taking absent names and pairs from the reference."""
    scheme = damaged.scheme
    if scheme.names == Scheme.from_count(len(scheme)).names:
        scheme = replace(scheme, names=reference.scheme.names)
    return scheme if scheme.pairs is not None else replace(scheme, pairs=reference.scheme.pairs)


def require_enough_landmarks(preserved: FloatArray, method: str) -> None:
    """Require `preserved` to span d dimensions, or d - 1 for mean substitution as in the paper."""
    landmark_count, dimensions = preserved.shape[-2:]
    min_count = dimensions if method == "ms" else dimensions + 1
    if landmark_count < min_count:
        raise MorphoError(
            f"It has {format_count(landmark_count, 'preserved landmark')}, and this method "
            f"needs {min_count}. Place more landmarks on it."
        )
    if (span := count_spanned_dimensions(preserved)) < min_count - 1:
        degeneracy = ("at one point", "on one line", "in one plane")[span]
        raise MorphoError(
            f"Its preserved landmarks all lie {degeneracy}, which cannot fix the rest. "
            "Place one more, away from the others."
        )


def find_reflection_suspects(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> BoolArray:
    """Return which of a stack, with equally many missing in each, fit better when reflected."""
    observed_indices = split_landmark_indices(missing_mask)[0]
    observed = take_landmarks(points.reshape(-1, *points.shape[-2:]), observed_indices)
    return is_closer_when_reflected(observed, reference.consensus[observed_indices])


def require_same_side(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> None:
    if not find_reflection_suspects(points, missing_mask, reference).any():
        return
    mirror_image = points * np.array([-1, 1, 1])[: points.shape[1]]
    log_evidence, reflected_log_evidence = (
        compute_log_evidence(candidate, missing_mask, reference.prior).max()
        for candidate in (points, mirror_image)
    )
    if reflected_log_evidence - log_evidence > _MIRROR_LOG_ODDS:
        raise MorphoError(
            "It is a mirror image of the reference, or its left and right landmarks are swapped. "
            + MIRROR_REMEDY
        )
