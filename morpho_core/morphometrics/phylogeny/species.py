"""What the phylogenetic analyses share: species means, and their covariance under the tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.linalg.lapack import dpotrf

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import declare_setting
from morpho_core.model.tree import Tree
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.columns import read_factor
from morpho_core.morphometrics.common.response import Response
from morpho_core.morphometrics.common.runner import run_analysis
from morpho_core.morphometrics.common.settings import StatisticsSettings
from morpho_core.morphometrics.linear.result import EffectResult
from morpho_core.morphometrics.shape_change.result import PictureSettings
from morpho_core.statistics.cells import combine_codes

from .matching import UnmatchedName, describe_unmatched, match_tips

MIN_SPECIES = 4
MAX_SPECIES = 2000
_MIN_RELATIVE_VARIANCE = 1e-10


class PhylogenySettings(StatisticsSettings, PictureSettings):
    species_column: str = declare_setting(
        "species",
        "",
        "Species",
        "The column with the names that the tree uses. Automatic takes the column, or the "
        "specimens' names, with most matches.",
        source="column",
    )
    name_corrections: tuple[str, ...] = declare_setting(
        "name_corrections",
        (),
        "Corrected names",
        "A name in the sample and its tip, such as Pan = Pan_troglodytes. Separate several with "
        "semicolons.",
        unset="None",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class PhylogeneticResult(EffectResult):
    """A result with the names of the sample that were not in the tree."""

    unmatched: Annotated[tuple[UnmatchedName, ...], stored_as("unmatched")] = ()


@dataclass(frozen=True, eq=False)
class SpeciesData:
    """One row of `response` for each tip of `tree`, and the tree's `shared_lengths`.

    `whitening` is the symmetric inverse square root of the tips' covariance. Unlike a Cholesky
    factor, it does not depend on their order, or put a clade's whole effect in one row.
    """

    response: Response
    tree: Tree
    shared_lengths: FloatArray
    whitening: FloatArray
    description: str

    @property
    def covariance(self) -> FloatArray:
        return self.shared_lengths[self.tree.tip_nodes]

    def whiten_rows(self, values: FloatArray) -> FloatArray:
        """Return rows that are independent under Brownian motion."""
        return self.whitening @ values


def run_phylogenetic_analysis[R: PhylogeneticResult](
    sample: Sample,
    tips: Sample,
    settings: PhylogenySettings,
    analyze: Callable[[SpeciesData, Progress], R],
    progress: Progress,
    *,
    factor_columns: Sequence[str] = (),
    required_columns: Sequence[str] = (),
    needs_size: bool = False,
) -> R:
    """Return `analyze` of the means of the species of `sample` that are among `tips`."""
    matches = match_tips(sample, tips, settings.species_column, settings.name_corrections)
    unmatched = matches.list_unmatched(tips)
    if not MIN_SPECIES <= len(set(matches.tips) - {""}) <= MAX_SPECIES:
        raise MorphoError(
            f"The analysis takes {MIN_SPECIES} to {MAX_SPECIES:,} species. "
            f"{matches.describe_matches()} The tree has {format_list(tips.names, 3)}. Choose the "
            "column of species, or correct the names."
        )
    tips_by_name = dict(zip(sample.names, matches.tips, strict=True))

    def analyze_response(response: Response, progress: Progress) -> R:
        return analyze(_average_species(response, tips, tips_by_name, factor_columns), progress)

    result = run_analysis(
        sample.select([*map(bool, matches.tips)]),
        settings,
        analyze_response,
        progress,
        required_columns=required_columns,
        needs_size=needs_size,
    )
    omissions = [describe_unmatched(unmatched)] if unmatched else []
    return replace(
        result,
        inputs=get_fingerprints(sample=sample, tree=tips),
        warnings=(*omissions, *result.warnings),
        unmatched=unmatched,
    )


def _average_species(
    response: Response, tips: Sample, tips_by_name: dict[str, str], factor_columns: Sequence[str]
) -> SpeciesData:
    def list_tip_rows(response: Response) -> np.typing.NDArray[np.intp]:
        return np.array([tips.index(tips_by_name[name]) for name in response.sample.names])

    specimen_count, tip_rows = len(response), list_tip_rows(response)
    for title in factor_columns:
        cells = combine_codes([tip_rows, read_factor(response.sample, title).codes])
        counts = np.bincount(tip_rows[np.unique(cells, return_index=True)[1]])
        if counts.max() > 1:
            raise MorphoError(
                f"{tips.names[int(counts.argmax())]} has more than one value of “{title}”, and a "
                "phylogenetic model takes one for each species. Leave that factor out."
            )
    response = response.average_rows(combine_codes([tip_rows, response.sample.individual_indices]))
    response = response.average_rows(combine_codes([list_tip_rows(response)]))
    if len(response) < MIN_SPECIES:
        raise MorphoError(
            f"The analysis needs {MIN_SPECIES} species, and only {len(response)} have all values."
        )
    tree = Tree.from_sample(tips.select(list_tip_rows(response)))
    shared_lengths = tree.compute_shared_lengths()
    description = f"The tree was pruned to the {len(response):,} species analysed."
    if len(response) == len(tips):
        description = f"The tree had these {len(response):,} species as its tips."
    if len(response) < specimen_count:
        description = f"Each species was the mean of its individuals. {description}"
    whitening = compute_whitening(shared_lengths[tree.tip_nodes], tree.tip_names)
    return SpeciesData(response, tree, shared_lengths, whitening, description)


def compute_whitening(covariance: FloatArray, names: Sequence[str]) -> FloatArray:
    """Return the symmetric inverse square root of the `covariance` of the tips in `names`."""
    factor, failed_order = dpotrf(covariance, lower=1)
    is_redundant = factor.diagonal() ** 2 <= _MIN_RELATIVE_VARIANCE * covariance.max()
    if failed_order or is_redundant.any():
        row = failed_order - 1 if failed_order else int(is_redundant.argmax())
        raise MorphoError(
            f"{names[row]} is separated from another tip, or from the root, by branches of length "
            "0. Give its branch a length, or remove it from the tree."
        )
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / np.sqrt(variances) @ axes.T)
