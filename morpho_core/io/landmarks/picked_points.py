"""MeshLab's picked points, .pp: one specimen."""

import re

from morpho_core.io.common.joining import MESH_COLUMN
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.io.common.sources import get_stem
from morpho_core.model.sample import Sample

SIGNATURE = re.compile(r"<(!DOCTYPE\s+)?PickedPoints")


def read_picked_points(context: ReadContext) -> Sample:
    """Read the points, of which inactive ones are missing, and the name of their mesh."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(context.text.strip())
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise context.create_error(
            "is cut short or damaged. Save it from MeshLab again."
        ) from error
    points = list(root.iter("point"))
    cells = [
        "" if point.get("active") == "0" else point.get(axis, "")
        for point in points
        for axis in "xyz"
    ]
    mesh_names = [get_stem(name) for tag in root.iter("DataFileName") if (name := tag.get("name"))]
    return build_sample(
        context,
        context.parse_cells(cells).reshape(1, len(points), 3),
        labels=[point.get("name", "") for point in points],
        columns={MESH_COLUMN: mesh_names[:1]} if mesh_names else {},
    )
