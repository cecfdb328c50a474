"""The values that a numeric column can take."""

import math

import numpy as np

from .._jit import Array

MOST_DIGITS = 12  # beyond this, any float is "rounded"
MOST_STEPS = 1e6  # across a column whose grid is not decimal; finer ones match by chance
MOST = 0.99  # of the distinct values; a stray 9.899999 does not undo the grid
N_VALUES = 5000  # distinct values that decide the grid


def find_grid(distinct: Array) -> tuple[float, float, int | None]:
    """Return a point, the spacing and the decimals of the grid of sorted, distinct values.

    The spacing is 0 if there is no grid. The decimals are None unless it is decimal.
    """
    origin = float(distinct[np.abs(distinct).argmin()])
    size = np.quantile(np.abs(distinct), 0.9, method="higher")
    with np.errstate(over="ignore"):
        precision = np.float32 if (distinct.astype(np.float32) == distinct).all() else np.float64
    sample = distinct[:: 1 + len(distinct) // N_VALUES]
    for decimals in range(min(MOST_DIGITS - math.ceil(math.log10(size)), 20)):
        fits = 10.0 ** (18 - decimals)  # in int64
        if _is_round(sample.clip(-fits, fits), decimals, precision).mean() > MOST:
            values = distinct[np.abs(distinct) < fits]
            values = values[_is_round(values, decimals, precision)]
            origin = float(values[np.abs(values).argmin()])
            units = np.rint((values - origin) * 10.0**decimals).astype(np.int64)
            return round(origin, decimals), int(np.gcd.reduce(units)) / 10**decimals, decimals

    spacing, span = np.diff(distinct).min(), distinct[-1] - distinct[0]
    if len(distinct) > 2 and span / MOST_STEPS < spacing:
        spacing = span / round(span / spacing)
        steps = (distinct - origin) / spacing
        if np.abs(steps - steps.round()).max() < 1e-4:
            return origin, float(spacing), None
    return origin, 0.0, None


def _is_round(values: Array, decimals: int, precision: type) -> Array:
    return np.abs(values.round(decimals) - values) <= np.finfo(precision).eps * np.abs(values)


def snap_to_seen(values: Array, seen: Array, rng: np.random.Generator) -> Array:
    """Replace values by seen cells of nearly their rank, as often as seen values repeat.

    That is Good and Turing's estimate of how often a new cell has an old value. It keeps a liking
    for round numbers, which no grid does: among the root of n nearest cells, a heap gets its share.
    """
    distinct, counts = np.unique(seen, return_counts=True)
    n = len(seen)
    rank = np.interp(values, distinct, counts.cumsum() - counts / 2)
    rank += math.sqrt(n) * (rng.random(len(values)) - 0.5)
    rank = n - np.abs(n - np.abs(rank))  # reflected at both ends
    chosen = distinct[np.searchsorted(counts.cumsum()[:-1], rank)]
    # Beyond an end that was seen just once, new values are still to be expected.
    is_new = ((values < distinct[0]) & (counts[0] == 1)) | (
        (values > distinct[-1]) & (counts[-1] == 1)
    )
    is_new |= rng.random(len(values)) < np.count_nonzero(counts == 1) / n
    return np.where(is_new, values, chosen)
