"""NTSYS matrices: .nts, and the .dta of Landmark Editor and Checkpoint."""

import re
from itertools import chain, islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from morpho_core.io.common import limits
from morpho_core.io.common.column_order import arrange_coordinates
from morpho_core.io.common.metadata import (
    format_conventions_comment,
    format_field,
    format_semilandmark_comment,
    format_status_comment,
    parse_conventions_comment,
    parse_semilandmark_comment,
    parse_status_comment,
)
from morpho_core.io.common.numbers import is_number
from morpho_core.io.common.read_context import ReadContext, is_numeric_line
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.io.common.writing import format_points, write_lines
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

_COMMENTS = r"""(?P<comments>(?:\s*["'].*\n)*+)\s*"""
_MATRIX = (
    r"1[ \t]+(?P<rows>\d{1,18})(?P<row_labels>[LBE]?)[ \t]+(?P<columns>\d{1,18})"
    r"(?P<column_labels>L?)[ \t]+(?P<flag>[01])(?![\d.,])(?P<rest>.*)"
)
_HEADER = re.compile(_COMMENTS + _MATRIX, re.IGNORECASE)
# Four bare numbers could open a table, so a comment, a label flag or DIM is also required.
SIGNATURE = re.compile(rf"""\A(?=\s*["']|.*\dL\b|.*DIM\s*=){_COMMENTS}{_MATRIX}""", re.IGNORECASE)

_DIMENSIONS = re.compile(r"DIM\s*=\s*(\d{1,3})", re.IGNORECASE)
_COMMENT_LINE = re.compile(r"""\n[ \t]*["'].*""")
_SPECIMEN_COMMENT = re.compile(r'^"specimen (\d{1,9}) (name: )?(.*)', re.MULTILINE)
# Fortran's fixed-width columns leave no space before a minus sign: 0.12345-0.23456.
_ADJACENT_NUMBERS = re.compile(r"(?<!\S)[-+]?\d*\.\d*(?:[eE][-+]?\d+)?(?:-\d*\.\d*\S*)(?!\S)")
_INNER_MINUS = re.compile(r"(?<=[\d.])-")
# Quotes start comments, and the others can match a keyword of this or another format.
_RESERVED_IN_LABELS = re.compile(r"""[\s"'=<\[\]]""")
_MISSING_CODES = (9999, -99999, -999999, -9999999, -99999999)


def read_nts(context: ReadContext) -> Sample:
    """Read a matrix whose rows are specimens, or the landmarks of one specimen."""
    header = _HEADER.match(context.text)
    if not header:
        raise context.create_error("has no NTS header such as “1 20L 36 0 DIM=3”.")
    header_line = context.get_line_number(header.end())
    matrix, labels = _parse_matrix(context, header, header_line)
    row_count, column_count = matrix.shape
    code_cells = header["rest"].split()[:1] if header["flag"] == "1" else []
    codes = context.parse_cells(list(filter(is_number, code_cells))).tolist()
    unit, frame = parse_conventions_comment(_SPECIMEN_COMMENT.sub("", header["comments"]))

    dimension_count = _get_dimension_count(context, header, matrix)
    if column_count == dimension_count:
        return build_sample(
            context, matrix[None], (), labels, unit=unit, frame=frame, missing_codes=codes
        )
    if not dimension_count:
        coordinates = arrange_coordinates(context, matrix, "interleaved")
    elif column_count % dimension_count:
        raise context.create_error(
            f"has {column_count} columns, which is no multiple of DIM={dimension_count}.",
            header_line,
        )
    else:
        coordinates = matrix.reshape(row_count, -1, dimension_count)
    landmark_count = coordinates.shape[1]
    status = np.zeros((row_count, landmark_count), np.uint8)
    for number, name_key, text in _SPECIMEN_COMMENT.findall(header["comments"]):
        if not 0 < int(number) <= len(labels):
            continue
        if name_key:
            labels[int(number) - 1] = unquote(text)
        else:
            status[int(number) - 1] = parse_status_comment(text, landmark_count)
    context.check_counts(row_count, landmark_count)
    return build_sample(
        context,
        coordinates,
        labels,
        scheme=parse_semilandmark_comment(header["comments"], Scheme.from_count(landmark_count)),
        status=status,
        unit=unit,
        frame=frame,
        missing_codes=codes,
    )


