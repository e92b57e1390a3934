"""A configuration with sets of its landmarks in colour: blocks, or the ends of measurements."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np

from morpho_core.figures.common.colors import PALETTE
from morpho_core.landmarks.orientation import estimate_anatomical_axes, estimate_lateral_view_axes
from morpho_core.landmarks.wireframe import find_wireframe
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import Anatomy
from morpho_core.model.scheme import Scheme
from morpho_core.model.table import SelectionKey

from .scene import Labels, Layer, Lines, Points, Scene, Surface

_UNUSED_COLOR = "#c0c0c0"
_MAX_LEGEND_ENTRIES = 8


def build_landmark_set_scene(
    points: FloatArray,
    scheme: Scheme,
    sets: Mapping[str, Sequence[int]],
    subject: str,
    mesh: Mesh | None = None,
    lines: Mapping[str, Sequence[tuple[int, int]]] | None = None,
) -> Scene:
    """Show the `points` that have a position. `lines` has the keys of `sets`."""
    present = np.flatnonzero(~np.isnan(points[:, 0]))
    colors = dict(zip(sets, cycle(PALETTE)))
    layers: list[Layer] = [
        Labels(points[present], [scheme.names[i] for i in present], optional=True)
    ]
    if mesh:
        layers.append(Surface(mesh.vertices, mesh.faces))
    elif len(present) > 1:
        edges = find_wireframe(points[None], scheme)
        segments = points[edges[np.isin(edges, present).all(axis=1)]]
        layers.append(Lines(segments, _UNUSED_COLOR, 1, name="Wireframe"))
    point_colors = dict.fromkeys(present.tolist(), _UNUSED_COLOR)
    for name, indices in sets.items():
        point_colors |= {index: colors[name] for index in indices if index in point_colors}
    for color in dict.fromkeys(point_colors.values()):
        members = [index for index, own_color in point_colors.items() if own_color == color]
        keys = [SelectionKey(landmark=index) for index in members]
        layers.append(Points(points[members], color, keys, 1.2))
    for name, pairs in (lines or {}).items():
        if drawn := [pair for pair in pairs if set(pair) <= point_colors.keys()]:
            layers.append(Lines(points[np.array(drawn)], colors[name], 2.5))
    axes, view = estimate_anatomical_axes(points, scheme, mesh), "oblique"
    if axes is None:
        axes, view = estimate_lateral_view_axes(points), "side"
    legend = dict(list(colors.items())[-_MAX_LEGEND_ENTRIES:])
    anatomy = Anatomy(points, scheme.names, mesh) if points.shape[1] == 3 else None
    return Scene(layers, subject, None, legend, axes, view, anatomy)
