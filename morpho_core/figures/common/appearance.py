"""The styles under which figures are being drawn. It does not import matplotlib."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from morpho_core.model.sample import Sample
from morpho_core.model.styles import FigureStyle, GroupStyle

from .colors import BLUE, GREY
from .group_styles import ResolvedGroupStyle, complete_group_styles

NO_GROUP_LABEL = "No group"


@dataclass(frozen=True)
class Appearance:
    """All that decides how a chart looks. `samples` supply the columns that `style` names."""

    style: FigureStyle = field(default_factory=FigureStyle)
    groups: Mapping[str, GroupStyle] = field(default_factory=dict)
    samples: tuple[Sample, ...] = ()


@dataclass
class Drawing:
    """An `appearance`, and the record of what one figure did with it.

    Attributes
    ----------
    groups
        The styles of the groups that were drawn, by label.
    options
        The fields of `FigureStyle` that have an effect on the figure.
    automatic_values
        The values that unset fields took.
    axis_names
        The axes among which `x_axis` and `y_axis` choose.
    columns
        The columns among which `color_by` and `symbol_by` choose.
    plotted_groups
        The labels among which `label_group` chooses.
    font_families
        The installed fonts that stand for `font_family`, if it is set.
    size_mm
        The final width and height.
    notes
        What could not be drawn as requested, by field.
    descriptions
        Sentences for a caption.
    """

    appearance: Appearance = field(default_factory=Appearance)
    groups: dict[str, ResolvedGroupStyle] = field(default_factory=dict)
    options: set[str] = field(default_factory=set)
    automatic_values: dict[str, object] = field(default_factory=dict)
    axis_names: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    plotted_groups: tuple[str, ...] = ()
    font_families: tuple[str, ...] = ()
    size_mm: tuple[float, float] = (0, 0)
    notes: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

    @property
    def style(self) -> FigureStyle:
        return self.appearance.style


_drawing: ContextVar[Drawing | None] = ContextVar("drawing", default=None)


@contextmanager
def use_appearance(appearance: Appearance | None = None) -> Iterator[Drawing]:
    """Apply `appearance` in this thread. `None` keeps the current one, or else the defaults."""
    drawing = Drawing(appearance) if appearance else get_drawing()
    token = _drawing.set(drawing)
    try:
        yield drawing
    finally:
        _drawing.reset(token)


def get_drawing() -> Drawing:
    return _drawing.get() or Drawing()


def get_group_styles(labels: Iterable[str]) -> dict[str, ResolvedGroupStyle]:
    """Return the current style of each label, in order of position. An empty label is last."""
    drawing, labels = get_drawing(), list(dict.fromkeys(labels))
    styles = complete_group_styles(labels, drawing.appearance.groups, drawing.appearance.samples)
    drawing.groups |= styles
    if "" in labels:
        name, color = (NO_GROUP_LABEL, GREY) if styles else ("All", BLUE)
        styles[""] = ResolvedGroupStyle(name, color, "circle", False, len(styles))
    return styles


def get_group_name(label: str) -> str:
    """Return the display name of the group `label`, and record whether it is italic."""
    if not label:
        return ""
    drawing = get_drawing()
    return (drawing.groups.get(label) or get_group_styles([label])[label]).name


def get_group_names(labels: Iterable[str]) -> list[str]:
    labels = list(labels)
    styles = get_group_styles(labels)
    return [styles[label].name if label else "" for label in labels]


def select_colormap(diverging_name: str) -> str:
    """Return `diverging_name`, or in greyscale a map whose two ends still differ."""
    return "Greys" if get_drawing().style.greyscale else diverging_name
