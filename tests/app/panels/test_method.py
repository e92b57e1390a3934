"""Which data the method panel puts in a task's inputs."""

from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_core.project.contents import Project
from tests.shared_data import get_data_path
from tests.simulated import mask_landmarks, simulate_population


def get_input_texts(user):
    return [box.currentText() for box in user.window.method.input_boxes.values()]


def test_fossil_and_living_samples_fill_their_roles(user):
    fossils = mc.read_table(get_data_path("dimorphism/australopithecus_postcrania.csv"))
    living = mc.read_table(get_data_path("dimorphism/australopithecus_comparative_known_sex.csv"))
    user.add_samples({"Fossils": fossils})
    user.add_samples({"Living": living})
    assert get_input_texts(user) == ["Living (144)", "None"]
    user.select_option(user.window.method.task_box, "Test against living")
    assert get_input_texts(user) == ["Fossils (45)", "Living (144)"]

    user.document.reset(Project())
    user.add_samples({"Crania": mc.simulated_crania()})
    assert user.window.method.task.id == "reconstruct"


def test_selection_replaces_inputs_of_previous_result(user_with_apes):
    user = user_with_apes
    user.add_samples(
        {"Mice": mc.Sample(simulate_population(np.random.default_rng(1), 12, pairs=4))}
    )
    user.run_task("pca")
    assert get_input_texts(user) == ["Mice (12)", "None"]
    user.select_item("<i>Fossil")
    assert get_input_texts(user) == ["Apes (8)", "<i>Fossil"]


def test_manual_reference_stays_until_selection_contradicts_it(user_with_apes):
    user = user_with_apes
    apes = user.document.project["Apes"]
    second_fossil = mc.Sample(mask_landmarks(apes.coordinates[:1] + 1, [2]), ("Second",))
    user.add_samples({"Second": second_fossil, "Others": replace(apes, names=tuple("abcdefgh"))})
    user.select_item("<i>Fossil")
    user.select_option(user.window.method.input_boxes["reference"], "Others")
    user.select_item("Second")
    assert get_input_texts(user)[:2] == ["Second", "Others (8)"]
    user.select_item("Apes")
    assert get_input_texts(user)[1] == "Apes (8)"


def test_group_from_name_prefix_can_be_reference(user_with_apes):
    user = user_with_apes
    user.select_item("Apes")
    user.select_option(user.window.data.specimens.group_box, "Name prefix")
    user.select_option(user.window.method.input_boxes["reference"], "Pan")
    user.select_option(user.window.method.form.editors["method"].widget, "Thin plate")
    result = user.run_task()
    assert (result.settings.method, result.reference_sizes.tolist()) == ("tps", [4])


def test_changing_first_input_does_not_replace_live_result(user):
    sizes = ("10.1", "11.9", "9.6", "12.3", "10.8")
    user.add_samples(
        {"One": mc.Sample(columns={"A": sizes}), "Two": mc.Sample(columns={"A": sizes[1:]})}
    )
    first_result = user.run_task("dimorphism")
    user.select_option(user.window.method.input_boxes["measurements"], "One")
    assert user.document.project["Two, pdPeak"] is first_result
    assert user.run_task() is user.document.project["One, pdPeak"]


def test_reference_with_other_landmarks_is_offered_but_not_the_default(user):
    specimens = simulate_population(np.random.default_rng(0), 9)
    fossil = mc.Sample(mask_landmarks(specimens[:1], [0, 5]), ("Fossil",))
    user.add_samples({"Other scheme": mc.Sample(specimens[1:, :-2]), "Fossil": fossil})
    assert get_input_texts(user) == ["Fossil", "Choose…"]
    assert user.window.method.disabled_reason


def test_decision_on_outliers_does_not_carry_over_to_another_table(user):
    def create_table(outlier):
        sizes = [f"{10 + 0.1 * index:.1f}" for index in range(14)]
        return mc.Sample(columns={"Canine length": (*sizes, outlier)})

    method = user.window.method
    user.add_samples({"First": create_table("19.0")})
    user.select_option(method.form.editors["suspect_values"].widget, "Keep outliers")
    assert user.run_task().settings.suspect_values == "keep"
    result_name = user.document.item.name

    user.add_samples({"Second": create_table("103.0")})
    user.click(method.run_button)
    assert "“103.0”" in user.message

    user.select_item(result_name)
    assert method.form.get_values()["suspect_values"] == "keep"
