"""A sample prepared as a reference: independent specimens, with only their preserved landmarks."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from morpho_core.landmarks.handedness import detect_reflections, find_reflected_minority
from morpho_core.landmarks.procrustes import compute_centroid_size, count_spanned_dimensions
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as

from .duplicates import RepeatDetector
from .reference import AlignedReference
from .requirements import (
    merge_schemes,
    reorder_reference,
    require_one_handedness,
    require_same_landmark_count,
)

WHOLE_SAMPLE = "All specimens"


@dataclass(frozen=True)
class ReferenceSummary:
    """How many references were imputed, and how many repeats of an individual were left out."""

    incomplete_count: Annotated[int, stored_as("incomplete_count")] = 0
    repeat_count: Annotated[int, stored_as("repeat_count")] = 0

    def list_sentences(self) -> list[str]:
        """Return the sentences for a methods paragraph."""
        sentences = []
        if self.incomplete_count:
            sentences.append(
                f"In {format_count(self.incomplete_count, 'incomplete reference')}, missing "
                "landmarks were first imputed from the other references, and the Bayesian model's "
                "covariance included the variance of the imputations."
            )
        if self.repeat_count:
            sentences.append(
                "Each individual counted once in its group, which left out "
                f"{format_count(self.repeat_count, 'repeat')}."
            )
        return sentences


class ReferenceSet:
    """The specimens of `reference` that can be used to estimate the landmarks of `subjects`.

    `records` has every usable specimen, without estimates and in the subjects' landmark order.
    `sample` has the most complete record of each individual in each group. `aligned` and
    `individual_indices` follow `sample`, and so do all indices and masks unless named otherwise.
    """

    def __init__(
        self, reference: Sample, subjects: Sample | None = None, *, complete_only: bool = False
    ) -> None:
        self.warnings: list[str] = []
        self._subjects = subjects
        template = subjects or reference
        require_same_landmark_count(template, reference)
        records = self._select_usable(reference.without_estimates(), complete_only)
        records = self._select_one_handedness(reorder_reference(template.scheme, records))
        _require_every_landmark(records)
        self.records = records
        self.scheme = merge_schemes(template, records)

        aligned_records = AlignedReference.from_coordinates(records.coordinates, self.scheme)
        self._detector = RepeatDetector(aligned_records)
        self._record_individuals = self._label_individuals()
        self._record_indices = self._select_independent_records()
        self.individual_indices: IntArray = self._record_individuals[self._record_indices]
        self.sample, self.aligned = records, aligned_records
        if len(self._record_indices) < len(records):
            self.sample = records.select(self._record_indices)
            self.aligned = aligned_records.realign_specimens(self._record_indices)

    def find_repeats(self, points: FloatArray) -> BoolArray:
        """Return which `records` repeat `points`: one specimen's, or each of a stack."""
        return self._detector.find_repeats_of(points)

    def find_matching_records(
        self, subject: Sample, index: int, repeat_mask: BoolArray | None = None
    ) -> BoolArray:
        """Return which `records` are of the same individual as specimen `index` of `subject`.

        `repeat_mask` is that specimen's result of `find_repeats`, if it is already computed.
        """
        if repeat_mask is None:
            repeat_mask = self.find_repeats(subject.coordinates[index])
        record_mask = repeat_mask | match_labels(subject, index, self.records)
        if not record_mask.any():
            return record_mask
        return np.isin(self._record_individuals, self._record_individuals[record_mask])

    def find_matches(self, subject: Sample, index: int) -> BoolArray:
        """Return which references are of the same individual as specimen `index` of `subject`."""
        record_mask = self.find_matching_records(subject, index)
        name = subject.names[index]
        names = [self.records.names[record] for record in np.flatnonzero(record_mask)]
        if other_names := [other for other in names if other != name]:
            self.warnings.append(
                f"Left out of the reference for {name}, as the same individual: "
                f"{format_list(other_names)}."
            )
        return record_mask[self._record_indices]

    def exclude_individuals(self, indices: IntArray, test_indices: IntArray) -> IntArray:
        """Return the `indices` that share no individual with any of `test_indices`."""
        excluded_mask = np.isin(self.individual_indices, self.individual_indices[test_indices])
        if not self._detector.is_exhaustive:
            for index in test_indices.tolist():
                excluded_mask |= self.find_matching_records(self.sample, index)[
                    self._record_indices
                ]
        retained_indices: IntArray = indices[~excluded_mask[indices]]
        return retained_indices

    def summarize_specimens(self, indices: IntArray) -> ReferenceSummary:
        """Count the incomplete references among `indices`, and their individuals' repeats."""
        individuals = self.individual_indices[indices]
        record_count = np.isin(self._record_individuals, individuals).sum()
        repeat_count = record_count - np.isin(self.individual_indices, individuals).sum()
        return ReferenceSummary(int((~self.sample.complete[indices]).sum()), int(repeat_count))

    def _select_usable(self, reference: Sample, complete_only: bool) -> Sample:
        usable_mask = np.zeros(len(reference), bool)
        if reference.landmark_count:
            usable_mask = reference.complete & (compute_centroid_size(reference.coordinates) > 0)
        if complete_only:
            if not usable_mask.any():
                raise MorphoError(
                    "The sample has no complete specimen. Add some that have all of their "
                    "landmarks: estimated ones do not count."
                )
            return self._exclude_records(reference, ~usable_mask, "incomplete")
        for index in np.flatnonzero(~reference.complete):
            points = reference.coordinates[index, ~reference.missing[index]]
            usable_mask[index] = count_spanned_dimensions(points) == reference.dimensions
        if not usable_mask.any():
            raise MorphoError(
                "The reference has no specimen with enough preserved landmarks. Add one that has "
                "all of its landmarks."
            )
        return self._exclude_records(reference, ~usable_mask, "too incomplete")

    def _select_one_handedness(self, records: Sample) -> Sample:
        """Leave out mirror images that are incomplete or copy a subject, and refuse the rest."""
        if records.complete.any() and find_reflected_minority(_get_complete(records)).any():
            if self._subjects:
                records = self._exclude_reflected_copies(records, self._subjects)
            require_one_handedness(records.select(records.complete))
        if records.complete.all():
            return records
        template = records.coordinates[records.missing.sum(axis=1).argmin()]
        reflected_mask = np.zeros(len(records), bool)
        for index in np.flatnonzero(~records.complete):
            shared_mask = ~records.missing[index] & ~np.isnan(template[:, 0])
            if shared_mask.sum() > records.dimensions:
                points = records.coordinates[index, shared_mask]
                reflected_mask[index] = detect_reflections(points, template[shared_mask])
        if not records.complete.any() and 2 * reflected_mask.sum() > len(records):
            reflected_mask = ~reflected_mask
        return self._exclude_records(records, reflected_mask, "mirrored")

    def _exclude_reflected_copies(self, records: Sample, subjects: Sample) -> Sample:
        complete_indices = np.flatnonzero(records.complete)
        coordinates = _get_complete(records).copy()
        coordinates[find_reflected_minority(coordinates), :, 0] *= -1
        detector = RepeatDetector(AlignedReference.from_coordinates(coordinates))
        copy_mask = np.zeros(len(records), bool)
        damaged_indices = np.flatnonzero(~subjects.complete).tolist() or range(len(subjects))
        for index in damaged_indices:
            if (~subjects.missing[index]).sum() <= subjects.dimensions:
                continue
            match_mask = match_labels(subjects, index, records)
            match_mask[complete_indices] |= detector.find_repeats_of(subjects.coordinates[index])
            copy_mask |= match_mask & records.complete
        if copy_mask.all():
            return records
        return self._exclude_records(records, copy_mask, "duplicated")

    def _exclude_records(self, records: Sample, excluded_mask: BoolArray, adjective: str) -> Sample:
        """Drop records, with a warning that names those that are not subjects themselves."""
        if not excluded_mask.any():
            return records
        subject_names = set(self._subjects.names) if self._subjects else set()
        names = [records.names[index] for index in np.flatnonzero(excluded_mask)]
        if names := [name for name in names if name not in subject_names]:
            self.warnings.append(
                f"Left out of the reference, as {adjective}: {format_list(names)}."
            )
        return records.select(~excluded_mask)

    def _label_individuals(self) -> IntArray:
        """Merge the individuals of the sample's column with the repeats found from shape."""
        declared = self.records.individual_indices
        first, second = self._detector.find_repeated_pairs()
        pairs = {
            (min(pair), max(pair))
            for pair in zip(first.tolist(), second.tolist(), strict=True)
            if declared[pair[0]] != declared[pair[1]]
        }
        if not pairs:
            return declared
        names = self.records.names
        pair_names = (f"{names[later]} (of {names[earlier]})" for earlier, later in sorted(pairs))
        self.warnings.append(
            "Nearly identical in shape, and so taken as repeats of one individual: "
            f"{format_list(pair_names)}."
        )
        edges = np.ones(len(first)), (declared[first], declared[second])
        graph = coo_array(edges, shape=(len(declared),) * 2)
        labels: IntArray = connected_components(graph, directed=False)[1][declared]
        return labels

    def _select_independent_records(self) -> IntArray:
        groups, individuals = self.records.groups, self._record_individuals.tolist()
        indices: dict[tuple[str, int], int] = {}
        for index in np.argsort(self.records.missing.sum(axis=1), kind="stable").tolist():
            indices.setdefault((groups[index], individuals[index]), index)
        return np.sort(list(indices.values()))


