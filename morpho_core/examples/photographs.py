"""Simulated photographs of crania in lateral view. None is a real specimen."""

from dataclasses import replace

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from morpho_core.io.photographs.images import encode_pixels
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.photograph import Photograph
from morpho_core.model.sample import Sample
from morpho_core.surfaces.geometry.mesh_geometry import compute_vertex_normals

from .crania import GROUP_TRAITS, NOTES
from .individual_warp import IndividualWarp
from .skull import build_skull_surface

_WIDTH, _HEIGHT, _DPI = 1500, 1100, 100
_FIELD_WIDTH_RANGE_MM = 280, 330
_RULER_LENGTH_MM = 100
_LIGHT_DIRECTION = np.array([-0.35, 0.45, 0.82])


def simulate_photographs(count: int = 6, seed: int = 0) -> Sample:
    """Simulate photographs of human-like crania from the left, each with a ruler of 100 mm.

    Parameters
    ----------
    count : int, default 6
        The number of photographs. Their magnifications differ.
    seed : int, default 0
        The random seed. Equal seeds give equal samples.

    Returns
    -------
    Sample
        As `read_photographs` returns it, without landmarks or scales, in three invented groups.
    """
    rng, surface = np.random.default_rng([seed, 7]), build_skull_surface()
    groups = sorted(list(GROUP_TRAITS)[index % len(GROUP_TRAITS)] for index in range(count))
    names = tuple(f"Simulated {number:02}" for number in range(1, count + 1))
    photographs = []
    for name, group in zip(names, groups, strict=True):
        # In LPS, the left side is seen with y to the right and z up.
        vertices = IndividualWarp(GROUP_TRAITS[group], 1.0, rng)(surface.vertices)[:, [1, 2, 0]]
        vertices -= (vertices.min(axis=0) + vertices.max(axis=0)) / 2 - rng.normal(0, 3, 3)
        normals = compute_vertex_normals(replace(surface, vertices=vertices))
        pixels = _render_view(vertices, surface.faces, normals, rng.uniform(*_FIELD_WIDTH_RANGE_MM))
        data = np.frombuffer(encode_pixels(pixels, as_jpeg=True), np.uint8)
        photographs.append(Photograph(f"{name}.jpg", data, _WIDTH, _HEIGHT))
    return Sample(
        np.empty((count, 0, 2)),
        names,
        columns={"Group": tuple(groups)},
        group_by="Group",
        unit="px",
        notes=NOTES,
        photographs=tuple(photographs),
    )


def _render_view(
    vertices: FloatArray, faces: IntArray, normals: FloatArray, field_width: float
) -> NDArray[np.uint8]:
    """Render an orthographic view along z, by painting the triangles from back to front."""
    figure = Figure((_WIDTH / _DPI, _HEIGHT / _DPI), _DPI, facecolor="#20252b")
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0, 0, 1, 1))
    half_width, half_height = field_width / 2, field_width / 2 * _HEIGHT / _WIDTH
    axes.set(xlim=(-half_width, half_width), ylim=(-half_height, half_height))
    axes.set_axis_off()
    faces = faces[normals[faces, 2].max(axis=1) > 0]
    faces = faces[np.argsort(vertices[faces, 2].mean(axis=1))]
    brightness = 0.38 + 0.62 * np.clip(normals @ _LIGHT_DIRECTION, 0, 1)
    colors = np.column_stack([np.outer(brightness, (0.95, 0.9, 0.8)), np.ones(len(vertices))])
    x, y, _ = vertices.T
    mesh = axes.tripcolor(x, y + 10, brightness, triangles=faces, shading="gouraud")
    mesh.set(array=None, facecolor=colors)

    left, bottom = half_width - _RULER_LENGTH_MM - 12, 12 - half_height
    for offset in range(0, _RULER_LENGTH_MM, 10):
        color = "black" if offset % 20 else "white"
        axes.bar(left + offset, 4, 10, bottom, align="edge", color=color, edgecolor="white")
    for offset, label in ((0, "0"), (50, "50"), (_RULER_LENGTH_MM, "100 mm")):
        axes.text(left + offset, bottom - 2, label, color="white", size=18, ha="center", va="top")
    caption = "Simulated: not a real specimen"
    axes.text(8 - half_width, bottom - 2, caption, color="#b8bcc2", size=18, va="top")
    canvas.draw()
    return np.ascontiguousarray(np.asarray(canvas.buffer_rgba())[..., :3])
