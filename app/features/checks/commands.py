"""Commands that mirror a specimen and revert a sample to its imported state."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from morpho_core.model.progress import Progress

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...widgets.question import ask_question
from .checker import Checker, find_reference_item, get_reference_sample
from .panel import ChecksPanel

if TYPE_CHECKING:
    from morpho_core.landmarks.checks.mirror_options import MirrorOptions

_MIRROR_STATE_MESSAGES = {
    True: "It is now a mirror image of {}, so “Mirror only” or “Swap sides only” will correct it.",
    False: "It now agrees with {}, and only “Mirror and swap sides” keeps it so.",
    None: "There are no other specimens to compare it with.",
}
_MIRROR_OPTION_HELP = (
    "Mirror only: for a specimen that came in with an axis reversed.\n\n"
    "Swap sides only: for left and right confused in digitising. No point moves.\n\n"
    "Mirror and swap sides: its mirror image, with the left landmarks still on the left."
)


def _mirror_specimen(checker: Checker, context: AppContext) -> None:
    if not (current := context.document.get_current_specimen()):
        return
    item, sample, row = current
    reference = find_reference_item(item, context.document.project)

    def find_options(progress: Progress) -> MirrorOptions:
        from morpho_core.landmarks.checks.mirror_options import list_mirror_options

        return list_mirror_options(sample, row, get_reference_sample(reference), progress)

    def choose_option(options: MirrorOptions) -> None:
        repairs = {repair.title: repair for repair in options.repairs}
        title = options.repairs[0].title
        if len(repairs) > 1:
            reference_label = f"“{reference.name}”" if reference else "the other specimens"
            state_message = _MIRROR_STATE_MESSAGES[options.is_mirrored].format(reference_label)
            text = f"{sample.names[row]} has landmarks on both sides. {state_message}"
            text += f"\n\n{_MIRROR_OPTION_HELP}"
            title = ask_question(context.window, "Mirror specimen", text, list(repairs))
        if title:
            checker.apply_repairs(item, [repairs[title]], "mirror specimen")

    context.jobs.start("Looking for left and right", find_options, choose_option, key="mirror")


def _get_mirror_disabled_reason(context: AppContext) -> str:
    if current := context.document.get_current_specimen():
        _, sample, row = current
        if len(sample) == 1 or context.document.selection.specimen:
            has_shape = sample.meshes[row] or not sample.missing[row].all()
            return "" if has_shape else "This specimen has neither landmarks nor a mesh."
    return "Select a specimen first."


def _revert_to_imported(context: AppContext) -> None:
    document = context.document
    if not (current := document.get_current_specimen()) or not (imported := current[0].imported):
        return
    item, sample, _ = current
    name, answers = document.selection.specimen, ["The whole sample"]
    same_kind = (sample.coordinates.shape[1:], sample.unit, sample.frame) == (
        imported.coordinates.shape[1:],
        imported.unit,
        imported.frame,
    )
    if name in imported.names and len(sample) > 1 and same_kind:
        answers.insert(0, f"Only {name}")
    text = (
        f"Go back to “{item.name}” as it was imported? The whole sample loses every later edit, "
        "exclusion, column and mesh. Edit ▸ Undo brings them back."
    )
    answer = ask_question(context.window, "Revert to imported", text, answers)
    if answer == answers[-1]:
        reverted = replace(item, value=imported, excluded=frozenset())
        document.apply_edit(document.project.with_item(reverted), "revert to imported")
    elif answer:
        from morpho_core.landmarks.checks.repairs import restore_specimen

        document.edit_sample(item, restore_specimen(sample, name, imported), "revert to imported")


def _get_revert_disabled_reason(context: AppContext) -> str:
    item = context.document.item
    if item is None or item.imported is None:
        return "Select an imported sample first."
    return "It is as it was imported." if item.value is item.imported and not item.excluded else ""


def install_checks(context: AppContext) -> None:
    panel = ChecksPanel(context)
    commands: list[Command[AppContext]] = [
        Command(
            "checks.mirror",
            "Mirror specimen",
            MenuGroup.REPAIRS,
            partial(_mirror_specimen, panel.checker),
            get_disabled_reason=_get_mirror_disabled_reason,
            in_browser_menu=True,
        ),
        Command(
            "checks.revert",
            "Revert to imported",
            MenuGroup.REPAIRS,
            _revert_to_imported,
            get_disabled_reason=_get_revert_disabled_reason,
            in_browser_menu=True,
        ),
    ]
    context.menus.add_commands(commands, context)
