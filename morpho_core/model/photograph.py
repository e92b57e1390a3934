"""A specimen's photograph, and its scale."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import numpy as np

from .arrays import FloatArray, IntArray
from .stored import Stored
from .versioning import stored_as


@dataclass(frozen=True, eq=False)
class Photograph(Stored):
    """A photograph as its encoded file. It is immutable.

    Pixel positions are measured from the bottom left corner, with y up.

    Parameters
    ----------
    file_name : str
        The file's name, relative to the directory that was opened.
    data : (bytes,) array of uint8, optional
        The file's content. It is empty if a TPS file names an image that was not found.
    width, height : int, optional
        In pixels, as the photograph is displayed.
    orientation : int, optional
        The EXIF orientation, from 1 to 8, that is applied for display.
    scale : float, optional
        The length of one pixel in the sample's unit, or 0 if it is unknown.
    ruler : tuple of float, optional
        The pixel positions x1, y1, x2 and y2 between which the scale was measured.
    withheld_names : tuple of str, optional
        The names of the rows of `withheld_points`.
    withheld_points : (landmarks, 2) array, optional
        The pixel positions of a specimen that has no scale in a sample that has one. They are
        kept out of the sample's coordinates, where they would pass for lengths.
    """

    kind: ClassVar[str] = "photograph"

    file_name: Annotated[str, stored_as("file_name")]
    data: Annotated[IntArray, stored_as("data")] = field(
        default_factory=lambda: np.empty(0, np.uint8), repr=False
    )
    width: Annotated[int, stored_as("width")] = 0
    height: Annotated[int, stored_as("height")] = 0
    orientation: Annotated[int, stored_as("orientation")] = 1
    scale: Annotated[float, stored_as("scale")] = 0.0
    ruler: Annotated[tuple[float, ...], stored_as("ruler")] = ()
    withheld_names: Annotated[tuple[str, ...], stored_as("withheld_names")] = ()
    withheld_points: Annotated[FloatArray | None, stored_as("withheld_points")] = None

    @property
    def has_image(self) -> bool:
        return self.data.size > 0
