"""Small photographs whose orientation can be told from their pixels."""

import numpy as np
from PIL import ExifTags, Image

WIDTH, HEIGHT = 120, 80
SECRET = "Zyxwv cave"


def create_pixels(seed=0):
    """Return dark noise, with a bright red square at the top left."""
    pixels = np.random.default_rng(seed).integers(0, 60, (HEIGHT, WIDTH, 3), np.uint8)
    pixels[:20, :20] = 255, 0, 0
    return pixels


def write_photograph(path, orientation=1, seed=0):
    """Write `create_pixels` as the stored pixels, with an EXIF orientation and a location."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.ImageDescription] = SECRET
    if path.suffix.lower() == ".jpg":
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = SECRET
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_pixels(seed)).save(path, exif=exif.tobytes())
    return path


def write_photographs(directory, count=3):
    return [write_photograph(directory / f"s{index}.jpg", seed=index) for index in range(count)]
