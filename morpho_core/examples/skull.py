"""The surface of an invented, human-like cranium.

It is in mm and LPS, with the origin between the ear openings and the Frankfurt plane at z = 0.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh

from .signed_distance_field import SignedDistanceField, make_ellipsoid, make_tube

_GRID_SPACING = 1.3
_SUTURE_DEPTH = 0.45

_BREGMA, _LAMBDA = (0, -18, 112), (0, 80, 64)
_PTERION, _ASTERION = (58, -42, 40), (55, 40, 10)
_SUTURES = (
    (_BREGMA, (45, -27, 88), _PTERION),
    (_BREGMA, (0, 42, 103), _LAMBDA),
    (_LAMBDA, (36, 68, 44), _ASTERION),
    (_PTERION, (65, -18, 49), (67, 8, 45), (63, 26, 26), _ASTERION),
)

# Approximate landmark positions, on the midline or on the left side.
_SITES = {
    "Glabella": (0, -96, 37),
    "Nasion": (0, -94, 26),
    "Rhinion": (0, -104, 5),
    "Nasospinale": (0, -98, -25),
    "Prosthion": (0, -100, -39),
    "Metopion": (0, -83, 78),
    "Bregma": _BREGMA,
    "Lambda": _LAMBDA,
    "Inion": (0, 77, 2),
    "Opisthion": (0, 37, -28),
    "Basion": (0, 0, -26),
    "Staphylion": (0, -43, -32),
    "Frontomalare temporale": (54, -73, 26),
    "Maxillofrontale": (9, -90, 22),
    "Orbitale": (34, -86, 1),
    "Alare": (13, -93, -14),
    "Zygomaxillare": (45, -76, -22),
    "Jugale": (59, -62, 3),
    "Zygion": (67, -35, -2),
    "Ectomolare": (35, -54, -38),
    "Maxillary tuberosity": (27, -37, -40),
    "Frontotemporale": (47, -71, 44),
    "Pterion": _PTERION,
    "Euryon": (69, 16, 52),
    "Asterion": _ASTERION,
    "Porion": (60, 0, 1),
    "Mastoidale": (52, 10, -30),
    "FMN": (5, -92, 26),
    "ZTS": (61, -47, 3),
    "IS": (0, -99, -42),
}
_ABBREVIATIONS = {
    "NA": "Nasion",
    "NSL": "Rhinion",
    "ZI": "Zygomaxillare",
    "FM": "Frontomalare temporale",
    "MT": "Maxillary tuberosity",
}

# x, y, half width and half length of each crown, from the first incisor to the third molar.
_TEETH = (
    (4.4, -96.0, 4.2, 2.6),
    (11.8, -93.5, 3.4, 2.8),
    (17.8, -88.5, 3.6, 3.8),
    (21.5, -81.3, 4.4, 3.4),
    (24.0, -74.3, 4.5, 3.4),
    (26.3, -65.5, 5.4, 5.2),
    (27.8, -55.3, 5.4, 4.9),
    (28.2, -46.0, 4.9, 4.3),
)


def build_skull_field() -> SignedDistanceField:
    """Return the solid cranium, which has no braincase cavity."""
    field = SignedDistanceField((0, -112, -60), (78, 94, 120), _GRID_SPACING)
    for add_region in (_add_vault, _add_base, _add_face, _add_orbit_and_nose, _add_jaw):
        add_region(field)
    return field


@cache
def build_skull_surface() -> Mesh:
    vertices, faces = build_skull_field().extract_surface()
    return Mesh(_engrave_sutures(vertices), faces, unit="mm", frame="LPS")


def _engrave_sutures(vertices: FloatArray) -> FloatArray:
    """Displace `vertices` into shallow grooves, located by direction from the vault's center."""
    directions = compute_vault_directions(
        np.column_stack([np.abs(vertices[:, 0]), vertices[:, 1:]])
    )
    paths = []
    for control_points in _SUTURES:
        control_directions = compute_vault_directions(np.array(control_points, float))
        arc_lengths = np.append(
            0, np.linalg.norm(np.diff(control_directions, axis=0), axis=1).cumsum()
        )
        steps = np.arange(0, arc_lengths[-1], 0.004)
        path = make_interp_spline(arc_lengths, control_directions, k=2)(steps)
        lateral_directions = np.cross(path, np.gradient(path, axis=0)) / 0.004
        meander = 0.007 * np.sin(55 * steps) + 0.005 * np.sin(23 * steps)
        paths.append(path + meander[:, None] * lateral_directions)
    suture_directions = np.vstack(paths)
    suture_directions /= np.linalg.norm(suture_directions, axis=1, keepdims=True)
    distances = KDTree(suture_directions).query(directions, distance_upper_bound=0.05)[0]
    depth = _SUTURE_DEPTH * np.exp(-((distances / 0.016) ** 2))
    engraved: FloatArray = vertices - depth[:, None] * compute_vault_directions(vertices)
    return engraved


