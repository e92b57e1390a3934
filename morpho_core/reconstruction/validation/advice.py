"""Choosing a method and a reference for one specimen's damage."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.landmarks.procrustes import compute_centroid_size, normalize_shapes
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.numerics.rotation import fit_rotation
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.regression import MIN_REFERENCES
from morpho_core.reconstruction.estimators.requirements import (
    require_enough_landmarks,
    require_same_side,
)

from .advice_result import Advice, AdviceSettings, MethodChoice
from .paper_rules import apply_paper_rules
from .specimen_pool import SpecimenPool
from .trials import Trial, estimate_centroid_size, measure_masked_errors

# A test is cubic in the landmark count, so dense configurations get fewer tests.
_MAX_TESTS, _MAX_DENSE_TESTS, _DENSE_LANDMARK_COUNT = 60, 12, 100

# Maps a specimen's points and the candidate groups to one group, or to "" for all specimens.
type _ReferenceStrategy = Callable[[FloatArray, list[str]], str]


class _ReferenceGroups:
    """The groups that can be a reference by themselves, without the damaged individual."""

    def __init__(self, pool: SpecimenPool, specimen: Sample) -> None:
        self.pool = pool
        self._observed_mask = ~specimen.missing[0]
        match_mask = pool.reference_set.find_matches(specimen, 0)
        self.all_indices = np.flatnonzero(~match_mask)
        if not len(self.all_indices):
            raise MorphoError(
                f"The only reference of {specimen.names[0]} is itself. Choose other specimens."
            )
        members = {group: indices[~match_mask[indices]] for group, indices in pool.groups.items()}
        self.members = {
            group: indices
            for group, indices in members.items()
            if pool.reference.has_every_landmark(indices)
        }
        if len(self.members) < 2:
            self.members = {"": self.all_indices}
        self._means = {
            group: normalize_shapes(pool.reference.aligned[indices].mean(0)[self._observed_mask])
            for group, indices in self.members.items()
        }

    def get_indices(self, group: str) -> IntArray:
        return self.members[group] if group else self.all_indices

    def get_complete_indices(self, group: str) -> IntArray:
        indices = self.get_indices(group)
        complete_indices: IntArray = indices[self.pool.sample.complete[indices]]
        return complete_indices

    def find_nearest(self, points: FloatArray, candidates: list[str]) -> str:
        shape = normalize_shapes(points[self._observed_mask])
        means = np.array([self._means[group] for group in candidates])
        distances = np.linalg.norm(shape @ fit_rotation(shape, means) - means, axis=(1, 2))
        return candidates[int(distances.argmin())]

    def find_largest(self, points: FloatArray, candidates: list[str]) -> str:
        return max(candidates, key=lambda group: len(self.members[group]))


class _Design(NamedTuple):
    """The strategies to compare, and the test specimens as (group, index)."""

    strategies: dict[str, _ReferenceStrategy]
    tests: list[tuple[str, int]]
    leave_group_out: bool


@limit_blas_threads()
def advise(
    damaged: Sample | ArrayLike,
    reference: Sample | ArrayLike,
    *,
    progress: Progress = SILENT,
    **options: object,
) -> Advice:
    """Recommend a method and a reference for one specimen's damage, from measured errors.

    Parameters
    ----------
    damaged : Sample or array of shape (landmarks, d)
        One specimen, NaN where missing.
    reference : Sample or array of shape (specimens, landmarks, d)
        Specimens with the same landmarks, grouped by species. They may be incomplete.
    progress : Progress, optional
        Receives progress reports, and can cancel the run.
    **options
        `methods` (sequence of str, default "bayes", "ms", "tps", "rm" and "mirror"): the methods
        to compare. `seed` (int, default 1): of the random choices.
        `known` (bool, default False): whether its species is in the reference. `species` (str,
        default the nearest in shape): its group, which implies `known`. `variable` (bool, default
        False): whether the reference's species is highly variable.

    Returns
    -------
    Advice
        With `recommended`, and `held_out_error` in the specimen's unit.

    References
    ----------
    Neeser, Ackermann and Gain (2009), American Journal of Physical Anthropology 140:1–18,
    Figure 10.
    """
    original, sample = as_sample(damaged), as_sample(reference)
    settings = AdviceSettings.from_values(**{"known": bool(options.get("species")), **options})
    specimen = original.without_estimates()
    _require_one_damaged_specimen(specimen)
    points, missing_mask = specimen.coordinates[0], specimen.missing[0]
    missing_count = int(missing_mask.sum())
    pool = SpecimenPool(sample, settings.seed, specimen)
    require_enough_landmarks(points[~missing_mask], "bayes")
    require_same_side(points, missing_mask, pool.reference)
    groups = _ReferenceGroups(pool, specimen)
    group_names = list(groups.members)

    species = _resolve_species(groups, points, settings)
    paper_group = species if settings.known else groups.find_largest(points, group_names)
    paper_size = len(groups.get_indices(paper_group))
    rule = apply_paper_rules(
        settings.known, paper_size, settings.variable, missing_count, len(missing_mask)
    )
    design = _plan_design(groups, species)
    relative_errors = _evaluate_strategies(groups, design, missing_mask, settings, progress)

    whole_reference = pool.reference.select_specimens(groups.all_indices, progress)
    centroid_size = estimate_centroid_size(points, whole_reference)
    selected_groups = [strategy(points, group_names) for strategy in design.strategies.values()]
    trials = [
        Trial(
            test_group="",
            reference_name=f"{title}: {group}" if group else title,
            reference_size=len(groups.get_indices(group)),
            specimen_names=tuple(pool.sample.names[index] for _, index in design.tests),
            centroid_sizes=np.full(len(design.tests), centroid_size),
            errors=errors * centroid_size,
            missing_count=missing_count,
        )
        for title, group, errors in zip(
            design.strategies, selected_groups, relative_errors, strict=False
        )
    ]
    fold_labels = [group if design.leave_group_out else index for group, index in design.tests]
    # The paper uses the specimen's own or nearest group if known, and otherwise the largest.
    uses_nearest_group = settings.known and design.leave_group_out
    return Advice(
        settings=settings,
        inputs=get_fingerprints(damaged=original, reference=sample),
        warnings=(*_list_design_warnings(design, species, settings), *pool.reference_set.warnings),
        trials=tuple(trials),
        unit=specimen.unit,
        reference_summary=pool.reference_set.summarize_specimens(groups.all_indices),
        name=specimen.names[0],
        missing_count=missing_count,
        rule=rule,
        paper_choice=MethodChoice(rule.method, paper_group),
        paper_trial_index=1 if uses_nearest_group else len(design.strategies) - 1,
        groups=tuple(selected_groups),
        leave_group_out=design.leave_group_out,
        folds=np.unique(np.array(fold_labels), return_inverse=True)[1],
    )


def _require_one_damaged_specimen(specimen: Sample) -> None:
    if len(specimen) != 1:
        raise MorphoError(
            f"Advice is for one specimen. Choose among {format_list(specimen.names)}."
        )
    if not specimen.missing.any():
        raise MorphoError(
            f"{specimen.names[0]} has no missing landmark. Mark those that are lost first."
        )


def _resolve_species(groups: _ReferenceGroups, points: FloatArray, settings: AdviceSettings) -> str:
    """Return the specimen's own group, or "" if it is unknown or there are no groups."""
    names = list(groups.members)
    if not settings.known or len(names) < 2:
        return ""
    species = settings.species or groups.find_nearest(points, names)
    if species not in names:
        raise MorphoError(
            f"No other complete specimen is in “{species}”. Try {format_list(names)}."
        )
    return species


