"""Summaries of imported samples, for the user to confirm."""

import re
from collections.abc import Iterable, Mapping

from morpho_core.io.common.missing_codes import CODE_NOTE
from morpho_core.model.sample import Sample
from morpho_core.model.table import Cell, Table

_CODE = re.compile(rf"{CODE_NOTE}(-?\d+(?:\.\d+)?(?:e\+\d+)?)")
_MAX_REPORTED_NOTES = 3
_TITLES = (
    "Sample",
    "Specimens",
    "Individuals",
    "Landmarks",
    "Missing",
    "Missing code",
    "Unit",
    "Frame",
    "Meshes",
)


def tabulate_samples(samples: Mapping[str, Sample]) -> Table:
    return Table(
        "Samples", _TITLES, [_summarize_sample(name, sample) for name, sample in samples.items()]
    )


def _summarize_sample(name: str, sample: Sample) -> list[Cell]:
    return [
        name,
        len(sample),
        len(set(sample.individuals)),
        f"{sample.landmark_count} in {sample.dimensions}D" if sample.landmark_count else "none",
        int(sample.missing.sum()),
        ", ".join(dict.fromkeys(_CODE.findall(" ".join(sample.notes)))) or "none",
        sample.unit or "not stated",
        sample.frame or "not stated",
        sum(mesh is not None for mesh in sample.meshes),
    ]


def collect_notes(sample: Sample) -> list[str]:
    """Return the assumptions made in reading the sample and its meshes."""
    meshes = [f"{mesh.name}: {note}" for mesh in sample.meshes if mesh for note in mesh.notes]
    return [*sample.notes, *meshes]


def collect_omission_notes(samples: Iterable[Sample]) -> list[str]:
    """Return the first notes about rows or files that were left out."""
    notes = [note for sample in samples for note in sample.notes if "left out" in note.lower()]
    hidden_count = len(notes) - _MAX_REPORTED_NOTES
    if hidden_count <= 0:
        return notes
    return [*notes[:_MAX_REPORTED_NOTES], f"File ▸ Review import… lists {hidden_count} more."]
