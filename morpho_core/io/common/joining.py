"""Joining tables and meshes to specimens by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.model.errors import format_count, format_list
from morpho_core.model.groups import index_groups
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample, make_names_unique

from .conventions import MILLIMETRES_PER_UNIT
from .grouping import PREFIX_COLUMN, find_group_column, group_by_column, infer_individuals
from .sources import get_file_name

MESH_COLUMN = "mesh file"

_FILE_SUFFIX = re.compile(
    r"\.(ply|stl|obj|off|vt[kp]|surf|wrl|glb|mrk\.json|json|fcsv|pts|pp|tps|jpe?g|png|tiff?)$"
)
_CONTENT_SUFFIX = re.compile(
    r"( (lms?\d*|landmarks?|picked points|points|markups|mesh|scan|model))+$"
)
_INFERRED_GROUP_COLUMNS = ("", PREFIX_COLUMN, "folder", "file")
_MAX_SAMPLED_VERTICES = 20_000
_MAX_SAMPLED_LANDMARKS = 50
# Relative to the landmarks' extent. It only has to distinguish this bone from another.
_MAX_RELATIVE_DISTANCE = 0.1


def _normalize_name(name: str) -> str:
    """Remove the directory and file suffix, and normalize letter case and separators."""
    name = unicodedata.normalize("NFC", name).strip().casefold()
    if _FILE_SUFFIX.search(name):
        name = _FILE_SUFFIX.sub("", get_file_name(name))
    return re.sub(r"[\s_.-]+", " ", name)


def _strip_content_suffix(name: str) -> str:
    return _CONTENT_SUFFIX.sub("", _normalize_name(name))


def match_names(names: Sequence[str], candidates: Sequence[str]) -> dict[int, int]:
    """Map indices of `names` to unique matches in `candidates`: `AMNH_12_LM1` to `amnh-12.ply`."""
    matches: dict[int, int] = {}
    for get_key in (str.strip, _normalize_name, _strip_content_suffix):
        matched = set(matches.values())
        keys = {index: get_key(name) for index, name in enumerate(names) if index not in matches}
        candidate_keys = {
            index: get_key(name) for index, name in enumerate(candidates) if index not in matched
        }
        key_counts, candidate_counts = Counter(keys.values()), Counter(candidate_keys.values())
        candidate_indices = {key: index for index, key in candidate_keys.items()}
        for index, key in keys.items():
            if key_counts[key] == candidate_counts[key] == 1:
                matches[index] = candidate_indices[key]
    return matches


def join_table(sample: Sample, table: Sample) -> Sample | None:
    """Return `sample` with the columns of `table`, or `None` if they share no specimen."""
    rows = match_names(sample.names, table.names)
    if not rows or not table.columns:
        return None
    columns, individual_by = dict(sample.columns), sample.individual_by
    added = {title: cells for title, cells in table.columns.items() if title != PREFIX_COLUMN}
    for title, cells in added.items():
        joined_cells = tuple(cells[rows[i]] if i in rows else "" for i in range(len(sample)))
        joined_title = title
        if columns.get(title) != joined_cells:
            joined_title = make_names_unique([*columns, title])[-1]
            columns[joined_title] = joined_cells
        if title == table.individual_by:
            individual_by = individual_by or joined_title
    notes = [f"Joined by name: {format_list(added)}, for {format_count(len(rows), 'specimen')}."]
    if unmatched_names := [name for index, name in enumerate(sample.names) if index not in rows]:
        notes.append(f"The table has no row for {format_list(unmatched_names)}.")
    if unused_rows := sorted(set(range(len(table))) - set(rows.values())):
        unused_names = format_list(table.names[row] for row in unused_rows)
        notes.append(f"No specimen matches the rows {unused_names}.")
    joined = replace(
        sample, columns=columns, individual_by=individual_by, notes=(*sample.notes, *notes)
    )
    group_title = find_group_column(joined)
    if group_title and sample.group_by in _INFERRED_GROUP_COLUMNS:
        return group_by_column(joined, group_title)
    return joined


def is_mostly_matched(sample: Sample, table: Sample) -> bool:
    """Whether a join retains at least half of the rows of `table`."""
    return 2 * len(match_names(sample.names, table.names)) >= len(table)


def join_meshes(sample: Sample, meshes: Sequence[Mesh]) -> tuple[Sample, list[Mesh]]:
    """Return `sample` with the meshes that match its specimens' names, and the other meshes."""
    rows = [row for row, mesh in enumerate(sample.meshes) if mesh is None]
    mesh_names = [mesh.name for mesh in meshes]
    matches = match_names([sample.names[row] for row in rows], mesh_names)
    if MESH_COLUMN in sample.columns:
        matched = set(matches.values())
        file_names = [sample.columns[MESH_COLUMN][row] for row in rows]
        for index, mesh_index in match_names(file_names, mesh_names).items():
            if mesh_index not in matched:
                matches.setdefault(index, mesh_index)
    if not matches:
        return sample, list(meshes)
    joined_meshes = list(sample.meshes)
    for index, mesh_index in matches.items():
        joined_meshes[rows[index]] = convert_mesh_unit(meshes[mesh_index], sample.unit)
    used_indices = set(matches.values())
    remaining = [mesh for index, mesh in enumerate(meshes) if index not in used_indices]
    return replace(sample, meshes=tuple(joined_meshes)), remaining


