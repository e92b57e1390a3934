"""Simulated lower molar crowns of three dietary types."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

CUSPS = ("Protoconid", "Metaconid", "Hypoconid", "Entoconid", "Hypoconulid")

# The crown is a map of the unit disc: x runs from distal to mesial, y from lingual to buccal.
_CUSP_POSITIONS = np.array(
    [[0.29, 0.25], [0.32, -0.27], [-0.17, 0.33], [-0.25, -0.3], [-0.47, 0.09]]
)
_TABLE_RADIUS = 0.62
_MIN_VERTICES = 200
_RESOLUTIONS = (1800, 2100, 2400, 2700, 3000)


@dataclass(frozen=True)
class _MolarType:
    """Lengths other than `width_mm` are in crown half-widths. `crests` are pairs of cusps."""

    name: str
    width_mm: float
    length: float
    wall: float
    heights: tuple[float, ...]
    bluntness: float
    crests: tuple[tuple[int, int], ...]


_MOLAR_TYPES = (
    _MolarType("Fruit eater", 9.0, 1.12, 0.62, (0.36, 0.4, 0.33, 0.3, 0.26), 0.2, ()),
    _MolarType(
        "Leaf eater", 6.5, 1.36, 0.66, (0.6, 0.72, 0.58, 0.66, 0.16), 0.08, ((0, 1), (2, 3))
    ),
    _MolarType(
        "Insect eater", 3.0, 1.26, 0.5, (1.05, 0.82, 0.55, 0.42, 0.3), 0.05, ((0, 1), (1, 2))
    ),
)


def simulated_molars(count: int = 12, seed: int = 0, vertices: int | None = None) -> Sample:
    """Simulate lower molar crowns of random pose, size, resolution and side.

    Parameters
    ----------
    count : int, default 12
        The number of crowns. They cycle through three invented dietary types.
    seed : int, default 0
        The random seed. For one seed, a smaller sample is a prefix of a larger one.
    vertices : int, optional
        The vertex count of every crown, at least 200. By default it varies from 1,800 to 3,000.

    Returns
    -------
    Sample
        Meshes in mm, five cusp tips as landmarks, and the columns "Kind" (the groups) and "Side".

    Examples
    --------
    >>> import morpho_core as mc
    >>> sorted(mc.simulated_molars(3).groups)
    ['Fruit eater', 'Insect eater', 'Leaf eater']
    """
    if count < 1:
        raise MorphoError(f"count must be at least 1; got {count}.")
    if vertices is not None and vertices < _MIN_VERTICES:
        raise MorphoError(f"vertices must be at least {_MIN_VERTICES}; got {vertices}.")
    rng = np.random.default_rng(seed)
    molar_types = [_MOLAR_TYPES[index % len(_MOLAR_TYPES)] for index in range(count)]
    meshes, landmarks, sides = [], [], []
    for number, molar_type in enumerate(molar_types, 1):
        resolution = int(rng.choice(_RESOLUTIONS))
        points, faces, tip_indices = _build_crown(molar_type, vertices or resolution, rng)
        sides.append("left" if rng.random() < 0.5 else "right")
        if sides[-1] == "right":
            points, faces = points * [1, -1, 1], faces[:, ::-1]
        size = molar_type.width_mm / 2 * rng.lognormal(sigma=0.08)
        pose = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        points = size * points @ pose + rng.normal(scale=10, size=3)
        meshes.append(Mesh(points, faces, name=f"Molar {number:02}", unit="mm"))
        landmarks.append(points[tip_indices])
    return Sample(
        np.array(landmarks),
        scheme=Scheme(CUSPS, pairs=()),
        meshes=tuple(meshes),
        columns={
            "Kind": tuple(molar_type.name for molar_type in molar_types),
            "Side": tuple(sides),
        },
        group_by="Kind",
        unit="mm",
        notes=("These molars are simulated. They are not real teeth.",),
    )


@cache
def _triangulate_disc(vertex_count: int) -> tuple[FloatArray, IntArray]:
    """Return a sunflower lattice in the unit disc, boundary points last, and its triangles."""
    boundary_count = round(3.3 * np.sqrt(vertex_count))
    steps = np.arange(vertex_count - boundary_count)
    interior = np.sqrt((steps + 0.5) / len(steps)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * steps)
    positions = np.append(
        interior * (1 - 4 / boundary_count),
        np.exp(2j * np.pi * np.arange(boundary_count) / boundary_count),
    )
    points = np.column_stack([positions.real, positions.imag])
    return points, Delaunay(points).simplices


def _build_crown(
    molar_type: _MolarType, vertex_count: int, rng: np.random.Generator
) -> tuple[FloatArray, IntArray, IntArray]:
    """Return the vertices, faces and cusp tip indices of a left crown with its cusps toward +z."""
    disc, faces = _triangulate_disc(vertex_count)
    positions = (disc[:, 0] + 1j * disc[:, 1]) * np.exp(2j * np.pi * rng.random())
    cusps = (_CUSP_POSITIONS + rng.normal(scale=0.018, size=_CUSP_POSITIONS.shape)) @ [1, 1j]
    tip_indices = np.abs(positions - cusps[:, None]).argmin(axis=1)
    cusps = positions[tip_indices]
    heights = molar_type.heights * rng.lognormal(sigma=0.06, size=len(cusps))
    bluntness = molar_type.bluntness * rng.lognormal(sigma=0.1)

    def compute_cusp_profile(distance: FloatArray) -> FloatArray:
        profile: FloatArray = np.exp(-(((np.hypot(distance, bluntness) - bluntness) / 0.2) ** 1.25))
        return profile

    relief = [
        height * compute_cusp_profile(np.abs(positions - cusp))
        for cusp, height in zip(cusps, heights, strict=True)
    ]
    for start, end in molar_type.crests:
        span = cusps[end] - cusps[start]
        fraction = np.clip(((positions - cusps[start]) / span).real, 0, 1)
        ridge = (heights[start] * (1 - fraction) + heights[end] * fraction) * 0.78
        sag = 1 - 0.9 * fraction * (1 - fraction)
        relief.append(
            ridge
            * sag
            * compute_cusp_profile(1.3 * np.abs(positions - cusps[start] - fraction * span))
        )
    radius, angle = np.abs(positions), np.angle(positions)
    relief.append(0.4 * heights.mean() * np.exp(-(((radius - 0.53) / 0.12) ** 2)))

    wall_depth = np.clip((radius - _TABLE_RADIUS + 0.1) / (1.1 - _TABLE_RADIUS), 0, 1)
    wall = molar_type.wall * rng.lognormal(sigma=0.05) * (1 + 0.08 * np.cos(2 * angle))
    z = np.linalg.norm(relief, ord=5, axis=0) * (1 - wall_depth**2) - wall * wall_depth**1.7
    outline_radius = np.tanh(1.75 * radius**1.15) / np.tanh(1.75) * (1.04 - 0.1 * wall_depth**3)
    squareness = 1 - 0.06 * np.cos(4 * angle) * np.minimum(radius / _TABLE_RADIUS, 1) ** 2
    x, y = outline_radius * squareness * np.cos(angle), outline_radius * squareness * np.sin(angle)
    # The features that identify side and orientation: a buccal groove, a buccal wall that is
    # inclined and lower, and a mesial end that is narrower and higher than the distal end.
    buccal_weight = (1 + y) / 2
    width_scale = (
        1 - 0.3 * buccal_weight * np.exp(-(((x - 0.15) / 0.25) ** 2)) - rng.normal(0.14, 0.02) * x
    )
    y = y * width_scale - 0.25 * (z + molar_type.wall) * buccal_weight
    z = z + 0.15 * np.tanh(3 * x) * (1 - wall_depth) - 0.35 * buccal_weight * wall_depth
    return (
        np.column_stack([x * molar_type.length * rng.lognormal(sigma=0.025), y, z]),
        faces,
        tip_indices,
    )
