"""The camera. By default it is orthographic, so one scale bar is valid across the whole view."""

from dataclasses import dataclass, replace

import numpy as np

from morpho_core.model.arrays import FloatArray

# The direction toward the viewer and the up direction, in the axes (left, back, top).
STANDARD_VIEWS = {
    "front": ((0, -1, 0), (0, 0, 1)),
    "side": ((1, 0, 0), (0, 0, 1)),
    "top": ((0, 0, 1), (0, -1, 0)),
    "base": ((0, 0, -1), (0, -1, 0)),
    "oblique": ((0.62, -0.75, 0.22), (0, 0, 1)),
    "back": ((0, 1, 0), (0, 0, 1)),
    "right": ((-1, 0, 0), (0, 0, 1)),
}
VIEW_TITLES = {
    "front": "Front",
    "back": "Back",
    "side": "Left side",
    "right": "Right side",
    "top": "Top",
    "base": "Base",
    "oblique": "Oblique",
}
# The vertical field of view of a perspective camera.
VIEW_ANGLE_DEGREES = 20.0
_FLAT_VIEW = ((0, 0, 1), (0, 1, 0))
_MARGIN = 1.1


@dataclass(frozen=True)
class Camera:
    """The rows of `frame` point right, up and toward the viewer. `half_height` is in data units."""

    center: FloatArray
    frame: FloatArray
    half_height: float
    is_perspective: bool = False

    @property
    def eye_distance(self) -> float:
        """The distance from `center` of a perspective camera."""
        return self.half_height / float(np.tan(np.radians(VIEW_ANGLE_DEGREES / 2)))

    def get_direction_to_eye(self, point: FloatArray) -> FloatArray:
        """Return the unit vector from `point` toward the viewer."""
        direction: FloatArray = self.frame[2]
        if self.is_perspective:
            direction = self.center + self.eye_distance * direction - point
        return direction / np.linalg.norm(direction)

    def project_points(self, points: FloatArray, width: float, height: float) -> FloatArray:
        """Return x and y in pixels from the top left, and z toward the viewer in data units."""
        pixels_per_unit = height / (2 * self.half_height)
        local = (points - self.center) @ self.frame.T
        if self.is_perspective:
            local[..., :2] /= np.maximum(1 - local[..., 2:] / self.eye_distance, 1e-3)
        projected: FloatArray = local * (pixels_per_unit, -pixels_per_unit, 1) + (
            width / 2,
            height / 2,
            0,
        )
        return projected

    def unproject_pixel(self, x: float, y: float, width: float, height: float) -> FloatArray:
        """Return the point at a pixel, in the view plane through `center`."""
        offsets = np.array([x - width / 2, height / 2 - y]) * 2 * self.half_height / height
        point: FloatArray = self.center + offsets @ self.frame[:2]
        return point

    def compute_visible_fraction(self, points: FloatArray, aspect_ratio: float) -> float:
        local = np.abs((points - self.center) @ self.frame[:2].T)
        return float((local <= self.half_height * np.array([aspect_ratio, 1])).all(axis=1).mean())

    def fit_to_points(self, points: FloatArray, aspect_ratio: float) -> Camera:
        """Return a camera with the same orientation whose view just contains `points`."""
        local = points @ self.frame.T
        low, high = local.min(axis=0), local.max(axis=0)
        half_width, up, _ = (high - low) / 2
        half_height = _MARGIN * max(up, half_width / aspect_ratio) or 1.0
        center = (low + high) / 2
        if self.is_perspective:
            offsets = local - center
            extents = np.abs(offsets[:, :2] / (aspect_ratio, 1)).max(axis=1)
            slope = self.half_height / self.eye_distance
            half_height = float((_MARGIN * extents + slope * offsets[:, 2]).max()) or 1.0
        return replace(self, center=center @ self.frame, half_height=float(half_height))


def create_standard_camera(view: str, axes: FloatArray | None, flat: bool) -> Camera:
    toward_viewer, up = np.array(_FLAT_VIEW if flat else STANDARD_VIEWS[view], float)
    right = np.cross(up, toward_viewer)
    frame = np.array([right, np.cross(toward_viewer, right), toward_viewer])
    frame /= np.linalg.norm(frame, axis=1, keepdims=True)
    return Camera(np.zeros(3), frame if axes is None or flat else frame @ axes, 1.0)


def choose_scale_bar_length(camera: Camera) -> float:
    """Return 1, 2 or 5 times a power of ten, at most a third of the view's height."""
    return round_down_length(2 * camera.half_height / 3)


def round_down_length(max_length: float) -> float:
    """Return the greatest of 1, 2 or 5 times a power of ten that is at most `max_length`."""
    decade = 10 ** np.floor(np.log10(max_length))
    return float(max(step * decade for step in (1, 2, 5) if step * decade <= max_length))


def format_length(length: float, unit: str) -> str:
    """Return the text of a scale bar or ruler. A `unit` of "" is not stated."""
    return f"{length:g} {unit or '(unit not stated)'}"


def pad_to_3d(points: FloatArray) -> FloatArray:
    points = np.asarray(points, float)
    return np.pad(points, [(0, 0)] * (points.ndim - 1) + [(0, 3 - points.shape[-1])])
