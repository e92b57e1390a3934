"""Dental topography of a collection, in which damaged crowns are recognised."""

from collections.abc import Sequence

from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.collection import TooFewScansError
from morpho_core.shapespace.comparison.damage_report import report_damage
from morpho_core.shapespace.comparison.settings import DamageSettings
from morpho_core.surfaces.dental.measurement import CrownDamage, measure_topography
from morpho_core.surfaces.dental.result import Topography
from morpho_core.surfaces.dental.settings import TopographySettings
from morpho_core.surfaces.geometry.mesh_geometry import compute_area_vectors, normalize_vectors
from morpho_core.surfaces.processing.mesh_batches import to_scan_sample
from morpho_core.surfaces.processing.mesh_like import MeshLike

_MIN_COLLECTION_SIZE = 3
# No distances are needed, so a few neighbours are enough to orient the collection.
_ALL_PAIRS_UP_TO = 24
_NEIGHBOUR_COUNT = 8


def topography(meshes: Sample | MeshLike | Sequence[MeshLike], **settings: object) -> Topography:
    """Measure ariaDNE, DNE, RFI and OPCR on each tooth.

    Parameters
    ----------
    meshes : Sample, Mesh, (vertices, faces), or a sequence of meshes
        The crowns, in any pose. One that cannot be measured is excluded and named in `warnings`.
        A sample's "Occlusal axis" column overrides the axis of each specimen that has a value.
    **settings
        ``axis`` : {"auto", "find", "z"}, default "auto"; "auto" is z if every scan is oriented.
        ``distance`` : {"euclidean", "surface"}, default "euclidean"; see `ariadne`.
        ``bandwidth`` : float, default 0.08; see `ariadne`.
        ``faces`` : int or None, default 10000; finer scans are decimated for DNE, RFI and OPCR.
        ``outliers`` : {"density", "energy", "none"}, default "density"; see `dne`.
        ``smallest_patch`` : int, default 5; see `opcr`.
        ``detect_damage`` : bool, default True; among three or more scans, a damaged one gets NaN.
        ``intact`` : sequence of str, default none; specimens in which no damage is sought.

    Returns
    -------
    Topography
        The measures of each tooth; `values("OPCR")` gives one measure for all.

    References
    ----------
    See `ariadne`, `dne`, `rfi` and `opcr`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.topography(mc.simulated_molars(2, vertices=600)).values("RFI").shape
    (2,)
    """
    return measure_crowns(to_scan_sample(meshes), TopographySettings.from_values(**settings))


def measure_crowns(
    scans: Sample,
    settings: TopographySettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
) -> Topography:
    """Run `topography` with parsed settings."""
    damage = None
    if settings.detect_damage and sum(map(bool, scans.meshes)) >= _MIN_COLLECTION_SIZE:
        damage = _find_crown_damage(scans, settings, progress.create_subrange(0, 0.3), backend)
    return measure_topography(scans, settings, progress.create_subrange(0.3, 1), damage)


def _find_crown_damage(
    scans: Sample, settings: TopographySettings, progress: Progress, backend: PairBackend
) -> dict[str, CrownDamage] | None:
    """Return the damaged crowns by name, or None if too few scans are usable."""
    damage_settings = DamageSettings(
        intact=settings.intact, all_pairs_up_to=_ALL_PAIRS_UP_TO, neighbours=_NEIGHBOUR_COUNT
    )
    try:
        collection = report_damage(scans, damage_settings, progress, backend).collection
    except TooFewScansError:
        return None
    # With its patch, a crown has the cervix of the reference to which it was registered.
    return {
        name: CrownDamage(
            shape.preserved_fraction,
            normalize_vectors(compute_area_vectors(shape.mesh).sum(axis=0)),
        )
        for name, shape in zip(collection.names, collection.shapes, strict=True)
        if shape.is_damaged
    }
