"""Concatenating samples that have the same landmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .sample import Sample, make_names_unique
from .scheme import Scheme


def concatenate_samples(samples: Sequence[Sample]) -> Sample:
    """Return the specimens of `samples`, in order, with the scheme of the first.

    The caller matches landmarks and units first. Repeated names get a number, and a column that a
    sample lacks is empty there. The unit and the frame are kept where all samples agree.
    """
    titles = dict.fromkeys(title for sample in samples for title in sample.columns)
    columns = {
        title: tuple(
            cell for sample in samples for cell in sample.columns.get(title, ("",) * len(sample))
        )
        for title in titles
    }
    group_by = _merge_role_columns(columns, samples, [sample.group_by for sample in samples])
    individual_by = _merge_role_columns(
        columns, samples, [sample.individual_by for sample in samples]
    )
    masked_coordinates = None
    if any(sample.masked_coordinates is not None for sample in samples):
        masked_coordinates = np.concatenate([sample.get_masked_coordinates() for sample in samples])
    first = samples[0]
    return Sample(
        np.concatenate([sample.coordinates for sample in samples]),
        make_names_unique(name for sample in samples for name in sample.names),
        first.scheme,
        np.concatenate([sample.status for sample in samples]),
        masked_coordinates,
        meshes=tuple(mesh for sample in samples for mesh in sample.meshes),
        columns=columns,
        group_by=group_by,
        individual_by=individual_by,
        unit=first.unit if all(sample.unit == first.unit for sample in samples) else "",
        frame=first.frame if all(sample.frame == first.frame for sample in samples) else "",
        photographs=tuple(
            photograph
            for sample in samples
            for photograph in sample.photographs or (None,) * len(sample)
        ),
    )


def adopt_scheme(sample: Sample, scheme: Scheme) -> Sample:
    """Return undigitised scans with the 3D landmarks of `scheme`, all missing."""
    return replace(
        sample,
        coordinates=np.full((len(sample), len(scheme), 3), np.nan),
        scheme=scheme,
        status=np.empty(0, np.uint8),
        masked_coordinates=None,
    )


def _merge_role_columns(
    columns: dict[str, tuple[str, ...]], samples: Sequence[Sample], titles: Sequence[str]
) -> str:
    """Fill the empty cells of the first of `titles` from each sample's own. Return that title."""
    merged_title = next(filter(None, titles), "")
    if merged_title:
        labels = (
            label
            for sample, title in zip(samples, titles, strict=True)
            for label in (sample.columns[title] if title else ("",) * len(sample))
        )
        cells = zip(columns[merged_title], labels, strict=True)
        columns[merged_title] = tuple(cell or label for cell, label in cells)
    return merged_title
