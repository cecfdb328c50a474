"""The places that a region of the tree has for a detached subtree, and their weights."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, index, inlined, kernel, record
from .._prior import ROUNDING, log_first_rate
from .._tree.f81 import Lineages, log_joining_edge, log_joining_node
from .._tree.state import SHORTEST_EDGE, State

# One node of a region, with the candidate attachments of its edge and of the node itself.
VISIT = record(
    [
        ("node", "i4"),
        ("above", "i4"),  # the parent's place in the region
        ("log_arrival", "f8"),  # change in the log prior from passing the subtree through to here
        ("g", "f8"),  # the edge's candidate time
        ("width", "f8"),  # 1 / q(g)
        ("log_edge", "f8"),  # log joint with the subtree at g, up to a constant
        ("log_node", "f8"),  # and with the subtree at the node
    ]
)

# What a visit knows of one noise group. With m the node's mean, the sums are of the squares and
# products of (the subtree's mean - m) and (the belief at the parent - m).
BELIEF = record(
    [
        ("variance", "f8"),  # of the belief at the node, whose mean is in the state's scratch
        ("inside", "f8"),  # of the node's message
        ("apart", "f8"),
        ("aligned", "f8"),
        ("length", "f8"),
    ]
)

COUNT = record(
    [
        ("hazard", "f8"),  # c H_{m-1}
        ("log_gamma_alpha", "f8"),  # lnGamma(m - alpha)
        ("log_gamma_theta", "f8"),  # lnGamma(m + theta)
        ("log_new_child", "f8"),  # log(theta + m alpha)
    ]
)


class TreePrior(NamedTuple):
    """What the tree's moves need to know besides the tree."""

    by_count: Array  # (N + 1,) COUNT
    log_c: float
    greedy: bool  # search for the MAP instead of sampling
    node_width: float  # when greedy, what a new node's density is multiplied by


@kernel
def tabulate(table: Array, theta: float, alpha: float, c: float) -> None:
    """Fill in a COUNT for each count from 1 on, by the gamma function's recurrence. O(N)."""
    rate, first = c * math.exp(log_first_rate(theta, alpha)), table[1]
    first.hazard, first.log_gamma_alpha = 0.0, math.lgamma(1 - alpha)
    for m in range(2, len(table)):
        own, last, weight = table[m], table[m - 1], theta + m * alpha
        own.hazard = last.hazard + rate
        rate *= (m - 1 - alpha) / (m + theta)
        own.log_gamma_alpha = last.log_gamma_alpha + math.log(m - 1 - alpha)
        own.log_gamma_theta = (
            last.log_gamma_theta + math.log(m - 1 + theta) if m > 2 else math.lgamma(2 + theta)
        )
        own.log_new_child = math.log(weight) if weight > ROUNDING else -math.inf


@inlined
def propose_time(
    low: float, high: float, centre: float, scale: float, uniform: float, g: float
) -> tuple[float, float]:
    """Draw g from q on (low, high), unless g is given rather than NaN; return it and 1 / q(g).

    q is Student's t with two degrees of freedom, cut to the edge. Its tails outlast the prior's,
    and its distribution function ``x / sqrt(2 + x^2)`` inverts with one square root.
    """
    x = max((low - centre) / scale, -1e7)
    bottom = x / math.sqrt(2.0 + x * x)
    x = (high - centre) / scale
    mass = x / math.sqrt(2.0 + x * x) - bottom
    if math.isnan(g):
        level = bottom + uniform * mass
        g = centre + scale * level * math.sqrt(2.0 / (1.0 - level * level))
    spread = 2.0 + ((g - centre) / scale) ** 2
    return g, 0.5 * mass * scale * spread * math.sqrt(spread)


