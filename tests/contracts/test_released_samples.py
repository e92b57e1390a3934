"""A script that follows a released manual keeps working."""

import re
from pathlib import Path

import pytest

from tests.shared_data import ROOT


def list_changed_pages():
    """Yield each released page's samples, unless today's tested page starts with them."""
    for path in sorted(Path(__file__).parent.glob("manual_*.md")):
        for page in path.read_text("utf-8").split("\n## ")[1:]:
            name = page.partition("\n")[0]
            samples, current_path = extract_samples(page), ROOT / "docs" / name
            current_text = current_path.read_text("utf-8") if current_path.exists() else ""
            if extract_samples(current_text)[: len(samples)] != samples:
                yield pytest.param(samples, id=f"{path.stem}-{name}")


def extract_samples(text):
    return re.findall(r"(?ms)^```python\n(.*?)^```", text)


@pytest.mark.parametrize("samples", list(list_changed_pages()))
def test_released_samples_run(samples, tmp_path, monkeypatch):
    monkeypatch.setenv("MORPHO_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for sample in samples:
        exec(sample, namespace)
