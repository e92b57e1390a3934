"""Landmark templates: titled schemes, stored as JSON that refers to landmarks by name."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.errors import FileError, MorphoError, format_list
from morpho_core.model.scheme import Pair, Scheme

BUILT_IN_TEMPLATES = ("cranium", "neeser-face")


@dataclass(frozen=True)
class LandmarkTemplate:
    """A reusable landmark scheme.

    Parameters
    ----------
    title : str
        The name that the window shows.
    scheme : Scheme
        The landmarks' names, pairs, curves and descriptions.
    about : str, optional
        A description or source. Empty by default.
    """

    title: str
    scheme: Scheme
    about: str = ""


class _TemplateLandmark(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: str
    region: str = ""
    description: str = ""


class _TemplateFile(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    title: str
    about: str = ""
    landmarks: list[_TemplateLandmark]
    pairs: list[tuple[str, str]] | None = None
    curves: list[list[str]] = []
    surface_points: list[str] = []
    wireframe: list[tuple[str, str]] = []


@cache
def built_in_template(name: str = "cranium") -> LandmarkTemplate:
    """Return a template that ships with the program.

    Parameters
    ----------
    name : {"cranium", "neeser-face"}, default "cranium"
        A standard craniometric set, or the 13 facial landmarks of Neeser et al. (2009).

    Returns
    -------
    LandmarkTemplate
        With definitions and pairs for all its landmarks.

    Examples
    --------
    >>> import morpho_core as mc
    >>> len(mc.built_in_template("neeser-face").scheme)
    13
    """
    if name not in BUILT_IN_TEMPLATES:
        raise MorphoError(
            f"There is no template “{name}”. There are {format_list(BUILT_IN_TEMPLATES)}."
        )
    return _parse_template((files("morpho_resources") / "templates" / f"{name}.json").read_bytes())


def read_template(path: str | PathLike[str]) -> LandmarkTemplate:
    """Read a template that `write_template` or the window saved.

    Parameters
    ----------
    path : str or path-like
        The JSON file.

    Returns
    -------
    LandmarkTemplate
        Its title, scheme and description.

    Raises
    ------
    FileError
        If the file is unreadable or is not a valid template.
    """
    try:
        return _parse_template(Path(path).read_bytes().removeprefix(BOM_UTF8))
    except OSError as error:
        raise FileError(path, f"It cannot be opened ({error.strerror}).") from error
    except MorphoError as error:
        raise FileError(path, str(error)) from error


def write_template(template: LandmarkTemplate, path: str | PathLike[str]) -> None:
    """Write a template as JSON.

    Parameters
    ----------
    template : LandmarkTemplate
        Its landmark names must be unique.
    path : str or path-like
        The file, which is replaced atomically.
    """
    scheme = template.scheme
    names, blank = scheme.names, ("",) * len(scheme)
    _check_names(names)
    text = _TemplateFile(
        title=template.title,
        about=template.about,
        landmarks=[
            _TemplateLandmark(name=name, region=region, description=description)
            for name, region, description in zip(
                names, scheme.regions or blank, scheme.descriptions or blank, strict=True
            )
        ],
        pairs=None if scheme.pairs is None else [(names[a], names[b]) for a, b in scheme.pairs],
        curves=[[names[index] for index in curve] for curve in scheme.curves],
        surface_points=[names[index] for index in scheme.surface_points],
        wireframe=[(names[a], names[b]) for a, b in scheme.wireframe],
    ).model_dump_json(indent=2, exclude_defaults=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def _check_names(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise MorphoError(f"Two landmarks are called {format_list(repeated)}. Rename one of them.")


def _parse_template(content: bytes) -> LandmarkTemplate:
    try:
        record = _TemplateFile.model_validate_json(content)
    except ValidationError as error:
        first_error = error.errors()[0]
        problem = ": ".join([*map(str, first_error["loc"][:1]), first_error["msg"]])
        raise MorphoError(f"It is not a landmark template ({problem}).") from None
    names = tuple(landmark.name for landmark in record.landmarks)
    _check_names(names)
    indices = {name: index for index, name in enumerate(names)}

    def get_index(name: str) -> int:
        if name not in indices:
            raise MorphoError(f"A pair, curve or line uses “{name}”, which is not a landmark.")
        return indices[name]

    def resolve_pairs(name_pairs: list[tuple[str, str]]) -> tuple[Pair, ...]:
        return tuple((get_index(first), get_index(second)) for first, second in name_pairs)

    regions = tuple(landmark.region for landmark in record.landmarks)
    descriptions = tuple(landmark.description for landmark in record.landmarks)
    scheme = Scheme(
        names,
        pairs=None if record.pairs is None else resolve_pairs(record.pairs),
        curves=tuple(tuple(map(get_index, curve)) for curve in record.curves),
        surface_points=tuple(map(get_index, record.surface_points)),
        wireframe=resolve_pairs(record.wireframe),
        regions=regions if any(regions) else (),
        descriptions=descriptions if any(descriptions) else (),
    )
    return LandmarkTemplate(record.title, scheme, record.about)
