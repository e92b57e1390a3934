"""A grouped collection, prepared once so that each unknown costs only its own pairs."""

import threading
from functools import cached_property

import numpy as np

from morpho_core.execution.pair_cache import MemoryCache
from morpho_core.execution.pairwise import PairBackend
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.registration.pairwise.elastic import ElasticOperand
from morpho_core.shapespace.comparison.pipeline import compare_sample
from morpho_core.shapespace.comparison.settings import ComparisonSettings
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.shapespace.damage.marks import MARKS_COLUMN
from morpho_core.shapespace.damage.placement import Reference

# Every pair of references is compared.
MAX_REFERENCES = 400

_memory_cache = MemoryCache()
_lock = threading.Lock()
_last_prepared: dict[object, PreparedReference] = {}


class PreparedReference:
    """The comparison of the references, and their operands for the fits of unknowns."""

    def __init__(self, space: ShapeSpace) -> None:
        self.space = space

    @cached_property
    def elastic_operands(self) -> list[ElasticOperand]:
        return [ElasticOperand(shape.samples) for shape in self.space.collection.shapes]

    @cached_property
    def intact_references(self) -> list[Reference]:
        collection, rotations = self.space.collection, self.space.orientation.rotations
        return [
            Reference.from_shape(
                collection.names[index], collection.shapes[index], rotations[index]
            )
            for index in np.flatnonzero(self.space.matrix.fitted_mask)
        ]


def prepare_reference(
    reference: Sample, settings: ComparisonSettings, backend: PairBackend, progress: Progress
) -> PreparedReference:
    """Compare the grouped scans of `reference`, or return the last result if it had the same."""
    entries = zip(reference.groups, reference.meshes, strict=True)
    scans = reference.select([bool(group and mesh) for group, mesh in entries])
    _require_groups(scans)
    if len(scans) > MAX_REFERENCES:
        raise MorphoError(
            f"The reference has {len(scans):,} scans; expected at most {MAX_REFERENCES}. Choose "
            "the groups that the unknowns could belong to."
        )
    key = (
        settings,
        scans.names,
        scans.groups,
        scans.individuals,
        scans.columns.get(MARKS_COLUMN),
        tuple(mesh and mesh.fingerprint for mesh in scans.meshes),
    )
    with _lock:
        if prepared := _last_prepared.get(key):
            return prepared
    backend = PairBackend(backend.executor, backend.cache or _memory_cache)
    prepared = PreparedReference(compare_sample(scans, settings, progress, backend))
    _require_groups(prepared.space.collection.sample)
    with _lock:
        _last_prepared.clear()
        _last_prepared[key] = prepared
    return prepared


def _require_groups(scans: Sample) -> None:
    individual_count, group_count = len(set(scans.individuals)), len(scans.group_members)
    if group_count < 2 or individual_count < 3:
        raise MorphoError(
            f"The reference has usable scans of {format_count(individual_count, 'individual')} in "
            f"{format_count(group_count, 'group')}; expected at least 3 in 2 groups. Give its "
            "scans groups, such as their genus."
        )
