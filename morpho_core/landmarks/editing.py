"""Digitising: placing a specimen's landmarks, and changing which landmarks a sample has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Pair, Scheme

from .symmetry import find_pairs_by_name

_NEW_LANDMARK = -1


def set_landmark_position(
    sample: Sample, specimen_index: int, landmark_index: int, point: ArrayLike | None
) -> Sample:
    """Return `sample` with one landmark observed at `point`, or deleted if that is `None`."""
    coordinates, status = sample.coordinates.copy(), sample.status.copy()
    coordinates[specimen_index, landmark_index] = np.nan if point is None else point
    status[specimen_index, landmark_index] = Status.OBSERVED
    masked = None
    if sample.masked_coordinates is not None:
        masked = sample.masked_coordinates.copy()
        masked[specimen_index, landmark_index] = np.nan
    return replace(sample, coordinates=coordinates, status=status, masked_coordinates=masked)


def with_scheme(sample: Sample, scheme: Scheme) -> Sample:
    """Give a sample the landmark scheme of a template, keeping every digitised landmark.

    Landmarks are matched by name, and digitised ones that `scheme` lacks are appended. If no name
    matches, they are matched by order.

    Parameters
    ----------
    sample : Sample
        Specimens with any landmarks, or none.
    scheme : Scheme
        The template's scheme.

    Returns
    -------
    Sample
        A copy in which the new landmarks are missing.

    Raises
    ------
    MorphoError
        If no name matches and the numbers of landmarks differ.
    """
    sample_names, has_position = sample.scheme.names, ~sample.missing.all(axis=0)
    if sample.masked_coordinates is not None:
        has_position |= ~np.isnan(sample.masked_coordinates).all(axis=(0, 2))
    if has_position.any() and set(sample_names).isdisjoint(scheme.names):
        if len(scheme) != len(sample_names):
            raise MorphoError(
                f"The template has {format_count(len(scheme), 'landmark')} and the sample "
                f"{len(sample_names)}, and they share no name. Give the sample's landmarks the "
                "template's names first."
            )
        return replace(sample, scheme=scheme)
    source_indices = [
        sample_names.index(name) if name in sample_names else _NEW_LANDMARK for name in scheme.names
    ]
    extra_indices = [
        index for index in np.flatnonzero(has_position).tolist() if index not in source_indices
    ]
    if extra_indices:
        order = [*range(len(scheme)), *[_NEW_LANDMARK] * len(extra_indices)]
        scheme = _reorder_scheme(scheme, order, [sample_names[index] for index in extra_indices])
        # Unpaired landmarks count as midline ones, which these may not be.
        scheme = replace(scheme, pairs=None)
    return _take_landmarks(sample, scheme, [*source_indices, *extra_indices])


def insert_landmarks(sample: Sample, names: Sequence[str], after: int | None = None) -> Sample:
    """Insert missing landmarks after index `after`. Those named left and right are paired."""
    if duplicate_names := [name for name in names if name in sample.scheme.names]:
        raise MorphoError(
            f"There is already a landmark {format_list(duplicate_names)}. Choose another name."
        )
    landmark_count = sample.landmark_count
    insert_index = landmark_count if after is None else after + 1
    order = [
        *range(insert_index),
        *[_NEW_LANDMARK] * len(names),
        *range(insert_index, landmark_count),
    ]
    scheme = _reorder_scheme(sample.scheme, order, names)
    if scheme.pairs:
        paired = {index for pair in scheme.pairs for index in pair}
        named_pairs = (pair for pair in find_pairs_by_name(scheme.names) if paired.isdisjoint(pair))
        scheme = replace(scheme, pairs=(*scheme.pairs, *named_pairs))
    return _take_landmarks(sample, scheme, order)


def select_landmarks(sample: Sample, order: Sequence[int]) -> Sample:
    """Keep only the landmarks in `order`, and renumber pairs, curves and wireframe edges."""
    return _take_landmarks(sample, _reorder_scheme(sample.scheme, order), order)


def _take_landmarks(sample: Sample, scheme: Scheme, source_indices: Sequence[int]) -> Sample:
    # `_NEW_LANDMARK` indexes the padding after the last landmark.
    columns, padding = np.array(source_indices, int), ((0, 0), (0, 1), (0, 0))
    masked = None
    if sample.masked_coordinates is not None:
        masked = np.pad(sample.masked_coordinates, padding, constant_values=np.nan)[:, columns]
    return replace(
        sample,
        scheme=scheme,
        coordinates=np.pad(sample.coordinates, padding, constant_values=np.nan)[:, columns],
        status=np.pad(sample.status, padding[:2])[:, columns],
        masked_coordinates=masked,
    )


def _reorder_scheme(scheme: Scheme, order: Sequence[int], new_names: Sequence[str] = ()) -> Scheme:
    new_indices = {old: new for new, old in enumerate(order)}
    names = iter(new_names)

    def map_indices(indices: Sequence[int]) -> tuple[int, ...]:
        return tuple(new_indices[index] for index in indices if index in new_indices)

    def map_curve(curve: Sequence[int]) -> tuple[int, ...]:
        mapped = map_indices(curve)
        # A closed curve stays closed when its first point is removed.
        if len(mapped) > 2 and curve[0] == curve[-1] and mapped[0] != mapped[-1]:
            return (*mapped, mapped[0])
        return mapped

    def map_pairs(pairs: Sequence[Pair]) -> tuple[Pair, ...]:
        return tuple(
            (new_indices[a], new_indices[b])
            for a, b in pairs
            if a in new_indices and b in new_indices
        )

    def reorder_texts(cells: Sequence[str]) -> tuple[str, ...]:
        return tuple("" if old == _NEW_LANDMARK else cells[old] for old in order) if cells else ()

    has_broken_pair = any(len(map_indices(pair)) == 1 for pair in scheme.pairs or ())
    return Scheme(
        tuple(next(names) if old == _NEW_LANDMARK else scheme.names[old] for old in order),
        # A landmark whose partner was removed must not count as a midline landmark.
        pairs=None if scheme.pairs is None or has_broken_pair else map_pairs(scheme.pairs),
        curves=tuple(curve for curve in map(map_curve, scheme.curves) if len(curve) > 1),
        surface_points=map_indices(scheme.surface_points),
        wireframe=map_pairs(scheme.wireframe),
        regions=reorder_texts(scheme.regions),
        descriptions=reorder_texts(scheme.descriptions),
    )
