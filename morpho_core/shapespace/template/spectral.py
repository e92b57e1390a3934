"""The horizontal diffusion map of a collection, and the template that three eigenvectors give.

After section 4.4 of the survey. If the walk passes slowly between groups, its leading eigenvectors
only tell the groups apart. So each specimen is linked to distant ones as well as to its nearest,
as in the survey's equation 7, at a long time between specimens.
"""

from itertools import pairwise

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.numerics import graphs
from morpho_core.numerics.eigensolver import compute_leading_eigenpairs
from morpho_core.registration.pairwise.elastic import compute_warp_kernels
from morpho_core.registration.pairwise.warp_fit import fit_kernel_weights
from morpho_core.shapespace.comparison import consistency, fibre_bundle
from morpho_core.shapespace.comparison.fibre_bundle import FIBRE_POINT_COUNT
from morpho_core.shapespace.comparison.space import ShapeSpace
from morpho_core.surfaces.geometry.closest_point import SurfaceLocator, interpolate_vertex_values
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas

_NEIGHBOUR_COUNT = 8
# Each pseudorandom cycle through the collection gives every specimen two links.
_CYCLE_COUNT = 4
_TEMPLATE_DIMENSIONS = 3
# A mesh mapped through an embedding that is not injective folds, which increases its area.
_MAX_AREA_RATIO = 1.5
GRAPH_PROCEDURE = (
    f"For horizontal diffusion (Gao 2021), {FIBRE_POINT_COUNT} points on each surface were linked "
    f"by these maps to up to {_NEIGHBOUR_COUNT} nearest and {2 * _CYCLE_COUNT} pseudorandom other "
    "specimens, with τ₂ half the longest link's squared length, so that the leading eigenvectors "
    "vary over the surfaces and not between them."
)


class HorizontalGraph:
    """The links between the specimens of a comparison, and the maps along them.

    `points` is (specimens, fibre points, 3), and `images` holds their images by (source, target).
    """

    def __init__(self, space: ShapeSpace, progress: Progress) -> None:
        self._maps = maps = space.maps
        self._pairs = _select_pairs(space)
        squares = space.matrix.values[*self._pairs.T] ** 2
        self._link_weights = np.exp(-squares / (squares.max() or 1))
        self.points = np.array([shape.samples.points[:FIBRE_POINT_COUNT] for shape in maps.shapes])
        project = consistency.build_sample_projection(maps)
        self.images: dict[tuple[int, int], FloatArray] = {}
        directed_pairs = np.vstack([self._pairs, self._pairs[:, ::-1]]).tolist()
        for source, target in progress.track_items(directed_pairs, "Following the maps"):
            points = self.points[source]
            for current, following in pairwise(maps.find_path(source, target)):
                points = project(following, maps.get_warp(current, following)(points))
            self.images[source, target] = points.astype(np.float32)

    def compute_coordinates(self, eigenvector_count: int, progress: Progress) -> FloatArray:
        """Return the (specimens, fibre points, k) leading eigenvectors, at unit variance."""
        weights = fibre_bundle.link_surfaces(
            self._maps,
            self._pairs,
            self._link_weights,
            lambda source, target: self.images[source, target],
            progress.create_subrange(0, 0.5),
        )
        _, eigenvectors = compute_leading_eigenpairs(
            weights, eigenvector_count, progress.create_subrange(0.5, 1)
        )
        eigenvectors /= eigenvectors.std(axis=0)
        return eigenvectors.reshape(len(self.points), FIBRE_POINT_COUNT, -1)

    def update_correspondence(
        self, root: int, vertices: FloatArray, progress: Progress
    ) -> tuple[FloatArray, FloatArray]:
        """Map `vertices` from specimen `root` through three eigenvectors, and replace `images`.

        Returns their (specimens, vertices, 3) positions, and the eigenvectors.
        """
        coordinates = self.compute_coordinates(
            _TEMPLATE_DIMENSIONS, progress.create_subrange(0, 0.5)
        )
        shapes = self._maps.shapes
        field_weights = [
            fit_kernel_weights(shape.samples, points, values)
            for shape, points, values in zip(shapes, self.points, coordinates, strict=True)
        ]

        def embed_points(index: int, points: FloatArray) -> FloatArray:
            return compute_warp_kernels(points, shapes[index].samples) @ field_weights[index]

        embedded_vertices = embed_points(root, vertices)
        embedded_points = [embed_points(*entry) for entry in enumerate(self.points)]

        def map_onto_specimen(target: int) -> FloatArray:
            mesh = shapes[target].unit_mesh
            locator = SurfaceLocator(Mesh(embed_points(target, mesh.vertices), mesh.faces))

            def locate_points(queries: FloatArray) -> FloatArray:
                closest = locator(queries)
                return interpolate_vertex_values(
                    mesh, mesh.vertices, closest.faces, closest.barycentric
                ).astype(np.float32)

            incident_pairs = self._pairs[(self._pairs == target).any(axis=1)]
            for source in (incident_pairs.sum(axis=1) - target).tolist():
                self.images[source, target] = locate_points(embedded_points[source])
            return locate_points(embedded_vertices)

        positions = map_in_parallel(
            map_onto_specimen,
            range(len(shapes)),
            progress.create_subrange(0.5, 1),
            "Mapping through the eigenvectors",
        )
        return np.array(positions), coordinates


def map_through_eigenvectors(
    space: ShapeSpace, root: int, mesh: Mesh, repeat_count: int, progress: Progress
) -> tuple[FloatArray, list[FloatArray], FloatArray]:
    """Map `mesh` from specimen `root`, and repeat the diffusion with the maps that result.

    Returns the positions, the specimens' disagreement after each pass, and the last eigenvectors.
    """
    graph, history = HorizontalGraph(space, progress.create_subrange(0, 0.1)), []
    for start, end in pairwise(np.linspace(0.1, 1, repeat_count + 2).tolist()):
        subrange = progress.create_subrange(start, end)
        positions, coordinates = graph.update_correspondence(
            root, mesh.vertices, subrange.create_subrange(0, 0.8)
        )
        areas = [compute_face_areas(Mesh(points, mesh.faces)).sum() for points in positions]
        if np.median(areas) > _MAX_AREA_RATIO:
            raise MorphoError(
                "Three eigenvectors do not tell the points of these surfaces apart, as happens "
                f"with long bones: the mapped mesh has {np.median(areas):.1f} times their area. "
                "Choose the refined template."
            )
        history.append(
            consistency.measure_disagreement(
                space.maps, positions, subrange.create_subrange(0.8, 1)
            )
        )
    return positions, history, coordinates


def _select_pairs(space: ShapeSpace) -> IntArray:
    """Return the nearest neighbours, and cycles that depend on neither file order nor pose."""
    maps = space.maps
    links = fibre_bundle.find_connected_links(maps, maps.lengths, _NEIGHBOUR_COUNT)
    order = np.argsort([shape.samples.moments[0].sum() for shape in maps.shapes])
    generator = np.random.default_rng(0)
    cycles = [generator.permutation(order) for _ in range(_CYCLE_COUNT)]
    cycle_pairs = [np.column_stack([cycle, np.roll(cycle, 1)]) for cycle in cycles]
    return graphs.deduplicate_pairs(np.vstack([maps.pairs[links], *cycle_pairs]))
