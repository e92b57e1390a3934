from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc
from morpho_app.rendering.view_figures import render_view_figures
from morpho_app.rendering.view_state import ViewState
from morpho_app.scenes.scene import Labels, Scene, Surface
from morpho_core.model.view_settings import DisplayOptions
from tests.fonts import use_system_fonts, write_font


@pytest.mark.filterwarnings("error:Glyph")
def test_exported_view_has_scan_colors_and_chinese_text(tmp_path):
    mesh = mc.simulated_molars(1, vertices=300).meshes[0]
    colors = np.random.default_rng(0).integers((200, 0, 0), (255, 30, 30), mesh.vertices.shape)
    labels = Labels(mesh.vertices.mean(axis=0, keepdims=True), ["柳江"])
    layers = [Surface.from_mesh(replace(mesh, colors=colors)), labels]
    scene = Scene(layers, legend={"周口店": "red"})
    view_states = (
        ViewState(scene),
        ViewState(scene, appearance=DisplayOptions(show_scan_colors=False)),
    )
    with use_system_fonts(write_font(tmp_path / "Chinese.ttf", "周口店柳江")):
        figures = render_view_figures(view_states, 60, 50, 80)
        mc.save_figure(figures[0], tmp_path / "view.png", dpi=80)
    assert "Chinese" in figures[0].axes[0].texts[0].get_fontfamily()
    colored, plain = (np.asarray(figure.axes[0].images[0].get_array(), int) for figure in figures)
    assert (colored[..., 0] > colored[..., 1] + 50).mean() > 0.1
    assert not (plain[..., 0] > plain[..., 1] + 50).any()
