"""Registering a template to one whole, or nearly whole, scan."""

from dataclasses import dataclass, replace

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform, fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.registration.nonrigid import dense
from morpho_core.registration.nonrigid.deformation_fit import DeformationPrior
from morpho_core.registration.nonrigid.oriented_points import FaceSamples, OrientedPoints
from morpho_core.registration.nonrigid.pose_search import Pose
from morpho_core.registration.nonrigid.pose_selection import (
    compose_transforms,
    find_partial_poses,
    find_whole_poses,
    rank_poses,
)
from morpho_core.registration.nonrigid.template import Template, prepare_surface
from morpho_core.surfaces.geometry.closest_point import find_closest_points

from .gap_detection import find_gap
from .measures import compute_area_and_volume

_STORED_POINT_COUNT = 8000
_RESIDUAL_POINT_COUNT = 3000
_BETTER_POSE_RATIO = 0.75
# A vertex farther than this from the scan has no bone.
_MAX_BONE_DISTANCE = 0.12
# The median distance of a specimen's landmarks from its registered surface.
_MAX_LANDMARK_DISTANCE = 0.1


@dataclass(frozen=True, eq=False)
class RegistrationRequest:
    """A scan and its landmarks, NaN where missing. `transform` is a pose on the template, if known.

    If its cost exceeds `max_trusted_cost`, a search may replace it by a much better one.
    """

    mesh: Mesh
    landmarks: FloatArray
    transform: SimilarityTransform | None = None
    max_trusted_cost: float = 0.0
    allow_reflection: bool = True


@dataclass(frozen=True, eq=False)
class RegisteredScan:
    """A scan in the template's frame, into which `transform` maps it.

    `vertices` are the template's on it, and `points` (n, 6) its own positions and normals.
    A row of `template_landmarks` is a landmark's position and normal on the undeformed template,
    and its distance from the scan; or NaN.
    `measures` are its own area and volume.
    `residual` is the mean distance both ways, outside the gaps, before the final projection.
    """

    transform: SimilarityTransform
    vertices: FloatArray
    preserved_mask: BoolArray
    points: FloatArray
    template_landmarks: FloatArray
    measures: FloatArray
    residual: float = 0.0
    pose_cost: float = 0.0
    missing_fraction: float = 0.0


def register_template_scan(
    template: Template, transform: SimilarityTransform, landmarks: FloatArray
) -> RegisteredScan:
    """Return the registration of the template's own scan, which `transform` maps onto it."""
    return RegisteredScan(
        transform,
        template.vertices,
        np.ones(len(template.vertices), bool),
        template.points.features[:_STORED_POINT_COUNT].astype(np.float32),
        _pull_back_landmarks(template, template.vertices, transform(landmarks)),
        compute_area_and_volume(template.surface.mesh),
    )


def register_scan(
    template: Template, request: RegistrationRequest, progress: Progress
) -> RegisteredScan:
    surface, _ = prepare_surface(request.mesh, progress)
    pose = _find_pose(DeformationPrior(template), dense.sample_scan(surface), request)
    bone = dense.pose_surface(surface, pose)
    points = dense.sample_scan(bone)
    deformation = dense.register_surface(template, bone, points, progress)
    fitted = deformation.evaluate_points()
    gap = find_gap(template.surface.replace_vertices(deformation.vertices), bone, np.empty((0, 3)))
    in_gap = gap.inside[template.samples[:_RESIDUAL_POINT_COUNT].nearest_corners]
    queries = fitted[:_RESIDUAL_POINT_COUNT][~in_gap | in_gap.all()]
    residuals = (
        dense.measure_distances(queries, points).mean(),
        dense.measure_distances(points[:_RESIDUAL_POINT_COUNT], fitted).mean(),
    )
    vertices = deformation.vertices
    vertices = vertices + dense.compute_surface_offsets(template, vertices, points)
    step = fit_similarity(
        fitted.positions[:_STORED_POINT_COUNT], template.points.positions[:_STORED_POINT_COUNT]
    )
    transform, vertices = compose_transforms(pose.transform, step), step(vertices)
    return RegisteredScan(
        transform,
        vertices.astype(np.float32),
        ~gap.inside & (gap.projection.distances < _MAX_BONE_DISTANCE),
        points[:_STORED_POINT_COUNT].apply_transform(step).features.astype(np.float32),
        _pull_back_landmarks(template, vertices, transform(request.landmarks)),
        compute_area_and_volume(bone.mesh) * step.scale ** np.array([2, 3]),
        float(np.mean(residuals)),
        pose.cost / pose.cost_factor,
        float(in_gap.mean()),
    )


def _find_pose(
    prior: DeformationPrior, points: OrientedPoints, request: RegistrationRequest
) -> Pose:
    if request.transform is None:
        return find_whole_poses(prior, points, request.allow_reflection)[0]
    pose = rank_poses(prior, points, [Pose(request.transform)], two_way=True)[0]
    if pose.cost > request.max_trusted_cost:
        scale = float(pose.transform.scale)
        best = find_partial_poses(prior, points, scale, allow_reflection=request.allow_reflection)[
            0
        ]
        if best.cost < _BETTER_POSE_RATIO * pose.cost:
            return best
    return pose


def _pull_back_landmarks(
    template: Template, vertices: FloatArray, landmarks: FloatArray
) -> FloatArray:
    """Return the `template_landmarks` of `landmarks` on the template's deformed `vertices`.

    All are NaN if the landmarks are not on that surface.
    """
    features = np.full((len(landmarks), 7), np.nan)
    if (present_mask := ~np.isnan(landmarks[:, 0])).any():
        deformed = replace(template.surface.mesh, vertices=vertices)
        closest = find_closest_points(deformed, landmarks[present_mask])
        if np.median(closest.distances) <= _MAX_LANDMARK_DISTANCE:
            anchors = FaceSamples.from_faces(template.surface, closest.faces, closest.barycentric)
            features[present_mask, :6] = anchors.evaluate_points(template.vertices).features
            features[present_mask, 6] = closest.distances
    return features
