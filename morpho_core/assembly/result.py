"""An assembly: the pieces of one specimen, where each lies, and how it came there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme
from morpho_core.model.table import Cell, SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.surfaces.geometry.mesh_geometry import compute_surface_centroid

from . import methods_text
from .fractures.contact_surface import ContactSurface, sample_surfaces
from .gaps import Gaps, measure_gaps
from .piece import METHOD_LABELS, Piece
from .settings import AssemblySettings
from .transforms import measure_rotation_angle, measure_separation

ASSEMBLED_NAME = "Assembled"


@dataclass(frozen=True, eq=False, kw_only=True)
class Assembly(Result):
    """The result of `assemble_fragments`.

    Attributes
    ----------
    names : tuple of str
        The pieces, in the order given.
    transforms : ndarray of shape (pieces, 4, 4)
        From each scan's frame to the assembly's: `transform @ (x, y, z, 1)`. The largest piece
        stays where it was scanned.
    placed_mask : ndarray of shape (pieces,)
        False for a piece that was left unplaced. Its transform then places nothing.
    expected_errors : ndarray of shape (pieces,)
        The expected RMS distance of each piece from its true position, relative to the pieces
        that were placed before it. NaN where that is unknown, as after a move by hand.
    candidates : list of ndarray of shape (candidates, 4, 4)
        For each unplaced piece, the transforms that fit about equally well, best first.
    joined : Mesh
        The placed pieces as one mesh, without mirrored copies.
    """

    kind: ClassVar[str] = "assembly"

    settings: Annotated[AssemblySettings, stored_as("settings")]
    pieces: Annotated[tuple[Piece, ...], stored_as("pieces")]
    scheme: Annotated[Scheme, stored_as("scheme")]
    unit: Annotated[str, stored_as("unit")]
    frame: Annotated[str, stored_as("frame")]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(piece.name for piece in self.pieces)

    @property
    def transforms(self) -> FloatArray:
        return np.array([piece.transform for piece in self.pieces])

    @property
    def placed_mask(self) -> BoolArray:
        return np.array([piece.is_placed for piece in self.pieces])

    @property
    def expected_errors(self) -> FloatArray:
        return np.array([piece.expected_error for piece in self.pieces], float)

    @property
    def candidates(self) -> list[FloatArray]:
        return [piece.candidates for piece in self.pieces]

    @property
    def joined(self) -> Mesh:
        return self.join_pieces(include_mirrored=False)

    @cached_property
    def surfaces(self) -> list[ContactSurface]:
        """Each piece sampled for contacts, in its scan's frame."""
        return sample_surfaces([piece.mesh for piece in self.pieces])

    @cached_property
    def gaps(self) -> list[Gaps]:
        return [self.measure_gaps([index]) for index in range(len(self.pieces))]

    def measure_gaps(self, indices: Sequence[int], motion: FloatArray | None = None) -> Gaps:
        """Measure from the pieces at `indices`, after any `motion`, to the other placed pieces."""
        transforms = self.transforms
        if motion is not None:
            transforms[indices] = motion @ transforms[indices]
        others = np.setdiff1d(np.flatnonzero(self.placed_mask), indices).tolist()
        return measure_gaps(self.surfaces, transforms, indices, others)

    def replace_pieces(self, changes: Mapping[int, Piece]) -> Assembly:
        """Return the assembly with the piece at each index of `changes` replaced."""
        pieces = (changes.get(index, piece) for index, piece in enumerate(self.pieces))
        return replace(self, pieces=tuple(pieces))

    def join_pieces(self, include_mirrored: bool) -> Mesh:
        """Return the placed pieces as one mesh, with a note of how they were placed."""
        pieces = [piece for piece in self.pieces if piece.is_placed]
        pieces = [piece for piece in pieces if include_mirrored or not piece.is_mirrored]
        if not pieces:
            raise MorphoError("No scanned piece is placed. Place one first.")
        notes = [f"Assembled from fragments. {self.describe_procedure()}"]
        if names := [piece.name for piece in pieces if piece.is_mirrored]:
            notes.append(f"Part of the surface is a mirrored copy, not bone: {format_list(names)}.")
        mesh = concatenate_meshes([piece.posed_mesh for piece in pieces])
        return replace(
            mesh, name=ASSEMBLED_NAME, unit=self.unit, frame=self.frame, notes=tuple(notes)
        )

    def build_specimen(self) -> Sample:
        """Return `joined` as one specimen, with the landmarks of its pieces."""
        mesh = self.joined
        pieces = [piece for piece in self.pieces if piece.is_placed and not piece.is_mirrored]
        statuses = [
            np.where(np.isnan(piece.landmarks[:, 0]), Status.MISSING, piece.status)
            for piece in pieces
        ]
        is_observed = (np.array(statuses) == Status.OBSERVED).any(axis=0)
        return Sample(
            average_landmarks(pieces)[None],
            scheme=self.scheme,
            status=np.where(is_observed, Status.OBSERVED, Status.PLACED)[None],
            meshes=(mesh,),
            unit=self.unit,
            frame=self.frame,
            notes=mesh.notes,
        )

    def headline(self) -> str:
        total = format_count(len(self.pieces), "piece")
        if scanned_count := sum(piece.method == "scanned" for piece in self.pieces):
            verb = "lies where it was" if scanned_count == 1 else "lie where they were"
            return f"{scanned_count} of {total} still {verb} scanned."
        placed_count = int(self.placed_mask.sum())
        text = f"{placed_count} of {total} {'is' if placed_count == 1 else 'are'} placed"
        errors = self.expected_errors[self.placed_mask]
        if np.isnan(errors).any() or not errors.any():
            return f"{text}."
        max_error = format_length(float(errors.max()), self.unit)
        return f"{text}, with expected errors of up to {max_error}."

    def explain_result(self) -> str:
        if not (unplaced := [piece for piece in self.pieces if not piece.is_placed]):
            names = format_list(piece.name for piece in self.pieces if piece.method == "scanned")
            return names and f"Not fitted to a neighbour: {names}."
        text = f"Not placed: {format_list(piece.name for piece in unplaced)}."
        if any(len(piece.candidates) for piece in unplaced):
            return f"{text} Select a piece to see its candidate positions."
        return text

    def tabulate_pieces(self) -> Table:
        lengths = ("Expected error", "Median gap", "Overlap")
        columns = ["Piece", "Placed", *(append_unit(title, self.unit) for title in lengths), "Note"]
        rows: list[list[Cell]] = []
        for piece, gaps in zip(self.pieces, self.gaps, strict=True):
            contact = [gaps.median_gap, gaps.max_depth] if piece.is_placed else [None, None]
            label = METHOD_LABELS[piece.method]
            rows.append([piece.name, label, piece.expected_error, *contact, describe_piece(piece)])
        return Table("Pieces", columns, rows, list(map(SelectionKey, self.names)))

    def tabulate_transforms(self) -> Table:
        """Return the first three rows of each matrix, row by row."""
        entries = [f"m{row}{column}" for row in "123" for column in "1234"]
        columns = ["Piece", "Placed", "Rotation (°)", append_unit("Shift", self.unit), *entries]
        rows: list[list[Cell]] = []
        for piece in self.pieces:
            center = compute_surface_centroid(piece.mesh)[None]
            rows.append(
                [
                    piece.name,
                    METHOD_LABELS[piece.method],
                    None if piece.is_mirrored else float(measure_rotation_angle(piece.transform)),
                    float(measure_separation(piece.transform, np.eye(4), center)),
                    *piece.transform[:3].ravel().tolist(),
                ]
            )
        return Table("Transforms", columns, rows, list(map(SelectionKey, self.names)))

    def tables(self) -> list[Table]:
        return [self.tabulate_pieces(), self.tabulate_transforms()]

    def describe_procedure(self) -> str:
        return methods_text.describe_placements(self.pieces, self.unit)

    def list_citations(self) -> list[str]:
        return methods_text.list_citations(self.pieces)


def describe_piece(piece: Piece) -> str:
    """Return what else there is to know about `piece`, in short sentences."""
    sentences = {
        piece.reason: piece.reason,
        f"{format_count(len(piece.candidates), 'candidate')}.": len(piece.candidates),
        "A mirrored copy.": piece.is_mirrored,
        f"Cut from {piece.cut_from}.": piece.cut_from,
        f"Group {piece.group}.": piece.group,
        "Locked.": piece.is_locked,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def concatenate_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Return `meshes` as one, with their colors if all have some."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    colors = [mesh.colors for mesh in meshes if mesh.colors is not None]
    return Mesh(
        np.vstack([mesh.vertices for mesh in meshes]),
        np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
        colors=np.vstack(colors) if len(colors) == len(meshes) else None,
    )


def average_landmarks(pieces: Sequence[Piece]) -> FloatArray:
    """Return each landmark's mean position on the `pieces` that have it, or NaN."""
    positions = np.array([piece.posed_landmarks for piece in pieces])
    counts = np.isfinite(positions).sum(axis=0)
    means: FloatArray = np.nansum(positions, axis=0) / np.where(counts, counts, np.nan)
    return means
