"""Heaps: crowds of cells that are not exact ties, as around the round numbers of a noisy column."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._jit import Array
from .._sizes import SMALL_GROUP
from .numbers import Number
from .regressors import Regressors
from .smoothing import Smoothed

BANDWIDTH = 0.3  # in scales; what is coarser is left to the tree
JUMP_BANDWIDTH = 0.6  # likewise; a tree would blur a steeper slope again
LEAST_JUMP = 1.5  # the factor in the weights; a smaller one is left to the tree
JUMP_ERRORS = 5  # standard errors, as every place in a column is tried


def with_heaps(kind: Number, cells: Array, regressors: Regressors) -> Number:
    """Return a kind whose transform gives its known cells' heaps room.

    Tight clusters also make heaps, and must stay as they are. So the bandwidth is at most the
    column's deviation among rows that are alike in the other columns.
    """
    smooth = _smoother(kind, cells)
    if not (smooth and len(smooth(BANDWIDTH).heap_edges())):
        return kind
    smoothed = smooth(np.clip(regressors.neighbour_deviation(kind), 1e-3, BANDWIDTH))
    if not len(edges := smoothed.heap_edges()):
        return kind
    return replace(kind, knots=kind.transform.then(smoothed.transform(edges)).saved())


def with_jumps(kind: Number, cells: Array, deviation: float, jumps: Array) -> Number:
    """Return a kind whose transform keeps some jumps of the density, which a tree would blur.

    The bandwidth is at most the column's `deviation` given the others, or it would bend a line.
    """
    if not (len(jumps) and (smooth := _smoother(kind, cells))):
        return kind
    bandwidth = np.clip(deviation / kind.unit, 1e-3, JUMP_BANDWIDTH)
    edges = np.unique(np.add.outer(kind.coordinates(jumps), bandwidth * np.arange(-2, 3)))
    return replace(kind, knots=kind.transform.then(smooth(bandwidth).transform(edges)).saved())


def _smoother(kind: Number, cells: Array) -> Callable[[float], Smoothed] | None:
    """Return the cells' smoothed distribution as a function of the bandwidth, if they have one."""
    lower, upper = np.hstack(kind.intervals(cells)).T
    is_finite = np.isfinite(upper - lower)
    spread = np.sort(np.random.default_rng(0).uniform(lower[is_finite], upper[is_finite]))
    if len(spread) < 4 or not spread[0] < spread[-1]:
        return None
    margin = np.median(np.diff(spread))
    return partial(Smoothed.of, spread, spread[0] - margin, spread[-1] + margin)


def weight_jumps(cells: Array, weights: Array) -> Array:
    """Return the values at which the rows' mean weight jumps, as between a survey's age bands.

    The weighted density jumps there too, which the thinned rows alone are too few to show.
    """
    rows = np.flatnonzero(~np.isnan(cells) & (weights > 0))
    if len(rows) < 2 * SMALL_GROUP or not np.ptp(weights[rows]):
        return np.empty(0)
    rows, k = rows[np.argsort(cells[rows])], max(SMALL_GROUP, len(rows) // 50)
    values, own = cells[rows], weights[rows] / weights.max()
    cuts = np.arange(k, len(rows) - k + 1)
    # Differences of neighbours measure the noise, whatever the trend.
    totals = np.vstack([[0, 0], np.c_[own, np.diff(own, prepend=own[0]) ** 2 / 2].cumsum(axis=0)])
    below, above = (totals[cuts] - totals[cuts - k]).T, (totals[cuts + k] - totals[cuts]).T
    change = np.abs(above[0] - below[0]) * (values[cuts - 1] < values[cuts])
    least = np.maximum(
        (LEAST_JUMP - 1) * np.minimum(above[0], below[0]).clip(1),
        JUMP_ERRORS * np.sqrt(above[1] + below[1]),
    )
    cuts = cuts[(change > least) & (change == maximum_filter1d(change, 2 * k))]
    return (values[cuts - 1] + values[cuts]) / 2