def _parse_matrix(
    context: ReadContext, header: re.Match[str], header_line: int
) -> tuple[FloatArray, list[str]]:
    """Return the values and the row labels."""
    row_count, column_count = int(header["rows"]), int(header["columns"])
    context.check_declared_count(row_count * column_count, "number", 1)
    context.check_limit(row_count * column_count // 3, limits.MAX_POINTS, "points in all")
    body = _COMMENT_LINE.sub("\n", context.text[header.end() :])
    if re.search(r"-(?<=[\d.]-)\d*\.", body):
        body = _ADJACENT_NUMBERS.sub(lambda match: _INNER_MINUS.sub(" -", match[0]), body)
    context.text = text = context.text[: header.end()] + body
    labels, start = _parse_labels(context, header, row_count, column_count)
    label_flag = header["row_labels"].upper()
    if label_flag in ("B", "E"):
        # Each row begins or ends with its label.
        tokens = text[start:].split()
        label_slice = slice(0 if label_flag == "B" else column_count, None, column_count + 1)
        labels = tokens[label_slice]
        del tokens[label_slice]
        values = context.parse_cells(tokens)
    else:
        values = context.parse_text_range(start, len(text))
    if values.size != row_count * column_count or not values.size:
        raise context.create_error(
            f"declares {row_count} rows of {column_count} numbers, but {values.size:,} numbers "
            "follow. Correct the header or the data.",
            header_line,
        )
    return values.reshape(row_count, column_count), labels


def _parse_labels(
    context: ReadContext, header: re.Match[str], row_count: int, column_count: int
) -> tuple[list[str], int]:
    """Return the row labels that precede the values, and the offset of the values."""
    text, start, labels = context.text, header.end(), []
    if header["row_labels"].upper() == "L":
        # Labels on lines of their own may contain spaces; otherwise each token is a label.
        matches = list(islice(re.compile(r"\S.*").finditer(text, start), row_count))
        is_short = len(matches) < max(row_count, 1)
        if is_short or is_numeric_line(matches[-1][0]) or header["column_labels"]:
            matches = list(islice(re.compile(r"\S+").finditer(text, start), row_count))
        labels = [match[0] for match in matches]
        if matches:
            start = matches[-1].end()
    if header["column_labels"]:
        for match in islice(re.compile(r"\S+").finditer(text, start), column_count):
            start = match.end()
    return labels, start


def _get_dimension_count(context: ReadContext, header: re.Match[str], matrix: FloatArray) -> int:
    """Return the count that the header or the settings state, or 0 if it must be inferred."""
    if match := _DIMENSIONS.search(header["rest"]):
        if int(match[1]) not in (2, 3):
            raise context.create_error(f"has DIM={match[1]}, but landmarks are 2D or 3D.")
        return int(match[1])
    if context.settings.dimensions != "auto":
        return int(context.settings.dimensions)
    column_count = matrix.shape[1]
    if column_count in (2, 3) and (matrix >= 0).all() and (matrix == matrix.round()).all():
        raise context.create_error(
            "is a slider table or a list of links, not landmarks: it has no DIM= and holds only "
            "landmark numbers. Open the file of coordinates instead."
        )
    if column_count < 6:
        raise context.create_ambiguity_error(
            "There is no DIM=, so these may be covariates, or landmarks in 2D or 3D.", "dimensions"
        )
    return 0


def write_nts(sample: Sample, path: Path) -> None:
    """Write an NTS file. It always declares a missing code, as Morpho's `read.lmdta` requires."""
    labels = [_RESERVED_IN_LABELS.sub("_", name) or "_" for name in sample.names]
    comments = [format_conventions_comment(sample), format_semilandmark_comment(sample.scheme)]
    for index, name in enumerate(sample.names):
        fields = [format_status_comment(sample.status[index])]
        if name != labels[index]:
            fields.append(format_field("name", name))
        comments += [f"specimen {index + 1} {field}" for field in fields if field]
    code = _choose_missing_code(sample.coordinates)
    # Morpho recognises only 9999 and NA, whatever the header declares.
    missing_text = str(code) if code == _MISSING_CODES[0] else "NA"
    column_count = sample.landmark_count * sample.dimensions
    header = [
        *(f'"{comment}' for comment in comments if comment),
        f"1 {len(sample)}L {column_count} 1 {code} DIM={sample.dimensions}",
        *labels,
    ]
    blocks = (
        "\n".join(["", *format_points(points, missing_text)]) for points in sample.coordinates
    )
    write_lines(path, chain(header, blocks))


def _choose_missing_code(coordinates: FloatArray) -> int:
    """Return a code that occurs in no value's integer part, where geomorph searches for it."""
    integer_parts = np.unique(np.trunc(coordinates[np.abs(coordinates) >= _MISSING_CODES[0]]))
    digits = " ".join(f"{value:.0f}" for value in integer_parts.tolist())
    return next((code for code in _MISSING_CODES if str(code) not in digits), _MISSING_CODES[-1])
