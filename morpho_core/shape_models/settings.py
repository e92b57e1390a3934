"""The settings of the dense registration of a sample."""

from typing import Literal

from morpho_core.model.settings import Settings, declare_setting


class ShapeModelSettings(Settings):
    template: str = declare_setting(
        "template",
        "",
        "Template",
        "The scan that is deformed onto the others, and whose mesh the model keeps. Choose a "
        "whole, clean one.",
        source="specimen",
        unset="A typical scan",
        advanced=True,
    )
    symmetry: Literal["detect", "midline", "paired"] = declare_setting(
        "symmetry",
        "detect",
        "Kind of bone",
        "A midline bone, such as a cranium, is never reflected, and its other side informs a gap. "
        "Left and right paired bones, such as femora, are reflected to one side.",
        labels={"detect": "Detect", "midline": "Midline", "paired": "Paired"},
        advanced=True,
    )
