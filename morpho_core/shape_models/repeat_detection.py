"""Recognising a scan among a model's references by its surface, whatever its name."""

import numpy as np

from morpho_core.landmarks.procrustes import fit_similarity
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.registration.nonrigid.dense import FINE_NORMAL_LENGTH
from morpho_core.registration.nonrigid.oriented_points import OrientedPoints
from morpho_core.registration.nonrigid.pose_search import compute_radius
from morpho_core.registration.rigid.superimposition import solve_point_to_plane

from .model import ShapeModel
from .scan_fit import ScanFit

_POINT_COUNT = 800
_ITERATION_COUNT = 6
# A repeat is within this distance, and within this fraction of the distance of the next reference.
_MAX_DISTANCE = 0.005
_MAX_DISTANCE_RATIO = 0.4


def find_repeated_references(model: ShapeModel, fit: ScanFit) -> BoolArray:
    """Return the mask of the references that are the fitted scan's own bone. It is never all."""
    distances = _measure_distances(model, fit)
    ordered = np.sort(distances)
    is_repeat = ordered[:-1] < np.minimum(_MAX_DISTANCE_RATIO * ordered[1:], _MAX_DISTANCE)
    return distances <= ordered[:-1].max(where=is_repeat, initial=-1)


def _measure_distances(model: ShapeModel, fit: ScanFit) -> FloatArray:
    """Return the scan's median distance from each reference, as a fraction of the scan's radius.

    The scan is superimposed on each by a similarity transform, without deformation.
    """
    points, fitted = fit.points[-_POINT_COUNT:], fit.deformation.evaluate_points()
    samples = model.template.samples[fitted.find_nearest(points, FINE_NORMAL_LENGTH)]
    source = samples.evaluate_points(fit.deformation.vertices).positions
    distances = []
    for shape, features in zip(model.shapes, model.scan_points, strict=True):
        reference = OrientedPoints.from_arrays(features[:, :3], features[:, 3:])
        step, moved = fit_similarity(source, samples.evaluate_points(shape).positions), points
        for _ in range(_ITERATION_COUNT):
            moved = moved.apply_transform(step)
            matches = reference[reference.find_nearest(moved, FINE_NORMAL_LENGTH)]
            step = solve_point_to_plane(moved.positions, matches.positions, matches.normals)
        residuals = np.vecdot(matches.positions - moved.positions, matches.normals)
        # Another CT threshold moves the whole surface along its normals.
        residuals -= np.median(residuals)
        distances.append(np.median(np.abs(residuals)) / compute_radius(moved.positions))
    return np.array(distances)
