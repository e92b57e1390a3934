"""What the 3D view shows, as plain data. The window and the image export both draw it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from morpho_core.figures.common.colors import BLUE, BONE, GREY
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import Anatomy
from morpho_core.model.table import SelectionKey

# The axes of a collection's common frame: seen from the top, x runs to the right and y upward.
UPRIGHT_AXES = np.diag([-1.0, -1, 1])


@dataclass(frozen=True)
class ColorScale:
    """One value for each vertex, face or point. The layers of a scene share one colour bar."""

    values: FloatArray
    title: str
    limits: tuple[float, float] | None = None
    colormap: str = "viridis"


# A color name, a scale, or RGB from 0 to 1 for each vertex, face or point.
Color = str | ColorScale | FloatArray


@dataclass(frozen=True, kw_only=True)
class _Named:
    """Layers with one `name` are one object, which the user can style or hide.

    The default is the legend's label for the layer's color. An `opacity` of 0 hides a layer.
    """

    name: str = ""


@dataclass(frozen=True)
class Surface(_Named):
    """A triangle mesh. A click on it selects `key`.

    `scan_colors` are the scan's own (vertices, 3) uint8 colors. They replace `color`, which must
    then be a name, unless the user turns them off. Clicks pass through a surface that is not
    `is_pickable`.
    """

    vertices: FloatArray
    faces: IntArray
    color: Color = BONE
    opacity: float = 1.0
    key: SelectionKey | None = None
    scan_colors: IntArray | None = None
    is_pickable: bool = True

    @classmethod
    def from_mesh(cls, mesh: Mesh) -> Self:
        """Return the surface of `mesh`, ignoring a uniform color as an exporter's default."""
        colors = mesh.colors
        if colors is not None and (colors == colors[:1]).all():
            colors = None
        return cls(mesh.vertices, mesh.faces, scan_colors=colors, name="Bone")


@dataclass(frozen=True)
class Points(_Named):
    """Spheres at (n, 2 or 3) positions, of a `size` relative to the usual landmark's."""

    positions: FloatArray
    color: Color = BLUE
    keys: Sequence[SelectionKey] = ()
    size: float = 1.0
    opacity: float = 1.0


@dataclass(frozen=True)
class Ellipsoids(_Named):
    """`semi_axes` is (n, d, d), an axis in each row."""

    centers: FloatArray
    semi_axes: FloatArray
    color: str
    opacity: float = 0.5


@dataclass(frozen=True)
class Lines(_Named):
    """`segments` is (n, 2, d). No surface hides lines that are `on_top`."""

    segments: FloatArray
    color: str = GREY
    width: float = 1.5
    on_top: bool = False
    opacity: float = 1.0


@dataclass(frozen=True)
class Labels(_Named):
    """Text at `positions`. If `optional`, it is visible only with View ▸ Landmark names."""

    positions: FloatArray
    texts: Sequence[str]
    optional: bool = False


SceneObject = Surface | Points | Ellipsoids | Lines
Layer = SceneObject | Labels


@dataclass(frozen=True)
class Plane:
    """The points `p` with `p @ normal == offset`. As a clipping plane, it hides greater values."""

    normal: FloatArray
    offset: float


@dataclass(frozen=True)
class GalleryItem:
    """A surface with any `points` on it. `note` is written under `label`."""

    mesh: Mesh
    label: str
    color: Color = BONE
    points: Sequence[Points | Lines] = ()
    note: str = ""


@dataclass(frozen=True)
class Gallery:
    """The `items` of a scene, whose layers lay them out in the plane of a camera's `frame`.

    The scene's labels are centred on their positions.
    """

    items: Sequence[GalleryItem]
    focus: str = ""
    frame: FloatArray | None = None


@dataclass(frozen=True)
class Scene:
    """The layers of one view. The camera is kept between scenes with the same `subject`.

    The rows of `axes` point to the specimen's left, back and top; the default is x, y and z. `view`
    is the initial standard view. `unit` labels the scale bar: "" for data units, `None` for no bar.
    `orientation` identifies the user's setting that gave `axes`, or is "" if they are estimated.

    The sample's orientation replaces `axes` if the scene has either `anatomy`, the one specimen or
    mean shape that it shows, or `to_common_frame`, the rotation from its coordinates to those in
    which a collection is aligned. `italic_texts` are the legend entries and labels in italics.
    """

    layers: Sequence[Layer] = ()
    subject: str = ""
    unit: str | None = None
    legend: Mapping[str, str] = field(default_factory=dict)
    axes: FloatArray | None = None
    view: str = "oblique"
    anatomy: Anatomy | None = None
    to_common_frame: FloatArray | None = None
    orientation: str = ""
    gallery: Gallery | None = None
    notes: Sequence[str] = ()
    italic_texts: frozenset[str] = frozenset()
    clipping_plane: Plane | None = None

    @property
    def camera_key(self) -> str:
        """The scenes of an item that have the same key share a saved camera."""
        is_specimen = self.anatomy or (self.to_common_frame is not None and not self.gallery)
        return f"anatomy, {self.view}" if is_specimen else self.subject

    @property
    def is_anatomical(self) -> bool:
        """Whether the user has set the axes, so that a caption may name the standard views."""
        return bool(self.orientation)

    def get_axes(self) -> FloatArray:
        return np.eye(3) if self.axes is None else self.axes


@dataclass(frozen=True)
class Slider:
    """If `is_discrete`, the values are whole numbers, such as pages."""

    title: str
    low: float = 0.0
    high: float = 1.0
    start: float = 0.0
    is_discrete: bool = False


@dataclass(frozen=True)
class View:
    """An entry of the view selector. `build` runs on a worker, with the slider's value or 0.

    Projects store `key`, which defaults to `title`: when rewording one, pass the former title.
    `caption` describes it in a plate's caption, as a phrase with no full stop.
    """

    title: str
    build: Callable[[float], Scene]
    slider: Slider | None = None
    key: str = ""
    caption: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or self.title)
