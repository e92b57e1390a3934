"""Settings that supply what a file does not state."""

from os import PathLike
from typing import Literal

from morpho_core.model.errors import FileError
from morpho_core.model.settings import Settings, declare_setting

TableLayout = Literal[
    "auto",
    "interleaved",
    "blocked",
    "long",
    "transposed",
    "column_interleaved",
    "column_blocked",
    "side_by_side",
    "measurements",
]


SPECIMEN_COLUMN_LAYOUTS = ("transposed", "column_interleaved", "column_blocked", "side_by_side")


class ReadSettings(Settings):
    """Corrections for reading files. By default, each is detected from the file."""

    unit: Literal["auto", "um", "mm", "cm", "m", "in", "px"] = declare_setting(
        "unit",
        "auto",
        "Unit",
        "The unit that the numbers are written in. They are labelled, not converted.",
        labels={"auto": "As the file says", "um": "µm", "in": "inches", "px": "pixels"},
    )
    frame: Literal["auto", "LPS", "RAS"] = declare_setting(
        "frame",
        "auto",
        "Frame",
        "The frame that the file is written in. RAS is turned into LPS by negating x and y.",
        labels={"auto": "As the file says"},
    )
    missing_code: str = declare_setting(
        "missing_code",
        "",
        "Missing code",
        "The number that stands for a missing landmark, such as 9999, or the word none.",
    )
    layout: TableLayout = declare_setting(
        "layout",
        "auto",
        "Table layout",
        "How a table is laid out, where its header does not say.",
        labels={
            "auto": "Automatic",
            "interleaved": "A row a specimen: x1 y1 x2 y2…",
            "blocked": "A row a specimen: x1 x2… y1 y2…",
            "long": "A row a landmark",
            "transposed": "A column a specimen",
            "column_interleaved": "A column a specimen: x1 y1 x2 y2…",
            "column_blocked": "A column a specimen: x1 x2… y1 y2…",
            "side_by_side": "Specimens side by side: x y x y…",
            "measurements": "Measurements, not landmarks",
        },
    )
    dimensions: Literal["auto", "2", "3"] = declare_setting(
        "dimensions",
        "auto",
        "Dimensions",
        "How many coordinates a landmark has, where the file does not say.",
        labels={"auto": "Automatic", "2": "2D", "3": "3D"},
    )
    scale: Literal["auto", "ignore", "median", "omit"] = declare_setting(
        "scale",
        "auto",
        "TPS scale",
        "What to do when only some specimens of a TPS file have a SCALE.",
        labels={
            "auto": "Apply each SCALE",
            "ignore": "Apply none: sizes stay in pixels",
            "median": "Use the median where absent",
            "omit": "Leave out specimens without one",
        },
    )
    decimal: Literal["auto", "point", "comma"] = declare_setting(
        "decimal",
        "auto",
        "Decimal mark",
        "Whether 1,234 is about a thousand (point) or about one (comma).",
        labels={"auto": "Automatic", "point": "Point: 1,234.5", "comma": "Comma: 1.234,5"},
    )
    landmarks: int | None = declare_setting(
        "landmarks",
        None,
        "Landmarks each",
        "For a list of points that holds several specimens, one after another, without names.",
        ge=1,
    )
    individual: str = declare_setting(
        "individual",
        "",
        "Individual",
        "The column that names each specimen's individual, or the word none. Analyses do not "
        "count two sides or two digitisations of one individual as independent.",
        source="column",
    )
    specimen_files: Literal["auto", "join", "separate"] = declare_setting(
        "specimen_files",
        "auto",
        "Files of a specimen",
        "Whether files such as sk1_orbit and sk1_vault are parts of one specimen.",
        labels={
            "auto": "Automatic",
            "join": "Several: join them by name",
            "separate": "One: each file is a specimen",
        },
    )
    blank_labels: Literal["auto", "keep"] = declare_setting(
        "blank_labels",
        "auto",
        "Blank labels",
        "Whether a species or other label that is written only once applies to the rows below it.",
        labels={"auto": "Automatic", "keep": "Leave them blank"},
    )


DEFAULT_READ_SETTINGS = ReadSettings()


class AmbiguousFileError(FileError):
    """A file with two interpretations. `setting` names the `ReadSettings` field that decides."""

    def __init__(self, path: str | PathLike[str], problem: str, setting: str) -> None:
        title = ReadSettings.model_fields[setting].title
        super().__init__(path, f"{problem} Choose with the setting “{title}”.")
        self.setting = setting
