"""The question that offers to recover a damaged project."""

from pathlib import Path

import morpho_core as mc
from morpho_core.model.errors import FileError, format_count

from ...context.app_context import AppContext
from ...widgets.question import ask_question

_MAX_LISTED_LOSSES = 12


def offer_recovery(context: AppContext, error: FileError, recovered: mc.RecoveredProject) -> bool:
    """Name what is lost, and return whether to open the rest. If not, show `error`."""
    items, losses = recovered.project.items, recovered.losses
    sample_count = sum(isinstance(item.value, mc.Sample) for item in items)
    counts = {"sample": sample_count, "result": len(items) - sample_count}
    intact = " and ".join(format_count(count, noun) for noun, count in counts.items() if count)
    lines = [f"• {loss}" for loss in losses[:_MAX_LISTED_LOSSES]] or ["Nothing is lost."]
    if hidden_count := len(losses[_MAX_LISTED_LOSSES:]):
        lines.append(f"…and {hidden_count:,} more, which are listed after the recovery.")
    paragraphs = (
        f"{Path(error.path).name} is damaged, but {intact} can be recovered into a new project.",
        "\n".join(lines),
        "The damaged file stays as it is.",
    )
    if ask_question(context.window, "Damaged project", "\n\n".join(paragraphs), ["Recover"]):
        return True
    context.messages.show_error(str(error))
    return False
