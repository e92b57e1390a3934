"""How well a distance separates groups.

`individual_indices` is equal for the specimens of one individual, such as antimeres or repeated
scans, which are never compared with each other. By default each specimen is an individual.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.groups import index_groups


@dataclass(frozen=True)
class Classification:
    """The result of `classify_by_nearest_neighbour`.

    `nearest_indices` has each specimen's nearest grouped specimen of another individual.
    `tested_indices` are the specimens whose group has another individual. `confusion` counts
    those by true group (rows) and assigned group (columns), in the order of `groups`.
    """

    nearest_indices: IntArray
    tested_indices: IntArray
    groups: tuple[str, ...]
    confusion: IntArray

    @property
    def correct_count(self) -> int:
        return int(self.confusion.trace())


def classify_by_nearest_neighbour(
    distances: FloatArray, labels: Sequence[str], individual_indices: IntArray | None = None
) -> Classification | None:
    """Classify each specimen with its individual left out. An empty label means no group.

    Returns None unless there are two groups, one of them with two individuals.
    """
    groups, group_indices = _encode_groups(labels)
    reference_mask = _build_reference_mask(group_indices, individual_indices)
    is_same_group = group_indices[:, None] == group_indices
    tested = np.flatnonzero((reference_mask & is_same_group).any(axis=1))
    if len(groups) < 2 or not len(tested):
        return None
    nearest = np.where(reference_mask, distances, np.inf).argmin(axis=1)
    confusion = np.zeros((len(groups), len(groups)), int)
    np.add.at(confusion, (group_indices[tested], group_indices[nearest[tested]]), 1)
    return Classification(nearest, tested, groups, confusion)


def compute_silhouette(
    distances: FloatArray, labels: Sequence[str], individual_indices: IntArray | None = None
) -> float:
    """Return Rousseeuw's mean silhouette of the grouped specimens; NaN without two groups.

    A specimen scores 0 if its group has no other individual.
    """
    groups, group_indices = _encode_groups(labels)
    if len(groups) < 2:
        return float("nan")
    is_grouped = group_indices >= 0
    reference_mask = _build_reference_mask(group_indices, individual_indices)[is_grouped]
    membership = (group_indices[:, None] == np.arange(len(groups))).astype(float)
    counts = reference_mask @ membership
    sums = np.where(reference_mask, distances[is_grouped], 0) @ membership
    means = np.divide(sums, counts, out=np.full_like(sums, np.inf), where=counts > 0)

    own_group = np.arange(len(means)), group_indices[is_grouped]
    within = means[own_group]
    means[own_group] = np.inf
    between = means.min(axis=1)
    is_defined = np.isfinite(within + between) & (within + between > 0)
    within, between = within[is_defined], between[is_defined]
    return float(((between - within) / np.maximum(between, within)).sum() / len(means))


def _encode_groups(labels: Sequence[str]) -> tuple[tuple[str, ...], IntArray]:
    """Return the groups in order of appearance, and each specimen's index among them, or −1."""
    members = index_groups(labels)
    group_indices = np.full(len(labels), -1)
    for group_index, specimen_indices in enumerate(members.values()):
        group_indices[specimen_indices] = group_index
    return tuple(members), group_indices


def _build_reference_mask(
    group_indices: IntArray, individual_indices: IntArray | None
) -> BoolArray:
    """Return (n, n): true where the column is a grouped specimen of another individual."""
    if individual_indices is None:
        individual_indices = np.arange(len(group_indices))
    mask: BoolArray = (individual_indices[:, None] != individual_indices) & (group_indices >= 0)
    return mask
