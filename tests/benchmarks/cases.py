"""Running the cases of one route in this process, and recording each as it ends."""

from contextlib import ExitStack
from functools import partial

from morpho_app.tasks import load_task
from morpho_core.model.errors import MorphoError
from tests.benchmarks import routes
from tests.benchmarks.inputs import make_task_samples
from tests.benchmarks.records import append_record


def record_cases(cases, seed, timeout, results_path):
    """Time `cases`, each a (task id, route, size). All have the same route."""
    first_task_id, route, _ = cases[0]
    with ExitStack() as stack:
        if route == "window":
            from tests.benchmarks import window_route

            window = stack.enter_context(window_route.open_window())
            window_route.show_first_specimen(window)
            time_route = partial(window_route.time_window, window)
        else:
            time_route = getattr(routes, f"time_{route}")
        if route == "library":
            routes.warm_up_library(load_task(first_task_id), seed, timeout)
        for case in cases:
            task = load_task(case[0])
            description, samples = make_task_samples(task, case[2], seed)
            try:
                fields = {"cost": time_route(task, samples, timeout)}
            except MorphoError as error:
                fields = {"error": str(error)}
            append_record(results_path, case, seed, input=description, **fields)
            print(f"{', '.join(case)} ({description}):", *fields.values(), flush=True)
    return cases
