"""The Analyse menu, and the toolbar's search for an analysis."""

from functools import partial

from PySide6.QtWidgets import QPushButton

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...tasks import load_task
from ...tasks.questions import QUESTIONS
from ...widgets.icons import create_icon

_FIND_TITLE = "Find an analysis…"


def install_analysis(context: AppContext) -> None:
    button = QPushButton(create_icon("search"), _FIND_TITLE)
    button.setObjectName("findAnalysis")
    button.setProperty("role", "search")
    find_command = Command[AppContext](
        "analysis.find",
        _FIND_TITLE,
        MenuGroup.RUN,
        lambda context: context.method.show_picker(button),
        shortcut="Ctrl+Shift+F",
        get_disabled_reason=lambda context: (
            "" if context.method.task else context.method.disabled_reason
        ),
    )
    context.menus.add_commands([find_command, *_COMMANDS], context)
    button.clicked.connect(context.menus.get_action("analysis.find").trigger)
    context.toolbar.add_end_widget(button)
    context.ready.connect(lambda: _add_question_menus(context))
    context.method.task_chosen.connect(lambda: _show_method_panel(context))
    context.method.disabled_reason_changed.connect(context.menus.schedule_update)
    # Jobs change too often to update every action.
    cancel_action = context.menus.get_action("analysis.cancel")
    context.jobs.changed.connect(lambda: cancel_action.setEnabled(bool(context.jobs.visible_jobs)))


def _add_question_menus(context: AppContext) -> None:
    for index, (question, task_ids) in enumerate(QUESTIONS.items()):
        menu = context.menus.add_submenu(
            f"analysis.question_{index}", question, MenuGroup.QUESTIONS
        )
        commands = [
            Command[AppContext](
                f"task.{task_id}", load_task(task_id).title, None, partial(_choose_task, task_id)
            )
            for task_id in task_ids
        ]
        context.menus.add_commands(commands, context)
        menu.addActions([context.menus.get_action(command.id) for command in commands])


def _choose_task(task_id: str, context: AppContext) -> None:
    context.method.choose_task(task_id)


def _show_method_panel(context: AppContext) -> None:
    context.show_workspace()
    context.workspace.show_method_panel()
    context.method.run_button.setFocus()


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "analysis.run",
        "Run",
        MenuGroup.RUN,
        lambda context: context.method.run_task(),
        shortcut="Ctrl+R",
        get_disabled_reason=lambda context: context.method.disabled_reason,
    ),
    Command(
        "analysis.cancel",
        "Cancel",
        MenuGroup.RUN,
        lambda context: context.jobs.cancel(),
        shortcut="Ctrl+.",
        get_disabled_reason=lambda context: (
            "" if context.jobs.visible_jobs else "Nothing is running."
        ),
    ),
]
