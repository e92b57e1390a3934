"""The Fragments panel, which is created when an assembly is first selected, and its commands."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QDockWidget

from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey
from morpho_core.project.contents import Ref

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...state.timers import DelayTimer
from ...tasks import load_task
from ...tasks.input_selection import choose_inputs, is_single_scan

if TYPE_CHECKING:
    from morpho_core.assembly.result import Assembly

_TASK_ID = "assemble"


class _PanelController(QObject):
    """Shows the panel whenever another assembly is selected, and hides it for other items."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context.window)
        self._context, self._item_id = context, ""
        # Deferred, because the selection must not change while its signal is delivered.
        self._selection_timer = DelayTimer(self)
        self._selection_timer.timeout.connect(self._select_least_certain_piece)
        context.document.selection_changed.connect(self._update_dock)

    @cached_property
    def dock(self) -> QDockWidget:
        from .panel import FragmentsPanel

        return self._context.workspace.add_panel("Fragments", FragmentsPanel(self._context))

    def get_disabled_reason(self) -> str:
        return "" if self._item_id else "Run “Assemble fragments”, or select its result, first."

    def show_dock(self) -> None:
        self.dock.show()
        self.dock.raise_()

    def _update_dock(self) -> None:
        item = self._context.document.item
        previous_id, self._item_id = (
            self._item_id,
            item.id if item and item.task == _TASK_ID else "",
        )
        if self._item_id != previous_id:
            if self._item_id:
                self.show_dock()
                self._selection_timer.start()
            else:
                self.dock.hide()
                self._context.workspace.method_dock.raise_()

    def _select_least_certain_piece(self) -> None:
        document = self._context.document
        if self._item_id and document.item and not document.selection.specimen:
            piece = max(
                cast("Assembly", document.item.value).pieces,
                key=lambda piece: (
                    piece.is_loose,
                    piece.method != "fixed",
                    piece.expected_error or 0,
                ),
            )
            document.select_key(SelectionKey(piece.name))


def _suggest_assembly(context: AppContext, item_id: str) -> None:
    """Show the task for scans that are named as pieces, or that share one specimen's landmarks.

    A single scan that is added to such pieces is their reference. An assembled one is completed.
    """
    from morpho_core.assembly.editing import MAX_PIECES

    project = context.document.project
    if not isinstance(added := project.resolve(Ref(item_id)), Sample):
        return
    if any(item.task == _TASK_ID for item in project.items):
        from morpho_core.assembly.result import ASSEMBLED_NAME

        if added.names == (ASSEMBLED_NAME,):
            context.method.show_task(load_task("reconstruct_scan"))
        return
    for item in project.items:
        if not isinstance(pieces := item.value, Sample) or pieces.landmark_count:
            continue
        if 1 < len(pieces) <= MAX_PIECES and all(pieces.meshes):
            from morpho_core.assembly.recognition import has_piece_names

            task, ref = load_task(_TASK_ID), Ref(item.id)
            has_landmarks = any(
                choice.ref and choice.input.role == "landmarks"
                for choice in choose_inputs(task, project, ref, {"fragments": ref})
            )
            if is_single_scan(added) and (has_landmarks or has_piece_names(pieces)):
                context.method.show_task(task, {"fragments": ref, "reference": Ref(item_id)})
            elif has_landmarks or (item.id == item_id and has_piece_names(pieces)):
                context.method.show_task(task)


def _open_example(context: AppContext) -> None:
    def add_samples(samples: Mapping[str, Sample]) -> None:
        context.document.add_samples(samples, "open example")
        context.method.show_task(load_task(_TASK_ID))

    context.jobs.start(
        "Simulating the example", lambda _: load_task(_TASK_ID).create_example(), add_samples
    )


def install_assembly(context: AppContext) -> None:
    context.document.sample_added.connect(partial(_suggest_assembly, context))
    context.menus.add_commands([_EXAMPLE_COMMAND], context)
    context.menus.add_commands([_PANEL_COMMAND], _PanelController(context))


_EXAMPLE_COMMAND = Command(
    "assembly.example",
    "A skullcap in pieces (simulated)",
    MenuGroup.SIMULATED_EXAMPLES,
    _open_example,
)
_PANEL_COMMAND = Command(
    "assembly.show_panel",
    "Arrange fragments",
    MenuGroup.SCANS,
    _PanelController.show_dock,
    get_disabled_reason=_PanelController.get_disabled_reason,
)
