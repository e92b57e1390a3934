"""Mean substitution (Neeser et al. 2009)."""

from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray

from .reference import AlignedReference


def estimate_by_mean_substitution(
    points: FloatArray, missing_mask: BoolArray, reference: AlignedReference
) -> FloatArray:
    """Superimpose the consensus on the observed landmarks, and return its missing ones."""
    to_specimen = fit_similarity(reference.consensus[~missing_mask], points[..., ~missing_mask, :])
    return to_specimen(reference.consensus[missing_mask])
