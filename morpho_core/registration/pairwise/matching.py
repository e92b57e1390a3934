"""The features by which surface samples are matched: position, normal and curvature."""

import numpy as np

from morpho_core.model.arrays import FloatArray

from .sampled_surface import SurfaceSamples

# The lengths, at unit area, equivalent to a unit normal and to one SD of curvature.
_NORMAL_WEIGHT = 0.07
_CURVATURE_WEIGHT = 0.04
# Prevents the amplification of noise on a surface of nearly constant curvature.
_MIN_CURVATURE_DEVIATION = 2.0


class SurfaceOperand:
    """One surface as an operand of pairwise computations. Pickling omits its cached values."""

    def __init__(self, samples: SurfaceSamples) -> None:
        self.samples = samples

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.samples,)

    @property
    def digest(self) -> str:
        return self.samples.digest


def standardize_curvatures(samples: SurfaceSamples) -> FloatArray:
    offsets = samples.curvatures - samples.areas @ samples.curvatures
    deviations = np.maximum(np.sqrt(samples.areas @ offsets**2), _MIN_CURVATURE_DEVIATION)
    standardized: FloatArray = offsets / deviations
    return standardized


def compute_features(samples: SurfaceSamples) -> FloatArray:
    """Return (8, samples) float32 features: position, normal and two curvatures, as lengths."""
    columns = [
        samples.points,
        _NORMAL_WEIGHT * samples.normals,
        _CURVATURE_WEIGHT * standardize_curvatures(samples),
    ]
    return np.ascontiguousarray(np.hstack(columns).T, np.float32)


def rotate_features(features: FloatArray, rotations: FloatArray) -> FloatArray:
    """Apply one or a stack of `rotations`, which act on row vectors, to (8, n) `features`."""
    transforms = np.zeros((*rotations.shape[:-2], 8, 8), np.float32)
    transforms[..., :3, :3] = transforms[..., 3:6, 3:6] = rotations.mT
    transforms[..., 6, 6] = transforms[..., 7, 7] = 1
    return transforms @ features
