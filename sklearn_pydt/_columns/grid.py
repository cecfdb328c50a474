"""The values that a numeric column can take."""

import math

import numpy as np

from .._jit import Array
from .._sizes import ENOUGH_ROWS, TIE
from .scaling import lower_quantiles

MOST_DIGITS = 12  # beyond this, any float is "rounded"
FINEST = 1e-6  # of a column's spread: the least step. Finer grids than this match by chance
ON_GRID = 0.99  # of the distinct values; a stray 9.899999 does not undo the grid


def find_grid(distinct: Array, scale: float = 0.0) -> tuple[float, float, int | None]:
    """Return a point, the spacing and the decimals of the grid of sorted, distinct values.

    The spacing is 0 if there is no grid. The decimals are None unless it is decimal. Values may be
    off it by a tie's worth of the scale.
    """
    origin = float(distinct[np.abs(distinct).argmin()])
    size = -lower_quantiles(-np.abs(distinct), 0.1)
    with np.errstate(over="ignore"):
        precision = np.float32 if (distinct.astype(np.float32) == distinct).all() else np.float64
    sample = distinct[:: 1 + len(distinct) // ENOUGH_ROWS]

    def is_round(values: Array, decimals: int) -> Array:
        error = np.finfo(precision).eps * np.abs(values) + min(TIE * scale, 1e-3 / 10**decimals)
        return np.abs(values.round(decimals) - values) <= error

    for decimals in range(min(MOST_DIGITS - math.ceil(math.log10(size)), 20)):
        fits = 10.0 ** (18 - decimals)  # in int64
        if is_round(sample.clip(-fits, fits), decimals).mean() > ON_GRID:
            values = distinct[np.abs(distinct) < fits]
            values = values[is_round(values, decimals)]
            origin = float(values[np.abs(values).argmin()])
            units = np.rint((values - origin) * 10.0**decimals).astype(np.int64)
            return round(origin, decimals), int(np.gcd.reduce(units)) / 10**decimals, decimals

    spacing, span = np.diff(distinct).min(), distinct[-1] - distinct[0]
    if len(distinct) > 2 and FINEST * span < spacing:
        spacing = span / round(span / spacing)
        steps = (distinct - origin) / spacing
        if np.abs(steps - steps.round()).max() < 1e-4:
            return origin, float(spacing), None
    return origin, 0.0, None
