"""The definitions of a sample's landmarks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar

import numpy as np

from .arrays import BoolArray, IntArray
from .errors import MorphoError
from .stored import Stored, to_strings
from .versioning import stored_as

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Scheme(Stored):
    """The definitions of a sample's landmarks, which are referred to by index from 0.

    Parameters
    ----------
    names : sequence of str, optional
        One name for each landmark.
    pairs : sequence of (int, int) or None, optional
        Left and right partners; every other landmark lies on the midline. The default `None` means
        that they are found from the shape, and `()` that there is no symmetry.
    curves : sequence of sequence of int, optional
        A curve's inner points are semilandmarks. A closed curve ends with its first index.
    surface_points : sequence of int, optional
        The surface semilandmarks.
    wireframe : sequence of (int, int), optional
        The lines that are drawn between landmarks.
    regions, descriptions : sequence of str, optional
        Empty, or one entry for each landmark.
    """

    kind: ClassVar[str] = "scheme"

    names: Annotated[tuple[str, ...], stored_as("names")] = ()
    pairs: Annotated[tuple[Pair, ...] | None, stored_as("pairs")] = None
    curves: Annotated[tuple[tuple[int, ...], ...], stored_as("curves")] = ()
    surface_points: Annotated[tuple[int, ...], stored_as("surface_points")] = ()
    wireframe: Annotated[tuple[Pair, ...], stored_as("wireframe")] = ()
    regions: Annotated[tuple[str, ...], stored_as("regions")] = ()
    descriptions: Annotated[tuple[str, ...], stored_as("descriptions")] = ()

    def __post_init__(self) -> None:
        # Scripts give lists and arrays, which could not be stored.
        for name in ("names", "regions", "descriptions"):
            self._set_field(name, to_strings(getattr(self, name)))
        for name in ("pairs", "curves", "wireframe"):
            if (rows := getattr(self, name)) is not None:
                self._set_field(name, tuple(tuple(map(int, row)) for row in rows))
        self._set_field("surface_points", tuple(map(int, self.surface_points)))
        paired = [index for pair in self.pairs or () for index in pair]
        lines = [index for line in (*self.curves, *self.wireframe) for index in line]
        for index in (*paired, *lines, *self.surface_points):
            if not 0 <= index < len(self):
                raise MorphoError(
                    f"A pair, curve or line uses landmark {index + 1}, "
                    f"but there are only {len(self)}."
                )
        if len(set(paired)) < len(paired):
            repeated_index = next(index for index in paired if paired.count(index) > 1)
            raise MorphoError(
                f"Landmark {self.names[repeated_index]} is paired twice. "
                "Give it one partner, or none."
            )

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    @cache
    def from_count(cls, count: int) -> Scheme:
        return cls(tuple(str(number) for number in range(1, count + 1)))


def get_partner_indices(pairs: Iterable[Pair], landmark_count: int) -> IntArray:
    """Return each landmark's partner on the other side: itself on the midline."""
    partner = np.arange(landmark_count)
    for left, right in pairs:
        partner[left], partner[right] = right, left
    return partner


def match_landmark_order(names: Sequence[str], expected_names: Sequence[str]) -> list[int] | None:
    """Return each expected landmark's index in `names`: by name if all match, or else by order.

    Return `None` when some names differ and the shared ones are at other indices.
    """
    actual, expected = (
        [name.casefold() for name in sequence] for sequence in (names, expected_names)
    )
    indices = {name: index for index, name in enumerate(actual)}
    if len(indices) == len(actual) and indices.keys() == set(expected):
        return [indices[name] for name in expected]
    # Labels such as F-3 only count the clicks, and a single mismatch is more likely a wrong label.
    mismatch_count = sum(
        name != actual[index] and name in indices and not name[-1:].isdecimal()
        for index, name in enumerate(expected)
    )
    return None if mismatch_count > 1 else list(range(len(actual)))


def find_semilandmarks(scheme: Scheme) -> tuple[BoolArray, BoolArray]:
    """Return the masks of curve and of surface semilandmarks.

    The ends and crossings of curves are fixed. The first point of a closed curve slides on it only
    if the scheme declares it a semilandmark, by listing it among the surface points.
    """
    use_counts = Counter(index for curve in scheme.curves for index in curve)
    on_curve, on_surface = np.zeros((2, len(scheme)), bool)
    for curve in scheme.curves:
        on_curve[[index for index in curve[1:-1] if use_counts[index] == 1]] = True
        if len(curve) > 3 and curve[0] == curve[-1] and use_counts[curve[0]] == 2:
            on_curve[curve[0]] = curve[0] in scheme.surface_points
    on_surface[[index for index in scheme.surface_points if index not in use_counts]] = True
    return on_curve, on_surface
