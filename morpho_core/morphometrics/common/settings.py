"""The settings that the statistical analyses share."""

from typing import Literal

from morpho_core.model.settings import Settings, declare_setting

ResponseKind = Literal["auto", "shape", "form", "size", "meshes", "measurements"]

Scaling = Literal["auto", "none", "log", "standardize"]
SCALING_LABELS = {
    "auto": "Automatic",
    "none": "As measured",
    "log": "Logarithms",
    "standardize": "Standardised",
}
SCALING_HELP = (
    "Automatic standardises measurements whose titles show different units, as in dental "
    "topography, and otherwise takes them as measured."
)


class DrawSettings(Settings):
    """For an analysis that takes only landmarks, and has no test."""

    draw_count: int = declare_setting(
        "draws",
        50,
        "Draws of estimated landmarks",
        "How often the analysis is repeated, if some landmarks are estimates.",
        ge=5,
        le=1000,
        advanced=True,
    )
    seed: int = declare_setting(
        "seed", 1, "Random seed", "The same seed gives the same result.", ge=0, advanced=True
    )


class PermutationSettings(DrawSettings):
    permutation_count: int = declare_setting(
        "permutations",
        999,
        "Permutations",
        "With 999, the smallest possible P value is 0.001.",
        ge=19,
        le=99_999,
        advanced=True,
    )


class ResponseSettings(DrawSettings):
    """For an analysis that takes landmarks, corresponding meshes or measurements."""

    response: ResponseKind = declare_setting(
        "response",
        "auto",
        "Analyse",
        "Automatic takes the landmarks' shape, or else that of corresponding meshes, or else "
        "every column of measurements.",
        labels={
            "auto": "Automatic",
            "shape": "Shape of landmarks",
            "form": "Form: shape and log size",
            "size": "Log centroid size",
            "meshes": "Shape of corresponding meshes",
            "measurements": "Measurements",
        },
    )
    measurements: tuple[str, ...] = declare_setting(
        "measurements",
        (),
        "Measurements",
        "The columns to analyse. With none ticked, all that are not terms of the analysis.",
        source="numeric column",
        when={"response": ("measurements",)},
        unset="All",
    )
    scaling: Scaling = declare_setting(
        "scaling",
        "auto",
        "Scale",
        SCALING_HELP,
        labels=SCALING_LABELS,
        when={"response": ("measurements",)},
    )


class StatisticsSettings(ResponseSettings, PermutationSettings):
    """For a permutation test of any response."""
