"""Binary glTF (.glb), parsed by trimesh."""

import io
import json
from typing import Any

import numpy as np

from morpho_core.io.common import limits
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.errors import MorphoError

from .polygons import (
    Polygons,
    check_mesh_counts,
    concatenate_polygons,
    convert_colors,
    make_corrupt_error,
)
from .welding import weld_vertices

_JSON_OFFSET = 20
_COMPRESSION_EXTENSIONS = ("draco", "meshopt")


def read_glb(context: ReadContext, data: bytes) -> Polygons:
    """Parse a GLB file, joining the meshes of its scene in world coordinates."""
    try:
        _check_document(context, data)
        parts = _load_parts(context, data)
    except MorphoError, MemoryError:
        raise
    # trimesh signals invalid input with assertions and with any built-in exception.
    except (AssertionError, AttributeError, TypeError, RuntimeError) as error:
        raise make_corrupt_error(context) from error
    return weld_vertices(context, concatenate_polygons(parts))


def _check_document(context: ReadContext, data: bytes) -> None:
    """Reject the accessors that trimesh would silently fill with zeros, and excessive counts."""
    json_length = int.from_bytes(data[12:16], "little")
    document = json.loads(data[_JSON_OFFSET : _JSON_OFFSET + json_length])
    for extension in document.get("extensionsRequired", []):
        if any(name in extension.lower() for name in _COMPRESSION_EXTENSIONS):
            raise context.create_error(
                f"is compressed with {extension}. Export it without compression, or as PLY."
            )
    accessors = document.get("accessors", [])
    for accessor in accessors:
        context.check_declared_count(accessor["count"], "value", 1)
    for mesh in document.get("meshes", []):
        for primitive in mesh["primitives"]:
            positions = accessors[primitive["attributes"]["POSITION"]]
            if "sparse" in positions or "bufferView" not in positions:
                raise context.create_error("stores its vertices sparsely. Export it as PLY.")


def _load_parts(context: ReadContext, data: bytes) -> list[Polygons]:
    from trimesh import Trimesh, load_scene

    scene: Any = load_scene(io.BytesIO(data), file_type="glb", process=False, skip_materials=True)
    parts, vertex_count, face_count = [], 0, 0
    for node in scene.graph.nodes_geometry:
        transform, geometry_name = scene.graph[node]
        mesh = scene.geometry[geometry_name]
        if not isinstance(mesh, Trimesh):
            continue
        vertex_count += len(mesh.vertices)
        face_count += len(mesh.faces)
        check_mesh_counts(context, vertex_count, face_count, limits.MAX_COMPRESSION_RATIO)
        vertices = np.asarray(mesh.vertices) @ transform[:3, :3].T + transform[:3, 3]
        faces = np.asarray(mesh.faces)
        if np.linalg.det(transform[:3, :3]) < 0:
            faces = faces[:, ::-1]
        visual: Any = mesh.visual
        colors = convert_colors(visual.vertex_colors) if visual.kind == "vertex" else None
        parts.append(Polygons(vertices, faces.ravel(), colors=colors))
    return parts
