"""Simulated examples for sliding and retrodeformation. None is a real specimen."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from morpho_core.io.landmarks.templates import built_in_template
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

from .crania import NOTES
from .individual_warp import IndividualWarp
from .skull import build_skull_surface, compute_vault_directions, locate_skull_landmarks

_FIXED = ("Glabella", "Bregma", "Lambda", "Inion", "Basion", "Prosthion")
_FIXED_PAIRS = ("Orbitale", "Frontomalare temporale", "Pterion", "Asterion", "Porion")
_ARCS = {"Frontal": (0, 1), "Parietal": (1, 2)}
_POINTS_PER_ARC = 6
# For each row of surface semilandmarks: its angle from the midsagittal plane, and point count.
_ROWS = ((0.35, 8), (0.7, 7), (1.05, 5))
_SPECIMEN_COUNT = 12
# The standard deviation of semilandmark placement, in radians about the vault's center.
_SPACING_DEVIATION = 0.05


@lru_cache(maxsize=4)
def simulated_vaults(seed: int = 0) -> Sample:
    """Simulate crania with unevenly spaced semilandmarks on the vault.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        12 specimens in mm, with 16 fixed landmarks, two curves and 40 surface semilandmarks.
        Only the first has a mesh.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.simulated_vaults().coordinates.shape
    (12, 68, 3)
    """
    rng = np.random.default_rng([seed, 2])
    names = [*_FIXED, *(f"{name} {side}" for name in _FIXED_PAIRS for side in ("left", "right"))]
    fixed, surface = locate_skull_landmarks(names), build_skull_surface()
    _, backward, upward = compute_vault_directions(fixed).T
    angles: list[tuple[float, float]] = []
    curves = []
    for arc, (first, last) in _ARCS.items():
        start, end = np.arctan2(backward, upward)[[first, last]]
        curves.append((first, *range(len(names), len(names) + _POINTS_PER_ARC), last))
        angles += [(0, sagittal) for sagittal in np.linspace(start, end, _POINTS_PER_ARC + 2)[1:-1]]
        names += [f"{arc} arc {number + 1}" for number in range(_POINTS_PER_ARC)]
    grid = [
        (lateral, sagittal)
        for lateral, point_count in _ROWS
        for sagittal in np.linspace(-1.15, 1.15, point_count)
    ]
    surface_indices = tuple(range(len(names), len(names) + 2 * len(grid)))
    for sign, side in ((1, "left"), (-1, "right")):
        angles += [(sign * lateral, sagittal) for lateral, sagittal in grid]
        names += [f"Vault {number + 1} {side}" for number in range(len(grid))]

    vault_vertices = surface.vertices[surface.vertices[:, 2] > 45]
    direction_tree = KDTree(compute_vault_directions(vault_vertices))
    deviations = np.full((len(angles), 2), _SPACING_DEVIATION)
    deviations[: len(_ARCS) * _POINTS_PER_ARC, 0] = 0
    warps = [IndividualWarp((0,) * 5, 1.0, rng) for _ in range(_SPECIMEN_COUNT)]
    coordinates = []
    for warp in warps:
        lateral, sagittal = rng.normal(angles, deviations).T
        rays = np.array(
            [
                np.sin(lateral),
                np.cos(lateral) * np.sin(sagittal),
                np.cos(lateral) * np.cos(sagittal),
            ]
        )
        coordinates.append(
            warp(np.vstack([fixed, vault_vertices[direction_tree.query(rays.T)[1]]]))
        )
    sample = Sample(
        coordinates=np.array(coordinates),
        names=tuple(f"Simulated vault {number + 1:02}" for number in range(_SPECIMEN_COUNT)),
        scheme=Scheme(tuple(names), curves=tuple(curves), surface_points=surface_indices),
        unit="mm",
        frame="LPS",
        notes=NOTES,
    )
    mesh = replace(surface, vertices=warps[0](surface.vertices), name=sample.names[0])
    return sample.with_mesh(0, mesh)


@lru_cache(maxsize=4)
def simulated_distorted(seed: int = 0) -> Sample:
    """Simulate a complete cranium that is sheared by 12° and slightly bent.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        One specimen with a mesh and the landmarks of `simulated_crania`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> len(mc.simulated_distorted())
    1
    """
    warp = IndividualWarp((0,) * 5, 1.0, np.random.default_rng([seed, 3]))

    def distort_points(points: FloatArray) -> FloatArray:
        x, y, z = warp(points).T
        return np.column_stack([x + np.tan(np.radians(12)) * z + y * y / 1400, y, z])

    scheme, surface = built_in_template().scheme, build_skull_surface()
    mesh = replace(
        surface, vertices=distort_points(surface.vertices), name="Simulated sheared cranium"
    )
    landmarks = distort_points(locate_skull_landmarks(scheme.names))
    return Sample(
        landmarks[None], scheme=scheme, meshes=(mesh,), unit="mm", frame="LPS", notes=NOTES
    )
