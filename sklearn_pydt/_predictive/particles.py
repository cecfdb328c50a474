"""The probability of a row's coupled boxes, and draws of its missing cells, by particles.

A particle starts as one component, picked from the posterior given the exact cells. It then takes
the boxes one by one, as in the GHK simulator: its weight is multiplied by the interval's
probability given the values so far, and a value is drawn inside. Particles are resampled when their
weights grow uneven.

What happens before a coordinate does not depend on that coordinate's box. So with fixed uniforms,
the probabilities of all the combinations of levels sum to exactly one.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Array, kernel
from .._normal import interval_mass, interval_quantile, normal_quantile
from .descent import Queries, Terms

# What a coordinate is to a row, in the order in which they are taken.
EXACT, BOXED, WANTED, IGNORED = range(4)
LEAST_EFFECTIVE_SHARE = 0.5  # of the particles; below it they are resampled


class Particles(NamedTuple):
    """The kernel's randomness, and what it writes."""

    uniforms: Array  # (any, P), taken in turn by the coordinates
    shifts: Array  # (rows, D) added to those modulo 1; zeros make the result deterministic
    picks: Array  # (rows, P) components; resampled in place
    weights: Array  # (rows, P), each row summing to one
    draws: Array  # (wanted cells, P), row by row


@kernel
def propagate(
    terms: Terms,
    precision: Array,
    queries: Queries,
    is_wanted: Array,
    particles: Particles,
    log_density: Array,
) -> None:
    """Add the log probability of each row's coupled boxes, and draw the wanted coordinates.

    `precision` is the inverse of Sigma's block. O(P D) for each box or wanted cell.
    """
    lower, upper = queries.lower, queries.upper
    uniforms, shifts, picks, weights, draws = particles
    (n_rows, n_columns), n_coupled, n = lower.shape, len(precision), picks.shape[1]
    role, order = np.full(n_coupled, -1), np.empty(n_coupled, np.int64)
    regression, slopes = (
        np.empty((n_coupled, n_coupled)),
        np.empty((n_coupled, n_coupled), np.float32),
    )
    residual = np.empty((n_coupled, n), np.float32)  # from each one's centre, in the order taken
    pull = np.empty(n, np.float32)
    # Each particle's deviation and mean at the present coordinate, and its interval's masses.
    work, ancestor, spare = np.empty((5, n)), np.empty(n, np.uint32), np.empty(n)
    scale, centre, mean, mass, beyond = work[0], work[1], work[2], work[3], work[4]
    n_exact = n_known = n_drawn = 0

    for row in range(n_rows):
        if _assign_roles(lower, upper, is_wanted, row, role) or row == 0:
            n_exact, n_known = _eliminate(precision, role, order, regression)
            for step in range(n_exact, n_known):
                for earlier in range(step):
                    slopes[step, earlier] = (
                        regression[step, order[earlier]] / regression[step, order[step]]
                    )
        weight, pick = weights[row], picks[row]
        for p in range(n):
            weight[p], scale[p] = 1.0 / n, 1.0 / math.sqrt(terms.components[pick[p]].precision)
        n_wanted = 0
        for j in range(n_columns):
            n_wanted += is_wanted[row, j]
        if n_wanted == 0 and n_known == n_exact:
            continue

        for step in range(n_known):
            j = order[step]
            _centres(terms, pick, j, centre)
            if step < n_exact:
                for p in range(n):
                    residual[step, p] = lower[row, j] - centre[p]
                continue
            for p in range(n):
                pull[p] = 0.0
            for earlier in range(step):
                slope = slopes[step, earlier]
                for p in range(n):
                    pull[p] += slope * residual[earlier, p]
            for p in range(n):
                mean[p] = centre[p] - pull[p]
            deviation, uniform = 1.0 / math.sqrt(regression[step, j]), uniforms[j % len(uniforms)]

            if role[j] == WANTED:
                for p in range(n):
                    shock = normal_quantile(_wrapped(uniform[p] + shifts[row, j]))
                    draws[n_drawn, p] = mean[p] + deviation * scale[p] * shock
                    residual[step, p] = draws[n_drawn, p] - centre[p]
                n_drawn += 1
                continue

            low, high, total, squares = lower[row, j], upper[row, j], 0.0, 0.0
            for p in range(n):
                inverse = 1.0 / (deviation * scale[p])
                mass[p], beyond[p] = interval_mass(
                    (low - mean[p]) * inverse, (high - mean[p]) * inverse
                )
                weight[p] *= mass[p]
                total += weight[p]
            log_density[row] += math.log(total)
            for p in range(n):
                weight[p] /= total
                squares += weight[p] ** 2
            if squares * n * LEAST_EFFECTIVE_SHARE > 1:
                _resample(weight, _wrapped(uniform[0] + shifts[row, j]), ancestor)
                _inherit(work, len(work), ancestor, spare)
                _inherit(residual, step, ancestor, pull)
                _inherit(picks[row:], 1, ancestor, spare)
            for p in range(n):
                spread = deviation * scale[p]
                share = _wrapped(uniform[p] + shifts[row, j])
                bounds = (low - mean[p]) / spread, (high - mean[p]) / spread
                shock = interval_quantile(bounds[0], bounds[1], mass[p], beyond[p], share)
                residual[step, p] = mean[p] + spread * shock - centre[p]

        for j in range(n_coupled, n_columns):
            if is_wanted[row, j]:
                _centres(terms, pick, j, centre)
                for p in range(n):
                    shock = normal_quantile(
                        _wrapped(uniforms[j % len(uniforms), p] + shifts[row, j])
                    )
                    draws[n_drawn, p] = centre[p] + scale[p] * shock / terms.rest[j - n_coupled]
                n_drawn += 1


