"""The places that a region of the tree offers to a detached subtree, and their weights."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from .._jit import Array, kernel
from .._prior import divergence_rates, log_new_child
from .state import SHORTEST_EDGE, State

# One node of a region, with the offers of its edge and of the node itself.
VISIT = np.dtype(
    [
        ("node", "i4"),
        ("above", "i4"),  # the parent's place in the region
        ("precision", "f8"),  # of the belief at the node, whose mean is in the state's scratch
        ("log_arrival", "f8"),  # change in the log prior from passing the subtree through to here
        ("g", "f8"),  # the time that the edge offers
        ("width", "f8"),  # 1 / q(g)
        ("log_edge", "f8"),  # log joint with the subtree at g, up to a constant
        ("log_node", "f8"),  # and with the subtree at the node
    ],
    align=True,
)

COUNT = np.dtype(
    [
        ("hazard", "f8"),  # c H_{m-1}
        ("log_gamma_alpha", "f8"),  # lnGamma(m - alpha)
        ("log_gamma_theta", "f8"),  # lnGamma(m + theta)
        ("log_new_child", "f8"),  # log(theta + m alpha)
    ]
)


class Rules(NamedTuple):
    """What the tree's moves need to know besides the tree."""

    by_count: Array  # (N + 1,) COUNT
    log_c: float
    greedy: bool  # climb instead of sampling
    node_width: float  # when greedy, what a new node's density is multiplied by


def tabulate(n_rows: int, theta: float, alpha: float, c: float) -> Array:
    """Tabulate the prior's special functions by count. O(N)."""
    m = np.arange(n_rows + 1)
    table = np.zeros(n_rows + 1, dtype=COUNT)
    table["hazard"][1:] = divergence_rates(n_rows, theta, alpha, c).cumsum()[:-1]
    table["log_gamma_alpha"][1:] = gammaln(m[1:] - alpha)
    table["log_gamma_theta"][2:] = gammaln(m[2:] + theta)
    table["log_new_child"] = log_new_child(m, theta, alpha)
    return table


@kernel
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


@kernel
def weigh_offers(
    state: State,
    rules: Rules,
    region: Array,
    n_visits: int,
    moved: int,
    old_node: int,
    old_g: float,
    rng: np.random.Generator,
) -> None:
    """Fill in the offers of ``region[1:n_visits]``, parents first. O(D) a node.

    An offer's log weight is the change in the log prior, plus the log density of the subtree's
    message under the belief at that place. The belief anywhere on the edge above b has the mean
    ``m_b + f (belief_parent - m_b)``, so three dot products serve both offers. The edge that the
    subtree came from offers its old time.
    """
    nodes, mean, belief = state
    count = rules.by_count
    n_columns = mean.shape[1]
    subtree = nodes[moved]
    n = subtree.size
    own_variance = 1.0 / subtree.precision
    own_hazard = count[n].hazard
    log_leaving = count[n].log_gamma_alpha - count[1].log_gamma_alpha
    per_column = 1.0 / max(n_columns, 1)
    sharpness = math.sqrt(2.0 * per_column)

    origin = len(nodes) - 1
    region[0].precision, region[0].log_arrival = nodes[origin].precision, 0.0
    for j in range(n_columns):
        belief[0, j] = mean[origin, j]

    for k in range(1, n_visits):
        visit = region[k]
        b, above = visit.node, visit.above
        node = nodes[b]
        parent = nodes[node.parent]

        # The parent's belief without b's message has this variance, and lies `stretch` times as
        # far from b's mean as the full belief does.
        outside = 1.0 / (region[above].precision - node.weight)
        stretch = region[above].precision * outside
        inside = 1.0 / node.precision
        inverse_total = 1.0 / (outside + parent.s - node.s + inside)
        pull = stretch * inside * inverse_total
        apart = aligned = length = 0.0
        for j in range(n_columns):
            to_parent = belief[above, j] - mean[b, j]
            to_subtree = mean[moved, j] - mean[b, j]
            belief[k, j] = mean[b, j] + pull * to_parent
            apart += to_subtree * to_subtree
            aligned += to_subtree * to_parent
            length += to_parent * to_parent

        alone, joined = count[node.size], count[node.size + n]
        extra_hazard = joined.hazard - alone.hazard
        log_entry = region[above].log_arrival
        if above > 0:
            log_entry += joined.log_gamma_alpha - alone.log_gamma_alpha

        low, high = max(node.g, subtree.g), parent.g
        g = old_g if b == old_node else math.nan
        uniform = 0.5 if rules.greedy else rng.random()
        if high - low < 2.0 * sharpness:
            g, width = low + uniform * (high - low) if math.isnan(g) else g, high - low
        else:
            # Aim for the time at which the variance between the two messages fits their distance.
            blur = inside + own_variance
            excess = apart * per_column - blur + node.s + subtree.s
            s = max(0.5 * excess, 0.25 * blur)
            centre = min(max(math.log(s), low), high)
            g, width = propose_time(
                low, high, centre, sharpness * (1.0 + 0.25 * blur / s), uniform, g
            )
        usable = low + SHORTEST_EDGE < g < high - SHORTEST_EDGE or g == old_g
        s = math.exp(g)
        share = (inside + s - node.s) * inverse_total
        variance = share * (outside + parent.s - s) + own_variance + s - subtree.s
        f = stretch * share
        visit.g, visit.width = g, rules.node_width if rules.greedy else width
        visit.log_edge = (
            log_entry
            + (g - parent.g) * extra_hazard
            + rules.log_c
            + alone.log_gamma_alpha
            - joined.log_gamma_theta
            + log_leaving
            - g * own_hazard
            + _log_normal(apart + f * (f * length - 2.0 * aligned), variance, n_columns)
        )
        if not usable:
            visit.log_edge = -math.inf

        visit.log_node = -math.inf
        if node.g > subtree.g:
            visit.precision = node.precision + 1.0 / (outside + parent.s - node.s)
            visit.log_arrival = (
                log_entry
                + (node.g - parent.g) * extra_hazard
                + alone.log_gamma_theta
                - joined.log_gamma_theta
            )
            variance = 1.0 / visit.precision + own_variance + node.s - subtree.s
            visit.log_node = (
                visit.log_arrival
                + count[node.n_children].log_new_child
                + log_leaving
                - node.g * own_hazard
                + _log_normal(apart + pull * (pull * length - 2.0 * aligned), variance, n_columns)
            )


@kernel
def _log_normal(squared_distance: float, variance: float, n_columns: int) -> float:
    return -0.5 * (n_columns * math.log(variance) + squared_distance / variance)
