"""Where a new row can leave a tree, and how likely each place is.

It leaves at a node or somewhere on an edge. Each edge is cut into bins, and each bin and each node
has the exact probability of leaving there.
"""

import numpy as np

from .._jit import Array
from .._prior import divergence_rates, log_new_child
from .._tree.arrays import count_children, totals_above
from .locations import LocatedTree

MAX_BIN = 0.6  # in log variance
MAX_LEAF_BINS = 8  # the last takes all later times, so the noise has a floor and makes no spike
MAX_BINS = 100  # on any edge; only one to a wild value needs so many


def divergences(tree: LocatedTree) -> tuple[Array, Array, Array]:
    """Return the node, the g and the log probability of each way to leave the tree."""
    theta, alpha, c = tree.parameters
    root = len(tree.parent) - 2
    if alpha == 1:
        return np.array([root], np.int32), np.zeros(1), np.zeros(1)

    # Every array in this function has one entry for each node below the origin.
    parent, g, size = tree.parent[:-1], tree.g[:-1], tree.size[:-1]
    top = tree.g[parent]
    rate = divergence_rates(size[root], theta, alpha, c)[size]
    log_staying = np.where(size > 1, rate * (np.where(size > 1, g, top) - top), 0.0)
    log_choice = np.append(np.log(size[:-1] - alpha) - np.log(tree.size[parent[:-1]] + theta), 0.0)
    log_reaching = totals_above(tree.parent, np.append(log_choice + log_staying, 0.0))[:-1]
    log_entering = log_reaching - log_staying

    edge, g_bin, log_bin = _bins(tree, rate)
    inner = np.flatnonzero(size > 1)
    n_children = count_children(tree.parent)[inner]
    log_branching = log_new_child(n_children, theta, alpha) - np.log(size[inner] + theta)

    node = np.concatenate([edge, inner])
    log_weight = np.concatenate([log_entering[edge] + log_bin, log_reaching[inner] + log_branching])
    kept = np.flatnonzero(log_weight > -600)
    kept = kept[np.argsort(node[kept], kind="stable")]
    return node[kept].astype(np.int32), np.concatenate([g_bin, g[inner]])[kept], log_weight[kept]


def _bins(tree: LocatedTree, rate: Array) -> tuple[Array, Array, Array]:
    """Cut the edges evenly in log variance; return each bin's edge, median g and log probability.

    As a function of its log variance a Gaussian has the width sqrt(2 / D), which sets the step.
    The variance is that of the least noise. A direction with more counts by how much its own
    variance changes with that one.
    """
    g, top = tree.g[:-1], tree.g[tree.parent[:-1]]
    s_top, is_leaf = np.exp(top), tree.size[:-1] == 1
    noises, sizes = (tree.noise, tree.group_sizes) if len(tree.noise) else (np.ones(1), np.ones(1))
    noise = noises.min()
    change = (s_top + noise)[:, None] / (s_top[:, None] + noises)
    step = np.minimum(
        MAX_BIN * sizes.sum() / (change @ sizes), 1.5 * np.sqrt(2 / (change**2 @ sizes))
    )
    span = np.log((s_top + noise) / (np.exp(g) + noise))
    span = np.where(is_leaf, np.minimum(span, MAX_LEAF_BINS * step), span)
    n_bins = np.clip(np.ceil(span / step), 1, MAX_BINS).astype(np.intp)

    edge = np.repeat(np.arange(len(g)), n_bins)
    index = np.arange(len(edge)) - (n_bins.cumsum() - n_bins)[edge]
    drop = (s_top + noise)[edge] * np.expm1(-index * (span / n_bins)[edge])
    is_last = index == n_bins[edge] - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        high = np.where(index == 0, top[edge], np.log(s_top[edge] + drop))
        low = np.where(is_last, g[edge], np.roll(high, -1))
        inside = -np.expm1(rate[edge] * (low - high))
        log_probability = rate[edge] * (high - top[edge]) + np.log(inside)
        median = high + np.log1p(-inside / 2) / rate[edge]
    return (
        edge,
        np.where(is_leaf[edge], np.maximum(median, high - 2 * step[edge]), median),
        log_probability,
    )
