"""The benchmark's results file, in JSON Lines, and the reports that are made from it."""

import json
from dataclasses import asdict

from tests.benchmarks.inputs import SIZES

# The limits in seconds: of a stall, of the wait for Cancel, and of a command's overhead.
_MAX_STALL, _MAX_CANCEL, _MAX_OVERHEAD = 0.1, 0.5, 1.0
_SLOWEST_COUNT = 10


def read_records(path):
    """Return the latest record of each (name, route, size)."""
    records = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return {(record["name"], record["route"], record["size"]): record for record in records}


def append_record(path, case, seed, cost=None, **fields):
    record = dict(zip(("name", "route", "size"), case, strict=True), seed=seed, **fields)
    with path.open("a") as file:
        print(json.dumps(record | (asdict(cost) if cost else {})), file=file)


def _format_cell(record, metric, factor=1):
    if metric not in record:
        return "failed" if record else "–"
    value = factor * record[metric]
    text = f"{value:.0f}" if value >= 9.95 else f"{value:#.2g}" if value >= 0.01 else "0.01"
    return text if record["finished"] or metric not in ("wall", "cpu") else f"> {text}"


def format_table(records, task_ids, time_metric):
    """Return a Markdown table with one row for each task. `time_metric` is "wall" or "cpu"."""
    columns = {
        "Library, s": ("library", SIZES, time_metric),
        "Command, s": ("command", SIZES, time_metric),
        "With PDFs, s": ("figures", SIZES[:1], time_metric),
        "Window, s": ("window", SIZES, time_metric),
        "Peak MB": ("library", SIZES[1:], "peak_mb"),
        "Stall, ms": ("window", SIZES, "stall_without_frames", 1000),
    }
    routes = {route for _, route, _ in records}
    columns = {title: column for title, column in columns.items() if column[0] in routes}
    rows = [["Analysis", "Inputs", *columns], ["---"] * (len(columns) + 2)]
    for task_id in task_ids:
        inputs = {
            size: record["input"] for (name, _, size), record in records.items() if name == task_id
        }
        cells = [
            ", ".join(_format_cell(records.get((task_id, route, s), {}), *metric) for s in sizes)
            for route, sizes, *metric in columns.values()
        ]
        if inputs:
            description = "; ".join(inputs[size] for size in SIZES if size in inputs)
            rows.append([f"`{task_id.replace('_', '-')}`", description, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def list_gaps(records):
    """Return the failures, the limits exceeded (the worst first), and the slowest calls."""
    failures, excesses, durations = [], [], []
    for (name, route, size), record in records.items():
        case = f"{name}, {route}, {size}"
        if "error" in record:
            failures.append(f"Failed: {case}: {record['error']}")
        if "wall" not in record:
            continue
        metrics = {"stall": (record["stall_without_frames"], _MAX_STALL)}
        metrics["wait for Cancel"] = record["cancel"], _MAX_CANCEL
        library_record = records.get((name, "library", size), {})
        if route == "command" and size == "small" and "wall" in library_record:
            metrics["overhead"] = record["cpu"] - library_record["cpu"], _MAX_OVERHEAD
        excesses += [
            (seconds / limit, f"Over the limit: {metric} of {seconds:.2f} s in {case}")
            for metric, (seconds, limit) in metrics.items()
            if seconds > limit
        ]
        if route == "library":
            durations.append((record["cpu"], f"Slow: {record['cpu']:.1f} CPU s in {case}"))
    ranked = sorted(excesses, reverse=True) + sorted(durations, reverse=True)[:_SLOWEST_COUNT]
    return failures + [line for _, line in ranked]
