from PySide6.QtCore import Qt

import morpho_core as mc
from morpho_core.model.plate import select_plates
from tests.app.features.plate_driver import (
    click_add_to_plate,
    drag_divider,
    drag_panel,
    get_panel_center,
)


def list_keys(editor):
    return [[panel.key for panel in row.panels] for row in editor.plate.rows]


def test_add_arrange_caption_and_export_a_plate(user_with_apes):
    user = user_with_apes
    user.select_item("Apes")
    user.run_task("pca")
    result_id = user.document.item.id
    editor = click_add_to_plate(user)
    user.click(editor.source_button)
    user.select_option(user.window.results.chart_box, "Variance")
    click_add_to_plate(user)
    assert list_keys(editor) == [["scores"], ["variance"]]

    drag_panel(user, 1, 0, 0)
    assert list_keys(editor) == [["variance", "scores"]] and editor.canvas.selected_index == 0
    width = editor.canvas.arrangement.layout.panels[0].box.width
    drag_divider(user, 0, 1, (-60, 0))
    assert editor.canvas.arrangement.layout.panels[0].box.width < width - 10
    user.document.undo_stack.undo()
    assert editor.plate.rows[0].relative_widths == ()

    user.wait_until_idle()
    user.qtbot.keyClicks(editor.caption, "Mine. ")
    path = user.stub_save_dialog("plate.pdf")
    user.click(editor.export_button)
    assert path.read_bytes().startswith(b"%PDF")
    assert path.with_name("plate caption.txt").read_text("utf-8").startswith("Mine. (A) ")

    user.click(editor.canvas, get_panel_center(editor.canvas, 0))
    user.qtbot.keyClick(editor.canvas, Qt.Key.Key_Delete)
    user.wait_until_idle()
    assert list_keys(editor) == [["scores"]] and "edited its caption" in editor.notice.text()
    mc.save_project(user.document.project, user.directory / "a.morpho")
    (plate,) = select_plates(mc.open_project(user.directory / "a.morpho").attachments).values()
    assert plate.fingerprint == editor.plate.fingerprint

    user.document.apply_edit(user.document.project.without_item(result_id), "remove")
    user.window.workspace.show_page(editor)
    user.wait_until_idle()
    assert "has been removed" in editor.notice.text()
    user.click(editor.delete_button)
    assert not editor.isVisible() and not select_plates(user.document.project.attachments)
