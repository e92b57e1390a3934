"""One sample from several, such as a collection and an unknown fossil."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.concatenation import concatenate_samples
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.scheme import match_landmark_order
from morpho_core.model.table import format_significant

# Below the ratio of an inch to a centimetre, the two closest units.
_MAX_SIZE_RATIO = 2.2


def combine_samples(samples: Mapping[str, Sample]) -> Sample:
    """Join samples into one, such as a collection and an unknown fossil.

    Each specimen keeps its group. Where no sample has groups, the samples are the groups. A sample
    with no stated unit takes that of the others if its specimens are of a similar size.

    Parameters
    ----------
    samples : dict of str to Sample
        By name, which goes into a new column. Landmarks are matched by name, or else by order.

    Returns
    -------
    Sample
        The specimens of each sample in turn.
    """
    template = max(samples.values(), key=lambda sample: sample.landmark_count)
    matched = {name: _match_landmarks(template, name, sample) for name, sample in samples.items()}
    unit, notes = _find_common_unit(matched)
    combined = concatenate_samples(list(matched.values()))
    origin_title = make_names_unique([*combined.columns, "Sample"])[-1]
    origins = (name for name, sample in samples.items() for _ in sample.names)
    return replace(
        combined.with_column(origin_title, origins),
        group_by=combined.group_by or origin_title,
        unit=unit,
        notes=notes,
    )


def _find_common_unit(samples: Mapping[str, Sample]) -> tuple[str, tuple[str, ...]]:
    """Return the one stated unit, and a note for each sample that is assumed to share it."""
    stated = {sample.unit: name for name, sample in samples.items() if sample.unit}
    if len(stated) > 1:
        raise MorphoError(f"These samples are in {format_list(stated)}. Give them one unit first.")
    if not stated:
        return "", ()
    ((unit, stated_name),) = stated.items()
    unstated_names = [name for name, sample in samples.items() if not sample.unit]
    for name in unstated_names:
        ratio = _compute_size_ratio(samples[name], samples[stated_name])
        if not 1 / _MAX_SIZE_RATIO < ratio < _MAX_SIZE_RATIO:
            raise MorphoError(
                f"“{name}” has no unit, and is {format_significant(ratio)} times the size of "
                f"“{stated_name}”, which is in {unit}. Use Edit ▸ State the unit on it first."
            )
    return unit, tuple(f"“{name}” had no unit, and was taken as {unit}." for name in unstated_names)


def _compute_size_ratio(sample: Sample, reference: Sample) -> float:
    """Compare the landmarks that both have, or else the scans. Return 1 if there are neither."""
    shared = ~sample.missing.all(axis=0) & ~reference.missing.all(axis=0)
    sizes = [
        _compute_median_radius(
            specimens.coordinates[:, shared]
            if shared.sum() > 1
            else [mesh.vertices for mesh in specimens.meshes if mesh]
        )
        for specimens in (sample, reference)
    ]
    return sizes[0] / sizes[1] if all(sizes) else 1.0


def _compute_median_radius(point_sets: Iterable[FloatArray]) -> float:
    finite_sets = (points[np.isfinite(points[:, 0])] for points in point_sets)
    radii = [np.sqrt(points.var(axis=0).sum()) for points in finite_sets if len(points) > 1]
    return float(np.median(radii)) if radii else 0.0


def _match_landmarks(template: Sample, name: str, sample: Sample) -> Sample:
    """Give `sample` the landmarks of `template`. If it has none, all are missing."""
    layout = template.coordinates.shape[1:]
    if not sample.landmark_count:
        blank = Sample(np.full((len(sample), *layout), np.nan))
        return replace(
            sample, coordinates=blank.coordinates, scheme=template.scheme, status=blank.status
        )
    if sample.coordinates.shape[1:] != layout:
        raise MorphoError(
            f"“{name}” has {sample.landmark_count} landmarks in {sample.dimensions}D, not "
            f"{template.landmark_count} in {template.dimensions}D. "
            "Give both samples the same landmarks."
        )
    order = match_landmark_order(sample.scheme.names, template.scheme.names)
    if order is None:
        raise MorphoError(
            f"“{name}” has some other landmarks, and the shared ones at other positions. Give both "
            "samples the same landmark template."
        )
    return replace(
        sample,
        coordinates=sample.coordinates[:, order],
        scheme=template.scheme,
        status=sample.status[:, order],
        masked_coordinates=None
        if sample.masked_coordinates is None
        else sample.masked_coordinates[:, order],
    )
