"""A sample's groups, split into test and reference specimens that never overlap."""

from collections.abc import Iterable, Sequence

import numpy as np

from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.estimators.reference_set import (
    ReferenceSet,
    ReferenceSummary,
    get_group_indices,
)

from .trials import Trial

MAX_GROUPS = 6
MIN_TESTS = 2
# The rest of a group is its reference.
_TEST_FRACTION = 1 / 3


class SpecimenPool:
    """`sample` has one specimen for each individual in each group, and `groups` their indices.

    The indices are shuffled by `seed`. With `subjects`, the pool is those specimens' reference,
    and may be incomplete. Otherwise it has complete specimens only.
    """

    def __init__(self, sample: Sample, seed: int, subjects: Sample | None = None) -> None:
        self.reference_set = ReferenceSet(sample, subjects, complete_only=subjects is None)
        self.sample = self.reference_set.sample
        self.scheme = self.reference_set.scheme
        self.reference = self.reference_set.aligned
        self.rng = np.random.default_rng(seed)
        self.groups: dict[str, IntArray] = {
            group: self.rng.permutation(indices)
            for group, indices in get_group_indices(self.sample).items()
        }
        self._group_warnings: list[str] = []
        if self.sample.group_members and not all(self.sample.groups):
            specimens = zip(self.sample.names, self.sample.groups, strict=True)
            names = [name for name, group in specimens if not group]
            self._add_exclusion_warning(
                f"{format_count(len(names), 'specimen')} with no group", names
            )

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.reference_set.warnings, *self._group_warnings)

    def summarize_groups(self, groups: Iterable[str]) -> ReferenceSummary:
        indices = np.concatenate([self.groups[group] for group in groups])
        return self.reference_set.summarize_specimens(indices)

    def _add_exclusion_warning(self, subject: str, names: Sequence[str]) -> None:
        self._group_warnings.append(f"Left out, {subject}: {format_list(names)}.")

    def resolve_group(self, name: str = "") -> str:
        """Return `name` if that group exists, or the largest group if `name` is empty."""
        if name and name not in self.groups:
            raise MorphoError(
                f"No complete specimen is in a group “{name}”. "
                f"There are {format_list(self.groups)}."
            )
        return name or max(self.groups, key=lambda group: len(self.groups[group]))

    def select_largest_groups(self, min_size: int, max_count: int = MAX_GROUPS) -> list[str]:
        """Return the largest `max_count` groups that have at least `min_size` specimens."""
        sorted_groups = sorted(self.groups, key=lambda group: -len(self.groups[group]))
        retained_groups = [group for group in sorted_groups if len(self.groups[group]) >= min_size]
        del retained_groups[max_count:]
        if not retained_groups:
            raise MorphoError(
                f"This needs a group of {min_size} complete specimens, and the largest has "
                f"{len(self.groups[sorted_groups[0]])}. Add specimens, or group them more broadly."
            )
        if excluded_groups := [group for group in self.groups if group not in retained_groups]:
            reason = (
                f"all but the {max_count} largest"
                if len(retained_groups) == max_count
                else "too small"
            )
            self._add_exclusion_warning(
                f"{format_count(len(excluded_groups), 'group')} ({reason})", excluded_groups
            )
        return [group for group in self.groups if group in retained_groups]

    def select_tests(self, group: str, max_count: int, keep_reference: bool = True) -> IntArray:
        indices = self.groups[group]
        if keep_reference:
            if len(indices) <= MIN_TESTS:
                raise MorphoError(
                    f"{group} has {format_count(len(indices), 'complete specimen')}: too few to "
                    f"give {MIN_TESTS} test specimens and a reference. Choose a larger group."
                )
            max_count = min(max_count, max(MIN_TESTS, int(len(indices) * _TEST_FRACTION)))
        return indices[:max_count]

    def select_disjoint_tests(self, groups: Sequence[str], max_count: int) -> dict[str, IntArray]:
        """Return each group's test specimens, with no individual tested in two groups."""
        tests: dict[str, IntArray] = {}
        tested_indices = np.empty(0, np.intp)
        for group in groups:
            test_count = len(self.select_tests(group, max_count))
            candidates = self.reference_set.exclude_individuals(self.groups[group], tested_indices)
            if len(candidates) >= MIN_TESTS:
                tests[group] = candidates[:test_count]
                tested_indices = np.concatenate([tested_indices, tests[group]])
            else:
                self._add_exclusion_warning("a group of individuals already tested", [group])
        return tests

    def select_references(self, group: str, tests: IntArray) -> IntArray:
        """Return the specimens of `group` that share no individual with `tests`."""
        indices = self.reference_set.exclude_individuals(self.groups[group], tests)
        if not len(indices):
            raise MorphoError(
                f"Every individual of {group} is also a test specimen. Use fewer test specimens."
            )
        return indices

    def split_for_reference_group(
        self, reference: str, max_count: int
    ) -> tuple[dict[str, IntArray], IntArray]:
        """Return every group's test specimens, and the rest of group `reference`."""
        tests = {reference: self.select_tests(reference, max_count)}
        for group in self.select_largest_groups(MIN_TESTS):
            tests.setdefault(group, self.select_tests(group, max_count, keep_reference=False))
        return tests, self.select_references(reference, np.concatenate(list(tests.values())))

    def build_trials(
        self, tests: dict[str, IntArray], reference: str, size: int, errors: FloatArray
    ) -> list[Trial]:
        """Split `errors`, concatenated over the groups of `tests`, into a trial for each."""
        ends = np.cumsum([len(indices) for indices in tests.values()])
        return [
            Trial(
                group,
                reference,
                size,
                self._get_names(indices),
                self._compute_sizes(indices),
                group_errors,
            )
            for (group, indices), group_errors in zip(
                tests.items(), np.split(errors, ends[:-1], axis=1), strict=True
            )
        ]

    def get_true_coordinates(self, tests: dict[str, IntArray]) -> FloatArray:
        return self.sample.coordinates.take(np.concatenate(list(tests.values())), axis=0)

    def _get_names(self, indices: IntArray) -> tuple[str, ...]:
        return tuple(self.sample.names[index] for index in indices)

    def _compute_sizes(self, indices: IntArray) -> FloatArray:
        return compute_centroid_size(self.sample.coordinates[indices])
