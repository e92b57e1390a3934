"""The occlusal axis, and the measures that depend on it: relief (RFI) and complexity (OPCR)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_area_vectors,
    compute_face_areas,
    compute_face_centers,
    compute_face_normals,
    compute_lengths,
    compute_vertex_areas,
    compute_vertex_normals,
    find_twins,
    label_connected_components,
    normalize_vectors,
)
from morpho_core.surfaces.geometry.outline import compute_outline_area
from morpho_core.surfaces.processing.cleaning import clean_mesh
from morpho_core.surfaces.processing.mesh_like import MeshLike

from .curvature import ariadne

ASPECT_COUNT = 8
_ROTATION_COUNT = 8
# A scan whose estimated axis is within this angle of z is taken to be oriented already.
_MAX_TILT_DEGREES = 10
# The area enclosed by the boundary, as a fraction of the surface area: about 1/3 in real crowns.
_MIN_OPENING_FRACTION = 0.05


@dataclass(frozen=True)
class Relief:
    """The result of `rfi`.

    Attributes
    ----------
    area, outline_area : float
        The surface area and its projected area, in the square of the scan's unit.
    ratio : float
        `area` / `outline_area`: the RFI of MorphoTester.
    log_ratio : float
        ln(√`area` / √`outline_area`): the RFI of Boyer (2008).
    """

    area: float
    outline_area: float

    @property
    def ratio(self) -> float:
        return self.area / self.outline_area

    @property
    def log_ratio(self) -> float:
        return float(np.log(self.ratio) / 2)


@dataclass(frozen=True)
class OrientationPatches:
    """The result of `opcr`.

    Attributes
    ----------
    mesh : Mesh
        The cleaned scan.
    counts : tuple of int
        The patch count at each of the 8 rotations.
    aspects : ndarray, shape (faces,)
        The aspect, 0 to 7, of each face of `mesh` at the first rotation; −1 where the face is
        horizontal or its patch is too small.
    mean : float
        The mean of `counts`: OPCR.
    """

    mesh: Mesh
    counts: tuple[int, ...]
    aspects: IntArray

    @property
    def mean(self) -> float:
        return float(np.mean(self.counts))


def rfi(mesh: MeshLike, axis: ArrayLike | None = None) -> Relief:
    """Measure the relief index: surface area relative to the exact area of the occlusal outline.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    axis : array_like, shape (3,), optional
        The occlusal axis, in the scan's coordinates. The default is `occlusal_axis`, or ±z if
        that is within 10° of z.

    Returns
    -------
    Relief
        Both areas, their `ratio` and their `log_ratio`.

    References
    ----------
    Boyer D (2008). Relief index of second mandibular molars is a correlate of diet among
    prosimian primates and other euarchontan mammals. Journal of Human Evolution 55:1118–1137.
    """
    upright = _rotate_to_occlusal_frame(clean_mesh(mesh).mesh, axis)
    relief = Relief(float(compute_face_areas(upright).sum()), compute_outline_area(upright))
    if relief.outline_area < 1e-9 * relief.area:
        raise MorphoError(
            f"{upright.name or 'The mesh'} has an outline area of 0 along its occlusal axis. "
            "Adjust the axis."
        )
    return relief


def opcr(
    mesh: MeshLike, axis: ArrayLike | None = None, smallest_patch: int = 5
) -> OrientationPatches:
    """Measure the rotated orientation patch count as MorphoTester does, at the mesh's resolution.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.
    axis : array_like, shape (3,), optional
        The occlusal axis, in the scan's coordinates. The default is `occlusal_axis`, or ±z if
        that is within 10° of z.
    smallest_patch : int, default 5
        The minimum number of faces in a counted patch.

    Returns
    -------
    OrientationPatches
        The `counts` at 8 rotations, and their `mean`.

    References
    ----------
    Winchester J (2016). MorphoTester: an open source application for morphological topographic
    analysis. PLoS One 11:e0147649.
    """
    mesh = clean_mesh(mesh).mesh
    x, y, _ = compute_face_normals(_rotate_to_occlusal_frame(mesh, axis)).T
    sloping_mask = np.hypot(x, y) > 1e-12
    azimuths = np.arctan2(y, x) / (2 * np.pi) * ASPECT_COUNT
    twin = find_twins(mesh)
    interior = np.flatnonzero(twin > np.arange(len(twin)))
    left, right = interior // 3, twin[interior] // 3
    counts, aspect_maps = [], []
    for rotation_index in range(_ROTATION_COUNT):
        aspects = np.where(
            sloping_mask,
            (azimuths + rotation_index / _ROTATION_COUNT + 0.5) // 1 % ASPECT_COUNT,
            -1,
        )
        same_aspect = aspects[left] == aspects[right]
        patch_labels = label_connected_components(
            len(aspects), left[same_aspect], right[same_aspect]
        )
        is_counted = np.bincount(patch_labels, sloping_mask) >= max(smallest_patch, 1)
        counts.append(int(is_counted.sum()))
        aspect_maps.append(np.where(is_counted[patch_labels], aspects, -1).astype(np.int8))
    return OrientationPatches(mesh, tuple(counts), aspect_maps[0])


def occlusal_axis(mesh: MeshLike) -> FloatArray:
    """Estimate a crown's occlusal axis, as the normal of its cervical boundary.

    A closed scan has no such boundary. Its axis is a weaker estimate: the principal axis that the
    most concave side faces.

    Parameters
    ----------
    mesh : Mesh or (vertices, faces)
        The scan, in any pose and unit. The function cleans its own copy.

    Returns
    -------
    ndarray, shape (3,)
        The unit vector toward the cusps, in the scan's coordinates.
    """
    mesh = clean_mesh(mesh).mesh
    if has_cervical_boundary(mesh):
        return normalize_vectors(compute_area_vectors(mesh).sum(axis=0))
    concavities = np.maximum(-ariadne(mesh).curvature, 0) * compute_vertex_areas(mesh)
    axes = np.linalg.eigh(_compute_surface_covariance(mesh))[1].T
    projections = axes @ (concavities @ compute_vertex_normals(mesh))
    axis_index = np.abs(projections).argmax()
    axis: FloatArray = axes[axis_index] * np.copysign(1, projections[axis_index])
    return axis


def has_cervical_boundary(mesh: Mesh) -> bool:
    """Return whether `mesh` is open enough to be a crown cut at the cervix."""
    vectors = compute_area_vectors(mesh)
    enclosed_area = compute_lengths(vectors.sum(axis=0))
    return bool(enclosed_area > _MIN_OPENING_FRACTION * compute_lengths(vectors).sum())


def compute_occlusal_frame(mesh: Mesh, axis: ArrayLike) -> FloatArray:
    """Return rows x, y, z with z along `axis` and x along the crown's length, or x if z is ±z."""
    up = normalize_vectors(np.asarray(axis, dtype=np.float64))
    if up.shape != (3,) or not np.isclose(up @ up, 1):
        raise MorphoError(f"axis must be three numbers, not all zero, such as 0 0 1; got {axis!r}.")
    if not up[:2].any():
        return np.diag([1, up[2], up[2]])
    plane = np.linalg.svd(up[None])[2][1:]
    long_axis = (
        np.linalg.eigh(plane @ _compute_surface_covariance(mesh) @ plane.T)[1][:, -1] @ plane
    )
    return np.array([long_axis, np.cross(up, long_axis), up])


def is_along_z(axis: FloatArray) -> bool:
    return bool(abs(axis[2]) > np.cos(np.radians(_MAX_TILT_DEGREES)))


def snap_to_z_axis(axis: FloatArray) -> FloatArray:
    """Return whichever of +z and −z is closer to `axis`."""
    return np.array([0, 0, np.copysign(1, axis[2])])


def _rotate_to_occlusal_frame(mesh: Mesh, axis: ArrayLike | None) -> Mesh:
    if axis is None:
        estimated_axis = occlusal_axis(mesh)
        axis = snap_to_z_axis(estimated_axis) if is_along_z(estimated_axis) else estimated_axis
    return replace(mesh, vertices=mesh.vertices @ compute_occlusal_frame(mesh, axis).T)


def _compute_surface_covariance(mesh: Mesh) -> FloatArray:
    covariance: FloatArray = np.cov(compute_face_centers(mesh).T, aweights=compute_face_areas(mesh))
    return covariance
