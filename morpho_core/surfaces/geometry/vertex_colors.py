"""Transferring vertex colors between meshes of the same surface."""

from dataclasses import replace

import numpy as np

from morpho_core.model.mesh import Mesh

from .closest_point import find_closest_points, interpolate_vertex_values


def transfer_vertex_colors(source: Mesh, target: Mesh) -> Mesh:
    """Return `target` with each vertex colored as its closest point on `source`, if it has any."""
    if source.colors is None:
        return target
    closest = find_closest_points(source, target.vertices)
    colors = interpolate_vertex_values(
        source, source.colors.astype(np.float32), closest.faces, closest.barycentric
    )
    return replace(target, colors=np.rint(colors).astype(np.uint8))
