"""Italic group names inside any text, without mathtext, so that users' text stays text."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.font_manager import FontProperties

from .group_styles import ResolvedGroupStyle
from .taxon_names import list_italic_parts

_MIN_WORD_LENGTH = 3


def split_italic_runs(line: str, styles: Collection[ResolvedGroupStyle]) -> list[tuple[str, bool]]:
    """Split `line` into runs, each with whether it is italic.

    An italic name is also found where it was wrapped, abbreviated or elided.

    >>> styles = [ResolvedGroupStyle("Pan paniscus", "#000000", "circle", True, 0)]
    >>> split_italic_runs("P. paniscus, N = 4", styles)
    [('P. paniscus', True), (', N = 4', False)]
    """
    names = tuple((style.name, style.italic) for style in styles)
    runs, start = [], 0
    for match in _compile_pattern(names).finditer(line):
        head, ellipsis, tail = match[0].partition("…")
        if ellipsis and match.lastgroup == "elided":
            is_italic = any(
                italic
                and name.startswith(head)
                and name.endswith(tail)
                and list_italic_parts(name) == [name]
                for name, italic in names
            )
        else:
            is_italic = (match[0], False) not in names
        if is_italic:
            runs += [(line[start : match.start()], False), (match[0], True)]
            start = match.end()
    return [run for run in (*runs, (line[start:], False)) if run[0]]


@lru_cache(maxsize=16)
def _compile_pattern(names: tuple[tuple[str, bool], ...]) -> re.Pattern[str]:
    # Upright names are matched too, so that an italic word inside one stays upright.
    variants = {name for name, italic in names if not italic}
    parts = [part for name, italic in names if italic for part in list_italic_parts(name)]
    for part in parts:
        variants.add(part)
        genus, *epithets = part.split() or [part]
        variants |= {word for word in (genus, *epithets) if len(word) >= _MIN_WORD_LENGTH}
        variants |= {" ".join([f"{genus[0]}.", *epithets[:count]]) for count in (1, 2) if epithets}
    # A name without letters would match tick labels.
    words = sorted((word for word in variants if word.lower() != word.upper()), key=len)
    alternatives = "|".join(map(re.escape, reversed(words))) or "(?!)"
    return re.compile(rf"(?P<elided>^[^,\n]+…[^,\n]*)|(?<!\w)(?:{alternatives})(?!\w)")


@contextmanager
def use_italic_names(
    renderer: RendererBase, styles: Collection[ResolvedGroupStyle]
) -> Iterator[None]:
    """Make `renderer` draw the italic names of `styles` in italics.

    A matplotlib text has one font, and tick labels are recreated at will, so the text is split
    where it reaches the renderer.
    """
    if not any(style.italic for style in styles):
        yield
        return
    attributes = vars(renderer)
    previous = attributes.get("draw_text")
    attributes["draw_text"] = partial(_draw_runs, renderer, renderer.draw_text, styles)
    try:
        yield
    finally:
        del attributes["draw_text"]
        if previous:
            attributes["draw_text"] = previous


def _draw_runs(
    renderer: RendererBase,
    draw_text: Callable[..., None],
    styles: Collection[ResolvedGroupStyle],
    context: GraphicsContextBase,
    x: float,
    y: float,
    line: str,
    font: FontProperties,
    angle: float,
    ismath: Any = False,
    mtext: Any = None,
) -> None:
    runs = [(line, False)] if ismath else split_italic_runs(line, styles)
    fonts = {False: font, True: font.copy()}
    fonts[True].set_style("italic")
    if len(runs) == 1:
        draw_text(context, x, y, line, fonts[runs[0][1]], angle, ismath=ismath, mtext=mtext)
        return

    def measure_advance(text: str, run_font: FontProperties) -> float:
        # The bars make leading and trailing spaces count.
        outer, bars = (
            renderer.get_text_width_height_descent(sample, run_font, False)[0]
            for sample in (f"|{text}|", "||")
        )
        return outer - bars

    radians = np.radians(-angle if renderer.flipy() else angle)
    origin, direction = np.array([x, y]), np.array([np.cos(radians), np.sin(radians)])
    for text, is_italic in runs:
        run_font = fonts[is_italic]
        if stripped := text.strip():
            start = origin + direction * measure_advance(text[: text.index(stripped)], run_font)
            draw_text(context, *start, stripped, run_font, angle, ismath=False, mtext=None)
        origin = origin + direction * measure_advance(text, run_font)
