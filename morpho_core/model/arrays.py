"""Array types that can be stored: JSON holds an array's content hash in its place."""

import hashlib
import weakref
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from pydantic_core import core_schema

Arrays = dict[str, NDArray[Any]]

_digest_cache: dict[int, str] = {}


def freeze_array(values: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return a read-only array with no writeable alias, copying only if needed."""
    array = np.asarray(values, dtype=dtype, order="C")
    if not _is_frozen(array):
        if array is values or not array.flags.owndata:
            array = array.copy()
        array.flags.writeable = False
    return array


def _is_frozen(array: NDArray[Any]) -> bool:
    if array.flags.writeable:
        return False
    return _is_frozen(array.base) if isinstance(array.base, np.ndarray) else True


def hash_array(array: NDArray[Any]) -> str:
    """Return the content hash. It is cached for read-only arrays, so a scan is hashed once."""
    if id(array) in _digest_cache:
        return _digest_cache[id(array)]
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    text = digest.hexdigest()[:32]
    _cache_digest(array, text)
    return text


def _cache_digest(array: NDArray[Any], digest: str) -> None:
    if _is_frozen(array):
        _digest_cache[id(array)] = digest
        weakref.finalize(array, _digest_cache.pop, id(array), None)


class _StoredByDigest:
    """Tells pydantic to move arrays in and out of the dictionary given as its context."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        return core_schema.with_info_plain_validator_function(
            cls._load_array,
            serialization=core_schema.plain_serializer_function_ser_schema(
                cls._dump_array, info_arg=True
            ),
        )

    @staticmethod
    def _load_array(digest: str, info: Any) -> Any:
        return info.context[digest]

    @staticmethod
    def _dump_array(array: NDArray[Any], info: Any) -> str:
        digest = hash_array(array)
        info.context[digest] = array
        return digest


FloatArray = Annotated[NDArray[np.floating[Any]], _StoredByDigest]
IntArray = Annotated[NDArray[np.integer[Any]], _StoredByDigest]
BoolArray = Annotated[NDArray[np.bool_], _StoredByDigest]
