"""The options and limits of an animation. Importing this loads no graphics library."""

from dataclasses import dataclass

ANIMATION_FORMATS = {".gif": "GIF", ".png": "Animated PNG", ".webp": "Animated WebP"}
FRAME_RATE = 20
MAX_DURATION_SECONDS = 15
MAX_WIDTH_PIXELS = 1920
# All frames are in memory during compression, at 4 bytes a pixel.
MAX_TOTAL_PIXELS = 150_000_000


@dataclass(frozen=True)
class AnimationOptions:
    """A morph goes across `slider_range` and back. Without one, the view makes a full turn."""

    width_pixels: int = 800
    duration_seconds: float = 5.0
    slider_range: tuple[float, float] | None = None

    @property
    def frame_count(self) -> int:
        return round(self.duration_seconds * FRAME_RATE)
