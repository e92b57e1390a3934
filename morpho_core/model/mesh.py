"""A triangle mesh."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from .arrays import FloatArray, IntArray, freeze_array
from .errors import MorphoError
from .stored import Stored
from .versioning import stored_as

_KEY_VERTEX_COUNT = 64


@dataclass(frozen=True, eq=False)
class Mesh(Stored):
    """A triangle mesh. It is immutable.

    Parameters
    ----------
    vertices : (vertices, 3) array
        Positions, in `unit`.
    faces : (faces, 3) array of int
        Vertex indices, from 0.
    name : str, optional
        The specimen's name.
    unit, frame : str, optional
        Such as "mm" and "LPS", or "" when unknown.
    notes : sequence of str, optional
        The assumptions made in reading the mesh.
    colors : (vertices, 3) array of int, optional
        Red, green and blue, from 0 to 255.
    """

    kind: ClassVar[str] = "mesh"

    vertices: Annotated[FloatArray, stored_as("vertices")]
    faces: Annotated[IntArray, stored_as("faces")]
    name: Annotated[str, stored_as("name")] = ""
    unit: Annotated[str, stored_as("unit")] = ""
    frame: Annotated[str, stored_as("frame")] = ""
    notes: Annotated[tuple[str, ...], stored_as("notes")] = ()
    colors: Annotated[IntArray | None, stored_as("colors")] = None

    def __post_init__(self) -> None:
        self._set_field("vertices", freeze_array(self.vertices, np.float64))
        self._set_field("faces", freeze_array(self.faces, np.int32))
        label = self.name or "The mesh"
        if self.vertices.shape[1:] != (3,) or self.faces.shape[1:] != (3,):
            raise MorphoError(
                f"{label}: vertices have shape {self.vertices.shape} and faces {self.faces.shape}; "
                "expected three columns in each."
            )
        vertex_count = len(self.vertices)
        for index in (self.faces.min(), self.faces.max()) if self.faces.size else ():
            if not 0 <= index < vertex_count:
                raise MorphoError(
                    f"{label}: a face uses vertex index {index}; expected 0 to {vertex_count - 1}. "
                    "Export the scan again."
                )
        if self.colors is not None:
            self._set_field("colors", freeze_array(self.colors, np.uint8))
            if self.colors.shape != self.vertices.shape:
                raise MorphoError(
                    f"{label}: colors have shape {self.colors.shape}; "
                    f"expected {self.vertices.shape}."
                )


def get_geometry_key(mesh: Mesh) -> bytes:
    """Return a subsample of the vertices, equal for copies of a scan with any name or unit."""
    return mesh.vertices[:: 1 + len(mesh.vertices) // _KEY_VERTEX_COUNT].tobytes()
