"""The concluding rules of Neeser et al. (2009), which their Figure 10 draws as a flowchart."""

from dataclasses import dataclass
from typing import Annotated

from morpho_core.model.versioning import stored_as

# The references that regression needs within a species, and across species.
_MIN_WITHIN_SPECIES_REFERENCES, _MIN_ACROSS_SPECIES_REFERENCES = 150, 300
# The rules do not define "much damage". In the paper, the spline is worse from this fraction on.
_HEAVY_DAMAGE_FRACTION = 0.3


@dataclass(frozen=True)
class RuleDecision:
    """The selected `method`, and the `steps` that led to it as (question, answer)."""

    steps: Annotated[tuple[tuple[str, str], ...], stored_as("steps")]
    method: Annotated[str, stored_as("method")]


def apply_paper_rules(
    is_species_known: bool,
    reference_count: int,
    is_highly_variable: bool,
    missing_count: int,
    landmark_count: int,
) -> RuleDecision:
    """Select a method. `is_highly_variable` is true of species that vary as gorillas do."""
    if is_species_known:
        is_large = reference_count >= _MIN_WITHIN_SPECIES_REFERENCES
        size_question = f"At least {_MIN_WITHIN_SPECIES_REFERENCES} references?"
    else:
        is_large = reference_count > _MIN_ACROSS_SPECIES_REFERENCES
        size_question = f"Over {_MIN_ACROSS_SPECIES_REFERENCES} references?"
    steps = (
        ("Reference of its own species?", _format_answer(is_species_known)),
        (size_question, f"{_format_answer(is_large)}, {reference_count}"),
    )
    variability_step = ("Highly variable species?", _format_answer(is_highly_variable))
    if is_large and is_species_known:
        return RuleDecision(steps, "rm")
    if is_large:
        return RuleDecision((*steps, variability_step), "tps" if is_highly_variable else "rm")

    is_heavily_damaged = missing_count / landmark_count >= _HEAVY_DAMAGE_FRACTION
    damage_step = (
        f"Much damage ({_HEAVY_DAMAGE_FRACTION:.0%} or more)?",
        f"{_format_answer(is_heavily_damaged)}, {missing_count} of {landmark_count}",
    )
    if not is_heavily_damaged:
        return RuleDecision((*steps, damage_step), "tps")
    method = "tps" if is_highly_variable else "ms"
    return RuleDecision((*steps, damage_step, variability_step), method)


def _format_answer(value: bool) -> str:
    return "Yes" if value else "No"
