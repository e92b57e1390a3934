import pytest

from morpho_app.widgets.elision import elide_distinctly

MAX_LENGTH = 24


def elide_all(names):
    return [elide_distinctly(name, names, lambda text: len(text) <= MAX_LENGTH) for name in names]


@pytest.mark.parametrize(
    "names",
    [
        ["PCA of shape, with Sts 5 (Draws: 500)", "PCA of shape, with Sts 5 (Draws: 1000)"],
        ["Gorilla_gorilla_USNM174715_cranium_left", "Gorilla_gorilla_USNM174722_cranium_left"],
        [f"Koobi Fora upper {side} molar scan {n}" for side in ("left", "right") for n in (1, 2)],
    ],
)
def test_shortened_names_fit_and_stay_distinct(names):
    shortened = elide_all(names)
    assert len(set(shortened)) == len(names)
    assert max(map(len, shortened)) <= MAX_LENGTH


def test_name_that_differs_at_its_start_is_left_to_the_caller():
    names = ["Allometry of all the adult crania", "Disparity of all the adult crania", "CVA"]
    assert elide_all(names) == names
