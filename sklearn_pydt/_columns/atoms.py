"""Atoms: the values that a column holds more often than chance explains.

Zeros, caps, round numbers and the prices of a list are all atoms. A tree cannot follow such spikes,
as its covariance has one shape at every scale. So a column's map gives each atom a stretch of the
coordinate, in proportion to its share. Everything here is in standardised units.
"""

import math

import numpy as np
from scipy.special import pdtrc, softmax

from .._jit import Array

CHANCE = 0.01  # what is less likely than this, of a tie or of a copied row, is no accident
FEWEST_CELLS = 5  # of an atom; with fewer, each subject that is measured again would make some
NEIGHBOURHOOD = 0.1  # the values so near tell how often chance would give one
N_PASSES = 8  # each takes the atoms that were found out of their neighbours' counts
N_KNOTS = 32  # of the distribution of the cells that are not atoms
KERNEL = np.arange(-12, 13) / 3  # where a normal is taken, in its deviations


def excess_counts(values: Array, widths: Array, counts: Array) -> Array:
    """Return how many cells each distinct value has beyond chance, or 0 if it is no atom.

    Chance is a Poisson count, given that it is not 0, whose mean is that of the steps nearby.
    """
    excess, tied = np.zeros(len(values)), np.flatnonzero(counts >= FEWEST_CELLS)
    n_steps = np.maximum(NEIGHBOURHOOD // widths[tied], 1)  # to each side
    reach = (n_steps + 0.5) * widths[tied]
    start, stop = np.searchsorted(values, [values[tied] - reach, values[tied] + reach])
    for _ in range(N_PASSES if len(tied) else 0):
        reached = np.r_[0, (counts - excess).cumsum()]
        mean = (reached[stop] - reached[start]) / (2 * n_steps + 1)
        is_atom = pdtrc(counts[tied] - 1, mean) <= CHANCE * -np.expm1(-mean)
        excess[tied] = np.where(is_atom, counts[tied] - mean, 0.0)
    return excess


def stretching(values: Array, counts: Array, excess: Array, steps: Array) -> tuple[Array, float]:
    """Return the (2, K) corners of the map ``G^-1(F(x))``, and the variance that it adds.

    F is the column's distribution, with each atom's excess spread over its (low, high) step. G has
    it spread by a normal instead, whose peak is that of a standard normal for the largest atom.
    Away from the atoms F = G, and the map is the identity.
    """
    is_atom, n = excess > 0, counts.sum()
    blur = max(math.sqrt(2 * math.pi) * excess.max() / n, np.diff(steps).max())
    spacing = blur * (KERNEL[1] - KERNEL[0])
    places = np.rint(values[is_atom] / spacing)[:, None] + np.arange(len(KERNEL)) - len(KERNEL) // 2
    places, place = np.unique(places, return_inverse=True)
    masses = np.bincount(
        place.ravel(), np.outer(excess[is_atom], softmax(-(KERNEL**2) / 2)).ravel()
    )
    blurred = spacing * np.add.outer(places, [-0.5, 0.5])

    rest, knots = counts - excess, slice(None, None, 1 + len(values) // N_KNOTS)
    x = np.unique(np.r_[steps.ravel(), blurred.ravel(), values[knots].clip(*blurred.flat[[0, -1]])])
    common = np.interp(x, values[knots], (rest.cumsum() - rest / 2)[knots])
    common += 0.5 * (x - x[0]) / (x[-1] - x[0])  # half a cell, so that no value is ruled out
    sharp, smooth = (
        common + _reached(x, steps, excess[is_atom]),
        common + _reached(x, blurred, masses),
    )
    levels = np.union1d(sharp, smooth)
    corners = np.array([np.interp(levels, sharp, x), np.interp(levels, smooth, x)])
    # Rounding errors must not flatten a piece, or make one upright.
    is_apart = (np.diff(corners) > 16 * np.spacing(1 + np.abs(corners[:, 1:]))).all(axis=0)
    corners = np.c_[[x[0]] * 2, corners[:, 1:][:, is_apart][:, :-1], [x[-1]] * 2]
    return corners, blur**2 * excess.sum() / n


def _reached(x: Array, intervals: Array, masses: Array) -> Array:
    """Return the mass below each x, where each of some ascending intervals holds its own evenly."""
    reached = masses.cumsum()
    return np.interp(x, intervals.ravel(), np.c_[reached - masses, reached].ravel())
