"""Update every node's time in one depth-first pass, with all locations integrated out."""

import math

import numpy as np

from .._jit import Array, index, inlined, kernel
from .._tree.inheritance import Lineages, log_joining_node, set_time
from .._tree.messages import carried, carry_up
from .._tree.state import NONE, SHORTEST_EDGE, State
from .offers import Rules
from .slicing import next_point, shrunk, slice_at

WINDOW = 3.0  # the width in g of the interval that a slice starts from


@kernel
def update_times(state: State, lineages: Lineages, rules: Rules, rng: np.random.Generator) -> None:
    """Slice-sample each internal node's g, or move it uphill if greedy. O(N (D + J)).

    Row k of the scratch holds the belief at the open node of depth k, less the message of the
    child that the walk is inside. Upward messages are current again at the end.
    """
    nodes, _, messages, mean, belief = state
    origin = len(nodes) - 1
    precision = np.empty((len(nodes) // 2 + 2, messages.shape[1]))
    for band in range(messages.shape[1]):
        precision[0, band] = messages[origin, band].precision
    for j in range(mean.shape[1]):
        belief[0, j] = mean[origin, j]

    a, b, depth = origin, index(nodes[origin].first_child), index(0)
    while b != NONE or a != origin:
        if b == NONE:  # leave a
            b, a, depth = a, index(nodes[a].parent), depth - 1
            _gather(state, b)
            _absorb(state, precision, depth, b, 1.0)
        elif nodes[b].first_child != NONE:  # enter b
            _absorb(state, precision, depth, b, -1.0)
            _slice_time(state, lineages, rules, precision, b, depth, rng)
            a, b, depth = b, index(nodes[b].first_child), depth + 1
            continue
        b = index(nodes[b].next_sibling)

    for band in range(messages.shape[1]):
        messages[origin, band].precision = precision[0, band]
    for j in range(mean.shape[1]):
        mean[origin, j] = belief[0, j]


@inlined
def _absorb(state: State, precision: Array, depth: int, b: int, sign: float) -> None:
    """Multiply the belief at a depth by b's message, or divide if the sign is negative."""
    _, bands, messages, mean, belief = state
    for band in range(messages.shape[1]):
        weight = sign * messages[b, band].weight
        precision[depth, band] += weight
        share = weight / precision[depth, band]
        for j in range(bands[band], bands[band + 1]):
            belief[depth, j] += share * (mean[b, j] - belief[depth, j])


@inlined
def _gather(state: State, b: int) -> None:
    """Make b's message the product of its children's."""
    nodes, bands, messages, mean, _ = state
    for band in range(messages.shape[1]):
        total, child = 0.0, nodes[b].first_child
        while child != NONE:
            total += messages[child, band].weight
            share = messages[child, band].weight / total
            for j in range(bands[band], bands[band + 1]):
                mean[b, j] += share * (mean[child, j] - mean[b, j])
            child = nodes[child].next_sibling
        messages[b, band].precision = total
    carry_up(state, b)


@inlined
def _log_overlap(state: State, precision: Array, b: int, s: float, depth: int) -> float:
    """Return the log integral of the messages that meet at b if its time is s.

    Leaves their product as the belief at the next depth, and the children's weights set for s.
    """
    nodes, bands, messages, mean, belief = state
    for j in range(mean.shape[1]):
        belief[depth + 1, j] = belief[depth, j]
    log_overlap = 0.0
    for band in range(messages.shape[1]):
        total = carried(precision[depth, band], nodes[nodes[b].parent].s - s)
        child = nodes[b].first_child
        while child != NONE:
            message = messages[child, band]
            message.weight = carried(message.precision, s - nodes[child].s)
            share, distance = message.weight / (total + message.weight), 0.0
            for j in range(bands[band], bands[band + 1]):
                difference = mean[child, j] - belief[depth + 1, j]
                distance += difference * difference
                belief[depth + 1, j] += share * difference
            log_overlap += (bands[band + 1] - bands[band]) * math.log(total * share)
            log_overlap -= total * share * distance
            total += message.weight
            child = nodes[child].next_sibling
        precision[depth + 1, band] = total
    return 0.5 * log_overlap


@inlined
def _log_levels(nodes: Array, lineages: Lineages, b: int, g: float) -> float:
    """Move b's survivals to the time g; return the log probability of the levels on its edges."""
    set_time(lineages, b, g)
    total, child = log_joining_node(lineages, index(nodes[b].parent), b), nodes[b].first_child
    while child != NONE:
        total += log_joining_node(lineages, b, index(child))
        child = nodes[child].next_sibling
    return total


@inlined
def _slice_time(
    state: State,
    lineages: Lineages,
    rules: Rules,
    precision: Array,
    b: int,
    depth: int,
    rng: np.random.Generator,
) -> None:
    """Update the time of b, and leave the belief there at the next depth.

    The log prior is linear in g, with the slope ``c (H_{m-1} - sum_k H_{n_k-1})``.
    """
    nodes = state.nodes
    node = nodes[b]
    slope, youngest, child = rules.by_count[node.n_leaves].hazard, -math.inf, node.first_child
    while child != NONE:
        slope -= rules.by_count[nodes[child].n_leaves].hazard
        youngest = max(youngest, nodes[child].g)
        child = nodes[child].next_sibling

    limits = youngest + SHORTEST_EDGE, nodes[node.parent].g - SHORTEST_EDGE
    place, level = rng.random(), 0.0 if rules.greedy else math.log(1.0 - rng.random())
    step = slice_at(node.g, level, WINDOW, place, limits, rules.greedy)
    g, present, is_first = node.g, 0.0, True
    while True:
        s = math.exp(g)
        height = _log_overlap(state, precision, b, s, depth) + slope * (g - node.g)
        if len(lineages.rates) > 0:
            height += _log_levels(nodes, lineages, b, g)
        if is_first:
            present, is_first = height, False
        elif height - present >= step.level or g == node.g:
            node.g, node.s = g, s
            return
        else:
            step = shrunk(step, g)
        g = next_point(step, rng)
