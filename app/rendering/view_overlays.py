"""Other specimens drawn on a scene's own: superimposed with a distance map, or warped to it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, TypeGuard
from weakref import WeakKeyDictionary

import numpy as np

from morpho_core.figures.common.colors import GREEN, ORANGE, PURPLE, SKY, VERMILION
from morpho_core.io.common.conventions import MILLIMETRES_PER_UNIT
from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.landmarks.warping import warp_scan
from morpho_core.landmarks.wireframe import find_wireframe
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.orientation import Anatomy
from morpho_core.model.sample import Sample
from morpho_core.model.table import UNSTATED_UNIT, append_unit, format_significant
from morpho_core.model.view_settings import OverlaySettings, SpecimenRef, ViewStyle
from morpho_core.project.contents import Project
from morpho_core.registration.pairwise.poses import is_reflection
from morpho_core.registration.rigid.anatomy_pose import get_anatomy, match_landmarks
from morpho_core.registration.rigid.superimposition import (
    DistanceSummary,
    measure_surface_distances,
    superimpose_specimens,
)

from ..scenes.scene import ColorScale, Layer, Lines, Points, Scene, Surface

_OVERLAY_COLORS = (SKY, PURPLE, GREEN, VERMILION, ORANGE)
_OVERLAY_OPACITY = 0.5
_COLORMAP = "YlOrRd"
_MAX_CACHED_COUNT = 12

# A change of style presents the same anatomy again, and must not repeat its fits.
_cache: WeakKeyDictionary[Anatomy, dict[Hashable, Any]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _PlacedSpecimen:
    """A specimen of `sample` in the coordinates of the scene."""

    name: str
    sample: Sample
    anatomy: Anatomy
    is_mirrored: bool


def add_overlays(scene: Scene, project: Project, style: ViewStyle) -> Scene:
    """Return `scene` with the warped scan and overlays of `style`. Problems go in its `notes`."""
    if scene.anatomy is None:
        return scene
    if style.warped_scan and scene.anatomy.mesh is None:
        try:
            scene = _add_warped_scan(scene, *_resolve_specimen(project, style.warped_scan))
        except MorphoError as error:
            scene = _add_note(scene, f"{style.warped_scan.specimen} is not warped. {error}")
    settings = style.overlay
    # A translucent overlay would tint a distance map.
    refs = settings.specimens[:1] if settings.show_distances else settings.specimens
    unused_first = sorted(_OVERLAY_COLORS, key=lambda color: color in scene.legend.values())
    for ref, color in zip(refs, cycle(unused_first)):
        try:
            placed = _place_specimen(scene, *_resolve_specimen(project, ref), settings)
        except MorphoError as error:
            scene = _add_note(scene, f"{ref.specimen} is not shown. {error}")
            continue
        if placed.is_mirrored:
            scene = _add_note(scene, f"{placed.name} is mirrored, as a bone of the other side.")
        if settings.show_distances:
            scene = _add_distance_map(scene, placed, color)
        else:
            scene = _add_specimen(scene, placed, color)
    return scene


def _get_cached[T](scene: Scene, key: Hashable, compute: Callable[[], T]) -> T:
    assert scene.anatomy is not None
    entries = _cache.setdefault(scene.anatomy, {})
    if key not in entries:
        if len(entries) >= _MAX_CACHED_COUNT:
            entries.clear()
        entries[key] = compute()
    value: T = entries[key]
    return value


def _add_note(scene: Scene, note: str) -> Scene:
    return replace(scene, notes=[*scene.notes, note])


def _resolve_specimen(project: Project, ref: SpecimenRef) -> tuple[Sample, int]:
    item = project.get(ref.item)
    if not (item and isinstance(item.value, Sample) and ref.specimen in item.value.names):
        raise MorphoError("It has been removed or renamed.")
    return item.value, item.value.index(ref.specimen)


def _add_warped_scan(scene: Scene, sample: Sample, index: int) -> Scene:
    source, target = get_anatomy(sample, index), scene.anatomy
    assert target is not None
    points = match_landmarks(source, target)
    if (scan := source.mesh) is None or min(map(count_spanned_dimensions, points)) < 3:
        raise MorphoError("It needs a scan, and four of these landmarks that are not in a plane.")
    mesh = _get_cached(scene, (sample, index), lambda: warp_scan(scan, *points))
    surface = Surface(mesh.vertices, mesh.faces, name="Warped scan")
    layers = [layer for layer in scene.layers if layer.name != "Wireframe"]
    note = f"The surface is {sample.names[index]}, warped to the landmarks. It is not measured."
    return _add_note(replace(scene, layers=[*layers, replace(surface, is_pickable=False)]), note)


def _place_specimen(
    scene: Scene, sample: Sample, index: int, settings: OverlaySettings
) -> _PlacedSpecimen:
    def compute_placement() -> _PlacedSpecimen:
        assert scene.anatomy is not None
        source = get_anatomy(sample, index)
        if {sample.unit, scene.unit} <= MILLIMETRES_PER_UNIT.keys() and sample.unit != scene.unit:
            factor = MILLIMETRES_PER_UNIT[sample.unit] / MILLIMETRES_PER_UNIT[str(scene.unit)]
            source = _map_anatomy(source, lambda points: factor * points, False)
        transform = superimpose_specimens(
            source, scene.anatomy, settings.superimposition, settings.match_size
        )
        is_mirrored = bool(is_reflection(transform.rotation))
        anatomy = _map_anatomy(source, transform, is_mirrored)
        return _PlacedSpecimen(sample.names[index], sample, anatomy, is_mirrored)

    key = sample, index, settings.superimposition, settings.match_size
    return _get_cached(scene, key, compute_placement)


def _map_anatomy(anatomy: Anatomy, transform: Callable[[Any], Any], is_mirrored: bool) -> Anatomy:
    if mesh := anatomy.mesh:
        mesh = Mesh(transform(mesh.vertices), mesh.faces[:, ::-1] if is_mirrored else mesh.faces)
    return Anatomy(transform(anatomy.landmarks), anatomy.landmark_names, mesh)


def _add_specimen(scene: Scene, placed: _PlacedSpecimen, color: str) -> Scene:
    name, points, mesh = placed.name, placed.anatomy.landmarks, placed.anatomy.mesh
    present_mask = ~np.isnan(points[:, 0])
    layers: list[Layer] = [Points(points[present_mask], color, size=0.8, name=f"{name}, landmarks")]
    if mesh:
        surface = Surface(mesh.vertices, mesh.faces, color, _OVERLAY_OPACITY, name=name)
        layers.append(replace(surface, is_pickable=False))
    else:
        edges = find_wireframe(placed.sample.coordinates, placed.sample.scheme)
        layers.append(Lines(points[edges[present_mask[edges].all(axis=1)]], color, name=name))
    label = f"{name}, mirrored" if placed.is_mirrored else name
    return replace(scene, layers=[*scene.layers, *layers], legend={**scene.legend, label: color})


def _add_distance_map(scene: Scene, placed: _PlacedSpecimen, color: str) -> Scene:
    """Color the scene's surfaces, or else its landmarks, by their distance to `placed`."""
    assert scene.anatomy is not None
    title = append_unit(f"Distance to {placed.name}", scene.unit or "")
    surfaces = [layer for layer in scene.layers if _is_measured_surface(layer)]
    if surfaces and (other := placed.anatomy.mesh):
        colored, summary = _get_cached(
            scene, placed, lambda: _color_surfaces(surfaces, other, title)
        )
        layers = [*colored, *(layer for layer in scene.layers if not _is_measured_surface(layer))]
        lead = f"From this surface to the closest point of {placed.name}, weighted by area"
        hidden_colors = {layer.color for layer in surfaces if isinstance(layer.color, str)}
    else:
        points, other_points = match_landmarks(scene.anatomy, placed.anatomy)
        if not len(points):
            return _add_note(scene, f"{placed.name} shares no landmarks or surface to measure.")
        distances = np.linalg.norm(other_points - points, axis=1)
        summary = DistanceSummary.from_distances(distances, np.ones(len(distances)))
        scene = _add_specimen(scene, placed, color)
        scale = ColorScale(distances, title, (0, summary.maximum or 1), _COLORMAP)
        layers = [Points(points, scale, size=1.5, name="Distances"), *scene.layers]
        lead, hidden_colors = f"From {len(points)} landmarks to those of {placed.name}", set()
    legend = {label: color for label, color in scene.legend.items() if color not in hidden_colors}
    mean, root_mean_square, percentile, maximum = map(format_significant, vars(summary).values())
    note = (
        f"{lead} ({scene.unit or UNSTATED_UNIT}): mean {mean}, RMS {root_mean_square}, "
        f"95th percentile {percentile}, maximum {maximum}."
    )
    return _add_note(replace(scene, layers=layers, legend=legend), note)


def _is_measured_surface(layer: Layer) -> TypeGuard[Surface]:
    return isinstance(layer, Surface) and layer.is_pickable and layer.opacity == 1


def _color_surfaces(
    surfaces: Sequence[Surface], other: Mesh, title: str
) -> tuple[list[Surface], DistanceSummary]:
    meshes = [Mesh(surface.vertices, surface.faces) for surface in surfaces]
    distances, summary = measure_surface_distances(meshes, other)
    limits = 0, summary.maximum or 1
    colored = [
        replace(
            surface,
            color=ColorScale(values, title, limits, _COLORMAP),
            scan_colors=None,
            name="Distances",
        )
        for surface, values in zip(surfaces, distances, strict=True)
    ]
    return colored, summary
