"""System fonts for the characters that the default font lacks, such as Chinese or Amharic."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

DEFAULT_FONT_FAMILY = "DejaVu Sans"

# FreeType raises RuntimeError for a font file that it cannot parse.
_FONT_ERRORS = (OSError, RuntimeError)
# These families map every character to a placeholder glyph.
_PLACEHOLDER_FAMILIES = ("lastresort", "adobeblank")

# Matplotlib's own fonts for formulas.
_MATH_FAMILIES = ("cm", "STIXSize", "STIXNon", ".")
_LATIN_SAMPLE = frozenset("Aa1%")

# Substrings of the preferred family names.
_SIMPLIFIED_CHINESE_NAMES = (" SC", " GB", "YaHei")
_SANS_SERIF_NAMES = ("Sans", "Hei", "Gothic", " UI")


class FallbackFontFigure(Figure):
    """A figure that selects fallback fonts for its text each time it is drawn."""

    def draw(self, renderer: RendererBase) -> None:
        apply_fallback_fonts(self)
        super().draw(renderer)


def apply_fallback_fonts(figure: Figure) -> set[str]:
    """Add the families that `figure`'s text needs to all of it, and return every family in use."""
    for axes in figure.axes:
        # Tick labels have no text until they are requested.
        axes.get_xmajorticklabels()
        axes.get_ymajorticklabels()
    texts = figure.findobj(Text)
    _, *fallback_families = select_font_families(text.get_text() for text in texts)
    if fallback_families:
        for text in texts:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallback_families])))
    return {family for text in texts for family in text.get_fontfamily()}


def select_font_families(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the default family, then the installed families needed to draw the rest of `texts`."""
    default_font = _load_font(DEFAULT_FONT_FAMILY)
    missing_characters = frozenset(
        character
        for character in set().union(*texts)
        if character.isprintable() and not default_font.get_char_index(ord(character))
    )
    return DEFAULT_FONT_FAMILY, *_find_fallback_families(missing_characters)


@cache
def list_font_families() -> list[str]:
    """Return the installed families that have Latin letters, in alphabetical order."""
    return sorted(
        (
            entry.name
            for entry in _list_fonts()
            if not entry.name.startswith(_MATH_FAMILIES)
            and _find_covered_characters(entry, _LATIN_SAMPLE) == _LATIN_SAMPLE
        ),
        key=str.casefold,
    )


def has_cff_outlines(family: str) -> bool:
    """Return whether `family` has PostScript outlines, which a Type 42 PDF font cannot hold."""
    max_profile = _load_font(family).get_sfnt_table("maxp")
    # Version 0.5 of this table identifies CFF outlines, and version 1.0 TrueType outlines.
    return max_profile is None or max_profile["version"][0] == 0


def _load_font(family: str) -> FT2Font:
    return font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties(family=[family]))
    )


@lru_cache(maxsize=64)
def _find_fallback_families(characters: frozenset[str]) -> tuple[str, ...]:
    """Return a greedy set cover of `characters`. Ties go to the first of `_list_fonts`."""
    if not characters:
        return ()
    coverage = {entry.name: _find_covered_characters(entry, characters) for entry in _list_fonts()}
    families, remaining = [], characters
    while remaining:
        family = max(coverage, key=lambda name: len(coverage[name] & remaining))
        if not coverage[family] & remaining:
            break
        families.append(family)
        remaining -= coverage[family]
    return tuple(families)


def _find_covered_characters(entry: FontEntry, characters: frozenset[str]) -> set[str]:
    try:
        font = FT2Font(entry.fname, face_index=entry.index)
    except _FONT_ERRORS:
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def _list_fonts() -> list[FontEntry]:
    """Return the most regular face of each installed family, in order of preference."""
    _register_new_fonts()
    faces: dict[str, FontEntry] = {}
    for entry in sorted(font_manager.fontManager.ttflist, key=_rank_font):
        if not entry.name.replace(" ", "").strip(".").casefold().startswith(_PLACEHOLDER_FAMILIES):
            faces.setdefault(entry.name, entry)
    return list(faces.values())


def _rank_font(entry: FontEntry) -> tuple[bool, int, bool, bool, int, str]:
    weight = entry.weight if isinstance(entry.weight, int) else 400
    return (
        entry.style != "normal",
        abs(weight - 400),
        not any(part in entry.name for part in _SANS_SERIF_NAMES),
        not any(part in entry.name for part in _SIMPLIFIED_CHINESE_NAMES),
        len(entry.name),
        entry.name,
    )


@cache
def _register_new_fonts() -> None:
    """Register the fonts installed since Matplotlib cached its font list."""
    known_paths = {entry.fname for entry in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known_paths):
        with suppress(*_FONT_ERRORS):
            font_manager.fontManager.addfont(path)
