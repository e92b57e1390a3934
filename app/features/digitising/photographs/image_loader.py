"""Decoding photographs on a worker, one ahead of the user."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QImage

from morpho_core.io.photographs.images import decode_photograph, read_orientation
from morpho_core.model.arrays import hash_array
from morpho_core.model.photograph import Photograph

from ....state.jobs import Jobs

_MAX_CACHED_IMAGES = 3
_MIN_LEVEL_SIDE = 600


@dataclass(frozen=True)
class DecodedImage:
    """`levels` halve in size. `file_orientation` is the EXIF orientation that the file states."""

    levels: tuple[QImage, ...] = ()
    file_orientation: int = 1
    error_message: str = ""


class ImageLoader(QObject):
    loaded = Signal()

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs, self._job_key = jobs, f"photograph {id(self)}"
        self._cache: dict[tuple[str, int], DecodedImage] = {}
        self._pending_key: tuple[str, int] | None = None

    def request_image(
        self, photograph: Photograph, next_photograph: Photograph | None
    ) -> DecodedImage | None:
        """Return the decoded `photograph`, or `None` and emit `loaded` once it is ready."""
        key = _get_cache_key(photograph)
        if image := self._cache.pop(key, None):
            self._cache[key] = image
            if next_photograph and next_photograph.has_image:
                self._start_decoding(next_photograph)
        else:
            self._start_decoding(photograph)
        return image

    def cancel(self) -> None:
        self._jobs.cancel(self._job_key)

    def _start_decoding(self, photograph: Photograph) -> None:
        key = _get_cache_key(photograph)
        if key not in self._cache and key != self._pending_key:
            self._pending_key = key
            self._jobs.start(
                "",
                lambda _: decode_image(photograph),
                partial(self._store_image, key),
                key=self._job_key,
                failed=lambda text: self._store_image(key, DecodedImage(error_message=text)),
            )

    def _store_image(self, key: tuple[str, int], image: DecodedImage) -> None:
        self._cache[key], self._pending_key = image, None
        if len(self._cache) > _MAX_CACHED_IMAGES:
            del self._cache[next(iter(self._cache))]
        self.loaded.emit()


def _get_cache_key(photograph: Photograph) -> tuple[str, int]:
    return hash_array(photograph.data), photograph.orientation


def decode_image(photograph: Photograph) -> DecodedImage:
    pixels = decode_photograph(photograph)
    height, width, _ = pixels.shape
    image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    levels = [image.convertToFormat(QImage.Format.Format_RGB32)]
    while min(levels[-1].width(), levels[-1].height()) > _MIN_LEVEL_SIDE:
        levels.append(
            levels[-1].scaled(
                levels[-1].size() / 2, mode=Qt.TransformationMode.SmoothTransformation
            )
        )
    return DecodedImage(tuple(levels), read_orientation(photograph))
