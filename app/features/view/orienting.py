"""Setting a sample's anatomical orientation from the 3D view."""

from collections.abc import Sequence

from morpho_core.model.errors import MorphoError
from morpho_core.model.orientation import AnatomicalOrientation, PlaneKind
from morpho_core.model.sample import Sample
from morpho_core.project.orientations import SampleOrientation, find_sample_orientation

from ...context.app_context import AppContext
from ...rendering.camera import create_standard_camera


def find_orientation(context: AppContext) -> SampleOrientation | None:
    item = context.document.item
    return find_sample_orientation(context.document.project, item) if item else None


def get_orienting_disabled_reason(context: AppContext) -> str:
    if not (context.viewport.has_scene and find_orientation(context)):
        return "Show a 3D specimen first."
    scene = context.viewport.get_view_state().scene
    if scene.anatomy is None and scene.to_common_frame is None:
        return "This view shows no one specimen. Select a specimen of the sample."
    return ""


def get_plane_disabled_reason(context: AppContext) -> str:
    if reason := get_orienting_disabled_reason(context):
        return reason
    anatomy = context.viewport.get_view_state().scene.anatomy
    return "" if anatomy and len(anatomy.landmarks) >= 3 else "This needs three landmarks."


def get_reset_disabled_reason(context: AppContext) -> str:
    orientation = find_orientation(context)
    return "" if orientation and orientation.setting else "The orientation has not been set."


def orient_by_view(view: str, context: AppContext) -> None:
    """Make the camera's present direction the standard `view` of the sample."""
    from ...rendering.view_orientation import locate_anatomy

    item, view_state = context.document.item, context.viewport.get_view_state()
    if not (item and (located := locate_anatomy(view_state.scene, context.document.project, item))):
        context.messages.show_warning("Set the orientation on a specimen of the sample.")
        return
    anatomy, rotation = located
    axes = create_standard_camera(view, None, False).frame.T @ view_state.get_camera(1).frame
    _store_orientation(context, AnatomicalOrientation(anatomy, axes @ rotation.T), view)


def orient_by_landmarks(context: AppContext, kind: PlaneKind, names: Sequence[str]) -> None:
    """Raises `MorphoError` if the landmarks called `names` define no plane on this specimen."""
    from morpho_core.registration.rigid.orientation import orient_by_plane

    if (anatomy := context.viewport.get_view_state().scene.anatomy) is None:
        raise MorphoError("Show a specimen that has these landmarks.")
    view = "front" if kind == "coronal" else "side"
    _store_orientation(context, orient_by_plane(anatomy, kind, names), view)


def reset_orientation(context: AppContext) -> None:
    if source := find_orientation(context):
        context.document.set_attachment(
            AnatomicalOrientation.kind, None, "reset orientation", source.item.id
        )


def _store_orientation(context: AppContext, orientation: AnatomicalOrientation, view: str) -> None:
    item, source = context.document.item, find_orientation(context)
    assert item and source
    owner = item if isinstance(item.value, Sample) else source.item
    context.viewport.request_standard_view(view)
    context.document.set_attachment(orientation.kind, orientation, "set orientation", owner.id)
    context.job_status.show_status(f"Set the orientation of {owner.name}.")
