"""A piece, or several as one rigid body, sampled for finding contacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.oriented_points import (
    FaceSamples,
    evaluate_boundary_points,
)
from morpho_core.registration.nonrigid.template import compute_enclosed_volume
from morpho_core.surfaces.geometry import mesh_geometry

from ..transforms import transform_features
from .creases import create_creases, detect_creases, smooth_boundary, thin_points

# Points for each squared length scale.
POINT_DENSITY = 4
_MIN_POINT_COUNT = 200
# The length scale is this fraction of the wall's thickness, within these fractions of √area.
_THICKNESS_FRACTION = 0.25
_LENGTH_SCALE_RANGE = (1 / 260, 1 / 140)
_CREASE_SPACING = 0.7
_MAX_OPEN_DEPTH = 1.0
# A scan whose boundary is longer than this multiple of √area has no reliable inside.
_MAX_CLOSED_BOUNDARY_LENGTH = 1.0

_repaired_cache: WeakKeyDictionary[Mesh, OpenSurface] = WeakKeyDictionary()
_sampled_cache: WeakKeyDictionary[Mesh, ContactSurface] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ContactSurface:
    """Uniform (n, 6) `points` with normals, and (m, 9) creases.

    `creases` are evenly spaced, for the search. `fine_creases` are dense, and include every open
    edge as it is. `length_scale` is the resolution of all three, and the unit of every tolerance.
    """

    points: FloatArray
    creases: FloatArray
    fine_creases: FloatArray
    length_scale: float
    is_closed: bool

    def apply_transform(self, transform: FloatArray) -> ContactSurface:
        points, creases, fine_creases = (
            transform_features(transform, features)
            for features in (self.points, self.creases, self.fine_creases)
        )
        return ContactSurface(points, creases, fine_creases, self.length_scale, self.is_closed)

    def sample_points(self, max_count: int) -> FloatArray:
        """Return at most `max_count` rows of `points`, chosen at random with a fixed seed."""
        point_count = len(self.points)
        rng = np.random.default_rng(0)
        return self.points[rng.choice(point_count, min(max_count, point_count), replace=False)]

    @property
    def max_depth(self) -> float:
        """The distance behind the surface within which a point is certainly inside."""
        return np.inf if self.is_closed else _MAX_OPEN_DEPTH * self.length_scale

    @cached_property
    def probes(self) -> FloatArray:
        """A few positions, on which poses are compared."""
        return self.sample_points(64)[:, :3]

    @cached_property
    def center(self) -> FloatArray:
        center: FloatArray = self.points[:, :3].mean(axis=0)
        return center

    @cached_property
    def point_tree(self) -> KDTree:
        return KDTree(self.points[:, :3], balanced_tree=False)

    @cached_property
    def crease_tree(self) -> KDTree:
        return KDTree(self.fine_creases[:, :3])


def merge_surfaces(surfaces: Sequence[ContactSurface]) -> ContactSurface:
    return ContactSurface(
        np.concatenate([surface.points for surface in surfaces]),
        np.concatenate([surface.creases for surface in surfaces]),
        np.concatenate([surface.fine_creases for surface in surfaces]),
        surfaces[0].length_scale,
        all(surface.is_closed for surface in surfaces),
    )


def repair_surface(mesh: Mesh) -> OpenSurface:
    """Return `mesh` with outward normals if it is nearly closed, or else with those of its file."""
    if mesh not in _repaired_cache:
        surface = OpenSurface.from_mesh(mesh)
        if _is_closed(surface) and compute_enclosed_volume(surface.mesh) < 0:
            surface = surface.flip_orientation()
        # A value that referred to its key would never be freed.
        repaired = Mesh(surface.mesh.vertices, surface.mesh.faces)
        _repaired_cache[mesh] = OpenSurface(repaired, surface.twin)
    return _repaired_cache[mesh]


def sample_surfaces(meshes: Sequence[Mesh], progress: Progress = SILENT) -> list[ContactSurface]:
    """Sample the pieces of one specimen at a common length scale, each in its own frame."""
    repaired = [repair_surface(mesh) for mesh in meshes]
    area = sum(mesh_geometry.compute_face_areas(surface.mesh).sum() for surface in repaired)
    thickness = 2 * sum(abs(compute_enclosed_volume(surface.mesh)) for surface in repaired) / area
    low, high = np.sqrt(area) * np.array(_LENGTH_SCALE_RANGE)
    length_scale = float(np.clip(_THICKNESS_FRACTION * thickness, low, high))
    surfaces = []
    for mesh in progress.track_items(meshes, "Finding the edges of the breaks"):
        surface = _sampled_cache.get(mesh)
        if surface is None or surface.length_scale != length_scale:
            surface = _sampled_cache[mesh] = _sample_surface(repair_surface(mesh), length_scale)
        surfaces.append(surface)
    return surfaces


def _sample_surface(surface: OpenSurface, length_scale: float) -> ContactSurface:
    area = mesh_geometry.compute_face_areas(surface.mesh).sum()
    point_count = max(int(POINT_DENSITY * area / length_scale**2), _MIN_POINT_COUNT)
    samples = FaceSamples.from_surface(surface, point_count)
    points = samples.evaluate_points(surface.mesh.vertices).features
    creases = detect_creases(points, length_scale)
    edges, lengths = _list_open_edges(surface)
    coarse = np.vstack([smooth_boundary(edges, lengths, length_scale), creases])
    coarse = coarse[thin_points(coarse[:, :3], _CREASE_SPACING * length_scale)]
    fine = np.vstack([edges, creases])
    return ContactSurface(points, coarse, fine, length_scale, _is_closed(surface))


def _is_closed(surface: OpenSurface) -> bool:
    size = np.sqrt(mesh_geometry.compute_face_areas(surface.mesh).sum())
    return bool(_list_open_edges(surface)[1].sum() < _MAX_CLOSED_BOUNDARY_LENGTH * size)


def _list_open_edges(surface: OpenSurface) -> tuple[FloatArray, FloatArray]:
    """Return a crease at the midpoint of each open edge, and the edges' lengths."""
    half_edges = np.flatnonzero(surface.twin == mesh_geometry.NO_TWIN)[:, None]
    corners = surface.mesh.faces.ravel()[half_edges // 3 * 3 + (half_edges + np.arange(3)) % 3]
    barycentric = np.tile([0.5, 0.5, 0.0], (len(corners), 1))
    samples = FaceSamples(corners.astype(np.int64), barycentric, np.zeros(len(corners), bool))
    vertices = surface.mesh.vertices
    outward = evaluate_boundary_points(samples, vertices)
    normals = samples.evaluate_points(vertices).normals
    edges = create_creases(outward.positions, outward.normals, normals)
    return edges, mesh_geometry.compute_edge_lengths(surface.mesh, corners[:, :2])
