"""Simulated CT scans: a cranium with a known endocranial volume, and a tray of teeth."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import ndtr

from morpho_core.io.volumes.volume import Volume
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError

from .signed_distance_field import make_ellipsoid, make_tube
from .skull import build_skull_field

_BRAIN_CENTER, _BRAIN_RADII = (0, 1, 47), (58, 72, 58)
ENDOCRANIAL_VOLUME = 4 / 3 * np.pi * float(np.prod(_BRAIN_RADII))
AIR, BONE, DENTINE, ENAMEL = -1000, 1400, 1800, 4200
# The standard deviations of the blur, in voxels, and of the noise, in grey values.
_BLUR, _NOISE = 0.7, 30
_TOOTH_VOXEL_SIZE = 0.25
# In mm: the x and y of each tooth's axis, and its scale.
_TOOTH_PLACEMENTS = [
    (8 + 14 * column, 8 + 14 * row, 0.85 + 0.05 * (3 * row + column))
    for row in range(2)
    for column in range(3)
]
_TRAY_SHAPE = 72, 120, 176


def simulated_ct(specimen: Literal["cranium", "teeth"] = "cranium", seed: int = 0) -> Volume:
    """Simulate a CT scan, with blur and noise, in Hounsfield units.

    Parameters
    ----------
    specimen : {"cranium", "teeth"}, default "cranium"
        A cranium whose braincase is an ellipsoid of 1,015 cm³, open at the foramen magnum; or a
        tray of six molars with enamel, dentine and pulp.
    seed : int, default 0
        The seed of the noise.

    Returns
    -------
    Volume
        In mm and LPS.
    """
    if specimen not in ("cranium", "teeth"):
        raise MorphoError(f"specimen is “{specimen}”; expected “cranium” or “teeth”.")
    values, origin, voxel_size = _build_cranium() if specimen == "cranium" else _build_tray()
    values += _NOISE * np.random.default_rng(seed).standard_normal(values.shape, np.float32)
    volume = Volume.from_array(np.round(values).astype(np.int16), voxel_size)
    return replace(
        volume, slice_origins=volume.slice_origins + origin, frame="LPS", source_format="simulated"
    )


def _compute_coverage(distances: FloatArray, voxel_size: float) -> FloatArray:
    """Return the blurred indicator of a solid with signed `distances`."""
    coverage: FloatArray = ndtr(-distances / np.float32(_BLUR * voxel_size))
    return coverage


def _build_cranium() -> tuple[FloatArray, FloatArray, float]:
    field = build_skull_field()
    field.subtract_primitive(make_ellipsoid(_BRAIN_CENTER, _BRAIN_RADII), 0.5)
    field.subtract_primitive(make_tube((0, 18, -25, 12), (0, 18, 10, 12)), 0.5)
    distances, origin, voxel_size = field.get_full_grid()
    coverage = _compute_coverage(np.ascontiguousarray(distances.T), voxel_size)
    return AIR + (BONE - AIR) * coverage, np.array(origin), voxel_size


def _build_tray() -> tuple[FloatArray, FloatArray, float]:
    values = np.full(_TRAY_SHAPE, AIR, np.float32)
    z, y, x = (_TOOTH_VOXEL_SIZE * np.arange(count, dtype=np.float32) for count in _TRAY_SHAPE)
    for center_x, center_y, scale in _TOOTH_PLACEMENTS:
        columns, rows = np.abs(x - center_x) < 7, np.abs(y - center_y) < 7
        w, v, u = np.ix_(
            (z - 10) / scale, (y[rows] - center_y) / scale, (x[columns] - center_x) / scale
        )
        # Four cusps are raised on the upper half of the crown.
        relief = 0.9 * np.sin(0.65 * u) ** 2 * np.sin(0.7 * v) ** 2 * np.clip(w, 0, 1)
        crown = make_ellipsoid((0, 0, 1), (5.2, 4.7, 3.6), 2.8).distance(u, v, w - 2 * relief)
        roots = make_tube((1.8, 0, 0, 2.6), (2.6, 0, -7, 1)).distance(np.abs(u), v, w)
        pulp = make_tube((0, 0, 0, 1.2), (2.2, 0, -2.5, 0.6), (2.5, 0, -5.5, 0.4)).distance(
            np.abs(u), v, w
        )
        # The enamel thins toward the cervix.
        dentine = np.minimum(crown + 1.2 * np.clip(w + 1.2, 0, 2) / 2, roots)
        tooth_coverage, dentine_coverage, pulp_coverage = (
            _compute_coverage(scale * distances, _TOOTH_VOXEL_SIZE)
            for distances in (np.minimum(crown, roots), dentine, pulp)
        )
        values[np.ix_(z >= 0, rows, columns)] += (
            (ENAMEL - AIR) * tooth_coverage
            - (ENAMEL - DENTINE) * dentine_coverage
            - (DENTINE - AIR) * pulp_coverage
        )
    return values, np.zeros(3), _TOOTH_VOXEL_SIZE
