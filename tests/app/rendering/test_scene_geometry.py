import numpy as np
import pytest

from morpho_app.rendering.camera import choose_scale_bar_length
from morpho_app.rendering.scene_geometry import build_geometry
from morpho_app.scenes.scene import ColorScale, Scene, Surface
from morpho_core.model.sample import Sample
from tests.simulated import simulate_population


def make_rough_sheet(side):
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    vertices = np.column_stack(
        [x, y, 20 * np.sin(x / 50) + np.random.default_rng(0).random(len(x))]
    )
    corner = np.flatnonzero((x < side - 1) & (y < side - 1))[:, None]
    return vertices, np.vstack(
        [corner + np.array([0, side, 1]), corner + np.array([1, side, side + 1])]
    )


def test_hit_on_proxy_matches_hit_on_full_mesh():
    vertices, faces = make_rough_sheet(520)
    scene = Scene([Surface(vertices, faces, ColorScale(vertices[:, 2], "Height"))])
    proxied, full = build_geometry(scene), build_geometry(scene, full_resolution=True)
    assert proxied.parts[0].data.n_cells < 0.7 * len(faces)
    for x, y in np.random.default_rng(1).uniform(5, 510, (20, 2)):
        ray = np.array([x, y, 100]), np.array([x + 9, y, -100])
        (_, point, face), (_, expected_point, expected_face) = (
            proxied.find_first_hit(*ray),
            full.find_first_hit(*ray),
        )
        assert point == pytest.approx(expected_point, abs=1e-6)
        assert face == expected_face


@pytest.mark.parametrize("dimensions", [2, 3])
def test_camera_projection_matches_rendered_image(user, dimensions):
    points = simulate_population(np.random.default_rng(0), 1, dimensions=dimensions)
    user.add_samples({"One": Sample(points)})
    canvas = user.window.viewport.canvas
    image = canvas.plotter.grabFramebuffer()
    for point in points[0]:
        color = image.pixelColor(canvas.project_point(point).toPoint())
        assert color.blue() > color.red() + 40
    camera = canvas.get_view_state().camera
    ends = [
        canvas.project_point(camera.center + k * choose_scale_bar_length(camera) * camera.frame[0])
        for k in (0, 1)
    ]
    assert 0.13 < (ends[1] - ends[0]).x() / canvas.plotter.height() <= 1 / 3


def test_proxy_keeps_scan_colors_of_its_vertices():
    vertices, faces = make_rough_sheet(520)
    colors = (vertices % 256).astype(np.uint8)
    (part,) = build_geometry(Scene([Surface(vertices, faces, scan_colors=colors)])).parts
    assert part.proxy
    assert np.array_equal(part.data.point_data["rgb"], (part.data.points % 256).astype(np.uint8))
