"""One tree's predictive distribution, as a mixture of spherical Gaussians in whitened space.

A new row leaves the tree at a node or somewhere on an edge. Each edge is cut into bins, and each
bin and each node gives one component, whose weight is the exact probability of leaving there.
"""

import math
from typing import NamedTuple

import numpy as np

from .._inference.snapshot import Snapshot
from .._jit import Array, kernel
from .._prior import divergence_rates, log_new_child
from .._tree.arrays import count_children, totals_above, totals_below

MAX_BIN = 0.6  # in log variance
MAX_LEAF_BINS = 8  # the last takes all later times, so the noise has a floor and makes no spike
MAX_BINS = 100

# A node and the edge above it. The bounds cover the components of its whole subtree.
BRANCH = np.dtype(
    [
        ("parent", "i4"),
        ("n_nodes", "i4"),  # the subtree is this many nodes, ending with this one
        ("first_component", "i4"),
        ("n_components", "i4"),
        ("first_leaf", "i4"),  # in postorder
        ("n_leaves", "i4"),
        ("length", "f8"),  # squared distance between this node's mean and its parent's
        ("radius", "f8"),  # no component's mean is farther from this node's
        ("narrowest", "f8"),  # variance
        ("widest", "f8"),
        ("log_mass", "f8"),  # of the sum of weights
        ("log_peak", "f8"),  # of the sum of weight / variance^(D/2)
    ]
)

COMPONENT = np.dtype(
    [
        ("log_weight", "f8"),
        ("log_variance", "f8"),
        ("precision", "f8"),
        ("fraction", "f8"),  # the mean lies this far from the node's towards the parent's
        ("node", "i4"),
    ],
    align=True,
)


class Mixture(NamedTuple):
    """The components of one tree, whose nodes are in postorder with the origin last."""

    branches: Array  # BRANCH
    components: Array  # COMPONENT, node by node
    mean: Array  # (nodes, D) posterior mean of each node's whitened location
    leaf_rows: Array  # the training row at each leaf, in postorder
    block: Array  # Sigma, as in Covariance
    rest: Array

    def centres(self, chosen: Array) -> Array:
        """Return the whitened means of the chosen components."""
        node = self.components["node"][chosen]
        towards = self.mean[self.branches["parent"][node]] - self.mean[node]
        return self.mean[node] + self.components["fraction"][chosen, None] * towards


def freeze(tree: Snapshot, multiplicity: Array, n_continuous: int) -> Mixture:
    """Build the mixture. A leaf that stands for several copies of a row gets their weight."""
    node, s, log_weight = _divergences(tree)
    is_leaf = tree.row >= 0
    copies = totals_below(tree.parent, np.where(is_leaf, multiplicity[tree.row], 0)) / tree.size
    log_weight += np.log(copies[node])
    log_weight -= np.log(np.exp(log_weight).sum())

    # The location at time s is a Brownian bridge between two correlated, uncertain ends.
    above, left = tree.parent[node], np.exp(tree.g)
    length = left[above] - left[node]
    f = np.divide(s - left[node], length, out=np.zeros_like(s), where=length > 0).clip(0, 1)
    variance = (
        f * (f + 2 * (1 - f) * tree.pull[node]) * tree.variance[above]
        + (1 - f) ** 2 * tree.variance[node]
        + f * (1 - f) * length
        + s
        + tree.noise
    )
    components = np.zeros(len(node), dtype=COMPONENT)
    components["node"] = node
    components["log_weight"], components["fraction"] = log_weight, f
    components["log_variance"], components["precision"] = np.log(variance), 1 / variance

    branches = np.zeros(len(tree.parent), dtype=BRANCH)
    branches["parent"] = tree.parent
    branches["first_leaf"], branches["n_leaves"] = is_leaf.cumsum() - tree.size, tree.size
    branches["n_components"] = np.bincount(node, minlength=len(branches))
    branches["first_component"] = branches["n_components"].cumsum() - branches["n_components"]
    branches["length"] = ((tree.mean[tree.parent] - tree.mean)[:, :n_continuous] ** 2).sum(axis=1)
    _bound(branches, components, tree.mean, n_continuous)
    leaf_rows = tree.row[is_leaf].astype(np.int32)
    return Mixture(branches, components, tree.mean, leaf_rows, *tree.covariance)


