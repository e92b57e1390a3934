"""Writing a result's files, for the window and the command line alike."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

import morpho_core as mc
from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result

from ..tasks.base import AnyTask, Chart
from .manifest import replace_outputs
from .staleness import mark_stale_chart, mark_stale_table, mark_stale_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def make_file_stem(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.lower()).strip("-")


def write_text(text: str, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8")


def summarize_result(result: Result) -> str:
    return "\n".join(filter(None, [result.headline(), result.explain_result(), *result.warnings]))


def write_result_files(
    task: AnyTask,
    result: Result,
    output_directory: Path,
    figure_suffix: str = ".pdf",
    progress: Progress = SILENT,
    *,
    input_paths: Collection[Path] = (),
    replace_unlisted: bool = False,
    is_out_of_date: bool = False,
    draw: Callable[[Chart], Figure] = lambda chart: chart.draw(),
) -> None:
    """Write a result's exports, tables, figures and methods text, in place of the last run's.

    An empty `figure_suffix` omits the figures. See `replace_outputs` for `input_paths` and
    `replace_unlisted`. `draw` applies the styles.
    """
    text = f"{summarize_result(result)}\n\n{result.methods_text()}"
    tables = result.tables()
    charts = task.list_charts(result, "") if figure_suffix else ()
    charts = [chart for chart in charts if not chart.is_excerpt]
    stem_suffix = ""
    if is_out_of_date:
        text, stem_suffix = mark_stale_text(text), "-out-of-date"
        tables, charts = list(map(mark_stale_table, tables)), list(map(mark_stale_chart, charts))
    with replace_outputs(
        output_directory, input_paths, replace_unlisted=replace_unlisted
    ) as directory:
        write_text(text, directory / "methods.txt")
        exports = task.list_exports(result)
        for export in progress.create_subrange(0, 0.3).track_items(exports, "Writing data"):
            name = make_file_stem(export.title) + stem_suffix + next(iter(export.formats))
            export.write(directory / name)
        for table in progress.create_subrange(0.3, 0.4).track_items(tables, "Writing tables"):
            mc.write_table(table, directory / f"table-{make_file_stem(table.title)}.csv")
        for chart in progress.create_subrange(0.4, 1).track_items(charts, "Drawing figures"):
            stem = f"figure-{make_file_stem(chart.title)}"
            mc.save_figure(draw(chart), directory / (stem + figure_suffix))
            mc.write_table(chart.tabulate(), directory / f"{stem}.csv")
