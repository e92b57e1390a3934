"""Edits of an assembly by hand. Each returns a new assembly, and changes no scan."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from morpho_core.landmarks.procrustes import count_spanned_dimensions, fit_similarity
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import make_names_unique

from .anatomy.mirror_placement import find_midline_reflection
from .cutting import split_mesh
from .piece import Method, Piece
from .result import Assembly
from .transforms import convert_similarity, create_reflection, create_transform

MAX_PIECES = 60
# The space between pieces that are set aside, as a fraction of the largest extent.
_LAYOUT_MARGIN = 0.06


def check_piece_count(piece_count: int) -> None:
    if piece_count > MAX_PIECES:
        raise MorphoError(
            f"That makes {piece_count:,} pieces; the limit is {MAX_PIECES}. Assemble them in parts."
        )


def expand_groups(assembly: Assembly, indices: Iterable[int]) -> list[int]:
    """Return `indices` and those of the pieces grouped with them, in order."""
    selected = set(indices)
    groups = {assembly.pieces[index].group for index in selected} - {0}
    return [
        index
        for index, piece in enumerate(assembly.pieces)
        if index in selected or piece.group in groups
    ]


def list_movable(assembly: Assembly, indices: Iterable[int]) -> list[int]:
    """Return `expand_groups`, or raise `MorphoError` if any of those pieces is locked."""
    expanded = expand_groups(assembly, indices)
    if locked := [
        assembly.pieces[index].name for index in expanded if assembly.pieces[index].is_locked
    ]:
        raise MorphoError(f"Locked: {format_list(locked)}. Unlock before moving or cutting.")
    return expanded


def move_pieces(
    assembly: Assembly,
    indices: Iterable[int],
    motion: FloatArray,
    method: Method = "manual",
    expected_error: float | None = None,
    reference: str = "",
) -> Assembly:
    """Move the pieces at `indices`, with their groups, by `motion` in the assembly's frame."""
    moved = list_movable(assembly, indices)
    changes = {}
    if any(assembly.pieces[index].is_placed for index in moved):
        # Candidates are relative to the placed pieces.
        changes = dict(enumerate(piece.without_candidates() for piece in assembly.pieces))
    for index in moved:
        piece = assembly.pieces[index]
        changes[index] = piece.apply_motion(motion, method, expected_error, reference)
    return assembly.replace_pieces(changes)


def superimpose_points(
    assembly: Assembly, indices: Iterable[int], sources: FloatArray, targets: FloatArray
) -> Assembly:
    """Move the pieces so that the (n, 3) `sources` on them best fit `targets`."""
    if min(map(count_spanned_dimensions, (sources, targets))) < 2:
        raise MorphoError("The points lie on one line. Choose three that form a triangle.")
    motion = convert_similarity(fit_similarity(sources, targets, scale=False))
    return move_pieces(assembly, indices, motion, "points")


def accept_candidate(assembly: Assembly, index: int, candidate_index: int) -> Assembly:
    """Move a piece to one of its candidates. That choice has no expected error."""
    piece = assembly.pieces[index]
    motion = piece.candidates[candidate_index] @ np.linalg.inv(piece.transform)
    return move_pieces(assembly, [index], motion, "candidate", reference=piece.reference)


def lock_pieces(assembly: Assembly, indices: Iterable[int], is_locked: bool) -> Assembly:
    return assembly.replace_pieces(
        {index: replace(assembly.pieces[index], is_locked=is_locked) for index in indices}
    )


def group_pieces(assembly: Assembly, indices: Iterable[int], is_grouped: bool) -> Assembly:
    """Put the pieces at `indices`, with their groups, in one new group or in none."""
    group = (max(piece.group for piece in assembly.pieces) + 1) * is_grouped
    return assembly.replace_pieces(
        {
            index: replace(assembly.pieces[index], group=group)
            for index in expand_groups(assembly, indices)
        }
    )


def list_bodies(assembly: Assembly, indices: Iterable[int]) -> list[list[int]]:
    """Return the sets of pieces that move as one, for each of `indices`."""
    bodies = dict.fromkeys(tuple(expand_groups(assembly, [index])) for index in indices)
    return list(map(list, bodies))


