import numpy as np
from PySide6.QtCore import QPoint

import morpho_core as mc
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.shared_data import get_data_path


def get_sample(user):
    return user.document.item.value


def find_visible_point(user, offset):
    """Return the point of the scan under a pixel near the middle of the 3D view."""
    canvas = user.window.viewport.canvas
    return canvas.pick_at((canvas.rect().center() + QPoint(*offset)).toPointF()).point


def test_drawn_points_are_transferred_reviewed_and_slid(user):
    names = ["A_J", "KK", "LG", "NZO"]
    paths = [get_data_path(f"bones/mouse_skulls/{name}.ply") for name in names]
    user.drop_files(*paths, get_data_path("bones/mouse_skulls/A_J.mrk.json"))
    user.select_item("A_J")
    user.use_tool("Semilandmarks")
    panel = user.window.viewport.tool.panel
    assert panel.symmetric_box.isChecked() and not panel.add_button.isEnabled()
    for offset in [(-40, -30), (0, -35), (40, -30)]:
        user.click_in_3d(find_visible_point(user, offset))
    user.click(panel.add_button)
    assert [len(curve) for curve in get_sample(user).scheme.curves] == [12, 12]
    user.select_option(panel.shape_box, "Patch")
    for offset in [(-40, -20), (40, -20), (40, 20), (-40, 20)]:
        user.click_in_3d(find_visible_point(user, offset))
    user.click(panel.add_button)
    assert len(get_sample(user).scheme.surface_points) == 50

    user.select_item("mouse_skulls")
    transfer = user.run_task("transfer_landmarks")
    user.use_tool("Review")
    panel, selection = user.window.viewport.tool.panel, user.document.selection
    first, second = transfer.tabulate_placed_points().keys[:2]
    assert selection.matches(first)
    user.click(panel.accept_button)
    assert user.document.selection.matches(second)
    (marks,) = user.document.item.attachments.values()
    assert marks.landmarks == {first.specimen: (transfer.sample.scheme.names[first.landmark],)}

    row, landmark = transfer.sample.index(second.specimen), second.landmark
    before = get_sample(user)
    pixel = user.window.viewport.canvas.project_point(before.coordinates[row, landmark])
    assert (user.window.viewport.canvas.rect().center().toPointF() - pixel).manhattanLength() < 4
    user.drag_in_3d(pixel, pixel + QPoint(12, 0))
    after = get_sample(user)
    assert after.status[row, landmark] == mc.Status.OBSERVED
    has_moved = np.linalg.norm(after.coordinates - before.coordinates, axis=2) > 1e-9
    assert has_moved[:, landmark].sum() > 1
    assert not has_moved[transfer.sample.index(first.specimen), first.landmark]
    user.document.undo_stack.undo()
    user.wait_until_idle()
    np.testing.assert_allclose(get_sample(user).coordinates, before.coordinates, atol=1e-6)

    slid = user.run_task("slide").sample
    for points, mesh, mask in zip(slid.coordinates, slid.meshes, slid.preserved_mask, strict=True):
        indices = [index for index in slid.scheme.surface_points if mask[index]]
        assert len(indices) > 40
        assert find_closest_points(mesh, points[indices]).distances.max() < 1e-6
