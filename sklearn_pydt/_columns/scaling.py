"""A numeric column's centre and scale, and whether it takes a logarithm first."""

import math

import numpy as np

from .._jit import Array
from .._sizes import SMALL_GROUP
from .._table.reading import LARGEST

FARTHEST = 1e50  # in units of a column's scale; products of such variances still fit in float64
ULPS = 8  # a computed column's rounding errors, which must not hide that it is constant
LEAST_DECADES = 4  # among a column's deciles; the learned warps straighten fewer than this
FENCE = 5  # interquartile ranges beyond a quartile; a normal's values end at about 3
# The top decile's distance from the median over the bottom one's. A lognormal has it at sigma 0.3.
SKEW = 1.5  # less would bend normal columns, and more would leave long tails to pass for outliers


def rounding_error(value: float) -> float:
    """Return how far a computed value may be from an equal one."""
    return ULPS * math.ulp(value)


def lower_quantiles(values: Array, q: Array | float) -> Array:
    """Return ``np.quantile(..., method="lower")``, which has too much overhead for each column."""
    return np.sort(values)[np.asarray((len(values) - 1) * q, np.intp)]


def log_unit_of(seen: Array, is_censored_below: bool) -> float:
    """Return where a column turns from linear to logarithmic, or 0 if it never does.

    It does if it spans many decades, or if a normal tail would not fit below its detection limit.
    """
    if is_censored_below and 0 < seen[0] < 2 * centre_and_scale(seen)[1]:
        return float(seen[0]) / 100
    size = np.abs(seen[seen != 0])
    deciles = np.log10(lower_quantiles(size, np.arange(1, 10) / 10))
    if len(np.unique(np.floor(deciles - deciles[4]))) < LEAST_DECADES:
        return 0.0
    return float(np.median(size) if seen[0] < 0 < seen[-1] else size.min())


def compress(values: Array, unit: float) -> Array:
    """Return ``asinh(values / unit)`` without overflow, or the values if the unit is 0."""
    if not unit:
        return values
    size = np.abs(values).clip(max=LARGEST)
    return np.sign(values) * (np.log(size + np.hypot(size, unit)) - math.log(unit))


def expand(values: Array | float, unit: float) -> Array:
    """Undo `compress`."""
    if not unit:
        return np.asarray(values)
    return (np.exp(math.log(unit) + values) - np.exp(math.log(unit) - values)) / 2


def is_remote(values: Array) -> Array:
    """Mark the values that lie far outside the distinct ones, however often they are repeated."""
    distinct = np.unique(values)
    low, high = distinct[[len(distinct) // 4, ~(len(distinct) // 4)]]
    if len(distinct) == 3:  # the quartiles are then the ends
        low, high = distinct[np.diff(distinct).argmin() :][:2]
    reach = FENCE * (high - low)
    if reach <= FENCE * rounding_error(low):
        return np.zeros(len(values), bool)
    return (values < low - reach) | (values > high + reach)


def is_code(ordered: Array) -> Array:
    """Mark the sorted values that are remote and repeated, as 9999 is where it marks "none"."""
    if not (is_equal := ordered[1:] == ordered[:-1]).any():
        return np.zeros(len(ordered), bool)
    return is_remote(ordered) & (np.append(is_equal, False) | np.append(False, is_equal))


def centre_and_scale(ordered: Array) -> tuple[float, float]:
    """Measure sorted values, so that neither codes nor a few wild values have a say."""
    ordered = ordered[~is_code(ordered)]
    centre = ordered[len(ordered) // 2]
    deviation = ordered - centre
    size = np.abs(deviation[np.abs(deviation) > rounding_error(centre) / 4])
    limit = lower_quantiles(size, 0.9)
    return float(centre), float(limit * np.std(np.clip(deviation, -4 * limit, 4 * limit) / limit))


def straightening_unit(seen: Array) -> float:
    """Return the unit of `compress` that makes a skewed column's sorted cells symmetric, or else 0.

    Only the deciles have a say, so outliers cannot hide behind the transform.
    """
    positive = seen[seen > 0]
    if len(positive) < SMALL_GROUP or seen[len(seen) // 10] < 0:
        return 0.0
    deciles = low, middle, high = np.interp(
        np.array([0.1, 0.5, 0.9]) * (len(positive) - 1), np.arange(len(positive)), positive
    )
    if not high - middle > SKEW * (middle - low) > 0:
        return 0.0
    units = np.geomspace(low, high, 20)
    return float(min(units, key=lambda unit: abs(np.diff(compress(deciles, unit), 2)[0])))
