"""Whether chains agree."""

from collections.abc import Iterable

import numpy as np

from .._jit import Array


def split_r_hat(traces: Array) -> float:
    """Return the split R-hat of the chains' second halves, or NaN if they are too short or fixed.

    That is the root of the variance over all the split halves, over the variance within one.
    """
    chains = [trace[~np.isnan(trace)] for trace in traces]
    n = min(map(len, chains)) // 4
    halves = np.reshape([chain[len(chain) - 2 * n :] for chain in chains], (2 * len(chains), n))
    if n < 2 or not np.ptp(halves, axis=1).any():
        return np.nan
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt((n - 1) / n + between / within))


def worst_r_hat(quantities: Iterable[Array]) -> float:
    """Return the highest `split_r_hat` of those that have one, or else NaN."""
    return float(np.fmax.reduce([np.nan, *map(split_r_hat, quantities)]))
