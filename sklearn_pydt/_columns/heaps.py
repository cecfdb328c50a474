"""Heaps: crowds of cells that are not exact ties, as around the round numbers of a noisy column."""

from dataclasses import replace

import numpy as np

from .._jit import Array
from .numbers import Number
from .regressors import Regressors
from .smoothing import Smoothed

BANDWIDTH = 0.3  # in scales; what is coarser is left to the tree


def with_heaps(kind: Number, cells: Array, regressors: Regressors) -> Number:
    """Return a kind whose transform gives its known cells' heaps room.

    Tight clusters also make heaps, and must stay as they are. So the bandwidth is at most the
    column's deviation among rows that are alike in the other columns.
    """
    lower, upper = np.hstack(kind.intervals(cells)).T
    is_finite = np.isfinite(upper - lower)
    spread = np.sort(np.random.default_rng(0).uniform(lower[is_finite], upper[is_finite]))
    if len(spread) < 4 or not spread[0] < spread[-1]:
        return kind
    margin = np.median(np.diff(spread))
    low, high = spread[0] - margin, spread[-1] + margin
    if not len(Smoothed.of(spread, low, high, BANDWIDTH).heap_edges()):
        return kind
    bandwidth = np.clip(regressors.neighbour_deviation(kind), 1e-3, BANDWIDTH)
    smoothed = Smoothed.of(spread, low, high, bandwidth)
    if not len(edges := smoothed.heap_edges()):
        return kind
    return replace(kind, knots=kind.transform.then(smoothed.transform(edges)).saved())
