"""Run jobs through joblib, reproducibly, with one progress bar and a way to stop them all."""

import multiprocessing
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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


_open_blocks: list[None] = []
_kept_limit, _lock = ExitStack(), threading.Lock()


def _limit_blas() -> Callable[[], None]:
    """Set the limit, and return the function that lifts it."""
    (stack := ExitStack()).enter_context(_thread_pools().limit(limits=1, user_api="blas"))
    return stack.close


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS within a block: its threads would oversubscribe, and change the rounding.

    But for MKL's, the setting belongs to the whole process, so only the first block to open sets
    it. Only the thread that set it can restore it. So if that block is not the last to close, a
    thread of its own keeps the limit for the others.
    """
    with _lock:
        restore = None if _open_blocks else _limit_blas()
        _open_blocks.append(None)
    try:
        with _thread_pools().select(internal_api="mkl").limit(limits=1):
            yield
    finally:
        with _lock:
            _open_blocks.pop()
            if restore:
                restore()
            if restore and _open_blocks:
                keeper = _kept_limit.enter_context(ThreadPoolExecutor(1))
                _kept_limit.callback(keeper.submit, keeper.submit(_limit_blas).result())
            if not _open_blocks:
                _kept_limit.close()


def _preference(prefer_threads: bool) -> tuple[str | None, int | None]:
    """Return the kind of worker to ask joblib for, and the `n_jobs` that the user configured."""
    with parallel_config() as configured:
        prefer, n_jobs = configured["prefer"], configured["n_jobs"]
    # A worker of `multiprocessing` may start no processes.
    wants_threads = prefer_threads or multiprocessing.current_process().daemon
    ours = "threads" if wants_threads else None
    return prefer if isinstance(prefer, str) else ours, n_jobs if isinstance(n_jobs, int) else None


def n_workers(n_jobs: int | None, prefer_threads: bool = True) -> int:
    """Return how many jobs `run_jobs` would run at once."""
    prefer, configured = _preference(prefer_threads)
    if prefer != "threads":
        return effective_n_jobs(n_jobs)
    with parallel_config(prefer=prefer):  # which would by itself drop the configured number
        return effective_n_jobs(configured if n_jobs is None else n_jobs)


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
    size = n_workers(n_jobs, prefer_threads) if len(jobs) > 1 else 1
    try:
        pool = Parallel(size, prefer=_preference(prefer_threads)[0])
        with one_blas_thread():  # for threads; a worker in another process sets its own
            results = pool(delayed(_run)(function, job, monitor) for job in jobs)
        if bar is not None:
            monitor.advance(bar.total - bar.n)
        return results
    finally:
        monitor.cancelled = True
