"""Numbers that are far out by themselves. A learned warp would make room for them."""

import math

import numpy as np

from .._jit import Array
from .._sizes import FEWEST_ROWS

RARE = 0.02  # of a column's cells: its outer tail, and the most negative ones that an amount has
MOST_POWER = 8.0  # of a tail that ends in a tie


def remoteness(cells: Array, seen: Array) -> Array:
    """Return the evidence against some cells of a numeric column, given its training cells."""
    seen = seen[~np.isnan(seen)]
    centre = np.median(seen)
    tails = _beyond_tail(cells - centre, seen - centre) + _beyond_tail(
        centre - cells, centre - seen
    )
    n_negative, n_mirrored = np.count_nonzero(seen < 0), np.count_nonzero(seen > 2 * centre)
    if n_negative > RARE * len(seen):
        return tails
    # In an amount, negative cells are much rarer than cells as far above the median.
    return tails + (cells < 0) * max(0.0, math.log((n_mirrored + 0.5) / (n_negative + 0.5)))


def _beyond_tail(distances: Array, seen: Array) -> Array:
    """Return the log of how much rarer each distance is than the start of Pareto's tail.

    Its power comes from two ranks, which are a decade apart if there are enough cells.
    """
    seen = np.sort(seen[seen > 0])[::-1]
    outer = max(FEWEST_ROWS, round(RARE * len(seen)))
    inner = min(10 * outer, len(seen) // 2)
    if inner <= outer:
        return np.zeros(len(distances))
    log_start, log_inner = np.log(seen[[outer, inner]])
    power = 1 / max((log_start - log_inner) / math.log(inner / outer), 1 / MOST_POWER)
    return power * (np.log(np.fmax(distances, seen[outer])) - log_start)
