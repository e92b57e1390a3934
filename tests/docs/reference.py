"""Generates docs/reference.md from the docstrings of the public names.

uv run python -m tests.docs.reference
"""

import inspect
import re
import textwrap

import morpho_core as mc
from morpho_core.model.settings import Settings
from tests.shared_data import ROOT

REFERENCE_PATH = ROOT / "docs" / "reference.md"
PACKAGE_TITLES = {
    "model": "Data",
    "io": "Files",
    "landmarks": "Landmarks",
    "statistics": "Statistics",
    "reconstruction": "Reconstruction",
    "shape_models": "Shape models",
    "assembly": "Fragments",
    "surfaces": "Surfaces",
    "volumes": "CT volumes",
    "shapespace": "Comparing surfaces",
    "dimorphism": "Dimorphism",
    "morphometrics": "Statistics of shape",
    "figures": "Figures",
    "examples": "Simulated examples",
    "project": "Projects",
    "execution": "Caches and clusters",
}
_LIST_SECTIONS = ("Parameters", "Returns", "Attributes", "Raises", "Other Parameters")
_INTRODUCTION = """\
# Python reference

Every name here is reached as `mc.name` after `import morpho_core as mc`. This page is generated
from the docstrings. [Scripting](scripting.md) says which names keep working in later releases."""


def list_public_objects(package):
    """Return the package's exported functions and classes, by name."""
    module = getattr(mc, package)
    objects = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    return {name: value for name, value in objects.items() if callable(value)}


def split_sections(value):
    """Return a NumPy-style docstring's sections by title, with the summary under ""."""
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(value.__doc__ or ""))
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def list_entries(section):
    """Return the heading and the description of each entry of a list section."""
    entries = re.findall(r"(?m)^(\S.*)((?:\n(?: .*|(?=\n )))*)", section)
    return [(heading, " ".join(description.split())) for heading, description in entries]


def format_signature(name, function):
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if (
            not isinstance(default, str | int | float | tuple | None)
            and default is not parameter.empty
        ):
            default = ...
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    signature = f"{name}{inspect.Signature(parameters)}".replace("=Ellipsis", "=...")
    return "\n".join(textwrap.wrap(signature, 96, subsequent_indent="    "))


def format_entry(heading, description):
    name, separator, kind = heading.partition(" : ")
    return f"- `{name}`{f' ({kind})' if separator else ''}: {description}".removesuffix(": ")


def format_settings(settings_type):
    return "\n".join(
        format_entry(f"{spec.name} : default `{spec.default!r}`", spec.help)
        + (f" One of {', '.join(f'`{value}`' for value in spec.labels)}." if spec.labels else "")
        for spec in settings_type.list_specs()
    )


def format_object(name, value):
    yield f"### {name}"
    if not inspect.isclass(value):
        yield f"```text\n{format_signature(name, value)}\n```"
    sections = split_sections(value)
    for title, text in sections.items():
        if title in _LIST_SECTIONS:
            yield f"**{title}**"
            yield "\n".join(format_entry(*entry) for entry in list_entries(text))
        elif title == "Examples":
            yield f"```text\n{text}\n```"
        else:
            yield f"**{title}.** {re.sub(r'(?m)^[.]{2} ', '', text)}" if title else text
    if inspect.isclass(value) and issubclass(value, Settings) and "Parameters" not in sections:
        yield format_settings(value)


def generate_reference():
    blocks = [_INTRODUCTION]
    for package, title in PACKAGE_TITLES.items():
        blocks.append(f"## {title}")
        for name, value in list_public_objects(package).items():
            blocks += format_object(name, value)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(generate_reference(), "utf-8")
