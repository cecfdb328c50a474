"""Heaps: crowds of cells that are not exact ties, as around the round numbers of a noisy column."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from .._jit import Array
from .._sizes import SMALL_GROUP
from .numbers import Number
from .regressors import Regressors
from .smoothing import Smoothed

BANDWIDTH = 0.3  # in scales; what is coarser is left to the tree
LEAST_JUMP = 1.5  # the factor in the weights; a smaller one misplaces under 0.01 of a sample
JUMP_ERRORS = 5  # standard errors, which noise does not reach at any of a million places


def with_heaps(kind: Number, cells: Array, regressors: Regressors, jumps: Array) -> Number:
    """Return a kind whose transform gives its known cells' heaps room, and keeps some jumps sharp.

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
    has_heaps = len(Smoothed.of(spread, low, high, BANDWIDTH).heap_edges()) > 0
    if not (has_heaps or len(jumps)):
        return kind
    bandwidth = np.clip(regressors.neighbour_deviation(kind), 1e-3, BANDWIDTH)
    smoothed = Smoothed.of(spread, low, high, bandwidth)
    edges = np.add.outer(kind.coordinates(jumps), [-2 * bandwidth, 0, 2 * bandwidth])
    if not len(edges := np.union1d(edges, smoothed.heap_edges() if has_heaps else [])):
        return kind
    return replace(kind, knots=kind.transform.then(smoothed.transform(edges)).saved())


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
