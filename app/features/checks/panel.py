"""The Checks tab: the findings of the current sample, and their repairs."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QAbstractItemView, QMenu, QPushButton, QWidget

from morpho_core.model.errors import format_count
from morpho_core.model.sample import Sample
from morpho_core.model.table import Table

from ...context.app_context import AppContext
from ...scenes.scene import Scene, View
from ...state.document import Selection
from ...widgets.controls import (
    clear_layout,
    create_column,
    create_label,
    create_push_button,
    create_row,
    escape_mnemonics,
)
from ...widgets.table_view import TableView
from .checker import Checker, CheckReport

if TYPE_CHECKING:
    from morpho_core.landmarks.checks.repairs import Finding, Repair

_FAULT_LABELS = {
    "off mesh": "Off the mesh",
    "scale": "Size jump",
    "mirrored": "Mirrored",
    "sides": "Sides swapped",
    "order": "Landmark order",
    "unlike": "Unlike the rest",
    "duplicate": "Duplicate",
    "wild": "Outlying landmark",
    "sheared": "Distorted",
}
# A larger sample is checked again after an edit only while this tab is open.
_MAX_BACKGROUND_LANDMARKS = 100_000
_MAX_BACKGROUND_SPECIMENS = 1000


class ChecksPanel(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._tabs = context, context.data
        self.checker = Checker(context.document, context.jobs)
        self.findings: Sequence[Finding] = ()
        self.table = TableView()
        self.table.setAccessibleName("Findings")
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.message_label, self._buttons = create_label(), create_row()
        self._restore_button = create_push_button("", self._restore_dismissed)
        buttons = create_row(self._buttons, None, self._restore_button)
        layout = create_column(self.table, self.message_label, buttons, None, margin=4)
        layout.setStretch(0, 1000)
        self.setLayout(layout)
        self._tabs.addTab(self, "Checks")

        self.table.row_selected.connect(self._select_finding)
        self.table.clicked.connect(lambda index: self._select_finding(index.row()))
        self.checker.updated.connect(self._refresh_findings)
        self.checker.import_flagged.connect(self._show_import_warning)
        self._tabs.item_changed.connect(self._refresh_findings)
        context.document.changed.connect(self._refresh_findings)
        self._refresh_findings()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._update_watched_item()
        return super().event(event)

    def _update_watched_item(self) -> None:
        item = self._tabs.item
        should_watch = False
        if item and isinstance(sample := item.value, Sample):
            is_small = (
                sample.status.size <= _MAX_BACKGROUND_LANDMARKS
                and len(sample) <= _MAX_BACKGROUND_SPECIMENS
            )
            should_watch = is_small or self.isVisible()
        self.checker.watch_item(item.id if item and should_watch else "")

    def _refresh_findings(self) -> None:
        item = self._tabs.item
        report = self.checker.get_report(item) if item else None
        findings = report.findings if report else ()
        sample = item.value if item and isinstance(item.value, Sample) else Sample()
        tab = self._tabs.indexOf(self)
        self._tabs.setTabVisible(tab, sample.landmark_count > 0 or sample.has_meshes)
        self._tabs.setTabText(tab, f"Checks ({len(findings):,})" if findings else "Checks")
        dismissed = len(report.dismissed) if report else 0
        self._restore_button.setText(f"Show {dismissed:,} dismissed")
        self._restore_button.setVisible(dismissed > 0)
        self._update_watched_item()
        if findings and findings is self.findings:
            return
        selected = self._get_selected_finding()
        self.findings = findings
        rows = [
            (finding.specimen, _FAULT_LABELS[finding.fault], finding.message)
            for finding in findings
        ]
        self.table.show_table(Table("Findings", ("Specimen", "Problem", "Details"), rows))
        self.table.setVisible(bool(findings))
        clear_layout(self._buttons)
        self.message_label.setText(_format_overview(report, sample))
        for index, finding in enumerate(findings):
            if selected and (finding.specimen, finding.fault) == (
                selected.specimen,
                selected.fault,
            ):
                self.table.show_row(index)
                self._show_repair_buttons(finding)
                break

    def _get_selected_finding(self) -> Finding | None:
        index = self.table.currentIndex().row()
        return self.findings[index] if 0 <= index < len(self.findings) else None

    def _select_finding(self, index: int) -> None:
        item, finding = self._tabs.item, self.findings[index]
        if not item or not isinstance(sample := item.value, Sample):
            return
        landmark = next(iter(finding.landmarks), None)
        self._context.document.select(Selection(item.id, "", finding.specimen, landmark))
        self._context.viewport.show_views([View("Finding", partial(_build_scene, sample, finding))])
        self._show_repair_buttons(finding)

    def _show_repair_buttons(self, finding: Finding) -> None:
        self.message_label.setText(finding.message)
        clear_layout(self._buttons)
        is_sheared = finding.fault == "sheared"
        if is_sheared:
            action = self._context.menus.get_action("task.retrodeform")
            button = create_push_button("Retrodeform…", action.trigger)
            button.setProperty("role", "primary")
            self._buttons.addWidget(button)
        bulk_actions = []
        for index, repair in enumerate(finding.repairs):
            button = self._add_button(repair.title, [repair])
            button.setProperty("role", "" if index or is_sheared else "primary")
            similar = [
                other_repair
                for other in self.findings
                for other_repair in other.repairs
                if (other.fault, other_repair.title) == (finding.fault, repair.title)
            ]
            if len(similar) > 1:
                bulk_actions.append((f"{repair.title} (all {len(similar):,})", similar))
        if len(bulk_actions) == 1:
            self._add_button(*bulk_actions[0])
        elif bulk_actions:
            button = QPushButton("For all like it")
            button.setMenu(QMenu(button))
            for text, similar in bulk_actions:
                button.menu().addAction(
                    escape_mnemonics(text), partial(self._apply_repairs, similar)
                )
            self._buttons.addWidget(button)
        self._show_dismiss_buttons(finding)

    def _show_dismiss_buttons(self, finding: Finding) -> None:
        similar = [other for other in self.findings if other.fault == finding.fault]
        choices = {"Dismiss": [finding]}
        if len(similar) > 1:
            choices[f"Dismiss all {len(similar):,}"] = similar
        for text, findings in choices.items():
            tooltip = "Take it off the list, and leave the data as they are."
            self._buttons.addWidget(
                create_push_button(text, partial(self._dismiss_findings, findings), tooltip)
            )

    def _dismiss_findings(self, findings: Sequence[Finding]) -> None:
        if item := self._tabs.item:
            self._context.messages.hide()
            self.checker.dismiss_findings(item, findings)

    def _restore_dismissed(self) -> None:
        if item := self._tabs.item:
            self.checker.restore_dismissed(item)

    def _add_button(self, text: str, repairs: Sequence[Repair]) -> QPushButton:
        button = QPushButton(escape_mnemonics(text))
        button.clicked.connect(lambda: self._apply_repairs(repairs))
        self._buttons.addWidget(button)
        return button

    def _apply_repairs(self, repairs: Sequence[Repair]) -> None:
        if item := self._tabs.item:
            self._context.messages.hide()
            self.checker.apply_repairs(item, repairs, repairs[0].title.lower())

    def _show_import_warning(self, item_id: str) -> None:
        item = self._context.document.project.get(item_id)
        if not item or not (report := self.checker.get_report(item)):
            return
        tool = self._context.viewport.tool
        if tool and all(finding.fault == "mirrored" for finding in report.findings):
            # Mixed sides do not matter while landmarks are being placed or reviewed.
            return
        count = format_count(len({finding.specimen for finding in report.findings}), "specimen")
        hint = "See the Checks tab."
        if self._context.document.item is item:
            self._tabs.setCurrentWidget(self)
        else:
            hint = "Select that sample, and open its Checks tab."
        bar = self._context.messages
        previous_text = (
            bar.text.text() if bar.isVisible() and bar.property("role") != "success" else ""
        )
        message = f"{count} in “{item.name}” may need repair."
        has_scans = (
            isinstance(item.value, Sample) and len(item.value) > 1 and all(item.value.meshes)
        )
        if has_scans and all(finding.fault == "mirrored" for finding in report.findings):
            message = (
                f"{count} in “{item.name}” may be from the other side. Comparing surfaces allows "
                "for that, but most analyses of landmarks need one side."
            )
        bar.show_warning(f"{previous_text}\n{message} {hint}".strip())


def _format_overview(report: CheckReport | None, sample: Sample) -> str:
    if report is None or (report.is_partial and not report.findings):
        return "Checking…"
    comparison = f" Compared with “{report.reference}”." if report.reference else ""
    if report.findings:
        return f"Choose a row to see it in 3D and repair it.{comparison}"
    if report.dismissed:
        return f"Nothing else looks wrong.{comparison}"
    if len(sample) == 1 and not comparison:
        return "Nothing found, but most checks need other specimens with the same landmarks."
    return f"Nothing looks wrong.{comparison}"


def _build_scene(sample: Sample, finding: Finding, slider: float) -> Scene:
    from .finding_scene import build_finding_scene

    return build_finding_scene(sample, finding)
