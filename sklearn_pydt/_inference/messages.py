"""Gaussian message passing, with one variance a message.

A message is N(mean, I / precision). Along an edge its variance grows by ``s_parent - s_child``,
and at a node the children's messages multiply. The origin's includes its prior.
"""

import math

from .._jit import Array, index, kernel
from .state import NONE, ORIGIN_VARIANCE, State, claim, link, release, unlink


@kernel
def carried(precision: float, length: float) -> float:
    """Return the precision of a message at the other end of an edge."""
    return precision / (1.0 + precision * length)


@kernel
def collect(nodes: Array, order: Array, mean: Array, noise: float, contrasts: Array) -> float:
    """Rebuild every size and upward message from the leaves' rows of `mean`. O(N D).

    Each product of two messages leaves a contrast, the difference of their means over its
    standard deviation. With K the covariance of the N rows and Y their values, the N contrasts C
    satisfy ``C'C = Y' K^-1 Y``. Writes them to `contrasts` and returns ``log det K``.
    """
    n_columns, origin = mean.shape[1], len(nodes) - 1
    for b in order:
        is_leaf = nodes[b].first_child == NONE
        nodes[b].precision = 1.0 / noise if is_leaf else 0.0
        nodes[b].size = 1 if is_leaf else 0
    nodes[origin].precision = 1.0 / ORIGIN_VARIANCE
    for j in range(n_columns):
        mean[origin, j] = 0.0

    log_det, row = 0.0, 0
    for i in range(len(order) - 1):
        b = order[i]
        node = nodes[b]
        a = node.parent
        parent = nodes[a]
        node.weight = carried(node.precision, parent.s - node.s)
        share = node.weight / (parent.precision + node.weight)
        if parent.precision == 0.0:
            for j in range(n_columns):
                mean[a, j] = mean[b, j]
        else:
            scale = math.sqrt(parent.precision * share)
            log_det -= 2.0 * math.log(scale)
            for j in range(n_columns):
                difference = mean[b, j] - mean[a, j]
                contrasts[row, j] = scale * difference
                mean[a, j] += share * difference
            row += 1
        parent.precision += node.weight
        parent.size += node.size
    return log_det


@kernel
def distribute(nodes: Array, order: Array, location: Array, shocks: Array, variance: Array) -> None:
    """Turn upward means into locations, in place, from the origin down. O(N D).

    Given its parent's location x, a node is N(m + f (x - m), f length), where f is the share of
    the node's message in the variance that it has at the parent. Standard normal `shocks` give a
    joint posterior draw, and an empty array the posterior means. Also writes the posterior
    variances.
    """
    variance[len(nodes) - 1] = 0.0
    for i in range(len(order) - 1, -1, -1):
        b = order[i]
        node = nodes[b]
        a = node.parent
        pull = 0.0 if a == b else node.weight / node.precision
        own = 1.0 / node.precision if a == b else pull * (nodes[a].s - node.s)
        variance[b] = own + pull * pull * variance[a]
        for j in range(location.shape[1]):
            location[b, j] += pull * (location[a, j] - location[b, j])
            if len(shocks) > 0:
                location[b, j] += math.sqrt(own) * shocks[b, j]


@kernel
def _pass_up(state: State, a: int, gained: float, n_gained: int) -> None:
    """Add a precision, and the weighted mean in ``scratch[0]``, at a and above. O(depth D).

    Subtracting a child is safe: siblings' weights differ by no more than their sizes do.
    """
    nodes, mean, change = state
    while True:
        node = nodes[a]
        before, old_weight = node.precision, node.weight
        node.precision = before + gained
        node.size += n_gained
        weight = carried(node.precision, nodes[node.parent].s - node.s)
        inverse = 1.0 / node.precision
        for j in range(mean.shape[1]):
            old = mean[a, j]
            new = (before * old + change[0, j]) * inverse
            mean[a, j] = new
            change[0, j] = weight * new - old_weight * old
        node.weight, gained = weight, weight - old_weight
        if node.parent == a:
            return
        a = node.parent


@kernel
def detach(state: State, moved: int) -> tuple[int, float]:
    """Cut a subtree off, and return the place where it was. O(depth D).

    A place is (b, g) for the point g on the edge above b, or (b, NaN) for the node b itself.
    """
    nodes, mean, change = state
    a = index(nodes[moved].parent)
    unlink(nodes, moved)
    if nodes[a].n_children > 1:
        for j in range(mean.shape[1]):
            change[0, j] = -nodes[moved].weight * mean[moved, j]
        _pass_up(state, a, -nodes[moved].weight, -index(nodes[moved].size))
        return a, math.nan

    b, above = index(nodes[a].first_child), index(nodes[a].parent)
    unlink(nodes, b)
    unlink(nodes, a)
    release(nodes, a)
    link(nodes, b, above)
    nodes[b].weight = carried(nodes[b].precision, nodes[above].s - nodes[b].s)
    for j in range(mean.shape[1]):
        change[0, j] = nodes[b].weight * mean[b, j] - nodes[a].weight * mean[a, j]
    _pass_up(state, above, nodes[b].weight - nodes[a].weight, -index(nodes[moved].size))
    return b, nodes[a].g


@kernel
def attach(state: State, moved: int, b: int, g: float) -> None:
    """Hang a detached subtree at a place, as `detach` names it. O(depth D)."""
    nodes, mean, change = state
    a = b
    if not math.isnan(g):
        # A node with the single child b passes b's message on unchanged.
        a, above = claim(nodes), index(nodes[b].parent)
        unlink(nodes, b)
        link(nodes, a, above)
        link(nodes, b, a)
        node = nodes[a]
        node.g, node.s, node.size, node.weight = g, math.exp(g), nodes[b].size, nodes[b].weight
        node.precision = nodes[b].weight = carried(nodes[b].precision, node.s - nodes[b].s)
        for j in range(mean.shape[1]):
            mean[a, j] = mean[b, j]
    link(nodes, moved, a)
    nodes[moved].weight = carried(nodes[moved].precision, nodes[a].s - nodes[moved].s)
    for j in range(mean.shape[1]):
        change[0, j] = nodes[moved].weight * mean[moved, j]
    _pass_up(state, a, nodes[moved].weight, index(nodes[moved].size))
