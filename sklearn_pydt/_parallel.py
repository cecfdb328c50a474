"""Run jobs through joblib, reproducibly, with one progress bar and a way to stop them all."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

_Result = TypeVar("_Result")


class Monitor:
    """A job's line to its caller. It goes dead when pickled, as for a worker in another process."""

    def __init__(self, bar: tqdm | None = None) -> None:
        self.bar = bar
        self.abandoned = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Monitor, ()

    def pulse(self) -> None:
        """Stop the job if the caller has left. Ctrl-C itself reaches only the main thread."""
        if self.abandoned:
            raise KeyboardInterrupt

    def advance(self, work: int) -> None:
        """Report progress."""
        if self.bar is not None:
            with self.bar.get_lock():
                self.bar.update(work)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Limit BLAS within a block: its threads would oversubscribe, and change the rounding."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _run(function: Callable[..., _Result], arguments: tuple, monitor: Monitor) -> _Result:
    with one_blas_thread():
        return function(*arguments, monitor)


def run_jobs(
    function: Callable[..., _Result],
    jobs: Sequence[tuple],
    n_jobs: int | None,
    total_work: int | None = None,
    prefer: str = "threads",
) -> list[_Result]:
    """Return ``function(*job, monitor)`` for each job, with a bar if `total_work` is given."""
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    monitor = Monitor(
        tqdm(total=total_work, desc="PYDT", bar_format=layout) if total_work else None
    )
    try:
        # The outer limit keeps one thread from lifting it under another as it finishes.
        with one_blas_thread():
            pool = Parallel(n_jobs if len(jobs) > 1 else 1, prefer=prefer)
            results = pool(delayed(_run)(function, job, monitor) for job in jobs)
        if monitor.bar is not None:
            monitor.advance(monitor.bar.total - monitor.bar.n)
        return results
    finally:
        monitor.abandoned = True
        if monitor.bar is not None:
            monitor.bar.close()
