"""How groups and figures look. No analysis reads these."""

from dataclasses import dataclass, field
from string import hexdigits
from typing import Annotated, ClassVar, Literal, Self

from pydantic import model_validator

from .settings import Settings, declare_setting
from .stored import Stored
from .versioning import stored_as

type Offset = tuple[float, float]
Symbol = Literal[
    "circle",
    "square",
    "triangle",
    "diamond",
    "triangle-down",
    "plus",
    "cross",
    "triangle-left",
    "triangle-right",
    "pentagon",
    "hexagon",
    "star",
]
JOURNAL_WIDTHS_MM = {85: "one column", 114: "1.5 columns", 174: "two columns"}
BASE_FONT_SIZE = 8.0
MAX_SELECTABLE_AXES = 10
# The fields of `FigureStyle` that mean the same in every chart.
_GENERAL_FIELDS = ("font_family", "font_size", "title_size", "marker_size", "greyscale", "width_mm")


class GroupStyle(Settings):
    """How one group looks in every figure. A field that is left unset gets a default.

    Parameters
    ----------
    name : str, optional
        The name that figures show. The default is the group's label in the data.
    color : str, optional
        As "#RRGGBB". The default is the next colour of a colour-blind-safe palette.
    symbol : str, optional
        "circle", "square", "triangle", "diamond", "triangle-down", "plus", "cross",
        "triangle-left", "triangle-right", "pentagon", "hexagon" or "star".
    italic : bool, optional
        By default, true for a name that clearly has a genus or a species in it. In such a name,
        other words stay upright, as in “early *Homo*”.
    position : int, optional
        The index in legends and along axes. Groups without one follow in alphabetical order.
    """

    name: str = declare_setting("name", "", "Name", "The name that figures show.")
    color: str = declare_setting("color", "", "Colour", "As #RRGGBB.")
    symbol: Symbol | None = declare_setting("symbol", None, "Symbol", "The marker's shape.")
    italic: bool | None = declare_setting("italic", None, "Italic", "Set the name in italics.")
    position: int | None = declare_setting("position", None, "Position", "The index in legends.")

    @model_validator(mode="after")
    def _check_color(self) -> Self:
        digits = self.color.removeprefix("#")
        is_hex = len(digits) == len(self.color) - 1 == 6 and not digits.strip(hexdigits)
        if self.color and not is_hex:
            raise ValueError(f"color is “{self.color}”; expected #RRGGBB, such as #0072B2")
        return self


