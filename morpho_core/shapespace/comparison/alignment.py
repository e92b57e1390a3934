"""A collection in one frame, with pseudolandmarks that correspond across it (after Auto3DGM)."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np

from morpho_core.execution.pair_cache import PairCache
from morpho_core.execution.pairwise import LOCAL_BACKEND, PairBackend
from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.landmarks.procrustes import normalize_shapes
from morpho_core.model.arrays import IntArray
from morpho_core.model.errors import format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics import graphs
from morpho_core.registration.pairwise.assignment import solve_assignment
from morpho_core.shapespace import citations

from .collection import Scans, SurfaceCollection, prepare_collection, to_scan_sample
from .orientation import Orientation
from .oriented_result import OrientedResult
from .screening import orient_and_screen
from .settings import AlignmentSettings

_REFINEMENT_ITERATIONS = 4
_PROGRESS_MESSAGE = "Matching pseudolandmarks"


@dataclass(frozen=True, eq=False, kw_only=True)
class Alignment(OrientedResult):
    """The result of `align_surfaces`.

    Attributes
    ----------
    names : tuple of str
        The n input specimens.
    transforms : ndarray, shape (n, 4, 4)
        From each scan's coordinates to the common frame at unit area; NaN for one set aside.
    mirrored, doubtful : ndarray of bool, shape (n,)
        Which scans were reflected, and which have another orientation that fits nearly as well.
    set_aside : dict
        The reason for each unusable specimen, by name.
    pseudolandmarks : Sample
        The usable scans and their corresponding points, in the common frame at their own size.
    point_indices : ndarray, shape (usable specimens, points)
        The index of each pseudolandmark among the surface's samples.
    """

    kind: ClassVar[str] = "surface-alignment"

    settings: Annotated[AlignmentSettings, stored_as("settings")]
    point_indices: Annotated[IntArray, stored_as("orders")]

    @cached_property
    def pseudolandmarks(self) -> Sample:
        points, preserved_masks = [], []
        for shape, indices in zip(self.collection.shapes, self.point_indices, strict=True):
            points.append(shape.denormalize_points(shape.samples.points[indices]))
            preserved_masks.append(shape.samples.preserved_mask[indices])
        names = tuple(f"P{index + 1}" for index in range(self.settings.points))
        return self.build_aligned_sample(
            np.array(points), Scheme(names, pairs=()), np.array(preserved_masks)
        )

    def headline(self) -> str:
        surfaces = format_count(len(self.collection), "surface")
        mirrored_count = self.orientation.mirrored.sum() or "none"
        doubtful_count = self.orientation.doubtful.sum() or "none"
        return f"{surfaces} aligned; {mirrored_count} mirrored, {doubtful_count} doubtful"

    def explain_result(self) -> str:
        text = "Shape tells the two sides apart, but not which is left. The rarer side is mirrored."
        return f"{text} {self.summarize_damage()}".strip()

    def tables(self) -> list[Table]:
        return [
            self.tabulate_orientation(),
            *self.collection.tabulate_damage(),
            *self.collection.tabulate_exclusions(),
        ]

    def describe_procedure(self) -> str:
        return (
            f"{self.describe_orientation()} On each surface, {self.settings.points} "
            "pseudolandmarks were matched one to one along a minimum spanning tree, and then "
            f"{_REFINEMENT_ITERATIONS} times against their mean, with the rotations fixed."
        )

    def list_citations(self) -> list[str]:
        return [citations.AUTO3DGM]


def align_surfaces(
    meshes: Scans,
    *,
    executor: Executor | None = None,
    cache: PairCache | None = None,
    progress: Progress = SILENT,
    **settings: Any,
) -> Alignment:
    """Bring scans into one frame, with left and right mixed, and match pseudolandmarks on them.

    Parameters
    ----------
    meshes : Sample or iterable of Mesh
        Two or more scans of the same tooth or bone, in any pose, size and resolution.
    executor : concurrent.futures.Executor, optional
        Computes the pairs, such as a `Cluster`. The default is local threads.
    cache : PairCache, optional
        Stores finished pairs. By default nothing is written.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        With their defaults:

        - `points` (200): the number of pseudolandmarks, from 20 to 1,000.
        - `mirror` (True): reflect the specimens of the rarer side.
        - `switched`, `turned`, `turned_again` (none): names of specimens that take the other side,
          their second best orientation or their third best.
        - `detect_damage` (True): find damage. A pseudolandmark on a gap is marked estimated.
        - `intact` (none): names of specimens in which no damage is sought.
        - `all_pairs_up_to` (200): the specimen count above which only neighbours are compared.
        - `neighbours` (16): the number of those neighbours.

    Returns
    -------
    Alignment
        The transforms and the pseudolandmarks.

    References
    ----------
    After Boyer et al. (2015), The Anatomical Record 298:249–276.

    Examples
    --------
    >>> import morpho_core as mc
    >>> molars = mc.simulated_molars(3, vertices=500)
    >>> mc.align_surfaces(molars, points=20).pseudolandmarks.coordinates.shape
    (3, 20, 3)
    """
    parsed_settings = AlignmentSettings.from_values(**settings)
    backend = PairBackend(executor, cache)
    return align_sample(to_scan_sample(meshes), parsed_settings, progress, backend)


@limit_blas_threads()
def align_sample(
    scans: Sample,
    settings: AlignmentSettings,
    progress: Progress = SILENT,
    backend: PairBackend = LOCAL_BACKEND,
) -> Alignment:
    """Run `align_surfaces` with parsed settings."""
    collection = prepare_collection(scans, progress.create_subrange(0, 0.3), backend.cache)
    collection, orientation = orient_and_screen(
        collection, settings, backend, progress.create_subrange(0.3, 0.9)
    )
    point_indices = _match_pseudolandmarks(
        collection, orientation, settings.points, progress.create_subrange(0.9, 1)
    )
    return Alignment(
        settings=settings,
        inputs=get_fingerprints(scans=scans),
        warnings=(*collection.get_warnings(), *orientation.get_warnings(collection.names)),
        collection=collection,
        orientation=orientation,
        point_indices=point_indices,
    )


def _match_pseudolandmarks(
    collection: SurfaceCollection, orientation: Orientation, point_count: int, progress: Progress
) -> IntArray:
    points = np.array([shape.samples.points[:point_count] for shape in collection.shapes])
    points = normalize_shapes(points) @ orientation.rotations
    specimen_count, pairs, residuals = len(points), orientation.pairs, orientation.residuals
    tree = graphs.find_spanning_tree(specimen_count, pairs, residuals)
    root = int(graphs.compute_path_lengths(specimen_count, pairs, residuals).sum(axis=1).argmin())
    tree_graph = graphs.build_graph(specimen_count, pairs[tree], residuals[tree])
    edges = graphs.list_edges_from_root(tree_graph, root)

    indices = np.tile(np.arange(point_count), (specimen_count, 1))
    for parent, child in progress.create_subrange(0, 0.3).track_items(edges, _PROGRESS_MESSAGE):
        indices[child] = solve_assignment(points[parent, indices[parent]], points[child])
    # Matching against the mean removes the drift that accumulates along the tree.
    for start, end in pairwise(np.linspace(0.3, 1, _REFINEMENT_ITERATIONS + 1).tolist()):
        mean = np.take_along_axis(points, indices[..., None], axis=1).mean(axis=0)
        assignments = map_in_parallel(
            partial(solve_assignment, mean),
            list(points),
            progress.create_subrange(start, end),
            _PROGRESS_MESSAGE,
        )
        indices = np.array(assignments)
    return indices.astype(np.int16)
