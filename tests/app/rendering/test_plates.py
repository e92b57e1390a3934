import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.rendering import offscreen
from morpho_app.rendering.plates.animation import export_animation
from morpho_app.rendering.plates.animation_options import AnimationOptions
from morpho_app.rendering.plates.composition import compose_plate
from morpho_app.rendering.plates.contents import ColorBar
from morpho_app.rendering.plates.export import export_plate
from morpho_app.rendering.plates.pictures import PictureRenderer
from morpho_app.rendering.plates.sharing import share_between_panels
from morpho_app.rendering.plates.view_panels import build_view_content
from morpho_app.scenes.scene import ColorScale
from morpho_app.tasks import load_task
from morpho_app.tasks.project_runs import run_in_project
from morpho_core.model.errors import Cancelled
from morpho_core.model.plate import Panel, PanelRow, Plate
from morpho_core.model.progress import SILENT
from morpho_core.model.styles import FigureStyle
from morpho_core.project.contents import Item, Project, Ref
from morpho_core.project.styles import set_figure_style
from tests.simulated import simulate_population

SCORES = Panel("pca", "chart", "scores", source_title="Scores")


def create_block(name, size, unit="mm"):
    """An octahedron whose extents along x, y and z are `size`."""
    vertices = np.vstack([np.diag(size), -np.diag(size)]) / 2
    faces = [(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)]
    sample = mc.Sample(names=(name,), meshes=(mc.Mesh(vertices, faces, unit=unit),), unit=unit)
    return Item(name, sample, id=name)


def create_view(item_id, *directions):
    return Panel(item_id, "view", "", directions=directions)


def create_plate(*rows, **options):
    return Plate("Plate 1", tuple(PanelRow(row) for row in rows), **options)


@pytest.fixture(scope="module")
def project():
    apes = mc.Sample(simulate_population(np.random.default_rng(0), 9), unit="mm")
    blocks = {"large": (100, 60, 40), "medium": (60, 60, 30), "small": (8, 6, 4)}
    project = Project(
        (Item("Apes", apes, id="apes"), *map(create_block, blocks, blocks.values(), strict=True))
    )
    task = load_task("pca")
    (item,) = run_in_project(project, task, {"sample": Ref("apes")}, task.settings(), SILENT)
    return project.with_item(replace(item, id="pca"))


@pytest.fixture
def requests(monkeypatch):
    """The requests to the render process, which is replaced by one that returns noise."""
    received, rng = [], np.random.default_rng(0)

    def render_noise(self, requests, progress=SILENT):
        received.extend(requests)
        return [
            offscreen.RenderedImage(rng.integers(0, 255, (*r.size[::-1], 3), np.uint8), camera, [])
            for r in requests
            for camera in r.cameras
        ]

    monkeypatch.setattr(offscreen.RenderProcess, "render_requests", render_noise)
    return received


def test_scale_bar_measures_the_rendered_views(project, tmp_path):
    plate = create_plate((create_view("large", "front"), create_view("medium", "front")), dpi=254)
    composed = export_plate(project, plate, tmp_path / "plate.png", tmp_path / "caption.txt")
    is_ink = np.array(Image.open(tmp_path / "plate.png").convert("L")) < 250

    def measure_ink_width(box):
        rows = slice(int(10 * box.top), int(10 * box.bottom))
        columns = slice(int(10 * box.left), int(10 * box.right) + 1)
        return np.ptp(np.nonzero(is_ink[rows, columns])[1])

    large, medium = composed.layout.panels
    caption = (tmp_path / "caption.txt").read_text("utf-8")
    bar_length = float(re.search(r"A and B are at one scale \(scale bar, (\d+) mm", caption)[1])
    pixels_per_unit = measure_ink_width(medium.footer) / bar_length
    widths = [measure_ink_width(panel.pictures[0]) / pixels_per_unit for panel in (large, medium)]
    expected_widths = [
        np.ptp(
            project[content.panel.item_id].meshes[0].vertices @ content.pictures[0].camera.frame[0]
        )
        for content in composed.contents
    ]
    assert widths == pytest.approx(expected_widths, rel=0.025)


def test_views_of_unlike_size_or_unit_keep_their_own_scales(project, requests):
    project = project.with_item(create_block("other", (100, 60, 40), "cm"))
    plate = create_plate(tuple(map(create_view, ("large", "small", "medium", "other"))))
    contents = compose_plate(project, plate, PictureRenderer(), 30).contents
    assert [content.scale_group for content in contents] == [0, 1, 0, 3]
    assert [content.has_scale_bar for content in contents] == [False, True, True, True]


def test_maps_of_one_quantity_share_limits_and_one_color_bar(project):
    def create_content(low, high):
        content = build_view_content(project, project.get("large"), create_view("large"))
        state = content.pictures[0].view_state
        layer = replace(state.scene.layers[0], color=ColorScale(np.linspace(low, high, 6), "Error"))
        state = replace(state, scene=replace(state.scene, layers=[layer]))
        pictures = [replace(content.pictures[0], view_state=state)]
        return replace(content, pictures=pictures, color_bar=ColorBar("Error", "", (low, high)))

    contents = [create_content(0, 2), create_content(1, 5)]
    shared = share_between_panels(create_plate(tuple(c.panel for c in contents)), contents)
    assert [content.color_bar for content in shared] == [
        None,
        ColorBar("Error", "", (0, 5), (0, 1)),
    ]
    assert {c.pictures[0].view_state.scene.layers[0].color.limits for c in shared} == {(0, 5)}


