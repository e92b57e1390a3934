"""Finding the pairwise maps that disagree with their collection, and replacing them.

Probe points are mapped onto every specimen by the consensus of its nearest neighbours' maps. A map
that sends one specimen's probes far from another's is refitted to pass through them. A fit that
ended in a local minimum also overstates the distance, so it is repeated from the probes' pose.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np

from morpho_core.landmarks.procrustes import center_points
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count
from morpho_core.model.progress import Progress
from morpho_core.model.stored import Stored
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.rotation import find_nearest_rotation
from morpho_core.registration.pairwise.elastic import ElasticOperand, compute_warp_kernels, fit_pair
from morpho_core.registration.pairwise.warp_fit import fit_pair_weights
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from . import consistency
from .fibre_bundle import find_nearest_links
from .maps import SurfaceMaps

# With fewer, the other maps cannot outvote a wrong one.
MIN_SPECIMENS = 5
_PROBE_COUNT = 128
_LRU_CACHE_SIZE = 128
_REFINEMENT_ITERATIONS = 3
# A map is replaced if its disagreement exceeds this value, at unit area, and this multiple of the
# median.
_MIN_THRESHOLD = 0.04
_MEDIAN_RATIO = 2.0
# A repeated fit replaces the distances if it lowers the elastic one by more than this fraction.
_MIN_DISTANCE_DECREASE = 0.05


@dataclass(frozen=True, eq=False)
class MapRepair(Stored):
    """Each direct pair's `disagreement` before repair, and the `threshold` for its replacement.

    The disagreement is the mean distance, at unit area, from the images of one specimen's probes
    to the other's probes, in the worse direction. `remeasured_indices` are the pairs whose
    distances were replaced too.
    """

    disagreement: Annotated[FloatArray, stored_as("disagreement")]
    threshold: Annotated[float, stored_as("threshold")]
    remeasured_indices: Annotated[tuple[int, ...], stored_as("remeasured")]

    @property
    def pair_indices(self) -> IntArray:
        """The indices of the repaired pairs, worst first."""
        order = np.argsort(-self.disagreement, kind="stable")
        indices: IntArray = order[self.disagreement[order] > self.threshold]
        return indices

    def describe_procedure(self) -> str:
        text = (
            f"Each map was compared, at {_PROBE_COUNT} points, with the consensus of the maps "
            "between near neighbours. "
        )
        limit = f"by a mean of over {self.threshold:.3f}"
        if not len(self.pair_indices):
            return f"{text}None differed from it {limit}."
        text = (
            f"{text}For {len(self.pair_indices):,} of "
            f"{format_count(len(self.disagreement), 'pair')} it differed {limit}, and was replaced "
            "by that consensus."
        )
        if not self.remeasured_indices:
            return f"{text} No distance was changed."
        return (
            f"{text} For {len(self.remeasured_indices):,} of those, a second fit from the "
            f"consensus pose lowered the elastic distance by over {_MIN_DISTANCE_DECREASE:.0%}, "
            "and its distances were used."
        )

    def tabulate_pairs(self, names: tuple[str, ...], pairs: IntArray) -> Table:
        rows = [
            (
                names[pairs[index, 0]],
                names[pairs[index, 1]],
                100 * float(self.disagreement[index]),
                "yes" if index in self.remeasured_indices else "no",
            )
            for index in self.pair_indices
        ]
        columns = ["Specimen", "Mapped with", "Disagreement (% of size)", "Distance changed"]
        return Table("Repaired maps", columns, rows, [SelectionKey(row[0]) for row in rows])


def repair_maps(
    maps: SurfaceMaps, measures: dict[str, FloatArray], progress: Progress
) -> tuple[FloatArray, dict[str, FloatArray], MapRepair]:
    """Return repaired copies of `maps.weights` and `measures`, and the record of the repair."""
    assert maps.weights is not None, "only fitted maps can be repaired"
    probes = _map_probes(maps, progress.create_subrange(0, 0.5))
    disagreement = _measure_disagreement(maps, probes, progress.create_subrange(0.5, 0.7))
    threshold = max(_MIN_THRESHOLD, _MEDIAN_RATIO * float(np.median(disagreement)))
    weights, remeasured_indices = maps.weights.copy(), []
    measures = {name: values.copy() for name, values in measures.items()}
    get_operand = lru_cache(_LRU_CACHE_SIZE)(ElasticOperand)
    indices = np.flatnonzero(disagreement > threshold).tolist()
    for index in progress.create_subrange(0.7, 1).track_items(indices, "Repairing maps"):
        first, second = maps.pairs[index]
        surfaces = maps.shapes[first].samples, maps.shapes[second].samples
        rotation = maps.orientation.initial_rotations[index]
        weights[index] = fit_pair_weights(surfaces, (probes[first], probes[second]), rotation)
        if "elastic" in measures:
            covariance = center_points(probes[first]).T @ center_points(probes[second])
            pose = find_nearest_rotation(covariance, np.linalg.det(rotation))
            fit = fit_pair(get_operand(surfaces[0]), get_operand(surfaces[1]), pose)
            if fit.elastic < (1 - _MIN_DISTANCE_DECREASE) * measures["elastic"][index]:
                measures["elastic"][index], measures["cp"][index] = fit.elastic, fit.cp
                remeasured_indices.append(index)
    return weights, measures, MapRepair(disagreement, threshold, tuple(remeasured_indices))


def _measure_disagreement(maps: SurfaceMaps, probes: FloatArray, progress: Progress) -> FloatArray:
    disagreement = np.zeros(len(maps.pairs), np.float32)
    links = find_nearest_links(maps, maps.lengths, len(maps.shapes))
    for source, pair_indices in enumerate(progress.track_items(links, "Checking maps")):
        kernels = compute_warp_kernels(probes[source], maps.shapes[source].samples)
        targets = maps.pairs[pair_indices].sum(axis=1) - source
        warps = [maps.get_warp(source, target) for target in targets.tolist()]
        deformed = probes[source] + kernels @ np.array([warp.weights for warp in warps])
        images = deformed @ np.array([warp.rotation for warp in warps])
        distances = compute_lengths(images - probes[targets]).mean(axis=1)
        disagreement[pair_indices] = np.maximum(disagreement[pair_indices], distances)
    return disagreement


def _map_probes(maps: SurfaceMaps, progress: Progress) -> FloatArray:
    """Return (specimens, probes, 3) corresponding points, from the most typical specimen."""
    project_points = consistency.build_sample_projection(maps)
    endpoints = maps.pairs.ravel()
    root = int((np.bincount(endpoints, maps.lengths.repeat(2)) / np.bincount(endpoints)).argmin())
    points = maps.shapes[root].samples.points[:_PROBE_COUNT]
    probes = consistency.propagate_forward(
        maps, root, points, progress.create_subrange(0, 0.3), project_points
    )
    return consistency.refine_positions(
        maps, probes, project_points, progress.create_subrange(0.3, 1), _REFINEMENT_ITERATIONS
    )[0]
