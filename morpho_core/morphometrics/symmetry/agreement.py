"""How far another set of landmarks lies from repeated digitisations of the same subjects."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.landmarks.procrustes import compute_centroid_size, fit_similarity
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.mesh import get_geometry_key
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import match_landmark_order
from morpho_core.model.versioning import stored_as

_MAX_SIZE_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Agreement:
    """Each landmark's mean distance from the other observers' mean, over `specimen_count` matches.

    `compared_distances` are those of the compared sample, and `replicate_distances` the observers'.
    """

    specimen_count: Annotated[int, stored_as("specimen_count")]
    is_automatic: Annotated[bool, stored_as("is_automatic")]
    compared_distances: Annotated[FloatArray, stored_as("compared_distances")]
    replicate_distances: Annotated[FloatArray, stored_as("replicate_distances")]

    @property
    def title(self) -> str:
        return "Automatic landmarks" if self.is_automatic else "Compared landmarks"

    def describe_procedure(self) -> str:
        return (
            f"The {self.title.lower()} of {format_count(self.specimen_count, 'specimen')}, and "
            "each observer's or session's digitisations of them, were rigidly superimposed on the "
            "mean of the remaining digitisations, and their distances from it were averaged."
        )


def match_specimens(compared: Sample, sample: Sample) -> dict[int, int]:
    """Map each complete row of `compared` to a row of `sample` with its scan or its individual.

    If `compared` has automatically placed landmarks, rows without any are omitted: they are the
    sources of the transfer, which may be copies from `sample`.
    """
    placed_mask = (compared.status == Status.PLACED).any(axis=1)
    usable_mask = compared.preserved_mask.all(axis=1) & (placed_mask | ~placed_mask.any())
    by_scan = {get_geometry_key(mesh): row for row, mesh in enumerate(sample.meshes) if mesh}
    by_name = {name.casefold(): row for row, name in enumerate(sample.individuals)}
    matches = {}
    for row in np.flatnonzero(usable_mask).tolist():
        mesh, name = compared.meshes[row], compared.individuals[row].casefold()
        match = by_scan.get(get_geometry_key(mesh) if mesh else b"", by_name.get(name))
        if match is not None:
            matches[row] = match
    return matches


def measure_agreement(
    compared: Sample, sample: Sample, subjects: IntArray, observers: IntArray
) -> Agreement:
    """Compare `compared` with the complete `sample`, leaving out each of its `observers` in turn.

    The compared landmarks and the omitted observer are measured from the same mean, so that
    neither is favoured.
    """
    order = None
    if compared.coordinates.shape[1:] == sample.coordinates.shape[1:]:
        order = match_landmark_order(compared.scheme.names, sample.scheme.names)
    if order is None:
        raise MorphoError("The compared sample has other landmarks than the repeated measurements.")
    compared_distances, replicate_distances = [], []
    for row, match in match_specimens(compared, sample).items():
        if len(set(subjects[sample.individual_indices == sample.individual_indices[match]])) > 1:
            mesh, own_mesh = compared.meshes[row], sample.meshes[match]
            if not (mesh and own_mesh and get_geometry_key(mesh) == get_geometry_key(own_mesh)):
                raise MorphoError(
                    f"{compared.names[row]} matches both sides of its individual. Compare one "
                    "side at a time."
                )
        rows = np.flatnonzero(subjects == subjects[match])
        masks = [observers[rows] == observer for observer in np.unique(observers[rows])]
        if len(masks) < 2:
            continue
        points = compared.coordinates[row][order]
        replicates = _superimpose(sample.coordinates[rows], sample.coordinates[match])
        size_ratio = float(compute_centroid_size(points) / compute_centroid_size(replicates[0]))
        if not 1 / _MAX_SIZE_RATIO < size_ratio < _MAX_SIZE_RATIO:
            raise MorphoError(
                f"{compared.names[row]} is {size_ratio:.3g} times the size of its repeated "
                "measurements. Give both samples the same unit."
            )
        means = np.array([replicates[~mask].mean(axis=0) for mask in masks])
        compared_distances.append(_measure_distances(points, means))
        pairs = zip(masks, means, strict=True)
        distances = [_measure_distances(replicates[mask], mean) for mask, mean in pairs]
        replicate_distances.append(np.mean(distances, axis=0))
    if not compared_distances:
        raise MorphoError(
            "No complete specimen of the compared sample has the scan or the name of an "
            "individual that was measured repeatedly."
        )
    return Agreement(
        len(compared_distances),
        bool((compared.status == Status.PLACED).any()),
        np.mean(compared_distances, axis=0),
        np.mean(replicate_distances, axis=0),
    )


def _superimpose(points: FloatArray, target: FloatArray) -> FloatArray:
    return fit_similarity(points, target, scale=False, allow_reflection=True)(points)


def _measure_distances(points: FloatArray, target: FloatArray) -> FloatArray:
    """Return each landmark's mean distance after superimposition. One argument is a stack."""
    distances: FloatArray = np.linalg.norm(_superimpose(points, target) - target, axis=2)
    return np.asarray(distances.mean(axis=0))
