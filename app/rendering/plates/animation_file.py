"""Compressing frames into a looping GIF, animated PNG or WebP file."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.progress import Progress

from .animation_options import FRAME_RATE

_PALETTE_FRAME_COUNT = 8
_PALETTE_SIZE, _MIN_WHITE_LEVEL = 256, 246


def write_animation(frames: Sequence[Image.Image], path: Path, progress: Progress) -> None:
    """Write RGB `frames` in the format of the suffix of `path`."""
    buffer, image_format, message = BytesIO(), path.suffix[1:].upper(), "Compressing the animation"
    if image_format == "GIF":
        palette = _create_palette(frames)
        frames = [
            frame.quantize(palette=palette, dither=Image.Dither.NONE)
            for frame in progress.create_subrange(0, 0.5).track_items(frames, message)
        ]
    progress(0.5, message)
    timing = {"duration": 1000 // FRAME_RATE, "loop": 0}
    frames[0].save(
        buffer, image_format, save_all=True, append_images=frames[1:], quality=90, **timing
    )
    progress.check_cancelled()
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())


def _create_palette(frames: Sequence[Image.Image]) -> Image.Image:
    """Return one palette for all frames, since a palette for each would flicker.

    Each distinct colour counts once. Otherwise shades of bone would crowd out a colour bar's.
    """
    sampled_frames = frames[:: len(frames) // _PALETTE_FRAME_COUNT + 1]
    colors = {
        color
        for frame in sampled_frames
        for _, color in frame.getcolors(frame.width * frame.height) or ()
    }
    swatches = Image.fromarray(np.array([sorted(colors)], np.uint8))
    palette = swatches.quantize(_PALETTE_SIZE - 1, kmeans=1)
    entries = np.reshape(palette.getpalette() or [], (-1, 3))
    # Pillow matches colours to 6 bits, so a nearly white entry would take the background.
    entries = entries[entries.min(axis=1) < _MIN_WHITE_LEVEL]
    palette.putpalette([255, 255, 255, *entries.ravel().tolist()])
    return palette
