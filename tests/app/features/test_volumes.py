import numpy as np
import pytest
import tifffile
from PySide6.QtCore import Qt

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.features.volumes.screen import VolumeScreen
from morpho_app.features.volumes.voxel_size_dialog import VoxelSizeDialog
from morpho_core.examples.volume_files import write_dicom_series
from tests.ct_phantoms import compute_radii, render_solid

FIRST, SECOND = (compute_radii((30, 30, 56), (15, 15, x)) for x in (15, 37))
VALUES = render_solid(np.minimum(FIRST - 12, SECOND - 11))


def click_voxel(user, screen, indices):
    view = screen.editor.views[0]
    user.click(view, view.to_pixels(np.array([indices]))[0])


def test_seeded_dicom_surfaces_hold_no_patient_data(user, tmp_path):
    directory = tmp_path / "Zyxwv"
    fields = dict.fromkeys(("PatientName", "PatientID", "SeriesDescription"), "Zyxwv")
    user.drop_files(write_dicom_series(mc.Volume.from_array(VALUES, 0.5), directory, **fields))
    screen = user.window.findChild(VolumeScreen)
    assert screen.summary.text().startswith("1 surface,")
    user.click(screen.editor.tool_buttons["keep"])
    click_voxel(user, screen, (15, 15, 15))
    screen.editor.part_box.setValue(2)
    click_voxel(user, screen, (15, 15, 37))
    assert screen.summary.text().startswith("2 surfaces,")
    user.click(screen.extract_button)
    sample = user.get_item("CT scan").value
    assert sample.names == ("CT scan 1", "CT scan 2")
    assert "--seeds='1 15 15 15 2 37 15 15'" in sample.meshes[0].notes[1]
    assert user.window.menus.get_action("volumes.show_source").isEnabled()
    assert "Zyxwv" not in str(sample.pack()[0])


def test_image_stack_asks_for_voxel_size_and_is_cropped(user, tmp_path):
    for index, pixels in enumerate(VALUES):
        tifffile.imwrite(tmp_path / f"a{index}.tif", pixels)
    user.drop_files(tmp_path)
    dialog = user.window.findChild(VoxelSizeDialog)
    user.qtbot.keyClick(dialog.size_edits[0], Qt.Key.Key_Return)
    assert dialog.problem.isVisible()
    dialog.size_edits[0].setText("0,1")
    user.qtbot.keyClick(dialog.size_edits[0], Qt.Key.Key_Return)
    user.wait_until_idle()
    screen = user.window.findChild(VolumeScreen)
    user.click(screen.editor.tool_buttons["crop"])
    view = screen.editor.views[0]
    start, end = (point.toPoint() for point in view.to_pixels(np.array([[0, 1, 1], [0, 28, 20]])))
    user.qtbot.mousePress(view, Qt.MouseButton.LeftButton, pos=start)
    user.qtbot.mouseMove(view, end)
    user.qtbot.mouseRelease(view, Qt.MouseButton.LeftButton, pos=end)
    user.click(screen.extract_button)
    assert user.get_item("CT scan").value.meshes[0].vertices[:, 0].max() == pytest.approx(2.05)
    assert "closed flat" in user.message


def test_command_writes_meshes_and_volumes(tmp_path):
    options = ["--pieces=split", "--name=M", f"--out={tmp_path / 'out'}"]
    assert main(["extract-surface", "--example=teeth", *options]) == 0
    assert mc.read_table(tmp_path / "out" / "volumes.csv").names[5] == "M 6"
    assert mc.read_mesh(tmp_path / "out" / "M 6.ply").unit == "mm"
