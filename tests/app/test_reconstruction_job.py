"""The main job, by point and click."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF

import morpho_core as mc
from morpho_app.features.export.image_dialog import ImageDialog
from tests.shared_data import get_data_path, read_landmark_table


def trigger_export(user, title):
    menu = user.window.results.export_button.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == title).trigger()
    user.wait_until_idle()


def answer_image_dialog(user, format, width_mm, height_mm, dpi):
    def answer(dialog):
        dialog.format.setCurrentText(format)
        dialog.width_mm.setValue(width_mm)
        dialog.height_mm.setValue(height_mm)
        dialog.dpi.setValue(dpi)
        return True

    user.monkeypatch.setattr(ImageDialog, "exec", answer)


def find_visible_landmarks(user, points):
    canvas = user.window.viewport.canvas
    keys = [canvas.pick_at(canvas.project_point(point)).key for point in points]
    return [index for index, key in enumerate(keys) if key and key.landmark == index]


def test_reconstruct_gorilla_and_export(user):
    window = user.window
    user.drop_files(get_data_path("landmarks/original/large_apes_manual_LMs.zip"))
    assert "missing landmarks" in window.method.disabled_reason
    assert not window.method.run_button.isEnabled()
    user.drop_files(
        get_data_path("landmarks/original/Gor_template_low_res.ply"),
        get_data_path("landmarks/original/Gorilla_template_LM1.fcsv"),
    )
    _, gorilla, _ = user.document.get_current_specimen()
    truth = gorilla.coordinates[0]
    missing_indices = find_visible_landmarks(user, truth)[:5]
    assert len(missing_indices) == 5

    user.use_tool("Mark missing")
    start = window.viewport.canvas.project_point(truth[missing_indices[0]])
    for landmark in missing_indices:
        user.click_in_3d(truth[landmark])
    user.drag_in_3d(start, start + QPointF(40, 0))
    assert window.viewport.canvas.project_point(truth[missing_indices[0]]) != start
    assert (
        np.flatnonzero(user.document.get_current_specimen()[1].missing).tolist() == missing_indices
    )

    fit = user.run_task()
    assert window.results.headline.text().startswith("5 landmarks estimated; expect an error of")
    assert fit.study.designs == ("Whole reference", "Within groups", "Across groups")
    assert fit.inside(truth).all()

    user.show_tab("Both")
    key, bar = window.results.figure.regions[2]
    user.click(window.results.figure, bar.center())
    assert user.document.selection.landmark == key.landmark == missing_indices[2]
    assert window.results.table_view.currentIndex().row() == 2

    path = user.stub_save_dialog("gorilla.mrk.json")
    trigger_export(user, "Coordinates…")
    saved = mc.read_landmarks(path)
    assert saved.coordinates == pytest.approx(fit.coordinates)
    assert np.array_equal(saved.status, fit.sample.status)

    user.window.results.figure.set_figure_style(mc.FigureStyle(width_mm=127, height_mm=127), "size")
    answer_image_dialog(user, "TIFF", 127, 127, 100)
    for title, name in (("Export figure…", "bars.tiff"), ("Export 3D view…", "skull.tiff")):
        path = user.stub_save_dialog(name)
        trigger_export(user, title)
        with Image.open(path) as image:
            assert image.size == (500, 500)
            assert 0.1 < np.mean(np.asarray(image.convert("L")) < 250) < 0.9
    assert "Tested: across groups" in (user.directory / "bars.csv").read_text(encoding="utf-8")
    path = user.stub_save_dialog("typed.png")
    trigger_export(user, "Export figure…")
    with Image.open(path) as image:
        assert image.format == "PNG"


def test_reconstruct_all_mandibles_from_one_file(user):
    user.drop_files(get_data_path("landmarks/tables/human_mandibles_damaged.csv"))
    user.window.method.form.editors["error_study"].widget.setChecked(False)
    fit = user.run_task()
    assert "in 60 specimens" in user.window.results.headline.text()
    original = read_landmark_table("human_mandibles_damaged")[2]
    assert np.array_equal(fit.coordinates[~np.isnan(original)], original[~np.isnan(original)])

    user.show_tab("Figure")
    user.select_option(user.window.results.chart_box, "Error by specimen")
    key, bar = user.window.results.figure.regions[0]
    user.click(user.window.results.figure, bar.center())
    user.click(user.window.center.specimen_button)
    assert user.window.viewport.isVisible() and user.window.results.figure.isVisible()
    assert user.window.viewport.canvas.scene_geometry.scene.subject == key.specimen


def test_reconstruct_example_and_select_landmark(user):
    user.trigger_command("examples.reconstruct")
    fit = user.run_task()
    assert "Simulated" in fit.sample.names[0]
    user.trigger_command("view.see_through")
    landmark = int(np.flatnonzero(fit.estimated_mask[0])[0])
    user.click_in_3d(fit.coordinates[0, landmark])
    assert user.document.selection.landmark == landmark
    assert user.window.results.table_view.currentIndex().row() == 0


def test_reconstruct_fossils_from_incomplete_references_and_rerun(user):
    user.drop_files(get_data_path("fossils/homo_faces.csv"))
    user.window.method.form.editors["error_study"].widget.setChecked(False)
    first = user.run_task()
    assert set(first.reference_sizes[first.estimated_specimen_indices]) == {70}
    assert "27 incomplete references" in first.methods_text()

    user.click(user.window.results.follow_ups.itemAt(0).widget())
    second = user.run_task()
    assert second.reestimated_count == first.estimated_mask.sum()
    assert second.expected_error == pytest.approx(first.expected_error)
