"""Principal components of any response, with every fossil projected onto them."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as

from .common.plot_data import ScatterData
from .common.response import Response, compute_principal_axes
from .common.runner import run_analysis
from .common.selection import MIN_SPECIMENS
from .common.sensitivity import Statistic
from .common.settings import ResponseSettings
from .shape_change.change import ShapeChange
from .shape_change.result import PictureSettings, ShapeChangeResult

_PICTURED_COMPONENT_COUNT = 3


class ComponentSettings(PictureSettings, ResponseSettings):
    """The settings of `analyze_components`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ComponentAnalysis(ShapeChangeResult):
    """The result of `analyze_components`.

    `scores` is (specimens, components), `loadings` (components, variables). The specimens of
    `projected_mask` have estimated landmarks, and no part in the axes.
    """

    kind: ClassVar[str] = "component-analysis"

    settings: Annotated[ComponentSettings, stored_as("settings")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    projected_mask: Annotated[BoolArray, stored_as("projected")]
    individual_count: Annotated[int, stored_as("individual_count")]
    scores: Annotated[FloatArray, stored_as("scores")]
    loadings: Annotated[FloatArray, stored_as("loadings")]
    variances: Annotated[FloatArray, stored_as("variances")]

    @property
    def proportions(self) -> FloatArray:
        return np.asarray(self.variances / self.variances.sum())

    @property
    def scatters(self) -> list[ScatterData]:
        titles = [f"PC {index} ({part:.1%})" for index, part in enumerate(self.proportions, 1)]
        labels = tuple(
            name if is_projected else ""
            for name, is_projected in zip(self.names, self.projected_mask, strict=True)
        )
        return [
            ScatterData(
                f"PC 1 and PC {index + 1}",
                (titles[0], titles[index]),
                self.names,
                self.groups,
                self.scores[:, [0, index]],
                has_equal_scales=True,
                point_labels=labels if any(labels) else (),
            )
            for index in range(1, min(_PICTURED_COMPONENT_COUNT, len(titles)))
        ]

    def build_shape_changes(self) -> list[ShapeChange]:
        return [
            ShapeChange.from_axis(self.space, f"PC {index + 1}", axis, self.variances[index] ** 0.5)
            for index, axis in enumerate(self.loadings[:_PICTURED_COMPONENT_COUNT])
        ]

    def headline(self) -> str:
        components = "PC 1 and PC 2 hold" if len(self.variances) > 1 else "PC 1 holds"
        return (
            f"{components} {self.proportions[:2].sum():.0%} of the variance of {self.space.title}."
        )

    def list_statistics(self) -> list[Statistic]:
        return [
            Statistic(f"{self.names[row]}, PC {index}", score)
            for row in np.flatnonzero(self.projected_mask).tolist()
            for index, score in enumerate(self.scores[row, :_PICTURED_COMPONENT_COUNT].tolist(), 1)
        ]

    def list_tables(self) -> list[Table]:
        titles = [f"PC {index + 1}" for index in range(len(self.variances))]
        percentages = 100 * self.proportions
        variances = zip(
            titles,
            self.variances.tolist(),
            percentages.tolist(),
            percentages.cumsum().tolist(),
            strict=True,
        )
        projected = ["yes" if is_projected else "" for is_projected in self.projected_mask]
        scores = zip(self.names, self.groups, projected, *self.scores.T.tolist(), strict=True)
        loadings = zip(self.space.list_variable_names(), *self.loadings.tolist(), strict=True)
        keys = list(map(SelectionKey, self.names))
        return [
            Table("Scores", ["Specimen", "Group", "Projected", *titles], list(scores), keys),
            Table("Variance", ["Component", "Variance", "%", "Cumulative %"], list(variances)),
            Table("Loadings", ["Variable", *titles], list(loadings)),
        ]

    def describe_analysis(self) -> str:
        individuals = format_count(self.individual_count, "individual")
        text = f"Principal components were computed from the covariance matrix of {individuals}."
        if projected_count := int(self.projected_mask.sum()):
            specimens = format_count(projected_count, "specimen")
            text += f" The scores of {specimens} with estimated landmarks are projections."
        return text


def analyze_components(
    sample: Sample | ArrayLike, *, progress: Progress = SILENT, **settings: Any
) -> ComponentAnalysis:
    """Find all principal components of landmarks, corresponding meshes or measurements.

    Parameters
    ----------
    sample : Sample or array_like of shape (specimens, landmarks, 2 or 3)
        Each individual counts once in the axes. Specimens with estimated landmarks are projected,
        for each of their posterior draws.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        `response`, `measurements` and `scaling`; `draw_count` and `seed`.

    Returns
    -------
    ComponentAnalysis
        With `scores`, `loadings`, `variances`, and the ranges of the projected scores in `fossils`.
    """
    options = ComponentSettings.from_values(**settings)

    def analyze(response: Response, progress: Progress) -> ComponentAnalysis:
        projected_mask = response.sample.estimated_mask.any(axis=1)
        individuals = response.select_rows(np.flatnonzero(~projected_mask)).average_individuals()
        if len(individuals) < MIN_SPECIMENS:
            raise MorphoError(
                f"There are {len(individuals)} individuals without estimated landmarks; expected "
                f"at least {MIN_SPECIMENS}."
            )
        axes = compute_principal_axes(individuals.centered)
        return ComponentAnalysis(
            settings=options,
            space=response.space,
            names=response.sample.names,
            groups=response.sample.groups,
            projected_mask=projected_mask,
            individual_count=len(individuals),
            scores=(response.values - individuals.values.mean(axis=0)) @ axes.T,
            loadings=axes,
            variances=(individuals.centered @ axes.T).var(axis=0, ddof=1),
        )

    return run_analysis(as_sample(sample), options, analyze, progress)
