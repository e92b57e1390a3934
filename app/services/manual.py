"""The manual's pages: the Markdown files of docs/, wherever they are installed."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

from markdown_it import MarkdownIt

MANUAL_DIRECTORY = Path(str(files("morpho_manual")))

# Every other page is about methods, and comes between these.
_LEADING_PAGES = (
    *("walkthrough-reconstruct", "walkthrough-compare", "walkthrough-dimorphism"),
    "window",
)
_TRAILING_PAGES = (
    *("formats", "landmark-formats", "mesh-formats", "exporting", "figures", "plates"),
    *("projects", "limits", "installing", "scripting", "reference", "benchmarks"),
    *("architecture", "building", "third-party-notices"),
)


@dataclass(frozen=True)
class ManualPage:
    name: str
    text: str

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0].lstrip("# ")

    @cached_property
    def html(self) -> str:
        """The page in Qt's subset of HTML, with GitHub's anchors on the headings."""
        html = MarkdownIt("js-default").render(self.text)
        html = re.sub(r"<(h\d)>(.*?)</\1>", _add_anchor, html)
        html = html.replace("<p><img", '<p class="figure"><img').replace("\n</code>", "</code>")
        return html.replace("<table>", '<table border="1" cellspacing="0" cellpadding="5">')


def _add_anchor(heading: re.Match[str]) -> str:
    anchor = re.sub(r"<.*?>|&\w+;|[^\w -]", "", heading[2]).lower().replace(" ", "-")
    return f'<{heading[1]}><a name="{anchor}">{heading[2]}</a></{heading[1]}>'


@cache
def load_pages() -> dict[str, ManualPage]:
    """Return the pages by name, in the order of the table of contents."""
    pages = {
        path.stem: ManualPage(path.stem, path.read_text("utf-8"))
        for path in MANUAL_DIRECTORY.glob("*.md")
    }
    method_pages = sorted(
        pages.keys() - {*_LEADING_PAGES, *_TRAILING_PAGES}, key=lambda name: pages[name].title
    )
    return {
        name: pages[name]
        for name in (*_LEADING_PAGES, *method_pages, *_TRAILING_PAGES)
        if name in pages
    }
