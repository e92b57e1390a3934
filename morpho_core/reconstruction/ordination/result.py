"""A finished PCA: its settings, tables and text."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.styles import MAX_SELECTABLE_AXES
from morpho_core.model.table import Cell, SelectionKey, Table, append_unit
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.citations import BOOKSTEIN
from morpho_core.statistics.principal_components import PcaSpace, PrincipalComponents

from .placement import FossilPlacement, PlacementUncertainty
from .projection import ProjectedSpecimens

_MAX_TABULATED_COMPONENTS = 20
_DECISIVE_FRACTION = 0.95


class OrdinationSettings(Settings):
    space: PcaSpace = declare_setting(
        "space",
        "shape",
        "Space",
        "Shape leaves size out. Form adds the logarithm of centroid size.",
        labels={"shape": "Shape", "form": "Form (shape and size)"},
    )
    horizontal: int = declare_setting(
        "horizontal", 1, "Horizontal PC", "The component along x.", ge=1, le=20
    )
    vertical: int = declare_setting(
        "vertical", 2, "Vertical PC", "The component along y.", ge=1, le=20
    )
    draws: int = declare_setting(
        "draws",
        1000,
        "Draws",
        "How many plausible completions of a damaged fossil are projected.",
        ge=100,
        le=5000,
        advanced=True,
    )
    seed: int = declare_setting(
        "seed", 1, "Random seed", "The same seed gives the same draws.", ge=0, advanced=True
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Ordination(Result):
    """`sample` has the specimens that made the axes. The fossil is never among them.

    Nor are the `reconstructed` specimens, which have estimated landmarks.
    """

    kind: ClassVar[str] = "pca"

    settings: Annotated[OrdinationSettings, stored_as("settings")]
    sample: Annotated[Sample, stored_as("sample")]
    components: Annotated[PrincipalComponents, stored_as("components")]
    placement: Annotated[FossilPlacement | None, stored_as("placement")] = None
    reconstructed: Annotated[ProjectedSpecimens | None, stored_as("reconstructed")] = None

    @property
    def doubt(self) -> PlacementUncertainty | None:
        """The draws of a damaged fossil's missing landmarks, or `None`."""
        return self.placement.uncertainty if self.placement else None

    @property
    def component_count(self) -> int:
        return len(self.components.axes)

    @property
    def distance_title(self) -> str:
        return "Procrustes distance" if self.settings.space == "shape" else "Form distance"

    def headline(self) -> str:
        if not (placement := self.placement):
            return self._describe_variance()
        if len(placement.groups) == 1:
            return self._describe_typicality(placement)
        if not placement.uncertainty:
            nearest_index = int(placement.position.distances.argmin())
            return self._describe_nearest_group(placement, nearest_index)
        fractions = placement.uncertainty.nearest_shares
        draw_count = len(placement.uncertainty.scores)
        first, second = np.argsort(-fractions)[:2]
        if fractions[first] == 1:
            return self._describe_nearest_group(placement, first, f" in all {draw_count:,} draws")
        if fractions[first] >= _DECISIVE_FRACTION:
            percentage = f"{min(fractions[first], 0.99):.0%}"
            return self._describe_nearest_group(placement, first, f" in {percentage} of the draws")
        return (
            f"The nearest group is uncertain: {placement.name} is nearest to "
            f"{placement.groups[first]} in {fractions[first]:.0%} of the draws, and to "
            f"{placement.groups[second]} in {fractions[second]:.0%}."
        )

    def explain_result(self) -> str:
        if not (placement := self.placement):
            if not self.reconstructed:
                return ""
            return (
                "Open symbols are damaged specimens, projected onto the axes of the complete ones. "
                "Their estimated landmarks draw them toward their reference."
            )
        if len(placement.groups) == 1:
            return self._describe_variance()
        sentences = []
        if placement.uncertainty:
            nearest_index = int(placement.uncertainty.preserved_position.distances.argmin())
            is_consistent = (
                placement.uncertainty.nearest_shares[nearest_index] >= _DECISIVE_FRACTION
            )
            predicate = (
                "agree" if is_consistent else f"are nearest to {placement.groups[nearest_index]}"
            )
            sentences.append(f"Its preserved landmarks alone {predicate}.")
        return " ".join([*sentences, self._describe_typicality(placement)]).strip()

    @staticmethod
    def _describe_nearest_group(
        placement: FossilPlacement, group: int, frequency_text: str = ""
    ) -> str:
        position = placement.observed_position
        is_outside = position.distances[group] > position.group_radii[group]
        qualifier = ", but outside its range" if is_outside else ""
        return (
            f"{placement.name} is nearest to {placement.groups[group]}{frequency_text}{qualifier}."
        )

    def _describe_variance(self) -> str:
        leading_proportions = self.components.proportions[:2]
        subject = "PC 1 and PC 2 hold" if len(leading_proportions) > 1 else "PC 1 holds"
        return (
            f"{subject} {leading_proportions.sum():.0%} of "
            f"the variation in {self.settings.space} among {len(self.sample):,} specimens."
        )

    @staticmethod
    def _describe_typicality(placement: FossilPlacement) -> str:
        """Compare on preserved landmarks only: estimates are biased toward the reference."""
        position = placement.observed_position
        nearest_index = int(position.distances.argmin())
        if np.isnan(position.group_radii[nearest_index]):
            return f"{placement.groups[nearest_index]} has too few members to show its range."
        relation = (
            "within"
            if position.distances[nearest_index] <= position.group_radii[nearest_index]
            else "beyond"
        )
        group_name = placement.groups[nearest_index] if len(placement.groups) > 1 else "the sample"
        subject = "What is preserved" if placement.uncertainty else placement.name
        return f"{subject} lies {relation} the 95% range of {group_name}."

    def tables(self) -> list[Table]:
        distances = [self.tabulate_distances()] if self.placement else []
        return [*distances, self.tabulate_variance(), self.tabulate_scores()]

    def tabulate_variance(self) -> Table:
        percents = 100 * self.components.proportions
        numbers = zip(self.components.variances, percents, percents.cumsum().tolist(), strict=True)
        rows = [(f"PC {number}", *row) for number, row in enumerate(numbers, 1)]
        columns = ["Component", "Variance", "% of variance", "Cumulative %"]
        return Table("Variance", columns, rows)

    def tabulate_scores(self) -> Table:
        sample, component_count = self.sample, min(self.component_count, _MAX_TABULATED_COMPONENTS)
        scores, sizes = (
            self.components.scores[:, :component_count].tolist(),
            self.components.centroid_sizes,
        )
        rows: list[list[Cell]] = [
            [name, group, size, *row]
            for name, group, size, row in zip(
                sample.names, sample.groups, sizes, scores, strict=True
            )
        ]
        for name, group, projected_scores in self._list_reconstructed():
            rows.append([name, group, None, *projected_scores[:component_count]])
        if placement := self.placement:
            rows.append(
                [placement.name, "(projected)", None, *placement.position.scores[:component_count]]
            )
        columns = ["Specimen", "Group", append_unit("Centroid size", sample.unit)]
        columns += [f"PC {number + 1}" for number in range(component_count)]
        return Table("Scores", columns, rows, [SelectionKey(str(row[0])) for row in rows])

    def _list_reconstructed(self) -> list[tuple[str, str, FloatArray]]:
        """Return the name, group label and scores of each reconstructed specimen."""
        if not (specimens := self.reconstructed):
            return []
        labels = (f"{group} (reconstructed)".strip() for group in specimens.groups)
        return list(zip(specimens.names, labels, specimens.scores, strict=True))

    def get_plotted_components(self, components: PrincipalComponents) -> list[int]:
        """Return the zero-based indices of the requested components that exist."""
        requested_numbers = self.settings.horizontal, self.settings.vertical
        return [number - 1 for number in requested_numbers if number <= len(components.axes)]

    def tabulate_points(self) -> Table:
        """Tabulate every point of the scores plot, on its axes and the others that it can show."""
        requested = [self.settings.horizontal - 1, self.settings.vertical - 1]
        count = min(len(self.components.axes), max(MAX_SELECTABLE_AXES, max(requested) + 1))
        indices = [*requested, *(index for index in range(count) if index not in requested)]
        sample, placement, uncertainty = self.sample, self.placement, self.doubt
        rows: list[list[Cell]] = []
        plots = [("All landmarks", self.components, placement.position if placement else None)]
        if uncertainty:
            plots.append(
                (
                    "Preserved landmarks",
                    uncertainty.preserved_components,
                    uncertainty.preserved_position,
                )
            )
        for title, components, position in plots:
            points = list(zip(sample.names, sample.groups, components.scores, strict=True))
            if components is self.components:
                points += self._list_reconstructed()
            if placement and position:
                points.append((placement.name, "(projected)", position.scores))
            if placement and uncertainty and components is self.components:
                points += [(placement.name, "(draw)", scores) for scores in uncertainty.scores]
            rows += [
                [title, name, group, *(row[i] if i < len(row) else None for i in indices)]
                for name, group, row in points
            ]
        titles = [f"PC {index + 1}" for index in indices]
        return Table("Points", ["Plot", "Specimen", "Group", *titles], rows)

    def tabulate_distances(self) -> Table:
        assert self.placement is not None
        position = self.placement.position
        columns = {self.distance_title: position.distances}
        if uncertainty := self.doubt:
            low, median, high = uncertainty.intervals
            columns = {
                "Best estimate": position.distances,
                "Median of draws": median,
                "2.5% of draws": low,
                "97.5% of draws": high,
                "Nearest in % of draws": 100 * uncertainty.nearest_shares,
            }
        columns["Group's 95% distance"] = position.group_radii
        if uncertainty:
            columns["Preserved landmarks alone"] = uncertainty.preserved_position.distances
            columns["Group's 95% distance, preserved landmarks"] = (
                uncertainty.preserved_position.group_radii
            )
        rows = list(zip(self.placement.groups, *columns.values(), strict=True))
        return Table(f"{self.distance_title} to each group's mean", ["Group", *columns], rows)

    def describe_procedure(self) -> str:
        sample = self.sample
        specimens = f"{len(sample):,} specimens"
        if len(sample.group_members) > 1:
            groups = (f"{len(indices)} {group}" for group, indices in sample.group_members.items())
            specimens += f" ({format_list(groups, 10)})"
        variables = "these coordinates"
        if self.settings.space == "form":
            variables += " and log centroid size"
        sentences = [
            f"The {sample.landmark_count} landmarks in {sample.dimensions}D of {specimens} were "
            "aligned by generalised Procrustes analysis and projected onto the tangent plane "
            f"(Bookstein 1991). Principal components were found from the covariance of {variables}."
        ]
        if self.reconstructed:
            specimens = format_count(len(self.reconstructed.names), "reconstructed specimen")
            sentences.append(
                f"Estimated landmarks had no part in the axes or group means: {specimens} entered "
                "only by projection."
            )
            if (draws := self.reconstructed.draws) is not None:
                sentences.append(
                    f"The landmarks that they do not preserve were drawn {draws.shape[1]} times "
                    "from the posterior of a Bayesian shape model of the other specimens, whose "
                    "mean completed any that had not been reconstructed before."
                )
        if self.placement:
            sentences.append(self._describe_projection(self.placement))
            sentences += self.placement.reference_summary.list_sentences()
        return " ".join(sentences)

    @staticmethod
    def _describe_projection(placement: FossilPlacement) -> str:
        text = f"{placement.name} had no part in the axes, and was projected onto them"
        if uncertainty := placement.uncertainty:
            missing = format_count(int(uncertainty.estimated_mask.sum()), "missing landmark")
            text += (
                f" as {len(uncertainty.scores):,} joint draws of its {missing} from the posterior "
                "of a Bayesian shape model fitted to "
                f"{format_count(uncertainty.reference_size, 'specimen')}. The analysis was "
                f"repeated on its {(~uncertainty.estimated_mask).sum()} preserved landmarks alone"
            )
        return f"{text}. Distances to group means use all dimensions, not only those plotted."

    def list_citations(self) -> list[str]:
        return [BOOKSTEIN]
