"""Sum a mixture at new rows by descending its tree and skipping what cannot matter."""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, Record, index, kernel

# As shares of the total. Together they are the stated error of 0.001 nats.
UNOPENED = 8e-4  # the most that unopened subtrees may hold
DROPPED = 2e-4  # the most that terms not worth an exp may hold
SMALL_SUBTREE = 48  # nodes; summing these straight through beats bounding their parts


class Terms(NamedTuple):
    """What a descent reads of a mixture."""

    branches: Array
    components: Array
    mean: Array
    block: Array
    log_probit: Array  # (components, binary columns, 2) log probabilities of 0 and of 1


class Queries(NamedTuple):
    """New rows, in one tree's whitened space."""

    points: Array  # (rows, continuous columns), any finite value in a gap
    missing: Array  # (rows, continuous columns)
    signs: Array  # (rows, binary columns) -1 or +1, and 0 in a gap


@kernel
def descend(terms: Terms, queries: Queries, quantiles: Array) -> tuple[Array, Array]:
    """Return each row's log density, less than 0.001 below the exact sum.

    Also returns the components at the given ascending quantiles of each row's posterior over them.
    Works in rounds. Each opens the subtrees whose bounds are near the highest, and the last is the
    one after which the unopened bounds sum to little enough.
    """
    branches, components, mean, block, log_probit = terms
    points, missing, signs = queries
    (n_rows, n_columns), n_nodes = points.shape, len(mean)
    log_density, picks = np.empty(n_rows), np.empty((n_rows, len(quantiles)), dtype=np.int32)
    squared = np.empty(n_nodes)  # from the row to each node that has been reached
    unopened, log_bound = np.empty(n_nodes, np.int32), np.empty(n_nodes)
    kept, log_terms = np.empty(len(components) + 1, np.int32), np.empty(len(components) + 1)
    hidden, seen = np.empty((len(block), len(block))), np.empty(n_columns)
    negligible = math.log(len(components) / DROPPED)

    for row in range(n_rows):
        n_hidden, n_seen = _hide(missing, row, block, hidden, seen)
        for b in range(n_nodes - 2, n_nodes):  # the root and the origin
            squared[b] = _distance(points, row, mean, b, seen, hidden, n_hidden)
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
                    squared[node] = _distance(points, row, mean, node, seen, hidden, n_hidden)
                stop = top.first_component + top.n_components
                for k in range(branches[first].first_component, stop):
                    node = index(components[k].node)
                    above, length = index(branches[node].parent), branches[node].length
                    if n_seen < n_columns:
                        length = _distance(mean, above, mean, node, seen, hidden, n_hidden)
                    log_term = _log_term(
                        components[k], squared[node], squared[above], length, n_seen
                    )
                    for j in range(signs.shape[1]):
                        if signs[row, j] != 0:
                            log_term += log_probit[k, j, int(signs[row, j] > 0)]
                    kept[n_kept], log_terms[n_kept], peak = k, log_term, max(peak, log_term)
                    n_kept += log_term >= peak - negligible  # a branch here would be mispredicted

                node = first - 1
                while node > b - top.n_nodes:  # the children, unless they were summed too
                    squared[node] = _distance(points, row, mean, node, seen, hidden, n_hidden)
                    bound = _log_bound(branches[node], squared[node], n_seen, n_columns)
                    unopened[n_unopened], log_bound[n_unopened] = node, bound
                    n_unopened, node = n_unopened + 1, node - branches[node].n_nodes

            total *= math.exp(old_peak - peak)
            for i in range(n_summed, n_kept):
                total += math.exp(log_terms[i] - peak)
            if _sum_is_below(log_bound, n_unopened, highest, peak + math.log(UNOPENED * total)):
                break

        log_density[row] = peak + math.log(total) - 0.5 * n_seen * math.log(2 * math.pi)
        i, reached = -1, 0.0
        for q in range(len(quantiles)):
            while reached <= quantiles[q] * total and i < n_kept - 1:
                i += 1
                reached += math.exp(log_terms[i] - peak)
            picks[row, q] = kept[i]
    return log_density, picks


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
    gap = max(math.sqrt(max(squared, 0.0)) - branch.radius, 0.0) ** 2
    variance = min(max(gap / max(n_seen, 1e-9), branch.narrowest), branch.widest)
    by_mass = branch.log_mass - 0.5 * (n_seen * math.log(variance) + gap / variance)
    if n_seen < n_columns:
        return by_mass
    return min(by_mass, branch.log_peak - 0.5 * gap / branch.widest)


@kernel
def _hide(missing: Array, row: int, block: Array, hidden: Array, seen: Array) -> tuple[int, int]:
    """Describe the directions that a row's gaps leave unknown; count those, and the seen cells.

    A gap in a coupled column frees one row of the whitener; Gram-Schmidt makes these orthonormal,
    in `hidden`. A gap in any other column frees just that coordinate, which gets a 0 in `seen`.
    """
    n_hidden, n_seen, n_coupled = 0, len(seen), len(block)
    for column in range(len(seen)):
        n_seen -= missing[row, column]
        seen[column] = 0.0 if missing[row, column] and column >= n_coupled else 1.0
        if not missing[row, column] or column >= n_coupled:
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
    return n_hidden, n_seen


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
