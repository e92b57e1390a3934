"""A matrix of distances between named specimens, with the summaries common to every distance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.table import Cell, SelectionKey, Table
from morpho_core.numerics import mds
from morpho_core.numerics.graphs import find_dense_spanning_tree
from morpho_core.statistics.assignment import AssignmentRule
from morpho_core.statistics.classification import (
    Classification,
    classify_by_nearest_neighbour,
    compute_silhouette,
)

MIN_FITTED_SPECIMENS = 4
_LISTED_NEIGHBOUR_COUNT = 3
_PLAIN_NEWICK_NAME = re.compile(r"[A-Za-z0-9.\-]+")


@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    """`values` is (n, n), and `title` is such as "Elastic distance".

    `groups` has "" for a specimen without a group. `individuals` has equal labels for the
    specimens of one individual; if it is empty, every specimen is a separate individual. The
    specimens at `damaged_indices` are projected onto axes that are built without them. Diffusion
    draws those into the nearest cluster, however far it is, so it never `assigns_damaged`.
    """

    title: str
    values: FloatArray
    names: tuple[str, ...]
    groups: tuple[str, ...]
    individuals: tuple[str, ...] = ()
    damaged_indices: tuple[int, ...] = ()
    assigns_damaged: bool = True

    @classmethod
    def from_array(cls, distances: ArrayLike) -> DistanceMatrix:
        """Return unvalidated (n, n) `distances`, with numbered specimens and no groups."""
        values = np.atleast_1d(np.asarray(distances, dtype=np.float64))
        names = tuple(f"Specimen {index + 1}" for index in range(len(values)))
        return cls("Distance", values, names, ("",) * len(names))

    @cached_property
    def keys(self) -> list[SelectionKey]:
        return [SelectionKey(name) for name in self.names]

    @cached_property
    def individual_indices(self) -> IntArray:
        return np.unique(self.individuals or self.names, return_inverse=True)[1]

    @property
    def has_repeated_individuals(self) -> bool:
        return len(set(self.individuals)) < len(self.individuals)

    @cached_property
    def fitted_mask(self) -> BoolArray:
        """The specimens that define axes: the intact ones, if there are enough of them."""
        mask = ~np.isin(np.arange(len(self.names)), self.damaged_indices)
        return mask if mask.sum() >= MIN_FITTED_SPECIMENS else np.ones_like(mask)

    @property
    def _fitted_values(self) -> FloatArray:
        mask = self.fitted_mask
        return self.values if mask.all() else self.values[np.ix_(mask, mask)]

    def get_embedding(self, dimensions: int) -> mds.MdsEmbedding:
        """Return the cached MDS in 2 to `mds.MAX_DIMENSIONS` dimensions."""
        if dimensions not in self._embeddings:
            embedding = mds.compute_metric_mds(
                self._fitted_values, dimensions, self._classical_coordinates
            )
            if not self.fitted_mask.all():
                embedding = mds.project_points(embedding, self.values, self.fitted_mask)
            self._embeddings[dimensions] = embedding
        return self._embeddings[dimensions]

    @property
    def embedding(self) -> mds.MdsEmbedding:
        """The MDS in the fewest dimensions whose stress is within `mds.MAX_STRESS`."""
        for dimensions in range(2, mds.MAX_DIMENSIONS):
            if self.get_embedding(dimensions).stress <= mds.MAX_STRESS:
                return self.get_embedding(dimensions)
        return self.get_embedding(mds.MAX_DIMENSIONS)

    @cached_property
    def _embeddings(self) -> dict[int, mds.MdsEmbedding]:
        return {}

    @cached_property
    def _classical_coordinates(self) -> FloatArray:
        return mds.compute_classical_mds(self._fitted_values, mds.MAX_DIMENSIONS)

    @cached_property
    def classification(self) -> Classification | None:
        return classify_by_nearest_neighbour(self.values, self.groups, self.individual_indices)

    @cached_property
    def ungrouped_indices(self) -> list[int]:
        return [index for index, group in enumerate(self.groups) if not group]

    @cached_property
    def assignment_rule(self) -> AssignmentRule | None:
        """The rule that the grouped specimens define, if there are two groups and an unknown."""
        rows = np.flatnonzero(self.groups)
        labels = [self.groups[row] for row in rows]
        if not self.ungrouped_indices or len(set(labels)) < 2:
            return None
        return AssignmentRule(
            self.values[np.ix_(rows, rows)], labels, self.individual_indices[rows]
        )

    @cached_property
    def _outcomes(self) -> dict[int, tuple[str, str]]:
        """The assigned and the nearest group of each ungrouped specimen, by index."""
        if (rule := self.assignment_rule) is None:
            return {}
        result = rule.assign_unknowns(
            self.values[np.ix_(self.ungrouped_indices, np.flatnonzero(self.groups))]
        )
        if not self.assigns_damaged:
            result.accepted_mask[np.isin(self.ungrouped_indices, self.damaged_indices)] = False
        groups = zip(result.assigned_groups, result.nearest_groups, strict=True)
        return dict(zip(self.ungrouped_indices, groups, strict=True))

    @cached_property
    def unassigned_indices(self) -> list[int]:
        """The ungrouped specimens that fit none of the groups."""
        return [index for index, (assigned, _) in self._outcomes.items() if not assigned]

    @cached_property
    def assignments(self) -> dict[str, str]:
        """The group assigned to each of the other ungrouped specimens, by name."""
        return {self.names[index]: group for index, (group, _) in self._outcomes.items() if group}

    @cached_property
    def silhouette(self) -> float:
        return compute_silhouette(self.values, self.groups, self.individual_indices)

    @cached_property
    def spanning_tree(self) -> IntArray:
        """(n − 1, 2): the edges of the minimum spanning tree."""
        return find_dense_spanning_tree(self.values)

    @cached_property
    def linkage(self) -> FloatArray:
        """Average linkage (UPGMA), in SciPy's format."""
        merges: FloatArray = hierarchy.linkage(squareform(self.values, checks=False), "average")
        return merges

    def find_nearest(self, index: int, max_count: int) -> IntArray:
        """Return the indices of up to `max_count` other specimens, nearest first."""
        order = np.argsort(self.values[index], kind="stable")
        other_indices: IntArray = order[order != index]
        return other_indices[:max_count]

    def newick(self) -> str:
        """Return the dendrogram. The path between two tips equals their clusters' mean distance."""
        nodes = [(_quote_newick_name(name), 0.0) for name in self.names]
        for left, right, distance, _ in self.linkage:
            children = nodes[int(left)], nodes[int(right)]
            branches = (f"{text}:{distance / 2 - height:.6g}" for text, height in children)
            nodes.append((f"({','.join(branches)})", distance / 2))
        return nodes[-1][0] + ";"

    def describe_summaries(self) -> str:
        """Return the methods text of the ordination and the classification."""
        sentences = [
            "Distances were displayed by metric multidimensional scaling, with the stress "
            f"minimised by majorisation (SMACOF): {self.embedding.stress:.2f} in "
            f"{self.embedding.dimensions} dimensions."
        ]
        if not self.fitted_mask.all():
            sentences.append("Damaged specimens were projected onto axes built without them.")
        if self.classification:
            if self.has_repeated_individuals:
                sentences.append(
                    "Each specimen whose group has another individual was left out in turn, with "
                    "all other specimens of its own individual, and assigned to the group of its "
                    "nearest neighbour."
                )
            else:
                sentences.append(
                    "Each specimen whose group has another member was left out in turn, and "
                    "assigned to the group of its nearest neighbour."
                )
        if self.assignment_rule:
            sentences.append(self.assignment_rule.describe_rule())
        return " ".join(sentences)

    def tabulate_distances(self) -> Table:
        rows = [[name, *row] for name, row in zip(self.names, self.values.tolist(), strict=True)]
        return Table(self.title, ["Specimen", *self.names], rows, self.keys)

    def tabulate_coordinates(self, title: str, axes: Sequence[str], points: FloatArray) -> Table:
        """Return each specimen's name and group, followed by its row of `points`."""
        entries = zip(self.names, self.groups, points.tolist(), strict=True)
        rows = [[name, group, *point] for name, group, point in entries]
        return Table(title, ["Specimen", "Group", *axes], rows, self.keys)

    def tabulate_mds(self, dimensions: int | None = None) -> Table:
        embedding = self.get_embedding(dimensions) if dimensions else self.embedding
        axes = [f"MDS {axis + 1}" for axis in range(embedding.dimensions)]
        return self.tabulate_coordinates(f"MDS in {len(axes)}D", axes, embedding.coordinates)

    def tabulate_nearest(self) -> Table:
        """Return each specimen's assigned group and its nearest neighbours."""
        columns, rows = ["Specimen", "Group", "Assigned to"], []
        for rank in range(1, min(_LISTED_NEIGHBOUR_COUNT, len(self.names) - 1) + 1):
            columns += [f"Nearest {rank}", f"Distance {rank}"]
        classification = self.classification
        for index, (name, group) in enumerate(zip(self.names, self.groups, strict=True)):
            assigned = self.groups[classification.nearest_indices[index]] if classification else ""
            if index in self._outcomes:
                assigned, nearest_group = self._outcomes[index]
                assigned = assigned or f"none; the nearest is {nearest_group}"
            cells: list[Cell] = [name, group, assigned]
            for other in self.find_nearest(index, _LISTED_NEIGHBOUR_COUNT):
                label = self.names[other]
                if self.individual_indices[other] == self.individual_indices[index]:
                    label += " (same individual)"
                cells += [label, float(self.values[index, other])]
            rows.append(cells)
        return Table("Nearest specimens", columns, rows, self.keys)

    def tabulate_neighbours(self, index: int, max_count: int) -> Table:
        nearest = self.find_nearest(index, max_count)
        rows = [
            (self.names[other], self.groups[other], float(self.values[index, other]))
            for other in nearest
        ]
        columns, keys = ["Specimen", "Group", self.title], [self.keys[other] for other in nearest]
        return Table(f"Nearest to {self.names[index]}", columns, rows, keys)

    def tabulate_confusion(self) -> Table:
        classification = self.classification
        assert classification is not None
        entries = zip(classification.groups, classification.confusion.tolist(), strict=True)
        rows = [[group, *counts] for group, counts in entries if any(counts)]
        return Table("Classification", ["True group", *classification.groups], rows)

    def tabulate_spanning_tree(self) -> Table:
        rows = [
            (self.names[first], self.names[second], float(self.values[first, second]))
            for first, second in self.spanning_tree
        ]
        return Table("Spanning tree", ["Specimen", "Joined to", self.title], rows)

    def tabulate_dendrogram(self) -> Table:
        labels = [*self.names, *(f"Cluster {step + 1}" for step in range(len(self.linkage)))]
        rows = [
            [labels[len(self.names) + step], labels[int(left)], labels[int(right)], distance]
            for step, (left, right, distance, _) in enumerate(self.linkage.tolist())
        ]
        return Table("Dendrogram", ["Cluster", "Joins", "With", f"Mean {self.title}"], rows)


