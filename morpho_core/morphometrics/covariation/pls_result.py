"""The singular axes of two blocks' covariance, and the results that have them."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress
from morpho_core.model.table import SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.plot_data import ScatterData
from morpho_core.morphometrics.common.response import compute_principal_axes
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.morphometrics.shape_change.result import ShapeChangeResult
from morpho_core.statistics.covariation import compute_pls_correlations
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import (
    PermutationTest,
    adjust_p_values,
    format_p_value,
    summarize_permutations,
)

_MAX_STORED_AXES = 5


@dataclass(frozen=True)
class PlsPair:
    """Two blocks' leading `axes` (axes, variables) and `scores` (2, individuals, axes)."""

    names: Annotated[tuple[str, str], stored_as("names")]
    singular_values: Annotated[FloatArray, stored_as("singular_values")]
    axes: Annotated[tuple[FloatArray, FloatArray], stored_as("axes")]
    scores: Annotated[FloatArray, stored_as("scores")]
    test: Annotated[PermutationTest, stored_as("test")]
    chance_correlation: Annotated[float, stored_as("chance_correlation")]

    @property
    def title(self) -> str:
        return " and ".join(self.names)

    @property
    def proportions(self) -> FloatArray:
        """Each pair of axes' fraction of the squared covariance."""
        proportions: FloatArray = self.singular_values**2 / (self.singular_values**2).sum()
        return proportions

    def get_change_vector(self, block: int) -> FloatArray:
        """Return the change in a block's variables for one SD of its first score."""
        vector: FloatArray = self.axes[block][0] * self.scores[block, :, 0].std(ddof=1)
        return vector


def fit_pls_pair(
    names: tuple[str, str],
    blocks: tuple[FloatArray, FloatArray],
    codes: IntArray,
    permutations: IntArray,
    progress: Progress,
) -> tuple[PlsPair, FloatArray]:
    """Return the PLS of two blocks, centred within `codes`, and the distribution of its r."""
    bases = [compute_principal_axes(block) for block in blocks]
    first, second = (block @ basis.T for block, basis in zip(blocks, bases, strict=True))
    covariance = first.T @ second / (len(first) - codes.max() - 1)
    left, singular_values, right = np.linalg.svd(covariance, full_matrices=False)
    if singular_values[0] <= 1e-12 * first.std() * second.std():
        raise MorphoError("The blocks have no covariance at all, so there are no axes.")
    first_axes = left.T[:_MAX_STORED_AXES] @ bases[0]
    signs = np.sign(np.take_along_axis(first_axes, np.abs(first_axes).argmax(1)[:, None], 1))
    axes = signs * first_axes, signs * (right[:_MAX_STORED_AXES] @ bases[1])
    scores = np.array([block @ axis.T for block, axis in zip(blocks, axes, strict=True)])
    distribution = compute_pls_correlations(first, second, permutations, progress)
    correlation = float(np.corrcoef(scores[:, :, 0])[0, 1])
    test = replace(summarize_permutations(distribution)[0], value=correlation)
    chance = float(distribution[1:].mean())
    return PlsPair(names, singular_values, axes, scores, test, chance), distribution


@dataclass(frozen=True, eq=False, kw_only=True)
class PlsResult(ShapeChangeResult):
    """The PLS of each of `pairs` of blocks. `test` is that of their mean correlation."""

    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    pairs: Annotated[tuple[PlsPair, ...], stored_as("pairs")]
    test: Annotated[PermutationTest, stored_as("test")]

    @property
    def correlation(self) -> float:
        """The correlation of the first pair of scores, or its mean over the pairs of blocks."""
        return self.test.value

    @property
    def scatters(self) -> list[ScatterData]:
        return [
            ScatterData(
                f"{pair.title}: scores",
                (f"{pair.names[0]}, PLS 1", f"{pair.names[1]}, PLS 1"),
                self.names,
                self.groups,
                pair.scores[:, :, 0].T,
            )
            for pair in self.pairs
        ]

    def headline(self) -> str:
        test, is_single = self.test, len(self.pairs) == 1
        verb = "covary" if test.p_value <= SIGNIFICANCE_LEVEL else "do not covary significantly"
        return (
            f"{self.pairs[0].title if is_single else 'The blocks'} {verb} "
            f"({'' if is_single else 'mean '}r-PLS = {test.value:.2f}, Z = {test.z_score:.1f}, "
            f"{format_p_value(test.p_value)})."
        )

    def explain_analysis(self) -> str:
        chance = np.mean([pair.chance_correlation for pair in self.pairs])
        text = f"Unrelated blocks would give {chance:.2f} on average."
        if len(self.pairs) == 1:
            text += f" PLS 1 has {self.pairs[0].proportions[0]:.0%} of the squared covariance."
        return text

    def _list_tests(self) -> list[tuple[PlsPair, float]]:
        adjusted = adjust_p_values([pair.test.p_value for pair in self.pairs])
        return list(zip(self.pairs, adjusted, strict=True))

    def list_statistics(self) -> list[Statistic]:
        pairs = [
            Statistic(f"r-PLS, {p.title}", p.test.value, holm) for p, holm in self._list_tests()
        ]
        overall = Statistic("Mean r-PLS", self.test.value, self.test.p_value)
        return [overall, *pairs] if len(pairs) > 1 else pairs

    def list_tables(self) -> list[Table]:
        tests = [
            (p.title, p.test.value, p.chance_correlation, p.test.z_score, p.test.p_value, holm)
            for p, holm in self._list_tests()
        ]
        singular_values = [
            (pair.title, index + 1, value, 100 * pair.proportions[index])
            for pair in self.pairs
            for index, value in enumerate(pair.singular_values)
        ]
        scores = {
            f"{name}, PLS {index + 1}" + (f" with {other}" if self.pairs[1:] else ""): column
            for pair in self.pairs
            for name, other, block in zip(pair.names, pair.names[::-1], pair.scores, strict=True)
            for index, column in enumerate(block.T.tolist())
        }
        return [
            Table("Correlations", ["Blocks", "r-PLS", "By chance", "Z", "P", "P (Holm)"], tests),
            Table(
                "Singular values",
                ["Blocks", "Axis", "Singular value", "% of squared covariance"],
                singular_values,
            ),
            Table(
                "Scores",
                ["Specimen", "Group", *scores],
                list(zip(self.names, self.groups, *scores.values(), strict=True)),
                [SelectionKey(name) for name in self.names],
            ),
        ]

    def describe_test(self, permutation_count: int, pooling: str) -> str:
        return (
            f"Covariation among {len(self.names):,} individuals{pooling} was measured by two-block "
            "partial least squares (Rohlf and Corti 2000). The correlation of the first pair of "
            f"scores{', averaged over pairs of blocks,' if self.pairs[1:] else ''} was tested by "
            f"{permutation_count:,} permutations of the individuals."
        )

    def list_references(self) -> list[str]:
        return [
            "Rohlf FJ, Corti M (2000). Use of two-block partial least-squares to study covariation "
            "in shape. Systematic Biology 49:740-753."
        ]