@kernel
def _wrapped(uniform: float) -> float:
    return uniform - (uniform >= 1.0)


@kernel
def _assign_roles(lower: Array, upper: Array, is_wanted: Array, row: int, role: Array) -> bool:
    """Say what each coupled coordinate is to a row; return whether that differs from before."""
    changed = False
    for j in range(len(role)):
        new = WANTED if is_wanted[row, j] else IGNORED
        if lower[row, j] > -math.inf or upper[row, j] < math.inf:
            new = EXACT if lower[row, j] == upper[row, j] else BOXED
        changed |= new != role[j]
        role[j] = new
    return changed


@kernel
def _eliminate(precision: Array, role: Array, order: Array, regression: Array) -> tuple[int, int]:
    """Order the coordinates by role; return how many are exact, and how many are not ignored.

    Row i of `regression` becomes that of ``order[i]`` in the inverse covariance of the coordinates
    up to it, by eliminating the later ones. O(D) times the square of the inexact coordinates.
    """
    n_coupled, n_placed, n_exact, n_known = len(role), 0, 0, 0
    for wanted_role in range(IGNORED + 1):
        for j in range(n_coupled):
            if role[j] == wanted_role:
                order[n_placed] = j
                n_placed += 1
        n_exact = n_placed if wanted_role == EXACT else n_exact
        n_known = n_placed if wanted_role == WANTED else n_known
    if n_known == n_exact:
        return n_exact, n_known

    for i in range(n_exact, n_coupled):
        for j in range(n_coupled):
            regression[i, j] = precision[order[i], j]
    for last in range(n_coupled - 1, n_exact - 1, -1):
        pivot = order[last]
        # Collinear columns can cancel the pivot down to rounding errors.
        regression[last, pivot] = max(regression[last, pivot], 1e-14 * precision[pivot, pivot])
        for i in range(n_exact, last):
            ratio = regression[i, pivot] / regression[last, pivot]
            for j in range(n_coupled):
                regression[i, j] -= ratio * regression[last, j]
    return n_exact, n_known


@kernel
def _centres(terms: Terms, pick: Array, j: int, centre: Array) -> None:
    """Write one coordinate of each particle's component's mean."""
    for p in range(len(pick)):
        component = terms.components[np.uint32(pick[p])]
        node = np.uint32(component.node)
        own, above = (
            terms.location[node, j],
            terms.location[np.uint32(terms.branches[node].parent), j],
        )
        centre[p] = own + component.fraction * (above - own)


@kernel
def _resample(weight: Array, uniform: float, ancestor: Array) -> None:
    """Choose ancestors by systematic resampling, and make the weights equal."""
    n, i, reached = len(weight), 0, weight[0]
    for p in range(n):
        while reached * n < p + uniform and i < n - 1:
            i += 1
            reached += weight[i]
        ancestor[p] = i
    for p in range(n):
        weight[p] = 1.0 / n


@kernel
def _inherit(values: Array, n_rows: int, ancestor: Array, spare: Array) -> None:
    """Give each particle its ancestor's values in the first rows."""
    for i in range(n_rows):
        for p in range(len(ancestor)):
            spare[p] = values[i, ancestor[p]]
        for p in range(len(ancestor)):
            values[i, p] = spare[p]
