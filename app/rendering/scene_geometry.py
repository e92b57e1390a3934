"""Converting a scene's layers to VTK geometry: the slow step, which can run on a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyvista as pv
from matplotlib import colormaps, colors
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator
from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.view_settings import DisplayOptions
from morpho_core.surfaces.geometry.proxy_mesh import ProxyMesh

from ..scenes.scene import ColorScale, Ellipsoids, Layer, Lines, Points, Scene, Surface
from .camera import Camera, pad_to_3d
from .view_state import find_color_scale, iterate_visible_labels, sample_extent_points

_LANDMARK_RADIUS, _BARE_LANDMARK_RADIUS = 0.0075, 0.005
_FULL_SIZE_POINT_COUNT = 80
_MAX_TRANSPARENT_OPACITY = 0.6
# A surface above `_MAX_FACES` is displayed as a proxy of about `_PROXY_FACE_COUNT` faces.
_MAX_FACES, _PROXY_FACE_COUNT = 500_000, 250_000


@dataclass(frozen=True, eq=False)
class LayerGeometry:
    """The data of one actor. `data` has an "rgb" array for scan colors, or if `color` is None."""

    layer: Layer
    data: Any
    color: str | None
    opacity: float = 1.0
    proxy: ProxyMesh | None = None

    @cached_property
    def is_outward_facing(self) -> bool:
        """Whether most normals point outward. Scans may have either winding, or both."""
        points, normals = self.data.points[::7], self.data.point_data["Normals"][::7]
        outward = np.vecdot(points - points.mean(axis=0), normals)
        return bool(outward.sum() > 0.2 * np.abs(outward).sum())

    @cached_property
    def locator(self) -> Any:
        locator = vtkStaticCellLocator()
        locator.SetDataSet(self.data)
        locator.BuildLocator()
        return locator


@dataclass(frozen=True, eq=False)
class SceneGeometry:
    scene: Scene
    parts: Sequence[LayerGeometry]
    diagonal: float
    landmark_radius: float

    def find_first_hit(
        self, start: FloatArray, end: FloatArray
    ) -> tuple[Surface, FloatArray, int] | None:
        """Return the first surface on the segment, with the point and face of its full mesh."""
        hits = [
            hit
            for hit in self._iterate_hits(start, end)
            if isinstance(hit[1].layer, Surface) and hit[1].layer.is_pickable
        ]
        if not hits:
            return None
        _, part, point, face = min(hits, key=lambda hit: hit[0])
        surface = part.layer
        assert isinstance(surface, Surface)
        if part.proxy:
            point, face = part.proxy.refine_hit(
                surface.vertices, surface.faces, face, point, end - start
            )
        return surface, point, face

    def _iterate_hits(
        self, start: FloatArray, end: FloatArray
    ) -> Iterator[tuple[float, LayerGeometry, FloatArray, int]]:
        if plane := self.scene.clipping_plane:
            start_height, end_height = np.array([start, end]) @ plane.normal - plane.offset
            if min(start_height, end_height) >= 0:
                return
            if max(start_height, end_height) > 0:
                crossing = start + (end - start) * start_height / (start_height - end_height)
                start, end = (crossing, end) if start_height > 0 else (start, crossing)
        for part in self.parts:
            if not part.opacity:
                continue
            segment_fraction, face, point = reference(0.0), reference(0), [0.0] * 3
            if isinstance(part.layer, Surface) and part.locator.IntersectWithLine(
                start, end, 0.0, segment_fraction, point, [0.0] * 3, reference(0), face
            ):
                yield float(segment_fraction), part, np.array(point), int(face)

    def is_hidden(self, point: FloatArray, toward_viewer: FloatArray) -> bool:
        """Return whether a surface occludes the landmark at `point`."""
        ray_start = point + 2 * self.landmark_radius * toward_viewer
        hits = self._iterate_hits(ray_start, point + 2 * self.diagonal * toward_viewer)
        return any(part.opacity > _MAX_TRANSPARENT_OPACITY for _, part, _, _ in hits)

    def list_visible_labels(
        self, camera: Camera, options: DisplayOptions, max_count: int | None = None
    ) -> list[tuple[FloatArray, str]]:
        """Return the position and text of each enabled label that no surface occludes."""
        candidates = islice(iterate_visible_labels(self.scene, options), max_count)
        return [
            (position, text)
            for position, text, can_hide in candidates
            if not (can_hide and self.is_hidden(position, camera.get_direction_to_eye(position)))
        ]


def build_geometry(
    scene: Scene, previous: SceneGeometry | None = None, full_resolution: bool = False
) -> SceneGeometry:
    """Build the geometry of `scene`, reusing the unchanged surfaces of `previous`.

    Unless `full_resolution` is set, a very large surface is replaced by a proxy.
    """
    diagonal = float(np.linalg.norm(np.ptp(sample_extent_points(scene), axis=0))) or 1.0
    radius = _choose_landmark_radius(scene, diagonal, previous)
    color_scale = find_color_scale(scene)
    limits = color_scale[1] if color_scale else None
    previous_parts = previous.parts if previous else ()
    parts = []
    for layer in scene.layers:
        reusable = (part for part in previous_parts if _is_same_surface(part.layer, layer))
        if (part := next(reusable, None)) and isinstance(layer, Surface):
            part = _restyle_surface(part, layer)
            previous_parts = [other for other in previous_parts if other.data is not part.data]
        else:
            part = build_layer_geometry(layer, radius, limits, full_resolution)
        if part is None:
            continue
        parts.append(part)
        if isinstance(layer, Surface):
            # Fill the cached properties here, off the GUI thread.
            _ = part.locator, part.is_outward_facing
    return SceneGeometry(scene, parts, diagonal, radius)


def _choose_landmark_radius(scene: Scene, diagonal: float, previous: SceneGeometry | None) -> float:
    """Return a radius that shrinks with the point count, and is stable for one subject."""
    point_count = sum(len(layer.positions) for layer in scene.layers if isinstance(layer, Points))
    density_factor = min(1.0, float((_FULL_SIZE_POINT_COUNT / max(point_count, 1)) ** 0.35))
    # Without a surface to cover their other half, spheres look larger.
    is_bare = not any(isinstance(layer, Surface) for layer in scene.layers)
    radius = (_BARE_LANDMARK_RADIUS if is_bare else _LANDMARK_RADIUS) * diagonal * density_factor
    if previous is None or previous.scene.subject != scene.subject:
        return radius
    return previous.landmark_radius if 0.8 < radius / previous.landmark_radius < 1.25 else radius


def build_layer_geometry(
    layer: Layer, radius: float, limits: tuple[float, float] | None, full_resolution: bool = False
) -> LayerGeometry | None:
    if isinstance(layer, Surface) and len(layer.faces) > _MAX_FACES and not full_resolution:
        proxy = ProxyMesh.from_mesh(layer.vertices, layer.faces, _PROXY_FACE_COUNT)
        data = _build_polydata(layer.vertices[proxy.vertex_indices], proxy.faces)
        return _apply_colors(layer, data, limits, proxy)
    if isinstance(layer, Surface) and len(layer.faces):
        return _apply_colors(layer, _build_polydata(layer.vertices, layer.faces), limits)
    if isinstance(layer, Points) and len(layer.positions):
        axes = np.broadcast_to(radius * layer.size * np.eye(3), (len(layer.positions), 3, 3))
        data = _build_ellipsoids(pad_to_3d(layer.positions), axes, 14 if len(axes) < 500 else 7)
        return _apply_colors(layer, data, limits)
    if isinstance(layer, Ellipsoids) and len(layer.centers):
        axes = np.zeros((len(layer.centers), 3, 3))
        axes[:, 2, 2] = radius / 10
        axes[:, : layer.semi_axes.shape[1]] = pad_to_3d(layer.semi_axes)
        data = _build_ellipsoids(pad_to_3d(layer.centers), axes, 28 if len(axes) < 200 else 10)
        return LayerGeometry(layer, data, layer.color, layer.opacity)
    if isinstance(layer, Lines) and len(layer.segments):
        ends = pad_to_3d(layer.segments).reshape(-1, 3)
        return LayerGeometry(layer, pv.line_segments_from_points(ends), layer.color, layer.opacity)
    return None


def _is_same_surface(old: Layer, new: Layer) -> bool:
    return (
        isinstance(old, Surface)
        and isinstance(new, Surface)
        and old.vertices is new.vertices
        and old.faces is new.faces
        and (old.color is new.color or (isinstance(old.color, str) and isinstance(new.color, str)))
        and old.scan_colors is new.scan_colors
    )


def _restyle_surface(part: LayerGeometry, layer: Surface) -> LayerGeometry:
    """Return `part` with the color and opacity of `layer`, keeping its cached properties."""
    color = layer.color if isinstance(layer.color, str) else None
    restyled = replace(part, layer=layer, color=color, opacity=layer.opacity)
    vars(restyled).update(locator=part.locator, is_outward_facing=part.is_outward_facing)
    return restyled


def _build_polydata(vertices: FloatArray, faces: IntArray) -> Any:
    normals = vtkTriangleMeshPointNormals()
    normals.SetInputData(pv.PolyData.from_regular_faces(np.array(vertices), faces.astype(np.int64)))
    normals.Update()
    return pv.wrap(normals.GetOutput())


@cache
def _build_unit_sphere(resolution: int) -> tuple[FloatArray, IntArray]:
    sphere = pv.Sphere(radius=1, theta_resolution=resolution, phi_resolution=resolution)
    return np.array(sphere.points, float), np.array(sphere.regular_faces)


def _build_ellipsoids(centers: FloatArray, semi_axes: FloatArray, resolution: int) -> Any:
    points, faces = _build_unit_sphere(resolution)
    outward = semi_axes * np.where(np.linalg.det(semi_axes) < 0, -1, 1)[:, None, None]
    starts = len(points) * np.arange(len(centers))[:, None, None]
    vertices = np.nan_to_num(centers[:, None] + points @ outward, nan=float(np.nanmean(centers)))
    return _build_polydata(vertices.reshape(-1, 3), (faces + starts).reshape(-1, 3))


def _apply_colors(
    layer: Surface | Points,
    data: Any,
    limits: tuple[float, float] | None,
    proxy: ProxyMesh | None = None,
) -> LayerGeometry:
    color = layer.color
    if isinstance(layer, Surface) and layer.scan_colors is not None:
        vertex_indices = proxy.vertex_indices if proxy else slice(None)
        data.point_data["rgb"] = np.array(layer.scan_colors[vertex_indices])
    if isinstance(color, str):
        return LayerGeometry(layer, data, color, layer.opacity, proxy)
    if isinstance(color, ColorScale):
        colormap = colormaps[color.colormap].with_extremes(bad="#bbbbbb")
        color = colormap(colors.Normalize(*limits or (None, None))(color.values))[:, :3]
    rgb = (255 * np.clip(color, 0, 1)).astype(np.uint8)
    if isinstance(layer, Points):
        rgb = rgb.repeat(data.n_points // len(rgb), axis=0)
    elif proxy:
        rgb = rgb[proxy.vertex_indices if len(rgb) == len(layer.vertices) else proxy.face_indices]
    attributes = data.point_data if len(rgb) == data.n_points else data.cell_data
    attributes["rgb"] = rgb
    return LayerGeometry(layer, data, None, layer.opacity, proxy)
