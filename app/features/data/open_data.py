"""Opening landmark files, scans and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import morpho_core as mc
from morpho_core.io.common.settings import DEFAULT_READ_SETTINGS, ReadSettings
from morpho_core.project.contents import Project, Ref

from ...context.app_context import AppContext
from ...state.document import Selection
from ...tasks.input_selection import cache_column_kinds


@dataclass(frozen=True)
class _ImportRecord:
    """Files opened together, and the id of the item that each of their samples became."""

    paths: Sequence[Path]
    settings: ReadSettings = DEFAULT_READ_SETTINGS
    item_ids: dict[str, str] = field(default_factory=dict)


class Importer:
    """Reads files in the background, and remembers them for File ▸ Review import."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._records: dict[str, _ImportRecord] = {}

    def open_paths(self, paths: Sequence[Path]) -> None:
        def handle_result(imported: mc.ImportResult) -> None:
            if imported.questions:
                self._show_preview(_ImportRecord(paths), imported)
            else:
                self._apply_import(_ImportRecord(paths), imported, DEFAULT_READ_SETTINGS)

        self._context.jobs.start("Reading files", partial(_read_files, paths), handle_result)

    @property
    def selected_record(self) -> _ImportRecord | None:
        return self._records.get(self._context.document.selection.item)

    def review_import(self) -> None:
        if self.selected_record:
            self._show_preview(self.selected_record, None)

    def _show_preview(self, record: _ImportRecord, imported: mc.ImportResult | None) -> None:
        from .import_preview import ImportPreview

        context = self._context
        preview = ImportPreview(
            context.window, context.jobs, record.paths, record.settings, bool(record.item_ids)
        )
        preview.confirmed.connect(partial(self._apply_import, record))
        if imported is None:
            preview.read_files()
        else:
            preview.show_result(imported)
        preview.open()

    def _apply_import(
        self, record: _ImportRecord, imported: mc.ImportResult, settings: ReadSettings
    ) -> None:
        from morpho_core.io.summary import collect_omission_notes
        from morpho_core.project.importing import import_samples

        self._context.input_paths.update(imported.source_paths)
        document, messages = self._context.document, self._context.messages
        result = import_samples(document.project, imported.samples, record.item_ids, settings)
        for item_id in result.item_ids.values():
            self._records[item_id] = _ImportRecord(record.paths, settings, result.item_ids)
        shown_ids = _list_main_samples(result.project, result.changed_ids)
        if shown_ids:
            document.apply_edit(result.project, "import again" if record.item_ids else "add data")
            document.select(Selection(shown_ids[-1]))
        for item_id in dict.fromkeys(shown_ids):
            document.sample_added.emit(item_id)
        if imported.problems:
            show_message = messages.show_warning if imported.samples else messages.show_error
            show_message("\n".join(imported.problems))
        elif notes := [*result.join_messages, *collect_omission_notes(imported.samples.values())]:
            messages.show_info(" ".join(notes))


def _list_main_samples(project: Project, item_ids: Sequence[str]) -> Sequence[str]:
    """Return `item_ids` without the plain tables that were opened beside scans or landmarks."""
    specimen_ids = [
        item_id
        for item_id in item_ids
        if isinstance(sample := project.resolve(Ref(item_id)), mc.Sample)
        and (sample.landmark_count or sample.has_meshes)
    ]
    return specimen_ids or item_ids


def _read_files(paths: Sequence[Path], progress: mc.Progress) -> mc.ImportResult:
    imported = mc.read_files(paths, progress)
    cache_column_kinds(imported.samples.values())
    return imported
