"""Parsing of text formats whose sections open with a `[bracketed]` header."""

import re
from collections.abc import Collection

_SECTION_HEADER = re.compile(r"\[([A-Za-z][A-Za-z ()]*)\]")


def find_sections(text: str, inline_names: Collection[str] = ()) -> dict[str, tuple[int, int]]:
    """Return each section's start and end offsets, by its lower-case name without spaces.

    A header must be alone on its line, except that text may follow those in `inline_names`.
    """
    headers = []
    for match in _SECTION_HEADER.finditer(text):
        name = match[1].lower().replace(" ", "")
        prefix = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if not prefix.strip() and (name in inline_names or _is_line_end(text, match.end())):
            headers.append((name, match))
    ends = [*(match.start() for _, match in headers[1:]), len(text)]
    return {name: (match.end(), end) for (name, match), end in zip(headers, ends, strict=False)}


def _is_line_end(text: str, offset: int) -> bool:
    return not text[offset : offset + 80].partition("\n")[0].strip()
