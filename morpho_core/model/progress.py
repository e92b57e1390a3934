"""How a long computation reports progress and detects cancellation."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from .errors import Cancelled


@dataclass(frozen=True)
class Progress:
    """Progress reporting and cancellation for an analysis, which calls it with the fraction done.

    Parameters
    ----------
    report : callable, optional
        Receives the overall fraction done and a message, at least every half second.
    cancelled : callable, optional
        When it returns true, the analysis raises `Cancelled`.
    start, end : float, optional
        The range of the overall fraction that this step covers. By default 0 to 1.
    """

    report: Callable[[float, str], None] = lambda fraction, message: None
    cancelled: Callable[[], bool] = lambda: False
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction: float, message: str = "") -> None:
        self.check_cancelled()
        self.report(self._scale_fraction(fraction), message)

    def check_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled

    def create_subrange(self, start: float, end: float) -> Progress:
        """Return the progress of a step that covers the fractions `start` to `end` of this one."""
        return replace(self, start=self._scale_fraction(start), end=self._scale_fraction(end))

    def track_items[T](self, items: Collection[T], message: str = "") -> Iterator[T]:
        for index, item in enumerate(items):
            self(index / len(items), message)
            yield item

    def _scale_fraction(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Progress()
