"""The tabs in the middle of the window, the toolbar, the picker and the themes."""

from PySide6.QtCore import Qt

import morpho_core as mc
from morpho_app.features.preferences.dialog import PreferencesDialog
from morpho_app.widgets.theme import is_dark_theme


def list_tab_titles(user):
    bar = user.window.center.tab_bar
    return [bar.tabText(index) for index in range(bar.count()) if bar.isTabVisible(index)]


def test_plot_gets_the_centre_and_leads_to_its_specimen(user_with_apes):
    user, window = user_with_apes, user_with_apes.window
    assert list_tab_titles(user) == ["3D", "Table", "Both"]
    user.run_task("pca")
    assert list_tab_titles(user) == ["Figure", "3D", "Both", "Tables", "Methods text"]
    figure = window.results.figure
    assert figure.width() >= 800 and figure.height() >= 500
    assert not window.viewport.isVisible()

    region = next(region for key, region in figure.regions if key.specimen == "Pan1")
    user.click(figure, region.center())
    name = user.document.selection.specimen
    user.click(window.center.specimen_button)
    assert window.viewport.isVisible()
    assert window.viewport.canvas.scene_geometry.scene.subject == name


def test_tool_shows_3d_view_and_disabled_tool_says_why(user_with_apes):
    user, window = user_with_apes, user_with_apes.window
    user.trigger_command("navigation.previous_tab")
    assert not window.viewport.isVisible()
    user.use_tool("Mark missing")
    assert window.viewport.isVisible() and not window.toolbar.select_action.isChecked()
    disabled_actions = [
        action
        for action in window.toolbar.actions()
        if action.isVisible() and not action.isEnabled()
    ]
    assert disabled_actions
    assert all(action.toolTip().endswith(".</qt>") for action in disabled_actions)


def test_picker_chooses_analysis_from_the_keyboard(user):
    picker = user.window.method.picker
    user.trigger_command("analysis.find")
    user.qtbot.keyClicks(picker.search, "qqqq")
    user.qtbot.keyClick(picker.search, Qt.Key.Key_Return)
    assert picker.isVisible()
    picker.search.clear()
    user.qtbot.keyClicks(picker.search, "procrustes anova")
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Up, Qt.Key.Key_Return):
        user.qtbot.keyClick(picker.search, key)
    assert user.window.method.task.id == "linear_model"
    assert user.window.method.isVisible() and not picker.isVisible()


def test_cancel_restores_the_previewed_theme(user):
    user.trigger_command("preferences.show")
    dialog = user.window.findChild(PreferencesDialog)
    user.select_option(dialog.theme_box, "Dark")
    assert is_dark_theme()
    dialog.reject()
    assert not is_dark_theme()


def test_tab_bar_is_laid_out_for_result_that_opens_in_3d(user_with_apes):
    user, bar = user_with_apes, user_with_apes.window.center.tab_bar
    damaged = user.document.item.value.marked(0, [3], mc.Status.MISSING)
    user.document.add_samples({"Damaged": damaged.select(0)}, "add data")
    user.run_task("reconstruct")
    indices = [index for index in range(bar.count()) if bar.isTabVisible(index)]
    assert len(indices) >= 5
    assert all(bar.rect().contains(bar.tabRect(index).center()) for index in indices)
    assert all(bar.tabRect(index).width() > 10 for index in indices)
