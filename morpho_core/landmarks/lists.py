"""Lists of landmarks as text, such as "1-17, 20" or "Nasion, Prosthion"."""

import re
from collections.abc import Sequence
from itertools import groupby

from morpho_core.model.errors import MorphoError
from morpho_core.model.scheme import Scheme

_RANGE = re.compile(r"(\d+)(?:\s*[-–:]\s*(\d+))?")
_RANGES = re.compile(rf"(?:{_RANGE.pattern}(?:\s+|$))+")


def split_title(text: str) -> tuple[str, str]:
    """Split "Face = 1-17" into its title, which may be empty, and the rest."""
    title, _, rest = text.rpartition("=")
    return title.strip(), rest.strip()


def parse_landmark_list(text: str, scheme: Scheme, *, allow_ranges: bool = True) -> list[int]:
    """Return the indices of the numbers, ranges, landmark names and region names in `text`.

    Without `allow_ranges`, "1-5" is two landmarks.
    """
    indices: list[int] = []
    for token in filter(None, map(str.strip, text.split(","))):
        if not allow_ranges and re.fullmatch(r"[\d\s–-]+", token):
            token = re.sub("[–-]", " ", token).strip()
        if _RANGES.fullmatch(token):
            for first, last in _RANGE.findall(token):
                low, high = sorted([int(first), int(last or first)])
                if low < 1 or high > len(scheme):
                    raise MorphoError(
                        f"“{token}” is out of range: the landmarks are 1 to {len(scheme)}."
                    )
                indices += range(low - 1, high)
            continue
        for labels in (scheme.names, scheme.regions):
            if matches := [
                i for i, name in enumerate(labels) if name.casefold() == token.casefold()
            ]:
                indices += matches
                break
        else:
            raise MorphoError(
                f"There is no landmark or region “{token}”. Separate numbers or names by commas."
            )
    return indices


def format_landmark_ranges(indices: Sequence[int]) -> str:
    """Format zero-based `indices` as sorted numbers and ranges: "1-17, 20"."""
    runs = groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0])
    numbers = ([index + 1 for _, index in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in numbers)
