"""Tightly framed pictures of 3D scenes, and their rendering at a size on the page."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from morpho_core.figures.common.style import MM_PER_INCH
from morpho_core.figures.plates.layout import Box
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import Progress

from ..camera import Camera
from ..offscreen import RenderedImage, RenderProcess, RenderRequest
from ..view_state import ViewState, sample_extent_points

# Of the longer side. It covers the radius of landmarks, and vertices that were not sampled.
_MARGIN_FRACTION = 0.025
_MAX_CACHED_IMAGES = 60
# A preview reuses an image whose height is within these multiples of the requested one.
_REUSE_RANGE = 0.7, 1.8


@dataclass(frozen=True)
class Picture:
    """`view_state` seen by `camera`, in a window of `aspect_ratio`, its width over its height."""

    view_state: ViewState
    camera: Camera
    aspect_ratio: float
    caption: str = ""
    is_cropped: bool = False

    @property
    def extent(self) -> tuple[float, float]:
        """The width and height in data units."""
        height = 2 * self.camera.half_height
        return height * self.aspect_ratio, height

    @property
    def window(self) -> FloatArray:
        """The lower left and upper right corners, along the camera's right and up vectors."""
        center = self.camera.frame[:2] @ self.camera.center
        return np.array(center + np.outer((-0.5, 0.5), self.extent))

    def with_window(self, window: FloatArray) -> Picture:
        frame, (width, height) = self.camera.frame, np.ptp(window, axis=0).tolist()
        center = np.append(window.mean(axis=0), frame[2] @ self.camera.center) @ frame
        camera = replace(self.camera, center=center, half_height=height / 2)
        return replace(self, camera=camera, aspect_ratio=width / height)

    def with_points(self, points: FloatArray) -> Picture:
        """Return the picture from the same direction that just contains `points`."""
        projected = points @ self.camera.frame[:2].T
        margin = _MARGIN_FRACTION * np.ptp(projected, axis=0).max() or 1.0
        window = np.array([projected.min(axis=0) - margin, projected.max(axis=0) + margin])
        picture = self.with_window(window)
        if self.camera.is_perspective:
            return replace(picture, camera=self.camera.fit_to_points(points, picture.aspect_ratio))
        return picture

    def create_request(self, box: Box, dpi: float) -> RenderRequest:
        width, height = (max(round(mm / MM_PER_INCH * dpi), 2) for mm in (box.width, box.height))
        return RenderRequest(self.view_state, [self.camera], (width, height), dpi)


def frame_picture(view_state: ViewState, crop_aspect_ratio: float = 0.0) -> Picture:
    """Frame the whole scene or, with a `crop_aspect_ratio`, the part in the state's camera."""
    camera = view_state.get_camera(1.0)
    whole = Picture(view_state, camera, 1.0).with_points(sample_extent_points(view_state.scene))
    if not (crop_aspect_ratio and view_state.camera) or view_state.needs_fit:
        return whole
    zoomed = Picture(view_state, camera, crop_aspect_ratio, is_cropped=True)
    if camera.is_perspective:
        return zoomed
    overlap = np.clip(zoomed.window, *whole.window)
    return zoomed.with_window(overlap) if np.ptp(overlap, axis=0).min() > 0 else whole


class PictureRenderer:
    """For a preview, it reuses images of the same content and of about the same size."""

    def __init__(self, is_preview: bool = False) -> None:
        self._process, self._is_preview = RenderProcess(), is_preview
        self._cache: dict[bytes, RenderedImage] = {}

    def render_pictures(
        self, placements: Sequence[tuple[Picture, Box]], dpi: float, progress: Progress
    ) -> list[RenderedImage]:
        requests = [picture.create_request(box, dpi) for picture, box in placements]
        if not self._is_preview:
            return self._process.render_requests(requests, progress)
        keys, images = [_hash_picture(picture) for picture, _ in placements], []
        for key, request in zip(keys, requests, strict=True):
            image = self._cache.pop(key, None)
            low, high = np.multiply(_REUSE_RANGE, request.size[1])
            if image is None or not low <= len(image.pixels) <= high:
                (image,) = self._process.render_requests([request], progress)
            # The cache is in order of last use.
            self._cache[key] = image
            images.append(image)
        self._cache = dict(list(self._cache.items())[-_MAX_CACHED_IMAGES:])
        return images

    def close(self) -> None:
        """End the child process. It starts again when it is needed."""
        self._process.close()


def _hash_picture(picture: Picture) -> bytes:
    scene, camera = picture.view_state.scene, picture.camera
    content = scene.layers, scene.clipping_plane, picture.view_state.appearance, camera
    return hashlib.sha256(pickle.dumps((content, picture.aspect_ratio))).digest()
