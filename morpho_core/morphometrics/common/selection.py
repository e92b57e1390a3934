"""Which data of a sample an analysis takes. Whatever is left out is named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from morpho_core.io.common.column_titles import INDIVIDUAL_TITLE
from morpho_core.io.common.grouping import infer_individuals
from morpho_core.io.common.numbers import is_empty
from morpho_core.landmarks.handedness import find_reflected_minority
from morpho_core.landmarks.procrustes import compute_centroid_size
from morpho_core.model.arrays import BoolArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

from .columns import CENTROID_SIZE, find_column, has_mixed_units, is_measurement_column
from .response import Response, SpaceKind, build_measurement_response, build_shape_response
from .settings import DrawSettings, ResponseSettings

MIN_SPECIMENS = 3
MAX_SPECIMENS = 10_000
MAX_VALUES = 50_000_000
_MIN_LANDMARKS = 3


@dataclass(frozen=True)
class DataSelection:
    """The usable specimens, how to read their response, and `warnings` about the others."""

    sample: Sample
    kind: SpaceKind
    measurements: tuple[str, ...]
    scaling: str
    faces: IntArray | None
    warnings: tuple[str, ...]

    def build_response(self, sample: Sample, landmark_indices: IntArray | None = None) -> Response:
        """Return the response of `sample`, a completion or a landmark subset of `self.sample`."""
        if self.kind == "measurements":
            return build_measurement_response(sample, self.measurements, self.scaling)
        return build_shape_response(sample, self.kind, landmark_indices, self.faces)


def has_corresponding_meshes(sample: Sample) -> bool:
    """Whether every specimen has a mesh, and all have the same faces."""
    first = sample.meshes[0] if len(sample) else None
    return first is not None and all(
        mesh is not None
        and mesh.vertices.shape == first.vertices.shape
        and np.array_equal(mesh.faces, first.faces)
        for mesh in sample.meshes
    )


def declare_individuals(sample: Sample) -> Sample:
    """Return `sample` with a column titled "Individual" as its individuals, if it has none yet."""
    if sample.individual_by or not any(
        INDIVIDUAL_TITLE.fullmatch(title.strip()) for title in sample.columns
    ):
        return sample
    return infer_individuals(sample)


def select_data(
    sample: Sample,
    settings: DrawSettings,
    required_columns: Sequence[str] = (),
    *,
    needs_size: bool = False,
) -> DataSelection:
    """Select the specimens that have the response and a value in each of `required_columns`."""
    options = settings if isinstance(settings, ResponseSettings) else ResponseSettings()
    sample, source = declare_individuals(sample), options.response
    if source == "auto":
        source = "shape"
        if options.measurements:
            source = "measurements"
        elif sample.landmark_count < _MIN_LANDMARKS and has_corresponding_meshes(sample):
            source = "meshes"
        elif sample.landmark_count < _MIN_LANDMARKS and options is settings:
            source = "measurements"
    titles: tuple[str, ...] = ()
    faces = None
    if source == "meshes":
        sample, faces = _convert_meshes(sample)
    elif source == "measurements":
        titles = _select_measurements(sample, options.measurements, required_columns)
        if not (needs_size or any(title not in sample.columns for title in titles)):
            sample = _replace_landmarks(sample, np.empty((len(sample), 0, 3)))
    elif sample.landmark_count < _MIN_LANDMARKS:
        raise MorphoError(
            f"The sample has {format_count(sample.landmark_count, 'landmark')}, and shape needs "
            f"at least {_MIN_LANDMARKS}."
        )
    _require_within_limits(len(sample), sample.coordinates.size)

    problems = {}
    if sample.landmark_count:
        is_incomplete = sample.missing.any(axis=1)
        problems["missing landmarks (reconstruct them to include them)"] = is_incomplete
        problems["all landmarks at one point"] = compute_centroid_size(sample.coordinates) == 0
    for title in dict.fromkeys([*required_columns, *titles]):
        if title in sample.columns:
            problems[f"no value of “{title}”"] = np.array([*map(is_empty, sample.columns[title])])
    sample, warnings = _exclude_specimens(sample, problems)
    if source != "measurements":
        _require_one_handedness(sample)
    kind = "shape" if source == "meshes" else source
    scaling = options.scaling
    if scaling == "auto":
        scaling = "standardize" if has_mixed_units(titles) else "none"
    return DataSelection(sample, kind, titles, scaling, faces, warnings)


def _require_within_limits(specimen_count: int, value_count: int) -> None:
    if specimen_count > MAX_SPECIMENS or value_count > MAX_VALUES:
        raise MorphoError(
            f"The sample has {specimen_count:,} specimens and {value_count:,} coordinates in all; "
            f"the limits are {MAX_SPECIMENS:,} and {MAX_VALUES:,}. Use fewer specimens or points."
        )


def _replace_landmarks(sample: Sample, coordinates: np.typing.NDArray[np.float64]) -> Sample:
    status = np.empty(0, np.uint8)
    return replace(
        sample, coordinates=coordinates, scheme=Scheme(), status=status, masked_coordinates=None
    )


def _convert_meshes(sample: Sample) -> tuple[Sample, IntArray]:
    """Return the sample with its meshes' vertices as landmarks, and their faces."""
    if not has_corresponding_meshes(sample):
        raise MorphoError(
            "The meshes do not correspond: every specimen needs one, all with the same faces. "
            "Build a template of the scans first, and analyse its corresponding meshes."
        )
    meshes = [mesh for mesh in sample.meshes if mesh is not None]
    _require_within_limits(len(meshes), len(meshes) * meshes[0].vertices.size)
    converted = _replace_landmarks(sample, np.stack([mesh.vertices for mesh in meshes]))
    return replace(converted, unit=meshes[0].unit or sample.unit), meshes[0].faces


