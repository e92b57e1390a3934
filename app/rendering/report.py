"""The content of a report: its pages, and a directory of full tables and data for geomorph."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import count
from pathlib import Path

import matplotlib as mpl
import numpy as np
import scipy
from matplotlib.figure import Figure

import morpho_core as mc
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.table import Cell, Table
from morpho_core.model.version import VERSION
from morpho_core.model.view_settings import Viewpoint, ViewPosition
from morpho_core.project.contents import Item, Project

from ..tasks import load_task
from ..tasks.base import AddSample, AnyTask
from ..tasks.input_selection import describe_subset
from .charts import draw_chart
from .outputs import make_file_stem
from .report_layout import (
    BODY,
    HEADING,
    HEADLINE,
    IMAGE_DPI,
    NOTE,
    SECTION,
    TEXT_WIDTH_MM,
    TITLE,
    WARNING,
    ReportLayout,
)
from .staleness import OUT_OF_DATE_NOTICE, mark_stale_figure, mark_stale_table
from .view_builder import build_view_state
from .view_figures import render_view_figures
from .view_state import ViewState, create_view_state, is_flat

_VIEW_SIZE_MM = TEXT_WIDTH_MM, 68
_MAX_ROWS, _MAX_COLUMNS, _MAX_WARNINGS = 60, 16, 12
_PREVIEW_ROW_COUNT = 15
_MAX_STEM_LENGTH = 48

# A caption and its figure, or an error message and None.
type _RenderedView = tuple[str, Figure | None]


@dataclass(frozen=True)
class _Section:
    number: int
    item: Item
    task: AnyTask
    result: Result
    is_out_of_date: bool

    @property
    def title(self) -> str:
        return f"{self.number}  {self.item.name}"


class ReportWriter:
    """Writes a cover page and one section per result, numbering figures and tables throughout."""

    def __init__(
        self,
        layout: ReportLayout,
        project: Project,
        items: Sequence[Item],
        focus: str,
        output_directory: Path,
    ) -> None:
        self._layout, self._project, self._focus = layout, project, focus
        self._output_directory = output_directory
        self._sections = [
            _Section(number, item, load_task(item.task), item.value, project.is_out_of_date(item))
            for number, item in enumerate(items, 1)
            if isinstance(item.value, Result)
        ]
        self._figure_numbers, self._table_numbers = count(1), count(1)

    def write_report(
        self, title: str, directory_name: str, qt_version: str, progress: Progress
    ) -> None:
        """Write everything. `directory_name` is the output directory's name in the text."""
        views = self._render_views(progress.create_subrange(0, 0.25))
        sample_table = self._write_samples(progress.create_subrange(0.25, 0.3))
        self._add_summary(title)
        self._add_provenance(directory_name, sample_table, qt_version)
        sections_progress = progress.create_subrange(0.3, 1)
        for index, section in enumerate(self._sections):
            start, end = index / len(self._sections), (index + 1) / len(self._sections)
            self._add_section_text(section)
            self._add_outputs(section, views[index], sections_progress.create_subrange(start, end))

    def _render_views(self, progress: Progress) -> list[list[_RenderedView]]:
        sections = progress.create_subrange(0, 0.2).track_items(
            self._sections, "Building the 3D views"
        )
        views_by_section = [self._list_views(section) for section in sections]
        view_states = [view_state for views in views_by_section for _, view_state in views]
        try:
            figures = render_view_figures(
                view_states, *_VIEW_SIZE_MM, IMAGE_DPI, progress.create_subrange(0.2, 1)
            )
        except MorphoError as error:
            return [[(str(error), None)] if views else [] for views in views_by_section]
        remaining = iter(figures)
        return [[(title, next(remaining)) for title, _ in views] for views in views_by_section]

    def _list_views(self, section: _Section) -> list[tuple[str, ViewState]]:
        """Return the result's first two 3D views, or its only one from two directions."""
        views = section.task.list_views(section.result, self._focus)[:2]
        states = [
            build_view_state(self._project, section.item, ViewPosition(view.key, self._focus))
            for view in views
        ]
        titles = [view.title for view in views]
        if len(states) == 1 and not is_flat(scene := states[0].scene):
            direction = "side" if scene.view == "top" else "top"
            states.append(create_view_state(scene, Viewpoint(direction), states[0].appearance))
            titles.append(f"{titles[0]}, from the {direction}")
        return list(zip(titles, states, strict=True))

    def _iterate_samples(self, section: _Section) -> Iterator[tuple[str, object]]:
        """Yield the name and value of each of the result's inputs and output samples."""
        for ref in section.item.sources.values():
            if source := self._project.get(ref.item):
                yield ref.specimen or ref.group or source.name, self._project.resolve(ref)
        for follow_up in section.task.list_follow_ups(section.result, self._focus):
            if isinstance(follow_up, AddSample):
                name = f"{follow_up.name}, from section {section.number}"
                if section.is_out_of_date:
                    name = f"Out of date: {name}"
                yield name, follow_up.create_sample()

    def _write_samples(self, progress: Progress) -> Table:
        """Write each distinct landmark sample for geomorph, and return a table of them."""
        samples: dict[str, tuple[str, Sample]] = {}
        for section in self._sections:
            for name, sample in self._iterate_samples(section):
                if isinstance(sample, Sample) and len(sample) and sample.landmark_count:
                    samples.setdefault(sample.fingerprint, (name, sample))
        rows: list[list[Cell]] = []
        for name, sample in progress.track_items(samples.values(), "Writing landmarks"):
            relative_path = f"geomorph/{len(rows) + 1}-{_shorten_stem(name)}"
            (self._output_directory / "geomorph").mkdir(exist_ok=True)
            mc.write_geomorph(sample, self._output_directory / relative_path)
            missing_count = int(sample.missing.sum())
            rows.append([name, len(sample), sample.landmark_count, missing_count, relative_path])
        return Table("Landmarks", ["Sample", "Specimens", "Landmarks", "Missing", "Folder"], rows)

    def _add_summary(self, title: str) -> None:
        layout = self._layout
        layout.add_text(title, TITLE)
        result_count = format_count(len(self._sections), "result")
        layout.add_text(f"{result_count} · {date.today().isoformat()}", NOTE)
        layout.add_text("Summary", HEADING)
        for section in self._sections:
            layout.add_text(section.title, replace(BODY, bold=True, space_below=2))
            layout.add_text(section.result.headline())
            if section.is_out_of_date:
                layout.add_text(OUT_OF_DATE_NOTICE, WARNING)

    def _add_provenance(self, directory_name: str, sample_table: Table, qt_version: str) -> None:
        layout = self._layout
        layout.add_text("Files", HEADING)
        layout.add_text(f"The folder “{directory_name}” has every table in full.")
        if sample_table.rows:
            layout.add_table("Landmarks for geomorph: run read.R in each folder.", sample_table)
        layout.add_text("Versions", HEADING)
        layout.add_text(
            f"This report was written by Morpho Workbench {VERSION} on {platform.system()}, with "
            f"Python {platform.python_version()}, NumPy {np.__version__}, SciPy "
            f"{scipy.__version__}, Matplotlib {mpl.__version__} and Qt {qt_version}. Each "
            "result's methods name the version that computed it."
        )

    def _add_section_text(self, section: _Section) -> None:
        layout, result = self._layout, section.result
        layout.start_page()
        layout.add_text(section.title, SECTION)
        layout.add_text(section.task.title, NOTE)
        if section.is_out_of_date:
            layout.add_text(OUT_OF_DATE_NOTICE, WARNING)
        layout.add_text(result.headline(), HEADLINE)
        layout.add_text(result.explain_result())
        for warning in result.warnings[:_MAX_WARNINGS]:
            layout.add_text(warning, WARNING)
        if omitted_count := len(result.warnings[_MAX_WARNINGS:]):
            omitted = format_count(omitted_count, "more warning")
            layout.add_text(f"The window lists {omitted}.", WARNING)
        paragraph, *citations = result.methods_text().split("\n\n")
        layout.add_text("Methods", HEADING)
        layout.add_text(paragraph)
        layout.add_text("\n".join(citations), NOTE)
        layout.add_table("Data and settings", self._tabulate_settings(section))

    def _tabulate_settings(self, section: _Section) -> Table:
        rows = []
        for task_input in section.task.inputs:
            if ref := section.item.sources.get(task_input.role):
                source = self._project.get(ref.item)
                name = describe_subset(source, ref) if source else "since deleted"
                fingerprint = section.result.inputs.get(task_input.role, "")
                rows.append((task_input.title, name, fingerprint[:12]))
        rows += [(title, value, "") for title, value in section.result.settings.describe_values()]
        return Table("", ["Input or setting", "Value", "Content hash"], rows)

    def _add_outputs(
        self, section: _Section, views: Sequence[_RenderedView], progress: Progress
    ) -> None:
        for caption, figure in views:
            if figure is None:
                self._layout.add_text(caption, WARNING)
                continue
            if section.is_out_of_date:
                mark_stale_figure(figure)
            self._add_figure(caption, figure)
        charts = section.task.list_charts(section.result, self._focus)
        charts = [chart for chart in charts if not chart.is_excerpt]
        for chart in progress.create_subrange(0, 0.8).track_items(charts, "Drawing figures"):
            figure = draw_chart(self._project, section.item, chart)
            self._add_figure(chart.title, figure)
        tables = section.result.tables()
        for table in progress.create_subrange(0.8, 1).track_items(tables, "Setting tables"):
            self._add_table(section, table)

    def _add_figure(self, title: str, figure: Figure) -> None:
        self._layout.add_figure(f"Figure {next(self._figure_numbers)}. {title}", figure)

    def _add_table(self, section: _Section, table: Table) -> None:
        number = next(self._table_numbers)
        caption = f"Table {number}. {table.title}"
        file_name = f"table-{number}-{_shorten_stem(table.title)}.csv"
        exported_table = table
        if section.is_out_of_date:
            caption += " (out of date)"
            exported_table = mark_stale_table(table)
        mc.write_table(exported_table, self._output_directory / file_name)
        is_too_long = len(table.rows) > _MAX_ROWS
        visible_rows = table.rows[:_PREVIEW_ROW_COUNT] if is_too_long else table.rows
        if visible_rows:
            rows = [row[:_MAX_COLUMNS] for row in visible_rows]
            self._layout.add_table(caption, Table(table.title, table.columns[:_MAX_COLUMNS], rows))
        if is_too_long or len(table.columns) > _MAX_COLUMNS:
            self._layout.add_text(
                f"This is only the start. All {len(table.rows):,} rows and "
                f"{len(table.columns):,} columns are in {file_name}.",
                NOTE,
            )


def _shorten_stem(title: str) -> str:
    """Return the file stem of `title`, truncated at a word boundary."""
    stem = make_file_stem(title)
    return stem if len(stem) <= _MAX_STEM_LENGTH else stem[: _MAX_STEM_LENGTH + 1].rsplit("-", 1)[0]