def share_meshes(sample: Sample, meshes: Sequence[Mesh]) -> Sample:
    """Give a mesh that is named after an individual to each of its digitizations that lacks one."""
    if sample.dimensions != 3 or not meshes or all(sample.meshes):
        return sample
    labeled = infer_individuals(sample)
    rows_by_individual = index_groups(labeled.columns.get(labeled.individual_by, ()))
    individuals = list(rows_by_individual)
    shared_meshes = list(sample.meshes)
    for index, mesh_index in match_names(individuals, [mesh.name for mesh in meshes]).items():
        mesh = convert_mesh_unit(meshes[mesh_index], sample.unit)
        rows = [row for row in rows_by_individual[individuals[index]] if not sample.meshes[row]]
        # An individual's other rows may be of another bone or side.
        for row in list_rows_near_mesh(sample, rows, mesh):
            shared_meshes[row] = mesh
    return replace(sample, meshes=tuple(shared_meshes))


def list_rows_near_mesh(sample: Sample, rows: Sequence[int], mesh: Mesh) -> list[int]:
    """List the `rows` whose landmarks lie on `mesh` in LPS or RAS; the checks correct the frame."""
    from scipy.spatial import KDTree

    tree = KDTree(mesh.vertices[:: 1 + len(mesh.vertices) // _MAX_SAMPLED_VERTICES])

    def is_near_mesh(row: int) -> bool:
        points = sample.coordinates[row][~sample.missing[row]][:_MAX_SAMPLED_LANDMARKS]
        if len(points) < 2:
            return False
        tolerance = _MAX_RELATIVE_DISTANCE * np.linalg.norm(np.ptp(points, axis=0))
        candidates = points, points * [-1, -1, 1]
        return any(np.median(tree.query(candidate)[0]) < tolerance for candidate in candidates)

    return list(filter(is_near_mesh, rows))


def convert_mesh_unit(mesh: Mesh, unit: str) -> Mesh:
    if mesh.unit == unit or not {mesh.unit, unit} <= MILLIMETRES_PER_UNIT.keys():
        return mesh
    scale = MILLIMETRES_PER_UNIT[mesh.unit] / MILLIMETRES_PER_UNIT[unit]
    notes = (*mesh.notes, f"Converted from {mesh.unit} to {unit}, the unit of its landmarks.")
    return replace(mesh, vertices=mesh.vertices * scale, unit=unit, notes=notes)
