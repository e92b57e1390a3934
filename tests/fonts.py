"""Generated fonts, so that tests of font fallback do not depend on the system's."""

from contextlib import contextmanager

import matplotlib as mpl
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from morpho_core.figures.common import fonts


def write_font(path, characters):
    """Write a font of solid squares named after `path`: CFF if it ends in .otf, else TrueType."""
    is_truetype = path.suffix == ".ttf"
    glyph_names = {ord(character): f"uni{ord(character):04X}" for character in characters}
    glyph_order = [".notdef", *glyph_names.values()]
    pen = TTGlyphPen(None) if is_truetype else T2CharStringPen(1000, None)
    pen.moveTo((50, 0))
    for corner in ((50, 800), (950, 800), (950, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder = FontBuilder(1000, isTTF=is_truetype)
    builder.setupGlyphOrder(glyph_order)
    builder.setupCharacterMap(glyph_names)
    if is_truetype:
        builder.setupGlyf(dict.fromkeys(glyph_order, pen.glyph()))
    else:
        builder.setupCFF(path.stem, {}, dict.fromkeys(glyph_order, pen.getCharString()), {})
    builder.setupHorizontalMetrics(dict.fromkeys(glyph_order, (1000, 50)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return path


@contextmanager
def use_system_fonts(*paths):
    """Make `paths` the only system fonts, installed after Matplotlib cached its list."""
    manager = font_manager.fontManager
    bundled = [entry for entry in manager.ttflist if entry.fname.startswith(mpl.get_data_path())]

    def clear_caches():
        fonts._register_new_fonts.cache_clear()
        fonts._find_fallback_families.cache_clear()
        manager._findfont_cached.cache_clear()

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(manager, "ttflist", bundled)
        monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, paths)))
        clear_caches()
        try:
            yield
        finally:
            clear_caches()
