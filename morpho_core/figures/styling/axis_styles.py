"""The titles and ranges that a style sets on a figure's axes."""

from typing import Literal

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from morpho_core.figures.common.appearance import Drawing
from morpho_core.figures.common.layout import get_left_title

type _AxisName = Literal["x", "y"]
_AXIS_NAMES: tuple[_AxisName, ...] = ("x", "y")


def apply_titles(figure: Figure, drawing: Drawing) -> None:
    """Replace the main axes' titles, and the figure's if it has only one."""
    style, panels = drawing.style, _list_panels(figure)
    for name in _AXIS_NAMES:
        labels = [_get_axis(axes, name).label for axes in panels]
        if shared_title := figure.get_supxlabel() if name == "x" else figure.get_supylabel():
            labels = [text for text in figure.texts if text.get_text() == shared_title]
        if labels:
            field, original = (
                f"{name}_title",
                next(filter(None, (t.get_text() for t in labels)), ""),
            )
            drawing.options.add(field)
            drawing.automatic_values[field] = original
            matches = [label for label in labels if label.get_text() == original]
            for label in matches if original else matches[:1]:
                label.set_text(getattr(style, field) or original)
    titles = [get_left_title(axes) for axes in panels]
    used_titles = [title for title in titles if title.get_text()]
    if len(used_titles) == 1 or len(titles) == 1:
        title = (used_titles or titles)[0]
        drawing.options |= {"title", "show_title"} if used_titles else {"title"}
        drawing.automatic_values["title"] = title.get_text()
        is_visible = style.show_title or not used_titles
        title.set_text((style.title or title.get_text()) if is_visible else "")


def apply_ranges(figure: Figure, drawing: Drawing) -> None:
    for name in _AXIS_NAMES:
        fields = f"{name}_min", f"{name}_max"
        requested = [getattr(drawing.style, field) for field in fields]
        for axes in _list_numeric_panels(figure, name):
            drawing.options |= set(fields)
            if requested == [None, None]:
                continue
            axis = _get_axis(axes, name)
            automatic = sorted(axes.get_xlim() if name == "x" else axes.get_ylim())
            low, high = (
                default if limit is None else limit
                for limit, default in zip(requested, automatic, strict=True)
            )
            if low >= high or (axis.get_scale() == "log" and low <= 0):
                drawing.notes[fields[0]] = (
                    f"The {name.upper()} axis cannot run from {low:g} to {high:g}."
                )
                continue
            # With equal scales, the box must give way, or else the limits would.
            axes.set_adjustable("box")
            axes.set(**{f"{name}lim": (high, low) if axis.get_inverted() else (low, high)})


def record_ranges(figure: Figure, drawing: Drawing) -> None:
    """Record the limits that a laid-out `figure` has."""
    for name in _AXIS_NAMES:
        for axes in _list_numeric_panels(figure, name)[:1]:
            axes.apply_aspect()
            low, high = sorted(axes.get_xlim() if name == "x" else axes.get_ylim())
            drawing.automatic_values |= {f"{name}_min": float(low), f"{name}_max": float(high)}


def _get_axis(axes: Axes, name: _AxisName) -> Axis:
    return axes.xaxis if name == "x" else axes.yaxis


def _list_panels(figure: Figure) -> list[Axes]:
    return [axes for axes in figure.axes if axes.axison and axes.get_label() != "<colorbar>"]


def _list_numeric_panels(figure: Figure, name: _AxisName) -> list[Axes]:
    """Return the panels on which this axis shows the same quantity as on the first titled one."""
    titles = {
        axes: _get_axis(axes, name).get_label_text()
        for axes in _list_panels(figure)
        if isinstance(_get_axis(axes, name).get_major_locator(), MaxNLocator | LogLocator)
    }
    main_title = next(filter(None, titles.values()), "")
    return [axes for axes, title in titles.items() if title in (main_title, "")]
