"""The base result of sliding and retrodeformation: a sample before and after the adjustment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey, Table, append_unit
from morpho_core.model.versioning import stored_as


@dataclass(frozen=True, eq=False, kw_only=True)
class Adjustment(Result):
    """`adjusted_rows` lists the specimens that were moved. The others are unchanged."""

    before: Annotated[Sample, stored_as("before")]
    sample: Annotated[Sample, stored_as("sample")]
    adjusted_rows: Annotated[IntArray, stored_as("treated")]

    @cached_property
    def movement(self) -> FloatArray:
        """(specimens, landmarks): the distance moved, or NaN where a landmark was missing."""
        distances: FloatArray = np.linalg.norm(
            self.sample.coordinates - self.before.coordinates, axis=2
        )
        return distances

    def tabulate_movement(self, specimen: int) -> Table:
        sample = self.sample
        present_indices = np.flatnonzero(~self.before.missing[specimen]).tolist()
        axes = "xyz"[: sample.dimensions]
        titles = ["Moved", *(f"{axis} {when}" for when in ("before", "after") for axis in axes)]
        values = np.column_stack(
            [
                self.movement[specimen],
                self.before.coordinates[specimen],
                sample.coordinates[specimen],
            ]
        ).tolist()
        return Table(
            "Movement",
            ("Landmark", *(append_unit(title, sample.unit) for title in titles)),
            [(sample.scheme.names[index], *values[index]) for index in present_indices],
            [SelectionKey(sample.names[specimen], index) for index in present_indices],
        )


def require_any_success(failures: list[str], sample: Sample) -> None:
    """Raise `MorphoError` with the first of `failures` if every specimen has failed."""
    if len(failures) < len(sample):
        return
    message = failures[0]
    if len(failures) > 1:
        message += f" The same goes for {format_count(len(failures) - 1, 'other')}."
    raise MorphoError(message)
