"""Sliding the semilandmarks of specimens toward a given target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme, find_semilandmarks
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .relaxation import BendingEnergy, minimize_bending_energy
from .sliding_constraints import (
    CurveConstraint,
    FreeConstraint,
    MeshConstraint,
    QuadricConstraint,
    SlidingConstraint,
    SurfaceProjector,
    order_curve,
)
from .sliding_result import SlidingSettings

_MIN_QUADRIC_POINTS = 7
# A more distant point is not projected onto the scan. A fraction of the RMS radius.
_MAX_SURFACE_DISTANCE = 0.1


@dataclass(frozen=True)
class PreparedSpecimen:
    """A specimen's starting positions, and what constrains each landmark.

    `is_free` marks the landmarks that are not on preserved bone, and add no bending energy. They
    are on the spline in `filled`. `start` also has the `is_projected` ones on the scan.
    """

    row: int
    filled: FloatArray
    start: FloatArray
    is_free: BoolArray
    is_projected: BoolArray
    off_scan_count: int
    projector: SurfaceProjector | None
    curves: Sequence[IntArray]


@dataclass(frozen=True)
class SlidSpecimen:
    points: FloatArray
    is_free: BoolArray
    is_projected: BoolArray
    off_scan_count: int
    energy_before: float
    energy_after: float
    converged: bool


def prepare_specimen(
    sample: Sample, row: int, energy: BendingEnergy, settings: SlidingSettings
) -> PreparedSpecimen:
    """Prepare specimen `row`. Its estimated landmarks constrain nothing, like missing ones."""
    given, mesh = sample.coordinates[row], sample.meshes[row]
    is_preserved, is_estimated = sample.preserved_mask[row], sample.estimated_mask[row]
    spans = map(count_spanned_dimensions, (given[is_preserved], energy.target[is_preserved]))
    if min(spans) < sample.dimensions:
        remedy = "Place more on it."
        if is_estimated.any():
            remedy = "If its estimated landmarks lie on preserved bone, mark them as placed."
        raise MorphoError(f"Its preserved landmarks are too few, or lie flat. {remedy}")
    filled = energy.fill_missing(given, ~is_preserved)
    on_curve, on_surface = find_semilandmarks(sample.scheme)
    is_semilandmark = on_curve | on_surface

    start, is_projected = filled.copy(), np.zeros(len(given), bool)
    projector, off_scan_count = None, 0
    if mesh is not None and sample.dimensions == 3:
        projector = SurfaceProjector(mesh)
        closest = projector.project_points(filled)
        max_distance = _MAX_SURFACE_DISTANCE * np.sqrt(given[is_preserved].var(axis=0).sum())
        is_close = compute_lengths(closest - filled) < max_distance
        if is_close[is_preserved].mean() < 0.5:
            raise MorphoError(
                "Its landmarks do not lie on its scan. Check that both have the same unit and "
                "frame (LPS or RAS)."
            )
        is_projected = is_preserved & is_semilandmark & is_close
        off_scan_count = int((is_preserved & is_semilandmark & ~is_close).sum())
        if settings.missing == "unplaced":
            is_unplaced = _find_unplaced(sample, row) & on_surface
            is_projected |= is_unplaced & is_close & ~projector.is_near_boundary(filled)
        start[is_projected] = closest[is_projected]
    is_free = ~is_preserved & ~is_projected

    curves, is_sliding = [], on_curve & ~is_free
    for curve in map(np.array, sample.scheme.curves):
        if len(curve) and is_sliding[curve].any():
            if (start[curve] == start[curve[0]]).all():
                raise MorphoError(f"Its curve from {sample.scheme.names[curve[0]]} has no length.")
            curves.append(order_curve(curve, is_sliding))
    return PreparedSpecimen(
        row, filled, start, is_free, is_projected, off_scan_count, projector, curves
    )


def slide_batch(
    sample: Sample,
    batch: Sequence[PreparedSpecimen],
    initial_spacing: FloatArray,
    energy: BendingEnergy,
    tolerance: float,
    progress: Progress,
) -> list[SlidSpecimen]:
    """Slide one specimen with a scan, or several without that have the same free landmarks.

    Each one's points start on its curves as they are spaced in its row of `initial_spacing`.
    """
    first, starts = batch[0], np.array([specimen.start for specimen in batch])
    points, converged = starts.copy(), np.zeros(len(batch), bool)
    energies_before = energy(starts)
    # A specimen starts again from its own spacing if its energy has risen.
    pending = np.arange(len(batch))
    for use_own_spacing in (False, True):
        spacing = starts[pending] if use_own_spacing else initial_spacing
        constraints = _build_constraints(
            sample.scheme, [batch[i] for i in pending.tolist()], spacing
        )
        points[pending], converged[pending] = minimize_bending_energy(
            starts[pending], constraints, energy, tolerance, progress
        )
        if first.projector is not None:
            projected = points[0, first.is_projected]
            points[0, first.is_projected] = first.projector.project_points(projected)
        energies_after = energy(points)
        if not len(pending := np.flatnonzero(energies_after > energies_before)):
            break
    # An earlier estimate may be better than the spline's. It stays if it is a fixed landmark, and
    # otherwise keeps its offset from the spline, so that it moves with its neighbours.
    rows = [specimen.row for specimen in batch]
    is_semilandmark = np.logical_or(*find_semilandmarks(sample.scheme))
    shifts = np.where(is_semilandmark[:, None], points - [specimen.filled for specimen in batch], 0)
    points = np.where(
        sample.estimated_mask[rows, :, None], sample.coordinates[rows] + shifts, points
    )
    return [
        SlidSpecimen(
            points[index],
            specimen.is_free,
            specimen.is_projected,
            specimen.off_scan_count,
            float(energies_before[index]),
            float(energies_after[index]),
            bool(converged[index]),
        )
        for index, specimen in enumerate(batch)
    ]


def _find_unplaced(sample: Sample, row: int) -> BoolArray:
    """Return the missing landmarks of specimen `row`, except those that the user has masked."""
    is_unplaced: BoolArray = sample.status[row] == Status.MISSING
    if sample.masked_coordinates is not None:
        is_unplaced &= np.isnan(sample.masked_coordinates[row, :, 0])
    return is_unplaced


def _build_constraints(
    scheme: Scheme, batch: Sequence[PreparedSpecimen], initial_spacing: FloatArray
) -> list[SlidingConstraint]:
    first, points = batch[0], np.array([specimen.start for specimen in batch])
    is_free, is_projected, projector = first.is_free, first.is_projected, first.projector
    on_curve, on_surface = find_semilandmarks(scheme)
    constraints: list[SlidingConstraint] = []
    if is_free.any():
        constraints.append(FreeConstraint(np.flatnonzero(is_free), points))
    is_sliding = on_curve & ~is_free
    constraints += [
        CurveConstraint(curve, is_sliding, points, initial_spacing) for curve in first.curves
    ]
    if projector is not None and len(rows := np.flatnonzero(on_surface & is_projected)):
        constraints.append(MeshConstraint(rows, points, projector))
    if len(rows := np.flatnonzero(on_surface & ~is_projected & ~is_free)):
        neighbors = on_surface & ~is_free
        if neighbors.sum() < _MIN_QUADRIC_POINTS:
            neighbors = ~is_free
        constraints.append(QuadricConstraint(rows, points, points[:, neighbors]))
    return constraints
