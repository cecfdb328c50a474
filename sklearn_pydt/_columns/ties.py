"""What a numeric column's ties say: its step, its point masses, and the room that those need.

A point mass is a value that the column holds more often than its neighbours explain, as zeros,
caps, round numbers, listed prices and codes are. The units here are standardised.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import pdtrc

from .._jit import Array
from .._sizes import FEWEST_ROWS, SIGNIFICANCE, TIE
from .grid import FINEST
from .numbers import SIDES, Number
from .piecewise import IDENTITY, Piecewise
from .scaling import is_code
from .smoothing import Smoothed

DETAIL = 0.1  # what is finer is left to the transform, and what is coarser to the tree
N_PASSES = 8  # each takes the point masses that were found out of their neighbours' counts
TOBIT_RATIO = 4  # to the next values' counts; with less, a year of fast growth would pass for a cap
GAP = 2.0  # to a code that every cell has. More leaves room for a tail, and for stray draws
FREQUENT = 0.05  # of the cells; rarer far values are likelier to be errors
KEPT = 1 - 1e-6  # of that gap is the other values' tail; the rest holds all that lies between


def with_ties(
    kind: Number, cells: Array, sides: Array, least_mass: float, keeps_valleys: bool = False
) -> Number:
    """Return a kind with what its sorted cells, and their sides, say of ties.

    A point mass needs the proportion `least_mass` of the cells. With 1 there is none.
    """
    exact = cells[sides == 0]
    standard = kind.standardise(exact)
    first = np.flatnonzero(np.diff(standard, prepend=-np.inf) > TIE)
    if not 1 < len(first) < len(exact):
        return kind
    values, standard, counts = exact[first], standard[first], np.diff(first, append=len(exact))
    codes = is_code(standard.repeat(counts))[first]
    excess = np.where(codes, counts, _excess_counts(kind, values, counts))
    step, distance = (_median(np.diff(x), (counts - excess + 1)[:-1]) for x in (standard, values))
    kind = replace(kind, step=max(step, FINEST), is_rounded=distance < 1.5 * kind.spacing)
    if least_mass == 1:
        return kind

    is_indicator = values.tolist() == [0, 1] and kind.measure == "number"
    tobit = [
        side not in sides
        and (bool(codes[end]) or is_indicator or stands_out(counts[::-side], TOBIT_RATIO))
        for side, end in ((-1, 0), (1, -1))
    ]
    is_mass, is_tobit = (excess > least_mass * len(exact)) | codes, np.zeros(len(values), bool)
    is_tobit[[0, -1]] = tobit
    is_mass |= is_tobit
    if not is_mass.any():
        return kind
    ordinary, steps = np.r_[values[~codes], cells[sides != 0]], _narrow_steps(kind, values)
    kind = replace(
        kind,
        point_masses=np.vstack([values, steps])[:, is_mass].tolist(),
        tobit=(tobit[0], tobit[1]),
        has_frequent_code=bool(counts[codes].sum() >= FREQUENT * len(exact)),
        ends=(float(ordinary.min()), float(ordinary.max())),
    )
    transform = _shortening(kind.steps(values), counts / len(exact), codes)
    if (is_inner := is_mass & ~is_tobit).any():
        lower, upper = transform(kind.steps(exact))[:, ~is_tobit.repeat(counts)]
        spread = np.sort(np.random.default_rng(0).uniform(lower, upper))
        edges, outer = transform(steps), transform(standard[[0, -1]]) + SIDES * kind.step / 2
        low, high = np.where(tobit, edges[[1, 0], [0, -1]], outer)
        # The largest point mass is to peak no higher than a standard normal.
        bandwidth = max(DETAIL, math.sqrt(2 * math.pi) * excess[is_inner].max() / len(exact))
        smoothed = Smoothed.of(spread, min(low, spread[0]), max(high, spread[-1]), bandwidth)
        room = smoothed.transform(np.unique(edges[:, is_inner]))
        transform = transform.then(_reopened(room) if keeps_valleys else room)
    return replace(kind, knots=transform.saved())


def _median(values: Array, weights: Array) -> float:
    order = values.argsort()
    reached = weights[order].cumsum()
    return float(values[order[np.searchsorted(reached, reached[-1] / 2)]])


def _reopened(room: Piecewise) -> Piecewise:
    """Give back to each empty piece what the point masses beside it would not have covered."""
    before, after = np.diff(room)
    beside = np.r_[0, after[:-1]] + np.r_[after[1:], 0]
    widths = np.maximum(after, before - beside)
    return Piecewise(room.before, room.after[0] + np.r_[0, widths.cumsum()])


def _narrow_steps(kind: Number, values: Array) -> Array:
    """Return the (2, values) steps of the grid, or the least that floats hold, with no overlap."""
    standard = kind.standardise(values)
    least = np.maximum(FINEST, 1000 * TIE * np.abs(standard)) / 2
    lower, upper = kind.grid_steps(values)
    steps = np.array([np.minimum(lower, standard - least), np.maximum(upper, standard + least)])
    middles = np.r_[-np.inf, (standard[1:] + standard[:-1]) / 2, np.inf]
    steps[0, 1:] = np.where(steps[0, 1:] < steps[1, :-1], middles[1:-1], steps[0, 1:])
    steps[1, :-1] = np.minimum(steps[1, :-1], steps[0, 1:])
    return steps


def _excess_counts(kind: Number, values: Array, counts: Array) -> Array:
    """Return how many cells each distinct value has beyond chance, or 0 if it is no point mass.

    Chance is a Poisson count, given that it is not 0, whose mean is that of the steps nearby.
    """
    excess, tied = np.zeros(len(values)), np.flatnonzero(counts >= FEWEST_ROWS)
    if not len(tied):
        return excess
    values, steps = kind.standardise(values), _narrow_steps(kind, values)
    width = steps[1, tied] - steps[0, tied]
    reach = (np.maximum(DETAIL // width, 1) + 0.5) * width
    window = (values[tied] + SIDES[:, None] * reach).clip(steps[0, 0], steps[1, -1])
    start, stop = np.searchsorted(values, window)
    for _ in range(N_PASSES):
        reached = np.r_[0, (counts - excess).cumsum()]
        mean = (reached[stop] - reached[start]) * width / (window[1] - window[0])
        is_mass = pdtrc(counts[tied] - 1, mean) <= SIGNIFICANCE * -np.expm1(-mean)
        excess[tied] = np.where(is_mass, counts[tied] - mean, 0.0)
    return excess


def stands_out(counts: Array, ratio: float) -> bool:
    """Return whether the first count is significantly over a multiple of each of the next two."""
    return bool(pdtrc(counts[0] - 1, ratio * counts[1:3].max(initial=1)) < SIGNIFICANCE)


def _shortening(steps: Array, proportions: Array, codes: Array) -> Piecewise:
    """Return the function that brings far codes near, the nearer the more cells they have."""
    knots = [(0.0, 0.0)]
    for side in (-1, 1):
        inner, outer = side * steps[::side, ::side]
        end, position = 0.0, 0.0  # of the last code, and where that went
        for k in np.flatnonzero(codes[::side] & (inner > 0)):
            start = position + (outer[k - 1] - end)
            gap = inner[k] - outer[k - 1]
            kept = min(gap, GAP / math.sqrt(proportions[::side][k]))
            end, position = outer[k], start + kept + min(outer[k] - inner[k], 1.0)
            knots.append((side * (outer[k - 1] + KEPT * kept), side * (start + KEPT * kept)))
            knots += [(side * inner[k], side * (start + kept)), (side * end, side * position)]
    return Piecewise.through(*np.transpose(sorted(knots))) if codes.any() else IDENTITY
