import csv
import zipfile

import numpy as np
import pytest

import morpho_core as mc

NAMES = ("=1+1", "<b>", "$x^$", 'Zoë, "A" 1', "-2", "'@a")


def make_edge_case_sample(dimensions):
    coordinates = np.random.default_rng(1).normal(size=(len(NAMES), 5, dimensions)) * 100
    coordinates[1, 2] = np.nan
    status = np.zeros((len(NAMES), 5), int)
    status[0, [1, 4]], status[3, 0] = mc.Status.ESTIMATED, mc.Status.MIRRORED
    status[2, 3], status[4, [0, 1]] = mc.Status.PLACED, mc.Status.PLACED
    scheme = mc.Scheme(("nasion", "=inion", "porion, L", "x", "apex"))
    columns = {"site": ("=A", "b c", "", "b c", "=A", "=A")}
    return mc.Sample(
        coordinates, NAMES, scheme, status, columns=columns, group_by="site", unit="cm", frame="LPS"
    )


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("suffix", mc.LANDMARK_FORMATS)
def test_write_landmarks_round_trips(tmp_path, suffix, dimensions):
    sample = make_edge_case_sample(dimensions)
    output_path = mc.write_landmarks(sample, tmp_path / f"out{suffix}")
    actual = mc.read_landmarks(output_path)
    actual = actual.select([actual.index(name) for name in NAMES])
    scale, unit = (10, "mm") if output_path.is_dir() else (1, "cm")
    assert np.allclose(actual.coordinates, sample.coordinates * scale, 1e-15, 0, equal_nan=True)
    assert np.array_equal(actual.status, sample.status)
    assert (actual.unit, actual.frame) == (unit, "LPS")
    if suffix not in (".tps", ".txt", ".nts"):
        assert actual.scheme.names == sample.scheme.names
    if suffix in mc.TABLE_FORMATS:
        assert (actual.names, actual.columns, actual.group_by) == (NAMES, sample.columns, "site")


def test_table_export_preserves_order_of_numbered_landmarks(tmp_path):
    sample = mc.Sample(np.arange(6).reshape(1, 3, 2), scheme=mc.Scheme(("7", "2", "5")))
    actual = mc.read_landmarks(mc.write_landmarks(sample, tmp_path / "a.csv"))
    assert (actual.scheme.names, actual.columns) == (sample.scheme.names, {})
    assert np.array_equal(actual.coordinates, sample.coordinates)


def test_tps_export_round_trips_trailing_curves(tmp_path):
    scheme = mc.Scheme(tuple("abcde"), curves=((2, 3, 4),))
    mc.write_landmarks(
        mc.Sample(make_edge_case_sample(2).coordinates, scheme=scheme), tmp_path / "a.tps"
    )
    assert mc.read_landmarks(tmp_path / "a.tps").scheme.curves == scheme.curves


def test_write_table_escapes_formulas(tmp_path):
    table = mc.Table("a/b", ["=head", "n"], [["=1+1", -2.5], ["@x", None], ["-3", float("nan")]])
    mc.write_table(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [
            ["'=head", "n"],
            ["'=1+1", "-2.5"],
            ["'@x", ""],
            ["-3", "NA"],
        ]
    mc.write_table(table, tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml")
    assert b"=1+1" in sheet and b"<f>" not in sheet


def test_failed_export_preserves_existing_file(tmp_path):
    path = tmp_path / "wide.xlsx"
    path.write_text("original")
    with pytest.raises(mc.MorphoError, match="CSV"):
        mc.write_landmarks(np.ones((1, 6000, 3)), path)
    assert path.read_text() == "original" and list(tmp_path.iterdir()) == [path]


def test_slicer_export_creates_new_directory(tmp_path):
    first = mc.write_landmarks(make_edge_case_sample(3), tmp_path / "apes.fcsv")
    second = mc.write_landmarks(make_edge_case_sample(3).select([0, 1]), tmp_path / "apes.fcsv")
    assert (len(mc.read_landmarks(first)), len(mc.read_landmarks(second))) == (6, 2)


@pytest.mark.parametrize("suffix", mc.TABLE_FORMATS)
@pytest.mark.parametrize(
    "names",
    [
        range(20, 0, -1),
        [f"F-{n}" for n in range(20)],
        [f"={c}, é_x" for c in "tsrqponmlkjihgfedcba"],
    ],
)
def test_table_keeps_curves_and_surface_points(tmp_path, suffix, names):
    curves = (0, *range(3, 12), 1), (12, 13, 14, 2, 12)
    scheme = mc.Scheme(tuple(names), curves=curves, surface_points=range(15, 20))
    sample = mc.Sample(np.random.default_rng(0).normal(size=(4, 20, 3)), scheme=scheme)
    actual = mc.read_landmarks(mc.write_landmarks(sample, tmp_path / f"a{suffix}"))
    assert (actual.scheme.curves, actual.scheme.surface_points) == (curves, scheme.surface_points)
    assert not actual.columns


def test_table_with_deleted_landmark_loses_its_curves_with_a_note(tmp_path):
    scheme = mc.Scheme(tuple("abcde"), curves=[(0, 1, 2)])
    sample = mc.Sample(np.random.default_rng(0).normal(size=(4, 5, 3)), scheme=scheme)
    path = mc.write_landmarks(sample, tmp_path / "a.csv")
    path.write_text("\n".join(line.rsplit(",", 3)[0] for line in path.read_text().splitlines()))
    actual = mc.read_landmarks(path)
    assert not actual.scheme.curves and "Curves were left out" in actual.notes[0]
