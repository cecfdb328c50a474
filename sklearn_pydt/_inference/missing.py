"""Integrate a leaf's missing cells out of its move, and draw them again where it lands.

Otherwise their latent values would hold it in place. In whitened space those cells span a few
directions w. With r the leaf's residual at a place and V its variances there, let
``A = w V^-1 w'`` and ``b = w V^-1 r``. Integrating multiplies the place's weight by
``exp(b' A^-1 b / 2) / sqrt(det A)``, and the cells' change is then ``N(-A^-1 b, A^-1)``.
"""

import math
from typing import NamedTuple

import numpy as np

from .._columns.cells import Intervals
from .._jit import Array, index, inlined
from .._posterior.covariance import Covariance
from .._tree.state import State
from .attachments import predicted

MOST_INTEGRATED = 6  # of a leaf's missing cells, chosen at random; an attachment costs their cube


class Missing(NamedTuple):
    """The leaves' missing cells, and room for the algebra of one move."""

    is_missing: Array  # (N, D)
    leaves: Array  # (N, D) before whitening
    covariance: Covariance
    cells: Array  # the coordinates that are being integrated
    directions: Array  # w
    grams: Array  # (B, cells, cells): w w' within each noise group
    factor: Array  # Cholesky's, L, of A
    solved: Array  # L^-1 b
    pull: Array  # V^-1 r

    @classmethod
    def of(
        cls, intervals: Intervals, leaves: Array, covariance: Covariance, n_groups: int
    ) -> "Missing | None":
        """Make room, if any cell is missing."""
        is_missing, k = intervals.is_unbounded(), MOST_INTEGRATED
        if not is_missing.any():
            return None
        cells, n_columns = np.empty(k, np.int64), leaves.shape[1]
        matrices = np.empty((k, n_columns)), np.empty((n_groups, k, k)), np.empty((k, k))
        return cls(
            is_missing, leaves, covariance, cells, *matrices, np.empty(k), np.empty(n_columns)
        )


@inlined
def release_cells(
    state: State, missing: Missing, leaf: int, donor: int, rng: np.random.Generator
) -> int:
    """Choose the cells of a detached leaf to integrate, and return their number.

    They take the values of another leaf, so that the candidate times do not depend on their own.
    """
    (block, rest), cells, directions = missing.covariance, missing.cells, missing.directions
    n_seen = 0
    for j in range(missing.leaves.shape[1]):
        if missing.is_missing[leaf, j]:  # by reservoir sampling
            slot = n_seen if n_seen < len(cells) else int(rng.random() * (n_seen + 1))
            if slot < len(cells):
                cells[slot] = j
            n_seen += 1
    n = min(n_seen, len(cells))
    for i in range(n):
        j = cells[i]
        for d in range(directions.shape[1]):
            directions[i, d] = block[j, d] if max(j, d) < len(block) else 0.0
        if j >= len(block):
            directions[i, j] = rest[j - len(block)]
        given = missing.leaves[donor, j] if donor != leaf else 0.0
        _change(state, missing, leaf, i, given - missing.leaves[leaf, j])
        for group in range(len(missing.grams)):
            for other in range(i + 1):
                total = 0.0
                for d in range(state.noise_groups[group], state.noise_groups[group + 1]):
                    total += directions[i, d] * directions[other, d]
                missing.grams[group, i, other] = total
    return n


@inlined
def integrate_attachments(
    state: State, missing: Missing, region: Array, beliefs: Array, leaf: int, n: int
) -> None:
    """Correct the weights that `weigh_attachments` gave. O(n D + n^3) for each."""
    for turn in range(2, 2 * len(region)):
        visit, is_edge = region[turn // 2], turn % 2 == 0
        if (visit.log_edge if is_edge else visit.log_node) > -math.inf:
            s = math.exp(visit.g) if is_edge else state.nodes[visit.node].s
            gain = _solve(state, missing, region, beliefs, turn // 2, s, leaf, n)
            visit.log_edge += gain * is_edge
            visit.log_node += gain * (not is_edge)


@inlined
def redraw_cells(
    state: State,
    missing: Missing,
    region: Array,
    beliefs: Array,
    place: tuple[int, float],
    leaf: int,
    n: int,
    rng: np.random.Generator,
) -> None:
    """Draw the cells of a leaf that is about to be attached at a place of the region."""
    node, factor, solved = state.nodes[place[0]], missing.factor, missing.solved
    s = node.s if math.isnan(place[1]) else math.exp(place[1])
    _solve(state, missing, region, beliefs, index(node.visit), s, leaf, n)
    for i in range(n - 1, -1, -1):
        total = rng.standard_normal() - solved[i]
        for later in range(i + 1, n):
            total -= factor[later, i] * solved[later]
        solved[i] = total / factor[i, i]
        _change(state, missing, leaf, i, solved[i])


@inlined
def _change(state: State, missing: Missing, leaf: int, i: int, step: float) -> None:
    missing.leaves[leaf, missing.cells[i]] += step
    for d in range(state.mean.shape[1]):
        state.mean[leaf, d] += step * missing.directions[i, d]


@inlined
def _solve(
    state: State,
    missing: Missing,
    region: Array,
    beliefs: Array,
    k: int,
    s: float,
    leaf: int,
    n: int,
) -> float:
    """Factor A for the time s on the edge of a visit; return the log of the weight's multiplier."""
    _, noise_groups, _, mean, belief = state
    factor, solved, pull = missing.factor, missing.solved, missing.pull
    b, above = index(region[k].node), index(region[k].above)
    for i in range(n):
        for j in range(i + 1):
            factor[i, j] = 0.0
    for group in range(beliefs.shape[1]):
        f, variance = predicted(state, beliefs, k, above, b, group, s, 0.0)
        precision = 1.0 / variance
        for d in range(noise_groups[group], noise_groups[group + 1]):
            pull[d] = precision * (mean[leaf, d] - mean[b, d] - f * (belief[above, d] - mean[b, d]))
        for i in range(n):
            for j in range(i + 1):
                factor[i, j] += precision * missing.grams[group, i, j]

    squares, determinant = 0.0, 1.0
    for i in range(n):
        total = 0.0
        for d in range(len(pull)):
            total += missing.directions[i, d] * pull[d]
        for j in range(i + 1):
            remainder = factor[i, j]
            for earlier in range(j):
                remainder -= factor[i, earlier] * factor[j, earlier]
            if j < i:
                factor[i, j] = remainder / factor[j, j]
                total -= factor[i, j] * solved[j]
            else:  # the floor is for rounding errors among collinear columns
                factor[i, i] = math.sqrt(max(remainder, 1e-14 * factor[i, i]))
        solved[i] = total / factor[i, i]
        squares, determinant = squares + solved[i] ** 2, determinant * factor[i, i]
    return 0.5 * squares - math.log(determinant)
