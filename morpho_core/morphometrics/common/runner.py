"""Running a statistical analysis: once, or over posterior draws of the estimated landmarks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.estimators.bayes import compute_posterior
from morpho_core.reconstruction.estimators.reference import AlignedReference
from morpho_core.reconstruction.estimators.requirements import require_enough_landmarks

from .diagnostics import check_response
from .response import Response
from .result import StatisticalResult
from .selection import DataSelection, select_data, select_landmarks
from .sensitivity import FossilSensitivity, collect_ranges, find_median_draw
from .settings import DrawSettings

MIN_REFERENCE_COUNT = 3

type Analysis[R] = Callable[[Response, Progress], R]


def run_analysis[R: StatisticalResult](
    sample: Sample,
    settings: DrawSettings,
    analyze: Analysis[R],
    progress: Progress = SILENT,
    *,
    required_columns: Sequence[str] = (),
    needs_size: bool = False,
) -> R:
    """Return `analyze` of the response of `sample`, with its inputs, warnings and `fossils`.

    Specimens with missing landmarks, or an empty cell in `required_columns`, are left out and
    named. The stored positions of estimated landmarks are never analysed. `needs_size` retains
    the landmarks' centroid sizes beside a response of measurements.
    """
    selection = select_data(sample, settings, required_columns, needs_size=needs_size)

    def analyze_and_check(response: Response, progress: Progress) -> R:
        result = analyze(response, progress)
        return replace(result, warnings=(*check_response(response), *result.warnings))

    if selection.sample.estimated_mask.any():
        result = repeat_over_draws(
            [(sample, selection)],
            settings,
            lambda responses, subprogress: analyze_and_check(responses[0], subprogress),
            progress,
        )
    else:
        result = analyze_and_check(selection.build_response(selection.sample), progress)
    description = result.data_description or result.space.describe_variables(len(selection.sample))
    return replace(
        result,
        inputs=result.inputs | get_fingerprints(sample=sample),
        warnings=(*selection.warnings, *result.warnings),
        data_description=" ".join([description, *selection.warnings]),
    )


def repeat_over_draws[R: StatisticalResult](
    sources: Sequence[tuple[Sample, DataSelection]],
    settings: DrawSettings,
    analyze: Callable[[Sequence[Response], Progress], R],
    progress: Progress,
) -> R:
    """Return `analyze` of the responses of `sources`, of which some have estimated landmarks.

    Each source is a whole sample, whose complete specimens are the reference, and its selection.
    The result is that of the last call of `analyze`.
    """
    selections, draw_count = [selection for _, selection in sources], settings.draw_count
    samples = [selection.sample for selection in selections]
    damaged = [index for index, sample in enumerate(samples) if sample.estimated_mask.any()]
    names = (name for sample in samples for name in compress(sample.names, ~sample.complete))
    fossil_names = tuple(dict.fromkeys(names))
    preserved, problem = None, ""
    try:
        responses = [_build_preserved_response(selection) for selection in selections]
        preserved = analyze(responses, progress.create_subrange(0, 0.05))
    except MorphoError as error:
        problem = f"The preserved landmarks alone could not be analysed. {error}"
    counts = (int(sample.preserved_mask.all(axis=0).sum()) for sample in samples)
    preserved_count = sum(counts) if preserved else 0

    reference_count = min(int(sources[index][0].complete.sum()) for index in damaged)
    if reference_count < MIN_REFERENCE_COUNT:
        reason = (
            f"The estimated landmarks of {format_list(fossil_names)} cannot be drawn, since that "
            f"takes {MIN_REFERENCE_COUNT} complete specimens and the sample has {reference_count}."
        )
        if preserved is None:
            raise MorphoError(f"{reason} {problem}")
        used = f"Only the {preserved_count} landmarks preserved in every specimen were analysed."
        return replace(preserved, warnings=(f"{reason} {used}", *preserved.warnings))

    rng, draws = np.random.default_rng(settings.seed), {}
    for index in damaged:
        original, subprogress = sources[index][0], progress.create_subrange(0.05, 0.2)
        references = original.coordinates[original.complete]
        reference = AlignedReference.from_coordinates(references, original.scheme)
        draws[index] = draw_estimated_landmarks(
            samples[index], reference, draw_count, rng, subprogress
        )

    def analyze_draw(draw_index: int) -> R:
        responses = []
        for index, sample in enumerate(samples):
            if index in draws:
                coordinates = sample.coordinates.copy()
                coordinates[sample.estimated_mask] = draws[index][draw_index]
                sample = replace(sample, coordinates=coordinates)
            responses.append(selections[index].build_response(sample))
        return analyze(responses, Progress(cancelled=progress.cancelled))

    indices = progress.create_subrange(0.2, 1).track_items(range(draw_count), "Repeating for draws")
    statistics = [analyze_draw(index).list_statistics() for index in indices]
    ranges = collect_ranges(statistics, preserved.list_statistics() if preserved else [])
    result = analyze_draw(find_median_draw(ranges, draw_count))
    return replace(
        result,
        warnings=(*result.warnings, *filter(None, [problem])),
        fossils=FossilSensitivity(
            fossil_names, draw_count, reference_count, preserved_count, ranges
        ),
    )


def _build_preserved_response(selection: DataSelection) -> Response:
    """Return the response of the landmarks that are preserved in every specimen."""
    sample = selection.sample
    if not sample.estimated_mask.any():
        return selection.build_response(sample)
    indices = np.flatnonzero(sample.preserved_mask.all(axis=0))
    if len(indices) <= sample.dimensions:
        raise MorphoError(
            f"The specimens have {format_count(len(indices), 'preserved landmark')} in common; "
            f"expected at least {sample.dimensions + 1}."
        )
    return selection.build_response(select_landmarks(sample, indices), indices)


def draw_estimated_landmarks(
    sample: Sample,
    reference: AlignedReference,
    draw_count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> FloatArray:
    """Return (draws, estimates, d), in the order of `sample.estimated_mask`."""
    draws = []
    rows = np.flatnonzero(~sample.complete).tolist()
    for row in progress.track_items(rows, "Drawing estimated landmarks"):
        mask = sample.estimated_mask[row]
        points = np.where(mask[:, None], np.nan, sample.coordinates[row])
        try:
            require_enough_landmarks(points[~mask], "bayes")
        except MorphoError as error:
            raise MorphoError(f"{sample.names[row]} cannot be analysed. {error}") from None
        posterior = compute_posterior(points, mask, reference.prior)
        draws.append(posterior.draw_samples(draw_count, rng))
    return np.concatenate(draws, axis=1)
