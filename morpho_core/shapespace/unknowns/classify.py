"""Assigning whole or broken scans to the groups of a reference collection, or to none."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from morpho_core.execution.pair_cache import PairCache
from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.registration.pairwise.elastic import ElasticOperand, fit_pair
from morpho_core.shapespace.comparison.collection import Scans, prepare_collection, to_scan_sample
from morpho_core.shapespace.comparison.settings import ComparisonSettings
from morpho_core.shapespace.comparison.voting import DOUBTFUL_MARGIN
from morpho_core.shapespace.damage.detection import Inspection, inspect_scan
from morpho_core.shapespace.damage.marks import parse_marks

from .reference import MAX_REFERENCES, PreparedReference, prepare_reference
from .result import MIN_PRESERVED_FRACTION, ClassificationSettings, SurfaceClassification

# References whose log sizes vary less than this have been scaled to one size.
_MIN_LOG_SIZE_SD = 1e-3
# Above this measured false acceptance, the reference is too small or too uniform to trust.
_MAX_FALSE_ACCEPTANCE_RATIO = 2


def classify_surfaces(
    meshes: Scans,
    reference: Sample,
    use_size: bool = False,
    *,
    cache: PairCache | None = None,
    progress: Progress = SILENT,
    **settings: Any,
) -> SurfaceClassification:
    """Assign each scan to a group of the reference, or to none, by the anatomy that it preserves.

    The reference is prepared once and kept in memory, so later calls cost only their unknowns.

    Parameters
    ----------
    meshes : Sample, Mesh or iterable of Mesh
        Whole or broken scans, in any pose and from either side. If it is `reference` itself, the
        scans without a group are classified.
    reference : Sample
        Up to 400 scans of the same tooth or bone, in two or more groups. Those without a group are
        not used.
    use_size : bool, default False
        Count size as well as shape. All scans must then be in one unit.
    cache : PairCache, optional
        Keeps the reference's pairs on disk too. By default nothing is written.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        With their defaults:

        - `false_acceptance` (7.5): the percentage of absent groups' specimens that may be assigned.
        - `mirror` (True): allow reflections.
        - `intact` (none): names of unknowns in which no damage is sought.

    Returns
    -------
    SurfaceClassification
        With `assigned_groups` ("" for none), `nearest_groups`, `preserved_fractions`,
        `typicalities` and the measured `false_acceptance_rate`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> molars = mc.simulated_molars(7, vertices=500)
    >>> mc.classify_surfaces(molars.meshes[6:], molars.select(range(6))).nearest_groups
    ('Fruit eater',)
    """
    parsed_settings = ClassificationSettings.from_values(use_size=use_size, **settings)
    if not isinstance(reference, Sample):
        raise MorphoError(
            f"reference must be a Sample with groups, not a {type(reference).__name__}."
        )
    backend = PairBackend(cache=cache)
    return classify_sample(to_scan_sample(meshes), reference, parsed_settings, progress, backend)


@limit_blas_threads()
def classify_sample(
    scans: Sample,
    reference: Sample,
    settings: ClassificationSettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
) -> SurfaceClassification:
    """Run `classify_surfaces` with parsed settings."""
    if settings.use_size:
        _require_one_unit(scans, reference)
    inputs = get_fingerprints(unknowns=scans, reference=reference)
    if scans.meshes == reference.meshes and not all(reference.groups):
        scans = scans.select([not group for group in reference.groups])
    unknowns = prepare_collection(scans, progress.create_subrange(0, 0.05), min_count=1)
    trusted_indices = [unknowns.get_index(name) for name in settings.intact]
    # The reference has a pair for every two of its scans, and an unknown one for each.
    split = 0.05 + 0.95 * len(reference) / (len(reference) + 3 * len(unknowns))
    prepared = prepare_reference(
        reference,
        ComparisonSettings(mirror=settings.mirror, all_pairs_up_to=MAX_REFERENCES),
        backend,
        progress.create_subrange(0.05, split),
    )
    space = prepared.space
    sizes = [shape.size for shape in space.collection.shapes]
    if settings.use_size and np.log(sizes).std() < _MIN_LOG_SIZE_SD:
        raise MorphoError(
            "The reference's scans all have the same area, so they are not at their true size. "
            "Turn “Use size” off."
        )

    inspections, distances = [], []
    unknown_progress = progress.create_subrange(split, 1)
    for index in unknown_progress.track_items(range(len(unknowns)), "Comparing the unknowns"):
        shape = unknowns.shapes[index]
        inspection = inspect_scan(
            shape,
            prepared.intact_references,
            parse_marks(unknowns.sample, index),
            allow_reflection=settings.mirror and not space.orientation.is_symmetric,
        )
        if index in trusted_indices:
            inspection = replace(inspection, shape=shape, damage=None)
        inspections.append(inspection)
        distances.append(_measure_distances(inspection, prepared, progress))

    entries = zip(unknowns.names, inspections, strict=True)
    result = SurfaceClassification(
        settings=settings,
        inputs=inputs,
        space=space,
        unknowns=replace(
            unknowns,
            shapes=tuple(item.shape for item in inspections),
            damage={name: item.damage for name, item in entries if item.damage},
        ),
        rotations=np.array([item.rotation for item in inspections]),
        distances=np.array(distances),
    )
    return replace(result, warnings=tuple(_collect_warnings(result, inspections)))


def _require_one_unit(*samples: Sample) -> None:
    units = {
        mesh.unit or sample.unit for sample in samples for mesh in filter(None, sample.meshes)
    } - {""}
    if len(units) > 1:
        raise MorphoError(
            f"The scans are in {format_list(sorted(units))}, so their sizes cannot be compared. "
            "Convert them to one unit, or turn “Use size” off."
        )


def _measure_distances(
    inspection: Inspection, prepared: PreparedReference, progress: Progress
) -> list[float]:
    operand = ElasticOperand(inspection.shape.samples)
    operands, rotations = prepared.elastic_operands, prepared.space.orientation.rotations

    def measure_distance(index: int) -> float:
        return fit_pair(operand, operands[index], inspection.rotation @ rotations[index].T).elastic

    silent = Progress(cancelled=progress.cancelled)
    return map_in_parallel(measure_distance, range(len(operands)), silent)


def _collect_warnings(result: SurfaceClassification, inspections: list[Inspection]) -> list[str]:
    unknowns, space = result.unknowns, result.space
    warnings = [*unknowns.get_warnings(), *(f"In the reference: {text}" for text in space.warnings)]
    is_assigned = result.assignments.accepted_mask
    is_doubtful = [item.margin < DOUBTFUL_MARGIN for item in inspections] & ~is_assigned
    if names := list(compress(unknowns.names, is_doubtful)):
        warnings.append(f"The orientation of {format_list(names)} is doubtful. Look at it in 3D.")
    is_small = [shape.preserved_fraction < MIN_PRESERVED_FRACTION for shape in unknowns.shapes]
    if names := list(compress(unknowns.names, is_small)):
        warnings.append(
            f"Less than {MIN_PRESERVED_FRACTION:.0%} of {format_list(names)} is preserved, which "
            "is too little to assign."
        )

    def get_key(mesh: Mesh | None) -> bytes:
        return mesh.vertices[:8].tobytes() if mesh else b""

    reference_keys = set(map(get_key, space.collection.sample.meshes))
    is_repeated = [get_key(mesh) in reference_keys for mesh in unknowns.sample.meshes]
    if names := list(compress(unknowns.names, is_repeated)):
        warnings.append(
            f"The reference contains {format_list(names)}, so a match proves nothing. Clear that "
            "specimen's group in the reference."
        )
    max_rate = _MAX_FALSE_ACCEPTANCE_RATIO * result.rule.false_acceptance
    if is_assigned.any() and result.false_acceptance_rate > max_rate:
        warnings.append(
            f"This reference accepts {result.false_acceptance_rate:.0%} of specimens whose group "
            "it lacks. Add groups, so that the threshold can be set better."
        )
    return warnings
