from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_app.scenes.scene import Points, Surface
from morpho_app.scenes.specimen import build_specimen_scene
from morpho_core.figures.common.colors import STATUS_COLORS

MOLAR = mc.simulated_molars(1, vertices=300)


def test_every_status_has_distinct_color():
    assert len({STATUS_COLORS[status] for status in mc.Status}) == len(mc.Status)


def test_placed_landmarks_have_own_layer_and_legend_entry():
    status = np.array([[mc.Status.OBSERVED] * 3 + [mc.Status.PLACED] * 2])
    scene = build_specimen_scene(replace(MOLAR, status=status), 0)
    assert list(scene.legend) == ["Observed", "Placed automatically"]
    _, placed = (layer for layer in scene.layers if isinstance(layer, Points))
    assert placed.color == scene.legend["Placed automatically"]
    assert np.array_equal(placed.positions, MOLAR.coordinates[0, 3:])


def test_uniform_vertex_color_is_ignored():
    mesh = MOLAR.meshes[0]
    white_mesh = replace(mesh, colors=np.full(mesh.vertices.shape, 255))
    assert Surface.from_mesh(white_mesh).scan_colors is None
