"""What the user has reviewed in a sample. These are attachments, so no analysis reads them."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from .stored import Stored
from .versioning import stored_as


@dataclass(frozen=True)
class FindingKey:
    """Identifies a finding of the checks, by the names of its specimen and landmarks."""

    specimen: Annotated[str, stored_as("specimen")]
    fault: Annotated[str, stored_as("fault")]
    landmarks: Annotated[tuple[str, ...], stored_as("landmarks")]


@dataclass(frozen=True, eq=False)
class DismissedFindings(Stored):
    """The findings that are hidden from a sample's list."""

    kind: ClassVar[str] = "dismissed-findings"

    findings: Annotated[tuple[FindingKey, ...], stored_as("findings")] = ()


@dataclass(frozen=True, eq=False)
class AcceptedLandmarks(Stored):
    """The names of the automatically placed landmarks that were accepted, by specimen name."""

    kind: ClassVar[str] = "accepted-landmarks"

    landmarks: Annotated[dict[str, tuple[str, ...]], stored_as("landmarks")] = field(
        default_factory=dict
    )
