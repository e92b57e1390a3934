from dataclasses import replace

import numpy as np

import morpho_core as mc
from morpho_app.tasks import load_task
from morpho_core.surfaces.geometry.closest_point import find_closest_points
from tests.damaged_scans import load_molar
from tests.shared_data import read_data_rows


def score_target(candidate, specimens):
    return load_task("slide").inputs[1].score_candidate(candidate, {"specimens": specimens})


def test_sliding_target_defaults_to_reference_only_without_own_mean():
    vaults = mc.simulated_vaults()
    assert score_target(vaults.select(range(1, 12)), vaults.select(0)) >= 1
    assert 0 < score_target(vaults.select(0), vaults.select(range(1, 4))) < 1
    assert 0 < score_target(vaults.select(range(4, 12)), vaults.select(range(4))) < 1
    assert score_target(vaults, vaults) == 0


def test_transferred_points_slide_on_bone_toward_mean(user):
    rows = read_data_rows("surfaces/molars58/taxa.csv")
    genus = next(row["genus"] for row in rows if row["genus"])
    names = [row["specimen"] for row in rows if row["genus"] == genus][:3]
    meshes, landmarks = zip(
        *(load_molar(name, np.random.default_rng(0)) for name in names), strict=True
    )
    vertices = meshes[0].vertices
    distances = np.linalg.norm(vertices[:, None] - landmarks[0], axis=2).min(axis=1)
    crown = vertices[(distances > 0.04) & (distances < 0.1)]
    coordinates = np.full((len(names), 36, 3), np.nan)
    coordinates[0] = np.vstack([landmarks[0], crown[:: len(crown) // 20][:20]])
    scheme = replace(mc.Scheme.from_count(36), surface_points=tuple(range(16, 36)))
    user.add_samples({"Molars": mc.Sample(coordinates, names, scheme, meshes=meshes)})

    transfer = user.run_task("transfer_landmarks")
    user.add_samples({"Transferred": transfer.aligned_sample})
    result = user.run_task("slide")
    assert result.own_mean_size == len(result.adjusted_rows) == len(names)
    assert not result.sample.estimated_mask.any()
    assert (result.sample.status[1:] == mc.Status.PLACED).all()
    for mesh, points in zip(result.sample.meshes, result.sample.coordinates, strict=True):
        assert find_closest_points(mesh, points[16:]).distances.max() < 1e-9
    assert f"All {20 * len(names)} semilandmarks on preserved bone" in result.methods_text()
