"""A simulated skullcap, broken into pieces with rough fracture faces."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter, zoom
from scipy.spatial.transform import Rotation

from morpho_core.assembly.transforms import create_transform, transform_mesh
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.numerics.farthest_points import order_farthest_points

from .crania import NOTES
from .signed_distance_field import make_ellipsoid

_GRID_LOW, _GRID_HIGH, _GRID_SPACING = (-76, -98, 52), (76, 92, 118), 1.6
_HALF_THICKNESS = 4.2
_MAX_PIECE_COUNT = 40
# The wavelength and amplitude of a fracture's course and of its roughness, in grid cells.
_FRACTURE_WAVES = ((16, 2.5), (4, 0.45))
_WEAR_WIDTH = 0.5


@lru_cache(maxsize=2)
def simulate_broken_vault(seed: int = 0, piece_count: int = 4) -> Sample:
    """Simulate the pieces of a skullcap, each scanned in a pose of its own.

    Parameters
    ----------
    seed : int, default 0
        The random seed. Equal seeds give equal samples.
    piece_count : int, default 4
        From 2 to 40.

    Returns
    -------
    Sample
        One closed mesh in mm for each piece.
    """
    if not 2 <= piece_count <= _MAX_PIECE_COUNT:
        raise MorphoError(f"piece_count is {piece_count}; expected 2 to {_MAX_PIECE_COUNT}.")
    rng = np.random.default_rng([seed, 17])
    meshes = []
    for index, mesh in enumerate(break_vault(piece_count, rng)):
        column, row = divmod(index, int(np.ceil(np.sqrt(piece_count))))
        position = 300 / np.sqrt(piece_count) * np.array([column, 0, row])
        rotation = Rotation.random(rng=rng).as_matrix()
        transform = create_transform(rotation, mesh.vertices.mean(axis=0), position)
        meshes.append(transform_mesh(transform, mesh))
    names = tuple(f"Piece {number}" for number in range(1, piece_count + 1))
    return Sample(names=names, meshes=tuple(meshes), unit="mm", notes=NOTES)


def break_vault(piece_count: int, rng: np.random.Generator) -> list[Mesh]:
    """Return the pieces of the skullcap, in their true positions."""
    bounds = zip(_GRID_LOW, _GRID_HIGH, strict=True)
    axes = (np.arange(low, high, _GRID_SPACING, dtype=np.float32) for low, high in bounds)
    x, y, z = np.meshgrid(*axes, indexing="ij", sparse=True)
    vault = make_ellipsoid((0, -3, 44), (65, 86, 65), 2.15, tilt=-0.03, taper=0.12)
    shell = np.abs(vault.distance(x, y, z)) - _HALF_THICKNESS
    margin = 63 + 4 * np.sin(0.09 * x + 1) + 3 * np.sin(0.07 * y) - z
    return break_solid(np.maximum(shell, margin) / _GRID_SPACING, _GRID_SPACING, piece_count, rng)


def break_solid(
    field: FloatArray, spacing: float, piece_count: int, rng: np.random.Generator
) -> list[Mesh]:
    """Break the solid in which `field`, a distance in grid cells, is negative into warped cells."""
    import pyvista as pv

    cells = np.argwhere(field < 2)
    inside = rng.permutation(cells[field[*cells.T] < 0])[: 6 * piece_count]
    seeds = inside[order_farthest_points(inside.astype(float), piece_count)]
    warped = cells + np.column_stack([_draw_noise(field.shape, rng)[*cells.T] for _ in range(3)])
    squared = np.sum((warped[:, None] - seeds) ** 2, axis=2)
    meshes = []
    for index, seed in enumerate(seeds):
        # The distance beyond the nearest bisecting plane.
        separations = np.linalg.norm(np.delete(seeds, index, axis=0) - seed, axis=1)
        excess = (squared[:, [index]] - np.delete(squared, index, axis=1)) / (2 * separations)
        piece = np.full(field.shape, 2, np.float32)
        piece[*cells.T] = np.clip(np.maximum(field[*cells.T], excess.max(axis=1)), -2, 2)
        box = find_objects((piece < 2).view(np.uint8))[0]
        piece = gaussian_filter(np.pad(piece[box], 2, constant_values=2), _WEAR_WIDTH)
        origin = [spacing * (axis.start - 2) for axis in box]
        image = pv.ImageData(dimensions=piece.shape, spacing=(spacing,) * 3, origin=origin)
        surface = image.contour([0.0], -piece.ravel(order="F"), method="flying_edges")
        meshes.append(Mesh(surface.points, surface.regular_faces, unit="mm"))
    return meshes


def _draw_noise(shape: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
    noise = np.zeros(shape, np.float32)
    for wavelength, amplitude in _FRACTURE_WAVES:
        coarse = rng.normal(0, amplitude, [size // wavelength + 2 for size in shape])
        noise += zoom(coarse, np.divide(shape, coarse.shape), np.float32, order=1)
    return noise
