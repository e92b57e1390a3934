"""A finished CVA or between-group PCA: its tables and text."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.table import Cell, SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.morphometrics.common.plot_data import ScatterData
from morpho_core.morphometrics.common.sensitivity import Statistic
from morpho_core.morphometrics.shape_change.change import ShapeChange
from morpho_core.morphometrics.shape_change.result import ShapeChangeResult
from morpho_core.numerics.graphs import list_all_pairs
from morpho_core.statistics.hypothesis_tests import SIGNIFICANCE_LEVEL
from morpho_core.statistics.permutation import PermutationTest, adjust_p_values, format_p_value

from .model import Membership
from .separation import Separation
from .settings import CvaSettings
from .unknowns import SpecimenClassification

_REFERENCES = {
    "cva": "Campbell NA, Atchley WR (1981). The geometry of canonical variate analysis. "
    "Systematic Zoology 30:268-280.",
    "between_group_pca": "Cardini A, Polly PD (2020). Cross-validated between group PCA "
    "scatterplots: a solution to spurious group separation? Evolutionary Biology 47:85-95.",
}
_TYPICALITY_TITLES = "Typicality, components", "Typicality, all dimensions"
_TYPICALITY_DISTRIBUTIONS = {
    "predictive": "the predictive F distribution of a new member",
    "f": "Wilson's F approximation",
    "chi_square": "the chi-square distribution",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class CanonicalVariates(ShapeChangeResult):
    """The result of `fit_cva` or `fit_between_group_pca`.

    `scores` and `cross_validated_scores` have a row for each of `names`, the fitted individuals,
    whose `codes` index `groups`. So do the probabilities of a CVA, `fitted` and `cross_validated`.
    `rows` gives each input specimen's row, or −1. `classifications` are those of the other
    specimens and the fossils.
    """

    kind: ClassVar[str] = "canonical-variates"

    settings: Annotated[CvaSettings, stored_as("settings")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    codes: Annotated[IntArray, stored_as("codes")]
    rows: Annotated[IntArray, stored_as("rows")]
    eigenvalues: Annotated[FloatArray, stored_as("eigenvalues")]
    coefficients: Annotated[FloatArray, stored_as("coefficients")]
    patterns: Annotated[FloatArray, stored_as("patterns")]
    scores: Annotated[FloatArray, stored_as("scores")]
    cross_validated_scores: Annotated[FloatArray, stored_as("cross_validated_scores")]
    cross_validated_codes: Annotated[IntArray, stored_as("cross_validated_codes")]
    rotated_fold_count: Annotated[int, stored_as("rotated_folds")]
    separation: Annotated[Separation, stored_as("separation")]
    component_count: Annotated[int, stored_as("components")]
    variance_fraction: Annotated[float, stored_as("variance_fraction")]
    fitted: Annotated[Membership | None, stored_as("fitted")]
    cross_validated: Annotated[Membership | None, stored_as("cross_validated")]
    classifications: Annotated[
        tuple[SpecimenClassification, ...], stored_as("classifications")
    ] = ()

    @property
    def cross_validated_groups(self) -> tuple[str, ...]:
        """Each input specimen's group with its individual left out, or "" if it was not fitted."""
        codes = self.cross_validated_codes
        return tuple(self.groups[codes[row]] if row >= 0 else "" for row in self.rows)

    @property
    def proportions(self) -> FloatArray:
        """Each axis's fraction of the variation between groups."""
        proportions: FloatArray = self.eigenvalues / self.eigenvalues.sum()
        return proportions

    @property
    def confusion(self) -> IntArray:
        """The cross-validated counts, by true group (rows) and assigned group (columns)."""
        counts = np.zeros((len(self.groups),) * 2, int)
        np.add.at(counts, (self.codes, self.cross_validated_codes), 1)
        return counts

    @property
    def accuracy(self) -> float:
        """The fraction of individuals that cross-validation assigns to their own group."""
        return float((self.codes == self.cross_validated_codes).mean())

    @property
    def chance_accuracy(self) -> float:
        """The expected accuracy of the same assignments in random order."""
        confusion = self.confusion
        return float(confusion.sum(axis=0) @ confusion.sum(axis=1) / len(self.codes) ** 2)

    @property
    def axis_names(self) -> list[str]:
        prefix = "CV" if self.settings.method == "cva" else "bgPC"
        return [f"{prefix} {index + 1}" for index in range(len(self.eigenvalues))]

    @property
    def plotted_axes(self) -> list[int]:
        numbers = self.settings.horizontal, self.settings.vertical
        return [number - 1 for number in numbers] if len(self.eigenvalues) > 1 else [0]

    @property
    def _overall_title(self) -> str:
        return "Pillai's trace" if self.settings.method == "cva" else "R²"

    def build_scatter(self, *, cross_validated: bool = True) -> ScatterData:
        """Return the plotted scores. With one axis, both coordinates are its scores."""
        first, second = self.plotted_axes[0], self.plotted_axes[-1]
        titles = [f"{self.axis_names[i]} ({self.proportions[i]:.1%})" for i in (first, second)]
        scores = self.cross_validated_scores if cross_validated else self.scores
        return ScatterData(
            "Cross-validated scores" if cross_validated else "Scores, not cross-validated",
            (titles[0], titles[1]),
            self.names,
            tuple(self.groups[code] for code in self.codes),
            scores[:, [first, second]],
            True,
        )

    def tabulate_plotted_scores(self, *, cross_validated: bool = True) -> Table:
        """Return every point of the scores plot on all axes, with the classified specimens."""
        scatter = self.build_scatter(cross_validated=cross_validated)
        scores = self.cross_validated_scores if cross_validated else self.scores
        rows = list(zip(scatter.names, scatter.groups, *scores.T.tolist(), strict=True))
        rows += [
            (specimen.name, f"{specimen.group} (classified)".strip(), *specimen.scores[0].tolist())
            for specimen in self.classifications
            if len(specimen.scores)
        ]
        return Table(scatter.title, ["Specimen", "Group", *self.axis_names], rows)

    def build_shape_changes(self) -> list[ShapeChange]:
        deviations = self.scores.std(axis=0, ddof=1)
        return [
            ShapeChange.from_axis(self.space, self.axis_names[i], self.patterns[i], deviations[i])
            for i in dict.fromkeys(self.plotted_axes)
        ]

    def headline(self) -> str:
        if len(self.classifications) != 1:
            return self._describe_accuracy()
        specimen = self.classifications[0]
        posterior = "over 0.99" if specimen.posterior > 0.99 else f"{specimen.posterior:.2f}"
        lowest = min(specimen.typicality, specimen.overall_typicality)
        typicality = "under 0.001" if lowest < 0.001 else f"{lowest:.2g}"
        if self._is_atypical(specimen):
            return (
                f"{specimen.name} is nearest to {specimen.assigned_group}, but atypical of it "
                f"(typicality {typicality})."
            )
        return (
            f"{specimen.name} is assigned to {specimen.assigned_group} (posterior probability "
            f"{posterior}, typicality {typicality})."
        )

    def _is_atypical(self, specimen: SpecimenClassification) -> bool:
        """A rank among few individuals cannot reach 0.05, so the last rank counts too."""
        limit = max(SIGNIFICANCE_LEVEL, 1 / (1 + len(self.codes)))
        return specimen.typicality <= SIGNIFICANCE_LEVEL or specimen.overall_typicality <= limit

    def _describe_accuracy(self) -> str:
        return (
            f"Cross-validation assigns {self.confusion.trace():,} of {len(self.codes):,} "
            f"({self.accuracy:.0%}) to their own group, against {self.chance_accuracy:.0%} "
            "by chance."
        )

    def explain_analysis(self) -> str:
        test, specimens = self.separation.overall, self.classifications
        verb = "differ" if test.p_value <= SIGNIFICANCE_LEVEL else "do not differ significantly"
        statistic = f"{self._overall_title} = {test.value:.3g}, {format_p_value(test.p_value)}"
        if len(specimens) == 1:
            text = self._describe_accuracy()
        else:
            text = f"The {len(self.groups)} groups {verb} ({statistic})."
        if len(specimens) > 1:
            atypical_count = sum(map(self._is_atypical, specimens))
            text += (
                f" Of {len(specimens):,} specimens classified, {atypical_count or 'none'} "
                f"{'are' if atypical_count > 1 else 'is'} atypical of the assigned group."
            )
        if unstable := [specimen.name for specimen in specimens if not specimen.holds]:
            subject = format_list(unstable) if len(unstable) <= 2 else f"{len(unstable):,} of them"
            text += f" The assignment of {subject} depends on the missing landmarks."
        elif any(specimen.draws for specimen in specimens):
            text += " Draws of the missing landmarks agree with the preserved ones."
        return text

    def _list_pairs(self) -> list[tuple[str, str, str, PermutationTest, float]]:
        """Return the distance's name, the two groups, the test and its adjusted P value."""
        separation, rows = self.separation, []
        euclidean = "Euclidean, in the components used" if self.fitted else "Euclidean"
        pairs = list_all_pairs(len(self.groups))
        for title, tests in (
            ("Mahalanobis", separation.mahalanobis),
            (euclidean, separation.euclidean),
        ):
            adjusted = adjust_p_values([test.p_value for test in tests])
            rows += [
                (title, self.groups[first], self.groups[second], test, p_value)
                for (first, second), test, p_value in zip(pairs, tests, adjusted, strict=False)
            ]
        return rows

    def list_statistics(self) -> list[Statistic]:
        test = self.separation.overall
        pairs = self._list_pairs()[: len(self.separation.euclidean)]
        return [
            Statistic(self._overall_title, test.value, test.p_value),
            Statistic("Cross-validated accuracy (%)", 100 * self.accuracy),
            *(
                Statistic(f"{first}–{second}: {title} distance", test.value, p_value)
                for title, first, second, test, p_value in pairs
            ),
        ]

    def list_tables(self) -> list[Table]:
        tables = [self.tabulate_confusion(), self._tabulate_specimens()]
        if self.classifications:
            tables = [self._tabulate_assignments(), self.tabulate_probabilities(), *tables]
        test = self.separation.overall
        rows = [
            (self._overall_title, "All groups", "", test.value, test.z_score, test.p_value, None)
        ]
        tests: list[tuple[Cell, ...]] = [*rows] + [
            (title, first, second, test.value, test.z_score, test.p_value, p_value)
            for title, first, second, test, p_value in self._list_pairs()
        ]
        columns = ["Statistic", "First", "Second", "Value", "Z", "P", "P (Holm)"]
        eigenvalues = zip(self.axis_names, self.eigenvalues, 100 * self.proportions, strict=True)
        variables = zip(self.space.list_variable_names(), *self.coefficients.tolist(), strict=True)
        return [
            *tables,
            Table("Distances between groups", columns, tests),
            Table("Eigenvalues", ["Axis", "Eigenvalue", "% between groups"], list(eigenvalues)),
            Table("Coefficients", ["Variable", *self.axis_names], list(variables)),
        ]

    def tabulate_confusion(self) -> Table:
        rows = [
            (group, *counts, 100 * counts[code] / sum(counts))
            for code, (group, counts) in enumerate(
                zip(self.groups, self.confusion.tolist(), strict=True)
            )
        ]
        columns = ["True group", *(f"As {group}" for group in self.groups), "Correct (%)"]
        return Table("Cross-validated classification", columns, rows)

    def _tabulate_specimens(self) -> Table:
        titles = [f"{name}, cross-validated" for name in self.axis_names] + self.axis_names
        values = [self.cross_validated_scores, self.scores]
        if membership := self.cross_validated:
            for title, probabilities in (
                ("Posterior", membership.posteriors),
                ("Typicality", membership.typicalities),
            ):
                titles += [f"{title}, {group}" for group in self.groups]
                values.append(probabilities)
        rows = [
            (name, self.groups[code], self.groups[assigned], *numbers)
            for name, code, assigned, numbers in zip(
                self.names,
                self.codes,
                self.cross_validated_codes,
                np.hstack(values).tolist(),
                strict=True,
            )
        ]
        columns = ["Specimen", "Group", "Cross-validated group", *titles]
        return Table("Specimens", columns, rows, [SelectionKey(name) for name in self.names])

    def _tabulate_assignments(self) -> Table:
        noun = "Measurements" if self.space.kind == "measurements" else "Landmarks"
        columns = [
            "Specimen",
            "Group in the data",
            "Assigned group",
            "Posterior",
            *_TYPICALITY_TITLES,
        ]
        columns += [
            f"{noun} used",
            "Cross-validated accuracy (%)",
            "Draws agreeing (%)",
            "Robust to missing data",
        ]
        rows = [
            (
                specimen.name,
                specimen.group,
                specimen.assigned_group,
                specimen.posterior,
                specimen.typicality,
                specimen.overall_typicality,
                specimen.preserved_count,
                100 * specimen.accuracy,
                100 * specimen.agreement if specimen.draws else None,
                ("yes" if specimen.holds else "no") if specimen.draws else "",
                *(specimen.scores[0] if len(specimen.scores) else [None] * len(self.eigenvalues)),
            )
            for specimen in self.classifications
        ]
        keys = [SelectionKey(specimen.name) for specimen in self.classifications]
        return Table("Classified specimens", columns + self.axis_names, rows, keys)

    def tabulate_probabilities(self) -> Table:
        """Tabulate each classified specimen against each group, with the ranges over draws."""
        columns = ["Specimen", "Group", "Mahalanobis D²", "Posterior", *_TYPICALITY_TITLES]
        if any(specimen.draws for specimen in self.classifications):
            columns += [
                f"{title}, {summary} of draws"
                for title in ("Posterior", "Typicality")
                for summary in ("mean", "lowest", "highest")
            ]
        rows: list[list[Cell]] = []
        for specimen in self.classifications:
            preserved, draws = specimen.preserved, specimen.draws
            values = [preserved.squared_distances, preserved.posteriors, preserved.typicalities]
            values.append(specimen.overall_typicalities)
            for drawn in (draws.posteriors, draws.typicalities) if draws else ():
                values += [drawn.mean(axis=0), drawn.min(axis=0), drawn.max(axis=0)]
            for group, numbers in zip(self.groups, np.vstack(values).T.tolist(), strict=True):
                rows.append([specimen.name, group, *numbers, *[None] * 6][: len(columns)])
        return Table("Probabilities", columns, rows, [SelectionKey(str(row[0])) for row in rows])

    def describe_analysis(self) -> str:
        settings, counts = self.settings, np.bincount(self.codes)
        sizes = (f"{count} {group}" for group, count in zip(self.groups, counts, strict=True))
        groups = f"{len(self.groups)} groups ({format_list(sizes, 12)})"
        sentences = []
        if (self.rows >= 0).sum() > len(self.codes):
            sentences.append(f"Repeated records were averaged, to {len(self.codes)} individuals.")
        if settings.method == "cva":
            sentences.append(
                f"Canonical variates (Campbell and Atchley 1981) of {groups} were found from the "
                f"first {format_count(self.component_count, 'principal component')}, which hold "
                f"{self.variance_fraction:.1%} of the variance. Each individual was scored and "
                "classified with the means and the pooled covariance refitted without it, and "
                f"{self._describe_priors()}."
            )
        else:
            sentences.append(
                f"The principal components of the means of {groups}, weighted by size, were found. "
                "Each individual was scored on axes refitted without it (Cardini and Polly 2020), "
                "and assigned to the nearest mean."
            )
            if self.rotated_fold_count:
                sentences.append(
                    f"In {format_count(self.rotated_fold_count, 'fold')}, the axes were unstable "
                    "and were rotated onto those of the whole sample."
                )
        sentences.append(self._describe_tests())
        if self.classifications:
            sentences.append(self._describe_classification())
        return " ".join(sentences)

    def _describe_priors(self) -> str:
        kinds = {
            "equal": "equal prior probabilities",
            "proportional": "priors as the groups' sizes",
        }
        return kinds[self.settings.priors]

    def _describe_tests(self) -> str:
        text = (
            f"{self._overall_title} was tested by {self.settings.permutation_count:,} permutations"
        )
        if not self.separation.euclidean:
            return f"{text}."
        text += ", as were the distances between pairs of groups, with Holm's adjustment"
        if self.settings.pairwise_test == "morpho":
            covariance = ", with the covariance held fixed" if self.fitted else ""
            return f"{text}. All groups were permuted at once{covariance}."
        covariance = ", and the covariance was refitted for Mahalanobis ones" if self.fitted else ""
        return f"{text}. Euclidean distances were permuted within their pair{covariance}."

    def _describe_classification(self) -> str:
        noun = "measurements" if self.space.kind == "measurements" else "landmarks"
        text = (
            f"{format_list(specimen.name for specimen in self.classifications)} had no part in the "
            "fit. Each was classified by a linear discriminant model of the leading principal "
            f"components of only the {noun} that it preserves, with {self._describe_priors()}, "
            f"and typicalities from {_TYPICALITY_DISTRIBUTIONS[self.settings.typicality]}. "
            "Typicality in all dimensions was the rank of its ridge-regularised Mahalanobis "
            "distance among the leave-one-out distances of the fitted individuals."
        )
        if any(specimen.draws for specimen in self.classifications):
            text += (
                f" Missing landmarks were also drawn {self.settings.draw_count} times from their "
                "posterior under a Bayesian shape model, and each draw was classified."
            )
        return text

    def list_references(self) -> list[str]:
        return [_REFERENCES[self.settings.method]]
