"""Directional and fluctuating asymmetry, of one symmetric object or of matching sides."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.landmarks.procrustes import gpa, normalize_shapes
from morpho_core.landmarks.symmetry import find_pairs, validate_pairs
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import get_partner_indices
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import read_factor
from morpho_core.morphometrics.common.plot_data import ShapeContrast
from morpho_core.morphometrics.common.response import Response, build_shape_response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.selection import MIN_SPECIMENS, select_landmarks
from morpho_core.morphometrics.common.settings import PermutationSettings
from morpho_core.morphometrics.linear.result import AnovaResult
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.cells import average_cells
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import format_p_value

from .anova import INTERACTION, SIDE, SymmetryAnova
from .sides import SIDE_TITLES, find_optional_column, reflect_second_side

KLINGENBERG_2002 = (
    "Klingenberg CP, Barluenga M, Meyer A (2002). Shape analysis of symmetric structures: "
    "quantifying variation among individuals and asymmetry. Evolution 56:1909-1920."
)
# Differences between sides below this, at unit size, are rounding error.
_MIN_ASYMMETRY = 1e-7


class SymmetrySettings(PermutationSettings, PictureSettings):
    symmetry_type: Literal["auto", "object", "matching"] = declare_setting(
        "symmetry",
        "auto",
        "Symmetry",
        "Automatic is matching if there is a column of sides, and otherwise object.",
        labels={
            "auto": "Automatic",
            "object": "Object: one structure, as a skull",
            "matching": "Matching: left and right bones",
        },
    )
    side_column: str = declare_setting(
        "sides",
        "",
        "Sides",
        "The column that says left or right.",
        source="column",
        when={"symmetry_type": ("auto", "matching")},
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Asymmetry(AnovaResult):
    """The result of `analyze_symmetry`.

    Attributes
    ----------
    anova : dict of str to AnovaRow
        "individual", "side" (directional asymmetry), "individual:side" (fluctuating asymmetry)
        and, with replicates, "residual" (measurement error).
    symmetric_sample : Sample
        Each individual's symmetric component, at its own size.
    component_norms : ndarray of shape (individuals, 3)
        The norm of each individual's symmetric deviation from the mean, of its side difference,
        and of that difference without the directional asymmetry.
    """

    kind: ClassVar[str] = "asymmetry"

    settings: Annotated[SymmetrySettings, stored_as("settings")]
    symmetric_sample: Annotated[Sample, stored_as("symmetric_sample")]
    component_norms: Annotated[FloatArray, stored_as("component_norms")]

    def headline(self) -> str:
        phrases = []
        for term, title in ((SIDE, "Directional"), (INTERACTION, "fluctuating")):
            row = self.anova[term]
            phrase = f"{title} asymmetry is {row.r_squared:.1%}"
            phrase += " of shape variation" if term == SIDE else ""
            if row.p_value is not None:
                verdict = "" if row.p_value <= SIGNIFICANCE_LEVEL else "not significant, "
                phrase += f" ({verdict}{format_p_value(row.p_value)})"
            phrases.append(phrase)
        return f"{', and '.join(phrases)}."

    def explain_analysis(self) -> str:
        if self.anova[INTERACTION].p_value is not None:
            return ""
        return "Without replicates, fluctuating asymmetry includes measurement error."

    def tabulate_components(self) -> Table:
        sample = self.symmetric_sample
        columns = ["Individual", "Group", "Symmetric", "Asymmetry", "Fluctuating asymmetry"]
        norms = self.component_norms.T.tolist()
        rows = list(zip(sample.individuals, sample.groups, *norms, strict=True))
        return Table("Components", columns, rows, [SelectionKey(name) for name in sample.names])

    def list_tables(self) -> list[Table]:
        return [self.tabulate_anova(), self.tabulate_components()]

    def list_references(self) -> list[str]:
        return [KLINGENBERG_2002]


def analyze_symmetry(
    sample: Sample, *, progress: Progress = SILENT, **settings: object
) -> Asymmetry:
    """Separate symmetric variation from directional and fluctuating asymmetry.

    Specimens of one individual and side are replicates (Klingenberg et al. 2002).

    Parameters
    ----------
    sample : Sample
        Landmarks. Object symmetry uses the scheme's pairs, or finds them. Matching symmetry needs
        `individual_by` and a column of sides, of which one is reflected if necessary.
    progress : Progress, optional
        Receives the progress, and can cancel the analysis.
    **settings
        `symmetry_type` ("auto", "object" or "matching"), `side_column`, `permutation_count`,
        `seed` and `draw_count`.

    Returns
    -------
    Asymmetry
        With `anova`, `component_norms` and `symmetric_sample`.
    """
    options, side_title = SymmetrySettings.from_values(**settings), ""
    if options.symmetry_type != "object":
        side_title = find_optional_column(sample, options.side_column, SIDE_TITLES)
    if not side_title:
        if options.symmetry_type == "matching":
            raise MorphoError("Matching symmetry needs a column of sides. Choose it under Sides.")
        analyze = partial(_analyze_object, _find_partners(sample), options)
        return run_analysis(sample, options, analyze, progress)
    reflected, sentence = reflect_second_side(sample, side_title)
    analyze = partial(_analyze_matching, side_title, sentence, options)
    result = run_analysis(reflected, options, analyze, progress, required_columns=[side_title])
    return replace(result, inputs=get_fingerprints(sample=sample))


def _find_partners(sample: Sample) -> IntArray:
    """Return each landmark's partner. It is empty where `run_analysis` will refuse the sample."""
    coordinates = sample.coordinates[~sample.missing.any(axis=1)]
    if sample.landmark_count < 3 or not len(coordinates):
        return np.empty(0, np.intp)
    consensus, pairs = gpa(coordinates).consensus, sample.scheme.pairs
    validate_pairs(consensus, sample.scheme)
    if pairs is None:
        pairs = find_pairs(consensus, sample.scheme.names)
    if not pairs:
        raise MorphoError(
            "The landmarks have no left and right pairs. Pair them under Edit ▸ Landmark template "
            "or, for separate left and right bones, choose the column of sides."
        )
    return get_partner_indices(pairs, sample.landmark_count)


