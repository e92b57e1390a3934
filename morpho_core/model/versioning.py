"""Declared JSON keys and record versions, for everything that a project stores."""

from typing import Any, ClassVar

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

_VERSION_KEY = "record version"


def stored_as(key: str) -> Any:
    """Declare a field's JSON key, as in `Annotated[int, stored_as("count")]`.

    The key never changes, whatever the field is called in Python.
    """
    return Field(validation_alias=key, serialization_alias=key)


class _CurrentRecord(dict[str, Any]):
    """A record that is already upgraded. pydantic validates a built model's record twice."""


class Versioned:
    """A class whose stored records can be converted from older releases.

    When its fields change in a way that defaults do not cover, increase `version` and convert
    older records in `upgrade_record`. From version 2 on, a record states its version, so it is
    converted inside any other record too.
    """

    version: ClassVar[int] = 1

    @classmethod
    def upgrade_record(cls, record: dict[str, Any], version: int) -> dict[str, Any]:
        """Return `record`, a dictionary by stored key, converted from `version` to the next."""
        raise NotImplementedError(f"{cls.__name__} has no upgrade from version {version}")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        if cls.version == 1:
            return handler(source)
        # Every later use of the class goes by its reference, which must lead to the wrapper.
        schema: Any = dict(handler.resolve_ref_schema(handler(source)))
        ref = schema.pop("ref")
        serializer = core_schema.wrap_serializer_function_ser_schema(
            cls._dump_record, schema=schema, info_arg=True
        )
        return core_schema.with_info_before_validator_function(
            cls._load_record, schema, ref=ref, serialization=serializer
        )

    @classmethod
    def _dump_record(cls, value: object, dump: Any, info: Any) -> Any:
        # Only `Stored.pack` passes a context.
        if info.context is None:
            return dump(value)
        return {**dump(value), _VERSION_KEY: cls.version}

    @classmethod
    def _load_record(cls, record: Any, info: Any) -> Any:
        # Only `Stored.unpack` passes a context: a constructor's arguments are already current.
        if info.context is None or isinstance(record, _CurrentRecord):
            return record
        version = record.pop(_VERSION_KEY, 1)
        if version > cls.version:
            raise ValueError(f"{cls.__name__} has no version {version}")
        for older_version in range(version, cls.version):
            record = cls.upgrade_record(record, older_version)
        return _CurrentRecord(record)
