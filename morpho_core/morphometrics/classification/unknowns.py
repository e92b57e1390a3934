"""Classifying specimens that had no part in the fit, on what they preserve and over draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from morpho_core.landmarks.handedness import detect_reflections
from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import CENTROID_SIZE, find_column, read_numbers
from morpho_core.morphometrics.common.response import Response, build_shape_response
from morpho_core.morphometrics.common.runner import MIN_REFERENCE_COUNT
from morpho_core.morphometrics.common.selection import select_landmarks
from morpho_core.morphometrics.common.sensitivity import MIN_AGREEMENT
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.requirements import (
    MIRROR_REMEDY,
    require_enough_landmarks,
)
from morpho_core.reconstruction.ordination.placement import draw_completions
from morpho_core.statistics.cells import average_cells
from morpho_core.statistics.principal_components import compute_shape_variables

from .model import DiscriminantModel, Membership
from .settings import CvaSettings


@dataclass(frozen=True)
class SpecimenClassification:
    """One specimen's probabilities of membership.

    Parameters
    ----------
    name, assigned_group : str
        The specimen, and the group that is most probable from what it preserves.
    preserved : Membership
        One row of `posteriors`, `typicalities` and `squared_distances`, from a model of only the
        landmarks or measurements that the specimen preserves.
    preserved_count : int
        The number of those landmarks or measurements.
    accuracy : float
        The cross-validated accuracy of that model.
    overall_typicalities : ndarray of shape (groups,)
        Typicalities in all dimensions, not only the model's components: the rank of its distance
        from each group among the fitted individuals' distances from their own.
    scores : ndarray of shape (rows, axes)
        Its position, followed by one for each draw. Missing measurements leave no rows.
    draws : Membership or None
        A row for each draw of its missing landmarks, under the model of all landmarks.
    group : str
        The group that the sample gives it, or "". It has no effect on the classification.
    """

    name: Annotated[str, stored_as("name")]
    assigned_group: Annotated[str, stored_as("assigned_group")]
    preserved: Annotated[Membership, stored_as("preserved")]
    preserved_count: Annotated[int, stored_as("preserved_count")]
    accuracy: Annotated[float, stored_as("accuracy")]
    overall_typicalities: Annotated[FloatArray, stored_as("overall_typicalities")]
    scores: Annotated[FloatArray, stored_as("scores")]
    draws: Annotated[Membership | None, stored_as("draws")] = None
    group: Annotated[str, stored_as("group")] = ""

    @property
    def code(self) -> int:
        return int(self.preserved.assigned_codes[0])

    @property
    def posterior(self) -> float:
        return float(self.preserved.posteriors[0, self.code])

    @property
    def typicality(self) -> float:
        return float(self.preserved.typicalities[0, self.code])

    @property
    def overall_typicality(self) -> float:
        return float(self.overall_typicalities[self.code])

    @property
    def agreement(self) -> float:
        """The fraction of the draws that are assigned to `assigned_group`."""
        return float((self.draws.assigned_codes == self.code).mean()) if self.draws else 1.0

    @property
    def holds(self) -> bool:
        return self.agreement >= MIN_AGREEMENT


class UnknownClassifier:
    """Classifies against the `codes` of the individuals of `response`.

    `coefficients` (axes, variables) give the scores that are plotted.
    """

    def __init__(
        self,
        response: Response,
        codes: IntArray,
        groups: tuple[str, ...],
        coefficients: FloatArray,
        settings: CvaSettings,
    ) -> None:
        self._response, self._codes, self._groups = response, codes, groups
        self._coefficients, self._settings = coefficients, settings
        self._rng = np.random.default_rng(settings.seed)
        self._full_model = self._fit_model(response.values)
        # Specimens often lack the same parts as the one before.
        self._last_fit: tuple[bytes, Response, DiscriminantModel] | None = None

    def _fit_model(self, values: FloatArray) -> DiscriminantModel:
        means = average_cells(values, self._response.sample.individual_indices)
        return DiscriminantModel(means, self._codes, self._settings, is_strict=False)

    def _fit_subset(self, mask: BoolArray) -> tuple[Response, DiscriminantModel]:
        """Return the response and the model of the landmarks or measurements in `mask`."""
        response = self._response
        if mask.all():
            return response, self._full_model
        if self._last_fit is None or self._last_fit[0] != mask.tobytes():
            if response.space.kind == "measurements":
                response = replace(response, values=response.values[:, mask])
            else:
                sample = select_landmarks(response.sample, np.flatnonzero(mask))
                response = build_shape_response(sample, response.space.kind)
            self._last_fit = mask.tobytes(), response, self._fit_model(response.values)
        return self._last_fit[1:]

    @cached_property
    def _reference(self) -> AlignedReference | None:
        sample = self._response.sample
        if sample.complete.sum() < MIN_REFERENCE_COUNT:
            return None
        return AlignedReference.from_coordinates(sample.coordinates[sample.complete], sample.scheme)

    def classify_specimen(self, specimen: Sample) -> SpecimenClassification:
        """Classify one `specimen`, whose estimated landmarks have been removed."""
        if self._response.space.kind == "measurements":
            variables = self._read_measurements(specimen)
            mask = ~np.isnan(variables[0])
            if not mask.any():
                raise MorphoError("It has none of the measurements.")
            model, preserved = self._fit_subset(mask)[1], variables[:, mask]
            variables = variables[: int(mask.all())]
        else:
            points = self._read_points(specimen)
            mask = ~np.isnan(points[:, 0])
            if not mask.all():
                require_enough_landmarks(points[mask], "bayes")
            response, model = self._fit_subset(mask)
            assert response.space.consensus is not None
            if detect_reflections(points[mask], response.space.consensus):
                raise MorphoError(f"It is a mirror image of the sample. {MIRROR_REMEDY}")
            preserved = _convert_points(points[None, mask], response)
            variables = preserved if mask.all() else self._draw_variables(points)
        membership = model.classify_variables(preserved)
        code = int(membership.assigned_codes[0])
        return SpecimenClassification(
            specimen.names[0],
            self._groups[code],
            membership,
            int(mask.sum()),
            model.accuracy,
            model.compute_overall_typicalities(preserved[0]),
            (variables - self._full_model.mean) @ self._coefficients.T,
            self._full_model.classify_variables(variables[1:]) if len(variables) > 1 else None,
        )

    def _draw_variables(self, points: FloatArray) -> FloatArray:
        if self._reference is None:
            return self._response.values[:0]
        draws = draw_completions(points, self._reference, self._settings.draw_count, self._rng)
        return _convert_points(draws, self._response)

    def _read_points(self, specimen: Sample) -> FloatArray:
        space = self._response.space
        if space.kind != "shape" and specimen.unit and space.unit not in ("", specimen.unit):
            raise MorphoError(f"It is in {specimen.unit}, and the sample's sizes in {space.unit}.")
        if space.faces is None:
            points: FloatArray = specimen.coordinates[0, self._response.landmark_indices]
            return points
        mesh = specimen.meshes[0]
        if mesh is None or not np.array_equal(mesh.faces, space.faces):
            raise MorphoError("It has no mesh that corresponds to those of the sample.")
        return mesh.vertices

    def _read_measurements(self, specimen: Sample) -> FloatArray:
        variables = _read_columns(specimen, self._response)
        if self._response.space.scaling == "standardize":
            variables = (variables - self._raw_values.mean(axis=0)) / self._raw_values.std(
                0, ddof=1
            )
        return variables

    @cached_property
    def _raw_values(self) -> FloatArray:
        return _read_columns(self._response.sample, self._response)


def _convert_points(points: FloatArray, response: Response) -> FloatArray:
    """Return the variables of complete configurations in the space of `response`."""
    space = response.space
    assert space.consensus is not None
    variables = compute_shape_variables(points, space.consensus, "form")
    return variables[:, {"shape": slice(-1), "size": slice(-1, None)}.get(space.kind, slice(None))]


def _read_columns(sample: Sample, response: Response) -> FloatArray:
    """Return the response's measurements of `sample`, with NaN for those that it lacks."""
    titles, is_log = response.space.measurements, response.space.scaling == "log"
    values = np.full((len(sample), len(titles)), np.nan)
    available = {title.strip().casefold() for title in sample.columns}
    for index, title in enumerate(titles):
        if title.strip().casefold() in available:
            values[:, index] = read_numbers(sample, find_column(sample, title), logarithm=is_log)
        elif title == CENTROID_SIZE and sample.landmark_count:
            sizes = compute_centroid_size(sample.coordinates)
            values[:, index] = np.log(sizes) if is_log else sizes
    return values
