"""The columns of sides and replicates, and bringing both sides to one handedness."""

from dataclasses import replace

import numpy as np

from morpho_core.landmarks.handedness import find_reflected_minority, is_closer_when_reflected
from morpho_core.model.arrays import BoolArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.columns import find_column, read_factor

SIDE_TITLES = ("side", "sides", "laterality")
OBSERVER_TITLES = ("observer", "rater", "operator", "digitiser", "digitizer")
REPLICATE_TITLES = ("replicate", "rep", "repeat", "trial", "session")


def find_optional_column(sample: Sample, requested: str, titles: tuple[str, ...]) -> str:
    """Return the `requested` column, or else one of `titles` with several values, or ""."""
    if requested:
        return find_column(sample, requested)
    candidates = (title for title in sample.columns if title.strip().casefold() in titles)
    return next((title for title in candidates if len(read_factor(sample, title).levels) > 1), "")


def reflect_second_side(sample: Sample, side_title: str) -> tuple[Sample, str]:
    """Reflect the second side if it mirrors the first. Returns a sentence on it too, or ""."""
    sides = read_factor(sample, side_title)
    if len(sides.levels) != 2:
        raise MorphoError(
            f"“{side_title}” has the values {format_list(sides.levels) or 'none'}; expected two, "
            "for left and right. Correct or empty the other cells."
        )
    has_positions = ~sample.missing.any(axis=1)
    first, second = (sample.coordinates[has_positions & (sides.codes == code)] for code in (0, 1))
    if not (first.size and second.size):
        return sample, ""
    if 2 * sum(is_closer_when_reflected(points, first[0]) for points in second) <= len(second):
        return sample, ""
    return _reflect_rows(sample, sides.codes == 1), f"Side {sides.levels[1]} was reflected."


def reflect_opposite_individuals(sample: Sample) -> tuple[Sample, str]:
    """Reflect the individuals whose replicates all mirror the majority, with a sentence or ""."""
    complete_mask = ~sample.missing.any(axis=1)
    if sample.landmark_count <= sample.dimensions or not complete_mask.any():
        return sample, ""
    opposite_mask = np.zeros(len(sample), bool)
    opposite_mask[complete_mask] = find_reflected_minority(sample.coordinates[complete_mask])
    individuals = sample.individual_indices
    opposite_mask &= ~np.isin(individuals, individuals[complete_mask & ~opposite_mask])
    if not opposite_mask.any():
        return sample, ""
    count = format_count(len(set(individuals[opposite_mask])), "individual")
    return _reflect_rows(sample, opposite_mask), f"The mirror images ({count}) were reflected."


def _reflect_rows(sample: Sample, mask: BoolArray) -> Sample:
    coordinates = sample.coordinates.copy()
    coordinates[mask, :, 0] *= -1
    pairs = zip(mask, sample.meshes, strict=True)
    meshes = tuple(None if is_reflected else mesh for is_reflected, mesh in pairs)
    return replace(sample, coordinates=coordinates, meshes=meshes)
