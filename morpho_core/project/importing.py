"""Adding imported samples to a project, joined to the existing samples that they match."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from morpho_core.io.attaching import attach_sample, is_table
from morpho_core.io.common.settings import DEFAULT_READ_SETTINGS, ReadSettings
from morpho_core.model.sample import Sample

from .contents import Item, Project


@dataclass
class ProjectImport:
    """The project after an import. `item_ids` maps each imported sample's name to its item."""

    project: Project
    item_ids: dict[str, str] = field(default_factory=dict)
    changed_ids: list[str] = field(default_factory=list)
    join_messages: list[str] = field(default_factory=list)

    def put_item(self, item: Item) -> None:
        self.project = self.project.with_item(item)
        self.changed_ids.append(item.id)

    def list_samples(self) -> list[tuple[Item, Sample]]:
        """Return the project's samples, newest first."""
        items = reversed(self.project.items)
        return [(item, item.value) for item in items if isinstance(item.value, Sample)]


def import_samples(
    project: Project,
    samples: Mapping[str, Sample],
    previous_item_ids: Mapping[str, str],
    settings: ReadSettings = DEFAULT_READ_SETTINGS,
) -> ProjectImport:
    """Add `samples`, replacing the `previous_item_ids` of an earlier import of the same files."""
    result = ProjectImport(project)
    for name, sample in samples.items():
        if previous_item := project.get(previous_item_ids.get(name, "")):
            sample = _restore_attachments(sample, previous_item, settings)
            result.put_item(replace(previous_item, value=sample, imported=sample))
            result.item_ids[name] = previous_item.id
        elif (remainder := _attach_to_existing_samples(result, name, sample)) is not None:
            _add_sample(result, name, remainder)
    for name in previous_item_ids.keys() - samples.keys():
        result.project = result.project.without_item(previous_item_ids[name])
    return result


def _attach_to_existing_samples(result: ProjectImport, name: str, sample: Sample) -> Sample | None:
    """Attach the meshes or columns of `sample` where they match, and return the remainder."""
    remainder: Sample | None = sample
    for item, target in result.list_samples():
        # A table can join several samples, but a mesh only one.
        source = sample if is_table(sample) else remainder
        if source is None or (outcome := attach_sample(target, source)) is None:
            continue
        imported = item.imported
        if imported and (imported_outcome := attach_sample(imported, source)):
            imported = imported_outcome[0]
        result.put_item(replace(item, value=outcome[0], imported=imported))
        result.join_messages.append(f"“{name}” was joined to “{item.name}”.")
        if remainder is not None:
            remainder = outcome[1]
    return remainder


def _add_sample(result: ProjectImport, name: str, sample: Sample) -> None:
    """Add `sample`, with the matching meshes and tables that were imported before it."""
    used_ids = {source.item for item in result.project.items for source in item.sources.values()}
    for item, existing in result.list_samples():
        if item.id not in result.changed_ids and (outcome := attach_sample(sample, existing)):
            sample, remainder = outcome
            result.join_messages.append(f"“{item.name}” was joined to “{name}”.")
            if remainder is None and existing.has_meshes and item.id not in used_ids:
                result.project = result.project.without_item(item.id)
    item = Item(name, sample, imported=sample)
    result.put_item(item)
    result.item_ids[name] = item.id


def _restore_attachments(sample: Sample, previous_item: Item, settings: ReadSettings) -> Sample:
    """Keep the meshes and columns that were joined to the previous import from other files."""
    previous = previous_item.value
    if not isinstance(previous, Sample) or previous.names != sample.names:
        return sample
    meshes = tuple(new or old for new, old in zip(sample.meshes, previous.meshes, strict=True))
    if bool(previous.landmark_count) != bool(sample.landmark_count):
        return replace(sample, meshes=meshes)
    joined_columns = {
        title: cells for title, cells in previous.columns.items() if title not in sample.columns
    }
    individual_by = sample.individual_by
    if not (individual_by or settings.individual) and previous.individual_by in joined_columns:
        individual_by = previous.individual_by
    return replace(
        sample,
        meshes=meshes,
        columns=sample.columns | joined_columns,
        group_by=previous.group_by,
        individual_by=individual_by,
    )
