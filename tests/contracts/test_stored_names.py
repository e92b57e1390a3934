"""The names that projects and scripts hold: stored keys, task ids, input roles and flags.

`stored_names.txt` pins them. Lines may be added. A line that is removed or changed breaks saved
projects or scripts, and needs a migration or an upgrade step. To add the new lines:

    uv run python -m tests.contracts.test_stored_names
"""

import argparse
import dataclasses
import typing
from pathlib import Path

from pydantic.fields import FieldInfo

import morpho_core as mc
from morpho_app.batch import analysis, convert, extract_surface
from morpho_app.shell import report_command
from morpho_app.tasks import load_all_tasks
from morpho_core.model.settings import Settings
from morpho_core.project.catalog import ATTACHMENT_CLASSES, CATALOG, load_stored_type

SNAPSHOT_PATH = Path(__file__).with_name("stored_names.txt")


def list_declared_fields(record_type):
    if issubclass(record_type, Settings):
        fields = record_type.model_fields
    else:
        fields = {
            field.name: FieldInfo.from_annotation(annotation)
            for field in dataclasses.fields(record_type)
            for annotation in [typing.get_type_hints(record_type, include_extras=True)[field.name]]
        }
    for name, field in fields.items():
        assert field.serialization_alias, f"{record_type.__name__}.{name} declares no stored key"
        yield field.serialization_alias, field.annotation


def list_stored_keys(annotation, prefix):
    """Yield the path of every key, and every literal value, below a type."""
    if typing.get_origin(annotation) is typing.Literal:
        yield from (f"{prefix} = {value!r}" for value in typing.get_args(annotation))
    elif arguments := typing.get_args(annotation):
        for argument in arguments:
            yield from list_stored_keys(argument, prefix)
    elif isinstance(annotation, typing.TypeAliasType):
        yield from list_stored_keys(annotation.__value__, prefix)
    elif isinstance(annotation, type) and (
        dataclasses.is_dataclass(annotation) or issubclass(annotation, Settings)
    ):
        # A class with a kind of its own is listed once, under that kind.
        prefix = (
            f"key {annotation.kind}" if isinstance(vars(annotation).get("kind"), str) else prefix
        )
        for key, field_type in list_declared_fields(annotation):
            yield f"{prefix}/{key}"
            yield from list_stored_keys(field_type, f"{prefix}/{key}")


def list_flags(command, add_arguments, *arguments):
    parser = argparse.ArgumentParser(add_help=False)
    add_arguments(parser, *arguments)
    return [f"flag {command} {flag}" for flag in parser._option_string_actions]


def list_stored_names():
    names = {f"status {status.name} {status.value}" for status in mc.Status}
    names.update(list_stored_keys(mc.Sample, ""))
    for kind in ATTACHMENT_CLASSES:
        names.update(list_stored_keys(load_stored_type(kind), ""))
    names.update(list_flags("convert", convert.add_arguments))
    names.update(list_flags("extract_surface", extract_surface.add_arguments))
    names.update(list_flags("report", report_command.add_arguments))
    for entry, task in zip(CATALOG, load_all_tasks(), strict=True):
        names.add(f"task {task.id} {entry.result_kind}")
        names.update(f"role {task.id} {task_input.role}" for task_input in task.inputs)
        names.update(list_stored_keys(load_stored_type(entry.result_kind), ""))
        names.update(list_flags(task.id, analysis.add_arguments, task))
    return names


def read_snapshot():
    return set(SNAPSHOT_PATH.read_text("utf-8").splitlines())


def test_stored_names_match_snapshot():
    names, snapshot = list_stored_names(), read_snapshot()
    assert sorted(snapshot - names) == [], "saved projects or scripts use these names"
    assert sorted(names - snapshot) == [], "these names are new: add them to the snapshot"


def test_catalog_matches_result_classes():
    for entry, task in zip(CATALOG, load_all_tasks(), strict=True):
        result_type = load_stored_type(entry.result_kind)
        assert result_type.kind == entry.result_kind
        run = getattr(task, "analyze", task.run)
        assert typing.get_type_hints(run)["return"] is result_type


if __name__ == "__main__":
    lines = sorted(read_snapshot() | list_stored_names())
    SNAPSHOT_PATH.write_text("\n".join(lines) + "\n", "utf-8")
