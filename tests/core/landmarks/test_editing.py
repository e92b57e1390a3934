import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morpho_core.io.landmarks.templates import built_in_template
from morpho_core.landmarks.editing import (
    insert_landmarks,
    select_landmarks,
    set_landmark_position,
    with_scheme,
)
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme

SCHEME = Scheme(
    ("a", "b left", "b right", "c", "d"),
    pairs=((1, 2),),
    curves=((0, 3, 4),),
    wireframe=((0, 1),),
    descriptions=tuple("VWXYZ"),
)
SAMPLE = Sample(np.arange(30.0).reshape(2, 5, 3), scheme=SCHEME).marked(0, [3], Status.DISTORTED)


def test_set_landmark_position_clears_mask():
    placed = set_landmark_position(SAMPLE, 0, 3, (1, 2, 3))
    assert (placed.status[0, 3], placed.coordinates[0, 3].tolist()) == (Status.OBSERVED, [1, 2, 3])
    deleted = set_landmark_position(SAMPLE, 0, 3, None).marked(0, [3], Status.OBSERVED)
    assert deleted.status[0, 3] == Status.MISSING


@given(st.permutations(range(5)))
def test_with_scheme_matches_names_in_any_order(order):
    shuffled = select_landmarks(SAMPLE, order)
    assert [shuffled.scheme.names[index] for index in shuffled.scheme.curves[0]] == ["a", "c", "d"]
    assert with_scheme(shuffled, SCHEME).fingerprint == SAMPLE.fingerprint


def test_with_scheme_keeps_digitised_landmarks():
    changed = with_scheme(SAMPLE, Scheme(("new", "d"), pairs=()))
    assert changed.scheme.names == ("new", "d", "a", "b left", "b right", "c")
    assert changed.missing[:, 0].all()
    assert changed.masked_coordinates[0, 5].tolist() == SAMPLE.masked_coordinates[0, 3].tolist()
    assert changed.scheme.pairs is None
    with pytest.raises(MorphoError, match="share no name"):
        with_scheme(SAMPLE, built_in_template().scheme)


def test_with_scheme_matches_disjoint_names_by_order():
    renamed = with_scheme(SAMPLE, Scheme.from_count(5))
    assert renamed.coordinates[1].tolist() == SAMPLE.coordinates[1].tolist()


def test_new_landmarks_are_missing_and_pair_by_name():
    added = insert_landmarks(SAMPLE, ["e left", "e right"], after=0)
    assert added.missing[1].tolist() == [False, True, True, False, False, False, False]
    assert added.scheme.pairs == ((3, 4), (1, 2))
    with pytest.raises(MorphoError, match="already a landmark a"):
        insert_landmarks(SAMPLE, ["a"])


def test_removing_one_partner_resets_pairs():
    assert select_landmarks(SAMPLE, [0, 1, 3, 4]).scheme.pairs is None


def test_closed_curve_stays_closed_without_its_first_point():
    sample = Sample(SAMPLE.coordinates, scheme=Scheme(SCHEME.names, curves=((0, 1, 2, 3, 0),)))
    assert select_landmarks(sample, [1, 2, 3, 4]).scheme.curves == ((0, 1, 2, 0),)
