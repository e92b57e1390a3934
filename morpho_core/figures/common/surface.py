"""A shaded triangle mesh in a figure, drawn without OpenGL."""

import numpy as np
from matplotlib.artist import Artist, allow_rasterization
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.surfaces.geometry.mesh_geometry import compute_vertex_normals

_LIGHT_DIRECTION = (-0.3, 0.4, 0.866)
_AMBIENT_FRACTION = 0.4


class ShadedTriangles(Artist):
    """`corners` (faces, 3, 2) with RGBA `colors`, in one call: a collection is far slower."""

    def __init__(self, corners: FloatArray, colors: FloatArray) -> None:
        super().__init__()
        self.corners, self.colors = corners, colors
        self.set_rasterized(True)

    @allow_rasterization  # type: ignore[untyped-decorator]
    def draw(self, renderer: RendererBase) -> None:
        context = renderer.new_gc()
        transform = self.get_transform()
        renderer.draw_gouraud_triangles(context, self.corners, self.colors, transform)
        context.restore()


def draw_surface(axes: Axes, mesh: Mesh, frame: FloatArray, vertex_colors: FloatArray) -> None:
    """Draw `mesh` from back to front. The rows of `frame` point right, up and at the viewer."""
    vertices = mesh.vertices @ frame.T
    cosines = np.abs(compute_vertex_normals(mesh) @ (_LIGHT_DIRECTION @ frame))
    colors = np.ones((len(vertices), 4))
    brightness = _AMBIENT_FRACTION + (1 - _AMBIENT_FRACTION) * cosines
    colors[:, :3] = np.clip(vertex_colors[..., :3] * brightness[:, None], 0, 1)
    faces = mesh.faces[np.argsort(vertices[:, 2][mesh.faces].sum(axis=1))]
    axes.add_artist(ShadedTriangles(vertices[:, :2][faces], colors[faces]))
    axes.update_datalim([vertices[:, :2].min(axis=0), vertices[:, :2].max(axis=0)])
