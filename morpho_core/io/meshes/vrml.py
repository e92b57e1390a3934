"""The indexed face sets of VRML 1 and VRML 2 scenes (.wrl).

VTK's importer needs a render window and a path on disk, and does not read VRML 1.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from morpho_core.io.common import limits
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import FloatArray, IntArray

from .polygons import (
    Polygons,
    check_mesh_counts,
    concatenate_polygons,
    convert_colors,
    make_corrupt_error,
    split_terminated_lists,
)
from .text import parse_number_block
from .welding import weld_vertices

_COMMENT_OR_STRING = re.compile(rb'#[^\r\n]*|"(?:[^"\\]|\\.)*+"')
_TOKEN = re.compile(
    rb"(?P<numbers>(?:[-+.\d][-+.\d\s]*+(?:[eE](?=[-+\d])|x[\da-fA-F]++)?)++)"
    rb"|(?P<word>[^\s{}\[\]]+|[{}\[\]])"
)
_MAX_DEPTH = 100
_UNSUPPORTED_NODES = ("Inline", "WWWInline", "ElevationGrid", "Extrusion")


@dataclass
class _VrmlNode:
    """`numbers` holds numeric fields as text. `children` pairs nodes with their field names."""

    kind: str
    numbers: dict[str, bytes] = field(default_factory=dict)
    keywords: dict[str, str] = field(default_factory=dict)
    children: list[tuple[str, _VrmlNode]] = field(default_factory=list)

    def parse_field(self, context: ReadContext, name: str, *default: float) -> FloatArray:
        if name not in self.numbers:
            return np.array(default, np.float64)
        return parse_number_block(context, self.numbers[name])

    def find_child(self, field_name: str) -> _VrmlNode | None:
        return next((child for name, child in self.children if name == field_name), None)


def read_vrml(context: ReadContext, data: bytes) -> Polygons:
    """Parse a VRML file, joining its face sets in world coordinates."""
    is_version_1 = b"V1" in data[:15].upper()
    text = _COMMENT_OR_STRING.sub(b" ", data).replace(b",", b" ")
    # The appended brace closes the root.
    root = _parse_node("Group", _TOKEN.finditer(text + b"\n}"), {}, 0)
    parts, vertex_count, corner_count = [], 0, 0
    traversal = _SceneTraversal(context, is_version_1)
    for part in traversal.iterate_parts(root, _TraversalState(np.eye(4))):
        vertex_count += len(part.vertices)
        corner_count += len(part.corners)
        check_mesh_counts(context, vertex_count, corner_count // 3, limits.MAX_COMPRESSION_RATIO)
        parts.append(part)
    return weld_vertices(context, concatenate_polygons(parts))


def _parse_node(
    kind: str, tokens: Iterator[re.Match[bytes]], definitions: dict[str, _VrmlNode], depth: int
) -> _VrmlNode:
    """Consume `tokens` through the node's closing brace. `definitions` collects DEF names."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"nodes are nested deeper than {_MAX_DEPTH}")
    node = _VrmlNode(kind)
    words: list[str] = []
    list_name = ""
    for token in tokens:
        if token["numbers"]:
            node.numbers[list_name or "".join(words[-1:])] = token["numbers"]
            words.clear()
            continue
        word = token["word"].decode("latin-1")
        if word == "}":
            return node
        if word in ("[", "]"):
            list_name = "".join(words[-1:]) if word == "[" else ""
            words.clear()
        elif word == "{":
            child = _parse_node(words.pop() if words else "PROTO", tokens, definitions, depth + 1)
            if words[-2:-1] == ["DEF"]:
                definitions[words[-1]] = child
                del words[-2:]
            node.children.append((list_name or "".join(words[-1:]), child))
            words.clear()
        elif words[-1:] == ["USE"]:
            node.children.append((list_name or "".join(words[-2:-1]), definitions[word]))
            words.clear()
        else:
            if words:
                node.keywords[words[-1]] = word
            words.append(word)
    raise ValueError(f"the {kind} node has no closing brace")


@dataclass
class _TraversalState:
    """The current transform and, in VRML 1, the current property nodes by kind."""

    transform: FloatArray
    properties: dict[str, _VrmlNode] = field(default_factory=dict)


