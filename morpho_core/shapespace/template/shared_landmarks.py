"""Landmarks that correspond across a collection, chosen on its template."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from scipy.spatial.distance import cdist

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.shapespace import citations
from morpho_core.shapespace.comparison.consistency import collect_incoming_maps
from morpho_core.shapespace.comparison.fibre_bundle import FIBRE_TIME
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.processing.gaussian_process import select_max_variance_vertices

from .covariance import BOUNDARY_MARGIN, LENGTH_SCALE, select_by_covariance
from .surface import TemplateSurface, to_template

_NEIGHBOUR_COUNT = 8
_METHOD_PROCEDURES = {
    "gp": "one by one, where a Gaussian process weighted by curvature was least certain (Gao et "
    "al. 2019). The process was that of the mean shape alone, as a substitute for one with the "
    "covariance across the collection",
    "covariance": "one by one, each at the greatest variance given those before it "
    "(Faigenbaum-Golovin and Daubechies). As they give no formula, the kernel was taken as the "
    "covariance of the superimposed vertices across individuals, times a Gaussian of their "
    f"distance with a width of {LENGTH_SCALE} at unit area. Variation within "
    f"{BOUNDARY_MARGIN} of any boundary was ignored",
    "pursuit": "by matching pursuit: each in turn is the set of corresponding points that the "
    "hypoelliptic Laplacian changes least, relative to what it adds to those before. This is a "
    "substitute for the search of all sparse vectors by Gao (2015)",
}


class SharedLandmarkSettings(Settings):
    """The settings of `collection_landmarks`."""

    method: Literal["covariance", "gp", "pursuit"] = declare_setting(
        "method",
        "covariance",
        "Method",
        "A Gaussian process (GP) seeks the mean shape's cusps and crests or, as published, where "
        "the specimens vary most. Matching pursuit seeks points where the maps agree.",
        labels={
            "gp": "GP of the mean shape",
            "covariance": "GP of covariance (published)",
            "pursuit": "Matching pursuit",
        },
    )
    count: int = declare_setting(
        "count", 40, "Landmarks", "How many to place on each specimen.", ge=3, le=500
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedLandmarks(Result):
    """The result of `collection_landmarks`. `vertices` index the template.

    `disagreement` is each landmark's mean distance from its neighbours' images, at unit area.
    """

    kind: ClassVar[str] = "shared-landmarks"

    settings: Annotated[SharedLandmarkSettings, stored_as("settings")]
    template: Annotated[TemplateSurface, stored_as("template")]
    vertices: Annotated[IntArray, stored_as("vertices")]
    disagreement: Annotated[FloatArray, stored_as("disagreement")]

    @cached_property
    def sample(self) -> Sample:
        """The usable scans and their landmarks: aligned, all of one side, at their own sizes."""
        return self.template.to_landmark_sample(self.vertices)

    def headline(self) -> str:
        specimen_count = len(self.template.sample)
        return (
            f"{len(self.vertices)} corresponding landmarks on each of {specimen_count:,} surfaces"
        )

    def explain_result(self) -> str:
        text = "Use them as a sample for PCA or reconstruction. They count as placed automatically."
        if estimated_count := int((~self.template.preserved_mask[:, self.vertices]).sum()):
            text += f" Only estimated, on damaged scans: {estimated_count:,}."
        return text

    def tabulate_landmarks(self) -> Table:
        rows = list(enumerate((100 * self.disagreement).tolist(), 1))
        keys = [SelectionKey(landmark=index) for index in range(len(rows))]
        return Table("Landmarks", ["Landmark", "Disagreement (% of size)"], rows, keys)

    def tables(self) -> list[Table]:
        return [self.tabulate_landmarks()]

    def describe_procedure(self) -> str:
        return (
            f"{self.template.describe_correspondence()} Of the template's vertices, "
            f"{len(self.vertices)} were chosen as landmarks "
            f"{_METHOD_PROCEDURES[self.settings.method]}."
        )

    def list_citations(self) -> list[str]:
        if self.settings.method != "pursuit":
            return [*self.template.list_citations(), citations.GAUSSIAN_PROCESS]
        return [*self.template.list_citations(), citations.HYPOELLIPTIC]


@limit_blas_threads()
def collection_landmarks(
    source: ShapeSpace | TemplateSurface,
    count: int = 40,
    method: str = "covariance",
    *,
    progress: Progress = SILENT,
) -> SharedLandmarks:
    """Place corresponding landmarks on every scan of a collection.

    Parameters
    ----------
    source : TemplateSurface or ShapeSpace
        A result of `build_template`, or of `compare_surfaces`, which gets the default template.
    count : int, default 40
        The number of landmarks, from 3 to 500.
    method : {"covariance", "gp", "pursuit"}, default "covariance"
        "gp" seeks the cusps and crests of the mean shape. "covariance" is the survey's Gaussian
        process, and seeks where the specimens vary most. "pursuit" seeks the points on which the
        maps agree best.
    progress : Progress, optional
        Receives progress, and can cancel.

    Returns
    -------
    SharedLandmarks
        Its `sample` has the aligned scans at their own sizes, with landmarks of `Status.PLACED`,
        or of `Status.ESTIMATED` where a scan is damaged.

    References
    ----------
    After Gao et al. (2019), SIAM Journal on Mathematics of Data Science 1:237–267, and Gao (2015),
    Hypoelliptic diffusion maps.
    """
    settings = SharedLandmarkSettings.from_values(count=count, method=method)
    template = to_template(source, progress.create_subrange(0, 0.2))
    mesh, selection_progress = template.mesh, progress.create_subrange(0.2, 0.9)
    max_count = len(mesh.vertices) // 2
    if settings.count > max_count:
        raise MorphoError(
            f"This template can take at most {max_count:,} landmarks, not {settings.count}."
        )
    if method == "gp":
        vertices = select_max_variance_vertices(mesh, settings.count, selection_progress)[0]
    elif method == "covariance":
        vertices = select_by_covariance(template, settings.count, selection_progress)
    else:
        energies = compute_laplacian_energies(template, selection_progress)
        vertices = select_by_matching_pursuit(mesh.vertices, energies, settings.count)
    positions = template.positions[:, vertices]
    incoming_maps = collect_incoming_maps(
        template.space.maps, _NEIGHBOUR_COUNT, progress.create_subrange(0.9, 1)
    )
    distances = [
        incoming.weights @ mesh_geometry.compute_lengths(incoming.map_positions(positions) - points)
        for incoming, points in zip(incoming_maps, positions, strict=True)
    ]
    return SharedLandmarks(
        settings=settings,
        inputs=get_fingerprints(template=template),
        template=template,
        vertices=vertices,
        disagreement=np.mean(distances, axis=0),
    )


def compute_laplacian_energies(template: TemplateSurface, progress: Progress) -> FloatArray:
    """Return ‖Lx‖²/‖x‖² per vertex, where x is a narrow Gaussian there on every specimen.

    On one specimen, Lx is its own Gaussian minus the mean of its neighbours' images. The inner
    product of two Gaussians depends only on the distance between their centres.
    """
    incoming_maps = collect_incoming_maps(
        template.space.maps, _NEIGHBOUR_COUNT, progress.create_subrange(0, 0.1)
    )
    positions, energies = template.positions, np.zeros(template.positions.shape[1])
    tracked_maps = progress.create_subrange(0.1, 1).track_items(incoming_maps, "Following the maps")
    for index, incoming in enumerate(tracked_maps):
        centers = np.concatenate([positions[index, None], incoming.map_positions(positions)])
        coefficients = np.append(1, -incoming.weights)
        distances = mesh_geometry.compute_lengths(centers[:, None] - centers)
        gram = np.exp(distances**2 / (-2 * FIBRE_TIME))
        energies += coefficients @ np.tensordot(coefficients, gram, 1)
    return np.maximum(energies, 0) / len(incoming_maps)


def select_by_matching_pursuit(
    points: FloatArray, energies: FloatArray, landmark_count: int
) -> IntArray:
    """Select, by orthogonal matching pursuit, the points of least energy per residual norm."""
    # The median stands for the penalty on the 1-norm, which is equal for every Gaussian.
    costs = energies + np.median(energies) + 1e-12
    residuals, factors = np.ones(len(points)), np.zeros((landmark_count, len(points)))
    selected_indices = []
    for step in range(landmark_count):
        best = int((residuals / costs).argmax())
        selected_indices.append(best)
        overlaps = np.exp(-2 * landmark_count * cdist(points[best, None], points, "sqeuclidean")[0])
        overlaps -= factors[:step, best] @ factors[:step]
        factors[step] = overlaps / np.sqrt(residuals[best])
        residuals -= factors[step] ** 2
    return np.array(selected_indices)
