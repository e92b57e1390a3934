import numpy as np
import pytest

import morpho_core as mc
from morpho_core.examples.broken_molars import chip_crown
from morpho_core.figures.shapespace.damage import plot_area_fractions
from morpho_core.surfaces.geometry import mesh_geometry
from morpho_core.surfaces.geometry.clipping import clip_mesh
from tests.simulated_damage import crop_scan

MOLARS = mc.simulated_molars(10, vertices=1200).select([0, 3, 6, 9])


def test_clipped_parts_sum_to_whole_and_stay_manifold():
    mesh = MOLARS.meshes[0]
    heights = mesh.vertices[:, 0] - np.median(mesh.vertices[:, 0])
    parts = clip_mesh(mesh, heights + 1e-9), clip_mesh(mesh, -heights - 1e-9)
    areas = [mesh_geometry.compute_face_areas(part).sum() for part in (mesh, *parts)]
    assert areas[0] == pytest.approx(areas[1] + areas[2])
    assert mc.clean_mesh(parts[0]).repairs == ()
    assert parts[0].vertices[:, 0].min() == pytest.approx(parts[1].vertices[:, 0].max(), abs=0.02)


@pytest.mark.parametrize("level", ["cervix", "basin"])
def test_common_cropping_gives_cropped_copy_same_relief(level):
    scans = mc.Sample(meshes=(*MOLARS.meshes[:3], crop_scan(MOLARS.meshes[0], 0.15)))
    assert mc.rfi(scans.meshes[3]).ratio < 0.9 * mc.rfi(scans.meshes[0]).ratio
    result = mc.crop_crowns(scans, level)
    relief = mc.topography(result.sample).values("RFI")
    assert relief[3] == pytest.approx(relief[0], rel=0.03)
    bars = plot_area_fractions(scans.names, result.retained_fractions, "Kept").axes[0].patches
    assert [bar.get_height() for bar in bars] == pytest.approx(
        100 * np.sort(result.retained_fractions)
    )


def test_plane_follows_offset_and_tilt():
    scans = MOLARS.select([0, 1])
    before, raised = mc.crop_crowns(scans), mc.crop_crowns(scans, offset=5)
    assert raised.heights - before.heights == pytest.approx(0.05 * before.widths)
    cosines = np.vecdot(mc.crop_crowns(scans, tilt_along=10).normals, before.normals)
    assert np.degrees(np.arccos(cosines)) == pytest.approx([10, 10], abs=0.01)
    with pytest.raises(mc.MorphoError, match="Lower it"):
        mc.crop_crowns(scans, "basin", offset=50)


def test_chipped_crown_has_registered_axis_and_no_values():
    result = mc.topography(chip_crown(MOLARS, 3))
    assert np.isnan(result.values("RFI")).tolist() == [False, False, False, True]
    assert result.tabulate_specimens().column("OPCR")[3] is None
    assert result.tabulate_groups().column("Teeth") == [3]
    assert result.teeth[3].frame[2] @ mc.occlusal_axis(MOLARS.meshes[3]) > np.cos(np.radians(3))
    assert len(result.warnings) >= 1 and "No values are given for Molar 10" in result.warnings[0]
