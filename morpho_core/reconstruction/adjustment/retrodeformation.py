"""Undoing a specimen's distortion by restoring its bilateral symmetry."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.landmarks.procrustes import count_spanned_dimensions, fit_similarity, gpa
from morpho_core.landmarks.spline import ThinPlateSpline
from morpho_core.landmarks.symmetry import find_pairs, find_pairs_by_name, renumber_partners
from morpho_core.landmarks.unshearing import (
    compute_asymmetry,
    find_pairs_under_shear,
    fit_shear_correction,
    remove_bending,
)
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.model.scheme import Pair, get_partner_indices
from morpho_core.reconstruction.estimators.requirements import (
    merge_schemes,
    select_complete_references,
)

from .result import require_any_success
from .retrodeformation_result import Retrodeformation, RetrodeformationSettings, compute_rms_radius

MAX_LANDMARKS = 2000
_MIN_PAIR_COUNT = 3
# An unpaired landmark is unilateral if its distance from the midline exceeds this multiple of the
# scatter of the pairs' midpoints. The minimum scatter is a fraction of the RMS radius.
_MAX_MIDLINE_DEVIATIONS = 5.0
_MIN_MIDLINE_SCATTER = 0.03
# Asymmetry that bending cannot explain, as a fraction of the RMS radius.
_MAX_ASYMMETRY = 0.6
_VERTEX_BATCH_SIZE = 50_000

type Warp = Callable[[FloatArray], FloatArray]


def retrodeform(
    distorted: Sample | ArrayLike,
    remove: str = "all",
    *,
    mesh: Mesh | None = None,
    pairs: Iterable[Pair] | None = None,
    reference: Sample | ArrayLike | None = None,
) -> Retrodeformation:
    """Restore the bilateral symmetry of each specimen's landmarks and surface.

    Only landmarks on preserved bone determine the warp. Estimated ones follow it.

    Parameters
    ----------
    distorted : Sample or array_like of shape ([specimens,] landmarks, dimensions)
        NaN where missing. Each specimen needs three pairs preserved on both sides.
    remove : {"all", "shear"}, default "all"
        Shear and bending, or uniform shear only.
    mesh : Mesh, optional
        The surface of a single specimen. By default, the sample's own meshes.
    pairs : iterable of (int, int), optional
        Left and right indices. By default they come from the scheme, the names or the shape.
    reference : Sample or array_like of shape (specimens, landmarks, dimensions), optional
        Undistorted specimens, from which the pairs and the natural asymmetry are taken.

    Returns
    -------
    Retrodeformation
        With the restored `sample`, and each specimen's `shear` in degrees.

    Examples
    --------
    >>> import morpho_core as mc
    >>> points = [[-2, 0], [2, 0], [-2, 1], [4, 1], [1, 2], [3, 2]]
    >>> result = mc.retrodeform(points, "shear", pairs=[(0, 1), (2, 3), (4, 5)])
    >>> result.shear.round(1).tolist()
    [45.0]
    """
    sample = as_sample(distorted)
    if mesh is not None:
        sample = replace(sample, meshes=(mesh,))
    if pairs is not None:
        index_pairs = tuple((int(left), int(right)) for left, right in pairs)
        sample = replace(sample, scheme=replace(sample.scheme, pairs=index_pairs))
    reference_sample = None if reference is None else as_sample(reference)
    return retrodeform_sample(
        sample, reference_sample, RetrodeformationSettings.from_values(remove=remove)
    )


@limit_blas_threads()
def retrodeform_sample(
    distorted: Sample,
    reference: Sample | None,
    settings: RetrodeformationSettings,
    progress: Progress = SILENT,
) -> Retrodeformation:
    if not len(distorted) or not 0 < distorted.landmark_count <= MAX_LANDMARKS:
        raise MorphoError(
            f"Retrodeformation needs a specimen with landmarks, at most {MAX_LANDMARKS:,}."
        )
    usable = None if reference is None else select_complete_references(distorted, reference)
    pairs = _resolve_pairs(distorted, usable)
    partner = get_partner_indices(pairs, distorted.landmark_count)
    bilateral = np.ones(len(partner), bool)
    bilateral[[index for index in distorted.scheme.surface_points if partner[index] == index]] = (
        False
    )

    coordinates, meshes = distorted.coordinates.copy(), list(distorted.meshes)
    masked_coordinates = distorted.masked_coordinates
    if masked_coordinates is not None:
        masked_coordinates = masked_coordinates.copy()
    shear = np.full(len(distorted), np.nan)
    before, after = np.full((2, *distorted.status.shape), np.nan)
    failures, warnings = [], []
    for row, name in enumerate(progress.track_items(distorted.names, "Restoring symmetry")):
        points, preserved = distorted.coordinates[row], distorted.preserved_mask[row]
        candidates = preserved & preserved[partner] & bilateral
        try:
            used = _exclude_unilateral(points, partner, candidates)
            used_partner = renumber_partners(partner, used)
            warp, shear[row] = _fit_symmetrizing_warp(
                points[used], used_partner, settings.remove == "all"
            )
        except MorphoError as error:
            failures.append(f"{name} was not retrodeformed. {error}")
            continue
        if len(unilateral := np.flatnonzero(candidates & ~used)):
            landmark_names = format_list(distorted.scheme.names[index] for index in unilateral)
            subject = "it" if len(unilateral) == 1 else "they"
            warnings.append(
                f"{name}: {landmark_names} had no partner and lay off the midline, so {subject} "
                "only followed the other landmarks."
            )
        coordinates[row] = warp(points)
        if masked_coordinates is not None:
            masked_coordinates[row] = warp(masked_coordinates[row])
        if (mesh := meshes[row]) is not None and distorted.dimensions == 3:
            meshes[row] = _warp_mesh(mesh, warp, progress)
        before[row, used] = compute_asymmetry(points[used], used_partner)
        after[row, used] = compute_asymmetry(coordinates[row, used], used_partner).round(9)
    require_any_success(failures, distorted)

    adjusted_rows = np.flatnonzero(np.isfinite(shear))
    # Given these pairs, later analyses would treat unilateral landmarks as midline ones.
    scheme = distorted.scheme
    if bilateral.all() and not warnings:
        scheme = replace(scheme, pairs=pairs)
    reference_asymmetry = None
    if usable is not None:
        used = np.isfinite(before[adjusted_rows]).any(axis=0)
        present = ~distorted.missing[adjusted_rows].all(axis=0)
        reference_asymmetry = _compute_reference_asymmetry(usable, partner, used, present)
    return Retrodeformation(
        settings=settings,
        inputs=get_fingerprints(distorted=distorted, reference=reference),
        warnings=(*failures, *warnings),
        before=distorted,
        sample=replace(
            distorted,
            coordinates=coordinates,
            masked_coordinates=masked_coordinates,
            meshes=tuple(meshes),
            scheme=scheme,
            notes=(*distorted.notes, "Retrodeformed by restoring bilateral symmetry."),
        ),
        adjusted_rows=adjusted_rows,
        shear=shear,
        asymmetry_before=before,
        asymmetry_after=after,
        reference_asymmetry=reference_asymmetry,
    )


def _compute_reference_asymmetry(
    reference: Sample, partner: IntArray, used: BoolArray, present: BoolArray
) -> float:
    """Return the mean asymmetry of the `used` landmarks, over the radius of the `present` ones."""
    used_partner = renumber_partners(partner, used)
    fractions = [
        compute_asymmetry(points[used], used_partner).mean() / compute_rms_radius(points[present])
        for points in reference.coordinates
    ]
    return float(np.mean(fractions))


def _resolve_pairs(distorted: Sample, reference: Sample | None) -> tuple[Pair, ...]:
    scheme = distorted.scheme if reference is None else merge_schemes(distorted, reference)
    pairs = scheme.pairs
    if pairs is None:
        pairs = find_pairs_by_name(scheme.names)
        for sample in (reference, distorted):
            if not pairs and sample is not None and sample.complete.any():
                consensus = gpa(sample.coordinates[sample.complete]).consensus
                if count_spanned_dimensions(consensus) == sample.dimensions:
                    pairs = find_pairs(consensus) or find_pairs_under_shear(consensus)
    if not pairs:
        raise MorphoError(
            "No left and right partners were found among these landmarks. Choose undistorted "
            "specimens as the reference, or give the pairs under Edit ▸ Landmark template."
        )
    return pairs


def _exclude_unilateral(points: FloatArray, partner: IntArray, candidates: BoolArray) -> BoolArray:
    """Return `candidates` without unpaired lateral landmarks, which are not on the midline."""
    identity = np.arange(len(points))
    left = candidates & (partner > identity)
    if (pair_count := int(left.sum())) < _MIN_PAIR_COUNT:
        raise MorphoError(
            f"It has {format_count(pair_count, 'pair')} of landmarks preserved on both sides, and "
            f"its symmetry needs {_MIN_PAIR_COUNT}. Place more."
        )
    midpoints = (points[left] + points[partner[left]]) / 2
    axes = np.linalg.svd(points[left] - midpoints)[2]
    shape = (points - midpoints.mean(axis=0)) @ axes.T / compute_rms_radius(points[candidates])
    shape = np.nan_to_num((shape + shape[partner]) / 2)
    # Regress the lateral coordinate of the pairs' midpoints on the other coordinates.
    lateral, design = shape[:, 0], np.column_stack([np.ones(len(shape)), shape[:, 1:]])
    inverse = np.linalg.inv(design[left].T @ design[left] + 1e-4 * np.eye(design.shape[1]))
    offsets = lateral - design @ inverse @ design[left].T @ lateral[left]
    scatter = max(_MIN_MIDLINE_SCATTER, np.sqrt(np.mean(offsets[left] ** 2)))
    leverage = np.einsum("ka,ab,kb->k", design, inverse, design)
    near = np.abs(offsets) < _MAX_MIDLINE_DEVIATIONS * scatter * np.sqrt(1 + leverage)
    used: BoolArray = candidates & (near | (partner != identity))
    if count_spanned_dimensions(points[used]) < points.shape[1]:
        raise MorphoError(
            "Its paired and midline landmarks lie flat. Place more, away from the others."
        )
    return used


def _fit_symmetrizing_warp(
    points: FloatArray, partner: IntArray, unbend: bool
) -> tuple[Warp, float]:
    """Return the warp, which preserves the specimen's pose, and the angle of shear."""
    center, fit = points.mean(axis=0), fit_shear_correction(points, partner)
    shape: FloatArray = (points - center) @ fit.matrix
    if compute_asymmetry(shape, partner).max() > _MAX_ASYMMETRY * compute_rms_radius(shape):
        raise MorphoError(
            "Its sides differ more than bending explains. Check the pairs, and mark any landmark "
            "on a displaced fragment as distorted."
        )
    if unbend:
        shape = remove_bending(shape, partner, fit.normal)
    to_original_pose = fit_similarity(shape, points, scale=False)
    if unbend:
        return ThinPlateSpline(points, to_original_pose(shape)), fit.angle
    return lambda query_points: to_original_pose((query_points - center) @ fit.matrix), fit.angle


def _warp_mesh(mesh: Mesh, warp: Warp, progress: Progress) -> Mesh:
    vertices = mesh.vertices.copy()
    for start in range(0, len(vertices), _VERTEX_BATCH_SIZE):
        progress.check_cancelled()
        batch = vertices[start : start + _VERTEX_BATCH_SIZE]
        batch[:] = warp(batch)
    return replace(mesh, vertices=vertices)
