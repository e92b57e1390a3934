"""The guide: another specimen, rotated to show the landmark that is being digitised."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from morpho_core.examples.skull import (
    build_skull_surface,
    get_landmark_site,
    locate_skull_landmarks,
)
from morpho_core.figures.common.colors import ORANGE
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme
from morpho_core.project.contents import Project
from morpho_core.project.orientations import SampleOrientation, find_sample_orientation
from morpho_core.surfaces.processing.decimation import decimate

from ...rendering.facing import compute_facing_axes
from ...rendering.scene_geometry import SceneGeometry, build_geometry
from ...scenes.scene import Labels, Points, Scene
from ...scenes.specimen import build_specimen_scene
from ...state.document import Document
from ...state.jobs import Jobs
from ...viewport.canvas import Canvas
from ...widgets.controls import (
    create_column,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
    set_optional_text,
)

SIMULATED_GUIDE_NAME = "Simulated cranium"
_MAX_GUIDES = 50
_GUIDE_VERTICES = 15_000


class GuideView(QWidget):
    def __init__(self, document: Document, jobs: Jobs) -> None:
        super().__init__()
        self._document, self._jobs = document, jobs
        self._selected_title = ""
        self.box, self.canvas = create_combo_box("Guide specimen"), Canvas(self)
        self._placeholder = create_label(role="hint")
        heading = create_row(create_label("Guide"), self.box)
        heading.setStretch(1, 1)
        layout = create_column(heading, self._placeholder, self.canvas)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.box.textActivated.connect(self._select_guide)
        document.changed.connect(self._update_guide)
        document.selection_changed.connect(self._update_guide)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._update_guide()

    def _select_guide(self, title: str) -> None:
        self._selected_title = title
        self._update_guide()

    def _update_guide(self) -> None:
        if not self.isVisible() or not (current := self._document.get_current_specimen()):
            return
        item, sample, specimen_index = current
        orientation = find_sample_orientation(self._document.project, item)
        guides = _find_guides(self._document.project, sample, specimen_index)
        titles = list(guides)
        set_combo_items(
            self.box,
            titles,
            titles.index(self._selected_title) if self._selected_title in titles else 0,
        )
        self.box.setEnabled(bool(guides))
        advice = "Once another specimen has these landmarks, it is shown here."
        set_optional_text(self._placeholder, "" if guides else advice)
        guide, landmark_index = (
            guides.get(self.box.currentText()),
            self._document.selection.landmark,
        )
        previous_geometry = self.canvas.scene_geometry
        self._jobs.start(
            "",
            lambda _: _build_guide_geometry(guide, landmark_index, orientation, previous_geometry),
            self._show_geometry,
            key="guide",
        )

    def _show_geometry(self, geometry: SceneGeometry) -> None:
        """Show `geometry`, with a translucent surface if that occludes the landmark."""
        scene, is_occluded = geometry.scene, False
        if (
            scene.axes is not None
            and isinstance(marker := scene.layers[-1], Points)
            and not marker.keys
        ):
            is_occluded = geometry.is_hidden(marker.positions[0], -scene.axes[1])
        self.canvas.appearance = replace(self.canvas.appearance, see_through=is_occluded)
        self.canvas.show_geometry(geometry)


def _find_guides(
    project: Project, sample: Sample, specimen_index: int
) -> dict[str, Callable[[], Sample]]:
    """Return a factory for each guide by title: those with a mesh first, then by landmark count."""
    names = sample.scheme.names
    candidates: list[tuple[tuple[bool, int], str, Callable[[], Sample]]] = []
    for item in project.items:
        other = item.value
        if isinstance(other, Sample) and names and other.scheme.names == names:
            for index, placed_count in enumerate(other.observed_mask.sum(axis=1).tolist()):
                if placed_count and (other is not sample or index != specimen_index):
                    rank = other.meshes[index] is not None, placed_count
                    candidates.append((rank, other.names[index], partial(other.select, index)))
    if known_count := sum(get_landmark_site(name) is not None for name in names):
        candidates.append(
            ((True, known_count), SIMULATED_GUIDE_NAME, partial(_build_simulated_guide, names))
        )
    candidates.sort(key=lambda entry: entry[0], reverse=True)
    guides: dict[str, Callable[[], Sample]] = {}
    for _, title, create_guide in candidates[:_MAX_GUIDES]:
        guides.setdefault(title, create_guide)
    return guides


@cache
def _build_decimated_skull() -> Mesh:
    return decimate(build_skull_surface(), _GUIDE_VERTICES)


@cache
def _build_simulated_guide(names: tuple[str, ...]) -> Sample:
    return Sample(
        locate_skull_landmarks(names)[None],
        (SIMULATED_GUIDE_NAME,),
        Scheme(names),
        meshes=(_build_decimated_skull(),),
    )


def _build_guide_geometry(
    create_guide: Callable[[], Sample] | None,
    landmark_index: int | None,
    orientation: SampleOrientation | None,
    previous_geometry: SceneGeometry,
) -> SceneGeometry:
    if create_guide is None:
        return build_geometry(Scene())
    guide = create_guide()
    scene = replace(build_specimen_scene(guide, 0), legend={}, unit=None)
    if guide.names == (SIMULATED_GUIDE_NAME,):
        scene = replace(scene, axes=None)
    elif (
        orientation and scene.anatomy and (axes := orientation.find_axes(scene.anatomy)) is not None
    ):
        scene = replace(scene, axes=axes)
    if landmark_index is None or guide.missing[0, landmark_index]:
        return build_geometry(scene, previous_geometry)
    point = guide.coordinates[0, landmark_index]
    layers = [layer for layer in scene.layers if not isinstance(layer, Labels)]
    geometry = build_geometry(
        replace(scene, layers=[*layers, Points(point[None], ORANGE, size=2.6)]), previous_geometry
    )
    subject = f"{scene.subject}/{landmark_index}"
    facing_scene = replace(
        geometry.scene, axes=compute_facing_axes(geometry, point), view="front", subject=subject
    )
    return replace(geometry, scene=facing_scene)
