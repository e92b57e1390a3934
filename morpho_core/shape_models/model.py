"""A statistical shape model: registered surfaces, their mean and their principal components."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.result import Result
from morpho_core.model.scheme import Scheme
from morpho_core.model.table import Cell, SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.registration.nonrigid.deformation_fit import DeformationPrior
from morpho_core.registration.nonrigid.open_surface import OpenSurface
from morpho_core.registration.nonrigid.template import Template
from morpho_core.surfaces.geometry.mesh_geometry import find_twins

from . import citations
from .landmark_anchors import LandmarkAnchors, compute_robust_mean
from .model_quality import (
    MAX_COMPONENT_COUNT,
    ModelQuality,
    compute_component_weights,
    compute_model_quality,
)
from .settings import ShapeModelSettings

FIT_MODE_COUNT = 250
_ANALYSIS_POINT_COUNT = 2000
# The smooth modes' initial amplitude, when components explain the rest of the variation.
_RESIDUAL_AMPLITUDE = 0.5
REGISTRATION_PROCEDURE = (
    "Each scan was posed by iterated closest points from random starts, and the template was "
    "deformed onto it under a multiscale Gaussian-process (Matérn) prior, matching points by "
    "position and normal (Lüthi et al. 2018)."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeModel(Result):
    """A statistical model of a whole bone's surface, from `build_shape_model`.

    Attributes
    ----------
    names : tuple of str
        The references in the model.
    exclusions : dict of str to str
        The reason for which each other specimen was left out.
    mean_mesh : Mesh
        The mean surface, at the references' mean size.
    components : ndarray of shape (components, vertices, 3)
        The displacement of `mean_mesh` by one standard deviation of each component.
    compactness, generalisation, specificity : ndarray of shape (components,)
        With 1, 2, ... components: the fraction of the variance, the mean distance of a left-out
        individual from its projection, and that of a random shape from the nearest reference.
    """

    kind: ClassVar[str] = "shape-model"

    settings: Annotated[ShapeModelSettings, stored_as("settings")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    individuals: Annotated[tuple[str, ...], stored_as("individuals")]
    template_name: Annotated[str, stored_as("template_name")]
    exclusions: Annotated[dict[str, str], stored_as("exclusions")]
    faces: Annotated[IntArray, stored_as("faces")]
    is_symmetric: Annotated[bool, stored_as("symmetric")]
    # For each reference, in the template's frame: the registered vertices, points of its own scan
    # with their normals, that scan's area and volume, and its digitised landmarks. `sizes` are that
    # frame's unit in the scans'.
    shapes: Annotated[FloatArray, stored_as("shapes")]
    scan_points: Annotated[FloatArray, stored_as("scan_points")]
    scan_measures: Annotated[FloatArray, stored_as("scan_measures")]
    landmarks: Annotated[FloatArray, stored_as("landmarks")]
    sizes: Annotated[FloatArray, stored_as("sizes")]
    residuals: Annotated[FloatArray, stored_as("residuals")]
    pose_costs: Annotated[FloatArray, stored_as("pose_costs")]
    reflected_mask: Annotated[BoolArray, stored_as("reflected")]
    anchors: Annotated[LandmarkAnchors, stored_as("anchors")]
    scheme: Annotated[Scheme, stored_as("scheme")]
    unit: Annotated[str, stored_as("unit")]

    @cached_property
    def template(self) -> Template:
        """The mean shape, prepared for fitting."""
        mesh = Mesh(self.shapes.mean(axis=0, dtype=np.float64), self.faces)
        return Template(OpenSurface(mesh, find_twins(mesh)), self.is_symmetric, FIT_MODE_COUNT)

    @property
    def size(self) -> float:
        """The template's unit of length in the references' unit."""
        return float(np.median(self.sizes))

    @property
    def expected_scale(self) -> float:
        """The scale from a typical scan to the template."""
        return 1 / self.size

    @property
    def mean_mesh(self) -> Mesh:
        mesh = self.template.surface.mesh
        return replace(mesh, vertices=self.size * mesh.vertices, name="Mean shape", unit=self.unit)

    @cached_property
    def components(self) -> FloatArray:
        return self.size * self._compute_components(np.ones(len(self.names), bool))

    @cached_property
    def landmark_offsets(self) -> FloatArray:
        """(references, landmarks, 3): from each anchor to the digitised landmark, or NaN."""
        return self.landmarks - self.anchors.interpolate_positions(self.shapes)

    @property
    def mean_landmarks(self) -> FloatArray:
        """The landmarks on `mean_mesh`: NaN for those that no reference has."""
        positions = self.anchors.interpolate_positions(self.template.vertices)
        return self.size * (positions + compute_robust_mean(self.landmark_offsets))

    @property
    def compactness(self) -> FloatArray:
        return self._quality.compactness

    @property
    def generalisation(self) -> FloatArray:
        return self.size * self._quality.generalisation

    @property
    def specificity(self) -> FloatArray:
        return self.size * self._quality.specificity

    @cached_property
    def individual_indices(self) -> IntArray:
        indices: IntArray = np.unique(self.individuals, return_inverse=True)[1]
        return indices

    def select_references(self, mask: BoolArray) -> ShapeModel:
        """Return the model of the references in `mask`, without registering them again."""
        return replace(
            self,
            names=tuple(compress(self.names, mask)),
            individuals=tuple(compress(self.individuals, mask)),
            shapes=self.shapes[mask],
            scan_points=self.scan_points[mask],
            scan_measures=self.scan_measures[mask],
            landmarks=self.landmarks[mask],
            sizes=self.sizes[mask],
            residuals=self.residuals[mask],
            pose_costs=self.pose_costs[mask],
            reflected_mask=self.reflected_mask[mask],
        )

    def create_prior(self, reference_mask: BoolArray | None = None) -> DeformationPrior:
        """Return the prior for a fit: from all references, or from those in `reference_mask`."""
        mask = np.ones(len(self.names), bool) if reference_mask is None else reference_mask
        weights = (mask / mask.sum()).astype(np.float32)
        mean_offsets = np.tensordot(weights, self.shapes, 1) - self.template.vertices
        components = self._compute_components(mask)
        amplitude = _RESIDUAL_AMPLITUDE if len(components) > 2 else 1.0
        return DeformationPrior(self.template, components, mean_offsets, amplitude, True)

    @cached_property
    def _analysis_points(self) -> FloatArray:
        """(references, points, 3), uniform by area so that the meshing does not weight the PCA."""
        samples = self.template.samples[:_ANALYSIS_POINT_COUNT]
        return np.array([samples.evaluate_points(shape).positions for shape in self.shapes])

    @cached_property
    def _quality(self) -> ModelQuality:
        return compute_model_quality(self._analysis_points, self.individual_indices)

    def _compute_components(self, mask: BoolArray) -> FloatArray:
        retained = compute_component_weights(self._analysis_points[mask])[1][:MAX_COMPONENT_COUNT]
        weights = np.zeros((len(retained), len(mask)), np.float32)
        weights[:, mask] = retained
        # Each row of weights sums to zero, so the mean cancels.
        return np.tensordot(weights, self.shapes, 1)

    def headline(self) -> str:
        text = f"A shape model of {format_count(len(self.names), 'scan')}"
        if not len(self.compactness):
            return f"{text}, with no variation of its own."
        count = min(int(np.searchsorted(self.compactness, 0.9)) + 1, len(self.compactness))
        fraction = self.compactness[count - 1]
        verb = "holds" if count == 1 else "hold"
        return f"{text}: {format_count(count, 'component')} {verb} {fraction:.0%} of the variance."

    def explain_result(self) -> str:
        if not np.isfinite(self.generalisation).any():
            return "With so few references, a fit relies on smooth bending of their mean."
        error = format_length(float(self.generalisation[-1]), self.unit)
        return f"Its components reproduce a left-out individual to {error} on average."

    def tabulate_quality(self) -> Table:
        columns = ["Components", "Variance (%)"]
        columns += [append_unit(title, self.unit) for title in ("Generalisation", "Specificity")]
        values = zip(self.compactness, self.generalisation, self.specificity, strict=True)
        rows: list[list[Cell]] = [
            [
                count,
                100 * float(fraction),
                None if np.isnan(error) else float(error),
                float(distance),
            ]
            for count, (fraction, error, distance) in enumerate(values, 1)
        ]
        return Table("Model quality", columns, rows)

    def tabulate_references(self) -> Table:
        counts = np.isfinite(self.landmarks[..., 0]).sum(axis=1).tolist()
        rows: list[list[Cell]] = []
        for row, name in enumerate(self.names):
            note = (
                "Template"
                if name == self.template_name
                else "Reflected" * int(self.reflected_mask[row])
            )
            rows.append([name, counts[row], float(self.residuals[row] * self.sizes[row]), note])
        rows += [[name, None, None, f"Excluded. {text}"] for name, text in self.exclusions.items()]
        columns = ["Specimen", "Landmarks", append_unit("Residual", self.unit), "Note"]
        return Table("References", columns, rows, [SelectionKey(str(row[0])) for row in rows])

    def tables(self) -> list[Table]:
        tables = [self.tabulate_references()]
        return [*tables, self.tabulate_quality()] if len(self.names) > 1 else tables

    def describe_references(self) -> str:
        """Return the sentences of the methods text that say how the model was built."""
        if len(self.names) == 1:
            return f"The scan of {self.template_name} was the only reference."
        sentences = [
            f"A statistical shape model was built from {format_count(len(self.names), 'scan')}, "
            f"with {self.template_name} as the template "
            f"({format_count(self.shapes.shape[1], 'vertex', 'vertices')}).",
            REGISTRATION_PROCEDURE,
            "The registered surfaces were superimposed, and their principal components computed.",
        ]
        if reflected_count := int(self.reflected_mask.sum()):
            sentences.append(f"Scans reflected to the template's side: {reflected_count}.")
        if self.exclusions:
            sentences.append(f"Specimens that could not be registered: {len(self.exclusions)}.")
        return " ".join(sentences)

    def describe_procedure(self) -> str:
        if len(self.names) == 1:
            return self.describe_references()
        return (
            f"{self.describe_references()} Compactness, generalisation and specificity follow "
            "Styner et al. (2003), as mean distances between corresponding points."
        )

    def list_citations(self) -> list[str]:
        return [citations.LUETHI, citations.STYNER] if len(self.names) > 1 else []
