"""Run jobs through joblib, reproducibly, with one progress bar and a way to stop them all."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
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


_blas_is_limited = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS within a block: its threads would oversubscribe, and change the rounding.

    But for MKL's, the setting belongs to the whole process, so only the first block to open touches
    it. A second one would take the first's limit for the original, and restore that.
    """
    with ExitStack() as stack:
        stack.enter_context(_thread_pools().select(internal_api="mkl").limit(limits=1))
        if _blas_is_limited.acquire(blocking=False):
            stack.callback(_blas_is_limited.release)
            stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


def _run(function: Callable[..., _Result], arguments: tuple, monitor: Monitor) -> _Result:
    with one_blas_thread():
        return function(*arguments, monitor)


@contextmanager
def progress_bar(verbose: int) -> Iterator[Any]:
    """Yield a bar for `run_jobs` to add work to, or None."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm  # importing it warns in a notebook without ipywidgets

    style = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=0, desc="PYDT", bar_format=style) as bar:
        yield bar


def run_jobs(
    function: Callable[..., _Result],
    jobs: Sequence[tuple],
    n_jobs: int | None,
    bar: Any = None,
    work: int = 0,
    *,
    prefer_threads: bool = True,
) -> list[_Result]:
    """Return ``function(*job, monitor)`` for each job, and add their `work` to any bar.

    The function and the jobs must pickle, as the user's joblib configuration has the last word.
    """
    monitor = Monitor(bar)
    if bar is not None:
        bar.total += work
    # Given None and a preference for threads, joblib would ignore a configured n_jobs.
    n_workers = effective_n_jobs(n_jobs) if len(jobs) > 1 else 1
    with parallel_config() as configured:
        is_ours = prefer_threads and configured["prefer"] != "processes"
    try:
        pool = Parallel(n_workers, prefer="threads") if is_ours else Parallel(n_workers)
        with one_blas_thread():  # for threads; a worker in another process sets its own
            results = pool(delayed(_run)(function, job, monitor) for job in jobs)
        if bar is not None:
            monitor.advance(bar.total - bar.n)
        return results
    finally:
        monitor.cancelled = True
