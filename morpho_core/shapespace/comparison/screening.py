"""Finding the damaged scans of a collection, and orienting it with their gaps patched.

Every scan is first fitted onto a few of its neighbours. Only a suspect is inspected in full,
against the scans that are not.
"""

from dataclasses import replace

import numpy as np

from morpho_core.execution.pair_cache import MemoryCache
from morpho_core.execution.pairwise import PairBackend, map_pairs
from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.progress import Progress
from morpho_core.numerics.graphs import list_incident_pairs
from morpho_core.registration.pairwise.partial import PartialOperand, fit_partial_surface
from morpho_core.shapespace.damage.detection import Inspection, inspect_scan
from morpho_core.shapespace.damage.evidence import (
    Evidence,
    ForeignSurface,
    is_incomplete,
    may_be_incomplete,
)
from morpho_core.shapespace.damage.marks import parse_marks
from morpho_core.shapespace.damage.placement import Reference
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .collection import SurfaceCollection
from .orientation import Orientation, orient_collection
from .settings import DamageSettings

_NEAREST_COUNT = 3
_CANDIDATE_COUNT = 8
# A suspect in a larger collection is inspected against this many of the unsuspected scans.
_MAX_REFERENCE_COUNT = 60
_PROGRESS_MESSAGE = "Looking for damage"


def orient_and_screen(
    collection: SurfaceCollection,
    settings: DamageSettings,
    backend: PairBackend,
    progress: Progress,
    min_loss: float = 0.0,
) -> tuple[SurfaceCollection, Orientation]:
    """Return the collection with its damaged scans patched, and its orientation.

    A scan that has lost less than the fraction `min_loss` counts as intact.
    """
    if not settings.detect_damage:
        return collection, orient_collection(collection, settings, backend, progress)
    # The second orientation reuses the poses of the intact pairs.
    backend = replace(backend, cache=backend.cache or MemoryCache())
    orientation = orient_collection(collection, settings, backend, progress.create_subrange(0, 0.7))
    screening = _Screening(collection, orientation, settings, replace(backend, executor=None))
    inspections = screening.inspect_suspects(progress.create_subrange(0.7, 0.9))
    shapes, damage = list(collection.shapes), {}
    margins = np.full(len(shapes), np.inf)
    for index, inspection in inspections.items():
        if inspection.damage and inspection.shape.preserved_fraction <= 1 - min_loss:
            shapes[index], margins[index] = inspection.shape, inspection.margin
            damage[collection.names[index]] = inspection.damage
    if not damage:
        return collection, orientation

    # A patch is made in the corrected pose, so the patched scan needs no further correction.
    remaining = settings.drop_corrections(damage)
    if orientation.is_symmetric:
        remaining = remaining.model_copy(update={"switched": settings.switched})
    collection = replace(collection, shapes=tuple(shapes), damage=damage)
    patched = orient_collection(collection, remaining, backend, progress.create_subrange(0.9, 1))
    margins = np.minimum(margins, patched.margins)
    return collection, replace(patched, margins=margins, corrected=orientation.corrected)


def _measure_fit_evidence(
    fragment: PartialOperand, reference: PartialOperand, initial_rotation: FloatArray
) -> FloatArray:
    fit = fit_partial_surface(fragment, reference, initial_rotation.astype(np.float64))
    return Evidence.from_fit(fit).to_row()