def set_aside(assembly: Assembly, indices: Iterable[int]) -> Assembly:
    """Mark the pieces at `indices` unplaced, and lay them out in columns beside the others."""
    moved = list_movable(assembly, indices)
    bodies = list_bodies(assembly, moved)
    staying = [index for index in range(len(assembly.pieces)) if index not in moved]
    low, high = _compute_bounds(assembly, staying or bodies[0])
    bounds = np.array([_compute_bounds(assembly, body) for body in bodies])
    extents = bounds[:, 1] - bounds[:, 0]
    margin = _LAYOUT_MARGIN * max(extents.max(), (high - low).max())
    column_height = max(high[2] - low[2], np.sqrt(np.vdot(extents[:, 0], extents[:, 2])))
    corner, next_x = np.array([high[0] + margin, 0, low[2]]), high[0] + margin
    for body, (body_low, _), extent in zip(bodies, bounds, extents, strict=True):
        if corner[2] > low[2] and corner[2] + extent[2] > low[2] + column_height:
            corner[0], corner[2] = next_x, low[2]
        corner[1] = (low[1] + high[1] - extent[1]) / 2
        motion = create_transform(np.eye(3), body_low, corner)
        if any(assembly.pieces[index].is_placed for index in body):
            assembly = move_pieces(assembly, body, motion, "unplaced")
        else:
            pieces = {index: assembly.pieces[index] for index in body}
            assembly = assembly.replace_pieces(
                {
                    i: replace(piece, transform=motion @ piece.transform)
                    for i, piece in pieces.items()
                }
            )
        next_x = max(next_x, corner[0] + extent[0] + margin)
        corner[2] += extent[2] + margin
    return assembly


def mirror_pieces(
    assembly: Assembly, indices: Sequence[int], progress: Progress = SILENT
) -> Assembly:
    """Add a mirrored copy of each piece: across the placed pieces' midline, or else set aside."""
    check_piece_count(len(assembly.pieces) + len(indices))
    if any(assembly.pieces[index].is_mirrored for index in indices):
        raise MorphoError("A mirrored copy cannot be mirrored again. Select the scanned piece.")
    reflection = None
    if all(assembly.pieces[index].is_placed for index in indices):
        reflection = find_midline_reflection(assembly.joined, progress)
    method: Method = "unplaced" if reflection is None else "midline"
    if reflection is None:
        reflection = create_reflection(np.eye(3)[0], np.zeros(3))
    copies = [
        replace(
            piece.apply_motion(reflection, method),
            name=f"{piece.name} mirrored",
            landmarks=np.full_like(piece.landmarks, np.nan),
            group=0,
            is_locked=False,
        )
        for piece in map(assembly.pieces.__getitem__, indices)
    ]
    copy_indices = range(len(assembly.pieces), len(assembly.pieces) + len(copies))
    assembly = _with_pieces(assembly, [*assembly.pieces, *copies])
    if len(copies) > 1:
        assembly = group_pieces(assembly, copy_indices, True)
    return set_aside(assembly, copy_indices) if method == "unplaced" else assembly


def cut_piece(assembly: Assembly, index: int, point: FloatArray, normal: FloatArray) -> Assembly:
    """Replace a piece by its parts on either side of the plane through `point` with `normal`."""
    check_piece_count(len(assembly.pieces) + 1)
    list_movable(assembly, [index])
    piece = assembly.pieces[index]
    meshes = split_mesh(piece.mesh, (piece.posed_mesh.vertices - point) @ normal)
    if not all(len(mesh.faces) for mesh in meshes):
        raise MorphoError(f"That line does not cross {piece.name}. Drag across the piece.")
    is_above = (piece.posed_landmarks - point) @ normal > 0
    parts = [
        replace(
            piece.without_candidates(),
            name=f"{piece.name} {letter}",
            mesh=mesh,
            landmarks=np.where(mask[:, None], piece.landmarks, np.nan),
            cut_from=piece.cut_from or piece.name,
        )
        for letter, mesh, mask in zip("ab", meshes, (~is_above, is_above), strict=True)
    ]
    return _with_pieces(assembly, [*assembly.pieces[:index], *parts, *assembly.pieces[index + 1 :]])


def remove_pieces(assembly: Assembly, indices: Sequence[int]) -> Assembly:
    pieces = [piece for index, piece in enumerate(assembly.pieces) if index not in indices]
    if all(piece.is_mirrored for piece in pieces):
        raise MorphoError("An assembly needs at least one scanned piece.")
    return _with_pieces(assembly, pieces)


def _with_pieces(assembly: Assembly, pieces: Sequence[Piece]) -> Assembly:
    names = make_names_unique(piece.name for piece in pieces)
    renamed = (
        piece if piece.name == name else replace(piece, name=name)
        for piece, name in zip(pieces, names, strict=True)
    )
    return replace(assembly, pieces=tuple(renamed))


def _compute_bounds(assembly: Assembly, indices: Sequence[int]) -> FloatArray:
    vertices = np.vstack([assembly.pieces[index].posed_mesh.vertices for index in indices])
    return np.array([np.nanmin(vertices, axis=0), np.nanmax(vertices, axis=0)])
