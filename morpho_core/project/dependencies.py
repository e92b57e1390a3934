"""The parts of a sample that a result used, so that other edits leave the result current."""

from dataclasses import dataclass, replace
from typing import Literal, Self
from weakref import WeakKeyDictionary

from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

# Projects store these names. "groups" includes individuals, and "columns" means every column.
SamplePart = Literal[
    "landmarks",
    "meshes",
    "groups",
    "columns",
    "pairs",
    "semilandmarks",
    "regions",
    "descriptions",
    "wireframe",
]


@dataclass(frozen=True)
class Dependency:
    """The `parts` and named `columns` that were used, and their `digest` at that time.

    The specimens' names, the unit and the frame always count as used.
    """

    parts: frozenset[SamplePart]
    columns: frozenset[str]
    digest: str = ""

    def with_digest_of(self, sample: Sample) -> Self:
        digests = _digest_cache.setdefault(sample, {})
        key = self.parts, self.columns
        if key not in digests:
            digests[key] = self._extract_used_parts(sample).fingerprint
        return replace(self, digest=digests[key])

    def is_unchanged_in(self, sample: Sample) -> bool:
        return self.with_digest_of(sample) == self

    def _extract_used_parts(self, sample: Sample) -> Sample:
        parts, scheme = self.parts, sample.scheme
        titles = {title.casefold() for title in self.columns}
        columns = {
            f"column {title}": cells
            for title, cells in sample.columns.items()
            if "columns" in parts or title.casefold() in titles
        }
        if "groups" in parts:
            columns |= {"groups": sample.groups, "individuals": sample.individuals}
        used = Sample(
            names=sample.names,
            meshes=sample.meshes if "meshes" in parts else (),
            columns=columns,
            unit=sample.unit,
            frame=sample.frame,
        )
        if "landmarks" not in parts:
            return used
        return replace(
            used,
            coordinates=sample.coordinates,
            status=sample.status,
            masked_coordinates=sample.masked_coordinates,
            scheme=Scheme(
                scheme.names,
                pairs=scheme.pairs if "pairs" in parts else None,
                curves=scheme.curves if "semilandmarks" in parts else (),
                surface_points=scheme.surface_points if "semilandmarks" in parts else (),
                wireframe=scheme.wireframe if "wireframe" in parts else (),
                regions=scheme.regions if "regions" in parts else (),
                descriptions=scheme.descriptions if "descriptions" in parts else (),
            ),
        )


_digest_cache: WeakKeyDictionary[Sample, dict[object, str]] = WeakKeyDictionary()
