"""A sample's anatomical orientation. It only sets the direction of views."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from .arrays import FloatArray
from .mesh import Mesh
from .stored import Stored
from .versioning import stored_as

type PlaneKind = Literal["horizontal", "sagittal", "coronal"]


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A specimen or a mean shape. `landmarks` is (landmarks, 3), with NaN where one is missing."""

    landmarks: Annotated[FloatArray, stored_as("landmarks")]
    landmark_names: Annotated[tuple[str, ...], stored_as("landmark_names")] = ()
    mesh: Annotated[Mesh | None, stored_as("mesh")] = None


@dataclass(frozen=True, eq=False)
class AnatomicalOrientation(Stored):
    """The `axes` of a `reference` specimen, from which every other specimen's are found.

    The rows of `axes` point to its left, back and top. If they were set by the three landmarks
    called `plane_landmarks`, each specimen that has these is oriented by its own.
    """

    kind: ClassVar[str] = "orientation"

    reference: Annotated[Anatomy, stored_as("reference")]
    axes: Annotated[FloatArray, stored_as("axes")]
    plane_kind: Annotated[PlaneKind, stored_as("plane_kind")] = "horizontal"
    plane_landmarks: Annotated[tuple[str, ...], stored_as("plane_landmarks")] = ()