@dataclass
class _SceneTraversal:
    context: ReadContext
    is_version_1: bool
    visit_count: int = 0

    def iterate_parts(self, node: _VrmlNode, state: _TraversalState) -> Iterator[Polygons]:
        """Yield the face sets under `node`. In VRML 1, a node's state affects later siblings."""
        # Nested USE statements can expand exponentially.
        self.visit_count += 1
        if self.visit_count > self.context.source.size:
            raise make_corrupt_error(self.context)
        self.context.progress.check_cancelled()
        if node.kind in _UNSUPPORTED_NODES or (node.kind == "PROTO" and node.children):
            raise self.context.create_error(
                f"uses the VRML node {node.kind}, which cannot be read. Export it as PLY."
            )
        if node.kind == "IndexedFaceSet":
            if "coordIndex" in node.numbers:
                yield self._build_part(node, state)
            return
        if not self.is_version_1 or node.kind.endswith("Separator"):
            state = _TraversalState(state.transform, dict(state.properties))
        state.transform = state.transform @ _compute_transform(self.context, node)
        state.properties[node.kind] = node
        for child in self._select_children(node):
            yield from self.iterate_parts(child, state)

    def _select_children(self, node: _VrmlNode) -> list[_VrmlNode]:
        children = [child for name, child in node.children if name != "proxy"]
        if node.kind == "LOD":
            return children[:1]
        if node.kind == "Switch":
            field_name = "whichChild" if self.is_version_1 else "whichChoice"
            index = int(node.parse_field(self.context, field_name, -1)[0])
            # In VRML 1, -3 selects all children.
            return children if index == -3 else children[max(index, 0) : index + 1]
        return children

    def _build_part(self, node: _VrmlNode, state: _TraversalState) -> Polygons:
        if self.is_version_1:
            coordinates = state.properties.get("Coordinate3")
        else:
            coordinates = node.find_child("coord")
        if coordinates is None:
            raise make_corrupt_error(self.context)
        points = coordinates.parse_field(self.context, "point").reshape(-1, 3)
        corners, sizes = self._parse_indices(node, "coordIndex")
        colors = self._read_colors(node, state, corners, len(points))
        linear, translation = state.transform[:3, :3], state.transform[:3, 3]
        hints = state.properties.get("ShapeHints", node).keywords
        is_clockwise = hints.get("ccw") == "FALSE" or hints.get("vertexOrdering") == "CLOCKWISE"
        if is_clockwise != (np.linalg.det(linear) < 0):
            ends = np.cumsum(sizes)
            corners = corners[np.repeat(2 * ends - sizes - 1, sizes) - np.arange(len(corners))]
        return Polygons(points @ linear.T + translation, corners, sizes, colors)

    def _parse_indices(self, node: _VrmlNode, name: str) -> tuple[IntArray, IntArray]:
        indices = parse_number_block(self.context, node.numbers[name], dtype=np.int64)
        return split_terminated_lists(indices)

    def _read_colors(
        self, node: _VrmlNode, state: _TraversalState, corners: IntArray, vertex_count: int
    ) -> NDArray[np.uint8] | None:
        """Return the vertex colors, or None if colors are absent or bound to faces."""
        if self.is_version_1:
            binding = state.properties.get("MaterialBinding", node).keywords.get("value", "")
            is_per_vertex = binding.startswith("PER_VERTEX")
            source = state.properties.get("Material")
            color_field, index_field = "diffuseColor", "materialIndex"
        else:
            is_per_vertex = node.keywords.get("colorPerVertex") != "FALSE"
            source = node.find_child("color")
            color_field, index_field = "color", "colorIndex"
        if source is None or not is_per_vertex:
            return None
        palette = convert_colors(source.parse_field(self.context, color_field).reshape(-1, 3))
        if index_field not in node.numbers:
            return palette[:vertex_count] if len(palette) >= vertex_count else None
        colors = np.zeros((vertex_count, 3), np.uint8)
        colors[corners] = palette[self._parse_indices(node, index_field)[0]]
        return colors


def _compute_transform(context: ReadContext, node: _VrmlNode) -> FloatArray:
    """Return the node's 4 x 4 matrix: the identity unless it is a transform node."""
    matrix = np.eye(4)
    if node.kind == "MatrixTransform":
        return node.parse_field(context, "matrix", *matrix.ravel()).reshape(4, 4).T
    if node.kind not in ("Transform", "Translation", "Rotation", "Scale"):
        return matrix
    rotation = _compute_rotation(node.parse_field(context, "rotation", 0, 0, 1, 0))
    axes = _compute_rotation(node.parse_field(context, "scaleOrientation", 0, 0, 1, 0))
    scale_field = "scaleFactor" if "scaleFactor" in node.numbers else "scale"
    scale = np.diag(node.parse_field(context, scale_field, 1, 1, 1))
    center = node.parse_field(context, "center", 0, 0, 0)
    matrix[:3, :3] = linear = rotation @ axes @ scale @ axes.T
    matrix[:3, 3] = node.parse_field(context, "translation", 0, 0, 0) + center - linear @ center
    return matrix


def _compute_rotation(axis_angle: FloatArray) -> FloatArray:
    from scipy.spatial.transform import Rotation

    axis, angle = axis_angle[:3], axis_angle[3]
    return np.asarray(Rotation.from_rotvec(axis * angle / (np.linalg.norm(axis) or 1)).as_matrix())
