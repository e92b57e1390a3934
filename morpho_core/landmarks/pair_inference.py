"""Inferring the symmetry pairs of a sample whose scheme declares none."""

from collections.abc import Iterable

from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Pair

from .procrustes import gpa
from .symmetry import find_pairs

_MAX_CONSENSUS_SPECIMENS = 200


def infer_sample_pairs(sample: Sample, other_samples: Iterable[Sample]) -> tuple[Pair, ...] | None:
    """Return the pairs of the first sample that has complete specimens of `sample`'s shape.

    `sample` is tried first, then `other_samples`. Returns `None` if there is no such sample.
    """
    for candidate in (sample, *other_samples):
        has_same_shape = candidate.coordinates.shape[1:] == sample.coordinates.shape[1:]
        if not (has_same_shape and candidate.complete.any()):
            continue
        if candidate.scheme.pairs is not None:
            return candidate.scheme.pairs
        coordinates = candidate.coordinates[candidate.complete][:_MAX_CONSENSUS_SPECIMENS]
        return find_pairs(gpa(coordinates).consensus, candidate.scheme.names)
    return None
