"""Simulated scans of crania in arbitrary poses: whole references, and a broken fossil."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from morpho_core.io.landmarks.templates import built_in_template
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.surfaces.processing.decimation import decimate

from .crania import DIGITISING_ERROR, GROUP_TRAITS, NOTES, simulated_fossil
from .individual_warp import IndividualWarp
from .skull import build_skull_surface, locate_skull_landmarks

_VERTEX_COUNT = 7000


def simulate_cranium_scans(count: int = 6, seed: int = 0) -> Sample:
    """Simulate whole, digitised scans of human-like crania, each in its own pose.

    Parameters
    ----------
    count : int, default 6
        The number of scans.
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        With a mesh and the 42 landmarks of `simulated_crania`, in mm, for each specimen.
    """
    rng, scheme = np.random.default_rng([seed, 2]), built_in_template().scheme
    sites, surface = locate_skull_landmarks(scheme.names), _build_coarse_surface()
    traits, meshes, coordinates = list(GROUP_TRAITS.values()), [], []
    for row in range(count):
        warp = IndividualWarp(traits[row % len(traits)], 1.0, rng)
        rotation = Rotation.random(rng=rng).as_matrix()
        name = f"Simulated cranium {row + 1:02}"
        meshes.append(replace(surface, vertices=warp(surface.vertices) @ rotation, name=name))
        coordinates.append(rng.normal(warp(sites), DIGITISING_ERROR) @ rotation)
    return Sample(
        np.array(coordinates),
        scheme=scheme,
        meshes=tuple(meshes),
        unit="mm",
        frame="LPS",
        notes=NOTES,
    )


def simulate_broken_scan(seed: int = 0) -> Sample:
    """Simulate the scan of `simulated_fossil`, without its landmarks.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        One specimen with a broken mesh, in mm.
    """
    return Sample(meshes=simulated_fossil(seed).meshes, unit="mm", frame="LPS", notes=NOTES)


@cache
def _build_coarse_surface() -> Mesh:
    return decimate(build_skull_surface(), _VERTEX_COUNT)
