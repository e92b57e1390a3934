"""Format-specific corrections that need all the opened files, applied before pooling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.settings import AmbiguousFileError
from morpho_core.io.landmarks.scales import apply_scales
from morpho_core.io.landmarks.stereomorph import NAME_MATCHING_NOTE
from morpho_core.model.errors import FileError
from morpho_core.model.scheme import Scheme

from .common import limits
from .pooling import SourceSample, has_compatible_size

_MAX_COMPARED_FILES = 20

type _ParsedFile = tuple[ReadContext, SourceSample]


def reconcile_files(files: Sequence[_ParsedFile]) -> list[SourceSample | FileError]:
    """Return each file's corrected sample, or the error that excludes it, in order."""
    outcomes = _reconcile_scales(files)
    pending = {
        index: outcome
        for index, outcome in enumerate(outcomes)
        if isinstance(outcome, SourceSample) and NAME_MATCHING_NOTE in outcome.sample.notes
    }
    while pending:
        group = _select_overlapping_files(pending)
        for index, outcome in zip(group, _unify_landmarks(list(group.values())), strict=True):
            outcomes[index] = outcome
            del pending[index]
    return outcomes


def _reconcile_scales(files: Sequence[_ParsedFile]) -> list[SourceSample | FileError]:
    """Treat a TPS file in pixels among scaled files like an unscaled specimen within a file."""
    scaled_files: dict[tuple[int, ...], list[_ParsedFile]] = defaultdict(list)
    for context, part in files:
        if context.scales:
            scaled_files[part.sample.coordinates.shape[1:]].append((context, part))
    outcomes: list[SourceSample | FileError] = []
    for context, part in files:
        sample, peers = part.sample, scaled_files[part.sample.coordinates.shape[1:]]
        is_in_pixels = sample.unit == "px"
        is_unscaled = context.scales == [] and bool(peers)
        peer_samples = [peer.sample for _, peer in peers[:_MAX_COMPARED_FILES]]
        if is_unscaled and not is_in_pixels:
            is_unscaled = not (
                sample.unit or sample.missing.all() or has_compatible_size([sample], peer_samples)
            )
        if not is_unscaled:
            outcomes.append(part)
            continue
        known_scales = [scale for peer_context, _ in peers for scale in peer_context.scales or ()]
        try:
            sample = apply_scales(context, sample, np.zeros(len(sample)), known_scales)
            unit = peer_samples[0].unit if is_in_pixels else sample.unit
            outcomes.append(replace(part, sample=replace(sample, unit=unit)))
        except AmbiguousFileError as error:
            outcomes.append(error)
    return outcomes


def _select_overlapping_files(parts: dict[int, SourceSample]) -> dict[int, SourceSample]:
    """Return the files that share most of their landmark names with the most complete file."""
    reference = max(parts.values(), key=lambda part: part.sample.landmark_count).sample
    reference_names = set(reference.scheme.names)
    return {
        index: part
        for index, part in parts.items()
        if part.sample.dimensions == reference.dimensions
        and 2 * len(reference_names.intersection(part.sample.scheme.names))
        > part.sample.landmark_count
    }


def _unify_landmarks(parts: Sequence[SourceSample]) -> list[SourceSample | FileError]:
    """Give StereoMorph files the union of their landmarks, with the absent ones missing."""
    by_count = sorted(parts, key=lambda part: -part.sample.landmark_count)
    names = tuple(dict.fromkeys(name for part in by_count for name in part.sample.scheme.names))
    if len(names) * len(parts) > limits.MAX_POINTS:
        return list(parts)
    scheme, indices = Scheme(names), {name: index for index, name in enumerate(names)}
    has_scaled_file = any(part.sample.unit != "px" for part in parts)
    outcomes: list[SourceSample | FileError] = []
    for part in parts:
        sample = part.sample
        if has_scaled_file and sample.unit == "px":
            # Pixel coordinates also have the opposite y axis, so the shape would be mirrored.
            problem = "has no scale, but the other files do. Scale it in StereoMorph."
            outcomes.append(FileError(part.source.path, problem))
            continue
        coordinates = np.full((1, len(names), sample.dimensions), np.nan)
        coordinates[:, [indices[name] for name in sample.scheme.names]] = sample.coordinates
        status = np.zeros((1, len(names)), np.uint8)
        sample = replace(sample, coordinates=coordinates, scheme=scheme, status=status)
        outcomes.append(replace(part, sample=sample))
    return outcomes
