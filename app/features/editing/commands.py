"""Undo, redo, and edits of the selected item, group or specimen."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QInputDialog

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...state.document import Document
from .combine import combine_selected_sample, get_combine_disabled_reason, suggest_combining
from .rename import rename_selection

_UNITS = ("mm", "cm", "m", "um", "in", "px")


def install_editing(context: AppContext) -> None:
    undo_action = context.document.undo_stack.createUndoAction(context.window)
    redo_action = context.document.undo_stack.createRedoAction(context.window)
    undo_action.setShortcuts(QKeySequence.StandardKey.Undo)
    redo_action.setShortcuts(QKeySequence.StandardKey.Redo)
    context.menus.add_action("editing.undo", MenuGroup.HISTORY, undo_action)
    context.menus.add_action("editing.redo", MenuGroup.HISTORY, redo_action)
    context.toolbar.add_history_buttons(undo_action, redo_action)
    context.menus.add_commands(_COMMANDS, context)
    # After the method panel's own slot, which selects the task that the suggestion depends on.
    context.document.sample_added.connect(partial(suggest_combining, context))


def _get_selected_specimen_names(document: Document) -> set[str]:
    """Return the name of the selected specimen, or the names in the selected group."""
    selection, current = document.selection, document.get_current_specimen()
    if current is None or not (selection.specimen or selection.group):
        return set()
    _, sample, specimen_index = current
    indices = [specimen_index] if selection.specimen else sample.group_members[selection.group]
    return {sample.names[index] for index in indices}


def _remove_selection(context: AppContext) -> None:
    """Remove the selected specimen or group, or else the whole item."""
    document = context.document
    removed_names = _get_selected_specimen_names(document)
    if removed_names and (current := document.get_current_specimen()):
        item, sample, _ = current
        retained_mask = [name not in removed_names for name in sample.names]
        if any(retained_mask):
            subset_name = document.selection.specimen or document.selection.group
            document.edit_sample(item, sample.select(retained_mask), "remove")
            context.job_status.show_status(f"Removed {subset_name} from {item.name}")
            return
    document.apply_edit(document.project.without_item(document.selection.item), "remove")


def _set_unit(context: AppContext) -> None:
    if not (current := context.document.get_current_specimen()):
        return
    item, sample, _ = current
    units = list(dict.fromkeys(filter(None, [sample.unit, *_UNITS])))
    prompt = "The unit that the numbers are in. They are labelled, not converted."
    unit, accepted = QInputDialog.getItem(context.window, "State the unit", prompt, units, 0, False)
    if accepted and context.document.item is item:
        # Replicates go on sharing one mesh.
        labelled = {mesh: replace(mesh, unit=unit) for mesh in set(filter(None, sample.meshes))}
        meshes = tuple(mesh and labelled[mesh] for mesh in sample.meshes)
        context.document.edit_sample(item, replace(sample, unit=unit, meshes=meshes), "state unit")


def _toggle_exclusion(context: AppContext) -> None:
    document = context.document
    if not (item := document.item):
        return
    names = _get_selected_specimen_names(document)
    if names <= item.excluded:
        excluded, undo_text = item.excluded - names, "use again"
    else:
        excluded, undo_text = item.excluded | names, "leave out"
    document.apply_edit(document.project.with_item(replace(item, excluded=excluded)), undo_text)


def _get_unit_disabled_reason(context: AppContext) -> str:
    if current := context.document.get_current_specimen():
        _, sample, _ = current
        if sample.landmark_count or sample.has_meshes:
            return ""
    return "Select a sample of landmarks or scans first."


def _get_exclusion_disabled_reason(context: AppContext) -> str:
    if _get_selected_specimen_names(context.document):
        return ""
    return "Select a group or a specimen of a sample first."


def _get_item_disabled_reason(context: AppContext) -> str:
    return "" if context.document.item else "Select a sample or a result first."


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "editing.toggle_exclusion",
        "Leave out, or use again",
        MenuGroup.ITEMS,
        _toggle_exclusion,
        get_disabled_reason=_get_exclusion_disabled_reason,
        in_browser_menu=True,
    ),
    Command(
        "editing.combine",
        "Combine with another sample…",
        MenuGroup.ITEMS,
        combine_selected_sample,
        get_disabled_reason=get_combine_disabled_reason,
        in_browser_menu=True,
    ),
    Command(
        "editing.set_unit",
        "State the unit…",
        MenuGroup.ITEMS,
        _set_unit,
        get_disabled_reason=_get_unit_disabled_reason,
        in_browser_menu=True,
    ),
    Command(
        "editing.rename",
        "Rename…",
        MenuGroup.ITEMS,
        rename_selection,
        get_disabled_reason=_get_item_disabled_reason,
        in_browser_menu=True,
    ),
    Command(
        "editing.remove",
        "Remove",
        MenuGroup.ITEMS,
        _remove_selection,
        shortcut="Ctrl+Del",
        get_disabled_reason=_get_item_disabled_reason,
        in_browser_menu=True,
    ),
]
