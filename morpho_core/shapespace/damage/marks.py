"""The user's corrections of detected damage: brush strokes, kept in a column of the sample.

A cell lists spheres in the scan's coordinates, as "damaged x y z radius; intact x y z radius".
A later sphere overrides an earlier one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_centers, compute_lengths

MARKS_COLUMN = "Damage marks"
_LABELS = ("intact", "damaged")


@dataclass(frozen=True)
class DamageMark:
    is_damaged: bool
    center: FloatArray
    radius: float


def parse_marks(scans: Sample, index: int) -> list[DamageMark]:
    """Return the marks of the specimen at `index`, in the order in which they were painted."""
    cells, marks = scans.columns.get(MARKS_COLUMN), []
    for entry in filter(str.strip, cells[index].split(";") if cells else ()):
        label, *tokens = entry.lower().split()
        try:
            x, y, z, radius = map(float, tokens)
            marks.append(DamageMark(bool(_LABELS.index(label)), np.array([x, y, z]), radius))
        except ValueError:
            raise MorphoError(
                f"The column “{MARKS_COLUMN}” has “{entry.strip()}” for {scans.names[index]}; "
                "expected “damaged” or “intact”, then x, y, z and a radius. Empty the cell, and "
                "paint the scan again."
            ) from None
    return marks


def append_marks(scans: Sample, index: int, marks: Sequence[DamageMark]) -> Sample:
    """Return `scans` with `marks` added to those of the specimen at `index`."""
    cells = list(scans.columns.get(MARKS_COLUMN, ("",) * len(scans)))
    entries = [
        " ".join([_LABELS[mark.is_damaged], *(f"{x:.7g}" for x in (*mark.center, mark.radius))])
        for mark in marks
    ]
    cells[index] = "; ".join(filter(None, [cells[index].strip(), *entries]))
    return scans.with_column(MARKS_COLUMN, cells)


def find_marked_faces(mesh: Mesh, marks: Sequence[DamageMark]) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the faces that are marked as damaged, and as intact."""
    centers, states = compute_face_centers(mesh), np.zeros(len(mesh.faces), np.int8)
    for mark in marks:
        states[compute_lengths(centers - mark.center) <= mark.radius] = 1 if mark.is_damaged else -1
    return states > 0, states < 0
