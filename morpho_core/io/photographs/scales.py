"""Converting between a photograph's pixels and its sample's coordinates.

A sample's coordinates are all in pixels, or all in one unit of length. In the second case, a
specimen without a scale has missing landmarks, and its photograph holds their pixel positions.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.io.common.conventions import MILLIMETRES_PER_UNIT
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.photograph import Photograph
from morpho_core.model.sample import Sample, Status

PIXEL_UNIT = "px"


def has_any_scale(sample: Sample) -> bool:
    return any(photograph.scale for photograph in sample.photographs if photograph)


def is_in_pixels(sample: Sample) -> bool:
    return sample.unit == PIXEL_UNIT and not has_any_scale(sample)


def describe_withheld_specimens(sample: Sample) -> str:
    """Return a warning about digitised specimens that await a scale, or ""."""
    names = [
        name
        for name, photograph in zip(sample.names, sample.photographs, strict=False)
        if photograph and photograph.withheld_points is not None
    ]
    if not names:
        return ""
    return (
        f"No scale on {format_count(len(names), 'digitised photograph')}: {format_list(names)}. "
        "Until there is one, analyses count those landmarks as missing."
    )


def _get_photograph(sample: Sample, specimen_index: int) -> Photograph:
    photograph = sample.photographs[specimen_index] if sample.photographs else None
    if photograph is None:
        raise MorphoError(f"{sample.names[specimen_index]} has no photograph.")
    return photograph


def get_pixel_positions(sample: Sample, specimen_index: int) -> FloatArray:
    """Return one specimen's landmarks on its photograph, whether or not it has a scale.

    Parameters
    ----------
    sample : Sample
        A sample with photographs.
    specimen_index : int
        From 0.

    Returns
    -------
    (landmarks, 2) array
        Pixels from the bottom left corner, with y up. NaN where a landmark is missing.
    """
    photograph = _get_photograph(sample, specimen_index)
    points = np.array(sample.coordinates[specimen_index] / (photograph.scale or 1))
    if photograph.withheld_points is None:
        return points
    # Landmarks may have been reordered since, or else renamed.
    names = set(sample.scheme.names)
    withheld_indices = {name: index for index, name in enumerate(photograph.withheld_names)}
    renamed_indices = {index for name, index in withheld_indices.items() if name not in names}
    for index, name in enumerate(sample.scheme.names):
        if name in withheld_indices or index in renamed_indices:
            points[index] = photograph.withheld_points[withheld_indices.get(name, index)]
    return points


def set_pixel_positions(
    sample: Sample, specimen_index: int, landmark_indices: Sequence[int], points: ArrayLike
) -> Sample:
    """Place landmarks on one specimen's photograph.

    Parameters
    ----------
    sample : Sample
        A sample with photographs.
    specimen_index : int
        From 0.
    landmark_indices : sequence of int
        From 0.
    points : (len(landmark_indices), 2) array
        Pixels from the bottom left corner, with y up. NaN deletes a landmark.

    Returns
    -------
    Sample
        A copy in which these landmarks are observed.
    """
    photograph, indices = _get_photograph(sample, specimen_index), list(landmark_indices)
    coordinates, status = sample.coordinates.copy(), sample.status.copy()
    masked = sample.get_masked_coordinates().copy()
    if photograph.withheld_points is not None:
        coordinates[specimen_index] = get_pixel_positions(sample, specimen_index)
        sample = sample.with_photograph(specimen_index, _clear_withheld_points(photograph))
    coordinates[specimen_index, indices] = np.multiply(points, photograph.scale or 1)
    status[specimen_index, indices], masked[specimen_index, indices] = Status.OBSERVED, np.nan
    edited = _set_masked_coordinates(
        replace(sample, coordinates=coordinates, status=status), masked
    )
    if photograph.scale or is_in_pixels(sample):
        return edited
    return withhold_specimens(edited, [specimen_index])


def set_photograph_scale(
    sample: Sample, specimen_indices: Sequence[int], scale: float, unit: str = "mm"
) -> Sample:
    """Set the scale of photographs, and rescale their landmarks.

    The first scale gives the sample its unit. From then on, the landmarks of a specimen without a
    scale are missing until it gets one, so that pixels are never mixed with lengths.

    Parameters
    ----------
    sample : Sample
        A sample with photographs.
    specimen_indices : sequence of int
        From 0.
    scale : float
        The length of one pixel, in `unit`.
    unit : {"um", "mm", "cm", "m", "in"}, default "mm"
        `scale` is converted if the sample already has another of these. The sample's own unit is
        valid too, even if it is not stated.

    Returns
    -------
    Sample
        A copy, whose landmarks keep their pixel positions.
    """
    if not (math.isfinite(scale) and scale > 0):
        raise MorphoError(f"The scale is {scale:g}; expected a positive length for each pixel.")
    is_own_unit = unit == sample.unit != PIXEL_UNIT
    if unit not in MILLIMETRES_PER_UNIT and not is_own_unit:
        raise MorphoError(f"The unit is “{unit}”; expected {', '.join(MILLIMETRES_PER_UNIT)}.")
    indices = {range(len(sample))[index] for index in specimen_indices}
    selected = {index: _get_photograph(sample, index) for index in indices}
    if sample.unit in MILLIMETRES_PER_UNIT:
        scale *= MILLIMETRES_PER_UNIT[unit] / MILLIMETRES_PER_UNIT[sample.unit]
        unit = sample.unit
    elif not (is_own_unit or is_in_pixels(sample) or len(indices) == len(sample)):
        raise MorphoError(
            "The unit of the other specimens' scales is not known, so this one cannot be matched "
            "to them. Use Edit ▸ State the unit first, or set the scale of all photographs."
        )
    coordinates, masked = sample.coordinates.copy(), sample.get_masked_coordinates().copy()
    photographs = list(sample.photographs)
    for index, photograph in selected.items():
        coordinates[index] = get_pixel_positions(sample, index) * scale
        masked[index] *= scale / (photograph.scale or 1)
        photographs[index] = replace(_clear_withheld_points(photograph), scale=scale, ruler=())
    unscaled_indices = [
        index
        for index, photograph in enumerate(photographs)
        if (not photograph.scale if photograph else is_in_pixels(sample))
    ]
    scaled = replace(sample, coordinates=coordinates, photographs=tuple(photographs), unit=unit)
    return withhold_specimens(_set_masked_coordinates(scaled, masked), unscaled_indices)


def withhold_specimens(sample: Sample, specimen_indices: Sequence[int]) -> Sample:
    """Move the coordinates of specimens that are in pixels into their photographs."""
    coordinates, masked = sample.coordinates.copy(), sample.get_masked_coordinates().copy()
    photographs = list(sample.photographs)
    for index in specimen_indices:
        photograph = photographs[index] or Photograph("")
        if (is_preserved := sample.preserved_mask[index]).any():
            photograph = replace(
                photograph,
                withheld_names=sample.scheme.names,
                withheld_points=np.where(is_preserved[:, None], coordinates[index], np.nan),
            )
        photographs[index], coordinates[index], masked[index] = photograph, np.nan, np.nan
    withheld = replace(sample, coordinates=coordinates, photographs=tuple(photographs))
    return _set_masked_coordinates(withheld, masked)


def _clear_withheld_points(photograph: Photograph) -> Photograph:
    return replace(photograph, withheld_names=(), withheld_points=None)


def _set_masked_coordinates(sample: Sample, masked: FloatArray) -> Sample:
    return replace(sample, masked_coordinates=None if np.isnan(masked).all() else masked)