def _divergences(tree: Snapshot) -> tuple[Array, Array, Array]:
    """Return the node, the time left and the log probability of each way to leave the tree."""
    theta, alpha, c = tree.parameters
    root = len(tree.parent) - 2
    if alpha == 1:
        return np.array([root]), np.ones(1), np.zeros(1)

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
    return node[kept], np.exp(np.concatenate([g_bin, g[inner]])[kept]), log_weight[kept]


def _bins(tree: Snapshot, rate: Array) -> tuple[Array, Array, Array]:
    """Cut the edges evenly in log variance; return each bin's edge, median g and log probability.

    As a function of its log variance a Gaussian has the width sqrt(2 / D), which sets the step.
    """
    step = min(MAX_BIN, 1.5 * math.sqrt(2 / max(tree.mean.shape[1], 1)))
    g, top = tree.g[:-1], tree.g[tree.parent[:-1]]
    s_top, is_leaf = np.exp(top), tree.size[:-1] == 1
    span = np.log((s_top + tree.noise) / (np.exp(g) + tree.noise))
    span = np.where(is_leaf, np.minimum(span, MAX_LEAF_BINS * step), span)
    n_bins = np.clip(np.ceil(span / step), 1, MAX_BINS).astype(np.intp)

    edge = np.repeat(np.arange(len(g)), n_bins)
    index = np.arange(len(edge)) - (n_bins.cumsum() - n_bins)[edge]
    drop = (s_top + tree.noise)[edge] * np.expm1(-index * (span / n_bins)[edge])
    is_last = index == n_bins[edge] - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        high = np.where(index == 0, top[edge], np.log(s_top[edge] + drop))
        low = np.where(is_last, g[edge], np.roll(high, -1))
        inside = -np.expm1(rate[edge] * (low - high))
        log_probability = rate[edge] * (high - top[edge]) + np.log(inside)
        median = high + np.log1p(-inside / 2) / rate[edge]
    return (
        edge,
        np.where(is_leaf[edge], np.maximum(median, high - 2 * step), median),
        log_probability,
    )


@kernel
def _bound(branches: Array, components: Array, mean: Array, n_continuous: int) -> None:
    """Fill in each subtree's size and bounds, over the continuous columns. O(N depth D)."""
    for b in range(len(branches)):
        branch = branches[b]
        branch.narrowest, branch.log_mass, branch.log_peak = math.inf, -math.inf, -math.inf
    for b in range(len(branches) - 1):
        branch = branches[b]
        branch.n_nodes += 1
        highest = 0.0
        for k in range(branch.first_component, branch.first_component + branch.n_components):
            component = components[k]
            log_peak = component.log_weight - 0.5 * n_continuous * component.log_variance
            branch.log_mass = np.logaddexp(branch.log_mass, component.log_weight)
            branch.log_peak = np.logaddexp(branch.log_peak, log_peak)
            branch.narrowest = min(branch.narrowest, 1 / component.precision)
            branch.widest = max(branch.widest, 1 / component.precision)
            highest = max(highest, component.fraction)

        # The edge's means lie between b's and the highest, which is nearer to b's parent's.
        a = b
        while a != len(branches) - 1:
            squared = 0.0
            for j in range(n_continuous):
                end = mean[b, j] + (
                    highest * (mean[branch.parent, j] - mean[b, j]) if a == b else 0
                )
                squared += (end - mean[a, j]) ** 2
            branches[a].radius = max(branches[a].radius, math.sqrt(squared))
            a = branches[a].parent

        parent = branches[branch.parent]
        parent.n_nodes += branch.n_nodes
        parent.log_mass = np.logaddexp(parent.log_mass, branch.log_mass)
        parent.log_peak = np.logaddexp(parent.log_peak, branch.log_peak)
        parent.narrowest = min(parent.narrowest, branch.narrowest)
        parent.widest = max(parent.widest, branch.widest)
