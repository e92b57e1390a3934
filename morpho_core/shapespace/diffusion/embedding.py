"""Diffusion maps and the diffusion distance, from any distances (Coifman and Lafon 2006)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from scipy.special import softmax

from morpho_core.execution.parallel import limit_blas_threads
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import Result
from morpho_core.model.settings import Settings, declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.shapespace import citations
from morpho_core.shapespace.comparison.collection import MAX_SPECIMENS
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix, validate_distances

from .semigroup import (
    build_diffusion_operator,
    compute_neighbour_time,
    compute_semigroup_curve,
    find_deepest_minimum,
    find_interior_minimum,
)

MIN_SPECIMENS = 4
type TimeSource = Literal["semigroup", "deepest", "neighbours", "given"]
_TIME_SOURCE_DESCRIPTIONS = {
    "semigroup": "at the first prominent local minimum of the semigroup error",
    "deepest": "at the lowest local minimum of the semigroup error",
    "neighbours": "from the mean distance to the nearest neighbour, as no local minimum of the "
    "semigroup error was a tenth as deep as its curve is high",
    "given": "as given",
}
# An eigenvalue above this belongs to a cluster that the walk does not leave.
_MAX_CONNECTED_EIGENVALUE = 0.999


class DiffusionSettings(Settings):
    """The settings of `diffusion_map`."""

    time_rule: Literal["auto", "semigroup"] = declare_setting(
        "time_rule",
        "auto",
        "Choice of time",
        "The published rule takes the semigroup error's minimum however shallow it is. In a small "
        "collection that time is long, and merges small groups.",
        labels={"auto": "Clear minimum, or neighbours", "semigroup": "Semigroup (published)"},
        when={"time": (None,)},
    )
    time: float | None = declare_setting(
        "time",
        None,
        "Diffusion time",
        "The t of the kernel exp(−d²/4t). A longer time joins specimens that are less alike.",
        ge=1e-12,
        advanced=True,
    )
    coordinates: int = declare_setting(
        "coordinates",
        10,
        "Diffusion coordinates",
        "How many eigenvectors make the diffusion distance.",
        ge=1,
        le=100,
        advanced=True,
    )
    steps: int = declare_setting(
        "steps",
        4,
        "Diffusion steps",
        "The power of the eigenvalues. More steps draw each cluster tighter.",
        ge=1,
        le=1000,
        advanced=True,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class DiffusionMap(Result):
    """The result of `diffusion_map`.

    `coordinates` has a row for each of `names`. `semigroup_curve` (2, n) holds times and their
    errors. `is_symmetrized` is true if the input was asymmetric or had a non-zero diagonal.
    """

    kind: ClassVar[str] = "diffusion-map"

    settings: Annotated[DiffusionSettings, stored_as("settings")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    time: Annotated[float, stored_as("time")]
    time_source: Annotated[TimeSource, stored_as("time_from")]
    semigroup_curve: Annotated[FloatArray, stored_as("curve")]
    eigenvalues: Annotated[FloatArray, stored_as("eigenvalues")]
    coordinates: Annotated[FloatArray, stored_as("coordinates")]
    individuals: Annotated[tuple[str, ...], stored_as("individuals")] = ()
    is_symmetrized: Annotated[bool, stored_as("is_symmetrized")] = False
    projected_indices: Annotated[tuple[int, ...], stored_as("projected")] = ()

    @property
    def distances(self) -> FloatArray:
        return self.matrix.values

    @cached_property
    def matrix(self) -> DistanceMatrix:
        values = cdist(self.coordinates, self.coordinates)
        return DistanceMatrix(
            "Diffusion distance",
            values,
            self.names,
            self.groups,
            self.individuals,
            self.projected_indices,
            assigns_damaged=False,
        )

    @property
    def semigroup_error(self) -> float:
        """The error at `time`, interpolated on `semigroup_curve`."""
        times, errors = self.semigroup_curve
        return float(np.interp(np.log(self.time), np.log(times), errors))

    @property
    def published_time(self) -> float | None:
        """The time of the lowest local minimum of the semigroup error, if there is one."""
        index = find_deepest_minimum(self.semigroup_curve[1])
        return None if index is None else float(self.semigroup_curve[0, index])

    def headline(self) -> str:
        return f"{len(self.names):,} specimens mapped by diffusion"

    def explain_result(self) -> str:
        origin = _TIME_SOURCE_DESCRIPTIONS[self.time_source]
        return f"The diffusion time is {self.time:.3g}, {origin}."

    def tabulate_semigroup_curve(self) -> Table:
        rows = self.semigroup_curve.T.tolist()
        return Table("Semigroup error", ["Time", "Semigroup error"], rows)

    def tabulate_coordinates(self) -> Table:
        axes = [
            f"Coordinate {number} (λ = {eigenvalue:.3f})"
            for number, eigenvalue in enumerate(self.eigenvalues, 1)
        ]
        return self.matrix.tabulate_coordinates("Diffusion coordinates", axes, self.coordinates)

    def tables(self) -> list[Table]:
        return [
            self.tabulate_coordinates(),
            self.matrix.tabulate_nearest(),
            self.tabulate_semigroup_curve(),
        ]

    def describe_diffusion(self) -> str:
        """Return the methods text of the diffusion map and its distance."""
        sentences = []
        if self.is_symmetrized:
            sentences.append(
                "The distance matrix was averaged with its transpose, and its diagonal set to zero."
            )
        sentences.append(
            "A diffusion map (Coifman and Lafon 2006) was made with the kernel exp(−d²/4t) at "
            f"t = {self.time:.3g}, {_TIME_SOURCE_DESCRIPTIONS[self.time_source]}."
        )
        error = f"The semigroup error there is {self.semigroup_error:.2f}."
        if self.time_source == "neighbours":
            sentences += [
                "That time is a substitute for the choice of Shan and Daubechies (2022).",
                error,
            ]
        elif self.time_source != "given":
            sentences += ["That criterion follows Shan and Daubechies (2022).", error]
        if self.projected_indices:
            sentences.append(
                "The map was built from the intact specimens, and extended to the damaged ones by "
                "Nyström's method."
            )
        sentences.append(
            f"The diffusion distance uses {format_count(len(self.eigenvalues), 'eigenvector')}, "
            f"each times its eigenvalue to the power {self.settings.steps}."
        )
        return " ".join(sentences)

    def describe_procedure(self) -> str:
        return f"{self.describe_diffusion()} {self.matrix.describe_summaries()}"

    def list_citations(self) -> list[str]:
        if self.time_source == "given":
            return [citations.DIFFUSION_MAPS]
        return [citations.DIFFUSION_MAPS, citations.SEMIGROUP]


def diffusion_map(
    distances: DistanceMatrix | ArrayLike, *, progress: Progress = SILENT, **settings: Any
) -> DiffusionMap:
    """Compute diffusion coordinates and the diffusion distance from any distances.

    Parameters
    ----------
    distances : DistanceMatrix or array_like, shape (n, n)
        Such as `space.matrix`, for 4 to 5,000 specimens. It is averaged with its transpose.
    progress : Progress, optional
        Receives progress, and can cancel.
    **settings
        With their defaults:

        - `time_rule` ("auto"): "semigroup" takes the lowest local minimum of the semigroup error,
          as published. "auto" takes only a prominent one. Without a minimum, both take the time
          from the distance to the nearest neighbour.
        - `time` (automatic): t in the kernel exp(−d²/4t), in the squared unit of `distances`.
        - `coordinates` (10): the number of eigenvectors.
        - `steps` (4): the power of the eigenvalues.

    Returns
    -------
    DiffusionMap
        With `coordinates` (n, eigenvectors), `distances` (n, n) and the `time` used.

    References
    ----------
    Coifman and Lafon (2006), Applied and Computational Harmonic Analysis 21:5–30.

    Examples
    --------
    >>> import numpy as np
    >>> import morpho_core as mc
    >>> positions = np.array([0, 1, 2, 10, 11, 12])
    >>> distances = mc.diffusion_map(abs(positions[:, None] - positions), time=1).distances
    >>> bool(distances[0, 2] < distances[2, 3])
    True
    """
    if not isinstance(distances, DistanceMatrix):
        distances = DistanceMatrix.from_array(distances)
    return compute_diffusion_map(distances, DiffusionSettings.from_values(**settings), progress)


@limit_blas_threads()
def compute_diffusion_map(
    matrix: DistanceMatrix, settings: DiffusionSettings, progress: Progress
) -> DiffusionMap:
    """Run `diffusion_map` with parsed settings."""
    specimen_count = len(matrix.values)
    if not MIN_SPECIMENS <= specimen_count <= MAX_SPECIMENS:
        raise MorphoError(
            f"Diffusion needs from {MIN_SPECIMENS} to {MAX_SPECIMENS:,} specimens, and has "
            f"{specimen_count:,}."
        )
    all_distances, fitted_mask = validate_distances(matrix), matrix.fitted_mask
    distances = (
        all_distances if fitted_mask.all() else all_distances[np.ix_(fitted_mask, fitted_mask)]
    )
    specimen_count = len(distances)
    neighbour_time = compute_neighbour_time(distances, matrix.individual_indices[fitted_mask])
    curve = compute_semigroup_curve(distances, neighbour_time, progress.create_subrange(0, 0.9))
    time_source: TimeSource
    is_published = settings.time_rule == "semigroup"
    if settings.time:
        time, time_source = settings.time, "given"
    elif is_published and (minimum_index := find_deepest_minimum(curve[1])) is not None:
        time, time_source = float(curve[0, minimum_index]), "deepest"
    elif (minimum_index := find_interior_minimum(curve[1])) is not None:
        time, time_source = float(curve[0, minimum_index]), "semigroup"
    else:
        time, time_source = neighbour_time, "neighbours"

    operator, sqrt_degrees = build_diffusion_operator(distances, time)
    # Isolated clusters share the eigenvalue 1, so the trivial eigenvector is deflated explicitly.
    trivial_vector = sqrt_degrees / np.linalg.norm(sqrt_degrees)
    operator -= 3 * np.outer(trivial_vector, trivial_vector)
    vector_count = min(settings.coordinates, specimen_count - 1)
    index_range = specimen_count - vector_count, specimen_count - 1
    eigenvalues, eigenvectors = eigh(operator, subset_by_index=index_range)
    eigenvalues = np.maximum(eigenvalues[::-1], 0)
    eigenvectors = eigenvectors[:, ::-1] / trivial_vector[:, None]
    # Positive skewness fixes the sign of each eigenvector.
    eigenvectors *= np.where((eigenvectors**3).sum(axis=0) < 0, -1, 1)
    coordinates = np.empty((len(fitted_mask), vector_count))
    coordinates[fitted_mask] = eigenvectors * eigenvalues**settings.steps
    # The Nyström extension: one step of the walk from a damaged specimen to the intact ones.
    transitions = softmax(all_distances[np.ix_(~fitted_mask, fitted_mask)] ** 2 / (-4 * time), 1)
    coordinates[~fitted_mask] = transitions @ eigenvectors * eigenvalues ** (settings.steps - 1)
    warnings = []
    if is_published and time_source == "neighbours":
        warnings.append(
            "The semigroup error has no local minimum, so the published rule gives no time. The "
            "distance to the nearest neighbour was used."
        )
    if vector_count < specimen_count - 1 and eigenvalues[-1] > _MAX_CONNECTED_EIGENVALUE:
        warnings.append(
            f"At this time the specimens fall into more than {vector_count} separate clusters, so "
            "the map merges some at random. Choose a longer diffusion time or more coordinates."
        )
    return DiffusionMap(
        settings=settings,
        inputs={},
        warnings=tuple(warnings),
        names=matrix.names,
        groups=matrix.groups,
        time=time,
        time_source=time_source,
        semigroup_curve=curve,
        eigenvalues=eigenvalues,
        coordinates=coordinates,
        individuals=matrix.individuals if matrix.has_repeated_individuals else (),
        is_symmetrized=not np.array_equal(all_distances, matrix.values),
        projected_indices=tuple(np.flatnonzero(~fitted_mask).tolist()),
    )
