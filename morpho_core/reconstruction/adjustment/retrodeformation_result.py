"""The settings and the result of retrodeformation."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_list
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.citations import BOOKSTEIN

from .result import Adjustment

COMPRESSION_CAVEAT = (
    "Symmetric compression cannot be seen this way: a specimen squashed from the side, the front "
    "or above is still symmetric, and stays squashed."
)


class RetrodeformationSettings(Settings):
    remove: Literal["all", "shear"] = declare_setting(
        "remove",
        "all",
        "Remove",
        "Removing bending makes the landmarks exactly symmetric, so natural asymmetry goes too.",
        labels={"all": "Shear and bending", "shear": "Uniform shear only"},
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Retrodeformation(Adjustment):
    """The result of `retrodeform`.

    Parameters
    ----------
    settings : RetrodeformationSettings
        What was removed.
    inputs : dict of str to str
        The hashes of the inputs, by role.
    warnings : tuple of str
        The specimens and landmarks that could not be used.
    before, sample : Sample
        The specimens as given, and as restored.
    adjusted_rows : ndarray of int
        The indices of the specimens that were restored.
    shear : ndarray of shape (specimens,)
        In degrees.
    asymmetry_before, asymmetry_after : ndarray of shape (specimens, landmarks)
        In the data's unit. NaN for landmarks that only followed the warp.
    reference_asymmetry : float or None
        The reference's mean asymmetry, as a fraction of the RMS radius.
    """

    kind: ClassVar[str] = "retrodeformation"

    settings: Annotated[RetrodeformationSettings, stored_as("settings")]
    shear: Annotated[FloatArray, stored_as("shear")]
    asymmetry_before: Annotated[FloatArray, stored_as("asymmetry_before")]
    asymmetry_after: Annotated[FloatArray, stored_as("asymmetry_after")]
    reference_asymmetry: Annotated[float | None, stored_as("usual_asymmetry")]

    def headline(self) -> str:
        rows, unit = self.adjusted_rows, self.sample.unit
        shear = f"{self.shear[rows].mean():.1f}°"
        moved = format_length(float(np.nanmean(self.movement[rows])), unit)
        if len(rows) > 1:
            return (
                f"{len(rows)} specimens retrodeformed; on average the shear was {shear} and "
                f"landmarks moved {moved}."
            )
        removed = "Bending and a shear" if self.settings.remove == "all" else "A shear"
        return f"{removed} of {shear} removed; landmarks moved {moved} on average."

    def explain_result(self) -> str:
        if self.reference_asymmetry is None:
            return COMPRESSION_CAVEAT
        before = float(np.nanmean(self.asymmetry_before[self.adjusted_rows]))
        radius = np.mean(
            [compute_rms_radius(self.before.coordinates[row]) for row in self.adjusted_rows]
        )
        natural = self.reference_asymmetry * float(radius)
        comparison = (
            f"The two sides differed by {format_length(before, self.sample.unit)}; in the "
            f"undistorted specimens, by {format_length(natural, self.sample.unit)}."
        )
        if before <= natural:
            comparison += " That is no more than natural asymmetry, so keep the original."
        return f"{comparison} {COMPRESSION_CAVEAT}"

    def tabulate_specimens(self) -> Table:
        length_titles = ("Asymmetry before", "Asymmetry after", "Mean movement")
        means = [
            np.nanmean(values[self.adjusted_rows], axis=1).tolist()
            for values in (self.asymmetry_before, self.asymmetry_after, self.movement)
        ]
        names = [self.sample.names[row] for row in self.adjusted_rows]
        used = np.isfinite(self.asymmetry_before[self.adjusted_rows]).sum(axis=1).tolist()
        return Table(
            "Specimens",
            (
                "Specimen",
                "Landmarks used",
                "Shear (degrees)",
                *(append_unit(title, self.sample.unit) for title in length_titles),
            ),
            list(zip(names, used, self.shear[self.adjusted_rows].tolist(), *means, strict=True)),
            [SelectionKey(name) for name in names],
        )

    def list_distinct_landmarks(self, specimen: int) -> list[int]:
        """List the midline landmarks that were used, and the first of each pair."""
        seconds = {second for _, second in self.sample.scheme.pairs or ()}
        used = np.flatnonzero(np.isfinite(self.asymmetry_before[specimen])).tolist()
        return [index for index in used if index not in seconds]

    def tabulate_asymmetry(self, specimen: int) -> Table:
        sample, indices = self.sample, self.list_distinct_landmarks(specimen)
        before, after = self.asymmetry_before[specimen], self.asymmetry_after[specimen]
        return Table(
            "Asymmetry",
            ("Landmark", append_unit("Before", sample.unit), append_unit("After", sample.unit)),
            [
                (sample.scheme.names[index], float(before[index]), float(after[index]))
                for index in indices
            ],
            [SelectionKey(sample.names[specimen], index) for index in indices],
        )

    def tables(self) -> list[Table]:
        if len(self.adjusted_rows) > 1:
            return [self.tabulate_specimens()]
        row = int(self.adjusted_rows[0])
        return [
            self.tabulate_specimens(),
            self.tabulate_asymmetry(row),
            self.tabulate_movement(row),
        ]

    def describe_procedure(self) -> str:
        rows = self.adjusted_rows
        names = format_list((self.sample.names[row] for row in rows), 3)
        is_used = np.isfinite(self.asymmetry_before[rows])
        used_counts = is_used.sum(axis=1)
        landmarks = f"{used_counts.min()}"
        if used_counts.max() > used_counts.min():
            landmarks += f" to {used_counts.max()}"
        sentences = [
            f"Bilateral symmetry was restored in {names}, from {landmarks} landmarks that were "
            "preserved on the midline or on both sides.",
            "Uniform shear was removed by the least strain, at constant "
            f"{'volume' if self.sample.dimensions == 3 else 'area'}, that set the lines between "
            "partners perpendicular to the midline.",
        ]
        if self.settings.remove == "all":
            sentences.append(
                "Bending was then removed by finding the symmetric configuration that was locally "
                "most rigid."
            )
        if followers := self._describe_followers():
            method = "the same strain"
            if self.settings.remove == "all":
                method = "a thin plate spline (Bookstein 1991)"
            sentences.append(f"{followers.capitalize()} followed by {method}.")
        sentences.append(
            "Symmetric compression cannot be detected by this method and was not corrected."
        )
        return " ".join(sentences)

    def _describe_followers(self) -> str:
        """Name what the warp moved without being fitted to it, or return "" if nothing."""
        rows, followers = self.adjusted_rows, []
        if self.sample.dimensions == 3 and any(self.sample.meshes[row] is not None for row in rows):
            followers.append("the surface" if len(rows) == 1 else "the surfaces")
        if (np.isnan(self.asymmetry_before[rows]) & ~self.before.missing[rows]).any():
            followers.append("the other landmarks")
        return " and ".join(followers)

    def list_citations(self) -> list[str]:
        uses_spline = self.settings.remove == "all" and self._describe_followers()
        return [BOOKSTEIN] if uses_spline else []


def compute_rms_radius(points: FloatArray) -> float:
    return float(np.sqrt(np.nanvar(points, axis=0).sum()))
