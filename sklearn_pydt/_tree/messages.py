"""Gaussian message passing, with one variance for each noise group of directions.

Within a noise group, a message is N(mean, I / precision). Along an edge its variance grows by
``s_parent - s_child``, and at a node the children's messages multiply. The origin's includes its
prior.
"""

import math

import numpy as np

from .._jit import Array, index, inlined, kernel
from .state import ORIGIN_VARIANCE, State, claim, link, release, unlink


@inlined
def carried(precision: float, length: float) -> float:
    """Return the precision of a message at the other end of an edge."""
    return precision / (1.0 + precision * length)


@kernel
def collect(state: State, order: Array, noise: Array) -> float:
    """Rebuild every size and upward message from the leaves' means, given each group's noise.

    Each product of two messages leaves a contrast, the difference of their means over its
    standard deviation. With K the covariance of the N rows in a noise group and Y their values, the
    N contrasts C satisfy ``C'C = Y' K^-1 Y``. Writes them to the first rows of the scratch, and
    returns the sum of ``log det K`` over the directions. O(N D).
    """
    nodes, noise_groups, messages, mean, contrasts = state
    origin, n_groups = len(nodes) - 1, len(noise)
    for b in range(len(nodes)):
        nodes[b].n_leaves = b < len(nodes) // 2
        for group in range(n_groups):
            messages[b, group].precision = nodes[b].n_leaves / noise[group]
    for group in range(n_groups):
        messages[origin, group].precision = 1.0 / ORIGIN_VARIANCE
    for j in range(mean.shape[1]):
        mean[origin, j] = 0.0

    log_det, row = 0.0, 0
    for i in range(len(order) - 1):
        b = order[i]
        a = nodes[b].parent
        is_first = nodes[a].n_leaves == 0 and a != origin
        for group in range(n_groups):
            message, total = messages[b, group], messages[a, group]
            message.weight = carried(message.precision, nodes[a].s - nodes[b].s)
            if not is_first:
                proportion = message.weight / (total.precision + message.weight)
                scale = math.sqrt(total.precision * proportion)
                log_det -= 2.0 * (noise_groups[group + 1] - noise_groups[group]) * math.log(scale)
                for j in range(noise_groups[group], noise_groups[group + 1]):
                    difference = mean[b, j] - mean[a, j]
                    contrasts[row, j] = scale * difference
                    mean[a, j] += proportion * difference
            total.precision += message.weight
        for j in range(mean.shape[1] if is_first else 0):
            mean[a, j] = mean[b, j]
        row += not is_first
        nodes[a].n_leaves += nodes[b].n_leaves
    return log_det


@kernel
def reweigh(state: State, order: Array, weights: Array) -> None:
    """Recompute the upward means after `collect`, for leaves of unequal weight. O(N D).

    Each child counts by its precision times the mean weight of its leaves. No variance changes.
    """
    nodes, noise_groups, messages, mean, _ = state
    held, totals = np.zeros(len(nodes)), np.zeros(messages.shape)
    for b in order[:-1]:
        a = nodes[b].parent
        if b < len(weights):
            held[b] = weights[b]
        held[a] += held[b]
        for group in range(messages.shape[1]):
            pull = messages[b, group].weight * held[b] / nodes[b].n_leaves
            totals[a, group] += pull
            proportion = pull / totals[a, group]
            # The origin's other message is its prior, whose mean is 0.
            prior = (
                messages[b, group].weight / messages[a, group].precision if a == order[-1] else 1
            )
            for j in range(noise_groups[group], noise_groups[group + 1]):
                mean[a, j] += proportion * (prior * mean[b, j] - mean[a, j])


@kernel
def distribute(state: State, order: Array, shocks: Array, variance: Array) -> None:
    """Turn upward means into locations, in place, from the origin down. O(N D).

    Given its parent's location x, a node is N(m + f (x - m), f length), where f is the proportion
    of the node's message in the variance that it has at the parent. Standard normal `shocks`, a row
    for each node in `order`, give a joint posterior draw, and an empty array the posterior means.
    Also writes the (2N, B) posterior variances.
    """
    nodes, noise_groups, messages, location, _ = state
    for i in range(len(order) - 1, -1, -1):
        b = order[i]
        a = nodes[b].parent
        for group in range(messages.shape[1]):
            message = messages[b, group]
            pull = 0.0 if a == b else message.weight / message.precision
            own = 1.0 / message.precision if a == b else pull * (nodes[a].s - nodes[b].s)
            variance[b, group] = own if a == b else own + pull * pull * variance[a, group]
            for j in range(noise_groups[group], noise_groups[group + 1]):
                location[b, j] += pull * (location[a, j] - location[b, j])
                if len(shocks) > 0:
                    location[b, j] += math.sqrt(own) * shocks[i, j]


