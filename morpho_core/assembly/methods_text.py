"""The methods paragraph of an assembly, from the record of each piece."""

from collections.abc import Sequence

from morpho_core.model.errors import format_count
from morpho_core.model.table import format_length

from .piece import Method, Piece

_JOINT_FIT = (
    "by estimating the pieces' rigid poses together with a Gaussian-process deformation of it "
    "(Lüthi et al. 2018)"
)
_PROCEDURES: dict[Method, str] = {
    "fixed": "held fixed",
    "scanned": "left as scanned",
    "fracture": "joined along fracture faces, by matching the edges of the breaks and then "
    "minimising point-to-plane distances (Chen and Medioni 1992)",
    "surface": f"placed on {{reference}}, {_JOINT_FIT}",
    "mirror": f"placed on the mirror image of the placed pieces, {_JOINT_FIT}",
    "landmarks": "placed by landmarks, in the poses that made the whole configuration most "
    "probable under a Gaussian model of {reference}",
    "midline": "reflected across the midline plane of the placed pieces",
    "candidate": "placed by choosing among several poses that fitted {reference}",
    "points": "placed by superimposing points chosen by hand",
    "manual": "placed by hand",
    "unplaced": "not placed",
}
_LUETHI = (
    "Lüthi M, Gerig T, Jud C, Vetter T (2018). Gaussian process morphable models. IEEE "
    "Transactions on Pattern Analysis and Machine Intelligence 40:1860–1873."
)
_CITATIONS: dict[Method, str] = {
    "fracture": "Chen Y, Medioni G (1992). Object modelling by registration of multiple range "
    "images. Image and Vision Computing 10:145–155.",
    "surface": _LUETHI,
    "mirror": _LUETHI,
}


def describe_placements(pieces: Sequence[Piece], unit: str) -> str:
    sentences = [f"The specimen's {format_count(len(pieces), 'piece')} were treated as rigid."]
    if cut_names := list(dict.fromkeys(piece.cut_from for piece in pieces if piece.cut_from)):
        sentences.append(f"{_format_subject(cut_names)} cut digitally along planes.")
    if mirrored_names := [piece.name for piece in pieces if piece.is_mirrored]:
        sentences.append(f"{_format_subject(mirrored_names)} made by mirroring preserved bone.")
    for group in sorted({piece.group for piece in pieces} - {0}):
        if len(names := [piece.name for piece in pieces if piece.group == group]) > 1:
            sentences.append(f"{_format_subject(names)} grouped as one rigid body.")
    for method, procedure in _PROCEDURES.items():
        matching = [piece for piece in pieces if piece.method == method]
        for reference in dict.fromkeys(piece.reference for piece in matching):
            subset = [piece for piece in matching if piece.reference == reference]
            text = f"{_format_subject([piece.name for piece in subset])} "
            if method == "fracture" and reference:
                text += f"first positioned using {reference}, and then "
            text += procedure.format(reference=reference)
            if errors := [piece.expected_error for piece in subset if piece.expected_error]:
                bound = "at most " if len(errors) > 1 else ""
                text += f"; the expected RMS error was {bound}{format_length(max(errors), unit)}"
            sentences.append(f"{text}.")
    return " ".join(sentences)


def list_citations(pieces: Sequence[Piece]) -> list[str]:
    return [_CITATIONS[piece.method] for piece in pieces if piece.method in _CITATIONS]


def _format_subject(names: Sequence[str]) -> str:
    """Name every piece: a methods paragraph must not abbreviate the list."""
    if len(names) == 1:
        return f"{names[0]} was"
    return f"{', '.join(names[:-1])} and {names[-1]} were"
