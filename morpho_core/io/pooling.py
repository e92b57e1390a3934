"""Pooling the landmarks of many files into one sample."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from morpho_core.io.common.conventions import MILLIMETRES_PER_UNIT
from morpho_core.io.common.grouping import find_individual_column
from morpho_core.io.common.similarity import compute_median_residual
from morpho_core.io.common.sources import FileSource, get_file_name
from morpho_core.model.concatenation import concatenate_samples
from morpho_core.model.errors import FileError, format_count, format_list
from morpho_core.model.groups import index_groups
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.scheme import match_landmark_order

from .common import limits

_MAX_SAME_UNIT_RATIO = 3.0
# The residual between two digitizations, relative to that between two specimens.
_MAX_REPLICATE_RESIDUAL = 0.5


@dataclass(frozen=True)
class SourceSample:
    """The contents of one file or worksheet."""

    source: FileSource
    sample: Sample

    @property
    def labels(self) -> tuple[str, ...]:
        return self.sample.scheme.names


def partition_by_scheme(parts: Sequence[SourceSample]) -> list[list[SourceSample]]:
    """Return the subsets of `parts` whose landmarks correspond, with the most specimens first."""
    parts_by_shape: dict[tuple[int, ...], list[SourceSample]] = defaultdict(list)
    for part in parts:
        parts_by_shape[part.sample.coordinates.shape[1:]].append(part)
    subsets = []
    for remaining in parts_by_shape.values():
        while remaining:
            reference_labels = _find_reference_labels(remaining)
            mismatches = {
                labels
                for labels in {part.labels for part in remaining}
                if match_landmark_order(labels, reference_labels) is None
            }
            subsets.append([part for part in remaining if part.labels not in mismatches])
            remaining = [part for part in remaining if part.labels in mismatches]
    return sorted(subsets, key=lambda subset: -sum(len(part.sample) for part in subset))


def _find_reference_labels(parts: Sequence[SourceSample]) -> tuple[str, ...]:
    """Return the commonest of the most complete labels: a skipped landmark has only a number."""
    counts = Counter(part.labels for part in parts)
    return max(counts, key=lambda labels: (-sum(map(str.isdecimal, labels)), counts[labels]))


def create_mismatch_error(part: SourceSample, references: Sequence[SourceSample]) -> FileError:
    actual, expected = _describe_shape(part.sample), _describe_shape(references[0].sample)
    if actual == expected:
        reference_labels = _find_reference_labels(references)
        actual = _list_extra_labels(part.labels, reference_labels)
        expected = _list_extra_labels(reference_labels, part.labels)
    subject = "the others have"
    if len(references) == 1:
        subject = f"{get_file_name(references[0].source.location)} has"
    return FileError(
        part.source.location,
        f"has {actual}, but {subject} {expected}. Give every specimen the same landmarks in the "
        "same order, and mark those it lacks as missing.",
    )


def _describe_shape(sample: Sample) -> str:
    return f"{format_count(sample.landmark_count, 'landmark')} in {sample.dimensions}D"


def _list_extra_labels(labels: Sequence[str], other_labels: Sequence[str]) -> str:
    excluded = set(other_labels)
    return format_list((label for label in labels if label not in excluded), 3)


def pool_samples(parts: Sequence[SourceSample]) -> Sample:
    """Concatenate one subset from `partition_by_scheme`, in a common landmark order and unit."""
    if len(parts) == 1:
        return parts[0].sample
    specimen_count = sum(len(part.sample) for part in parts)
    point_count = specimen_count * parts[0].sample.landmark_count
    if point_count > limits.MAX_POINTS or specimen_count > limits.MAX_SPECIMENS:
        raise FileError(
            parts[0].source.container or parts[0].source.path,
            f"the limits are {limits.MAX_SPECIMENS:,} specimens and {limits.MAX_POINTS:,} "
            "points in all. Open a subset of the files.",
        )
    notes = _merge_notes(parts)
    samples, unit = convert_to_common_unit(reorder_landmarks(parts, notes), notes)
    retained_indices = _find_unique_indices(parts, samples, notes)
    parts = [parts[index] for index in retained_indices]
    samples = [samples[index] for index in retained_indices]
    if len({sample.frame for sample in samples}) > 1:
        notes.append("Only some of the files state their frame.")
    pooled = concatenate_samples(samples)

    origins = {
        "file": tuple(part.source.stem for part in parts for _ in part.sample.names),
        "folder": tuple(part.source.directory_name for part in parts for _ in part.sample.names),
    }
    columns = {title: cells for title, cells in origins.items() if 1 < len(set(cells)) < len(cells)}
    original_names = tuple(name for sample in samples for name in sample.names)
    if not find_individual_column(pooled) and _are_replicates(pooled, original_names):
        columns["individual"] = original_names
    names = _disambiguate_names(parts, notes)
    return replace(
        pooled, names=names, columns=columns | pooled.columns, unit=unit, notes=tuple(notes)
    )


def _merge_notes(parts: Sequence[SourceSample]) -> list[str]:
    stems_by_note = defaultdict(list)
    for part in parts:
        for note in part.sample.notes:
            stems_by_note[note].append(part.source.stem)
    return [
        note if len(stems) == len(parts) else f"{note.rstrip('.')} (in {format_list(stems, 3)})."
        for note, stems in stems_by_note.items()
    ]


def reorder_landmarks(parts: Sequence[SourceSample], notes: list[str]) -> list[Sample]:
    """Give the samples one scheme, matching by name where the names agree and else by index."""
    reference_labels = _find_reference_labels(parts)
    scheme = next(part.sample.scheme for part in parts if part.labels == reference_labels)
    has_names = not all(map(str.isdecimal, reference_labels))
    samples, reordered_stems, renamed_stems = [], [], []
    for part in parts:
        sample = part.sample
        if has_names and part.labels != reference_labels:
            order = match_landmark_order(part.labels, reference_labels)
            if order and order != sorted(order):
                coordinates, status = sample.coordinates[:, order], sample.status[:, order]
                sample = replace(sample, coordinates=coordinates, status=status)
                reordered_stems.append(part.source.stem)
            elif any(
                not label.isdecimal() and label.casefold() != expected.casefold()
                for label, expected in zip(part.labels, reference_labels, strict=True)
            ):
                renamed_stems.append(part.source.stem)
        samples.append(sample)
    if reordered_stems:
        notes.append(f"Landmarks were reordered by their names in {format_list(reordered_stems)}.")
    if renamed_stems:
        stems = format_list(renamed_stems)
        notes.append(f"Landmarks have other names in {stems}, and were matched by order.")
    # Concatenation takes the scheme of the first sample.
    return [replace(samples[0], scheme=scheme), *samples[1:]]


def convert_to_common_unit(samples: list[Sample], notes: list[str]) -> tuple[list[Sample], str]:
    """Convert to the commonest unit; return the samples and that unit, or "" if it is unknown."""
    unit_counts = Counter(sample.unit for sample in samples if sample.unit)
    if not unit_counts or unit_counts.most_common(1)[0][1] == len(samples):
        return samples, samples[0].unit
    unit = unit_counts.most_common(1)[0][0]
    if len(unit_counts) > 1 and not unit_counts.keys() <= MILLIMETRES_PER_UNIT.keys():
        units = format_list(unit_counts)
        notes.append(f"The files are in {units}, so their sizes cannot be compared.")
        return samples, ""
    notes += [
        f"Files in {other} were converted to {unit}." for other in unit_counts if other != unit
    ]
    samples = [_convert_unit(sample, unit) for sample in samples]
    without_unit = [sample for sample in samples if not sample.unit]
    if not without_unit:
        return samples, unit
    if has_compatible_size([sample for sample in samples if sample.unit], without_unit):
        notes.append(f"Files that state no unit were taken to be in {unit}, as their sizes fit.")
        return samples, unit
    notes.append(f"Only some files are in {unit}; the others differ in size and state no unit.")
    return samples, ""


def _convert_unit(sample: Sample, unit: str) -> Sample:
    if sample.unit in ("", unit):
        return sample
    scale = MILLIMETRES_PER_UNIT[sample.unit] / MILLIMETRES_PER_UNIT[unit]
    photographs = tuple(
        photograph and replace(photograph, scale=photograph.scale * scale)
        for photograph in sample.photographs
    )
    return replace(
        sample, coordinates=sample.coordinates * scale, unit=unit, photographs=photographs
    )


def has_compatible_size(samples: Sequence[Sample], other_samples: Sequence[Sample]) -> bool:
    """Whether the two sets of samples could be in the same unit."""
    smaller, larger = sorted(map(_compute_median_extent, (samples, other_samples)))
    return larger < _MAX_SAME_UNIT_RATIO * smaller


def _compute_median_extent(samples: Sequence[Sample]) -> float:
    extents = [
        np.ptp(points[~missing], axis=0).max()
        for sample in samples
        for points, missing in zip(sample.coordinates, sample.missing, strict=True)
        if not missing.all()
    ]
    return float(np.median(extents or [0.0]))


def _find_unique_indices(
    parts: Sequence[SourceSample], samples: Sequence[Sample], notes: list[str]
) -> list[int]:
    """Skip copies: a specimen saved in two formats would count twice and be its own reference."""
    first_by_names: dict[tuple[str, ...], Sample] = {}
    retained_indices, copy_names = [], []
    for index, sample in enumerate(samples):
        first = first_by_names.setdefault(sample.names, sample)
        if first is not sample and has_equal_coordinates(first, sample):
            copy_names.append(get_file_name(parts[index].source.location))
        else:
            retained_indices.append(index)
    if copy_names:
        notes.append(f"Left out as copies of other files: {format_list(copy_names)}.")
    return retained_indices


def has_equal_coordinates(first: Sample, second: Sample) -> bool:
    return first.coordinates.shape == second.coordinates.shape and np.allclose(
        first.coordinates, second.coordinates, rtol=1e-5, atol=0, equal_nan=True
    )


def _are_replicates(sample: Sample, names: Sequence[str]) -> bool:
    """Whether specimens with equal `names` in different files are far more alike than others."""
    row_groups = list(index_groups(names).values())
    replicate_pairs = [(rows[0], rows[1]) for rows in row_groups if len(rows) > 1]
    if not replicate_pairs:
        return False
    other_pairs = list(pairwise(rows[0] for rows in row_groups))
    replicate_residual, other_residual = (
        compute_median_residual([(sample.coordinates[i], sample.coordinates[j]) for i, j in pairs])
        for pairs in (replicate_pairs, other_pairs)
    )
    return replicate_residual < _MAX_REPLICATE_RESIDUAL * other_residual


def _disambiguate_names(parts: Sequence[SourceSample], notes: list[str]) -> tuple[str, ...]:
    """Qualify each repeated name with its file or directory."""
    counts = Counter(name for part in parts for name in part.sample.names)

    def qualify_name(name: str, part: SourceSample) -> str:
        if counts[name] == 1:
            return name
        if name == part.source.stem:
            return f"{part.source.directory_name} {name}".strip()
        return part.source.stem if len(part.sample) == 1 else f"{part.source.stem} {name}"

    if repeated_names := [name for name, count in counts.items() if count > 1]:
        notes.append(f"The file or folder was added to the names {format_list(repeated_names)}.")
    return make_names_unique(
        qualify_name(name, part) for part in parts for name in part.sample.names
    )
