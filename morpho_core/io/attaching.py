"""Attaching meshes or a table to a sample that was opened separately."""

from dataclasses import replace

from morpho_core.io.common.joining import (
    convert_mesh_unit,
    is_mostly_matched,
    join_meshes,
    join_table,
    list_rows_near_mesh,
    share_meshes,
)
from morpho_core.model.sample import Sample
from morpho_core.model.tree import is_tree


def is_table(sample: Sample) -> bool:
    return not (sample.landmark_count or sample.has_meshes or sample.photographs)


def attach_sample(target: Sample, source: Sample) -> tuple[Sample, Sample | None] | None:
    """Return `target` with the meshes or columns of `source`, and the remainder of `source`.

    Returns `None` if nothing matches.
    """
    if is_tree(source) or is_tree(target):
        return None
    if is_table(source) and not is_table(target):
        joined = join_table(target, source)
        if joined is None:
            return None
        return joined, None if is_mostly_matched(target, source) else source
    if source.landmark_count or not source.has_meshes or not target.landmark_count:
        return None
    meshes = [mesh for mesh in source.meshes if mesh]
    joined, remaining = join_meshes(target, meshes)
    if len(target) == len(meshes) == 1 and not joined.has_meshes and target.dimensions == 3:
        mesh = convert_mesh_unit(remaining[0], target.unit)
        if list_rows_near_mesh(target, [0], mesh):
            joined, remaining = target.with_mesh(0, mesh), []
    joined = share_meshes(joined, meshes)
    if joined.meshes == target.meshes:
        return None
    if source.columns:
        joined = join_table(joined, replace(source, meshes=())) or joined
    if not remaining:
        return joined, None
    return joined, source.select([mesh in remaining for mesh in source.meshes])
