"""What every analysis returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

from .settings import Settings
from .stored import Stored
from .table import Table
from .version import VERSION
from .versioning import stored_as


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Stored, ABC):
    """What every analysis returns. A subclass names its `kind` and holds all that its views need.

    Parameters
    ----------
    settings : Settings
        The settings of this run.
    inputs : dict of str to str
        The content hash of each input, by role.
    warnings : tuple of str, optional
        What to know before relying on the result.
    software_version : str, optional
        The release that computed it.
    """

    settings: Annotated[Settings, stored_as("settings")]
    inputs: Annotated[dict[str, str], stored_as("inputs")]
    warnings: Annotated[tuple[str, ...], stored_as("warnings")] = ()
    software_version: Annotated[str, stored_as("software_version")] = VERSION

    @abstractmethod
    def headline(self) -> str:
        """Return the finding in one plain sentence."""

    def explain_result(self) -> str:
        """Return a sentence or two to read beside the headline."""
        return ""

    @abstractmethod
    def tables(self) -> list[Table]:
        """Return the result's numbers."""

    @abstractmethod
    def describe_procedure(self) -> str:
        """Return what was done to which data in this run, in sentences fit for a paper."""

    def list_citations(self) -> list[str]:
        return []

    def methods_text(self) -> str:
        """Return the methods paragraph, with the settings and the references."""
        settings = "; ".join(
            f"{title}: {value}" for title, value in self.settings.describe_values()
        )
        software = f"The analysis was run in Morpho Workbench {self.software_version}"
        software += f" ({settings})." if settings else "."
        return "\n\n".join(
            [f"{self.describe_procedure()} {software}", *sorted(set(self.list_citations()))]
        )


def get_fingerprints(**inputs: Stored | None) -> dict[str, str]:
    """Return the content hash of each input that is given, for `Result.inputs`."""
    return {role: value.fingerprint for role, value in inputs.items() if value is not None}
