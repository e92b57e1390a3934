"""Drives the real window with mouse, keyboard and drop events."""

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog

from morpho_app.panels.center import CenterTab
from morpho_app.shell.self_test import wait_until_idle
from morpho_app.shell.window import MainWindow
from morpho_app.state.document import Selection
from morpho_app.tasks import load_task
from morpho_core.project.contents import Project

LEFT_BUTTON = Qt.MouseButton.LeftButton


class WindowDriver:
    """Every action waits for the jobs that it starts."""

    def __init__(self, qtbot, monkeypatch, directory):
        self.qtbot, self.monkeypatch, self.directory = qtbot, monkeypatch, directory
        self.open_window()

    def open_window(self):
        self.window = MainWindow()
        self.document = self.window.document
        self.window.setGeometry(0, 0, 1366, 740)
        with self.qtbot.waitExposed(self.window):
            self.window.show()
        self.wait_until_idle()

    def close_window(self):
        """Close the window without saving."""
        self.document.reset(Project())
        self.window.context.close_guards.clear()
        self.window.close()
        self.window.deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_until_idle(self):
        wait_until_idle(self.window)

    def add_samples(self, samples):
        """Add `samples`, a dict by name, as an import would."""
        self.document.add_samples(samples)
        self.wait_until_idle()

    def get_item(self, name):
        return next(item for item in self.document.project.items if item.name == name)

    def select_item(self, name, **subset):
        """Select the item called `name`, or its `group`, `specimen` or `landmark`."""
        self.document.select(Selection(self.get_item(name).id, **subset))
        self.wait_until_idle()

    def drop_files(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        arguments = Qt.DropAction.CopyAction, data, LEFT_BUTTON, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(5, 40), *arguments))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(5, 40), *arguments))
        self.wait_until_idle()

    def click(self, widget, position=None):
        assert widget.isVisible() and widget.isEnabled()
        position = widget.rect().center() if position is None else QPointF(position).toPoint()
        self.qtbot.mouseClick(widget, LEFT_BUTTON, pos=position)
        self.wait_until_idle()

    def click_cell(self, grid, row, column):
        index = grid.model().index(row, column)
        grid.scrollTo(index)
        self.click(grid.viewport(), grid.visualRect(index).center())

    def type_in_cell(self, grid, text, final_key=Qt.Key.Key_Return):
        """Type `text` at the cursor of `grid`. The first character opens the editor."""
        self.qtbot.keyClicks(grid, text[0])
        editor = grid.indexWidget(grid.currentIndex())
        self.qtbot.keyClicks(editor, text[1:])
        if final_key:
            self.qtbot.keyClick(editor, final_key)
        self.wait_until_idle()

    def trigger_menu_entry(self, menu, text):
        """Trigger the first entry that starts with `text`, in a menu that is filled on demand."""
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text().startswith(text)).trigger()
        self.wait_until_idle()

    def click_in_3d(self, point):
        canvas = self.window.viewport.canvas
        self.click(canvas.plotter, canvas.project_point(point))

    def drag_in_3d(self, start, end):
        """Drag from pixel `start` to pixel `end`."""
        plotter = self.window.viewport.canvas.plotter
        self.qtbot.mousePress(plotter, LEFT_BUTTON, pos=start.toPoint())
        for step in range(1, 5):
            self.qtbot.mouseMove(plotter, (start + (end - start) * step / 4).toPoint())
        self.qtbot.mouseRelease(plotter, LEFT_BUTTON, pos=end.toPoint())
        self.wait_until_idle()

    def use_tool(self, title):
        toolbar = self.window.toolbar
        action = next(
            action for tool, action in toolbar.tool_actions.items() if tool.title == title
        )
        self.click(toolbar.widgetForAction(action))

    def show_tab(self, title):
        """Click the tab called `title`, above the figure."""
        tab_bar, index = self.window.center.tab_bar, list(CenterTab).index(title)
        assert tab_bar.isTabVisible(index)
        self.click(tab_bar, tab_bar.tabRect(index).center())

    def select_option(self, box, text):
        """Activate the first item of the combo `box` that starts with `text`."""
        index = box.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert index >= 0, [box.itemText(row) for row in range(box.count())]
        box.setCurrentIndex(index)
        box.activated.emit(index)
        box.textActivated.emit(box.currentText())
        self.wait_until_idle()

    def trigger_command(self, command_id):
        # As opening its menu does.
        self.window.menus.update_actions()
        action = self.window.menus.get_action(command_id)
        assert action.isEnabled(), action.toolTip()
        action.trigger()
        self.wait_until_idle()

    def stub_save_dialog(self, name):
        """Answer the next file dialogs with `name`. Returns the path."""
        path = self.directory / name
        self.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        return path

    def run_task(self, task_id=None, keep_earlier=False, **settings):
        """Click Run, and return the result."""
        if task_id:
            self.window.method.show_task(load_task(task_id), values=settings)
            self.window.show_workspace()
        if keep_earlier:
            self.window.method.keep_box.setChecked(True)
        assert not self.window.method.disabled_reason
        self.click(self.window.method.run_button)
        assert self.window.results.current_result, self.message
        return self.window.results.current_result[1]

    @property
    def message(self):
        bar = self.window.messages
        return bar.text.text() if bar.isVisible() else ""

    def save_screenshot(self, path):
        self.wait_until_idle()
        assert self.window.grab().save(str(path))
