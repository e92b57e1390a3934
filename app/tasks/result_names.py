"""The names of results, and the item that each is listed under.

A generated name is "Subject, label (Setting: value)". The part in parentheses is present only
where it tells two results apart.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from morpho_core.model.result import Result
from morpho_core.project.contents import Item, Project, Ref

from . import load_task

_MAX_NAMED_DIFFERENCES = 3
# The differing settings, or else the number that made the name unique.
_SUFFIX_PATTERN = r"(?: \([^:]+: .*\))?(?: \(\d+\))?"


def get_subject(project: Project, sources: Mapping[str, Ref]) -> str:
    """Return the name of the specimen, group or sample that the first input comes from."""
    ref = next(iter(sources.values()), None)
    item = project.get(ref.item) if ref else None
    if ref is None or item is None:
        return ""
    if item.sources:
        return get_subject(project, item.sources)
    return ref.specimen or ref.group or item.name


def find_parent(project: Project, item: Item) -> Item | None:
    """Return the first input of `item`, or another input that was computed from that one."""
    parent = None
    for index, ref in enumerate(item.sources.values()):
        source = project.get(ref.item)
        if index == 0 or (source and parent and find_parent(project, source) is parent):
            parent = source
    return parent


def format_nested_name(project: Project, item: Item) -> str:
    """Return the name of `item` without the subject, if a row above it shows that subject."""
    parent = find_parent(project, item)
    if parent is None:
        return item.name
    subject = get_subject(project, parent.sources) if parent.sources else parent.name
    name = item.name.removeprefix(f"{subject}, ") or item.name
    # Not "pdPeak", nor a name that begins with a group's or specimen's.
    is_lower_case = name != item.name and name.split(" ")[0].islower()
    return name[0].upper() + name[1:] if is_lower_case else name


def rename_with_results(project: Project, item: Item, name: str) -> Project:
    """Return `project` with `item` renamed, and with it the results that are named after it."""
    prefix = f"{item.name}, "
    project = project.with_item(replace(item, name=name))
    for other in project.items:
        if other.name.startswith(prefix) and any(
            source.id == item.id for source in project.list_ancestors(other.sources)
        ):
            new_name = f"{name}, {other.name.removeprefix(prefix)}"
            project = project.with_item(replace(other, name=new_name))
    return project


def store_result(project: Project, item: Item, replaced: Item | None = None) -> Project:
    """Add `item`, or put it in the place of `replaced`, with that one's id and attachments.

    A name that the user gave is kept. Equal generated names get the settings that differ.
    """
    if replaced:
        prefix = _parse_prefix(replaced)
        subject_prefix = f"{get_subject(project, item.sources)}, "
        # An earlier release may have generated it, and it would then describe the wrong run.
        if replaced.name.startswith(subject_prefix) and _get_label(replaced) != _get_label(item):
            prefix = subject_prefix
        name = replaced.name if prefix is None else prefix + _get_label(item)
        item = replace(item, id=replaced.id, name=name, attachments=replaced.attachments)
    prefix, label = _parse_prefix(item), _get_label(item)
    project = project.with_item(item)
    namesakes = [
        other
        for other in project.items
        if other.task == item.task and _get_label(other) == label and _parse_prefix(other) == prefix
    ]
    if prefix is None or len(namesakes) < 2:
        return project
    descriptions = [_describe_run(project, other) for other in namesakes]
    # A setting that applies to only some runs follows from another that differs.
    titles = [
        title
        for title in descriptions[0]
        if len({values[title] for values in descriptions if title in values}) > 1
    ][:_MAX_NAMED_DIFFERENCES]
    for other, values in zip(namesakes, descriptions, strict=True):
        if text := "; ".join(f"{title}: {values[title]}" for title in titles if title in values):
            project = project.with_item(replace(other, name=f"{prefix}{label} ({text})"))
    return project


def _get_label(item: Item) -> str:
    return load_task(item.task).get_label(item.value)


def _parse_prefix(item: Item) -> str | None:
    """Return what precedes the label in the name of `item`, or `None` if it has no label."""
    match = re.fullmatch(rf"(|.*?, ){re.escape(_get_label(item))}{_SUFFIX_PATTERN}", item.name)
    return match[1] if match else None


def _describe_run(project: Project, item: Item) -> dict[str, str]:
    """Return the inputs and the applicable settings of `item` as text, by title."""
    assert isinstance(item.value, Result)
    values = {}
    for task_input in load_task(item.task).inputs:
        ref = item.sources.get(task_input.role, Ref(""))
        source = project.get(ref.item)
        name = format_nested_name(project, source) if source else "none"
        values[task_input.title] = ref.specimen or ref.group or name
    return values | dict(item.value.settings.describe_values())
