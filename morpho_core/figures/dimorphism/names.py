"""The names and order of estimates, from their groups' styles."""

from collections.abc import Sequence

from morpho_core.dimorphism.result import GroupEstimate
from morpho_core.figures.common.appearance import get_group_name, get_group_styles


def get_estimate_name(estimate: GroupEstimate) -> str:
    """Return the estimate's name, which starts with its group's if it has one."""
    if not estimate.name.startswith(estimate.group):
        return estimate.name
    return get_group_name(estimate.group) + estimate.name.removeprefix(estimate.group)


def sort_estimates(estimates: Sequence[GroupEstimate]) -> list[GroupEstimate]:
    styles = get_group_styles(estimate.group for estimate in estimates)
    return sorted(estimates, key=lambda estimate: styles[estimate.group].position)
