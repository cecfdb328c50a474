"""Sum a mixture at new rows by descending its tree and skipping what cannot matter."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, Record, index, kernel

# The most that pruning may lose, in nats: on most trees, and on those of over LARGE_TREE nodes.
# The bounds of a large tree are loose, so what it does lose is about a hundredth of that.
TOLERANCE, LARGE_TOLERANCE, LARGE_TREE = 1e-3, 1e-2, 5000
UNOPENED = 0.8  # the part of it for unopened subtrees; the rest is for terms not worth an exp
SMALL_SUBTREE = 48  # nodes; summing these straight through beats bounding their parts


class Terms(NamedTuple):
    """What a descent reads of a mixture."""

    branches: Array
    components: Array
    mean: Array  # (nodes, numbers), whitened
    block: Array  # the numbers' whitener; a missing cell frees one of its rows
    colouring: Array  # its inverse, transposed; a seen cell fixes one of its rows
    log_det: float  # of the whitener
    location: Array  # (nodes, D)
    rest: Array  # one over the deviation of each coordinate that Sigma does not couple


class Queries(NamedTuple):
    """New rows, behind one tree's warp."""

    points: Array  # (rows, numbers), whitened, with any finite value where a cell is not exact
    is_exact: Array  # (rows, numbers)
    lower: Array  # (rows, D)
    upper: Array
    log_boxes: Array  # (rows, components) of the uncoupled boxes; without rows if there are none


class Metric(NamedTuple):
    """How far apart two points are over one row's exact cells; see `_project`."""

    counted: Array  # (numbers,) 1 for each axis that counts
    directions: Array  # (coupled numbers, the same)
    along: Array  # (nodes + 1, directions) where each reached node, and last the row, lies on those


