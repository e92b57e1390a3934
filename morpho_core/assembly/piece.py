"""One piece of an assembly: its scan, which never changes, and where and how it was placed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.stored import Stored
from morpho_core.model.versioning import stored_as

from .transforms import is_reflection, transform_mesh, transform_points

# Projects store these names.
Method = Literal[
    "unplaced",
    "scanned",
    "fixed",
    "manual",
    "points",
    "fracture",
    "surface",
    "landmarks",
    "mirror",
    "midline",
    "candidate",
]
METHOD_LABELS: dict[Method, str] = {
    "unplaced": "Not placed",
    "scanned": "As scanned",
    "fixed": "Held fixed",
    "manual": "By hand",
    "points": "By point pairs",
    "fracture": "By its fracture",
    "surface": "On the reference",
    "landmarks": "By landmarks",
    "mirror": "On the mirror image",
    "midline": "Across the midline",
    "candidate": "Chosen candidate",
}


@dataclass(frozen=True, eq=False)
class Piece(Stored):
    """A scan with its `landmarks` (landmarks, 3) and their `status`, all in the scan's own frame.

    `transform` maps that frame to the assembly's. `reference` describes what it was placed on.
    Pieces with the same positive `group` move together. An unplaced piece has a `reason`, and may
    have `candidates` for `transform`, with relative `supports`.
    `cut_from` names the scan of which it is a part.
    """

    name: Annotated[str, stored_as("name")]
    mesh: Annotated[Mesh, stored_as("mesh")]
    landmarks: Annotated[FloatArray, stored_as("landmarks")]
    status: Annotated[IntArray, stored_as("status")]
    transform: Annotated[FloatArray, stored_as("transform")] = field(
        default_factory=lambda: np.eye(4)
    )
    method: Annotated[Method, stored_as("method")] = "scanned"
    reference: Annotated[str, stored_as("reference")] = ""
    expected_error: Annotated[float | None, stored_as("expected_error")] = None
    group: Annotated[int, stored_as("group")] = 0
    is_locked: Annotated[bool, stored_as("locked")] = False
    cut_from: Annotated[str, stored_as("cut_from")] = ""
    reason: Annotated[str, stored_as("reason")] = ""
    candidates: Annotated[FloatArray, stored_as("candidates")] = field(
        default_factory=lambda: np.empty((0, 4, 4))
    )
    supports: Annotated[FloatArray, stored_as("supports")] = field(
        default_factory=lambda: np.empty(0)
    )

    @property
    def is_placed(self) -> bool:
        return self.method != "unplaced"

    @property
    def is_loose(self) -> bool:
        """Whether automatic placement may move it."""
        return self.method in ("unplaced", "scanned") and not self.is_locked

    @property
    def is_mirrored(self) -> bool:
        """Whether it is a mirrored copy, and so an estimate of bone that is missing."""
        return is_reflection(self.transform)

    @cached_property
    def posed_mesh(self) -> Mesh:
        return transform_mesh(self.transform, self.mesh)

    @property
    def posed_landmarks(self) -> FloatArray:
        return transform_points(self.transform, self.landmarks)

    def apply_motion(
        self,
        motion: FloatArray,
        method: Method,
        expected_error: float | None = None,
        reference: str = "",
    ) -> Piece:
        """Return the piece moved by `motion`, in the assembly's frame, with a new record."""
        return replace(
            self.without_candidates(),
            transform=motion @ self.transform,
            method=method,
            expected_error=expected_error,
            reference=reference,
            reason="",
        )

    def without_candidates(self) -> Piece:
        if not len(self.candidates):
            return self
        return replace(self, candidates=self.candidates[:0], supports=self.supports[:0])
