"""Reading rows from the raw pages of a project file that SQLite refuses.

It follows https://www.sqlite.org/fileformat.html, and uses neither the header, the schema nor any
interior page, so damage costs only the rows that it touches. Nothing that it yields is verified.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, count, pairwise
from typing import BinaryIO

from morpho_core.model.progress import Progress

from .schema import PAGE_BYTES

type Row = tuple[str | int | bytes, ...]

# The first bytes of overflow, pointer-map, interior and index pages.
_OTHER_PAGE_TYPES = frozenset((0, 1, 2, 3, 4, 5, 10))
_LEAF_HEADER_BYTES = 8
_MAX_LOCAL_BYTES = PAGE_BYTES - 35
_MIN_LOCAL_BYTES = (PAGE_BYTES - 12) * 32 // 255 - 23
_OVERFLOW_BYTES = PAGE_BYTES - 4
# Every table's first column is a digest: text of 32 characters.
_DIGEST_SERIAL_TYPE = 13 + 2 * 32
_MAX_CELL_COUNT = PAGE_BYTES // 32
_MAX_RECORD_HEADER_BYTES = 16
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}


def scan_rows(file: BinaryIO, file_bytes: int, progress: Progress) -> Iterator[Row]:
    """Yield the rows of every table. One whose end is lost has a shortened last value."""
    # Page 1 holds only the schema.
    for number in count(2):
        progress(min((number - 1) * PAGE_BYTES / (file_bytes or 1), 1))
        if len(page := _read_page(file, number)) < _LEAF_HEADER_BYTES:
            return
        if page[0] in _OTHER_PAGE_TYPES:
            continue
        for cell_index in range(min(int.from_bytes(page[3:5]), _MAX_CELL_COUNT)):
            row = None
            with suppress(IndexError, KeyError, struct.error):
                (offset,) = struct.unpack_from(">H", page, _LEAF_HEADER_BYTES + 2 * cell_index)
                row = _read_cell(file, page, offset)
            if row:
                yield row


def _read_page(file: BinaryIO, number: int) -> bytes:
    """Return a page, or as much of it as the file has."""
    file.seek(min((number - 1) * PAGE_BYTES, file.seek(0, os.SEEK_END)))
    return file.read(PAGE_BYTES)


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the value at `offset`, and the offset after it. A project has none of 9 bytes."""
    value = 0
    for end in range(offset, offset + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            break
    return value, end + 1


def _read_cell(file: BinaryIO, page: bytes, offset: int) -> Row | None:
    # The payload's size is skipped too, since the record's header implies it.
    start = _read_varint(page, _read_varint(page, offset)[1])[1]
    header_bytes, offset = _read_varint(page, start)
    if header_bytes > _MAX_RECORD_HEADER_BYTES or page[offset] != _DIGEST_SERIAL_TYPE:
        return None
    serial_types = []
    while offset < start + header_bytes:
        serial_type, offset = _read_varint(page, offset)
        serial_types.append(serial_type)
    sizes = [(code - 12) // 2 if code >= 12 else _INTEGER_BYTES[code] for code in serial_types]
    bounds = list(accumulate(sizes, initial=header_bytes))
    payload = _read_payload(file, page, start, bounds[-1])
    return tuple(
        _decode_value(serial_type, payload[first:last])
        for serial_type, (first, last) in zip(serial_types, pairwise(bounds), strict=True)
    )


def _read_payload(file: BinaryIO, page: bytes, start: int, payload_bytes: int) -> bytes:
    if payload_bytes <= _MAX_LOCAL_BYTES:
        return page[start : start + payload_bytes]
    local_bytes = _MIN_LOCAL_BYTES + (payload_bytes - _MIN_LOCAL_BYTES) % _OVERFLOW_BYTES
    end = start + (local_bytes if local_bytes <= _MAX_LOCAL_BYTES else _MIN_LOCAL_BYTES)
    payload, number = bytearray(page[start:end]), int.from_bytes(page[end : end + 4])
    # Page number 0 ends the chain.
    visited_numbers = {0}
    while len(payload) < payload_bytes and number not in visited_numbers:
        visited_numbers.add(number)
        overflow_page = _read_page(file, number)
        number = int.from_bytes(overflow_page[:4])
        payload += overflow_page[4:]
    return bytes(payload[:payload_bytes])


def _decode_value(serial_type: int, data: bytes) -> str | int | bytes:
    if serial_type >= 12:
        return data.decode(errors="replace") if serial_type % 2 else data
    return int.from_bytes(data, signed=True) if data else int(serial_type == 9)
