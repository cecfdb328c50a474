"""Atoms: the values that a column holds more often than chance explains.

Zeros, caps, round numbers and the prices of a list are all atoms. The units here are standardised.
"""

import numpy as np
from scipy.special import pdtrc

from .._jit import Array
from .._sizes import FEWEST_ROWS

CHANCE = 0.01  # what is less likely than this, of a tie or of a copied row, is no accident
DETAIL = 0.1  # in scales; what is finer is left to a column's map, and what is coarser to the tree
N_PASSES = 8  # each takes the atoms that were found out of their neighbours' counts


def steps_of(values: Array, widths: Array) -> Array:
    """Return the (low, high) step around each sorted value, cut short where two would overlap."""
    middles = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]
    return (values + np.outer([-0.5, 0.5], widths)).clip(middles[:-1], middles[1:]).T


def excess_counts(values: Array, widths: Array, counts: Array) -> Array:
    """Return how many cells each sorted, distinct value has beyond chance, or 0 if it is no atom.

    Chance is a Poisson count, given that it is not 0, whose mean is that of the steps nearby.
    """
    excess, tied = np.zeros(len(values)), np.flatnonzero(counts >= FEWEST_ROWS)
    n_steps = np.maximum(DETAIL // widths[tied], 1)  # to each side
    reach = (n_steps + 0.5) * widths[tied]
    start, stop = np.searchsorted(values, [values[tied] - reach, values[tied] + reach])
    for _ in range(N_PASSES if len(tied) else 0):
        reached = np.r_[0, (counts - excess).cumsum()]
        mean = (reached[stop] - reached[start]) / (2 * n_steps + 1)
        is_atom = pdtrc(counts[tied] - 1, mean) <= CHANCE * -np.expm1(-mean)
        excess[tied] = np.where(is_atom, counts[tied] - mean, 0.0)
    return excess
