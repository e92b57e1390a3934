"""Relabelling and merging a project's groups, together with their styles."""

from collections.abc import Sequence

from morpho_core.model.sample import Sample

from .contents import Item, Project
from .renaming import rename_group
from .styles import copy_group_style, list_group_labels, set_group_styles


def relabel_group(project: Project, item: Item, old_label: str, new_label: str) -> Project:
    """Rename a group of the sample `item`. Its style follows, unless `new_label` is in use."""
    if new_label not in list_group_labels(project):
        project = copy_group_style(project, old_label, new_label)
    return rename_group(project, item, old_label, new_label)


def merge_groups(project: Project, labels: Sequence[str], target_label: str) -> Project:
    """Give the groups `labels` the label `target_label`, in every sample.

    A `target_label` that is not in use gets the style of the first of `labels`.
    """
    if target_label not in list_group_labels(project):
        project = copy_group_style(project, labels[0], target_label)
    # Fixing the colours first keeps them when groups disappear.
    project = set_group_styles(project, {})
    for label in (label for label in labels if label != target_label):
        for item in project.items:
            if isinstance(item.value, Sample) and label in item.value.group_members:
                project = rename_group(project, item, label, target_label)
    return project
