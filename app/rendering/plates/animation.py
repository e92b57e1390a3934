"""A turntable or a morph of a 3D view, as an animated image."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from morpho_core.figures.common.style import MM_PER_INCH, use_figure_style
from morpho_core.figures.plates.layout import PlateLayout
from morpho_core.model.errors import FileError, MorphoError
from morpho_core.model.plate import Panel, PanelRow, Plate
from morpho_core.model.progress import SILENT, Progress
from morpho_core.project.contents import Item, Project

from ..camera import Camera
from ..offscreen import RenderedImage, RenderProcess
from ..view_state import sample_extent_points
from .animation_file import write_animation
from .animation_options import ANIMATION_FORMATS, MAX_TOTAL_PIXELS, AnimationOptions
from .contents import PanelContent
from .drawing import draw_image, draw_page, lay_out_contents, use_plate_appearance
from .pictures import Picture
from .sharing import set_color_limits
from .view_panels import build_view_content

# A frame is laid out as a plate of this width, which sets the relative size of its text.
_PAGE_WIDTH_MM = 110.0
_DECORATION_MM, _MAX_PICTURE_HEIGHT_MM = 14.0, 80.0
_BORDER_FRACTION = 0.02
_CAMERA_BATCH_SIZE = 10
_MARGIN_FACTOR, _PERSPECTIVE_MARGIN_FACTOR = 1.05, 1.15
# A morph is framed, and its colour scale fixed, from this many slider values.
_SAMPLED_VALUE_COUNT = 5


@dataclass(frozen=True)
class _FrameBatch:
    """Frames that share their `content`, with a camera each."""

    content: PanelContent
    cameras: Sequence[Camera]


def export_animation(
    project: Project,
    item: Item,
    panel: Panel,
    options: AnimationOptions,
    path: Path,
    progress: Progress = SILENT,
) -> None:
    """Write the view of `panel` as a looping GIF, animated PNG or WebP, by the suffix of `path`."""
    if path.suffix.lower() not in ANIMATION_FORMATS:
        raise FileError(path, "an animation's name must end in .gif, .png or .webp.")
    plan = _plan_morph if options.slider_range else _plan_turntable
    samples, batches, batch_count = plan(project, item, panel, options)
    width, height = samples[0].pictures[0].extent
    row_height = min(_PAGE_WIDTH_MM * height / width, _MAX_PICTURE_HEIGHT_MM) + _DECORATION_MM
    plate = Plate("", (PanelRow((panel,), (), row_height),), _PAGE_WIDTH_MM)
    layouts = (lay_out_contents(plate, [content]) for content in samples)
    layout = min(layouts, key=lambda layout: layout.panels[0].scale)
    pixel_count = options.frame_count * options.width_pixels**2 * layout.height / layout.width
    if pixel_count > MAX_TOTAL_PIXELS:
        raise MorphoError(
            f"{options.frame_count} frames of this size have {pixel_count:,.0f} pixels; the limit "
            f"is {MAX_TOTAL_PIXELS:,}. Choose a smaller width or a shorter duration."
        )
    border, frames = round(_BORDER_FRACTION * options.width_pixels), []
    # The half pixel keeps the canvas from rounding its width down.
    dpi = (options.width_pixels - 2 * border + 0.5) / _PAGE_WIDTH_MM * MM_PER_INCH
    with closing(RenderProcess()) as process, use_plate_appearance(project, plate):
        for index, batch in enumerate(batches):
            step = progress.create_subrange(
                0.9 * index / batch_count, 0.9 * (index + 1) / batch_count
            )
            request = batch.content.pictures[0].create_request(layout.panels[0].pictures[0], dpi)
            for image in process.render_requests([replace(request, cameras=batch.cameras)], step):
                progress.check_cancelled()
                frame = _draw_frame(plate, batch.content, layout, image, dpi)
                frames.append(ImageOps.expand(frame, border, "white"))
    if options.slider_range:
        frames += frames[-2:0:-1]
    write_animation(frames, path, progress.create_subrange(0.9, 1))


def _build_content(project: Project, item: Item, panel: Panel) -> PanelContent:
    content = build_view_content(project, item, panel)
    is_out_of_date, has_scale_bar = project.is_out_of_date(item), content.unit is not None
    return replace(content, is_out_of_date=is_out_of_date, has_scale_bar=has_scale_bar)


def _plan_turntable(
    project: Project, item: Item, panel: Panel, options: AnimationOptions
) -> tuple[list[PanelContent], Iterator[_FrameBatch], int]:
    """Return the contents that set the layout, the batches, and their count."""
    content = _build_content(project, item, replace(panel, crop_aspect_ratio=0.0))
    if not content.options.has_directions:
        raise MorphoError("A turntable needs one object in 3D, not a gallery or data in 2D.")
    (picture,) = content.pictures
    camera, scene = picture.camera, picture.view_state.scene
    # An upright specimen turns about its own vertical, and any other about the picture's.
    superior = scene.get_axes()[2]
    axis = superior if superior @ camera.frame[1] > 0.8 else camera.frame[1]
    angles = np.linspace(0, 2 * np.pi, options.frame_count, endpoint=False)
    frames = camera.frame @ Rotation.from_rotvec(np.outer(angles, axis)).as_matrix()
    points = sample_extent_points(scene)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    half_width, half_height = np.abs(frames[:, :2] @ (points - center).T).max(axis=(0, 2))
    margin = _PERSPECTIVE_MARGIN_FACTOR if camera.is_perspective else _MARGIN_FACTOR
    half_width, half_height = (
        max(x, max(half_width, half_height) / 10) for x in (half_width, half_height)
    )
    camera = replace(camera, center=center, half_height=float(margin * half_height))
    content = replace(
        content, pictures=[Picture(picture.view_state, camera, half_width / half_height)]
    )
    cameras = (replace(camera, frame=frame) for frame in frames)
    batches = [
        _FrameBatch(content, group) for group in batched(cameras, _CAMERA_BATCH_SIZE, strict=False)
    ]
    return [content], iter(batches), len(batches)


def _plan_morph(
    project: Project, item: Item, panel: Panel, options: AnimationOptions
) -> tuple[list[PanelContent], Iterator[_FrameBatch], int]:
    """Like `_plan_turntable`, for half the frames: the way back repeats them."""
    assert options.slider_range is not None
    low, high = options.slider_range

    def build_content(value: float) -> PanelContent:
        content = _build_content(project, item, replace(panel, slider_value=value))
        if (slider := content.options.slider) is None:
            raise MorphoError("A morph needs a view that has a slider.")
        title = f"{slider.title}: {round(value, 2) + 0:.2f}".replace("-", "−")
        return replace(content, panel=replace(content.panel, title=title))

    samples = [
        build_content(value) for value in np.linspace(low, high, _SAMPLED_VALUE_COUNT).tolist()
    ]
    # The camera of the middle value serves all frames, so that it cannot drift.
    middle = samples[len(samples) // 2].pictures[0]
    if not middle.is_cropped:
        scenes = (content.pictures[0].view_state.scene for content in samples)
        middle = middle.with_points(np.vstack([sample_extent_points(scene) for scene in scenes]))
    limits = [
        limit for content in samples if content.color_bar for limit in content.color_bar.limits
    ]

    def fix_frame(content: PanelContent) -> PanelContent:
        picture = replace(middle, view_state=content.pictures[0].view_state)
        if content.color_bar is None or not limits:
            return replace(content, pictures=[picture])
        color_bar = replace(content.color_bar, limits=(min(limits), max(limits)))
        picture = set_color_limits(picture, color_bar.limits)
        return replace(content, pictures=[picture], color_bar=color_bar)

    # The motion slows toward both ends, as a pendulum's does.
    phases = np.linspace(0, np.pi, options.frame_count // 2 + 1)
    values = (low + (high - low) * (1 - np.cos(phases)) / 2).tolist()
    batches = (_FrameBatch(fix_frame(build_content(value)), [middle.camera]) for value in values)
    return list(map(fix_frame, samples)), batches, len(values)


@use_figure_style()
def _draw_frame(
    plate: Plate, content: PanelContent, layout: PlateLayout, image: RenderedImage, dpi: float
) -> Image.Image:
    page = draw_page(plate, [content], layout).page
    draw_image(page, image, layout.panels[0].pictures[0])
    page.set_dpi(dpi)
    page.canvas.draw()
    return Image.fromarray(np.asarray(page.canvas.buffer_rgba())).convert("RGB")  # type: ignore[attr-defined]
