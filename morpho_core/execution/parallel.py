"""Running independent pieces of work on all cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import Any

from morpho_core.model.progress import SILENT, Progress

CORE_COUNT = os.cpu_count() or 1
_MAX_PENDING = 256
_CANCEL_POLL_SECONDS = 0.1

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_user_count = 0


@cache
def _get_thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread: more slow small matrices, and contend with the thread pool."""
    global _blas_user_count
    with _blas_lock:
        if _blas_user_count == 0:
            _blas_limit.enter_context(_get_thread_pools().limit(limits=1, user_api="blas"))
        _blas_user_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_user_count -= 1
            if _blas_user_count == 0:
                _blas_limit.close()


def map_in_parallel[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    progress: Progress = SILENT,
    message: str = "",
    executor: Executor | None = None,
    on_result: Callable[[T, R], object] = lambda item, result: None,
) -> list[R]:
    """Return `function` of each item, in order, computed on threads or on `executor`.

    `on_result` is called on this thread as each finishes, so a cancelled run keeps its work.
    """
    results: dict[int, R] = {}
    pending: dict[Future[R], int] = {}
    unsubmitted = enumerate(items)
    with ExitStack() as stack:
        stack.enter_context(limit_blas_threads())
        pool = executor or stack.enter_context(ThreadPoolExecutor(CORE_COUNT))
        # Waiting costs time for each pending future, so threads are fed only a few at once.
        max_pending = _MAX_PENDING if executor else 4 * CORE_COUNT
        try:
            while len(results) < len(items):
                progress(len(results) / len(items), message)
                for index, item in islice(unsubmitted, max_pending - len(pending)):
                    pending[pool.submit(function, item)] = index
                for future in wait(pending, _CANCEL_POLL_SECONDS, FIRST_COMPLETED).done:
                    index = pending.pop(future)
                    results[index] = future.result()
                    on_result(items[index], results[index])
        finally:
            for future in pending:
                future.cancel()
    return [results[index] for index in range(len(items))]
