"""Unordered levels that pass down the tree, with an explicit level at every node.

Column j has the survival ``exp(-mu_j s^gamma_j)`` at the time left s, and ``exp(epsilon_j)`` at a
leaf. An edge keeps its level with the probability k, the survival at its top over that at its
bottom, and else redraws it from the column's stationary frequencies (Felsenstein, 1981).
Probabilities here are relative to those stationary frequencies, so an edge gives ``1 - k + k
[levels equal] / frequency``.

The origin's survival is 0, as the root draws from the stationary frequencies. A missing cell's is
infinite.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._jit import Array, inlined, kernel, unsigned

MOST_KEPT = 1 - 1e-12  # so that no edge is too short for a change


class Lineages(NamedTuple):
    """The levels of J columns at every slot of a tree. Levels are numbered through all columns."""

    level: Array  # (2N, J); -1 for a missing cell
    survival: Array  # (2N, J)
    rates: Array  # (J, 3): mu, gamma, epsilon
    rarity: Array  # one over each level's stationary frequency, and last 1 for a missing cell
    # The cumulative stationary frequencies, which pass from j to j + 1 within column j.
    reached: Array

    @classmethod
    def of(cls, levels: Array, frequencies: Sequence[Array]) -> "Lineages":
        """Hold the leaves' (N, J) levels. The rest is left to `set_rates` and a draw."""
        level = np.vstack([levels, np.full(levels.shape, -1)], dtype=np.int32)
        reached = [j + np.append(own.cumsum()[:-1], 1.0) for j, own in enumerate(frequencies)]
        return cls(
            level,
            np.zeros(level.shape),
            np.ones((len(frequencies), 3)),
            1 / np.concatenate([*frequencies, [1.0]]),
            np.concatenate([[], *reached]),
        )


@inlined
def survival_at(lineages: Lineages, j: int, g: float) -> float:
    """Return a column's survival at a time."""
    return math.exp(-lineages.rates[j, 0] * math.exp(lineages.rates[j, 1] * g))


@kernel
def set_rates(lineages: Lineages, j: int, rates: tuple[float, float, float], nodes: Array) -> None:
    """Give a column its mu, gamma and epsilon, and its survivals at the slots' times."""
    n, at_leaf = len(nodes) // 2, math.exp(rates[2])
    for k in range(3):
        lineages.rates[j, k] = rates[k]
    for b in range(n):
        lineages.survival[b, j] = math.inf if lineages.level[b, j] < 0 else at_leaf
    for b in range(n, len(nodes) - 1):
        lineages.survival[b, j] = survival_at(lineages, j, nodes[b].g)


@inlined
def set_time(lineages: Lineages, b: int, g: float) -> None:
    """Give an internal node the survivals of a time."""
    for j in range(len(lineages.rates)):
        lineages.survival[b, j] = survival_at(lineages, j, g)


@inlined
def kept(top: float, bottom: float) -> float:
    """Return the probability that a level lasts from one survival to another."""
    return min(top / bottom, MOST_KEPT)


@inlined
def folded(log_total: float, product: float) -> tuple[float, float]:
    """Move a running product into its log before it can overflow. A log for each term is slow."""
    if 1e-150 < product < 1e150:
        return log_total, product
    return log_total + math.log(product), 1.0


@inlined
def draw_stationary(lineages: Lineages, j: int, uniform: float) -> int:
    """Return the level of column j at a quantile of its stationary frequencies. O(log levels)."""
    reached, place = lineages.reached, j + max(uniform, 1e-9)
    low, high = 0, len(reached) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if reached[middle] < place else (low, middle)
    return low


@inlined
def _edge(keep: float, is_same: bool, rarity: float) -> float:
    return 1.0 - keep + keep * is_same * rarity


@inlined
def log_joining_node(lineages: Lineages, a: int, b: int) -> float:
    """Return the log probability of b's levels as a child of a. O(J)."""
    level, survival, _, rarity, _ = lineages
    log_total, product = 0.0, 1.0
    for j in range(level.shape[1]):
        keep = kept(survival[a, j], survival[b, j])
        product *= _edge(keep, level[a, j] == level[b, j], rarity[unsigned(max(level[b, j], 0))])
        log_total, product = folded(log_total, product)
    return log_total + math.log(product)


@inlined
def junction(
    lineages: Lineages, j: int, a: int, b: int, survival: float, level: int, keep: float
) -> tuple[float, float, float, float]:
    """Weigh where a new node on the edge from a to b gets its level: a, b, its child, or afresh.

    The node has the given survival. Its new child has the given level, and keeps the node's with
    the probability `keep`.
    """
    top, bottom = lineages.level[a, j], lineages.level[b, j]
    upper, lower = kept(lineages.survival[a, j], survival), kept(survival, lineages.survival[b, j])
    rarity, own_rarity = lineages.rarity[bottom], lineages.rarity[level]
    return (
        upper * _edge(lower, top == bottom, rarity) * _edge(keep, top == level, own_rarity),
        (1.0 - upper) * lower * _edge(keep, bottom == level, own_rarity),
        (1.0 - upper) * (1.0 - lower) * keep,
        (1.0 - upper) * (1.0 - lower) * (1.0 - keep),
    )


@inlined
def log_joining_edge(lineages: Lineages, a: int, b: int, moved: int, g: float) -> float:
    """Return what the levels' log probability gains if a subtree joins the edge from a to b. O(J).

    The level of the new node is summed out.
    """
    level, survival, _, rarity, _ = lineages
    log_total, product = 0.0, 1.0
    for j in range(level.shape[1]):
        here = survival_at(lineages, j, g)
        ways = junction(lineages, j, a, b, here, level[moved, j], kept(here, survival[moved, j]))
        keep = kept(survival[a, j], survival[b, j])
        before = _edge(keep, level[a, j] == level[b, j], rarity[level[b, j]])
        product *= (ways[0] + ways[1] + ways[2] + ways[3]) / before
        log_total, product = folded(log_total, product)
    return log_total + math.log(product)


@inlined
def draw_junction(
    lineages: Lineages,
    a: int,
    new: int,
    children: tuple[int, int],
    g: float,
    rng: np.random.Generator,
) -> None:
    """Draw the levels of a new node, given those of its parent a and of its two children."""
    (b, moved), level, survival = children, lineages.level, lineages.survival
    set_time(lineages, new, g)
    for j in range(level.shape[1]):
        keep = kept(survival[new, j], survival[moved, j])
        ways = junction(lineages, j, a, b, survival[new, j], level[moved, j], keep)
        place = rng.random() * (ways[0] + ways[1] + ways[2] + ways[3])
        if place < ways[0]:
            level[new, j] = level[a, j]
        elif place < ways[0] + ways[1]:
            level[new, j] = level[b, j]
        elif place < ways[0] + ways[1] + ways[2]:
            level[new, j] = level[moved, j]
        else:
            level[new, j] = draw_stationary(lineages, j, rng.random())
