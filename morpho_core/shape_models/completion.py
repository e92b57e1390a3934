"""A completed surface in the scan's frame: the patch, its expected error, and plausible others."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.spatial import KDTree
from scipy.special import stdtrit

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.versioning import stored_as
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.pose_search import Pose
from morpho_core.surfaces.geometry import mesh_geometry

from .calibration import (
    PatchTrial,
    compute_floor,
    compute_jackknife_error,
    compute_normal_deviations,
    fit_deviation_factor,
)
from .measures import compute_area_and_volume
from .patch import SewnPatch
from .scan_fit import ScanFit, measure_residuals

_DRAW_COUNT = 40
_STORED_DRAW_COUNT = 8
# The mean absolute value of a standard normal variable.
_MEAN_ABSOLUTE_DEVIATION = 0.8
# A draw fades to nothing at the seam over this distance.
_TAPER_LENGTH = 0.08
# What stands farther than this off the fitted surface is left out of the area and the volume.
_MIN_MATRIX_HEIGHT = 0.03
# A surface encloses a volume if its open edges are shorter than this in total.
_MAX_OPEN_LENGTH = 0.5
_MIN_DEGREES_OF_FREEDOM = 4
# In a coloured scan, the patch is plain orange so that it cannot be taken for bone.
_PATCH_RGB = (230, 159, 0)


@dataclass(frozen=True, eq=False)
class PosteriorSpread:
    """Posterior `draws` (draws, vertices, 3) of displacements, and their calibration.

    A vertex's expected error is the hypotenuse of `floor` and `factor` times its deviation.
    """

    draws: FloatArray
    floor: float
    factor: float
    trials: list[PatchTrial]

    @classmethod
    def from_trials(cls, fit: ScanFit, trials: list[PatchTrial], seed: int) -> PosteriorSpread:
        draws = fit.deformation.draw_displacements(_DRAW_COUNT, np.random.default_rng(seed))
        floor = compute_floor(fit.deformation, fit.points)
        spread = cls(draws, floor, fit_deviation_factor(trials), trials)
        if jackknife_error := compute_jackknife_error(trials):
            draw_error = spread.draw_scale * np.linalg.norm(draws[:, fit.gap.inside], axis=2).mean()
            ratio = float(jackknife_error / draw_error)
            return replace(spread, factor=spread.factor * max(1.0, ratio))
        return spread

    @property
    def draw_scale(self) -> float:
        """The factor, at least 1, that makes the draws as large as the measured errors."""
        return max(1.0, self.factor / _MEAN_ABSOLUTE_DEVIATION)

    @property
    def difficulty(self) -> float:
        """The scan's residual as a multiple of the trials', and at least 1."""
        floors = [trial.floor for trial in self.trials]
        return max(1.0, self.floor / max(float(np.mean(floors)), 1e-9)) if floors else 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Completion:
    """A patch in the scan's frame and unit.

    For each vertex of `patch`: the scan's vertex that it repeats or −1, its distance from the bone,
    its expected error, and its displacement in each of `draws`. `fracture_faces` index the scan.
    `area` and `volume` of the completed surface are an estimate and its 95% interval; the volume
    is NaN if that surface is open.
    """

    patch: Annotated[Mesh, stored_as("patch")]
    scan_indices: Annotated[IntArray, stored_as("scan_indices")]
    fracture_faces: Annotated[IntArray, stored_as("fracture_faces")]
    depths: Annotated[FloatArray, stored_as("depths")]
    vertex_errors: Annotated[FloatArray, stored_as("vertex_errors")]
    draws: Annotated[FloatArray, stored_as("draws")]
    area: Annotated[FloatArray, stored_as("area")]
    volume: Annotated[FloatArray, stored_as("volume")]

    @property
    def expected_error(self) -> float:
        return float(self.vertex_errors.mean()) if len(self.vertex_errors) else 0.0


def build_completion(
    scan: Mesh,
    surface: OpenSurface,
    pose: Pose,
    fit: ScanFit,
    sewn: SewnPatch,
    spread: PosteriorSpread,
) -> Completion:
    """Map `sewn` to the frame of `scan`, of which `surface` is the repaired form."""
    to_scan, mesh, indices = pose.transform.invert(), sewn.mesh, sewn.template_indices
    scale, on_bone = float(to_scan.scale), sewn.bone_indices >= 0
    depths = np.where(on_bone, 0, fit.bone.locator(mesh.vertices).distances)
    deviations = compute_normal_deviations(spread.draws[:, indices], fit.surface.normals[indices])
    tapers = spread.draw_scale * np.minimum(depths / _TAPER_LENGTH, 1)
    draws = spread.draws[:, indices] * tapers[:, None]
    area, volume = _compute_intervals(fit, sewn, draws, spread)

    vertices = np.where(
        on_bone[:, None], surface.mesh.vertices[sewn.bone_indices], to_scan(mesh.vertices)
    )
    faces = mesh.faces[:, ::-1] if pose.is_reflected != pose.is_inverted else mesh.faces
    scan_indices = np.full(len(vertices), -1)
    used = np.flatnonzero(np.bincount(scan.faces.ravel()))
    scan_indices[on_bone] = used[_find_nearest_rows(scan.vertices[used], vertices[on_bone])]
    fracture_faces = np.empty(0, int)
    if sewn.removed_mask.any():
        centers = map(mesh_geometry.compute_face_centers, (surface.mesh, scan))
        fracture_faces = np.flatnonzero(sewn.removed_mask[_find_nearest_rows(*centers)])
    return Completion(
        patch=Mesh(vertices, faces, f"{scan.name} patch".strip(), scan.unit, scan.frame),
        scan_indices=scan_indices,
        fracture_faces=fracture_faces,
        depths=scale * depths,
        vertex_errors=scale * np.hypot(spread.floor, spread.factor * deviations),
        draws=(scale * draws[:_STORED_DRAW_COUNT] @ to_scan.rotation).astype(np.float32),
        area=scale**2 * area,
        volume=scale**3 * volume,
    )


def join_patch(
    bone: Mesh, patch: Mesh, scan_indices: IntArray, fracture_faces: IntArray | None = None
) -> Mesh:
    """Return the bone's vertices and its faces, less `fracture_faces`, and then the patch's."""
    is_new = scan_indices < 0
    renumbered = np.where(is_new, len(bone.vertices) + np.cumsum(is_new) - 1, scan_indices)
    colors = bone.colors
    if colors is not None:
        colors = np.vstack([colors, np.full((is_new.sum(), 3), _PATCH_RGB, colors.dtype)])
    faces = bone.faces if fracture_faces is None else np.delete(bone.faces, fracture_faces, axis=0)
    return replace(
        bone,
        colors=colors,
        vertices=np.vstack([bone.vertices, patch.vertices[is_new]]),
        faces=np.vstack([faces, renumbered[patch.faces]]),
    )


def _find_nearest_rows(points: FloatArray, queries: FloatArray) -> IntArray:
    """Match by position, since repairing a scan renumbers its vertices and faces."""
    if not len(queries):
        return np.empty(0, int)
    points, queries = (np.nan_to_num(rows, posinf=0, neginf=0) for rows in (points, queries))
    indices: IntArray = KDTree(points, balanced_tree=False).query(queries)[1]
    return indices


def _measure_matrix(fit: ScanFit, face_indices: IntArray) -> FloatArray:
    """Return the area and volume that are lost by flattening matrix onto the fitted surface."""
    vertices, faces = fit.bone.mesh.vertices, fit.bone.mesh.faces[face_indices]
    closest = fit.surface.locator(vertices)
    is_matrix = closest.distances > _MIN_MATRIX_HEIGHT
    # Bone beyond the edge of an open template is not matrix.
    is_matrix &= ~fit.surface.on_boundary[fit.surface.mesh.faces[closest.faces]].any(axis=1)
    faces = faces[is_matrix[faces].any(axis=1)]
    if not len(faces):
        return np.zeros(2)
    flattened = Mesh(np.where(is_matrix[:, None], closest.positions, vertices), faces)
    area, volume = compute_area_and_volume(Mesh(vertices, faces))
    # The underside of a lump faces the other way, and cancels its top.
    area_vectors = mesh_geometry.compute_area_vectors(flattened)
    normals = mesh_geometry.compute_face_normals(fit.surface.mesh)[closest.faces[faces[:, 0]]]
    flattened_area = np.vecdot(area_vectors, normals).sum()
    return np.array([area - flattened_area, volume - compute_area_and_volume(flattened)[1]])


def _compute_intervals(
    fit: ScanFit, sewn: SewnPatch, draws: FloatArray, spread: PosteriorSpread
) -> tuple[FloatArray, FloatArray]:
    """Return the area and the volume, with intervals from the draws and the trials' errors."""
    bone = fit.bone.mesh
    joined = join_patch(bone, sewn.mesh, sewn.bone_indices, np.flatnonzero(sewn.removed_mask))
    estimates, central = compute_area_and_volume(joined), compute_area_and_volume(sewn.mesh)
    changes = [
        compute_area_and_volume(replace(sewn.mesh, vertices=sewn.mesh.vertices + draw)) - central
        for draw in draws
    ]
    variances = np.mean(np.square(changes), axis=0)
    errors = [trial.measure_errors for trial in spread.trials if trial.measure_errors is not None]
    if errors:
        variances += spread.difficulty**2 * np.mean(np.square(errors), axis=0)
    # References that were extracted at another CT threshold have thicker or thinner walls.
    variances[1] += (central[0] * np.median(measure_residuals(fit.deformation, fit.points))) ** 2
    # What stands off the fitted surface may also be real anatomy, which the interval allows for.
    excess = _measure_matrix(fit, np.flatnonzero(~sewn.removed_mask))
    estimates, variances = estimates - excess, variances + (excess / 2) ** 2
    quantile = stdtrit(max(len(errors), _MIN_DEGREES_OF_FREEDOM), 0.975)
    intervals = estimates[:, None] + quantile * np.sqrt(variances)[:, None] * [0, -1, 1]
    edges = np.column_stack(mesh_geometry.get_half_edges(joined))
    open_edges = edges[mesh_geometry.find_twins(joined) == mesh_geometry.NO_TWIN]
    if mesh_geometry.compute_edge_lengths(joined, open_edges).sum() > _MAX_OPEN_LENGTH:
        intervals[1] = np.nan
    area, volume = np.maximum(intervals, 0)
    return area, volume
