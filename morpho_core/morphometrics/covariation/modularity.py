"""Modularity: the covariance ratio of blocks of landmarks, against random partitions."""

from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from morpho_core.landmarks.symmetry import find_pairs
from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import get_partner_indices
from morpho_core.model.settings import declare_setting
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.response import Response, ResponseSpace
from morpho_core.morphometrics.common.result import StatisticalResult
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.statistics.covariation import compute_covariance_ratios
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import (
    PermutationTest,
    draw_permutations,
    format_p_value,
    summarize_permutations,
)

from .blocks import (
    Blocks,
    BlockSettings,
    center_within_groups,
    describe_pooling,
    run_block_analysis,
)

_MAX_LANDMARKS_TO_PAIR = 300
_ANGLES = np.radians(np.arange(0, 90, 0.05))


class ModularitySettings(BlockSettings):
    orientation: Literal["mean_matched", "principal"] = declare_setting(
        "orientation",
        "mean_matched",
        "Orientation",
        "After a joint superimposition, the ratio depends on how the specimens are oriented.",
        labels={"mean_matched": "That of the mean ratio", "principal": "Principal axes"},
        when={"superimposition": ("joint",)},
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class Modularity(StatisticalResult):
    """The result of `measure_modularity`: `covariance_ratio`, its `test` and `distribution`."""

    kind: ClassVar[str] = "modularity"

    settings: Annotated[ModularitySettings, stored_as("settings")]
    blocks: Annotated[Blocks, stored_as("blocks")]
    test: Annotated[PermutationTest, stored_as("test")]
    pair_ratios: Annotated[FloatArray, stored_as("pair_ratios")]
    distribution: Annotated[FloatArray, stored_as("distribution")]
    keeps_pairs: Annotated[bool, stored_as("keeps_pairs")]

    @property
    def covariance_ratio(self) -> float:
        return self.test.value

    def headline(self) -> str:
        test = self.test
        degree = "" if test.p_value <= SIGNIFICANCE_LEVEL else "not significantly "
        return (
            f"The blocks are {degree}more modular than random ones (CR = {test.value:.2f}, "
            f"Z = {test.z_score:.1f}, {format_p_value(test.p_value)})."
        )

    def explain_analysis(self) -> str:
        return (
            f"Random blocks of the same sizes give {self.distribution[1:].mean():.2f} on average."
        )

    def list_statistics(self) -> list[Statistic]:
        return [Statistic("Covariance ratio", self.test.value, self.test.p_value)]

    def list_tables(self) -> list[Table]:
        test, titles = self.test, map(" and ".join, combinations(self.blocks.names, 2))
        pairs = [
            (*pair, None, None) for pair in zip(titles, self.pair_ratios.tolist(), strict=True)
        ]
        rows = [("All", test.value, test.z_score, test.p_value), *(pairs if pairs[1:] else ())]
        return [Table("Covariance ratio", ["Blocks", "CR", "Z", "P"], rows)]

    def tabulate_distribution(self) -> Table:
        rows = [
            (index or "Observed", ratio) for index, ratio in enumerate(self.distribution.tolist())
        ]
        return Table("Random partitions", ["Partition", "CR"], rows)

    def describe_analysis(self) -> str:
        settings = self.settings
        details = {
            "mean_matched": "The joint superimposition was kept, in the orientation that gives the "
            "mean ratio over rotations about the third principal axis.",
            "principal": "The joint superimposition was kept, along its principal axes.",
        }[settings.orientation]
        if settings.superimposition == "separate":
            details = (
                "In every partition, each block's own position, size and orientation were "
                "projected out, and the omitted variances were averaged over all orientations."
            )
        averaging = ", as the mean over pairs," if self.blocks.names[2:] else ""
        pairing = ", with left and right partners kept together" if self.keeps_pairs else ""
        return (
            f"The covariance ratio (Adams 2016) of {self.blocks.describe_landmarks()}"
            f"{describe_pooling(settings)}{averaging} was compared with those of "
            f"{settings.permutation_count:,} random partitions of the landmarks{pairing}. {details}"
        )

    def list_references(self) -> list[str]:
        return [
            "Adams DC (2016). Evaluating modularity in morphometric data: challenges with the RV "
            "coefficient and a new test measure. Methods in Ecology and Evolution 7:565-572."
        ]


def measure_modularity(
    sample: Sample, *, progress: Progress = SILENT, **settings: Any
) -> Modularity:
    """Test whether blocks of landmarks covary less than random blocks do (Adams 2016).

    Parameters
    ----------
    sample : Sample
        Landmarks in 2D or 3D.
    progress : Progress, optional
        Reports progress, and allows cancellation.
    **settings
        As for `measure_integration`, and for a joint superimposition its `orientation`:
        "mean_matched" (the default) or "principal".

    Returns
    -------
    Modularity
        With `covariance_ratio`, and its lower-tailed `test`.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.measure_modularity(mc.simulated_crania(), permutation_count=99).blocks.names
    ('Face', 'Vault', 'Base')
    """
    options = ModularitySettings.from_values(**settings)

    def analyze(
        response: Response, blocks: Blocks, columns: list[str], progress: Progress
    ) -> Modularity:
        consensus, labels = response.space.consensus, blocks.labels
        assert consensus is not None
        deviations = center_within_groups(
            response.require_one_row_per_individual(columns), columns
        )[0]
        points = deviations.reshape(-1, *consensus.shape)
        partners: IntArray = np.arange(len(labels))
        is_separate = options.superimposition == "separate"
        if is_separate:
            partners = _find_partners(response.space, labels)
        else:
            points = points @ np.linalg.eigh(consensus.T @ consensus)[1][:, ::-1]
            if options.orientation == "mean_matched":
                points = _rotate_to_mean_ratio(points, labels)
        # A pair changes places only with another pair.
        units, unit_indices = np.unique(np.minimum(partners, np.arange(len(labels))), False, True)
        is_paired = partners[units] != units
        orders = draw_permutations(
            len(units), options.permutation_count, options.seed, blocks=is_paired.astype(int)
        )
        partitions = labels[units][orders][:, unit_indices]
        ratios = compute_covariance_ratios(
            points,
            partitions,
            progress,
            consensus=consensus if is_separate else None,
            is_isotropic=is_separate,
        )
        warnings = []
        if (partitions[1:] == labels).all(axis=1).mean() > SIGNIFICANCE_LEVEL:
            warnings.append("These blocks allow too few other partitions for P to reach 0.05.")
        return Modularity(
            settings=options,
            space=response.space,
            warnings=tuple(warnings),
            blocks=blocks,
            test=summarize_permutations(ratios.mean(axis=1), lower_tail=True)[0],
            pair_ratios=ratios[0],
            distribution=ratios.mean(axis=1),
            keeps_pairs=bool(is_paired.any()),
        )

    return run_block_analysis(sample, options, analyze, progress)


def _find_partners(space: ResponseSpace, labels: IntArray) -> IntArray:
    """Return each landmark's partner, or itself unless all partners share their block.

    Partners covary strongly, so symmetric blocks would seem modular beside ones that split them.
    """
    assert space.scheme is not None and space.consensus is not None
    pairs = space.scheme.pairs
    if pairs is None and len(labels) <= _MAX_LANDMARKS_TO_PAIR:
        pairs = find_pairs(space.consensus, space.scheme.names)
    partners = get_partner_indices(pairs or (), len(labels))
    return partners if (labels[partners] == labels).all() else np.arange(len(labels))


def _rotate_to_mean_ratio(points: FloatArray, labels: IntArray) -> FloatArray:
    """Rotate `points` about z to where the ratio is nearest its mean over `_ANGLES`."""
    cosines, sines = np.cos(_ANGLES), np.sin(_ANGLES)
    rotations = np.tile(np.eye(points.shape[2]), (len(_ANGLES), 1, 1))
    rotations[:, :2, :2] = np.moveaxis(np.array([[cosines, sines], [-sines, cosines]]), 2, 0)
    covariances = np.einsum("nki,nkj->kij", points, points)
    variances = np.tensordot(
        np.einsum("aid,ajd->adij", rotations, rotations), covariances, ([2, 3], [1, 2])
    )
    masks = labels == np.arange(labels.max() + 1)[:, None]
    blocks = [points[:, mask].reshape(len(points), -1) for mask in masks]
    totals = np.array([[np.linalg.norm(a.T @ b) ** 2 for b in blocks] for a in blocks])
    within = np.diag(totals) - (variances**2).sum(axis=1) @ masks.T
    first, second = np.triu_indices(len(blocks), 1)
    ratios = np.sqrt(totals[first, second] / np.sqrt(within[:, first] * within[:, second])).mean(1)
    rotated: FloatArray = points @ rotations[np.abs(ratios - ratios.mean()).argmin()]
    return rotated
