"""The content of a panel that shows a 3D view."""

from dataclasses import replace

from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.plate import Panel
from morpho_core.model.sample import Sample
from morpho_core.model.view_settings import ViewPosition
from morpho_core.project.contents import Item, Project

from ...scenes.scene import Ellipsoids, Labels, Points, Scene, Surface, View
from ..view_builder import build_view_state, find_view, get_view_style, list_item_views
from ..view_state import ViewState, find_color_scale, is_flat
from .contents import ColorBar, PanelContent, PanelOptions, list_focus_choices
from .pictures import frame_picture

ANATOMICAL_VIEW_NAMES = {
    "front": "anterior",
    "back": "posterior",
    "side": "left lateral",
    "right": "right lateral",
    "top": "superior",
    "base": "inferior",
}


def build_view_content(project: Project, item: Item, panel: Panel) -> PanelContent:
    """Raises `MorphoError` if `item` no longer has the panel's view or specimen."""
    view = find_view(list_item_views(item, panel.focus), panel.key)
    slider, value = view.slider, panel.slider_value
    if slider and value is not None:
        value = min(max(round(value) if slider.is_discrete else value, slider.low), slider.high)
    position = ViewPosition(panel.key, panel.focus, value, panel.viewpoint, panel.options)
    state = build_view_state(project, item, position)
    scene = state.scene
    if not scene.layers:
        raise MorphoError(f"{item.name} has nothing to show in “{view.title}”.")
    layer_types = {type(layer) for layer in scene.layers}
    options = PanelOptions(
        # A gallery is arranged for one camera.
        has_directions=not (is_flat(scene) or scene.gallery),
        is_anatomical=scene.is_anatomical,
        has_landmarks_on_surface={Surface, Points} <= layer_types,
        slider=slider,
    )
    if options.has_landmarks_on_surface and not panel.show_landmarks:
        state = replace(state, scene=(scene := _remove_landmarks(scene)))
    directions = panel.directions if options.has_directions else ()
    if directions:
        # A standard view is for measuring, so it is never in perspective.
        appearance = replace(state.appearance, is_perspective=False)
        states = [ViewState(replace(scene, view=name), None, appearance) for name in directions]
        pictures = list(map(frame_picture, states))
    else:
        pictures = [frame_picture(state, panel.crop_aspect_ratio)]
        directions = (scene.view,) if state.camera is None and options.has_directions else ()
    names = [ANATOMICAL_VIEW_NAMES.get(direction, direction) for direction in directions]
    if scene.is_anatomical and len(pictures) > 1:
        pictures = [
            replace(picture, caption=name.capitalize())
            for picture, name in zip(pictures, names, strict=True)
        ]
    color_scale = find_color_scale(scene)
    return PanelContent(
        panel,
        _describe_view(item, panel, view, value, scene, names),
        options=options,
        pictures=pictures,
        legend=scene.legend if panel.show_legend else {},
        color_bar=color_scale
        and ColorBar(color_scale[0].title, color_scale[0].colormap, color_scale[1]),
        unit=pictures[0].view_state.scale_bar_unit,
    )


def _remove_landmarks(scene: Scene) -> Scene:
    layers = [
        layer
        for layer in scene.layers
        if not isinstance(layer, Points | Ellipsoids)
        and not (isinstance(layer, Labels) and layer.optional)
    ]
    before, after = (
        {color for layer in group if isinstance(color := getattr(layer, "color", None), str)}
        for group in (scene.layers, layers)
    )
    legend = {label: color for label, color in scene.legend.items() if color not in before - after}
    return replace(scene, layers=layers, legend=legend)


def _describe_view(
    item: Item, panel: Panel, view: View, value: float | None, scene: Scene, view_names: list[str]
) -> str:
    if isinstance(item.value, Sample):
        text = panel.focus or item.name
    else:
        subject = (
            f"{item.name}: {panel.focus}"
            if len(list_focus_choices(item)) > 1 and panel.focus
            else item.name
        )
        # A distance map replaces the colours that the view's own caption describes.
        caption = "" if get_view_style(item).overlay.show_distances else view.caption
        text = caption or f"{view.title} ({subject})"
    if view.slider and value is not None:
        text += f", with {view.slider.title.lower()} at {value:.3g}".replace("-", "−")
    # Only the user or the Frankfurt plane can say which side is the front.
    if scene.is_anatomical and view_names:
        text += f", in {format_list(view_names)} view{'s' if len(view_names) > 1 else ''}"
    elif len(view_names) > 1:
        text += ", from several directions"
    return f"{text}{', cut by a plane' if scene.clipping_plane else ''}."
