"""The quality of every direct map of a comparison (section 3.3 of the survey)."""

from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings
from morpho_core.model.table import SelectionKey, Table, format_significant
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.map_quality import ProbeTriangles, measure_map
from morpho_core.shapespace import citations
from morpho_core.surfaces.geometry.closest_point import ClosestPoints

from .space import ShapeSpace, require_shape_space

_LANDMARK_ERROR_TITLE = "Landmark error (at unit area)"
MEASURE_TITLES = (
    "Area distortion (factor)",
    "Folded (% of area)",
    "Curvature agreement (r)",
    "Distinctness (ratio)",
    _LANDMARK_ERROR_TITLE,
)
_LRU_CACHE_SIZE = 256


class QualitySettings(Settings):
    """`check_maps` has no settings."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MapReport(Result):
    """`values` is (direct pairs, 2 directions, `MEASURE_TITLES`), with NaN where not measured."""

    kind: ClassVar[str] = "map-quality"

    settings: Annotated[QualitySettings, stored_as("settings")]
    space: Annotated[ShapeSpace, stored_as("space")]
    values: Annotated[FloatArray, stored_as("values")]

    @cached_property
    def measures(self) -> dict[str, FloatArray]:
        """The available measures by title, with one value for each of `directed_pairs`."""
        columns = zip(MEASURE_TITLES, self.values.reshape(-1, len(MEASURE_TITLES)).T, strict=True)
        return {title: values for title, values in columns if np.isfinite(values).any()}

    @cached_property
    def directed_pairs(self) -> list[list[int]]:
        """The source and target of each map."""
        pairs = self.space.orientation.pairs
        directed: list[list[int]] = np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2).tolist()
        return directed

    def headline(self) -> str:
        distortion, folded = np.median(self.values[..., :2], axis=(0, 1))
        return (
            f"A typical map changes areas by a factor of {distortion:.2f}, and folds {folded:.1f}%"
        )

    def explain_result(self) -> str:
        text = f"{format_count(len(self.directed_pairs), 'map')} checked."
        if (errors := self.measures.get(_LANDMARK_ERROR_TITLE)) is not None:
            mean_error = format_significant(float(np.nanmean(errors)))
            text += f" The mean landmark error is {mean_error}, at unit area."
        return f"{text} With a distinctness near 1, only the collection determines a pair's pose."

    def tabulate_maps(self) -> Table:
        names = self.space.collection.names
        values = np.column_stack(list(self.measures.values())).tolist()
        rows = []
        for (source, target), row in zip(self.directed_pairs, values, strict=True):
            cells = [value if np.isfinite(value) else None for value in row]
            rows.append([names[source], names[target], *cells])
        keys = [SelectionKey(names[source]) for source, _ in self.directed_pairs]
        return Table("Maps", ["From", "To", *self.measures], rows, keys)

    def tabulate_specimens(self) -> Table:
        """Return the mean of each measure over the maps from each specimen."""
        names, sources = self.space.collection.names, np.array(self.directed_pairs)[:, 0]
        columns = []
        for values in self.measures.values():
            is_finite = np.isfinite(values)
            sums = np.bincount(sources[is_finite], values[is_finite], len(names)).tolist()
            counts = np.bincount(sources[is_finite], minlength=len(names)).tolist()
            totals = zip(sums, counts, strict=True)
            columns.append([total / count if count else None for total, count in totals])
        rows = list(zip(names, *columns, strict=True))
        keys = [SelectionKey(name) for name in names]
        return Table("Specimens", ["Specimen", *self.measures], rows, keys)

    def tables(self) -> list[Table]:
        return [self.tabulate_specimens(), self.tabulate_maps()]

    def describe_procedure(self) -> str:
        sentences = [self.space.describe_maps()]
        if self.space.settings.route == "tree":
            sentences.append("Maps were composed along the minimum spanning tree.")
        sentences.append(
            "Each map's area distortion, folds and agreement in mean curvature were measured on "
            "256 small triangles spread over the surface. Distinctness, which replaces the "
            "skewness of candidate maps of Faigenbaum-Golovin and Daubechies, is the residual of "
            "the pair's best other rigid pose divided by that of the pose used."
        )
        if _LANDMARK_ERROR_TITLE in self.measures:
            sentences.append(
                "The landmark error is the mean distance from mapped to digitised landmarks, "
                "between different individuals."
            )
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return [*self.space.list_citations(), citations.SURVEY]


def check_maps(
    space: ShapeSpace, progress: Progress = SILENT, *, landmarks: Sample | None = None
) -> MapReport:
    """Measure the map of each direct pair of a comparison, in both directions.

    Parameters
    ----------
    space : ShapeSpace
        A result of `compare_surfaces`. Its `route` setting selects the maps.
    progress : Progress, optional
        Receives progress, and can cancel.
    landmarks : Sample, optional
        The same specimens, by name, with the landmarks to test against. The default is the sample
        as it was compared. Only digitised landmarks count.

    Returns
    -------
    MapReport
        Its `measures` holds, by title, each map's area distortion, folded area, curvature
        agreement, distinctness and, if the scans have digitised landmarks, landmark error.

    References
    ----------
    After Faigenbaum-Golovin and Daubechies, Studying morphological variation, section 3.3.
    """
    space = require_shape_space(space)
    maps, orientation = space.maps, space.orientation
    mirrored, individuals = orientation.mirrored, space.collection.sample.individual_indices
    sample = space.collection.sample
    if landmarks is not None:
        sample = landmarks.select([landmarks.index(name) for name in sample.names])
    points, off_surface_names = _get_observed_landmarks(
        space, sample, progress.create_subrange(0, 0.05)
    )

    @lru_cache(_LRU_CACHE_SIZE)
    def get_probes(index: int) -> ProbeTriangles:
        return ProbeTriangles(maps.shapes[index], maps.get_locator(index))

    def measure_direction(source: int, target: int, distinctness: float) -> list[float]:
        def map_points(queries: FloatArray) -> ClosestPoints:
            return maps.map_points(queries, source, target, space.settings.route)

        is_reflected = bool(mirrored[source] != mirrored[target])
        quality = measure_map(map_points, get_probes(source), get_probes(target), is_reflected)
        distortion, folded_fraction, agreement = astuple(quality)
        is_shared = np.isfinite(points[source] + points[target]).all(axis=1)
        error = np.nan
        if is_shared.any() and individuals[source] != individuals[target]:
            images = map_points(points[source, is_shared]).positions
            error = np.linalg.norm(images - points[target, is_shared], axis=1).mean()
        return [distortion, 100 * folded_fraction, agreement, distinctness, error]

    def measure_pair(pair_index: int) -> list[list[float]]:
        first, second = maps.pairs[pair_index].tolist()
        distinctness = orientation.distinctness[pair_index]
        return [
            measure_direction(first, second, distinctness),
            measure_direction(second, first, distinctness),
        ]

    values = map_in_parallel(
        measure_pair, range(len(maps.pairs)), progress.create_subrange(0.05, 1), "Checking maps"
    )
    warnings = []
    if off_surface_names:
        names = format_list(off_surface_names)
        warnings.append(f"The landmarks of {names} are not on the scan, and were not used.")
    return MapReport(
        settings=QualitySettings(),
        inputs=get_fingerprints(space=space, landmarks=landmarks),
        warnings=tuple(warnings),
        space=space,
        values=np.array(values),
    )


def _get_observed_landmarks(
    space: ShapeSpace, sample: Sample, progress: Progress
) -> tuple[FloatArray, list[str]]:
    """Return normalised landmarks, NaN unless observed, and the names of those off their scan."""
    off_surface_names = []
    landmarks = np.full((len(sample), sample.landmark_count, 3), np.nan)
    for index in progress.track_items(np.flatnonzero(sample.observed_mask.any(axis=1)).tolist()):
        observed = index, sample.observed_mask[index]
        try:
            landmarks[observed] = space.normalize_points(sample.coordinates[observed], index)
        except MorphoError:
            off_surface_names.append(sample.names[index])
    return landmarks, off_surface_names


def has_landmarks_for(sample: Sample, space: ShapeSpace) -> bool:
    """Return whether `sample` has digitised landmarks, and the scans of `space` in their poses."""
    compared = space.collection.sample
    if not sample.observed_mask.any() or not set(compared.names) <= set(sample.names):
        return False
    for name, expected in zip(compared.names, compared.meshes, strict=True):
        actual = sample.meshes[sample.index(name)]
        # A few vertices tell a moved or replaced scan apart, without reading all of it.
        if not (actual and expected and np.array_equal(actual.vertices[:8], expected.vertices[:8])):
            return False
    return True
