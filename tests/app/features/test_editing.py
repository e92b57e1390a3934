from dataclasses import replace

import pytest
from PySide6.QtWidgets import QInputDialog

import morpho_core as mc
from morpho_core.project.contents import Ref
from morpho_core.project.styles import resolve_group_styles
from tests.app.questions import stub_message_boxes, stub_text_dialog

TEETH = mc.Sample(
    names=tuple("abcdefgh"),
    columns={
        "Size": ("10.1", "11.9", "9.6", "12.3", "10.8", "8.1", "8.8", "9.0"),
        "Genus": ("Pan", "Pan", "Pan", "Pan", "Pan", "Homo", "Homo", ""),
    },
    group_by="Genus",
)


@pytest.fixture
def user_with_teeth(user):
    user.add_samples({"Teeth": TEETH})
    return user


def rename_selection(user, new_name):
    prompts = stub_text_dialog(user, new_name)
    user.trigger_command("editing.rename")
    return prompts[0]


def test_rename_group_changes_only_that_group_and_results_follow(user_with_teeth):
    user = user_with_teeth
    user.select_item("Teeth", group="Pan")
    user.select_option(user.window.method.input_boxes["measurements"], "Pan")
    user.run_task()
    result_id = user.document.item.id
    user.select_item("Teeth", group="Pan")
    stub_message_boxes(user, "Rename in the data too")
    style = resolve_group_styles(user.document.project)["Pan"]
    assert rename_selection(user, " Gorilla ") == ("Rename group", "Pan")
    project, item = user.document.project, user.get_item("Teeth")
    assert item.value.group_members == {"Gorilla": [0, 1, 2, 3, 4], "Homo": [5, 6]}
    assert item.value.names == TEETH.names and user.document.selection.group == "Gorilla"
    assert project.get(result_id).sources["measurements"] == Ref(item.id, "Gorilla")
    renamed = resolve_group_styles(project)["Gorilla"]
    assert (renamed.name, renamed.color, renamed.symbol) == ("Gorilla", style.color, style.symbol)
    user.trigger_command("editing.undo")
    assert user.document.project["Teeth"] is TEETH

    user.select_item("Teeth", group="Pan")
    stub_message_boxes(user, "Rename in figures")
    rename_selection(user, "Gorilla")
    project = user.document.project
    assert project["Teeth"] is TEETH and resolve_group_styles(project)["Pan"].name == "Gorilla"


def test_rename_group_asks_before_merging(user_with_teeth):
    user = user_with_teeth
    user.select_item("Teeth", group="Homo")
    stub_message_boxes(user, "Cancel", "Merge")
    rename_selection(user, "Pan")
    assert user.document.project["Teeth"] is TEETH
    rename_selection(user, "Pan")
    assert user.document.project["Teeth"].group_members == {"Pan": list(range(7))}


def test_rename_specimen_keeps_exclusion_and_rejects_duplicate(user_with_teeth):
    user = user_with_teeth
    user.select_item("Teeth", specimen="b")
    user.trigger_command("editing.toggle_exclusion")
    rename_selection(user, "c")
    assert "is called “c”" in user.message and user.document.project["Teeth"] is TEETH
    assert rename_selection(user, "KNM 1") == ("Rename specimen", "b")
    item = user.get_item("Teeth")
    assert item.value.names == ("a", "KNM 1", *"cdefgh") and item.excluded == {"KNM 1"}
    assert user.document.selection.specimen == "KNM 1" and not user.message


def test_rename_sample_changes_no_data(user_with_teeth):
    assert rename_selection(user_with_teeth, "Canines") == ("Rename sample", "Teeth")
    assert user_with_teeth.document.project["Canines"] is TEETH


def test_toggle_exclusion_of_group(user_with_teeth):
    user = user_with_teeth
    user.select_item("Teeth", group="Pan")
    user.trigger_command("editing.toggle_exclusion")
    assert user.document.item.get_subset().names == tuple("fgh")
    user.trigger_command("editing.toggle_exclusion")
    assert user.document.item.get_subset() is TEETH


def test_combine_adds_third_sample(user, monkeypatch):
    user.add_samples({"Crania": mc.simulated_crania(), "Fossil": mc.simulated_fossil()})
    monkeypatch.setattr(QInputDialog, "getItem", lambda *arguments: (arguments[3][0], True))
    user.trigger_command("editing.combine")
    project = user.document.project
    assert project["Crania + Fossil"].names == project["Crania"].names + project["Fossil"].names
    assert project["Crania + Fossil"].unit == "mm"


def test_set_unit_does_not_scale_coordinates(user, monkeypatch):
    fossil = replace(mc.simulated_fossil(), unit="")
    user.add_samples({"Fossil": fossil})
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: ("cm", True))
    user.trigger_command("editing.set_unit")
    edited = user.document.item.value
    assert edited.unit == edited.meshes[0].unit == "cm"
    assert edited.coordinates.tobytes() == fossil.coordinates.tobytes()
