"""From a project's item to the `ViewState` that the window, an export and a plate all render."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from morpho_core.model.errors import MorphoError
from morpho_core.model.orientation import AnatomicalOrientation
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.view_settings import (
    DisplayOptions,
    ViewNavigation,
    Viewpoint,
    ViewPosition,
    ViewStyle,
)
from morpho_core.project.contents import Item, Project
from morpho_core.project.orientations import use_orientation

from ..scenes.gallery import arrange_gallery, build_paged_view
from ..scenes.scene import Scene, View
from ..tasks import load_task
from .view_state import ViewState, create_view_state
from .view_styling import apply_view_style


def get_navigation(item: Item | None) -> ViewNavigation:
    navigation = item.attachments.get(ViewNavigation.kind) if item else None
    return navigation if isinstance(navigation, ViewNavigation) else ViewNavigation()


def get_view_style(item: Item | None) -> ViewStyle:
    style = item.attachments.get(ViewStyle.kind) if item else None
    return style if isinstance(style, ViewStyle) else ViewStyle()


def list_item_views(item: Item, focus: str) -> Sequence[View]:
    """Return the views of a sample or result, with the specimen called `focus` where they can."""
    if isinstance(item.value, Result):
        return load_task(item.task).list_views(item.value, focus) if item.task else ()
    return _list_sample_views(item.value, focus)


def build_view_state(
    project: Project, item: Item, position: ViewPosition | None = None
) -> ViewState:
    """Return the picture of `item` at `position`, by default as it was last viewed.

    It can be slow, so call it on a worker. Raises `MorphoError` if `position` names a view or a
    specimen that `item` no longer has.
    """
    navigation = get_navigation(item)
    focus = position.focus if position else navigation.focus
    views = list_item_views(item, focus)
    view = find_view(views, position.view if position else navigation.view)
    if not views or (position and position.view not in ("", view.key)):
        name = f"view “{position.view}”" if position and position.view else "3D view"
        raise MorphoError(f"{item.name} has no {name}.")
    if position and focus and isinstance(item.value, Sample) and focus not in item.value.names:
        raise MorphoError(f"{item.name} has no specimen “{focus}”.")
    position = position or ViewPosition()
    value = get_slider_value(view, navigation) if position.slider is None else position.slider
    viewpoints = navigation.viewpoints
    scene = present_scene(
        build_scene(view, value, project, item),
        project,
        item,
        lambda key: position.viewpoint or viewpoints.get(key),
    )
    viewpoint = position.viewpoint or viewpoints.get(scene.camera_key)
    return create_view_state(scene, viewpoint, position.options or navigation.options)


def find_view(views: Sequence[View], key: str) -> View:
    """Return the view with `key`, or else the first."""
    default = views[0] if views else View("", lambda _: Scene())
    return next((view for view in views if view.key == key), default)


def get_slider_value(view: View, navigation: ViewNavigation) -> float:
    """Return the saved value within the slider's range, or 0 if `view` has no slider."""
    if (slider := view.slider) is None:
        return 0.0
    return min(max(navigation.sliders.get(view.key, slider.start), slider.low), slider.high)


def build_scene(view: View, value: float, project: Project, item: Item) -> Scene:
    """Build `view` at a slider `value`, with the group styles and orientation of `project`."""
    from morpho_core.figures.common.appearance import use_appearance
    from morpho_core.project.styles import get_appearance

    with use_appearance(get_appearance(project)) as drawing, use_orientation(project, item):
        scene = view.build(value)
    names = [style.name for style in drawing.groups.values() if style.italic]
    # The group to which an unknown is assigned has a question mark.
    italic_texts = frozenset([*names, *(f"{name}?" for name in names)])
    return replace(scene, italic_texts=italic_texts)


def present_scene(
    scene: Scene,
    project: Project,
    item: Item,
    get_viewpoint: Callable[[str], Viewpoint | None] = lambda key: None,
) -> Scene:
    """Return `scene` in the anatomical orientation and the `ViewStyle` of `item`.

    A gallery is arranged for the camera that `get_viewpoint` returns for its camera key.
    """
    from .view_orientation import orient_scene
    from .view_overlays import add_overlays

    scene = orient_scene(scene, project, item)
    if scene.gallery:
        view_state = create_view_state(scene, get_viewpoint(scene.camera_key), DisplayOptions())
        scene = arrange_gallery(scene, view_state.get_camera(1).frame)
    style = get_view_style(item)
    return apply_view_style(add_overlays(scene, project, style), style)


def list_scene_inputs(project: Project) -> list[object]:
    """Return what `build_scene` reads: while the list is equal, so is its result."""
    samples = [item for item in project.items if isinstance(item.value, Sample)]
    return [
        project.attachments,
        *((item.value, item.attachments.get(AnatomicalOrientation.kind)) for item in samples),
    ]


def list_presentation_inputs(project: Project, item: Item) -> list[object]:
    """Return what `build_scene` and `present_scene` read, to detect a change."""
    return [item.attachments.get(ViewStyle.kind), *list_scene_inputs(project)]


def _list_sample_views(sample: Sample, focus: str) -> list[View]:
    def build_specimen(_: float) -> Scene:
        from ..scenes.specimen import build_specimen_scene

        return build_specimen_scene(sample, sample.index(focus) if focus in sample.names else 0)

    def build_page(indices: Sequence[int]) -> Scene:
        from ..scenes.sample_gallery import build_sample_gallery_scene

        return build_sample_gallery_scene(sample, focus, indices)

    if not (len(sample) and (sample.landmark_count or sample.has_meshes)):
        return []
    views = [View("Specimen", build_specimen)]
    if len(sample) > 1 and sample.dimensions == 3:
        views.append(build_paged_view("Gallery", sample, focus, build_page))
    return views
