"""Allometry: the regression of shape on size, and shapes corrected for size."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.landmarks.procrustes import normalize_shapes
from morpho_core.model.arrays import FloatArray
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import CENTROID_SIZE, find_group_column
from morpho_core.morphometrics.common.plot_data import compute_plane_axes
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.cells import average_cells
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import format_p_value
from morpho_core.statistics.residual_randomization import compute_residuals

from .citations import COLLYER_2015, DRAKE_2008, MITTEROECKER_2004
from .fitting import ModelFit, describe_averaging
from .result import FittedModel
from .settings import ModelSettings
from .terms import Model, combine_variables, create_covariate, create_factor

_SCORE_TITLES = {
    "log_size": "Log size",
    "regression_score": "Regression score",
    "pooled_regression_score": "Pooled regression score",
    "common_allometric_component": "Common allometric component",
    "residual_shape_component_1": "Residual shape component 1",
    "fitted_pc1": "PC 1 of fitted values",
}


class AllometrySettings(StatisticsSettings, PictureSettings):
    size_column: str = declare_setting(
        "size",
        "",
        "Size",
        "The measure of size, such as body mass. Its logarithm is used.",
        source="numeric column",
        unset=CENTROID_SIZE,
    )
    within_groups: bool = declare_setting(
        "within_groups",
        True,
        "Within groups",
        "Pool the slope within groups, so that their differences are not taken for allometry.",
    )
    group_column: str = declare_setting(
        "groups",
        "",
        "Groups",
        "The column of groups whose slopes are compared.",
        source="column",
        when={"within_groups": (True,)},
        unset="The sample's groups",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Allometry(FittedModel):
    """The result of `fit_allometry`.

    Attributes
    ----------
    anova : dict of str to AnovaRow
        Size, the groups and their interaction, with type II sums of squares.
    comparisons : tuple of PairwiseComparison
        Of the groups' means at a common size, and of their slopes.
    scores : dict of str to ndarray of shape (specimens,)
        "log_size", "regression_score", "pooled_regression_score", "common_allometric_component",
        "residual_shape_component_1" and "fitted_pc1".
    corrected_sample : Sample
        The specimens without the effect of size, each still at its own centroid size.
    """

    kind: ClassVar[str] = "allometry"

    settings: Annotated[AllometrySettings, stored_as("settings")]
    scores: Annotated[dict[str, FloatArray], stored_as("scores")]
    corrected_sample: Annotated[Sample, stored_as("corrected_sample")]

    def headline(self) -> str:
        size, *others = (row for row in self.anova_rows if row.p_value is not None)
        assert size.p_value is not None
        within = " within groups" if others else ""
        verdict = "" if size.p_value <= SIGNIFICANCE_LEVEL else ", which is not significant"
        text = (
            f"Size{within} explains {size.r_squared:.1%} of the variation in {self.space.title}"
            f"{verdict} ({format_p_value(size.p_value)})"
        )
        if others and (p_value := others[-1].p_value) is not None:
            verb = "differ" if p_value <= SIGNIFICANCE_LEVEL else "do not differ significantly"
            text += f"; the groups' slopes {verb} ({format_p_value(p_value)})"
        return f"{text}."

    def tabulate_scores(self) -> Table:
        names = self.corrected_sample.names
        rows = list(zip(names, *(self.scores[key].tolist() for key in _SCORE_TITLES), strict=True))
        keys = [SelectionKey(name) for name in names]
        return Table("Scores", ["Specimen", *_SCORE_TITLES.values()], rows, keys)

    def list_tables(self) -> list[Table]:
        return [*super().list_tables(), self.tabulate_scores()]

    def list_references(self) -> list[str]:
        return [COLLYER_2015, DRAKE_2008, MITTEROECKER_2004]


def fit_allometry(sample: Sample, *, progress: Progress = SILENT, **settings: object) -> Allometry:
    """Regress shape on log size, compare the groups' slopes, and correct the shapes for size.

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or, with `size_column`, measurements.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `size_column` (by default centroid size), `within_groups` (True), `group_column`, and
        `permutation_count`, `seed`, `response` and `draw_count` as for `fit_linear_model`.

    Returns
    -------
    Allometry
        With `anova`, `scores` and `corrected_sample`.
    """
    return compute_allometry(sample, AllometrySettings.from_values(**settings), progress)


def compute_allometry(
    sample: Sample, settings: AllometrySettings, progress: Progress = SILENT
) -> Allometry:
    variables = [create_covariate(sample, settings.size_column, is_logarithm=True)]
    has_groups = settings.group_column or 1 < len(sample.group_members) < len(sample)
    if settings.within_groups and has_groups:
        variables.append(create_factor(sample, find_group_column(sample, settings.group_column)))
    model = combine_variables(variables, ["slopes"])
    return run_analysis(
        sample,
        settings,
        partial(_fit_response, model, settings),
        progress,
        required_columns=model.columns,
        needs_size=model.needs_size,
    )


def _fit_response(
    model: Model, settings: AllometrySettings, response: Response, progress: Progress
) -> Allometry:
    specimen_count = len(response)
    response = response.require_one_row_per_individual(model.factor_columns)
    fit = ModelFit(response, model)
    test_settings = ModelSettings(permutation_count=settings.permutation_count, seed=settings.seed)
    tests = fit.run_tests(test_settings, progress)
    size_name = model.variables[0].name
    sizes, slope = fit.design.covariates[size_name], fit.compute_slope(size_name)
    fields = fit.build_result_fields(
        test_settings, tests, describe_averaging(specimen_count, response)
    )
    pooling = ", pooled within groups" if model.factor_columns else ""
    fields["design_description"] += (
        " Regression scores (Drake and Klingenberg 2008), the common allometric component "
        f"(Mitteroecker et al. 2004) and size-corrected values use the common slope{pooling}."
    )
    interaction = tests.rows[-3]
    if model.factor_columns and (interaction.p_value or 1) <= SIGNIFICANCE_LEVEL:
        fields["warnings"] += (
            "The slopes differ, so correcting by a common slope leaves some allometry in each "
            "group, and differences between groups depend on size.",
        )
    scores = _compute_scores(fit, sizes, slope)
    regression = fields["scatters"][0]
    component = replace(
        regression,
        title="Allometric component",
        axis_titles=(regression.axis_titles[0], _SCORE_TITLES["common_allometric_component"]),
        points=np.column_stack([sizes, scores["common_allometric_component"]]),
        lines=None,
        line_groups=(),
    )
    fields["scatters"] = (regression, component)
    corrected = response.values - np.outer(sizes - sizes.mean(), slope)
    return Allometry(
        settings=settings,
        scores=scores,
        corrected_sample=_build_corrected_sample(response, corrected),
        **fields,
    )


def _compute_scores(fit: ModelFit, sizes: FloatArray, slope: FloatArray) -> dict[str, FloatArray]:
    centered, factor = fit.response.centered, fit.get_grouping()[1]
    total_slope, axis = (sizes - sizes.mean()) @ centered, slope / (np.linalg.norm(slope) or 1)
    within = centered - average_cells(centered, factor.codes)[factor.codes] if factor else centered
    remainder = within - np.outer(within @ axis, axis)
    fitted = centered - compute_residuals(centered, fit.stratum.full_basis)
    return {
        "log_size": sizes,
        "regression_score": centered @ total_slope / (np.linalg.norm(total_slope) or 1),
        "pooled_regression_score": centered @ axis,
        "common_allometric_component": within @ axis,
        "residual_shape_component_1": remainder @ compute_plane_axes(remainder)[0],
        "fitted_pc1": fitted @ compute_plane_axes(fit.stratum.full_basis.T @ fitted)[0],
    }


def _build_corrected_sample(response: Response, values: FloatArray) -> Sample:
    """Return the specimens with `values` as their variables. Estimates stay marked as such."""
    sample, space = response.sample, response.space
    notes = ("Corrected for size by the common allometric slope.",)
    if not space.has_shape or response.log_sizes is None:
        names = space.list_variable_names()
        columns = {
            f"{name}, size-corrected": tuple(f"{value:.10g}" for value in column)
            for name, column in zip(names, values.T, strict=True)
        }
        retained = {title: cells for title, cells in sample.columns.items() if title not in names}
        return Sample(
            names=sample.names, columns=retained | columns, group_by=sample.group_by, notes=notes
        )
    shapes = normalize_shapes(space.to_landmarks(values))
    points = shapes * np.exp(response.log_sizes)[:, None, None]
    sample = replace(
        sample, meshes=(), photographs=(), masked_coordinates=None, frame="", notes=notes
    )
    if space.faces is None:
        return replace(sample, coordinates=points)
    meshes = tuple(
        Mesh(vertices, space.faces, name, sample.unit)
        for vertices, name in zip(points, sample.names, strict=True)
    )
    return Sample(
        meshes=meshes,
        columns=sample.columns,
        group_by=sample.group_by,
        unit=sample.unit,
        notes=notes,
    )
