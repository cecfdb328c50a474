"""The standard normal's distribution function and its inverse, for kernels.

Both are read from tables, to a relative error of about 1e-5, at a fifth of the cost of erfc.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp

from ._jit import inlined

TINY = 1e-300  # the least probability, so that logs stay finite

_REACH, _PER_UNIT = 6.0, 512
_CDF = ndtr(np.arange(2 * _REACH * _PER_UNIT + 2) / _PER_UNIT - _REACH)
_N_LEVELS, _TAIL = 4096, 1 / 64
_QUANTILES = ndtri((np.arange(_N_LEVELS + 2) / _N_LEVELS).clip(_TAIL / 2, 1 - _TAIL / 2))
# In the tails, the quantile is nearly linear in sqrt(-2 log p).
_PER_ROOT = 128
_TAIL_QUANTILES = ndtri_exp(-0.5 * (np.arange(38 * _PER_ROOT) / _PER_ROOT).clip(1) ** 2)


@inlined
def normal_cdf(z: float) -> float:
    """Return the probability below z."""
    if not z >= -_REACH:  # NaN must not become an index
        return 0.0 if z < -38.0 else 0.5 * math.erfc(-z * math.sqrt(0.5))
    place = (min(z, _REACH) + _REACH) * _PER_UNIT
    i = np.uint32(place)
    return _CDF[i] + (place - i) * (_CDF[i + np.uint32(1)] - _CDF[i])


@inlined
def normal_quantile(p: float) -> float:
    """Return the z that has the probability p below it."""
    if _TAIL < p < 1 - _TAIL:
        i = np.uint32(p * _N_LEVELS)
        return _QUANTILES[i] + (p * _N_LEVELS - i) * (_QUANTILES[i + np.uint32(1)] - _QUANTILES[i])
    tail = min(p, 1 - p)
    place = _PER_ROOT * math.sqrt(-2.0 * math.log(tail if tail > TINY else TINY))
    i = np.uint32(place)
    z = _TAIL_QUANTILES[i] + (place - i) * (_TAIL_QUANTILES[i + np.uint32(1)] - _TAIL_QUANTILES[i])
    return z if p < 0.5 else -z


@inlined
def interval_mass(low: float, high: float) -> tuple[float, float]:
    """Return the probability between two bounds, and that beyond the one further from 0.

    An interval above 0 is mirrored first, as digits are lost near a probability of 1.
    """
    low, high = min(low, -high), min(high, -low)
    beyond = normal_cdf(low)
    return max(normal_cdf(high) - beyond, TINY), beyond


@inlined
def interval_quantile(
    low: float, high: float, mass: float, beyond: float, quantile: float
) -> float:
    """Return the point that leaves a proportion of `interval_mass` on its far side."""
    z = normal_quantile(beyond + quantile * mass)
    return min(max(-z if low > -high else z, low), high)
