"""Format detection, validation and writing of mesh files."""

import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from morpho_core.io.common import limits
from morpho_core.io.common.atomic import write_atomically
from morpho_core.io.common.conventions import convert_to_lps, parse_unit, resolve_unit
from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.settings import DEFAULT_READ_SETTINGS, ReadSettings
from morpho_core.io.common.sources import PathName, create_file_source
from morpho_core.io.common.writing import match_suffix
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress

from . import amira_surface, glb, legacy_vtk, obj, off, ply, stl, vrml, xml_vtk
from .polygons import Polygons, make_corrupt_error, triangulate_polygons

MESH_FORMATS = {".ply": "PLY mesh", ".stl": "STL mesh", ".obj": "OBJ mesh"}


@dataclass(frozen=True)
class _MeshReader:
    """`signature` matches the file's start. `check_header` runs before the body is loaded."""

    signature: bytes
    read: Callable[[ReadContext, bytes], Polygons]
    check_header: Callable[[ReadContext, bytes], None] | None = None


_READERS = {
    ".ply": _MeshReader(rb"(?i)(\xef\xbb\xbf)?ply\s", ply.read_ply, ply.check_ply_header),
    ".vtk": _MeshReader(rb"(?i)# vtk DataFile", legacy_vtk.read_vtk, legacy_vtk.check_vtk_header),
    ".vtp": _MeshReader(rb'\s*(<\?xml.*\s*)?<VTKFile[^>]*type="PolyData"', xml_vtk.read_vtp),
    ".off": _MeshReader(rb"(ST)?C?N?OFF[\s\d]", off.read_off, off.check_off_header),
    ".stl": _MeshReader(rb"solid.*\s+facet normal", stl.read_stl, stl.check_stl_header),
    ".surf": _MeshReader(rb"#\s*HyperSurface", amira_surface.read_amira_surface),
    ".wrl": _MeshReader(rb"(\xef\xbb\xbf)?#VRML", vrml.read_vrml),
    ".glb": _MeshReader(rb"glTF\x02\0", glb.read_glb),
    ".obj": _MeshReader(rb"(#.*\n|\s|(mtllib|[og]) .*\n)*+v( +[-+.\deE]+){3}", obj.read_obj),
}
_WRITERS = {".ply": ply.write_ply, ".stl": stl.write_stl, ".obj": obj.write_obj}
_PARSE_ERRORS = (ValueError, LookupError, OverflowError, StopIteration, struct.error, zlib.error)

MESH_SUFFIXES = tuple(_READERS)


def read_mesh(
    path: PathName, settings: ReadSettings = DEFAULT_READ_SETTINGS, progress: Progress = SILENT
) -> Mesh:
    """Read a PLY, STL, OBJ, OFF, VTK, Amira, VRML or GLB surface as a triangle mesh.

    Parameters
    ----------
    path : str or path-like
        The file. Its content determines the format, and failing that its suffix.
    settings : ReadSettings, optional
        Overrides of the unit and frame. By default, those that the file states are used.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.

    Returns
    -------
    Mesh
        With any vertex colors, and in LPS if the file states a frame. Vertex indices are
        preserved, except that STL, VRML and GLB have their coincident vertices merged.

    Raises
    ------
    FileError
        If the file is unreadable, corrupt, or not a mesh.
    """
    context = ReadContext(create_file_source(path), settings, progress)
    read = find_mesh_reader(context)
    if read is None:
        raise context.create_error(
            "is not a PLY, STL, OBJ, OFF, VTK, Amira, VRML or GLB mesh. Export it as one of these."
        )
    return read()


def find_mesh_reader(context: ReadContext) -> Callable[[], Mesh] | None:
    """Return a function that reads the context's file, or None if the file is not a mesh."""
    for suffix, reader in _READERS.items():
        if re.match(reader.signature, context.head):
            return partial(_read_mesh_format, suffix, context)
    is_stl = stl.is_binary_stl(context.head, context.source.size)
    suffix = ".stl" if is_stl else context.source.suffix
    return partial(_read_mesh_format, suffix, context) if suffix in _READERS else None


