"""Measurement error and repeatability, from repeated measurements of the same subjects."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import SelectionKey, Table, append_unit, format_length
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import read_factor
from morpho_core.morphometrics.common.plot_data import ScatterData, build_component_scatter
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.morphometrics.linear.anova import RESIDUAL, TOTAL, AnovaRow, Stratum
from morpho_core.morphometrics.linear.design import Design
from morpho_core.morphometrics.linear.result import AnovaResult
from morpho_core.morphometrics.linear.strata import center_within_blocks
from morpho_core.morphometrics.linear.terms import Term
from morpho_core.statistics.cells import average_cells, combine_codes
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import draw_permutations, format_p_value
from morpho_core.statistics.residual_randomization import sum_squares

from .agreement import Agreement, measure_agreement
from .sides import (
    OBSERVER_TITLES,
    REPLICATE_TITLES,
    SIDE_TITLES,
    find_optional_column,
    reflect_opposite_individuals,
    reflect_second_side,
)

ARNQVIST_1998 = (
    "Arnqvist G, Mårtensson T (1998). Measurement error in geometric morphometrics: empirical "
    "strategies to assess and reduce its impact on measures of shape. Acta Zoologica Academiae "
    "Scientiarum Hungaricae 44:73-96."
)
COLLYER_2024 = (
    "Collyer ML, Adams DC (2024). Interrogating random and systematic measurement error in "
    "morphometric data. Evolutionary Biology 51:179-207."
)
SUBJECT, REPLICATE, INTERACTION = "subject", "replicate", "subject:replicate"
_MIN_ERROR_FRACTION = 1e-16


class MeasurementErrorSettings(StatisticsSettings):
    replicate_column: str = declare_setting(
        "replicates",
        "",
        "Replicates",
        "The column that names the session or observer, to test for systematic error.",
        source="column",
    )
    side_column: str = declare_setting(
        "sides",
        "",
        "Sides",
        "If there is a column of sides, each side of an individual is a subject of its own.",
        source="column",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasurementError(AnovaResult):
    """The result of `estimate_measurement_error`.

    Attributes
    ----------
    repeatability : float
        The fraction of the variance that lies among subjects: the intraclass correlation.
    among_mean_square, within_mean_square : float
        Of the one-way model of subjects.
    anova : dict of str to AnovaRow
        "subject", "replicate" (systematic error, given such a column) and "residual" (random).
        If observers repeated their measurements, "subject:replicate" too.
    variable_errors : ndarray of shape (landmarks,) or (measurements,)
        The standard deviation within subjects: of a landmark's position, in the data's unit.
    intraobserver_errors : ndarray or None
        The same among one observer's repeats, if there are any.
    agreement : Agreement or None
        With `compared`: each landmark's `compared_distances` and `replicate_distances`.
    """

    kind: ClassVar[str] = "measurement error"

    settings: Annotated[MeasurementErrorSettings, stored_as("settings")]
    repeatability: Annotated[float, stored_as("repeatability")]
    among_mean_square: Annotated[float, stored_as("among_mean_square")]
    within_mean_square: Annotated[float, stored_as("within_mean_square")]
    variable_errors: Annotated[FloatArray, stored_as("variable_errors")]
    replicate_title: Annotated[str, stored_as("replicate_title")] = ""
    intraobserver_errors: Annotated[FloatArray | None, stored_as("intraobserver_errors")] = None
    agreement: Annotated[Agreement | None, stored_as("agreement")] = None

    @property
    def signal_to_noise(self) -> float | None:
        """The systematic sum of squares over the random one."""
        row = self.anova.get(REPLICATE)
        return row.sum_of_squares / self.anova[RESIDUAL].sum_of_squares if row else None

    def headline(self) -> str:
        text = f"The repeatability of {self.space.title} is {self.repeatability:.3f}"
        if (row := self.anova.get(REPLICATE)) and row.p_value is not None:
            verdict = "a" if row.p_value <= SIGNIFICANCE_LEVEL else "no significant"
            source = f" by {self.replicate_title}" if self.replicate_title else ""
            text += f", with {verdict} systematic error{source} ({format_p_value(row.p_value)})"
        if agreement := self.agreement:
            compared, replicates = (
                format_length(float(distances.mean()), self.space.unit)
                for distances in (agreement.compared_distances, agreement.replicate_distances)
            )
            text += f". {agreement.title} are off by {compared}, and replicates by {replicates}"
        return f"{text}."

    def tabulate_errors(self) -> Table:
        errors = {"Error SD": self.variable_errors}
        if self.intraobserver_errors is not None:
            errors[f"SD within one {self.replicate_title}"] = self.intraobserver_errors
        if not self.space.has_shape:
            columns = (values.tolist() for values in errors.values())
            rows = list(zip(self.space.list_variable_names(), *columns, strict=True))
            return Table("Error by variable", ["Variable", *errors], rows)
        return self._tabulate_landmarks("Error by landmark", errors)

    def tabulate_agreement(self) -> Table:
        assert self.agreement is not None
        distances = {
            "Replicates": self.agreement.replicate_distances,
            self.agreement.title: self.agreement.compared_distances,
        }
        return self._tabulate_landmarks("Distance from the others' mean", distances)

    def _tabulate_landmarks(self, title: str, lengths: dict[str, FloatArray]) -> Table:
        space, count = self.space, len(self.variable_errors)
        names = space.scheme.names if space.scheme else map(str, range(1, count + 1))
        rows = list(zip(names, *(values.tolist() for values in lengths.values()), strict=True))
        columns = ["Landmark", *(append_unit(name, space.unit) for name in lengths)]
        return Table(title, columns, rows, [SelectionKey(landmark=index) for index in range(count)])

    def list_tables(self) -> list[Table]:
        rows = [
            ("Repeatability", self.repeatability),
            ("Mean square among subjects", self.among_mean_square),
            ("Mean square within subjects", self.within_mean_square),
            ("Systematic over random error", self.signal_to_noise),
        ]
        summary = Table("Repeatability", ["Statistic", "Value"], rows)
        agreement = [self.tabulate_agreement()] if self.agreement else []
        return [summary, self.tabulate_anova(), self.tabulate_errors(), *agreement]

    def list_references(self) -> list[str]:
        return [ARNQVIST_1998, *([COLLYER_2024] if REPLICATE in self.anova else [])]


def estimate_measurement_error(
    sample: Sample,
    compared: Sample | None = None,
    *,
    progress: Progress = SILENT,
    **settings: object,
) -> MeasurementError:
    """Estimate repeatability, and test for systematic differences between replicates.

    Specimens with estimated landmarks are left out, since an estimate is no measurement.

    Parameters
    ----------
    sample : Sample
        Landmarks, corresponding meshes or measurements, with `individual_by`.
    compared : Sample, optional
        Other landmarks of the same specimens, such as automatic ones, matched by scan or name.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `replicate_column` and `side_column` (by default found by title), and `permutation_count`,
        `seed` and `response` as for `fit_linear_model`.

    Returns
    -------
    MeasurementError
        With `repeatability`, `anova` and `variable_errors`.
    """
    options = MeasurementErrorSettings.from_values(**settings)
    replicate_title = find_optional_column(sample, options.replicate_column, OBSERVER_TITLES)
    replicate_title = replicate_title or find_optional_column(sample, "", REPLICATE_TITLES)
    side_title = find_optional_column(sample, options.side_column, SIDE_TITLES)
    measured = sample.without_estimates()
    if side_title:
        measured, reflection = reflect_second_side(measured, side_title)
    else:
        measured, reflection = reflect_opposite_individuals(measured)
    analyze = partial(_analyze_replicates, replicate_title, side_title, reflection, options)
    titles = list(filter(None, [replicate_title, side_title]))
    result = run_analysis(measured, options, analyze, progress, required_columns=titles)
    result = replace(result, inputs=get_fingerprints(sample=sample, compared=compared))
    if compared is None:
        return result
    if not result.space.has_shape or len(result.variable_errors) != sample.landmark_count:
        raise MorphoError("Only landmarks can be compared. Analyse shape, or compare with none.")
    usable_mask = sample.preserved_mask.all(axis=1)
    for title in titles:
        usable_mask &= read_factor(sample, title).codes >= 0
    usable = sample.select(usable_mask)
    observers: IntArray = np.arange(len(usable))
    if replicate_title:
        observers = read_factor(usable, replicate_title).codes
    agreement = measure_agreement(compared, usable, _index_subjects(usable, side_title), observers)
    description = f"{result.design_description} {agreement.describe_procedure()}"
    return replace(result, agreement=agreement, design_description=description)


def _index_subjects(sample: Sample, side_title: str) -> IntArray:
    sides = [read_factor(sample, side_title).codes] if side_title else []
    return combine_codes([sample.individual_indices, *sides])


def _compute_errors(response: Response, blocks: IntArray) -> FloatArray:
    """Return the standard deviation within `blocks` of each landmark or measurement."""
    deviations, space = center_within_blocks(response.values, blocks), response.space
    variances = (deviations**2).sum(axis=0) / (len(blocks) - blocks.max() - 1)
    if space.has_shape and space.consensus is not None:
        by_landmark = variances[: space.consensus.size].reshape(space.consensus.shape)
        variances = by_landmark.sum(axis=1) * space.mean_size**2
    return np.asarray(np.sqrt(variances))


def _analyze_replicates(
    replicate_title: str,
    side_title: str,
    reflection: str,
    settings: MeasurementErrorSettings,
    response: Response,
    progress: Progress,
) -> MeasurementError:
    sample, space = response.sample, response.space
    subjects = _index_subjects(sample, side_title)
    counts, row_count = np.bincount(subjects), len(response)
    if (counts > 1).sum() < 2:
        raise MorphoError(
            "Measurement error needs at least two individuals that were measured more than once. "
            "Add a column titled Individual, with the same label for each one's replicates."
        )
    deviations = center_within_blocks(response.values, subjects)
    total, within = sum_squares(response.centered), sum_squares(deviations)
    if within <= _MIN_ERROR_FRACTION * total:
        raise MorphoError("The replicates are exact copies. Use independent measurements.")
    among_df, within_df = len(counts) - 1, row_count - len(counts)
    among_mean_square, within_mean_square = (total - within) / among_df, within / within_df
    # The effective number of replicates, where subjects have unequal numbers.
    replicate_count = float(row_count - counts @ counts / row_count) / among_df

    rows = [AnovaRow(RESIDUAL, within_df, within, within / total)]
    subject_phrase = format_count(len(counts), "subject")
    subject_phrase += ", each one side of an individual" if side_title else ""
    description = (
        f"{reflection} Repeatability was the intraclass correlation (Arnqvist and Mårtensson "
        f"1998) of {row_count:,} measurements of {subject_phrase}."
    ).strip()
    intraobserver_errors = None
    if replicate_title:
        cells = combine_codes([subjects, read_factor(sample, replicate_title).codes])
        rows = _test_systematic_error(
            response, subjects, cells, replicate_title, settings, progress
        )
        description += (
            f" Systematic differences between the levels of {replicate_title} were tested by "
            f"{settings.permutation_count:,} permutations within subjects (Collyer and Adams 2024)."
        )
        if cells.max() + 1 < row_count:
            intraobserver_errors = _compute_errors(response, cells)
            description += " Repeats within a level were averaged for that test."
    return MeasurementError(
        settings=settings,
        space=space,
        anova_rows=(
            AnovaRow(SUBJECT, among_df, total - within, 1 - within / total),
            *rows,
            AnovaRow(TOTAL, row_count - 1, total, 1.0),
        ),
        design_description=description,
        scatters=_build_scatters(response, subjects, replicate_title),
        repeatability=(among_mean_square - within_mean_square)
        / (among_mean_square + (replicate_count - 1) * within_mean_square),
        among_mean_square=among_mean_square,
        within_mean_square=within_mean_square,
        variable_errors=_compute_errors(response, subjects),
        replicate_title=replicate_title,
        intraobserver_errors=intraobserver_errors,
    )


def _test_systematic_error(
    response: Response,
    subjects: IntArray,
    cells: IntArray,
    replicate_title: str,
    settings: MeasurementErrorSettings,
    progress: Progress,
) -> list[AnovaRow]:
    """Test the means of `cells`, since one observer's repeats are not independent."""
    first_rows = np.sort(np.unique(cells, return_index=True)[1])
    factor, blocks = read_factor(response.sample, replicate_title), subjects[first_rows]
    terms, has_repeats = [Term(REPLICATE, (REPLICATE,))], len(first_rows) < len(cells)
    stratum = Stratum(
        Design(terms, {REPLICATE: replace(factor, codes=factor.codes[first_rows])}),
        terms,
        average_cells(response.scores, cells)[cells[first_rows]],
        np.empty((len(blocks), 0)),
        error_name=INTERACTION if has_repeats else RESIDUAL,
        transform=partial(center_within_blocks, blocks=blocks),
        blocks=blocks,
        weight=len(cells) / len(blocks),
    )
    if not stratum.full_basis.size:
        raise MorphoError(
            f"“{replicate_title}” does not vary within any subject. Choose the column that tells "
            "an individual's replicates apart."
        )
    permutations = draw_permutations(
        len(blocks), settings.permutation_count, settings.seed, blocks=blocks
    )
    total = sum_squares(response.centered)
    rows = stratum.compute_anova(1, total, permutations, progress)[0]
    if has_repeats:
        residual = sum_squares(center_within_blocks(response.values, cells))
        rows.append(AnovaRow(RESIDUAL, len(cells) - len(blocks), residual, residual / total))
    return rows


def _build_scatters(
    response: Response, subjects: IntArray, replicate_title: str
) -> tuple[ScatterData, ...]:
    """Return the principal components, with a line from each replicate to its subject's mean."""
    if response.values.shape[1] < 2:
        return ()
    groups = response.sample.groups
    if replicate_title:
        labels = read_factor(response.sample, replicate_title).labels
        groups = tuple(f"{replicate_title} {label}" for label in labels)
    scatter = build_component_scatter(response, groups)
    lines = np.stack([scatter.points, average_cells(scatter.points, subjects)[subjects]], axis=1)
    return (replace(scatter, title="Replicates", lines=lines),)
