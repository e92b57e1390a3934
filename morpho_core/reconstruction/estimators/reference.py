"""The aligned specimens on which an estimate is based."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morpho_core.landmarks.procrustes import align_shapes, compute_centroid_size
from morpho_core.landmarks.spline import build_regular_spline_system
from morpho_core.landmarks.symmetry import find_pairs, validate_pairs
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.scheme import Pair, Scheme, get_partner_indices

from .imputation import GPA_TOLERANCE, impute_landmarks, substitute_consensus
from .shape_prior import ShapePrior

# Memory is quadratic in the landmark count, and about 1 GB at this limit.
MAX_LANDMARKS = 5000


def compute_landmark_distances(
    configurations: FloatArray, first: IntArray, second: IntArray
) -> FloatArray:
    """Return the distances between the landmarks `first` and `second`, as (..., specimens)."""
    axes = np.ascontiguousarray(configurations.T)
    return np.asarray(np.sqrt(sum((axis[first] - axis[second]) ** 2 for axis in axes)))


@dataclass(frozen=True, eq=False)
class AlignedReference:
    """`coordinates` in their own frames, and `aligned` by GPA at unit centroid size.

    Both are (specimens, landmarks, d), with the landmarks in `missing_mask` imputed.
    `imputation_variances` (specimens, landmarks) keep those from counting as observations.
    """

    coordinates: FloatArray
    aligned: FloatArray
    imputation_variances: FloatArray
    missing_mask: BoolArray
    pairs: tuple[Pair, ...]

    @classmethod
    def from_coordinates(
        cls, coordinates: FloatArray, scheme: Scheme | None = None
    ) -> AlignedReference:
        """Align `coordinates`, with the pairs of `scheme` or else those found from the shape.

        NaN landmarks are only substituted from the consensus: `select_specimens` imputes them.
        """
        if (landmark_count := coordinates.shape[1]) > MAX_LANDMARKS:
            raise MorphoError(
                f"Reconstruction takes at most {MAX_LANDMARKS:,} landmarks, and these have "
                f"{landmark_count:,}. Use fewer semilandmarks."
            )
        scheme = scheme or Scheme()
        shapes = substitute_consensus(coordinates)
        consensus = shapes.aligned.mean(axis=0)
        validate_pairs(consensus, scheme)
        pairs = scheme.pairs
        if pairs is None:
            pairs = find_pairs(consensus, scheme.names)
        return cls(*shapes, np.isnan(coordinates[..., 0]), pairs)

    def __len__(self) -> int:
        return len(self.coordinates)

    def has_every_landmark(self, indices: IntArray) -> bool:
        """Return whether each landmark is preserved in at least one specimen at `indices`."""
        return not self.missing_mask[indices].all(axis=0).any()

    def select_specimens(self, indices: IntArray, progress: Progress = SILENT) -> AlignedReference:
        """Return these specimens, aligned and imputed without any information from the others."""
        if not self.has_every_landmark(indices):
            raise MorphoError(
                "Some landmarks are missing from every other specimen of the reference. Add a "
                "specimen that has them."
            )
        missing_mask = self.missing_mask[indices]
        if not missing_mask.any():
            return self.realign_specimens(indices)
        coordinates = np.where(missing_mask[..., None], np.nan, self.coordinates[indices])
        shapes = impute_landmarks(
            coordinates, self.partner_indices if self.pairs else None, progress
        )
        return AlignedReference(*shapes, missing_mask, self.pairs)

    def realign_specimens(self, indices: IntArray) -> AlignedReference:
        """Return these specimens, realigned but with their imputed landmarks unchanged."""
        shapes = self.aligned[indices]
        return AlignedReference(
            self.coordinates[indices],
            align_shapes(shapes, shapes.mean(axis=0), GPA_TOLERANCE),
            self.imputation_variances[indices],
            self.missing_mask[indices],
            self.pairs,
        )

    @cached_property
    def complete_mask(self) -> BoolArray:
        complete_mask: BoolArray = ~self.missing_mask.any(axis=1)
        return complete_mask

    @cached_property
    def consensus(self) -> FloatArray:
        mean: FloatArray = self.aligned.mean(axis=0)
        return mean

    @cached_property
    def mean_form(self) -> FloatArray:
        """The mean weighted by centroid size, as in geomorph."""
        return np.tensordot(compute_centroid_size(self.coordinates), self.aligned, 1) / len(self)

    @cached_property
    def landmark_distances(self) -> FloatArray:
        """All distances within each specimen: (landmarks, landmarks, specimens)."""
        indices = np.arange(len(self.consensus))
        return compute_landmark_distances(self.coordinates, indices[:, None], indices)

    @cached_property
    def spline_system(self) -> FloatArray:
        """The spline's matrix for all landmarks of `mean_form`, from which subsets are taken."""
        return build_regular_spline_system(self.mean_form)

    @cached_property
    def partner_indices(self) -> IntArray:
        return get_partner_indices(self.pairs, self.coordinates.shape[1])

    @cached_property
    def prior(self) -> ShapePrior:
        partner_indices = self.partner_indices if self.pairs else None
        return ShapePrior(self.aligned, partner_indices, self.imputation_variances)
