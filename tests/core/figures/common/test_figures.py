import errno
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import morpho_core as mc
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.style import create_figure, use_figure_style
from tests.full_disk import limit_file_size
from tests.simulated import mask_landmarks, simulate_population

MARKUP_NAMES = ("$x^$", "<b>&", "=1+1")


@pytest.fixture(scope="module")
def figure():
    specimens = simulate_population(np.random.default_rng(0), 5)
    scheme = mc.Scheme((*MARKUP_NAMES, *map(str, range(14))))
    fossil = mc.Sample(mask_landmarks(specimens[:1], [0, 1, 2]), scheme=scheme, unit="mm")
    return mc.plot_landmark_errors(mc.reconstruct(fossil, specimens[1:]))


def test_svg_keeps_names_as_editable_text(figure, tmp_path):
    mc.save_figure(figure, tmp_path / "a.svg")
    texts = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {*MARKUP_NAMES, "Error (mm)"} <= texts


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_save_figure_writes_requested_size_on_white(figure, tmp_path, suffix):
    mc.save_figure(figure, tmp_path / f"a{suffix}", 127, 50.8, dpi=200)
    with Image.open(tmp_path / f"a{suffix}") as image:
        assert image.size == (1000, 400)
        assert image.info["dpi"] == pytest.approx((200, 200), abs=0.01)
        assert image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_save_figure_leaves_no_file_on_failure(figure, tmp_path):
    for name, dpi, expected_message in [
        ("a.jpg", 300, "must end in"),
        ("absent/a.pdf", 300, "could not be written"),
        ("a.png", 90_000, "past the limit"),
    ]:
        with pytest.raises(mc.MorphoError, match=expected_message):
            mc.save_figure(figure, tmp_path / name, dpi=dpi)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "names", [["Frontomalare temporale left"] * 4, list(map(str, range(300))), ["Sts 5"] * 39]
)
@use_figure_style()
def test_category_labels_never_overlap(names):
    figure = create_figure(120, 60)
    axes = figure.subplots()
    label_categories(axes, names)
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert len(boxes) >= 4
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


@pytest.mark.parametrize("suffix", [".pdf", ".svg", ".png", ".tiff"])
def test_save_figure_keeps_earlier_file_when_write_fails(figure, tmp_path, suffix):
    path = tmp_path / f"figure{suffix}"
    mc.save_figure(figure, path, dpi=100)
    expected_content = path.read_bytes()
    for max_bytes in (600, len(expected_content) // 2):
        with pytest.raises(mc.MorphoError, match="not be written"), limit_file_size(max_bytes):
            mc.save_figure(figure, path, dpi=100)
        assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == expected_content


def test_save_figure_advises_freeing_space_on_full_disk(figure, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(mc.MorphoError, match=r"figure\.pdf.*No space left.*Free some space"):
        mc.save_figure(figure, tmp_path / "figure.pdf")


@pytest.mark.parametrize("suffix", [".pdf", ".svg", ".png"])
def test_save_figure_reports_memory_error(tmp_path, monkeypatch, suffix):
    def raise_memory_error(*_, **__):
        raise MemoryError

    figure = create_figure()
    figure.set_layout_engine("none")
    monkeypatch.setattr(figure.subplots().imshow([[0, 1]]), "make_image", raise_memory_error)
    with pytest.raises(mc.MorphoError, match="ran out of memory at 600 dpi"):
        mc.save_figure(figure, tmp_path / f"figure{suffix}")
    assert not list(tmp_path.iterdir())
