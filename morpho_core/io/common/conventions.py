"""Units and frames, which landmarks and meshes share."""

import numpy as np

from morpho_core.model.arrays import FloatArray

from .read_context import ReadContext

MILLIMETRES_PER_UNIT = {"um": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}

_SPELLINGS = {
    "um": ("μm", "micron", "micrometer", "micrometre"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    "in": ("inch", "inche"),
    "px": ("pixel",),
}
_UNITS = {
    spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in (unit, *spellings)
}


def parse_unit(text: str) -> str:
    """Return the symbol of the length unit that `text` names, or ""."""
    return _UNITS.get(text.strip().casefold().removesuffix("s"), "")


def resolve_unit(context: ReadContext, file_unit: str) -> str:
    """Return the unit from the settings, or else from the file."""
    if context.settings.unit != "auto":
        return context.settings.unit
    return parse_unit(file_unit) or file_unit.strip() or context.unit


def convert_to_lps(
    context: ReadContext, points: FloatArray, file_frame: str
) -> tuple[FloatArray, str]:
    """Return the points and their frame, with RAS rotated by 180° about z into LPS."""
    frame = file_frame if context.settings.frame == "auto" else context.settings.frame
    if frame != "RAS" or points.shape[-1] != 3:
        return points, frame
    context.notes.append("Converted from RAS to LPS by negating x and y.")
    # Adding zero removes negative zeros.
    return points * np.array([-1.0, -1.0, 1.0]) + 0.0, "LPS"
