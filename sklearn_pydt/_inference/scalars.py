"""Slice moves along lines through the scalars, the groups' noise and the times.

The locations and Sigma are integrated out. A line recomputes only the terms that it changes.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._jit import Array, inlined, kernel
from .._prior import TreeStatistics, log_first_rate, log_tree_prior
from .._sizes import CELLS_A_CALL
from .._tree.messages import collect
from .._tree.state import State
from .chain import Chain
from .covariance import Scatter, add_up, log_marginal
from .hyperparameters import (
    LOG_NOISE,
    LOG_RATE,
    LOG_SCALE,
    LOG_STRENGTH,
    N_SCALARS,
    OFFSET_DEVIATION,
    Hyperprior,
    Scalars,
    node_width,
    tree_parameters,
)
from .rates import log_rate_prior
from .slicing import next_point, shrunk, slice_at

# A line is a step for each entry of the point, and then these: what is added to every g, what is
# added to the log of every g, whether the edges keep their prior quantiles, and the slice's width.
SHIFT, DILATION, NON_CENTRED, WIDTH = range(-4, 0)
PRIOR, LOG_DET, MARGINAL = range(3)
N_PASSES = 3  # over theta, alpha and c given the tree; they are correlated, and cheap to move
LEAST_PROBABILITY = 0.3  # of a move whose cost grows with the cube of the columns
MOST_DRIFT = 20.0  # of the mean g in one move, which keeps every variance in range


class Target(NamedTuple):
    """The variables that lines move, in place, and the terms of their log density."""

    point: Array  # the Scalars, and then each group's noise offset
    log_rates: Array
    state: State
    order: Array
    hyperprior: Hyperprior
    statistics: TreeStatistics
    scatter: Scatter
    terms: Array  # by PRIOR, LOG_DET and MARGINAL
    greedy: bool


def update_scalars(chain: Chain) -> tuple[float, Scatter]:
    """Move along the lines; return the log density that they reach, and its scatter."""
    chain.whiten()
    model, (n, n_columns) = chain.model, chain.leaves.shape
    is_psi = tuple((chain.noise_offsets[chain.state.noise_groups[:-1]] == 0).tolist())
    free = tuple(model.hyperprior.free_tree_coordinates())
    lines = _lines(n, is_psi, free, model.is_star, chain.greedy, len(model.frequencies) > 0)
    probability = max(LEAST_PROBABILITY, n / max(n_columns, 1) ** 2, chain.greedy)
    is_cheap = ~lines[:, LOG_NOISE:WIDTH].any(axis=1) | (lines[:, WIDTH] == 0)
    target = _follow(chain, lines[is_cheap | (chain.rng.random(len(lines)) < probability)])
    return float(target.terms.sum()), target.scatter


@lru_cache
def _lines(
    n_rows: int,
    is_psi: tuple[bool, ...],
    free: tuple[int, ...],
    is_star: bool,
    greedy: bool,
    has_levels: bool,
) -> Array:
    axis = np.eye(N_SCALARS + len(is_psi) - SHIFT)
    narrow, noise_groups = 8 / math.sqrt(n_rows), axis[N_SCALARS:SHIFT]
    lines = [(axis[LOG_NOISE], 0.0)]  # stays where it is, and computes every term
    for group, own in zip(noise_groups, is_psi, strict=True):
        # If psi moves, the other groups' offsets make up for it.
        lines.append(
            (axis[LOG_NOISE] + group - noise_groups.sum(axis=0) if own else group, 4 * narrow)
        )
    if not any(is_psi):
        lines.append((axis[LOG_NOISE] - noise_groups.sum(axis=0), 4.0))
    if not is_star:
        # Where the noise outweighs the tree, the rows fix only its product with the scale of Sigma.
        lines.append((axis[LOG_NOISE] - axis[LOG_SCALE], 8 * narrow))
        multiplier = axis[DILATION] - axis[LOG_RATE] * (LOG_RATE in free)
        lines += [(axis[SHIFT], 2.0), (multiplier, 0.5 * narrow)]
    # Fitted to one best tree, theta and alpha run to a comb, the least uncertain shape.
    lines += [(axis[i], 2 * narrow) for i in free if i == LOG_RATE or not greedy] * N_PASSES
    if not (greedy or has_levels):  # no rates would keep the levels' survivals on this line
        lines += [(axis[i] + axis[NON_CENTRED], 2 * narrow) for i in free if i != LOG_RATE]
    lines += [(axis[LOG_STRENGTH], 2.0), (axis[LOG_SCALE], 2.0)]
    return np.array([line + width * axis[WIDTH] for line, width in lines])


def _follow(chain: Chain, lines: Array) -> Target:
    """Run `slice_along` on a chain whose leaves are whitened, a few lines at a time."""
    state, n = chain.state, len(chain.rows)
    point = np.concatenate([chain.scalars, chain.noise_offsets[state.noise_groups[:-1]]])
    target = Target(
        point,
        chain.log_rates,
        state,
        chain.order,
        chain.model.hyperprior,
        TreeStatistics(*np.empty((3, n + 1))),
        Scatter.empty(n, state.noise_groups, chain.basis),
        np.zeros(3),
        chain.greedy,
    )
    stride = max(1, CELLS_A_CALL // (chain.leaves.size + n))
    for first in range(0, len(lines), stride):
        chain.check_cancelled()
        slice_along(target, lines[first : first + stride], chain.rng)
    chain.scalars = Scalars(*point[:N_SCALARS].tolist())
    chain.noise_offsets = point[N_SCALARS:].repeat(np.diff(state.noise_groups).tolist())
    return target


@kernel
def slice_along(target: Target, lines: Array, rng: np.random.Generator) -> None:
    """Take a slice step along each line in turn. O(N D^2) a point that is tried."""
    point, log_rates, state, order, _, statistics, _, terms, greedy = target
    start, start_rates = np.empty(len(point)), np.empty(log_rates.shape)
    g, noise = np.empty(len(state.nodes)), np.empty(len(point) - N_SCALARS)
    _count_statistics(state.nodes, order, statistics)
    for k in range(len(lines)):
        line = lines[k]
        retimes = line[SHIFT] != 0 or line[DILATION] != 0 or line[NON_CENTRED] != 0
        recollects = retimes or line[LOG_NOISE] != 0
        for i in range(len(point)):
            start[i] = point[i]
            recollects |= i >= N_SCALARS and line[i] != 0
        for j in range(len(log_rates)):
            start_rates[j, 0], start_rates[j, 1] = log_rates[j, 0], log_rates[j, 1]
        for b in range(len(g) * retimes):
            g[b] = state.nodes[b].g

        level = terms[PRIOR] + terms[LOG_DET] + terms[MARGINAL]
        level += 0.0 if greedy else math.log(1.0 - rng.random())
        step = slice_at(0.0, level, line[WIDTH], rng.random(), (-math.inf, math.inf), greedy)
        while True:
            distance, log_jacobian = next_point(step, rng), 0.0
            for i in range(len(point)):
                point[i] = start[i] + distance * line[i]
            if retimes:
                log_jacobian = _retime(target, start, g, start_rates, line, distance)
                _count_statistics(state.nodes, order, statistics)
            if log_jacobian > -math.inf:
                terms[PRIOR] = _log_prior(target)
                if recollects:
                    for group in range(len(noise)):
                        noise[group] = math.exp(point[LOG_NOISE] + point[N_SCALARS + group])
                    terms[LOG_DET] = -0.5 * collect(state, order, noise)
                    add_up(target.scatter, state.scratch)
                if recollects or line[LOG_STRENGTH] != 0 or line[LOG_SCALE] != 0:
                    strength, scale = math.exp(point[LOG_STRENGTH]), math.exp(point[LOG_SCALE])
                    terms[MARGINAL] = log_marginal(target.scatter, strength, scale)
                height = terms[PRIOR] + terms[LOG_DET] + terms[MARGINAL]
                if height + (0.0 if greedy else log_jacobian) >= level or distance == 0:
                    break
            step = shrunk(step, distance)


@inlined
def _count_statistics(nodes: Array, order: Array, statistics: TreeStatistics) -> None:
    """Do what `TreeStatistics.of` does, for a chain's tree."""
    n_nodes, span, n_wider = statistics
    for m in range(len(n_nodes)):
        n_nodes[m] = span[m] = n_wider[m] = 0.0
    for i in range(len(order) - 1):
        node = nodes[order[i]]
        if node.n_children > 0:
            n_nodes[node.n_leaves] += 1.0
            span[node.n_leaves] += nodes[node.parent].g - node.g
            for k in range(node.n_children):
                n_wider[k] += 1.0


