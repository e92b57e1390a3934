"""Relabelling estimated landmarks as placed.

Format 1 projects stored transferred landmarks as estimated, and only the user knows which they are.
"""

from morpho_core.landmarks.relabelling import relabel_estimated_as_placed
from morpho_core.model.errors import format_count
from morpho_core.model.sample import Status

from ...context.app_context import AppContext
from ...widgets.question import ask_question

_EXPLANATION = (
    "Do this only for points that were put on preserved bone automatically, as Transfer landmarks "
    "does. Analyses use placed points as data, so points that were reconstructed where bone is "
    "missing must stay estimated."
)


def relabel_landmarks(context: AppContext) -> None:
    """Ask whether to relabel the current specimen or the whole sample, and do so."""
    document = context.document
    if not (current := document.get_current_specimen()):
        return
    item, sample, specimen_index = current
    estimated_counts = (sample.status == Status.ESTIMATED).sum(axis=1)
    scopes: dict[str, list[int]] = {}
    if len(sample) > 1 and estimated_counts[specimen_index]:
        scopes[f"Only {sample.names[specimen_index]}"] = [specimen_index]
    scopes["The whole sample"] = list(range(len(sample)))
    landmarks = format_count(int(estimated_counts.sum()), "estimated landmark")
    question = f"“{item.name}” has {landmarks}. Relabel as placed?\n\n{_EXPLANATION}"
    answer = ask_question(context.window, "Relabel as placed", question, list(scopes))
    if answer and document.project.get(item.id) is item:
        relabelled = relabel_estimated_as_placed(sample, scopes[answer])
        document.edit_sample(item, relabelled, "relabel as placed")


def get_relabel_disabled_reason(context: AppContext) -> str:
    if current := context.document.get_current_specimen():
        _, sample, _ = current
        if (sample.status == Status.ESTIMATED).any():
            return ""
    return "Select a sample that has estimated landmarks first."
