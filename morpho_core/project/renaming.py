"""Renaming specimens and groups, together with every reference to them in a project."""

from collections.abc import Mapping
from dataclasses import replace

from morpho_core.model.plate import select_plates
from morpho_core.model.review_marks import DismissedFindings
from morpho_core.model.sample import Sample

from .contents import Item, Project, Ref


def rename_specimens(project: Project, item: Item, new_names: Mapping[str, str]) -> Project:
    """Return `project` with specimens of the sample `item` renamed.

    `new_names` maps old names to new ones. Exclusions, dismissed findings, plates and the inputs
    of results follow. Raises `MorphoError` if two specimens would have the same name.
    """
    sample = item.value
    assert isinstance(sample, Sample)
    renamed = replace(sample, names=tuple(new_names.get(name, name) for name in sample.names))
    excluded = frozenset(new_names.get(name, name) for name in item.excluded)
    project = project.with_item(replace(item, value=renamed, excluded=excluded))
    if isinstance(dismissed := item.attachments.get(DismissedFindings.kind), DismissedFindings):
        keys = tuple(
            replace(key, specimen=new_names.get(key.specimen, key.specimen))
            for key in dismissed.findings
        )
        project = project.with_attachment(dismissed.kind, DismissedFindings(keys), item.id)
    for key, plate in select_plates(project.attachments).items():
        project = project.with_attachment(key, plate.rename_specimens(item.id, new_names))
    new_refs = {
        ref: replace(ref, specimen=new_names[ref.specimen])
        for ref in _list_refs(project, item.id)
        if ref.specimen in new_names
    }
    return _replace_refs(project, new_refs)


def rename_group(project: Project, item: Item, old_name: str, new_name: str) -> Project:
    """Return `project` with a group of the sample `item` renamed in its grouping column.

    The inputs of results follow. If `new_name` is another group's, the two are merged.
    """
    sample = item.value
    assert isinstance(sample, Sample)
    groups = (new_name if group == old_name else group for group in sample.groups)
    project = project.with_item(replace(item, value=sample.with_column(sample.group_by, groups)))
    new_refs = {
        ref: replace(ref, group=new_name)
        for ref in _list_refs(project, item.id)
        if ref.group == old_name
    }
    return _replace_refs(project, new_refs)


def _list_refs(project: Project, item_id: str) -> list[Ref]:
    return [ref for item in project.items for ref in item.sources.values() if ref.item == item_id]


def _replace_refs(project: Project, new_refs: Mapping[Ref, Ref]) -> Project:
    for item in project.items:
        sources = {role: new_refs.get(ref, ref) for role, ref in item.sources.items()}
        if sources != item.sources:
            project = project.with_item(replace(item, sources=sources))
    return project