@inlined
def _log_prior(target: Target) -> float:
    """Return the log prior of the tree, the point and the rates, and if greedy the log widths."""
    point, hyperprior = target.point, target.hyperprior
    theta, alpha, c = tree_parameters(hyperprior, point)
    total = log_tree_prior(target.statistics, theta, alpha, c) + log_rate_prior(target.log_rates)
    for i in range(N_SCALARS):
        total -= 0.5 * ((point[i] - hyperprior.mean[i]) / hyperprior.deviation[i]) ** 2
    for i in range(N_SCALARS, len(point)):
        total -= 0.5 * (point[i] / OFFSET_DEVIATION) ** 2
    if target.greedy and alpha < 1:
        width = node_width(target.state.mean.shape[1], theta, alpha, c)
        total += target.statistics.n_wider[0] * math.log(width)
    return total


@inlined
def _retime(
    target: Target, start: Array, g: Array, start_rates: Array, line: Array, distance: float
) -> float:
    """Move the times from g; return the log Jacobian, or -inf if the root passes the origin.

    Each edge's span in g is multiplied by a factor, which depends on its number of rows m. Given
    the shape, the spans are exponential with the rates ``c H_{m-1}``, so a non-centred line takes
    the ratio of those (Yu and Meng, 2011). The noise and the scale of Sigma follow the mean of g,
    and the levels' rates follow so that their survivals stay as they are.
    """
    nodes, order, point = target.state.nodes, target.order, target.point
    log_factor, offset = distance * line[DILATION], distance * line[SHIFT]
    factors = target.statistics.span  # which is counted afresh after this
    old_theta, old_alpha, old_c = tree_parameters(target.hyperprior, start)
    theta, alpha, c = tree_parameters(target.hyperprior, point)
    old_hazard, old_rate = 0.0, old_c * math.exp(log_first_rate(old_theta, old_alpha))
    hazard, rate, multiplier = 0.0, c * math.exp(log_first_rate(theta, alpha)), math.exp(log_factor)
    for m in range(2, len(factors)):
        old_hazard, hazard = old_hazard + old_rate, hazard + rate
        old_rate *= (m - 1 - old_alpha) / (m + old_theta)
        rate *= (m - 1 - alpha) / (m + theta)
        factors[m] = old_hazard / hazard if line[NON_CENTRED] != 0 and distance != 0 else multiplier

    drift, log_jacobian, root = 0.0, 0.0, order[-2]
    for i in range(len(order) - 2, -1, -1):
        b = order[i]
        node, a = nodes[b], nodes[b].parent
        if node.n_children > 0:
            change = offset if b == root else nodes[a].g - g[a]
            change += (g[b] - g[a]) * (factors[node.n_leaves] - 1.0)
            node.g, node.s = g[b] + change, math.exp(g[b] + change)
            drift += change / target.statistics.n_wider[0]
            log_jacobian += math.log(factors[node.n_leaves])
    point[LOG_NOISE] += drift
    point[LOG_SCALE] -= drift
    for j in range(len(start_rates)):
        target.log_rates[j, 1] = log_gamma = start_rates[j, 1] - log_factor
        target.log_rates[j, 0] = start_rates[j, 0] - math.exp(log_gamma) * offset
    is_valid = distance == 0 or (nodes[root].g < 0 and abs(drift) <= MOST_DRIFT)
    return log_jacobian if is_valid else -math.inf
