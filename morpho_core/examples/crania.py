"""Simulated crania: a reference sample, and a broken fossil. None is a real specimen."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.io.landmarks.templates import built_in_template
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.surfaces.geometry.mesh_geometry import (
    extract_submesh,
    get_half_edges,
    label_connected_components,
)

from .individual_warp import IndividualWarp
from .skull import build_skull_surface, locate_skull_landmarks

GROUP_TRAITS = {
    "Coast": (0.0, 0.0, 0.0, 0.0, 0.0),
    "Highland": (-0.04, 0.055, 0.025, 0.04, -0.05),
    "Valley": (0.045, -0.04, -0.035, -0.03, 0.09),
}
_FOSSIL_TRAITS = (0.04, -0.02, -0.05, 0.02, 0.11)
_GROUP_SIZE = 15
_SIZE_BY_SEX = {"F": 0.975, "M": 1.025}
DIGITISING_ERROR = 0.3
# The center and radius of each spherical region removed from the fossil.
_BREAKS = np.array(
    [(16, -52, 100, 47), (60, -22, 60, 44), (52, -62, 46, 20), (64, -54, 16, 31), (66, -33, -2, 15)]
)
NOTES = ("Simulated by Morpho Workbench. These are not real specimens.",)


@lru_cache(maxsize=4)
def simulated_crania(seed: int = 0) -> Sample:
    """Simulate a reference sample of complete human-like crania.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        45 specimens with 42 landmarks in mm, in three invented groups, with a "Sex" column.
        Only the first has a mesh.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.simulated_crania().coordinates.shape
    (45, 42, 3)
    """
    rng = np.random.default_rng([seed, 0])
    groups = [group for group in GROUP_TRAITS for _ in range(_GROUP_SIZE)]
    sexes = ["FM"[row % 2] for row in range(len(groups))]
    names = [f"Simulated {group} {row % _GROUP_SIZE + 1:02}" for row, group in enumerate(groups)]
    warps = [
        IndividualWarp(GROUP_TRAITS[group], _SIZE_BY_SEX[sex], rng)
        for group, sex in zip(groups, sexes, strict=True)
    ]
    scheme = built_in_template().scheme
    sites, surface = locate_skull_landmarks(scheme.names), build_skull_surface()
    sample = Sample(
        np.array([rng.normal(warp(sites), DIGITISING_ERROR) for warp in warps]),
        tuple(names),
        scheme,
        columns={"Group": tuple(groups), "Sex": tuple(sexes)},
        group_by="Group",
        unit="mm",
        frame="LPS",
        notes=NOTES,
    )
    return sample.with_mesh(0, replace(surface, vertices=warps[0](surface.vertices), name=names[0]))


@lru_cache(maxsize=4)
def simulated_fossil(seed: int = 0) -> Sample:
    """Simulate a cranium that lacks the left side of its vault and its left zygomatic arch.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        One specimen with a broken mesh and the landmarks of `simulated_crania`, NaN where missing.

    Examples
    --------
    >>> import morpho_core as mc
    >>> bool(mc.simulated_fossil().missing.any())
    True
    """
    rng = np.random.default_rng([seed, 1])
    warp = IndividualWarp(_FOSSIL_TRAITS, 1.0, rng)
    scheme = built_in_template().scheme
    sites, surface = locate_skull_landmarks(scheme.names), _cut_break(build_skull_surface())
    landmarks = rng.normal(warp(sites), DIGITISING_ERROR)
    landmarks[_is_in_break(sites)] = np.nan
    mesh = replace(surface, vertices=warp(surface.vertices), name="Simulated fossil")
    return Sample(
        landmarks[None], scheme=scheme, meshes=(mesh,), unit="mm", frame="LPS", notes=NOTES
    )


def _is_in_break(points: FloatArray) -> BoolArray:
    return np.asarray(_compute_break_depth(points) > 0)


def _compute_break_depth(points: FloatArray) -> FloatArray:
    x, y, z = points.T
    roughness = 2.2 * np.sin(0.17 * x + 0.21 * y) + 1.6 * np.sin(0.33 * z - 0.25 * y + 0.2 * x)
    depth: FloatArray = (_BREAKS[:, 3] - cdist(points, _BREAKS[:, :3])).max(axis=1) + roughness
    return depth


def _cut_break(surface: Mesh) -> Mesh:
    """Remove the break from `surface`, and return the largest remaining component."""
    depth = _compute_break_depth(surface.vertices)
    faces = surface.faces[(depth[surface.faces] <= 0).any(axis=1)]
    # Move the vertices inside the break toward its edge, which would otherwise be jagged.
    outer_vertices, inner_vertices = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    crossing_mask = (depth[outer_vertices] <= 0) & (depth[inner_vertices] > 0)
    outer_vertices, inner_vertices = outer_vertices[crossing_mask], inner_vertices[crossing_mask]
    fraction = np.minimum(
        depth[inner_vertices] / (depth[inner_vertices] - depth[outer_vertices]), 0.8
    )[:, None]
    vertices = surface.vertices.copy()
    vertices[inner_vertices] += fraction * (vertices[outer_vertices] - vertices[inner_vertices])

    broken = replace(surface, vertices=vertices, faces=faces)
    labels = label_connected_components(len(vertices), *get_half_edges(broken))[faces[:, 0]]
    return extract_submesh(broken, labels == np.bincount(labels).argmax())[0]
