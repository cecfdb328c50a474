"""Update every node's time in one depth-first pass, with all locations integrated out."""

import math

import numpy as np

from .._jit import Array, index, inlined, kernel
from .._tree.f81 import Lineages, log_joining_node, set_time
from .._tree.messages import carried, carry_up
from .._tree.state import NONE, SHORTEST_EDGE, State
from .attachments import TreePrior
from .slicing import next_point, shrunk, slice_at

WINDOW = 3.0  # the width in g of the interval that a slice starts from


@kernel
def update_times(
    state: State, lineages: Lineages, tree_prior: TreePrior, rng: np.random.Generator
) -> None:
    """Slice-sample each internal node's g, or move it uphill if greedy. O(N (D + J)).

    Row k of the scratch holds the belief at the open node of depth k, less the message of the
    child that the walk is inside. Upward messages are current again at the end.
    """
    nodes, _, messages, mean, belief = state
    origin = len(nodes) - 1
    precision = np.empty((len(nodes) // 2 + 2, messages.shape[1]))
    for group in range(messages.shape[1]):
        precision[0, group] = messages[origin, group].precision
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
            _slice_time(state, lineages, tree_prior, precision, b, depth, rng)
            a, b, depth = b, index(nodes[b].first_child), depth + 1
            continue
        b = index(nodes[b].next_sibling)

    for group in range(messages.shape[1]):
        messages[origin, group].precision = precision[0, group]
    for j in range(mean.shape[1]):
        mean[origin, j] = belief[0, j]


@inlined
def _absorb(state: State, precision: Array, depth: int, b: int, sign: float) -> None:
    """Multiply the belief at a depth by b's message, or divide if the sign is negative."""
    _, noise_groups, messages, mean, belief = state
    for group in range(messages.shape[1]):
        weight = sign * messages[b, group].weight
        precision[depth, group] += weight
        proportion = weight / precision[depth, group]
        for j in range(noise_groups[group], noise_groups[group + 1]):
            belief[depth, j] += proportion * (mean[b, j] - belief[depth, j])


@inlined
def _gather(state: State, b: int) -> None:
    """Make b's message the product of its children's."""
    nodes, noise_groups, messages, mean, _ = state
    for group in range(messages.shape[1]):
        total, child = 0.0, nodes[b].first_child
        while child != NONE:
            total += messages[child, group].weight
            proportion = messages[child, group].weight / total
            for j in range(noise_groups[group], noise_groups[group + 1]):
                mean[b, j] += proportion * (mean[child, j] - mean[b, j])
            child = nodes[child].next_sibling
        messages[b, group].precision = total
    carry_up(state, b)


@inlined
def _log_overlap(state: State, precision: Array, b: int, s: float, depth: int) -> float:
    """Return the log integral of the messages that meet at b if its time is s.

    Leaves their product as the belief at the next depth, and the children's weights set for s.
    """
    nodes, noise_groups, messages, mean, belief = state
    for j in range(mean.shape[1]):
        belief[depth + 1, j] = belief[depth, j]
    log_overlap = 0.0
    for group in range(messages.shape[1]):
        total = carried(precision[depth, group], nodes[nodes[b].parent].s - s)
        child = nodes[b].first_child
        while child != NONE:
            message = messages[child, group]
            message.weight = carried(message.precision, s - nodes[child].s)
            proportion, distance = message.weight / (total + message.weight), 0.0
            for j in range(noise_groups[group], noise_groups[group + 1]):
                difference = mean[child, j] - belief[depth + 1, j]
                distance += difference * difference
                belief[depth + 1, j] += proportion * difference
            log_overlap += (noise_groups[group + 1] - noise_groups[group]) * math.log(
                total * proportion
            )
            log_overlap -= total * proportion * distance
            total += message.weight
            child = nodes[child].next_sibling
        precision[depth + 1, group] = total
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
    tree_prior: TreePrior,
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
    slope, youngest, child = tree_prior.by_count[node.n_leaves].hazard, -math.inf, node.first_child
    while child != NONE:
        slope -= tree_prior.by_count[nodes[child].n_leaves].hazard
        youngest = max(youngest, nodes[child].g)
        child = nodes[child].next_sibling

    limits = youngest + SHORTEST_EDGE, nodes[node.parent].g - SHORTEST_EDGE
    place, level = rng.random(), 0.0 if tree_prior.greedy else math.log(1.0 - rng.random())
    step = slice_at(node.g, level, WINDOW, place, limits, tree_prior.greedy)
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
