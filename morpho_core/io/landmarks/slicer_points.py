"""Control points, which 3D Slicer's two markup formats share.

An export is a single point list, because SlicerMorph and Morpho read only one. Statuses and curve
membership go in each point's description, which Slicer preserves.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.io.common.conventions import MILLIMETRES_PER_UNIT
from morpho_core.io.common.metadata import STATUS_BY_NAME, format_field, join_fields, parse_field
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme

_FRAMES = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
_SEMILANDMARK = "Semi"
_CURVE_POINT = re.compile(r"curve ([0-9]{1,9}) point ([0-9]{1,9})")
_PLANAR = "Landmarks are 2D"


@dataclass(frozen=True)
class ControlPoint:
    """A landmark to export. `position` is 3D, or None if the landmark is missing."""

    label: str
    description: str
    position: list[float] | None


def parse_frame(context: ReadContext, text: str) -> str:
    """Return "LPS" or "RAS" for Slicer's name or number of a coordinate system."""
    frame = _FRAMES.get(text.strip(' \t,;"').upper())
    if frame is None and context.settings.frame == "auto":
        raise context.create_ambiguity_error(
            f"The frame “{text.strip()}” is neither LPS nor RAS.", "frame"
        )
    return frame or ""


def build_specimen(
    context: ReadContext,
    points: FloatArray,
    labels: Sequence[str],
    descriptions: Sequence[str],
    *,
    comment: str,
    unit: str,
    frame: str,
    curves: Sequence[tuple[int, ...]] = (),
) -> Sample:
    """Build a one-specimen sample from (landmarks, 3) `points` and the file's `comment`."""
    status = np.zeros((1, len(points)), np.uint8)
    surface_points = []
    curve_members: dict[int, dict[int, int]] = defaultdict(dict)
    for index, description in enumerate(descriptions):
        for field in description.split("; ") if description else ():
            if field in STATUS_BY_NAME:
                status[0, index] = STATUS_BY_NAME[field]
            elif field == _SEMILANDMARK:
                surface_points.append(index)
            elif match := _CURVE_POINT.fullmatch(field):
                curve_members[int(match[1])][int(match[2])] = index
    described_curves = [
        tuple(index for _, index in sorted(members.items()))
        for _, members in sorted(curve_members.items())
    ]
    scheme = Scheme(
        tuple(labels),
        curves=tuple(curves or described_curves),
        surface_points=tuple(surface_points),
    )
    is_planar = _PLANAR in comment and not np.nansum(np.abs(points[:, 2]))
    return build_sample(
        context,
        points[None, :, : 2 if is_planar else 3],
        [parse_field(comment, "full name")],
        labels,
        scheme=scheme,
        status=status,
        unit=unit,
        frame=frame,
    )


def list_control_points(specimen: Sample) -> list[ControlPoint]:
    """Return the specimen's landmarks, in millimetres if its unit is a known length."""
    scheme = specimen.scheme
    fields: dict[int, list[str]] = defaultdict(list)
    for index in scheme.surface_points:
        fields[index].append(_SEMILANDMARK)
    for index in np.flatnonzero(specimen.status[0] != Status.OBSERVED).tolist():
        fields[index].append(Status(specimen.status[0, index]).name.lower())
    for curve_number, curve in enumerate(scheme.curves, 1):
        for point_number, index in enumerate(curve, 1):
            fields[index].append(f"curve {curve_number} point {point_number}")
    positions = np.zeros((len(scheme), 3))
    scale = MILLIMETRES_PER_UNIT.get(specimen.unit, 1.0)
    positions[:, : specimen.dimensions] = specimen.coordinates[0] * scale
    return [
        ControlPoint(
            label,
            join_fields(fields[index]),
            None if specimen.missing[0, index] else positions[index].tolist(),
        )
        for index, label in enumerate(scheme.names)
    ]


def get_output_unit(specimen: Sample) -> str:
    """Return the unit of `list_control_points`. Slicer does not rescale other units on loading."""
    return "mm" if specimen.unit in MILLIMETRES_PER_UNIT else specimen.unit


def get_output_frame(specimen: Sample) -> str:
    """Return the coordinate system to declare: LPS unless the specimen is in RAS."""
    return "RAS" if specimen.frame == "RAS" else "LPS"


def format_specimen_comment(specimen: Sample) -> str:
    """Return the name, which a file name may not be able to hold, the unit and the planarity."""
    fields = [
        format_field("full name", specimen.names[0]),
        format_field("unit", get_output_unit(specimen)),
    ]
    if specimen.dimensions == 2:
        fields.append(_PLANAR)
    return join_fields(fields)
