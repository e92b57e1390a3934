"""The input shared by the tasks that process scans."""

from collections.abc import Sequence

from morpho_core.model.sample import Sample

from ..base import Inputs, TaskInput


def _compute_scanned_fraction(sample: Sample, chosen: Inputs) -> float:
    return sum(mesh is not None for mesh in sample.meshes) / max(len(sample), 1)


SCANS = TaskInput(
    "scans",
    "Scans",
    "One scan or many, in any pose and size.",
    requirement="scans. Drop PLY, STL or OBJ files, or a folder of them, on the window",
    score_candidate=_compute_scanned_fraction,
)


def find_focus_row(focus: str, names: Sequence[str]) -> int:
    """Return the index of `focus` in `names`, or 0 if it is absent."""
    return names.index(focus) if focus in names else 0
