"""From a first launch to the window, and on to the first example's result, as a user sees them.

Linux only; it needs Xvfb and xdotool. Name an installed program, or this checkout is timed.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from PIL import ImageColor, ImageGrab
from pyvirtualdisplay import Display
from scipy import ndimage

from morpho_app.widgets.theme import _COLORS
from morpho_core.figures.common.colors import VERMILION

SCREEN = (1366, 768)


def poll_color_patch(color, min_pixel_count):
    """Repeatedly yield the center of the leftmost large enough screen region of `color`."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        screen = ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).reduce(2)
        patches, _ = ndimage.label((np.array(screen) == ImageColor.getrgb(color)).all(axis=2))
        if len(
            large_labels := np.flatnonzero(np.bincount(patches.ravel())[1:] * 4 >= min_pixel_count)
            + 1
        ):
            centers = ndimage.center_of_mass(patches > 0, patches, large_labels)
            yield min((round(2 * x), round(2 * y)) for y, x in centers)
        time.sleep(0.05)
    raise TimeoutError(color)


def click_at(x, y):
    subprocess.run(["xdotool", "mousemove", str(x), str(y), "click", "1"], check=True)


def time_launch(program):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"MORPHO_HOME": home, "XDG_CONFIG_HOME": home}
        start = time.monotonic()
        with psutil.Popen(program, env=environment) as process:

            def get_elapsed_times():
                return time.monotonic() - start, sum(process.cpu_times()[:4])

            try:
                buttons = poll_color_patch(_COLORS["accent"][0], 3000)
                example = next(buttons)
                window_times = get_elapsed_times()
                click_at(*example)
                click_at(*next(position for position in buttons if position[0] > SCREEN[0] * 0.75))
                next(poll_color_patch(VERMILION, 20))
                return window_times, get_elapsed_times()
            finally:
                process.kill()


def main(program):
    with Display(size=SCREEN, color_depth=24):
        window_times, figure_times = zip(*(time_launch(program) for _ in range(3)), strict=True)
    for milestone, times, target in (
        ("Window", window_times, 1.5),
        ("Example's result", figure_times, 10),
    ):
        wall, cpu = np.median(times, axis=0)
        print(f"{milestone}: {wall:.2f} s, {cpu:.2f} s of CPU (median of 3); target {target} s")
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable, "-m", "morpho_app"])
