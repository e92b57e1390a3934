"""Colours that figures and the 3D view share: Okabe and Ito's colour-blind-safe set."""

from collections.abc import Iterable

from morpho_core.model.sample import Status

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, GREY = "#CC79A7", "#56B4E9", "#F0E442", "#777777"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, "#333333", YELLOW)
# Paul Tol's colours follow, for the ninth to the sixteenth group.
GROUP_COLORS = (
    *PALETTE,
    "#882255",
    "#999933",
    "#332288",
    "#44BB99",
    "#EE8866",
    "#117733",
    "#AA4499",
    "#663333",
)
BONE = "#E3DAC6"

STATUS_COLORS = {
    Status.OBSERVED: BLUE,
    Status.PLACED: SKY,
    Status.MIRRORED: GREEN,
    Status.ESTIMATED: VERMILION,
    Status.MISSING: GREY,
    Status.DISTORTED: PURPLE,
}


def assign_group_colors(groups: Iterable[str]) -> dict[str, str]:
    """Return colors in order of first appearance. They repeat after 8, so vary markers too."""
    unique_groups = dict.fromkeys(filter(None, groups))
    return {"": GREY} | {
        group: PALETTE[index % len(PALETTE)] for index, group in enumerate(unique_groups)
    }