def _analyze_object(
    all_partners: IntArray, settings: SymmetrySettings, response: Response, progress: Progress
) -> Asymmetry:
    # Among the preserved landmarks, one whose partner is lost has no reflection.
    retained = np.flatnonzero(
        np.isin(all_partners[response.landmark_indices], response.landmark_indices)
    )
    indices = response.landmark_indices[retained]
    partners = np.searchsorted(indices, all_partners[indices])
    pair_count = int((partners > np.arange(len(partners))).sum())
    sample = (
        select_landmarks(response.sample, retained)
        if len(retained) < len(all_partners)
        else response.sample
    )
    if not pair_count or len(indices) <= sample.dimensions:
        raise MorphoError("Too few left and right landmarks are preserved in every specimen.")
    images = sample.coordinates[:, partners] * (-1, 1, 1)[: sample.dimensions]
    doubled = build_shape_response(Sample(np.concatenate([sample.coordinates, images])))
    space = replace(
        doubled.space, scheme=sample.scheme, unit=sample.unit, template=response.space.template
    )
    # A landmark's symmetric position depends on its partner's.
    status = np.where(sample.estimated_mask[:, partners], Status.ESTIMATED, sample.status)
    doubled = replace(doubled, sample=replace(sample, status=status), space=space)
    cells = 2 * sample.individual_indices
    description = (
        "Each configuration was superimposed with its reflected and relabelled copy, using "
        f"{format_count(pair_count, 'pair')} of landmarks (object symmetry)."
    )
    return _build_result(
        doubled, np.r_[cells, cells + 1], ("Original", "Reflected"), description, settings, progress
    )


