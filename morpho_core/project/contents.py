"""What a project holds. It is immutable, so undo keeps the project from before an edit."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from morpho_core.model.errors import MorphoError
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.stored import Stored

from .dependencies import Dependency

Value = Sample | Result


@dataclass(frozen=True)
class Ref:
    """A reference to a project's item, or to one group or specimen of a sample.

    Parameters
    ----------
    item : str
        The item's `id`.
    group, specimen : str, optional
        The name of the one group or specimen that is meant.
    """

    item: str
    group: str = ""
    specimen: str = ""


@dataclass(frozen=True, eq=False)
class Item:
    """A sample or a result in a project.

    Parameters
    ----------
    name : str
        The name that the user sees.
    value : Sample or Result
        The data.
    id : str, optional
        Unique in the project. By default it is random.
    imported : Sample, optional
        The sample as it was before any edit.
    excluded : frozenset of str, optional
        The names of the specimens that analyses leave out.
    task : str, optional
        The id of the analysis that made the result.
    sources : dict of str to Ref, optional
        The result's inputs, by role.
    dependencies : dict, optional
        The parts of each input sample that the result used, by role. Without an entry, any edit
        of that input makes the result out of date.
    attachments : dict, optional
        How the item is shown, by key, such as its figure styles. No analysis reads them.
    """

    name: str
    value: Value
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    imported: Sample | None = None
    excluded: frozenset[str] = frozenset()
    task: str = ""
    sources: dict[str, Ref] = field(default_factory=dict)
    dependencies: dict[str, Dependency] = field(default_factory=dict)
    attachments: dict[str, Stored] = field(default_factory=dict)

    def get_subset(self, group: str = "", specimen: str = "") -> Value | None:
        """Return what an analysis gets. A `specimen` is returned even when it is excluded."""
        if (group, specimen) not in self._subsets:
            self._subsets[group, specimen] = self._select_subset(group, specimen)
        return self._subsets[group, specimen]

    @cached_property
    def _subsets(self) -> dict[tuple[str, str], Value | None]:
        return {}

    def _select_subset(self, group: str, specimen: str) -> Value | None:
        sample = self.value
        if not isinstance(sample, Sample):
            return sample
        if specimen:
            return sample.select(sample.index(specimen)) if specimen in sample.names else None
        rows = sample.group_members.get(group, []) if group else range(len(sample))
        rows = [row for row in rows if sample.names[row] not in self.excluded]
        if len(rows) == len(sample):
            return sample
        return sample.select(rows) if rows else None


@dataclass(frozen=True, eq=False)
class Project:
    """Samples and results. It is immutable, and `project[name]` gives an item's value.

    Parameters
    ----------
    items : tuple of Item, optional
        In the order in which the window lists them.
    attachments : dict, optional
        What belongs to no one item, by key, such as group styles. No analysis reads them.
    """

    items: tuple[Item, ...] = ()
    attachments: dict[str, Stored] = field(default_factory=dict)

    def get(self, item_id: str) -> Item | None:
        """Return the item with this id, or `None`."""
        return self._by_id.get(item_id)

    def __getitem__(self, name: str) -> Value:
        for item in self.items:
            if item.name == name:
                return item.value
        raise MorphoError(f"The project has nothing called “{name}”.")

    @cached_property
    def _by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.items}

    def with_item(self, item: Item) -> Project:
        """Return a copy with `item` added or, by its id, replaced. Its name is made unique."""
        other_names = [other.name for other in self.items if other.id != item.id]
        if item.name in other_names:
            item = replace(item, name=make_names_unique([*other_names, item.name])[-1])
        return replace(self, items=tuple({**self._by_id, item.id: item}.values()))

    def without_item(self, item_id: str) -> Project:
        """Return a copy without the item that has this id."""
        return replace(self, items=tuple(item for item in self.items if item.id != item_id))

    def with_attachment(self, key: str, value: Stored | None, item_id: str = "") -> Project:
        """Return a copy with an attachment of the project or of one item. `None` removes it."""
        item = self._by_id[item_id] if item_id else None
        merged = {**(item or self).attachments, key: value}
        attachments = {name: entry for name, entry in merged.items() if entry is not None}
        if item is None:
            return replace(self, attachments=attachments)
        updated = replace(item, attachments=attachments)
        # The subsets are unchanged, and their identity tells the window so.
        vars(updated)["_subsets"] = item._subsets
        return self.with_item(updated)

    def resolve(self, ref: Ref) -> Value | None:
        """Return the data that `ref` refers to, or `None` if they have been removed."""
        item = self.get(ref.item)
        return item.get_subset(ref.group, ref.specimen) if item else None

    def list_ancestors(self, sources: Mapping[str, Ref]) -> list[Item]:
        """Return the items of `sources` and all that they build on, each after its own sources."""
        ancestors: dict[str, Item] = {}
        for ref in sources.values():
            if source := self.get(ref.item):
                ancestors |= {
                    other.id: other for other in (*self.list_ancestors(source.sources), source)
                }
        return list(ancestors.values())

    def is_out_of_date(self, item: Item) -> bool:
        """Return whether something that this result used has changed, or is itself out of date."""
        if not isinstance(item.value, Result):
            return False
        for role, ref in item.sources.items():
            source, value = self.get(ref.item), self.resolve(ref)
            if source is None or value is None or self.is_out_of_date(source):
                return True
            if isinstance(value, Sample) and role in item.dependencies:
                if not item.dependencies[role].is_unchanged_in(value):
                    return True
            elif value.fingerprint != item.value.inputs.get(role):
                return True
        return False

    def has_all_sources(self, item: Item) -> bool:
        """Return whether this result, and each that it builds on, could be computed again."""
        return all(
            self.resolve(ref) is not None
            for result in (item, *self.list_ancestors(item.sources))
            for ref in result.sources.values()
        )
