"""The random deformation from the modelled skull to one simulated cranium."""

from collections.abc import Sequence

import numpy as np

from morpho_core.model.arrays import FloatArray

_WAVE_COUNT = 14
# The typical wavelength and displacement of each kind of variation, in mm.
_BROAD, _LOCAL, _ASYMMETRY = (330.0, 1.9), (110.0, 0.9), (220.0, 0.35)
# The within-group standard deviation of each trait.
_TRAIT_DEVIATIONS = (0.02, 0.025, 0.02, 0.03, 0.04)
_SIZE_DEVIATION = 0.022


class IndividualWarp:
    """A smooth random warp, applied to both landmarks and mesh vertices.

    `traits` are the group's relative excess in the vault's length, breadth and height, the face's
    height, and the jaw's projection.
    """

    def __init__(self, traits: Sequence[float], size: float, rng: np.random.Generator) -> None:
        self._traits = rng.normal(traits, _TRAIT_DEVIATIONS)
        self._size = size * rng.normal(1, _SIZE_DEVIATION)
        wavelengths, displacements = np.repeat([_BROAD, _LOCAL, _ASYMMETRY], _WAVE_COUNT, axis=0).T
        wave_count = len(wavelengths)
        self._wave_vectors = rng.normal(size=(3, wave_count)) * 2 * np.pi / wavelengths / np.sqrt(3)
        self._phases = rng.uniform(0, 2 * np.pi, wave_count)
        self._amplitudes = (
            rng.normal(size=(wave_count, 3)) * (2 * displacements / np.sqrt(_WAVE_COUNT))[:, None]
        )
        # With a lateral phase of 0 a wave is symmetric about x = 0; with π/2 it is antisymmetric.
        self._lateral_phases = np.repeat([0, 0, np.pi / 2], _WAVE_COUNT)

    def __call__(self, points: FloatArray) -> FloatArray:
        x, y, z = points.T
        length, breadth, height, face_height, projection = self._traits
        face_weight = _compute_logistic(-y, 45, 14) * _compute_logistic(-z, -30, 12)
        trait_displacements = np.column_stack(
            [
                x * breadth * (1 - 0.7 * face_weight),
                y * length + face_weight * projection * (z - 30),
                z * height * (1 - face_weight) + face_weight * face_height * (z - 30),
            ]
        )
        warped: FloatArray = self._size * (
            points + trait_displacements + self._compute_wave_displacements(points)
        )
        return warped

    def _compute_wave_displacements(self, points: FloatArray) -> FloatArray:
        # Single precision makes the sines several times as fast.
        lateral_angles = (points[:, :1] * self._wave_vectors[0] + self._lateral_phases).astype(
            np.float32
        )
        sagittal_factors = np.cos(
            (points[:, 1:] @ self._wave_vectors[1:] + self._phases).astype(np.float32)
        )
        amplitudes = self._amplitudes.astype(np.float32)
        return np.hstack(
            [
                (np.sin(lateral_angles) * sagittal_factors) @ amplitudes[:, :1],
                (np.cos(lateral_angles) * sagittal_factors) @ amplitudes[:, 1:],
            ]
        )


def _compute_logistic(values: FloatArray, midpoint: float, width: float) -> FloatArray:
    logistic: FloatArray = 1 / (1 + np.exp((midpoint - values) / width))
    return logistic
