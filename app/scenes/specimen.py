"""The scene of one specimen: its surface, and its landmarks colored by status."""

from collections.abc import Sequence

import numpy as np

from morpho_core.figures.common.colors import STATUS_COLORS
from morpho_core.landmarks.orientation import estimate_anatomical_axes, estimate_lateral_view_axes
from morpho_core.landmarks.wireframe import find_wireframe, list_curve_edges
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample, Status
from morpho_core.model.table import SelectionKey
from morpho_core.registration.rigid.anatomy_pose import get_anatomy

from .scene import Labels, Layer, Lines, Points, Scene, Surface

_STATUS_LABELS = {Status.PLACED: "Placed automatically"}


def get_display_positions(sample: Sample, specimen: int) -> FloatArray:
    """Return the specimen's coordinates, with masked landmarks at their former positions."""
    points: FloatArray = sample.coordinates[specimen]
    if sample.masked_coordinates is None:
        return points
    return np.where(np.isnan(points), sample.masked_coordinates[specimen], points)


def build_specimen_scene(
    sample: Sample,
    specimen: int,
    extra_layers: Sequence[Layer] = (),
    show_surface: bool = True,
    estimate_size: float = 1.0,
) -> Scene:
    name, mesh = sample.names[specimen], sample.meshes[specimen]
    points = get_display_positions(sample, specimen)
    has_position = ~np.isnan(points[:, 0])
    layers: list[Layer] = [Surface.from_mesh(mesh)] if mesh and show_surface else []
    legend = {}
    for status, color in STATUS_COLORS.items():
        if len(indices := np.flatnonzero(has_position & (sample.status[specimen] == status))):
            keys = [SelectionKey(name, int(index)) for index in indices]
            size = estimate_size if status in (Status.MIRRORED, Status.ESTIMATED) else 1.0
            layers.append(Points(points[indices], color, keys, size))
            legend[_STATUS_LABELS.get(status, status.name.capitalize())] = color
    scheme = sample.scheme
    # The wireframe is drawn only in the absence of a surface, which it would clutter.
    has_surface = mesh is not None and show_surface
    edges = list_curve_edges(scheme) if has_surface else find_wireframe(sample.coordinates, scheme)
    if len(edges := edges[has_position[edges].all(axis=1)]):
        layers.append(Lines(points[edges], name="Curves" if has_surface else "Wireframe"))
    if has_position.any():
        names = [scheme.names[index] for index in np.flatnonzero(has_position)]
        layers.append(Labels(points[has_position], names, optional=True))
    axes = estimate_anatomical_axes(points, scheme, mesh)
    if axes is None and mesh is None:
        axes = estimate_lateral_view_axes(points)
    return Scene(
        [*layers, *extra_layers],
        subject=name,
        unit=sample.unit,
        legend=legend,
        axes=axes,
        view="oblique" if sample.has_meshes else "side",
        anatomy=get_anatomy(sample, specimen) if sample.dimensions == 3 else None,
    )