@kernel
def descend(
    terms: Terms, queries: Queries, quantiles: Array, log_density: Array, picks: Array
) -> None:
    """Write the log density of each row's exact cells and uncoupled boxes, within the tolerance.

    It lacks the whitening of uncoupled exact cells. Also picks the components at each row's
    ascending quantiles of its posterior over them.
    """
    n_nodes, n_terms, n_coupled = len(terms.mean), len(terms.components) + 1, len(terms.block)
    metric = Metric(
        np.empty(terms.mean.shape[1]),
        np.empty((n_coupled, n_coupled)),
        np.empty((n_nodes + 1, n_coupled // 2)),
    )
    frontier = np.empty(n_nodes), np.empty(n_nodes, np.int32), np.empty(n_nodes)
    kept, log_terms = np.empty(n_terms, np.int32), np.empty(n_terms)
    n_kept, log_total, log_factor = 0, 0.0, 0.0

    for row in range(len(log_density)):
        # Without numbers, or given the same ones, rows differ only in their coupled boxes.
        is_repeat = row > 0 and len(queries.log_boxes) == 0
        for j in range(queries.points.shape[1] if is_repeat else 0):
            is_repeat &= queries.points[row, j] == queries.points[row - 1, j]
            is_repeat &= queries.is_exact[row, j] == queries.is_exact[row - 1, j]
        if not is_repeat:
            n_kept, log_total, log_factor = _sum_terms(
                terms, queries, row, metric, frontier, kept, log_terms
            )
            reached = 0.0
            for i in range(n_kept if picks.shape[1] else 0):  # into cumulative shares
                reached += math.exp(log_terms[i] - log_total)
                log_terms[i] = reached
        log_density[row], i = log_total + log_factor, 0
        for q in range(picks.shape[1]):
            while log_terms[i] <= quantiles[row, q] and i < n_kept - 1:
                i += 1
            picks[row, q] = kept[i]


@kernel
def _sum_terms(
    terms: Terms,
    queries: Queries,
    row: int,
    metric: Metric,
    frontier: tuple[Array, Array, Array],
    kept: Array,
    log_terms: Array,
) -> tuple[int, float, float]:
    """List the components that matter; return their number, their log sum and a common log factor.

    Works in rounds. Each opens the subtrees whose bounds are near the highest, and the last is the
    one after which the unopened bounds sum to little enough.
    """
    branches, components, mean, points = (
        terms.branches,
        terms.components,
        terms.mean,
        queries.points,
    )
    squared, unopened, log_bound = frontier  # the first is from the row to each reached node
    n_nodes, n_columns = mean.shape
    tolerance = LARGE_TOLERANCE if n_nodes > LARGE_TREE else TOLERANCE
    negligible = math.log(len(components) / ((1 - UNOPENED) * tolerance))
    n_seen, n_along, sign, log_factor = _project(terms, queries.is_exact, row, metric)
    _place(points, row, metric, n_nodes, n_along)
    for b in range(n_nodes - 2, n_nodes):  # the root and the origin
        _place(mean, b, metric, b, n_along)
        squared[b] = _distance(points, row, n_nodes, mean, b, metric, n_along, sign)
    unopened[0], log_bound[0], n_unopened, n_kept = n_nodes - 2, math.inf, 1, 0
    highest, peak, total = math.inf, -1e300, 0.0  # the total is in units of exp(peak)

    while n_unopened > 0:
        threshold, highest, i = highest - 1.5 - n_seen / 8, -math.inf, 0
        n_summed, old_peak = n_kept, peak
        while i < n_unopened:
            if log_bound[i] < threshold:
                highest, i = max(highest, log_bound[i]), i + 1
                continue
            b, n_unopened = index(unopened[i]), n_unopened - 1
            unopened[i], log_bound[i] = unopened[n_unopened], log_bound[n_unopened]

            top = branches[b]
            first = b - top.n_nodes + 1 if top.n_nodes <= SMALL_SUBTREE else b
            for node in range(first, b):
                _place(mean, node, metric, node, n_along)
                squared[node] = _distance(points, row, n_nodes, mean, node, metric, n_along, sign)
            for node in range(first, b + 1):
                branch = branches[node]
                above, length, start = index(branch.parent), branch.length, branch.first_component
                if n_seen < n_columns:
                    length = _distance(mean, above, above, mean, node, metric, n_along, sign)
                here, there = squared[node], squared[above]
                for k in range(start, start + branch.n_components):
                    log_term = _log_term(components[k], here, there, length, n_seen)
                    if len(queries.log_boxes) > 0:
                        log_term += queries.log_boxes[row, k]
                    kept[n_kept], log_terms[n_kept], peak = k, log_term, max(peak, log_term)
                    n_kept += log_term >= peak - negligible  # a branch would be mispredicted

            node = first - 1
            while node > b - top.n_nodes:  # the children, unless they were summed too
                _place(mean, node, metric, node, n_along)
                squared[node] = _distance(points, row, n_nodes, mean, node, metric, n_along, sign)
                bound = _log_bound(branches[node], squared[node], n_seen, n_columns)
                unopened[n_unopened], log_bound[n_unopened] = node, bound
                n_unopened, node = n_unopened + 1, node - branches[node].n_nodes

        total *= math.exp(old_peak - peak)
        for i in range(n_summed, n_kept):
            total += math.exp(log_terms[i] - peak)
        log_limit = peak + math.log(UNOPENED * tolerance * total)
        if _sum_is_below(log_bound, n_unopened, highest, log_limit):
            break
    return n_kept, peak + math.log(total), log_factor - 0.5 * n_seen * math.log(2 * math.pi)


@kernel
def _log_term(component: Record, below: float, above: float, length: float, n_seen: int) -> float:
    """Weigh a component, from the squared distances to the ends of its edge and between them."""
    f = component.fraction
    squared = f * above + (1 - f) * (below - f * length)  # Stewart's theorem
    return component.log_weight - 0.5 * (
        n_seen * component.log_variance + squared * component.precision
    )


@kernel
def _sum_is_below(logs: Array, n: int, highest: float, log_limit: float) -> bool:
    """Return whether the first n terms sum to less than the limit."""
    total, i = math.exp(highest - log_limit), 0
    while total < 1 and i < n:  # counts the highest twice, in return for an early way out
        total += math.exp(max(logs[i] - log_limit, -50.0))
        i += 1
    return total < 1


@kernel
def _log_bound(branch: Record, squared: float, n_seen: int, n_columns: int) -> float:
    """Bound a subtree's sum, for a row at the given squared distance from its top node.

    Either all of its weight has the variance that suits the distance best, or each component keeps
    its own peak and falls off as slowly as the widest.
    """
    if branch.log_mass == -math.inf:
        return -math.inf
    clearance = max(math.sqrt(max(squared, 0.0)) - branch.radius, 0.0) ** 2
    variance = min(max(clearance / max(n_seen, 1e-9), branch.narrowest), branch.widest)
    by_mass = branch.log_mass - 0.5 * (n_seen * math.log(variance) + clearance / variance)
    if n_seen < n_columns:
        return by_mass
    return min(by_mass, branch.log_peak - 0.5 * clearance / branch.widest)


@kernel
def _project(
    terms: Terms, is_exact: Array, row: int, metric: Metric
) -> tuple[int, int, float, float]:
    """Describe how far a row is from a point, over its exact cells alone.

    That is the sum of squares over the counted axes, plus a sign times that along orthonormal
    directions. Those span what the exact coupled cells fix, or what the others leave free,
    whichever is less. Returns the numbers of exact cells and of directions, the sign, and
    ``-log det(Sigma) / 2`` over the exact coupled cells.
    """
    block, colouring, counted, directions = (
        terms.block,
        terms.colouring,
        metric.counted,
        metric.directions,
    )
    n_coupled, n_exact, n_seen = len(block), 0, 0
    for j in range(len(counted)):
        n_seen += is_exact[row, j]
        n_exact += is_exact[row, j] and j < n_coupled
    by_seen = 2 * n_exact < n_coupled
    n_directions, log_whitening = 0, 0.0 if by_seen else terms.log_det
    for column in range(len(counted)):
        counted[column] = not by_seen if column < n_coupled else is_exact[row, column]
        if column >= n_coupled or is_exact[row, column] != by_seen:
            continue
        for j in range(n_coupled):
            directions[n_directions, j] = colouring[column, j] if by_seen else block[column, j]
        for earlier in range(n_directions + 1):  # Gram-Schmidt
            product = 0.0
            for j in range(n_coupled):
                product += directions[n_directions, j] * directions[earlier, j]
            if earlier == n_directions:
                log_whitening -= 0.5 * math.log(product)
                for j in range(n_coupled):
                    directions[n_directions, j] /= math.sqrt(product)
            else:
                for j in range(n_coupled):
                    directions[n_directions, j] -= product * directions[earlier, j]
        n_directions += 1
    return n_seen, n_directions, 1.0 if by_seen else -1.0, log_whitening


@kernel
def _place(points: Array, i: int, metric: Metric, slot: int, n_along: int) -> None:
    """Note where a point lies along each direction."""
    for direction in range(n_along):
        total = 0.0
        for j in range(metric.directions.shape[1]):
            total += metric.directions[direction, j] * points[i, j]
        metric.along[slot, direction] = total


@kernel
def _distance(
    points: Array, i: int, slot: int, mean: Array, b: int, metric: Metric, n_along: int, sign: float
) -> float:
    """Return the squared distance from a point to a node, both of which have been placed."""
    total = 0.0
    for j in range(len(metric.counted)):
        total += metric.counted[j] * (points[i, j] - mean[b, j]) ** 2
    for direction in range(n_along):
        total += sign * (metric.along[slot, direction] - metric.along[b, direction]) ** 2
    return total
