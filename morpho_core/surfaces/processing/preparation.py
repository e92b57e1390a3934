"""Cleaning, resampling and smoothing a sample's scans, with a record of what was done."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.model.versioning import stored_as
from morpho_core.surfaces.geometry.closest_point import find_closest_points

from .cleaning import Topology, clean_mesh, describe_cleaning
from .decimation import MIN_VERTICES, decimate_clean_mesh
from .mesh_batches import describe_exclusions, format_count_range, map_meshes, to_scan_sample
from .mesh_like import MeshLike
from .remeshing import remesh_clean_mesh
from .smoothing import smooth

_TOPOLOGY_PHRASES = {
    "disc": ("disc", "discs"),
    "sphere": ("sphere", "spheres"),
    "neither": ("that is neither disc nor sphere", "that are neither disc nor sphere"),
}


class PreparationSettings(Settings):
    """The resampling and smoothing that `prepare_meshes` applies after cleaning."""

    resample: Literal["none", "decimate", "remesh"] = declare_setting(
        "resample",
        "none",
        "Resolution",
        "Decimating keeps small triangles where the surface bends. Remeshing makes them all alike.",
        labels={"none": "As scanned", "decimate": "Decimate", "remesh": "Remesh evenly"},
    )
    vertices: int = declare_setting(
        "vertices",
        5000,
        "Vertices",
        "About this many in each scan. A surface has twice as many faces as vertices.",
        ge=MIN_VERTICES,
        le=5_000_000,
        when={"resample": ("decimate", "remesh")},
    )
    smoothing: int = declare_setting(
        "smoothing",
        0,
        "Smoothing",
        "Ten steps remove scanner noise without shrinking the surface. Smoothing lowers DNE and "
        "OPCR, so treat all the scans of a study alike.",
        unit="steps",
        ge=0,
        le=200,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class PreparedScan:
    """One scan's record. `deviations` is each `original` vertex's distance from the result."""

    original: Annotated[Mesh, stored_as("original")]
    topology: Annotated[Topology, stored_as("topology")]
    topology_description: Annotated[str, stored_as("form")]
    repairs: Annotated[tuple[str, ...], stored_as("repairs")]
    area_removed: Annotated[float, stored_as("area_removed")]
    deviations: Annotated[FloatArray, stored_as("departures")]
    # None in results from version 0.1.0, which did not record it.
    is_resampled: Annotated[bool | None, stored_as("resampled")] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Preparation(Result):
    """The result of `prepare_meshes`.

    Attributes
    ----------
    sample : Sample
        The specimens that could be prepared, with their prepared meshes.
    scans : tuple of PreparedScan
        For each specimen of `sample`, the original mesh, topology, repairs and deviations.
    excluded_names : tuple of str
        The specimens that had no usable scan.
    """

    kind: ClassVar[str] = "mesh-preparation"

    settings: Annotated[PreparationSettings, stored_as("settings")]
    sample: Annotated[Sample, stored_as("sample")]
    scans: Annotated[tuple[PreparedScan, ...], stored_as("scans")]
    excluded_names: Annotated[tuple[str, ...], stored_as("excluded")] = ()

    @property
    def meshes(self) -> list[Mesh]:
        return [mesh for mesh in self.sample.meshes if mesh]

    def headline(self) -> str:
        topology_counts = Counter(scan.topology for scan in self.scans)
        topologies = format_list(
            format_count(count, *_TOPOLOGY_PHRASES[topology])
            for topology, count in topology_counts.most_common()
        )
        repaired_count = sum(bool(scan.repairs) for scan in self.scans)
        scan_count = format_count(len(self.scans), "scan")
        return f"{scan_count} ready: {topologies}. {repaired_count or 'None'} needed repair."

    def explain_result(self) -> str:
        return "The imported scans are untouched."

    def tables(self) -> list[Table]:
        columns = [
            "Specimen",
            "Topology",
            "Vertices as scanned",
            "Vertices",
            "Faces",
            append_unit("Mean change", self.sample.unit),
            append_unit("Largest change", self.sample.unit),
            "Stray pieces (% of area)",
            "Repairs",
        ]
        rows = [
            (
                name,
                scan.topology_description,
                len(scan.original.vertices),
                len(mesh.vertices),
                len(mesh.faces),
                float(scan.deviations.mean()),
                float(scan.deviations.max()),
                100 * scan.area_removed,
                "; ".join(scan.repairs) or "none",
            )
            for name, mesh, scan in zip(self.sample.names, self.meshes, self.scans, strict=True)
        ]
        return [Table("Scans", columns, rows, [SelectionKey(name) for name in self.sample.names])]

    def describe_procedure(self) -> str:
        sentences = [
            describe_exclusions(self.excluded_names),
            describe_cleaning([scan.repairs for scan in self.scans]),
            self._describe_resampling(),
        ]
        if self.settings.smoothing:
            steps = format_count(self.settings.smoothing, "step")
            sentences.append(
                f"Each surface was then smoothed by {steps} of Taubin's filter, with any boundary "
                "held fixed."
            )
        return " ".join(filter(None, sentences))

    def _describe_resampling(self) -> str:
        if self.settings.resample == "none":
            return ""
        counts = format_count_range([len(mesh.vertices) for mesh in self.meshes])
        if self.settings.resample == "remesh":
            return f"Each surface was remeshed isotropically, to {counts} vertices."
        target = f"{self.settings.vertices:,} vertices"
        flags = [scan.is_resampled for scan in self.scans]
        if all(flag is False for flag in flags):
            return f"No surface had more than {target}, so none was decimated."
        subject = f"Surfaces with more than {target}"
        if None not in flags:
            subject += f" ({flags.count(True)} of {len(flags)})"
        return (
            f"{subject} were decimated by quadric edge collapse, and the prepared surfaces have "
            f"{counts} vertices."
        )


def prepare_meshes(
    meshes: Sample | MeshLike | Sequence[MeshLike], **settings: object
) -> Preparation:
    """Clean each scan, and optionally resample and smooth it.

    Parameters
    ----------
    meshes : Sample, Mesh, (vertices, faces), or a sequence of meshes
        The scans. One that cannot be repaired is excluded and named in `warnings`.
    **settings
        ``resample`` : {"none", "decimate", "remesh"}, default "none".
        ``vertices`` : int, default 5000; the target vertex count of resampling.
        ``smoothing`` : int, default 0; the number of steps of Taubin's filter.

    Returns
    -------
    Preparation
        The prepared `sample`, and a record of each scan in `scans`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.prepare_meshes(mc.simulated_molars(2, vertices=300)).headline()
    '2 scans ready: 2 discs. None needed repair.'
    """
    return prepare_sample(to_scan_sample(meshes), PreparationSettings.from_values(**settings))


def prepare_sample(
    scans: Sample, settings: PreparationSettings, progress: Progress = SILENT
) -> Preparation:
    def prepare_scan(row: int, original: Mesh) -> tuple[Mesh, PreparedScan]:
        cleaned = final = clean_mesh(original, progress=progress)
        repairs = list(cleaned.repairs)
        mesh = _resample_mesh(cleaned.mesh, settings, progress)
        is_resampled = mesh is not cleaned.mesh
        if is_resampled:
            final = clean_mesh(mesh, progress=progress)
            repairs += final.repairs
        if settings.smoothing:
            final = clean_mesh(smooth(final.mesh, settings.smoothing), progress=progress)
            repairs += final.repairs
        deviations = np.zeros(len(original.vertices), np.float32)
        if final.mesh is not original:
            used_vertices = np.flatnonzero(np.bincount(original.faces.ravel()))
            distances = find_closest_points(final.mesh, original.vertices[used_vertices]).distances
            deviations[used_vertices] = np.nan_to_num(distances)
        return final.mesh, PreparedScan(
            original=original,
            topology=final.topology,
            topology_description=final.describe_topology(),
            repairs=tuple(repairs),
            area_removed=cleaned.area_removed,
            deviations=deviations,
            is_resampled=is_resampled,
        )

    prepared, warnings = map_meshes(prepare_scan, scans, progress, "Preparing the scans")
    meshes, records = zip(*prepared.values(), strict=True)
    return Preparation(
        settings=settings,
        inputs=get_fingerprints(scans=scans),
        warnings=tuple(warnings),
        sample=replace(scans.select(list(prepared)), meshes=meshes),
        scans=records,
        excluded_names=tuple(name for row, name in enumerate(scans.names) if row not in prepared),
    )


def _resample_mesh(mesh: Mesh, settings: PreparationSettings, progress: Progress) -> Mesh:
    if settings.resample == "decimate":
        return decimate_clean_mesh(mesh, settings.vertices, progress)
    if settings.resample == "remesh":
        return remesh_clean_mesh(mesh, settings.vertices, Progress(cancelled=progress.cancelled))
    return mesh
