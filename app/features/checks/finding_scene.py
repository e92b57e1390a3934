"""The 3D scene of a finding: the flagged landmarks, and their expected positions."""

from dataclasses import replace

import numpy as np

from morpho_core.figures.common.colors import GREEN, ORANGE
from morpho_core.landmarks.checks.repairs import Finding, repaired
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.table import SelectionKey

from ...scenes.scene import Labels, Layer, Lines, Points, Scene
from ...scenes.specimen import build_specimen_scene

_MAX_LABEL_COUNT = 12
_SIDE_BY_SIDE_FAULTS = ("mirrored", "unlike")


def build_finding_scene(sample: Sample, finding: Finding) -> Scene:
    specimen = sample.select(sample.index(finding.specimen))
    points = specimen.coordinates[0]
    targets, target_label = _compute_target_points(specimen, finding)
    present = np.flatnonzero(~specimen.missing[0])
    flagged = np.intersect1d(present, finding.landmarks).astype(int)
    layers: list[Layer] = []
    legend = {}
    if len(flagged):
        keys = [SelectionKey(finding.specimen, index) for index in flagged.tolist()]
        layers.append(Points(points[flagged], ORANGE, keys, size=1.8))
        legend["In doubt"] = ORANGE
    if 0 < len(flagged) <= _MAX_LABEL_COUNT:
        layers.append(Labels(points[flagged], [sample.scheme.names[index] for index in flagged]))
    if targets is not None:
        visible = flagged if len(flagged) else present
        if len(visible := visible[~np.isnan(targets[visible, 0])]):
            layers.append(Points(targets[visible], GREEN, size=1.4 if len(flagged) else 1))
            legend[target_label] = GREEN
            if finding.fault not in _SIDE_BY_SIDE_FAULTS:
                layers.append(Lines(np.stack([points[visible], targets[visible]], axis=1), ORANGE))
    scene = build_specimen_scene(specimen, 0, layers)
    return replace(
        scene, subject=f"{scene.subject}, {finding.fault}", legend={**scene.legend, **legend}
    )


def _compute_target_points(specimen: Sample, finding: Finding) -> tuple[FloatArray | None, str]:
    if finding.expected is None:
        for repair in finding.repairs:
            if repair.factors and repair.parts != "mesh":
                moved = repaired(specimen, [replace(repair, parts="landmarks")]).coordinates[0]
                return moved, "On the mesh" if finding.fault == "off mesh" else "Rescaled"
        return None, ""
    if finding.fault == "sheared":
        return finding.expected, "Without the shear"
    if finding.fault not in _SIDE_BY_SIDE_FAULTS:
        return finding.expected, "Expected"
    expected, x_coordinates = finding.expected.copy(), specimen.coordinates[0, :, 0]
    if finding.fault == "mirrored":
        expected[:, 0] *= -1
    expected[:, 0] += (
        1.2 * np.nanmax(x_coordinates) - 0.2 * np.nanmin(x_coordinates) - np.nanmin(expected[:, 0])
    )
    return expected, "A usual specimen"
