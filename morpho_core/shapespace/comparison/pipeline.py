"""Comparing a collection of surfaces without landmarks."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

from morpho_core.execution.pair_cache import PairCache
from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample

from . import map_repair
from .collection import Scans, prepare_collection, to_scan_sample
from .conformal_maps import fit_conformal_maps
from .distances import (
    DAMAGE_EXCLUSION_REASON,
    WHOLE_SURFACE_DISTANCES,
    compute_auto3dgm_distances,
    compute_cwn_distances,
    compute_landmark_distances,
    get_exclusion_reason,
    require_landmarks,
)
from .maps import SurfaceMaps, fit_maps
from .orientation import orient_collection
from .screening import orient_and_screen
from .settings import ComparisonSettings
from .space import ShapeSpace

# A distance that needs the whole surface excludes a scan only for more than the cervix varies.
_MIN_EXCLUDED_LOSS = 0.1


def compare_surfaces(
    meshes: Scans,
    distance: str = "elastic",
    *,
    executor: Executor | None = None,
    cache: PairCache | None = None,
    progress: Progress = SILENT,
    **settings: Any,
) -> ShapeSpace:
    """Compute distances and maps between scans, with left and right mixed.

    Parameters
    ----------
    meshes : Sample or iterable of Mesh
        Two or more scans of the same tooth or bone, in any pose, size and resolution.
    distance : {"elastic", "cp", "cp-conformal", "cwn", "auto3dgm", "landmarks"}, default "elastic"
        "cp" approximates the continuous Procrustes distance along the elastic map, and
        "cp-conformal" as published, by conformal flattening and Möbius search. "cwn" is the
        conformal Wasserstein neighbourhood distance. Every surface is scaled to unit area.
    executor : concurrent.futures.Executor, optional
        Computes the pairs, such as a `Cluster`. The default is local threads.
    cache : PairCache, optional
        Stores finished pairs. By default nothing is written.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        With their defaults:

        - `points` (200): the number of points of the "auto3dgm" distance.
        - `route` ("direct"): "tree" composes maps along the minimum spanning tree.
        - `repair` (True): replace the maps that disagree with the rest of the collection.
        - `mirror` (True): reflect the specimens of the rarer side.
        - `switched`, `turned`, `turned_again` (none): names of specimens that take the other side,
          their second best orientation or their third best.
        - `detect_damage` (True): find damage, and compare only what both of a pair preserve.
        - `intact` (none): names of specimens in which no damage is sought.
        - `all_pairs_up_to` (200): the specimen count above which only neighbours are compared.
        - `neighbours` (16): the number of those neighbours.

    Returns
    -------
    ShapeSpace
        The distances and maps. Neither `executor` nor `cache` changes them.

    References
    ----------
    Faigenbaum-Golovin and Daubechies, Studying morphological variation, section 3.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.compare_surfaces(mc.simulated_molars(3, vertices=500)).distances.shape
    (3, 3)
    """
    parsed_settings = ComparisonSettings.from_values(distance=distance, **settings)
    backend = PairBackend(executor, cache)
    return compare_sample(to_scan_sample(meshes), parsed_settings, progress, backend)


@limit_blas_threads()
def compare_sample(
    scans: Sample,
    settings: ComparisonSettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
) -> ShapeSpace:
    """Run `compare_surfaces` with parsed settings."""
    if settings.distance == "landmarks":
        require_landmarks(scans)
    collection = prepare_collection(
        scans,
        progress.create_subrange(0, 0.12),
        backend.cache,
        partial(get_exclusion_reason, settings.distance, scans),
    )
    needs_whole = settings.distance in WHOLE_SURFACE_DISTANCES
    min_loss = _MIN_EXCLUDED_LOSS if needs_whole else 0
    collection, orientation = orient_and_screen(
        collection, settings, backend, progress.create_subrange(0.12, 0.4), min_loss
    )
    if collection.damage and needs_whole:
        corrections = settings.drop_corrections(collection.damage)
        collection = collection.exclude_damaged(DAMAGE_EXCLUSION_REASON)
        orientation = orient_collection(
            collection, corrections, backend, progress.create_subrange(0.4, 0.4)
        )
    pair_progress, weights, measures = progress.create_subrange(0.4, 0.97), None, {}
    match settings.distance:
        case "auto3dgm":
            measures["auto3dgm"] = compute_auto3dgm_distances(
                collection, orientation, settings.points, backend, pair_progress
            )
        case "cwn":
            measures["cwn"] = compute_cwn_distances(
                collection, orientation.pairs, settings.mirror, backend, pair_progress
            )
        case "landmarks":
            measures["landmarks"] = compute_landmark_distances(collection, orientation)
        case "cp-conformal":
            weights, measures["cp-conformal"] = fit_conformal_maps(
                collection.shapes, orientation, settings.mirror, backend, pair_progress
            )
        case "elastic" | "cp":
            weights, measures = fit_maps(collection.shapes, orientation, backend, pair_progress)
    repair = None
    if settings.repair and weights is not None and len(collection) >= map_repair.MIN_SPECIMENS:
        maps = SurfaceMaps(collection.shapes, orientation, measures[settings.distance], weights)
        repair_progress = progress.create_subrange(0.97, 1)
        weights, measures, repair = map_repair.repair_maps(maps, measures, repair_progress)
    return ShapeSpace(
        settings=settings,
        inputs=get_fingerprints(scans=scans),
        warnings=(*collection.get_warnings(), *orientation.get_warnings(collection.names)),
        collection=collection,
        orientation=orientation,
        measures=measures,
        weights=weights,
        repair=repair,
    )
