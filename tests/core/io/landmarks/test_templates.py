from dataclasses import replace

import numpy as np
import pytest

from morpho_core.examples.skull import locate_skull_landmarks
from morpho_core.io.landmarks.templates import (
    BUILT_IN_TEMPLATES,
    built_in_template,
    read_template,
    write_template,
)
from morpho_core.landmarks.symmetry import find_pairs_by_name
from morpho_core.model.errors import FileError


@pytest.mark.parametrize("name", BUILT_IN_TEMPLATES)
def test_built_in_landmarks_have_definitions_pairs_and_positions(name):
    scheme = built_in_template(name).scheme
    assert all(scheme.descriptions)
    assert scheme.pairs == find_pairs_by_name(scheme.names)
    points = locate_skull_landmarks(scheme.names)
    assert len(np.unique(points, axis=0)) == len(scheme)
    assert np.isfinite(points).all()


def test_neeser_template_has_13_landmarks():
    names = built_in_template("neeser-face").scheme.names
    assert len(names) == 13
    assert {name.split()[0] for name in names} == {
        "NA",
        "NSL",
        "IS",
        "FMN",
        "ZI",
        "FM",
        "ZTS",
        "MT",
    }


@pytest.mark.parametrize("pairs", [None, (), ((3, 4),)])
def test_write_template_round_trips(tmp_path, pairs):
    template = built_in_template()
    scheme = replace(template.scheme, pairs=pairs, curves=((0, 5, 6),), surface_points=(7,))
    write_template(replace(template, scheme=scheme, title="Crâne"), tmp_path / "own.json")
    actual = read_template(tmp_path / "own.json")
    assert (actual.title, actual.scheme.fingerprint) == ("Crâne", scheme.fingerprint)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "not a landmark template"),
        ('{"markups": []}', "not a landmark template"),
        (
            '{"title": "", "landmarks": [{"name": "a"}, {"name": "a"}]}',
            "Two landmarks are called a",
        ),
        ('{"title": "", "landmarks": [{"name": "a"}], "curves": [["b"]]}', "uses “b”"),
    ],
)
def test_read_template_rejects_invalid_file(tmp_path, text, expected_message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(FileError, match=f"bad.json.*{expected_message}"):
        read_template(tmp_path / "bad.json")
