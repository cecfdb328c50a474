"""Run jobs through joblib, reproducibly, with one progress bar and a way to stop them all."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

_Result = TypeVar("_Result")


class Monitor:
    """Carries progress from a job to its caller, and cancellation back.

    A pickled copy, as in another process, does neither.
    """

    def __init__(self, bar: Any = None) -> None:
        self.bar = bar
        self.cancelled = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Monitor, ()

    def check_cancelled(self) -> None:
        """Stop the job if the caller has left. Ctrl-C itself reaches only the main thread."""
        if self.cancelled:
            raise KeyboardInterrupt

    def advance(self, work: int) -> None:
        """Report progress."""
        if self.bar is not None:
            with self.bar.get_lock():
                self.bar.update(work)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # an entry for each open block; the first holds the original setting


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS within a block: its threads would oversubscribe, and change the rounding.

    The setting belongs to the whole process, so only the last block to close restores it.
    """
    with _blas_lock:
        limit = _thread_pools().limit(limits=1, user_api="blas")
        _blas_limits.append(limit)
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


def _run(function: Callable[..., _Result], arguments: tuple, monitor: Monitor) -> _Result:
    with one_blas_thread():
        return function(*arguments, monitor)


def _progress_bar(total_work: int) -> Any:
    from tqdm.auto import tqdm  # importing it warns in a notebook without ipywidgets

    return tqdm(total=total_work, desc="PYDT", bar_format="{l_bar}{bar}| {elapsed}<{remaining}")


def run_jobs(
    function: Callable[..., _Result],
    jobs: Sequence[tuple],
    n_jobs: int | None,
    total_work: int | None = None,
    *,
    prefer_threads: bool = True,
) -> list[_Result]:
    """Return ``function(*job, monitor)`` for each job, with a bar if `total_work` is given.

    The function and the jobs must pickle, as the user's joblib configuration has the last word.
    """
    monitor = Monitor(_progress_bar(total_work) if total_work else None)
    # Given None and a preference for threads, joblib would ignore a configured n_jobs.
    n_workers = effective_n_jobs(n_jobs) if len(jobs) > 1 else 1
    try:
        pool = Parallel(n_workers, prefer="threads" if prefer_threads else None)
        results = pool(delayed(_run)(function, job, monitor) for job in jobs)
        if monitor.bar is not None:
            monitor.advance(monitor.bar.total - monitor.bar.n)
        return results
    finally:
        monitor.cancelled = True
        if monitor.bar is not None:
            monitor.bar.close()
