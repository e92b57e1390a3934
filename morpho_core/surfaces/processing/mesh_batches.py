"""Applying a function to each scan of a sample, continuing after failures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample

from .mesh_like import MeshLike, to_mesh


def to_scan_sample(meshes: Sample | MeshLike | Sequence[MeshLike]) -> Sample:
    """Return `meshes` itself, or a sample of one or several meshes or (vertices, faces) pairs."""
    match meshes:
        case Sample():
            return meshes
        case Mesh():
            return Sample(meshes=(meshes,))
        case (np.ndarray() as vertices, np.ndarray() as faces):
            return Sample(meshes=(Mesh(vertices, faces),))
    return Sample(meshes=tuple(map(to_mesh, cast(Sequence[MeshLike], meshes))))


def map_meshes[R](
    function: Callable[[int, Mesh], R], sample: Sample, progress: Progress, message: str
) -> tuple[dict[int, R], list[str]]:
    """Call `function(row, mesh)` in parallel for each scan of `sample`.

    Returns the results by row, and a warning for each specimen that has no scan or raised
    `MorphoError`. Raises `MorphoError` if no call succeeds.
    """

    def try_function(row: int) -> R | MorphoError:
        mesh = sample.meshes[row]
        assert mesh is not None
        try:
            return function(row, replace(mesh, name=sample.names[row]))
        except MorphoError as error:
            return error

    rows = [row for row, mesh in enumerate(sample.meshes) if mesh is not None]
    if not rows:
        raise MorphoError("There are no scans here. Open PLY, STL or OBJ files first.")
    results, failures = {}, []
    for row, outcome in zip(
        rows, map_in_parallel(try_function, rows, progress, message), strict=True
    ):
        if isinstance(outcome, MorphoError):
            name, reason = sample.names[row], str(outcome)
            failures.append(reason if name in reason else f"{name}: {reason}")
        else:
            results[row] = outcome
    if not results:
        error_message = failures[0]
        if len(rows) > 1:
            error_message += f" Nor could {format_count(len(rows) - 1, 'other scan')} be used."
        raise MorphoError(error_message)
    warnings = [f"Set aside: {failure}" for failure in failures]
    unscanned = [name for name, mesh in zip(sample.names, sample.meshes, strict=True) if not mesh]
    if unscanned:
        warnings.append(f"Left out because they have no scan: {format_list(unscanned)}.")
    return results, warnings


def describe_exclusions(excluded_names: Sequence[str]) -> str:
    """Return the methods sentence for specimens that were not processed, or "" for none."""
    if not excluded_names:
        return ""
    specimens = format_count(len(excluded_names), "specimen")
    return (
        f"The analysis left out {specimens} without a usable scan ({format_list(excluded_names)})."
    )


def format_count_range(counts: Sequence[int]) -> str:
    """Return "4,980 to 5,000", or "5,000" if all `counts` are equal."""
    if min(counts) == max(counts):
        return f"{counts[0]:,}"
    return f"{min(counts):,} to {max(counts):,}"
