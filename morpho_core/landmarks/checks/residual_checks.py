"""Errors that show only against the covariance of shape: moderate outliers and uniform strain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.landmarks.robust_fit import compute_norms
from morpho_core.landmarks.symmetry import renumber_partners
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import Progress

from .repairs import Finding
from .shape_checks import MAX_ATYPICALITY, ShapeCheck, report_outliers
from .shape_distribution import ShapeDistribution, fit_shape_distribution
from .shear_checks import check_symmetry, compute_strain_magnitudes, remove_strain, report_strain

# Larger configurations are split into interleaved blocks, since the model's cost is cubic.
_MAX_BLOCK_SIZE = 120
_MIN_LANDMARK_COUNT = 8
_MAX_FOLD_COUNT = 8
_MAX_FOLD_COUNT_OF_BLOCKS = 3
_MAX_OUTLIER_COUNT = 3
# A deviation is reported at these multiples of its expected size. The threshold is lower beside a
# gap, where few landmarks are tested and a reconstruction would amplify an error.
_MIN_OUTLIER_RATIO = 3.5
_MIN_OUTLIER_RATIO_BESIDE_GAP = 2.7
_GAP_NEIGHBOR_COUNT = 3
_MAX_FRACTION_BESIDE_GAP = 0.35
_MIN_STRAIN_RATIO = 3.0
# It must also be large enough to matter. Displacements are fractions of the RMS radius.
_MIN_DISPLACEMENT = 0.14
_MIN_STRAIN = 0.2
# Proportions differ between taxa, so fewer references cannot show which strain is unnatural.
_MIN_REFERENCES_FOR_STRAIN = 5
# A smaller strain rules out a shear, so the symmetry need not be tested.
_MIN_STRAIN_FOR_SYMMETRY = 0.08


@dataclass(frozen=True)
class _BlockModel:
    """The distribution of the landmarks `indices`, fitted to `reference_count` specimens."""

    indices: IntArray
    distribution: ShapeDistribution
    reference_count: int

    @property
    def inflation(self) -> float:
        """The factor of every threshold, which allows for a poorly estimated covariance."""
        return 1 + 0.5 / self.reference_count

    def compute_thresholds(self, present: BoolArray) -> FloatArray:
        """Return the minimum ratio of an outlier, for each landmark of the block."""
        mean = self.distribution.mean
        nearest = np.argsort(cdist(mean[~present], mean[present]))[:, :_GAP_NEIGHBOR_COUNT]
        thresholds = np.full(len(mean), _MIN_OUTLIER_RATIO)
        beside_gap = np.flatnonzero(present)[np.unique(nearest)]
        # With scattered gaps most landmarks are beside one, and the threshold rises again.
        thresholds[beside_gap] = np.interp(
            len(beside_gap) / present.sum(),
            [_MAX_FRACTION_BESIDE_GAP, 1],
            [_MIN_OUTLIER_RATIO_BESIDE_GAP, _MIN_OUTLIER_RATIO],
        )
        thresholds *= self.inflation
        return thresholds


def check_residuals(
    check: ShapeCheck,
    rows: IntArray,
    is_compared: BoolArray,
    is_valid: BoolArray,
    individuals: IntArray,
    progress: Progress,
) -> Iterator[Finding]:
    """Check `rows` of the sample, each by a model that was fitted without its individual.

    The other arrays have the rows of the expectation, which start with `rows`. `is_valid` is
    `is_compared` without the landmarks that were already reported.
    """
    expectation = check.expectation
    shapes = np.where(is_valid[..., None], expectation.fitted, np.nan)
    references = expectation.reference_rows
    references = references[expectation.atypicality[references] < MAX_ATYPICALITY]
    # Replicates of an individual would overstate the number of references.
    references = references[np.unique(individuals[references], return_index=True)[1]]
    block_count = -(-shapes.shape[1] // _MAX_BLOCK_SIZE)
    partner = check.partner if block_count == 1 else None
    folds = np.zeros(len(shapes), int)
    if (references < len(rows)).any():
        folds = individuals % (_MAX_FOLD_COUNT if block_count == 1 else _MAX_FOLD_COUNT_OF_BLOCKS)
    else:
        folds[references] = -1
    has_reported_landmarks = (is_valid != is_compared).any(axis=1)

    for fold in progress.track_items(np.unique(folds[: len(rows)]).tolist()):
        model_rows = np.flatnonzero(folds[: len(rows)] == fold)
        reference_shapes = shapes[references[folds[references] != fold]]
        for block in range(block_count):
            progress.check_cancelled()
            model = _fit_block(reference_shapes, slice(block, None, block_count), partner)
            if model is None:
                continue
            for model_row in _screen_specimens(model, shapes, model_rows):
                finding = _check_specimen(
                    check, rows[model_row], model_row, model, shapes[model_row]
                )
                # A second finding of outliers would only repeat the first one's advice.
                if finding and (
                    finding.fault == "sheared" or not has_reported_landmarks[model_row]
                ):
                    model_rows = model_rows[model_rows != model_row]
                    yield finding


def _fit_block(shapes: FloatArray, block: slice, partner: IntArray | None) -> _BlockModel | None:
    """Fit the landmarks of `block` that `shapes` have, or return `None` if those are too few."""
    present_counts = np.sum(~np.isnan(shapes[..., 0]), axis=0)
    used = np.zeros(shapes.shape[1], bool)
    used[block] = present_counts[block] >= max(1, min(3, len(shapes) // 2))
    if partner is not None:
        used &= used[partner]
        partner = renumber_partners(partner, used)
    if used.sum() < _MIN_LANDMARK_COUNT:
        return None
    distribution = fit_shape_distribution(shapes[:, used], partner)
    return _BlockModel(np.flatnonzero(used), distribution, int(np.median(present_counts[used])))


def _screen_specimens(model: _BlockModel, shapes: FloatArray, rows: IntArray) -> Iterator[int]:
    """Yield the `rows` that may have a finding, testing those with equal gaps together."""
    points = shapes[np.ix_(rows, model.indices)]
    positions_by_pattern: dict[bytes, list[int]] = {}
    for position, present in enumerate(is_present := ~np.isnan(points[..., 0])):
        if present.sum() >= _MIN_LANDMARK_COUNT:
            positions_by_pattern.setdefault(present.tobytes(), []).append(position)
    for positions in positions_by_pattern.values():
        present = is_present[positions[0]]
        distribution = model.distribution.marginalize_landmarks(present)
        batch = points[np.ix_(positions, present)]
        displacements = distribution.estimate_displacements(batch)
        is_outlier = displacements.ratios > model.compute_thresholds(present)[present]
        is_outlier &= compute_norms(displacements.estimates) > _MIN_DISPLACEMENT
        strains = compute_strain_magnitudes(distribution.estimate_strains(batch).estimates)
        is_candidate = is_outlier.any(axis=1) | (strains > _MIN_STRAIN_FOR_SYMMETRY)
        yield from rows[positions][is_candidate].tolist()


def _check_specimen(
    check: ShapeCheck, row: int, model_row: int, model: _BlockModel, shape: FloatArray
) -> Finding | None:
    """Report the strain or the outliers of `shape`, whichever explains more of its residual."""
    sample, expectation = check.sample, check.expectation
    present = ~np.isnan(shape[model.indices, 0])
    distribution = model.distribution.marginalize_landmarks(present)
    points = shape[None, model.indices[present]]
    strain = distribution.estimate_strains(points)
    magnitude = float(compute_strain_magnitudes(strain.estimates)[0])
    if (
        magnitude > _MIN_STRAIN_FOR_SYMMETRY
        and check.partner is not None
        and (finding := check_symmetry(sample, row, check.partner, ~np.isnan(shape[:, 0])))
    ):
        return finding
    displacements = distribution.estimate_displacements(points)
    if (
        model.reference_count >= _MIN_REFERENCES_FOR_STRAIN
        and magnitude > _MIN_STRAIN
        and strain.ratios[0] > _MIN_STRAIN_RATIO * model.inflation
        and strain.statistics[0] > displacements.statistics.max()
    ):
        restored = remove_strain(expectation.fitted[model_row], strain.estimates[0])
        restored = expectation.to_specimen_frame(model_row, restored)
        return report_strain(sample, row, magnitude, restored, check.reference_label)
    return _check_outliers(check, row, model_row, model, shape)


def _check_outliers(
    check: ShapeCheck, row: int, model_row: int, model: _BlockModel, shape: FloatArray
) -> Finding | None:
    """Remove the worst landmark until none is an outlier, since each biases the others' tests."""
    present = ~np.isnan(shape[model.indices, 0])
    expected = check.expectation.expected[model_row].copy()
    thresholds, ratios = model.compute_thresholds(present), {}
    for _ in range(min(_MAX_OUTLIER_COUNT, present.sum() - _MIN_LANDMARK_COUNT + 1)):
        indices = model.indices[present]
        distribution = model.distribution.marginalize_landmarks(present)
        displacements = distribution.estimate_displacements(shape[None, indices])
        worst = int(displacements.ratios[0].argmax())
        offset, ratio = displacements.estimates[0, worst], float(displacements.ratios[0, worst])
        if ratio <= thresholds[present][worst]:
            break
        if np.linalg.norm(offset) > _MIN_DISPLACEMENT:
            ratios[indices[worst]] = ratio
            expected[indices[worst]] = shape[indices[worst]] - offset
        present[np.flatnonzero(present)[worst]] = False
    if not ratios:
        return None
    expected = check.expectation.to_specimen_frame(model_row, expected)
    outliers = np.array(sorted(ratios))
    return report_outliers(check.sample, row, outliers, max(ratios.values()), expected)
