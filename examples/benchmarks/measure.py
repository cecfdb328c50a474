"""Time a call, weigh its memory, and score a hierarchy. Needs fork, and so Linux or macOS."""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np
from threadpoolctl import threadpool_limits

Figures = dict[str, float]


def measured(call: Callable[..., Figures], *arguments: object) -> Figures:
    """Add the seconds and the peak MiB to a call's figures, in a child with one thread."""

    def child(pipe: Connection) -> None:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            memory, start = _peak_mib(), time.perf_counter()
            figures = call(*arguments)
        pipe.send(figures | {"seconds": time.perf_counter() - start, "MiB": _peak_mib() - memory})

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
