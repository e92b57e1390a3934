"""Reading a photograph's file, decoding it, and encoding it again without metadata."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from morpho_core.io.common import limits
from morpho_core.io.common.sources import FileSource
from morpho_core.model.errors import FileError
from morpho_core.model.photograph import Photograph

_FORMATS = "JPEG", "PNG", "TIFF", "BMP"
_ORIENTATION_TAG = ExifTags.Base.Orientation
# These EXIF orientations exchange width and height.
_TRANSPOSING_ORIENTATIONS = range(5, 9)
_PNG_BIT_DEPTH_OFFSET = 24
_DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error, Warning)
_TOO_MANY_PIXELS = (
    f"has more than {limits.MAX_PHOTOGRAPH_PIXELS // 10**6} megapixels, which is the limit. "
    "Crop or reduce it."
)


@contextmanager
def open_image(source: Path | bytes, name: str) -> Iterator[Image.Image]:
    """Open an image's header. Errors, those of decoding too, become a `FileError` for `name`."""
    try:
        file = BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > limits.MAX_PHOTOGRAPH_PIXELS:
                raise FileError(name, _TOO_MANY_PIXELS)
            yield image
    except FileError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise FileError(name, _TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        problem = "is not a JPEG, PNG, TIFF or BMP image. Save it in one of these formats."
        raise FileError(name, problem) from error
    except _DECODE_ERRORS as error:
        raise FileError(name, f"could not be decoded ({error}). Copy it again.") from error


def check_total_size(sources: list[FileSource]) -> None:
    """Raise `FileError` if the photographs in `sources` exceed the limits of one import."""
    total_bytes = sum(source.size for source in sources)
    if len(sources) > limits.MAX_PHOTOGRAPHS or total_bytes > limits.MAX_TOTAL_PHOTOGRAPH_BYTES:
        raise FileError(
            sources[0].directory,
            f"has {len(sources):,} photographs of {total_bytes / limits.GIGABYTE:.1f} GB. The "
            f"limits are {limits.MAX_PHOTOGRAPHS:,} and "
            f"{limits.MAX_TOTAL_PHOTOGRAPH_BYTES // limits.GIGABYTE} GB. Open fewer, or save them "
            "as JPEG.",
        )


def read_photograph(source: FileSource, file_name: str) -> Photograph:
    """Read a file's bytes, size and EXIF orientation. Its pixels are not decoded."""
    if source.size > limits.MAX_PHOTOGRAPH_BYTES:
        raise FileError(
            source.path,
            f"is {source.size // 10**6:,} MB, and the limit for a photograph is "
            f"{limits.MAX_PHOTOGRAPH_BYTES // 10**6} MB. Save it as JPEG.",
        )
    data = source.read_bytes()
    with open_image(data, source.path) as image:
        stored = Photograph(file_name, np.frombuffer(data, np.uint8), *image.size)
        return orient_photograph(stored, _get_orientation(image))


def read_orientation(photograph: Photograph) -> int:
    """Return the EXIF orientation that the photograph's file states."""
    with open_image(photograph.data.tobytes(), photograph.file_name) as image:
        return _get_orientation(image)


def _get_orientation(image: Image.Image) -> int:
    # Pillow applies a TIFF's orientation itself, to its size too. It would decode a whole PNG to
    # find metadata after the pixels.
    if image.format == "TIFF" or "exif" not in image.info:
        return 1
    orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def orient_photograph(photograph: Photograph, orientation: int) -> Photograph:
    """Return `photograph` displayed in an EXIF `orientation`."""
    width, height = photograph.width, photograph.height
    was_transposed = photograph.orientation in _TRANSPOSING_ORIENTATIONS
    if was_transposed != (orientation in _TRANSPOSING_ORIENTATIONS):
        width, height = height, width
    return replace(photograph, width=width, height=height, orientation=orientation)


def decode_photograph(photograph: Photograph) -> NDArray[np.uint8]:
    """Decode a photograph for display, in its orientation.

    Values of more than 8 bits are stretched from their minimum to their maximum. Transparent
    areas are white.

    Parameters
    ----------
    photograph : Photograph
        One of `Sample.photographs`.

    Returns
    -------
    (height, width, 3) array of uint8
        Red, green and blue, with the top row first.
    """
    data = photograph.data.tobytes()
    with open_image(data, photograph.file_name) as opened:
        image: Image.Image = opened
        if (values := _decode_high_bit_depth(opened, data)) is not None:
            image = Image.fromarray(_stretch_values(values))
            if opened.format == "TIFF":
                _transpose_image(image, opened.getexif().get(_ORIENTATION_TAG, 1))
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        image = image.convert("RGB")
    _transpose_image(image, photograph.orientation)
    return np.asarray(image)


def _transpose_image(image: Image.Image, orientation: int) -> None:
    """Apply an EXIF `orientation` in place, whatever the image's own metadata state."""
    image.info = {}
    image.getexif()[_ORIENTATION_TAG] = orientation
    ImageOps.exif_transpose(image, in_place=True)


def _decode_high_bit_depth(image: Image.Image, data: bytes) -> NDArray[Any] | None:
    """Return the grey or RGB values if they have over 8 bits, which Pillow would truncate."""
    if image.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] > 8:
        import imagecodecs

        values = imagecodecs.png_decode(data)
    elif image.format == "TIFF" and np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) > 8:
        import tifffile

        with tifffile.TiffFile(BytesIO(data)) as file:
            page = file.pages.first
            values = page.asarray()
            if page.axes.startswith("S"):
                values = np.moveaxis(values, 0, -1)
            if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
                values = values.max() - values
    else:
        return None
    if values.ndim == 2:
        return values
    return values[..., :3] if values.shape[2] > 2 else values[..., 0]


def _stretch_values(values: NDArray[Any]) -> NDArray[np.uint8]:
    stretched = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    stretched -= stretched.min()
    stretched *= 255 / (stretched.max() or 1)
    return np.rint(stretched, out=stretched).astype(np.uint8)


def encode_pixels(pixels: NDArray[np.uint8], as_jpeg: bool) -> bytes:
    """Return a JPEG or PNG file that holds `pixels` and no metadata."""
    buffer, image = BytesIO(), Image.fromarray(pixels)
    if as_jpeg:
        image.save(buffer, "JPEG", quality=95, subsampling=0)
    else:
        image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
