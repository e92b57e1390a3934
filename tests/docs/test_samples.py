"""Every `python` and `sh` block of the docs. A page's blocks run in order, in one empty folder."""

import pytest
from markdown_it import MarkdownIt

from morpho_app.shell.self_test import isolate_settings
from tests.docs.shell import ROOT, run_shell

DATA = ("text", "json", "csv", "toml", "sql")


def list_code_blocks(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [token for token in tokens if token.type == "fence" and token.info not in DATA]


PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if list_code_blocks(page)
]


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MORPHO_HOME", str(home))
    isolate_settings(home)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_samples_run(page):
    names = {"__name__": "__main__"}
    for block in list_code_blocks(page):
        assert block.info in ("python", "sh"), "mark what cannot run as ```text"
        if block.info == "sh":
            run_shell(block.content)
        else:
            # The blank lines make a traceback point at the right line of the page.
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)


@pytest.mark.parametrize(
    "block",
    [
        "morpho reconstruct --example --no-such-option",
        "./run reconstruct",
        "uv run python -m tests.benchmarks.absent",
        "cat absent.csv",
    ],
)
def test_invalid_command_fails(block):
    with pytest.raises(AssertionError):
        run_shell(block)


def test_output_reaches_the_shell(tmp_path):
    run_shell("mkdir a && cd a\nmorpho \\\n  --version > 'the version'")
    assert (tmp_path / "a" / "the version").read_text().startswith("Morpho Workbench")
