"""A finished reconstruction: its arrays, tables and text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample, Status
from morpho_core.model.table import (
    Cell,
    SelectionKey,
    Table,
    append_unit,
    format_length,
    format_significant,
)
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.citations import BOOKSTEIN, NEESER
from morpho_core.reconstruction.estimators.reference_set import ReferenceSummary
from morpho_core.reconstruction.estimators.uncertainty import Uncertainty

from .error_study import ACROSS_GROUPS, WHOLE_REFERENCE, WITHIN_GROUPS, ErrorStudy
from .settings import METHOD_TITLES, ReconstructionSettings

_PROCEDURES = {
    "bayes": "as the posterior mean of a Gaussian model of Procrustes shape, whose covariance is "
    "the reference's, shrunk toward a smooth prior that allows for a different species",
    "ms": "by mean substitution (Neeser et al. 2009)",
    "tps": "by a thin plate spline (Bookstein 1991) from the mean form (Neeser et al. 2009)",
    "rm": "by regression on interlandmark distances and multidimensional scaling (Neeser et al. "
    "2009), using size-free distances and a ridge penalty chosen by leaving one out",
    "rm-published": "by least-squares regression on interlandmark distances and multidimensional "
    "scaling (Neeser et al. 2009)",
    "mirror": "by reflected relabelling, and by a thin plate spline (Bookstein 1991) where no "
    "partner was preserved",
    "mirror-plane": "by reflection in the plane of the midline landmarks (Neeser et al. 2009), and "
    "by a thin plate spline (Bookstein 1991) where no partner was preserved",
}
_DESIGN_PHRASES = {
    WHOLE_REFERENCE: "on the reference",
    WITHIN_GROUPS: "within groups",
    ACROSS_GROUPS: "across groups",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Reconstruction(Result):
    """The result of `reconstruct`.

    Parameters
    ----------
    settings : ReconstructionSettings
        The settings that were used.
    sample : Sample
        The completed specimens, each in its own frame and unit.
    estimated_mask : (specimens, landmarks) array of bool
        The landmarks that this run estimated.
    scale_matrices : (specimens, landmarks, d, d) array
        The scale of each error's t distribution, in squared units. Zero where not estimated.
    degrees_of_freedom : (specimens,) array
        Of those distributions.
    reference_sizes : (specimens,) array of int
        The number of references used for each specimen.
    reference_unit : str
        The unit of the errors in `study`.
    reference_groups : dict of str to int
        The number of references in each group.
    study : ErrorStudy or None
        The errors measured on the references, with the same landmarks missing.
    is_single_specimen : bool, default False
        Whether `coordinates`, `expected_error` and `inside` omit the axis of specimens.
    reference_summary : ReferenceSummary
        The numbers of incomplete references, and of repeats that were left out.
    allows_distortion : bool
        Whether the Bayesian model allowed for distortion, which version 0.1.0 did not.
    reestimated_count : int
        The number of earlier estimates that were discarded and estimated again.
    inputs, warnings, software_version
        As for every `Result`.
    """

    kind: ClassVar[str] = "reconstruction"

    settings: Annotated[ReconstructionSettings, stored_as("settings")]
    sample: Annotated[Sample, stored_as("sample")]
    estimated_mask: Annotated[BoolArray, stored_as("mended")]
    scale_matrices: Annotated[FloatArray, stored_as("spread")]
    degrees_of_freedom: Annotated[FloatArray, stored_as("freedom")]
    reference_sizes: Annotated[IntArray, stored_as("reference_sizes")]
    reference_unit: Annotated[str, stored_as("reference_unit")]
    reference_groups: Annotated[dict[str, int], stored_as("reference_groups")]
    study: Annotated[ErrorStudy | None, stored_as("study")]
    is_single_specimen: Annotated[bool, stored_as("single")] = False
    reference_summary: Annotated[ReferenceSummary, stored_as("reference_summary")] = field(
        default_factory=ReferenceSummary
    )
    allows_distortion: Annotated[bool, stored_as("allows_distortion")] = False
    reestimated_count: Annotated[int, stored_as("reestimated_count")] = 0

    @property
    def coordinates(self) -> FloatArray:
        """The completed landmarks, in the damaged specimen's frame."""
        return self._copy_public_array(self.sample.coordinates)

    @property
    def expected_error(self) -> FloatArray:
        """For each landmark, the mean distance to its true position: 0 where preserved."""
        return self._copy_public_array(self.landmark_errors)

    def inside(self, points: Sample | ArrayLike, level: float = 0.95) -> BoolArray:
        """Test whether each point lies in its landmark's credible ellipsoid.

        Parameters
        ----------
        points : Sample or array shaped like `coordinates`
            Positions in the damaged specimen's frame and unit.
        level : float, default 0.95
            The probability that an ellipsoid holds the true position.

        Returns
        -------
        array of bool, shaped like `expected_error`
        """
        positions = points.coordinates if isinstance(points, Sample) else np.asarray(points, float)
        if positions.shape[-2:] != self.sample.coordinates.shape[1:]:
            raise MorphoError(
                f"`points` has the shape {positions.shape}; expected {self.coordinates.shape}, "
                "with a point for every landmark."
            )
        inside_mask = self.uncertainty.contains_offsets(positions - self.sample.coordinates, level)
        return inside_mask[0] if self.is_single_specimen and positions.ndim == 2 else inside_mask

    def _copy_public_array(self, values: FloatArray) -> FloatArray:
        return np.array(values[0] if self.is_single_specimen else values)

    @property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty(self.scale_matrices, self.degrees_of_freedom)

    @cached_property
    def landmark_errors(self) -> FloatArray:
        return self.uncertainty.compute_expected_errors()

    @cached_property
    def estimated_specimen_indices(self) -> list[int]:
        return [int(row) for row in np.flatnonzero(self.estimated_mask.any(axis=1))]

    @property
    def specimen_errors(self) -> FloatArray:
        """The mean expected error of each specimen in `estimated_specimen_indices`."""
        indices = self.estimated_specimen_indices
        errors: FloatArray = self.landmark_errors[indices].mean(
            axis=1, where=self.estimated_mask[indices]
        )
        return errors

    @cached_property
    def true_errors(self) -> FloatArray:
        """The distance to where a landmark lay before it was marked missing; otherwise NaN."""
        offsets = self.sample.get_masked_coordinates() - self.sample.coordinates
        errors: FloatArray = np.linalg.norm(offsets, axis=2)
        return errors

    def get_tested_errors(self, specimen_index: int, percent: bool = False) -> FloatArray:
        """Return the study's errors for one specimen's damage: (designs, methods, missing)."""
        if self.study is None:
            return np.empty((0, 0, self.estimated_mask[specimen_index].sum()))
        errors = self.study.percent_errors if percent else self.study.errors
        missing_mask = self.estimated_mask[specimen_index]
        return errors[:, :, self.study.find_pattern_index(missing_mask)][..., missing_mask]

    def scale_tested_errors(self, specimen_index: int) -> dict[str, FloatArray]:
        """Return the selected method's tested errors by design, at the specimen's size."""
        if self.study is None:
            return {}
        size = compute_centroid_size(self.sample.coordinates[specimen_index])
        errors = self.get_tested_errors(specimen_index, percent=True) * size / 100
        method_errors = errors[:, self.study.methods.index(self.settings.method)]
        return dict(zip(self.study.designs, method_errors, strict=True))

    def average_tested_errors(self, percent: bool = False) -> FloatArray:
        """Return the tested errors averaged over every estimated landmark: (designs, methods)."""
        specimen_errors = [
            self.get_tested_errors(row, percent) for row in self.estimated_specimen_indices
        ]
        means: FloatArray = np.concatenate(specimen_errors, axis=2).mean(axis=2)
        return means

    def headline(self) -> str:
        if not self.estimated_mask.any():
            return "No landmark was missing, so nothing was estimated."
        summary = format_count(int(self.estimated_mask.sum()), "landmark") + " estimated"
        if len(self.estimated_specimen_indices) > 1:
            summary += f" in {len(self.estimated_specimen_indices)} specimens"
        error = self._format_mean_error()
        return f"{summary}; expect an error of {error}."

    def _format_mean_error(self) -> str:
        error = float(self.landmark_errors[self.estimated_mask].mean())
        return format_length(error, self.sample.unit)

    def explain_result(self) -> str:
        sentences = [self._describe_tested_errors()]
        if self.reestimated_count:
            estimates = format_count(self.reestimated_count, "earlier estimate")
            sentences.append(f"This replaces {estimates}.")
        return " ".join(sentences).strip()

    def _describe_tested_errors(self) -> str:
        if self.study is None:
            return ""
        specimen_errors = [
            list(self.scale_tested_errors(row).values()) for row in self.estimated_specimen_indices
        ]
        errors = np.concatenate(specimen_errors, axis=1).mean(axis=1)
        error_texts = [
            f"{format_length(error, self.sample.unit)} {_DESIGN_PHRASES[design]}"
            for design, error in zip(self.study.designs, errors, strict=True)
            if np.isfinite(error)
        ]
        if not error_texts:
            return ""
        error_list = format_list(error_texts)
        return f"Tested with the same damage, and scaled to this size, the error was {error_list}."

    def tables(self) -> list[Table]:
        tables = [self.tabulate_estimates()]
        if self.study is not None:
            tables += [self.tabulate_methods(), self.tabulate_tests()]
        if len(self.estimated_specimen_indices) > 1:
            tables.append(self.tabulate_specimens())
        return tables

    def tabulate_specimens(self) -> Table:
        names = [self.sample.names[row] for row in self.estimated_specimen_indices]
        counts = self.estimated_mask[self.estimated_specimen_indices].sum(axis=1).tolist()
        rows = list(zip(names, counts, self.specimen_errors, strict=True))
        columns = ["Specimen", "Estimated", append_unit("Expected error", self.sample.unit)]
        return Table("Error by specimen", columns, rows, [SelectionKey(name) for name in names])

    def tabulate_landmark_errors(self, specimen_index: int) -> Table:
        """Tabulate one specimen's errors by the selected method."""
        landmark_indices, unit = (
            np.flatnonzero(self.estimated_mask[specimen_index]),
            self.sample.unit,
        )
        series = {
            append_unit("Expected", unit): self.landmark_errors[specimen_index, landmark_indices]
        }
        for design, errors in self.scale_tested_errors(specimen_index).items():
            series[append_unit(f"Tested: {design.lower()}", unit)] = errors
        series[append_unit("From the marked position", unit)] = self.true_errors[
            specimen_index, landmark_indices
        ]
        names = [self.sample.scheme.names[landmark] for landmark in landmark_indices]
        rows = list(zip(names, *series.values(), strict=True))
        return Table(self.sample.names[specimen_index], ["Landmark", *series], rows)

    def tabulate_estimates(self) -> Table:
        sample, unit = self.sample, self.sample.unit
        estimated_mask = self.estimated_mask
        indices = np.argwhere(estimated_mask).tolist()
        percent_errors = self._compute_percent_errors()
        longest_axes = self.uncertainty.compute_semi_axes()[estimated_mask][:, 0]
        columns: dict[str, Iterable[Cell]] = {
            "Specimen": [sample.names[specimen] for specimen, _ in indices],
            "Landmark": [sample.scheme.names[landmark] for _, landmark in indices],
            "Status": [Status(status).name.lower() for status in sample.status[estimated_mask]],
            append_unit("Expected error", unit): self.landmark_errors[estimated_mask],
            "% of centroid size": percent_errors,
            append_unit("Longest 95% radius", unit): np.linalg.norm(longest_axes, axis=-1),
        }
        if np.isfinite(true_errors := self.true_errors[estimated_mask]).any():
            columns[append_unit("From the marked position", unit)] = true_errors
        columns.update(zip("xyz", sample.coordinates[estimated_mask].T, strict=False))
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        keys = [SelectionKey(sample.names[specimen], landmark) for specimen, landmark in indices]
        return Table("Estimates", list(columns), rows, keys)

    def _compute_percent_errors(self) -> FloatArray:
        """Return each estimate's expected error as a percentage of its specimen's size."""
        sizes = compute_centroid_size(self.sample.coordinates)
        percent_errors: FloatArray = 100 * self.landmark_errors / sizes[:, None]
        return percent_errors[self.estimated_mask]

    def tabulate_methods(self) -> Table:
        errors, percents = self.average_tested_errors(), self.average_tested_errors(percent=True)
        rows = [
            (design, method, test_count, errors[cell], percents[cell])
            for cell, design, method, test_count in self._iterate_study_cells()
            if np.isfinite(errors[cell])
        ]
        columns = ["Test", "Method", "Specimens tested", *self._get_error_columns()]
        return Table("Error by method", columns, rows)

    def tabulate_tests(self) -> Table:
        rows, keys = [], []
        for row in self.estimated_specimen_indices:
            errors = self.get_tested_errors(row)
            percents = self.get_tested_errors(row, percent=True)
            for column, landmark in enumerate(np.flatnonzero(self.estimated_mask[row]).tolist()):
                names = self.sample.names[row], self.sample.scheme.names[landmark]
                for cell, design, method, _ in self._iterate_study_cells():
                    if np.isfinite(error := errors[cell][column]):
                        rows.append((*names, design, method, error, percents[cell][column]))
                        keys.append(SelectionKey(names[0], landmark))
        columns = ["Specimen", "Landmark", "Test", "Method", *self._get_error_columns()]
        return Table("Error by landmark", columns, rows, keys)

    def _get_error_columns(self) -> list[str]:
        return [append_unit("Mean error", self.reference_unit), "% of centroid size"]

    def _iterate_study_cells(self) -> Iterator[tuple[tuple[int, int], str, str, int]]:
        if study := self.study:
            for design, method in np.ndindex(len(study.designs), len(study.methods)):
                title = METHOD_TITLES[study.methods[method]]
                yield (design, method), study.designs[design], title, study.test_counts[design]

    def describe_procedure(self) -> str:
        if not self.estimated_mask.any():
            return self.headline()
        sentences = [self._describe_estimation()]
        if self.reestimated_count:
            estimates = format_count(self.reestimated_count, "earlier estimate")
            sentences.append(f"This replaced {estimates}, which did not count as observed.")
        sentences.append(self._describe_reference())
        sentences += self.reference_summary.list_sentences()
        sentences.append(self._describe_uncertainty())
        if self.study is not None:
            sentences.append(
                f"Error was also measured by giving {self.study.test_counts[0]} complete "
                "references the same damage in turn, each left out of the fit (after Neeser et "
                "al. 2009)."
            )
        return " ".join(sentences)

    def _describe_estimation(self) -> str:
        sample, indices = self.sample, self.estimated_specimen_indices
        subject = sample.names[indices[0]] if len(indices) == 1 else f"{len(indices)} specimens"
        estimate_count = int(self.estimated_mask.sum())
        verb = "was" if estimate_count == 1 else "were"
        return (
            f"In {subject}, {format_count(estimate_count, 'missing landmark')} from a set of "
            f"{sample.landmark_count} in {sample.dimensions}D {verb} estimated "
            f"{_PROCEDURES[self.settings.method]}."
        )

    def _describe_reference(self) -> str:
        sizes = self.reference_sizes[self.estimated_specimen_indices].tolist()
        noun = "specimen" if self.reference_summary.incomplete_count else "complete specimen"
        text = format_count(max(sizes), noun)
        if min(sizes) < max(sizes):
            text = f"{min(sizes)} to {text}"
        if len(self.reference_groups) > 1 and sum(self.reference_groups.values()) == max(sizes):
            groups = (f"{count} {group}" for group, count in self.reference_groups.items())
            text += f" ({format_list(groups, 10)})"
        text = f"The reference was {text}, aligned by generalised Procrustes analysis"
        if pairs := self.sample.scheme.pairs:
            text += f", with {format_count(len(pairs), 'bilateral pair')} of landmarks"
        return f"{text}."

    def _describe_uncertainty(self) -> str:
        error = self._format_mean_error()
        percent_error = format_significant(float(self._compute_percent_errors().mean()))
        text = (
            f"The expected error, {error} ({percent_error}% of centroid size), and the 95% "
            "ellipsoids come from the posterior of a Bayesian shape model given the preserved "
            "landmarks"
        )
        if self.allows_distortion:
            text += ", which allowed for asymmetric distortion and digitising error"
        if self.settings.method != "bayes":
            text += ", and include the distance from that model's estimate"
        return f"{text}."

    def list_citations(self) -> list[str]:
        procedure = self.describe_procedure()
        return [paper for paper in (NEESER, BOOKSTEIN) if paper.split()[0] in procedure]
