"""Warping a scan so that its landmarks lie on other positions, for pictures."""

from dataclasses import replace

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.numerics.farthest_points import sample_farthest_points

from .handedness import is_closer_when_reflected
from .spline import ThinPlateSpline

MAX_KNOT_COUNT = 1000


def warp_scan(scan: Mesh, source: FloatArray, target: FloatArray) -> Mesh:
    """Return `scan` under the thin-plate spline from its landmarks `source` to `target`."""
    knots = sample_farthest_points(target, MAX_KNOT_COUNT)
    source, target = source[knots], target[knots]
    faces = scan.faces[:, ::-1] if is_closer_when_reflected(source, target) else scan.faces
    return replace(scan, vertices=ThinPlateSpline(source, target)(scan.vertices), faces=faces)
