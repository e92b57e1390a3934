"""What each panel of a plate shows, once its source has been looked up."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from morpho_core.model.plate import Panel
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item

from ...scenes.scene import Slider
from ...tasks import load_task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .axis_shapes import AxisShapes
    from .chart_source import ChartSource
    from .pictures import Picture


@dataclass(frozen=True)
class ColorBar:
    """`panel_indices` are the panels whose colours it explains."""

    title: str
    colormap: str
    limits: tuple[float, float]
    panel_indices: tuple[int, ...] = ()


@dataclass(frozen=True)
class PanelOptions:
    """What the editor can offer for a panel."""

    has_directions: bool = False
    is_anatomical: bool = False
    has_landmarks_on_surface: bool = False
    slider: Slider | None = None
    shape_styles: Sequence[str] = ()
    scan_landmark_count: int = 0


@dataclass(frozen=True)
class PanelContent:
    """A `chart`, a view's `pictures`, or the `problem` that prevents both.

    Attributes
    ----------
    description, conventions
        The panel's part of the caption: what it shows, and how that is drawn.
    notice
        Tells the user of anything that is not as requested.
    legend_signature
        Equal for charts whose legends are the same, and `None` without a legend.
    row_legend
        The legend that the charts of this panel's row share.
    unit
        That of a view's scale bar, or `None` if it has no scale.
    scale_group
        Equal for views that are drawn at one scale.
    """

    panel: Panel
    description: str = ""
    conventions: str = ""
    problem: str = ""
    notice: str = ""
    is_out_of_date: bool = False
    options: PanelOptions = PanelOptions()
    chart: ChartSource | None = None
    legend_signature: Hashable = None
    row_legend: Figure | None = None
    natural_size: tuple[float, float] = (80.0, 35.0)
    axis_shapes: AxisShapes | None = None
    pictures: Sequence[Picture] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    color_bar: ColorBar | None = None
    unit: str | None = None
    scale_group: int = 0
    has_scale_bar: bool = False


def list_focus_choices(item: Item) -> Sequence[str]:
    """Return the specimens of which the views and charts of `item` show one at a time."""
    if isinstance(item.value, Sample):
        return item.value.names
    return load_task(item.task).list_specimens(item.value) if item.task else ()
