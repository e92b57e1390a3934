"""The time from a change in the Appearance panel until the window shows it, on real data."""

import time

import numpy as np
from PySide6.QtCore import QEventLoop

import morpho_core as mc
from morpho_app.features.appearance.panel import AppearancePanel
from morpho_app.shell.self_test import wait_until_idle
from morpho_app.tasks import load_task
from morpho_core.project.contents import Project
from tests.benchmarks.window_route import open_window
from tests.shared_data import read_data_rows, read_landmark_table

_REPEAT_COUNT = 5
_CHANGES = {
    "outline": "ellipse",
    "color_by": "Centroid size",
    "y_axis": 3,
    "font_size": 10,
    "greyscale": True,
    "width_mm": 85,
    "labels": "all",
}


def read_apes():
    names, groups, coordinates = read_landmark_table("ape_crania")
    sample = mc.Sample(coordinates, names, columns={"Genus": groups}, group_by="Genus")
    fossil = mc.Sample(coordinates[:1], ["Fossil"]).marked(0, range(12), mc.Status.MISSING)
    return {"Apes": sample.select(range(1, len(sample))), "Fossil": fossil}


def read_mice():
    names, _, coordinates = read_landmark_table("mouse_crania")
    sexes = [row["sex"] for row in read_data_rows("landmarks/tables/mouse_crania.csv")]
    return {"Mice": mc.Sample(coordinates, names, columns={"Sex": sexes}, group_by="Sex")}


def time_change(window, name, value):
    """Return the wall and CPU seconds until the changed figure is painted, and undo the change."""
    view, loop = window.results.figure, QEventLoop()
    view.drawing_changed.connect(loop.quit)
    start = np.array([time.perf_counter(), time.process_time()])
    window.findChild(AppearancePanel).set_value(name, value)
    loop.exec()
    view.repaint()
    elapsed = [time.perf_counter(), time.process_time()] - start
    window.document.undo_stack.undo()
    wait_until_idle(window)
    return elapsed


def iterate_times(window, title, samples, task_id):
    window.document.reset(Project())
    window.document.add_samples(samples)
    window.method.show_task(load_task(task_id))
    window.show_workspace()
    wait_until_idle(window)
    window.method.run_button.click()
    wait_until_idle(window)
    window.workspace.appearance_dock.raise_()
    wait_until_idle(window)
    for name, value in _CHANGES.items():
        times = [time_change(window, name, value) for _ in range(_REPEAT_COUNT)]
        wall, cpu = 1000 * np.median(times, axis=0)
        yield f"{title}, {name} = {value}: {wall:.0f} ms ({cpu:.0f} CPU)"


def benchmark_figure_styles(seed):
    with open_window() as window:
        yield from iterate_times(window, "50 apes and a fossil", read_apes(), "pca")
        yield from iterate_times(window, "431 mice", read_mice(), "components")
