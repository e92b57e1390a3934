"""The table of one specimen's landmarks: their status, partners, regions and coordinates."""

from PySide6.QtCore import QAbstractItemModel, Signal
from PySide6.QtWidgets import QComboBox, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Pair
from morpho_core.model.table import SelectionKey

from ...state.document import Document
from ...state.jobs import Jobs
from ...widgets.controls import create_column, create_label, create_row, create_tool_button
from ...widgets.table_view import GridView, ModelIndex
from .landmark_model import MIDLINE_TEXT, LandmarkColumn, LandmarkModel

_PAIRS_JOB_KEY = "pairs"
_MIN_COLUMN_WIDTH = 80
_SWATCH_WIDTH = 44


class _PartnerDelegate(QStyledItemDelegate):
    def createEditor(
        self, parent: QWidget, option: QStyleOptionViewItem, index: ModelIndex
    ) -> QWidget:
        model = index.model()
        assert isinstance(model, LandmarkModel)
        box = QComboBox(parent)
        box.addItems(model.sample.scheme.names)
        box.setItemText(index.row(), MIDLINE_TEXT)
        box.activated.connect(lambda: self.commitData.emit(box))
        return box

    def setEditorData(self, editor: QWidget, index: ModelIndex) -> None:
        assert isinstance(editor, QComboBox)
        editor.setCurrentText(index.data() or MIDLINE_TEXT)

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: ModelIndex) -> None:
        assert isinstance(editor, QComboBox)
        model.setData(index, editor.currentIndex())


class LandmarkTable(QWidget):
    failed = Signal(str)

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self._document, self._jobs = document, jobs
        self.model = LandmarkModel(document)
        self.grid = GridView("Landmarks")
        self.grid.setModel(self.model)
        self.grid.setItemDelegateForColumn(LandmarkColumn.PARTNER, _PartnerDelegate(self))
        self._hint = create_label(role="hint")
        self._find_pairs_button = create_tool_button(
            "Find pairs",
            lambda: self.model.edit_scheme("find pairs", pairs=None),
            "Forget the pairs that were set, and find them from the names and the shape.",
        )
        self._clear_pairs_button = create_tool_button(
            "No symmetry",
            lambda: self.model.edit_scheme("remove pairs", pairs=()),
            "These landmarks have no left and right partners.",
        )
        footer = create_row(self._hint, self._find_pairs_button, self._clear_pairs_button, margin=2)
        footer.setStretch(0, 1)
        self.setLayout(create_column(self.grid, footer))
        self.model.failed.connect(self.failed)
        self.grid.row_selected.connect(self._select_landmark)
        document.changed.connect(self._update_table)
        document.selection_changed.connect(self._update_table)

    def _select_landmark(self, landmark_index: int) -> None:
        specimen_name = self.model.sample.names[self.model.specimen_index]
        self._document.select_key(SelectionKey(specimen_name, landmark_index))

    def _update_table(self) -> None:
        if not (current := self._document.get_current_specimen()):
            return
        _, sample, specimen_index = current
        is_new_sample = sample is not self.model.sample
        is_new_scheme = sample.scheme is not self.model.sample.scheme
        # Pairs inferred for the same scheme stay until they have been inferred again.
        pairs = sample.scheme.pairs if is_new_scheme else self.model.pairs
        self.model.set_specimen(sample, specimen_index, pairs)
        if is_new_sample:
            # The pending job's pairs index the landmarks of the previous sample.
            self._jobs.cancel(_PAIRS_JOB_KEY)
            if sample.landmark_count and sample.scheme.pairs is None:
                self._start_pair_inference(sample)
        if is_new_scheme:
            self._fit_columns()
        self._update_footer()
        self.grid.show_row(self._document.selection.landmark)

    def _start_pair_inference(self, sample: Sample) -> None:
        items = self._document.project.items
        project_samples = [item.value for item in items if isinstance(item.value, Sample)]

        def infer_pairs(progress: Progress) -> tuple[Pair, ...] | None:
            from morpho_core.landmarks.pair_inference import infer_sample_pairs

            return infer_sample_pairs(sample, project_samples)

        self._jobs.start("", infer_pairs, self._show_inferred_pairs, key=_PAIRS_JOB_KEY)

    def _show_inferred_pairs(self, pairs: tuple[Pair, ...] | None) -> None:
        self.model.set_specimen(self.model.sample, self.model.specimen_index, pairs)
        self._fit_columns()
        self._update_footer()

    def _fit_columns(self) -> None:
        self.grid.fit_columns(_MIN_COLUMN_WIDTH)
        # Statuses change during editing, so the column fits the longest one.
        status_width = self.fontMetrics().horizontalAdvance("estimated") + _SWATCH_WIDTH
        self.grid.setColumnWidth(LandmarkColumn.STATUS, status_width)

    def _update_footer(self) -> None:
        sample, pairs = self.model.sample, self.model.pairs
        hint = f"{sample.names[self.model.specimen_index]}. Untick a landmark to mark it missing."
        if pairs is not None:
            hint += f" {len(pairs) or 'No'} symmetry pairs; double-click to correct."
        self._hint.setText(hint)
        self._find_pairs_button.setVisible(sample.scheme.pairs is not None)
        self._clear_pairs_button.setVisible(bool(pairs))
