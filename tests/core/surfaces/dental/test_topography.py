from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import morpho_core as mc
from morpho_core.surfaces.dental.result import MEASURES
from tests.shared_data import get_data_path, read_data_rows

MOLARS = mc.simulated_molars(3, vertices=1200)
POSE = Rotation.from_rotvec([0.9, -1.2, 0.4]).as_matrix()


def read_scan(path):
    return mc.read_mesh(get_data_path(f"surfaces/{path}"))


@cache
def measure_ariadne(path, distance):
    return mc.ariadne(read_scan(path), distance=distance)


def test_ariadne_matches_the_published_programs():
    rows = read_data_rows("surfaces/expected/ariadne.csv")
    for row in rows:
        is_geodesic = row["distance"] == "edge_paths"
        if is_geodesic and "low" not in row["mesh"]:
            continue
        actual = measure_ariadne(row["mesh"], "surface" if is_geodesic else "euclidean")
        # The MATLAB program's own cleaning takes five vertices from this tooth.
        recleaned = "Thero" in row["mesh"] and "Octave" in row["implementation"]
        assert actual.total == pytest.approx(float(row["ariadne"]), abs=2e-5 if recleaned else 1e-8)
        if row["positive"]:
            expected = float(row["positive"]), float(row["negative"])
            assert (actual.positive, actual.negative) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("distance", "column"), [("euclidean",) * 2, ("surface", "edge_paths")])
def test_ariadne_matches_at_each_vertex(distance, column):
    rows = read_data_rows("surfaces/expected/ariadne_low_per_vertex.csv")
    actual = measure_ariadne("one_molar_variants/low.ply", distance)
    assert np.abs(actual.curvature) == pytest.approx([float(row[column]) for row in rows], abs=1e-6)


def test_dne_opcr_and_rfi_match_morphotester():
    rows = read_data_rows("surfaces/expected/topography.csv")
    meshes = [read_scan(row["mesh"]) for row in rows]
    result = mc.topography(meshes)
    for index, (row, mesh) in enumerate(zip(rows, meshes, strict=True)):
        # Three of the teeth have slivers on the boundary, whose normals depend on rounding.
        tolerance = 1e-5 if "Cercocebus" in mesh.name else 2e-3
        by_density, by_energy = (float(row[key]) for key in row if key.startswith("dne_outliers"))
        assert result.values("DNE")[index] == pytest.approx(by_density, rel=tolerance)
        assert mc.dne(mesh, "energy").total == pytest.approx(by_energy, rel=tolerance)
        assert result.values("OPCR")[index] == float(row["opcr_min5"])
        assert mc.opcr(mesh, (0, 0, 1)).counts == tuple(map(int, row["opc_per_rotation"].split()))
        assert result.values("RFI")[index] == pytest.approx(float(row["rfi_exact"]), abs=1e-4)
        rotated = replace(mesh, vertices=mesh.vertices @ POSE)
        assert abs(mc.occlusal_axis(rotated) @ POSE[2]) > np.cos(np.radians(6))
        assert mc.rfi(rotated).ratio == pytest.approx(float(row["rfi_exact"]), rel=0.01)


def test_topography_is_invariant_to_pose_size_side_and_winding():
    transformed = [
        replace(mesh, vertices=mesh.vertices @ POSE * [-40, 40, 40] + 7) for mesh in MOLARS.meshes
    ]
    before, after = mc.topography(MOLARS), mc.topography(transformed)
    for measure in MEASURES:
        assert after.values(measure) == pytest.approx(before.values(measure), rel=1e-6)
    assert before.headline().endswith("in Insect eater.")
    assert type(before).unpack(*before.pack()).tables() == before.tables()


def test_topography_decimates_fine_scans_and_warns_of_coarse_ones():
    fine = mc.simulated_molars(1, vertices=3000).meshes[0]
    result = mc.topography([fine, replace(MOLARS.meshes[0], name="Coarse")], faces=4000)
    assert len(result.teeth[0].patch_mesh.faces) == pytest.approx(4000, rel=0.03)
    assert result.values("ariaDNE")[0] == pytest.approx(mc.ariadne(fine).total)
    assert "cannot be compared" in result.warnings[0] and "Coarse" in result.warnings[0]


@pytest.mark.parametrize("cell_text", ["0.6 0 0.8", "3,0,4", "0,6; 0; 0,8", "0.6, 0, 0.8"])
def test_topography_parses_manual_axis(cell_text):
    tooth = MOLARS.select(0)
    result = mc.topography(tooth.with_column("occlusal axis", [cell_text]))
    assert result.values("RFI")[0] == pytest.approx(mc.rfi(tooth.meshes[0], (3, 0, 4)).ratio)
    assert "set by hand" in result.describe_procedure()


def test_topography_rejects_invalid_input():
    with pytest.raises(mc.MorphoError, match="axis of Molar 01 is “up”"):
        mc.topography(MOLARS.with_column("Occlusal axis", ["up", "", ""]))
    with pytest.raises(mc.MorphoError, match="too few vertices"):
        mc.ariadne(mc.decimate(MOLARS.meshes[0], 50), bandwidth=0.02)
    with pytest.raises(mc.MorphoError, match="allow 25,000"):
        mc.ariadne(mc.simulated_molars(1, vertices=25_001).meshes[0], distance="surface")


def test_replace_occlusal_axis_keeps_imported_axes_of_other_teeth():
    scans = MOLARS.with_column("OCCLUSAL AXIS", ["0 1 1", "", ""])
    result = mc.topography(mc.replace_occlusal_axis(scans, 1, (1, 0, 1)))
    assert [tooth.axis_source for tooth in result.teeth] == ["set by hand", "set by hand", "found"]
