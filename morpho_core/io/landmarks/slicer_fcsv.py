"""3D Slicer's fiducial CSV (.fcsv). A file holds one specimen."""

import re
from itertools import zip_longest
from pathlib import Path

import numpy as np

from morpho_core.io.common.grid import escape_formula, parse_delimited_text
from morpho_core.io.common.metadata import format_field, join_fields, parse_field
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.writing import join_lines, write_lines
from morpho_core.model.sample import Sample

from .slicer_points import (
    build_specimen,
    format_specimen_comment,
    get_output_frame,
    list_control_points,
    parse_frame,
)

SIGNATURE = re.compile(r'^"?#\s*(Markups fiducial|Fiducial List|columns\s*=)', re.I | re.M)

_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_HEADER_FIELD = re.compile(r'^"?#\s*(\w+)\s*=(.*)', re.MULTILINE)
_COMMENT_LINE = re.compile(r'\n"?#.*')
# Slicer reads the status from this field, whatever the columns line says.
_STATUS_INDEX = 14
_DEFINED, _SKIPPED = "2", "3"
_NOT_DEFINED = ("0", "1", _SKIPPED, "undefined", "preview", "missing")
# geomorph counts lines with # as headers; Morpho splits at commas and equals signs.
_RESERVED_IN_LABELS = re.compile(r'[#,="]')


def read_fcsv(context: ReadContext) -> Sample:
    """Read a fiducial list. Points that are not defined are missing, despite their coordinates."""
    header = {key.casefold(): value for key, value in _HEADER_FIELD.findall(context.text[:5000])}
    titles = re.findall(r"\w+", header.get("columns", _COLUMNS).casefold())
    if not {"x", "y", "z"} <= set(titles):
        raise context.create_error("names no columns x, y and z. Save it from Slicer again.")
    context.text = _COMMENT_LINE.sub("\n", f"\n{context.text}")[1:]
    numbered_rows = list(parse_delimited_text(context).iterate_rows())
    lines, rows = [line for line, _ in numbered_rows], [row for _, row in numbered_rows]
    axis_indices = [titles.index(axis) for axis in "xyz"]
    # Spreadsheets may drop the last two standard fields, which are often empty.
    expected_width = min(min(len(titles), _STATUS_INDEX) - 2, len(rows[0]) if rows else 0)
    for line, row in numbered_rows:
        if len(row) < max(max(axis_indices) + 1, expected_width):
            raise context.create_error(
                "the row is cut short. Save the file from Slicer again.", line
            )
    cells = [row[index] for row in rows for index in axis_indices]
    points = context.parse_cells(cells, lines).reshape(-1, 3)

    columns = list(zip_longest(*rows, fillvalue=""))
    columns_by_title = dict(zip(titles, columns, strict=False))
    blank_column = ("",) * len(rows)
    statuses = columns[_STATUS_INDEX] if len(columns) > _STATUS_INDEX else blank_column
    statuses = columns_by_title.get("positionstatus", statuses)
    status_words = [cell.strip().casefold().removesuffix(".0") for cell in statuses]
    points[[word in _NOT_DEFINED for word in status_words]] = np.nan
    descriptions = columns_by_title.get("desc", blank_column)
    label_cells = columns_by_title.get("label", blank_column)
    labels = list(map(_restore_label, label_cells, descriptions, strict=True))

    if "coordinatesystem" not in header:
        context.notes.append("No frame is stated: RAS was assumed, as in Slicer.")
    frame = parse_frame(context, header.get("coordinatesystem", "RAS"))
    comment = header.get("comment", "").rstrip(",")
    unit = parse_field(comment, "unit")
    return build_specimen(
        context, points, labels, descriptions, comment=comment, unit=unit, frame=frame
    )


def _sanitize_label(label: str) -> str:
    return _RESERVED_IN_LABELS.sub("_", join_lines(label))


def _restore_label(label: str, description: str) -> str:
    """Return the label stored in `description`, unless `label` has been edited since."""
    original = parse_field(description, "full name") if description else ""
    return original if original and _sanitize_label(original) == label else label


def write_fcsv(specimen: Sample, path: Path) -> None:
    """Write one specimen. Missing points are NaN, since R's readers ignore the status field."""
    lines = [
        "# Markups fiducial file version = 5.0",
        f"# CoordinateSystem = {get_output_frame(specimen)}",
        f"# columns = {_COLUMNS}",
        f"# comment = {format_specimen_comment(specimen)}",
    ]
    for number, point in enumerate(list_control_points(specimen), 1):
        label = _sanitize_label(point.label)
        original = format_field("full name", point.label) if label != point.label else ""
        description = join_fields([point.description, original])
        position = ",".join(map(repr, point.position)) if point.position else "NaN,NaN,NaN"
        status = _DEFINED if point.position else _SKIPPED
        lines.append(
            f"{number},{position},0,0,0,1,1,1,0,{escape_formula(label)},{description},,{status},0"
        )
    write_lines(path, lines)
