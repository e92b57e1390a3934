"""What a placement method takes and returns. A body is a piece, or a group that moves as one."""

from dataclasses import dataclass, field

import numpy as np

from morpho_core.model.arrays import FloatArray


@dataclass(frozen=True)
class Placement:
    """The motion of one body from its present pose, or `None` if it is left unplaced.

    `expected_error` is the RMS distance of its surface from its true position. An unplaced body has
    a `reason`, and may have `candidates` (k, 4, 4), best first, with relative `supports`.
    """

    transform: FloatArray | None
    expected_error: float = np.nan
    reason: str = ""
    candidates: FloatArray = field(default_factory=lambda: np.empty((0, 4, 4)))
    supports: FloatArray = field(default_factory=lambda: np.empty(0))