class FigureStyle(Settings):
    """How one figure looks. A field that does not apply to a chart has no effect on it.

    Parameters
    ----------
    color_by, symbol_by : str, optional
        The title of a column of the sample, categorical or numeric. The default is the groups.
    outline : {"auto", "none", "hull", "ellipse"}, default "auto"
        Convex hulls, or 95% data ellipses.
    outline_fossils : bool, default False
        Include the projected and classified specimens in the outlines of their groups.
    uncertainty : bool, default True
        Draw the ellipse that holds 95% of each damaged specimen's plausible completions.
    labels : {"fossils", "none", "all", "groups", "members"}, default "fossils"
        Name the fossils and unknowns, nothing, every specimen, the groups, or the specimens of
        `label_group`. Fossils and unknowns are named with each of the last three.
    label_group : str, optional
        The group whose specimens are named.
    label_overrides : dict of str to bool, optional
        Whether each of these specimens is named, whatever `labels` is.
    label_offsets : dict of str to (float, float), optional
        The centre of each dragged label, in points from its anchor.
    x_axis, y_axis : int, optional
        The numbers of an ordination's plotted axes, from 1.
    x_min, x_max, y_min, y_max : float, optional
        The axes' limits.
    x_title, y_title, title : str, optional
        Replacements for the chart's own titles.
    show_title : bool, default True
        Whether a chart with one title shows it.
    legend : str, default "auto"
        "auto", "right", "top", "bottom", "none", or a corner inside the axes: "upper left",
        "upper right", "lower left" or "lower right".
    font_family : str, optional
        An installed font. The default is DejaVu Sans.
    font_size : float, default 8
        In points. Tick labels, legends and labels are slightly smaller.
    title_size : float, optional
        The size of all titles, in points.
    marker_size : int, default 100
        The markers' diameter, as a percentage of the chart's own.
    greyscale : bool, default False
        Use greys, symbols, dashes and hatching in place of colours.
    width_mm, height_mm : float, optional
        The size of the exported figure.
    """

    color_by: str = declare_setting(
        "color_by",
        "",
        "Colour by",
        "Any column of the sample. A column of numbers gets a colour scale.",
        source="column",
        unset="Group",
    )
    symbol_by: str = declare_setting(
        "symbol_by",
        "",
        "Symbol by",
        "Any column of the sample. A column of numbers is divided at its quartiles.",
        source="column",
        unset="Group",
    )
    outline: Literal["auto", "none", "hull", "ellipse"] = declare_setting(
        "outline",
        "auto",
        "Outline",
        "Drawn around each colour's specimens. An ellipse is expected to hold 95% of a normally "
        "distributed group.",
        labels={
            "auto": "Automatic",
            "none": "None",
            "hull": "Convex hulls",
            "ellipse": "95% ellipses",
        },
    )
    outline_fossils: bool = declare_setting(
        "outline_fossils",
        False,
        "Outline fossils too",
        "Include the projected and classified specimens in the outlines of their groups.",
    )
    uncertainty: bool = declare_setting(
        "uncertainty",
        True,
        "Uncertainty of fossils",
        "An ellipse holds 95% of each damaged specimen's plausible completions.",
    )
    labels: Literal["fossils", "none", "all", "groups", "members"] = declare_setting(
        "labels",
        "fossils",
        "Labels",
        "Labels are placed where they cover nothing. Drag one to move it. Double-click a "
        "specimen to add or remove its label.",
        labels={
            "fossils": "Fossils and unknowns",
            "none": "None",
            "all": "All specimens",
            "groups": "Group names",
            "members": "One group's specimens",
        },
    )
    label_group: str = declare_setting(
        "label_group",
        "",
        "Group",
        "The group whose specimens are named.",
        source="group",
        when={"labels": ("members",)},
        unset="Choose…",
    )
    label_overrides: dict[str, bool] = declare_setting(
        "label_overrides", {}, "Chosen labels", "Undo every double-click on a specimen or label."
    )
    label_offsets: dict[str, Offset] = declare_setting(
        "label_offsets", {}, "Moved labels", "Put dragged labels back."
    )
    x_axis: int | None = declare_setting("x_axis", None, "X axis", "The horizontal axis.", ge=1)
    y_axis: int | None = declare_setting("y_axis", None, "Y axis", "The vertical axis.", ge=1)
    x_min: float | None = declare_setting("x_min", None, "X from", "The left limit.")
    x_max: float | None = declare_setting("x_max", None, "X to", "The right limit.")
    y_min: float | None = declare_setting("y_min", None, "Y from", "The lower limit.")
    y_max: float | None = declare_setting("y_max", None, "Y to", "The upper limit.")
    x_title: str = declare_setting("x_title", "", "X title", "The horizontal axis's title.")
    y_title: str = declare_setting("y_title", "", "Y title", "The vertical axis's title.")
    title: str = declare_setting(
        "title", "", "Title", "The text above the plot.", when={"show_title": (True,)}
    )
    show_title: bool = declare_setting(
        "show_title", True, "Show the title", "Most journals want it in the caption instead."
    )
    legend: Literal[
        "auto",
        "right",
        "top",
        "bottom",
        "upper left",
        "upper right",
        "lower left",
        "lower right",
        "none",
    ] = declare_setting(
        "legend",
        "auto",
        "Legend",
        "Automatic puts it at the right, or below if that would narrow the plot too much.",
        labels={
            "auto": "Automatic",
            "right": "Right",
            "top": "Above",
            "bottom": "Below",
            "upper left": "Inside, top left",
            "upper right": "Inside, top right",
            "lower left": "Inside, bottom left",
            "lower right": "Inside, bottom right",
            "none": "None",
        },
    )
    font_family: str = declare_setting(
        "font_family", "", "Font", "Many journals ask for Arial or Helvetica.", unset="DejaVu Sans"
    )
    font_size: float = declare_setting(
        "font_size",
        BASE_FONT_SIZE,
        "Text size",
        "The size in print. Tick labels, legends and labels are slightly smaller.",
        unit="pt",
        ge=4,
        le=24,
    )
    title_size: float | None = declare_setting(
        "title_size", None, "Title size", "Of axis and panel titles.", unit="pt", ge=4, le=30
    )
    marker_size: int = declare_setting(
        "marker_size", 100, "Markers", "The markers' diameter.", unit="%", ge=20, le=400
    )
    greyscale: bool = declare_setting(
        "greyscale", False, "Greyscale", "Greys, symbols, dashes and hatching in place of colours."
    )
    width_mm: float | None = declare_setting(
        "width_mm",
        None,
        "Width",
        "The width in print. Text keeps its size at any width.",
        unit="mm",
        ge=30,
        le=500,
    )
    height_mm: float | None = declare_setting(
        "height_mm", None, "Height", "The height in print.", unit="mm", ge=25, le=500
    )

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for axis, low, high in (("X", self.x_min, self.x_max), ("Y", self.y_min, self.y_max)):
            if low is not None and high is not None and low >= high:
                raise ValueError(
                    f"The {axis} range is from {low:g} to {high:g}; the first limit must be lower"
                )
        return self

    def with_values(self, **values: object) -> Self:
        """Return a copy with these fields changed. Raises `MorphoError` if one is invalid."""
        return self.from_values(**(dict(self) | values))

    def get_general_values(self) -> dict[str, object]:
        """Return the fields that suit any chart: fonts, marker size, greyscale and width."""
        return {name: getattr(self, name) for name in _GENERAL_FIELDS}


@dataclass(frozen=True, eq=False)
class StyleSheet(Stored):
    """The styles of groups and figures, as a project or a style file holds them.

    Parameters
    ----------
    groups : dict of str to GroupStyle, optional
        By the group's label in the data.
    figure : FigureStyle, optional
        For every chart that has no entry in `charts`.
    charts : dict of str to FigureStyle, optional
        By the chart's key, such as "scores".
    """

    kind: ClassVar[str] = "style-sheet"

    groups: Annotated[dict[str, GroupStyle], stored_as("groups")] = field(default_factory=dict)
    figure: Annotated[FigureStyle, stored_as("figure")] = field(default_factory=FigureStyle)
    charts: Annotated[dict[str, FigureStyle], stored_as("charts")] = field(default_factory=dict)
