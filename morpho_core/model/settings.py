"""An analysis's settings: the one source of its form, its flags and its methods paragraph."""

import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import MorphoError
from .versioning import Versioned

# A setting can be chosen among these parts of the analysis's first input.
SettingSource = Literal["column", "numeric column", "group", "specimen", "landmark"]


def declare_setting(
    key: str,
    default: Any,
    title: str,
    help: str,
    *,
    unit: str = "",
    ge: float | None = None,
    le: float | None = None,
    labels: Mapping[str, str] | None = None,
    source: SettingSource | None = None,
    when: Mapping[str, tuple[object, ...]] | None = None,
    unset: str = "Automatic",
    advanced: bool = False,
    per_dataset: bool = False,
) -> Any:
    """Declare a field of type bool, int, float, str, a `Literal`, `X | None` or `tuple[X, ...]`.

    `key` is its name in projects and, with hyphens, its flag: it never changes.
    `labels` are the words for a `Literal`'s values, and `unset` the word for `None` or `""`.
    `when` lists the values of other settings for which this one matters.
    A `per_dataset` setting is a decision about particular data: a form resets it for other data.
    """
    presentation: dict[str, Any] = {
        "unit": unit,
        "bounds": (ge, le),
        "labels": dict(labels or {}),
        "source": source,
        "when": dict(when or {}),
        "unset": unset,
        "advanced": advanced,
        "per_dataset": per_dataset,
    }
    return Field(
        default,
        validation_alias=key,
        serialization_alias=key,
        title=title,
        description=help,
        ge=ge,
        le=le,
        json_schema_extra=presentation,
    )


@dataclass(frozen=True)
class SettingSpec:
    """One field's metadata, for a form or a parser. `base_type` is its type without wrappers."""

    name: str
    key: str
    title: str
    help: str
    default: Any
    base_type: type
    optional: bool
    is_sequence: bool
    unit: str
    bounds: tuple[float | None, float | None]
    labels: Mapping[str, str]
    source: SettingSource | None
    when: Mapping[str, tuple[object, ...]]
    unset: str
    advanced: bool
    per_dataset: bool

    def is_applicable(self, values: Mapping[str, object]) -> bool:
        return all(values[name] in expected for name, expected in self.when.items())

    def format_value(self, value: object) -> str:
        if value is None or value in ("", ()):
            return self.unset.lower()
        if isinstance(value, tuple):
            return ", ".join(map(self.format_value, value))
        if isinstance(value, bool):
            return "yes" if value else "no"
        text = f"{value:g}" if isinstance(value, float) else str(value)
        return f"{self.labels.get(text, text)} {self.unit}".strip()


class Settings(Versioned, BaseModel):
    """The base of every settings model. Its fields are made by `declare_setting`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        validate_by_name=True,
        validate_by_alias=False,
    )

    @classmethod
    def from_values(cls, **values: object) -> Self:
        """Validate `values`, raising `MorphoError` with the title of the first invalid setting."""
        try:
            return cls(**values)
        except ValidationError as error:
            first_error = error.errors()[0]
            name = str(first_error["loc"][0]) if first_error["loc"] else ""
            title = cls.model_fields[name].title if name in cls.model_fields else name
            problem = first_error["msg"].removeprefix("Value error, ").rstrip(".")
            raise MorphoError(f"{title}: {problem}." if title else f"{problem}.") from None

    @classmethod
    def list_specs(cls) -> list[SettingSpec]:
        return [_build_spec(name, field) for name, field in cls.model_fields.items()]

    def describe_values(self) -> list[tuple[str, str]]:
        """Return the title and formatted value of each applicable setting."""
        values = dict(self)
        return [
            (spec.title, spec.format_value(values[spec.name]))
            for spec in self.list_specs()
            if spec.is_applicable(values)
        ]


def _build_spec(name: str, field: Any) -> SettingSpec:
    base_type = field.annotation
    presentation = dict(field.json_schema_extra)
    optional = get_origin(base_type) in (Union, types.UnionType)
    if optional:
        base_type = get_args(base_type)[0]
    is_sequence = get_origin(base_type) is tuple
    if is_sequence:
        base_type = get_args(base_type)[0]
    if get_origin(base_type) is Literal:
        labels = presentation["labels"]
        presentation["labels"] = {value: labels.get(value, value) for value in get_args(base_type)}
        base_type = str
    return SettingSpec(
        name,
        field.serialization_alias,
        field.title,
        field.description,
        field.default,
        base_type,
        optional,
        is_sequence,
        **presentation,
    )
