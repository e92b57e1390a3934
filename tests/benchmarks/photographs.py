"""Times of reading, showing and digitising photographs of 24 megapixels, in CPU seconds.

uv run python -m tests.benchmarks.photographs
"""

import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage

import morpho_core as mc
from morpho_app.features.digitising.photographs.image_loader import decode_image
from morpho_app.features.digitising.photographs.image_view import ImageView
from morpho_app.shell.launch import get_application

PHOTOGRAPH_COUNT, FRAME_COUNT = 100, 20


@contextmanager
def print_time(title, repeat_count=1):
    start = time.process_time()
    yield
    print(f"{title}: {(time.process_time() - start) / repeat_count:.4f} s")


def main(directory):
    application = get_application()
    noise = np.random.default_rng(0).integers(0, 255, (1000, 1500, 3), np.uint8)
    Image.fromarray(noise).resize((6000, 4000)).save(path := directory / "0.jpg", quality=85)
    for index in range(1, PHOTOGRAPH_COUNT):
        shutil.copy(path, directory / f"{index}.jpg")
    with print_time(f"Reading {PHOTOGRAPH_COUNT} files of {path.stat().st_size / 1e6:.0f} MB"):
        sample = mc.read_photographs(directory)
        sample.pack()
    with print_time("Decoding one for display"):
        levels = decode_image(sample.photographs[0]).levels
    with print_time("Baseline: Qt's JPEG decoder alone"):
        assert not QImage(path).isNull()
    view = ImageView()
    view.resize(840, 670)
    view.show_image(levels)
    with print_time("A frame while zooming", FRAME_COUNT):
        for _ in range(FRAME_COUNT):
            view.zoom_by(1.25)
            view.grab()
    sample = mc.with_scheme(sample, mc.Scheme.from_count(50))
    with print_time("Placing one of 50 landmarks", 50):
        for index in range(50):
            sample = mc.set_pixel_positions(sample, 0, [index], [[index, index]])
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
