"""The data panel: the selected sample's specimens and landmarks, as tables that can be edited."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget

from morpho_core.model.errors import format_count
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item

from ...state.document import Document
from ...state.jobs import Jobs
from ...widgets.controls import create_label
from .landmark_table import LandmarkTable
from .specimen_table import SpecimenTable


class DataPanel(QTabWidget):
    """While a result is selected, it shows the sample of that result's first input."""

    failed = Signal(str)
    # The displayed item, or `None`.
    item_changed = Signal(object)

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self.setDocumentMode(True)
        self._document = document
        self.item: Item | None = None
        self.landmarks = LandmarkTable(document, jobs)
        self.specimens = SpecimenTable(document, jobs)
        self.addTab(self.landmarks, "Landmarks")
        self.addTab(self.specimens, "Specimens")
        self._summary = create_label(role="hint")
        self._summary.setWordWrap(False)
        self._summary.setContentsMargins(0, 0, 6, 4)
        self.setCornerWidget(self._summary)
        self.landmarks.failed.connect(self.failed)
        self.specimens.failed.connect(self.failed)
        document.changed.connect(self._update_tabs)
        document.selection_changed.connect(self._update_tabs)

    def show_landmark_table(self) -> None:
        """Switch to the Landmarks tab, if the selected sample has one."""
        if self.isTabVisible(self.indexOf(self.landmarks)):
            self.setCurrentWidget(self.landmarks)

    def _update_tabs(self) -> None:
        item = self._document.item
        while item and not isinstance(item.value, Sample):
            source = next(iter(item.sources.values()), None)
            item = self._document.project.get(source.item) if source else None
        previous_item, self.item = self.item, item
        sample = item.value if item and isinstance(item.value, Sample) else Sample()
        self.specimens.show_item(item)
        # The landmark table follows the selected specimen, which a result does not have.
        had_landmark_tab = self.isTabVisible(0)
        has_landmark_tab = sample.landmark_count > 0 and item is self._document.item
        if has_landmark_tab != had_landmark_tab:
            self.setTabVisible(0, has_landmark_tab)
        is_new_item = item and (previous_item is None or previous_item.id != item.id)
        if is_new_item or (item and has_landmark_tab != had_landmark_tab):
            self.setCurrentWidget(
                self.landmarks if has_landmark_tab and len(sample) == 1 else self.specimens
            )
        if item is not previous_item:
            self._summary.setText(_format_summary(sample))
            self.item_changed.emit(item)


def _format_summary(sample: Sample) -> str:
    parts = [format_count(len(sample), "specimen")]
    if sample.individual_by:
        parts[0] += f" of {format_count(len(set(sample.individuals)), 'individual')}"
    if sample.landmark_count:
        parts.append(f"{format_count(sample.landmark_count, 'landmark')} in {sample.dimensions}D")
    if image_count := sum(photograph.has_image for photograph in sample.photographs if photograph):
        parts.append(format_count(image_count, "photograph"))
    if sample.landmark_count or sample.has_meshes:
        parts += [sample.unit or "unit not stated", sample.frame]
    return "  ·  ".join(filter(None, parts))
