"""Where on the surface two groups' mean shapes differ, with a permutation test."""

from dataclasses import dataclass
from math import ceil
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import compute_p_values
from morpho_core.statistics.two_sample import (
    PermutationDesign,
    arrange_observations,
    average_by_individual,
)
from morpho_core.surfaces.geometry import mesh_geometry

from .surface import TemplateSurface, to_template

_PERMUTATION_BATCH_SIZE = 100
_MIN_SHARED_FRACTION = 0.2
# Rings of vertices left out beside a gap, where the edge of the scan draws the maps toward it.
_MARGIN_RING_COUNT = 1


class DifferenceSettings(Settings):
    """The settings of `group_difference`."""

    first: str = declare_setting(
        "first", "", "Group", "The group to start from.", source="group", unset="The first"
    )
    second: str = declare_setting(
        "second",
        "",
        "Compared with",
        "The group whose difference is shown.",
        source="group",
        unset="The next",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupDifference(Result):
    """The result of `group_difference`. Lengths are at unit area.

    `first` and `second` are the mean shapes, of `sizes` individuals, `paired_count` of which are
    in both groups. `has_repeats` is true if some were the mean of several scans. `outward` is the
    second mean's offset along the normal at each vertex, with family-wise `p_values`. `distances`
    are root mean squared distances between the means: the observed one, then the permuted ones.
    All cover only the `shared_fraction` of the area that every specimen of both groups preserves.
    """

    kind: ClassVar[str] = "group-difference"

    settings: Annotated[DifferenceSettings, stored_as("settings")]
    first: Annotated[Mesh, stored_as("first")]
    second: Annotated[Mesh, stored_as("second")]
    sizes: Annotated[tuple[int, int], stored_as("sizes")]
    outward: Annotated[FloatArray, stored_as("outward")]
    p_values: Annotated[FloatArray, stored_as("p_values")]
    distances: Annotated[FloatArray, stored_as("distances")]
    template_procedure: Annotated[str, stored_as("earlier_procedure")]
    template_citations: Annotated[tuple[str, ...], stored_as("earlier_citations")]
    paired_count: Annotated[int, stored_as("paired_count")] = 0
    has_repeats: Annotated[bool, stored_as("has_repeats")] = False
    shared_fraction: Annotated[float, stored_as("shared_fraction")] = 1.0

    @property
    def design(self) -> PermutationDesign:
        return PermutationDesign(*self.sizes, self.paired_count)

    @property
    def p_value(self) -> float:
        return float(compute_p_values(self.distances, self.distances[:1])[0])

    @property
    def significant_fraction(self) -> float:
        """The fraction of the area on which the difference is significant."""
        areas = mesh_geometry.compute_vertex_areas(self.first)
        return float(areas[self.p_values <= SIGNIFICANCE_LEVEL].sum() / areas.sum())

    @property
    def _unit_name(self) -> str:
        return "individuals" if self.has_repeats or self.paired_count else "specimens"

    def headline(self) -> str:
        return (
            f"The means of {self.first.name} and {self.second.name} are {self.distances[0]:.1%} of "
            f"their size apart (p = {self.p_value:.2g})"
        )

    def explain_result(self) -> str:
        fraction = self.significant_fraction
        extent = "under 1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"
        finding = f"the difference is significant on {extent} of the surface"
        if self.design.min_p_value > SIGNIFICANCE_LEVEL:
            finding = f"no difference, however large, can reach p = {SIGNIFICANCE_LEVEL}"
        if self.shared_fraction < 1:
            finding += f". Only the {self.shared_fraction:.0%} that all preserve was compared"
        return (
            f"With {self.sizes[0]} and {self.sizes[1]} {self._unit_name}, {finding}. Red is where "
            f"{self.second.name} lies outside {self.first.name}. Size is the root of the area."
        )

    def tabulate_permutations(self) -> Table:
        observed, *permuted = (100 * self.distances).tolist()
        rows = [("true", observed), *(("shuffled", value) for value in permuted)]
        return Table("Shuffled groups", ["Groups", "Distance (% of size)"], rows)

    def tabulate_vertices(self) -> Table:
        values = np.column_stack([self.first.vertices, 100 * self.outward, self.p_values])
        rows = [[number, *row] for number, row in enumerate(values.tolist(), 1)]
        columns = ["Vertex", "x", "y", "z", f"{self.second.name} outward (% of size)", "Adjusted p"]
        return Table("Difference", columns, rows)

    def tables(self) -> list[Table]:
        return [self.tabulate_vertices()]

    def describe_procedure(self) -> str:
        arrangement_count = len(self.distances)
        permutations = f"{arrangement_count - 1:,} permutations of the {self._unit_name}"
        if arrangement_count == self.design.arrangement_count:
            permutations = (
                f"all {arrangement_count:,} divisions of the {self._unit_name} into groups of "
                "these sizes"
            )
        sentences = [
            self.template_procedure,
            f"After generalised Procrustes analysis, the mean of {self.second.name} (n = "
            f"{self.sizes[1]}) was compared with that of {self.first.name} (n = {self.sizes[0]}) "
            "by their area-weighted root mean squared distance, and at each vertex along the "
            f"surface normal. Both were tested by {permutations}, the vertices against the "
            "greatest standardised difference on the surface.",
        ]
        if self.shared_fraction < 1:
            sentences.append(
                f"The superimposition and the tests used only the {self.shared_fraction:.0%} of "
                "the surface that every specimen of both groups preserves."
            )
        if self.has_repeats:
            sentences.append("The scans of one individual in a group were first averaged.")
        if self.paired_count:
            sentences.append(
                f"For the {format_count(self.paired_count, 'individual')} in both groups, the "
                "groups were exchanged only within the individual."
            )
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return list(self.template_citations)


@limit_blas_threads()
def group_difference(
    source: ShapeSpace | TemplateSurface,
    first: str = "",
    second: str = "",
    *,
    progress: Progress = SILENT,
) -> GroupDifference:
    """Map the difference between two groups' mean shapes, and test it by permutation.

    The unit of the test is the individual. One that is in both groups is treated as a pair.

    Parameters
    ----------
    source : TemplateSurface or ShapeSpace
        A result of `build_template`, or of `compare_surfaces`, which gets the default template.
    first, second : str, optional
        The names of two groups. The defaults are the first two of the sample.
    progress : Progress, optional
        Receives progress, and can cancel.

    Returns
    -------
    GroupDifference
        With the overall `p_value`, and `outward` and `p_values` for each vertex, at unit area.

    References
    ----------
    Nichols and Holmes (2002), Human Brain Mapping 15:1–25, for the maximum statistic.
    """
    template = to_template(source, progress.create_subrange(0, 0.5))
    members = template.sample.group_members
    if len(members) < 2:
        raise MorphoError("This needs two groups. Give the scans groups, and compare them again.")
    other_groups = (group for group in members if group not in (first, second))
    first, second = first or next(other_groups), second or next(other_groups)
    if first == second:
        raise MorphoError(f"Both groups are {first}. Choose two different ones.")
    rows = template.get_members(first), template.get_members(second)
    face_mask = _find_shared_faces(template, [*rows[0], *rows[1]])
    face_areas = mesh_geometry.compute_face_areas(template.mesh)
    shared_fraction = float(np.average(face_mask, weights=face_areas))
    if shared_fraction < _MIN_SHARED_FRACTION:
        raise MorphoError(
            f"The specimens of {first} and {second} share only {shared_fraction:.0%} of the "
            f"surface; expected at least {_MIN_SHARED_FRACTION:.0%}. Leave out the most damaged."
        )
    shared, vertex_indices = mesh_geometry.extract_submesh(template.mesh, face_mask)
    observations = []
    for indices in rows:
        points = template.aligned[np.ix_(indices, vertex_indices)]
        if not face_mask.all():
            points = fit_similarity(points, shared.vertices)(points)
        observations.append(
            average_by_individual(points, template.sample.individual_indices[indices])
        )
    shapes, design = arrange_observations(*observations)
    means = [np.mean(list(group.values()), axis=0) for group in observations]

    # Only the contrasts depend on the groups, as a permutation test requires.
    pooled = Mesh(shapes.mean(axis=0), shared.faces)
    offsets, areas = shapes - pooled.vertices, mesh_geometry.compute_vertex_areas(pooled)
    heights = np.einsum("svd,vd->sv", offsets, mesh_geometry.compute_vertex_normals(pooled))
    standardized = heights / np.maximum(heights.std(axis=0), 1e-12)
    weighted = (offsets * np.sqrt(areas / areas.sum())[:, None]).reshape(len(shapes), -1)

    contrasts = design.build_contrasts()
    batches = np.array_split(contrasts, ceil(len(contrasts) / _PERMUTATION_BATCH_SIZE))
    max_statistics = [
        np.abs(batch @ standardized).max(axis=1)
        for batch in progress.create_subrange(0.5, 1).track_items(batches, "Permuting the groups")
    ]
    p_values = compute_p_values(np.concatenate(max_statistics), np.abs(contrasts[0] @ standardized))
    squared_distances = (contrasts @ (weighted @ weighted.T) * contrasts).sum(axis=1)
    return GroupDifference(
        settings=DifferenceSettings.from_values(first=first, second=second),
        inputs=get_fingerprints(template=template),
        first=Mesh(means[0], shared.faces, first),
        second=Mesh(means[1], shared.faces, second),
        sizes=(design.first_count, design.second_count),
        outward=contrasts[0] @ heights,
        p_values=p_values,
        distances=np.sqrt(np.maximum(squared_distances, 0)),
        template_procedure=template.describe_correspondence(),
        template_citations=tuple(template.list_citations()),
        paired_count=design.paired_count,
        has_repeats=len(shapes) < len(members[first]) + len(members[second]),
        shared_fraction=shared_fraction,
    )


def _find_shared_faces(template: TemplateSurface, indices: list[int]) -> BoolArray:
    vertex_mask, faces = template.preserved_mask[indices].all(axis=0), template.faces
    for _ in range(_MARGIN_RING_COUNT):
        vertex_mask[faces[~vertex_mask[faces].all(axis=1)]] = False
    face_mask: BoolArray = vertex_mask[faces].all(axis=1)
    return face_mask
