"""The shapes at the two ends of a scatter's axis."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import procrustes

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.arrays import FloatArray
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import match_landmark_order
from morpho_core.reconstruction.ordination.result import Ordination

from .common.response import ResponseSpace
from .components import ComponentAnalysis
from .shape_change.change import ShapeChange
from .shape_change.result import ShapeChangeResult, attach_scan

# A scan further from the mean, in Procrustes distance, is taken for another bone or protocol.
_MAX_SCAN_DISTANCE = 0.25
# The titles of the shape changes that are not named after their axis.
_CHANGE_TITLES = {"Log centroid size": "Effect of log size"}


@dataclass(frozen=True)
class AxisEnd:
    """The shape is `change.compute_landmarks(sign)`. `label` states its position on the axis.

    `score` is set if that is the lowest or highest score of a specimen.
    """

    change: ShapeChange
    sign: int
    label: str
    score: float | None = None


def build_axis_ends(
    result: Result, axis_name: str, scan: Sample | None = None
) -> tuple[AxisEnd, AxisEnd] | None:
    """Return the low and high ends of the axis called `axis_name`, or `None` if it has no shapes.

    A principal component ends at the extreme scores of the specimens that made it. Any other axis
    ends at the result's own shape change. `scan` replaces the scan that the result warps.
    """
    space = _get_shape_space(result)
    if space is None:
        return None
    if scan is not None and space.faces is None:
        space = attach_scan(space, scan)
    if (match := re.fullmatch(r"PC (\d+)", axis_name)) and (
        component := _find_component(result, int(match[1]) - 1)
    ):
        scores, compute_shape = component
        low, high = (
            _build_score_end(space, axis_name, float(score), compute_shape)
            for score in (scores.min(), scores.max())
        )
        return low, high
    if not isinstance(result, ShapeChangeResult):
        return None
    titles = axis_name, _CHANGE_TITLES.get(axis_name, f"Effect of {axis_name}")
    for change in result.shape_changes:
        if change.title in titles:
            # A block of a PLS has a space of its own.
            change = replace(change, space=space) if change.space is result.space else change
            low, high = (
                AxisEnd(change, sign, f"{axis_name}: {label}")
                for sign, label in zip((-1, 1), change.labels, strict=True)
            )
            return low, high
    return None


def find_matching_scan(result: Result, samples: Mapping[str, Sample]) -> tuple[str, str] | None:
    """Return the sample's key and the name of the complete scan nearest to the mean shape.

    Returns `None` if `result` has a surface of its own, or if no scan has landmarks like its own.
    """
    space = _get_shape_space(result)
    if space is None or space.template or space.scheme is None or space.consensus is None:
        return None
    matches = []
    for key, sample in samples.items():
        if not (sample.has_meshes and sample.coordinates.shape[1:] == space.consensus.shape):
            continue
        if (order := match_landmark_order(sample.scheme.names, space.scheme.names)) is None:
            continue
        for index in np.flatnonzero(sample.complete).tolist():
            points = sample.coordinates[index, order]
            if sample.meshes[index] is not None and count_spanned_dimensions(points) == 3:
                distance = np.sqrt(procrustes(space.consensus, points)[2])
                matches.append((distance, key, sample.names[index]))
    return min(matches)[1:] if matches and min(matches)[0] < _MAX_SCAN_DISTANCE else None


def _get_shape_space(result: Result) -> ResponseSpace | None:
    if isinstance(result, ShapeChangeResult):
        return result.space if result.space.has_shape else None
    if not isinstance(result, Ordination):
        return None
    sample, components = result.sample, result.components
    indices = np.argsort(np.linalg.norm(components.scores, axis=1)).tolist()
    template = next((sample.select(index) for index in indices if sample.meshes[index]), None)
    return ResponseSpace(
        components.space,
        components.mean,
        consensus=components.consensus,
        unit=sample.unit,
        scheme=sample.scheme,
        template=template,
    )


def _find_component(
    result: Result, index: int
) -> tuple[FloatArray, Callable[[float], FloatArray]] | None:
    """Return the scores on a component, and the function from a score to landmarks."""
    if isinstance(result, Ordination) and index < result.component_count:
        components = result.components
        return components.scores[:, index], lambda score: components.shape_at(index, score)
    if isinstance(result, ComponentAnalysis) and index < len(result.loadings):
        # `space.mean` is that of all specimens, but the origin is that of the fitted individuals.
        origin = result.space.mean - result.scores.mean(axis=0) @ result.loadings
        return (
            result.scores[~result.projected_mask, index],
            lambda score: result.space.to_landmarks(origin + score * result.loadings[index]),
        )
    return None


def _build_score_end(
    space: ResponseSpace, axis_name: str, score: float, compute_shape: Callable[[float], FloatArray]
) -> AxisEnd:
    """Return a change whose midpoint is the mean shape, and whose `high` is at `score`."""
    mean, shape = compute_shape(0), compute_shape(score)
    label = f"{axis_name} = {score:+#.2g}".replace("-", "−").rstrip(".")
    change = ShapeChange(axis_name, ("", label), 2 * mean - shape, shape, space)
    return AxisEnd(change, 1, label, score)
