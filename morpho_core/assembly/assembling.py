"""Assembling the fragments of one specimen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, as_sample
from morpho_core.shape_models.model import ShapeModel
from morpho_core.surfaces.geometry.mesh_geometry import compute_face_areas

from . import automatic
from .anatomy.landmark_placement import can_determine_pose
from .editing import check_piece_count
from .fractures.contact_surface import repair_surface, sample_surfaces
from .piece import Piece
from .result import Assembly
from .settings import AssemblySettings

# A landmark is on a piece if it is within this fraction of √area of all pieces.
_MAX_LANDMARK_DISTANCE = 0.03


def assemble_fragments(
    meshes: Sample | Sequence[Mesh],
    model: ShapeModel | Sample | Mesh | None = None,
    *,
    landmarks: Sample | ArrayLike | None = None,
    progress: Progress = SILENT,
    **settings: Any,
) -> Assembly:
    """Put the fragments of one specimen together, by their fracture faces and by anatomy.

    Parameters
    ----------
    meshes : Sample or sequence of Mesh
        From 1 to 60 pieces in one unit, each in any pose. In a sample, each may have landmarks.
    model : ShapeModel, Mesh or Sample, optional
        A shape model, one reference scan, a sample of whole scans, or a sample of landmarks. By
        default, only pieces whose fracture faces fit are placed.
    landmarks : Sample or array_like of shape (landmarks, 3), optional
        One configuration for all pieces as they lie. Each landmark goes to the nearest piece.
    progress : Progress, optional
        Reports progress and signals cancellation. By default it does neither.
    **settings
        `method`: "auto" (the default), "mirror", "snap" or "manual"; and `use_fractures`, which
        is true by default.

    Returns
    -------
    Assembly
        With `transforms` of shape (pieces, 4, 4). Check `placed_mask`: an ambiguous piece is left
        unplaced.
    """
    fragments = meshes if isinstance(meshes, Sample) else Sample(meshes=tuple(meshes))
    return assemble_sample(
        fragments,
        Sample(meshes=(model,)) if isinstance(model, Mesh) else model,
        None if landmarks is None else as_sample(landmarks),
        AssemblySettings.from_values(**settings),
        progress,
    )


def assemble_sample(
    fragments: Sample,
    reference: ShapeModel | Sample | None,
    landmarks: Sample | None,
    settings: AssemblySettings,
    progress: Progress = SILENT,
) -> Assembly:
    if settings.method != "auto":
        reference = None
    elif reference is None and not settings.use_fractures:
        raise MorphoError("Without fracture faces, the pieces need a reference. Choose one.")
    assembly = _create_assembly(fragments, landmarks, settings, progress.create_subrange(0, 0.02))
    role = "model" if isinstance(reference, ShapeModel) else "reference"
    inputs = get_fingerprints(fragments=fragments, landmarks=landmarks, **{role: reference})
    assembly = _fix_largest_piece(replace(assembly, inputs=inputs), reference)
    if settings.method == "manual" or len(assembly.pieces) == 1:
        return assembly
    if settings.use_fractures or settings.method == "snap":
        # This fills the cache behind `assembly.surfaces`, which cannot be cancelled.
        sample_surfaces(
            [piece.mesh for piece in assembly.pieces], progress.create_subrange(0.02, 0.05)
        )
    if settings.method == "snap":
        return automatic.snap_loose_pieces(assembly, progress.create_subrange(0.05, 1))
    first_step, last_step = progress.create_subrange(0.05, 0.7), progress.create_subrange(0.7, 1)
    if reference is not None:
        assembly = automatic.place_by_anatomy(
            assembly, reference, settings.use_fractures, first_step
        )
        if settings.use_fractures and not assembly.placed_mask.all():
            assembly = automatic.match_fractures(assembly, last_step)
        return assembly
    if settings.use_fractures:
        step = first_step if settings.method == "mirror" else progress.create_subrange(0.05, 1)
        assembly = automatic.match_fractures(assembly, step)
    if settings.method == "mirror" and any(piece.is_loose for piece in assembly.pieces):
        assembly = automatic.place_by_anatomy(assembly, "mirror", settings.use_fractures, last_step)
    return assembly


def _create_assembly(
    fragments: Sample, landmarks: Sample | None, settings: AssemblySettings, progress: Progress
) -> Assembly:
    check_piece_count(len(fragments))
    meshes = [mesh for mesh in fragments.meshes if mesh is not None]
    if not meshes or len(meshes) < len(fragments):
        names = [
            name for name, mesh in zip(fragments.names, fragments.meshes, strict=True) if not mesh
        ]
        raise MorphoError(f"Every piece needs a scan. Without one: {format_list(names) or 'all'}.")
    units = sorted({fragments.unit, *(mesh.unit for mesh in meshes)} - {""})
    if len(units) > 1:
        raise MorphoError(f"The pieces are in {format_list(units)}. Convert them to one unit.")
    for mesh in progress.track_items(meshes, "Examining the pieces"):
        repair_surface(mesh)
    digitised = fragments if landmarks is None else landmarks
    if digitised.dimensions != 3:
        raise MorphoError("The pieces' landmarks have 2 coordinates; expected 3.")
    coordinates, status = digitised.without_estimates().coordinates, digitised.status
    if landmarks is not None:
        if len(landmarks) != 1:
            count = format_count(len(landmarks), "specimen")
            raise MorphoError(f"The landmarks are of {count}; expected one, for all pieces.")
        coordinates = _assign_landmarks(coordinates[0], landmarks, meshes)
        status = status.repeat(len(meshes), axis=0)
    return Assembly(
        settings=settings,
        inputs={},
        pieces=tuple(map(Piece, fragments.names, meshes, coordinates, status, strict=True)),
        scheme=digitised.scheme,
        unit=next(iter(units), ""),
        frame=fragments.frame,
    )


def _assign_landmarks(points: FloatArray, landmarks: Sample, meshes: Sequence[Mesh]) -> FloatArray:
    """Return (pieces, landmarks, 3): each of `points` on the nearest piece, and NaN on the rest."""
    distances = np.array([repair_surface(mesh).locator(points).distances for mesh in meshes])
    size = np.sqrt(sum(compute_face_areas(repair_surface(mesh).mesh).sum() for mesh in meshes))
    if len(far := np.flatnonzero(distances.min(axis=0) > _MAX_LANDMARK_DISTANCE * size)):
        names = format_list(landmarks.scheme.names[index] for index in far)
        raise MorphoError(
            f"These landmarks lie on none of the pieces: {names}. Check that landmarks and scans "
            "have the same unit and the same frame (RAS or LPS)."
        )
    is_nearest = np.arange(len(meshes))[:, None] == distances.argmin(axis=0)
    return np.where(is_nearest[..., None], points, np.nan)


def _fix_largest_piece(assembly: Assembly, reference: ShapeModel | Sample | None) -> Assembly:
    needs_landmarks = isinstance(reference, Sample) and automatic.uses_landmarks(
        assembly, reference
    )
    ranks = [
        (
            needs_landmarks and can_determine_pose(piece.landmarks),
            compute_face_areas(repair_surface(piece.mesh).mesh).sum(),
        )
        for piece in assembly.pieces
    ]
    index = ranks.index(max(ranks))
    fixed = replace(assembly.pieces[index], method="fixed", expected_error=0.0)
    return assembly.replace_pieces({index: fixed})