@inlined
def weigh_attachments(
    state: State,
    lineages: Lineages,
    tree_prior: TreePrior,
    region: Array,
    beliefs: Array,
    moved: int,
    old_place: tuple[int, float],
    rng: np.random.Generator,
) -> None:
    """Fill in the candidate attachments of ``region[1:]``, parents first. O(D + J) a node.

    An attachment's log weight is the change in the log prior, plus the log density of the subtree's
    message under the belief at that place, plus the change in the levels' log probability. The
    edge that the subtree came from keeps its old time.
    """
    nodes, _, messages, mean, belief = state
    count, subtree, origin = tree_prior.by_count, nodes[moved], len(nodes) - 1
    n, has_levels = subtree.n_leaves, len(lineages.rates) > 0
    own_hazard = count[n].hazard
    log_leaving = count[n].log_gamma_alpha - count[1].log_gamma_alpha
    sharpness = math.sqrt(2.0 / max(mean.shape[1], 1))

    # The origin has no attachment, so its `inside` is free to hold the subtree's.
    region[0].log_arrival = 0.0
    for group in range(messages.shape[1]):
        beliefs[0, group].variance = 1.0 / messages[origin, group].precision
        beliefs[0, group].inside = 1.0 / messages[moved, group].precision
    for j in range(mean.shape[1]):
        belief[0, j] = mean[origin, j]

    for k in range(1, len(region)):
        visit = region[k]
        b, above = index(visit.node), index(visit.above)
        node = nodes[b]
        parent = nodes[node.parent]
        _pass_belief(state, beliefs, k, above, b, moved)

        alone, joined = count[node.n_leaves], count[node.n_leaves + n]
        extra_hazard = joined.hazard - alone.hazard
        log_entry = region[above].log_arrival
        if above > 0:
            log_entry += joined.log_gamma_alpha - alone.log_gamma_alpha

        low, high = max(node.g, subtree.g), parent.g
        g = old_place[1] if b == old_place[0] else math.nan
        uniform = 0.5 if tree_prior.greedy else rng.random()
        if high - low < 2.0 * sharpness:
            g, width = low + uniform * (high - low) if math.isnan(g) else g, high - low
        else:
            centre, scale = _aim(state.noise_groups, beliefs, k, node.s + subtree.s)
            g, width = propose_time(low, high, min(max(centre, low), high), scale, uniform, g)
        visit.g, visit.width = g, tree_prior.node_width if tree_prior.greedy else width
        visit.log_edge = visit.log_node = -math.inf
        if low + SHORTEST_EDGE < g < high - SHORTEST_EDGE or g == old_place[1]:
            visit.log_edge = (
                log_entry
                + (g - parent.g) * extra_hazard
                + tree_prior.log_c
                + alone.log_gamma_alpha
                - joined.log_gamma_theta
                + log_leaving
                - g * own_hazard
                + _log_fit(state, beliefs, k, above, b, math.exp(g), subtree.s)
            )
            if has_levels:
                visit.log_edge += log_joining_edge(lineages, index(node.parent), b, moved, g)

        if node.g > subtree.g:
            visit.log_arrival = (
                log_entry
                + (node.g - parent.g) * extra_hazard
                + alone.log_gamma_theta
                - joined.log_gamma_theta
            )
            visit.log_node = (
                visit.log_arrival
                + count[node.n_children].log_new_child
                + log_leaving
                - node.g * own_hazard
                + _log_fit(state, beliefs, k, above, b, node.s, subtree.s)
            )
            if has_levels:
                visit.log_node += log_joining_node(lineages, b, moved)


@inlined
def _pass_belief(state: State, beliefs: Array, k: int, above: int, b: int, moved: int) -> None:
    """Carry the belief down the edge to b, as `distribute` does, and fill in its BELIEF."""
    nodes, noise_groups, messages, mean, belief = state
    span = nodes[nodes[b].parent].s - nodes[b].s
    for group in range(messages.shape[1]):
        inside = 1.0 / messages[b, group].precision
        pull = inside * messages[b, group].weight
        apart = aligned = length = 0.0
        for j in range(noise_groups[group], noise_groups[group + 1]):
            to_parent = belief[above, j] - mean[b, j]
            to_subtree = mean[moved, j] - mean[b, j]
            belief[k, j] = mean[b, j] + pull * to_parent
            apart += to_subtree * to_subtree
            aligned += to_subtree * to_parent
            length += to_parent * to_parent
        own = beliefs[k, group]
        own.inside, own.apart, own.aligned, own.length = inside, apart, aligned, length
        own.variance = pull * (span + pull * beliefs[above, group].variance)


@inlined
def _aim(noise_groups: Array, beliefs: Array, k: int, s_ends: float) -> tuple[float, float]:
    """Return the g at which the variance between the two messages fits their distance, and a scale.

    Each noise group estimates that variance, and counts by the precision of its estimate.
    """
    if beliefs.shape[1] == 0:
        return 0.0, 1.0
    total = squared = blur = 0.0
    for group in range(beliefs.shape[1]):
        n_directions = noise_groups[group + 1] - noise_groups[group]
        own_squared = beliefs[k, group].apart / n_directions
        own_blur = beliefs[k, group].inside + beliefs[0, group].inside
        weight = n_directions / max(own_squared, own_blur) ** 2
        total += weight
        squared += weight * own_squared
        blur += weight * own_blur
    squared, blur = squared / total, blur / total
    s = max(0.5 * (squared - blur + s_ends), 0.25 * blur)
    return math.log(s), math.sqrt(2.0 / total) / max(squared, blur) * (1.0 + 0.25 * blur / s)


@inlined
def _log_fit(
    state: State, beliefs: Array, k: int, above: int, b: int, s: float, s_moved: float
) -> float:
    """Return the log density of the subtree's message, hung at the time s on the edge above b."""
    noise_groups, total = state.noise_groups, 0.0
    for group in range(beliefs.shape[1]):
        own = beliefs[k, group]
        f, variance = predicted(state, beliefs, k, above, b, group, s, s_moved)
        squared = own.apart + f * (f * own.length - 2.0 * own.aligned)
        total += (noise_groups[group + 1] - noise_groups[group]) * math.log(
            variance
        ) + squared / variance
    return -0.5 * total


@inlined
def predicted(
    state: State, beliefs: Array, k: int, above: int, b: int, group: int, s: float, s_moved: float
) -> tuple[float, float]:
    """Return f and the variance of the subtree's message, hung at the time s on the edge above b.

    The belief there has the mean ``m_b + f (belief_parent - m_b)``.
    """
    node = state.nodes[b]
    f = (beliefs[k, group].inside + (s - node.s)) * state.messages[b, group].weight
    variance = f * (state.nodes[node.parent].s - s + f * beliefs[above, group].variance)
    return f, variance + beliefs[0, group].inside + (s - s_moved)
