"""Constraints on a semilandmark: a curve, a scanned surface, or a quadric through its neighbours.

A constraint has `rows` of landmarks, and a state whose first axis is a batch's specimens. It
evaluates the state of some `specimens` to their `LocalGeometry`, and updates the state that it
last evaluated by a step (points, d) along the tangents.
"""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial import KDTree

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.numerics.cubic_splines import CubicSplines
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator, interpolate_vertex_values
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_face_normals,
    compute_lengths,
    compute_vertex_normals,
    find_boundary_mask,
    normalize_vectors,
)

_NEIGHBOR_COUNT = 9
_QUADRIC_RIDGE = 1e-4


class LocalGeometry(NamedTuple):
    """`positions` (points, d), and `tangents` (points, degrees of freedom, d) of unit length.

    `curvatures` are the tangents' derivatives by arc length. They only hasten convergence, so
    surfaces leave them at zero.
    """

    positions: FloatArray
    tangents: FloatArray
    curvatures: FloatArray = np.zeros(())


class SlidingConstraint(Protocol):
    rows: IntArray
    initial_state: FloatArray

    def evaluate_state(self, state: FloatArray, specimens: IntArray) -> LocalGeometry: ...

    def apply_step(self, state: FloatArray, step: FloatArray) -> FloatArray: ...


class SurfaceProjector:
    """Closest points and normals of a specimen's scan."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh, self._locator = mesh, SurfaceLocator(mesh)

    def project_points(self, points: FloatArray) -> FloatArray:
        return self._locator(points).positions

    def is_near_boundary(self, points: FloatArray) -> BoolArray:
        corners = self._mesh.faces[self._locator(points).faces]
        return np.asarray(self._boundary_mask[corners].any(axis=1))

    def compute_normals(self, points: FloatArray) -> FloatArray:
        """Return interpolated normals, so that a point does not oscillate across a mesh edge."""
        closest = self._locator(points)
        smooth = interpolate_vertex_values(
            self._mesh, self._vertex_normals, closest.faces, closest.barycentric
        )
        # Faces wound in opposite directions cancel out.
        flat = compute_face_normals(Mesh(self._mesh.vertices, self._mesh.faces[closest.faces]))
        return normalize_vectors(np.where(compute_lengths(smooth)[:, None] > 0.1, smooth, flat))

    @cached_property
    def _vertex_normals(self) -> FloatArray:
        return compute_vertex_normals(self._mesh)

    @cached_property
    def _boundary_mask(self) -> BoolArray:
        return find_boundary_mask(self._mesh)


class FreeConstraint:
    """Missing landmarks, which are unconstrained."""

    def __init__(self, rows: IntArray, points: FloatArray) -> None:
        self.rows, self.initial_state = rows, points[:, rows]

    def evaluate_state(self, state: FloatArray, specimens: IntArray) -> LocalGeometry:
        positions = np.concatenate(state)
        return LocalGeometry(positions, np.tile(np.eye(state.shape[2]), (len(positions), 1, 1)))

    def apply_step(self, state: FloatArray, step: FloatArray) -> FloatArray:
        return state + step.reshape(state.shape)


def order_curve(curve: IntArray, is_sliding: BoolArray) -> IntArray:
    """Start a closed curve at a fixed point, so that every sliding point lies between two."""
    if curve[0] != curve[-1] or is_sliding[curve].all():
        return curve
    curve = np.roll(curve[:-1], -int(is_sliding[curve].argmin()))
    return np.append(curve, curve[0])


class CurveConstraint:
    """Each specimen's spline through one curve. The state is each point's parameter on it.

    The points start with the spacing of `initial_spacing`. With the target's spacing, the way they
    were digitised cannot lead to another local minimum.
    """

    def __init__(
        self,
        curve: IntArray,
        is_sliding: BoolArray,
        points: FloatArray,
        initial_spacing: FloatArray,
    ) -> None:
        parameters = _compute_chord_fractions(points[:, curve])
        self._splines = CubicSplines(parameters, points[:, curve], bool(curve[0] == curve[-1]))
        requested = np.broadcast_to(
            _compute_chord_fractions(initial_spacing[..., curve, :]), parameters.shape
        )
        self.initial_state: FloatArray
        self._limits: tuple[FloatArray, FloatArray] | None = None
        if is_sliding[curve].all():
            self.rows, self.initial_state = curve[:-1], requested[:, :-1]
            return
        # No point passes a fixed one.
        fixed, sliding = np.flatnonzero(~is_sliding[curve]), np.flatnonzero(is_sliding[curve])
        following = np.searchsorted(fixed, sliding)
        before, after = fixed[following - 1], fixed[following]
        lower, upper = self._limits = parameters[:, before], parameters[:, after]
        spans = np.maximum(requested[:, after] - requested[:, before], 1e-12)
        fractions = (requested[:, sliding] - requested[:, before]) / spans
        self.rows, self.initial_state = curve[sliding], lower + fractions * (upper - lower)

    def evaluate_state(self, state: FloatArray, specimens: IntArray) -> LocalGeometry:
        positions, velocities, accelerations = self._splines.evaluate(
            specimens, state if self._limits else state % 1
        )
        self._specimens = specimens
        self._speeds = np.maximum(compute_lengths(velocities), 1e-12)
        self._tangents = velocities / self._speeds[:, None]
        accelerations -= np.vecdot(accelerations, self._tangents)[:, None] * self._tangents
        curvatures = accelerations / self._speeds[:, None] ** 2
        return LocalGeometry(positions, self._tangents[:, None], curvatures[:, None])

    def apply_step(self, state: FloatArray, step: FloatArray) -> FloatArray:
        increments = np.einsum("nd,nd->n", step, self._tangents) / self._speeds
        state = state + increments.reshape(state.shape)
        # On a closed curve without a fixed point, no point laps the first.
        lower, upper = state[:, :1], state[:, :1] + 1
        if self._limits:
            lower, upper = (limits[self._specimens] for limits in self._limits)
        return np.asarray(np.sort(np.minimum(np.maximum(state, lower), upper)))


class MeshConstraint:
    """The surface of a scan, for a batch of one specimen. The state is the points' positions."""

    def __init__(self, rows: IntArray, points: FloatArray, projector: SurfaceProjector) -> None:
        self.rows, self._projector = rows, projector
        self.initial_state = projector.project_points(points[0, rows])[None]

    def evaluate_state(self, state: FloatArray, specimens: IntArray) -> LocalGeometry:
        self._normals = self._projector.compute_normals(state[0])
        return LocalGeometry(state[0], _compute_tangent_bases(self._normals))

    def apply_step(self, state: FloatArray, step: FloatArray) -> FloatArray:
        projected = self._projector.project_points(state[0] + step)
        # A step must not cross a thin plate of bone to its opposite face.
        cosines = np.vecdot(self._normals, self._projector.compute_normals(projected))
        return np.where(cosines[:, None] > -0.5, projected, state)


