"""The probability of a row's coupled intervals, and draws of its missing cells, by particles.

A particle starts as one component, picked from the posterior given the exact cells. It then takes
the intervals one by one, as in the GHK simulator: its weight is multiplied by the interval's
probability given the values so far, and a value is drawn inside. Particles are resampled when their
weights grow uneven.

What happens before a coordinate does not depend on its interval. So with fixed uniforms,
the probabilities of all the combinations of levels sum to exactly one.
"""

import math
from typing import NamedTuple

import numpy as np

from .._columns.cells import Intervals
from .._jit import Array, inlined, kernel, unsigned
from .._normal import interval_mass, interval_quantile, normal_quantile
from .mixture import Places

# What a coordinate is to a row, in the order in which they are taken.
EXACT, BOUNDED, WANTED, IGNORED = range(4)
LEAST_EFFECTIVE = 0.5  # of the particles; below it they are resampled


class Gaussians(NamedTuple):
    """What the particles read of a mixture."""

    parent: Array
    location: Array
    places: Places
    deviation: Array  # of each component, as a multiple of its shape's
    precision: Array  # (shapes, n_coupled, n_coupled) the inverse of each shape's block
    rest: Array  # one over the deviation of each coordinate that Sigma does not couple


class Particles(NamedTuple):
    """The kernel's randomness, and what it writes."""

    uniforms: Array  # (any, P), taken in turn by the coordinates
    shifts: Array  # (rows, D + 1) added to those modulo 1; zeros make the result deterministic
    picks: Array  # (rows, P) components; resampled in place
    weights: Array  # (rows, P), each row summing to one
    draws: Array  # (wanted cells, P), row by row
    moments: Array  # (wanted cells, 2, P) the mean and deviation that each came from; or no cells


@kernel
def propagate(
    gaussians: Gaussians,
    intervals: Intervals,
    is_wanted: Array,
    particles: Particles,
    log_density: Array,
) -> None:
    """Add the log probability of each row's coupled intervals, and draw the wanted coordinates.

    O(P D) for each interval or wanted cell.
    """
    (lower, upper), (uniforms, shifts, picks, weights, draws, moments) = intervals, particles
    parent, location, places, deviations, precision, rest = gaussians
    (n_rows, n_columns), (n_shapes, n_coupled, _), n = lower.shape, precision.shape, picks.shape[1]
    role, order = np.full(n_coupled, -1), np.empty(n_coupled, np.int64)
    slopes, is_ready = np.empty(precision.shape), np.empty(n_shapes, np.bool_)
    # Each particle's mean at the coordinates to come, in their order, given its values so far.
    means, spare_means = np.empty((n, n_coupled)), np.empty((n, n_coupled))
    # Each particle's deviation at the present coordinate, and its interval's masses.
    work, ancestor, spare = np.empty((5, n)), np.empty(n, np.uint32), np.empty(n)
    scale, shape, spread, mass, beyond = work[0], work[1], work[2], work[3], work[4]
    n_exact = n_known = n_drawn = 0

    for row in range(n_rows):
        if _assign_roles(lower, upper, is_wanted, row, role) or row == 0:
            n_exact, n_known = _order_by_role(role, order)
            for k in range(n_shapes):
                is_ready[k] = False
        weight, pick = weights[row], picks[row]
        for p in range(n):
            weight[p], scale[p] = 1.0 / n, deviations[pick[p]]

        for p in range(n if n_known > n_exact else 0):
            k = unsigned(pick[p]) % unsigned(len(places.node))
            shape[p], b, f = places.shape[k], unsigned(places.node[k]), places.fraction[k]
            a = unsigned(parent[b])
            own = unsigned(places.shape[k])
            if not is_ready[own]:
                _eliminate(precision[own], order, n_exact, slopes[own])
                _substitute(slopes[own], n_exact, n_known)
                is_ready[own] = True
            for step in range(n_known):
                j = unsigned(order[step])
                means[p, step] = location[b, j] + f * (location[a, j] - location[b, j])
                if step < n_exact:
                    means[p, step] -= lower[row, j]
            for step in range(n_exact, n_known):
                pull = 0.0
                for earlier in range(n_exact):
                    pull += slopes[own, step, earlier] * means[p, earlier]
                means[p, step] += pull

        for step in range(n_exact, n_known):
            j = order[step]
            uniform = uniforms[j % len(uniforms)]
            for p in range(n):
                spread[p] = scale[p] * slopes[unsigned(shape[p]), step, step]

            low, high, total, squares = lower[row, j], upper[row, j], 0.0, 0.0
            if low == -math.inf and high == math.inf:
                for p in range(n):
                    spare[p] = spread[p] * normal_quantile(_wrapped(uniform[p] + shifts[row, j]))
                    draws[n_drawn, p] = means[p, step] + spare[p]
                for p in range(n if len(moments) else 0):
                    moments[n_drawn, 0, p], moments[n_drawn, 1, p] = means[p, step], spread[p]
                _pass_on(spare, shape, slopes, (step, n_known), means)
                n_drawn += 1
                continue

            for p in range(n):
                inverse = 1.0 / spread[p]
                mass[p], beyond[p] = interval_mass(
                    (low - means[p, step]) * inverse, (high - means[p, step]) * inverse
                )
                weight[p] *= mass[p]
                total += weight[p]
            log_density[row] += math.log(total)
            for p in range(n):
                weight[p] /= total
                squares += weight[p] ** 2
            # Resampling would part the particles from the draws that they have written.
            if role[j] == BOUNDED and squares * n * LEAST_EFFECTIVE > 1:
                _resample(weight, _wrapped(uniform[0] + shifts[row, j]), ancestor)
                _inherit(work, len(work), ancestor, spare)
                _inherit(picks[row:], 1, ancestor, spare)
                for p in range(n):
                    for later in range(unsigned(step), unsigned(n_known)):
                        spare_means[p, later] = means[ancestor[p], later]
                means, spare_means = spare_means, means
            for p in range(n if step + 1 < n_known or role[j] == WANTED else 0):
                quantile, mean = _wrapped(uniform[p] + shifts[row, j]), means[p, step]
                bounds = (low - mean) / spread[p], (high - mean) / spread[p]
                shock = interval_quantile(bounds[0], bounds[1], mass[p], beyond[p], quantile)
                spare[p] = spread[p] * shock
            if role[j] == WANTED:  # a censored cell
                for p in range(n):
                    draws[n_drawn, p] = means[p, step] + spare[p]
                n_drawn += 1
            _pass_on(spare, shape, slopes, (step, n_known), means)

        for j in range(n_coupled, n_columns):
            for p in range(n if is_wanted[row, j] else 0):
                k = unsigned(pick[p]) % unsigned(len(places.node))
                below, above = location[places.node[k], j], location[parent[places.node[k]], j]
                quantile = _wrapped(uniforms[j % len(uniforms), p] + shifts[row, j])
                mean, unit = (
                    below + places.fraction[k] * (above - below),
                    scale[p] / rest[j - n_coupled],
                )
                low, high = (lower[row, j] - mean) / unit, (upper[row, j] - mean) / unit
                inside, outside = interval_mass(low, high)
                draws[n_drawn, p] = mean + unit * interval_quantile(
                    low, high, inside, outside, quantile
                )
                if len(moments):
                    moments[n_drawn, 0, p], moments[n_drawn, 1, p] = mean, unit
            n_drawn += is_wanted[row, j]


