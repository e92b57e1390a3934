"""Input scores and advice that the dimorphism tasks share."""

from morpho_core.dimorphism.inputs.candidates import compute_missing_fraction
from morpho_core.dimorphism.inputs.columns import classify_columns, find_length_columns
from morpho_core.model.sample import Sample
from morpho_core.project.dependencies import SamplePart

from ..base import Inputs

# Any column can decide the groups, individuals or default variables.
USED_PARTS: frozenset[SamplePart] = frozenset({"landmarks", "groups", "columns"})
DEFAULT_VARIABLES_ADVICE = (
    "With none ticked, all are used but for ages, labels, scores, masses, areas and indices."
)


def score_partial_skeletons(sample: Sample, chosen: Inputs) -> float:
    """Score a table higher the more cells it lacks, as fossils do."""
    if len(sample) < 2:
        return 0
    if find_length_columns(sample) or sample.landmark_count:
        return 1 + compute_missing_fraction(sample)
    # The analysis explains why its numbers are not sizes.
    return 0.5 if classify_columns(sample) and not sample.has_meshes else 0
