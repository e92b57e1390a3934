"""The handle that moves pieces: an arrow along each axis, and a ring around it."""

from dataclasses import dataclass

import numpy as np

from morpho_core.assembly.transforms import convert_twist, transform_points
from morpho_core.model.arrays import FloatArray

from ...scenes.scene import Layer, Lines

AXIS_COLORS = ("#E0352F", "#1FA047", "#6A5CFF")
_RING_POINT_COUNT = 73
# In ring radii.
_ARROW_RANGE = (0.15, 1.5)
_ARROW_HEAD_LENGTH, _ARROW_HEAD_WIDTH = 0.16, 0.06
# A ring is edge-on if its axis has a smaller component than this toward the viewer.
_MIN_RING_COSINE = 0.25
# An arrow is end-on if its projection is shorter than this.
_MIN_ARROW_SINE = 0.2


@dataclass(frozen=True)
class Grip:
    """The ring around `axis` if `is_ring`, or else its arrow. Without an axis, the piece itself."""

    axis: FloatArray | None = None
    is_ring: bool = False


@dataclass(frozen=True)
class Handle:
    """Pointer positions are 3D points anywhere on the line of sight, `toward_viewer`."""

    center: FloatArray
    radius: float

    def build_layers(self, motion: FloatArray) -> list[Layer]:
        """Return the lines of the handle, with its center moved by `motion`."""
        center = transform_points(motion, self.center[None])[0]
        layers: list[Layer] = []
        for index, color in enumerate(AXIS_COLORS):
            ring, arrow = _create_ring(index), _create_arrow(index)
            sides = np.delete(np.eye(3), index, axis=0)
            barbs = arrow[-1] * (1 - _ARROW_HEAD_LENGTH / _ARROW_RANGE[1])
            barbs = barbs + _ARROW_HEAD_WIDTH * np.vstack([sides, -sides])
            arrow_segments = [[start, arrow[-1]] for start in (arrow[0], *barbs)]
            for segments, width in ((np.stack([ring[:-1], ring[1:]], 1), 2), (arrow_segments, 3.5)):
                layers.append(Lines(center + self.radius * np.array(segments), color, width, True))
        return layers

    def find_grip(
        self, pointer: FloatArray, toward_viewer: FloatArray, tolerance: float
    ) -> Grip | None:
        """Return the nearest part within `tolerance` of `pointer`, in the view plane."""
        nearest = None
        for index, axis in enumerate(np.eye(3)):
            parts = [(_create_ring(index), True)]
            if np.linalg.norm(np.cross(axis, toward_viewer)) > _MIN_ARROW_SINE:
                parts.append((_create_arrow(index), False))
            for points, is_ring in parts:
                offsets = np.cross(self.center + self.radius * points - pointer, toward_viewer)
                # An edge-on ring covers two arrows, which take precedence.
                distance = float(np.linalg.norm(offsets, axis=1).min()) * (1 if is_ring else 0.5)
                if distance < tolerance:
                    nearest, tolerance = Grip(axis, is_ring), distance
        return nearest

    def compute_motion(
        self, grip: Grip, start: FloatArray, end: FloatArray, toward_viewer: FloatArray
    ) -> FloatArray:
        """Return the transform for dragging `grip` from `start` to `end`, in one view plane."""
        twist, axis = np.zeros(6), grip.axis
        if axis is None:
            twist[3:] = end - start
        elif not grip.is_ring:
            twist[3:] = axis * (axis @ (end - start)) / (1 - (axis @ toward_viewer) ** 2)
        elif abs(cosine := axis @ toward_viewer) < _MIN_RING_COSINE:
            twist[:3] = axis * (np.cross(axis, toward_viewer) @ (end - start)) / self.radius
        else:
            offsets = np.array([start, end]) - self.center
            first, second = offsets - np.outer(offsets @ axis / cosine, toward_viewer)
            twist[:3] = axis * np.arctan2(np.cross(first, second) @ axis, first @ second)
        return convert_twist(twist, self.center)


def _create_ring(axis_index: int) -> FloatArray:
    angles = np.linspace(0, 2 * np.pi, _RING_POINT_COUNT)
    ring = np.column_stack([np.zeros_like(angles), np.cos(angles), np.sin(angles)])
    return np.roll(ring, axis_index, axis=1)


def _create_arrow(axis_index: int) -> FloatArray:
    return np.outer(np.linspace(*_ARROW_RANGE, 30), np.eye(3)[axis_index])
