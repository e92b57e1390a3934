"""The scenes of a scan reconstructed from a shape model."""

from dataclasses import replace

import numpy as np

from morpho_core.figures.common.colors import BONE, ORANGE, SKY
from morpho_core.model.sample import Status
from morpho_core.model.table import append_unit
from morpho_core.reconstruction.scan.result import ShapeModelFit

from .scene import ColorScale, Ellipsoids, Layer, Scene, Surface
from .specimen import build_specimen_scene


def build_fit_scene(fit: ShapeModelFit) -> Scene:
    """Show the bone, its landmarks and ellipsoids, and the patch colored by expected error."""
    layers: list[Layer] = []
    legend = {}
    if fit.has_gap:
        errors = ColorScale(fit.completion.vertex_errors, append_unit("Expected error", fit.unit))
        layers.append(Surface(fit.patch.vertices, fit.patch.faces, errors, name="Patch"))
    if (mask := fit.sample.status[0] == Status.ESTIMATED).any():
        semi_axes = fit.uncertainty.compute_semi_axes()[mask]
        layers.append(Ellipsoids(fit.landmarks[mask], semi_axes, ORANGE))
        legend["95% ellipsoid"] = ORANGE
    # Full-size points would hide the smallest ellipsoids.
    scene = build_specimen_scene(fit.sample, 0, layers, estimate_size=0.5)
    return _face_gap(replace(scene, legend={**scene.legend, **legend}), fit)


def build_bone_scene(fit: ShapeModelFit) -> Scene:
    """Show the preserved bone and its landmarks, in the pose of `build_fit_scene`."""
    scene = build_specimen_scene(fit.sample.without_estimates(), 0)
    return replace(build_fit_scene(fit), layers=scene.layers, legend=scene.legend)


def build_draw_scene(fit: ShapeModelFit, position: float) -> Scene:
    """Show the best patch at `position` 0, and a draw at each whole number after it."""
    draws = fit.completion.draws
    index = min(int(position), len(draws) - 1)
    # Turning from one independent draw to the next keeps the variance constant.
    angle = (position - index) * np.pi / 2
    displacements = np.sin(angle) * draws[index] + np.cos(angle) * draws[index - 1] * (index > 0)
    patch = Surface(fit.patch.vertices + displacements, fit.patch.faces, ORANGE)
    layers, legend = [Surface.from_mesh(fit.bone), patch], {"Bone": BONE, "Patch": ORANGE}
    return replace(build_fit_scene(fit), layers=layers, legend=legend)


def build_pose_scene(fit: ShapeModelFit, index: int, _: float) -> Scene:
    """Show the scan inside the model's mean shape, in the pose at `index`."""
    mean, matrix = fit.model.mean_mesh, np.linalg.inv(fit.pose_matrices[index])
    vertices = mean.vertices @ matrix[:3, :3].T + matrix[:3, 3]
    layers = [Surface.from_mesh(fit.bone), Surface(vertices, mean.faces, SKY, opacity=0.35)]
    return replace(build_fit_scene(fit), layers=layers, legend={"Bone": BONE, "Mean shape": SKY})


def _face_gap(scene: Scene, fit: ShapeModelFit) -> Scene:
    """Without anatomical axes, turn the patch toward the camera and lay the long axis level."""
    if scene.axes is not None or not fit.has_gap:
        return scene
    vertices = fit.joined.vertices[np.unique(fit.joined.faces)]
    axes = np.linalg.eigh(np.cov(vertices.T))[1].T[[1, 2, 0]]
    signs = np.where(axes @ (fit.patch.vertices.mean(axis=0) - vertices.mean(axis=0)) < 0, -1, 1)
    axes *= signs[:, None]
    axes[1] *= np.linalg.det(axes)
    return replace(scene, axes=axes)
