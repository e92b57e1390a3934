"""A scan with its broken, extra and missing regions."""

import numpy as np

from morpho_core.figures.common.colors import BONE
from morpho_core.model.arrays import FloatArray
from morpho_core.shapespace.comparison.collection import SurfaceCollection
from morpho_core.shapespace.damage.detection import BROKEN, EXTRA
from morpho_core.surfaces.geometry.mesh_geometry import extract_submesh

from .scene import Layer, Scene, Surface

_PATCH_OPACITY = 0.55


def compute_view_axes(rotation: FloatArray) -> FloatArray:
    """Return the `Scene.axes` that show a scan upright, from its rotation to the common frame."""
    long_axis, _, up_axis = rotation.T
    return np.array([-long_axis, np.cross(long_axis, up_axis), up_axis])


def build_damage_scene(collection: SurfaceCollection, index: int, rotation: FloatArray) -> Scene:
    """Show one scan in its own coordinates, with a translucent patch where it is missing."""
    from matplotlib.colors import to_rgba_array

    from morpho_core.figures.shapespace.damage import DAMAGE_COLORS

    name, shape = collection.names[index], collection.shapes[index]
    layers: list[Layer] = [Surface(shape.mesh.vertices, shape.mesh.faces)]
    legend = {}
    if damage := collection.damage.get(name):
        palette = to_rgba_array([BONE, DAMAGE_COLORS["Broken"], DAMAGE_COLORS["Extra"]])[:, :3]
        patch = extract_submesh(shape.mesh, ~shape.preserved_face_mask)[0]
        layers = [Surface(damage.scan.vertices, damage.scan.faces, palette[damage.face_labels])]
        if len(patch.faces):
            color = DAMAGE_COLORS["Missing"]
            layers.append(Surface(patch.vertices, patch.faces, color, _PATCH_OPACITY))
        present = len(patch.faces), BROKEN in damage.face_labels, EXTRA in damage.face_labels
        legend = {
            label: color
            for (label, color), is_present in zip(DAMAGE_COLORS.items(), present, strict=True)
            if is_present
        }
    unit = shape.mesh.unit or collection.sample.unit
    axes = compute_view_axes(rotation)
    return Scene(layers, f"Damage of {name}", unit, legend, axes, to_common_frame=rotation)
