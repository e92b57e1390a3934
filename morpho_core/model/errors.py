"""The errors that a user can correct, and formatting for their messages."""

from collections.abc import Iterable
from os import PathLike


class MorphoError(ValueError):
    """An error in the data or settings, which the user can correct.

    Its message names the file, line, specimen or landmark at fault, and says what to do.
    """


class FileError(MorphoError):
    """A file that cannot be read or written."""

    def __init__(self, path: str | PathLike[str], problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = path, problem, line

    def __str__(self) -> str:
        location = f"{self.path}, line {self.line}" if self.line else str(self.path)
        return f"{location}: {self.problem}"


class Cancelled(Exception):
    """Raised by `Progress` when the user has stopped the job."""


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun: `1 landmark`, `9 landmarks`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(names: Iterable[object], max_count: int = 5) -> str:
    """Format `names` as `a, b and c`, truncated after `max_count`."""
    texts = [str(name) for name in names]
    if len(texts) > max_count:
        texts = [*texts[:max_count], f"{len(texts) - max_count} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
