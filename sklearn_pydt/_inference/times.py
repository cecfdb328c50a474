"""Update every node's time in one depth-first pass, with all locations integrated out."""

import math

import numpy as np

from .._jit import Array, index, kernel
from .messages import carried
from .offers import Rules
from .state import NONE, SHORTEST_EDGE, State

WINDOW = 3.0  # the width in g of the interval that a slice starts from
# Sampling shrinks down to rounding errors. A climb gives up sooner, as it may be at the top.
MAX_SHRINKS, GREEDY_SHRINKS = 60, 10


@kernel
def update_times(state: State, rules: Rules, rng: np.random.Generator) -> None:
    """Slice-sample each internal node's g, or move it uphill if greedy. O(N D).

    Row k of the scratch holds the belief at the open node of depth k, less the message of the
    child that the walk is inside. Upward messages are current again at the end.
    """
    nodes, mean, belief = state
    origin = len(nodes) - 1
    precision = np.empty(len(nodes) // 2 + 2)
    precision[0] = nodes[origin].precision
    for j in range(mean.shape[1]):
        belief[0, j] = mean[origin, j]

    a, b, depth = origin, index(nodes[origin].first_child), index(0)
    while b != NONE or a != origin:
        if b == NONE:  # leave a
            b, a, depth = a, index(nodes[a].parent), depth - 1
            nodes[b].precision = _gather(nodes, mean, b, nodes[b].s, 0.0, mean, b)
            nodes[b].weight = carried(nodes[b].precision, nodes[a].s - nodes[b].s)
            precision[depth] = _absorb(belief, depth, precision[depth], mean, b, nodes[b].weight)
        elif nodes[b].first_child != NONE:  # enter b
            precision[depth] = _absorb(belief, depth, precision[depth], mean, b, -nodes[b].weight)
            precision[depth + 1] = _slice_time(state, rules, b, depth, precision[depth], rng)
            a, b, depth = b, index(nodes[b].first_child), depth + 1
            continue
        b = index(nodes[b].next_sibling)

    nodes[origin].precision = precision[0]
    for j in range(mean.shape[1]):
        mean[origin, j] = belief[0, j]


@kernel
def _absorb(into: Array, k: int, precision: float, mean: Array, b: int, weight: float) -> float:
    """Multiply the Gaussian in row k by b's message, or divide if the weight is negative."""
    share = weight / (precision + weight)
    for j in range(mean.shape[1]):
        into[k, j] += share * (mean[b, j] - into[k, j])
    return precision + weight


@kernel
def _gather(
    nodes: Array, mean: Array, b: int, s: float, precision: float, into: Array, k: int
) -> float:
    """Multiply the Gaussian in row k by the messages of b's children, carried to the time s."""
    child = index(nodes[b].first_child)
    while child != NONE:
        node = nodes[child]
        node.weight = carried(node.precision, s - node.s)
        precision = _absorb(into, k, precision, mean, child, node.weight)
        child = index(node.next_sibling)
    return precision


@kernel
def _log_overlap(state: State, b: int, s: float, depth: int, outside: float) -> tuple[float, float]:
    """Return the log integral of the messages that meet at b if its time is s, and their precision.

    Leaves their product in the next row of the scratch, and the children's weights set for s.
    """
    nodes, mean, belief = state
    n_columns = mean.shape[1]
    precision = carried(outside, nodes[nodes[b].parent].s - s)
    for j in range(n_columns):
        belief[depth + 1, j] = belief[depth, j]
    log_overlap, child = 0.0, nodes[b].first_child
    while child != NONE:
        node = nodes[child]
        node.weight = carried(node.precision, s - node.s)
        share, distance = node.weight / (precision + node.weight), 0.0
        for j in range(n_columns):
            difference = mean[child, j] - belief[depth + 1, j]
            distance += difference * difference
            belief[depth + 1, j] += share * difference
        log_overlap += n_columns * math.log(precision * share) - precision * share * distance
        precision += node.weight
        child = node.next_sibling
    return 0.5 * log_overlap, precision


@kernel
def _slice_time(
    state: State, rules: Rules, b: int, depth: int, outside: float, rng: np.random.Generator
) -> float:
    """Update the time of b, and return the precision of the belief there.

    The log prior is linear in g, with the slope ``c (H_{m-1} - sum_k H_{n_k-1})``. Greedy search is
    the same shrinking interval, with the slice at the present height.
    """
    nodes = state.nodes
    node = nodes[b]
    slope, youngest, child = rules.by_count[node.size].hazard, -math.inf, node.first_child
    while child != NONE:
        slope -= rules.by_count[nodes[child].size].hazard
        youngest = max(youngest, nodes[child].g)
        child = nodes[child].next_sibling

    low = node.g - WINDOW * rng.random()
    low, high = (
        max(low, youngest + SHORTEST_EDGE),
        min(low + WINDOW, nodes[node.parent].g - SHORTEST_EDGE),
    )
    n_shrinks = GREEDY_SHRINKS if rules.greedy else MAX_SHRINKS
    level = precision = 0.0
    for attempt in range(n_shrinks + 2):  # the first and the last are at the present time
        trying = 0 < attempt <= n_shrinks and low < high
        g = low + rng.random() * (high - low) if trying else node.g
        s = math.exp(g)
        height, precision = _log_overlap(state, b, s, depth, outside)
        height += slope * (g - node.g)
        if attempt == 0:
            level = height if rules.greedy else height + math.log(1.0 - rng.random())
        elif height >= level:
            node.g, node.s = g, s
            break
        elif g < node.g:
            low = g
        else:
            high = g
    return precision
