"""Random access to slices that are stored consecutively in one file, compressed or not."""

import bz2
import math
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import IO, Any, Literal

import numpy as np

from morpho_core.model.errors import FileError
from morpho_core.model.progress import Progress

from .validation import check_shape, translate_errors
from .volume import Voxels

type Compression = Literal["", "deflate", "bzip2"]

MAX_HEADER_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 22
# Larger decompressed data go to an anonymous temporary file.
_MAX_MEMORY_BYTES = 1 << 28
_MAX_DEFLATE_RATIO = 1032
# zlib then accepts both a gzip and a zlib header.
_AUTOMATIC_HEADER = zlib.MAX_WBITS | 32


def resolve_data_path(header_path: Path, name: str) -> Path:
    """Return the data file that a detached header names.

    An absolute `name` is a path on the computer that wrote it, so only its file name is used.
    """
    declared_path = PureWindowsPath(name)
    parts = [declared_path.name] if declared_path.anchor else declared_path.parts
    data_path = header_path.parent.joinpath(*parts)
    if not data_path.is_file():
        raise FileError(
            header_path, f"refers to the data file “{name}”, which is not beside it. Copy it there."
        )
    return data_path


def open_raw_slices(
    path: Path,
    shape: Sequence[int],
    dtype: np.dtype[Any],
    progress: Progress,
    *,
    offset: int = 0,
    compression: Compression = "",
    skipped_bytes: int = 0,
) -> Callable[[int], Voxels]:
    """Return a thread-safe function that reads one slice of the (slices, rows, columns) data.

    The data or their compressed stream start at byte `offset`. `skipped_bytes` precede the voxels
    after decompression; -1 means that the voxels are the last bytes.
    """
    check_shape(path, shape)
    if dtype.kind not in "uif":
        raise FileError(path, f"has voxels of type {dtype}; expected integer or real grey values.")
    slice_shape = int(shape[1]), int(shape[2])
    slice_bytes = math.prod(slice_shape) * dtype.itemsize
    data_bytes = int(shape[0]) * slice_bytes
    required_bytes = data_bytes + max(skipped_bytes, 0)
    available_bytes = path.stat().st_size - offset
    if compression:
        buffer = _decompress(path, offset, compression, required_bytes, progress)
        offset, available_bytes = 0, buffer.tell()
    if available_bytes < required_bytes:
        raise _create_truncation_error(path, available_bytes, required_bytes)
    offset += available_bytes - data_bytes if skipped_bytes < 0 else skipped_bytes
    lock = threading.Lock()

    def read_file_slice(index: int) -> Voxels:
        with translate_errors(path, "volume"):
            start = offset + index * slice_bytes
            return np.fromfile(path, dtype, math.prod(slice_shape), offset=start).reshape(
                slice_shape
            )

    def read_buffer_slice(index: int) -> Voxels:
        with lock:
            buffer.seek(offset + index * slice_bytes)
            return np.frombuffer(buffer.read(slice_bytes), dtype).reshape(slice_shape)

    if not compression:
        return read_file_slice
    weakref.finalize(read_buffer_slice, buffer.close)
    return read_buffer_slice


def _decompress(
    path: Path, offset: int, compression: Compression, required_bytes: int, progress: Progress
) -> IO[bytes]:
    """Return a temporary file with the decompressed stream, positioned at its end."""
    compressed_bytes = path.stat().st_size - offset
    if compression == "deflate" and required_bytes > _MAX_DEFLATE_RATIO * compressed_bytes:
        raise _create_truncation_error(path, compressed_bytes, required_bytes)
    if required_bytes > max(_MAX_MEMORY_BYTES, shutil.disk_usage(tempfile.gettempdir()).free):
        raise FileError(
            path,
            f"needs {required_bytes / 1e9:.1f} GB of free space in {tempfile.gettempdir()} to be "
            "decompressed. Free some space, or export it uncompressed.",
        )
    buffer = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES)  # noqa: SIM115
    try:
        with path.open("rb") as file:
            file.seek(offset)
            for chunk in _iterate_decompressed_chunks(file, compression):
                buffer.write(chunk)
                progress(min(buffer.tell() / required_bytes, 1), "Decompressing")
                if buffer.tell() > required_bytes + MAX_HEADER_BYTES:
                    raise ValueError(f"it holds more than the declared {required_bytes:,} bytes")
    except BaseException:
        buffer.close()
        raise
    return buffer


def _iterate_decompressed_chunks(file: IO[bytes], compression: Compression) -> Iterator[bytes]:
    """Yield chunks of bounded size, to the end of the stream so that its checksum is verified."""
    if compression == "bzip2":
        with bz2.open(file) as stream:
            yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")
        return
    decompressor, pending = zlib.decompressobj(_AUTOMATIC_HEADER), b""
    while not decompressor.eof:
        pending = pending or file.read(_CHUNK_BYTES)
        chunk = decompressor.decompress(pending, _CHUNK_BYTES)
        if not (pending or chunk):
            raise EOFError("the compressed data are truncated")
        yield chunk
        pending = decompressor.unconsumed_tail
        # Parallel compressors write several gzip members in sequence.
        if decompressor.eof:
            pending = decompressor.unused_data + file.read(2)
            if pending.startswith(b"\x1f\x8b"):
                decompressor = zlib.decompressobj(_AUTOMATIC_HEADER)


def _create_truncation_error(path: Path, available_bytes: int, required_bytes: int) -> FileError:
    return FileError(
        path,
        f"is truncated: it holds {max(available_bytes, 0):,} bytes of voxels, and the header "
        f"declares {required_bytes:,}. Copy or export it again.",
    )
