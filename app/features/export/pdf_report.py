"""Writing a report as a PDF, with its data directory beside it."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import qVersion

from morpho_core.io.common.atomic import write_directory_atomically
from morpho_core.model.errors import FileError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import make_names_unique
from morpho_core.model.version import VERSION
from morpho_core.project.contents import Item, Project

from ...rendering.report import ReportWriter
from .pdf_layout import open_pdf_layout


def write_report(
    project: Project,
    items: Sequence[Item],
    path: Path,
    focus: str = "",
    progress: Progress = SILENT,
) -> Path:
    """Write the results in `items` to the PDF `path`, and return its new data directory.

    `focus` names the specimen to show, in results that have several. A failure leaves neither the
    PDF nor the directory, and keeps any earlier file at `path`.
    """
    existing_names = [sibling.name for sibling in path.parent.glob("*")]
    data_directory = path.with_name(make_names_unique([*existing_names, f"{path.stem} files"])[-1])
    try:
        with (
            write_directory_atomically(data_directory) as temporary_directory,
            open_pdf_layout(path, path.stem, f"Morpho Workbench {VERSION}") as layout,
        ):
            writer = ReportWriter(layout, project, items, focus, temporary_directory)
            writer.write_report(path.stem, data_directory.name, qVersion(), progress)
    except FileError as error:
        # `error` may name a file in the temporary directory, which no longer exists.
        raise FileError(path, error.problem) from error
    except MemoryError as error:
        raise FileError(
            path,
            "could not be written, because the computer ran out of memory. Close other programs, "
            "or write a report of fewer results.",
        ) from error
    return data_directory
