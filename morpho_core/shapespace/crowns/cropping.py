"""Cropping every crown of a collection at one level."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.poses import rotate_mesh
from morpho_core.registration.pairwise.sampled_surface import SampledSurface
from morpho_core.shapespace import citations
from morpho_core.shapespace.comparison.collection import Scans, to_scan_sample
from morpho_core.shapespace.comparison.damage_report import DamageReport, report_damage
from morpho_core.shapespace.comparison.oriented_result import OrientedResult
from morpho_core.shapespace.comparison.settings import DamageSettings
from morpho_core.surfaces.dental.measurement import parse_manual_axes
from morpho_core.surfaces.dental.occlusal import occlusal_axis
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.clipping import clip_mesh

from .levels import CrownLevels, measure_levels

# As a fraction of the width: a crown whose edge is this far above the plane does not reach it.
_LEVEL_TOLERANCE = 0.02
_MIN_RETAINED_FRACTION = 0.02


class CropSettings(DamageSettings):
    """The settings of `crop_crowns`."""

    level: Literal["cervix", "basin"] = declare_setting(
        "level",
        "cervix",
        "Crop at",
        "The cervix keeps as much as the shortest crown has. The basin keeps only the cusps, and "
        "also suits scans with roots.",
        labels={"cervix": "The highest cervix", "basin": "The lowest point of the basin"},
    )
    offset: float = declare_setting(
        "offset",
        0.0,
        "Raise the plane by",
        "Relative to each crown's width. A negative value lowers the plane.",
        unit="%",
        ge=-50,
        le=50,
    )
    tilt_along: float = declare_setting(
        "tilt_along",
        0.0,
        "Tilt along the crown",
        "Tilts every plane about the crowns' short axis.",
        unit="°",
        ge=-45,
        le=45,
    )
    tilt_across: float = declare_setting(
        "tilt_across",
        0.0,
        "Tilt across the crown",
        "Tilts every plane about the crowns' long axis.",
        unit="°",
        ge=-45,
        le=45,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class CroppedCrowns(OrientedResult):
    """The result of `crop_crowns`. Its arrays have a row for each usable scan.

    Attributes
    ----------
    sample : Sample
        The cropped scans, in their own coordinates and at their own resolution.
    normals, heights : ndarray, shapes (n, 3) and (n,)
        Each plane: a point is kept if its dot product with the normal exceeds the height.
    widths : ndarray, shape (n,)
        The root of the area of each crown's convex outline.
    depth : float
        How far the planes lie below the lowest point of the basin, as a fraction of the width.
    """

    kind: ClassVar[str] = "cropped-crowns"

    settings: Annotated[CropSettings, stored_as("settings")]
    normals: Annotated[FloatArray, stored_as("normals")]
    heights: Annotated[FloatArray, stored_as("heights")]
    widths: Annotated[FloatArray, stored_as("widths")]
    depth: Annotated[float, stored_as("depth")]

    def crop_mesh(self, index: int, mesh: Mesh) -> Mesh:
        return clip_mesh(mesh, mesh.vertices @ self.normals[index] - self.heights[index])

    @cached_property
    def sample(self) -> Sample:
        scans = self.collection.sample
        meshes = [mesh and self.crop_mesh(index, mesh) for index, mesh in enumerate(scans.meshes)]
        return replace(scans, meshes=tuple(meshes))

    @cached_property
    def retained_fractions(self) -> FloatArray:
        """The fraction of each scan's preserved area that lies above its plane."""
        meshes = [shape.preserved_mesh for shape in self.collection.shapes]
        return np.array(
            [
                mesh_geometry.compute_face_areas(self.crop_mesh(index, mesh)).sum()
                / mesh_geometry.compute_face_areas(mesh).sum()
                for index, mesh in enumerate(meshes)
            ]
        )

    def _describe_depth(self) -> str:
        if abs(self.depth) < 5e-4:
            return "at the lowest point of the basin"
        side = "below" if self.depth > 0 else "above"
        return f"{abs(self.depth):.1%} of their width {side} the lowest point of the basin"

    def headline(self) -> str:
        return f"{format_count(len(self.collection), 'crown')} cropped {self._describe_depth()}"

    def explain_result(self) -> str:
        fractions = self.retained_fractions
        return (
            f"They keep {fractions.min():.0%} to {fractions.max():.0%} of their area. Use them as "
            "a sample for topography or comparison."
        )

    def tabulate_planes(self) -> Table:
        sample = self.collection.sample
        values = np.column_stack([100 * self.retained_fractions, self.normals, self.heights])
        entries = zip(sample.names, sample.groups, values.tolist(), strict=True)
        rows = [[name, group, *row] for name, group, row in entries]
        columns = ["Specimen", "Group", "Area kept (%)", "Normal x", "Normal y", "Normal z"]
        columns.append(append_unit("Plane's height", sample.unit))
        return Table("Planes", columns, rows, [SelectionKey(name) for name in sample.names])

    def tables(self) -> list[Table]:
        collection = self.collection
        return [
            self.tabulate_planes(),
            *collection.tabulate_damage(),
            *collection.tabulate_exclusions(),
        ]

    def describe_procedure(self) -> str:
        settings = self.settings
        text = (
            f"{self.describe_orientation()} The crowns were cut by a plane at right angles to "
            "their mean occlusal axis in that alignment"
        )
        if settings.tilt_along or settings.tilt_across:
            text += (
                f", tilted by {settings.tilt_along:g}° along and {settings.tilt_across:g}° across"
            )
        text += f", {self._describe_depth()}."
        if settings.level == "cervix" and not settings.offset:
            text += " That is the level of the highest cervix."
        if manual_count := len(parse_manual_axes(self.collection.sample)):
            text += f" The axis was set by hand on {format_count(manual_count, 'crown')}."
        return f"{text} Width is the root of the area of the convex outline."

    def list_citations(self) -> list[str]:
        return [citations.AUTO3DGM]