@inlined
def _pass_on(
    surprises: Array, shape: Array, slopes: Array, steps: tuple[int, int], means: Array
) -> None:
    """Move each particle's later means by how far its value fell from the present one."""
    step, stop = steps
    for p in range(len(surprises)):
        own, surprise = unsigned(shape[p]), surprises[p]
        for later in range(unsigned(step + 1), unsigned(stop)):
            means[p, later] -= slopes[own, step, later] * surprise


@inlined
def _wrapped(uniform: float) -> float:
    return uniform - (uniform >= 1.0)


@inlined
def _assign_roles(lower: Array, upper: Array, is_wanted: Array, row: int, role: Array) -> bool:
    """Say what each coupled coordinate is to a row; return whether that differs from before."""
    changed = False
    for j in range(len(role)):
        new = IGNORED
        if lower[row, j] > -math.inf or upper[row, j] < math.inf:
            new = EXACT if lower[row, j] == upper[row, j] else BOUNDED
        new = WANTED if is_wanted[row, j] else new
        changed |= new != role[j]
        role[j] = new
    return changed


@inlined
def _order_by_role(role: Array, order: Array) -> tuple[int, int]:
    """Order the coordinates by role; return how many are exact, and how many are not ignored."""
    n_placed = n_exact = n_known = 0
    for wanted_role in range(IGNORED + 1):
        for j in range(len(role)):
            if role[j] == wanted_role:
                order[n_placed] = j
                n_placed += 1
        n_exact = n_placed if wanted_role == EXACT else n_exact
        n_known = n_placed if wanted_role == WANTED else n_known
    return n_exact, n_known


@inlined
def _eliminate(precision: Array, order: Array, n_exact: int, slopes: Array) -> None:
    """Regress each inexact coordinate on those before it in the order, by eliminating later ones.

    Row i of `slopes` becomes minus the coefficients, and then the deviation that is left. O(D)
    times the square of the inexact coordinates.
    """
    for i in range(n_exact, len(order)):
        for j in range(len(order)):
            slopes[i, j] = precision[order[i], order[j]]
    for last in range(len(order) - 1, n_exact - 1, -1):
        # Collinear columns can cancel the pivot down to rounding errors.
        pivot = max(slopes[last, last], 1e-14 * precision[order[last], order[last]])
        for j in range(last):
            slopes[last, j] /= pivot
        slopes[last, last] = 1.0 / math.sqrt(pivot)
        for i in range(n_exact, last):
            ratio = slopes[i, last]
            for j in range(last):
                slopes[i, j] -= ratio * slopes[last, j]


@inlined
def _substitute(slopes: Array, n_exact: int, n_known: int) -> None:
    """Restate `_eliminate`'s slopes on inexact coordinates as ones on their surprises.

    Those go above the diagonal, so that a row holds one surprise's effects.
    """
    for i in range(n_exact, n_known):
        for earlier in range(n_exact, i):
            slope = slopes[i, earlier]
            for j in range(earlier):
                slopes[i, j] -= slope * slopes[earlier, j]
        for earlier in range(n_exact, i):
            slopes[earlier, i] = slopes[i, earlier]


@inlined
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


@inlined
def _inherit(values: Array, n_rows: int, ancestor: Array, spare: Array) -> None:
    """Give each particle its ancestor's values in the first rows."""
    for i in range(n_rows):
        for p in range(len(ancestor)):
            spare[p] = values[i, ancestor[p]]
        for p in range(len(ancestor)):
            values[i, p] = spare[p]
