"""Automatic placement of an assembly's loose pieces against its placed ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.reconstruction.estimators.reference_set import ReferenceSet
from morpho_core.shape_models.building import build_shape_model
from morpho_core.shape_models.model import ShapeModel

from .anatomy.landmark_placement import place_by_landmarks
from .anatomy.mirror_placement import place_on_mirror_image
from .anatomy.surface_placement import place_on_model
from .editing import group_pieces, list_bodies, list_movable, move_pieces
from .fractures.contact_surface import ContactSurface, merge_surfaces, repair_surface
from .fractures.joining import compute_snap_range, join_bodies, snap_body
from .fractures.search import SearchRange
from .piece import Method
from .placement import Placement
from .result import Assembly, average_landmarks, concatenate_meshes
from .transforms import transform_mesh

Reference = ShapeModel | Sample | Literal["mirror"]
Bodies = Sequence[Sequence[int]]

# How many of the largest unplaced bodies are tried as the start of a separate group.
_MAX_GROUP_SEED_COUNT = 3
# After placement by anatomy, a join is sought within this angle and this many expected errors.
_CLOSING_ANGLE = 12.0
_CLOSING_ERROR_COUNT = 4.0
_FRACTURE_REFERENCE = "the fracture faces"


def snap_pieces(
    assembly: Assembly, indices: Sequence[int], progress: Progress = SILENT
) -> Assembly:
    """Move the pieces at `indices`, as one body, to the nearest fit with the placed pieces."""
    body = list_movable(assembly, indices)
    others = np.setdiff1d(np.flatnonzero(assembly.placed_mask), body).tolist()
    if not others:
        raise MorphoError("No other piece is placed, so there is nothing to snap to.")
    placement = snap_body(_pose_surface(assembly, body), _pose_surface(assembly, others), progress)
    if placement.transform is None:
        names = format_list(assembly.pieces[index].name for index in body)
        raise MorphoError(
            f"No fracture face fits {names} near here. Move it closer, and try again."
        )
    return move_pieces(assembly, body, placement.transform, "fracture", placement.expected_error)


def snap_loose_pieces(assembly: Assembly, progress: Progress = SILENT) -> Assembly:
    """Join each loose piece near where it lies. Those that fit nothing there stay as they are."""
    placed, bodies = _partition_pieces(assembly)
    whole = _pose_surface(assembly, range(len(assembly.pieces)))
    ranges = [compute_snap_range(whole)] * len(bodies)
    return _join_nearby(assembly, placed, bodies, ranges, progress)


def match_fractures(assembly: Assembly, progress: Progress = SILENT) -> Assembly:
    """Join the loose pieces to the placed ones from any pose, or else to each other as groups."""
    assembly = _join_loose(assembly, progress.create_subrange(0, 0.75))
    grouped = assembly
    tried: set[int] = set()
    for _ in progress.create_subrange(0.75, 0.95).track_items(range(_MAX_GROUP_SEED_COUNT)):
        unplaced = np.flatnonzero(~grouped.placed_mask).tolist()
        bodies = list_bodies(grouped, [index for index in unplaced if index not in tried])
        if len(bodies) < 2:
            break
        bodies.sort(key=lambda body: -sum(len(grouped.surfaces[index].points) for index in body))
        grouped, members = _group_with_seed(
            grouped, bodies, replace(progress, report=SILENT.report)
        )
        tried.update(members)
    if grouped is not assembly:
        return _join_loose(grouped, progress.create_subrange(0.95, 1))
    return assembly


def place_by_anatomy(
    assembly: Assembly, reference: Reference, use_fractures: bool, progress: Progress = SILENT
) -> Assembly:
    """Place the loose pieces on `reference`. With `use_fractures`, then close their joins."""
    placed, bodies = _partition_pieces(assembly)
    step = progress.create_subrange(0, 0.6 if use_fractures else 1)
    method: Method
    if isinstance(reference, Sample) and uses_landmarks(assembly, reference):
        method = "landmarks"
        placements, description, warnings = _place_by_landmarks(
            assembly, [placed, *bodies], reference, step
        )
        assembly = replace(assembly, warnings=tuple(dict.fromkeys([*assembly.warnings, *warnings])))
    else:
        meshes = [_pose_mesh(assembly, body) for body in (placed, *bodies)]
        if isinstance(reference, str):
            method, description = "mirror", "the mirror image"
            placements = place_on_mirror_image(meshes, step)
        else:
            model = _get_model(reference, step.create_subrange(0, 0.3))
            method, description = "surface", _describe_model(model)
            placements = place_on_model(meshes, model, step.create_subrange(0.3, 1))
    assembly = _apply_placements(assembly, bodies, placements, method, description)
    if not use_fractures:
        return assembly
    bodies = [body for body in bodies if assembly.pieces[body[0]].is_placed]
    errors, length_scale = assembly.expected_errors, assembly.surfaces[0].length_scale
    ranges = [
        SearchRange(_CLOSING_ANGLE, _CLOSING_ERROR_COUNT * errors[body[0]] + length_scale)
        for body in bodies
    ]
    return _join_nearby(assembly, placed, bodies, ranges, progress.create_subrange(0.6, 1))


def uses_landmarks(assembly: Assembly, reference: Sample) -> bool:
    """Return whether the landmarks of `reference` are used, rather than its scans."""
    has_landmarks = bool(len(assembly.scheme) and reference.landmark_count)
    scan_count = sum(mesh is not None for mesh in reference.meshes)
    return not scan_count or (has_landmarks and 2 * scan_count < len(reference))


def _partition_pieces(assembly: Assembly) -> tuple[list[int], list[list[int]]]:
    """Return the pieces that stay, and the bodies of which every piece is loose."""
    bodies = list_bodies(assembly, range(len(assembly.pieces)))
    loose = [body for body in bodies if all(assembly.pieces[index].is_loose for index in body)]
    placed = [
        index
        for body in bodies
        for index in body
        if body not in loose
        and assembly.pieces[index].is_placed
        # A mirrored copy is no evidence.
        and not assembly.pieces[index].is_mirrored
    ]
    if not placed:
        raise MorphoError("No piece is placed yet. Move one into position first.")
    if not loose:
        raise MorphoError("Every piece is placed. Set aside those that should be placed again.")
    return placed, loose


def _pose_surface(assembly: Assembly, indices: Sequence[int]) -> ContactSurface:
    return merge_surfaces(
        [assembly.surfaces[i].apply_transform(assembly.pieces[i].transform) for i in indices]
    )


def _pose_mesh(assembly: Assembly, indices: Sequence[int]) -> Mesh:
    pieces = map(assembly.pieces.__getitem__, indices)
    return concatenate_meshes(
        [transform_mesh(piece.transform, repair_surface(piece.mesh).mesh) for piece in pieces]
    )


def _join_loose(assembly: Assembly, progress: Progress) -> Assembly:
    placed, bodies = _partition_pieces(assembly)
    surfaces = [_pose_surface(assembly, body) for body in bodies]
    placements = join_bodies(_pose_surface(assembly, placed), surfaces, None, progress)
    return _apply_placements(assembly, bodies, placements, "fracture", _FRACTURE_REFERENCE)


def _join_nearby(
    assembly: Assembly,
    placed: Sequence[int],
    bodies: Bodies,
    ranges: Sequence[SearchRange],
    progress: Progress,
) -> Assembly:
    surfaces = [_pose_surface(assembly, body) for body in bodies]
    placements = join_bodies(_pose_surface(assembly, placed), surfaces, ranges, progress)
    joined = [row for row, placement in enumerate(placements) if placement.transform is not None]
    return _apply_placements(
        assembly,
        [bodies[row] for row in joined],
        [placements[row] for row in joined],
        "fracture",
        "",
    )


def _group_with_seed(
    assembly: Assembly, bodies: Bodies, progress: Progress
) -> tuple[Assembly, list[int]]:
    """Group the first of the unplaced `bodies` with those that join it, and return its pieces."""
    seed, *surfaces = (_pose_surface(assembly, body) for body in bodies)
    members = list(bodies[0])
    for body, placement in zip(
        bodies[1:], join_bodies(seed, surfaces, None, progress), strict=True
    ):
        if placement.transform is not None:
            assembly = move_pieces(assembly, body, placement.transform, "unplaced")
            members += body
    if len(members) > len(bodies[0]):
        assembly = group_pieces(assembly, members, True)
        pieces = assembly.pieces
        assembly = assembly.replace_pieces({i: pieces[i].without_candidates() for i in members})
    return assembly, members


def _apply_placements(
    assembly: Assembly,
    bodies: Bodies,
    placements: Sequence[Placement],
    method: Method,
    reference: str,
) -> Assembly:
    """Record `placements`. An unplaced piece keeps candidates that another reference gave it."""
    changes = {}
    for body, placement in zip(bodies, placements, strict=True):
        for index in body:
            piece = assembly.pieces[index]
            if placement.transform is not None:
                # A join keeps the reference that first brought the piece near.
                label = piece.reference * piece.is_placed if method == "fracture" else reference
                error = placement.expected_error
                changes[index] = piece.apply_motion(placement.transform, method, error, label)
            elif method != "fracture" or piece.reference == reference or not len(piece.candidates):
                changes[index] = replace(
                    piece,
                    method="unplaced",
                    reference=reference,
                    reason=placement.reason,
                    candidates=placement.candidates @ piece.transform,
                    supports=placement.supports,
                )
    return assembly.replace_pieces(changes)


def _place_by_landmarks(
    assembly: Assembly, bodies: Bodies, reference: Sample, progress: Progress
) -> tuple[list[Placement], str, list[str]]:
    """Return the placements, a description of the references used, and warnings."""
    if not len(assembly.scheme):
        raise MorphoError(
            "The reference has landmarks but no scan, and the pieces have no landmarks. Digitise "
            "the reference's landmarks on them, or choose a reference scan."
        )
    landmarks = [average_landmarks([assembly.pieces[index] for index in body]) for body in bodies]
    subject = Sample(landmarks[0][None], ("the placed pieces",), assembly.scheme)
    references = ReferenceSet(reference, subject)
    indices = np.flatnonzero(~references.find_matches(subject, 0))
    if not len(indices):
        raise MorphoError("The reference holds only this same individual. Add other specimens.")
    prior = references.aligned.select_specimens(indices).prior
    probes = [_pose_mesh(assembly, body).vertices for body in bodies]
    probes = [vertices[:: 1 + len(vertices) // 500] for vertices in probes]
    placements = place_by_landmarks(landmarks, probes, prior, progress)
    return placements, format_count(len(indices), "reference specimen"), references.warnings


def _get_model(reference: ShapeModel | Sample, progress: Progress) -> ShapeModel:
    if isinstance(reference, ShapeModel):
        return reference
    scans = reference.select([mesh is not None for mesh in reference.meshes])
    return build_shape_model(scans, progress=progress)


def _describe_model(model: ShapeModel) -> str:
    if len(model.names) == 1:
        return f"the scan of {model.names[0]}"
    return f"a shape model of {format_count(len(model.names), 'scan')}"
