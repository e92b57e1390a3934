import csv

import numpy as np
import pytest

import morpho_core as mc
from morpho_core.io.geomorph import write_geomorph
from morpho_core.model.errors import FileError


@pytest.fixture
def sample():
    scheme = mc.Scheme(
        tuple("abcdefg"), pairs=((0, 1),), curves=((3, 4, 5, 6),), surface_points=(2,)
    )
    coordinates = np.random.default_rng(0).normal(size=(2, 7, 3))
    coordinates[1, 4] = np.nan
    status = np.zeros((2, 7), np.uint8)
    status[0, [1, 5]] = mc.Status.ESTIMATED
    columns = {"taxon": ("Pan", "Gorilla")}
    return mc.Sample(coordinates, ("skull lm=2", "Žofie"), scheme, status, columns=columns)


def test_tps_file_parses_by_readland_tps_rules(sample, tmp_path):
    """It drops comments, starts a specimen at each LM=, and takes lines without = as points."""
    write_geomorph(sample, tmp_path / "out")
    lines = (tmp_path / "out/landmarks.tps").read_text("utf-8").splitlines()
    lines = [line for line in lines if "COMMENT=" not in line.upper()]
    assert [line for line in lines if "=" in line] == [
        "LM3=7",
        "ID=skull lm-2",
        "LM3=7",
        "ID=Žofie",
    ]
    points = [line.replace("NA", "nan").split() for line in lines if "=" not in line]
    assert np.array_equal(np.array(points, float).reshape(2, 7, 3), sample.coordinates, True)


def test_sliders_are_one_based_and_exclude_curve_ends(sample, tmp_path):
    output_directory = tmp_path / "out"
    write_geomorph(sample, output_directory)
    assert (output_directory / "curveslide.csv").read_text().split() == [
        "before,slide,after",
        "4,5,6",
        "5,6,7",
    ]
    assert (output_directory / "surfslide.csv").read_text().split() == ["slide", "3"]
    assert (output_directory / "pairs.csv").read_text().split() == ["left,right", "1,2"]
    assert not (output_directory / "links.csv").exists()
    rows = list(
        csv.DictReader((output_directory / "specimens.csv").read_text("utf-8-sig").splitlines())
    )
    assert [(row["taxon"], row["estimated"]) for row in rows] == [("Pan", "2 6"), ("Gorilla", "")]


def test_write_geomorph_rejects_existing_directory(sample, tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(FileError, match="exists already"):
        write_geomorph(sample, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_script_converts_only_numeric_columns(tmp_path):
    columns = {
        "sex": ("F", "F"),
        "code": ("001", "002"),
        "length": ("12,5", "?"),
        "site": ("1", "2"),
    }
    sample = mc.Sample(np.ones((2, 3, 2)), ("001", "-12a"), columns=columns, group_by="site")
    write_geomorph(sample, tmp_path / "out")
    script = (tmp_path / "out/read.R").read_text()
    assert 'colClasses = "character"' in script and "numeric.columns <- c(4)" in script
    rows = (tmp_path / "out/specimens.csv").read_text("utf-8-sig").splitlines()
    assert rows[1:] == ["001,F,001,12.5,1,,,", "'-12a,F,002,,2,,,"]


@pytest.mark.parametrize(
    ("surface_points", "expected_rows"),
    [((), ["1,2,3", "3,4,1"]), ((0,), ["1,2,3", "3,4,1", "4,1,2"])],
)
def test_sliders_wrap_closed_curve_and_exclude_junction(tmp_path, surface_points, expected_rows):
    curves = ((0, 1, 2, 3, 0), (2, 4))
    scheme = mc.Scheme(tuple("abcde"), curves=curves, surface_points=surface_points)
    write_geomorph(mc.Sample(np.ones((1, 5, 3)), scheme=scheme), tmp_path / "out")
    assert (tmp_path / "out/curveslide.csv").read_text().split()[1:] == expected_rows
    assert not (tmp_path / "out/surfslide.csv").exists()