@inlined
def _pass_up(state: State, a: int, n_gained: int) -> None:
    """Add a message at a and above. O(depth D).

    Row 0 of the scratch holds its weighted mean, and row 1 its precision in each noise group.
    Subtracting a child is safe: siblings' weights differ by no more than their sizes do.
    """
    nodes, noise_groups, messages, mean, change = state
    while True:
        node = nodes[a]
        node.n_leaves += n_gained
        for group in range(messages.shape[1]):
            message = messages[a, group]
            before, old_weight = message.precision, message.weight
            message.precision = before + change[1, group]
            weight = carried(message.precision, nodes[node.parent].s - node.s)
            inverse = 1.0 / message.precision
            for j in range(noise_groups[group], noise_groups[group + 1]):
                old = mean[a, j]
                new = (before * old + change[0, j]) * inverse
                mean[a, j] = new
                change[0, j] = weight * new - old_weight * old
            message.weight, change[1, group] = weight, weight - old_weight
        if node.parent == a:
            return
        a = node.parent


@inlined
def _note_change(state: State, b: int, sign: float) -> None:
    """Add b's message at its parent, or take it away, in what `_pass_up` will carry."""
    _, noise_groups, messages, mean, change = state
    for group in range(messages.shape[1]):
        weight = sign * messages[b, group].weight
        change[1, group] += weight
        for j in range(noise_groups[group], noise_groups[group + 1]):
            change[0, j] += weight * mean[b, j]


@inlined
def _clear_change(state: State) -> None:
    for j in range(state.scratch.shape[1]):
        state.scratch[0, j] = state.scratch[1, j] = 0.0


@inlined
def carry_up(state: State, b: int) -> None:
    """Set the weights of b's message for the present length of its edge."""
    nodes, messages = state.nodes, state.messages
    length = nodes[nodes[b].parent].s - nodes[b].s
    for group in range(messages.shape[1]):
        messages[b, group].weight = carried(messages[b, group].precision, length)


@inlined
def detach(state: State, moved: int) -> tuple[int, float]:
    """Cut a subtree off, and return the place where it was. O(depth D).

    A place is (b, g) for the point g on the edge above b, or (b, NaN) for the node b itself.
    """
    nodes = state.nodes
    a = index(nodes[moved].parent)
    unlink(nodes, moved)
    is_kept = nodes[a].n_children > 1
    _clear_change(state)
    _note_change(state, moved if is_kept else a, -1.0)
    b, g = a, math.nan
    if not is_kept:
        b, g, above = index(nodes[a].first_child), nodes[a].g, index(nodes[a].parent)
        unlink(nodes, b)
        unlink(nodes, a)
        release(nodes, a)
        link(nodes, b, above)
        carry_up(state, b)
        _note_change(state, b, 1.0)
        a = above
    _pass_up(state, a, -index(nodes[moved].n_leaves))
    return b, g


@inlined
def attach(state: State, moved: int, b: int, g: float) -> None:
    """Hang a detached subtree at a place, as `detach` names it. O(depth D)."""
    nodes, _, messages, mean, _ = state
    a = b
    if not math.isnan(g):
        # A node with the single child b passes b's message on unchanged.
        a, above = claim(nodes), index(nodes[b].parent)
        unlink(nodes, b)
        link(nodes, a, above)
        link(nodes, b, a)
        nodes[a].g, nodes[a].s, nodes[a].n_leaves = g, math.exp(g), nodes[b].n_leaves
        for group in range(messages.shape[1]):
            old, new = messages[b, group], messages[a, group]
            new.weight = old.weight
            new.precision = old.weight = carried(old.precision, nodes[a].s - nodes[b].s)
        for j in range(mean.shape[1]):
            mean[a, j] = mean[b, j]
    link(nodes, moved, a)
    carry_up(state, moved)
    _clear_change(state)
    _note_change(state, moved, 1.0)
    _pass_up(state, a, index(nodes[moved].n_leaves))
