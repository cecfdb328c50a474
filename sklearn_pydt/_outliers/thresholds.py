"""Where to put the detector's threshold among the training rows' scores."""

import math

import numpy as np

from .._jit import Array
from .._rows.weights import weighted_quantiles

# Rows of a table without outliers that are expected beyond the fence. Fewer would miss near ones.
FALSE_FLAGS = 0.05


def outer_fence(scores: Array, weights: Array) -> float:
    """Return Tukey's fence. Outliers cannot move it, but some ordinary rows lie beyond it."""
    low, high = weighted_quantiles(scores, weights, [0.25, 0.75])
    return float(low - 3 * (high - low))


def tail_fence(scores: Array, weights: Array, n_rows: int) -> float:
    """Return a score that a table without outliers is unlikely to reach.

    The tail is measured within Tukey's fence, and then again on the rows that it explains.
    """
    fence = outer_fence(scores, weights)
    while True:
        is_inside = scores >= fence
        reach = _tail_quantile(scores, weights * is_inside, n_rows, FALSE_FLAGS / n_rows)
        if not (~is_inside & (scores >= reach)).any():
            return reach
        fence = reach


def are_ordinary(scores: Array, weights: Array) -> Array:
    """Mark the scores within the `tail_fence`."""
    return scores >= tail_fence(scores, weights, int(np.count_nonzero(weights)))


def alarm_level(scores: Array, weights: Array, n_rows: int, rate: float) -> float:
    """Return a score that new rows fall below at some rate: k / (n + 1) for the kth of n."""
    rank = rate * (n_rows + 1)
    level = float(weighted_quantiles(scores, weights, max(rank - 1, 0) / (n_rows - 1)))
    return level + _tail(scores, weights, n_rows)[2] * math.log(min(rank, 1))


def _tail_quantile(scores: Array, weights: Array, n_rows: int, probability: float) -> float:
    proportion, start, scale = _tail(scores, weights, n_rows)
    return start + scale * math.log(probability / proportion)


def _tail(scores: Array, weights: Array, n_rows: int) -> tuple[float, float, float]:
    """Fit an exponential to the lowest 2 root n scores; return their proportion, start and scale.

    The scale is at least a nat, as under a normal density, however even the scores are.
    """
    proportion = min(2 / math.sqrt(n_rows), 0.5)
    start = float(weighted_quantiles(scores, weights, proportion))
    excess = np.average((start - scores).clip(0), weights=weights) / proportion
    return proportion, start, max(float(excess), 1.0)
