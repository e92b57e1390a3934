"""Pooling the targets of a transfer with its reference, so that each scan is registered once."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from morpho_core.model.concatenation import adopt_scheme, concatenate_samples
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import get_geometry_key
from morpho_core.model.sample import Sample, Status, make_names_unique
from morpho_core.model.scheme import match_landmark_order


def group_replicates(sample: Sample) -> dict[str, list[int]]:
    """Return the rows that share a scan and an individual, by the name of their merged row."""
    groups: dict[tuple[str, bytes | int], list[int]] = {}
    for row, (individual, mesh) in enumerate(zip(sample.individuals, sample.meshes, strict=True)):
        key = get_geometry_key(mesh) if mesh and sample.individual_by else row
        groups.setdefault((individual, key), []).append(row)
    names = make_names_unique(
        (sample.individuals if len(rows) > 1 else sample.names)[rows[0]] for rows in groups.values()
    )
    return dict(zip(names, groups.values(), strict=True))


def group_targets(scans: Sample) -> dict[str, list[int]]:
    """Like `group_replicates`, but every row stays separate if there are landmarks to place."""
    if scans.missing.any():
        return {name: [row] for row, name in enumerate(scans.names)}
    return group_replicates(scans)


def pool_sources(
    scans: Sample, reference: Sample | None, source_names: Sequence[str]
) -> tuple[Sample, list[str]]:
    """Return `scans` and then the reference's other scans, and `source_names` in that sample.

    An undigitised scan that is also a source in `reference` takes its landmarks from there.
    """
    scans, scan_sources = _merge_replicates(scans, group_targets(scans), source_names)
    if reference is None:
        return scans, [scan_sources.get(name, name) for name in source_names]
    reference, reference_sources = _merge_replicates(
        reference, group_replicates(reference), source_names
    )
    scans, reference = _match_schemes(scans, reference)
    blank_rows = {
        get_geometry_key(mesh): row
        for row, mesh in enumerate(scans.meshes)
        if mesh and scans.missing[row].all()
    }
    coordinates, status = scans.coordinates.copy(), scans.status.copy()
    appended_rows: list[int] = []
    pooled_rows = {}
    for row, (name, mesh) in enumerate(zip(reference.names, reference.meshes, strict=True)):
        target = blank_rows.pop(get_geometry_key(mesh), None) if mesh else None
        if target is None:
            pooled_rows[name] = len(scans) + len(appended_rows)
            appended_rows.append(row)
        elif not source_names or name in reference_sources.values():
            pooled_rows[name] = target
            coordinates[target], status[target] = reference.coordinates[row], reference.status[row]
    has_shared_scans = len(appended_rows) < len(reference)
    unit = scans.unit or (reference.unit if has_shared_scans else "")
    scans = replace(scans, coordinates=coordinates, status=status, unit=unit)
    pooled = concatenate_samples([scans, reference.select(appended_rows)])
    pooled_names = scan_sources | {
        name: pooled.names[pooled_rows[merged_name]]
        for name, merged_name in reference_sources.items()
        if merged_name in pooled_rows
    }
    return (
        replace(pooled, unit=scans.unit, frame=scans.frame, notes=scans.notes),
        [pooled_names.get(name, name) for name in source_names],
    )


def _merge_replicates(
    sample: Sample, groups: dict[str, list[int]], source_names: Collection[str]
) -> tuple[Sample, dict[str, str]]:
    """Average each scan's digitisations, or those in `source_names`, and map those to new names."""
    merged_names = {
        name: merged_name
        for merged_name, rows in groups.items()
        for name in (merged_name, *(sample.names[row] for row in rows))
        if name in source_names
    }
    if len(groups) == len(sample):
        return sample, merged_names
    merged = sample.select([rows[0] for rows in groups.values()])
    coordinates, status = merged.coordinates.copy(), merged.status.copy()
    for index, rows in enumerate(groups.values()):
        used_rows = [row for row in rows if sample.names[row] in source_names] or rows
        observed_mask = sample.observed_mask[used_rows]
        counts = observed_mask.sum(axis=0)
        totals = np.where(observed_mask[..., None], sample.coordinates[used_rows], 0).sum(axis=0)
        coordinates[index, counts > 0] = totals[counts > 0] / counts[counts > 0, None]
        status[index, counts > 0] = Status.OBSERVED
    # A column such as the rater does not describe the mean.
    columns = {
        title: cells
        for title, cells in merged.columns.items()
        if title in (sample.group_by, sample.individual_by)
        or all(len({sample.columns[title][row] for row in rows}) == 1 for rows in groups.values())
    }
    merged = replace(
        merged, names=tuple(groups), coordinates=coordinates, status=status, columns=columns
    )
    return merged, merged_names


def _match_schemes(scans: Sample, reference: Sample) -> tuple[Sample, Sample]:
    """Return `scans` and the digitised scans of `reference`, with one list of landmarks."""
    has_scan = np.array([mesh is not None for mesh in reference.meshes])
    reference = reference.select(has_scan & reference.preserved_mask.any(axis=1))
    if not len(reference) or reference.dimensions != 3:
        raise MorphoError("The reference has no scan with 3D landmarks. Digitise one first.")
    if scans.missing.all():
        scans = adopt_scheme(scans, reference.scheme)
    order = None
    if scans.coordinates.shape[1:] == reference.coordinates.shape[1:]:
        order = match_landmark_order(reference.scheme.names, scans.scheme.names)
    if order is None:
        raise MorphoError(
            f"The scans' {scans.landmark_count} landmarks are not the reference's "
            f"{reference.landmark_count}. Give both the same landmarks, or the scans none."
        )
    reference = replace(
        reference,
        coordinates=reference.coordinates[:, order],
        status=reference.status[:, order],
        masked_coordinates=None,
    )
    return scans, reference
