"""The pose of a whole or broken scan among oriented references, and its closest fits to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import FloatArray
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.registration.pairwise.partial import (
    COARSE_STEPS,
    FINE_STEPS,
    PartialFit,
    PartialFitStep,
    PartialOperand,
    fit_partial_surface,
)
from morpho_core.registration.pairwise.poses import (
    RigidOperand,
    compute_rotation_angles,
    find_best_poses,
    is_reflection,
)
from morpho_core.registration.pairwise.sampled_surface import SampledSurface

CLOSE_FIT_COUNT = 5
_PROBE_COUNT = 6
_VOTER_COUNT = 14
_COUNTED_VOTE_COUNT = 3
_MAX_POSE_COUNT = 4
_MAX_COST_RATIO = 1.3
_SAME_POSE_DEGREES = 35


@dataclass(frozen=True, eq=False)
class Reference:
    """An intact surface, whose normalised `points @ rotation` lie in the common frame."""

    name: str
    operand: PartialOperand
    rotation: FloatArray

    @classmethod
    def from_shape(cls, name: str, shape: SampledSurface, rotation: FloatArray) -> Reference:
        return cls(name, PartialOperand(shape), rotation.astype(np.float64))

    @cached_property
    def rigid_operand(self) -> RigidOperand:
        return RigidOperand(self.operand.samples)


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    """A one-way `fit` onto `reference`. A lower `cost` is a closer fit."""

    reference: Reference
    fit: PartialFit
    cost: float

    @property
    def pose(self) -> SimilarityTransform:
        """The similarity from the normalised scan to the common frame that is nearest the fit."""
        fragment = self.fit.fragment
        images = fragment.basis @ self.fit.coefficients @ self.reference.rotation
        points, areas = fragment.samples.points, fragment.samples.areas
        products = points.T * areas @ images
        rotation = find_nearest_rotation(
            products, np.linalg.det(self.fit.rotation @ self.reference.rotation)
        )
        scale = float(np.vdot(products, rotation) / fragment.samples.moments[0].sum())
        return SimilarityTransform(rotation, scale, areas @ images)


def fit_reference(
    fragment: PartialOperand,
    reference: Reference,
    pose: SimilarityTransform,
    steps: tuple[PartialFitStep, ...] = FINE_STEPS,
) -> ReferenceFit:
    """Fit `fragment` onto `reference`, starting from its `pose` in the common frame."""
    inverse = reference.rotation.T
    fit = fit_partial_surface(
        fragment,
        reference.operand,
        pose.rotation @ inverse,
        float(pose.scale),
        pose.translation @ inverse,
        steps,
    )
    return ReferenceFit(reference, fit, fit.measure_residuals(steps[-1].point_count).cost)


def find_closest_fits(
    fragment: PartialOperand, references: Sequence[Reference], pose: SimilarityTransform
) -> list[ReferenceFit]:
    """Return the fine fits onto the most similar `references`, closest first."""
    starts = [(reference, pose) for reference in references]
    if len(references) > CLOSE_FIT_COUNT:
        coarse_fits = _fit_coarsely(fragment, references, pose)[:CLOSE_FIT_COUNT]
        starts = [(coarse.reference, coarse.pose) for coarse in coarse_fits]
    return sorted((fit_reference(fragment, *start) for start in starts), key=lambda fit: fit.cost)


def search_pose(
    fragment: PartialOperand, references: Sequence[Reference], allow_reflection: bool = True
) -> tuple[SimilarityTransform, float]:
    """Return the pose of `fragment` in the common frame, and the log cost ratio of the next best.

    A few references propose poses, and more of them vote.
    """
    rigid_operand, proposals = RigidOperand(fragment.samples), []
    for probe in _select_evenly(references, _PROBE_COUNT):
        rotations, residuals = find_best_poses(rigid_operand, probe.rigid_operand)
        for rotation in rotations[np.isfinite(residuals)] @ probe.rotation:
            if allow_reflection or not is_reflection(rotation):
                start = SimilarityTransform(rotation, 1.0, np.zeros(3))
                proposals.append(fit_reference(fragment, probe, start, COARSE_STEPS))
    proposals.sort(key=lambda fit: fit.cost)
    poses: list[SimilarityTransform] = []
    for proposal in proposals:
        if len(poses) == _MAX_POSE_COUNT or proposal.cost > _MAX_COST_RATIO * proposals[0].cost:
            break
        pose = proposal.pose
        angles = (compute_rotation_angles(pose.rotation, other.rotation) for other in poses)
        if all(angle > _SAME_POSE_DEGREES for angle in angles):
            poses.append(pose)
    if len(poses) == 1:
        return poses[0], np.inf

    voters = _select_evenly(references, _VOTER_COUNT)
    votes = [_fit_coarsely(fragment, voters, pose)[:_COUNTED_VOTE_COUNT] for pose in poses]
    scores = np.log([[fit.cost for fit in fits] for fits in votes]).mean(axis=1)
    refined = [votes[index][0].pose for index in np.argsort(scores)]
    angles_to_best = compute_rotation_angles(
        np.array([pose.rotation for pose in refined]), refined[0].rotation
    )
    next_score = np.sort(scores)[angles_to_best > _SAME_POSE_DEGREES].min(initial=np.inf)
    return refined[0], float(next_score - scores.min())


def _fit_coarsely(
    fragment: PartialOperand, references: Sequence[Reference], pose: SimilarityTransform
) -> list[ReferenceFit]:
    fits = (fit_reference(fragment, reference, pose, COARSE_STEPS) for reference in references)
    return sorted(fits, key=lambda fit: fit.cost)


def _select_evenly(references: Sequence[Reference], max_count: int) -> list[Reference]:
    """Return references that span the range of elongation, whatever their order."""

    def compute_elongation(reference: Reference) -> float:
        variances = reference.operand.samples.moments[0]
        return float(variances[2] / variances.sum())

    ranked = sorted(references, key=compute_elongation)
    if len(ranked) <= max_count:
        return ranked
    return [ranked[int((rank + 0.5) * len(ranked) / max_count)] for rank in range(max_count)]