def _select_measurements(
    sample: Sample, requested: Sequence[str], predictors: Sequence[str]
) -> tuple[str, ...]:
    titles = [
        name if name == CENTROID_SIZE and sample.landmark_count else find_column(sample, name)
        for name in requested
    ]
    for title in set(titles) & set(predictors):
        raise MorphoError(f"“{title}” is both a measurement to analyse and a term. Untick one.")
    titles = titles or [
        title
        for title in sample.columns
        if title not in predictors and is_measurement_column(sample, title)
    ]
    if not titles:
        raise MorphoError(
            "The sample has no landmarks, corresponding meshes or columns of measurements to "
            "analyse. For scans, build a template first and analyse its corresponding meshes."
        )
    return tuple(titles)


def _exclude_specimens(
    sample: Sample, problems: dict[str, BoolArray]
) -> tuple[Sample, tuple[str, ...]]:
    is_excluded, warnings = np.zeros(len(sample), bool), []
    for problem, mask in problems.items():
        if names := [sample.names[row] for row in np.flatnonzero(mask & ~is_excluded)]:
            count = format_count(len(names), "specimen")
            warnings.append(f"Left out, {count} with {problem}: {format_list(names)}.")
        is_excluded |= mask
    if (remaining_count := int((~is_excluded).sum())) < MIN_SPECIMENS:
        needed = f"The analysis needs {MIN_SPECIMENS} specimens, and has {remaining_count}."
        raise MorphoError(" ".join([needed, *warnings]))
    return sample.select(~is_excluded) if warnings else sample, tuple(warnings)


def _require_one_handedness(sample: Sample) -> None:
    if (is_reflected := find_reflected_minority(sample.coordinates)).any():
        names = format_list(sample.names[row] for row in np.flatnonzero(is_reflected))
        raise MorphoError(
            f"The sample mixes mirror images: {names} against the rest. Select them and use "
            "Edit ▸ Mirror specimen."
        )


def select_landmarks(sample: Sample, indices: IntArray) -> Sample:
    """Return `sample` with only these landmarks, and the pairs and wireframe among them."""
    new_indices = {int(old): new for new, old in enumerate(indices)}

    def renumber_pairs(pairs: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
        retained = (pair for pair in pairs if set(pair) <= new_indices.keys())
        return tuple((new_indices[first], new_indices[second]) for first, second in retained)

    scheme = sample.scheme
    return replace(
        sample,
        coordinates=sample.coordinates[:, indices],
        status=sample.status[:, indices],
        masked_coordinates=None,
        scheme=Scheme(
            tuple(scheme.names[index] for index in indices),
            pairs=None if scheme.pairs is None else renumber_pairs(scheme.pairs),
            wireframe=renumber_pairs(scheme.wireframe),
        ),
    )
