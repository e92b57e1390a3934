"""Completing a damaged specimen's surface from a reference, or from its own mirror image."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Pair
from morpho_core.reconstruction.completion.result import Reconstruction
from morpho_core.reconstruction.estimators.requirements import reorder_reference

from .mirror_landmarks import pair_mirror_landmarks
from .patch import GapFilling, fill_gap
from .result import SurfaceCompletion, SurfaceCompletionSettings
from .specimen import build_specimen, validate_scan

# The residual of a poor reference, as a fraction of the surface's RMS radius.
_POOR_FIT_RESIDUAL = 0.07


def complete_surface(
    mesh: Mesh,
    landmarks: Sample | ArrayLike,
    reference_mesh: Mesh | None = None,
    reference_landmarks: Sample | ArrayLike | None = None,
    *,
    pairs: Iterable[Pair] | None = None,
) -> SurfaceCompletion:
    """Fill the gaps in a damaged scan from a reference, or from its own mirror image.

    Parameters
    ----------
    mesh : Mesh
        The damaged scan. None of its vertices is moved.
    landmarks : Sample or array_like of shape (landmarks, 3)
        Its landmarks, in the frame and unit of `mesh`. NaN where missing.
    reference_mesh : Mesh, optional
        A complete scan of either side, in any pose and unit. By default, the mirror image.
    reference_landmarks : Sample or array_like of shape (landmarks, 3), optional
        The same landmarks on `reference_mesh`, and required with it.
    pairs : iterable of (int, int), optional
        Left and right indices for the mirror image. By default they are detected.

    Returns
    -------
    SurfaceCompletion
        With the meshes `patch` and `joined`. The patch has no faces if there is no gap.
    """
    specimen = build_specimen(landmarks, mesh)
    if pairs is not None:
        index_pairs = tuple((int(left), int(right)) for left, right in pairs)
        specimen = replace(specimen, scheme=replace(specimen.scheme, pairs=index_pairs))
    if (reference_landmarks is None) != (reference_mesh is None):
        raise MorphoError("Give the reference's mesh and its landmarks, or neither.")
    reference = None
    if reference_landmarks is not None:
        reference = build_specimen(reference_landmarks, reference_mesh, "the reference")
    return complete_specimen(specimen, reference, SurfaceCompletionSettings(mirror=False))


def complete_specimen(
    damaged: Sample,
    reference: Sample | None,
    settings: SurfaceCompletionSettings,
    progress: Progress = SILENT,
    estimates: Reconstruction | None = None,
) -> SurfaceCompletion:
    """Complete the one specimen of `damaged`. `estimates` may supply its missing landmarks."""
    inputs = get_fingerprints(damaged=damaged, reference=reference, estimates=estimates)
    mesh = _validate_digitised_scan(damaged)
    if estimates is not None:
        if (row := find_estimated_row(estimates, damaged)) is None:
            raise MorphoError(f"These estimates are not those of {damaged.names[0]} as it is now.")
        damaged = estimates.sample.select(row).with_mesh(0, damaged.meshes[0])
    points, estimated = damaged.coordinates[0], ~damaged.preserved_mask[0]
    reference_mesh, reference_name = None, ""
    # A specimen can fill its own gap only from the other side.
    if settings.mirror or reference is None or is_same_scan(reference.meshes[0], mesh):
        points, reference_points = pair_mirror_landmarks(damaged)
        estimated = np.append(estimated, np.ones(len(points) - len(estimated), bool))
    else:
        reference_mesh, reference_name = _validate_digitised_scan(reference), reference.names[0]
        if reference.landmark_count != damaged.landmark_count:
            raise MorphoError(
                f"{damaged.names[0]} has {format_count(damaged.landmark_count, 'landmark')}, but "
                f"{reference_name} has {reference.landmark_count}. Both need the same landmarks "
                "in the same order, the lost ones marked missing."
            )
        # The reference's own estimates need not lie on its scan.
        reference = reorder_reference(damaged.scheme, reference.without_estimates())
        reference_points = reference.coordinates[0]
    shared = ~np.isnan(points + reference_points)[:, 0]
    preserved = shared & ~estimated
    if min(map(count_spanned_dimensions, (points[preserved], reference_points[preserved]))) < 2:
        raise MorphoError(
            f"{damaged.names[0]} shares {format_count(int(preserved.sum()), 'landmark')} with "
            f"{reference_name or 'its mirror image'}. Place at least three on the preserved bone "
            "of both, not along one line."
        )
    filling = fill_gap(mesh, points, estimated, reference_mesh, reference_points, progress)
    if filling is None:
        raise MorphoError(
            f"{reference_name or 'Its mirror image'} cannot be fitted to {damaged.names[0]}. "
            "Check that they are the same bone, and that their landmarks are in the same order."
        )
    return SurfaceCompletion(
        settings=settings.model_copy(update={"mirror": not reference_name}),
        inputs=inputs,
        warnings=_list_warnings(filling, mirrored=not reference_name),
        specimen=damaged,
        reference_name=reference_name,
        landmarks_used=int(shared.sum()),
        estimates_used=int((shared & estimated).sum()),
        filling=filling,
    )


def find_estimated_row(estimates: Reconstruction, damaged: Sample) -> int | None:
    """Return the row of `estimates` that completes the same preserved landmarks as `damaged`."""
    if damaged.names[0] not in estimates.sample.names:
        return None
    row = estimates.sample.index(damaged.names[0])
    actual = estimates.sample.select(row).without_estimates().coordinates
    is_same = np.array_equal(actual, damaged.without_estimates().coordinates, equal_nan=True)
    return row if is_same and estimates.estimated_mask[row].any() else None


def is_same_scan(first: Mesh | None, second: Mesh) -> bool:
    return (
        first is not None
        and np.array_equal(first.faces, second.faces)
        and np.array_equal(first.vertices, second.vertices, equal_nan=True)
    )


def _validate_digitised_scan(specimen: Sample) -> Mesh:
    if specimen.meshes[0] is None or specimen.dimensions != 3 or not specimen.landmark_count:
        raise MorphoError(f"{specimen.names[0]} needs both a scan and 3D landmarks on it.")
    return validate_scan(specimen)


def _list_warnings(filling: GapFilling, mirrored: bool) -> tuple[str, ...]:
    warnings = []
    if filling.landmark_residual > _POOR_FIT_RESIDUAL * filling.radius:
        warnings.append(
            "The reference differs much from the preserved bone, so the patch is doubtful. Check "
            "the landmarks, or choose a closer reference."
        )
    if mirrored and filling.ends_at_boundary:
        warnings.append(
            "Where both sides are missing, the gap stays open. To close it, use the result as a "
            "sample and complete that from another specimen."
        )
    if filling.over_fracture:
        warnings.append(
            "The scan is closed beneath the patch, so the joined surface omits what was taken for "
            "the face of the break. Check it, or brush that face out and run again."
        )
    return tuple(warnings)
