"""The settings of alignment and comparison."""

from collections.abc import Container
from typing import Any, ClassVar, Literal, Self

from morpho_core.model.settings import Settings, declare_setting

Distance = Literal["elastic", "cp", "cp-conformal", "cwn", "auto3dgm", "landmarks"]
# These distances come with a map for each pair.
MAPPED_DISTANCES = ("elastic", "cp", "cp-conformal")
Route = Literal["direct", "tree"]

DISTANCE_TITLES = {
    "elastic": "Elastic",
    "cp": "Approximate cP",
    "cp-conformal": "Conformal cP",
    "cwn": "Conformal Wasserstein",
    "auto3dgm": "Auto3DGM",
    "landmarks": "Landmark Procrustes",
}


class OrientationSettings(Settings):
    """The settings that alignment and comparison share, including the user's corrections."""

    mirror: bool = declare_setting(
        "mirror",
        True,
        "Mirror left and right",
        "Mirror the specimens of the rarer side. Turn this off only if all are from one side.",
        advanced=True,
    )
    switched: tuple[str, ...] = declare_setting(
        "switched",
        (),
        "Swap left and right for",
        "Specimens that were taken for the wrong side.",
        source="specimen",
        unset="None",
        advanced=True,
    )
    turned: tuple[str, ...] = declare_setting(
        "turned",
        (),
        "Use second orientation for",
        "Specimens that lie the wrong way round. Each takes its next best orientation.",
        source="specimen",
        unset="None",
        advanced=True,
    )
    turned_again: tuple[str, ...] = declare_setting(
        "turned_again",
        (),
        "Use third orientation for",
        "Specimens that are still wrong when turned. Each takes its third best orientation.",
        source="specimen",
        unset="None",
        advanced=True,
    )
    all_pairs_up_to: int = declare_setting(
        "all_pairs_up_to",
        200,
        "Compare all pairs up to",
        "In a larger collection, only near neighbours are compared directly.",
        unit="specimens",
        ge=2,
        le=1000,
        advanced=True,
    )
    neighbours: int = declare_setting(
        "neighbours",
        16,
        "Neighbours in larger collections",
        "How many similar specimens each is compared with, in a large collection.",
        ge=3,
        le=100,
        advanced=True,
    )

    def drop_corrections(self, names: Container[str]) -> Self:
        """Return these settings without any correction of the specimens in `names`."""
        changes = {
            key: tuple(name for name in getattr(self, key) if name not in names)
            for key in ("switched", "turned", "turned_again")
        }
        return self.model_copy(update=changes)


class DamageSettings(OrientationSettings):
    """The settings of the analyses that orient a collection and look for damage in it."""

    version: ClassVar[int] = 2

    detect_damage: bool = declare_setting(
        "detect_damage",
        True,
        "Allow for damage",
        "Find missing, broken and extra regions, and compare only what is preserved.",
        advanced=True,
    )
    intact: tuple[str, ...] = declare_setting(
        "intact",
        (),
        "Treat as intact",
        "Specimens whose unusual shape was taken for damage.",
        source="specimen",
        unset="None",
        when={"detect_damage": (True,)},
        advanced=True,
    )

    @classmethod
    def upgrade_record(cls, record: dict[str, Any], version: int) -> dict[str, Any]:
        return {**record, "detect_damage": False}


class AlignmentSettings(DamageSettings):
    """The settings of `align_surfaces`."""

    points: int = declare_setting(
        "points",
        200,
        "Pseudolandmarks",
        "How many evenly spread points are matched across the specimens.",
        ge=20,
        le=1000,
    )


class ComparisonSettings(DamageSettings):
    """The settings of `compare_surfaces`."""

    distance: Distance = declare_setting(
        "distance",
        "elastic",
        "Distance",
        "How two surfaces' difference is measured.",
        labels=DISTANCE_TITLES,
    )
    points: int = declare_setting(
        "points",
        200,
        "Pseudolandmarks",
        "How many evenly spread points are matched between two specimens.",
        ge=20,
        le=1000,
        when={"distance": ("auto3dgm",)},
    )
    route: Route = declare_setting(
        "route",
        "direct",
        "Maps",
        "Maps along the spanning tree agree with each other, but add up the errors of their steps.",
        labels={"direct": "Direct", "tree": "Along the spanning tree"},
        advanced=True,
    )
    repair: bool = declare_setting(
        "repair",
        True,
        "Repair maps",
        "Replace each map that disagrees with the rest of the collection.",
        when={"distance": MAPPED_DISTANCES},
        advanced=True,
    )

    @classmethod
    def upgrade_record(cls, record: dict[str, Any], version: int) -> dict[str, Any]:
        return {**super().upgrade_record(record, version), "repair": False}
