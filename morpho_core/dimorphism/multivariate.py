"""One ratio from fragmentary skeletons: the geometric mean method of Gordon et al. (2008)."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.dimorphism.estimators.classical import (
    estimate_bdi_ratio,
    estimate_mm_ratio,
    validate_sizes,
)
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.result import Result, get_fingerprints
from morpho_core.model.sample import Sample, fill_masked_values
from morpho_core.model.table import Cell, Table
from morpho_core.model.versioning import stored_as

from .estimators.posterior import MIN_VALUES
from .formatting import ESTIMATOR_PHRASES, find_citations
from .inputs.arrays import as_measurements
from .inputs.measurements import prepare_measurements
from .inputs.variables import select_variables
from .settings import ESTIMATOR_TITLES, Estimator, MultivariateSettings

MIN_VALUES_PER_VARIABLE = 2
ESTIMATORS = {"mm": estimate_mm_ratio, "bdi": estimate_bdi_ratio}


def geometric_mean_ratio(sizes: ArrayLike, estimator: Estimator = "mm") -> float:
    """Compute the geometric mean of one male/female ratio for each variable.

    The values are used as given: `multivariate_dimorphism` also checks them for outliers.

    Parameters
    ----------
    sizes : array_like, shape (specimens, variables)
        Positive lengths, NaN where missing. A variable with fewer than two values is ignored.
    estimator : {"mm", "bdi"}, default "mm"
        The estimator of each variable's ratio, which is applied to logs.

    Returns
    -------
    float
        The male/female ratio.

    References
    ----------
    Gordon, Green and Richmond (2008), American Journal of Physical Anthropology 135: 311–328.

    Examples
    --------
    >>> import morpho_core as mc
    >>> round(mc.geometric_mean_ratio([[20, 30], [24, 36]]), 2)
    1.2
    """
    table = np.asarray(fill_masked_values(sizes), float)
    if table.ndim != 2 or estimator not in ESTIMATORS:
        raise MorphoError("Give a table of specimens by variables, and the estimator mm or bdi.")
    ratios = estimate_variable_ratios(validate_sizes(table.ravel()).reshape(table.shape), estimator)
    if np.isnan(ratios).all():
        raise MorphoError("No variable has the two values that a ratio needs.")
    return _compute_geometric_mean(ratios)


def estimate_variable_ratios(sizes: FloatArray, estimator: Estimator) -> FloatArray:
    """Return each column's ratio, or NaN where it has too few values."""
    ratios = np.full(sizes.shape[1], np.nan)
    for index, column in enumerate(sizes.T):
        values = column[~np.isnan(column)]
        if len(values) >= MIN_VALUES_PER_VARIABLE:
            ratios[index] = ESTIMATORS[estimator](values, geometric=True)
    return ratios


def _compute_geometric_mean(ratios: FloatArray) -> float:
    valid_ratios = ratios[~np.isnan(ratios)]
    return float(np.exp(np.log(valid_ratios).mean())) if len(valid_ratios) else np.nan


