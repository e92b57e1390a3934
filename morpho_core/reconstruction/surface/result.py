"""The settings and the result of surface completion."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import (
    UNSTATED_UNIT,
    Cell,
    Table,
    append_unit,
    format_length,
    format_significant,
)
from morpho_core.model.versioning import stored_as
from morpho_core.shape_models.completion import join_patch
from morpho_core.surfaces.geometry import mesh_geometry

from .patch import GapFilling


class SurfaceCompletionSettings(Settings):
    mirror: bool = declare_setting(
        "mirror",
        False,
        "Use its own mirror image",
        "Fill the gap from the specimen's other side, even though a reference is chosen. Where "
        "that side is preserved and undistorted, it is the best reference there is.",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SurfaceCompletion(Result):
    """`specimen` is the damaged one. `reference_name` is empty if its mirror image was used.

    `estimates_used` of the `landmarks_used` were estimates; `None` if that was not recorded.
    """

    kind: ClassVar[str] = "surface-completion"

    settings: Annotated[SurfaceCompletionSettings, stored_as("settings")]
    specimen: Annotated[Sample, stored_as("specimen")]
    reference_name: Annotated[str, stored_as("reference_name")]
    landmarks_used: Annotated[int, stored_as("landmarks_used")]
    filling: Annotated[GapFilling, stored_as("filling")]
    estimates_used: Annotated[int | None, stored_as("estimates_used")] = None

    @property
    def bone(self) -> Mesh:
        mesh = self.specimen.meshes[0]
        assert mesh is not None
        return mesh

    @property
    def patch(self) -> Mesh:
        """The gap alone, in the bone's frame. It has no faces if no gap was found."""
        return self.filling.patch

    @property
    def reflected(self) -> bool:
        return self.filling.reflected

    @property
    def joined(self) -> Mesh:
        """The bone's vertices and faces, less those that close a break, and then the patch's."""
        filling = self.filling
        return join_patch(self.bone, self.patch, filling.scan_indices, filling.fracture_faces)

    def build_completed_specimen(self) -> Sample:
        """Return the specimen with the joined surface, and a note that part of it is not bone."""
        note = f"Part of the surface is reconstructed: {self.headline()}"
        joined = self.joined
        completed = self.specimen.with_mesh(0, replace(joined, notes=(*joined.notes, note)))
        return replace(completed, notes=(*completed.notes, note))

    @property
    def filled_fraction(self) -> float:
        """The patch's fraction of the completed surface's area."""
        return _compute_area(self.patch) / (_compute_area(self.patch) + _compute_area(self.bone))

    @property
    def depths(self) -> FloatArray:
        """The distance from each vertex of the patch to the nearest preserved bone."""
        return self.filling.depths

    @property
    def expected_patch_error(self) -> float:
        """The patch's expected mean distance from the true surface. NaN in version 0.1.0."""
        errors = self.filling.vertex_errors
        if errors is None:
            return np.nan
        return float(errors.mean()) if len(errors) else 0.0

    def _describe_source(self) -> str:
        if not self.reference_name:
            return "its own mirror image"
        if self.reflected:
            return f"{self.reference_name}, reflected as it is from the other side"
        return self.reference_name

    def _format_length(self, value: float) -> str:
        return format_length(value, self.specimen.unit or self.bone.unit)

    def headline(self) -> str:
        source = self._describe_source()
        if not len(self.patch.faces):
            return f"No gap was found in {self.specimen.names[0]} against {source}."
        percentage = format_significant(100 * self.filled_fraction)
        return f"{percentage}% of the surface filled from {source}."

    def explain_result(self) -> str:
        if not len(self.patch.faces):
            return "If a break or plaster closes the gap, brush it out and run again."
        if self.filling.vertex_errors is not None:
            return (
                f"Expect a mean error of about {self._format_length(self.expected_patch_error)}, "
                "as measured by hiding parts of the preserved bone."
            )
        residual = self._format_length(self.filling.landmark_residual)
        return (
            f"The reference differs from the preserved bone by {residual} on average. Expect an "
            "error of that order, growing away from the seam."
        )

    def tables(self) -> list[Table]:
        unit, filling = self.specimen.unit or self.bone.unit, self.filling
        rows: list[tuple[str, Cell]] = [
            ("Reference", self._describe_source()),
            ("Landmarks used", self.landmarks_used),
            (f"Area of the patch ({unit or UNSTATED_UNIT}²)", _compute_area(self.patch)),
            ("Part of the surface (%)", 100 * self.filled_fraction),
            (append_unit("Farthest from preserved bone", unit), float(self.depths.max(initial=0))),
            (append_unit("Mean residual by landmarks alone", unit), filling.landmark_residual),
            (append_unit("Median residual once fitted", unit), filling.surface_residual),
        ]
        if filling.vertex_errors is not None:
            rows.append((append_unit("Expected error", unit), self.expected_patch_error))
        return [Table("Patch", ["Quantity", "Value"], rows)]

    def describe_procedure(self) -> str:
        landmarks = format_count(self.landmarks_used, "landmark")
        if self.estimates_used:
            landmarks += f" ({self.estimates_used} of them estimated, and given less weight)"
        elif self.estimates_used is None and self.specimen.estimated_mask.any():
            landmarks += f" (the specimen had {self.specimen.estimated_mask.sum()} estimated ones)"
        outcome = "It showed no gap."
        if len(self.patch.faces):
            outcome = (
                f"Only the part over the gap, {format_significant(100 * self.filled_fraction)}% "
                "of the completed surface, was kept and joined to the bone. No original vertex "
                "was moved."
            )
            if self.filling.vertex_errors is not None:
                outcome += " Its error was calibrated by hiding regions of the preserved bone."
        return (
            f"The surface of {self.specimen.names[0]} was completed from "
            f"{self._describe_source()}, placed by {landmarks}. The reference was then fitted to "
            "the preserved bone by iterated closest-point matching under a Gaussian-process "
            "(Matérn) displacement, which brought it from a mean distance of "
            f"{self._format_length(self.filling.landmark_residual)} to a median of "
            f"{self._format_length(self.filling.surface_residual)}. {outcome}"
        )


def _compute_area(mesh: Mesh) -> float:
    return float(np.nansum(mesh_geometry.compute_face_areas(mesh)))
