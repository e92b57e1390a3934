from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.landmarks.duplicates import detect_copies
from tests.landmark_sets import LANDMARK_SETS, load_landmark_set

ROTATION = Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
COPIES = {
    "rounded to 0.1 mm": lambda points: points.round(1),
    "rounded to 1 mm": lambda points: points.round(),
    "in cm": lambda points: points / 10,
    "in cm, rounded to 0.1": lambda points: (points / 10).round(1),
    "in inches, rotated, rounded": lambda points: (points @ ROTATION / 25.4).round(2),
    "rounded, then rescaled and rotated": lambda points: points.round(1) @ ROTATION / 7,
    "in single precision": lambda points: points.round().astype(np.float32) / 10,
}


def list_duplicates(sample):
    findings = mc.check_sample(sample)
    return [finding.specimen for finding in findings if finding.fault == "duplicate"]


@pytest.mark.parametrize("change", COPIES)
@pytest.mark.parametrize("name", ["ape_crania", "human_femora"])
def test_rounded_and_rescaled_copies_are_found(name, change):
    points = load_landmark_set(name).coordinates[:15]
    copy = COPIES[change](points[4]).astype(float)
    assert list_duplicates(np.array([*points, copy])) == ["Specimen 16"]
    copy[::3] = np.nan
    assert np.flatnonzero(detect_copies(copy, points)).tolist() == [4]


@pytest.mark.parametrize("name", LANDMARK_SETS)
def test_distinct_real_specimens_are_not_copies(name):
    points = load_landmark_set(name).coordinates[:60]
    for row in range(0, len(points), 6):
        assert np.flatnonzero(detect_copies(points[row], points)).tolist() == [row]


def test_copies_of_one_individual_are_not_reported():
    points = mc.simulated_crania().coordinates[[0, 1, 2, 3, 4, 0, 1]]
    sample = mc.Sample(points, columns={"id": list("abcdeaf")})
    assert list_duplicates(sample) == ["Specimen 6", "Specimen 7"]
    assert list_duplicates(replace(sample, individual_by="id")) == ["Specimen 7"]
