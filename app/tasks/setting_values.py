"""What a setting can be, and what the user typed for it, in the window and the command line."""

import re
from collections.abc import Sequence
from typing import Any

from morpho_core.io.common.numbers import is_empty, is_mostly_numbers
from morpho_core.model.sample import Sample
from morpho_core.model.settings import SettingSpec

CENTROID_SIZE = "Centroid size"


def list_setting_options(
    spec: SettingSpec, data: Sample | None, names: Sequence[str] | None = None
) -> dict[Any, str]:
    """Return each value that can be chosen, with its label. `names` replace those in `data`."""
    if spec.source is None and names is None:
        return {None: spec.unset, **spec.labels} if spec.optional else dict(spec.labels)
    if names is None and data is not None:
        if spec.source == "numeric column":
            names = [CENTROID_SIZE] if data.landmark_count else []
            # A column that is still empty is about to be typed in.
            names += [
                title
                for title, cells in data.columns.items()
                if is_mostly_numbers(cells) or all(map(is_empty, cells))
            ]
        else:
            parts = {
                "column": [*data.columns],
                "group": [*data.group_members],
                "landmark": [*data.scheme.names],
            }
            names = parts.get(spec.source or "", [*data.names])
    unset = {} if spec.is_sequence else {None if spec.optional else "": spec.unset}
    return unset | {name: name for name in names or ()}


def parse_setting(spec: SettingSpec, text: str) -> object:
    """Convert typed text to a value for the settings model to validate.

    Lists are separated by semicolons or, for numbers, by spaces. A comma between two digits is a
    decimal comma, except in a list of whole numbers.
    """
    if not text.strip():
        if spec.optional:
            return None
        if spec.is_sequence:
            return ()
        return "" if spec.base_type is str else text
    if spec.base_type is str:
        return tuple(filter(None, map(str.strip, text.split(";")))) if spec.is_sequence else text
    if not spec.is_sequence:
        return text.strip().replace(",", ".") if spec.base_type is float else text.strip()
    commas_separate = spec.base_type is int or "." in text
    parts = re.split(r"[;,\s]+" if commas_separate else r",?[;\s]+", text.strip(" ;,"))
    return tuple(part.replace(",", ".") for part in parts)
