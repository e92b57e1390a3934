from dataclasses import replace

import numpy as np
import pytest

import morpho_core as mc

FINE = mc.simulated_molars(1, vertices=900).meshes[0]
COARSE = replace(mc.simulated_molars(1, vertices=500).meshes[0], name="Coarse")
HOLED = replace(COARSE, faces=np.delete(COARSE.faces, (COARSE.faces == 40).any(1).argmax(), 0))
EMPTY = replace(COARSE, faces=COARSE.faces[:0], name="Empty")


@pytest.mark.parametrize(
    ("meshes", "expected_text"),
    [
        ([COARSE], "No surface had more than 600 vertices, so none was decimated."),
        ([FINE, COARSE], "600 vertices (1 of 2) were decimated"),
        ([FINE, COARSE], "the prepared surfaces have 500 to 600 vertices."),
        ([FINE, HOLED], "1 of 2 needed repair: small holes filled in 1 scan."),
        ([FINE, EMPTY], "left out 1 specimen without a usable scan (Empty)."),
    ],
)
def test_preparation_text_states_what_ran(meshes, expected_text):
    text = mc.prepare_meshes(meshes, resample="decimate", vertices=600).methods_text()
    assert expected_text in text and "Taubin" not in text


def test_preparation_text_gives_actual_remeshed_count():
    result = mc.prepare_meshes(FINE, resample="remesh", vertices=400, smoothing=3)
    assert f"isotropically, to {len(result.meshes[0].vertices)} vertices" in result.methods_text()
    assert "3 steps of Taubin's filter" in result.methods_text()


def test_preparation_text_omits_count_that_was_not_recorded():
    result = mc.prepare_meshes(COARSE, resample="decimate", vertices=600)
    unrecorded = replace(result, scans=(replace(result.scans[0], is_resampled=None),))
    assert "Surfaces with more than 600 vertices were decimated" in unrecorded.methods_text()


def test_topography_text_states_what_ran():
    scans = mc.replace_occlusal_axis(mc.Sample(meshes=(FINE, HOLED, EMPTY)), 1, (0, 1, 1))
    text = mc.topography(scans, faces=1000, outliers="none").methods_text()
    for expected_text in (
        "measured on 2 surfaces",
        "without a usable scan (Empty)",
        "small holes filled in 1 scan",
        "after quadric decimation of 1 surface; for DNE, the small holes of 1 surface were left",
        "left out boundary faces and slivers, and OPCR",
        "rim of the crown (1 tooth) and set by hand (1 tooth)",
    ):
        assert expected_text in text


def test_topography_text_omits_steps_that_did_not_run():
    text = mc.topography(COARSE).describe_procedure()
    assert "none needed repair" in text
    assert not any(phrase in text for phrase in ("decimation", "left open", "usable", "by hand"))
