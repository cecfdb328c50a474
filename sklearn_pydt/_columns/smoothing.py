"""The transform that gives crowded cells room: G^-1(F(x)), with G a smoothed copy of F.

A tree cannot follow a spike in one column, as its covariance has one shape at every scale. So the
transform takes the spike out, and its Jacobian puts it back. The units here are standardised.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import digamma

from .._jit import Array
from .piecewise import Piecewise

BINS = 6  # to a bandwidth
LEAST_GAIN = 0.1  # nats a row, that heaps must be worth
N_CANDIDATES = 150  # edges of each kind


class Smoothed(NamedTuple):
    """Sorted cells, and the distribution function G of their Gaussian kernel density estimate."""

    cells: Array
    grid: Array
    reached: Array  # the smoothed cells below each point of the grid
    floor: Array  # likewise for one more cell, so that no value is ruled out

    @classmethod
    def of(cls, cells: Array, low: float, high: float, bandwidth: float) -> "Smoothed":
        """Smooth within a range, reflecting at its ends. What no kernel reaches is one bin."""
        width = min(bandwidth, high - low) / BINS
        places = np.unique(np.rint(cells / width))
        grid = width * np.unique(np.add.outer(places, np.arange(-4 * BINS - 1, 4 * BINS + 2)))
        grid = np.r_[low, grid[(grid > low + width / 2) & (grid < high - width / 2)], high]
        counts = np.diff(np.searchsorted(cells, grid[1:-1]), prepend=0, append=len(cells))
        reached = np.r_[0, gaussian_filter1d(counts.astype(float), BINS).cumsum()]
        return cls(cells, grid, reached, np.linspace(0, 1, len(grid)))

    def transform(self, edges: Array) -> Piecewise:
        """Return the function that equals ``G^-1(F(x))`` at some edges and at the range's ends."""
        cells, grid, reached, floor = self
        inner = edges[(edges > grid[0]) & (edges < grid[-1])]
        ranks = np.searchsorted(cells, inner) + np.interp(inner, grid, floor)
        after = np.interp(ranks, reached + floor, grid)
        return Piecewise.through(np.r_[grid[0], inner, grid[-1]], np.r_[grid[0], after, grid[-1]])

    def heap_edges(self) -> Array:
        """Return the breaks of the best penalised histogram, if the cells lie far from G.

        Dynamic programming over even quantiles and the two ends of the widest spacings.
        """
        cells, n = self.cells, len(self.cells) + 1
        uniform = np.r_[0, np.interp(cells, self.grid, self.reached + self.floor) / n, 1]
        spacings = n * (uniform[3:] - uniform[:-3]) + 1e-9
        # The spacings estimate the divergence from the uniform distribution.
        if digamma(3) - np.log(spacings).mean() < LEAST_GAIN + 2 / math.sqrt(n):
            return np.empty(0)
        widest = np.argsort(np.diff(uniform))[-N_CANDIDATES:]
        cuts = np.unique(np.r_[np.linspace(0, n, N_CANDIDATES).astype(np.intp), widest, widest + 1])
        best, previous = np.zeros(len(cuts)), np.zeros(len(cuts), dtype=np.intp)
        count, width = cuts[:, None] - cuts, uniform[cuts, None] - uniform[cuts]
        block_fit = count * np.log(count.clip(1) / (np.abs(width) + 1e-9)) - math.log(n)
        for end in range(1, len(cuts)):
            fit = best[:end] + block_fit[end, :end]
            previous[end], best[end] = fit.argmax(), fit.max()
        chosen = [previous[-1]]
        while chosen[-1] > 0:
            chosen.append(previous[chosen[-1]])
        return np.sort(cells[cuts[chosen[:-1]] - 1])