def _read_mesh_format(suffix: str, context: ReadContext) -> Mesh:
    head, reader = context.head, _READERS[suffix]
    if not head:
        raise context.create_error("is empty.")
    try:
        if reader.check_header:
            reader.check_header(context, head)
        # Corrupt bytes can decode to any number; validation rejects them.
        with np.errstate(all="ignore"):
            polygons = reader.read(context, context.read_bytes(limits.MAX_MESH_BYTES))
            triangles = _remove_invalid_vertices(context, _validate_polygons(context, polygons))
    except MorphoError:
        raise
    except _PARSE_ERRORS as error:
        raise make_corrupt_error(context) from error
    header = head[:80] if suffix == ".stl" else head.partition(b"end_header")[0]
    frame_tag = re.search(rb"SPACE=(LPS|RAS)", header)
    unit_tag = re.search(rb"(?i)\bunits?\s*[=:]\s*([a-z]+)", header)
    stated_frame = frame_tag[1].decode() if frame_tag else polygons.frame
    vertices, frame = convert_to_lps(context, triangles.vertices, stated_frame)
    faces = triangles.corners
    # The mesh need not copy read-only arrays.
    vertices.flags.writeable = faces.flags.writeable = False
    return Mesh(
        vertices,
        faces,
        name=context.source.stem,
        unit=resolve_unit(context, parse_unit(unit_tag[1].decode()) if unit_tag else ""),
        frame=frame,
        notes=tuple(context.notes),
        colors=triangles.colors,
    )


def _validate_polygons(context: ReadContext, polygons: Polygons) -> Polygons:
    """Check the indices and sizes, and return triangles with `corners` of shape (faces, 3)."""
    vertices, indices = polygons.vertices.astype(np.float64), polygons.corners
    if not indices.size:
        raise context.create_error(
            "has no faces. A cloud of points must first be made into a surface."
        )
    corners = indices.astype(np.int32)
    if corners.min() < 0 or corners.max() >= len(vertices) or (corners != indices).any():
        is_invalid = (corners < 0) | (corners >= len(vertices)) | (corners != indices)
        raise context.create_error(
            f"has a face that uses vertex index {indices[is_invalid][0]:.12g}; expected 0 to "
            f"{len(vertices) - 1}. Export the scan again."
        )
    sizes = polygons.sizes
    if sizes is not None:
        sizes = sizes.astype(np.int64)
        if sizes.min(initial=0) < 0 or sizes.sum() != len(corners):
            raise make_corrupt_error(context)
        if polygon_count := int((sizes > 3).sum()):
            context.notes.append(f"{format_count(polygon_count, 'polygon')} cut into triangles.")
        if degenerate_count := int((sizes < 3).sum()):
            degenerate_faces = format_count(degenerate_count, "face")
            context.notes.append(f"{degenerate_faces} with fewer than three corners left out.")
    faces = triangulate_polygons(Polygons(vertices, corners, sizes))
    context.check_limit(len(faces), limits.MAX_FACES, "faces")
    return Polygons(vertices, faces, colors=polygons.colors)


def _remove_invalid_vertices(context: ReadContext, triangles: Polygons) -> Polygons:
    """Remove vertices with a non-finite coordinate, and the faces that use them."""
    vertices, faces, colors = triangles.vertices, triangles.corners, triangles.colors
    if not np.isfinite(vertices).all():
        is_valid = np.asarray(np.isfinite(vertices).all(axis=1))
        removed = format_count(int((~is_valid).sum()), "vertex", "vertices")
        context.notes.append(f"{removed} without a position left out, with their faces.")
        new_indices = np.cumsum(is_valid, dtype=np.int32) - 1
        faces = new_indices[faces[is_valid[faces].all(axis=1)]]
        vertices = vertices[is_valid]
        colors = None if colors is None else colors[is_valid]
    if not len(faces):
        raise make_corrupt_error(context)
    return Polygons(vertices, faces, colors=colors)


def write_mesh(mesh: Mesh, path: PathName, *, ascii_ply: bool = False) -> None:
    """Write a mesh as PLY, STL or OBJ, with its frame and unit in the header.

    Parameters
    ----------
    mesh : Mesh
        The surface. PLY and OBJ keep its vertex colors.
    path : str or path-like
        The file, whose suffix selects the format. It is replaced atomically.
    ascii_ply : bool, default False
        Whether a PLY file is written as text, which geomorph's ``read.ply`` requires.

    Raises
    ------
    FileError
        If the suffix is unknown, or the file cannot be written.
    """
    suffix = match_suffix(Path(path), MESH_FORMATS)
    write = ply.write_ascii_ply if ascii_ply and suffix == ".ply" else _WRITERS[suffix]
    tags = []
    if mesh.frame in ("LPS", "RAS"):
        tags.append(f"SPACE={mesh.frame}")
    if unit := parse_unit(mesh.unit):
        tags.append(f"UNIT={unit}")
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        write(mesh, file, " ".join(tags))
