"""Regions that correspond across a collection, by spectral clustering of horizontal diffusion."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.cluster.vq import kmeans, vq
from scipy.linalg import eigh
from scipy.spatial import cKDTree

from morpho_core.execution.parallel import limit_blas_threads, map_in_parallel
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import UNSTATED_UNIT, Cell, SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.sampled_surface import SampledSurface
from morpho_core.shapespace import citations
from morpho_core.shapespace.comparison.fibre_bundle import (
    FIBRE_POINT_COUNT,
    FIBRE_TIME,
    build_bundle,
    build_soft_assignment,
)
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.surfaces.dental.curvature import ariadne
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.geodesic import sample_farthest_vertices

from .spectral import GRAPH_PROCEDURE, HorizontalGraph
from .surface import TemplateSurface, to_template

MAX_SEGMENTS = 24
_NODE_COUNT = 400
_NEIGHBOUR_COUNT = 6
_ARIADNE_BANDWIDTH = 0.08
_KMEANS_RESTARTS = 20
_MAX_CLUSTERED_POINTS = 16_000
# A segment is present on a specimen if its area fraction exceeds this multiple of the mean.
_MIN_PRESENT_FRACTION = 0.1
# A segment of which more than this fraction is missing is not measured.
_MAX_MISSING_FRACTION = 0.05


class SegmentSettings(Settings):
    """The settings of `segment_surfaces`."""

    count: int = declare_setting(
        "count",
        12,
        "Segments",
        "How many regions to cut each surface into.",
        ge=2,
        le=MAX_SEGMENTS,
    )
    method: Literal["template", "spectral"] = declare_setting(
        "method",
        "template",
        "Method",
        "The template gives every scan the same segments. Without it, a scan can lack one.",
        labels={"template": "On the template", "spectral": "No template (published)"},
    )
    eigenvectors: int | None = declare_setting(
        "eigenvectors",
        None,
        "Eigenvectors",
        "How many are clustered. The survey's figure has 100, and its authors' program 24.",
        ge=2,
        le=200,
        when={"method": ("spectral",)},
        unset="Twice the segments",
    )

    @property
    def eigenvector_count(self) -> int:
        """The number that the method "spectral" clusters."""
        return self.eigenvectors or 2 * self.count


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation(Result):
    """The result of `segment_surfaces`.

    `labels` has each usable specimen's segment index for every face of its prepared mesh. `areas`
    (in each scan's unit) and `ariadne` are (specimens, segments), and sum to the whole surface's.
    They are NaN for a segment that a damaged scan does not preserve.
    """

    kind: ClassVar[str] = "segmentation"

    settings: Annotated[SegmentSettings, stored_as("settings")]
    template: Annotated[TemplateSurface, stored_as("template")]
    template_labels: Annotated[IntArray, stored_as("template_labels")]
    labels: Annotated[tuple[IntArray, ...], stored_as("labels")]
    areas: Annotated[FloatArray, stored_as("areas")]
    ariadne: Annotated[FloatArray, stored_as("ariadne")]

    @property
    def area_fractions(self) -> FloatArray:
        """Of the whole surface, whose area is an estimate for a damaged scan."""
        sizes = np.array([[shape.size] for shape in self.template.space.collection.shapes])
        fractions: FloatArray = self.areas / sizes**2
        return fractions

    @property
    def presence(self) -> FloatArray:
        """For each segment, the fraction of the specimens that have it, damage apart."""
        is_present = self.area_fractions > _MIN_PRESENT_FRACTION * np.nanmean(
            self.area_fractions, 0
        )
        fractions: FloatArray = is_present.sum(axis=0) / np.isfinite(self.areas).sum(axis=0)
        return fractions

    def get_preserved_labels(self, index: int) -> IntArray:
        """Return the segment of each face that the usable specimen at `index` preserves."""
        return self.labels[index][self.template.space.collection.shapes[index].preserved_face_mask]

    def extract_meshes(self) -> Sample:
        """Return a mesh for each segment of each specimen, in the specimen's own coordinates."""
        names, shapes = self.template.sample.names, self.template.space.collection.shapes
        meshes = []
        for name, shape, labels in zip(names, shapes, self.labels, strict=True):
            is_preserved = shape.preserved_face_mask
            for label in np.unique(labels[is_preserved]).tolist():
                mesh = mesh_geometry.extract_submesh(shape.mesh, is_preserved & (labels == label))[
                    0
                ]
                meshes.append(replace(mesh, name=f"{name} segment {label + 1:02}"))
        return Sample(meshes=tuple(meshes))

    def headline(self) -> str:
        if self.settings.method == "spectral":
            suffix = ", damage apart" if np.isnan(self.areas).any() else ""
            return (
                f"{int((self.presence == 1).sum())} of {self.settings.count} segments are on all "
                f"{len(self.areas):,} surfaces{suffix}"
            )
        return (
            f"{len(self.areas):,} surfaces cut into the template's {self.settings.count} segments"
        )

    def explain_result(self) -> str:
        if self.settings.method == "spectral":
            return (
                "A colour marks one cluster of points from all the scans. No template made a scan "
                "have it, but the maps follow geometry, so presence is no proof of homology."
            )
        return (
            "A colour marks the same region on every specimen. The template gives every scan the "
            "same segments, so their presence is no evidence of homology."
        )

    def tabulate_segments(self) -> Table:
        sample, shapes = self.template.sample, self.template.space.collection.shapes
        measures = np.stack([self.areas, 100 * self.area_fractions, self.ariadne], axis=2).tolist()
        rows: list[list[Cell]] = []
        for index, (name, group) in enumerate(zip(sample.names, sample.groups, strict=True)):
            unit = f"{shapes[index].mesh.unit or sample.unit or UNSTATED_UNIT}²"
            for number, (area, percent, energy) in enumerate(measures[index], 1):
                cells = (
                    [area, unit, percent, energy] if np.isfinite(area) else [None, unit, None, None]
                )
                rows.append([name, group, number, *cells])
        columns = ["Specimen", "Group", "Segment", "Area", "Unit", "Area (%)", "ariaDNE"]
        return Table("Segments", columns, rows, [SelectionKey(str(row[0])) for row in rows])

    def tables(self) -> list[Table]:
        percents = 100 * np.column_stack([self.presence, np.nanmean(self.area_fractions, 0)])
        rows = [[number, *row] for number, row in enumerate(percents.tolist(), 1)]
        columns = ["Segment", "On specimens (%)", "Mean area (%)"]
        return [self.tabulate_segments(), Table("Summary", columns, rows)]

    def describe_procedure(self) -> str:
        if self.settings.method == "spectral":
            sentences = [
                self.template.space.describe_maps(),
                GRAPH_PROCEDURE,
                "Following Faigenbaum-Golovin and Daubechies, the points of all surfaces were "
                f"clustered together into {self.settings.count} segments, by k-means on "
                f"{self.settings.eigenvector_count} eigenvectors, without a template. A segment "
                f"is present where it has over {_MIN_PRESENT_FRACTION:.0%} of its mean area.",
            ]
        else:
            sentences = [
                self.template.describe_correspondence(),
                "The horizontal diffusion operator (Gao 2021) was restricted to functions on the "
                "template, and its leading eigenvectors were clustered by k-means into "
                f"{self.settings.count} segments. The published method clusters them without a "
                "template; here a segment's presence on every surface follows from the template.",
            ]
        failed_count = int(np.isnan(self.ariadne).all(axis=1).sum())
        if failed_count < len(self.ariadne):
            sentences.append(
                "The prepared surfaces' ariaDNE (Shan et al. 2019; bandwidth 0.08, straight-line "
                "distances) was summed by segment."
            )
        if np.isnan(self.areas).any():
            sentences.append(
                f"A segment that was over {_MAX_MISSING_FRACTION:.0%} missing was not measured."
            )
        if failed_count:
            surfaces = format_count(failed_count, "surface")
            sentences.append(f"The mesh was too coarse for ariaDNE on {surfaces}.")
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        source = self.template.space if self.settings.method == "spectral" else self.template
        references = citations.SURVEY, citations.HORIZONTAL_DIFFUSION, citations.ARIADNE
        return [*source.list_citations(), *references]


@limit_blas_threads()
def segment_surfaces(
    source: ShapeSpace | TemplateSurface,
    count: int = 12,
    method: str = "template",
    *,
    eigenvectors: int | None = None,
    progress: Progress = SILENT,
) -> Segmentation:
    """Cut every scan into the same regions, and measure each one's area and ariaDNE.

    Parameters
    ----------
    source : TemplateSurface or ShapeSpace
        A result of `build_template`, or of `compare_surfaces`, which gets the default template.
    count : int, default 12
        The number of segments, from 2 to 24.
    method : {"template", "spectral"}, default "template"
        "spectral" clusters the points of all scans by their horizontal diffusion eigenvectors, as
        published, so that `presence` is a finding. The template then only draws the figures' key.
    eigenvectors : int, optional
        How many "spectral" clusters, from 2 to 200. The default is twice `count`.
    progress : Progress, optional
        Receives progress, and can cancel.

    Returns
    -------
    Segmentation
        With `areas`, in each scan's unit squared, and `ariadne`; both are (specimens, segments).

    References
    ----------
    After Gao (2021), Applied and Computational Harmonic Analysis 50:147–215.
    """
    settings = SegmentSettings.from_values(count=count, method=method, eigenvectors=eigenvectors)
    template = to_template(source, progress.create_subrange(0, 0.1))
    mean_mesh, shapes = template.mesh, template.space.collection.shapes
    nodes = sample_farthest_vertices(mean_mesh, min(_NODE_COUNT, len(mean_mesh.vertices)))[0]
    node_positions, diffusion_progress = (
        template.positions[:, nodes],
        progress.create_subrange(0.1, 0.4),
    )
    if method == "spectral":
        graph = HorizontalGraph(template.space, diffusion_progress.create_subrange(0, 0.2))
        embeddings = graph.compute_coordinates(
            settings.eigenvector_count, diffusion_progress.create_subrange(0.2, 1)
        )
        trees = [cKDTree(points) for points in graph.points]
        heights = (graph.points @ template.space.orientation.rotations)[..., 2]
        centroids = _cluster_points(np.concatenate(embeddings), heights.ravel(), settings.count)
        entries = zip(trees, node_positions, embeddings, strict=True)
        node_embedding = np.mean(
            [
                build_soft_assignment(tree, points, FIBRE_TIME) @ rows
                for tree, points, rows in entries
            ],
            axis=0,
        )
    else:
        trees = [cKDTree(points) for points in node_positions]
        node_embedding = _compute_shared_eigenvectors(
            template, trees, settings.count, diffusion_progress
        )
        embeddings = np.broadcast_to(node_embedding, (len(trees), *node_embedding.shape))
        centroids = _cluster_points(node_embedding, mean_mesh.vertices[nodes, 2], settings.count)

    def label_faces(mesh: Mesh, tree: cKDTree, embedding: FloatArray) -> IntArray:
        centers = mesh_geometry.compute_face_centers(mesh)
        face_embedding = build_soft_assignment(tree, centers, FIBRE_TIME) @ embedding
        labels: IntArray = vq(face_embedding, centroids)[0].astype(np.uint8)
        return labels

    def measure_specimen(index: int) -> tuple[IntArray, ArrayLike, ArrayLike]:
        mesh = shapes[index].unit_mesh
        labels, face_areas = (
            label_faces(mesh, trees[index], embeddings[index]),
            mesh_geometry.compute_face_areas(mesh),
        )
        areas = np.bincount(labels, face_areas, settings.count) * shapes[index].size ** 2
        energies = np.bincount(
            labels, face_areas * _compute_face_curvatures(shapes[index]), settings.count
        )
        gaps = np.bincount(labels, face_areas * ~shapes[index].preserved_face_mask, settings.count)
        is_damaged = gaps * shapes[index].size ** 2 > _MAX_MISSING_FRACTION * areas
        return labels, np.where(is_damaged, np.nan, areas), np.where(is_damaged, np.nan, energies)

    outcomes = map_in_parallel(
        measure_specimen,
        range(len(shapes)),
        progress.create_subrange(0.4, 1),
        "Measuring segments",
    )
    labels, areas, energies = zip(*outcomes, strict=True)
    coarse_names = list(compress(template.sample.names, np.isnan(energies).all(axis=1)))
    return Segmentation(
        settings=settings,
        inputs=get_fingerprints(template=template),
        warnings=(f"Too coarse for ariaDNE: {format_list(coarse_names)}.",) if coarse_names else (),
        template=template,
        template_labels=label_faces(mean_mesh, cKDTree(mean_mesh.vertices[nodes]), node_embedding),
        labels=labels,
        areas=np.array(areas),
        ariadne=np.array(energies),
    )


def _cluster_points(embedding: FloatArray, heights: FloatArray, cluster_count: int) -> FloatArray:
    """Return the k-means centroids by decreasing height, so that the cusps come first."""
    generator, rows = np.random.default_rng(0), embedding
    if len(rows) > _MAX_CLUSTERED_POINTS:
        rows = generator.choice(rows, _MAX_CLUSTERED_POINTS, replace=False)
    centroids: FloatArray = kmeans(rows, cluster_count, _KMEANS_RESTARTS, rng=generator)[0]
    labels = vq(embedding, centroids)[0]
    return centroids[np.argsort(-np.bincount(labels, heights) / np.bincount(labels))]


def _compute_shared_eigenvectors(
    template: TemplateSurface, trees: list[cKDTree], eigenvector_count: int, progress: Progress
) -> FloatArray:
    """Return the (nodes, `eigenvector_count`) leading eigenvectors of the restricted operator.

    Unrestricted eigenvectors separate the groups, so each group would get its own segments.
    """
    maps = template.space.maps
    weights = build_bundle(maps, maps.lengths, _NEIGHBOUR_COUNT, progress).weights
    blocks = [
        build_soft_assignment(tree, shape.samples.points[:FIBRE_POINT_COUNT], FIBRE_TIME)
        for tree, shape in zip(trees, maps.shapes, strict=True)
    ]
    interpolation = sparse.vstack(blocks, "csr")
    restricted = (interpolation.T @ weights @ interpolation).toarray().astype(np.float64) + 1e-9
    # The last eigenvector is the trivial one.
    index_range = len(restricted) - eigenvector_count - 1, len(restricted) - 2
    degrees = np.diag(restricted.sum(axis=1))
    eigenvalues, eigenvectors = eigh(restricted, degrees, subset_by_index=index_range)
    embedding: FloatArray = eigenvectors * eigenvalues / eigenvectors.std()
    return embedding


def _compute_face_curvatures(shape: SampledSurface) -> FloatArray:
    """Return each face's absolute ariaDNE curvature, or NaN if the mesh is too coarse."""
    mesh = shape.unit_mesh
    preserved = replace(mesh, faces=mesh.faces[shape.preserved_face_mask])
    try:
        # The bandwidth is relative to the size of the whole surface.
        result = ariadne(preserved, _ARIADNE_BANDWIDTH / np.sqrt(shape.preserved_fraction))
    except MorphoError:
        return np.full(len(mesh.faces), np.nan)
    # `ariadne` cleans the mesh again, which may renumber the vertices.
    vertex_indices = cKDTree(result.mesh.vertices).query(mesh.vertices)[1]
    curvatures: FloatArray = np.abs(result.curvature)[vertex_indices][mesh.faces].mean(axis=1)
    return curvatures
