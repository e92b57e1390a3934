"""Applying a template to the selected sample, and saving its scheme as a template."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QMenu, QPushButton

from morpho_core.io.landmarks.templates import (
    BUILT_IN_TEMPLATES,
    LandmarkTemplate,
    built_in_template,
    read_template,
    write_template,
)
from morpho_core.landmarks.editing import with_scheme
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.sample import Sample

from ...context.app_context import AppContext
from ...widgets.controls import escape_mnemonics, get_last_directory
from ...widgets.message_bar import MessageBar

_MAX_STORED_PATHS = 12


class TemplateChooser(QPushButton):
    def __init__(self, context: AppContext, messages: MessageBar | None = None) -> None:
        super().__init__("Use a template")
        self._context, self._document = context, context.document
        self._messages = messages or context.messages
        self.template_menu = QMenu(self)
        self.template_menu.aboutToShow.connect(self._populate_menu)
        self.setMenu(self.template_menu)

    def save_template(self) -> None:
        if not (current := self._document.get_current_specimen()):
            return
        item, sample, _ = current
        formats = {".json": "Landmark template"}
        if path := self._context.ask_output_path("Save template", item.name, formats):

            def show_confirmation(_: None) -> None:
                _store_recent_path(path)
                self._messages.show_info(f"Saved {path.name}. It is now under Use a template.")

            template = LandmarkTemplate(path.stem, sample.scheme)
            self._context.jobs.start(
                "Saving", lambda _: write_template(template, path), show_confirmation
            )

    def _populate_menu(self) -> None:
        menu = self.template_menu
        menu.clear()
        for template in map(built_in_template, BUILT_IN_TEMPLATES):
            menu.addAction(
                f"{template.title}: {len(template.scheme)} landmarks",
                partial(self._apply_template, template),
            )
        menu.addSeparator()
        for item in self._document.project.items:
            sample = item.value
            if isinstance(sample, Sample) and sample.scheme and item is not self._document.item:
                template = LandmarkTemplate(item.name, sample.scheme)
                menu.addAction(
                    escape_mnemonics(f"As in {item.name}"), partial(self._apply_template, template)
                )
        menu.addSeparator()
        for path in map(Path, _load_recent_paths()):
            menu.addAction(escape_mnemonics(path.stem), partial(self._read_template, path))
        menu.addAction("Open a template file…", self._choose_file)

    def _choose_file(self) -> None:
        formats = "Landmark template (*.json)"
        if name := QFileDialog.getOpenFileName(
            self, "Template", str(get_last_directory()), formats
        )[0]:
            self._read_template(Path(name))

    def _read_template(self, path: Path) -> None:
        def apply_template(template: LandmarkTemplate) -> None:
            _store_recent_path(path)
            self._context.input_paths.add(path)
            self._apply_template(template)

        self._context.jobs.start(
            "Reading the template",
            lambda _: read_template(path),
            apply_template,
            failed=self._messages.show_error,
        )

    def _apply_template(self, template: LandmarkTemplate) -> None:
        if not (current := self._document.get_current_specimen()):
            return
        item, sample, _ = current
        try:
            edited = with_scheme(sample, template.scheme)
        except MorphoError as error:
            self._messages.show_error(str(error))
            return
        self._document.select(replace(self._document.selection, landmark=None))
        self._document.edit_sample(item, edited, "use template")
        if not sample.missing.all() and set(sample.scheme.names).isdisjoint(edited.scheme.names):
            landmarks = format_count(sample.landmark_count, "landmark")
            self._messages.show_warning(
                f"No names matched, so the sample's {landmarks} took the template's names in "
                "order. If the order differs, use Edit ▸ Undo."
            )
        elif template.about:
            self._messages.show_info(template.about)


def _load_recent_paths() -> list[str]:
    return str(QSettings().value("templates", "")).splitlines()


def _store_recent_path(path: Path) -> None:
    paths = list(dict.fromkeys([str(path), *_load_recent_paths()]))
    QSettings().setValue("templates", "\n".join(paths[:_MAX_STORED_PATHS]))
