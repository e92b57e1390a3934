"""The stored state of an item's 3D views. No analysis reads it."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from .stored import Stored
from .versioning import stored_as

type Vector = tuple[float, ...]
type Superimposition = Literal["landmarks", "surface", "none"]


@dataclass(frozen=True)
class Viewpoint:
    """A camera: either a standard `direction`, fitted to the scene, or a free one.

    A free camera has a `frame`, whose rows point right, up and toward the viewer, a `center` and
    a `half_height` in data units. They are valid for the scene of `subject`, whose anatomical
    axes were `axes`. Another subject is seen from the same anatomical direction.
    """

    direction: Annotated[str, stored_as("direction")] = ""
    frame: Annotated[tuple[Vector, ...], stored_as("frame")] = ()
    center: Annotated[Vector, stored_as("center")] = ()
    half_height: Annotated[float, stored_as("half_height")] = 1.0
    subject: Annotated[str, stored_as("subject")] = ""
    axes: Annotated[tuple[Vector, ...], stored_as("axes")] = ()


@dataclass(frozen=True)
class DisplayOptions:
    """The toggles of the 3D view. Without `is_perspective`, the projection is orthographic."""

    show_names: Annotated[bool, stored_as("names")] = False
    see_through: Annotated[bool, stored_as("see_through")] = False
    show_scan_colors: Annotated[bool, stored_as("scan_colors")] = True
    is_perspective: Annotated[bool, stored_as("perspective")] = False


@dataclass(frozen=True)
class ViewPosition:
    """One picture of an item: a view's key, the focus specimen, a slider value and a camera.

    A `view` of "" is the item's first. A field that is `None` takes the item's saved value.
    """

    view: Annotated[str, stored_as("view")] = ""
    focus: Annotated[str, stored_as("focus")] = ""
    slider: Annotated[float | None, stored_as("slider")] = None
    viewpoint: Annotated[Viewpoint | None, stored_as("viewpoint")] = None
    options: Annotated[DisplayOptions | None, stored_as("options")] = None


@dataclass(frozen=True, eq=False)
class ViewNavigation(Stored):
    """How an item was last viewed: `sliders` by view key, and `viewpoints` by camera key."""

    kind: ClassVar[str] = "view-navigation"

    view: Annotated[str, stored_as("view")] = ""
    focus: Annotated[str, stored_as("focus")] = ""
    sliders: Annotated[dict[str, float], stored_as("sliders")] = field(default_factory=dict)
    viewpoints: Annotated[dict[str, Viewpoint], stored_as("viewpoints")] = field(
        default_factory=dict
    )
    options: Annotated[DisplayOptions, stored_as("options")] = DisplayOptions()


@dataclass(frozen=True)
class ObjectStyle:
    """Overrides for one object. `size` multiplies the size of points or the width of lines."""

    is_visible: Annotated[bool, stored_as("visible")] = True
    color: Annotated[str | None, stored_as("color")] = None
    opacity: Annotated[float | None, stored_as("opacity")] = None
    size: Annotated[float, stored_as("size")] = 1.0


@dataclass(frozen=True)
class ClippingPlane:
    """Hides the surfaces on the side to which `normal`, in anatomical axes, points.

    `fraction` is the part of the scene's extent along `normal` that is hidden.
    """

    normal: Annotated[Vector, stored_as("normal")]
    fraction: Annotated[float, stored_as("fraction")] = 0.5


@dataclass(frozen=True)
class SpecimenRef:
    """A specimen, by the id of its sample's item and its own name."""

    item: Annotated[str, stored_as("item")]
    specimen: Annotated[str, stored_as("specimen")]


@dataclass(frozen=True)
class OverlaySettings:
    """The specimens that are drawn over the displayed one. A distance map is to the first."""

    specimens: Annotated[tuple[SpecimenRef, ...], stored_as("specimens")] = ()
    superimposition: Annotated[Superimposition, stored_as("superimposition")] = "landmarks"
    match_size: Annotated[bool, stored_as("match_size")] = False
    show_distances: Annotated[bool, stored_as("distances")] = False


@dataclass(frozen=True)
class Ruler:
    """A straight line between two points, in the coordinates of the scene of `subject`."""

    subject: Annotated[str, stored_as("subject")]
    start: Annotated[Vector, stored_as("start")]
    end: Annotated[Vector, stored_as("end")]


@dataclass(frozen=True, eq=False)
class ViewStyle(Stored):
    """What all the 3D views of an item share. `objects` is keyed by object name."""

    kind: ClassVar[str] = "view-style"

    objects: Annotated[dict[str, ObjectStyle], stored_as("objects")] = field(default_factory=dict)
    clipping_plane: Annotated[ClippingPlane | None, stored_as("clipping_plane")] = None
    overlay: Annotated[OverlaySettings, stored_as("overlay")] = OverlaySettings()
    warped_scan: Annotated[SpecimenRef | None, stored_as("warped_scan")] = None
    rulers: Annotated[tuple[Ruler, ...], stored_as("rulers")] = ()
