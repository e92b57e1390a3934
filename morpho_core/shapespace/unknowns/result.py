"""The result of classifying scans, with its tables and methods text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.result import Result
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Cell, SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.mds import MdsEmbedding, project_points
from morpho_core.shapespace.comparison.collection import SurfaceCollection
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.shapespace.damage.detection import describe_damage
from morpho_core.statistics.assignment import DEFAULT_FALSE_ACCEPTANCE, AssignmentRule, Assignments

# The threshold is set on whole references, and does not hold for a smaller fragment.
MIN_PRESERVED_FRACTION = 0.55


class ClassificationSettings(Settings):
    """The settings of `classify_surfaces`."""

    use_size: bool = declare_setting(
        "use_size",
        False,
        "Use size",
        "Count size as well as shape. All scans must be at their true size, in one unit.",
    )
    false_acceptance: float = declare_setting(
        "false_acceptance",
        100 * DEFAULT_FALSE_ACCEPTANCE,
        "False acceptance",
        "How often a specimen of a group that the reference lacks may be assigned to another.",
        unit="%",
        ge=1,
        le=50,
    )
    mirror: bool = declare_setting(
        "mirror",
        True,
        "Mirror left and right",
        "Turn this off only if the unknowns and the references are all from one side.",
        advanced=True,
    )
    intact: tuple[str, ...] = declare_setting(
        "intact",
        (),
        "Treat as intact",
        "Unknowns whose unusual shape was taken for damage.",
        source="specimen",
        unset="None",
        advanced=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SurfaceClassification(Result):
    """The result of `classify_surfaces`. It has one entry for each of the u input scans.

    Attributes
    ----------
    names : tuple of str
        The unknowns.
    assigned_groups, nearest_groups : tuple of str
        "" where no group is assigned. Both are "" for a scan that could not be used.
    preserved_fractions : ndarray, shape (u,)
        The preserved area as a fraction of the estimated whole: 1 if no damage was found.
    groups : tuple of str
        The reference's groups.
    typicalities : ndarray, shape (u, groups)
        The probability that a member of the group lies farther from the rest of it.
    false_acceptance_rate : float
        The fraction of the references that are assigned when their own group is left out.
    """

    kind: ClassVar[str] = "surface-classification"

    settings: Annotated[ClassificationSettings, stored_as("settings")]
    space: Annotated[ShapeSpace, stored_as("space")]
    unknowns: Annotated[SurfaceCollection, stored_as("unknowns")]
    rotations: Annotated[FloatArray, stored_as("rotations")]
    distances: Annotated[FloatArray, stored_as("distances")]

    @cached_property
    def rule(self) -> AssignmentRule:
        matrix = self.space.matrix
        return AssignmentRule(
            matrix.values,
            matrix.groups,
            matrix.individual_indices,
            self.settings.false_acceptance / 100,
            self._get_log_sizes(self.space.collection),
        )

    def _get_log_sizes(self, collection: SurfaceCollection) -> FloatArray | None:
        return (
            np.log([shape.size for shape in collection.shapes]) if self.settings.use_size else None
        )

    @cached_property
    def assignments(self) -> Assignments:
        """The outcome for the usable unknowns."""
        outcome = self.rule.assign_unknowns(self.distances, self._get_log_sizes(self.unknowns))
        fractions = np.array([shape.preserved_fraction for shape in self.unknowns.shapes])
        outcome.accepted_mask[fractions < MIN_PRESERVED_FRACTION] = False
        return outcome

    @cached_property
    def embedding(self) -> MdsEmbedding:
        """The references' MDS, followed by the usable unknowns, which do not move it."""
        reference_count, unknown_count = self.distances.shape[::-1]
        distances = np.zeros((reference_count + unknown_count,) * 2)
        distances[reference_count:, :reference_count] = self.distances
        is_reference = np.arange(len(distances)) < reference_count
        return project_points(self.space.matrix.embedding, distances, is_reference)

    @property
    def names(self) -> tuple[str, ...]:
        return self.unknowns.input_sample.names

    @property
    def groups(self) -> tuple[str, ...]:
        return self.rule.groups

    def _expand_groups(self, groups: tuple[str, ...]) -> tuple[str, ...]:
        by_name = dict(zip(self.unknowns.names, groups, strict=True))
        return tuple(by_name.get(name, "") for name in self.names)

    @property
    def assigned_groups(self) -> tuple[str, ...]:
        return self._expand_groups(self.assignments.assigned_groups)

    @property
    def nearest_groups(self) -> tuple[str, ...]:
        return self._expand_groups(self.assignments.nearest_groups)

    @property
    def preserved_fractions(self) -> FloatArray:
        fractions = [shape.preserved_fraction for shape in self.unknowns.shapes]
        return self.unknowns.expand_to_input(np.array(fractions))

    @property
    def typicalities(self) -> FloatArray:
        return self.unknowns.expand_to_input(self.assignments.typicalities)

    @property
    def false_acceptance_rate(self) -> float:
        rates = self.rule.error_rates
        return rates.falsely_accepted_count / rates.reference_count

    def headline(self) -> str:
        assigned = self.assignments.assigned_groups
        if len(assigned) > 1:
            assigned_count = sum(map(bool, assigned))
            return (
                f"{assigned_count} of {len(assigned)} unknowns assigned to a group, and "
                f"{len(assigned) - assigned_count} to none"
            )
        name, nearest = self.unknowns.names[0], self.assignments.nearest_groups[0]
        if assigned[0]:
            return f"{name} is assigned to {nearest}"
        return f"{name} is assigned to none of these groups; {nearest} is the nearest"

    def explain_result(self) -> str:
        sentences = []
        if len(self.unknowns) > 1:
            entries = zip(self.unknowns.names, self.assignments.assigned_groups, strict=True)
            outcomes = [f"{name} to {group or 'none'}" for name, group in entries]
            sentences.append(f"{format_list(outcomes, 3)}.")
        elif self.unknowns.damage:
            sentences.append(
                f"About {self.unknowns.shapes[0].preserved_fraction:.0%} is preserved."
            )
        return " ".join([*sentences, self.rule.describe_error_rates()])

    def tabulate_assignments(self) -> Table:
        outcome, reference_names = self.assignments, self.space.collection.names
        rows: list[list[Cell]] = [
            [
                name,
                outcome.assigned_groups[index] or "none",
                outcome.nearest_groups[index],
                float(outcome.scores[index].min()),
                _to_cell(outcome.typicalities[index].max()),
                100 * self.unknowns.shapes[index].preserved_fraction,
                reference_names[self.distances[index].argmin()],
                float(self.distances[index].min()),
            ]
            for index, name in enumerate(self.unknowns.names)
        ]
        columns = ["Specimen", "Assigned to", "Nearest group", "Score", "Typicality"]
        columns += ["Preserved (%)", "Nearest specimen", "Elastic distance"]
        return Table("Assignments", columns, rows, self._list_keys())

    def tabulate_groups(self, index: int) -> Table:
        """Return every group's score for the usable unknown at `index`, nearest first."""
        scores, typicalities = self.assignments.scores[index], self.assignments.typicalities[index]
        members = self.space.collection.sample.group_members
        rows = [
            (group, len(members[group]), float(scores[rank]), _to_cell(typicalities[rank]))
            for rank in np.argsort(scores)
            for group in [self.groups[rank]]
        ]
        title = f"Groups nearest to {self.unknowns.names[index]}"
        return Table(title, ["Group", "Specimens", "Score", "Typicality"], rows)

    def tabulate_typicalities(self) -> Table:
        entries = zip(self.unknowns.names, self.assignments.typicalities, strict=True)
        rows = [[name, *map(_to_cell, values)] for name, values in entries]
        return Table("Typicality", ["Specimen", *self.groups], rows, self._list_keys())

    def tabulate_calibration(self) -> Table:
        matrix, rule = self.space.matrix, self.rule
        scores = map(_to_cell, rule.within_scores), map(_to_cell, rule.between_scores)
        rows = list(zip(matrix.names, matrix.groups, *scores, strict=True))
        columns = ["Reference", "Group", "Score in own group", "Best score without it"]
        return Table("Reference scores", columns, rows)

    def tabulate_positions(self) -> Table:
        matrix, coordinates = self.space.matrix, self.embedding.coordinates
        names = [*matrix.names, *self.unknowns.names]
        groups = [*matrix.groups, *["(projected)"] * len(self.unknowns)]
        rows = list(zip(names, groups, *coordinates.T.tolist(), strict=True))
        titles = [f"MDS {index + 1}" for index in range(coordinates.shape[1])]
        return Table("Shape space", ["Specimen", "Group", *titles], rows)

    def _list_keys(self) -> list[SelectionKey]:
        return [SelectionKey(name) for name in self.unknowns.names]

    def tables(self) -> list[Table]:
        return [
            self.tabulate_assignments(),
            self.tabulate_typicalities(),
            *self.unknowns.tabulate_damage(),
            self.tabulate_calibration(),
            *self.unknowns.tabulate_exclusions(),
        ]

    def describe_procedure(self) -> str:
        unknowns = format_count(len(self.unknowns), "unknown")
        sentences = [
            f"The reference had {format_count(len(self.groups), 'group')}.",
            self.space.describe_distances(),
            f"The pose, side and scale of {unknowns} were then found by one-way fits onto the "
            "references, and the elastic distance to each reference was measured.",
            describe_damage(self.unknowns.damage) if self.unknowns.damage else "",
            self.rule.describe_rule(),
            "For display, the unknowns were projected onto a metric multidimensional scaling of "
            "the references.",
        ]
        if self.settings.use_size:
            sentences.append("Size was the root of the area of the whole surface.")
        if (self.preserved_fractions < MIN_PRESERVED_FRACTION).any():
            sentences.append(f"No scan under {MIN_PRESERVED_FRACTION:.0%} preserved was assigned.")
        return " ".join(filter(None, sentences))

    def list_citations(self) -> list[str]:
        return self.space.list_citations()


def _to_cell(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
