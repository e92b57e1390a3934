"""Inputs and exports that landmark tasks share."""

import morpho_core as mc
from morpho_core.model.sample import Sample

from .base import Export, Inputs, TaskInput


def _score_damaged_sample(sample: Sample, chosen: Inputs) -> float:
    """Return the fraction of specimens that lack some landmarks, with earlier estimates as half."""
    has_preserved = sample.preserved_mask.any(axis=1)
    has_missing = has_preserved & sample.missing.any(axis=1)
    is_incomplete = has_preserved & ~sample.complete
    return float(has_missing.mean() + is_incomplete.mean()) / 2


def _score_reference(sample: Sample, chosen: Inputs) -> float:
    """Return the number of preserved landmarks, in units of one complete specimen."""
    if not sample.landmark_count or not sample.preserved_mask.any(axis=0).all():
        return 0
    shapes = [value.coordinates.shape[1:] for value in chosen.values() if isinstance(value, Sample)]
    if shapes and sample.coordinates.shape[1:] not in shapes:
        # It is still offered, so that running it reports how the landmarks differ.
        return 0.5
    return float(sample.preserved_mask.sum() / sample.landmark_count)


DAMAGED_INPUT = TaskInput(
    "damaged",
    "Damaged",
    "The specimen, or the sample, whose missing landmarks are to be estimated.",
    requirement="a specimen with missing landmarks. To mark some, choose Mark missing in the "
    "toolbar and click them",
    score_candidate=_score_damaged_sample,
)
REFERENCE_INPUT = TaskInput(
    "reference",
    "Reference",
    "Specimens with the same landmarks, complete or not. A specimen is never its own reference.",
    requirement="other specimens to serve as the reference, which between them have every "
    "landmark. Drop their landmark files on the window",
    score_candidate=_score_reference,
    min_default_score=1,
    uses=frozenset({"landmarks", "groups", "pairs"}),
)


def create_landmark_export(sample: Sample, title: str = "Coordinates") -> Export:
    return Export(title, mc.LANDMARK_FORMATS, lambda path: mc.write_landmarks(sample, path))
