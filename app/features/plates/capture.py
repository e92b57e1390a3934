"""The panels that refer to what the window is showing."""

from morpho_core.model.plate import Panel
from morpho_core.project.contents import Item

from ...context.app_context import AppContext
from ...rendering.plates.contents import list_focus_choices
from ...rendering.view_builder import find_view, list_item_views
from ...rendering.view_state import sample_extent_points
from ...scenes.scene import View

# A view that shows less of the scene than this is zoomed in, and its panel is cropped.
_MIN_UNCROPPED_FRACTION = 0.97


def can_capture_chart(context: AppContext) -> bool:
    return context.results.chart is not None and context.results.figure.isVisible()


def can_capture_view(context: AppContext) -> bool:
    return context.viewport.isVisible() and context.viewport.get_view_position() is not None


def capture_chart(context: AppContext) -> Panel:
    chart, item = context.results.chart, context.document.item
    assert chart and item
    focus = _resolve_focus(item, context.document.selection.specimen)
    return Panel(item.id, "chart", chart.style_key, focus, chart.title)


def capture_view(context: AppContext) -> tuple[Panel, View]:
    """Return the panel of the 3D view, with its present camera and slider, and that view."""
    viewport, item = context.viewport, context.document.item
    position, canvas = viewport.get_view_position(), viewport.canvas
    assert item and position and canvas
    view, state = (
        find_view(list_item_views(item, position.focus), position.view),
        viewport.get_view_state(),
    )
    aspect_ratio = canvas.width() / canvas.height()
    points, camera = sample_extent_points(state.scene), state.get_camera(aspect_ratio)
    is_zoomed = camera.compute_visible_fraction(points, aspect_ratio) < _MIN_UNCROPPED_FRACTION
    panel = Panel(
        item.id,
        "view",
        position.view,
        _resolve_focus(item, position.focus),
        view.title,
        viewpoint=position.viewpoint,
        crop_aspect_ratio=aspect_ratio if is_zoomed else 0.0,
        options=position.options,
        slider_value=position.slider if view.slider else None,
    )
    return panel, view


def _resolve_focus(item: Item, focus: str) -> str:
    """Return the name of the specimen that is shown, so that a panel cannot drift to another."""
    names = list_focus_choices(item)
    return focus if focus in names or not names else names[0]
