"""Where a numeric column may end, and whether its rows press against that."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from .._jit import Array
from .._sizes import FEWEST_ROWS
from .grid import FINEST
from .numbers import SIDES, Number
from .ties import stands_out

LEAST_CROSSING = 3.0  # rows; with so many expected, none crosses in one table of twenty
BOUND_RATIO = 2  # to the next values' counts; rounding alone gives an end no more than 1


def with_bounds(kind: Number, cells: Array, sides: Array, deviation: float) -> Number:
    """Return a kind with the limits and bounds of its training cells, far codes aside.

    A limit is 0 for an amount, 1 or 100 for a proportion, or an end that a few cells have. It is a
    bound if its count stands out. So is one of the first three if several rows would have crossed
    it, were each measured again with its residual `deviation` given its other cells.
    """
    ends, is_censored = np.array(kind.ends), np.isin(SIDES, sides)
    exact = cells[(sides == 0) & (cells == cells.clip(*ends))]
    values, counts = np.unique(exact, return_counts=True)
    limits, bounds = list(kind.bounds), list(kind.bounds)
    candidates = _candidates(kind, np.nextafter(ends, ends + is_censored * SIDES))
    for end, (side, candidate) in enumerate(zip(SIDES, candidates, strict=True)):
        if candidate is not None:
            limits[end] = candidate if is_censored[end] else inside(kind, candidate, ends[end])
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                is_pressed = ndtr(side * (exact - candidate) / deviation).sum() >= LEAST_CROSSING
            bounds[end] = limits[end] if is_pressed else bounds[end]
        if not is_censored[end] and len(values) and counts[-end] >= FEWEST_ROWS:
            limits[end] = float(values[-end])
            if stands_out(counts[::-side], BOUND_RATIO):
                bounds[end] = limits[end]
    return replace(kind, limits=(limits[0], limits[1]), bounds=(bounds[0], bounds[1]))


def _candidates(kind: Number, ends: Array) -> tuple[float | None, float | None]:
    """Return the ends that a column of its sort and range might have by nature."""
    if ends[0] < 0 or kind.measure not in ("number", "duration"):
        return None, None
    wholes = (1.0, 100.0) if kind.measure == "number" else ()
    return 0.0, next((whole for whole in wholes if ends[1] <= whole), None)


def inside(kind: Number, limit: float, nearest: float) -> float:
    """Return the first cell short of a limit, or else the seen one that is nearest to it."""
    (origin, spacing, _), side = kind.grid, np.sign(limit - nearest)
    value = limit - side * FINEST * abs(limit - nearest)
    if spacing:
        value = origin + side * spacing * np.floor(side * (value - origin) / spacing)
        value = Number.on_grid(kind, np.array(value))
    return float(side * max(side * value, side * nearest) if side else nearest)