def crop_crowns(
    meshes: Scans, level: str = "cervix", *, progress: Progress = SILENT, **settings: Any
) -> CroppedCrowns:
    """Cut every crown at the same level, by planes that correspond across the collection.

    Parameters
    ----------
    meshes : Sample or iterable of Mesh
        Two or more crowns of the same tooth, in any pose, size and resolution.
    level : {"cervix", "basin"}, default "cervix"
        "basin" cuts each crown at the lowest point of its basin. "cervix" cuts as far below that,
        relative to the crown's width, as the highest cervix of the collection allows.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        Those of `find_damage` and, with their defaults:

        - `offset` (0): raises the plane by this percentage of the crown's width.
        - `tilt_along`, `tilt_across` (0): tilt it by these degrees.

    Returns
    -------
    CroppedCrowns
        Its `sample` has the cropped scans.

    Examples
    --------
    >>> import morpho_core as mc
    >>> len(mc.crop_crowns(mc.simulated_molars(3, vertices=500), "basin").sample)
    3
    """
    return crop_sample(
        to_scan_sample(meshes), CropSettings.from_values(level=level, **settings), progress
    )


@limit_blas_threads()
def crop_sample(
    scans: Sample,
    settings: CropSettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
) -> CroppedCrowns:
    """Run `crop_crowns` with parsed settings."""
    report = report_damage(scans, settings, progress.create_subrange(0, 0.9), backend)
    names, shapes = report.collection.names, report.collection.shapes
    normals = _compute_plane_normals(report, settings)
    levels = [
        _measure_along(shape, normals[index])
        for index, shape in enumerate(progress.create_subrange(0.9, 1).track_items(shapes))
    ]
    basins, cervices, widths, is_estimated = np.array(levels).T
    cervix_depths = (basins - cervices) / widths
    depth = float(cervix_depths.min()) if settings.level == "cervix" else 0.0
    if not np.isfinite(depth):
        raise MorphoError("These scans are closed, so they show no cervix. Crop at the basin.")
    depth -= settings.offset / 100

    warnings = list(report.warnings)
    if short_names := list(compress(names, cervix_depths < depth - _LEVEL_TOLERANCE)):
        warnings.append(
            f"The edge of {format_list(short_names)} is partly above the plane. Raise the plane, "
            "or crop at the highest cervix."
        )
    if estimated_names := list(compress(names, is_estimated)):
        warnings.append(
            f"The floor of the basin is missing on {format_list(estimated_names)}, so its level "
            "is an estimate."
        )
    result = CroppedCrowns(
        settings=settings,
        inputs=report.inputs,
        warnings=tuple(warnings),
        collection=report.collection,
        orientation=report.orientation,
        normals=normals,
        heights=basins - depth * widths,
        widths=widths,
        depth=depth,
    )
    if empty_names := list(compress(names, result.retained_fractions < _MIN_RETAINED_FRACTION)):
        raise MorphoError(
            f"Almost none of {format_list(empty_names)} is above the plane. Lower it."
        )
    return result


def _compute_plane_normals(report: DamageReport, settings: CropSettings) -> FloatArray:
    """Return the mean occlusal axis in each scan's frame, or the axis that the user set."""
    shapes, rotations = report.collection.shapes, report.orientation.rotations
    # The common frame's z is the mean normal, which a closed scan does not have.
    axis = np.array([0.0, 0, 1])
    if all(shape.topology == "sphere" for shape in shapes):
        axes = np.array([occlusal_axis(shape.preserved_mesh) for shape in shapes])
        axis = mesh_geometry.normalize_vectors(np.einsum("nd,nde->e", axes, rotations))
    tilts = [settings.tilt_across, settings.tilt_along]
    normals: FloatArray = rotations @ Rotation.from_euler("xy", tilts, degrees=True).apply(axis)
    for index, manual_axis in parse_manual_axes(report.collection.sample).items():
        normals[index] = manual_axis
    return normals


def _measure_along(shape: SampledSurface, normal: FloatArray) -> CrownLevels:
    rotation = Rotation.align_vectors([0, 0, 1], normal)[0].as_matrix().T
    whole, preserved = (
        rotate_mesh(mesh, rotation, "") for mesh in (shape.mesh, shape.preserved_mesh)
    )
    return measure_levels(whole, preserved)
