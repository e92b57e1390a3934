"""Renaming the selected specimen, group, sample or result."""

from dataclasses import replace

from PySide6.QtWidgets import QInputDialog

from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item, Project
from morpho_core.project.group_edits import relabel_group
from morpho_core.project.renaming import rename_specimens
from morpho_core.project.styles import get_style_sheet, resolve_group_styles, set_group_styles

from ...context.app_context import AppContext
from ...state.document import Selection
from ...tasks.result_names import rename_with_results
from ...widgets.question import ask_question


def rename_selection(context: AppContext) -> None:
    """Ask for a new name for the most specific part of the selection, and apply it."""
    item, selection = context.document.item, context.document.selection
    if item is None:
        return
    if not isinstance(item.value, Sample):
        _rename_item(context, item, "result")
    elif selection.specimen:
        _rename_specimen(context, item, item.value, selection)
    elif selection.group:
        _rename_group(context, item, item.value, selection)
    else:
        _rename_item(context, item, "sample")


def _ask_new_name(context: AppContext, noun: str, old_name: str) -> str:
    """Return the new name, or "" if the dialog was cancelled or the name is unchanged."""
    text, accepted = QInputDialog.getText(
        context.window, f"Rename {noun}", f"New name of this {noun}", text=old_name
    )
    new_name = text.strip()
    return new_name if accepted and new_name != old_name else ""


def _is_unchanged(context: AppContext, item: Item) -> bool:
    """Return whether `item` is still current: a job may edit it while a dialog is open."""
    if context.document.project.get(item.id) is item:
        return True
    context.messages.show_error(f"“{item.name}” was edited meanwhile. Rename it again.")
    return False


def _rename_item(context: AppContext, item: Item, noun: str) -> None:
    document = context.document
    new_name = _ask_new_name(context, noun, item.name)
    if new_name and (current_item := document.project.get(item.id)):
        project = rename_with_results(document.project, current_item, new_name)
        document.apply_edit(project, f"rename {noun}")


def _rename_specimen(context: AppContext, item: Item, sample: Sample, selection: Selection) -> None:
    new_name = _ask_new_name(context, "specimen", selection.specimen)
    if not (new_name and _is_unchanged(context, item)):
        return
    if new_name in sample.names:
        context.messages.show_error(
            f"Another specimen of “{item.name}” is called “{new_name}”. Choose a different name."
        )
        return
    if sample.names == (item.name,):
        # The browser shows a sample of one specimen as a single row, under the sample's name.
        item = replace(item, name=new_name)
    project = rename_specimens(context.document.project, item, {selection.specimen: new_name})
    context.document.apply_edit(project, "rename specimen")
    context.document.select(replace(selection, specimen=new_name))


def _rename_group(context: AppContext, item: Item, sample: Sample, selection: Selection) -> None:
    styles = resolve_group_styles(context.document.project)
    if not (new_name := _ask_new_name(context, "group", styles[selection.group].name)):
        return
    new_label = next(
        (label for label in sample.group_members if styles[label].name == new_name), new_name
    )
    if new_label == selection.group:
        _set_display_name(context, selection.group, "")
        return
    if new_label in sample.group_members:
        question = f"There is a group “{new_name}” already. Merge “{selection.group}” into it?"
        if not ask_question(context.window, "Rename group", question, ["Merge"]):
            return
    elif _has_current_results(context.document.project, item):
        question = (
            f"Results were computed from these groups. Their figures can show “{new_name}” at "
            "once, while tables keep the old label. Renaming the data too makes them out of date."
        )
        answers = ["Rename in figures", "Rename in the data too"]
        answer = ask_question(context.window, "Rename group", question, answers)
        if answer == answers[0]:
            _set_display_name(context, selection.group, new_name)
        if answer != answers[1]:
            return
    if _is_unchanged(context, item):
        project = relabel_group(context.document.project, item, selection.group, new_label)
        context.document.apply_edit(project, "rename group")
        context.document.select(replace(selection, group=new_label))


def _has_current_results(project: Project, item: Item) -> bool:
    """Return whether a result that is up to date used the groups of the sample `item`."""
    return any(
        ref.item == item.id
        and (role not in result.dependencies or "groups" in result.dependencies[role].parts)
        and not project.is_out_of_date(result)
        for result in project.items
        for role, ref in result.sources.items()
    )


def _set_display_name(context: AppContext, label: str, name: str) -> None:
    project = set_group_styles(context.document.project, {})
    style = get_style_sheet(project).groups[label].model_copy(update={"name": name})
    context.document.apply_edit(set_group_styles(project, {label: style}), "rename group")
