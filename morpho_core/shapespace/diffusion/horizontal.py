"""Horizontal diffusion maps, and the horizontal base diffusion distance, HBDD (Gao 2021)."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Cell, Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.eigensolver import compute_leading_eigenpairs
from morpho_core.numerics.mds import MdsEmbedding
from morpho_core.shapespace import citations
from morpho_core.shapespace.comparison.collection import SpecimenId
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix
from morpho_core.shapespace.comparison.fibre_bundle import (
    FIBRE_POINT_COUNT,
    FIBRE_TIME,
    build_bundle,
)
from morpho_core.shapespace.comparison.space import CP_PROCEDURE, ShapeSpace, require_shape_space
from morpho_core.shapespace.template.surface import (
    TemplateSurface,
    build_template,
)

from .embedding import DiffusionMap, DiffusionSettings, compute_diffusion_map


class HorizontalSettings(DiffusionSettings):
    """The settings of `horizontal_diffusion`."""

    start: Literal["cp", "compared"] = declare_setting(
        "start",
        "cp",
        "Start from",
        "The distance to diffuse. A comparison that has no cP distance uses its own.",
        labels={"cp": "Approximate cP", "compared": "The comparison's distance"},
    )
    neighbours: int | None = declare_setting(
        "neighbours",
        None,
        "Neighbours",
        "How many similar specimens each is linked to. Keep it below the size of a group.",
        ge=1,
        le=30,
    )
    base_time: float | None = declare_setting(
        "base_time",
        None,
        "Time between specimens",
        "HBDD's τ₂. A longer time gives unlike neighbours more weight.",
        ge=1e-12,
        advanced=True,
    )
    fibre_time: float | None = declare_setting(
        "fibre_time",
        None,
        "Time on the surface",
        "HBDD's τ₁, at unit area. A longer time blurs the maps more.",
        ge=0.0005,
        le=0.01,
        advanced=True,
    )
    eigenvectors: int = declare_setting(
        "eigenvectors",
        100,
        "HBDD eigenvectors",
        "How many make the HBDD.",
        ge=3,
        le=200,
        advanced=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class HorizontalDiffusion(Result):
    """The result of `horizontal_diffusion`.

    `hbdd` and `diffusion` cover the usable specimens, and start from the distance `measure`.
    """

    kind: ClassVar[str] = "horizontal-diffusion"

    settings: Annotated[HorizontalSettings, stored_as("settings")]
    space: Annotated[ShapeSpace, stored_as("space")]
    measure: Annotated[str, stored_as("measure")]
    neighbours: Annotated[int, stored_as("neighbours")]
    diffusion: Annotated[DiffusionMap, stored_as("diffusion")]
    base_time: Annotated[float, stored_as("base_time")]
    fibre_time: Annotated[float, stored_as("fibre_time")]
    link_count: Annotated[int, stored_as("link_count")]
    eigenvalues: Annotated[FloatArray, stored_as("eigenvalues")]
    hbdd: Annotated[FloatArray, stored_as("hbdd")]

    @property
    def distances(self) -> FloatArray:
        """(n, n): the HBDD of the input specimens, with NaN for one that was set aside."""
        return self.space.collection.expand_to_input(self.hbdd, 2)

    def transfer(self, points: ArrayLike, source: SpecimenId, target: SpecimenId) -> FloatArray:
        """Map points as `ShapeSpace.transfer` does, but through the default template."""
        return self.template.transfer(points, source, target)

    @cached_property
    def template(self) -> TemplateSurface:
        return build_template(self.space)

    @cached_property
    def matrix(self) -> DistanceMatrix:
        return replace(self.diffusion.matrix, title="HBDD", values=self.hbdd)

    @cached_property
    def matrices(self) -> tuple[DistanceMatrix, ...]:
        """The initial distance, the diffusion distance and HBDD."""
        return self.space.get_matrix(self.measure), self.diffusion.matrix, self.matrix

    @cached_property
    def embeddings(self) -> tuple[MdsEmbedding, ...]:
        """The MDS of each of `matrices`, in as many dimensions as any of them needs."""
        dimensions = max(matrix.embedding.dimensions for matrix in self.matrices)
        return tuple(matrix.get_embedding(dimensions) for matrix in self.matrices)

    def headline(self) -> str:
        if not self.matrix.classification:
            return self.diffusion.headline()
        initial, diffusion, hbdd = (f"{matrix.silhouette:.2f}" for matrix in self.matrices)
        return (
            f"Group separation (mean silhouette width) is {initial} by shape distance, "
            f"{diffusion} by diffusion distance and {hbdd} by HBDD"
        )

    def explain_result(self) -> str:
        sentences = [
            "HBDD, the horizontal base diffusion distance, also weighs how well the maps agree."
        ]
        if self.matrix.classification:
            sentences.append("A silhouette near 1 means tight, separate groups.")
        sentences.append("Diffusion tightens any cluster, so it is no test that groups differ.")
        return " ".join(sentences)

    def tabulate_separation(self) -> Table:
        rows: list[list[Cell]] = []
        for matrix in self.matrices:
            if classification := matrix.classification:
                counts = classification.correct_count, len(classification.tested_indices)
                rows.append([matrix.title, matrix.silhouette, *counts])
        return Table(
            "Separation", ["Distance", "Silhouette", "Nearest neighbour in own group", "N"], rows
        )

    def tabulate_embeddings(self) -> Table:
        points = np.hstack([embedding.coordinates for embedding in self.embeddings])
        numbers = range(1, self.embeddings[0].dimensions + 1)
        axes = [f"{matrix.title}, MDS {number}" for matrix in self.matrices for number in numbers]
        return self.matrix.tabulate_coordinates("Three distances", axes, points)

    def tabulate_times(self) -> Table:
        rows = [
            ("Diffusion time", self.diffusion.time),
            ("Time between specimens", self.base_time),
            ("Time on the surface", self.fibre_time),
        ]
        return Table("Times", ["Constant", "Value"], rows)

    def tables(self) -> list[Table]:
        tables = [self.tabulate_separation()] if self.matrix.classification else []
        return [
            *tables,
            self.matrix.tabulate_nearest(),
            self.diffusion.tabulate_coordinates(),
            self.tabulate_times(),
        ]

    def describe_procedure(self) -> str:
        sentences = [self.space.describe_maps()]
        if self.measure != self.space.settings.distance:
            sentences += [CP_PROCEDURE, "Diffusion started from the approximate cP distance."]
        neighbours = format_count(min(self.neighbours, len(self.hbdd) - 1), "nearest neighbour")
        sentences += [
            self.diffusion.describe_diffusion(),
            f"For horizontal diffusion (Gao 2021), {FIBRE_POINT_COUNT} points on each surface were "
            f"linked by these maps to up to {neighbours} and along the minimum spanning tree "
            f"({self.link_count:,} pairs; τ₁ = {self.fibre_time:.3g}, τ₂ = {self.base_time:.3g}). "
            "HBDD is the Hilbert–Schmidt distance between specimens' Gram matrices of "
            f"{len(self.eigenvalues)} eigenvectors, each times the root of its eigenvalue. Each "
            "matrix was scaled to unit norm, where the authors' program scales each eigenvector.",
            self.matrix.describe_summaries(),
        ]
        if self.space.collection.damage:
            sentences.append(
                "Horizontal diffusion also ran over the patches of damaged scans, but a pair's "
                "Gram matrices used only the points that both preserve."
            )
        if self.matrix.classification:
            text = "The separation of the groups is their mean silhouette"
            if self.matrix.has_repeated_individuals:
                text += ", without the distances within an individual"
            sentences.append(f"{text}.")
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        references = [*self.space.list_citations(), *self.diffusion.list_citations()]
        if self.measure == "cp":
            references.append(citations.CONTINUOUS_PROCRUSTES)
        return [*references, citations.HORIZONTAL_DIFFUSION]


@limit_blas_threads()
def horizontal_diffusion(
    space: ShapeSpace, *, progress: Progress = SILENT, **settings: Any
) -> HorizontalDiffusion:
    """Compute the diffusion distance and the horizontal base diffusion distance (HBDD).

    Parameters
    ----------
    space : ShapeSpace
        A result of `compare_surfaces`, with four or more usable scans.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        Those of `diffusion_map` and, with their defaults:

        - `start` ("cp"): the approximate cP distance, if the comparison has it, or "compared".
        - `neighbours` (2 to 6, by the number of scans): the links of each specimen.
        - `base_time` (half the links' mean squared length): τ₂, between specimens. With
          `time_rule="semigroup"`, it is twice the diffusion time.
        - `fibre_time` (1/512): τ₁, on a surface of unit area.
        - `eigenvectors` (100): the number that HBDD uses.

    Returns
    -------
    HorizontalDiffusion
        With `distances`, the (n, n) HBDD of the input specimens, and the `diffusion` map.

    References
    ----------
    Gao (2021), Applied and Computational Harmonic Analysis 50:147–215.
    """
    space = require_shape_space(space)
    parsed_settings = HorizontalSettings.from_values(**settings)
    if "cp" not in space.measures:
        parsed_settings = parsed_settings.model_copy(update={"start": "compared"})
    measure = "cp" if parsed_settings.start == "cp" else space.settings.distance
    diffusion_values = {
        name: getattr(parsed_settings, name) for name in DiffusionSettings.model_fields
    }
    diffusion = compute_diffusion_map(
        space.get_matrix(measure),
        DiffusionSettings.from_values(**diffusion_values),
        progress.create_subrange(0, 0.1),
    )
    specimen_count = len(space.collection)
    fibre_time = parsed_settings.fibre_time or FIBRE_TIME
    neighbour_count = parsed_settings.neighbours or get_default_neighbour_count(specimen_count)
    # exp(−d²/2τ₂) is the diffusion map's kernel at τ₂ = 2t.
    semigroup_time = 2 * diffusion.time if diffusion.time_source == "deepest" else None
    bundle = build_bundle(
        space.maps,
        space.measures[measure],
        neighbour_count,
        progress.create_subrange(0.1, 0.25),
        fibre_time,
        parsed_settings.base_time or semigroup_time,
    )
    eigenvalues, embedding = compute_leading_eigenpairs(
        bundle.weights, parsed_settings.eigenvectors, progress.create_subrange(0.25, 0.95)
    )
    embedding *= np.sqrt(np.maximum(eigenvalues, 0))
    embedding = embedding.reshape(specimen_count, FIBRE_POINT_COUNT, -1)
    hbdd = compute_gram_distances(embedding)
    _restrict_to_shared_points(hbdd, embedding, space)
    return HorizontalDiffusion(
        settings=parsed_settings,
        inputs=get_fingerprints(space=space),
        warnings=diffusion.warnings,
        space=space,
        measure=measure,
        neighbours=neighbour_count,
        diffusion=diffusion,
        base_time=bundle.base_time,
        fibre_time=fibre_time,
        link_count=bundle.link_count,
        eigenvalues=eigenvalues,
        hbdd=hbdd,
    )


def _restrict_to_shared_points(hbdd: FloatArray, embedding: FloatArray, space: ShapeSpace) -> None:
    """Recompute in place the distances of damaged specimens, from the points that a pair shares."""
    if not space.matrix.damaged_indices:
        return
    samples, rotations = (
        [shape.samples for shape in space.collection.shapes],
        space.orientation.rotations,
    )
    points = np.array([item.points for item in samples]) @ rotations
    fibres = points[:, :FIBRE_POINT_COUNT]
    # For each damaged specimen, which points of every specimen lie where it is preserved.
    masks = {
        index: samples[index].preserved_mask[cKDTree(points[index]).query(fibres)[1]]
        for index in space.matrix.damaged_indices
    }
    for index, mask in masks.items():
        for other in range(len(hbdd)):
            pair = [index, other]
            is_shared = mask[pair] & masks.get(other, mask)[pair]
            if other != index and is_shared.any(axis=1).all():
                distance = compute_gram_distances(embedding[pair] * is_shared[..., None])[0, 1]
                hbdd[index, other] = hbdd[other, index] = distance


def get_default_neighbour_count(specimen_count: int) -> int:
    """Return fewer neighbours for a small collection, whose small groups more links would merge.

    >>> [get_default_neighbour_count(count) for count in (4, 12, 25, 50, 1000)]
    [2, 2, 4, 6, 6]
    """
    return min(max(round(sqrt(specimen_count)) - 1, 2), 6)


def compute_gram_distances(embedding: FloatArray) -> FloatArray:
    """Return the distances between the unit-norm Gram matrices of (specimens, points, k)."""
    rows, columns = np.triu_indices(embedding.shape[2])
    signatures = np.array([(points.T @ points)[rows, columns] for points in embedding], np.float64)
    signatures[:, rows != columns] *= np.sqrt(2)
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
    distances: FloatArray = np.sqrt(np.maximum(2 - 2 * (signatures @ signatures.T), 0))
    np.fill_diagonal(distances, 0)
    return distances
