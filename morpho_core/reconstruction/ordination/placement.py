"""A fossil's position among the reference, over draws from its posterior."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.estimators.bayes import compute_posterior
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.reference_set import ReferenceSummary
from morpho_core.statistics.principal_components import PrincipalComponents, pca


@dataclass(frozen=True)
class OrdinationPosition:
    """One specimen's `scores`, and its `distances` to the group means in the whole space.

    `group_radii` are the 95th percentiles of each member's distance to the others' mean.
    """

    scores: Annotated[FloatArray, stored_as("scores")]
    distances: Annotated[FloatArray, stored_as("distances")]
    group_radii: Annotated[FloatArray, stored_as("reaches")]


@dataclass(frozen=True)
class PlacementUncertainty:
    """`scores` and `distances` have a row for each draw from the posterior.

    `preserved_components` is a PCA of the fossil's preserved landmarks alone, and
    `preserved_position` is the fossil's position in it.
    """

    estimated_mask: Annotated[BoolArray, stored_as("estimated")]
    reference_size: Annotated[int, stored_as("reference_size")]
    scores: Annotated[FloatArray, stored_as("scores")]
    distances: Annotated[FloatArray, stored_as("distances")]
    preserved_components: Annotated[PrincipalComponents, stored_as("preserved")]
    preserved_position: Annotated[OrdinationPosition, stored_as("on_preserved")]

    @property
    def nearest_shares(self) -> FloatArray:
        """For each group, the fraction of the draws that are nearest to it."""
        draw_count, group_count = self.distances.shape
        counts = np.bincount(self.distances.argmin(axis=1), minlength=group_count)
        fractions: FloatArray = counts / draw_count
        return fractions

    @property
    def intervals(self) -> FloatArray:
        """The 2.5th, 50th and 97.5th percentiles of the distances: (3, groups)."""
        percentiles: FloatArray = np.percentile(self.distances, [2.5, 50, 97.5], axis=0)
        return percentiles


@dataclass(frozen=True)
class FossilPlacement:
    """`position` is that of the best estimate. A complete fossil has no `uncertainty`."""

    name: Annotated[str, stored_as("name")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    position: Annotated[OrdinationPosition, stored_as("position")]
    uncertainty: Annotated[PlacementUncertainty | None, stored_as("doubt")] = None
    reference_summary: Annotated[ReferenceSummary, stored_as("reference_summary")] = field(
        default_factory=ReferenceSummary
    )

    @property
    def observed_position(self) -> OrdinationPosition:
        """The position that depends on no estimated landmark."""
        return self.uncertainty.preserved_position if self.uncertainty else self.position


class _GroupMeans:
    def __init__(
        self, components: PrincipalComponents, points: FloatArray, groups: dict[str, IntArray]
    ) -> None:
        self._components = components
        variables = components.compute_variables(points)
        members = [variables[indices] for indices in groups.values()]
        self._means = np.array([group.mean(axis=0) for group in members])
        self._group_radii = np.array([_compute_group_radius(group) for group in members])

    def measure_specimens(self, specimens: FloatArray) -> tuple[FloatArray, FloatArray]:
        distances = cdist(self._components.compute_variables(specimens), self._means)
        return self._components.project(specimens), distances

    def locate_specimen(self, points: FloatArray) -> OrdinationPosition:
        scores, distances = self.measure_specimens(points[None])
        return OrdinationPosition(scores[0], distances[0], self._group_radii)


def _compute_group_radius(group: FloatArray) -> float:
    if len(group) < 3:
        return np.nan
    distances = np.linalg.norm(group - group.mean(axis=0), axis=1)
    return float(np.percentile(distances, 95)) * len(group) / (len(group) - 1)


def place_complete_specimen(
    name: str,
    points: FloatArray,
    sample: Sample,
    groups: dict[str, IntArray],
    components: PrincipalComponents,
) -> FossilPlacement:
    position = _GroupMeans(components, sample.coordinates, groups).locate_specimen(points)
    return FossilPlacement(name, tuple(groups), position)


def draw_completions(
    points: FloatArray,
    reference: AlignedReference,
    draw_count: int,
    rng: np.random.Generator,
    progress: Progress = SILENT,
) -> FloatArray:
    """Return (1 + draws, landmarks, d): the best estimate of `points`, then posterior draws."""
    missing_mask = np.isnan(points[:, 0])
    posterior = compute_posterior(points, missing_mask, reference.prior, progress)
    completions = np.repeat(points[None], draw_count + 1, axis=0)
    completions[0, missing_mask] = posterior.estimate
    completions[1:, missing_mask] = posterior.draw_samples(draw_count, rng)
    return completions


def place_damaged_specimen(
    name: str,
    points: FloatArray,
    sample: Sample,
    groups: dict[str, IntArray],
    components: PrincipalComponents,
    reference: AlignedReference,
    draw_count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> FossilPlacement:
    missing_mask = np.isnan(points[:, 0])
    completions = draw_completions(
        points, reference, draw_count, rng, progress.create_subrange(0, 0.5)
    )
    group_means = _GroupMeans(components, sample.coordinates, groups)

    preserved_coordinates = sample.coordinates[:, ~missing_mask]
    preserved_components = _match_axis_signs(
        pca(preserved_coordinates, components.space, progress.create_subrange(0.6, 1)), components
    )
    preserved_position = _GroupMeans(
        preserved_components, preserved_coordinates, groups
    ).locate_specimen(points[~missing_mask])
    uncertainty = PlacementUncertainty(
        missing_mask,
        len(reference),
        *group_means.measure_specimens(completions[1:]),
        preserved_components,
        preserved_position,
    )
    return FossilPlacement(
        name,
        tuple(groups),
        group_means.locate_specimen(completions[0]),
        uncertainty,
    )


def _match_axis_signs(
    source: PrincipalComponents, target: PrincipalComponents
) -> PrincipalComponents:
    """Flip the axes of `source` whose scores correlate negatively with those of `target`."""
    axis_count = min(len(source.axes), len(target.axes))
    signs = np.ones(len(source.axes))
    covariances = np.sum(source.scores[:, :axis_count] * target.scores[:, :axis_count], axis=0)
    signs[:axis_count] = np.where(covariances < 0, -1, 1)
    return replace(source, axes=source.axes * signs[:, None], scores=source.scores * signs)
