"""The figures, 3D views and exports of shape change, for any task."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import morpho_core as mc
from morpho_core.model.progress import Progress
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.settings import DrawSettings
from morpho_core.morphometrics.shape_change.change import PictureStyle, ShapeChange
from morpho_core.morphometrics.shape_change.result import PictureSettings, ShapeChangeResult
from morpho_core.reconstruction.estimators.requirements import reorder_reference

from ...scenes.scene import Slider, View
from ...scenes.shape_change import build_shape_change_scene
from ..base import Chart, Export, Inputs, TaskInput
from .common import SAMPLE_INPUT, StatisticsTask

_MAX_EXPORTED_CHANGES = 6


def _score_scan(scan: Sample, chosen: Inputs) -> float:
    """The default is a complete scan from outside the sample, if the sample has none."""
    sample = chosen.get("sample")
    if not (sample and scan.has_meshes and scan.dimensions == 3 and (~scan.missing).sum() > 3):
        return 0
    if scan.coordinates.shape[1:] != sample.coordinates.shape[1:]:
        return 0
    return 1 if scan.complete.all() and not sample.has_meshes else 0.5


SCAN_INPUT = TaskInput(
    "scan",
    "Scan to warp",
    "A mesh with the same landmarks, for the pictures only. With none, the sample's most average "
    "scan is warped.",
    requirement="a scan with the same landmarks as the sample",
    score_candidate=_score_scan,
    one_specimen=True,
    optional=True,
    uses=frozenset({"landmarks", "meshes"}),
)


def get_scan(inputs: Inputs) -> Sample | None:
    """Return the scan to warp, with the sample's order and names of landmarks."""
    scan: Sample | None = inputs.get("scan")
    sample = inputs["sample"]
    if scan is None or scan.coordinates.shape[1:] != sample.coordinates.shape[1:]:
        return scan
    return replace(reorder_reference(sample.scheme, scan), scheme=sample.scheme)


@dataclass(frozen=True)
class Pictures:
    """The `changes` of a `result`, in the style and magnification of its settings."""

    result: Result
    changes: Sequence[ShapeChange]

    @property
    def _settings(self) -> PictureSettings:
        settings = self.result.settings
        return settings if isinstance(settings, PictureSettings) else PictureSettings()

    def _get_magnification(self, change: ShapeChange) -> float:
        return self._settings.magnification or change.default_magnification

    def _list_pictures(self) -> list[tuple[str, ShapeChange, PictureStyle]]:
        requested, pictures = self._settings.picture, []
        for change in self.changes:
            styles = change.list_styles()
            if requested != "all":
                styles = [style for style in styles if style == requested] or styles[:1]
            pictures += [(f"{change.title}: {style}", change, style) for style in styles]
        return pictures

    def list_charts(self) -> list[Chart]:
        return [
            Chart(
                title,
                partial(mc.plot_shape_change, change, style, self._settings.magnification),
                change.tabulate_landmarks,
            )
            for title, change, style in self._list_pictures()
        ]

    def list_views(self) -> list[View]:
        views = []
        for title, change, style in self._list_pictures():
            factor = self._get_magnification(change)
            build = partial(build_shape_change_scene, change, style, f"Shape change, {style}")
            views.append(
                View(title, build, Slider("Magnification", -2.5 * factor, 2.5 * factor, factor))
            )
        return views

    def list_exports(self) -> list[Export]:
        exports: list[Export] = []
        for change in self.changes[:_MAX_EXPORTED_CHANGES]:
            factor = self._get_magnification(change)
            for label, sign in zip(change.labels, (-1, 1), strict=True):
                # File names have no signs.
                end = label.replace("−", "minus ").replace("+", "plus ")
                name = end if label in change.title else f"{change.title}, {end}"
                title = f"Warped mesh, {name}, magnification {factor:g}"
                if change.has_surface and title not in (export.title for export in exports):
                    write = partial(_write_warped_mesh, change, sign * factor)
                    exports.append(Export(title, mc.MESH_FORMATS, write))
        return exports


def _write_warped_mesh(change: ShapeChange, magnification: float, path: Path) -> None:
    mc.write_mesh(change.warp_mesh(magnification), path)


class ShapeChangeTask[S: DrawSettings, R: ShapeChangeResult](StatisticsTask[S, R]):
    """A statistical task with pictures of its result's `shape_changes`.

    Its settings should also derive from `PictureSettings`, and its inputs end with `SCAN_INPUT`.
    """

    inputs: ClassVar[Sequence[TaskInput]] = (SAMPLE_INPUT, SCAN_INPUT)

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated crania": replace(mc.simulated_crania(), meshes=())}

    @abstractmethod
    def analyze(self, inputs: Inputs, settings: S, progress: Progress) -> R:
        """Run the analysis, without the scan to warp."""

    def run(self, inputs: Inputs, settings: S, progress: Progress) -> R:
        return self.analyze(inputs, settings, progress).with_scan(get_scan(inputs))

    def list_charts(self, result: R, focus: str) -> Sequence[Chart]:
        pictures = Pictures(result, result.shape_changes).list_charts()
        charts = list(super().list_charts(result, focus))
        own_count = len(self.list_result_charts(result, focus))
        return [*charts[:own_count], *pictures, *charts[own_count:]]

    def list_views(self, result: R, focus: str) -> Sequence[View]:
        return Pictures(result, result.shape_changes).list_views()

    def list_exports(self, result: R) -> Sequence[Export]:
        return Pictures(result, result.shape_changes).list_exports()
