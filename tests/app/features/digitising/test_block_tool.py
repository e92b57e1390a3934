import numpy as np

from tests.shared_data import get_data_path


def test_blocks_picked_in_3d_are_analysed(user):
    user.drop_files(get_data_path("landmarks/tables/human_crania.csv"))
    user.use_tool("Blocks")
    panel, canvas = user.window.viewport.tool.panel, user.window.viewport.canvas
    panel.name_box.setEditText("Face")
    points = user.document.item.value.coordinates[0]
    visible_indices = [
        index
        for index, point in enumerate(points)
        if (key := canvas.pick_at(canvas.project_point(point)).key) and key.landmark == index
    ]
    for index in [*visible_indices[:9], visible_indices[8]]:
        user.click_in_3d(points[index])
    assert panel.summary.text() == "Face: 8 landmarks"
    user.click(panel.done_button)
    blocks = user.run_task("integration", permutation_count=99).blocks
    assert blocks.names == ("Face", "The rest")
    assert np.flatnonzero(blocks.labels == 0).tolist() == visible_indices[:8]
