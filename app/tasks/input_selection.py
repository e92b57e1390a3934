"""Which of a project's data can fill a task's inputs, and which do by default."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from morpho_core.model.sample import Sample
from morpho_core.project.contents import Item, Project, Ref, Value

from .base import AnyTask, Inputs, JobName, TaskInput

# A longer list is of no use in a menu. The selection is always listed too.
_MAX_SUBSET_OPTIONS = 100
_MIN_SELF_REFERENCE_COUNT = 5


@dataclass(frozen=True)
class InputChoice:
    """The `options` for one input with their labels, and the chosen one.

    `defaults` are the options that could be the default, best first. `is_arbitrary` is whether
    the chosen one is a specimen that nobody chose, and that scores as all others of its sample do.
    """

    input: TaskInput
    options: dict[Ref, str]
    defaults: Sequence[Ref]
    ref: Ref | None
    value: Value | None
    score: float
    is_arbitrary: bool = False


def choose_inputs(
    task: AnyTask, project: Project, selected: Ref, requested: Mapping[str, Ref | None]
) -> list[InputChoice]:
    """Fill each input with what was `requested`, or else by default so that the selection is used.

    A selected result stands for itself, and then for the data that it was computed from.
    """
    preferred = _list_preferred_refs(project, selected)

    def choose_all(requested: Mapping[str, Ref | None]) -> list[InputChoice]:
        choices: list[InputChoice] = []
        for task_input in task.inputs:
            chosen = get_input_values(choices)
            choices.append(choose_input(task_input, project, chosen, preferred, requested))
        return choices

    def rank_choices(choices: list[InputChoice]) -> tuple[bool, bool, list[float]]:
        scores = {choice.ref.item: choice.score for choice in choices if choice.ref}
        preferred_scores = [scores.get(ref.item, 0) for ref in preferred]
        return any(preferred_scores), not describe_missing_input(choices), preferred_scores

    best = choose_all(requested)
    if len(best) < 2 or not preferred or requested.get(task.inputs[0].role):
        return best
    is_selected = best[0].ref and best[0].ref.item == selected.item and not best[0].is_arbitrary
    if is_selected and not describe_missing_input(best):
        return best
    # The selection may fit only a later input, and fit best beside another first input.
    alternatives: dict[str, Ref] = {}
    for ref in best[0].defaults:
        alternatives.setdefault(ref.item, ref)
    for ref in list(alternatives.values())[1:]:
        best = max(best, choose_all({**requested, task.inputs[0].role: ref}), key=rank_choices)
    return best


def choose_input(
    task_input: TaskInput,
    project: Project,
    chosen: Inputs,
    preferred: Sequence[Ref] = (),
    requested: Mapping[str, Ref | None] | None = None,
) -> InputChoice:
    """Choose what was `requested` if valid, or else the first of `preferred`, or else the best."""
    requested = requested or {}
    chosen_ref = requested.get(task_input.role)
    preferred_ids = [ref.item for ref in preferred]
    options: dict[Ref, str] = {}
    scores: dict[Ref | None, float] = {}
    ranks = {}
    # Scans that were assembled are pieces, and so no default for a whole reference.
    piece_ids = {
        item.sources["fragments"].item for item in project.items if "fragments" in item.sources
    }
    for item_index, item in enumerate(project.items):
        for ref in _list_subsets(item, task_input, [*preferred, chosen_ref]):
            value = project.resolve(ref)
            if value is None or (score := _score_option(task_input, project, ref, chosen)) <= 0:
                continue
            scores[ref] = score
            is_current = not project.is_out_of_date(item)
            options[ref] = describe_subset(item, ref) + ("" if is_current else " (runs again)")
            is_preferred = item.id in preferred_ids and value not in chosen.values()
            # A click on one specimen does not narrow an input that takes a whole sample.
            is_exact = is_preferred and ref in preferred
            is_exact &= task_input.one_specimen or not ref.specimen
            min_score = task_input.min_default_score
            if task_input.optional and not (is_exact and task_input.one_specimen):
                min_score = max(min_score, 1)
            if score >= min_score and not (task_input.role == "reference" and item.id in piece_ids):
                is_whole = task_input.one_specimen or ref == Ref(item.id)
                ranks[ref] = (
                    is_exact or is_whole,
                    -preferred_ids.index(item.id) if is_preferred else -len(preferred),
                    is_exact,
                    is_current,
                    score,
                    item_index if task_input.source_task else 0,
                )
    defaults = sorted(ranks, key=ranks.__getitem__, reverse=True)
    is_declined = task_input.optional and task_input.role in requested and chosen_ref is None
    if chosen_ref not in options and not is_declined:
        chosen_ref = next(iter(defaults), None)
    value = project.resolve(chosen_ref) if chosen_ref else None
    is_arbitrary = False
    if chosen_ref and chosen_ref.specimen and chosen_ref not in preferred:
        sibling_scores = [scores[ref] for ref in options if ref.item == chosen_ref.item]
        is_arbitrary = len(sibling_scores) > 1 and len(set(sibling_scores)) == 1
    score = scores.get(chosen_ref, 0)
    return InputChoice(task_input, options, defaults, chosen_ref, value, score, is_arbitrary)


def _list_preferred_refs(project: Project, selected: Ref) -> list[Ref]:
    item = project.get(selected.item)
    if item is None:
        return []
    if isinstance(item.value, Sample):
        return [selected]
    sources = (_list_preferred_refs(project, ref) for ref in item.sources.values())
    return [Ref(item.id), *chain.from_iterable(sources)]


def _score_option(task_input: TaskInput, project: Project, ref: Ref, chosen: Inputs) -> float:
    """Score an option. An out-of-date result of the chosen data will fit once it is run again."""
    score = task_input.score_candidate(project.resolve(ref), chosen)
    item = project.get(ref.item)
    if score or item is None or not project.is_out_of_date(item):
        return score
    source = project.resolve(next(iter(item.sources.values())))
    subject = next(iter(chosen.values()), None)
    if not isinstance(source, Sample) or not isinstance(subject, Sample):
        return 0
    return float(
        set(subject.names) <= set(source.names)
        and source.select(list(map(source.index, subject.names))).fingerprint == subject.fingerprint
    )


def get_input_values(choices: list[InputChoice]) -> Inputs:
    return {choice.input.role: choice.value for choice in choices}


def describe_missing_input(choices: list[InputChoice]) -> str:
    missing_inputs = (
        choice.input for choice in choices if not choice.ref and not choice.input.optional
    )
    return next((f"This needs {task_input.requirement}." for task_input in missing_inputs), "")


def describe_subset(item: Item, ref: Ref) -> str:
    part = item.get_subset(ref.group, ref.specimen)
    if not isinstance(part, Sample) or ref.specimen:
        return ref.specimen or item.name
    name = f"{ref.group}, of {item.name}" if ref.group else item.name
    return name if len(part) == 1 else f"{name} ({len(part):,})"


def suggest_job(sample: Sample) -> JobName:
    """Return the job that such data are most likely meant for."""
    if len(set(sample.meshes)) == len(sample) > 2 and all(sample.meshes):
        return "compare"
    return "reconstruct" if sample.landmark_count or sample.has_meshes else "dimorphism"


def cache_column_kinds(samples: Iterable[Sample]) -> None:
    """Classify the columns of new tables on a worker, so that choosing inputs does not stall."""
    from morpho_core.dimorphism.inputs.variables import select_default_variable

    for sample in samples:
        if sample.columns and suggest_job(sample) == "dimorphism":
            select_default_variable(sample)


def is_single_scan(sample: Sample) -> bool:
    return len(sample) == 1 and sample.has_meshes and not sample.landmark_count


def suggests_scan_reconstruction(
    project: Project, sample: Sample, task_id: str, chosen_job: str
) -> bool:
    """Return whether adding `sample` shows that a broken scan is to be reconstructed from others.

    `task_id` is the task on show, and `chosen_job` the welcome card that was used, if any.
    """
    samples = [item.value for item in project.items if isinstance(item.value, Sample)]
    collections = [other for other in samples if len(other) > 1 and all(other.meshes)]
    if task_id == "compare":
        # Beside a grouped or undigitised collection, a single scan is an unknown to classify.
        is_reference = (other.landmark_count and not other.group_by for other in collections)
        return is_single_scan(sample) and any(is_reference)
    if task_id == "reconstruct" and all(map(is_single_scan, samples)):
        return True
    has_fossil = chosen_job == "reconstruct" or any(map(is_single_scan, samples))
    return task_id == "reconstruct" and sample.has_meshes and bool(collections) and has_fossil


def find_check_reference(sample: Sample, others: Iterable[Sample]) -> Sample | None:
    """Return the largest compatible sample of `others`, if `sample` is too small on its own."""
    complete_count = sample.complete.sum()
    if not sample.landmark_count or complete_count >= _MIN_SELF_REFERENCE_COUNT:
        return None
    compatible = (
        other for other in others if other.coordinates.shape[1:] == sample.coordinates.shape[1:]
    )
    larger = (other for other in compatible if other.complete.sum() > complete_count)
    return max(larger, key=lambda other: other.complete.sum(), default=None)


def _list_subsets(item: Item, task_input: TaskInput, extra: list[Ref | None]) -> Iterator[Ref]:
    sample = item.value
    if task_input.source_task or not isinstance(sample, Sample):
        if task_input.source_task and item.task == task_input.source_task:
            yield Ref(item.id)
        return
    if len(sample) == 1 or not task_input.one_specimen:
        yield Ref(item.id)
    if len(sample) == 1:
        return
    if task_input.one_specimen:
        is_preferred = sample.missing.any(axis=1) | np.array(list(map(bool, sample.meshes)))
        rows = np.sort(np.argsort(~is_preferred, kind="stable")[:_MAX_SUBSET_OPTIONS])
        yield from (Ref(item.id, specimen=sample.names[row]) for row in rows)
    elif len(sample.group_members) > 1:
        yield from (
            Ref(item.id, group) for group in islice(sample.group_members, _MAX_SUBSET_OPTIONS)
        )
    for ref in extra:
        if ref and ref.item == item.id and (ref.specimen or not task_input.one_specimen):
            yield ref
