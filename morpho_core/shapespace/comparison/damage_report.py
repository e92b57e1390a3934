"""The damage of each scan of a collection, as an analysis of its own."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from morpho_core.execution.pair_cache import PairCache
from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.errors import format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.shapespace import citations

from .collection import Scans, prepare_collection, to_scan_sample
from .oriented_result import OrientedResult
from .screening import orient_and_screen
from .settings import DamageSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class DamageReport(OrientedResult):
    """The result of `find_damage`.

    Attributes
    ----------
    names : tuple of str
        The n input specimens.
    preserved_fractions : ndarray, shape (n,)
        Each scan's preserved area as a fraction of its estimated whole: 1 if it is intact.
    """

    kind: ClassVar[str] = "damage-report"

    settings: Annotated[DamageSettings, stored_as("settings")]

    def headline(self) -> str:
        scans = format_count(len(self.collection), "scan")
        return f"Damage found on {len(self.collection.damage) or 'none'} of {scans}"

    def explain_result(self) -> str:
        return (
            f"{self.summarize_damage()} To correct a scan, paint on it with Mark damaged or Mark "
            "intact. Every comparison follows those marks."
        ).strip()

    def tabulate_preservation(self) -> Table:
        sample, shapes = self.collection.sample, self.collection.shapes
        percents = [100 * shape.preserved_fraction for shape in shapes]
        rows = list(zip(sample.names, sample.groups, percents, strict=True))
        keys = [SelectionKey(name) for name in sample.names]
        return Table("Preservation", ["Specimen", "Group", "Preserved (%)"], rows, keys)

    def tables(self) -> list[Table]:
        return [
            *self.collection.tabulate_damage(),
            self.tabulate_preservation(),
            self.tabulate_orientation(),
            *self.collection.tabulate_exclusions(),
        ]

    def describe_procedure(self) -> str:
        return self.describe_orientation()

    def list_citations(self) -> list[str]:
        return [citations.AUTO3DGM]


def find_damage(
    meshes: Scans, *, cache: PairCache | None = None, progress: Progress = SILENT, **settings: Any
) -> DamageReport:
    """Find each scan's missing, broken and extra regions, against the rest of the collection.

    Parameters
    ----------
    meshes : Sample or iterable of Mesh
        Two or more scans of the same tooth or bone, in any pose, size and resolution.
    cache : PairCache, optional
        Stores finished pairs. By default nothing is written.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        Those of `align_surfaces`, except `points`.

    Returns
    -------
    DamageReport
        With `preserved_fractions`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.find_damage(mc.simulated_molars(3, vertices=500)).preserved_fractions.shape
    (3,)
    """
    parsed_settings = DamageSettings.from_values(**settings)
    return report_damage(
        to_scan_sample(meshes), parsed_settings, progress, PairBackend(None, cache)
    )


@limit_blas_threads()
def report_damage(
    scans: Sample,
    settings: DamageSettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
) -> DamageReport:
    """Run `find_damage` with parsed settings."""
    collection = prepare_collection(scans, progress.create_subrange(0, 0.3), backend.cache)
    collection, orientation = orient_and_screen(
        collection, settings, backend, progress.create_subrange(0.3, 1)
    )
    return DamageReport(
        settings=settings,
        inputs=get_fingerprints(scans=scans),
        warnings=(*collection.get_warnings(), *orientation.get_warnings(collection.names)),
        collection=collection,
        orientation=orientation,
    )
