"""The ways to mirror a specimen, and which of them makes it agree with the others."""

from dataclasses import dataclass, replace

import numpy as np

from morpho_core.landmarks.robust_fit import fit_with_reflection
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample

from .expectation import compute_median_shape
from .repairs import Repair, build_reflection
from .sample_checks import compute_extents
from .shape_checks import build_side_swap, find_side_partners

_MAX_REFERENCE_COUNT = 30


@dataclass(frozen=True)
class MirrorOptions:
    """`is_mirrored` compares the specimen with most references, and is `None` without any."""

    repairs: tuple[Repair, ...]
    is_mirrored: bool | None = None


def list_mirror_options(
    sample: Sample, row: int, reference: Sample | None = None, progress: Progress = SILENT
) -> MirrorOptions:
    """List the ways to mirror specimen `row`, the recommended one first."""
    mirror_only = build_reflection(sample, row, "Mirror only")
    other_rows = np.delete(np.arange(len(sample)), row)
    candidates = reference or sample.select(
        other_rows[:: len(other_rows) // _MAX_REFERENCE_COUNT + 1]
    )
    reference_points = candidates.coordinates[compute_extents(candidates) > 0]
    reference_points = reference_points[:: len(reference_points) // _MAX_REFERENCE_COUNT + 1]
    points = np.concatenate([sample.coordinates[[row]], reference_points])
    if not compute_extents(sample.select(row))[0] > 0:
        return MirrorOptions((mirror_only,))
    template = compute_median_shape(points, progress)
    scheme = reference.scheme if reference and sample.scheme.pairs is None else sample.scheme
    if (partner := find_side_partners(template, scheme)) is None:
        return MirrorOptions((mirror_only,))
    swap = build_side_swap(sample.names[row], partner)
    mirror_and_swap = replace(mirror_only, title="Mirror and swap sides", order=swap.order)
    swap = replace(swap, title="Swap sides only")
    if not len(reference_points):
        return MirrorOptions((mirror_and_swap, mirror_only, swap))
    reflected = fit_with_reflection(points, template)[1]
    if reflected[0] != (reflected[1:].mean() > 0.5):
        return MirrorOptions((mirror_only, swap, mirror_and_swap), True)
    return MirrorOptions((mirror_and_swap, mirror_only, swap), False)