def test_preview_renders_only_the_pictures_that_changed(project, requests):
    renderer, first = PictureRenderer(is_preview=True), create_view("large", "front", "top")
    compose_plate(project, create_plate((first,)), renderer, 30)
    compose_plate(project, create_plate((first,), (create_view("small", "side"),)), renderer, 30)
    assert len(requests) == 3


def test_command_exports_vector_text_and_shapes_of_the_styled_axes(project, tmp_path, capsys):
    project = set_figure_style(project, project.get("pca"), "scores", FigureStyle(y_axis=3))
    panel = replace(SCORES, title="<b>$x^$ & y", axis_shapes="auto", magnification=2)
    mc.save_project(project.with_attachment("plate", create_plate((panel,))), tmp_path / "a.morpho")
    font_sizes = []
    for width in (114, 174):
        arguments = [tmp_path / "a.morpho", "-o", tmp_path / "a.svg", "--width", width]
        assert main(["export-plate", *map(str, arguments)]) == 0
        svg = (tmp_path / "a.svg").read_text("utf-8")
        assert float(re.search(r'width="([\d.]+)pt"', svg)[1]) == pytest.approx(width / 25.4 * 72)
        font_sizes.append(set(re.findall(r"([\d.]+)px", svg)))
    assert font_sizes[0] == font_sizes[1] and "<image" not in svg
    assert "&lt;b&gt;$x^$ &amp; y" in svg and svg.count("magnified ×2") == 4
    assert re.findall(r">(PC \d) = ", svg) == ["PC 1", "PC 1", "PC 3", "PC 3"]
    assert "scores on PC 1 and PC 3, as wireframes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([], "has the plates “Plate 1” and “Empty”"),
        (["--plate", "Empty"], "has no panels"),
        (["--plate", "Plate 1", "--width", "nan"], "--width is nan; expected 40 to 500"),
        (["--plate", "Plate 1"], "The source of “Scores” has been removed"),
    ],
)
def test_command_rejects_invalid_request(tmp_path, capsys, arguments, expected_message):
    plates = {"first": create_plate((SCORES,)), "second": Plate("Empty")}
    mc.save_project(Project((), plates), path := tmp_path / "a.morpho")
    assert main(["export-plate", str(path), "-o", str(tmp_path / "a.pdf"), *arguments]) == 1
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "a.pdf").exists()


def test_out_of_date_source_is_marked_in_plate_and_caption(project):
    edited = project.with_item(
        replace(project.get("apes"), excluded=frozenset({project["Apes"].names[0]}))
    )
    composed = compose_plate(edited, create_plate((SCORES,)), PictureRenderer(), 30)
    assert "Out of date" in [text.get_text() for text in composed.page.overlay.texts]
    assert "Out of date" in composed.draft_caption and "out of date" in composed.notices[0]


def test_turntable_makes_one_turn_in_a_fixed_frame(project, requests, tmp_path):
    item, path = project.get("large"), tmp_path / "turn.gif"
    export_animation(project, item, create_view("large"), AnimationOptions(200, 0.4), path)
    cameras = [camera for request in requests for camera in request.cameras]
    azimuths = np.unwrap([np.arctan2(*camera.frame[2, :2]) for camera in cameras])
    np.testing.assert_allclose(np.abs(np.diff(azimuths)), np.pi / 4)
    vertices, aspect_ratio = item.value.meshes[0].vertices, np.divide(*requests[0].size)
    assert all(camera.compute_visible_fraction(vertices, aspect_ratio) == 1 for camera in cameras)
    with Image.open(path) as image:
        assert (image.n_frames, image.width, image.info["duration"]) == (8, 200, 50)


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_morph_goes_along_the_slider_and_back(project, requests, tmp_path, suffix):
    options, path = AnimationOptions(200, 0.2, (-2, 2)), tmp_path / f"morph{suffix}"
    export_animation(project, project.get("pca"), create_view("pca"), options, path)
    legends = [" ".join(request.view_state.scene.legend) for request in requests]
    assert [float(re.search(r"at (\S+) SD", text.replace("−", "-"))[1]) for text in legends] == [
        -2,
        0,
        2,
    ]
    assert len({request.cameras[0].half_height for request in requests}) == 1
    with Image.open(path) as image:
        assert image.n_frames == 4


def test_animation_past_its_limit_or_cancelled_leaves_no_file(project, requests, tmp_path):
    arguments = project, project.get("large"), create_view("large")
    with pytest.raises(mc.MorphoError, match="the limit is 150,000,000"):
        export_animation(*arguments, AnimationOptions(1920, 15), tmp_path / "a.gif")
    assert not requests
    progress = mc.Progress(cancelled=lambda: bool(requests))
    with pytest.raises(Cancelled):
        export_animation(*arguments, AnimationOptions(200), tmp_path / "a.gif", progress)
    assert not list(tmp_path.iterdir())
