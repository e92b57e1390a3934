"""Mouse actions on the plate editor, for its tests and its benchmark."""

from PySide6.QtCore import QPointF

from morpho_app.features.plates.arrangement import Slot
from morpho_app.features.plates.editor import PlateEditor
from tests.app.driver import LEFT_BUTTON


def get_editor(user):
    return user.window.findChild(PlateEditor)


def click_add_to_plate(user):
    action = user.window.menus.get_action("plates.add")
    user.click(user.window.toolbar.widgetForAction(action))
    return get_editor(user)


def get_panel_center(canvas, index):
    return canvas.map_box(canvas.arrangement.layout.panels[index].box).center()


def drag_on_canvas(user, start, end):
    canvas = get_editor(user).canvas
    user.qtbot.mousePress(canvas, LEFT_BUTTON, pos=start.toPoint())
    user.qtbot.mouseMove(canvas, end.toPoint())
    user.qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=end.toPoint())
    user.wait_until_idle()


def get_slot_center(canvas, row_index, column_index):
    return canvas.map_box(canvas.arrangement.get_slot_line(Slot(row_index, column_index))).center()


def drag_panel(user, index, row_index, column_index):
    """Drop a panel before a column of a row or, with a `column_index` of `None`, above the row."""
    canvas = get_editor(user).canvas
    end = get_slot_center(canvas, row_index, column_index)
    drag_on_canvas(user, get_panel_center(canvas, index), end)


def drag_divider(user, row_index, column_index, offset_pixels):
    start = get_slot_center(get_editor(user).canvas, row_index, column_index)
    drag_on_canvas(user, start, start + QPointF(*offset_pixels))