@dataclass(frozen=True, eq=False, kw_only=True)
class MultivariateDimorphism(Result):
    """`value_counts` and `variable_ratios` are (groups, variables). `size_ratios` is each group's
    estimate from the overall sizes of its specimens, NaN unless they are all complete."""

    kind: ClassVar[str] = "multivariate dimorphism"

    settings: Annotated[MultivariateSettings, stored_as("settings")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    variables: Annotated[tuple[str, ...], stored_as("variables")]
    specimen_counts: Annotated[IntArray, stored_as("specimens")]
    value_counts: Annotated[IntArray, stored_as("counts")]
    variable_ratios: Annotated[FloatArray, stored_as("variable_ratios")]
    size_ratios: Annotated[FloatArray, stored_as("size_ratios")]
    preparation: Annotated[tuple[str, ...], stored_as("preparation")] = ()

    @property
    def ratios(self) -> dict[str, float]:
        """Each group's estimate on all the variables that it has."""
        return dict(
            zip(self.groups, map(_compute_geometric_mean, self.variable_ratios), strict=True)
        )

    @property
    def shared_mask(self) -> BoolArray:
        """For each variable, whether every group has it."""
        return np.asarray(~np.isnan(self.variable_ratios).any(axis=0))

    @property
    def shared_ratios(self) -> dict[str, float]:
        """Each group's estimate on the variables that all have: compare these."""
        ratios = map(_compute_geometric_mean, self.variable_ratios[:, self.shared_mask])
        return dict(zip(self.groups, ratios, strict=True))

    def headline(self) -> str:
        shared_count = int(self.shared_mask.sum())
        variables = format_count(shared_count, "variable")
        ratios = self.shared_ratios if shared_count else self.ratios
        if len(ratios) == 1:
            return f"Over {variables}, the male/female ratio is {ratios[self.groups[0]]:.2f}."
        values = format_list(f"{ratio:.2f} in {group}" for group, ratio in ratios.items())
        basis = f"the {variables} in common" if shared_count else "different variables"
        return f"On {basis}, the male/female ratio is {values}."

    def explain_result(self) -> str:
        variables = format_list(self._headline_variables, 12)
        return (
            f"Used: {variables}. {ESTIMATOR_TITLES[self.settings.estimator]} overstates weak "
            "dimorphism, and changes with the number of values. The resampling test against "
            "living species allows for both."
        )

    @property
    def _headline_variables(self) -> list[str]:
        if self.shared_mask.any():
            return list(compress(self.variables, self.shared_mask))
        return self._estimated_variables

    @property
    def _estimated_variables(self) -> list[str]:
        return list(compress(self.variables, ~np.isnan(self.variable_ratios).all(axis=0)))

    def tables(self) -> list[Table]:
        columns = ["Sample", "Specimens", "Variables", "Ratio", "Shared variables"]
        columns += ["Ratio on shared variables", "Ratio of overall size"]
        ratios, shared_ratios = self.ratios, self.shared_ratios
        rows: list[list[Cell]] = [
            [
                group,
                int(self.specimen_counts[row]),
                int((self.value_counts[row] >= MIN_VALUES_PER_VARIABLE).sum()),
                ratios[group],
                int(self.shared_mask.sum()),
                shared_ratios[group],
                float(self.size_ratios[row]),
            ]
            for row, group in enumerate(self.groups)
        ]
        return [Table("Multivariate ratios", columns, rows), self.tabulate_variables()]

    def tabulate_variables(self) -> Table:
        rows = [
            (group, variable, count, int(self.specimen_counts[row]) - count, ratio)
            for row, group in enumerate(self.groups)
            for variable, count, ratio in zip(
                self.variables,
                self.value_counts[row].tolist(),
                self.variable_ratios[row],
                strict=True,
            )
        ]
        return Table("Ratios by variable", ["Sample", "Variable", "N", "Missing", "Ratio"], rows)

    def describe_procedure(self) -> str:
        counts = zip(self.groups, self.specimen_counts, strict=True)
        samples = format_list((f"{group} (N = {count})" for group, count in counts), 12)
        sentences = [
            f"Size dimorphism in {samples} was estimated by the geometric mean method (Gordon et "
            "al. 2008): the geometric mean of one ratio for each variable with at least two "
            f"values, found by {ESTIMATOR_PHRASES[self.settings.estimator]} on logs.",
            *self.preparation,
            f"The variables were {format_list(self._estimated_variables, 100)}.",
        ]
        if self._headline_variables != self._estimated_variables:
            shared = format_list(self._headline_variables, 100)
            sentences.append(f"Samples were compared on those that they share: {shared}.")
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return find_citations(self.describe_procedure())


def multivariate_dimorphism(
    sample: Sample | ArrayLike, settings: MultivariateSettings | None = None
) -> MultivariateDimorphism:
    """Estimate one male/female ratio for each group, from many variables with missing values.

    The table is checked and prepared as in `estimate_dimorphism`.

    Parameters
    ----------
    sample : Sample or array_like, shape (specimens, variables)
        Lengths, NaN or empty where missing.
    settings : MultivariateSettings, optional
        The estimator, variables and groups. The default is MM on all lengths.

    Returns
    -------
    MultivariateDimorphism
        `ratios` has each group's ratio on all its variables, and `shared_ratios` on those that
        all groups have.

    References
    ----------
    Gordon, Green and Richmond (2008), American Journal of Physical Anthropology 135: 311–328.

    Examples
    --------
    >>> import morpho_core as mc
    >>> result = mc.multivariate_dimorphism([[20, 30], [24, 36], [20, float("nan")]])
    >>> round(result.ratios["All"], 2)
    1.2
    """
    sample, settings = as_measurements(sample), settings or MultivariateSettings()
    titles = select_variables(sample, settings.variables)
    measurements = prepare_measurements(sample, titles, settings.to_input_options())

    tables, ratios, failed_groups = {}, [], []
    for group, indices in measurements.groups.items():
        sizes = measurements.sizes[indices]
        group_ratios = estimate_variable_ratios(sizes, settings.estimator)
        if np.isnan(group_ratios).all():
            failed_groups.append(group or "All")
        else:
            # An individual without any value is not part of the sample.
            tables[group or "All"] = sizes[~np.isnan(sizes).all(axis=1)]
            ratios.append(group_ratios)
    warnings = list(measurements.warnings)
    if failed_groups:
        names = format_list(failed_groups)
        warnings.insert(0, f"No variable has the two values that a ratio needs in {names}.")
    if not tables:
        raise MorphoError(" ".join(warnings))
    result = MultivariateDimorphism(
        settings=settings,
        inputs=get_fingerprints(measurements=sample),
        warnings=tuple(warnings),
        groups=tuple(tables),
        variables=measurements.variables,
        specimen_counts=np.array([len(sizes) for sizes in tables.values()]),
        value_counts=np.array([(~np.isnan(sizes)).sum(axis=0) for sizes in tables.values()]),
        variable_ratios=np.array(ratios),
        size_ratios=np.array(
            [_estimate_size_ratio(sizes, settings.estimator) for sizes in tables.values()]
        ),
        preparation=measurements.steps,
    )
    return replace(result, warnings=(*_diagnose_sample_sizes(result), *result.warnings))


def _diagnose_sample_sizes(result: MultivariateDimorphism) -> list[str]:
    counts = (
        result.value_counts[:, result.shared_mask]
        if result.shared_mask.any()
        else result.value_counts
    )
    small_groups = list(compress(result.groups, counts.max(axis=1) < MIN_VALUES))
    if not small_groups:
        return []
    return [
        f"In {format_list(small_groups)}, no variable used has {MIN_VALUES} values, so the "
        "ratio is mostly chance."
    ]


def _estimate_size_ratio(sizes: FloatArray, estimator: Estimator) -> float:
    """Return the ratio of the individuals' geometric mean sizes, or NaN if a value is missing."""
    if np.isnan(sizes).any():
        return np.nan
    return float(ESTIMATORS[estimator](np.exp(np.log(sizes).mean(axis=1)), geometric=True))
