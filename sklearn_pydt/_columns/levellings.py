"""Level the heaps in a column: a pile of zeros, a cap, or a liking for round numbers.

Such detail belongs to one column, and a tree, whose covariance has one shape at every scale, cannot
follow it. A levelling is the increasing map that takes the column's distribution to a blurred copy
of itself. Its Jacobian then puts the heaps back into the density.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import digamma

from .._jit import Array

BLURS = (0.1, 0.3)  # in standardised units
GRID = np.linspace(-12, 12, 961)
LEAST_GAIN = 0.1  # nats a row
MAX_ROWS = 50_000  # that shape a warp's basis and levellings; more would change neither
N_CANDIDATES = 150  # edges of each kind
FLOOR = 0.02  # share of the density that stays smooth, so that no value is ruled out


class Levelling(NamedTuple):
    """A candidate map for one column."""

    column: int
    points: Array  # (2, K): the corners of a piecewise linear map, the identity at both ends
    cost: float  # nats a row that describing it takes


def propose_levellings(standard: Array) -> list[Levelling]:
    """Return maps for those columns whose fine histogram clearly beats a blurred one."""
    proposals = []
    for column, values in enumerate(standard.T):
        values = np.sort(values[np.abs(values) < GRID[-1]])
        for blur in BLURS if len(values) >= 50 else ():
            smooth = _smooth_distribution(values, blur)
            uniform = np.r_[0, np.interp(values, GRID, smooth), 1]
            if _unevenness(uniform) > LEAST_GAIN + 2 / math.sqrt(len(values)):
                edges, penalty = _blocks(uniform)
                points = _matching(smooth, uniform[edges], edges / edges[-1])
                proposals.append(Levelling(column, points, penalty / len(values)))
    return proposals


def _smooth_distribution(values: Array, blur: float) -> Array:
    """Return a strictly increasing, blurred distribution function on the grid."""
    counts = np.histogram(values, GRID)[0].astype(float)
    density = gaussian_filter1d(counts, blur / (GRID[1] - GRID[0])) + 1e-5
    return np.r_[0, density.cumsum() / density.sum()]


def _unevenness(uniform: Array) -> float:
    """Estimate the divergence of sorted values from the uniform distribution, by their spacings."""
    spacing = (uniform[3:] - uniform[:-3]) * len(uniform)
    return float(digamma(3) - np.log(spacing + 1e-9).mean())


def _blocks(uniform: Array) -> tuple[Array, float]:
    """Return the positions at which the best penalised histogram breaks, and its penalty.

    Dynamic programming over even quantiles and the two ends of the widest spacings.
    """
    n = len(uniform) - 1
    widest = np.argsort(np.diff(uniform))[-N_CANDIDATES:]
    even = np.linspace(0, n, N_CANDIDATES).round().astype(np.intp)
    cuts = np.unique(np.r_[even, widest, widest + 1])
    penalty = math.log(n)
    best, previous = np.zeros(len(cuts)), np.zeros(len(cuts), dtype=np.intp)
    count, width = cuts[:, None] - cuts, uniform[cuts, None] - uniform[cuts]
    block_fit = count * np.log(count.clip(1) / (np.abs(width) + 1e-9)) - penalty
    for end in range(1, len(cuts)):
        fit = best[:end] + block_fit[end, :end]
        previous[end] = start = fit.argmax()
        best[end] = fit[start]
    chosen = [len(cuts) - 1]
    while chosen[-1] > 0:
        chosen.append(previous[chosen[-1]])
    return cuts[chosen[::-1]], penalty * (len(chosen) - 2)


def _matching(smooth: Array, edges: Array, reached: Array) -> Array:
    """Return the corners of ``smooth^-1(histogram(smooth(x)))``."""
    before = np.unique(np.r_[GRID, np.interp(edges, smooth, GRID)].round(12))
    level = np.interp(before, GRID, smooth)
    after = np.interp((1 - FLOOR) * np.interp(level, edges, reached) + FLOOR * level, smooth, GRID)
    after[[0, -1]] = GRID[[0, -1]]
    return np.array([before, after + 1e-6 * (before - after)])  # rounding must not flatten a piece
