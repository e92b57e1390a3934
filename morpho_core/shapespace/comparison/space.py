"""The result of comparing a collection: its distances and its maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Status
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics import graphs
from morpho_core.shapespace import citations

from .collection import SpecimenId
from .conformal_maps import CONFORMAL_MAP_PROCEDURE, CONFORMAL_PROCEDURE
from .distance_matrix import DistanceMatrix
from .map_repair import MapRepair
from .maps import SurfaceMaps, normalize_surface_points
from .oriented_result import MAPPING_PROCEDURE, OrientedResult
from .settings import DISTANCE_TITLES, ComparisonSettings, Route

# A larger matrix is unreadable as a table, and slow to display.
_MAX_TABULATED_SPECIMENS = 1000

CP_PROCEDURE = (
    "The approximate cP distance is the root mean squared displacement along the elastic map, "
    "after the best rigid motion. It is a substitute for the continuous Procrustes distance "
    "(Al-Aifari et al. 2013): no conformal flattening or Möbius search was done, and the maps "
    "preserve area only roughly."
)
_ELASTIC_PROCEDURE = (
    "The elastic distance, which is also this program's own, is the root of the remaining mean "
    "squared mismatch plus 0.3 times the mean squared displacement."
)
_CWN_PROCEDURE = (
    "Each surface was flattened conformally onto a disc, and pairs were compared by a discrete "
    "form of the conformal Wasserstein neighbourhood distance (Lipman and Daubechies 2011), from "
    "polar histograms of area in up to 200 neighbourhoods of radius 0.5."
)
_DISTANCE_CITATIONS = {
    "cp": [citations.CONTINUOUS_PROCRUSTES],
    "cp-conformal": [citations.CONTINUOUS_PROCRUSTES, citations.CONFORMAL_ALGORITHMS],
    "cwn": [citations.CONFORMAL_WASSERSTEIN],
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeSpace(OrientedResult):
    """The result of `compare_surfaces`.

    Attributes
    ----------
    names : tuple of str
        The n input specimens.
    distances : ndarray, shape (n, n)
        Between the surfaces at unit area; NaN for a specimen that was set aside.
    direct : ndarray of bool, shape (n, n)
        False where a distance is the length of a path through other specimens.
    matrix : DistanceMatrix
        The distances of the usable specimens, with their classification and `newick()` tree.
    transforms : ndarray, shape (n, 4, 4)
        From each scan's coordinates to the common frame at unit area.
    mirrored, doubtful : ndarray of bool, shape (n,)
        Which scans were reflected, and which have another orientation that fits nearly as well.
    preserved_fractions : ndarray, shape (n,)
        Each scan's preserved area, as a fraction of its estimated whole: 1 if it is intact.
    set_aside : dict
        The reason for each unusable specimen, by name.
    measures : dict
        One value per direct pair, for each distance that was computed.
    weights : ndarray or None
        The maps of the direct pairs, if the distance needed them.
    repair : MapRepair or None
        Each of those maps' `disagreement` with the collection, if they were checked.
    """

    kind: ClassVar[str] = "shape-space"

    settings: Annotated[ComparisonSettings, stored_as("settings")]
    measures: Annotated[dict[str, FloatArray], stored_as("measures")]
    weights: Annotated[FloatArray | None, stored_as("weights")] = None
    repair: Annotated[MapRepair | None, stored_as("repair")] = None

    @property
    def distances(self) -> FloatArray:
        return self.collection.expand_to_input(self.matrix.values, 2)

    @property
    def direct(self) -> BoolArray:
        adjacency = np.eye(len(self.collection))
        first, second = self.orientation.pairs.T
        adjacency[first, second] = adjacency[second, first] = 1
        return self.collection.expand_to_input(adjacency, 2) > 0

    def transfer(
        self, points: ArrayLike, source: SpecimenId, target: SpecimenId, route: Route | None = None
    ) -> FloatArray:
        """Map points from one scan onto another.

        Parameters
        ----------
        points : array_like, shape (..., 3)
            On the source, in its own coordinates. NaN stays NaN.
        source, target : int or str
            An index among the input specimens, or a name.
        route : {"direct", "tree"}, optional
            The default is the comparison's setting.

        Returns
        -------
        ndarray, shape (..., 3)
            On the target, in its own coordinates. NaN well inside a gap of a damaged target.
        """
        source_index, target_index = map(self.collection.get_index, (source, target))
        route = ComparisonSettings.from_values(route=route).route if route else self.settings.route
        normalized = self.normalize_points(points, source_index)
        images = self.maps.map_points(normalized, source_index, target_index, route)
        return (
            self.collection.shapes[target_index]
            .to_scan_points(images.positions)
            .reshape(np.shape(points))
        )

    def normalize_points(self, points: ArrayLike, index: int) -> FloatArray:
        """Return `points` as (n, 3) normalised coordinates, if they lie on specimen `index`."""
        shape, name = self.collection.shapes[index], self.collection.names[index]
        return normalize_surface_points(points, shape, self.maps.get_locator(index), name)

    @cached_property
    def maps(self) -> SurfaceMaps:
        lengths = self.measures[self.settings.distance]
        return SurfaceMaps(self.collection.shapes, self.orientation, lengths, self.weights)

    @cached_property
    def matrix(self) -> DistanceMatrix:
        return self.get_matrix(self.settings.distance)

    def get_matrix(self, distance: str) -> DistanceMatrix:
        """Return the matrix of any key of `measures`. "elastic" and "cp" are computed together."""
        sample, pairs = self.collection.sample, self.orientation.pairs
        values = graphs.compute_path_lengths(len(sample), pairs, self.measures[distance])
        values.flags.writeable = False
        title = f"{DISTANCE_TITLES[distance]} {'distance' if self.all_direct else 'path length'}"
        damaged_indices = tuple(np.flatnonzero(self.collection.damaged_mask).tolist())
        return DistanceMatrix(
            title, values, sample.names, sample.groups, sample.individuals, damaged_indices
        )

    def headline(self) -> str:
        compared = f"{format_count(len(self.collection), 'surface')} compared"
        if classification := self.matrix.classification:
            score = f"{classification.correct_count} of {len(classification.tested_indices)}"
            return f"{compared}; {score} are nearest to one of their own group."
        return f"{compared}."

    def explain_result(self) -> str:
        orientation, matrix = self.orientation, self.matrix
        sentences = [
            f"{int(orientation.mirrored.sum())} mirrored, "
            f"{int(orientation.doubtful.sum()) or 'none'} of doubtful orientation."
        ]
        if self.collection.damage:
            sentences.append(f"{self.summarize_damage()} Only shared anatomy is compared.")
        if not self.all_direct:
            sentences.append(
                f"{format_count(len(orientation.pairs), 'pair')} of near neighbours were measured. "
                "Other distances are lengths of paths through those, and so run longer."
            )
        if assignments := [f"{name} to {group}" for name, group in matrix.assignments.items()]:
            sentences.append(f"Assigned: {format_list(assignments, 3)}.")
        if unassigned := [matrix.names[index] for index in matrix.unassigned_indices]:
            sentences.append(f"In none of these groups: {format_list(unassigned, 3)}.")
        if not any(matrix.groups):
            sentences.append("Give the specimens groups to see how well shape sorts them.")
        elif not matrix.classification:
            sentences.append("Classification needs two groups, one of them with two individuals.")
        elif matrix.has_repeated_individuals:
            sentences.append("Scans of the same individual do not count as nearest.")
        return " ".join(sentences)

    def tables(self) -> list[Table]:
        tables = [self.matrix.tabulate_nearest()]
        if len(self.collection) <= _MAX_TABULATED_SPECIMENS:
            tables.append(self.matrix.tabulate_distances())
        if not self.all_direct:
            tables.append(self.tabulate_direct_pairs())
        if self.repair and len(self.repair.pair_indices):
            tables.append(self.repair.tabulate_pairs(self.collection.names, self.orientation.pairs))
        if self.matrix.classification:
            tables.append(self.matrix.tabulate_confusion())
        tables += self.collection.tabulate_damage()
        return [*tables, self.tabulate_orientation(), *self.collection.tabulate_exclusions()]

    def tabulate_direct_pairs(self) -> Table:
        names, distance = self.collection.names, self.settings.distance
        pairs, values = self.orientation.pairs.tolist(), self.measures[distance].tolist()
        rows = [
            (names[first], names[second], value)
            for (first, second), value in zip(pairs, values, strict=True)
        ]
        columns = ["Specimen", "Neighbour", f"{DISTANCE_TITLES[distance]} distance"]
        keys = [SelectionKey(row[0]) for row in rows]
        return Table("Pairs measured directly", columns, rows, keys)

    def describe_distances(self) -> str:
        """Return the methods text up to and including the distance."""
        sentences = [self.describe_orientation()]
        match self.settings.distance:
            case "elastic":
                sentences += [MAPPING_PROCEDURE, _ELASTIC_PROCEDURE]
            case "cp":
                sentences += [MAPPING_PROCEDURE, CP_PROCEDURE]
            case "cp-conformal":
                sentences.append(CONFORMAL_PROCEDURE)
                if self.settings.mirror:
                    sentences.append("Each pair was searched with and without mirroring.")
            case "cwn":
                sentences.append(_CWN_PROCEDURE)
                if self.settings.mirror:
                    sentences.append("Each pair took the lesser value, with or without mirroring.")
            case "auto3dgm":
                sentences.append(
                    "From that alignment, each pair's Procrustes distance was found by alternating "
                    f"the best one-to-one assignment of {self.settings.points} points, at unit "
                    "centroid size, with the best rotation."
                )
            case "landmarks":
                sentences.append(self._describe_landmark_distance())
        if not self.all_direct:
            sentences.append("The distance of any other pair is the length of its shortest path.")
        return " ".join(sentences)

    def _describe_landmark_distance(self) -> str:
        sample = self.collection.sample
        text = (
            f"Distances are partial Procrustes distances between the {sample.landmark_count} "
            "landmarks of the specimens, at unit centroid size."
        )
        origins = {
            "placed automatically": sample.status == Status.PLACED,
            "estimated": sample.estimated_mask,
        }
        for origin, mask in origins.items():
            if mask.any():
                text += f" Of all {mask.size:,} positions, {int(mask.sum()):,} had been {origin}."
        return text

    def describe_maps(self) -> str:
        """Return the methods text for an analysis that uses the maps as well as the distances."""
        sentences = [self.describe_distances()]
        if self.settings.distance == "cp-conformal":
            sentences.append(CONFORMAL_MAP_PROCEDURE)
        elif self.weights is None:
            sentences.append(MAPPING_PROCEDURE)
        if self.repair:
            sentences.append(self.repair.describe_procedure())
        return " ".join(sentences)

    def describe_procedure(self) -> str:
        text = self.describe_distances() if self.weights is None else self.describe_maps()
        return f"{text} {self.matrix.describe_summaries()}"

    def list_citations(self) -> list[str]:
        return [citations.AUTO3DGM, *_DISTANCE_CITATIONS.get(self.settings.distance, [])]


def require_shape_space(value: object) -> ShapeSpace:
    """Return `value`, or raise `MorphoError` if it is not a `ShapeSpace`."""
    if not isinstance(value, ShapeSpace):
        raise MorphoError(
            f"Expected a result of compare_surfaces, but got a value of type "
            f"{type(value).__name__}."
        )
    return value