def compute_vault_directions(points: FloatArray) -> FloatArray:
    """Return the unit vectors from the center of the vault to `points`."""
    offsets = points - (0, 0, 45)
    directions: FloatArray = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    return directions


def _add_vault(field: SignedDistanceField) -> None:
    field.add_primitive(make_ellipsoid((0, -3, 46), (68, 89, 67), 2.15, tilt=-0.03, taper=0.12), 1)
    field.add_primitive(make_ellipsoid((0, -58, 42), (44, 28, 30)), 10)
    field.add_primitive(make_ellipsoid((0, 30, 12), (50, 44, 37)), 10)


def _add_base(field: SignedDistanceField) -> None:
    field.add_primitive(make_ellipsoid((0, 2, 8), (58, 42, 26), 2.5), 10)
    field.add_primitive(make_ellipsoid((0, -42, 16), (42, 36, 28), 2.4), 8)
    field.add_primitive(make_tube((0, -30, -10, 8), (0, -4, -17, 7), stretch=(1.5, 1, 1)), 5)
    field.add_primitive(make_ellipsoid((0, 17, -18), (20, 23, 8), tilt=-0.1), 8)
    field.add_primitive(make_tube((16, -17, -13, 5), (44, -2, -15, 6)), 4)
    field.add_primitive(make_tube((49, 18, -3, 11), (52, 11, -22, 6), stretch=(0.85, 1.2, 1)), 8)
    field.add_primitive(make_tube((0, 72, 3, 3.5), (18, 68, 4, 2)), 5)
    field.add_primitive(make_tube((44, -1, -8, 8), (52, 0, -6, 8)), 3)
    field.subtract_primitive(make_ellipsoid((49, -16, -14), (11, 6, 8)), 4)
    field.subtract_primitive(make_ellipsoid((0, 18, -25), (14.5, 17.5, 17), 2.6), 2)
    field.add_primitive(make_tube((12, 3, -25, 4), (18, 14, -26, 4.5)), 2)
    field.subtract_primitive(make_tube((66, 0, -5, 5), (48, 0, -5, 3.5), stretch=(1, 0.9, 1.1)), 2)