class _Screening:
    def __init__(
        self,
        collection: SurfaceCollection,
        orientation: Orientation,
        settings: DamageSettings,
        backend: PairBackend,
    ) -> None:
        self._orientation, self._backend = orientation, backend
        self._allow_reflection = settings.mirror and not orientation.is_symmetric
        entries = zip(collection.names, collection.shapes, orientation.rotations, strict=True)
        self._references = [Reference.from_shape(*entry) for entry in entries]
        self._operands = [reference.operand for reference in self._references]
        self._indices = np.arange(len(collection))
        self._marks = [parse_marks(collection.sample, index) for index in self._indices.tolist()]
        trusted_indices = [collection.get_index(name) for name in settings.intact]
        self._trusted_mask = np.isin(self._indices, trusted_indices)
        self._links = list_incident_pairs(orientation.pairs, orientation.residuals)
        samples = [shape.samples for shape in collection.shapes]
        # The mean normal is the area of the openings, as a fraction of the surface.
        self._openness = compute_lengths(np.array([item.areas @ item.normals for item in samples]))

    def inspect_suspects(self, progress: Progress) -> dict[int, Inspection]:
        all_mask = np.ones(len(self._indices), bool)
        is_marked = np.array([bool(marks) for marks in self._marks])
        is_suspect, is_overhanging = is_marked.copy(), np.zeros_like(all_mask)
        gaps, other_count = np.zeros(len(all_mask)), len(all_mask) - 1
        evidence_by_index = self._gather_evidence(
            self._indices, all_mask, progress.create_subrange(0, 0.4)
        )
        for index, evidence in evidence_by_index.items():
            progress.check_cancelled()
            foreign = ForeignSurface(self._operands[index], evidence, other_count)
            is_suspect[index] |= foreign.is_deformed or may_be_incomplete(evidence, other_count)
            is_overhanging[index] = foreign.is_present
            gaps[index] = max(item.missing_fraction for item in evidence)
        is_suspect &= ~self._trusted_mask
        # If nearly all are suspects, those with the least gaps serve as references.
        is_reference = ~is_suspect
        min_count = min(_NEAREST_COUNT, len(all_mask) // 2)
        is_reference[np.lexsort((gaps, is_suspect))[:min_count]] = True

        is_doubtful = self._orientation.doubtful
        is_suspect = (is_suspect | is_overhanging | is_doubtful) & ~self._trusted_mask
        evidence_by_index = self._gather_evidence(
            np.flatnonzero(is_suspect & ~is_marked & ~is_doubtful),
            is_reference,
            progress.create_subrange(0.4, 0.5),
        )
        for index, evidence in evidence_by_index.items():
            foreign = ForeignSurface(self._operands[index], evidence, other_count)
            is_suspect[index] = foreign.is_present or is_incomplete(evidence, other_count)
            is_reference[index] |= not is_suspect[index]

        suspect_indices = np.flatnonzero(is_suspect).tolist()
        inspections = map_in_parallel(
            lambda index: self._inspect_suspect(index, is_reference),
            suspect_indices,
            progress.create_subrange(0.5, 1),
            _PROGRESS_MESSAGE,
        )
        return dict(zip(suspect_indices, inspections, strict=True))

    def _get_neighbours(self, index: int) -> IntArray:
        """Return the specimens that have a direct pair with `index`, nearest first."""
        neighbours: IntArray = self._orientation.pairs[self._links[index]].sum(axis=1) - index
        return neighbours

    def _gather_evidence(
        self, indices: IntArray, reference_mask: BoolArray, progress: Progress
    ) -> dict[int, list[Evidence]]:
        """Fit each of `indices` onto its nearest references, and the least open of the next."""
        pairs, rotations = [], []
        for index in indices.tolist():
            neighbours = self._get_neighbours(index)
            ranks = np.flatnonzero(reference_mask[neighbours])[:_CANDIDATE_COUNT]
            nearest, others = ranks[:_NEAREST_COUNT], ranks[_NEAREST_COUNT:]
            for rank in (*nearest, *others[np.argsort(self._openness[neighbours[others]])[:1]]):
                link = self._links[index][rank]
                rotation = self._orientation.initial_rotations[link]
                pairs.append((index, neighbours[rank]))
                rotations.append(
                    rotation if self._orientation.pairs[link, 0] == index else rotation.T
                )
        evidence: dict[int, list[Evidence]] = {}
        if pairs:
            rows = map_pairs(
                _measure_fit_evidence,
                self._operands,
                np.array(pairs),
                np.array(rotations),
                self._backend,
                progress,
                _PROGRESS_MESSAGE,
            )
            for (index, _), row in zip(pairs, rows, strict=True):
                evidence.setdefault(index, []).append(Evidence.from_row(row))
        return evidence

    def _inspect_suspect(self, index: int, reference_mask: BoolArray) -> Inspection:
        neighbours = self._get_neighbours(index)
        others = np.concatenate([neighbours, np.setdiff1d(self._indices, [*neighbours, index])])
        if reference_mask[others].any():
            others = others[reference_mask[others]]
        reference = self._references[index]
        return inspect_scan(
            reference.operand.shape,
            [self._references[other] for other in others[:_MAX_REFERENCE_COUNT]],
            self._marks[index],
            reference.rotation if self._orientation.corrected[index] else None,
            self._allow_reflection,
            len(self._indices) - 1,
        )
