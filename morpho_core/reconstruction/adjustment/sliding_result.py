"""The settings and the result of sliding semilandmarks."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import format_count
from morpho_core.model.scheme import find_semilandmarks
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.citations import BOOKSTEIN

from .result import Adjustment


class SlidingSettings(Settings):
    missing: Literal["lost", "unplaced"] = declare_setting(
        "missing",
        "lost",
        "Missing surface points",
        "Where the bone is lost, they are estimated in the gap. If you placed them on one specimen "
        "only, they can be placed on each of the others' scans.",
        labels={"lost": "The bone is lost", "unplaced": "Place them on the scan"},
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Sliding(Adjustment):
    """The result of `slide`.

    Parameters
    ----------
    settings : SlidingSettings
        How missing surface points were treated.
    inputs : dict of str to str
        The hashes of the inputs, by role.
    warnings : tuple of str
        The specimens that failed, did not converge, or had points off their scan.
    before, sample : Sample
        The specimens as given, and as slid.
    adjusted_rows : ndarray of int
        The indices of the specimens that were slid.
    energy_before, energy_after : ndarray of shape (specimens,)
        The bending energy from the target, at unit centroid size.
    reference_size, own_mean_size : int
        The number of reference specimens, or of the sample's own, whose mean was the target.
    projected_mask : ndarray of shape (specimens, landmarks), optional
        True where a semilandmark was projected onto the scan. `None` in a result of format 1,
        whose estimated landmarks were slid like observed ones and never projected.
    """

    kind: ClassVar[str] = "sliding"

    settings: Annotated[SlidingSettings, stored_as("settings")]
    energy_before: Annotated[FloatArray, stored_as("energy_before")]
    energy_after: Annotated[FloatArray, stored_as("energy_after")]
    reference_size: Annotated[int, stored_as("reference_size")]
    own_mean_size: Annotated[int, stored_as("own_mean_size")] = 0
    projected_mask: Annotated[BoolArray | None, stored_as("projected")] = None

    def headline(self) -> str:
        sliding = np.logical_or(*find_semilandmarks(self.sample.scheme))
        moved = self.movement[self.adjusted_rows][:, sliding]
        text = f"{format_count(int(sliding.sum()), 'semilandmark')} slid"
        if np.isfinite(moved).any():
            text += f" {format_length(float(np.nanmean(moved)), self.sample.unit)} on average"
        text += f" in {format_count(len(self.adjusted_rows), 'specimen')}"
        before = self.energy_before[self.adjusted_rows].sum()
        after = self.energy_after[self.adjusted_rows].sum()
        if after < before:
            text += f"; bending energy fell by {1 - after / before:.0%}"
        return f"{text}."

    def explain_result(self) -> str:
        estimated_count = int((self.before.missing & self.sample.estimated_mask).sum())
        if not estimated_count:
            return "Choose Use as a sample to analyse the slid landmarks."
        return (
            f"The spline also estimated {format_count(estimated_count, 'missing point')}, with no "
            "estimate of error. For one, use Reconstruct landmarks on the slid sample."
        )

    def tabulate_specimens(self) -> Table:
        sliding = np.logical_or(*find_semilandmarks(self.sample.scheme))
        names = [self.sample.names[row] for row in self.adjusted_rows]
        rows = []
        for name, row in zip(names, self.adjusted_rows, strict=True):
            moved = self.movement[row, sliding & ~self.before.missing[row]]
            summary = (float(moved.mean()), float(moved.max())) if len(moved) else (None, None)
            energies = float(self.energy_before[row]), float(self.energy_after[row])
            rows.append((name, *energies, *summary, int(self.before.missing[row].sum())))
        slides = (append_unit(title, self.sample.unit) for title in ("Mean slide", "Longest slide"))
        columns = ("Specimen", "Bending energy before", "Bending energy after", *slides, "Missing")
        return Table("Specimens", columns, rows, [SelectionKey(name) for name in names])

    def tables(self) -> list[Table]:
        return [self.tabulate_specimens()]

    def describe_procedure(self) -> str:
        on_curve, on_surface = find_semilandmarks(self.sample.scheme)
        counts = {"curve": int(on_curve.sum()), "surface": int(on_surface.sum())}
        kinds = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        verb = "semilandmark was" if sum(counts.values()) == 1 else "semilandmarks were"
        sentences = [
            f"In {format_count(len(self.adjusted_rows), 'specimen')}, {kinds} {verb} slid to "
            "minimise the bending energy of the thin plate spline (Bookstein 1991) from "
            f"{self._describe_target()}."
        ]
        if on_curve.any():
            sentences.append("Curve points moved on cubic splines through their initial positions.")
        sentences += self._describe_projection() + self._describe_estimates()
        return " ".join(sentences)

    def _describe_target(self) -> str:
        if self.reference_size == 1:
            return "one reference specimen"
        if self.reference_size:
            return f"the Procrustes mean of {self.reference_size:,} reference specimens"
        size = self.own_mean_size or int(self.before.complete.sum())
        if size == 1:
            return "the only complete specimen"
        return f"the Procrustes mean of {size:,} complete specimens, recomputed once after sliding"

    def _describe_projection(self) -> list[str]:
        rows = self.adjusted_rows
        on_curve, on_surface = find_semilandmarks(self.sample.scheme)
        sentences = []
        if self.projected_mask is None:
            has_scan = np.array([self.sample.meshes[row] is not None for row in rows])
            has_scan &= self.sample.dimensions == 3
            projected = self.sample.observed_mask[rows] & has_scan[:, None]
            constrained = ~self.before.missing[rows]
            if has_scan.any():
                sentences.append(
                    "Observed semilandmarks close to the scan were projected onto it in "
                    f"{format_count(int(has_scan.sum()), 'specimen')}; estimated ones were not."
                )
        else:
            projected = self.projected_mask[rows]
            constrained = self.sample.preserved_mask[rows] & (on_curve | on_surface)
            if projected.any():
                extent = (
                    "All" if (projected == constrained).all() else f"{projected.sum():,} of the"
                )
                sentences.append(
                    f"{extent} {constrained.sum():,} semilandmarks on preserved bone were "
                    "projected onto their scans."
                )
        if (constrained & on_surface & ~projected).any():
            subject = "The other surface points" if sentences else "Surface points"
            sentences.append(f"{subject} moved on quadrics fitted to their neighbours.")
        return sentences

    def _describe_estimates(self) -> list[str]:
        rows, sentences = self.adjusted_rows, []
        was_missing = self.before.missing[rows]
        if placed_count := int((was_missing & self.sample.preserved_mask[rows]).sum()):
            sentences.append(
                f"Before sliding, the same spline placed "
                f"{format_count(placed_count, 'surface point')} on the scans."
            )
        if estimated_count := int((was_missing & self.sample.estimated_mask[rows]).sum()):
            sentences.append(
                f"The same spline estimated {format_count(estimated_count, 'missing point')}."
            )
        if earlier_count := int(self.before.estimated_mask[rows].sum()):
            role = "did not constrain the sliding"
            if self.projected_mask is None:
                role = "constrained the sliding as observed ones did"
            sentences.append(f"{format_count(earlier_count, 'earlier estimate')} {role}.")
        return sentences

    def list_citations(self) -> list[str]:
        return [BOOKSTEIN]
