"""Morphologika text files."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from morpho_core.io.common.metadata import (
    format_conventions_comment,
    format_field,
    format_semilandmark_comment,
    format_status_comment,
    join_fields,
    parse_conventions_comment,
    parse_field,
    parse_semilandmark_comment,
    parse_status_comment,
)
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.io.common.writing import format_points, join_lines, write_lines
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Pair, Scheme

from .sections import find_sections

SIGNATURE = re.compile(r"^\s*\[(individuals|rawpoints|dimensions)\]", re.IGNORECASE | re.MULTILINE)

_COUNT_SECTIONS = ("individuals", "landmarks", "dimensions")
_REQUIRED_SECTIONS = (*_COUNT_SECTIONS, "rawpoints")
_COMMENT = re.compile(r"'.*")
_SPECIMEN_COMMENT = re.compile(r"'#(\d{1,9}) (.*)")
_MISSING_VALUE = "NA"
# geomorph takes any line that contains one of these for a section header.
_KEYWORDS = (*_REQUIRED_SECTIONS, "names", "label", "groups", "polygon", "wireframe")
_KEYWORD_START = re.compile("|".join(f"{word[0]}(?={word[1:]})" for word in _KEYWORDS), re.I)
_KEYWORD_ESCAPE = re.compile("|".join(f"(?<={word[0]})_(?={word[1:]})" for word in _KEYWORDS), re.I)
# These start a comment or a section, or match another format's signature.
_RESERVED_CHARACTER = re.compile(r"""^['#]|["=<\[\]]""")

type _SectionLines = dict[str, list[str]]


def read_morphologika(context: ReadContext) -> Sample:
    """Read the coordinates, names, labels, groups and wireframe."""
    text = context.text
    sections = find_sections(text, _REQUIRED_SECTIONS)
    for name in _REQUIRED_SECTIONS:
        if name not in sections:
            raise context.create_error(f"has no [{name}] section, which Morphologika files need.")
    lines = {
        name: _list_data_lines(text[start:end])
        for name, (start, end) in sections.items()
        if name != "rawpoints"
    }
    shape = [_parse_count(context, name, lines[name]) for name in _COUNT_SECTIONS]
    specimen_count, landmark_count, dimension_count = shape
    value_count = specimen_count * landmark_count * dimension_count
    context.check_declared_count(value_count, "coordinate", 1)
    context.check_counts(specimen_count, landmark_count)

    start, end = sections["rawpoints"]
    context.text = text[:start] + _COMMENT.sub("", text[start:end])
    values = context.parse_text_range(start, len(context.text))
    if values.size != value_count:
        raise context.create_error(
            f"declares {specimen_count} individuals with {landmark_count} landmarks in "
            f"{dimension_count}D, which is {value_count:,} numbers, but has {values.size:,}."
            f"{_describe_row_mismatch(text[start:end], landmark_count)} "
            "Correct the counts or the points.",
            context.get_line_number(start),
        )
    names = lines.get("names") or [""] * specimen_count
    if len(names) != specimen_count:
        raise context.create_error(
            f"has {len(names)} names for {specimen_count} individuals. "
            "Give each a line of its own.",
            text.count("\n", 0, sections["names"][0]) + 1,
        )
    comments = "\n".join(_COMMENT.findall(text))
    status = np.zeros((specimen_count, landmark_count), np.uint8)
    for number, comment in _SPECIMEN_COMMENT.findall(comments):
        if 0 <= (index := int(number) - 1) < specimen_count:
            status[index] = parse_status_comment(comment, landmark_count)
            names[index] = parse_field(comment, "full name") or names[index]
    unit, frame = parse_conventions_comment(comments)
    wireframe = _parse_wireframe(lines.get("wireframe", []), landmark_count)
    scheme = replace(Scheme.from_count(landmark_count), wireframe=wireframe)
    columns = _parse_groups(context, lines, specimen_count)
    columns |= _parse_labels(context, lines, specimen_count)
    return build_sample(
        context,
        values.reshape(shape),
        names,
        scheme=parse_semilandmark_comment(comments, scheme),
        status=status,
        columns=columns,
        unit=unit,
        frame=frame,
    )


def _list_data_lines(text: str) -> list[str]:
    lines = (line.strip() for line in text.split("\n"))
    return [line for line in lines if line and not line.startswith("'")]


def _parse_count(context: ReadContext, section_name: str, lines: list[str]) -> int:
    match = re.match(r"[0-9]{1,18}\b", lines[0]) if lines else None
    if not match or not int(match[0]):
        raise context.create_error(f"[{section_name}] needs a count below it.")
    return int(match[0])


def _describe_row_mismatch(rawpoints: str, landmark_count: int) -> str:
    """Name the first specimen with another row count, if comments separate the specimens."""
    blocks = [block for block in _COMMENT.split(rawpoints) if block.strip()]
    for number, block in enumerate(blocks, 1):
        row_count = len(_list_data_lines(block))
        if len(blocks) > 1 and row_count != landmark_count:
            return f" Individual {number} has {row_count} rows."
    return ""


def _parse_labels(
    context: ReadContext, lines: _SectionLines, specimen_count: int
) -> dict[str, list[str]]:
    titles = _KEYWORD_ESCAPE.sub("", " ".join(lines.get("labels", []))).split()
    rows = lines.get("labelvalues", [])
    cells = rows if len(titles) == 1 and len(rows) == specimen_count else " ".join(rows).split()
    if len(cells) != specimen_count * len(titles):
        context.notes.append("Labels were left out: there is not one value for each individual.")
        return {}
    cells = ["" if cell == _MISSING_VALUE else _KEYWORD_ESCAPE.sub("", cell) for cell in cells]
    return {title: cells[index :: len(titles)] for index, title in enumerate(titles)}


def _parse_groups(
    context: ReadContext, lines: _SectionLines, specimen_count: int
) -> dict[str, list[str]]:
    """The section lists each group's name and size, in specimen order."""
    groups = re.findall(r"(\S.*?)\s+([0-9]{1,9})(?!\S)", " ".join(lines.get("groups", [])))
    if sum(int(size) for _, size in groups) == specimen_count:
        return {"group": [name for name, size in groups for _ in range(int(size))]}
    if groups:
        context.notes.append("Groups were left out: their sizes do not add up to the individuals.")
    return {}


def _parse_wireframe(lines: list[str], landmark_count: int) -> tuple[Pair, ...]:
    edges = []
    for line in lines:
        indices = [int(number) - 1 for number in re.findall(r"[0-9]{1,9}", line)[-2:]]
        if len(indices) == 2 and all(0 <= index < landmark_count for index in indices):
            edges.append((indices[0], indices[1]))
    return tuple(edges)


def write_morphologika(sample: Sample, path: Path) -> None:
    """Write a Morphologika file. Missing landmarks are NA, since geomorph knows no code."""
    counts = len(sample), sample.landmark_count, sample.dimensions
    names = [_escape_text(join_lines(name).strip()) or "_" for name in sample.names]
    header = [f"[{name}]\n{count}" for name, count in zip(_COUNT_SECTIONS, counts, strict=True)]
    header += ["[names]", *names]
    if sample.columns:
        rows = zip(*sample.columns.values(), strict=True)
        header += ["[labels]", " ".join(map(_format_token, sample.columns)), "[labelvalues]"]
        header += [" ".join(map(_format_token, row)) for row in rows]
    if sample.scheme.wireframe:
        header += ["[wireframe]", *(f"{a + 1} {b + 1}" for a, b in sample.scheme.wireframe)]

    def format_specimen(index: int) -> str:
        fields = [format_status_comment(sample.status[index])]
        if names[index] != sample.names[index]:
            fields.append(format_field("full name", sample.names[index]))
        if index == 0:
            fields += [
                format_conventions_comment(sample),
                format_semilandmark_comment(sample.scheme),
            ]
        comment = f"'#{index + 1}"
        if any(fields):
            # geomorph ignores a line from its first double quote on.
            comment += f' "{join_fields(fields)}'
        return "\n".join([comment, *format_points(sample.coordinates[index], _MISSING_VALUE)])

    write_lines(path, chain(header, ["[rawpoints]"], map(format_specimen, range(len(sample)))))


def _format_token(text: str) -> str:
    return _escape_text("_".join(text.split())) or _MISSING_VALUE


def _escape_text(text: str) -> str:
    """Replace reserved characters, and break each keyword with an underscore: `l_abel`."""
    return _KEYWORD_START.sub(r"\g<0>_", _RESERVED_CHARACTER.sub("_", text))