def _plan_design(groups: _ReferenceGroups, species: str) -> _Design:
    can_test_within = bool(species) and len(groups.get_complete_indices(species)) >= MIN_REFERENCES
    leave_group_out = len(groups.members) > 1 and not can_test_within
    strategies: dict[str, _ReferenceStrategy] = {"Whole reference": lambda points, candidates: ""}
    if leave_group_out:
        strategies |= {"Nearest group": groups.find_nearest, "Largest group": groups.find_largest}
    elif species:
        strategies["Own group"] = lambda points, candidates: species

    individual_indices = groups.pool.reference_set.individual_indices
    tests_by_individual: dict[int, tuple[str, int]] = {}
    for group in groups.members if leave_group_out else [species]:
        for index in groups.get_complete_indices(group).tolist():
            tests_by_individual.setdefault(individual_indices[index], (group, index))
    tests = list(tests_by_individual.values())
    if len(tests) < MIN_REFERENCES:
        return _Design(strategies, [], leave_group_out)
    is_dense = groups.pool.sample.landmark_count > _DENSE_LANDMARK_COUNT
    test_count = min(len(tests), _MAX_DENSE_TESTS if is_dense else _MAX_TESTS)
    positions = np.linspace(0, len(tests) - 1, test_count).round().astype(int)
    return _Design(strategies, [tests[position] for position in positions], leave_group_out)


def _list_design_warnings(design: _Design, species: str, settings: AdviceSettings) -> list[str]:
    if settings.known and design.leave_group_out:
        return [f"{species} is too small to test on, so errors were measured across groups."]
    if not settings.known and not design.leave_group_out:
        return [
            "The reference has no groups, so errors were measured within it. "
            "They are too low if this specimen is of another species."
        ]
    return []


def _evaluate_strategies(
    groups: _ReferenceGroups,
    design: _Design,
    missing_mask: BoolArray,
    settings: AdviceSettings,
    progress: Progress,
) -> FloatArray:
    """Return errors as fractions of centroid size: (strategies, methods, tests, 1)."""
    if not design.tests:
        return np.empty(0)
    pool, cache_size = groups.pool, len(design.strategies)

    @lru_cache(cache_size)
    def select_reference(indices: tuple[int, ...]) -> AlignedReference:
        return pool.reference.select_specimens(np.array(indices, np.intp), progress)

    @lru_cache(cache_size)
    def measure_errors(test_group: str, test_index: int, group: str) -> FloatArray:
        indices = groups.get_indices(group)
        indices = pool.reference_set.exclude_individuals(indices, np.array([test_index]))
        if design.leave_group_out:
            indices = np.setdiff1d(indices, groups.members[test_group])
        try:
            reference = select_reference(tuple(indices.tolist()))
        except MorphoError:
            return np.full((len(settings.methods), 1), np.nan)
        points = pool.sample.coordinates[[test_index]]
        errors = measure_masked_errors(
            reference, points, missing_mask, settings.methods, progress, is_reference_reused=False
        )
        return errors / compute_centroid_size(points)

    errors = []
    for test_group, index in progress.track_items(
        design.tests, "Testing this damage on the reference"
    ):
        candidates = list(groups.members)
        if design.leave_group_out:
            candidates.remove(test_group)
        points = pool.sample.coordinates[index]
        selected_groups = [strategy(points, candidates) for strategy in design.strategies.values()]
        errors.append([measure_errors(test_group, index, group) for group in selected_groups])
    return np.moveaxis(np.array(errors), 0, 2)
