"""Mapping one surface onto another through a consistent subset of their landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Table, append_unit
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.bounded_distortion import select_consistent_matches
from morpho_core.registration.pairwise.elastic import ElasticOperand, ElasticWarp, fit_pair
from morpho_core.registration.pairwise.map_quality import MapQuality, ProbeTriangles, measure_map
from morpho_core.registration.pairwise.matching import compute_features, rotate_features
from morpho_core.registration.pairwise.poses import (
    RigidOperand,
    compute_rotation_angles,
    compute_upright_frame,
    find_best_poses,
    is_reflection,
    rotate_mesh,
)
from morpho_core.registration.pairwise.sampled_surface import SampledSurface, sample_surface
from morpho_core.shapespace import citations
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.closest_point import ClosestPoints, SurfaceLocator
from morpho_core.surfaces.processing.gaussian_process import (
    prepare_landmarking_mesh,
    select_max_variance_vertices,
)

from .collection import to_scan_sample
from .maps import normalize_surface_points
from .surface_landmarks import get_single_scan

_CANDIDATE_COUNT = 2
# The greatest feature-space distance of a candidate match, at unit area.
_MAX_MATCH_COST = 0.07
_CORRECTION_LENGTH_SCALE = 0.04
# A pose is doubtful if one that differs by this angle has a distance within this ratio.
_MIN_ALTERNATIVE_DEGREES = 60
_DOUBTFUL_RATIO = 1.05


class RegistrationSettings(Settings):
    """The settings of `register_surfaces`."""

    count: int = declare_setting(
        "count", 40, "Landmarks", "How many to place on each surface.", ge=4, le=150
    )
    bound: float = declare_setting(
        "bound",
        1.5,
        "Distortion bound",
        "How much more the matches may stretch the surface one way than another.",
        ge=1,
        le=5,
    )
    mirror: bool = declare_setting(
        "mirror", True, "Allow mirroring", "Turn this off if both are from one side."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Registration(Result):
    """The result of `register_surfaces`.

    `landmarks` (2, count, 3) are normalised, and `matches` (k, 2) index them. `rotation` and
    `weights` define the elastic map, to which a correction adds interpolation of the matches.
    """

    kind: ClassVar[str] = "surface-registration"

    settings: Annotated[RegistrationSettings, stored_as("settings")]
    names: Annotated[tuple[str, str], stored_as("names")]
    shapes: Annotated[tuple[SampledSurface, SampledSurface], stored_as("shapes")]
    rotation: Annotated[FloatArray, stored_as("rotation")]
    weights: Annotated[FloatArray, stored_as("weights")]
    landmarks: Annotated[FloatArray, stored_as("landmarks")]
    matches: Annotated[IntArray, stored_as("matches")]

    @property
    def mirrored(self) -> bool:
        return bool(is_reflection(self.rotation))

    @property
    def matched_points(self) -> tuple[FloatArray, FloatArray]:
        return self.landmarks[0, self.matches[:, 0]], self.landmarks[1, self.matches[:, 1]]

    @cached_property
    def rotations(self) -> tuple[FloatArray, FloatArray]:
        """The rotations of source and target into one frame, in which the target is upright."""
        samples = self.shapes[1].samples
        upright = compute_upright_frame(samples.points, samples.normals, samples.areas)
        return self.rotation @ upright, upright

    def get_aligned_mesh(self, index: int) -> Mesh:
        """Return the source (0) or the target (1) in that frame, at unit area."""
        return rotate_mesh(self.shapes[index].unit_mesh, self.rotations[index], self.names[index])

    def transfer(self, points: ArrayLike) -> FloatArray:
        """Map (..., 3) points from the source onto the target, each in its own coordinates."""
        source, target = self.shapes
        normalized = normalize_surface_points(points, source, self._locators[0], self.names[0])
        images = self.map_points(normalized).positions
        return target.denormalize_points(images).reshape(np.shape(points))

    def map_points(self, points: FloatArray) -> ClosestPoints:
        """Return the images on the target of (n, 3) normalised points on the source."""
        warp = ElasticWarp(self.shapes[0].samples, self.rotation, self.weights)
        source_points, target_points = self.matched_points

        def evaluate_kernel(queries: FloatArray) -> FloatArray:
            distances = cdist(queries, source_points) / _CORRECTION_LENGTH_SCALE
            values: FloatArray = (1 + distances) * np.exp(-distances)
            return values

        residuals = target_points - warp(source_points)
        coefficients = np.linalg.solve(evaluate_kernel(source_points), residuals)
        return self._locators[1](warp(points) + evaluate_kernel(points) @ coefficients)

    @cached_property
    def _locators(self) -> list[SurfaceLocator]:
        return [shape.build_locator() for shape in self.shapes]

    @cached_property
    def quality(self) -> MapQuality:
        source, target = map(ProbeTriangles, self.shapes, self._locators, strict=True)
        return measure_map(self.map_points, source, target, self.mirrored)

    def headline(self) -> str:
        matches = f"{len(self.matches)} of {format_count(self.settings.count, 'landmark')}"
        return f"{matches} on {self.names[0]} match consistently on {self.names[1]}"

    def explain_result(self) -> str:
        text = (
            f"Areas typically change by a factor of {self.quality.area_distortion:.2f}, and "
            f"{self.quality.folded:.1%} is folded."
        )
        return f"{text} One is mirrored." if self.mirrored else text

    def tables(self) -> list[Table]:
        columns, blocks = ["Match"], []
        for name, shape, points in zip(self.names, self.shapes, self.matched_points, strict=True):
            columns += [append_unit(f"{name} {axis}", shape.mesh.unit) for axis in "xyz"]
            blocks.append(shape.denormalize_points(points))
        match_rows = [[number, *row] for number, row in enumerate(np.hstack(blocks).tolist(), 1)]
        quality_rows = [
            ("Area distortion (factor)", self.quality.area_distortion),
            ("Folded (% of area)", 100 * self.quality.folded),
            ("Curvature agreement (r)", self.quality.curvature_agreement),
        ]
        return [
            Table("Matches", columns, match_rows),
            Table("Quality", ["Measure", "Value"], quality_rows),
        ]

    def describe_procedure(self) -> str:
        text = (
            "Gaussian-process landmarks (Gao et al. 2019) were placed on both surfaces, at unit "
            "area. Their matching is a substitute for the published one, which bounds the "
            "distortion of a flattened map: up to two candidates for each were proposed by "
            "position, normal and curvature after this program's own elastic registration, and "
            "the largest subset in which no distance along the mesh changed by more than the root "
            "of the distortion bound, plus 0.01, was found exactly. The elastic map was then "
            f"corrected to pass through those {len(self.matches)} matches."
        )
        return f"{text} {self.names[0]} was mirrored." if self.mirrored else text

    def list_citations(self) -> list[str]:
        return [citations.GAUSSIAN_PROCESS]


def register_surfaces(source: Mesh, target: Mesh, **settings: Any) -> Registration:
    """Map one surface onto another, through their consistent Gaussian-process landmarks.

    Parameters
    ----------
    source, target : Mesh
        Two scans of the same tooth or bone, in any pose and size.
    **settings
        With their defaults:

        - `count` (40): the number of landmarks on each surface.
        - `bound` (1.5): matches may change a geodesic distance by the root of this factor.
        - `mirror` (True): allow a reflection.

    Returns
    -------
    Registration
        Its `transfer(points)` maps (..., 3) points from `source` onto `target`.

    References
    ----------
    After Gao et al. (2019), SIAM Journal on Mathematics of Data Science 1:237–267.
    """
    parsed_settings = RegistrationSettings.from_values(**settings)
    return register_specimens(to_scan_sample([source]), to_scan_sample([target]), parsed_settings)


@limit_blas_threads()
def register_specimens(
    source: Sample, target: Sample, settings: RegistrationSettings, progress: Progress = SILENT
) -> Registration:
    """Run `register_surfaces` on two samples of one specimen each."""
    shapes, landmarks, geodesic_distances = [], [], []
    for index, specimen in enumerate((source, target)):
        subrange = progress.create_subrange(0.45 * index, 0.45 * (index + 1))
        shape = sample_surface(get_single_scan(specimen), subrange)
        subrange(0.2, "Preparing the surfaces")
        mesh = prepare_landmarking_mesh(shape.mesh, subrange)
        vertex_indices, _ = select_max_variance_vertices(
            mesh, settings.count, subrange.create_subrange(0.3, 1)
        )
        path_lengths = dijkstra(mesh_geometry.build_edge_graph(mesh), indices=vertex_indices)
        shapes.append(shape)
        landmarks.append(shape.normalize_points(mesh.vertices[vertex_indices]))
        geodesic_distances.append(path_lengths[:, vertex_indices] / shape.size)

    progress(0.9, "Matching landmarks")
    warp, is_doubtful = _fit_best_warp(shapes[0], shapes[1], settings.mirror)
    expected = rotate_features(_sample_features(shapes[0], landmarks[0]), warp.rotation).T
    expected[:, :3] = warp(landmarks[0])
    costs = cdist(expected, _sample_features(shapes[1], landmarks[1]).T)
    is_nearest = costs <= np.sort(costs, axis=1)[:, _CANDIDATE_COUNT - 1, None]
    candidates = np.argwhere(is_nearest & (costs < _MAX_MATCH_COST))
    retained_indices = select_consistent_matches(
        candidates, costs[*candidates.T], geodesic_distances, settings.bound
    )
    warning = "Another orientation fits nearly as well. Check that like parts have like colours."
    return Registration(
        settings=settings,
        inputs=get_fingerprints(source=source, target=target),
        warnings=(warning,) if is_doubtful else (),
        names=(source.names[0], target.names[0]),
        shapes=(shapes[0], shapes[1]),
        rotation=warp.rotation,
        weights=warp.weights,
        landmarks=np.array(landmarks),
        matches=candidates[retained_indices],
    )


def _fit_best_warp(
    source: SampledSurface, target: SampledSurface, allow_reflection: bool
) -> tuple[ElasticWarp, bool]:
    """Return the best elastic fit over all candidate poses, and whether its pose is doubtful."""
    rotations, residuals = find_best_poses(
        RigidOperand(source.samples), RigidOperand(target.samples)
    )
    rotations = rotations[np.isfinite(residuals) & (allow_reflection | ~is_reflection(rotations))]
    operands = ElasticOperand(source.samples), ElasticOperand(target.samples)
    fits = [fit_pair(*operands, rotation) for rotation in rotations]
    distances = np.array([fit.elastic for fit in fits])
    best = int(distances.argmin())
    is_alternative = compute_rotation_angles(rotations, rotations[best]) > _MIN_ALTERNATIVE_DEGREES
    is_doubtful = bool((distances[is_alternative] < _DOUBTFUL_RATIO * distances[best]).any())
    return ElasticWarp(source.samples, rotations[best], fits[best].weights[0]), is_doubtful


def _sample_features(shape: SampledSurface, points: FloatArray) -> FloatArray:
    """Return (8, n) features: `points`, with the nearest samples' normals and curvatures."""
    features = compute_features(shape.samples)[:, cKDTree(shape.samples.points).query(points)[1]]
    features[:3] = points.T
    return features
