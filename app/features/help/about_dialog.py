"""The version, and what to cite."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QLabel, QWidget

from morpho_core.dimorphism.formatting import SASAKI
from morpho_core.model.version import VERSION
from morpho_core.reconstruction.citations import NEESER
from morpho_core.shapespace.citations import SURVEY

from ...tasks import JOB_TITLES
from ...widgets.controls import create_column, create_label, create_row

_PAPERS = {"reconstruct": NEESER, "compare": SURVEY, "dimorphism": SASAKI}
_PROGRAM = f"Morpho Workbench, version {VERSION}"


class AboutDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("About Morpho Workbench")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        icon = QLabel()
        icon.setPixmap(self.windowIcon().pixmap(80))
        names = create_column(
            create_label("Morpho Workbench", "title"), create_label(f"Version {VERSION}", "hint")
        )
        header = create_row(icon, names)
        header.setSpacing(16)
        header.setStretch(1, 1)
        advice = create_label(
            "Name the program and its version, and cite the paper behind your analysis. Each "
            "result's “Methods text” tab has a paragraph to copy, with all of its references."
        )
        layout = create_column(header, create_label("What to cite", "headline"), advice, margin=20)
        layout.setSpacing(12)
        for job, paper in _PAPERS.items():
            citation = create_label(paper)
            citation.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            layout.addLayout(create_column(create_label(JOB_TITLES[job], "hint"), citation))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self.copy_button = buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy_button.clicked.connect(self._copy_citations)
        layout.addWidget(buttons)
        self.setLayout(layout)
        self.resize(600, self.heightForWidth(600))

    def _copy_citations(self) -> None:
        QApplication.clipboard().setText("\n\n".join([f"{_PROGRAM}.", *_PAPERS.values()]))
