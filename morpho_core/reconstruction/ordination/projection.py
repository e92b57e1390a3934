"""Projecting a sample's damaged specimens onto the axes of its complete ones."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.versioning import stored_as
from morpho_core.reconstruction.completion.estimation import SpecimenEstimator
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet
from morpho_core.statistics.principal_components import PrincipalComponents

from .placement import draw_completions

_MAX_DRAWN_COMPONENTS = 20
_DRAW_COUNT = 300
_MAX_DRAWN_SPECIMENS = 200
# The number of damaged specimens times the square of the landmark count.
_MAX_DRAWN_ENTRIES = 3_000_000


@dataclass(frozen=True)
class ProjectedSpecimens:
    """Specimens that had no part in the axes. `scores` is (specimens, components).

    `draws` is (specimens, draws, leading components): the scores of posterior draws of the
    landmarks that are not preserved, or NaN for a specimen that could not be drawn.
    """

    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    scores: Annotated[FloatArray, stored_as("scores")]
    draws: Annotated[FloatArray | None, stored_as("draws")] = None

    def get_draws(self) -> dict[int, FloatArray]:
        """Return the draws of each specimen that has them, by index."""
        stacks = () if self.draws is None else self.draws
        return {index: rows for index, rows in enumerate(stacks) if not np.isnan(rows[0, 0])}


def project_damaged_specimens(
    sample: Sample, components: PrincipalComponents, seed: int, progress: Progress
) -> tuple[ProjectedSpecimens | None, list[str]]:
    """Return the projections, and a warning for each reason that specimens were left out.

    A reconstructed specimen keeps its coordinates. An incomplete one gets the Bayesian estimate.
    """
    if sample.complete.all():
        return None, []
    damaged = sample.select(~sample.complete)
    is_plotted = ~damaged.missing.any(axis=1)
    coordinates, draws = damaged.coordinates.copy(), None
    names_by_problem: dict[str, list[str]] = {}
    if len(damaged) > min(_MAX_DRAWN_SPECIMENS, _MAX_DRAWN_ENTRIES / sample.landmark_count**2):
        if names := damaged.select(~is_plotted).names:
            names_by_problem["They are too many to estimate here. Reconstruct them first."] = [
                *names
            ]
    else:
        component_count = min(len(components.axes), _MAX_DRAWN_COMPONENTS)
        draws = np.full((len(damaged), _DRAW_COUNT, component_count), np.nan)
        subjects, rng = damaged.without_estimates(), np.random.default_rng(seed)
        estimator = SpecimenEstimator(subjects, ReferenceSet(sample, subjects), "bayes")
        silent = Progress(cancelled=progress.cancelled)
        for index in progress.track_items(range(len(damaged)), "Estimating missing landmarks"):
            try:
                reference, _ = estimator.prepare_reference(index, silent)
            except MorphoError as error:
                if not is_plotted[index]:
                    names_by_problem.setdefault(str(error), []).append(damaged.names[index])
                continue
            completions = draw_completions(subjects.coordinates[index], reference, _DRAW_COUNT, rng)
            draws[index] = components.project(completions[1:])[:, :component_count]
            if not is_plotted[index]:
                coordinates[index], is_plotted[index] = completions[0], True
    warnings = [
        f"Not plotted: {format_list(names)}. {problem}"
        for problem, names in names_by_problem.items()
    ]
    if not is_plotted.any():
        return None, warnings
    plotted, scores = damaged.select(is_plotted), components.project(coordinates[is_plotted])
    draws = None if draws is None else draws[is_plotted]
    return ProjectedSpecimens(plotted.names, plotted.groups, scores, draws), warnings
