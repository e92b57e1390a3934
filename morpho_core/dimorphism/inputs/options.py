"""The user's decisions about how a table is read."""

from dataclasses import dataclass
from typing import Literal

Scale = Literal["auto", "linear", "ln", "log10", "log2"]
SuspectValues = Literal["ask", "exclude", "keep"]
SexCodes = Literal["auto", "m0-f1", "f0-m1", "m1-f2", "f1-m2"]


@dataclass(frozen=True)
class InputOptions:
    """`groups_confirmed` turns the error for a confounding column into a warning.

    Empty `selected_groups` and `selected_elements` select all.
    """

    group: str = ""
    pool: bool = False
    groups_confirmed: bool = False
    scale: Scale = "auto"
    suspect_values: SuspectValues = "ask"
    selected_groups: tuple[str, ...] = ()
    selected_elements: tuple[str, ...] = ()
