"""The findings of the checks, and the repairs that correct them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.photograph import Photograph
from morpho_core.model.sample import Sample, Status

Fault = Literal[
    "off mesh", "scale", "mirrored", "sides", "order", "unlike", "duplicate", "wild", "sheared"
]
# The EXIF orientations 1 to 8 after a reflection along x, and along y.
_FLIPPED_ORIENTATIONS = (2, 1, 4, 3, 6, 5, 8, 7), (4, 3, 2, 1, 8, 7, 6, 5)


@dataclass(frozen=True, eq=False)
class Repair:
    """A change to one specimen, which `repaired` applies.

    Coordinates become `factors * old + shift` in the given `parts`. Landmark `i` then takes the
    position of landmark `order[i]`. Those in `mark_missing` are masked, and can be restored.
    """

    title: str
    specimen: str
    factors: tuple[float, ...] = ()
    shift: tuple[float, ...] = (0.0,)
    parts: Literal["both", "landmarks", "mesh"] = "both"
    order: tuple[int, ...] = ()
    mark_missing: tuple[int, ...] = ()
    detach_mesh: bool = False
    exclude: bool = False


@dataclass(frozen=True, eq=False)
class Finding:
    """A probable error in one specimen, as `check_sample` reports it.

    Parameters
    ----------
    fault : str
        "off mesh", "scale", "mirrored", "sides", "order", "unlike", "duplicate", "wild" (an
        outlying landmark) or "sheared".
    specimen : str
        The specimen's name.
    message : str
        A description for the user.
    repairs : tuple of Repair
        The alternative corrections, for `repaired`. The first is the recommended one.
    landmarks : tuple of int, default ()
        Indices from 0. Empty if the finding concerns the whole specimen.
    expected : ndarray of shape (landmarks, dimensions), optional
        The expected position of every landmark, in the specimen's coordinates.
    """

    fault: Fault
    specimen: str
    message: str
    repairs: tuple[Repair, ...]
    landmarks: tuple[int, ...] = ()
    expected: FloatArray | None = None


def build_exclusion(specimen: str) -> Repair:
    return Repair("Exclude specimen", specimen, exclude=True)


def build_reflection(sample: Sample, row: int, title: str = "Mirror specimen") -> Repair:
    """Return the repair that reflects specimen `row` along x, within its bounding box."""
    x_coordinates, mesh = sample.coordinates[row, ~sample.missing[row], 0], sample.meshes[row]
    if not len(x_coordinates) and mesh is not None:
        x_coordinates = mesh.vertices[:, 0]
    x_shift = float(x_coordinates.min() + x_coordinates.max()) if len(x_coordinates) else 0.0
    return Repair(title, sample.names[row], (-1.0, 1.0, 1.0), (x_shift, 0.0, 0.0))


def repaired(sample: Sample, repairs: Iterable[Repair]) -> Sample:
    """Apply repairs to a copy of a sample.

    Parameters
    ----------
    sample : Sample
        The sample that was checked.
    repairs : iterable of Repair
        Taken from `Finding.repairs`, and applied in order.

    Returns
    -------
    Sample
        The repaired sample, without the specimens that a repair excludes.
    """
    coordinates, status = sample.coordinates.copy(), sample.status.copy()
    masked_coordinates = sample.get_masked_coordinates().copy()
    meshes, retained = list(sample.meshes), np.ones(len(sample), bool)
    photographs = list(sample.photographs)
    for repair in repairs:
        row = sample.index(repair.specimen)
        if repair.factors and repair.parts != "mesh":
            if photographs and (photograph := photographs[row]):
                photographs[row], repair = _transform_photograph(photograph, repair)
            for points in (coordinates, masked_coordinates):
                points[row] = _transform_points(points[row], repair)
        if repair.factors and repair.parts != "landmarks" and (mesh := meshes[row]):
            meshes[row] = _transform_mesh(mesh, repair, sample)
        if repair.detach_mesh:
            meshes[row] = None
        if repair.order:
            for values in (coordinates, masked_coordinates, status):
                values[row] = values[row, list(repair.order)]
        for index in repair.mark_missing:
            # Only an observed position is kept, so that no other can be restored as observed.
            if status[row, index] == Status.OBSERVED:
                masked_coordinates[row, index] = coordinates[row, index]
            if not np.isnan(coordinates[row, index, 0]):
                coordinates[row, index], status[row, index] = np.nan, Status.MISSING
        retained[row] &= not repair.exclude
    result = replace(
        sample,
        coordinates=coordinates,
        status=status,
        masked_coordinates=None if np.isnan(masked_coordinates).all() else masked_coordinates,
        meshes=tuple(meshes),
        photographs=tuple(photographs),
    )
    return result if retained.all() else result.select(retained)


def restore_specimen(sample: Sample, specimen: str, original: Sample) -> Sample:
    """Restore the landmarks of `specimen` from `original`, and its mesh if it had one there."""
    row, original_row = sample.index(specimen), original.index(specimen)
    coordinates, status = sample.coordinates.copy(), sample.status.copy()
    masked_coordinates = sample.get_masked_coordinates().copy()
    coordinates[row] = original.coordinates[original_row]
    status[row] = original.status[original_row]
    masked_coordinates[row] = original.select(original_row).get_masked_coordinates()[0]
    if original.photographs:
        sample = sample.with_photograph(row, original.photographs[original_row])
    return replace(
        sample.with_mesh(row, original.meshes[original_row] or sample.meshes[row]),
        coordinates=coordinates,
        status=status,
        masked_coordinates=None if np.isnan(masked_coordinates).all() else masked_coordinates,
    )


def _transform_points(points: FloatArray, repair: Repair) -> FloatArray:
    dimensions = points.shape[1]
    return np.asarray(points * repair.factors[:dimensions] + repair.shift[:dimensions])


def _transform_photograph(photograph: Photograph, repair: Repair) -> tuple[Photograph, Repair]:
    """Flip or rescale `photograph`, and return the repair that keeps the landmarks on it."""
    factors = np.array(repair.factors[:2])
    size_factor = float(abs(factors[0]))
    if abs(factors[1]) != size_factor or not (photograph.scale or size_factor == 1):
        return photograph, repair
    orientation, is_flipped = photograph.orientation, factors < 0
    for axis in np.flatnonzero(is_flipped):
        orientation = _FLIPPED_ORIENTATIONS[axis][orientation - 1]
    scale, ruler = photograph.scale * size_factor, () if is_flipped.any() else photograph.ruler
    shift = is_flipped * (photograph.width, photograph.height) * (scale or 1.0)
    return (
        replace(photograph, orientation=orientation, scale=scale, ruler=ruler),
        replace(repair, shift=tuple(shift.tolist())),
    )


def _transform_mesh(mesh: Mesh, repair: Repair, sample: Sample) -> Mesh:
    # Reversing the winding keeps the normals of a reflected mesh outward.
    faces = mesh.faces[:, ::-1] if np.prod(repair.factors) < 0 else mesh.faces
    moved = replace(mesh, vertices=_transform_points(mesh.vertices, repair), faces=faces)
    if repair.parts == "mesh":
        return replace(moved, unit=sample.unit, frame=sample.frame)
    return moved if abs(repair.factors[0]) == 1 else replace(moved, unit=sample.unit)
