"""An executor that runs pairwise work on a Dask cluster."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from morpho_core.model.errors import MorphoError
from morpho_core.model.version import VERSION

_POLL_INTERVAL_SECONDS = 0.05
_WORKER_CHECK_INTERVAL_SECONDS = 2
_INSTALLATION_ADVICE = f"Install Morpho Workbench {VERSION} on every computer of the cluster."


def parse_scheduler_address(text: str) -> str:
    """Return the address in Dask's form, from what a user typed or pasted.

    >>> parse_scheduler_address(" node7:8786 ")
    'tcp://node7:8786'
    """
    text = text.strip()
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"tcp://{text}")
        is_supported = parts.scheme in ("tcp", "tls") and parts.path in ("", "/")
        if is_supported and parts.hostname and parts.port and len(text.split()) == 1:
            return f"{parts.scheme}://{parts.netloc}"
    raise MorphoError(
        f"“{text}” is not a scheduler's address. Give the one that the scheduler shows when it "
        "starts, such as tcp://node7:8786."
    )


class Cluster(Executor):
    """An executor for a Dask scheduler, which is connected only while it has work.

    Dask reassigns the work of a worker that dies, by default up to three times. Every failure is
    raised as `MorphoError`, with the original exception as its cause.

    Parameters
    ----------
    address : str
        The scheduler's address, such as "tcp://node7:8786".
    timeout : float, default 10
        The seconds to wait for a connection to the scheduler.
    worker_timeout : float, default 120
        The seconds to wait while the scheduler has no workers.
    """

    def __init__(self, address: str, timeout: float = 10, worker_timeout: float = 120) -> None:
        self.address = parse_scheduler_address(address)
        self.timeout = timeout
        self.worker_timeout = worker_timeout
        self._lock = threading.Lock()
        self._calls: dict[Future[Any], Callable[[], Any]] = {}
        self._is_serving = False

    def submit[**P, R](self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        future: Future[R] = Future()
        with self._lock:
            self._calls[future] = partial(fn, *args, **kwargs)
            if not self._is_serving:
                self._is_serving = True
                # On a separate thread, so that a slow network never blocks cancellation.
                threading.Thread(target=self._serve_calls, daemon=True).start()
        return future

    def _serve_calls(self) -> None:
        try:
            with self._connect_client() as client:
                self._relay_calls(client)
        except BaseException as error:
            with self._lock:
                failed_calls, self._calls, self._is_serving = self._calls, {}, False
            for future in failed_calls:
                if future.set_running_or_notify_cancel():
                    future.set_exception(self._translate_client_error(error))

    def _connect_client(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise MorphoError(
                "This installation lacks Dask, so it cannot use a cluster. Leave the scheduler's "
                "address empty, or see “Using a cluster” in the manual."
            ) from None
        return Client(self.address, timeout=self.timeout, set_as_default=False)

    def _relay_calls(self, client: Any) -> None:
        remote_futures: dict[Future[Any], Any] = {}
        check_interval = min(_WORKER_CHECK_INTERVAL_SECONDS, self.worker_timeout)
        last_check_time = last_worker_time = time.monotonic()
        while True:
            with self._lock:
                calls = dict(self._calls)
                if not calls:
                    self._is_serving = False
                    return
            for future, call in calls.items():
                if future.cancelled() or (
                    future in remote_futures and remote_futures[future].done()
                ):
                    # Dropping the remote future releases its task and its result.
                    self._finish_call(future, remote_futures.pop(future, None))
                elif future not in remote_futures:
                    remote_futures[future] = client.submit(
                        _call_with_version_check, VERSION, call, pure=False
                    )
            now = time.monotonic()
            if now - last_check_time > check_interval:
                last_check_time = now
                if client.status != "running":
                    raise ConnectionError(f"the client's status is {client.status}")
                if client.nthreads():
                    last_worker_time = now
                elif now - last_worker_time > self.worker_timeout:
                    raise MorphoError(
                        f"The scheduler at {self.address} has no workers. Start some, and run "
                        "this again."
                    )
            time.sleep(_POLL_INTERVAL_SECONDS)

    def _finish_call(self, future: Future[Any], remote_future: Any) -> None:
        """Copy the outcome to `future`. Only a failure of the connection is raised."""
        result, error = None, None
        if not future.cancelled():
            if remote_future.status == "error":
                error = _translate_task_error(remote_future.exception())
            else:
                result = remote_future.result()
        with self._lock:
            del self._calls[future]
        if future.set_running_or_notify_cancel():
            if error:
                future.set_exception(error)
            else:
                future.set_result(result)

    def _translate_client_error(self, error: BaseException) -> MorphoError:
        """Translate an exception that was raised on this computer."""
        if isinstance(error, MorphoError):
            return error
        if isinstance(error, MemoryError):
            return _wrap_error("This computer ran out of memory. Compare fewer scans.", error)
        # After losing the scheduler, Dask closes the client and cancels its futures.
        is_closed = type(error).__name__.endswith(("CancelledError", "ClosedClientError"))
        if is_closed or isinstance(error, OSError):
            return _wrap_error(
                f"The scheduler at {self.address} does not answer. Check that it is running, or "
                "leave its address empty to work on this computer.",
                error,
            )
        return _wrap_error(
            f"The cluster at {self.address} could not be used ({_format_error(error)}).", error
        )


def _translate_task_error(error: BaseException) -> MorphoError:
    """Translate an exception that the scheduler reported for a task."""
    from distributed import KilledWorker

    if isinstance(error, MorphoError):
        return error
    if isinstance(error, KilledWorker):
        message = (
            f"{error.allowed_failures + 1} workers died on the same work, so Dask gave it up. The "
            "usual cause is too little memory or a time limit: see the workers' logs."
        )
    elif isinstance(error, MemoryError):
        message = "A worker ran out of memory. Give each worker more memory, or fewer threads."
    elif isinstance(error, OSError):
        message = (
            f"A worker could not use a file or another resource ({_format_error(error)}). Check "
            "that computer's permissions and free disk space."
        )
    elif _is_import_failure(error):
        message = (
            f"The cluster could not load the work ({_format_error(error)}). {_INSTALLATION_ADVICE}"
        )
    else:
        message = f"The work failed on a worker ({_format_error(error)})."
    return _wrap_error(message, error)


def _is_import_failure(error: BaseException) -> bool:
    # Dask wraps the scheduler's failure to unpickle a task in a RuntimeError.
    return isinstance(error, ImportError) or "deserializ" in str(error).lower()


def _format_error(error: BaseException) -> str:
    return ": ".join([type(error).__name__, *str(error).splitlines()[:1]])


def _wrap_error(message: str, cause: BaseException) -> MorphoError:
    error = MorphoError(message)
    error.__cause__ = cause
    return error


def _call_with_version_check[R](version: str, call: Callable[[], R]) -> R:
    if version != VERSION:
        raise MorphoError(
            f"A worker has Morpho Workbench {VERSION}, and this computer has {version}. Their "
            "numbers could differ, so install the same version on both."
        )
    return call()
