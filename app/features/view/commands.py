"""The View menu."""

from functools import partial

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...rendering.camera import STANDARD_VIEWS, VIEW_TITLES
from . import orienting
from .measure_tool import MeasureTool
from .plane_dialog import PlaneDialog
from .view_page import ViewPage


def install_view(context: AppContext) -> None:
    workspace = context.workspace
    docks = {
        "browser": workspace.browser_dock,
        "method": workspace.method_dock,
        "appearance": workspace.appearance_dock,
    }
    for name, dock in docks.items():
        context.menus.add_action(f"view.{name}_panel", MenuGroup.PANELS, dock.toggleViewAction())
    context.menus.add_commands(_COMMANDS, context)
    orientation_menu = context.menus.add_submenu(
        "view.orientation", "Set the orientation", MenuGroup.CAMERA, [MenuGroup.ORIENTATION]
    )
    context.menus.add_commands(_ORIENTATION_COMMANDS, context)
    context.viewport.add_tool(MeasureTool(context))
    context.workspace.appearance.add_page(context.viewport, ViewPage(context, orientation_menu))
    context.viewport.scene_changed.connect(context.menus.schedule_update)
    context.viewport.options_changed.connect(context.menus.schedule_update)


def _set_standard_view(view: str, context: AppContext) -> None:
    context.viewport.set_standard_view(view)


def _get_camera_disabled_reason(context: AppContext) -> str:
    return "" if context.viewport.has_scene else "There is nothing to show in 3D."


_ORIENTATION_COMMANDS: list[Command[AppContext]] = [
    *(
        Command(
            f"view.orient_{view}",
            f"Use this view as {VIEW_TITLES[view]}",
            MenuGroup.ORIENTATION,
            partial(orienting.orient_by_view, view),
            get_disabled_reason=orienting.get_orienting_disabled_reason,
        )
        for view in ("front", "side", "right", "top")
    ),
    Command(
        "view.orient_by_landmarks",
        "By three landmarks…",
        MenuGroup.ORIENTATION,
        lambda context: PlaneDialog(context).show(),
        get_disabled_reason=orienting.get_plane_disabled_reason,
    ),
    Command(
        "view.reset_orientation",
        "Estimate from the shape",
        MenuGroup.ORIENTATION,
        orienting.reset_orientation,
        get_disabled_reason=orienting.get_reset_disabled_reason,
    ),
]
_COMMANDS: list[Command[AppContext]] = [
    *(
        Command(
            f"view.{view}",
            VIEW_TITLES[view],
            MenuGroup.CAMERA,
            partial(_set_standard_view, view),
            shortcut=f"Ctrl+{number}",
            get_disabled_reason=_get_camera_disabled_reason,
        )
        for number, view in enumerate(STANDARD_VIEWS, 1)
    ),
    Command(
        "view.landmark_names",
        "Landmark names",
        MenuGroup.APPEARANCE,
        lambda context: context.viewport.toggle_option("show_names"),
        shortcut="Ctrl+L",
        is_checked=lambda context: context.viewport.appearance.show_names,
    ),
    Command(
        "view.see_through",
        "See through bone",
        MenuGroup.APPEARANCE,
        lambda context: context.viewport.toggle_option("see_through"),
        shortcut="Ctrl+B",
        is_checked=lambda context: context.viewport.appearance.see_through,
    ),
    Command(
        "view.scan_colors",
        "Scan's colours",
        MenuGroup.APPEARANCE,
        lambda context: context.viewport.toggle_option("show_scan_colors"),
        is_checked=lambda context: context.viewport.appearance.show_scan_colors,
    ),
    Command(
        "view.perspective",
        "Perspective",
        MenuGroup.APPEARANCE,
        lambda context: context.viewport.toggle_option("is_perspective"),
        is_checked=lambda context: context.viewport.appearance.is_perspective,
    ),
    Command(
        "view.reset_panels",
        "Reset the panels",
        MenuGroup.PANELS,
        lambda context: context.workspace.reset_layout(),
    ),
]
