"""The window's limits on large data. Each function yields lines to print."""

import gc
import sys

import numpy as np
from PySide6.QtCore import QPointF

import morpho_core as mc
from morpho_app.shell.self_test import wait_until_idle
from morpho_app.tasks import load_all_tasks, load_main_task
from morpho_core.project.contents import Project
from tests.benchmarks.inputs import make_dense_landmarks, make_task_samples
from tests.benchmarks.measuring import create_scratch_directory, measure_median_cost, read_memory_mb
from tests.benchmarks.window_route import (
    measure_stalls,
    open_window,
    prepare_task,
    show_first_specimen,
    wait_until,
)


def _make_grid_mesh(side, seed):
    x, y = np.meshgrid(*[np.linspace(-50, 50, side)] * 2)
    waves = np.random.default_rng(seed).normal(0, 0.08, 2)
    z = 10 * np.sin(waves[0] * x) * np.cos(waves[1] * y) - (x * x + y * y) / 150
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    faces = corner + np.array([[0, 1, side], [1, side + 1, side]])
    return mc.Mesh(np.stack([x, z, y], axis=-1).reshape(-1, 3), faces.reshape(-1, 3))


def _has_proxy_surface(window):
    return any(part.proxy for part in window.viewport.canvas.scene_geometry.parts)


def benchmark_large_scan(seed):
    for suffix in (".ply", ".stl"):
        path = create_scratch_directory() / f"scan{suffix}"
        mc.write_mesh(_make_grid_mesh(1583, seed), path)
        with open_window() as window:
            show_first_specimen(window)
            with measure_stalls() as cost:
                window.context.open_paths([path])
                assert wait_until(lambda: _has_proxy_surface(window), 120)
                window.viewport.canvas.plotter.repaint()
            yield f"5 million faces, {suffix}, read and shown: {cost}; target 5 s"
            wait_until_idle(window)
            canvas = window.viewport.canvas
            center = QPointF(canvas.plotter.rect().center())
            assert canvas.pick_at(center).face is not None
            pick = measure_median_cost(lambda: canvas.pick_at(center))  # noqa: B023
            frame = measure_median_cost(canvas.plotter.render_window.Render)
            yield f"  a pick {1000 * pick.wall:.1f} ms, a frame {1000 * frame.wall:.0f} ms"


def benchmark_first_view(seed):
    with open_window() as window, measure_stalls() as cost:
        show_first_specimen(window)
    yield f"The first 3D view after launch: {cost}"


def benchmark_browser(seed):
    sample = mc.Sample(make_dense_landmarks(5000, 50, seed))
    marked = sample.marked(0, [0], mc.Status.MISSING)
    with open_window() as window:
        show_first_specimen(window)
        tree, search = window.browser.tree, window.browser.filter
        bar = tree.verticalScrollBar()
        steps = {
            "add": [lambda: window.document.add_samples({"Many": sample})],
            "open": [lambda: tree.expand(tree.model().index(0, 0))],
            "scroll": [lambda: bar.setValue(bar.value() + bar.maximum() // 10)] * 10,
            "select": [lambda: tree.setCurrentIndex(tree.indexAt(tree.rect().center()))],
            "filter": [
                lambda: search.insert("S"),
                lambda: search.insert("pecimen 4"),
                search.clear,
            ],
            "mark a landmark": [
                lambda: window.document.edit_sample(window.document.item, marked, "mark")
            ],
        }
        for operation, actions in steps.items():
            with measure_stalls() as cost:
                for action in actions:
                    action()
                    wait_until_idle(window)
            yield f"5,000 specimens, {operation}: {cost}"


def benchmark_wide_table(seed):
    sizes = np.random.default_rng(seed).normal(100, 5, (80, 2500)).round(1).astype(str)
    columns = {f"Length {number}": tuple(cells.tolist()) for number, cells in enumerate(sizes)}
    sample = mc.Sample(names=tuple(map(str, range(2500))), columns=columns)
    path = mc.write_landmarks(sample, create_scratch_directory() / "table.csv")
    with open_window() as window:
        with measure_stalls() as cost:
            window.context.open_paths([path])
            wait_until_idle(window)
        yield f"A table of 2,500 by 80, open: {cost}"
        model = window.data.specimens.model
        with measure_stalls() as cost:
            model.setData(model.index(0, 1), "99")
            wait_until_idle(window)
        yield f"A table of 2,500 by 80, edit a cell: {cost}"


def benchmark_memory(seed):
    """Undo keeps each result, so the project is closed after every ten."""

    def measure_retained_mb():
        window.document.reset(Project())
        wait_until_idle(window)
        gc.collect()
        return f"{read_memory_mb():.0f}"

    tasks = [load_main_task("reconstruct"), load_main_task("dimorphism")]
    tasks += [task for task in load_all_tasks() if task.id in ("pca", "surface_landmarks")]
    with open_window() as window:
        levels, path = [], create_scratch_directory() / "project.morpho"
        for iteration in range(20):
            task = tasks[iteration % len(tasks)]
            window.document.add_samples(make_task_samples(task, "small", seed + iteration)[1])
            prepare_task(window, task)
            for _ in range(10):
                window.method.run_button.click()
                wait_until_idle(window)
            if not iteration:
                mc.save_project(window.document.project, path)
            levels.append(measure_retained_mb())
        yield f"MB after 40, 80… 200 analyses: {', '.join(levels[3::4])}"
        levels = []
        for _ in range(50):
            window.context.open_paths([path])
            wait_until_idle(window)
            assert window.document.project.items
            window.menus.get_action("project.new").trigger()
            levels.append(measure_retained_mb())
        yield f"MB after 10, 20… 50 projects: {', '.join(levels[9::10])}"


def benchmark_launch(seed):
    from tests.benchmarks.launch import time_launch

    times = [time_launch([sys.executable, "-m", "morpho_app"])[0] for _ in range(3)]
    wall, cpu = np.median(times, axis=0)
    yield f"Launch to the window on screen: {wall:.2f} s ({cpu:.2f} CPU); target 1 s"
