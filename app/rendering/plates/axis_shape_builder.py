"""Choosing, orienting and describing the shapes at the ends of a scatter's axes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from morpho_core.model.errors import format_list
from morpho_core.model.orientation import Anatomy
from morpho_core.model.plate import Panel
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.axis_ends import AxisEnd, build_axis_ends, find_matching_scan
from morpho_core.morphometrics.shape_change.change import PictureStyle, ShapeChange
from morpho_core.project.contents import Item, Project, Ref

from ...scenes.scene import Scene, Surface
from ..camera import create_standard_camera
from ..view_builder import get_view_style
from ..view_orientation import orient_scene
from ..view_state import ViewState
from .axis_shapes import AxisShapes, EndShape
from .contents import PanelOptions
from .pictures import frame_picture
from .view_panels import ANATOMICAL_VIEW_NAMES

_LINE_MARGIN_FACTOR = 1.08
_STYLE_DESCRIPTIONS = {
    "wireframe": "wireframes over {} in grey",
    "grid": "thin-plate spline grids from {}",
    "lollipops": "landmarks with lines from {}",
}

# Warping a scan is slow, and every preview needs the same ends.
_build_cached_ends = lru_cache(maxsize=6)(build_axis_ends)


def build_axis_shapes(
    project: Project, item: Item, panel: Panel, axis_names: Sequence[str]
) -> tuple[AxisShapes | None, PanelOptions]:
    """Return the shapes that `panel` asks for, if any, and what else it could ask for."""
    result = item.value
    assert isinstance(result, Result)
    scan, notice = _find_scan(project, item, panel) if panel.axis_shapes != "none" else (None, "")
    ends = {
        index: pair
        for index, name in enumerate(axis_names)
        if (pair := _build_cached_ends(result, name, scan))
    }
    if not ends:
        return None, PanelOptions()
    changes = [pair[0].change for pair in ends.values()]
    styles = [s for s in changes[0].list_styles() if s in changes[-1].list_styles()]
    is_solid = changes[0].center.shape[1] == 3
    if is_solid and "wireframe" in styles and "surface" not in styles:
        styles.sort(key=lambda style: style != "wireframe")
    options = PanelOptions(
        has_directions=is_solid,
        shape_styles=styles,
        scan_landmark_count=len(changes[0].center) if is_solid else 0,
    )
    if panel.axis_shapes == "none":
        return None, options
    style = next((style for style in styles if style == panel.axis_shapes), styles[0])
    shapes: list[EndShape] = []
    is_anatomical = False
    for axis_index, pair in ends.items():
        scene = _orient_change(project, item, pair[0].change)
        is_anatomical = scene.is_anatomical
        shapes += [
            _build_end_shape(axis_index, end is pair[1], end, style, scene, panel) for end in pair
        ]
    view_name = ANATOMICAL_VIEW_NAMES[panel.shape_direction] if is_anatomical else ""
    names = [axis_names[index] for index in ends]
    first_end = next(iter(ends.values()))[0]
    description = _describe_shapes(first_end, names, style, view_name, panel.magnification)
    return AxisShapes(shapes, description, notice), replace(options, is_anatomical=is_anatomical)


def _find_scan(project: Project, item: Item, panel: Panel) -> tuple[Sample | None, str]:
    """Return the scan to warp in place of the result's own, if any, and a notice.

    It is the one chosen for the panel, or for the item's 3D view, or else any that matches.
    """
    ref = Ref(panel.scan_item_id, specimen=panel.scan_specimen)
    if not ref.item and (warped_scan := get_view_style(item).warped_scan):
        ref = Ref(warped_scan.item, specimen=warped_scan.specimen)
    scan = project.resolve(ref)
    if isinstance(scan, Sample) and scan.has_meshes:
        return scan, ""
    assert isinstance(item.value, Result)
    samples = {other.id: other.value for other in project.items if isinstance(other.value, Sample)}
    match = find_matching_scan(item.value, samples)
    scan = project.resolve(Ref(match[0], specimen=match[1])) if match else None
    notice = f"The scan “{ref.specimen}” has been removed." if panel.scan_item_id else ""
    return scan if isinstance(scan, Sample) else None, notice


def _orient_change(project: Project, item: Item, change: ShapeChange) -> Scene:
    """Return an empty scene with the axes that the item's 3D views give the mean shape."""
    scheme, scene = change.space.scheme, Scene(axes=change.anatomical_axes)
    if scheme is None or scene.axes is None:
        return scene
    oriented = orient_scene(
        replace(scene, anatomy=Anatomy(change.center, scheme.names)), project, item
    )
    return Scene(axes=oriented.axes, orientation=oriented.orientation)


def _build_end_shape(
    axis_index: int, is_high: bool, end: AxisEnd, style: PictureStyle, scene: Scene, panel: Panel
) -> EndShape:
    change, factor, picture = end.change, end.sign * panel.magnification, None
    label = end.label + (f"\nmagnified ×{abs(factor):g}" if abs(factor) != 1 else "")
    is_solid = change.center.shape[1] == 3
    frame = create_standard_camera(panel.shape_direction, scene.axes, not is_solid).frame
    if style == "surface":
        mesh = change.warp_mesh(factor)
        layers = [Surface(mesh.vertices, mesh.faces)]
        picture = frame_picture(
            ViewState(replace(scene, layers=layers, view=panel.shape_direction))
        )
        window = picture.window
    else:
        plane = frame if is_solid else np.eye(2)
        parts = [change.center, change.compute_landmarks(factor)]
        parts += change.compute_grid_lines(plane, factor) if style == "grid" else []
        points = np.vstack(parts) @ plane[:2].T
        low, high = points.min(axis=0), points.max(axis=0)
        margin = (_LINE_MARGIN_FACTOR - 1) / 2 * (high - low).max()
        window = np.array([low - margin, high + margin])
    return EndShape(
        axis_index, is_high, change, factor, style, frame, label, window, end.score, picture
    )


def _describe_shapes(
    end: AxisEnd, axis_names: Sequence[str], style: str, view_name: str, magnification: float
) -> str:
    space, names = end.change.space, format_list(axis_names)
    if end.score is not None:
        text = f"Beside the axes are the shapes at the lowest and highest scores on {names}"
        origin = "the mean shape"
    else:
        text, origin = f"Beside the axes are the shapes predicted along {names}", "their midpoint"
    if style != "surface":
        text += f", as {_STYLE_DESCRIPTIONS[style].format(origin)}"
    elif space.faces is None and space.template:
        text += f", as thin-plate spline warps of the scan of {space.template.names[0]}"
    text += f", in {view_name} view" if view_name else ""
    if magnification == 1:
        return f"{text}, without magnification."
    return f"{text}. Their differences from {origin} are magnified ×{magnification:g}."
