"""The difference of shape between two groups or specimens, or along a covariate."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Table, format_length, format_significant
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import (
    CENTROID_SIZE,
    find_column,
    find_group_column,
    read_factor,
    read_numbers,
)
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.morphometrics.common.settings import DrawSettings

from .change import ShapeChange
from .result import PictureSettings, ShapeChangeResult

_MEAN_LABEL = "Mean shape"


def _declare_choice(key: str, title: str, source: Literal["group", "specimen"], unset: str) -> Any:
    help = f"A {source} to compare."
    when = {"between": (f"{source}s",)}
    return declare_setting(key, "", title, help, source=source, when=when, unset=unset)


class ShapeComparisonSettings(PictureSettings, DrawSettings):
    between: Literal["groups", "specimens", "covariate"] = declare_setting(
        "between",
        "groups",
        "Compare",
        "What the two panels show.",
        labels={
            "groups": "Two groups' means",
            "specimens": "Two specimens",
            "covariate": "The ends of a regression",
        },
    )
    group_column: str = declare_setting(
        "group_column",
        "",
        "Groups",
        "Of a column that does not group the sample, the first two levels are compared.",
        source="column",
        when={"between": ("groups",)},
        unset="The sample's groups",
    )
    first_group: str = _declare_choice("first_group", "First group", "group", "The first")
    second_group: str = _declare_choice("second_group", "Second group", "group", "The next")
    first_specimen: str = _declare_choice(
        "first_specimen", "First specimen", "specimen", _MEAN_LABEL
    )
    second_specimen: str = _declare_choice(
        "second_specimen", "Second specimen", "specimen", "The farthest"
    )
    covariate: str = declare_setting(
        "covariate",
        "",
        "Covariate",
        "The shapes are those predicted at its least and greatest values.",
        source="numeric column",
        when={"between": ("covariate",)},
        unset="Log centroid size",
    )


@dataclass(frozen=True)
class _ShapePair:
    """`variables` is (2, variables). `description` is the subject of the methods sentence."""

    title: Annotated[str, stored_as("title")]
    labels: Annotated[tuple[str, str], stored_as("labels")]
    variables: Annotated[FloatArray, stored_as("variables")]
    description: Annotated[str, stored_as("description")]


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeComparison(ShapeChangeResult):
    """The result of `compare_shapes`: its `distance`, and one of `shape_changes`."""

    kind: ClassVar[str] = "shape-comparison"

    settings: Annotated[ShapeComparisonSettings, stored_as("settings")]
    pair: Annotated[_ShapePair, stored_as("pair")]

    @property
    def distance(self) -> float:
        """The Procrustes distance between the two shapes, in the tangent space."""
        return float(np.linalg.norm(np.diff(self.pair.variables, axis=0)))

    def build_shape_changes(self) -> list[ShapeChange]:
        pair = self.pair
        return [ShapeChange.from_variables(self.space, pair.title, pair.labels, *pair.variables)]

    def headline(self) -> str:
        first, second = self.pair.labels
        distance = format_significant(self.distance, 3)
        return f"{first} and {second} differ by a Procrustes distance of {distance}."

    def explain_analysis(self) -> str:
        change, scheme = self.shape_changes[0], self.space.scheme
        distances = np.linalg.norm(change.high - change.low, axis=1)
        location = f", at landmark {scheme.names[distances.argmax()]}" if scheme else ""
        length = format_length(distances.max(), self.space.unit)
        return f"At the sample's mean size, the largest difference is {length}{location}."

    def list_statistics(self) -> list[Statistic]:
        return [Statistic("Procrustes distance", self.distance)]

    def list_tables(self) -> list[Table]:
        return [self.shape_changes[0].tabulate_landmarks()]

    def describe_analysis(self) -> str:
        return f"{self.pair.description} were compared at the sample's geometric mean size."


def compare_shapes(
    sample: Sample, *, scan: Sample | None = None, progress: Progress = SILENT, **settings: Any
) -> ShapeComparison:
    """Find the difference of shape between two groups or specimens, or along a covariate.

    Parameters
    ----------
    sample : Sample
        Landmarks or corresponding meshes.
    scan : Sample, optional
        One specimen with a mesh and the same landmarks, which the pictures warp. It has no part in
        the analysis. The default is the sample's most average scan.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        `between` is "groups" (the default), with `first_group`, `second_group` and `group_column`;
        "specimens", with `first_specimen` and `second_specimen`; or "covariate", with `covariate`.
        A sample without groups compares its mean with its farthest specimen.

    Returns
    -------
    ShapeComparison
        With `distance`, and `shape_changes[0]` for `plot_shape_change`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> change = mc.compare_shapes(mc.simulated_crania()).shape_changes[0]
    >>> change.warp_mesh(2).vertices.shape[1]
    3
    """
    options = ShapeComparisonSettings.from_values(**settings)
    column = ""
    has_groups = len(sample.group_members) > 1 or options.group_column or options.first_group
    if options.between == "groups" and has_groups:
        column = find_group_column(sample, options.group_column)
    elif options.between == "covariate" and options.covariate not in ("", CENTROID_SIZE):
        column = find_column(sample, options.covariate)

    def analyze(response: Response, progress: Progress) -> ShapeComparison:
        if options.between == "covariate":
            pair = _regress_shapes(response.average_individuals(), column)
        elif column:
            pair = _compare_groups(response.average_individuals([column]), column, options)
        else:
            pair = _compare_specimens(response, options)
        return ShapeComparison(settings=options, space=response.space, pair=pair)

    columns = [column] if column else []
    result = run_analysis(sample, options, analyze, progress, required_columns=columns)
    return result.with_scan(scan)


def _compare_groups(
    response: Response, column: str, settings: ShapeComparisonSettings
) -> _ShapePair:
    factor = read_factor(response.sample, column)
    keys = [level.casefold() for level in factor.levels]
    requested = []
    for name in (settings.first_group, settings.second_group):
        key = " ".join(name.split()).casefold()
        if key and key not in keys:
            raise MorphoError(
                f"No usable specimen is in group “{name}”. There are {format_list(factor.levels)}."
            )
        requested.append(keys.index(key) if key else None)
    unused = (code for code in range(len(keys)) if code not in requested)
    first, second = (next(unused, 0) if code is None else code for code in requested)
    if first == second:
        raise MorphoError(
            f"Both groups are “{factor.levels[first]}”. Choose another, or compare two specimens."
        )
    labels = factor.levels[first], factor.levels[second]
    means = [response.values[factor.codes == code].mean(axis=0) for code in (first, second)]
    groups = [
        f"{factor.levels[code]} ({format_count(int(factor.counts[code]), 'individual')})"
        for code in (first, second)
    ]
    description = f"The mean shapes of {format_list(groups)}"
    return _ShapePair(" and ".join(labels), labels, np.array(means), description)


def _compare_specimens(response: Response, settings: ShapeComparisonSettings) -> _ShapePair:
    sample, values = response.sample, response.values
    first_name, second_name = settings.first_specimen, settings.second_specimen
    if first_name:
        first = values[sample.index(first_name)]
    else:
        first = response.average_individuals().values.mean(axis=0)
    if not second_name:
        # A specimen with estimates could be the farthest in some draws only.
        distances = np.linalg.norm(values - first, axis=1) * (
            sample.complete | ~sample.complete.any()
        )
        second_name = sample.names[int(distances.argmax())]
    if first_name == second_name:
        raise MorphoError(f"Both specimens are “{first_name}”. Choose another.")
    labels = first_name or _MEAN_LABEL, second_name
    variables = np.array([first, values[sample.index(second_name)]])
    description = f"The shape of {second_name} and {first_name or 'the mean shape'}"
    return _ShapePair(" and ".join(labels), labels, variables, description)


def _regress_shapes(response: Response, column: str) -> _ShapePair:
    covariate = read_numbers(response.sample, column) if column else response.log_sizes
    assert covariate is not None
    title = column or "centroid size"
    if np.ptp(covariate) <= 1e-9 * max(np.abs(covariate).max(), not column):
        raise MorphoError(f"All specimens have the same {title}, so shape cannot follow it.")
    deviations = covariate - covariate.mean()
    slope = deviations @ response.centered / (deviations @ deviations)
    ends = np.array([covariate.min(), covariate.max()])
    variables = response.values.mean(axis=0) + np.outer(ends - covariate.mean(), slope)
    low, high = (
        f"{column or 'Size'} {format_significant(value, 3)}"
        for value in (ends if column else np.exp(ends))
    )
    description = (
        f"The shapes that a regression on {column or 'log centroid size'} predicts at its least "
        "and greatest values"
    )
    return _ShapePair(f"Regression on {title}", (low, high), variables, description)