def _quote_newick_name(name: str) -> str:
    if _PLAIN_NEWICK_NAME.fullmatch(name):
        return name
    escaped = name.replace("'", "''")
    return f"'{escaped}'"


def validate_distances(matrix: DistanceMatrix) -> FloatArray:
    """Return the values, symmetric and with a zero diagonal, or raise `MorphoError`."""
    values, names = matrix.values, matrix.names
    if values.shape != (len(values), len(values)):
        raise MorphoError(f"Distances must form a square matrix, not one of shape {values.shape}.")

    def reject_entries(invalid_mask: BoolArray, problem: str) -> None:
        if invalid_mask.any():
            row, column = np.argwhere(invalid_mask)[0]
            problem = problem.format(value=values[row, column], reverse=values[column, row])
            raise MorphoError(f"The distance from {names[row]} to {names[column]} {problem}.")

    reject_entries(~np.isfinite(values), "is missing. Fill it in, or leave the specimen out")
    reject_entries(values < 0, "is negative: {value:g}")
    # Other programs' matrices are often only approximately symmetric and zero on the diagonal.
    if values.diagonal().mean() > values.mean() / 2:
        raise MorphoError(
            f"The diagonal has a mean of {values.diagonal().mean():.3g}, not zero. Give distances, "
            "not similarities."
        )
    is_asymmetric = np.abs(values - values.T) > values.max() / 4
    reject_entries(is_asymmetric, "is {value:g}, but the distance back is {reverse:g}")
    distances: FloatArray = (values + values.T) / 2
    np.fill_diagonal(distances, 0)
    if not distances.any():
        raise MorphoError("All of these distances are zero, so there is nothing to map.")
    return distances
