"""Matplotlib warns of each glyph that it draws as a box, so these tests make that an error."""

from itertools import pairwise

import pytest
from matplotlib.text import Text

import morpho_core as mc
from morpho_core.figures.common.fonts import select_font_families
from morpho_core.figures.common.labels import label_categories
from morpho_core.figures.common.style import create_figure, use_figure_style
from tests.fonts import use_system_fonts, write_font
from tests.shared_data import get_data_path

pytestmark = pytest.mark.filterwarnings("error:Glyph")

CHINESE_NAMES, AMHARIC_NAME = ("周口店", "柳江"), "ድንቅነሽ"


@pytest.fixture(autouse=True)
def system_fonts(tmp_path):
    corrupt_path = tmp_path / "Corrupt.ttf"
    corrupt_path.write_text("Not a font")
    with use_system_fonts(
        corrupt_path,
        write_font(tmp_path / "Partial.ttf", "口"),
        write_font(tmp_path / "Chinese.otf", "".join(CHINESE_NAMES)),
        write_font(tmp_path / "Ethiopic.ttf", AMHARIC_NAME),
    ):
        yield


@pytest.mark.parametrize(
    ("texts", "expected_fallbacks"),
    [
        (["Pan\n", "Денисова", "קפזה", ""], set()),
        (CHINESE_NAMES, {"Chinese"}),
        ([AMHARIC_NAME, *CHINESE_NAMES], {"Chinese", "Ethiopic"}),
        (["두루봉"], set()),
    ],
)
def test_select_font_families_covers_text_with_fewest_fonts(texts, expected_fallbacks):
    default_family, *fallbacks = select_font_families(texts)
    assert (default_family, set(fallbacks)) == ("DejaVu Sans", expected_fallbacks)


@pytest.mark.parametrize("suffix", [".png", ".pdf", ".svg"])
def test_pca_figure_draws_chinese_group_names(tmp_path, suffix):
    sample = mc.read_landmarks(get_data_path("faults/results/cjk_groups.csv"))
    figure = mc.pca_figure(
        mc.place_fossil(sample.select(0), sample.select(list(range(1, len(sample)))))
    )
    mc.save_figure(figure, tmp_path / f"pca{suffix}", dpi=60)
    labels = [text for text in figure.findobj(Text) if CHINESE_NAMES[0] in text.get_text()]
    assert labels and all("Chinese" in label.get_fontfamily() for label in labels)


@pytest.mark.parametrize(
    ("name", "expected_subtype"), [(AMHARIC_NAME, b"/CIDFontType2"), (CHINESE_NAMES[0], b"/Type3")]
)
@use_figure_style()
def test_pdf_embeds_cff_font_as_type_3(tmp_path, name, expected_subtype):
    figure = create_figure()
    figure.subplots().set_yticks([0.5], [name])
    mc.save_figure(figure, tmp_path / "figure.pdf")
    assert expected_subtype in (tmp_path / "figure.pdf").read_bytes()


@pytest.mark.parametrize("names", [["周口店柳江"] * 6, ["周口"] * 20 + [AMHARIC_NAME] * 3])
@use_figure_style()
def test_wide_category_labels_are_rotated_or_do_not_overlap(names):
    figure = create_figure(80, 60)
    axes = figure.subplots()
    label_categories(axes, names)
    figure.canvas.draw()
    labels = axes.get_xticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert labels[0].get_rotation() or not any(a.overlaps(b) for a, b in pairwise(boxes))
