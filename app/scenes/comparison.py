"""Aligned specimens in the 3D view: side by side, in a gallery, morphing, and as a shape space."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull

from morpho_core.figures.common.appearance import get_group_name, get_group_styles
from morpho_core.figures.common.colors import GREY
from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from morpho_core.shapespace.comparison.oriented_result import OrientedResult

from .gallery import build_gallery_scene, build_paged_view
from .scene import (
    UPRIGHT_AXES,
    Color,
    GalleryItem,
    Labels,
    Layer,
    Lines,
    Points,
    Scene,
    Slider,
    Surface,
    View,
)

_MAX_LEGEND_ENTRIES = 12


def build_common_frame_scene(
    layers: Sequence[Layer], subject: str, legend: Mapping[str, str] | None = None
) -> Scene:
    """Show `layers` that are in the frame in which a collection is aligned."""
    return Scene(layers, subject, None, legend or {}, UPRIGHT_AXES, to_common_frame=np.eye(3))


def build_gallery_view(
    result: OrientedResult,
    focus: str,
    get_color: Callable[[int], Color],
    legend: Mapping[str, str] | None = None,
    title: str = "Gallery",
) -> View:
    """Show the usable specimens in pages. `get_color` takes a specimen's index."""
    from morpho_core.figures.common.style import truncate_name

    sample = result.collection.sample

    def build_page(indices: Sequence[int]) -> Scene:
        items = [
            GalleryItem(
                result.get_aligned_mesh(index),
                truncate_name(sample.names[index], 18),
                get_color(index),
                note=truncate_name(get_group_name(sample.groups[index]), 20),
            )
            for index in indices
        ]
        return build_gallery_scene(items, "Gallery", focus, legend)

    return build_paged_view(title, sample, focus, build_page)


def compute_position_colors(points: FloatArray) -> FloatArray:
    """Return RGB colours by position in the common frame, chequered to show a map's distortion."""
    colors = 0.74 + points @ np.array([[1, 0.2, -1], [-0.3, 1, -0.3], [0.3, 0.3, 0.3]])
    pattern = np.sin(points[:, :1] * 32) * np.sin(points[:, 1:2] * 32)
    shaded: FloatArray = np.clip(colors, 0.1, 1) * (0.92 + 0.08 * np.tanh(6 * pattern))
    return shaded


def build_morph_view(
    title: str, get_endpoints: Callable[[], tuple[Mesh, FloatArray]], target_name: str = ""
) -> View:
    """Morph a mesh to its vertices' images. `get_endpoints` returns both, and is called once."""
    from morpho_core.figures.common.style import truncate_name

    get_cached_endpoints = cache(get_endpoints)

    def build_scene(fraction: float) -> Scene:
        mesh, images = get_cached_endpoints()
        vertices = mesh.vertices + fraction * (images - mesh.vertices)
        surface = Surface(vertices, mesh.faces, compute_position_colors(mesh.vertices))
        return build_common_frame_scene([surface], f"Morph of {mesh.name}")

    label = f"Toward {truncate_name(target_name)}" if target_name else "Morph"
    return View(title, build_scene, Slider(label))


def build_mds_scene(matrix: DistanceMatrix) -> Scene:
    """Show three dimensions of MDS, with each group's convex hull."""
    embedding = matrix.get_embedding(3)
    points, groups = embedding.coordinates, np.array(matrix.groups)
    styles = get_group_styles(matrix.groups)
    extent = np.abs(points).max(axis=0)
    axis_tips = np.diag(1.05 * np.maximum(extent, 0.2 * extent[0]))
    layers: list[Layer] = [
        Lines(np.stack([-axis_tips, axis_tips], axis=1), GREY, 1),
        Labels(axis_tips, [f"MDS 1 (stress {embedding.stress:.2f})", "MDS 2", "MDS 3"]),
        Labels(points, matrix.names, optional=True),
    ]
    for group, style in styles.items():
        indices, color = np.flatnonzero(groups == group), style.color
        members = points[indices]
        layers.append(Points(members, color, [matrix.keys[index] for index in indices], size=1.6))
        if group and count_spanned_dimensions(members) == 3:
            corners = members[ConvexHull(members).simplices].reshape(-1, 3)
            layers.append(Surface(corners, np.arange(len(corners)).reshape(-1, 3), color, 0.2))
        elif group and len(members) > 1:
            layers.append(Lines(np.stack([members, np.roll(members, 1, axis=0)], axis=1), color))
    legend = {style.name: style.color for group, style in styles.items() if group}
    return Scene(layers, matrix.title, legend=legend if len(legend) <= _MAX_LEGEND_ENTRIES else {})
