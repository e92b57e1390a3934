"""Gross errors of shape: reflection, wrong landmark order and distant outliers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from morpho_core.landmarks.robust_fit import (
    MIN_LANDMARKS_FOR_OUTLIERS,
    compute_norms,
    compute_robust_loss,
    fit_with_reflection,
    negate_x,
)
from morpho_core.landmarks.symmetry import find_pairs
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_list
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme, get_partner_indices
from morpho_core.model.table import format_length

from .expectation import ShapeExpectation
from .reordering import find_better_order, find_global_order
from .repairs import Finding, Repair, build_exclusion, build_reflection

# In tolerances: a landmark's typical distance from its expected position.
_OUTLIER_THRESHOLD = 7.5
# A specimen is unlike the rest above this atypicality, if its median residual also exceeds this
# fraction of its radius.
MAX_ATYPICALITY = 3.0
_MAX_MEDIAN_DISTANCE = 0.3
_MAX_SYMMETRY_LOSS = 0.2
_MAX_LANDMARKS_TO_PAIR = 2500


def find_side_partners(shape: FloatArray, scheme: Scheme) -> IntArray | None:
    """Return each landmark's partner, if swapping partners reflects `shape`, or else `None`."""
    pairs = scheme.pairs
    if pairs is None and len(shape) <= _MAX_LANDMARKS_TO_PAIR and not np.isnan(shape).any():
        pairs = find_pairs(shape, scheme.names)
    if not pairs:
        return None
    partner = get_partner_indices(pairs, len(shape))
    if (~np.isnan(shape + shape[partner])[:, 0]).sum() < MIN_LANDMARKS_FOR_OUTLIERS:
        return partner
    shape = shape - np.nanmean(shape, axis=0)
    shape /= np.sqrt(np.nanmean(compute_norms(shape) ** 2))
    image = fit_with_reflection(negate_x(shape[None, partner]), shape)[0]
    return partner if compute_robust_loss(image, shape)[0] < _MAX_SYMMETRY_LOSS else None


def build_side_swap(specimen: str, partner: IntArray) -> Repair:
    return Repair("Swap left and right", specimen, order=tuple(partner.tolist()))


def report_outliers(
    sample: Sample, row: int, indices: IntArray, ratio: float, expected: FloatArray
) -> Finding:
    """Report landmarks at up to `ratio` times the typical distance from `expected`."""
    name, landmarks = sample.names[row], tuple(indices.tolist())
    distance = compute_norms(sample.coordinates[row, indices] - expected[indices]).max()
    names = format_list(sample.scheme.names[index] for index in landmarks)
    subject = f"Landmarks {names} lie up to" if len(indices) > 1 else f"Landmark {names} lies"
    message = (
        f"{subject} {format_length(float(distance), sample.unit)} from the expected position, "
        f"{ratio:,.0f} times as far as is usual."
    )
    repair = Repair("Mark missing", name, mark_missing=landmarks)
    return Finding("wild", name, message, (repair,), landmarks, expected)


@dataclass(frozen=True)
class ShapeCheck:
    """`reference_label` describes, for messages, what the specimens are compared with."""

    sample: Sample
    expectation: ShapeExpectation
    reference_label: str

    @cached_property
    def partner(self) -> IntArray | None:
        return find_side_partners(self.expectation.template, self.sample.scheme)

    def check_specimen(self, row: int, model_row: int) -> Iterator[Finding]:
        """Check `row` of the sample, which is `model_row` of the expectation."""
        model = self.expectation
        points, expected = model.fitted[model_row], model.expected[model_row]
        tolerances = model.tolerances[model_row]
        distances = compute_norms(points - expected)
        has_enough_landmarks = np.sum(~np.isnan(distances)) >= MIN_LANDMARKS_FOR_OUTLIERS
        if (
            has_enough_landmarks
            and model.atypicality[model_row] > MAX_ATYPICALITY
            and np.nanmedian(distances) > _MAX_MEDIAN_DISTANCE
        ):
            yield self._check_global_order(row) or replace(
                self._report_dissimilarity(row), expected=model.to_specimen_frame(model_row)
            )
            return
        if model.reflected[model_row]:
            yield replace(self._report_reflection(row), expected=model.to_specimen_frame(model_row))
        if not has_enough_landmarks:
            return
        order = find_better_order(points, expected, tolerances)
        is_in_order = order == np.arange(len(order))
        if not is_in_order.all():
            yield self._report_order(row, order, model.to_specimen_frame(model_row))
        ratios = distances / tolerances
        if len(indices := np.flatnonzero((ratios > _OUTLIER_THRESHOLD) & is_in_order)):
            ratio = float(ratios[indices].max())
            yield report_outliers(
                self.sample, row, indices, ratio, model.to_specimen_frame(model_row)
            )

    def _report_reflection(self, row: int) -> Finding:
        name, mirror = self.sample.names[row], build_reflection(self.sample, row)
        message = f"It is a mirror image of {self.reference_label}"
        if self.partner is None:
            reason = "it may be from the other side, face the other way, or have an axis reversed"
            return Finding("mirrored", name, f"{message}: {reason}.", (mirror,))
        message += (
            ": either left and right were confused in digitising, or an axis is reversed. "
            "The two repairs differ only in which side its asymmetry is on."
        )
        return Finding("mirrored", name, message, (mirror, build_side_swap(name, self.partner)))

    def _report_order(self, row: int, order: IntArray, expected: FloatArray | None) -> Finding:
        name, names = self.sample.names[row], self.sample.scheme.names
        moved = np.flatnonzero(order != np.arange(len(order)))
        repair = Repair("Put them in order", name, order=tuple(order.tolist()))
        moved_names = format_list(names[index] for index in moved)
        message = f"Landmarks {moved_names} are out of order: each lies in another's position."
        finding = Finding("order", name, message, (repair,), tuple(moved.tolist()), expected)
        if len(present := moved[~self.sample.missing[row, moved]]) == 1 and len(moved) == 2:
            (index,) = present.tolist()
            missing_name = names[order[index]]
            repairs = (
                Repair("Mark missing", name, mark_missing=(index,)),
                replace(repair, title=f"Make it {missing_name}"),
            )
            message = (
                f"Landmark {names[index]} lies where the missing landmark {missing_name} is "
                "expected."
            )
            return replace(finding, message=message, repairs=repairs)
        if (order[order[moved]] != moved).any():
            return finding
        pairs = format_list(
            f"{names[index]} ↔ {names[order[index]]}" for index in moved if index < order[index]
        )
        are_sides = self.partner is not None and (self.partner[moved] == order[moved]).all()
        return replace(
            finding,
            fault="sides" if are_sides else "order",
            message=f"{'Left and right' if are_sides else 'Landmarks'} are swapped: {pairs}.",
            repairs=(replace(repair, title="Swap them back"),),
        )

    def _check_global_order(self, row: int) -> Finding | None:
        points, template = self.sample.coordinates[row], self.expectation.template
        if (order := find_global_order(points, template)) is None:
            return None
        distances = compute_norms(
            fit_with_reflection(points[None, order], template)[0][0] - template
        )
        if (
            np.median(distances) < _MAX_MEDIAN_DISTANCE / 2
            and distances.max() < 2 * _MAX_MEDIAN_DISTANCE
        ):
            return self._report_order(row, order, None)
        return None

    def _report_dissimilarity(self, row: int) -> Finding:
        name = self.sample.names[row]
        message = (
            f"Its shape is nothing like that of {self.reference_label}. It may be another bone, "
            "follow another list of landmarks, or have been read with its columns in the wrong "
            "order."
        )
        return Finding("unlike", name, message, (build_exclusion(name),))
