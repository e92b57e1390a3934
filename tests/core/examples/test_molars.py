import numpy as np

import morpho_core as mc
from morpho_core.surfaces.geometry.closest_point import find_closest_points


def test_simulated_molars_are_clean_discs_with_cusp_landmarks():
    molars = mc.simulated_molars(9, seed=3)
    assert set(molars.columns["Side"]) == {"left", "right"}
    assert np.array_equal(mc.simulated_molars(4, seed=3).coordinates, molars.coordinates[:4])
    for mesh, cusps in zip(molars.meshes, molars.coordinates, strict=True):
        cleaned, up = mc.clean_mesh(mesh), mc.occlusal_axis(mesh)
        assert (cleaned.topology, cleaned.repairs) == ("disc", ())
        assert find_closest_points(mesh, cusps).distances.max() < 1e-9
        assert (cusps @ up).min() > np.median(mesh.vertices @ up)
