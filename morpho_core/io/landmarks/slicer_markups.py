"""3D Slicer's markups JSON (.mrk.json). A file holds one specimen."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from morpho_core.io.common.metadata import join_fields, parse_field
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.writing import write_lines
from morpho_core.model.sample import Sample

from .slicer_points import (
    ControlPoint,
    build_specimen,
    format_specimen_comment,
    get_output_frame,
    get_output_unit,
    list_control_points,
    parse_frame,
)

SIGNATURE = re.compile(r'\A\s*\{.*"(markups|controlPoints)"', re.DOTALL)

_SCHEMA_URL = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_POINT_LIST_TYPES = ("Fiducial", "Curve", "ClosedCurve")
_UNKNOWN_UNIT = "Unit not known"
# The identity in RAS, expressed in each coordinate system.
_ORIENTATIONS = {
    "LPS": [-1.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0],
    "RAS": [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
}


def read_markups(context: ReadContext) -> Sample:
    """Read the file's point lists and curves, concatenated in order."""
    try:
        return _parse_markups(context, json.loads(context.text)["markups"])
    except json.JSONDecodeError as error:
        raise context.create_error(
            "is cut short or damaged. Save it from Slicer again.", error.lineno
        ) from error
    except (KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise context.create_error(
            "does not follow Slicer's markups schema. Save it from Slicer again."
        ) from error


def _parse_markups(context: ReadContext, markups: list[dict[str, Any]]) -> Sample:
    point_lists = [
        markup
        for markup in markups
        if markup.get("type", "Fiducial") in _POINT_LIST_TYPES and markup.get("controlPoints")
    ]
    if not point_lists:
        raise context.create_error("holds no point list or curve.")
    if len(markups) > 1:
        context.notes.append("Point lists and curves were joined in order; other markups left out.")
    conventions = {(item.get("coordinateSystem", "LPS"), _get_unit(item)) for item in point_lists}
    if len(conventions) > 1:
        raise context.create_error("mixes units or frames. Save its point lists from Slicer again.")
    frame, unit = conventions.pop()
    points: list[dict[str, Any]] = []
    curves = []
    for markup in point_lists:
        start = len(points)
        points += markup["controlPoints"]
        indices = tuple(range(start, len(points)))
        if markup.get("type") == "ClosedCurve" and len(indices) > 2:
            curves.append((*indices, start))
        elif markup.get("type") in ("Curve", "ClosedCurve"):
            curves.append(indices)
    positions = [_parse_position(context, point, number) for number, point in enumerate(points, 1)]
    comment = str(point_lists[0].get("description", ""))
    return build_specimen(
        context,
        np.array(positions, np.float64),
        [str(point.get("label", "")) for point in points],
        [str(point.get("description", "")) for point in points],
        comment=comment,
        unit=unit,
        frame=parse_frame(context, str(frame)),
        curves=curves,
    )


def _get_unit(markup: dict[str, Any]) -> str:
    """`coordinateUnits` is a string, or a list of code, coding scheme and meaning."""
    comment = str(markup.get("description", ""))
    default = "" if _UNKNOWN_UNIT in comment else parse_field(comment, "unit") or "mm"
    unit = markup.get("coordinateUnits", default)
    return str(unit[0] if isinstance(unit, list) else unit)


def _parse_position(context: ReadContext, point: dict[str, Any], number: int) -> list[float]:
    """Return NaN for a point that Slicer treats as undefined, such as one with no position."""
    position_status = str(point.get("positionStatus") or "defined").strip().casefold()
    if position_status not in ("defined", "missing", "undefined", "preview"):
        raise context.create_error(f"point {number} has the unknown status “{position_status}”.")
    position: list[float] = point.get("position") or []
    if position_status != "defined" or not position:
        return [np.nan] * 3
    is_numeric = all(type(value) in (int, float) and abs(value) < 1e300 for value in position)
    if len(position) != 3 or not is_numeric:
        raise context.create_error(
            f"point {number} has the position {str(position)[:60]}; expected three numbers. "
            "Place or skip it in Slicer."
        )
    return position


def write_markups(specimen: Sample, path: Path) -> None:
    """Write one specimen as a single markup that conforms to schema 1.0.3."""
    frame, unit = get_output_frame(specimen), get_output_unit(specimen)
    markup: dict[str, Any] = {
        "type": _choose_markup_type(specimen),
        "name": specimen.names[0],
        "coordinateSystem": frame,
    }
    if unit == "mm":
        markup["coordinateUnits"] = unit
    markup["description"] = join_fields(
        [format_specimen_comment(specimen), "" if unit else _UNKNOWN_UNIT]
    )
    markup["controlPoints"] = [
        _format_control_point(point, number, frame)
        for number, point in enumerate(list_control_points(specimen), 1)
    ]
    document = {"@schema": _SCHEMA_URL, "markups": [markup]}
    write_lines(path, [json.dumps(document, indent=1, ensure_ascii=False)])


def _choose_markup_type(specimen: Sample) -> str:
    """Return a curve type if the landmarks, in order, are exactly one curve."""
    indices = tuple(range(specimen.landmark_count))
    if specimen.scheme.curves == (indices,):
        return "Curve"
    return "ClosedCurve" if specimen.scheme.curves == ((*indices, 0),) else "Fiducial"


def _format_control_point(point: ControlPoint, number: int, frame: str) -> dict[str, Any]:
    record: dict[str, Any] = {
        "id": str(number),
        "label": point.label,
        "description": point.description,
    }
    if point.position:
        record["position"] = point.position
    # Morpho's read.slicerjson requires an orientation.
    record["orientation"] = _ORIENTATIONS[frame]
    record["positionStatus"] = "defined" if point.position else "undefined"
    return record
