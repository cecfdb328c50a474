"""Learn how fast each F81 column changes, and which levels it changes to."""

import math

import numpy as np

from .._columns.kind import PSEUDO_COUNT
from .._jit import Array, inlined, kernel
from .._tree.f81 import MOST_KEPT, Lineages, set_rates
from .._tree.pruning import Pruning, draw_levels, sum_levels
from .slicing import next_point, shrunk, slice_at

# The normal prior of log mu, log gamma and log epsilon. It stops where a survival would overflow.
RATE_MEAN, RATE_DEVIATION = np.array([1.0, -0.5, -2.0]), np.array([2.0, 1.0, 2.0])
LOG_HIGHEST = math.log(300.0)
WIDTHS = (8.0, 6.0, 12.0)  # of their slices, times the fourth root of the number of rows


@inlined
def log_rate_prior(log_rates: Array) -> float:
    """Return the log prior of (any, 3) log rates, up to a constant."""
    total = 0.0
    for j in range(len(log_rates)):
        for i in range(3):
            total -= 0.5 * ((log_rates[j, i] - RATE_MEAN[i]) / RATE_DEVIATION[i]) ** 2
            total -= math.inf if log_rates[j, i] > LOG_HIGHEST else 0.0
    return total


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
    probability: float,
) -> float:
    """Slice-sample each rate in place, with some probability, and draw the nodes' levels.

    Returns the log probability of the leaves' levels, less that by the stationary frequencies.
    """
    if not len(log_rates):
        return 0.0
    pruning, is_moved = (
        Pruning.of(nodes, order, lineages),
        rng.random(log_rates.shape) < probability,
    )
    total = 0.0
    for j, moved in enumerate(is_moved):
        total += slice_rates(pruning, lineages, j, log_rates, moved, rng)
        draw_levels(pruning, lineages, j, rng)
    return total


@kernel
def slice_rates(
    pruning: Pruning,
    lineages: Lineages,
    j: int,
    log_rates: Array,
    is_moved: Array,
    rng: np.random.Generator,
) -> float:
    """Move the marked ones of a column's rates. Leaves its messages, and returns `sum_levels`."""
    nodes, order, own = pruning.nodes, pruning.order, log_rates[j]
    n_rows, typical_g = len(nodes) // 2, 0.0
    for i in range(len(order) - 1):
        typical_g += nodes[order[i]].g / (len(order) - 1 - n_rows) if order[i] >= n_rows else 0.0

    log_likelihood = height = 0.0
    for i in range(-1, 3):  # the first turn has no width, and only measures the height
        if i >= 0 and not is_moved[i]:
            continue
        start, level = (own[0], own[1], own[2]), height + math.log(1.0 - rng.random())
        width = WIDTHS[i] / n_rows**0.25 * (i >= 0)
        step = slice_at(0.0, level, width, rng.random(), (-math.inf, math.inf), False)
        while True:
            distance = next_point(step, rng)
            for k in range(3):
                own[k] = start[k] + distance * (k == i)
            # The data fix the hazard at a typical time best, so gamma leaves that alone.
            own[0] -= (math.exp(own[1]) - math.exp(start[1])) * typical_g
            height = log_rate_prior(log_rates[j : j + 1])
            if height > -math.inf or distance == 0:
                set_rates(
                    lineages, j, (math.exp(own[0]), math.exp(own[1]), math.exp(own[2])), nodes
                )
                log_likelihood = sum_levels(pruning, lineages, j)
                height += log_likelihood
                if height >= level or distance == 0:
                    break
            step = shrunk(step, distance)
    return log_likelihood
