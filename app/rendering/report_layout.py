"""The interface between a report's content and the pages that it is drawn on."""

from dataclasses import dataclass
from typing import Protocol

from matplotlib.figure import Figure

from morpho_core.model.table import Table

TEXT_WIDTH_MM = 170
IMAGE_DPI = 250


@dataclass(frozen=True)
class TextStyle:
    """`font_size` is in points, and the spacings are in tenths of a millimetre."""

    font_size: float
    bold: bool = False
    color: str = "#1a1a1a"
    space_above: int = 0
    space_below: int = 18


TITLE = TextStyle(19, bold=True, space_below=15)
SECTION = TextStyle(14, bold=True, color="#005a8c", space_below=8)
HEADING = TextStyle(10.5, bold=True, color="#005a8c", space_above=35, space_below=12)
HEADLINE = TextStyle(10.5, bold=True, space_above=15, space_below=12)
BODY = TextStyle(9)
CAPTION = TextStyle(8, bold=True, space_above=20, space_below=8)
NOTE = TextStyle(7.5, color="#555555", space_below=12)
WARNING = TextStyle(9, color="#9c4200")


class ReportLayout(Protocol):
    """Appends each element below the previous one, starting a new page when it does not fit."""

    def start_page(self) -> None: ...

    def add_text(self, text: str, style: TextStyle = BODY) -> None: ...

    def add_figure(self, caption: str, figure: Figure) -> None: ...

    def add_table(self, caption: str, table: Table) -> None: ...
