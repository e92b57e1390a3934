"""A page of a sample's specimens, each in its anatomical orientation and at its own size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.figures.common.appearance import get_group_styles
from morpho_core.figures.common.colors import BLUE
from morpho_core.landmarks.active_orientation import find_active_axes
from morpho_core.landmarks.wireframe import find_wireframe
from morpho_core.model.arrays import IntArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey
from morpho_core.registration.rigid.anatomy_pose import get_anatomy
from morpho_core.surfaces.geometry.proxy_mesh import ProxyMesh

from .gallery import arrange_gallery
from .scene import Gallery, GalleryItem, Lines, Points, Scene

_MAX_FACE_COUNT, _PROXY_FACE_COUNT = 80_000, 50_000
_LANDMARK_SIZE = 0.7


def build_sample_gallery_scene(
    sample: Sample,
    focus: str,
    indices: Sequence[int],
) -> Scene:
    """Show the specimens at `indices`."""
    from morpho_core.figures.common.style import truncate_name

    styles = get_group_styles(sample.groups)
    edges, items = find_wireframe(sample.coordinates, sample.scheme), []
    for index in indices:
        name, group, anatomy = sample.names[index], sample.groups[index], get_anatomy(sample, index)
        axes = find_active_axes(anatomy)
        rotation = np.eye(3) if axes is None else axes.T
        points, present_mask = anatomy.landmarks @ rotation, ~sample.missing[index]
        vertices = points[present_mask]
        faces: IntArray = np.empty((0, 3), np.intp)
        layers: list[Points | Lines] = []
        if mesh := anatomy.mesh:
            vertices, faces = mesh.vertices, mesh.faces
            if len(faces) > _MAX_FACE_COUNT:
                proxy = ProxyMesh.from_mesh(vertices, faces, _PROXY_FACE_COUNT)
                vertices, faces = vertices[proxy.vertex_indices], proxy.faces
            vertices = vertices @ rotation
        else:
            layers.append(
                Lines(
                    points[edges[present_mask[edges].all(axis=1)]],
                    styles[group].color,
                    name="Wireframe",
                )
            )
        if present_mask.any():
            keys = [SelectionKey(name, int(landmark)) for landmark in np.flatnonzero(present_mask)]
            color = BLUE if mesh else styles[group].color
            layers.append(
                Points(points[present_mask], color, keys, _LANDMARK_SIZE, name="Landmarks")
            )
        if len(vertices):
            note = truncate_name(styles[group].name, 20) if group else ""
            label = truncate_name(name, 18)
            items.append(GalleryItem(Mesh(vertices, faces, name), label, points=layers, note=note))
    scene = Scene(subject="Gallery", unit=sample.unit, view="side")
    if not items:
        return scene
    return arrange_gallery(replace(scene, gallery=Gallery(items, focus)), np.eye(3))
