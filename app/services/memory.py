"""Recognising the exceptions that mean that memory ran out."""

import errno

OUT_OF_MEMORY_MESSAGE = (
    "The computer ran out of memory. Close other programs, or use fewer specimens or smaller scans."
)

# The messages with which CPython and the dynamic loaders report a failed allocation.
_ALLOCATION_FAILURES = (
    "can't start new thread",
    "failed to map segment from shared object",
    "Cannot allocate memory",
    "paging file is too small",
)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether `error`, or the exception that it was raised from, is a failed allocation."""
    match error:
        case None:
            return False
        case MemoryError() | OSError(errno=errno.ENOMEM):
            return True
        case BaseExceptionGroup():
            return any(map(is_out_of_memory, error.exceptions))
        case ImportError() | OSError() | RuntimeError() if any(
            message in str(error) for message in _ALLOCATION_FAILURES
        ):
            return True
        case _:
            return is_out_of_memory(error.__cause__)