def _analyze_matching(
    side_title: str,
    reflection: str,
    settings: SymmetrySettings,
    response: Response,
    progress: Progress,
) -> Asymmetry:
    sample, sides = response.sample, read_factor(response.sample, side_title)
    individuals = sample.individual_indices
    is_paired = np.isin(individuals, individuals[sides.codes == 0])
    is_paired &= np.isin(individuals, individuals[sides.codes == 1])
    if not is_paired.any():
        raise MorphoError(
            "No individual has both sides. Add a column titled Individual, with the same label "
            "for the left and the right of each."
        )
    warnings: tuple[str, ...] = ()
    if not is_paired.all():
        names = format_list(sample.names[row] for row in np.flatnonzero(~is_paired))
        warnings = (f"Left out, without the other side: {names}.",)
        response = response.select_rows(np.flatnonzero(is_paired))
    cells = 2 * response.sample.individual_indices + sides.codes[is_paired]
    first, second = (f"Side {level}" for level in sides.levels)
    description = " ".join(
        filter(
            None,
            ["The two sides were separate structures (matching symmetry).", reflection, *warnings],
        )
    )
    result = _build_result(response, cells, (first, second), description, settings, progress)
    return replace(result, warnings=warnings)


def _build_result(
    response: Response,
    cells: IntArray,
    side_labels: tuple[str, str],
    description: str,
    settings: SymmetrySettings,
    progress: Progress,
) -> Asymmetry:
    """For object symmetry, `response` has twice the rows of its `sample`."""
    sample, space = response.sample, response.space
    means = average_cells(response.values, cells).reshape(-1, 2, response.values.shape[1])
    if len(means) < MIN_SPECIMENS:
        raise MorphoError(f"Symmetry needs {MIN_SPECIMENS} individuals, and has {len(means)}.")
    symmetric, differences = means.mean(axis=1), means[:, 1] - means[:, 0]
    components = [symmetric - symmetric.mean(axis=0), differences]
    components.append(differences - differences.mean(axis=0))
    norms = np.linalg.norm(components, axis=2).T
    if norms[:, 2].max() < _MIN_ASYMMETRY:
        raise MorphoError(
            "The two sides are exact mirror images, so there is no asymmetry to analyse. Use the "
            "landmarks as they were digitised, before they were made symmetric."
        )
    anova = SymmetryAnova(response.scores, cells, len(response) > len(sample))
    rows = anova.compute_rows(settings.permutation_count, settings.seed, progress)
    replicates = ""
    if len(cells) > cells.max() + 1:
        replicates = ", and the interaction against replicates, by permuting residuals"
    description += (
        f" In the Procrustes ANOVA of {len(means):,} individuals (Klingenberg et al. 2002), "
        "individual and side were tested against their interaction, by re-pairing and by "
        f"exchanging sides{replicates}, each {settings.permutation_count:,} times. Degrees of "
        "freedom are not multiplied by the dimensions of shape."
    )
    assert response.log_sizes is not None
    individuals = sample.individual_indices
    sizes = np.exp(average_cells(response.log_sizes[: len(sample)], individuals))
    is_estimated = average_cells(1.0 * sample.estimated_mask, individuals) > 0
    first_rows = np.unique(individuals, return_index=True)[1]
    symmetric_sample = replace(
        sample.select(first_rows),
        coordinates=normalize_shapes(space.to_landmarks(symmetric)) * sizes[:, None, None],
        status=np.where(is_estimated, Status.ESTIMATED, sample.status[first_rows]),
        masked_coordinates=None,
        meshes=(),
        photographs=(),
        frame="",
        notes=("The symmetric component of each individual's shape.",),
    )
    first, second = means.mean(axis=0)
    return Asymmetry(
        settings=settings,
        space=space,
        anova_rows=tuple(rows),
        design_description=description,
        contrasts=(ShapeContrast("Directional asymmetry", side_labels, first, second),),
        symmetric_sample=symmetric_sample,
        component_norms=norms,
    )
