"""Setting the pose of a reconstructed scan by three pairs of clicks."""

from typing import TYPE_CHECKING, cast

import numpy as np

from morpho_core.figures.common.colors import BONE, GREEN, PURPLE, SKY, VERMILION
from morpho_core.model.arrays import FloatArray
from morpho_core.model.table import SelectionKey

from ...context.app_context import AppContext
from ...scenes.scene import Layer, Points, Scene, Surface, View
from ...tasks import load_task
from ...tasks.base import RunNext
from ...viewport.tools import Pick, Tool

if TYPE_CHECKING:
    from morpho_core.reconstruction.scan.result import ShapeModelFit

_PAIR_COLORS = (VERMILION, GREEN, PURPLE)
# The gap between the two surfaces, as a fraction of the mean shape's length.
_GAP_FRACTION = 0.1


class MatchPointsTool(Tool):
    """Shows the scan beside the mean shape. Points are kept in the scene's frame until the end."""

    title = "Match points"
    hint = (
        "Click a point on the fossil, then roughly the same point on the mean shape. After three "
        "pairs, far apart, it is reconstructed again. Shift-click starts again."
    )

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._points: list[FloatArray] = []
        self._fit: ShapeModelFit | None = None
        context.document.selection_changed.connect(self._stop)

    def is_available(self) -> bool:
        item = self._context.document.item
        return item is not None and item.task == "reconstruct_scan" and bool(item.sources)

    def handle_activation(self) -> None:
        item = self._context.document.item
        assert item is not None
        self._fit = fit = cast("ShapeModelFit", item.value)
        self._context.viewport.show_views([View(self.title, lambda _: _build_scene(fit))])

    def handle_deactivation(self) -> None:
        self._show_points([])
        item = self._context.document.item
        if item and item.value is self._fit:
            self._context.viewport.show_views(load_task(item.task).list_views(item.value, ""))

    def handle_click(self, pick: Pick) -> None:
        item, fit = self._context.document.item, self._fit
        if pick.has_modifier:
            self._show_points([])
        if pick.has_modifier or pick.point is None or item is None or fit is None:
            return
        expects_scan = len(self._points) % 2 == 0
        if (pick.key is not None) != expects_scan:
            surface_name = "fossil" if expects_scan else "mean shape"
            self._context.messages.show_info(f"The next point belongs on the {surface_name}.")
            return
        self._show_points([*self._points, pick.point])
        if len(self._points) == 2 * len(_PAIR_COLORS):
            pairs = np.reshape(self._points, (-1, 2, 3))
            matrix = np.linalg.inv(_compute_mean_matrix(fit))
            pairs[:, 1] = pairs[:, 1] @ matrix[:3, :3].T + matrix[:3, 3]
            settings = {"point_pairs": tuple(pairs.ravel().tolist()), "pose": 1}
            self._stop()
            roles = {role: role for role in item.sources}
            self._context.method.run_next(item, RunNext(self.title, item.task, roles, settings))

    def _stop(self) -> None:
        if self._context.viewport.tool is self:
            self._context.viewport.set_tool(None)

    def _show_points(self, points: list[FloatArray]) -> None:
        self._points = points
        layers: list[Layer] = [
            Points(np.array(points[start : start + 2]), color)
            for start, color in zip(range(0, len(points), 2), _PAIR_COLORS, strict=False)
        ]
        if canvas := self._context.viewport.canvas:
            canvas.show_extra_layers(layers)


def _compute_axes(fit: ShapeModelFit) -> FloatArray:
    """Return the posed mean's principal axes as rows: the middle one, the shortest, the longest."""
    rotation = np.linalg.inv(fit.pose_matrices[fit.settings.pose - 1])[:3, :3]
    axes: FloatArray = np.linalg.eigh(np.cov(rotation @ fit.model.mean_mesh.vertices.T))[1].T
    axes = axes[[1, 0, 2]]
    axes[1] *= np.linalg.det(axes)
    return axes


def _compute_mean_matrix(fit: ShapeModelFit) -> FloatArray:
    """Return the homogeneous matrix that puts the mean shape beside the scan."""
    matrix: FloatArray = np.linalg.inv(fit.pose_matrices[fit.settings.pose - 1])
    vertices = fit.model.mean_mesh.vertices @ matrix[:3, :3].T + matrix[:3, 3]
    side_axis, _, long_axis = _compute_axes(fit)
    overlap = (fit.bone.vertices @ side_axis).max() - (vertices @ side_axis).min()
    matrix[:3, 3] += (overlap + _GAP_FRACTION * np.ptp(vertices @ long_axis)) * side_axis
    return matrix


def _build_scene(fit: ShapeModelFit) -> Scene:
    mean, matrix = fit.model.mean_mesh, _compute_mean_matrix(fit)
    layers = [
        # The empty key identifies clicks on the scan, and leaves the selection as it is.
        Surface(fit.bone.vertices, fit.bone.faces, key=SelectionKey()),
        Surface(mean.vertices @ matrix[:3, :3].T + matrix[:3, 3], mean.faces, SKY),
    ]
    legend = {"Fossil": BONE, "Mean shape": SKY}
    return Scene(layers, "match points", legend=legend, axes=_compute_axes(fit), view="front")
