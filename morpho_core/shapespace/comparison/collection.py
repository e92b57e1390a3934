"""The scans of a sample, prepared for comparison, with the unusable ones excluded."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Annotated

import numpy as np

from morpho_core.execution.pair_cache import ValueCache, make_cache_key
from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress
from morpho_core.model.sample import Sample
from morpho_core.model.stored import Stored
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.sampled_surface import (
    MAX_SAMPLED_VERTICES,
    SampledSurface,
    sample_surface,
)
from morpho_core.shapespace.damage.detection import BROKEN, EXTRA, ScanDamage

MAX_SPECIMENS = 5000
# In a larger collection, only the scans that need decimation are cached.
_MAX_FULLY_CACHED_SPECIMENS = 200
_DAMAGE_COLUMNS = (
    "Specimen",
    "Preserved (% of whole)",
    "Broken (% of scan)",
    "Extra (% of scan)",
    "Whole estimated from",
    "Corrected by hand",
)

type Scans = Sample | Iterable[Mesh]
# A specimen's index in the input sample, or its name.
type SpecimenId = int | str


class TooFewScansError(MorphoError):
    """Raised if too few of a sample's scans are usable."""


def to_scan_sample(meshes: Scans) -> Sample:
    """Return `meshes` as a sample."""
    if isinstance(meshes, Sample):
        return meshes
    items = (meshes,) if isinstance(meshes, Mesh) else tuple(meshes)
    for item in items:
        if not isinstance(item, Mesh):
            raise MorphoError(
                f"Expected a sample or a list of meshes, but got an item of type "
                f"{type(item).__name__}. To read a file, use read_mesh."
            )
    return Sample(meshes=items)


@dataclass(frozen=True, eq=False)
class SurfaceCollection(Stored):
    """`shapes` are the usable specimens of `input_sample`, at `input_indices`.

    The engine indexes the usable specimens. The public API indexes `input_sample`, so that an
    excluded scan never shifts the others. `damage` describes the patched `shapes`, by name.
    """

    input_sample: Annotated[Sample, stored_as("given")]
    input_indices: Annotated[tuple[int, ...], stored_as("rows")]
    shapes: Annotated[tuple[SampledSurface, ...], stored_as("shapes")]
    exclusion_reasons: Annotated[dict[str, str], stored_as("set_aside")]
    damage: Annotated[dict[str, ScanDamage], stored_as("damage")] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def sample(self) -> Sample:
        """The usable specimens."""
        if not self.exclusion_reasons:
            return self.input_sample
        return self.input_sample.select(self.input_indices)

    @property
    def names(self) -> tuple[str, ...]:
        return self.sample.names

    def get_index(self, specimen: SpecimenId) -> int:
        """Return the index among the usable specimens, from a name or an input index."""
        input_count = len(self.input_sample)
        if not isinstance(specimen, str):
            if not isinstance(specimen, Integral) or not -input_count <= specimen < input_count:
                raise MorphoError(
                    f"There is no specimen {specimen}: expected an index from 0 to "
                    f"{input_count - 1}."
                )
            specimen = self.input_sample.names[specimen]
        if specimen in self.exclusion_reasons:
            raise MorphoError(f"{specimen} was set aside. {self.exclusion_reasons[specimen]}")
        return self.sample.index(specimen)

    def expand_to_input(self, values: FloatArray, axis_count: int = 1) -> FloatArray:
        """Insert NaN for the excluded specimens, along the first `axis_count` axes."""
        if not self.exclusion_reasons:
            return values
        shape = (len(self.input_sample),) * axis_count + values.shape[axis_count:]
        expanded = np.full(shape, np.nan)
        expanded[np.ix_(*[self.input_indices] * axis_count)] = values
        return expanded

    @property
    def damaged_mask(self) -> BoolArray:
        return np.array([shape.is_damaged for shape in self.shapes])

    def get_damage_focus(self, name: str | None) -> int:
        """Return the index of `name` or, if it is not usable, of the least preserved scan."""
        if name is not None and name in self.names:
            return self.sample.index(name)
        return int(np.argmin([shape.preserved_fraction for shape in self.shapes]))

    def exclude_damaged(self, reason: str) -> SurfaceCollection:
        """Return the collection with its damaged scans set aside for `reason`."""
        indices = np.flatnonzero(~self.damaged_mask).tolist()
        if len(indices) < 2:
            raise MorphoError(f"{format_list(self.damage)} cannot be used. {reason}")
        return replace(
            self,
            input_indices=tuple(self.input_indices[index] for index in indices),
            shapes=tuple(self.shapes[index] for index in indices),
            exclusion_reasons=self.exclusion_reasons | dict.fromkeys(self.damage, reason),
            damage={},
        )

    def tabulate_damage(self) -> list[Table]:
        """Return one table, or none if no damage was found."""
        rows = [
            (
                name,
                100 * self.shapes[self.sample.index(name)].preserved_fraction,
                100 * damage.compute_fraction(BROKEN),
                100 * damage.compute_fraction(EXTRA),
                damage.donor,
                "yes" if damage.is_marked else "no",
            )
            for name, damage in self.damage.items()
        ]
        keys = [SelectionKey(name) for name in self.damage]
        return [Table("Damage", _DAMAGE_COLUMNS, rows, keys)] if rows else []

    def get_warnings(self) -> tuple[str, ...]:
        warnings = [
            f"{name} was set aside. {reason}" for name, reason in self.exclusion_reasons.items()
        ]
        topologies = [shape.topology for shape in self.shapes]
        if "sphere" in topologies and "disc" in topologies:
            warnings.append(
                f"Closed surfaces ({topologies.count('sphere')} of {len(self)}) are mixed with "
                "open ones. Distances between the two kinds mostly measure how the scans were cut."
            )
        return tuple(warnings)

    def tabulate_exclusions(self) -> list[Table]:
        """Return one table, or none if every specimen is usable."""
        rows = list(self.exclusion_reasons.items())
        keys = [SelectionKey(name) for name in self.exclusion_reasons]
        return [Table("Set aside", ["Specimen", "Reason"], rows, keys)] if rows else []


