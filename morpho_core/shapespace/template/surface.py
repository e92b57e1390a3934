"""One mesh mapped onto every specimen: transitive maps, corresponding meshes and mean shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.landmarks.procrustes import compute_centroid_size, fit_similarity, gpa
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.numerics.rotation import fit_rotation
from morpho_core.shapespace import citations
from morpho_core.shapespace.comparison import consistency
from morpho_core.shapespace.comparison.collection import SpecimenId
from morpho_core.shapespace.comparison.maps import SurfaceMaps
from morpho_core.shapespace.comparison.space import ShapeSpace, require_shape_space
from morpho_core.statistics.principal_components import PrincipalComponents
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator, interpolate_vertex_values
from morpho_core.surfaces.processing.decimation import decimate_clean_mesh

from . import spectral
from .projection import ProjectedComponents, compute_projected_components

MIN_SPECIMENS = 3
_MAX_ITERATIONS = 10
_LISTED_COMPONENT_COUNT = 10
_LRU_CACHE_SIZE = 128
# A specimen fits poorly if its disagreement exceeds this multiple of the median, and this value.
_POOR_FIT_RATIO = 2.5
_MIN_POOR_FIT_DISAGREEMENT = 0.02


class TemplateSettings(Settings):
    """The settings of `build_template`."""

    method: Literal["template", "spectral", "eop", "tree"] = declare_setting(
        "method",
        "template",
        "Correspondence",
        "How the maps are made to agree. The refined template is the most accurate.",
        labels={
            "template": "Refined template",
            "spectral": "Eigenvectors (published)",
            "eop": "Forward propagation",
            "tree": "Along the spanning tree",
        },
    )
    repeats: int = declare_setting(
        "repeats",
        1,
        "Repeats",
        "How often the diffusion is repeated with its own maps. On molars each repeat adds error.",
        ge=0,
        le=5,
        when={"method": ("spectral",)},
    )
    vertices: int = declare_setting(
        "vertices",
        3000,
        "Vertices",
        "About how many the template has, unless the most typical scan has fewer.",
        ge=500,
        le=10_000,
        advanced=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class TemplateSurface(Result):
    """The result of `build_template`.

    `positions` (usable specimens, vertices, 3) lie on the normalised surfaces, in their own poses.
    `faces` come from specimen `root_index`. `disagreement` (1 + iterations, usable specimens) is
    the mean distance from a specimen's points to their images under its neighbours' maps.
    `diffusion_coordinates` (usable specimens, 256, 3) are the eigenvectors of "spectral".
    """

    kind: ClassVar[str] = "template-surface"

    settings: Annotated[TemplateSettings, stored_as("settings")]
    space: Annotated[ShapeSpace, stored_as("space")]
    root_index: Annotated[int, stored_as("root")]
    faces: Annotated[IntArray, stored_as("faces")]
    positions: Annotated[FloatArray, stored_as("positions")]
    disagreement: Annotated[FloatArray, stored_as("disagreement")]
    diffusion_coordinates: Annotated[FloatArray | None, stored_as("diffusion_coordinates")] = None

    @property
    def sample(self) -> Sample:
        """The usable specimens."""
        return self.space.collection.sample

    def transfer(self, points: ArrayLike, source: SpecimenId, target: SpecimenId) -> FloatArray:
        """Map points as `ShapeSpace.transfer` does, but through the template, so transitively."""
        space, rotations = self.space, self.space.orientation.rotations
        source_index, target_index = map(space.collection.get_index, (source, target))
        normalized = space.normalize_points(points, source_index)
        locator = self._get_locator(source_index)
        closest = locator(normalized)
        images = interpolate_vertex_values(
            locator.mesh, self.positions[target_index], closest.faces, closest.barycentric
        )
        # A point beyond the template's boundary keeps its offset from it.
        offsets = normalized - closest.positions
        images += offsets @ rotations[source_index] @ rotations[target_index].T
        closest = space.maps.get_locator(target_index)(images)
        return (
            space.collection.shapes[target_index]
            .to_scan_points(closest.positions)
            .reshape(np.shape(points))
        )

    @cached_property
    def preserved_mask(self) -> BoolArray:
        """(usable specimens, vertices): false where a position lies on a damaged scan's patch."""
        mask = np.ones(self.positions.shape[:2], bool)
        for index, shape in enumerate(self.space.collection.shapes):
            if shape.is_damaged:
                closest = self.space.maps.get_locator(index)(self.positions[index])
                mask[index] = shape.preserved_face_mask[closest.faces]
        return mask

    def get_preserved_faces(self, index: int) -> IntArray:
        """Return the template's faces that the usable specimen at `index` preserves."""
        faces: IntArray = self.faces[self.preserved_mask[index, self.faces].all(axis=1)]
        return faces

    @cached_property
    def _get_locator(self) -> Callable[[int], SurfaceLocator]:
        positions, faces = self.positions, self.faces

        @lru_cache(_LRU_CACHE_SIZE)
        def get_locator(index: int) -> SurfaceLocator:
            return SurfaceLocator(Mesh(positions[index], faces))

        return get_locator

    @cached_property
    def aligned(self) -> FloatArray:
        """`positions` after Procrustes superimposition, in the common frame at about unit area.

        A damaged specimen is superimposed by its preserved vertices. Its others hold the mean.
        """
        rotated = self.positions @ self.space.orientation.rotations.astype(np.float64)
        fitted_mask, preserved_mask = self.space.matrix.fitted_mask, self.preserved_mask
        fitted = rotated[fitted_mask]
        fit, mean = gpa(fitted), fitted.mean(axis=0)
        rotation = fit_rotation(fit.consensus, mean - mean.mean(axis=0))
        aligned: FloatArray = np.empty_like(rotated)
        aligned[fitted_mask] = fit.aligned @ rotation * compute_centroid_size(fitted).mean()
        if damaged_indices := self.space.matrix.damaged_indices:
            mean = aligned[fitted_mask].mean(axis=0)
            for index in damaged_indices:
                points, mask = rotated[index], preserved_mask[index]
                aligned[index] = fit_similarity(points[mask], mean[mask])(points)
            mean = _average_preserved(aligned[fitted_mask], preserved_mask[fitted_mask])
            aligned = np.where(preserved_mask[..., None], aligned, mean)
        return aligned

    @cached_property
    def mesh(self) -> Mesh:
        """The template surface: the mean of the intact specimens, at about unit area."""
        return Mesh(
            self.aligned[self.space.matrix.fitted_mask].mean(axis=0), self.faces, "Template"
        )

    def get_members(self, group: str) -> list[int]:
        """Return the indices of the usable specimens of `group`."""
        members = self.sample.group_members
        if group not in members:
            options = f" Choose among {format_list(members, 12)}." if members else ""
            raise MorphoError(f"There is no group “{group}”.{options}")
        return members[group]

    def mean_shape(self, group: str) -> Mesh:
        """Return the mean over the individuals of `group`, superimposed on `mesh`.

        Each vertex is the mean of those that preserve it. Where none does, there are no faces.
        """
        indices = self.get_members(group)
        individual_indices, mask = (
            self.sample.individual_indices[indices],
            self.preserved_mask[indices],
        )
        shapes, masks = [], []
        for individual in np.unique(individual_indices):
            rows = individual_indices == individual
            shapes.append(_average_preserved(self.aligned[np.array(indices)[rows]], mask[rows]))
            masks.append(mask[rows].any(axis=0))
        faces = self.faces[mask.any(axis=0)[self.faces].all(axis=1)]
        return Mesh(_average_preserved(np.array(shapes), np.array(masks)), faces, group)

    def get_mean_shapes(self) -> Sample:
        """Return the template, followed by each group's mean."""
        return Sample(meshes=(self.mesh, *map(self.mean_shape, self.sample.group_members)))

    @cached_property
    def projection(self) -> ProjectedComponents:
        fitted_mask = self.space.matrix.fitted_mask
        return compute_projected_components(self.aligned, self.preserved_mask, fitted_mask)

    @property
    def components(self) -> PrincipalComponents:
        return self.projection.components

    def shape_along(self, component: int, deviations: float) -> Mesh:
        """Return the shape at `deviations` standard deviations on `component`, counted from 0."""
        component_count = len(self.components.axes)
        if not 0 <= component < component_count:
            components = format_count(component_count, "principal component")
            raise MorphoError(f"These shapes have only {components}, so none of index {component}.")
        score = deviations * np.sqrt(self.components.variances[component])
        points = self.components.shape_at(component, score)
        rotation = fit_rotation(self.components.consensus, self.mesh.vertices)
        return Mesh(points @ rotation, self.faces, f"PC {component + 1}")

    def to_landmark_sample(self, vertex_indices: Sequence[int] | IntArray) -> Sample:
        """Return the scans with these vertices as landmarks: aligned, at their own sizes.

        A landmark on a damaged region is marked as estimated.
        """
        entries = zip(self.space.collection.shapes, self.positions[:, vertex_indices], strict=True)
        points = np.array([shape.denormalize_points(positions) for shape, positions in entries])
        scheme = replace(Scheme.from_count(len(vertex_indices)), pairs=())
        return self.space.build_aligned_sample(
            points, scheme, self.preserved_mask[:, vertex_indices]
        )

    def corresponding_meshes(self) -> Sample:
        """Return a mesh with the template's faces for each specimen: aligned, at its own size.

        A damaged specimen has only the faces that it preserves.
        """
        sample, shapes = self.sample, self.space.collection.shapes
        rotations = self.space.orientation.rotations
        entries = zip(sample.names, shapes, self.positions, rotations, strict=True)
        meshes = [
            Mesh(
                shape.size * points @ rotation,
                self.get_preserved_faces(index),
                name,
                shape.mesh.unit,
            )
            for index, (name, shape, points, rotation) in enumerate(entries)
        ]
        return Sample(
            names=sample.names,
            meshes=tuple(meshes),
            columns=sample.columns,
            group_by=sample.group_by,
            individual_by=sample.individual_by,
            unit=sample.unit,
        )

    def headline(self) -> str:
        specimen_count, vertex_count, _ = self.positions.shape
        return f"{specimen_count:,} surfaces now share {vertex_count:,} corresponding points"

    def explain_result(self) -> str:
        return (
            f"The pairwise maps differ from these by {self.disagreement[-1].mean():.1%} of a "
            "surface's size (the root of its area). The error against true anatomy is larger."
        )

    def tabulate_scores(self) -> Table:
        fractions = self.components.proportions[:_LISTED_COMPONENT_COUNT]
        axes = [f"PC {number} ({fraction:.1%})" for number, fraction in enumerate(fractions, 1)]
        scores = self.components.scores[:, : len(axes)]
        if covariances := self.projection.covariances:
            errors = np.zeros((len(scores), 2))
            errors[list(covariances)] = np.sqrt(
                [matrix.diagonal() for matrix in covariances.values()]
            )
            axes, scores = (
                [*axes, "PC 1 error (SD)", "PC 2 error (SD)"],
                np.hstack([scores, errors]),
            )
        return self.space.matrix.tabulate_coordinates("PCA scores", axes, scores)

    def tabulate_iterations(self) -> Table:
        rows = list(enumerate((100 * self.disagreement.mean(axis=1)).tolist()))
        return Table("Iterations", ["Iteration", "Disagreement (% of size)"], rows)

    def tabulate_fit(self) -> Table:
        return self.space.matrix.tabulate_coordinates(
            "Fit of each specimen",
            ["Disagreement (% of size)"],
            100 * self.disagreement[-1, :, None],
        )

    def tabulate_diffusion_coordinates(self, indices: Sequence[int]) -> Table:
        assert self.diffusion_coordinates is not None
        rows = [
            [self.sample.names[index], *point]
            for index in indices
            for point in self.diffusion_coordinates[index].tolist()
        ]
        columns = ["Specimen", *(f"Eigenvector {number}" for number in (1, 2, 3))]
        return Table("Diffusion coordinates", columns, rows)

    def tables(self) -> list[Table]:
        return [self.tabulate_scores(), self.tabulate_fit(), self.tabulate_iterations()]

    def describe_correspondence(self) -> str:
        """Return the methods text up to and including the template's points."""
        text = (
            f"{self.space.describe_maps()} A mesh of {self.positions.shape[1]:,} vertices on "
            f"{self.sample.names[self.root_index]}, the specimen with the least sum of squared "
            "distances to the others, was mapped onto them "
        )
        if self.settings.method == "spectral":
            text += (
                "through the template surface of Faigenbaum-Golovin and Daubechies. "
                f"{spectral.GRAPH_PROCEDURE} The first three, interpolated smoothly, embedded all "
                "surfaces in one space, where each point corresponds to the closest on another."
            )
            if repeats := self.settings.repeats:
                text += f" This was repeated {format_count(repeats, 'time')}, with the new maps."
            return text
        if self.settings.method == "tree":
            text += "along the minimum spanning tree."
        else:
            text += (
                "along the paths that lead away from it, taking the weighted median of up to "
                f"{consistency.MAX_MERGED_PATHS} where they meet. This is a modification of Eyes "
                "on the Prize (Ravier 2018), which keeps paths apart and maps only landmarks."
            )
        if iteration_count := len(self.disagreement) - 1:
            neighbour_count = min(consistency.REFINEMENT_NEIGHBOUR_COUNT, len(self.sample) - 1)
            text += (
                f" In {format_count(iteration_count, 'round')}, each point was then moved to the "
                f"weighted median of its images from up to {neighbour_count} nearest specimens."
            )
        return (
            f"{text} This template is a substitute for that of Faigenbaum-Golovin and Daubechies, "
            "which is built from three eigenvectors of horizontal diffusion."
        )

    def describe_procedure(self) -> str:
        text = (
            f"{self.describe_correspondence()} Mean shapes and principal components are those of "
            "these points after generalised Procrustes analysis."
        )
        if self.space.collection.damage:
            text += (
                " Few were intact, so the axes were built from all, with the mean in each gap."
                if self.space.matrix.fitted_mask.all()
                else " The axes were built from the intact specimens."
            )
            text += (
                " A damaged specimen was scored from its preserved points by ridge regression, and "
                "its error estimated by leaving out each other specimen with the same damage."
            )
        if self.space.matrix.has_repeated_individuals and self.sample.group_members:
            text += " In a group's mean, each individual has equal weight."
        return text

    def list_citations(self) -> list[str]:
        references = [*self.space.list_citations(), citations.SURVEY]
        if self.settings.method == "spectral":
            references.append(citations.HORIZONTAL_DIFFUSION)
        elif self.settings.method != "tree":
            references.append(citations.EYES_ON_THE_PRIZE)
        return references


