"""The sample orientation that applies to the figure or scene that this thread is drawing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from morpho_core.model.arrays import FloatArray
from morpho_core.model.orientation import Anatomy

type AxesFinder = Callable[[Anatomy], FloatArray | None]

_find_axes: ContextVar[AxesFinder | None] = ContextVar("find_axes", default=None)


@contextmanager
def use_axes_finder(find_axes: AxesFinder | None) -> Iterator[None]:
    token = _find_axes.set(find_axes)
    try:
        yield
    finally:
        _find_axes.reset(token)


def find_active_axes(anatomy: Anatomy) -> FloatArray | None:
    """Return the left, back and top of `anatomy`, or `None` if no orientation applies to it."""
    find_axes = _find_axes.get()
    return find_axes(anatomy) if find_axes and anatomy.landmarks.shape[1] == 3 else None