def get_group_indices(sample: Sample) -> dict[str, IntArray]:
    """Return the indices of each group's specimens. A sample without groups is one group."""
    groups = {group: np.array(indices) for group, indices in sample.group_members.items()}
    return groups or {WHOLE_SAMPLE: np.arange(len(sample))}


def _get_complete(sample: Sample) -> FloatArray:
    coordinates: FloatArray = sample.coordinates[sample.complete]
    return coordinates


def match_labels(subject: Sample, index: int, records: Sample) -> BoolArray:
    """Return which `records` have the name, or the individual, of specimen `index` of `subject`."""
    name, individual = subject.names[index], subject.individuals[index]
    labels = set()
    # Counters and default names recur between files, so they identify nothing.
    if not name.removeprefix("Specimen ").isdigit():
        labels.add(name.casefold())
    if individual != name:
        labels.add(individual.casefold())
    return np.array(
        [
            other_name.casefold() in labels or other_individual.casefold() in labels
            for other_name, other_individual in zip(records.names, records.individuals, strict=True)
        ]
    )


def _require_every_landmark(records: Sample) -> None:
    if len(indices := np.flatnonzero(records.missing.all(axis=0))):
        names = format_list(records.scheme.names[index] for index in indices)
        raise MorphoError(
            f"No specimen of the reference preserves {format_count(len(indices), 'landmark')} "
            f"({names}). Add a specimen that does: estimated landmarks do not count."
        )
