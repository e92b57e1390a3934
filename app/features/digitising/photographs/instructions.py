"""The texts that tell the user what a click will do, and what the scale is."""

import numpy as np

from morpho_core.io.photographs.scales import is_in_pixels
from morpho_core.model.table import format_significant

from .editor import Mode, PhotographEditor

_FINISH_HINT = "Enter finishes, and Backspace takes back a click."


def describe_next_step(editor: PhotographEditor) -> tuple[str, str]:
    """Return a heading and an instruction."""
    scheme, index = editor.sample.scheme, editor.landmark_index
    if editor.mode is Mode.SCALE:
        return "Set the scale", "Click two marks that are far apart on the ruler. Esc cancels."
    if editor.mode is Mode.ADD_CURVE:
        return "New curve", f"Click along it. It can start and end on a landmark. {_FINISH_HINT}"
    if editor.mode is Mode.ADD_LANDMARKS:
        return (
            f"New landmark {len(scheme) + 1}",
            "Click each landmark in turn. The other specimens get the same list.",
        )
    if index is None:
        placed_count = int((~np.isnan(editor.get_positions()[:, 0])).sum())
        is_last = editor.specimen_index == len(editor.sample) - 1
        next_hint = "This is the last specimen." if is_last else "Enter goes to the next specimen."
        return f"{placed_count} of {len(scheme)} placed", f"Drag one to correct it. {next_hint}"
    if segment := editor.find_segment(index):
        heading = f"Curve {editor.segments.index(segment) + 1}"
        if not editor.is_awaiting_position:
            return heading, "Drag a semilandmark, or press Delete to draw the curve again."
        start, end = (scheme.names[end_index] for end_index in (segment[0], segment[-1]))
        return heading, f"Click along it, from {start} to {end}. {_FINISH_HINT}"
    name, ordinal = scheme.names[index], f"{index + 1} of {len(scheme)}"
    heading = f"Landmark {ordinal}" if name == str(index + 1) else f"{ordinal}: {name}"
    instruction = "Drag it, or nudge it with Shift and the arrow keys."
    if editor.is_awaiting_position:
        instruction = "Click to place it, or press Space if it is missing."
    definition = scheme.descriptions[index] if scheme.descriptions else ""
    return heading, f"{definition} {instruction}".strip()


def describe_scale(editor: PhotographEditor) -> str:
    photograph, unit = editor.photograph, editor.sample.unit
    if photograph and photograph.scale:
        return (
            f"One pixel is {format_significant(photograph.scale, 4)} {unit or '(unit not stated)'}."
        )
    if is_in_pixels(editor.sample):
        return "No scale yet, so sizes are in pixels."
    return "No scale. Analyses count this specimen as missing until it has one."
