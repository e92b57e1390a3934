"""Generalised Procrustes analysis as a step of its own, with its outliers."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.landmarks.procrustes import gpa
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.groups import index_groups
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.settings import Settings
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.model.versioning import stored_as

from .common.result import ROHLF_AND_SLICE
from .common.selection import MIN_SPECIMENS

# A smaller group is measured from the consensus of the whole sample.
_MIN_GROUP_SIZE = 5


class SuperimpositionSettings(Settings):
    """A superimposition has no settings."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Superimposition(Result):
    """The result of `superimpose_sample`.

    `sample` holds the Procrustes coordinates, at unit centroid size. `distances` are from each
    specimen to the mean of its group, or else to the `consensus`.
    """

    kind: ClassVar[str] = "superimposition"

    settings: Annotated[SuperimpositionSettings, stored_as("settings")]
    sample: Annotated[Sample, stored_as("sample")]
    consensus: Annotated[FloatArray, stored_as("consensus")]
    centroid_sizes: Annotated[FloatArray, stored_as("centroid_sizes")]
    unit: Annotated[str, stored_as("unit")]
    distances: Annotated[FloatArray, stored_as("distances")]
    outlier_mask: Annotated[BoolArray, stored_as("outliers")]

    @cached_property
    def consensus_sample(self) -> Sample:
        return Sample(self.consensus[None], ("Consensus",), self.sample.scheme)

    def headline(self) -> str:
        specimens = format_count(len(self.sample), "specimen")
        outliers = format_list(compress(self.sample.names, self.outlier_mask), 3)
        return f"{specimens} superimposed; unusually far from the mean: {outliers or 'none'}."

    def explain_result(self) -> str:
        return "A distant specimen may be misdigitised, or only unusual. The Checks tab can tell."

    def tabulate_specimens(self) -> Table:
        sample = self.sample
        columns = {
            "Specimen": sample.names,
            "Group": sample.groups,
            append_unit("Centroid size", self.unit): self.centroid_sizes.tolist(),
            "Procrustes distance": self.distances.tolist(),
            "Outlier": ["yes" if is_outlier else "" for is_outlier in self.outlier_mask],
            "Estimated landmarks": sample.estimated_mask.sum(axis=1).tolist(),
        }
        rows = list(zip(*columns.values(), strict=True))
        return Table(
            "Sizes and distances", list(columns), rows, list(map(SelectionKey, sample.names))
        )

    def tabulate_consensus(self) -> Table:
        rows = list(zip(self.sample.scheme.names, *self.consensus.T.tolist(), strict=True))
        return Table("Consensus", ["Landmark", *"xyz"[: self.sample.dimensions]], rows)

    def tables(self) -> list[Table]:
        return [self.tabulate_specimens(), self.tabulate_consensus()]

    def describe_procedure(self) -> str:
        sample = self.sample
        text = (
            f"The {sample.landmark_count:,} landmarks of {format_count(len(sample), 'specimen')} "
            "were superimposed by generalised Procrustes analysis (Rohlf and Slice 1990), at unit "
            "centroid size. Outliers were those whose distance from the mean exceeded the upper "
            "quartile by 1.5 interquartile ranges, within each group of at least "
            f"{_MIN_GROUP_SIZE} complete specimens, and otherwise in the whole sample."
        )
        if names := list(compress(sample.names, ~sample.complete)):
            text += f" {format_list(names)}, with estimated landmarks, had no part in any mean."
        return " ".join([text, *self.warnings])

    def list_citations(self) -> list[str]:
        return [ROHLF_AND_SLICE]


def superimpose_sample(sample: Sample | ArrayLike) -> Superimposition:
    """Superimpose a sample (Rohlf and Slice 1990), and find its outliers by Procrustes distance.

    Parameters
    ----------
    sample : Sample or array_like of shape (specimens, landmarks, 2 or 3)
        Specimens with missing landmarks are left out and named. Those with estimated landmarks are
        fitted to the consensus of the others.

    Returns
    -------
    Superimposition
        With the aligned `sample`, `consensus`, `centroid_sizes`, `distances` and `outlier_mask`.
    """
    given = as_sample(sample)
    if given.landmark_count < 3 or given.complete.sum() < MIN_SPECIMENS:
        raise MorphoError(
            f"There are {int(given.complete.sum())} complete specimens of {given.landmark_count} "
            f"landmarks; expected at least {MIN_SPECIMENS} specimens of 3 landmarks."
        )
    has_gap = given.missing.any(axis=1)
    used = given.select(~has_gap)
    fit = gpa(used)
    distances, outlier_mask = _measure_distances(fit.aligned, used.complete)
    for rows in index_groups(used.groups).values():
        if used.complete[rows].sum() >= _MIN_GROUP_SIZE:
            distances[rows], outlier_mask[rows] = _measure_distances(
                fit.aligned[rows], used.complete[rows]
            )
    names = format_list(compress(given.names, has_gap))
    return Superimposition(
        settings=SuperimpositionSettings(),
        inputs=get_fingerprints(sample=given),
        warnings=(f"Left out, for missing landmarks: {names}.",) if names else (),
        sample=replace(
            used,
            coordinates=fit.aligned,
            masked_coordinates=None,
            meshes=(),
            photographs=(),
            unit="",
            frame="",
        ),
        consensus=fit.consensus,
        centroid_sizes=fit.centroid_sizes,
        unit=given.unit,
        distances=distances,
        outlier_mask=outlier_mask,
    )


def _measure_distances(shapes: FloatArray, is_complete: BoolArray) -> tuple[FloatArray, BoolArray]:
    distances = np.linalg.norm(shapes - shapes[is_complete].mean(axis=0), axis=(1, 2))
    lower, upper = np.quantile(distances[is_complete], (0.25, 0.75))
    return distances, distances > upper + 1.5 * (upper - lower)
