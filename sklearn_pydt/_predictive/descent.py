"""Sum a mixture at new rows by descending its tree and skipping what cannot matter."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel

TOLERANCE = 1e-3  # the skipped components sum to less than this share of the visited ones
THRIFT = 48  # one skip may spend at most 1 / THRIFT of what is left of that allowance


class Queries(NamedTuple):
    """New rows, in one tree's whitened space."""

    points: Array  # (rows, continuous columns), any finite value in a gap
    missing: Array  # (rows, continuous columns)
    signs: Array  # (rows, binary columns) -1 or +1, and 0 in a gap


@kernel
def descend(
    branches: Array,
    components: Array,
    mean: Array,
    block: Array,
    log_probit: Array,
    queries: Queries,
    quantiles: Array,
) -> tuple[Array, Array]:
    """Return each row's log density, less than TOLERANCE below the exact sum.

    Also returns the components at the given ascending quantiles of each row's posterior over
    components. ``log_probit[k, j]`` holds component k's log probabilities of 0 and 1 in binary
    column j. Depth first, the most promising child first.
    """
    n_rows, n_columns = queries.points.shape
    log_density = np.empty(n_rows)
    picks = np.empty((n_rows, len(quantiles)), dtype=np.int32)
    pending, squared, log_bound = np.empty(len(mean), np.int32), np.empty(len(mean)), np.empty(len(mean))
    visited, log_terms = np.empty(len(components), np.int32), np.empty(len(components))
    hidden, seen = np.empty((len(block), len(block))), np.empty(n_columns)
    origin = len(mean) - 1

    for row in range(n_rows):
        n_hidden = _hide(queries.missing[row], block, hidden, seen)
        n_seen = n_columns - queries.missing[row].sum()
        squared[origin] = _distance(queries.points, row, mean, origin, seen, hidden, n_hidden)
        squared[origin - 1] = _distance(queries.points, row, mean, origin - 1, seen, hidden, n_hidden)
        pending[0], log_bound[origin - 1] = origin - 1, math.inf
        n_pending, n_visited = 1, 0
        peak, total, skipped = -1e300, 0.0, 0.0  # both sums are in units of exp(peak)

        while n_pending > 0:
            n_pending -= 1
            b = np.int64(pending[n_pending])
            bound = math.exp(max(log_bound[b] - peak, -100.0))
            if THRIFT * bound < TOLERANCE * total - skipped:
                skipped += bound
                continue

            branch = branches[b]
            length = _distance(mean, np.int64(branch.parent), mean, b, seen, hidden, n_hidden)
            for k in range(branch.first_component, branch.first_component + branch.n_components):
                component = components[k]
                f = component.fraction
                distance = f * squared[branch.parent] + (1 - f) * (squared[b] - f * length)
                log_term = component.log_weight - 0.5 * (
                    n_seen * component.log_variance + distance * component.precision
                )
                for j in range(queries.signs.shape[1]):
                    if queries.signs[row, j] != 0:
                        log_term += log_probit[k, j, int(queries.signs[row, j] > 0)]
                if log_term > peak:
                    shrink = math.exp(peak - log_term)
                    peak, total, skipped = log_term, total * shrink, skipped * shrink
                if log_term > peak - 40:  # the rest is lost in rounding
                    total += math.exp(log_term - peak)
                    visited[n_visited], log_terms[n_visited] = k, log_term
                    n_visited += 1

            child, first = b - 1, n_pending
            while child > b - branch.n_nodes:
                squared[child] = _distance(queries.points, row, mean, child, seen, hidden, n_hidden)
                log_bound[child] = _log_bound(branches[child], squared[child], n_seen, n_columns)
                pending[n_pending] = child
                if n_pending > first and squared[child] > squared[pending[n_pending - 1]]:
                    pending[n_pending], pending[n_pending - 1] = pending[n_pending - 1], child
                n_pending += 1
                child -= branches[child].n_nodes

        log_density[row] = peak + math.log(total) - 0.5 * n_seen * math.log(2 * math.pi)
        i, reached = -1, 0.0
        for q in range(len(quantiles)):
            while reached <= quantiles[q] * total and i < n_visited - 1:
                i += 1
                reached += math.exp(log_terms[i] - peak)
            picks[row, q] = visited[i]
    return log_density, picks


@kernel
def _log_bound(branch: Array, squared: float, n_seen: int, n_columns: int) -> float:
    """Bound a subtree's sum, for a row at the given squared distance from its top node.

    Either all of its weight has the variance that suits the distance best, or each component keeps
    its own peak and falls off as slowly as the widest.
    """
    gap = max(math.sqrt(max(squared, 0.0)) - branch.radius, 0.0) ** 2
    variance = min(max(gap / max(n_seen, 1e-9), branch.narrowest), branch.widest)
    by_mass = branch.log_mass - 0.5 * (n_seen * math.log(variance) + gap / variance)
    if n_seen < n_columns:
        return by_mass
    return min(by_mass, branch.log_peak - 0.5 * gap / branch.widest)


@kernel
def _hide(missing: Array, block: Array, hidden: Array, seen: Array) -> int:
    """Describe the directions that a row's gaps leave unknown, and return how many are in `hidden`.

    A gap in a coupled column frees one row of the whitener; Gram-Schmidt makes these orthonormal.
    A gap in any other column frees just that coordinate, which gets a 0 in `seen`.
    """
    n_hidden, n_coupled = 0, len(block)
    for column in range(len(missing)):
        seen[column] = 0.0 if missing[column] and column >= n_coupled else 1.0
        if not missing[column] or column >= n_coupled:
            continue
        for j in range(n_coupled):
            hidden[n_hidden, j] = block[column, j]
        for earlier in range(n_hidden + 1):
            product = 0.0
            for j in range(n_coupled):
                product += hidden[n_hidden, j] * hidden[earlier, j]
            for j in range(n_coupled):
                if earlier < n_hidden:
                    hidden[n_hidden, j] -= product * hidden[earlier, j]
                else:
                    hidden[n_hidden, j] /= math.sqrt(product)
        n_hidden += 1
    return n_hidden


@kernel
def _distance(
    points: Array, i: int, mean: Array, b: int, seen: Array, hidden: Array, n_hidden: int
) -> float:
    """Return the squared distance between two points, over the directions that are known."""
    total = 0.0
    for j in range(len(seen)):
        total += seen[j] * (points[i, j] - mean[b, j]) ** 2
    for direction in range(n_hidden):
        along = 0.0
        for j in range(hidden.shape[1]):
            along += hidden[direction, j] * (points[i, j] - mean[b, j])
        total -= along * along
    return total
