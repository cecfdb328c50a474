"""Time a call, weigh its memory, and print comparisons. Needs fork, and so Linux or macOS."""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

Figures = dict[str, float]
Method = Callable[..., Figures]


def compare(title: str, methods: dict[str, Method], cases: list[tuple[str, tuple]]) -> None:
    """Print a table for each figure: cases down, methods across. Cases of one name are averaged."""
    records = pd.DataFrame(
        {"case": case, "method": method} | measured(call, *arguments)
        for case, arguments in cases
        for method, call in methods.items()
    )
    for figure in records.columns[2:]:
        table = records.pivot_table(figure, "case", "method", sort=False)
        table.loc["mean"] = table.mean()
        print(f"\n{title}: {figure}\n{table.round(3).to_string()}", flush=True)


def timed(call: Callable, *arguments: object, **options: object) -> tuple[Any, float]:
    """Return a call's result and its CPU seconds."""
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def measured(call: Method, *arguments: object) -> Figures:
    """Add the CPU seconds and the peak MiB to a call's figures, in a child with one thread.

    A call that reports its own "seconds", to leave out the time of judging it, keeps them.
    """

    def child(pipe: Connection) -> None:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            memory = _peak_mib()
            figures, seconds = timed(call, *arguments)
        figures.setdefault("seconds", seconds)
        pipe.send(figures | {"MiB": _peak_mib() - memory})

    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    process = context.Process(target=child, args=(sending,))
    process.start()
    sending.close()
    figures = receiving.recv()
    process.join()
    return figures


def _peak_mib() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def purity(merges: np.ndarray, labels: np.ndarray) -> float:
    """Return the dendrogram purity of Heller and Ghahramani (2005).

    Take two rows of one class, and the smallest cluster that holds both. This is the expected
    share of that cluster which is of their class.
    """
    tallies = list(np.eye(labels.max() + 1)[labels])
    weighted = n_pairs = 0.0
    for left, right in merges[:, :2].astype(int):
        pairs, merged = tallies[left] * tallies[right], tallies[left] + tallies[right]
        weighted += pairs @ merged / merged.sum()
        n_pairs += pairs.sum()
        tallies.append(merged)
    return weighted / n_pairs
