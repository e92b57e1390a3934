"""Stratovan Checkpoint's .ckpt: one specimen."""

import re

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.sample import Sample

from .sections import find_sections

SIGNATURE = re.compile(r"^Stratovan Checkpoint", re.MULTILINE)

_FIELD = re.compile(r"^[ \t]*(\w+):[ \t]*(.*?)[ \t]*$", re.MULTILINE)
_POINT = re.compile(
    r'\s*(?P<index>\d{1,9}):\s+\S+\s+(?P<status>[A-Za-z])\s+0x\w+\s+(\S+)\s+(\S+)\s+(\S+)\s[^"]*'
    r'(?:"(?P<label>[^"]*)")?'
)


def read_checkpoint(context: ReadContext) -> Sample:
    """Read the [Landmarks] section. Points with status M, and skipped indices, are missing."""
    text = context.text
    sections = find_sections(text)
    start, end = sections.get("landmarks", (0, 0))
    fields = dict(_FIELD.findall(text[start:end]))
    if not re.fullmatch(r"[0-9]{1,18}", fields.get("NumberOfPoints", "")):
        raise context.create_error("has no [Landmarks] section with a NumberOfPoints.")
    if end == len(text) and "singlepoints" not in sections and not text.endswith("\n"):
        raise context.create_error("is cut short. Save it from Checkpoint again.")
    landmark_count = int(fields["NumberOfPoints"])
    context.check_counts(1, landmark_count)
    points, labels = np.full((1, landmark_count, 3), np.nan), [""] * landmark_count
    for line, row in enumerate(text[start:end].split("\n"), context.get_line_number(start)):
        if not row.strip()[:1].isdecimal():
            continue
        point = _POINT.match(f"{row} ")
        if not point or int(point["index"]) >= landmark_count:
            raise context.create_error(
                f"the row is not one of the {landmark_count} landmarks declared.", line
            )
        index = int(point["index"])
        labels[index] = point["label"] or ""
        if point["status"].upper() != "M":
            points[0, index] = context.parse_cells(point.group(3, 4, 5), [line])
    start, end = sections.get("specimeninformation", (0, 0))
    specimen = dict(_FIELD.findall(text[start:end]))
    return build_sample(
        context,
        points,
        [specimen.get("ID", "")],
        labels,
        columns={"sex": [specimen["Sex"]]} if specimen.get("Sex") else {},
        unit=fields.get("Units", ""),
    )