class QuadricConstraint:
    """For each point, a quadric through it that fits its neighbours among `surface`.

    The state is the position on the quadric's base plane, in units of the neighbourhood's radius.
    """

    def __init__(self, rows: IntArray, points: FloatArray, surface: FloatArray) -> None:
        self.rows, self._origins = rows, np.concatenate(points[:, rows])
        self.initial_state: FloatArray = np.zeros((len(points), len(rows), 2))
        neighbor_count = min(_NEIGHBOR_COUNT + 1, surface.shape[1])
        neighbors = np.concatenate(
            [
                candidates[KDTree(candidates).query(origins, neighbor_count)[1]]
                for origins, candidates in zip(points[:, rows], surface, strict=True)
            ]
        )
        offsets = neighbors - self._origins[:, None]
        self._radii = np.linalg.norm(offsets, axis=2).mean(axis=1, keepdims=True)
        offsets /= self._radii[..., None]
        self._frames = np.linalg.svd(offsets - offsets.mean(axis=1, keepdims=True))[2]
        u, v, height = np.einsum("nkd,nfd->fnk", offsets, self._frames)
        weights = np.exp(-(u * u + v * v) / 2)
        terms = np.stack([u, v, u * u, u * v, v * v], axis=2) * weights[..., None]
        gram = terms.mT @ terms + _QUADRIC_RIDGE * np.eye(5)
        solution = np.linalg.solve(gram, terms.mT @ (height * weights)[..., None])
        self._coefficients = solution[..., 0].T

    def evaluate_state(self, state: FloatArray, specimens: IntArray) -> LocalGeometry:
        indices = self._indices = (
            specimens[:, None] * len(self.rows) + np.arange(len(self.rows))
        ).ravel()
        (u, v), (a, b, c, d, e) = state.reshape(-1, 2).T, self._coefficients[:, indices]
        local = np.column_stack([u, v, a * u + b * v + c * u * u + d * u * v + e * v * v])
        slope = np.column_stack([a + 2 * c * u + d * v, b + d * u + 2 * e * v, -np.ones_like(u)])
        offsets, normals = np.einsum("anf,nfd->and", [local, slope], self._frames[indices])
        tangents = _compute_tangent_bases(normalize_vectors(normals))
        return LocalGeometry(self._origins[indices] + self._radii[indices] * offsets, tangents)

    def apply_step(self, state: FloatArray, step: FloatArray) -> FloatArray:
        frames, radii = self._frames[self._indices, :2], self._radii[self._indices]
        moved = state.reshape(-1, 2) + np.einsum("nd,nfd->nf", step, frames) / radii
        # The quadric is not extrapolated beyond the neighbourhood.
        clipped: FloatArray = moved / np.maximum(compute_lengths(moved), 1)[:, None]
        return clipped.reshape(state.shape)


def _compute_chord_fractions(points: FloatArray) -> FloatArray:
    lengths = np.zeros(points.shape[:-1])
    lengths[..., 1:] = np.linalg.norm(np.diff(points, axis=-2), axis=-1).cumsum(axis=-1)
    return np.asarray(lengths / np.maximum(lengths[..., -1:], 1e-300))


def _compute_tangent_bases(normals: FloatArray) -> FloatArray:
    first = normalize_vectors(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return np.stack([first, np.cross(normals, first)], axis=1)
