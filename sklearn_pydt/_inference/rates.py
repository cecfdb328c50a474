"""Learn how fast each inherited column changes, and which levels it changes to."""

import math
from functools import partial

import numpy as np

from .._columns.kind import PSEUDO_COUNT
from .._jit import Array
from .._tree.inheritance import MOST_KEPT, Lineages
from .._tree.pruning import Pruning, draw_levels, sum_levels
from .slicing import slice_step

# The normal prior of log mu, log gamma and log epsilon. It stops where a survival would overflow.
RATE_MEAN, RATE_DEVIATION = np.array([1.0, -0.5, -2.0]), np.array([2.0, 1.0, 2.0])
LOG_HIGHEST = math.log(300.0)
WIDTHS = (8.0, 6.0, 12.0)  # of their slices, times the fourth root of the number of rows


def log_rate_prior(log_rates: Array) -> float:
    """Return the log prior of (any, 3) log rates, up to a constant."""
    if (log_rates > LOG_HIGHEST).any():
        return -math.inf
    return -0.5 * float((((log_rates - RATE_MEAN) / RATE_DEVIATION) ** 2).sum())


def retimed(log_rates: Array, factor: float, offset: float) -> Array:
    """Return the log rates that give ``factor * g + offset`` the survivals that g had."""
    moved = log_rates - [0.0, math.log(factor), 0.0]
    moved[:, 0] -= np.exp(moved[:, 1]) * offset
    return moved


def redraw_counts(nodes: Array, order: Array, lineages: Lineages) -> Array:
    """Return how often each level was drawn afresh on an edge, as expected given the nodes'.

    These are not in proportion to the leaves' levels: one draw can fill a large clade.
    """
    below, above = order[:-1], nodes["parent"][order[:-1]]
    level = lineages.level[below]
    keep = np.minimum(lineages.survival[above] / lineages.survival[below], MOST_KEPT)
    odds = keep / (1 - keep) * lineages.rarity[level] * (level == lineages.level[above])
    is_seen = level >= 0
    counts = np.bincount(level[is_seen], 1 / (1 + odds[is_seen]), len(lineages.reached))
    return counts + PSEUDO_COUNT


def redraw_levels(
    nodes: Array,
    order: Array,
    lineages: Lineages,
    log_rates: Array,
    rng: np.random.Generator,
    chance: float,
) -> float:
    """Slice-sample each rate in place, with some chance, and draw the nodes' levels.

    Returns the log probability of the leaves' levels, less that by the shares.
    """
    if not len(log_rates):
        return 0.0
    pruning, g = Pruning.of(nodes, order, lineages), nodes["g"].copy()
    n_rows = len(nodes) // 2
    typical_g = float(g[order[order >= n_rows][:-1]].mean())

    def log_density(j: int, start: Array, which: int, step: float) -> float:
        log_rates[j] = start + step * (np.arange(3) == which)
        # The data fix the hazard at a typical time best, so a change of gamma leaves that alone.
        log_rates[j, 0] -= (math.exp(log_rates[j, 1]) - math.exp(start[1])) * typical_g
        if (log_prior := log_rate_prior(log_rates[j])) == -math.inf:
            return log_prior
        lineages.set_rates(j, np.exp(log_rates[j]), g)
        heights[j] = sum_levels(pruning, lineages, j) + log_prior
        return heights[j]

    heights = np.empty(len(log_rates))
    for j in range(len(log_rates)):
        log_density(j, log_rates[j].copy(), 0, 0.0)
        for which in np.flatnonzero(rng.random(3) < chance).tolist():
            line = partial(log_density, j, log_rates[j].copy(), which)
            slice_step(line, heights[j], WIDTHS[which] / n_rows**0.25, False, rng)
        draw_levels(pruning, lineages, j, rng)
    return float(heights.sum()) - log_rate_prior(log_rates)
