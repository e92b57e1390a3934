"""The welcome page: a card for each job, with an example and a drop area."""

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QFrame, QPushButton, QWidget

from ..tasks import JOB_TITLES
from ..widgets.controls import create_column, create_label, create_row
from ..widgets.icons import IconBadge

_CARD_ICONS = {"reconstruct": "skull", "compare": "bone", "dimorphism": "chart-spline"}
_CARD_TEXTS = {
    "reconstruct": (
        "Estimate a damaged specimen's missing landmarks and surface, and learn how wrong they "
        "may be.",
        "Drop landmark files and scans here",
    ),
    "compare": (
        "Align a collection of teeth or bones without landmarks, and map their shape space.",
        "Drop a folder of scans here",
    ),
    "dimorphism": (
        "Find how much larger males were than females, from specimens of unknown sex.",
        "Drop a table of measurements here",
    ),
}


class WelcomePage(QWidget):
    example_requested = Signal(str)
    job_selected = Signal(str)
    files_requested = Signal()
    directory_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.example_buttons: dict[str, QPushButton] = {}
        self._card_layouts: dict[str, QBoxLayout] = {}
        self.cards = {job: self._create_card(job) for job in JOB_TITLES}
        title = create_label("Morpho Workbench", "title")
        hint = create_label("Start with your own files, or with a simulated example.", "hint")
        for text in (title, hint):
            text.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        cards = create_row(None, *self.cards.values(), None, margin=20)
        cards.setSpacing(20)
        self._layout = create_column(None, title, hint, cards, None)
        self.setLayout(self._layout)

    def add_footer(self, widget: QWidget) -> None:
        """Insert `widget` below the cards."""
        self._layout.insertWidget(self._layout.count() - 1, widget)

    def add_card_button(self, job: str, button: QPushButton) -> None:
        """Insert `button` above the drop area of the card of `job`."""
        layout = self._card_layouts[job]
        layout.insertWidget(layout.count() - 2, button)

    def select_job_at(self, position: QPoint) -> None:
        for job, card in self.cards.items():
            if card.isVisible() and card.rect().contains(card.mapFromGlobal(position)):
                self.job_selected.emit(job)

    def _create_card(self, job: str) -> QFrame:
        description, drop_text = _CARD_TEXTS[job]
        drop_button = QPushButton(f"{drop_text}\nor click to choose")
        drop_button.setProperty("role", "drop")
        drop_button.clicked.connect(lambda: self.job_selected.emit(job))
        drop_button.clicked.connect(
            self.directory_requested if job == "compare" else self.files_requested
        )
        example_button = self.example_buttons[job] = QPushButton("Try the simulated example")
        example_button.setProperty("role", "primary")
        example_button.clicked.connect(lambda: self.example_requested.emit(job))
        card = QFrame()
        card.setProperty("role", "card")
        card.setFixedWidth(320)
        layout = create_column(
            IconBadge(_CARD_ICONS[job], 44),
            create_label(JOB_TITLES[job], "headline"),
            create_label(description, "hint"),
            None,
            drop_button,
            example_button,
            margin=20,
        )
        layout.setSpacing(12)
        card.setLayout(layout)
        self._card_layouts[job] = layout
        return card
