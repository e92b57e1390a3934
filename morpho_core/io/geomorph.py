"""Export for the R package geomorph: landmarks, index tables, and a script that loads them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.io.common.atomic import write_directory_atomically
from morpho_core.io.common.metadata import format_landmark_numbers
from morpho_core.io.common.numbers import parse_numbers
from morpho_core.io.common.sources import PathName
from morpho_core.io.common.writing import write_lines
from morpho_core.io.landmarks.tps import write_tps
from morpho_core.io.tables.spreadsheets import write_rows
from morpho_core.model.errors import FileError
from morpho_core.model.sample import Sample, Status, as_sample, make_names_unique
from morpho_core.model.scheme import Scheme, find_semilandmarks
from morpho_core.model.table import Cell

_STATUS_COLUMNS = (Status.ESTIMATED, Status.MIRRORED, Status.PLACED)
_LEADING_ZERO = re.compile(r"\s*0[0-9]")
# The placeholder receives only column numbers, so no user text becomes code.
_SCRIPT = r"""# Open R in this folder, and run: source("read.R")
library(geomorph)

# Cells are read as text, without the apostrophe that stops spreadsheets from running them.
read.text <- function(file) {
  cells <- read.csv(file, header = FALSE, colClasses = "character",
                    na.strings = character(0), encoding = "UTF-8")
  cells[] <- lapply(cells, function(x) sub("^'('*[-=+@\t\r])", "\\1", x))
  data.frame(setNames(cells[-1, ], c("id", unlist(cells[1, -1]))),
             row.names = NULL, check.names = FALSE)
}
specimens <- read.text("specimens.csv")
numeric.columns <- c(NUMERIC_COLUMNS)
specimens[numeric.columns] <- lapply(specimens[numeric.columns], as.numeric)
landmark.names <- read.text("landmarks.csv")$name

landmarks <- readland.tps("landmarks.tps", specID = "ID", warnmsg = FALSE)
dimnames(landmarks)[[3]] <- specimens$id

read.indices <- function(file) if (file.exists(file)) as.matrix(read.csv(file))
curves <- read.indices("curveslide.csv")
surfaces <- as.vector(read.indices("surfslide.csv"))
land.pairs <- read.indices("pairs.csv")
links <- read.indices("links.csv")

complete <- apply(!is.na(landmarks), 3, all)
if (sum(complete) > 1) {
  gpa <- gpagen(landmarks[, , complete], curves = curves, surfaces = surfaces)
}"""


def write_geomorph(sample: Sample | ArrayLike, output_directory: PathName) -> None:
    """Write landmarks, sliders, pairs and a script `read.R` that loads them into geomorph.

    Landmark numbers start at 1, and missing landmarks are NA.

    Parameters
    ----------
    sample : Sample or (specimens, landmarks, 2 or 3) array
        The landmarks, with their scheme and columns.
    output_directory : str or path-like
        The directory to create. It must not exist.

    Raises
    ------
    FileError
        If `output_directory` exists, or `sample` has no landmarks.
    """
    output_directory, sample = Path(output_directory), as_sample(sample)
    if output_directory.exists():
        raise FileError(output_directory, "exists already. Choose a new name for the folder.")
    if not len(sample) or not sample.landmark_count:
        raise FileError(
            output_directory, "was not written, since there are no landmarks to put in it."
        )
    with write_directory_atomically(output_directory) as directory:
        # readland.tps omits CURVES blocks by default.
        write_tps(
            replace(sample, photographs=()), directory / "landmarks.tps", use_curve_blocks=False
        )
        numeric_columns = _write_specimen_table(sample, directory / "specimens.csv")
        landmark_rows = enumerate(sample.scheme.names, 1)
        write_rows(directory / "landmarks.csv", "", ["number", "name"], landmark_rows)
        _write_index_tables(sample.scheme, directory)
        script = _SCRIPT.replace("NUMERIC_COLUMNS", ", ".join(map(str, numeric_columns)))
        write_lines(directory / "read.R", [script])


def _write_specimen_table(sample: Sample, path: Path) -> list[int]:
    """Write the names, columns and statuses, and return the 1-based numeric columns."""
    columns: list[Sequence[Cell]] = [sample.names]
    numeric_columns = []
    for title, cells in sample.columns.items():
        parsed = parse_numbers(cells)
        is_label = title in (sample.group_by, sample.individual_by)
        is_label |= any(map(_LEADING_ZERO.match, cells))
        if is_label or parsed.unreadable.any() or parsed.empty.all():
            columns.append(cells)
        else:
            values = zip(parsed.values.tolist(), parsed.empty, strict=True)
            columns.append([None if is_empty else f"{value:.15g}" for value, is_empty in values])
            numeric_columns.append(len(columns))
    for status in _STATUS_COLUMNS:
        columns.append([format_landmark_numbers(row, status) for row in sample.status])
    status_titles = (status.name.lower() for status in _STATUS_COLUMNS)
    header = make_names_unique(["id", *sample.columns, *status_titles])
    write_rows(path, "", header, zip(*columns, strict=True))
    return numeric_columns


def _write_index_tables(scheme: Scheme, directory: Path) -> None:
    on_curve, on_surface = find_semilandmarks(scheme)
    sliders = []
    for curve in scheme.curves:
        # A closed curve wraps around, so that its first point has two neighbours.
        path = (*curve, curve[1]) if len(curve) > 3 and curve[0] == curve[-1] else curve
        triples = zip(path, path[1:], path[2:], strict=False)
        sliders += [triple for triple in triples if on_curve[triple[1]]]
    tables: list[tuple[str, str, Sequence[Sequence[int]]]] = [
        ("curveslide.csv", "before,slide,after", sliders),
        ("surfslide.csv", "slide", np.argwhere(on_surface).tolist()),
        ("pairs.csv", "left,right", scheme.pairs or ()),
        ("links.csv", "from,to", scheme.wireframe),
    ]
    for file_name, header, rows in tables:
        if rows:
            lines = [",".join(str(index + 1) for index in row) for row in rows]
            write_lines(directory / file_name, [header, *lines])
