"""Combining two samples into a third."""

from PySide6.QtWidgets import QInputDialog

from morpho_core.model.sample import Sample
from morpho_core.project.combining import combine_samples

from ...context.app_context import AppContext
from ...tasks.input_selection import is_single_scan


def combine_selected_sample(context: AppContext) -> None:
    """Ask for a second sample, and add its combination with the selected one."""
    samples, item = _get_included_samples(context), context.document.item
    assert item is not None
    other_names = [name for name in samples if name != item.name]
    prompt = "Make a new sample of this one and"
    other_name, accepted = QInputDialog.getItem(
        context.window, "Combine samples", prompt, other_names, 0, False
    )
    if accepted:
        context.messages.hide()
        names = sorted([other_name, item.name], key=lambda name: -len(samples[name]))
        context.jobs.start(
            "Combining samples",
            lambda _: {" + ".join(names): combine_samples({name: samples[name] for name in names})},
            lambda combined: context.document.add_samples(combined, "combine samples"),
        )


def get_combine_disabled_reason(context: AppContext) -> str:
    samples, item = _get_included_samples(context), context.document.item
    if item is None or item.name not in samples:
        return "Select a sample first."
    return "" if len(samples) > 1 else "Add a second sample first."


def suggest_combining(context: AppContext, item_id: str) -> None:
    """Offer to classify or combine a single scan that is added while a comparison is selected."""
    item, task = context.document.project.get(item_id), context.method.task
    if item is None or task is None or task.job != "compare":
        return
    if not (isinstance(item.value, Sample) and is_single_scan(item.value)):
        return
    samples = _get_included_samples(context).values()
    has_reference = any(sample.has_meshes and len(sample.group_members) > 1 for sample in samples)
    if has_reference and task.id in ("compare", "classify"):
        context.method.choose_task("classify")
    else:
        context.messages.show_warning(
            f"“{item.name}” is a sample of its own. To place it in your collection, choose "
            "Edit ▸ Combine with another sample, and then Run."
        )


def _get_included_samples(context: AppContext) -> dict[str, Sample]:
    """Return the project's samples by name, without their excluded specimens."""
    subsets = {item.name: item.get_subset() for item in context.document.project.items}
    return {name: subset for name, subset in subsets.items() if isinstance(subset, Sample)}
