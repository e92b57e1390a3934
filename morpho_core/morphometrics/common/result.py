"""What every statistical analysis returns."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated

from morpho_core.model.result import Result
from morpho_core.model.table import Table
from morpho_core.model.versioning import stored_as

from .response import ResponseSpace
from .sensitivity import FossilSensitivity, Statistic

ROHLF_AND_SLICE = (
    "Rohlf FJ, Slice D (1990). Extensions of the Procrustes method for the optimal "
    "superimposition of landmarks. Systematic Zoology 39:40-59."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class StatisticalResult(Result):
    """A result that describes its data, and its sensitivity to estimated landmarks.

    An analysis sets `settings` and `space`, and `run_analysis` the other fields of this class.
    """

    inputs: Annotated[dict[str, str], stored_as("inputs")] = field(default_factory=dict)
    space: Annotated[ResponseSpace, stored_as("space")]
    data_description: Annotated[str, stored_as("data_description")] = ""
    fossils: Annotated[FossilSensitivity | None, stored_as("fossils")] = None

    @abstractmethod
    def list_statistics(self) -> list[Statistic]:
        """Return the statistics to follow over draws of estimated landmarks."""

    @abstractmethod
    def list_tables(self) -> list[Table]:
        """Return the analysis's own tables."""

    @abstractmethod
    def describe_analysis(self) -> str:
        """Return the methods sentences that follow the description of the data."""

    def explain_analysis(self) -> str:
        """Return a sentence or two to read beside the headline."""
        return ""

    def list_references(self) -> list[str]:
        """Return the analysis's own citations."""
        return []

    def explain_result(self) -> str:
        verdict = self.fossils.describe_verdict() if self.fossils else ""
        return f"{verdict} {self.explain_analysis()}".strip()

    def tables(self) -> list[Table]:
        first, *others = self.list_tables()
        return [first, *([self.fossils.tabulate_ranges()] if self.fossils else []), *others]

    def describe_procedure(self) -> str:
        draws = self.fossils.describe_procedure() if self.fossils else ""
        return " ".join(filter(None, [self.data_description, self.describe_analysis(), draws]))

    def list_citations(self) -> list[str]:
        is_superimposed = "Rohlf and Slice" in self.data_description
        return [*self.list_references(), *([ROHLF_AND_SLICE] if is_superimposed else [])]
