import re

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QTextDocument
from PySide6.QtWidgets import QApplication

import morpho_core as mc
from morpho_app.features.help.about_dialog import AboutDialog
from morpho_app.features.help.manual_window import ManualWindow
from morpho_app.services.manual import MANUAL_DIRECTORY, ManualPage, load_pages
from morpho_app.tasks import JOB_TITLES, load_all_tasks, load_task


def test_every_task_and_job_has_manual_page():
    expected_pages = {task.page for task in load_all_tasks()} | {
        f"walkthrough-{job}" for job in JOB_TITLES
    }
    assert expected_pages <= set(load_pages())


@pytest.mark.parametrize("page", load_pages().values(), ids=load_pages())
def test_links_and_images_work_offline(page):
    assert page.text.startswith("# ")
    for image in re.findall(r'<img src="(.*?)"', page.html):
        assert image.startswith("images/") and (MANUAL_DIRECTORY / image).is_file()
    for link in re.findall(r'<a href="(?!https?:)(.*?)"', page.html):
        file, _, anchor = link.partition("#")
        assert file.removesuffix(".md") in ("", *load_pages()), link
        target = load_pages()[file.removesuffix(".md")] if file else page
        assert not anchor or f'name="{anchor}"' in target.html, link


def test_heading_anchors_match_github():
    assert 'name="when-pdpeak-misleads-3d"' in ManualPage("", "## When `pdPeak` misleads (3D)").html


def test_open_navigate_and_search_manual(user, monkeypatch):
    opened_urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened_urls.append)
    action = user.window.menus.get_action("help.task")
    assert action.shortcut()[0].key() == Qt.Key.Key_F1
    user.trigger_command("help.task")
    manual = user.window.findChild(ManualWindow)
    assert manual.page == "walkthrough-reconstruct"
    image = re.search(r"images/[\w-]+\.png", load_pages()[manual.page].text)[0]
    kind = QTextDocument.ResourceType.ImageResource
    assert manual.reader.document().resource(kind, QUrl(image)).width() > 500

    user.window.show_workspace()
    user.window.method.show_task(load_task("pca"))
    user.trigger_command("help.task")
    assert manual.isVisible() and manual.page == "pca"
    assert manual.reader.toPlainText().startswith(manual.contents.currentItem().text())

    manual.reader.anchorClicked.emit(QUrl("installing.md#when-something-goes-wrong"))
    assert manual.page == "installing" and manual.reader.verticalScrollBar().value() > 0
    manual.reader.anchorClicked.emit(QUrl("https://example.org/paper"))
    assert manual.page == "installing" and opened_urls == [QUrl("https://example.org/paper")]
    user.click(manual.back)
    assert manual.page == "pca"

    manual.search.setText("smartscreen")
    manual.search.returnPressed.emit()
    assert manual.reader.textCursor().selectedText() == "SmartScreen"
    assert manual.contents.isRowHidden(list(load_pages()).index("pca"))

    user.trigger_command("help.about")
    user.click(user.window.findChild(AboutDialog).copy_button)
    for expected_text in (mc.__version__, "Neeser", "Daubechies", "Sasaki"):
        assert expected_text in QApplication.clipboard().text()
    assert not user.window.windowIcon().pixmap(32).isNull()
