"""Analysis V of Neeser et al. (2009): a fossil's preserved landmarks, against each reference."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.table import Cell, SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.completion.settings import METHOD_TITLES
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.requirements import (
    ONLY_REFERENCE_MESSAGE,
    require_enough_landmarks,
    require_same_side,
)

from .experiment import Experiment, ExperimentSettings, describe_method, require_testable_sample
from .specimen_pool import SpecimenPool
from .trials import Trial, estimate_centroid_size, measure_single_landmark_errors

POOLED_EQUAL, POOLED_COMPLETE = "Pooled, equal", "Pooled, complete"
_MAX_REFERENCE_GROUPS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class FossilErrors(Experiment):
    """The replicates are preserved landmarks, as in the paper.

    Each entry of a trial's `specimen_names` is one landmark, whose index is in `landmark_indices`.
    """

    kind: ClassVar[str] = "errors-on-fossil"
    factors: ClassVar[dict[str, str]] = {
        "reference_name": "Reference",
        "reference_size": "References",
    }
    replicates: ClassVar[str] = "Landmarks"

    fossils: Annotated[Sample, stored_as("fossils")]
    landmark_indices: Annotated[IntArray, stored_as("landmarks")]

    @property
    def best_trial_and_method(self) -> tuple[Trial, int]:
        """The trial, and the index of the method, with the lowest mean error."""
        means = np.array([trial.average_errors().mean(axis=1) for trial in self.trials])
        flat_index = np.nan_to_num(means, nan=np.inf).argmin()
        trial_index, method_index = np.unravel_index(flat_index, means.shape)
        return self.trials[trial_index], int(method_index)

    def headline(self) -> str:
        trial, method_index = self.best_trial_and_method
        landmarks = format_count(len(self.landmark_indices), "preserved landmark")
        error = format_length(trial.average_errors()[method_index].mean(), self.unit)
        source = f" from “{trial.reference_name}”" if len(self.trials) > 1 else ""
        return (
            f"On {landmarks}, the lowest error is {error}, by "
            f"{describe_method(self.methods[method_index])}{source}."
        )

    def explain_result(self) -> str:
        return (
            "Each was hidden alone, among preserved neighbours. Expect more in a large gap, and "
            "note that the lowest of several errors is biased low."
        )

    def tables(self) -> list[Table]:
        titles = [trial.reference_name for trial in self.trials]
        by_method = np.stack([trial.average_errors() for trial in self.trials], axis=1)
        rows = [
            [METHOD_TITLES[method], *fossil_index]
            for method, errors in zip(self.methods, by_method, strict=True)
            for fossil_index in self.compare_errors(titles, errors)
        ]
        tables = [self.errors_table()]
        if len(self.fossils) > 1:
            tables.append(self.tabulate_specimens())
        tables.append(self.tabulate_comparisons())
        if rows:
            columns = ["Method", *self.get_difference_columns()]
            tables.append(Table("References compared", columns, rows))
        return [*tables, self.tabulate_landmarks()]

    def tabulate_specimens(self) -> Table:
        rows: list[list[Cell]] = []
        for name, trial in product(self.fossils.names, self.trials):
            mask = np.array(trial.specimen_names) == name
            errors, sizes = trial.average_errors()[:, mask], trial.centroid_sizes[mask]
            for summary in self.summarize_errors(errors, sizes):
                rows.append([name, trial.reference_name, *summary])
        columns = ["Specimen", "Reference", *self.get_summary_columns()]
        return Table(
            "Each specimen",
            columns,
            rows,
            [SelectionKey(str(fossil_index[0])) for fossil_index in rows],
        )

    def tabulate_landmarks(self) -> Table:
        rows: list[list[Cell]] = []
        keys = []
        for trial in self.trials:
            cases = zip(
                trial.specimen_names,
                self.landmark_indices.tolist(),
                trial.average_errors().T,
                strict=True,
            )
            for name, index, errors in cases:
                rows.append([name, self.fossils.scheme.names[index], trial.reference_name, *errors])
                keys.append(SelectionKey(name, index))
        titles = [append_unit(METHOD_TITLES[method], self.unit) for method in self.methods]
        return Table("Each landmark", ["Specimen", "Landmark", "Reference", *titles], rows, keys)

    def describe_design(self) -> str:
        references = [
            f"{trial.reference_name} (n = {trial.reference_size})"
            for trial in self.trials
            if trial.reference_size
        ]
        source = "each of these references" if len(references) > 1 else "a reference"
        return (
            "Following Analysis V of Neeser et al. (2009), each of the "
            f"{len(self.landmark_indices)} preserved landmarks of "
            f"{format_list(self.fossils.names, 9)} was removed in turn and estimated from "
            f"{source}: {'; '.join(references)}."
        )


@limit_blas_threads()
def error_on_fossil(
    fossil: Sample | ArrayLike,
    reference: Sample | ArrayLike,
    *,
    progress: Progress = SILENT,
    **options: object,
) -> FossilErrors:
    """Mask each preserved landmark of a fossil, and measure its error from each reference.

    Parameters
    ----------
    fossil : Sample or array of shape (landmarks, d) or (specimens, landmarks, d)
        NaN where missing. In a sample with damaged specimens, only those are tested.
    reference : Sample or array of shape (specimens, landmarks, d)
        Specimens with the same landmarks, grouped by species. They may be incomplete.
    progress : Progress, optional
        Receives progress reports, and can cancel the run.
    **options
        `methods` (sequence of str, default "bayes", "ms", "tps", "rm" and "mirror"): the methods
        to compare. `seed` (int, default 1): of the random choices.

    Returns
    -------
    FossilErrors
        Errors in the fossil's unit. See `errors_table` and `fossil_errors_figure`.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18,
    Analysis V.
    """
    original_fossils, sample = as_sample(fossil), as_sample(reference)
    fossils = original_fossils.without_estimates()
    settings = ExperimentSettings.from_values(**options)
    require_testable_sample(fossils)
    pool = SpecimenPool(sample, settings.seed, fossils)
    groups = pool.select_largest_groups(1, _MAX_REFERENCE_GROUPS)
    trials_by_fossil: dict[int, list[Trial]] = {}
    failures = []
    rows = np.flatnonzero(~fossils.complete).tolist() or range(len(fossils))
    for position, fossil_index in enumerate(rows):
        name, points = fossils.names[fossil_index], fossils.coordinates[fossil_index]
        subprogress = progress.create_subrange(position / len(rows), (position + 1) / len(rows))
        try:
            references = _build_references(pool, groups, fossils, fossil_index, subprogress)
            trials_by_fossil[fossil_index] = _run_trials(
                name, points, references, settings, subprogress
            )
        except MorphoError as error:
            failures.append(f"{name} was not tested. {error}")
    if not trials_by_fossil:
        raise MorphoError(failures[0])
    tested_fossils = replace(fossils, scheme=pool.scheme).select(list(trials_by_fossil))
    return FossilErrors(
        settings=settings,
        inputs=get_fingerprints(fossil=original_fossils, reference=sample),
        warnings=(*failures, *pool.warnings),
        trials=tuple(
            _concatenate_trials(trials) for trials in zip(*trials_by_fossil.values(), strict=True)
        ),
        reference_summary=pool.summarize_groups(groups),
        unit=fossils.unit,
        fossils=tested_fossils,
        landmark_indices=np.nonzero(~tested_fossils.missing)[1],
    )


def _build_references(
    pool: SpecimenPool, groups: list[str], fossils: Sample, index: int, progress: Progress
) -> dict[str, AlignedReference | None]:
    """Return each group and the two pools, without the individual of the fossil at `index`.

    A reference is `None` if it then has no specimen for some landmark.
    """
    points, missing_mask = fossils.coordinates[index], fossils.missing[index]
    require_enough_landmarks(points[~missing_mask], "bayes")
    if (~missing_mask).sum() < fossils.dimensions + 2:
        raise MorphoError(
            f"It needs {fossils.dimensions + 2} preserved landmarks, so that one can be masked. "
            "Place more landmarks on it."
        )
    require_same_side(points, missing_mask, pool.reference)
    match_mask = pool.reference_set.find_matches(fossils, index)
    candidates = {group: pool.groups[group][~match_mask[pool.groups[group]]] for group in groups}
    if len(candidates) > 1 and (nonempty := [group for group in candidates.values() if len(group)]):
        min_size = min(map(len, nonempty))
        candidates[POOLED_EQUAL] = np.concatenate([group[:min_size] for group in nonempty])
        candidates[POOLED_COMPLETE] = np.concatenate(nonempty)
    references: dict[str, AlignedReference | None] = dict.fromkeys(candidates)
    for title, indices in candidates.items():
        with suppress(MorphoError):
            references[title] = pool.reference.select_specimens(indices, progress)
    if not any(references.values()):
        raise MorphoError(ONLY_REFERENCE_MESSAGE)
    return references


def _run_trials(
    name: str,
    points: FloatArray,
    references: dict[str, AlignedReference | None],
    settings: ExperimentSettings,
    progress: Progress,
) -> list[Trial]:
    missing_mask, methods = np.isnan(points[:, 0]), settings.methods
    landmark_count, largest_reference = (
        int((~missing_mask).sum()),
        max(filter(None, references.values()), key=len),
    )
    sizes = np.full(landmark_count, estimate_centroid_size(points, largest_reference))
    trials = []
    for position, (title, reference) in enumerate(references.items()):
        subprogress = progress.create_subrange(
            position / len(references), (position + 1) / len(references)
        )
        errors = np.full((len(methods), 1, landmark_count), np.nan)
        if reference:
            errors = measure_single_landmark_errors(
                [reference], points[None], methods, subprogress, f"Testing {name}"
            )
        trials.append(
            Trial("", title, len(reference or ()), (name,) * landmark_count, sizes, errors.mT)
        )
    return trials


def _concatenate_trials(trials: tuple[Trial, ...]) -> Trial:
    return replace(
        max(trials, key=lambda trial: trial.reference_size),
        specimen_names=tuple(name for trial in trials for name in trial.specimen_names),
        centroid_sizes=np.concatenate([trial.centroid_sizes for trial in trials]),
        errors=np.concatenate([trial.errors for trial in trials], axis=1),
    )
