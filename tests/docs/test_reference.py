import doctest
import inspect

import pytest

import morpho_core as mc
from tests.docs.reference import PACKAGE_TITLES, list_entries, list_public_objects, split_sections

PUBLIC_OBJECTS = {
    name: value
    for package in PACKAGE_TITLES
    for name, value in list_public_objects(package).items()
}


def list_undocumented_parts(function):
    sections, signature = split_sections(function), inspect.signature(function)
    headings = [heading for heading, _ in list_entries(sections.get("Parameters", ""))]
    documented = {
        name.strip(" *\\") for heading in headings for name in heading.split(" : ")[0].split(",")
    }
    parts = sorted(documented ^ set(signature.parameters))
    if signature.return_annotation is not None and "Returns" not in sections:
        parts.append("Returns")
    return parts


def test_reference_covers_every_public_name():
    assert {name for name in dir(mc) if callable(getattr(mc, name))} == set(PUBLIC_OBJECTS)
    assert [name for name, value in PUBLIC_OBJECTS.items() if not value.__doc__] == []


def test_functions_document_their_parameters_and_return_value():
    undocumented = {
        name: parts
        for name, value in PUBLIC_OBJECTS.items()
        if not inspect.isclass(value) and (parts := list_undocumented_parts(value))
    }
    assert undocumented == {}


@pytest.mark.parametrize(
    "name", [name for name, value in PUBLIC_OBJECTS.items() if ">>>" in (value.__doc__ or "")]
)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(PUBLIC_OBJECTS[name], name, globs={}):
        assert runner.run(test).failed == 0
