"""Measuring the topography of every tooth in a sample."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.surfaces.geometry.mesh_geometry import normalize_vectors
from morpho_core.surfaces.processing.cleaning import CleanedMesh, clean_mesh
from morpho_core.surfaces.processing.decimation import decimate_clean_mesh
from morpho_core.surfaces.processing.mesh_batches import map_meshes

from .curvature import ariadne, dne
from .occlusal import (
    compute_occlusal_frame,
    has_cervical_boundary,
    is_along_z,
    occlusal_axis,
    opcr,
    rfi,
    snap_to_z_axis,
)
from .result import AxisSource, ToothTopography, Topography
from .settings import AXIS_COLUMN, TopographySettings

# Face counts within this factor of each other are treated as the same resolution.
_RESOLUTION_TOLERANCE = 1.1
_AREA_LOSS_WARNING_FRACTION = 0.02


class CrownDamage(NamedTuple):
    """A damaged crown's preserved fraction, and its occlusal axis by registration."""

    preserved_fraction: float
    axis: FloatArray


def measure_topography(
    scans: Sample,
    settings: TopographySettings,
    progress: Progress = SILENT,
    damage: Mapping[str, CrownDamage] | None = None,
) -> Topography:
    """Measure each scan. `damage` has the damaged ones by name, or is None if none was sought."""
    manual_axes = parse_manual_axes(scans)
    damage_by_row = {scans.index(name): item for name, item in (damage or {}).items()}

    def prepare_scan(row: int, mesh: Mesh) -> tuple[CleanedMesh, FloatArray]:
        cleaned = clean_mesh(mesh, progress=progress)
        item = damage_by_row.get(row)
        is_registered = item is not None and has_cervical_boundary(cleaned.mesh)
        return cleaned, item.axis if item and is_registered else occlusal_axis(cleaned.mesh)

    prepared, _ = map_meshes(
        prepare_scan, scans, progress.create_subrange(0, 0.15), "Cleaning the scans"
    )
    all_oriented = all(is_along_z(axis) for _, axis in prepared.values())
    along_z = settings.axis == "z" or (settings.axis == "auto" and all_oriented)

    def measure_scan(row: int, mesh: Mesh) -> ToothTopography:
        cleaned, axis = prepared.get(row) or prepare_scan(row, mesh)
        source: AxisSource = "found" if has_cervical_boundary(cleaned.mesh) else "guessed"
        if row in damage_by_row and source == "found":
            source = "registered"
        if row in manual_axes:
            source, axis = "set by hand", manual_axes[row]
        elif along_z:
            source, axis = "z", snap_to_z_axis(axis)
        tooth = _measure_tooth(mesh, cleaned, axis, source, settings, progress)
        if item := damage_by_row.get(row):
            return replace(
                tooth, preserved_fraction=item.preserved_fraction, registered_axis=item.axis
            )
        return tooth

    teeth, exclusions = map_meshes(
        measure_scan, scans, progress.create_subrange(0.15, 1), "Measuring the crowns"
    )
    cleaned_by_name = {scans.names[row]: prepared[row][0] for row in teeth}
    teeth_by_name = {scans.names[row]: tooth for row, tooth in teeth.items()}
    return Topography(
        settings=settings,
        inputs=get_fingerprints(scans=scans),
        warnings=(*exclusions, *_collect_warnings(teeth_by_name, cleaned_by_name)),
        names=tuple(teeth_by_name),
        groups=tuple(scans.groups[row] for row in teeth),
        teeth=tuple(teeth.values()),
        unit=scans.unit,
        along_z=along_z,
        is_screened=damage is not None,
        excluded_names=tuple(name for row, name in enumerate(scans.names) if row not in teeth),
    )


def remeasure_tooth(
    result: Topography, scans: Sample, name: str, progress: Progress = SILENT
) -> Topography:
    """Update `result` for `scans`, which differ from its input only in specimen `name`'s axis."""
    settings = result.settings.model_copy(update={"axis": "z" if result.along_z else "find"})
    teeth = list(result.teeth)
    tooth, damage = teeth[result.names.index(name)], {}
    if tooth.registered_axis is not None:
        damage[name] = CrownDamage(tooth.preserved_fraction, tooth.registered_axis)
    single_result = measure_topography(scans.select(scans.index(name)), settings, progress, damage)
    teeth[result.names.index(name)] = single_result.teeth[0]
    return replace(result, teeth=tuple(teeth), inputs=get_fingerprints(scans=scans))


def replace_occlusal_axis(scans: Sample, specimen: int, axis: ArrayLike | None) -> Sample:
    """Set or clear one specimen's manual occlusal axis.

    Parameters
    ----------
    scans : Sample
        The sample of crowns. It is not modified.
    specimen : int
        The specimen's index.
    axis : array_like, shape (3,), or None
        The direction toward the cusps, in the scan's coordinates. None restores the automatic axis.

    Returns
    -------
    Sample
        A copy with the axis in its "Occlusal axis" column.
    """
    title = find_axis_column(scans)
    cells = list(scans.columns.get(title, ("",) * len(scans)))
    direction = () if axis is None else normalize_vectors(np.asarray(axis, dtype=np.float64))
    cells[specimen] = " ".join(f"{component:.4f}" for component in direction)
    return scans.with_column(title, cells)


