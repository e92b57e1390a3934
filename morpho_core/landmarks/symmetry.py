"""Bilateral symmetry: which landmarks are partners, and where the midline plane lies."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.scheme import Pair, Scheme, get_partner_indices
from morpho_core.numerics.assignment import solve_assignment
from morpho_core.numerics.rotation import fit_rotation

from .procrustes import normalize_shapes

# A side is a word of its own, or a capitalised part of one: ZI left, zi_R, FMN (L), LeftPorion.
_SIDE_PATTERN = re.compile(
    r"(?i:(?<![a-z])(?:left|right|lt|rt|l|r)(?![a-z]))"
    r"|(?:Left|Right)(?![a-z])|^(?:left|right)(?=[A-Z])|(?<=[a-z])[LR](?![A-Za-z])"
)
_MAX_ITERATIONS = 6
_MAX_COUNT_WITHOUT_SCREENING = 200
_MAX_SCREENING_ITERATIONS = 15
_MIN_PAIR_COUNT = 2
# Mismatch between the shape and its relabelled mirror image, as a fraction of the RMS radius.
_MAX_RMS_MISMATCH = 0.1
_MAX_MISMATCH = 0.25
# The same as a fraction of the landmark spacing, so that dense points do not pair by chance.
_MAX_AMBIGUITY = 0.3


def find_pairs(consensus: ArrayLike, names: Sequence[str] = ()) -> tuple[Pair, ...]:
    """Find the left and right partners of a bilaterally symmetric configuration.

    Parameters
    ----------
    consensus : array_like of shape (landmarks, dimensions)
        A complete configuration in any pose, preferably a sample's mean.
    names : sequence of str, default ()
        Landmark names. Pairs such as "ZI left" and "ZI right" are used if they fit the shape.

    Returns
    -------
    tuple of (int, int)
        Index pairs; every other landmark is on the midline. Empty without bilateral symmetry.

    Examples
    --------
    >>> import morpho_core as mc
    >>> points = [[-2, 0], [2, 0], [-1, 3], [1, 3], [0, 7]]
    >>> sorted(sorted(pair) for pair in mc.find_pairs(points))
    [[0, 1], [2, 3]]
    """
    points = np.asarray(consensus, np.float64)
    shape = normalize_shapes(points) * np.sqrt(len(points))
    if named_pairs := find_pairs_by_name(names):
        partner = get_partner_indices(named_pairs, len(shape))
        if _is_symmetric(_compute_mismatch(shape, partner)):
            return named_pairs
    return _find_pairs_by_geometry(shape)


def validate_pairs(consensus: FloatArray, scheme: Scheme) -> None:
    """Raise `MorphoError` if the pairs of `scheme` do not fit, since they would bias estimates."""
    if not scheme.pairs:
        return
    shape = normalize_shapes(consensus) * np.sqrt(len(consensus))
    mismatch = _compute_mismatch(shape, get_partner_indices(scheme.pairs, len(shape)))
    if mismatch.max() > 2 * _MAX_MISMATCH:
        raise MorphoError(
            f"The symmetry pairs do not fit the shape, least of all at landmark "
            f"{scheme.names[mismatch.argmax()]}. Give every landmark off the midline its partner "
            "in the Landmarks table, or choose Find pairs there."
        )


def find_pairs_by_name(names: Sequence[str]) -> tuple[Pair, ...]:
    """Return the (left, right) indices of names that differ only in their side."""
    sides: dict[str, dict[str, list[int]]] = {}
    for index, name in enumerate(names):
        if not name.isdigit() and (matches := list(_SIDE_PATTERN.finditer(name))):
            side = max(reversed(matches), key=lambda match: len(match[0]))
            stem = re.sub(r"[\W_]+", "", name[: side.start()] + name[side.end() :]).casefold()
            sides.setdefault(stem, {"l": [], "r": []})[side[0][0].lower()].append(index)
    return tuple(
        (indices["l"][0], indices["r"][0])
        for indices in sides.values()
        if len(indices["l"]) == len(indices["r"]) == 1
    )


def renumber_partners(partner: IntArray, used: BoolArray) -> IntArray:
    """Return the partners of the `used` landmarks, as indices into those."""
    renumbered: IntArray = (np.cumsum(used) - 1)[partner[used]]
    return renumbered


def compute_midline_normal(shape: FloatArray, partner: IntArray) -> FloatArray:
    """Return the unit vector along which partners differ most."""
    differences = shape - shape[partner]
    normal: FloatArray = np.linalg.eigh(differences.T @ differences)[1][:, -1]
    return normal


def reflect_points(points: FloatArray, normal: FloatArray) -> FloatArray:
    """Reflect `points` in the plane through the origin with the unit `normal`."""
    return points - 2 * (points @ normal)[..., None] * normal


def _fit_mirror_image(shape: FloatArray, partner: IntArray) -> FloatArray:
    """Return the reflected shape, rotated so that each landmark is closest to its partner."""
    image = shape * (-1, 1, 1)[: shape.shape[1]]
    return image @ fit_rotation(image[partner], shape)


def _compute_mismatch(shape: FloatArray, partner: IntArray) -> FloatArray:
    distances: FloatArray = np.linalg.norm(
        _fit_mirror_image(shape, partner)[partner] - shape, axis=1
    )
    return distances


def _is_symmetric(mismatch: FloatArray) -> bool:
    rms_mismatch = np.sqrt(np.mean(mismatch**2))
    return bool(rms_mismatch < _MAX_RMS_MISMATCH and mismatch.max() < _MAX_MISMATCH)


def _find_pairs_by_geometry(shape: FloatArray) -> tuple[Pair, ...]:
    """Try each principal plane as the midline, in order of increasing mismatch."""
    normals = np.linalg.eigh(shape.T @ shape)[1].T
    images = [reflect_points(shape, normal) for normal in normals]
    tree = KDTree(shape)
    spacing = tree.query(shape, 2)[0][:, 1].mean()
    identity = np.arange(len(shape))
    for image in sorted(images, key=lambda image: tree.query(image)[0].sum()):
        # Optimal assignment is cubic where there is no symmetry, so reject that case first.
        if len(shape) > _MAX_COUNT_WITHOUT_SCREENING:
            image = _fit_closest_points(image, tree)
            if tree.query(image)[0].mean() > _MAX_AMBIGUITY * spacing:
                continue
        partner, mismatch = _assign_partners(shape, image)
        if (
            (partner[partner] == identity).all()
            and (partner > identity).sum() >= _MIN_PAIR_COUNT
            and _is_symmetric(mismatch)
            and mismatch.mean() <= _MAX_AMBIGUITY * spacing
        ):
            side = shape @ compute_midline_normal(shape, partner)
            return tuple(
                (index, other) if side[index] > side[other] else (other, index)
                for index, other in enumerate(partner.tolist())
                if other > index
            )
    return ()


def _fit_closest_points(image: FloatArray, tree: KDTree) -> FloatArray:
    """Rotate `image` onto the points of `tree`, by iterative closest points."""
    for _ in range(_MAX_SCREENING_ITERATIONS):
        image = image @ fit_rotation(image, tree.data[tree.query(image)[1]])
    return image


def _assign_partners(shape: FloatArray, image: FloatArray) -> tuple[IntArray, FloatArray]:
    """Alternate assignment and rigid fitting, and return the partners and their mismatch."""
    partner: IntArray = np.full(len(shape), -1)
    for _ in range(_MAX_ITERATIONS):
        previous, partner = partner, solve_assignment(cdist(shape, image, "sqeuclidean"))
        if (partner == previous).all():
            break
        image = _fit_mirror_image(shape, partner)
    return partner, np.linalg.norm(image[partner] - shape, axis=1)
