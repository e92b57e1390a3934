import numpy as np

import morpho_core as mc
from tests.core.io.meshes.test_mesh_variants import COLORED_FILES, COLORS, VERTICES


def test_dropped_vrml_exports_as_binary_and_ascii_ply(user, tmp_path):
    (tmp_path / "tooth.wrl").write_text(COLORED_FILES["version_2.wrl"])
    user.drop_files(tmp_path / "tooth.wrl")
    for command_id, expected_format in [
        ("export.surface", b"format binary"),
        ("export.surface_ascii", b"format ascii"),
    ]:
        path = user.stub_save_dialog(f"{command_id}.ply")
        user.trigger_command(command_id)
        assert expected_format in path.read_bytes()
        mesh = mc.read_mesh(path)
        assert np.array_equal(mesh.vertices, VERTICES) and np.array_equal(mesh.colors, COLORS)
