"""Replacing a result, keeping both, and jobs that finish after the user has moved on."""

from dataclasses import replace

from morpho_app.tasks import load_task
from morpho_core.model.styles import FigureStyle
from morpho_core.project.styles import get_figure_style, set_figure_style


def set_setting(user, name, value):
    user.window.method.form.editors[name].widget.setValue(value)


def list_result_names(user):
    return [item.name for item in user.document.project.items if item.task]


def test_rerun_replaces_result_undoably_and_keeps_its_style(user_with_apes):
    user, document = user_with_apes, user_with_apes.document
    user.select_item("Apes")
    user.window.method.show_task(load_task("pca"), {"fossil": None})
    first_result, style = user.run_task(), FigureStyle(greyscale=True)
    styled = set_figure_style(document.project, document.item, "scores", style)
    document.apply_edit(styled, "style")
    set_setting(user, "vertical", 3)
    assert user.window.method.run_button.text() == "Run and replace"
    assert user.run_task().settings.vertical == 3
    assert list_result_names(user) == ["Apes, PCA of shape"]
    assert get_figure_style(document.project, document.item, "scores") == style

    user.trigger_command("editing.undo")
    assert document.item.value is first_result
    assert user.window.method.form.get_values()["vertical"] == 2

    user.click(user.window.method.keep_box)
    set_setting(user, "vertical", 4)
    user.run_task()
    assert list_result_names(user) == [
        "Apes, PCA of shape (Vertical PC: 2)",
        "Apes, PCA of shape (Vertical PC: 4)",
    ]
    row = user.window.browser.tree.currentItem()
    assert (row.parent().text(0), row.text(0)) == ("Apes", "PCA of shape (Vertical PC: 4)")

    document.apply_edit(document.project.with_item(replace(document.item, name="Fig. 2")), "rename")
    set_setting(user, "vertical", 5)
    assert user.run_task() is document.project["Fig. 2"]
    assert document.project["Apes, PCA of shape (Vertical PC: 2)"] is first_result


def test_finished_job_shows_notice_if_user_moved_on(user_with_apes):
    user, status = user_with_apes, user_with_apes.window.job_status
    user.window.method.show_task(load_task("gpa"))
    user.window.method.run_task()
    user.select_item("Apes", specimen="Pan1")
    assert user.document.selection.specimen == "Pan1"
    assert status.notice_label.text() == "“Apes, Procrustes superimposition” is ready."
    user.click(status.show_button)
    assert user.document.item.task == "gpa"
    assert not status.notice.isVisible()
