"""Checking the project's samples in the background, and making the repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.review_marks import DismissedFindings, FindingKey
from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item, Project

from ...state.document import Document
from ...state.jobs import Jobs
from ...state.timers import DelayTimer
from ...tasks.input_selection import find_check_reference

if TYPE_CHECKING:
    from morpho_core.landmarks.checks.repairs import Finding, Repair

_DEBOUNCE_MS = 150


def find_reference_item(item: Item, project: Project) -> Item | None:
    sample = item.value
    if not isinstance(sample, Sample):
        return None
    items = {
        part: other for other in project.items if isinstance(part := other.get_subset(), Sample)
    }
    reference = find_check_reference(sample, items)
    return None if reference is None else items[reference]


@dataclass(frozen=True)
class CheckReport:
    """The findings for `checked_state`. If `is_partial`, specimens just repaired are omitted."""

    checked_state: object
    findings: Sequence[Finding]
    reference: str = ""
    is_partial: bool = False
    dismissed: Sequence[Finding] = ()
    dismissed_keys: tuple[FindingKey, ...] = ()


class Checker(QObject):
    """Checks a sample when it is imported, and after edits while it is watched."""

    updated = Signal()
    # Carries the id of a sample that has findings after an import.
    import_flagged = Signal(str)

    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__(document)
        self._document, self._jobs = document, jobs
        self._watched_id = ""
        self._reports: dict[str, CheckReport] = {}
        self._started_states: dict[str, object] = {}
        self._imported_ids: set[str] = set()
        self._mesh_counts: dict[str, int] = {}
        self._timer = DelayTimer(self, _DEBOUNCE_MS)
        self._timer.timeout.connect(self._start_pending_checks)
        document.changed.connect(self._timer.start)
        document.sample_added.connect(self._record_import)

    def watch_item(self, item_id: str) -> None:
        self._watched_id = item_id
        self._timer.start()

    def get_report(self, item: Item) -> CheckReport | None:
        """Return the report of `item`, or `None` if there is none for its current state."""
        report = self._reports.get(item.id)
        if not report or report.checked_state != self._get_state(item):
            return None
        if (keys := _get_dismissed_keys(item)) != report.dismissed_keys:
            self._reports[item.id] = report = _partition_findings(report, item, keys)
        return report

    def dismiss_findings(self, item: Item, findings: Sequence[Finding]) -> None:
        """Hide `findings` from the reports of `item`, as an undoable edit that is saved."""
        keys = (*_get_dismissed_keys(item), *(_get_finding_key(item, new) for new in findings))
        dismissed = DismissedFindings(tuple(dict.fromkeys(keys)))
        self._document.set_attachment(dismissed.kind, dismissed, "dismiss", item.id)

    def restore_dismissed(self, item: Item) -> None:
        self._document.set_attachment(DismissedFindings.kind, None, "show dismissed", item.id)

    def apply_repairs(self, item: Item, repairs: Sequence[Repair], text: str) -> None:
        """Apply `repairs` as one undoable edit. A specimen is excluded, never deleted."""
        sample, report = item.value, self.get_report(item)
        assert isinstance(sample, Sample)
        changes = [repair for repair in repairs if not repair.exclude]
        excluded = item.excluded | {repair.specimen for repair in repairs if repair.exclude}

        def store_sample(value: Sample) -> None:
            if self._document.project.get(item.id) is not item:
                self._jobs.failed.emit(f"“{item.name}” was edited meanwhile. Try again.")
                return
            repaired_item = replace(item, value=value, excluded=excluded)
            self._started_states[item.id] = None
            if report:
                repaired_names = {repair.specimen for repair in repairs}
                remaining = [
                    finding for finding in report.findings if finding.specimen not in repaired_names
                ]
                self._reports[item.id] = CheckReport(
                    self._get_state(repaired_item), remaining, report.reference, True
                )
            self._document.apply_edit(self._document.project.with_item(repaired_item), text)

        self._jobs.start(
            text.capitalize(),
            lambda _: mc.repaired(sample, changes) if changes else sample,
            store_sample,
            key=f"repair {item.id}",
        )

    def _get_state(self, item: Item) -> object:
        reference = find_reference_item(item, self._document.project)
        return item.value, item.excluded, reference and (reference.value, reference.excluded)

    def _record_import(self, item_id: str) -> None:
        project = self._document.project
        self._imported_ids.add(item_id)
        for item in project.items:
            if (reference := find_reference_item(item, project)) and reference.id == item_id:
                self._imported_ids.add(item.id)

    def _start_pending_checks(self) -> None:
        project = self._document.project
        for removed_id in [item_id for item_id in self._started_states if not project.get(item_id)]:
            self._jobs.cancel(f"check {removed_id}")
            del self._started_states[removed_id]
            self._reports.pop(removed_id, None)
        for item in project.items:
            if not isinstance(sample := item.value, Sample):
                continue
            mesh_count = sum(mesh is not None for mesh in sample.meshes)
            if mesh_count > self._mesh_counts.get(item.id, mesh_count):
                self._imported_ids.add(item.id)
            self._mesh_counts[item.id] = mesh_count
            if item.id == self._watched_id or item.id in self._imported_ids:
                self._start_check(item)

    def _start_check(self, item: Item) -> None:
        state = self._get_state(item)
        if self._started_states.get(item.id) == state:
            return
        self._started_states[item.id] = state
        reference = find_reference_item(item, self._document.project)

        def run_checks(progress: Progress) -> list[Finding]:
            if not isinstance(sample := item.get_subset(), Sample):
                return []
            return mc.check_sample(sample, get_reference_sample(reference), progress)

        def store_findings(findings: list[Finding]) -> None:
            report = CheckReport(state, findings, reference.name if reference else "")
            self._reports[item.id] = _partition_findings(report, item, _get_dismissed_keys(item))
            self.updated.emit()
            if item.id in self._imported_ids:
                self._imported_ids.remove(item.id)
                if self._reports[item.id].findings:
                    self.import_flagged.emit(item.id)

        self._jobs.start("", run_checks, store_findings, key=f"check {item.id}")


def get_reference_sample(reference: Item | None) -> Sample | None:
    subset = reference and reference.get_subset()
    return subset if isinstance(subset, Sample) else None


def _get_finding_key(item: Item, finding: Finding) -> FindingKey:
    assert isinstance(item.value, Sample)
    names = tuple(item.value.scheme.names[index] for index in finding.landmarks)
    return FindingKey(finding.specimen, finding.fault, names)


def _get_dismissed_keys(item: Item) -> tuple[FindingKey, ...]:
    dismissed = item.attachments.get(DismissedFindings.kind)
    return dismissed.findings if isinstance(dismissed, DismissedFindings) else ()


def _partition_findings(
    report: CheckReport, item: Item, keys: tuple[FindingKey, ...]
) -> CheckReport:
    """Return `report` with the findings that have `keys` dismissed, and no others."""
    key_set = set(keys)
    findings: list[Finding] = []
    dismissed: list[Finding] = []
    for finding in (*report.findings, *report.dismissed):
        (dismissed if _get_finding_key(item, finding) in key_set else findings).append(finding)
    return replace(report, findings=findings, dismissed=dismissed, dismissed_keys=keys)