def _average_preserved(shapes: FloatArray, preserved_mask: BoolArray) -> FloatArray:
    """Return each vertex's mean over the `shapes` that preserve it, or over all if none does."""
    weights = (preserved_mask | ~preserved_mask.any(axis=0))[..., None]
    mean: FloatArray = (shapes * weights).sum(axis=0) / weights.sum(axis=0)
    return mean


def to_template(source: ShapeSpace | TemplateSurface, progress: Progress) -> TemplateSurface:
    """Return `source` if it is a template, and otherwise its default template."""
    if isinstance(source, TemplateSurface):
        return source
    return build_template(source, progress=progress)


@limit_blas_threads()
def build_template(
    space: ShapeSpace, method: str = "template", *, progress: Progress = SILENT, **settings: Any
) -> TemplateSurface:
    """Map one mesh onto every scan of a comparison, so that all have corresponding vertices.

    Parameters
    ----------
    space : ShapeSpace
        A result of `compare_surfaces`, with three or more usable scans.
    method : {"template", "spectral", "eop", "tree"}, default "template"
        "tree" maps along the minimum spanning tree, and "eop" by forward propagation. "template"
        refines the result of "eop" against the maps of each specimen's neighbours. "spectral" is
        the survey's template, from three eigenvectors of horizontal diffusion.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        With their defaults:

        - `vertices` (3,000): the approximate number of vertices, from 500 to 10,000.
        - `repeats` (1): how often "spectral" diffuses again, with the maps that it found.

    Returns
    -------
    TemplateSurface
        With `transfer`, `mean_shape`, `shape_along` and `corresponding_meshes`.

    References
    ----------
    After Ravier (2018), arXiv:1812.10592, and Faigenbaum-Golovin and Daubechies, Studying
    morphological variation, section 4.4.
    """
    space = require_shape_space(space)
    parsed_settings = TemplateSettings.from_values(method=method, **settings)
    if len(space.collection) < MIN_SPECIMENS:
        raise MorphoError(
            f"A template needs {MIN_SPECIMENS} scans or more, and the comparison has "
            f"{len(space.collection)}."
        )
    root = int(np.lexsort(((space.matrix.values**2).sum(axis=1), space.collection.damaged_mask))[0])
    if space.collection.shapes[root].is_damaged:
        raise MorphoError(
            "A template needs an intact scan, and all of these are damaged. Add one, or tick the "
            "most complete under “Treat as intact”."
        )
    mesh = decimate_clean_mesh(space.collection.shapes[root].unit_mesh, parsed_settings.vertices)
    coordinates = None
    if method == "spectral":
        positions, history, coordinates = spectral.map_through_eigenvectors(
            space, root, mesh, parsed_settings.repeats, progress
        )
    else:
        positions, history = _propagate_mesh(space.maps, root, mesh, method, progress)
    threshold = max(_POOR_FIT_RATIO * float(np.median(history[-1])), _MIN_POOR_FIT_DISAGREEMENT)
    names = [space.collection.names[index] for index in np.flatnonzero(history[-1] > threshold)]
    warning = f"The maps disagree on {format_list(names)}. Look for damage or a wrong orientation."
    return TemplateSurface(
        settings=parsed_settings,
        inputs=get_fingerprints(space=space),
        warnings=(warning,) if names else (),
        space=space,
        root_index=root,
        faces=mesh.faces[:, ::-1] if space.orientation.mirrored[root] else mesh.faces,
        positions=positions,
        disagreement=np.array(history),
        diffusion_coordinates=coordinates,
    )


def _propagate_mesh(
    maps: SurfaceMaps, root: int, mesh: Mesh, method: str, progress: Progress
) -> tuple[FloatArray, list[FloatArray]]:
    """Return the positions by a method that follows the maps, and the disagreement by round."""
    propagate = (
        consistency.propagate_along_tree if method == "tree" else consistency.propagate_forward
    )
    return consistency.refine_positions(
        maps,
        propagate(maps, root, mesh.vertices, progress.create_subrange(0, 0.25)),
        partial(consistency.project_mesh_vertices, maps, mesh_geometry.find_boundary_mask(mesh)),
        progress.create_subrange(0.25, 1),
        _MAX_ITERATIONS if method == "template" else 0,
    )
