import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import morpho_core as mc
from morpho_core.io.common import limits
from morpho_core.io.photograph_routing import route_photographs
from morpho_core.io.photographs.opening import append_photographs
from tests.photograph_files import create_pixels, write_photograph, write_photographs

# The displayed image of each EXIF orientation, from the table in the EXIF specification.
ORIENTATIONS = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: np.rot90,
}


def read_pixels(path):
    (photograph,) = mc.read_photographs(path).photographs
    pixels = mc.decode_photograph(photograph)
    assert pixels.shape == (photograph.height, photograph.width, 3)
    return pixels


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_orientation_is_applied_once(tmp_path, suffix):
    for orientation, transform in ORIENTATIONS.items():
        pixels = read_pixels(write_photograph(tmp_path / f"a{suffix}", orientation))
        expected_mask = transform(create_pixels())[..., 0] > 128
        assert ((pixels[..., 0] > 128) != expected_mask).mean() < 0.005, orientation


@pytest.mark.parametrize("is_grey", [True, False])
def test_12_bit_values_in_16_bit_files_fill_the_display_range(tmp_path, is_grey):
    expected = create_pixels()[..., [0, 0, 0]] if is_grey else create_pixels()
    values = (expected[..., 0] if is_grey else expected).astype(np.uint16) * 16
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.png"), expected)
    tifffile.imwrite(tmp_path / "a.tif", values, byteorder=">", extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(read_pixels(tmp_path / "a.tif"), np.rot90(expected, -1))


def test_directory_is_read_in_natural_order_with_groups_and_omissions(tmp_path):
    for name in ("Pan/a10.JPG", "Pan/a2.bmp", "Homo/a2.png", "Homo/b.tif"):
        write_photograph(tmp_path / name)
    (tmp_path / "Pan" / "broken.jpg").write_text("no image")
    (tmp_path / "Thumbs.db").write_bytes(b"\0")
    sample = mc.read_photographs(tmp_path)
    assert sample.names == ("a2", "b", "a2 (2)", "a10")
    assert sample.groups == ("Homo", "Homo", "Pan", "Pan")
    assert sample.photographs[3].file_name == "Pan/a10.JPG"
    assert "broken.jpg: is not a JPEG, PNG, TIFF or BMP" in sample.notes[0]


@pytest.mark.parametrize(
    ("limit", "expected_message"),
    [
        ("MAX_PHOTOGRAPH_PIXELS", "megapixels"),
        ("MAX_PHOTOGRAPH_BYTES", "the limit for a photograph"),
        ("MAX_PHOTOGRAPHS", "has 3 photographs"),
        ("MAX_TOTAL_PHOTOGRAPH_BYTES", "has 3 photographs"),
    ],
)
def test_limits_are_enforced(tmp_path, monkeypatch, limit, expected_message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(mc.MorphoError, match=expected_message):
        mc.read_photographs(write_photographs(tmp_path))


def test_truncated_photograph_is_named_when_decoded(tmp_path):
    path = write_photograph(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(mc.MorphoError, match=r"a\.jpg: could not be decoded"):
        read_pixels(path)


def test_appending_skips_photographs_that_the_sample_has(tmp_path):
    paths = write_photographs(tmp_path)
    sample = mc.with_scheme(mc.read_photographs(paths[:2]), mc.Scheme(("a", "b")))
    extended = append_photographs(sample, mc.read_photographs(paths))
    assert (extended.names, extended.scheme.names) == (("s0", "s1", "s2"), ("a", "b"))


def write_grey_images(directory, images):
    directory.mkdir()
    for index, pixels in enumerate(images):
        Image.fromarray(pixels.astype(np.uint8)).save(directory / f"a{index}.png")
    return directory


def test_routing_is_ambiguous_only_for_numbered_grey_images_of_one_size(tmp_path):
    noise = np.random.default_rng(0).uniform(0, 255, (12, 20, 20))
    z, y, x = np.indices((24, 20, 20))
    grey = write_grey_images(tmp_path / "grey", noise)
    slices = write_grey_images(tmp_path / "ct", 120 + 100 * np.sin((x + y + z) / 5))
    color = write_grey_images(tmp_path / "color", map(create_pixels, range(12)))
    cropped = write_grey_images(tmp_path / "cropped", (noise[0, :size] for size in range(5, 17)))
    (color / "groups.csv").write_text("specimen,group\n")
    tifffile.imwrite(pages := tmp_path / "pages.tif", noise.astype(np.uint8))
    routing = route_photographs([grey, slices, color, cropped, pages])
    assert (routing.ambiguous, routing.photographs) == ([grey], [color, cropped])
    assert (routing.others, routing.tables) == ([pages, slices], [color / "groups.csv"])
    assert route_photographs([slices / "a3.png"]).others == [slices / "a3.png"]


def test_textures_are_not_photographs(tmp_path):
    paths = [write_photograph(tmp_path / "skull.jpg"), tmp_path / "skull.obj"]
    paths[1].touch()
    assert route_photographs([tmp_path]).others == [tmp_path]
    assert route_photographs(paths).others == paths
