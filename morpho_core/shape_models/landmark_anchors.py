"""Landmarks as points fixed to the template, plus the mean offset of the digitised specimens."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.versioning import stored_as
from morpho_core.registration.nonrigid.dense import project_oriented_points
from morpho_core.registration.nonrigid.oriented_points import FaceSamples, OrientedPoints
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths, normalize_vectors

from .sample_registration import SampleRegistration

# A value farther from the mean than this multiple of the median distance gets less weight.
_HUBER_RATIO = 2.0
_MAX_SURFACE_DISTANCE = 0.025


@dataclass(frozen=True, eq=False)
class LandmarkAnchors:
    """For each landmark: three template vertices, their weights, and whether any scan has it."""

    corners: Annotated[IntArray, stored_as("corners")]
    barycentric: Annotated[FloatArray, stored_as("barycentric")]
    known_mask: Annotated[BoolArray, stored_as("known")]
    # False for a landmark that is digitised off the bone, as in the middle of a foramen.
    surface_mask: Annotated[BoolArray, stored_as("on_surface")]

    @classmethod
    def from_registration(cls, registration: SampleRegistration) -> LandmarkAnchors:
        pulled = np.array([scan.template_landmarks for scan in registration.scans.values()])
        positions, normals = (
            compute_robust_mean(pulled[..., :3]),
            np.nansum(pulled[..., 3:6], axis=0),
        )
        queries = OrientedPoints.from_arrays(np.nan_to_num(positions), normalize_vectors(normals))
        samples = project_oriented_points(registration.template.surface, queries)
        distances = pulled[..., 6]
        distant_counts = (distances > _MAX_SURFACE_DISTANCE).sum(axis=0)
        surface_mask = distant_counts <= (distances <= _MAX_SURFACE_DISTANCE).sum(axis=0)
        return cls(samples.corners, samples.barycentric, ~np.isnan(positions[:, 0]), surface_mask)

    @property
    def samples(self) -> FaceSamples:
        on_boundary = np.zeros(len(self.corners), bool)
        return FaceSamples(np.array(self.corners), np.array(self.barycentric), on_boundary)

    def interpolate_positions(self, vertices: FloatArray) -> FloatArray:
        """Return (..., landmarks, 3) positions on shapes with (..., vertices, 3) `vertices`."""
        positions: FloatArray = np.einsum(
            "lc,...lcd->...ld", self.barycentric, vertices[..., self.corners, :]
        )
        return positions


def compute_robust_mean(values: FloatArray) -> FloatArray:
    """Return the Huber mean over specimens of (specimens, landmarks, 3), ignoring NaN."""
    present_mask = ~np.isnan(values[..., 0])
    weights, filled = present_mask.astype(float), np.nan_to_num(values)
    known_mask = present_mask.any(axis=0)
    mean = np.full(values.shape[1:], np.nan)
    for _ in range(3):
        sums = np.einsum("nl,nld->ld", weights, filled)
        mean[known_mask] = sums[known_mask] / weights.sum(axis=0)[known_mask, None]
        distances = compute_lengths(values - mean)[:, known_mask]
        if distances.size:
            limits = _HUBER_RATIO * np.nanmedian(distances, axis=0) + 1e-12
            weights[:, known_mask] = np.nan_to_num(limits / np.maximum(distances, limits))
    return mean
