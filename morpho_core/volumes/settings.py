"""The settings of a surface extraction."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from morpho_core.model.arrays import IntArray
from morpho_core.model.settings import Settings, declare_setting

MAX_PARTS = 16
# The part number of a seed on material to remove.
DROPPED_PART = 0


class ExtractionSettings(Settings):
    """What to extract from a CT volume. x, y and z are the column, row and slice, from 0."""

    threshold: float | None = declare_setting(
        "threshold",
        None,
        "Threshold",
        "The lowest grey value of the specimen. By default, the half maximum height of its edges.",
    )
    surface: Literal["all", "outer", "endocast", "tissues"] = declare_setting(
        "surface",
        "all",
        "Extract",
        "Every surface of the bone; its outside, with the cavities filled; the cast of its largest "
        "cavity; or the enamel and dentine of teeth.",
        labels={
            "all": "Inner and outer surfaces",
            "outer": "Outer surface only",
            "endocast": "Endocast",
            "tissues": "Enamel and dentine",
        },
    )
    enamel_threshold: float | None = declare_setting(
        "enamel_threshold",
        None,
        "Enamel threshold",
        "The lowest grey value of enamel. By default, halfway between dentine and enamel.",
        when={"surface": ("tissues",)},
    )
    pieces: Literal["all", "largest", "split"] = declare_setting(
        "pieces",
        "all",
        "Separate pieces",
        "What to do with pieces that do not touch. Seeds on pieces to keep take precedence.",
        labels={
            "all": "Keep all, as one scan",
            "largest": "Keep the largest",
            "split": "One specimen each (tray)",
        },
        when={"surface": ("all", "outer", "tissues")},
    )
    min_specimen_percent: float = declare_setting(
        "min_specimen_percent",
        5.0,
        "Smallest specimen",
        "Pieces with less than this percentage of the largest one's volume are left out.",
        unit="%",
        ge=0.1,
        le=100,
        when={"pieces": ("split",), "surface": ("all", "outer", "tissues")},
    )
    max_hole_size: float = declare_setting(
        "max_hole_size",
        0.0,
        "Close holes up to",
        "Holes, pores and cracks up to this width are closed. 0 closes none.",
        unit="mm",
        ge=0,
    )
    min_piece_voxels: int = declare_setting(
        "min_piece_voxels",
        20,
        "Remove specks below",
        "Isolated pieces and closed pores with a smaller volume are removed as noise.",
        unit="voxels",
        ge=0,
        advanced=True,
    )
    binning: int | None = declare_setting(
        "binning",
        None,
        "Binning",
        "Average this many voxels along each axis, for less noise and a smaller surface. By "
        "default 1, unless the surface would have over 40 million faces.",
        ge=1,
        le=32,
        advanced=True,
    )
    crop: tuple[int, ...] = declare_setting(
        "crop",
        (),
        "Crop",
        "The first and last x, the first and last y, and the first and last z to use.",
        unset="None",
    )
    seeds: tuple[int, ...] = declare_setting(
        "seeds",
        (),
        "Seeds",
        f"Four numbers for each seed: its part, then x, y and z. Each part from 1 to {MAX_PARTS} "
        "becomes a specimen, and part 0 is removed.",
        unset="None",
    )

    @model_validator(mode="after")
    def _check_indices(self) -> Self:
        if self.crop and (len(self.crop) != 6 or (np.diff(self.crop)[::2] < 1).any()):
            raise ValueError(
                f"The crop is {self.crop}; expected six indices, with each last above its first"
            )
        if len(self.seeds) % 4 or not all(0 <= part <= MAX_PARTS for part in self.seeds[::4]):
            raise ValueError(f"Each seed needs a part from 0 to {MAX_PARTS}, then x, y and z")
        return self

    def get_crop_box(self) -> IntArray | None:
        """Return the (3, 2) first and last slice, row and column, or `None` without a crop."""
        return np.reshape(self.crop, (3, 2))[::-1] if self.crop else None

    def get_seeds(self) -> tuple[IntArray, IntArray]:
        """Return the (seeds,) parts and the (seeds, 3) slice, row and column indices."""
        rows = np.array(self.seeds, np.int64).reshape(-1, 4)
        return rows[:, 0], rows[:, :0:-1]