def _add_face(field: SignedDistanceField) -> None:
    field.add_primitive(make_ellipsoid((0, -68, 14), (47, 21, 28), 3), 6)
    field.add_primitive(make_ellipsoid((0, -66, -16), (29, 26, 25), 2.6), 6)
    field.add_primitive(
        make_tube((0, -88, 37, 6.5), (17, -86, 39, 7), (36, -79, 37, 6), (48, -72, 29, 4.5)), 8
    )
    field.add_primitive(make_tube((49, -73, 29, 4), (51, -70, 15, 4.5), (51, -68, 0, 7)), 4)
    field.add_primitive(
        make_tube((22, -75, -16, 8), (41, -72, -9, 11), (51, -63, -7, 8), stretch=(1, 0.9, 1.2)), 6
    )
    field.add_primitive(make_tube((47, -69, 24, 5), (48, -65, 4, 6), stretch=(1, 1.2, 1)), 5)
    field.subtract_primitive(make_ellipsoid((58, -42, 0), (15, 17, 32)), 10)
    arch = (55, -61, -6, 4.2), (61, -48, -4, 3), (63, -35, -2, 2.6), (61, -21, -2, 2.8)
    field.add_primitive(make_tube(*arch, (56, -9, 2, 3), stretch=(1, 1, 1.6)), 3)
    field.subtract_primitive(make_ellipsoid((29, -93, -20), (9, 10, 10)), 6)
    field.add_primitive(make_tube((0, -85, 27, 5), (0, -90, 17, 6), (0, -96, 6, 6.5)), 5)
    field.add_primitive(make_tube((7, -89, 8, 5), (11, -88, -12, 5)), 5)


def _add_orbit_and_nose(field: SignedDistanceField) -> None:
    field.subtract_primitive(make_ellipsoid((29.5, -84, 17), (19, 24, 16.5), 2.7), 3)
    field.subtract_primitive(make_ellipsoid((26, -74, 17), (15, 22, 13.5)), 6)
    field.subtract_primitive(
        make_tube((1.5, -92, 0, 4.5), (5, -92, -15, 7.5), stretch=(1, 3.6, 1)), 2
    )
    field.add_primitive(make_ellipsoid((0, -74, -8), (1.4, 13, 20), 3), 1.5)
    field.subtract_primitive(make_tube((27, -88, -9, 2), (27, -80, -7, 1.5)), 1.5)


def _add_jaw(field: SignedDistanceField) -> None:
    ridge = [(0.96 * x, y + 2.5, -35, width + 1.3) for x, y, width, _ in _TEETH]
    field.add_primitive(
        make_tube((0, -93.5, -35, 5), *ridge, (26, -41, -33, 5.5), stretch=(1, 1, 1.5)), 7
    )
    field.add_primitive(make_tube((0, -90, -27, 3), (0, -95, -25, 1.5)), 3)
    field.subtract_primitive(make_ellipsoid((0, -60, -48), (19, 29, 17), 2.4), 3)
    field.add_primitive(make_tube((20, -36, -6, 6), (21, -39, -28, 3.5), stretch=(1, 1.6, 1)), 4)
    field.subtract_primitive(
        make_tube((8, -38, -18, 5.5), (7, -54, -17, 4.5), stretch=(1, 1, 1.7)), 2
    )
    for x, y, width, length in _TEETH:
        height = 8.0 if length < 3.9 else 6.5
        field.add_primitive(make_ellipsoid((x, y, -51.5 + height), (width, length, height), 3), 0.6)


def get_landmark_site(name: str) -> FloatArray | None:
    """Return the approximate position, or None. A lateral `name` ends in "left" or "right"."""
    stem = name.removesuffix(" left").removesuffix(" right")
    site = _SITES.get(_ABBREVIATIONS.get(stem, stem))
    if site is None:
        return None
    is_lateral, has_side = site[0] != 0, stem != name
    if is_lateral != has_side:
        return None
    return np.multiply(site, (-1.0 if name.endswith(" right") else 1.0, 1, 1))


def locate_skull_landmarks(names: Sequence[str]) -> FloatArray:
    """Return the (landmarks, 3) surface positions of `names`, NaN for an unknown name."""
    vertices = build_skull_surface().vertices
    midline = vertices[np.abs(vertices[:, 0]) < _GRID_SPACING / 100]
    points = np.full((len(names), 3), np.nan)
    for index, name in enumerate(names):
        if (site := get_landmark_site(name)) is not None:
            candidates = vertices if site[0] else midline
            points[index] = candidates[cdist([site], candidates, "sqeuclidean").argmin()]
    return points
