"""The anatomical orientation that applies to each item of a project."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from morpho_core.landmarks.active_orientation import use_axes_finder
from morpho_core.model.arrays import FloatArray
from morpho_core.model.orientation import AnatomicalOrientation, Anatomy
from morpho_core.model.sample import Sample

from .contents import Item, Project


@dataclass(frozen=True)
class SampleOrientation:
    """The orientation of the sample of `item`: the user's `setting`, or else an estimate."""

    item: Item
    sample: Sample
    setting: AnatomicalOrientation | None

    @property
    def is_lone_scan(self) -> bool:
        """Whether the estimate rests on one scan alone, which may be a fragment."""
        return not (self.setting or len(self.sample) > 1 or self.sample.landmark_count)

    @property
    def identifier(self) -> str:
        """A text that changes with `setting`, and is "" without one."""
        return (
            str((self.setting.axes.tolist(), self.setting.plane_landmarks)) if self.setting else ""
        )

    def find_axes(self, anatomy: Anatomy) -> FloatArray | None:
        """Return the left, back and top of `anatomy`, or `None` if it is unlike the sample."""
        from morpho_core.registration.rigid import orientation

        setting = self.setting or orientation.estimate_orientation(self.sample)
        return orientation.find_anatomical_axes(anatomy, setting, self.sample)


def get_orientation_setting(item: Item) -> AnatomicalOrientation | None:
    setting = item.attachments.get(AnatomicalOrientation.kind)
    return setting if isinstance(setting, AnatomicalOrientation) else None


def find_sample_orientation(project: Project, item: Item) -> SampleOrientation | None:
    """Return the orientation of a 3D sample, or of the samples that a result comes from.

    The user's setting comes first: that of these samples, or else of any with the same landmarks.
    Without one, it is estimated from the largest sample that has a complete specimen.
    """
    sources = _list_3d_samples([item, *project.list_ancestors(item.sources)])
    schemes = {source.sample.scheme.names for source in sources if source.sample.landmark_count}
    others = [
        other for other in _list_3d_samples(project.items) if other.sample.scheme.names in schemes
    ]
    # Only landmarks link a specimen to another sample, which may have no scans.
    is_digitised = all((~source.sample.missing).sum(axis=1).min() >= 3 for source in sources)
    is_damaged = not any(source.sample.complete.any() for source in sources)
    default = max(
        [*sources, *others] if is_damaged and is_digitised else sources,
        key=lambda source: (source.sample.complete.any(), len(source.sample)),
        default=None,
    )
    return next((source for source in (*sources, *others) if source.setting), default)


def use_orientation(project: Project, item: Item) -> AbstractContextManager[None]:
    """Make the pictures that this thread draws follow the orientation of `item`."""
    source = find_sample_orientation(project, item)
    return use_axes_finder(source.find_axes if source else None)


def _list_3d_samples(items: Iterable[Item]) -> list[SampleOrientation]:
    return [
        SampleOrientation(item, sample, get_orientation_setting(item))
        for item in items
        if isinstance(sample := item.value, Sample)
        and len(sample)
        and sample.dimensions == 3
        and (sample.landmark_count or sample.has_meshes)
    ]