def prepare_collection(
    scans: Sample,
    progress: Progress,
    cache: ValueCache | None = None,
    get_exclusion_reason: Callable[[int, SampledSurface], str] = lambda index, shape: "",
    min_count: int = 2,
) -> SurfaceCollection:
    """Clean and sample every scan. A non-empty `get_exclusion_reason` excludes a valid surface."""
    if len(scans) > MAX_SPECIMENS:
        raise MorphoError(
            f"There are {len(scans):,} specimens, and at most {MAX_SPECIMENS:,} can be compared "
            "at once. Choose some of the groups."
        )

    is_small_collection = len(scans) <= _MAX_FULLY_CACHED_SPECIMENS

    def prepare_scan(index: int) -> SampledSurface | str:
        mesh = scans.meshes[index]
        if mesh is None:
            return "It has no scan."
        try:
            is_cached = is_small_collection or len(mesh.vertices) > MAX_SAMPLED_VERTICES
            shape = _sample_surface_cached(mesh, cache if is_cached else None, progress)
        except MorphoError as error:
            return str(error)
        return get_exclusion_reason(index, shape) or shape

    outcomes = map_in_parallel(prepare_scan, range(len(scans)), progress, "Preparing the surfaces")
    shapes, reasons = {}, {}
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, str):
            reasons[scans.names[index]] = outcome
        else:
            shapes[index] = outcome
    if len(shapes) < min_count:
        details = "".join(f" {name}: {reason}" for name, reason in list(reasons.items())[:2])
        expected = "two or more usable scans" if min_count > 1 else "a usable scan"
        raise TooFewScansError(f"This needs {expected}, and has {len(shapes)}.{details}")
    return SurfaceCollection(scans, tuple(shapes), tuple(shapes.values()), reasons)


def _sample_surface_cached(
    mesh: Mesh, cache: ValueCache | None, progress: Progress
) -> SampledSurface:
    """Preparing a scan can take longer than all of its pairs, so it is cached too."""
    if cache is None:
        return sample_surface(mesh, progress)
    key = make_cache_key("shape", mesh.fingerprint)
    if cached := cache.get_values([key]).get(key):
        arrays = dict(np.load(io.BytesIO(cached)))
        return SampledSurface.unpack(str(arrays.pop("record")), arrays)
    shape = sample_surface(mesh, progress)
    record, arrays = shape.pack()
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, record=record, **arrays)
    cache.put_values({key: buffer.getvalue()})
    return shape
