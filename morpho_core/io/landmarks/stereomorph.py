"""StereoMorph shape files. Each holds one specimen, and omits undigitised landmarks."""

import re
from dataclasses import replace

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.scheme import Scheme

SIGNATURE = re.compile(r"\A\s*<shapes\b")
NAME_MATCHING_NOTE = "StereoMorph landmarks are matched between files by name."

# In order of preference: 3D, scaled 2D, and pixels.
_LANDMARK_TAGS = ("landmarks", "landmarks.scaled", "landmarks.pixel")
_ATTRIBUTE = re.compile(r"(\w+)=(\w+)")
_UNIT = re.compile(r"<scaling\.units\b[^>]*>([^<]*)<")


def read_stereomorph(context: ReadContext) -> Sample:
    """Read the landmarks of a shape file, in real units where it has them."""
    text = context.text
    if "</shapes>" not in text:
        raise context.create_error("is cut short. Save it from StereoMorph again.")
    for tag in _LANDMARK_TAGS:
        if matrix := re.search(rf"<{re.escape(tag)}\s(?P<attributes>[^>]*)>(?P<rows>[^<]*)", text):
            break
    else:
        raise context.create_error("holds no landmarks. Digitise them in StereoMorph first.")
    attributes = dict(_ATTRIBUTE.findall(matrix["attributes"]))
    if attributes.get("type") != "matrix" or attributes.get("ncol") not in ("2", "3"):
        raise context.create_error(
            f"has no single 2D or 3D matrix in <{tag}>. Open one camera's file, or the 3D file."
        )
    dimension_count = int(attributes["ncol"])
    first_line = context.get_line_number(matrix.start("rows"))
    rows = [
        (line, row.strip())
        for line, row in enumerate(matrix["rows"].split("\n"), first_line)
        if row.strip()
    ]
    if attributes.get("colnames") == "TRUE":
        rows = rows[1:]
    if str(len(rows)) != attributes.get("nrow"):
        raise context.create_error(
            f"declares nrow={attributes.get('nrow')}, but has {len(rows)} landmarks.", first_line
        )
    has_labels = attributes.get("rownames") == "TRUE"
    labels: list[str] = []
    cells: list[str] = []
    for line, row in rows:
        # Labels may contain spaces, so the row is split from the right.
        fields = row.rsplit(None, dimension_count)
        if len(fields) != dimension_count + has_labels:
            raise context.create_error(f"a landmark needs {dimension_count} coordinates.", line)
        labels.append(fields[0] if has_labels else "")
        cells += fields[-dimension_count:]
    coordinates = context.parse_cells(cells, [line for line, _ in rows])

    unit = match[1].strip() if (match := _UNIT.search(text)) and match[1] != "NA" else ""
    if re.search(r"<curves(\.scaled|\.pixel)?\s", text):
        context.notes.append("Curves were left out: resample them in R to use them.")
    if has_labels:
        context.notes.append(NAME_MATCHING_NOTE)
    sample = build_sample(
        context,
        coordinates.reshape(1, len(rows), dimension_count),
        unit="px" if tag == "landmarks.pixel" else unit,
    )
    # Labels such as LM1, LM2, LM4 identify the landmarks, so they are never renumbered.
    return replace(sample, scheme=Scheme(make_names_unique(labels))) if has_labels else sample
