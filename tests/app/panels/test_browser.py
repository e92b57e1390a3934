from PySide6.QtCore import Qt

from morpho_app.state.document import Selection


def test_filter_specimens_and_select_with_keyboard(user_with_apes):
    user, browser = user_with_apes, user_with_apes.window.browser
    user.qtbot.keyClicks(browser.filter, "homo2")
    apes = browser.tree.topLevelItem(0)
    assert [apes.child(row).text(0) for row in range(apes.childCount())] == ["Homo2"]
    user.qtbot.keyClick(browser.tree, Qt.Key.Key_Up)
    user.wait_until_idle()
    assert user.window.viewport.canvas.scene_geometry.scene.subject == "Homo2"


def test_click_on_current_sample_deselects_its_specimen(user_with_apes):
    user, tree = user_with_apes, user_with_apes.window.browser.tree
    user.select_item("Apes", specimen="Pan1")
    user.click(tree.viewport(), tree.visualItemRect(tree.currentItem()).center())
    assert user.document.selection == Selection(user.get_item("Apes").id)


def test_collapsed_sample_names_the_specimen_that_remove_acts_on(user_with_apes):
    user, tree = user_with_apes, user_with_apes.window.browser.tree
    user.select_item("Apes", specimen="Pan1")
    assert tree.currentItem().text(0) == "Pan1, of Apes"
    user.trigger_command("editing.remove")
    assert len(user.get_item("Apes").value) == 7
    assert tree.currentItem().text(0) == "Apes"

    user.select_item("Apes", specimen="Pan2")
    tree.currentItem().setExpanded(True)
    assert (tree.topLevelItem(0).text(0), tree.currentItem().text(0)) == ("Apes", "Pan2")
