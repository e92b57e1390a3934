"""Gaussian-process landmarks on one surface, beside geodesic farthest points."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample, Status
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.poses import compute_upright_frame, rotate_mesh
from morpho_core.shapespace import citations
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.geodesic import sample_farthest_vertices
from morpho_core.surfaces.processing.gaussian_process import (
    prepare_landmarking_mesh,
    select_max_variance_vertices,
)

METHOD_TITLES = ("Gaussian process", "Farthest points")


class SurfaceLandmarkSettings(Settings):
    """The settings of `place_landmarks`."""

    count: int = declare_setting(
        "count", 40, "Landmarks", "How many to place by each method.", ge=1, le=500
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SurfaceLandmarks(Result):
    """`vertices` (2, count) index `mesh`, with a row for each of `METHOD_TITLES`.

    `remaining_variance` is the fraction of the process's variance left after each landmark.
    """

    kind: ClassVar[str] = "surface-landmarks"

    settings: Annotated[SurfaceLandmarkSettings, stored_as("settings")]
    name: Annotated[str, stored_as("name")]
    mesh: Annotated[Mesh, stored_as("mesh")]
    vertices: Annotated[IntArray, stored_as("vertices")]
    remaining_variance: Annotated[FloatArray, stored_as("variance_left")]

    def get_upright_mesh(self) -> Mesh:
        mesh = mesh_geometry.scale_to_unit_area(self.mesh)[0]
        normals = mesh_geometry.compute_vertex_normals(mesh)
        areas = mesh_geometry.compute_vertex_areas(mesh)
        return rotate_mesh(mesh, compute_upright_frame(mesh.vertices, normals, areas), self.name)

    def to_sample(self, method_index: int) -> Sample:
        """Return the scan with the landmarks of `METHOD_TITLES[method_index]`."""
        points = self.mesh.vertices[self.vertices[method_index]][None]
        return Sample(
            points,
            (self.name,),
            status=np.full(points.shape[:2], Status.PLACED),
            meshes=(self.mesh,),
            unit=self.mesh.unit,
            frame=self.mesh.frame,
        )

    def headline(self) -> str:
        landmarks = format_count(self.settings.count, "landmark")
        fraction = self.remaining_variance[-1]
        return f"{landmarks} placed on {self.name}, leaving {fraction:.0%} of the variance"

    def explain_result(self) -> str:
        return "They seek cusps, crests and notches. Those of two specimens do not correspond."

    def tabulate_variance(self) -> Table:
        rows = list(enumerate((100 * self.remaining_variance).tolist(), 1))
        return Table("Uncertainty left", ["Landmarks", "Variance left (%)"], rows)

    def tables(self) -> list[Table]:
        columns = ["Landmark", *(append_unit(axis, self.mesh.unit) for axis in "xyz")]
        keys = [SelectionKey(self.name, index) for index in range(self.settings.count)]
        tables = []
        for title, points in zip(METHOD_TITLES, self.mesh.vertices[self.vertices], strict=True):
            rows = [[number, *point] for number, point in enumerate(points.tolist(), 1)]
            tables.append(Table(title, columns, rows, keys))
        return tables

    def describe_procedure(self) -> str:
        return (
            f"On a mesh of {len(self.mesh.vertices):,} vertices, landmarks were placed one by one "
            "where a Gaussian process weighted by curvature was least certain (Gao et al. 2019), "
            "and, for comparison, at the farthest points along the mesh's edges."
        )

    def list_citations(self) -> list[str]:
        return [citations.GAUSSIAN_PROCESS]


def get_single_scan(specimen: Sample) -> Mesh:
    if len(specimen) != 1 or (mesh := specimen.meshes[0]) is None:
        raise MorphoError("Choose one specimen that has a scan.")
    return mesh


def place_landmarks(
    scan: Sample, settings: SurfaceLandmarkSettings, progress: Progress = SILENT
) -> SurfaceLandmarks:
    """Place landmarks on the one specimen of `scan`, by both methods."""
    mesh = prepare_landmarking_mesh(get_single_scan(scan), progress)
    indices, remaining_variance = select_max_variance_vertices(mesh, settings.count, progress)
    return SurfaceLandmarks(
        settings=settings,
        inputs=get_fingerprints(scan=scan),
        name=scan.names[0],
        mesh=mesh,
        vertices=np.array([indices, sample_farthest_vertices(mesh, settings.count)[0]]),
        remaining_variance=remaining_variance,
    )
