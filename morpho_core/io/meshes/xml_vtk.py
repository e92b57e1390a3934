"""VTK XML polydata (.vtp). VTK's own reader aborts the process on some corrupt files."""

import base64
import math
import re
import zlib
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from numpy.typing import NDArray

from morpho_core.io.common import limits
from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import IntArray

from .polygons import Polygons, check_mesh_counts, make_corrupt_error, triangulate_strips
from .text import parse_number_block

_APPENDED_DATA = re.compile(rb'<AppendedData\s+encoding="(\w+)"\s*>\s*_')
_NUMBER_TYPE = re.compile(r"Float(32|64)|U?Int(8|16|32|64)")
_MAX_BYTES_PER_POLYGON = 64
_MAX_TEXT_BYTES = 100


@dataclass(frozen=True)
class _DataArrayDecoder:
    """Decoder of `DataArray` elements: ASCII, inline base64 or appended, optionally compressed."""

    context: ReadContext
    root: Element
    appended_data: memoryview
    is_raw: bool

    def decode_numbers(self, array: Element, max_bytes: int) -> NDArray[Any]:
        if array.get("format") == "ascii":
            return parse_number_block(self.context, (array.text or "").encode())
        dtype = self._get_dtype(array.get("type", ""))
        return np.frombuffer(self._decode_bytes(array, max_bytes), dtype)

    def decode_text(self, array: Element) -> str:
        if array.get("format") == "ascii":
            return bytes(map(int, (array.text or "").split())).decode().strip("\0")
        return self._decode_bytes(array, _MAX_TEXT_BYTES).decode().strip("\0")

    def _get_dtype(self, name: str) -> np.dtype[Any]:
        if not _NUMBER_TYPE.fullmatch(name):
            raise make_corrupt_error(self.context)
        is_big_endian = self.root.get("byte_order") == "BigEndian"
        return np.dtype(name.lower()).newbyteorder(">" if is_big_endian else "<")

    def _decode_bytes(self, array: Element, max_bytes: int) -> bytes:
        """The header holds the byte count or, if compressed, the block count and block sizes."""
        is_inline = array.get("format") == "binary"
        if is_inline:
            source = memoryview("".join((array.text or "").split()).encode())
        else:
            source = self.appended_data[int(array.attrib["offset"]) :]
        is_base64 = is_inline or not self.is_raw
        header_dtype = self._get_dtype(self.root.get("header_type", "UInt32"))
        word_size = header_dtype.itemsize

        def read_bytes(start: int, byte_count: int) -> tuple[bytes, int]:
            end = start + (4 * math.ceil(byte_count / 3) if is_base64 else byte_count)
            content = bytes(source[start:end])
            return (base64.b64decode(content) if is_base64 else content)[:byte_count], end

        first_word = int(np.frombuffer(read_bytes(0, word_size)[0], header_dtype)[0])
        if "compressor" not in self.root.attrib:
            return read_bytes(0, word_size + first_word)[0][word_size:]
        header, start = read_bytes(0, (3 + first_word) * word_size)
        block_count, block_size, last_size, *lengths = np.frombuffer(header, header_dtype).tolist()
        if not block_size or block_size * (block_count - 1) + (last_size or block_size) > max_bytes:
            raise make_corrupt_error(self.context)
        return self._decompress_blocks(read_bytes(start, sum(lengths))[0], lengths, block_size)

    def _decompress_blocks(self, compressed: bytes, lengths: list[int], block_size: int) -> bytes:
        blocks, offset = [], 0
        for length in lengths:
            self.context.progress.check_cancelled()
            decompressor = zlib.decompressobj()
            blocks.append(decompressor.decompress(compressed[offset : offset + length], block_size))
            if not decompressor.eof:
                raise make_corrupt_error(self.context)
            offset += length
        return b"".join(blocks)


def read_vtp(context: ReadContext, data: bytes) -> Polygons:
    """Parse a .vtp file of one piece, uncompressed or compressed with zlib."""
    from defusedxml import ElementTree

    # Appended data is not valid XML.
    appended = _APPENDED_DATA.search(data)
    xml = data[: appended.start()] + b"</VTKFile>" if appended else data
    try:
        root = ElementTree.fromstring(xml)
    except ParseError as error:
        raise make_corrupt_error(context) from error
    pieces = root.findall("PolyData/Piece")
    if len(pieces) != 1 or "ZLib" not in root.get("compressor", "ZLib"):
        raise context.create_error(
            "is not one surface, uncompressed or compressed with zlib. Export it as PLY."
        )
    piece = pieces[0]
    vertex_count = int(piece.get("NumberOfPoints", 0))
    face_count = int(piece.get("NumberOfPolys", 0))
    check_mesh_counts(context, vertex_count, face_count, limits.MAX_COMPRESSION_RATIO)
    appended_data = memoryview(data)[appended.end() if appended else len(data) :]
    is_raw = bool(appended and appended[1] == b"raw")
    decoder = _DataArrayDecoder(context, root, appended_data, is_raw)

    points = decoder.decode_numbers(next(piece.iterfind("Points/DataArray")), vertex_count * 24)
    corners, sizes = _read_cells(decoder, piece, vertex_count)
    colors = _read_colors(decoder, piece, vertex_count)
    # Slicer stores the frame in a field array.
    spaces = map(decoder.decode_text, root.iterfind(".//FieldData/*[@Name='SPACE']"))
    frame = next((space for space in spaces if space in ("LPS", "RAS")), "")
    return Polygons(points.reshape(vertex_count, 3), corners, sizes, colors, frame)


def _read_cells(
    decoder: _DataArrayDecoder, piece: Element, vertex_count: int
) -> tuple[IntArray, IntArray]:
    corners: list[IntArray] = [np.empty(0, np.int64)]
    sizes: list[IntArray] = [np.empty(0, np.int64)]
    for section in ("Polys", "Strips"):
        cell_count = int(piece.get(f"NumberOf{section}", 0))
        if not cell_count:
            continue
        arrays = {array.get("Name"): array for array in piece.iterfind(f"{section}/DataArray")}
        ends = decoder.decode_numbers(arrays["offsets"], cell_count * 8).reshape(cell_count)
        max_bytes = _MAX_BYTES_PER_POLYGON * max(vertex_count, cell_count)
        cell_corners = decoder.decode_numbers(arrays["connectivity"], max_bytes)
        cell_sizes = np.diff(ends.astype(int), prepend=0)
        if section == "Strips":
            cell_corners, cell_sizes = triangulate_strips(cell_corners, cell_sizes)
        corners.append(cell_corners)
        sizes.append(cell_sizes)
    return np.concatenate(corners), np.concatenate(sizes)


def _read_colors(
    decoder: _DataArrayDecoder, piece: Element, vertex_count: int
) -> NDArray[np.uint8] | None:
    """Return the first point array of three or four bytes a point, as RGB."""
    for array in piece.iterfind("PointData/DataArray[@type='UInt8']"):
        if array.get("NumberOfComponents") in ("3", "4"):
            channels = decoder.decode_numbers(array, vertex_count * 4).reshape(vertex_count, -1)
            return channels[:, :3].astype(np.uint8)
    return None