def find_axis_column(scans: Sample) -> str:
    """Return the title of the axis column in the sample's own letter case, or `AXIS_COLUMN`."""
    titles = [title for title in scans.columns if title.casefold() == AXIS_COLUMN.casefold()]
    return titles[-1] if titles else AXIS_COLUMN


def parse_manual_axes(scans: Sample) -> dict[int, FloatArray]:
    axes = {}
    for row, cell in enumerate(scans.columns.get(find_axis_column(scans), ())):
        if not cell.strip():
            continue
        tokens = cell.replace(";", " ").replace("−", "-").split()
        # If whitespace already separates the three numbers, commas are decimal marks.
        tokens = [token.strip(",").replace(",", ".") for token in tokens]
        try:
            axis = np.array(tokens if len(tokens) == 3 else cell.split(","), dtype=np.float64)
        except ValueError:
            axis = np.empty(0)
        if len(axis) != 3 or not 0 < axis @ axis < np.inf:
            raise MorphoError(
                f"The occlusal axis of {scans.names[row]} is “{cell}”. "
                "Give three numbers, such as 0 0 1, or leave it empty."
            )
        axes[row] = normalize_vectors(axis)
    return axes


def _measure_tooth(
    scan: Mesh,
    cleaned: CleanedMesh,
    axis: FloatArray,
    source: AxisSource,
    settings: TopographySettings,
    progress: Progress,
) -> ToothTopography:
    full_mesh = cleaned.mesh
    curvature_result = ariadne(
        full_mesh, settings.bandwidth, settings.distance, Progress(cancelled=progress.cancelled)
    )
    if settings.faces and len(full_mesh.faces) > _RESOLUTION_TOLERANCE * settings.faces:
        vertex_count = round(len(full_mesh.vertices) * settings.faces / len(full_mesh.faces))
        scan = decimate_clean_mesh(full_mesh, vertex_count, progress)
    progress.check_cancelled()
    energy = dne(scan, settings.outliers)
    progress.check_cancelled()
    patches = opcr(scan, axis, settings.smallest_patch)
    progress.check_cancelled()
    relief = rfi(patches.mesh, axis)
    return ToothTopography(
        ariadne_positive=curvature_result.positive,
        ariadne_negative=curvature_result.negative,
        dne=energy.total,
        area=relief.area,
        outline_area=relief.outline_area,
        patch_counts=patches.counts,
        frame=compute_occlusal_frame(patches.mesh, axis),
        axis_source=source,
        topology_description=cleaned.describe_topology(),
        repairs=cleaned.repairs,
        mesh=curvature_result.mesh,
        curvature=curvature_result.curvature.astype(np.float32),
        dne_mesh=energy.mesh,
        dne_density=energy.density.astype(np.float32),
        patch_mesh=patches.mesh,
        aspects=patches.aspects,
    )


def _collect_warnings(
    teeth: dict[str, ToothTopography], cleaned_by_name: dict[str, CleanedMesh]
) -> list[str]:
    warnings = []
    if damaged_names := [name for name, tooth in teeth.items() if tooth.is_damaged]:
        warnings.append(
            f"No values are given for {format_list(damaged_names)}: part of the crown is missing "
            "or broken. If it was only cut higher than the others, use Crop crowns first."
        )
    face_counts = {
        name: len(tooth.patch_mesh.faces) for name, tooth in teeth.items() if not tooth.is_damaged
    }
    max_count = max(face_counts.values(), default=0)
    if coarse_names := [
        name for name, count in face_counts.items() if count * _RESOLUTION_TOLERANCE**2 < max_count
    ]:
        warnings.append(
            f"DNE and OPCR cannot be compared across resolutions, and these have far fewer than "
            f"{max_count:,} faces: {format_list(coarse_names)}. Use ariaDNE, or simplify all to "
            f"{min(face_counts.values()):,} faces under Advanced."
        )
    if closed_names := [
        name for name, tooth in teeth.items() if not has_cervical_boundary(tooth.mesh)
    ]:
        warnings.append(
            "Not an open crown, so the base or roots are measured too: "
            f"{format_list(closed_names)}. Check the occlusal axis, or cut the scan at the cervix."
        )
    trimmed_names = [
        name
        for name, cleaned in cleaned_by_name.items()
        if cleaned.area_removed > _AREA_LOSS_WARNING_FRACTION
    ]
    if trimmed_names:
        warnings.append(f"Only the largest piece was measured of {format_list(trimmed_names)}.")
    return warnings
