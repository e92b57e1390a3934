"""A surface prepared for registration: normalised, sampled, and with its smooth modes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.processing.decimation import decimate_clean_mesh

from .open_surface import OpenSurface
from .oriented_points import FaceSamples, OrientedPoints, sample_natural_boundary
from .pose_search import PoseGrid, PoseHypothesis, compute_radius, search_poses
from .smooth_modes import SmoothModes, compute_smooth_modes

MAX_TEMPLATE_VERTICES = 50_000
_SAMPLES_PER_AREA = 1500
_MODES_PER_AREA = 18
_SAMPLE_COUNT_RANGE = (12_000, 45_000)
_MAX_BOUNDARY_SAMPLES = 150
# A slender bone's unit of length is √(area / this), which is less than its radius.
_MIN_AREA = 8.0
# The mean distance of a symmetric surface from its mirror image, along the normals.
_MAX_ASYMMETRY = 0.023
_ASYMMETRY_NORMAL_LENGTH = 0.1


@dataclass(frozen=True, eq=False)
class Template:
    """A `surface` with outward normals, in the package's unit of length.

    If it `is_symmetric`, its midline plane is x = 0. The cached properties are computed on first
    use, and are not pickled.
    """

    surface: OpenSurface
    is_symmetric: bool = False
    mode_count: int = 500

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        surface = replace(self.surface)
        return Template, (surface, self.is_symmetric, self.mode_count)

    @property
    def vertices(self) -> FloatArray:
        return self.surface.mesh.vertices

    @cached_property
    def area(self) -> float:
        return float(mesh_geometry.compute_face_areas(self.surface.mesh).sum())

    @cached_property
    def samples(self) -> FaceSamples:
        sample_count = int(np.clip(_SAMPLES_PER_AREA * self.area, *_SAMPLE_COUNT_RANGE))
        return FaceSamples.from_surface(self.surface, sample_count)

    @cached_property
    def points(self) -> OrientedPoints:
        return self.samples.evaluate_points(self.vertices)

    @cached_property
    def boundary_samples(self) -> FaceSamples:
        """Points on the open edges of a surface such as a crown. A skull's are mesh defects."""
        mesh, samples = self.surface.mesh, sample_natural_boundary(self.surface)
        longest = mesh_geometry.find_boundary_loops(mesh, self.surface.twin)[:1]
        if sum(mesh_geometry.compute_perimeter(mesh, loop) for loop in longest) ** 2 < self.area:
            return samples[:0]
        rows = np.arange(0, len(samples), 1 + len(samples) // _MAX_BOUNDARY_SAMPLES)
        return samples[rows]

    @cached_property
    def radius(self) -> float:
        return compute_radius(self.points.positions)

    @cached_property
    def pose_grid(self) -> PoseGrid:
        return PoseGrid(self.points)

    @cached_property
    def modes(self) -> SmoothModes:
        positions = self.points.positions
        mode_count = min(self.mode_count, int(_MODES_PER_AREA * self.area))
        return compute_smooth_modes(self.vertices, positions, mode_count, self.is_symmetric)

    def evaluate_points(self, vertices: FloatArray) -> OrientedPoints:
        """Return the samples on the template deformed to `vertices`."""
        return self.samples.evaluate_points(vertices, self.points.tree[0])

    def locate_points(self, positions: FloatArray) -> FaceSamples:
        """Return the points of the surface that are closest to `positions`."""
        closest = self.surface.locator(positions)
        return FaceSamples.from_faces(self.surface, closest.faces, closest.barycentric)


def prepare_surface(scan: Mesh, progress: Progress = SILENT) -> tuple[OpenSurface, bool]:
    """Return the repaired `scan` with outward normals, and whether its faces were reversed."""
    return orient_outward(OpenSurface.from_mesh(scan, progress))


def orient_outward(surface: OpenSurface) -> tuple[OpenSurface, bool]:
    """Return `surface` with a positive volume, and whether its faces were reversed."""
    is_inverted = compute_enclosed_volume(surface.mesh) < 0
    return (surface.flip_orientation() if is_inverted else surface), is_inverted


def compute_enclosed_volume(mesh: Mesh) -> float:
    """Return the signed volume. Openings are closed by cones to the centroid of the surface."""
    heights = mesh.vertices[mesh.faces[:, 0]] - mesh_geometry.compute_surface_centroid(mesh)
    return float(np.vdot(heights, mesh_geometry.compute_area_vectors(mesh)) / 3)


def create_template(
    scan: Mesh,
    mode_count: int = 500,
    is_symmetric: bool | None = None,
    progress: Progress = SILENT,
    max_vertex_count: int = MAX_TEMPLATE_VERTICES,
) -> tuple[Template, SimilarityTransform]:
    """Return the template of a whole `scan`, and the transform from the scan to the template.

    Bilateral symmetry is detected unless `is_symmetric` is given.
    """
    surface, _ = prepare_surface(scan, progress)
    if len(surface.mesh.vertices) > max_vertex_count:
        mesh = decimate_clean_mesh(surface.mesh, max_vertex_count, progress)
        surface = OpenSurface.from_mesh(mesh, progress)
    transform = compute_normalization(surface.mesh)
    vertices = surface.mesh.vertices
    template = Template(surface.replace_vertices(transform(vertices)), False, mode_count)
    if is_symmetric is False:
        return template, transform
    normal, offset, asymmetry = find_midline_plane(template)
    if not is_symmetric and asymmetry > _MAX_ASYMMETRY:
        return template, transform
    axes = np.linalg.svd(normal[None])[2]
    axes[0] = normal
    axes[2] *= np.linalg.det(axes)
    translation = (transform.translation - offset * normal) @ axes.T
    transform = SimilarityTransform(axes.T, transform.scale, translation)
    return Template(surface.replace_vertices(transform(vertices)), True, mode_count), transform


def compute_normalization(mesh: Mesh) -> SimilarityTransform:
    """Return the transform that centres `mesh` and scales it to the package's unit of length."""
    areas, center = (
        mesh_geometry.compute_face_areas(mesh),
        mesh_geometry.compute_surface_centroid(mesh),
    )
    offsets = mesh_geometry.compute_face_centers(mesh) - center
    squared_radius = np.average(np.vecdot(offsets, offsets), weights=areas)
    scale = float(min(squared_radius, areas.sum() / _MIN_AREA) ** -0.5)
    return SimilarityTransform(np.eye(3), scale, -scale * center)


def find_midline_plane(template: Template) -> tuple[FloatArray, float, float]:
    """Return the normal and the offset of the best mirror plane, and the mean asymmetry."""
    points = template.points[:2000]
    hypothesis = PoseHypothesis((1.0, 1.0), 300, is_reflected=True)
    transform = search_poses(template.pose_grid, points, [hypothesis])[0].transform
    normal = np.linalg.eigh(transform.rotation + transform.rotation.T)[1][:, 0]
    offset = float(np.mean((transform(points.positions) + points.positions) @ normal) / 2)
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    mirrored = points.apply_transform(SimilarityTransform(reflection, 1.0, 2 * offset * normal))
    matches = template.points[template.points.find_nearest(mirrored, _ASYMMETRY_NORMAL_LENGTH)]
    asymmetry = np.abs(np.vecdot(matches.positions - mirrored.positions, matches.normals)).mean()
    return normal, offset, float(asymmetry)
