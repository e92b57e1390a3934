"""The result of fitting a shape model to a scan."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample, Status
from morpho_core.model.table import (
    UNSTATED_UNIT,
    Cell,
    SelectionKey,
    Table,
    append_unit,
    format_length,
    format_significant,
)
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.estimators.uncertainty import Uncertainty
from morpho_core.shape_models import citations
from morpho_core.shape_models.completion import Completion, join_patch
from morpho_core.shape_models.model import ShapeModel
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas

from .landmark_estimates import MIN_RELIABLE_TRIALS
from .settings import ShapeModelFitSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeModelFit(Result):
    """The result of `fit_shape_model`. Positions and lengths are in the scan's frame and unit.

    Attributes
    ----------
    sample : Sample
        The specimen with its scan, and each landmark observed, placed or estimated.
    landmarks : ndarray of shape (landmarks, 3)
        NaN only where neither the scan nor any reference has the landmark.
    preserved_mask : ndarray of bool, of shape (landmarks,)
        True on preserved bone.
    expected_error : ndarray of shape (landmarks,)
        The mean distance from the true position: 0 for a given landmark.
    patch, joined : Mesh
        The gap alone, which has no faces if there is none; and the completed surface.
    expected_patch_error : float
        The patch's expected mean distance from the true surface.
    area, volume : ndarray of shape (3,)
        The completed surface's estimate, and its 95% interval. The volume of an open one is NaN.
    pose_matrices : ndarray of shape (poses, 4, 4)
        From the scan to the model's `mean_mesh`, best first. There are several if it is ambiguous.
    """

    kind: ClassVar[str] = "shape-model-fit"

    settings: Annotated[ShapeModelFitSettings, stored_as("settings")]
    model: Annotated[ShapeModel, stored_as("model")]
    sample: Annotated[Sample, stored_as("sample")]
    scale_matrices: Annotated[FloatArray, stored_as("scale_matrices")]
    degrees_of_freedom: Annotated[float, stored_as("degrees_of_freedom")]
    completion: Annotated[Completion, stored_as("completion")]
    pose_matrices: Annotated[FloatArray, stored_as("pose_matrices")]
    pose_costs: Annotated[FloatArray, stored_as("pose_costs")]
    matched_fraction: Annotated[float, stored_as("matched_fraction")]
    residual: Annotated[float, stored_as("residual")]
    # A trial has the name of its reference, or "" if it hid a region of the scan itself.
    trial_names: Annotated[tuple[str, ...], stored_as("trial_names")]
    trial_errors: Annotated[FloatArray, stored_as("trial_errors")]
    used_landmark_count: Annotated[int, stored_as("used_landmark_count")]
    uses_bayesian_method: Annotated[bool, stored_as("uses_bayesian_method")]
    # The references that were left out because they have the scan's own surface.
    repeated_names: Annotated[tuple[str, ...], stored_as("repeated_names")] = ()

    @property
    def landmarks(self) -> FloatArray:
        return np.array(self.sample.coordinates[0])

    @property
    def preserved_mask(self) -> BoolArray:
        return np.array(self.sample.preserved_mask[0])

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self.scale_matrices, np.array(self.degrees_of_freedom))

    @property
    def expected_error(self) -> FloatArray:
        return np.where(self.sample.missing[0], np.nan, self.uncertainty.compute_expected_errors())

    def inside(self, points: Sample | ArrayLike, level: float = 0.95) -> BoolArray:
        """Test whether each point lies in its landmark's credible ellipsoid.

        Parameters
        ----------
        points : Sample or array shaped like `landmarks`
            Positions in the scan's frame and unit.
        level : float, default 0.95
            The probability that an ellipsoid holds the true position.

        Returns
        -------
        array of bool, of shape (landmarks,)
        """
        positions = (
            points.coordinates[0] if isinstance(points, Sample) else np.asarray(points, float)
        )
        if positions.shape[-2:] != self.landmarks.shape:
            raise MorphoError(
                f"`points` has the shape {positions.shape}; expected {self.landmarks.shape}, with "
                "a point for every landmark."
            )
        return self.uncertainty.contains_offsets(positions - self.landmarks, level)

    @property
    def bone(self) -> Mesh:
        mesh = self.sample.meshes[0]
        assert mesh is not None
        return mesh

    @property
    def patch(self) -> Mesh:
        return self.completion.patch

    @property
    def joined(self) -> Mesh:
        completion = self.completion
        return join_patch(self.bone, self.patch, completion.scan_indices, completion.fracture_faces)

    @property
    def expected_patch_error(self) -> float:
        return self.completion.expected_error

    @property
    def plausible_patches(self) -> list[Mesh]:
        """Draws from the calibrated posterior, each sewn to the same edge as `patch`."""
        vertices = self.patch.vertices
        return [replace(self.patch, vertices=vertices + draw) for draw in self.completion.draws]

    @property
    def area(self) -> FloatArray:
        return self.completion.area

    @property
    def volume(self) -> FloatArray:
        return self.completion.volume

    @property
    def pose_matrix(self) -> FloatArray:
        """The entry of `pose_matrices` that was used."""
        matrix: FloatArray = self.pose_matrices[self.settings.pose - 1]
        return matrix

    @property
    def reflected(self) -> bool:
        return bool(np.linalg.det(self.pose_matrix) < 0)

    @property
    def has_gap(self) -> bool:
        return len(self.patch.faces) > 0

    @property
    def filled_fraction(self) -> float:
        """The patch's fraction of the completed surface's area."""
        return float(compute_face_areas(self.patch).sum() / self.area[0])

    @property
    def unit(self) -> str:
        return self.sample.unit or self.bone.unit

    def build_completed_specimen(self) -> Sample:
        """Return the specimen with the joined surface, and a note that part of it is not bone."""
        note, joined = f"Part of the surface is reconstructed: {self.headline()}", self.joined
        completed = self.sample.with_mesh(0, replace(joined, notes=(*joined.notes, note)))
        return replace(completed, notes=(*completed.notes, note))

    def _count_landmarks(self, status: Status) -> int:
        return int((self.sample.status == status).sum())

    def headline(self) -> str:
        if not self.has_gap:
            return f"No gap was found in {self.sample.names[0]}."
        return (
            f"{format_significant(100 * self.filled_fraction)}% of the surface was filled, with an "
            f"expected error of {format_length(self.expected_patch_error, self.unit)}."
        )

    def explain_result(self) -> str:
        clauses = []
        for status, verb in ((Status.PLACED, "placed on bone"), (Status.ESTIMATED, "estimated")):
            if (mask := self.sample.status[0] == status).any():
                error = format_length(float(self.expected_error[mask].mean()), self.unit)
                clauses.append(
                    f"{format_count(int(mask.sum()), 'landmark')} {verb} (error {error})"
                )
        sentences = ["; ".join(clauses) + "."] if clauses else []
        if not len(self.model.scheme):
            sentences.append("Digitise one reference to get landmarks too.")
        if not self.has_gap:
            sentences.append("If a break or plaster closes a gap, brush it out and run again.")
        elif sum(map(bool, self.trial_names)) < MIN_RELIABLE_TRIALS:
            sentences.append("With so few references, the errors are only a guide.")
        return " ".join(sentences)

    def tabulate_landmarks(self) -> Table:
        sample, errors, rows = self.sample, self.expected_error, []
        for index, name in enumerate(sample.scheme.names):
            values = [*sample.coordinates[0, index].tolist(), float(errors[index])]
            cells: list[Cell] = [None if np.isnan(value) else value for value in values]
            rows.append([name, Status(sample.status[0, index]).name.capitalize(), *cells])
        columns = ["Landmark", "Status", "x", "y", "z", append_unit("Expected error", self.unit)]
        keys = [SelectionKey(sample.names[0], index) for index in range(len(rows))]
        return Table("Landmarks", columns, rows, keys)

    def tabulate_trials(self) -> Table:
        rows = [
            (name or f"Hidden region {number}", float(error))
            for number, (name, error) in enumerate(
                zip(self.trial_names, self.trial_errors, strict=True), 1
            )
        ]
        return Table("Error trials", ["Trial", append_unit("Patch error", self.unit)], rows)

    def tabulate_surface(self) -> Table:
        unit = self.unit or UNSTATED_UNIT
        intervals = {
            f"Completed area ({unit}²)": self.area,
            f"Enclosed volume ({unit}³)": self.volume,
        }
        rows: list[list[Cell]] = [
            [title, *values.tolist()] for title, values in intervals.items() if values[0] > 0
        ]
        estimates = {
            "Part filled (%)": 100 * self.filled_fraction,
            append_unit("Expected error of the patch", self.unit): self.expected_patch_error,
            append_unit("Residual on preserved bone", self.unit): self.residual,
            "Part of the scan that matches (%)": 100 * self.matched_fraction,
        }
        rows += [[title, value, None, None] for title, value in estimates.items()]
        return Table("Surface", ["Quantity", "Estimate", "2.5%", "97.5%"], rows)

    def tables(self) -> list[Table]:
        tables = [self.tabulate_landmarks()] if self.sample.landmark_count else []
        tables.append(self.tabulate_surface())
        if self.has_gap:
            tables.append(self.tabulate_trials())
        return [*tables, self.model.tabulate_references()]

    def describe_procedure(self) -> str:
        posing = "a search from random poses"
        if self.used_landmark_count > 2:
            posing = f"its {self.used_landmark_count} digitised landmarks"
        elif self.settings.point_pairs:
            posing = f"{len(self.settings.point_pairs) // 6} points matched to the mean shape"
        if len(self.pose_costs) > 1:
            posing += (
                f" (pose {self.settings.pose} of {len(self.pose_costs)} that fitted similarly)"
            )
        sentences = [
            self.model.describe_references(),
            f"{self.sample.names[0]} was {'reflected, and ' * self.reflected}posed by {posing}. "
            "The model, augmented with smooth deformations "
            f"{'that favour bilateral symmetry ' * self.model.is_symmetric}(Lüthi et al. 2018), "
            f"was fitted one way with robust weights, and matched {self.matched_fraction:.0%} of "
            "the scan.",
        ]
        if self.repeated_names:
            sentences.insert(
                1,
                f"The model excluded {format_list(self.repeated_names)}, recognised by its "
                "surface as the specimen itself.",
            )
        placed_count = self._count_landmarks(Status.PLACED)
        estimated_count = self._count_landmarks(Status.ESTIMATED)
        if placed_count or estimated_count:
            sentences.append(
                f"The fit placed {format_count(placed_count, 'landmark')} on preserved bone, and "
                f"estimated {estimated_count}."
            )
        if self.uses_bayesian_method:
            sentences.append(
                "The estimates were averaged with a Bayesian estimate from the digitised landmarks."
            )
        if self.has_gap:
            sentences.append(
                f"The part over the gap, {format_significant(100 * self.filled_fraction)}% of the "
                "completed surface, was sewn to the bone, of which no vertex was moved."
            )
        if fracture_count := len(self.completion.fracture_faces):
            sentences.append(f"It replaced {format_count(fracture_count, 'triangle')} of breaks.")
        trial_count = len(self.trial_names)
        if any(self.trial_names):
            sentences.append(
                f"Errors were calibrated on {format_count(trial_count, 'reference')}, each "
                f"{'given the same gap and ' * self.has_gap}fitted without its own individual."
            )
        else:
            sentences.append(
                f"Errors were calibrated by hiding {format_count(trial_count, 'region')} of the "
                "preserved bone in turn, and were at least the jackknife error of the gap's "
                "position."
            )
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return [citations.LUETHI]
