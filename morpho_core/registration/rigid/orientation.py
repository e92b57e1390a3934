"""One anatomical orientation for a sample: its default, and the axes of each specimen in it."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from morpho_core.landmarks.orientation import (
    compute_plane_axes,
    estimate_anatomical_axes,
    estimate_cranial_axes,
    estimate_lateral_view_axes,
    estimate_long_bone_axes,
    is_elongated,
)
from morpho_core.landmarks.pair_inference import infer_sample_pairs
from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import AnatomicalOrientation, Anatomy, PlaneKind
from morpho_core.model.sample import Sample
from morpho_core.registration.pairwise.poses import compute_upright_frame

from .anatomy_pose import fit_landmark_pose, get_anatomy
from .surface_pose import find_mirror_normal, find_surface_pose, sample_scan

# With fewer shared landmarks than this, surfaces are the better guide.
_MIN_LANDMARK_COUNT = 6
_MAX_LANDMARKS_TO_PAIR = 300
_MAX_AVERAGED_COUNT = 100
# Costs of `Pose`: crania reflect at 0.1 to 0.35, and tali and molars at about 0.6.
_MAX_SYMMETRY_COST = 0.42
_MAX_WHOLE_POSE_COST, _MAX_POSE_COST = 0.45, 0.7
# The length of the mean normal above which a scan is an open crown.
_MIN_OPENING = 0.15

_default_orientations: WeakKeyDictionary[Sample, AnatomicalOrientation] = WeakKeyDictionary()
# By mesh, and then by reference mesh.
_rotations: WeakKeyDictionary[Mesh, WeakKeyDictionary[Mesh, FloatArray]] = WeakKeyDictionary()
_scan_axes: WeakKeyDictionary[Mesh, FloatArray | None] = WeakKeyDictionary()


def estimate_orientation(sample: Sample) -> AnatomicalOrientation:
    """Return the default orientation of a 3D `sample`, from its best scan or its mean shape."""
    if sample not in _default_orientations:
        index = _find_reference_index(sample)
        reference = get_anatomy(sample, index)
        if reference.mesh is None and sample.landmark_count and sample.complete.sum() > 1:
            reference = replace(reference, landmarks=_compute_mean_landmarks(sample, reference))
        _default_orientations[sample] = AnatomicalOrientation(
            reference, _estimate_axes(sample, reference)
        )
    return _default_orientations[sample]


def orient_by_plane(
    reference: Anatomy, kind: PlaneKind, names: Sequence[str]
) -> AnatomicalOrientation:
    """Return the orientation in which the landmarks called `names` span an anatomical plane.

    See `compute_plane_axes` for their order.
    """
    points = _get_named_points(reference, names)
    absent = [name for name, point in zip(names, points, strict=True) if np.isnan(point[0])]
    if absent:
        raise MorphoError(f"This specimen lacks {format_list(absent)}. Choose a complete one.")
    if (axes := compute_plane_axes(points, kind)) is None:
        raise MorphoError(
            f"{format_list(names)} define no plane. Choose three landmarks that are not in a line."
        )
    return AnatomicalOrientation(reference, axes, kind, tuple(names))


def find_anatomical_axes(
    anatomy: Anatomy, orientation: AnatomicalOrientation, sample: Sample
) -> FloatArray | None:
    """Return the left, back and top of `anatomy` in the `orientation` of `sample`.

    A bone of the other side has the same back and top. Returns `None` if `anatomy` shares neither
    landmarks nor a surface with the reference.
    """
    axes = _transfer_axes(anatomy, orientation)
    if axes is None and len(anatomy.landmarks):
        # The reference may have been oriented before it was digitised.
        digitised = get_anatomy(sample, _find_reference_index(sample))
        if (digitised_axes := _transfer_axes(digitised, orientation)) is not None:
            axes = _transfer_axes(anatomy, AnatomicalOrientation(digitised, digitised_axes))
    if axes is None:
        return None
    if orientation.plane_landmarks:
        points = _get_named_points(anatomy, orientation.plane_landmarks)
        if (plane_axes := compute_plane_axes(points, orientation.plane_kind)) is not None:
            axes = plane_axes * np.copysign(1, np.vecdot(plane_axes, axes))[:, None]
    return np.array([np.cross(axes[1], axes[2]), axes[1], axes[2]])


def _transfer_axes(anatomy: Anatomy, orientation: AnatomicalOrientation) -> FloatArray | None:
    reference = orientation.reference
    mesh, reference_mesh = anatomy.mesh, reference.mesh
    if mesh and reference_mesh and mesh.vertices is reference_mesh.vertices:
        return orientation.axes
    min_count = _MIN_LANDMARK_COUNT if mesh and reference_mesh else 3
    if pose := fit_landmark_pose(anatomy, reference, min_count):
        return orientation.axes @ pose.rotation.T
    if mesh and reference_mesh:
        return orientation.axes @ _find_surface_rotation(mesh, reference_mesh).T
    return None


def _find_surface_rotation(mesh: Mesh, reference: Mesh) -> FloatArray:
    """Return the rotation onto `reference`, or the identity if `mesh` does not resemble it."""
    rotations = _rotations.setdefault(mesh, WeakKeyDictionary())
    if reference not in rotations:
        pose = find_surface_pose(mesh, reference)
        if pose.cost > _MAX_WHOLE_POSE_COST and not _is_open(reference):
            pose = find_surface_pose(mesh, reference, is_partial=True)
        rotations[reference] = pose.transform.rotation if pose.cost < _MAX_POSE_COST else np.eye(3)
    return rotations[reference]


def _get_named_points(anatomy: Anatomy, names: Sequence[str]) -> FloatArray:
    points = dict(zip(anatomy.landmark_names, anatomy.landmarks, strict=True))
    return np.array([points.get(name, np.full(3, np.nan)) for name in names])


def _find_reference_index(sample: Sample) -> int:
    """Return the first of the specimens with most landmarks, preferring one with a scan."""
    has_mesh = np.array([mesh is not None for mesh in sample.meshes])
    return int((2 * (~sample.missing).sum(axis=1) + has_mesh).argmax())


def _compute_mean_landmarks(sample: Sample, reference: Anatomy) -> FloatArray:
    """Return the mean of the first complete specimens, fitted to `reference`."""
    points = sample.coordinates[np.flatnonzero(sample.complete)[:_MAX_AVERAGED_COUNT]]
    with np.errstate(divide="ignore", invalid="ignore"):
        fitted = fit_similarity(points, reference.landmarks, allow_reflection=True)(points)
    mean: FloatArray = fitted.mean(axis=0)
    return mean if np.isfinite(mean).all() else reference.landmarks


def _estimate_axes(sample: Sample, reference: Anatomy) -> FloatArray:
    scheme, points, mesh = sample.scheme, reference.landmarks, reference.mesh
    if scheme.pairs is None and _MIN_LANDMARK_COUNT <= len(points) <= _MAX_LANDMARKS_TO_PAIR:
        scheme = replace(scheme, pairs=infer_sample_pairs(sample, ()))
    axes = estimate_anatomical_axes(points, scheme, mesh)
    if axes is None and mesh:
        axes = _estimate_scan_axes(mesh)
        if axes is None and len(sample) > 1:
            axes = _compute_upright_axes(mesh)
    elif axes is None:
        axes = estimate_lateral_view_axes(points)
    return np.eye(3) if axes is None else axes


def _estimate_scan_axes(mesh: Mesh) -> FloatArray | None:
    """Return the axes of a long bone, a cranium or a crown, or `None` for any other scan."""
    if mesh not in _scan_axes:
        positions, axes = sample_scan(mesh).points.positions, None
        if is_elongated(positions):
            axes = estimate_long_bone_axes(positions)
        elif (mirror := find_mirror_normal(mesh))[1] < _MAX_SYMMETRY_COST and not _is_open(mesh):
            axes = estimate_cranial_axes(mirror[0], positions, mesh)
        elif _is_open(mesh):
            axes = _compute_upright_axes(mesh)
        _scan_axes[mesh] = axes
    return _scan_axes[mesh]


def _is_open(mesh: Mesh) -> bool:
    return bool(np.linalg.norm(sample_scan(mesh).points.normals.mean(axis=0)) > _MIN_OPENING)


def _compute_upright_axes(mesh: Mesh) -> FloatArray:
    points = sample_scan(mesh).points
    rotation = compute_upright_frame(points.positions, points.normals, np.ones(len(points)))
    long_axis, _, up_axis = rotation.T
    return np.array([np.cross(long_axis, up_axis), long_axis, up_axis])
