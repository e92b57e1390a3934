"""The one way in which data and results are stored and hashed: JSON plus named arrays."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import TypeAdapter

from .arrays import Arrays, freeze_array
from .versioning import Versioned

_get_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True, eq=False)
class Stored(Versioned):
    """A frozen dataclass of JSON values, settings, `FloatArray`s and other such dataclasses.

    Each field declares its JSON key with `stored_as`. A class that projects hold names its
    `kind`, which never changes.
    """

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                self._set_field(field.name, freeze_array(value))

    def _set_field(self, name: str, value: object) -> None:
        """Assign a field of the frozen instance. Only `__post_init__` may call this."""
        object.__setattr__(self, name, value)

    def pack(self) -> tuple[str, Arrays]:
        arrays: Arrays = {}
        record = _get_adapter(type(self)).dump_python(
            self, by_alias=True, context=arrays, warnings="error"
        )
        return json.dumps(record, separators=(",", ":")), arrays

    @classmethod
    def unpack(cls, text: str, arrays: Arrays) -> Self:
        value: Self = _get_adapter(cls).validate_python(
            json.loads(text), by_alias=True, by_name=False, extra="forbid", context=arrays
        )
        return value

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the whole content."""
        return hash_text(self.pack()[0])


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def to_strings(cells: Iterable[object]) -> tuple[str, ...]:
    """Convert names or numbers to a tuple of strings. `None` becomes an empty string."""
    if isinstance(cells, tuple) and set(map(type, cells)) <= {str}:
        return cells
    return tuple("" if cell is None else str(cell) for cell in cells)
