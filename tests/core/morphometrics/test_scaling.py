import numpy as np
import pytest

import morpho_core as mc


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (("DNE", "RFI"), "standardize"),
        (("Length (mm)", "Angle (°)"), "standardize"),
        (("Distance 1–2", "Index 1–2 / 2–3"), "standardize"),
        (("Length (mm)", "Width (mm)"), "none"),
        (("MD (lower M1)", "BL (upper M1)"), "none"),
    ],
)
def test_measurements_in_different_units_are_standardized_by_default(titles, expected):
    values = np.random.default_rng(0).normal([300, 2], [40, 0.1], (20, 2))
    columns = {
        title: list(map(str, column)) for title, column in zip(titles, values.T, strict=True)
    }
    sample = mc.Sample(names=[f"Tooth {index}" for index in range(20)], columns=columns)
    result = mc.analyze_components(sample)
    assert result.scores == pytest.approx(mc.analyze_components(sample, scaling=expected).scores)
    assert ("unit variance" in result.methods_text()) == (expected == "standardize")
