"""A surface with its boundaries, and the projection of points onto it.

Lengths in this package are fractions of the surface's RMS radius, or less for a slender bone: see
`template.compute_normalization`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator, interpolate_vertex_values
from morpho_core.surfaces.processing.cleaning import repair_connectivity

# Shorter boundary loops are scanning defects, not anatomy.
_MIN_BOUNDARY_LENGTH = 0.5


@dataclass(frozen=True)
class SurfaceProjection:
    """For each query point: the closest surface point, the normal there, and the distance.

    `beyond_boundary` is true if the closest point is on a boundary, and `in_front` if the query
    point is on the side of the normal.
    """

    positions: FloatArray
    normals: FloatArray
    distances: FloatArray
    beyond_boundary: BoolArray
    in_front: BoolArray


@dataclass(frozen=True, eq=False)
class OpenSurface:
    """`has_natural_boundaries` is false if the long boundary loops are fractures."""

    mesh: Mesh
    twin: IntArray
    has_natural_boundaries: bool = True

    @classmethod
    def from_mesh(cls, scan: Mesh, progress: Progress = SILENT) -> OpenSurface:
        """Repair the connectivity of `scan`, keeping every component, hole and vertex position."""
        work = repair_connectivity(scan, progress)
        work.drop_unused_vertices()
        return cls(work.mesh, work.twin)

    def replace_vertices(self, vertices: FloatArray) -> OpenSurface:
        return replace(self, mesh=replace(self.mesh, vertices=vertices))

    def flip_orientation(self) -> OpenSurface:
        mesh = replace(self.mesh, faces=self.mesh.faces[:, ::-1])
        return replace(self, mesh=mesh, twin=mesh_geometry.find_twins(mesh))

    @cached_property
    def locator(self) -> SurfaceLocator:
        return SurfaceLocator(self.mesh)

    @cached_property
    def normals(self) -> FloatArray:
        return mesh_geometry.compute_vertex_normals(self.mesh)

    @cached_property
    def on_boundary(self) -> BoolArray:
        """For each vertex, whether it is on a boundary."""
        starts = self.mesh.faces.ravel()[self.twin < 0]
        return np.bincount(starts, minlength=len(self.mesh.vertices)) > 0

    @cached_property
    def on_long_boundary(self) -> BoolArray:
        result = np.zeros(len(self.mesh.vertices), bool)
        for loop in mesh_geometry.find_boundary_loops(self.mesh, self.twin):
            if mesh_geometry.compute_perimeter(self.mesh, loop) < _MIN_BOUNDARY_LENGTH:
                break
            result[loop] = True
        return result

    @property
    def on_natural_boundary(self) -> BoolArray:
        """For each vertex, whether it borders a natural opening, such as a cervix."""
        return self.on_long_boundary & self.has_natural_boundaries

    def find_natural_boundary_faces(self) -> IntArray:
        """Return the faces along natural boundaries, each starting with its boundary edge."""
        flat = self.mesh.faces.ravel()
        edges = np.flatnonzero((self.twin < 0) & self.on_natural_boundary[flat])[:, None]
        faces: IntArray = flat[edges // 3 * 3 + (edges + np.arange(3)) % 3]
        return faces

    def project_points(self, points: FloatArray) -> SurfaceProjection:
        nearest = self.locator(points)
        faces, weights = nearest.faces, nearest.barycentric
        # Half-edge c is opposite corner c + 2.
        on_side = (weights[:, [2, 0, 1]] < 1e-9) & (self.twin.reshape(-1, 3)[faces] < 0)
        at_corner = (weights > 1 - 1e-9) & self.on_boundary[self.mesh.faces[faces]]
        normals = interpolate_vertex_values(self.mesh, self.normals, faces, weights)
        return SurfaceProjection(
            nearest.positions,
            normals,
            nearest.distances,
            beyond_boundary=(on_side | at_corner).sum(axis=1) > 0,
            in_front=np.einsum("nd,nd->n", points - nearest.positions, normals) > 0,
        )
