"""Stretch a column where its cells crowd: at its atoms, and at heaps that are not exact ties.

A tree cannot follow such spikes, as its covariance has one shape at every scale. So the column's
distribution F is mapped to a blurred copy G of itself, and the Jacobian puts the spikes back.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import digamma

from .._jit import Array
from .atoms import DETAIL

HEAP_BLUR = 0.3  # in scales
LEAST_GAIN = 0.1  # nats a row, that heaps must be worth
N_CANDIDATES = 150  # edges of each kind


class Blurred(NamedTuple):
    """A column's standardised, jittered and sorted cells, and their blurred distribution G."""

    cells: Array
    grid: Array
    reached: Array  # the blurred cells below each point of the grid
    floor: Array  # likewise for one more cell, so that no value is ruled out

    @classmethod
    def of(cls, cells: Array, blur: float) -> "Blurred":
        """Blur by a normal, in six bins a deviation. A gap that it does not reach is one bin."""
        places = np.unique(np.rint(6 * cells / blur))
        grid = blur / 6 * np.unique(np.add.outer(places, np.arange(-27, 28)))
        counts = gaussian_filter1d(np.diff(np.searchsorted(cells, grid)).astype(float), 6)
        return cls(cells, grid, np.r_[0, counts.cumsum()], np.linspace(0, 1, len(grid)))

    def stretch(self, edges: Array) -> Array:
        """Return the (2, K) corners of ``G^-1(F(x))``.

        F is the histogram that breaks at the edges, and has the shape of G inside each bin. It also
        breaks in every gap, so that a wild value moves no other.
        """
        cells, grid, reached, floor = self
        smooth, is_gap = reached + floor, np.diff(reached) == 0
        edges = np.unique(np.r_[edges, grid[:-1][is_gap], grid[1:][is_gap], grid[[0, -1]]])
        sharp = np.searchsorted(cells, edges, "right") + np.interp(edges, grid, floor)
        below = np.interp(edges, grid, smooth)
        levels = np.union1d(np.interp(smooth, below, sharp), np.r_[sharp, smooth])
        corners = np.interp([np.interp(levels, sharp, below), levels], smooth, grid)
        # Rounding errors must not flatten a piece, or make one upright.
        is_apart = (np.diff(corners) > 16 * np.spacing(1 + np.abs(corners[:, 1:]))).all(axis=0)
        return np.c_[grid[[0, 0]], corners[:, 1:][:, is_apart][:, :-1], grid[[-1, -1]]]


def stretch_at_atoms(cells: Array, steps: Array, excess: float) -> tuple[Array, float]:
    """Return the corners for the atoms' (low, high) steps, and the blur that they take.

    The largest excess of cells is to peak no higher than a standard normal.
    """
    blur = max(DETAIL, math.sqrt(2 * math.pi) * excess / len(cells))
    return Blurred.of(cells, blur).stretch(steps.ravel()), blur


def stretches_at_heaps(standard: Array) -> dict[int, tuple[Array, float]]:
    """Return the corners for each heaped column, and the nats a row that describing them takes.

    Tight clusters also make heaps, and must stay as they are. So these are only proposals.
    """
    proposals = {}
    for column, cells in enumerate(standard.T):
        if (n := len(cells := np.sort(cells[~np.isnan(cells)]))) > 1:
            _, grid, reached, floor = blurred = Blurred.of(cells, HEAP_BLUR)
            edges = cells[_heap_edges(np.interp(cells, grid, reached + floor) / (n + 1))]
            if len(edges):
                proposals[column] = blurred.stretch(edges), len(edges) * math.log(n) / n
    return proposals


def _heap_edges(uniform: Array) -> Array:
    """Return the sorted values at which their best penalised histogram breaks, if they are uneven.

    Dynamic programming over even quantiles and the two ends of the widest spacings.
    """
    n, uniform = len(uniform) + 1, np.r_[0, uniform, 1]
    spacings = n * (uniform[3:] - uniform[:-3]) + 1e-9
    # The spacings estimate the divergence from the uniform distribution.
    if digamma(3) - np.log(spacings).mean() < LEAST_GAIN + 2 / math.sqrt(n):
        return np.empty(0, np.intp)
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
    return cuts[chosen[:-1]] - 1
