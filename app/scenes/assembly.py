"""The scenes of an assembly: its pieces, a piece's candidate positions, and gaps and overlaps."""

from collections.abc import Sequence

import numpy as np

from morpho_core.assembly.gaps import Gaps
from morpho_core.assembly.piece import Piece
from morpho_core.assembly.result import Assembly, average_landmarks
from morpho_core.assembly.transforms import transform_mesh
from morpho_core.figures.common.colors import BLUE, BONE, PURPLE, VERMILION
from morpho_core.landmarks.orientation import estimate_anatomical_axes
from morpho_core.model.table import SelectionKey

from .scene import Labels, Layer, Lines, Points, Scene, Surface

_PIECE_COLORS = (BONE, "#B5CDE3", "#E3B9A3", "#CDBFDD", "#D5D79B", "#A9D3D6", "#E2BFCB", "#C4AE8E")
_SELECTED_COLOR, _UNPLACED_COLOR, _MIRRORED_COLOR = "#F2B632", "#8E949B", "#6CC4A4"
_CANDIDATE_OPACITY = 0.4


def build_assembly_scene(assembly: Assembly, focus: str, show_gaps: bool) -> Scene:
    """Return every piece, with the one called `focus` highlighted beside its candidates."""
    layers: list[Layer] = []
    legend = {}
    for index, piece in enumerate(assembly.pieces):
        color = BONE if show_gaps else _PIECE_COLORS[index % len(_PIECE_COLORS)]
        if piece.name == focus and not show_gaps:
            color = _SELECTED_COLOR
        elif not piece.is_placed:
            legend["Not placed"] = color = _UNPLACED_COLOR
        elif piece.is_mirrored:
            legend["Mirrored copy"] = color = _MIRRORED_COLOR
        mesh = piece.posed_mesh
        layers.append(Surface(mesh.vertices, mesh.faces, color, key=SelectionKey(piece.name)))
        landmarks = piece.posed_landmarks
        layers.append(Points(landmarks[~np.isnan(landmarks[:, 0])], size=0.7))
        if piece.name == focus and len(piece.candidates):
            layers += _build_candidate_layers(piece)
            legend["Candidate"] = PURPLE
    if show_gaps:
        pairs = zip(assembly.gaps, assembly.pieces, strict=True)
        layers += build_gap_layers([gaps for gaps, piece in pairs if piece.is_placed])
        legend |= {"Gap": BLUE, "Overlap": VERMILION}
    subject = f"assembly {assembly.inputs.get('fragments')}"
    axes = None
    if placed := [piece for piece in assembly.pieces if piece.is_placed and not piece.is_mirrored]:
        axes = estimate_anatomical_axes(average_landmarks(placed), assembly.scheme, None)
    return Scene(layers, subject=subject, unit=assembly.unit, legend=legend, axes=axes)


def build_gap_layers(measurements: Sequence[Gaps]) -> list[Layer]:
    """Return a line across each gap and each overlap that exceeds the tolerance."""
    layers: list[Layer] = []
    for sign, color in ((1, BLUE), (-1, VERMILION)):
        segments = [gaps.segments[sign * gaps.distances > gaps.tolerance] for gaps in measurements]
        layers.append(Lines(np.concatenate([np.empty((0, 2, 3)), *segments]), color, 2, True))
    return layers


def _build_candidate_layers(piece: Piece) -> list[Layer]:
    meshes = [transform_mesh(transform, piece.mesh) for transform in piece.candidates]
    centers = np.array([mesh.vertices.mean(axis=0) for mesh in meshes])
    return [
        *(Surface(mesh.vertices, mesh.faces, PURPLE, _CANDIDATE_OPACITY) for mesh in meshes),
        Labels(centers, [str(number) for number in range(1, len(meshes) + 1)]),
    ]
