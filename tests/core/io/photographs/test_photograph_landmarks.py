from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

import morpho_core as mc
from morpho_core.landmarks.checks.repairs import Repair
from morpho_core.landmarks.editing import select_landmarks
from morpho_core.reconstruction.semilandmarks.photograph_curves import (
    add_curve,
    draw_segment,
    list_curve_segments,
)
from tests.photograph_files import SECRET, write_photograph, write_photographs

POINTS = np.array([[10.0, 10], [70, 10], [40, 50.5]])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Three photographs, each with the landmarks a, b and c at `POINTS`."""
    paths = write_photographs(tmp_path_factory.mktemp("photographs"))
    write_photograph(paths[1], orientation=6)
    sample = mc.with_scheme(mc.read_photographs(paths), mc.Scheme(tuple("abc")))
    for index in range(3):
        sample = mc.set_pixel_positions(sample, index, range(3), POINTS)
    return sample


def read_sample(*paths, **options):
    imported = mc.read_files(paths, settings=mc.ReadSettings(**options))
    assert not imported.problems
    (sample,) = imported.samples.values()
    return sample


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.floats(0.01, 9), st.sampled_from(["mm", "cm"]))),
)
def test_coordinates_are_true_lengths_or_missing(sample, edits):
    millimetres_per_unit, expected_scales = {"mm": 1, "cm": 10}, np.full(3, np.nan)
    for index, scale, unit in edits:
        sample = mc.set_photograph_scale(sample, [index], scale, unit)
        expected_scales[index] = scale * millimetres_per_unit[unit]
        actual = sample.coordinates * millimetres_per_unit[sample.unit]
        assert_allclose(actual, POINTS * expected_scales[:, None, None])
    for index in range(3):
        assert_allclose(mc.get_pixel_positions(sample, index), POINTS)


def test_unscaled_landmarks_follow_edits_of_the_scheme(sample):
    mixed = mc.set_photograph_scale(sample, [0], 0.5)
    mixed = mc.set_pixel_positions(mixed, 1, [2], [[1, 2]])
    assert mixed.missing[1:].all() and mixed.masked_coordinates is None
    renamed = replace(mixed, scheme=mc.Scheme(tuple("axc")))
    assert_allclose(mc.get_pixel_positions(renamed, 2), POINTS)
    reordered = mc.set_photograph_scale(select_landmarks(mixed, [2, 0]), [1], 2)
    assert_allclose(reordered.coordinates[1], [[2, 4], [20, 20]])
    assert mc.set_pixel_positions(mixed.select([1]), 0, [0], [[5, 5]]).missing.all()


@pytest.mark.parametrize(("scale", "unit"), [(0, "mm"), (np.nan, "mm"), (1, "px")])
def test_invalid_scale_is_rejected(sample, scale, unit):
    with pytest.raises(mc.MorphoError, match="expected"):
        mc.set_photograph_scale(sample, [0], scale, unit)


def test_tps_export_has_pixels_image_and_scale(sample, tmp_path):
    scaled = mc.set_photograph_scale(sample, range(3), 0.1)
    scaled = mc.set_pixel_positions(scaled, 0, [1], [[np.nan, np.nan]])
    path = mc.write_landmarks(scaled, tmp_path / "a.tps")
    assert path.read_text().splitlines()[:7] == [
        *("LM=3", "10.0 10.0", "-1 -1", "40.0 50.5"),
        *("SCALE=0.1", "IMAGE=s0.jpg", "ID=s0"),
    ]
    assert_allclose(mc.read_landmarks(path).coordinates, scaled.coordinates)
    mc.write_geomorph(scaled, tmp_path / "r")
    assert "IMAGE" not in (tmp_path / "r" / "landmarks.tps").read_text()


def test_exported_directory_reads_back_and_has_no_metadata(sample, tmp_path):
    mixed = mc.set_photograph_scale(sample, [0, 1], 0.25, "cm")
    directory = mc.write_photographs(mixed, tmp_path / "out")
    assert all(SECRET.encode() not in path.read_bytes() for path in directory.iterdir())
    with Image.open(directory / "s1.jpg") as image:
        assert image.size == (80, 120) and not image.getexif()
    restored = read_sample(directory)
    assert (restored.unit, restored.names) == ("cm", mixed.names)
    assert_allclose(restored.coordinates, mixed.coordinates)
    assert_allclose(mc.get_pixel_positions(restored, 2), POINTS)
    with pytest.raises(mc.MorphoError, match="SCALE is absent"):
        mc.read_landmarks(directory / "landmarks.tps")


def test_tps_file_of_tpsutil_gives_undigitised_photographs(tmp_path):
    write_photograph(tmp_path / "Images" / "A.JPG", orientation=6)
    lines = ["LM=0", r"IMAGE=C:\Work\images\a.jpg", "ID=0", "LM=0", "IMAGE=b.jpg", "ID=1"]
    (tmp_path / "a.tps").write_text("\r\n".join(lines))
    sample = read_sample(tmp_path / "a.tps")
    assert (sample.names, sample.unit, sample.dimensions) == (("a", "b"), "px", 2)
    assert [photograph.width for photograph in sample.photographs] == [80, 0]
    assert "not found beside the TPS file: b.jpg" in sample.notes[-1]


def test_tps_file_reads_no_image_outside_its_directory(tmp_path):
    outside_path = write_photograph(tmp_path / "a.jpg")
    (tmp_path / "data").mkdir()
    path = tmp_path / "data" / "a.tps"
    path.write_text(f"LM=1\n1 2\nIMAGE=../a.jpg\nLM=1\n1 3\nIMAGE={outside_path}\n")
    assert not read_sample(path).photographs


@pytest.mark.parametrize(
    ("last_lines", "expected_orientation"),
    [("50 50", 1), ("50 110", 6), ("50 50\nCOMMENT=image orientation: 6", 6)],
)
def test_orientation_follows_the_digitised_frame(tmp_path, last_lines, expected_orientation):
    write_photograph(tmp_path / "a.jpg", orientation=6)
    (tmp_path / "a.tps").write_text(f"LM=2\n1 2\n{last_lines}\nIMAGE=a.jpg\n")
    assert read_sample(tmp_path).photographs[0].orientation == expected_orientation


def test_unscaled_tps_file_among_scaled_ones_is_withheld(tmp_path):
    write_photographs(tmp_path)
    for index, scale_line in enumerate(["SCALE=0.5", "", "SCALE=0.25"]):
        text = f"LM=3\n10 10\n70 10\n40 50.5\nIMAGE=s{index}.jpg\n{scale_line}"
        (tmp_path / f"{index}.tps").write_text(text)
    sample = read_sample(tmp_path)
    assert_allclose(sample.coordinates, POINTS * np.reshape([0.5, np.nan, 0.25], (3, 1, 1)))
    with pytest.raises(mc.MorphoError, match="State the unit"):
        mc.set_photograph_scale(sample, [1], 0.5)
    assert read_sample(tmp_path, scale="median").photographs[1].scale == 0.375


def test_curve_is_resampled_between_its_ends_in_either_direction(sample):
    sample, segment = add_curve(sample, 3, 0, 1)
    assert list_curve_segments(sample.scheme) == [segment] == [(0, 3, 4, 5, 1)]
    path = np.array([[10.0, 40], [70, 40]])
    for drawn_path in (path, path[::-1]):
        actual = draw_segment(sample, 0, segment, drawn_path).coordinates[0]
        assert_allclose(actual, [*POINTS, [10, 40], [40, 40], [70, 40]])


@pytest.mark.parametrize("factors", [(-1, 1, 1), (1, -1, 1), (10, 10, 10)])
def test_repair_keeps_landmarks_on_the_same_pixels(sample, factors):
    def read_landmark_pixels(sample, index):
        columns, rows = mc.get_pixel_positions(sample, index).astype(int).T
        return mc.decode_photograph(sample.photographs[index])[::-1][rows, columns]

    for index in (0, 1):
        sample = mc.set_pixel_positions(sample, index, range(3), POINTS + 0.25)
        sample = mc.set_photograph_scale(sample, [index], 0.5)
        repaired = mc.repaired(sample, [Repair("", sample.names[index], factors)])
        assert_allclose(read_landmark_pixels(repaired, index), read_landmark_pixels(sample, index))
        actual, original = (np.diff(s.coordinates[index], axis=0) for s in (repaired, sample))
        assert_allclose(actual, original * factors[:2])


def test_photographs_are_saved_and_left_out_of_superimposed_samples(sample, tmp_path):
    mixed = mc.set_photograph_scale(sample, [0], 0.5)
    mc.save_project(mc.Project((mc.Item("a", mixed),)), tmp_path / "a.morpho")
    assert mc.open_project(tmp_path / "a.morpho")["a"].fingerprint == mixed.fingerprint
    assert not mc.superimpose_sample(sample).sample.photographs
