"""Adding curve and surface semilandmarks to a sample, from the scan of one specimen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.landmarks.editing import insert_landmarks
from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.landmarks.symmetry import compute_midline_normal, find_pairs, renumber_partners
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Pair, get_partner_indices
from morpho_core.reconstruction.adjustment.sliding import MAX_LANDMARKS
from morpho_core.surfaces.geometry.mesh_geometry import compute_lengths

from .spacing import choose_even_points, sample_candidates
from .tracing import SurfaceTracer, resample_path

# A curve within this distance of its own mirror image is on the midline. A fraction of the size.
_MIDLINE_TOLERANCE = 0.06


def add_curve_semilandmarks(
    sample: Sample,
    specimen: int,
    waypoints: ArrayLike,
    *,
    point_count: int = 10,
    closed: bool = False,
    symmetric: bool = False,
) -> Sample:
    """Add a curve of evenly spaced semilandmarks, along the scan of one specimen.

    Parameters
    ----------
    sample : Sample
        Scans, with any landmarks or none.
    specimen : int
        The index of the specimen to draw on.
    waypoints : array_like of shape (points, 3)
        Points that the curve passes through, in order. An end that is an existing landmark's
        position uses that landmark, and any other end becomes a new fixed landmark.
    point_count : int, default 10
        The number of semilandmarks between the ends.
    closed : bool, default False
        Whether the curve returns to its first point.
    symmetric : bool, default False
        Whether to add and pair the curve's counterpart on the other side, unless it is on the
        midline. This needs paired landmarks on the specimen.

    Returns
    -------
    Sample
        With the new points in `scheme.curves`. They are missing on the other specimens, until
        `transfer_landmarks` places them.
    """
    builder = _SchemeBuilder(sample, specimen, point_count, symmetric)
    points = _parse_points(waypoints, 3 if closed else 2)
    points = np.vstack([points, points[:1]]) if closed else points
    path = builder.tracer.trace_path(points)
    inner_points = builder.tracer.project_points(resample_path(path, point_count + 2)[1:-1])
    positions = np.vstack([points[0], inner_points, points[-1]])
    names = ["start", *map(str, range(1, point_count + 1)), "end"]
    name = builder.make_unique_name("Curve")
    curve = builder.add_points(positions, [f"{name}.{suffix}" for suffix in names])
    curves = [curve]
    if symmetric and not builder.is_on_midline(positions):
        curves.append(builder.add_counterparts(curve))
    return builder.build_sample(curves=curves)


def add_surface_semilandmarks(
    sample: Sample,
    specimen: int,
    outline: ArrayLike | None = None,
    *,
    point_count: int = 100,
    symmetric: bool = False,
) -> Sample:
    """Fill a patch of one specimen's scan evenly with surface semilandmarks.

    Parameters
    ----------
    sample : Sample
        Scans, with any landmarks or none. The new points keep their distance from existing ones.
    specimen : int
        The index of the specimen to draw on.
    outline : array_like of shape (points, 3), optional
        Points round the patch, in order. By default the whole scan is filled, including any inner
        surface.
    point_count : int, default 100
        The number of semilandmarks, on both sides together.
    symmetric : bool, default False
        Whether to fill the side that holds most of the patch, and pair each point with its
        counterpart on the other. This needs paired landmarks on the specimen.

    Returns
    -------
    Sample
        With the new points in `scheme.surface_points`. They are missing on the other specimens,
        until `transfer_landmarks` places them.
    """
    builder = _SchemeBuilder(sample, specimen, point_count, symmetric)
    tracer = builder.tracer
    face_mask = np.ones(len(tracer.mesh.faces), bool)
    if outline is not None:
        face_mask = tracer.find_enclosed_faces(_parse_points(outline, 3))
    candidates = sample_candidates(tracer.mesh, face_mask, point_count)
    if symmetric:
        offsets = builder.compute_midline_offsets(candidates)
        candidates = candidates[offsets * np.median(offsets) >= 0]
        point_count = max(1, point_count // 2)
    points = choose_even_points(candidates, point_count, builder.preserved_points)
    name = builder.make_unique_name("Patch")
    indices = builder.add_points(points, [f"{name}.{index + 1}" for index in range(point_count)])
    if symmetric:
        indices += builder.add_counterparts(indices)
    return builder.build_sample(surface_points=indices)


def find_specimen_pairs(sample: Sample, specimen: int) -> tuple[Pair, ...]:
    """Return the scheme's pairs or, if it states none, those of a complete specimen's shape."""
    if sample.scheme.pairs is not None:
        return sample.scheme.pairs
    if not sample.landmark_count or sample.missing[specimen].any():
        return ()
    return find_pairs(sample.coordinates[specimen], sample.scheme.names)


# The window traces on one scan at every click.
@lru_cache(maxsize=1)
def _get_tracer(mesh: Mesh) -> SurfaceTracer:
    return SurfaceTracer(mesh)


def _parse_points(values: ArrayLike, min_count: int) -> FloatArray:
    points = np.array(values, np.float64)
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise MorphoError(f"The points have shape {points.shape}; expected finite (points, 3).")
    if len(np.unique(points, axis=0)) < min_count:
        raise MorphoError(f"Give at least {min_count} different points on the scan.")
    return points


class _SchemeBuilder:
    """Collects new landmarks of one specimen, and their partners."""

    def __init__(self, sample: Sample, specimen: int, point_count: int, symmetric: bool) -> None:
        mesh = sample.meshes[specimen]
        if mesh is None or sample.dimensions != 3:
            raise MorphoError(f"{sample.names[specimen]} has no scan to draw on.")
        if not 1 <= point_count <= (max_count := MAX_LANDMARKS - sample.landmark_count):
            raise MorphoError(f"point_count is {point_count:,}; expected 1 to {max_count:,}.")
        self.tracer = _get_tracer(mesh)
        self._sample, self._specimen, self._symmetric = sample, specimen, symmetric
        self._points = list(sample.coordinates[specimen])
        self._names = list(sample.scheme.names)
        self._size = float(np.sqrt(mesh.vertices.var(axis=0).sum()))
        used_mask = sample.preserved_mask[specimen]
        self.preserved_points = sample.coordinates[specimen, used_mask]
        if not symmetric:
            return
        self._pairs = list(find_specimen_pairs(sample, specimen))
        partners = get_partner_indices(self._pairs, sample.landmark_count)
        used_mask = used_mask & used_mask[partners]
        self._knots = sample.coordinates[specimen, used_mask]
        self._knot_partners = renumber_partners(partners, used_mask)
        if len(self._knots) < 5 or (self._knot_partners == np.arange(len(self._knots))).all():
            raise MorphoError(
                "Both sides need at least five landmarks on this specimen, some of them paired. "
                "Digitise and pair them first, or draw one side alone."
            )
        # A spline to the relabelled landmarks follows the specimen's own asymmetry.
        self._reflect = ThinPlateSpline(self._knots, self._knots[self._knot_partners])

    def make_unique_name(self, prefix: str) -> str:
        stems = {name.partition(".")[0] for name in self._names}
        return next(name for number in count(1) if (name := f"{prefix} {number}") not in stems)

    def compute_midline_offsets(self, points: FloatArray) -> FloatArray:
        normal = compute_midline_normal(self._knots, self._knot_partners)
        return np.asarray((points - self._knots.mean(axis=0)) @ normal)

    def is_on_midline(self, points: FloatArray) -> bool:
        distances = compute_lengths(self._reflect(points) - points)
        return bool(distances.mean() < _MIDLINE_TOLERANCE * self._size)

    def add_points(self, points: FloatArray, names: Sequence[str]) -> list[int]:
        """Return each point's index. The first and last reuse a landmark at the same position."""
        indices = []
        for index, (point, name) in enumerate(zip(points, names, strict=True)):
            matches = []
            if index in (0, len(points) - 1) and self._points:
                distances = compute_lengths(np.array(self._points) - point)
                matches = np.flatnonzero(distances < 1e-6 * self._size).tolist()
            indices.append(matches[0] if matches else len(self._points))
            if not matches:
                self._points.append(point)
                self._names.append(name)
        return indices

    def add_counterparts(self, indices: Sequence[int]) -> list[int]:
        """Return the partner of each of `indices`, adding those of the new landmarks."""
        partners = get_partner_indices(self._pairs, len(self._points))
        new_indices = [i for i in dict.fromkeys(indices) if i >= self._sample.landmark_count]
        points = np.array(self._points)[new_indices]
        counterparts = self.tracer.project_points(self._reflect(points))
        for index, counterpart in zip(new_indices, counterparts, strict=True):
            partners[index] = len(self._points)
            self._pairs.append((index, len(self._points)))
            self._points.append(counterpart)
            self._names.append(f"{self._names[index]} opposite")
        return [int(partner) for partner in partners[list(indices)]]

    def build_sample(
        self, curves: Sequence[Sequence[int]] = (), surface_points: Sequence[int] = ()
    ) -> Sample:
        old_count, old_scheme = self._sample.landmark_count, self._sample.scheme
        sample = insert_landmarks(self._sample, self._names[old_count:])
        coordinates, status = sample.coordinates.copy(), sample.status.copy()
        coordinates[self._specimen] = self._points
        status[self._specimen, old_count:] = Status.OBSERVED
        # An unpaired landmark counts as a midline one, which these may not be.
        pairs = () if old_scheme.pairs == () else None
        scheme = replace(
            sample.scheme,
            pairs=tuple(self._pairs) if self._symmetric else pairs,
            curves=(*old_scheme.curves, *map(tuple, curves)),
            surface_points=(*old_scheme.surface_points, *surface_points),
        )
        return replace(sample, coordinates=coordinates, status=status, scheme=scheme)
