"""The settings of dental topography."""

from typing import Any, ClassVar, Literal

from morpho_core.model.settings import Settings, declare_setting

from .curvature import DistanceMetric, OutlierCriterion

# The title of the sample column that holds manually set axes, as "x y z".
AXIS_COLUMN = "Occlusal axis"


class TopographySettings(Settings):
    """The settings of `topography`."""

    version: ClassVar[int] = 2

    axis: Literal["auto", "find", "z"] = declare_setting(
        "axis",
        "auto",
        "Occlusal axis",
        "The direction from which RFI and OPCR look at the crown. Automatic keeps z if every scan "
        "is already oriented along it, and otherwise finds it. An axis set by hand always wins.",
        labels={"auto": "Automatic", "find": "Find from the rim", "z": "The scans' z axis"},
    )
    distance: DistanceMetric = declare_setting(
        "distance",
        "euclidean",
        "ariaDNE distance",
        "How neighbours are weighted. signDNE uses straight lines, and the MATLAB program paths "
        "along the surface. The two give different values.",
        labels={"euclidean": "Straight line", "surface": "Along the surface"},
    )
    bandwidth: float = declare_setting(
        "bandwidth",
        0.08,
        "ariaDNE bandwidth",
        "The size of the features that count, on a tooth of unit area. Smaller sees finer detail.",
        ge=0.02,
        le=0.3,
    )
    faces: int | None = declare_setting(
        "faces",
        10_000,
        "Simplify to",
        "DNE and OPCR grow with resolution, so finer scans are simplified to this many faces for "
        "them and for RFI. ariaDNE uses the whole scan.",
        unit="faces",
        ge=500,
        unset="As scanned",
        advanced=True,
    )
    outliers: OutlierCriterion = declare_setting(
        "outliers",
        "density",
        "DNE outliers",
        "Which 0.1% of the faces DNE leaves out.",
        labels={"density": "By energy density", "energy": "By density × area", "none": "Keep all"},
        advanced=True,
    )
    smallest_patch: int = declare_setting(
        "smallest_patch",
        5,
        "Smallest OPCR patch",
        "Smaller patches are not counted. MorphoTester's samples use 5, and molaR 3.",
        unit="faces",
        ge=1,
        le=1000,
        advanced=True,
    )
    detect_damage: bool = declare_setting(
        "detect_damage",
        True,
        "Allow for damage",
        "Compare the crowns, and give no value for one that is broken or cut short.",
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
