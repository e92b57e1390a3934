"""Repairing a scan into one oriented manifold surface, with a record of the repairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_area_vectors,
    compute_face_centers,
    find_boundary_loops,
)

from .mesh_like import MeshLike, to_mesh
from .repairs import MeshRepairer

Topology = Literal["disc", "sphere", "neither"]

_MIN_FACES = 4
# The largest component must have this fraction of the outer area; the others are then stray.
_MIN_MAIN_FRACTION = 0.75
# At unit area. Below this enclosed volume, the outward orientation is undefined.
_MIN_VOLUME = 0.005
_DEGENERATE_FACE_PASSES = 3

# The opening and handle counts of meshes that needed no repair. Each measure cleans its input.
_INTACT_MESHES: WeakKeyDictionary[Mesh, tuple[int, int]] = WeakKeyDictionary()

# By defect: the singular noun, the plural noun and the repair.
_REPAIR_PHRASES = {
    "non_finite": ("face without coordinates", "faces without coordinates", "removed"),
    "unused": ("unused vertex", "unused vertices", "removed"),
    "duplicate": ("duplicate vertex", "duplicate vertices", "merged"),
    "degenerate": ("face without area", "faces without area", "removed"),
    "repeated": ("repeated face", "repeated faces", "removed"),
    "non_manifold": ("face on a non-manifold edge", "faces on non-manifold edges", "removed"),
    "flipped": ("flipped face", "flipped faces", "turned over"),
    "non_orientable": ("twisted face", "twisted faces", "removed"),
    "pinched": ("pinched vertex", "pinched vertices", "parted"),
    "stray": ("stray piece", "stray pieces", "removed"),
    "spike": ("spike", "spikes", "flattened"),
    "hole": ("small hole", "small holes", "filled"),
    "inverted": ("inside-out surface", "inside-out surfaces", "turned outward"),
}


@dataclass(frozen=True)
class CleanedMesh:
    """The result of `clean_mesh`.

    Attributes
    ----------
    mesh : Mesh
        One outward-oriented manifold component, in the scan's own coordinates.
    repairs : tuple of str
        Phrases such as "2 small holes filled".
    openings : int
        The number of boundary loops.
    handles : int
        The genus: the number of tunnels.
    area_removed : float
        The fraction of the scan's area in the stray components that were removed.
    topology : {"disc", "sphere", "neither"}
        The topological type.
    """

    mesh: Mesh
    repairs: tuple[str, ...]
    openings: int
    handles: int
    area_removed: float

    @property
    def topology(self) -> Topology:
        if self.handles or self.openings > 1:
            return "neither"
        return "disc" if self.openings else "sphere"

    def describe_topology(self) -> str:
        """Return "disc", "sphere", or a phrase such as "neither (2 openings, 1 tunnel)"."""
        if self.topology != "neither":
            return self.topology
        openings = format_count(self.openings, "opening")
        return f"neither ({openings}, {format_count(self.handles, 'tunnel')})"


def clean_mesh(
    mesh: MeshLike, *, fill_holes: bool = True, progress: Progress = SILENT
) -> CleanedMesh:
    """Repair a scan into one outward-oriented manifold surface.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. It is not modified.
    fill_holes : bool, default True
        Whether to fill holes with a perimeter of at most 0.35 × √area.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.

    Returns
    -------
    CleanedMesh
        The repaired `mesh` (the input itself if it has no defect), its `topology` and `repairs`.

    Raises
    ------
    MorphoError
        If the scan has no surface, or its largest component has under 75% of its outer area.

    Examples
    --------
    >>> import morpho_core as mc
    >>> vertices = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    >>> cleaned = mc.clean_mesh((vertices, [[0, 2, 1], [0, 1, 3], [0, 3, 2], [3, 2, 1]]))
    >>> cleaned.topology, cleaned.repairs
    ('sphere', ('1 flipped face turned over',))
    """
    scan = to_mesh(mesh)
    if counts := _INTACT_MESHES.get(scan):
        return CleanedMesh(scan, (), *counts, 0.0)
    repairer = repair_connectivity(scan, progress)
    area_removed = _keep_largest_component(repairer)
    progress.check_cancelled()
    repairer.flatten_spikes()
    progress.check_cancelled()
    if fill_holes:
        repairer.fill_small_holes()
    repairer.drop_unused_vertices()
    loops = find_boundary_loops(repairer.mesh, repairer.twin)
    if _compute_enclosed_volume(repairer) < -_MIN_VOLUME:
        repairer.replace_faces("inverted", 1, repairer.mesh.faces[:, ::-1])
    edge_count = (len(repairer.twin) + sum(map(len, loops))) // 2
    euler_characteristic = len(repairer.mesh.vertices) - edge_count + len(repairer.mesh.faces)
    repairs = tuple(
        f"{format_count(repairer.defect_counts[defect], singular, plural)} {repair}"
        for defect, (singular, plural, repair) in _REPAIR_PHRASES.items()
        if repairer.defect_counts[defect]
    )
    genus = (2 - euler_characteristic - len(loops)) // 2
    if fill_holes and repairer.mesh is scan:
        _INTACT_MESHES[scan] = len(loops), genus
    return CleanedMesh(repairer.mesh, repairs, len(loops), genus, area_removed)


def describe_cleaning(repairs_by_scan: Sequence[Sequence[str]]) -> str:
    """Return the methods sentences for scans that had these `CleanedMesh.repairs`."""
    checks = (
        "Each scan was checked for duplicate and unused vertices, degenerate and flipped faces, "
        "non-manifold edges, stray pieces, spikes and small holes"
    )
    repaired_count = sum(map(bool, repairs_by_scan))
    if not repaired_count:
        return f"{checks}, and none needed repair."
    # A phrase is a count, a space, and then the noun and the repair.
    scan_phrases = [{phrase.split(" ", 1)[1] for phrase in repairs} for repairs in repairs_by_scan]
    summaries = []
    for singular, plural, repair in _REPAIR_PHRASES.values():
        variants = {f"{singular} {repair}", f"{plural} {repair}"}
        if scan_count := sum(not variants.isdisjoint(phrases) for phrases in scan_phrases):
            summaries.append(f"{plural} {repair} in {format_count(scan_count, 'scan')}")
    return (
        f"{checks}, and {repaired_count} of {len(repairs_by_scan)} needed repair: "
        f"{format_list(summaries, len(summaries))}."
    )


def repair_connectivity(mesh: Mesh, progress: Progress = SILENT) -> MeshRepairer:
    """Apply the repairs that preserve every component, opening and vertex position."""
    repairer = MeshRepairer(mesh)
    repairer.drop_non_finite_faces()
    _require_surface(repairer)
    repairer.drop_unused_vertices("unused")
    repairer.merge_duplicate_vertices()
    progress.check_cancelled()
    repairer.drop_repeated_faces()
    _require_surface(repairer)
    repairer.resolve_non_manifold_edges()
    repairer.orient_faces()
    for _ in range(_DEGENERATE_FACE_PASSES):
        progress.check_cancelled()
        previous_mesh = repairer.mesh
        repairer.repair_degenerate_faces()
        _require_surface(repairer)
        if repairer.mesh is previous_mesh:
            break
    progress.check_cancelled()
    repairer.split_pinched_vertices()
    progress.check_cancelled()
    return repairer


def _require_surface(repairer: MeshRepairer) -> None:
    if len(repairer.mesh.faces) < _MIN_FACES or not 0 < repairer.areas.sum() < np.inf:
        raise MorphoError(
            f"{repairer.mesh.name or 'The mesh'} has no usable surface: it is only points, lines "
            "or a few triangles. Export the scan again as a triangle mesh."
        )


def _keep_largest_component(repairer: MeshRepairer) -> float:
    """Drop all other components, and return the fraction of the area that they had."""
    areas = np.bincount(repairer.components, repairer.areas)
    if len(areas) == 1:
        return 0.0
    largest_mask = repairer.components == areas.argmax()
    centers = compute_face_centers(repairer.mesh)
    # Interior components (a pulp cavity, trabeculae) may be large, but are not outer surface.
    lower, upper = centers[largest_mask].min(axis=0), centers[largest_mask].max(axis=0)
    outside_mask = ((centers < lower) | (centers > upper)).any(axis=1)
    fraction = areas.max() / (areas.max() + repairer.areas[outside_mask].sum())
    if fraction < _MIN_MAIN_FRACTION:
        raise MorphoError(
            f"{repairer.mesh.name or 'The mesh'} is in {len(areas):,} separate pieces, and the "
            f"largest is only {fraction:.0%} of it. Save each tooth or bone as a scan of its own."
        )
    repairer.replace_faces("stray", len(areas) - 1, repairer.mesh.faces[largest_mask])
    _require_surface(repairer)
    return float(1 - areas.max() / areas.sum())


def _compute_enclosed_volume(repairer: MeshRepairer) -> float:
    """Return the signed volume at unit area, with a cone from the boundary's mean as a cap."""
    mesh = repairer.mesh
    boundary = mesh.faces.ravel()[repairer.twin < 0]
    apex = (mesh.vertices[boundary] if len(boundary) else mesh.vertices).mean(axis=0)
    heights = mesh.vertices.take(mesh.faces[:, 0], axis=0) - apex
    return float(np.vdot(heights, compute_area_vectors(mesh)) / 3 / repairer.areas.sum() ** 1.5)
