"""Rendering 3D views in a child process, because OpenGL requires a process's main thread."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import Cancelled, MorphoError
from morpho_core.model.progress import SILENT, Progress

from .camera import Camera
from .view_state import ViewState

_MAX_SIDE_PIXELS = 8192
# The resolution at which a line is as many pixels wide as its layer says.
_LINE_DPI = 150


@dataclass(frozen=True)
class RenderRequest:
    """An image of `size` (width, height) pixels for each of `cameras`, in place of the state's."""

    view_state: ViewState
    cameras: Sequence[Camera]
    size: tuple[int, int]
    dpi: float


@dataclass(frozen=True)
class RenderedImage:
    """`labels` are the position and text of each label that no surface hides.

    Those in `italic_texts` are in italics. A gallery's are centred on their positions.
    """

    pixels: NDArray[np.uint8]
    camera: Camera
    labels: list[tuple[FloatArray, str]]
    italic_texts: frozenset[str] = frozenset()
    has_centered_labels: bool = False


class RenderProcess:
    """The child starts on first use, which takes seconds, and runs until `close`."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def render_requests(
        self, requests: Sequence[RenderRequest], progress: Progress = SILENT
    ) -> list[RenderedImage]:
        """Return the images of all `requests`, in order."""
        if not requests:
            return []
        if (side := max(max(request.size) for request in requests)) > _MAX_SIDE_PIXELS:
            raise MorphoError(
                f"The 3D view can be at most {_MAX_SIDE_PIXELS:,} pixels a side, not {side:,}. "
                "Choose a smaller size or fewer dpi."
            )
        progress.check_cancelled()
        pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pool = pool
        try:
            batches = map_in_parallel(
                _render_request, requests, progress, "Rendering the 3D view", pool
            )
        except BrokenExecutor as error:
            self.close()
            raise MorphoError(
                "The 3D view could not be rendered: the graphics driver failed, or memory ran out. "
                "Try a smaller size or fewer dpi."
            ) from error
        except RuntimeError:
            # Another thread closed the pool before the requests were submitted.
            if self._pool is not pool:
                raise Cancelled from None
            raise
        return [image for batch in batches for image in batch]

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(wait=False, cancel_futures=True)


def _render_request(request: RenderRequest) -> list[RenderedImage]:
    import pyvista as pv

    from .scene_geometry import build_geometry
    from .scene_renderer import SceneRenderer

    scene, options = request.view_state.scene, request.view_state.appearance
    geometry = build_geometry(scene, full_resolution=True)
    plotter: Any = pv.Plotter(off_screen=True, window_size=list(request.size))
    plotter.set_background("white")
    renderer = SceneRenderer(plotter, line_scale=request.dpi / _LINE_DPI)
    renderer.show_parts(geometry.parts, options, scene.clipping_plane)
    images: list[RenderedImage] = []
    for camera in request.cameras:
        renderer.set_camera(camera, geometry.diagonal)
        # Only a plotter's first screenshot renders by itself.
        if images:
            plotter.render()
        labels = geometry.list_visible_labels(camera, options)
        pixels = np.array(plotter.screenshot(return_img=True))
        images.append(
            RenderedImage(pixels, camera, labels, scene.italic_texts, bool(scene.gallery))
        )
    plotter.close()
    return images
